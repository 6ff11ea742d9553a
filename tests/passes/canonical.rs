//! Inputs that differ only in what their failure leaves open end as the same bytes.

use crate::common::{Run, Sandbox, tool};

const FIRST: &str = r#"
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %main "shade" %buffer
OpDecorate %buffer Binding 5
OpDecorate %buffer DescriptorSet 2
OpDecorate %S Block
OpMemberDecorate %S 0 Offset 48
%int = OpTypeInt 32 1
%S = OpTypeStruct %int
%pointer = OpTypePointer StorageBuffer %S
%buffer = OpVariable %pointer StorageBuffer
%void = OpTypeVoid
%fn = OpTypeFunction %void
"#;

const SECOND: &str = r#"
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 8 8 1
OpMemberDecorate %S 0 Offset 4
OpDecorate %S BufferBlock
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 1
%void = OpTypeVoid
%fn = OpTypeFunction %void
%int = OpTypeInt 32 0
%S = OpTypeStruct %int
%pointer = OpTypePointer Uniform %S
%buffer = OpVariable %pointer Uniform
"#;

const CODE: &str = "
%main = OpFunction %void None %fn
%entry = OpLabel
%whole = OpLoad %S %buffer
%part = OpCompositeExtract %int %whole 0
%count = OpBitCount %int %part
OpReturn
OpFunctionEnd
";

/// The result, for a test that needs each pattern in the assembly.
fn reduced(declarations: &str, env: &str, patterns: &[&str], options: &str) -> (Vec<u8>, String) {
    let sandbox = Sandbox::new();
    sandbox.write("in.spvasm", format!("{declarations}{CODE}"));
    let args = ["--target-env", env, "in.spvasm", "-o", "in.spv"];
    sandbox
        .command(tool("spirv-as"))
        .args(args)
        .run()
        .succeeds();
    let greps: String = patterns
        .iter()
        .map(|pattern| format!(r#" && echo "$text" | grep -q '{pattern}'"#))
        .collect();
    sandbox.script("test.sh", &format!(r#"text=$("$DIS" "$1"){greps}"#));
    sandbox
        .run(&format!("in.spv -o out.spv -j1 {options} -- ./test.sh"))
        .succeeds();
    assert!(sandbox.is_valid("out.spv", "vulkan1.2"));
    (sandbox.read("out.spv"), sandbox.disassemble("out.spv"))
}

const NEEDED: [&str; 4] = ["OpLoad", "OpCompositeExtract", "OpBitCount", "Binding"];

#[test]
fn one_failure_gives_one_module() {
    let both = |options| {
        [(FIRST, "spv1.5"), (SECOND, "spv1.0")]
            .map(|(text, env)| reduced(text, env, &NEEDED, options))
    };
    let [first, second] = both("");
    assert!(first.0 == second.0, "{}\n{}", first.1, second.1);
    let [first, second] = both("--skip-pass canonicalize");
    assert_ne!(first.0, second.0);
}

#[test]
fn what_the_failure_needs_stays_and_the_rest_is_settled() {
    let (_, text) = reduced(FIRST, "spv1.5", &["OpLoad", "Offset 48"], "");
    for line in ["Offset 48", "Binding 0", "DescriptorSet 0", "\"main\""] {
        assert!(text.contains(line), "{line}: {text}");
    }
}

#[test]
fn a_test_that_accepts_the_whole_canonical_form_sees_no_part_of_it() {
    let sandbox = Sandbox::new();
    sandbox.assemble("in.spv", &format!("{SECOND}{CODE}"));
    sandbox
        .run("in.spv -o out.spv --pass canonicalize --json stats.json -- true")
        .succeeds();
    let stats = &sandbox.json("stats.json")["passes"][0];
    assert_eq!([&stats["tried"], &stats["kept"]], [1, 1]);
}
