//! `--scrub`: nothing of the author's is left but what the bug needs, and that is listed.

use crate::common::*;
use crate::with_compiler;

const SOURCE: &str = "#version 450
// secret comment
struct SecretLight { float secretPower; };
layout(location = 0) in float secretLevel;
layout(location = 0) out float secretColor;
float secretCurve(SecretLight secretArgument) { return secretArgument.secretPower * 2.0; }
void main() {
    if (secretLevel > 0.5) discard; // the trigger
    secretColor = secretCurve(SecretLight(secretLevel));
}";

fn with_secrets() -> Sandbox {
    let sandbox = with_compiler();
    std::fs::create_dir(sandbox.path("secret-project")).unwrap();
    sandbox.write("secret-project/secret.frag", SOURCE);
    let args = "-V -gVS -e secret_entry --source-entrypoint main secret-project/secret.frag -o secret-project/secret.spv";
    sandbox
        .command(tool("glslangValidator"))
        .args(args.split(' '))
        .run()
        .succeeds();
    assert!(
        sandbox
            .text("secret-project/secret.spv")
            .contains("secret comment")
    );
    sandbox
}

#[track_caller]
fn assert_no_secret(sandbox: &Sandbox, file: &str) {
    let text = sandbox.text(file).to_lowercase();
    assert!(!text.contains("secret"), "{file} has a secret:\n{text}");
}

#[test]
fn no_file_of_a_scrubbed_report_has_a_secret() {
    let sandbox = with_secrets();
    // The tool lives in the secret folder, prints that, and needs the debug information to crash.
    sandbox.script(
        "secret-project/tool",
        "echo \"$0\"; [ \"$($DIS \"$1\" | grep -c DebugLocalVariable)\" -gt 0 ] && exec ./compiler \"$1\"",
    );
    let (input, tool) = (
        sandbox.path("secret-project/secret.spv"),
        sandbox.path("secret-project/tool"),
    );
    sandbox
        .run("secret-project/secret.spv -o out.spv --crash --step-limit 0 --report bug ./compiler")
        .succeeds();
    assert!(sandbox.has("bug/original.spv"));
    let ran = sandbox
        .spvmin("-o out.spv --crash --scrub --fail-on-validation-error --report bug")
        .arg(input)
        .arg(tool)
        .run();
    ran.succeeds().says("no string had to stay");
    assert!(
        sandbox
            .text("bug/reduced.spvasm")
            .contains("DebugLocalVariable")
            && !sandbox.has("bug/original.spv")
    );
    sandbox
        .list("bug")
        .iter()
        .for_each(|file| assert_no_secret(&sandbox, &format!("bug/{file}")));
    sandbox
        .command("bug/reproduce.sh")
        .env("SHADER_DIR", sandbox.path("secret-project"))
        .run()
        .says("!is_kill");
}

#[test]
fn what_the_bug_needs_stays_and_is_listed() {
    let sandbox = with_secrets();
    let test = r#"'grep -aq "the trigger" {} && grep -aq secretPower {}'"#;
    let ran = sandbox
        .run(&format!(
            "secret-project/secret.spv -o out.spv --scrub --json json {test}"
        ))
        .succeeds();
    ran.says("these strings had to stay").says("the trigger");
    let strings: Vec<String> =
        serde_json::from_value(sandbox.json("json")["strings"].clone()).unwrap();
    assert_eq!(strings.len(), 2, "{strings:?}");
    assert!(
        strings
            .iter()
            .all(|string| sandbox.text("out.spv").contains(string))
    );
    assert!(!sandbox.text("out.spv").contains("secret comment"));
}

#[test]
fn scrubbing_reaches_every_section_whichever_passes_are_chosen() {
    let sandbox = Sandbox::new();
    let module = r#"
        OpCapability Shader
        OpCapability Linkage
        OpExtension "SPV_GOOGLE_hlsl_functionality1"
        OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %f "secret_a" %v
        OpEntryPoint Vertex %f "secret_b" %v
        OpSourceExtension "secret_extension"
        OpDecorate %g LinkageAttributes "secret_symbol" Export
        OpDecorateString %v UserSemantic "SECRET0"
        %void = OpTypeVoid
        %int = OpTypeInt 32 1
        %in = OpTypePointer Input %int
        %v = OpVariable %in Input
        %action = OpTypeFunction %void
        %f = OpFunction %void None %action
        %1 = OpLabel
        OpReturn
        OpFunctionEnd
        %g = OpFunction %void None %action
        %2 = OpLabel
        OpReturn
        OpFunctionEnd"#;
    sandbox.assemble("all.spv", module);
    sandbox
        .run("all.spv -o out.spv --scrub --pass renumber-ids --fail-on-validation-error true")
        .succeeds();
    assert_no_secret(&sandbox, "out.spv");
    assert!(sandbox.is_valid("out.spv", "spv1.0"));
    assert_eq!(
        sandbox
            .disassemble("out.spv")
            .matches("OpEntryPoint")
            .count(),
        2
    );
}

#[test]
fn arguments_that_are_named_after_the_input_give_nothing_away() {
    let sandbox = with_secrets();
    sandbox
        .shell("mkdir secret-project/below; mv secret-project/secret.spv secret-project/below")
        .succeeds();
    sandbox.script("secret.sh", r#"echo "$@"; exec ./compiler "$1""#);
    let command = "./secret.sh {} secret.metal secret-project/options";
    sandbox
        .run(&format!(
            "secret-project/below/secret.spv -o out.spv --crash --scrub --report bug -- {command}"
        ))
        .succeeds();
    sandbox
        .list("bug")
        .iter()
        .for_each(|file| assert_no_secret(&sandbox, &format!("bug/{file}")));
    sandbox
        .command("bug/reproduce.sh")
        .env("SHADER_DIR", "x")
        .env("SHADER_STEM", "secret")
        .run()
        .says("!is_kill");
}
