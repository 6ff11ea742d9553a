//! Modules that are malformed, or newer than rspirv's grammar, are reduced like any other.

use spirv::Op;

use crate::common::{Sandbox, bytes, opcodes, words};

const ABORT: u16 = 5121;

/// A function with twelve selections in a row, and then `last` as the rest of its last block.
fn selections(declarations: &str, last: &str) -> String {
    let selection = |n| {
        format!(
            "OpSelectionMerge %merge{n} None\nOpBranchConditional %maybe %then{n} %merge{n}\n\
             %then{n} = OpLabel\n%not{n} = OpNot %uint %one\nOpBranch %merge{n}\n%merge{n} = OpLabel\n\
             %phi{n} = OpPhi %uint %not{n} %then{n} %one %merge{}\n",
            n - 1
        )
    };
    let code: String = (1..=12).map(selection).collect();
    format!(
        "OpCapability Shader\n{declarations}\nOpMemoryModel Logical GLSL450\nOpEntryPoint Vertex %main \"main\"\n\
         %void = OpTypeVoid\n%fn = OpTypeFunction %void\n%bool = OpTypeBool\n%uint = OpTypeInt 32 0\n\
         %maybe = OpUndef %bool\n%one = OpConstant %uint 1\n\
         %main = OpFunction %void None %fn\n%merge0 = OpLabel\n{code}{last}\nOpFunctionEnd\n"
    )
}

/// Reduces `in.spv` while its last words, before `OpFunctionEnd`, are `ending`.
fn reduce_keeping(sandbox: &Sandbox, ending: &[u32], options: &str) -> Vec<u16> {
    sandbox.write("ending", bytes(ending));
    let length = 4 * ending.len();
    sandbox.script(
        "test.sh",
        &format!(
            r#"tail -c {} "$1" | head -c {length} | cmp -s - '{}'"#,
            length + 4,
            sandbox.path("ending").display()
        ),
    );
    sandbox
        .run(&format!("in.spv -o out.spv -j1 {options} -- ./test.sh"))
        .succeeds();
    opcodes(&sandbox.read("out.spv"))
}

/// Puts `ending` in place of the last `OpReturn` of `in.spv`.
fn replace_last_return(sandbox: &Sandbox, ending: &[u32]) {
    let mut module = words(&sandbox.read("in.spv"));
    let last = module.len() - 2;
    module.splice(last..=last, ending.iter().copied());
    sandbox.write("in.spv", bytes(&module));
}

fn count(opcodes: &[u16], op: Op) -> usize {
    opcodes
        .iter()
        .filter(|&&opcode| opcode == op as u16)
        .count()
}

const RETURN: u32 = 1 << 16 | Op::Return as u32;

#[test]
fn the_blocks_of_a_malformed_function_go() {
    let stray_return = [RETURN, RETURN];
    let no_terminator = [1 << 16 | Op::Nop as u32];
    let branch_to_nowhere = [2 << 16 | Op::Branch as u32, 9999];
    for ending in [&stray_return[..], &no_terminator, &branch_to_nowhere] {
        let sandbox = Sandbox::new();
        sandbox.assemble("in.spv", &selections("", "OpReturn"));
        replace_last_return(&sandbox, ending);
        let with = reduce_keeping(&sandbox, ending, "");
        assert_eq!(count(&with, Op::Label), 1, "{ending:?}");
        let without = reduce_keeping(&sandbox, ending, "--skip-pass cut-malformed-blocks");
        assert_eq!(count(&without, Op::Label), 25, "{ending:?}");
    }
}

#[test]
fn an_unknown_terminator_blocks_nothing_else() {
    let (sandbox, unknown) = (Sandbox::new(), [1 << 16 | 0xfff0]);
    sandbox.assemble("in.spv", &selections("", "OpReturn"));
    replace_last_return(&sandbox, &unknown);
    let result = reduce_keeping(&sandbox, &unknown, "--skip-pass cut-malformed-blocks");
    assert_eq!(count(&result, Op::Label), 1);
}

/// The words are written here because older tools cannot assemble them.
#[test]
fn an_abort_keeps_its_capability_and_its_operands_follow_their_ids() {
    const ABORT_CAPABILITY: u32 = 5120;
    let sandbox = Sandbox::new();
    let declarations = "OpCapability Int64\nOpExtension \"SPV_KHR_abort\"";
    sandbox.assemble("in.spv", &selections(declarations, "OpReturn"));
    let mut module = words(&sandbox.read("in.spv"));
    module[8] = ABORT_CAPABILITY;
    let constant = module
        .iter()
        .position(|&word| word == 4 << 16 | Op::Constant as u32)
        .unwrap();
    let abort = [
        3 << 16 | u32::from(ABORT),
        module[constant + 1],
        module[constant + 2],
    ];
    sandbox.write("in.spv", bytes(&module));
    replace_last_return(&sandbox, &abort);

    let passes = "remove-constructs,merge-blocks,remove-unused,remove-capabilities,renumber-ids";
    sandbox
        .run(&format!("apply in.spv -o out.spv --pass {passes}"))
        .succeeds();
    let (result, kinds) = (
        words(&sandbox.read("out.spv")),
        opcodes(&sandbox.read("out.spv")),
    );
    assert_eq!(result[8], ABORT_CAPABILITY);
    assert_eq!(
        (count(&kinds, Op::Extension), count(&kinds, Op::Label)),
        (1, 1)
    );
    let constant = result
        .iter()
        .position(|&word| word == 4 << 16 | Op::Constant as u32)
        .unwrap();
    assert_eq!(result[result.len() - 3..][..2], result[constant + 1..][..2]);
    assert_ne!(result[result.len() - 3..][..2], abort[1..]);
}

#[test]
fn a_function_that_ends_at_its_label_is_reduced() {
    let sandbox = Sandbox::new();
    let nested = "%merge0 = OpLabel\n%inner = OpFunction %void None %fn\n%start = OpLabel";
    let source = selections("", "OpReturn").replacen("%merge0 = OpLabel", nested, 1);
    sandbox.assemble("in.spv", &source);
    sandbox
        .run("in.spv -o out.spv --keep-op OpReturn")
        .succeeds();
    assert!(sandbox.read("out.spv").len() < sandbox.read("in.spv").len());
}
