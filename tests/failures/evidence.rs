//! What a message says of the module is told from what it says of the bug by further runs.

use crate::common::*;
use crate::signatures::signature;

/// Fails on an `OpKill` with a message that lists the module's other instructions by name.
const LISTS: &str = r#""$SCRIPTS/has-opcodes.sh" 252 "$1" || exit 0
echo "error: cannot discard after [$(spirv-dis "$1" | grep -o 'Op[A-Z][A-Za-z]*' | sort -u | paste -s -d, -)] in this stage"
exit 1"#;

const WITHOUT_LIST: &str = "exit status 1: error: cannot discard after … in this stage";

fn with_lists() -> Sandbox {
    let sandbox = Sandbox::new();
    let disassembler = tool("spirv-dis").display().to_string();
    sandbox.script("compiler", &LISTS.replace("spirv-dis", &disassembler));
    sandbox
}

#[test]
fn a_list_that_shrinks_with_the_module_does_not_hold_it_back() {
    let sandbox = with_lists();
    sandbox
        .run("in.spv -o out.spv --json json --crash ./compiler")
        .succeeds();
    assert_eq!(sandbox.json("json")["signature"], WITHOUT_LIST);
    assert!(!sandbox.has("out.spv.other") || sandbox.list("out.spv.other").is_empty());
    sandbox.run("in.spv -o best.spv ./kill.sh").succeeds();
    assert_eq!(
        sandbox.read("out.spv").len(),
        sandbox.read("best.spv").len()
    );
}

#[test]
fn inputs_that_differ_only_in_their_payload_share_a_bucket_night_after_night() {
    let sandbox = with_lists();
    sandbox.run("in.spv -o small.spv ./kill.sh").succeeds();
    let night = |options: &str| {
        sandbox.run(&format!(
            "triage in.spv small.spv {options} -- ./compiler {{}}"
        ))
    };
    night("-o monday").exits(3).says("\n1 buckets");
    let bucket = &sandbox.json("monday/summary.json")["buckets"][0];
    assert_eq!(bucket["signature"], WITHOUT_LIST);
    assert_eq!(bucket["inputs"].as_array().unwrap().len(), 2);
    night("-o tuesday --baseline monday --per-bucket 0")
        .succeeds()
        .says("1 buckets, 0 new");
}

#[test]
fn a_number_that_other_ids_leave_alone_names_a_feature() {
    let sandbox = Sandbox::new();
    let disassembler = tool("spirv-dis").display().to_string();
    let id = format!(r#"{disassembler} --raw-id "$1" | sed -n 's/ *%\(.*\) = OpTypeVoid/\1/p'"#);
    let message = format!("error: unhandled translation of 252 for $({id})");
    let body = format!("{HAS_KILL} \"$1\" || exit 0; echo \"{message}\"; exit 1");
    sandbox.script("compiler", &body);
    assert_eq!(
        signature(&sandbox, "./compiler"),
        "exit status 1: error: unhandled translation of 252 for _"
    );
}
