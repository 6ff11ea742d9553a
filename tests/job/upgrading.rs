//! `stored/` has journals of version 1 and triage folders of version 2, as users have them on their
//! disks. They must never be written anew.

use crate::*;

fn with_stored_files() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut copy = sandbox.command("cp");
    copy.arg("-R")
        .arg(project("tests/job/stored/."))
        .arg(".")
        .run()
        .succeeds();
    // The tool was built before the triage, whatever the order of a checkout.
    sandbox
        .shell("touch -t 202001010000 compiler.sh; touch */state/journal.jsonl")
        .succeeds();
    sandbox
}

#[test]
fn a_journal_of_version_1_carries_on() {
    let sandbox = with_stored_files();
    let reduce = |files: &str, test: &str| {
        sandbox
            .run(&format!("{files} -j1 --no-validate {test}"))
            .succeeds()
    };
    reduce("in.spv -o right.spv", "-- ./kill.sh");
    let all_runs = sandbox.take_runs();

    reduce("in.spv -o script.spv", "--step-limit 1 -- ./kill.sh").says("answers known");
    assert!(
        sandbox
            .text("script.spv.journal")
            .contains(r#"{"format":2}"#)
    );
    sandbox.take_runs();
    reduce("in.spv -o script.spv", "-- ./kill.sh").says("answers known");
    assert!(sandbox.take_runs() < all_runs);
    reduce("in-place.spv -o in-place.spv", "-- ./kill.sh").says("reduced 564 to");
    reduce("in.spv -o own.spv", "--keep-op OpKill").says("answers known");
    for name in ["script.spv", "in-place.spv", "own.spv"] {
        assert_eq!(sandbox.read(name), sandbox.read("right.spv"), "{name}");
        assert!(
            !sandbox.has(&format!("{name}.journal"))
                && !sandbox.has(&format!("{name}.unconfirmed"))
        );
    }
}

#[test]
fn a_journal_of_version_1_serves_no_other_test() {
    let sandbox = with_stored_files();
    for args in [
        "-o script.spv --retries 2 -- ./kill.sh",
        "-o own.spv --keep-op OpFMul",
    ] {
        sandbox
            .run(&format!("in.spv -j1 --no-validate {args}"))
            .succeeds()
            .says("starting afresh");
    }
    assert!(sandbox.disassemble("own.spv").contains("OpFMul"));
}

#[test]
fn a_triage_of_version_2_carries_on_and_keeps_its_reductions() {
    let sandbox = with_stored_files();
    let buckets = || {
        let summary = sandbox.json("tool-2/summary.json");
        let fields = [
            "signature",
            "inputs",
            "reduced",
            "reduced_bytes",
            "finished",
            "first_seen",
            "trace",
        ];
        let buckets = summary["buckets"].as_array().unwrap().iter();
        Vec::from_iter(buckets.map(|bucket| fields.map(|field| bucket[field].clone())))
    };
    let stored = buckets();
    sandbox
        .run("triage shaders -o tool-2 --no-validate --status 1 -- ./compiler.sh {}")
        .fails_with("other values");
    // Its failures are signed again, once.
    for has_runs in [true, false] {
        sandbox
            .run("triage shaders -o tool-2 --no-validate -- ./compiler.sh {}")
            .exits(3)
            .never_says("reduced ");
        assert_eq!(
            (buckets(), sandbox.take_runs() > 0),
            (stored.clone(), has_runs)
        );
    }
    sandbox
        .run("triage shaders -o next --baseline tool-2 -- ./compiler.sh {}")
        .succeeds();

    // This one was made by a spvmin in another place.
    let own = "--no-validate --wrong-result -- cp {} {out}";
    sandbox
        .run(&format!("triage shaders -o own-2 {own}"))
        .succeeds()
        .says("3 passed");
    // Its passes may have compared nothing, so they are asked for again.
    let inputs = sandbox.json("own-2/summary.json")["inputs"].clone();
    assert!(inputs[0]["compared"].as_u64() > Some(0), "{inputs}");
}

#[test]
fn a_triage_of_version_2_tests_again_if_its_tool_is_newer() {
    let sandbox = with_stored_files();
    sandbox.script("compiler.sh", r#"! "$SCRIPTS/has-opcodes.sh" 131 "$1""#);
    sandbox
        .shell("touch -t 202101010000 tool-2/state/journal.jsonl")
        .succeeds();
    sandbox
        .run("triage shaders -o tool-2 --no-validate -- ./compiler.sh {}")
        .exits(3);
    assert_eq!(
        sandbox.json("tool-2/summary.json")["buckets"][0]["inputs"][0],
        "sub.spv"
    );
}
