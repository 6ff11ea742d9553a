//! The search saves runs by what it knows, and numbers end at their thresholds.

use crate::*;

/// A compute shader whose loop fills an array.
const NUMBERS: &str = "; Version: 1.0
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main \"main\"
    OpExecutionMode %main LocalSize 64 1 1
    %void = OpTypeVoid
    %fn = OpTypeFunction %void
    %bool = OpTypeBool
    %uint = OpTypeInt 32 0
    %one = OpConstant %uint 1
    %length = OpConstant %uint 40
    %bound = OpConstant %uint 1000
    %array = OpTypeArray %uint %length
    %to_array = OpTypePointer Workgroup %array
    %to_uint = OpTypePointer Workgroup %uint
    %table = OpVariable %to_array Workgroup
    %main = OpFunction %void None %fn
    %entry = OpLabel
    OpBranch %loop
    %loop = OpLabel
    %i = OpPhi %uint %one %entry %next %loop
    %slot = OpAccessChain %to_uint %table %i
    OpStore %slot %i
    %next = OpIAdd %uint %i %one
    %goes_on = OpULessThan %bool %next %bound
    OpLoopMerge %end %loop None
    OpBranchConditional %goes_on %loop %end
    %end = OpLabel
    OpReturn
    OpFunctionEnd";

#[test]
fn lengths_workgroup_sizes_and_bounds_end_at_their_thresholds() {
    let sandbox = Sandbox::new();
    sandbox.assemble("in.spv", NUMBERS);
    sandbox.script(
        "numbers",
        r#""$DIS" --raw-id "$1" | awk '$3 == "OpConstant" { c[$1] = $5 }
            $3 == "LocalSize" { size = $4 } $3 == "OpTypeArray" { n = c[$5] }
            $3 == "OpULessThan" { bound = c[$6] } END { print size + 0, n + 0, bound + 0 }'"#,
    );
    sandbox.script(
        "test.sh",
        r#"set -- $(./numbers "$1"); [ "$1" -ge 33 ] && [ "$2" -ge 19 ] && [ "$3" -ge 257 ]"#,
    );
    sandbox.reduce("-j1 ./test.sh").succeeds();
    assert_eq!(sandbox.shell("./numbers out.spv").out(), "33 19 257\n");
}

/// A fragment shader that computes each output with one of these operations.
fn with_outputs(operations: &[&str]) -> String {
    let each = |line: &dyn Fn(usize, &str) -> String| -> String {
        let numbered = operations.iter().enumerate();
        numbered.map(|(n, op)| line(n, op)).collect()
    };
    let outputs = each(&|n, _| format!(" %out{n}"));
    let locations = each(&|n, _| format!("OpDecorate %out{n} Location {n}\n"));
    let variables = each(&|n, _| format!("%out{n} = OpVariable %pointer Output\n"));
    let code = each(&|n, op| format!("%v{n} = Op{op} %uint %c %c\nOpStore %out{n} %v{n}\n"));
    format!(
        "; Version: 1.0
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main \"main\"{outputs}
        OpExecutionMode %main OriginUpperLeft
        {locations}%void = OpTypeVoid
        %fn = OpTypeFunction %void
        %uint = OpTypeInt 32 0
        %pointer = OpTypePointer Output %uint
        %c = OpConstant %uint 3
        {variables}%main = OpFunction %void None %fn
        %entry = OpLabel
        {code}OpReturn
        OpFunctionEnd"
    )
}

/// Many kinds of operation, of which none stands out. `OpSMod` has the opcode 139.
fn haystack(before: usize) -> String {
    let hay = |count| vec!["IAdd"; count];
    let operations = [
        "ISub",
        "IMul",
        "SMod",
        "SDiv",
        "UMod",
        "SRem",
        "UDiv",
        "BitwiseOr",
    ];
    let more = [
        "BitwiseAnd",
        "BitwiseXor",
        "ShiftLeftLogical",
        "ShiftRightLogical",
    ];
    let all = [&operations[..], &more].concat();
    let spread = all
        .into_iter()
        .flat_map(|op| [hay(8), vec![op; 2]].concat());
    with_outputs(&[hay(before), spread.collect()].concat())
}

#[test]
fn a_message_that_names_the_opcode_saves_runs_and_a_wrong_one_costs_no_size() {
    let sandbox = Sandbox::new();
    sandbox.assemble("in.spv", &haystack(110));
    let reduce = |message: &str, jobs: usize| {
        let has_bug = r#""$SCRIPTS/has-opcodes.sh" 139 "$1""#;
        sandbox.write("runs", "");
        sandbox.script("test.sh", &format!("{COUNT}; echo {message}; {has_bug}"));
        sandbox.reduce(&format!("-j{jobs} ./test.sh")).succeeds();
        (sandbox.runs(), sandbox.read("out.spv"))
    };
    let (unaided, result) = reduce("cannot lower this", 1);
    let (aided, aided_result) = reduce("cannot lower OpSMod", 1);
    let (misled, misled_result) = reduce("cannot lower OpUDiv", 1);
    assert!(aided + 3 <= unaided, "{aided} runs against {unaided}");
    assert!(misled <= unaided + 3, "{misled} runs against {unaided}");
    assert!(aided_result == result && misled_result == result);
    assert!(reduce("cannot lower OpUDiv", 4).1 == result);
}

#[test]
fn in_a_triage_the_first_result_of_a_bucket_saves_runs_for_the_next() {
    let sandbox = Sandbox::new();
    let crashes = r#""$SCRIPTS/has-opcodes.sh" 139 "$1" || exit 0; echo failed >&2; exit 1"#;
    sandbox.script("tool", &format!("{COUNT}; {crashes}"));
    let triage = |folder: &str, inputs: &[usize]| {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
        for &before in inputs {
            sandbox.assemble(&format!("{folder}/{before}.spv"), &haystack(before));
        }
        sandbox.write("runs", "");
        let options = "-j1 --no-validate --per-bucket 3";
        let command = format!("triage {folder} -o {folder}.out {options} -- ./tool {{}}");
        sandbox.run(&command).exits(3);
        sandbox.runs()
    };
    // Each has one report, and the same first module.
    let (one, three) = (triage("one", &[100]), triage("three", &[100, 105, 110]));
    sandbox.write("runs", "");
    for before in [105, 110] {
        let files = format!("three/{before}.spv -o {before}.spv");
        let command = format!("{files} -j1 --no-validate --crash -- ./tool {{}}");
        sandbox.run(&command).succeeds();
    }
    let alone = sandbox.runs();
    assert!(three - one + 4 <= alone, "{three} - {one} against {alone}");
}

#[test]
fn a_test_that_objects_to_undefs_gets_zeros() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", read("corpora/lighting.frag.spv"));
    sandbox.script(
        "test.sh",
        r#"text=$("$DIS" "$1"); ! echo "$text" | grep -q OpUndef && echo "$text" | grep -q ' Pow '"#,
    );
    sandbox.reduce("-j1 ./test.sh").succeeds();
    let text = sandbox.disassemble("out.spv");
    assert!(sandbox.read("out.spv").len() < 330, "{text}");
}
