//! The output folder is the state.

use rustix::process::Signal;

use crate::*;

const OPTIONS: &str = "--per-bucket 1 -j 1";

/// Starts a triage, and returns once it is stuck in the compiler's run with this number.
fn stuck_at(sandbox: &Sandbox, folder: &str, run: usize) -> Started {
    let wait = format!(
        "[ $(wc -l <runs) -eq {run} ] && [ -e hold ] && touch held && while [ -e hold ]; do sleep 0.1; done"
    );
    sandbox.script(
        "compiler",
        &COMPILER.replacen('\n', &format!("\n{wait}\n"), 1),
    );
    sandbox.shell("rm -f held runs; touch hold").succeeds();
    let started = sandbox
        .spvmin(&format!(
            "triage shaders -o {folder} {OPTIONS} -- ./compiler {{}}"
        ))
        .start();
    wait_until("the compiler waits", || sandbox.has("held"));
    started
}

#[test]
fn a_killed_run_carries_on_to_the_same_result() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox
        .triage(&format!("-o whole {OPTIONS}"))
        .exits(NEW_BUGS);
    let all = sandbox.take_runs();
    // While sorting, while reducing, and while writing the reports.
    for (signal, run) in [
        (Signal::KILL, 10),
        (Signal::KILL, all - 10),
        (Signal::TERM, all - 10),
        (Signal::KILL, all),
    ] {
        let folder = format!("cut-{run}-{}", signal.as_raw());
        let started = stuck_at(&sandbox, &folder, run);
        started.signal(signal);
        assert!(!started.finish().status.success());
        sandbox
            .shell(&format!(
                "rm hold; printf '{{\"sorted\":[12' >>{folder}/state/journal.jsonl"
            ))
            .succeeds();
        sandbox
            .triage(&format!("-o {folder} {OPTIONS}"))
            .exits(NEW_BUGS);
        // Only the runs that check for flakiness and for chatter are made again.
        let runs = sandbox.take_runs();
        assert!(
            runs <= all + 6,
            "{runs} runs in all after a stop at {run}, against {all}"
        );
        // The script that gets stuck runs more programs.
        let [mut cut, whole] = [&folder, "whole"].map(|it| sandbox.summary(it));
        cut["program_digests"] = whole["program_digests"].clone();
        assert_eq!(cut, whole);
    }
}

#[test]
fn a_rerun_does_only_what_is_new() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.triage("-o out --per-bucket 1").exits(NEW_BUGS);
    let (first, _) = (sandbox.summary("out"), sandbox.take_runs());
    sandbox.triage("-o out --per-bucket 1").exits(NEW_BUGS);
    assert_eq!((sandbox.summary("out"), sandbox.take_runs()), (first, 0));

    sandbox.input("div4.spv", 9, &[]);
    sandbox
        .triage("-o out --per-bucket 1")
        .exits(NEW_BUGS)
        .says("5 passed, 7 failed");
    assert_eq!(sandbox.take_runs(), 1);
}

#[test]
fn a_run_that_is_out_of_time_writes_what_it_has() {
    let (sandbox, ran) = with_enough_time(|seconds| {
        let sandbox = Sandbox::with_two_bugs();
        let stall = "[ -e hold ] && [ -e runs ] && touch stalled && exec sleep 1000";
        sandbox.script("compiler", &format!("{stall}\n{COMPILER}"));
        sandbox.write("hold", "");
        let ran = sandbox.triage(&format!("-o out --per-bucket 1 --max-time {seconds}"));
        sandbox.has("stalled").then_some((sandbox, ran))
    });
    ran.exits(UNSORTED)
        .says("the time ran out")
        .says("12 pending");
    assert_eq!(sandbox.summary("out")["complete"], false);
    sandbox.shell("rm hold").succeeds();
    sandbox
        .triage("-o out --per-bucket 1 --max-time 1000")
        .exits(NEW_BUGS)
        .says("0 pending");
    assert_eq!(sandbox.summary("out")["complete"], true);
}

#[test]
fn a_second_run_on_one_folder_is_refused() {
    let sandbox = Sandbox::with_two_bugs();
    let first = stuck_at(&sandbox, "out", 5);
    sandbox
        .triage("-o out")
        .fails_with("another spvmin is at work");
    sandbox.shell("rm hold").succeeds();
    first.finish().exits(NEW_BUGS).says("2 buckets");
}

#[test]
fn a_folder_from_a_newer_release_is_refused_and_left_alone() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.triage("-o out --per-bucket 0").exits(NEW_BUGS);
    let journal = sandbox
        .text("out/state/journal.jsonl")
        .replace(r#"{"format":3}"#, r#"{"format":4}"#);
    sandbox.write("out/state/journal.jsonl", &journal);
    sandbox.triage("-o out").fails_with("newer spvmin");
    assert_eq!(sandbox.text("out/state/journal.jsonl"), journal);
    sandbox.write("out/summary.json", r#"{"schema_version": 2}"#);
    sandbox
        .triage("-o next --baseline out")
        .fails_with("newer spvmin");
}

#[test]
fn a_rerun_that_allows_more_asks_again_and_one_that_allows_less_loses_nothing() {
    let sandbox = Sandbox::for_triage();
    sandbox.input("div.spv", 1, &["FDiv"]);
    sandbox.script("compiler", "mkdir hang 2>&- && exec sleep 1000; exit 0");
    sandbox
        .triage("-o out --timeout 2")
        .succeeds()
        .says("1 timed out");
    sandbox.triage("-o out").succeeds().says("1 passed");
    sandbox.script("compiler", COMPILER);
    sandbox.triage("-o out --retries 2").exits(NEW_BUGS);
    let reduced = sandbox.bucket("out", "divide");
    sandbox.triage("-o out --per-bucket 0").exits(NEW_BUGS);
    assert_eq!(sandbox.bucket("out", "divide"), reduced);
}

#[test]
fn inputs_that_go_or_change_during_the_run_spoil_no_bucket() {
    let sandbox = Sandbox::with_two_bugs();
    // The divisions have had their runs by then.
    let first = stuck_at(&sandbox, "out", 26);
    sandbox
        .shell("rm shaders/div1.spv; cp shaders/fine1.spv shaders/div2.spv; rm hold")
        .succeeds();
    first.finish().exits(NEW_BUGS).says("2 unreadable");
    assert_eq!(sandbox.bucket("out", "divide")["origin"], "div3.spv");
    sandbox.assert_reproducers_fail("out");
}

#[test]
fn an_input_that_kills_the_machine_twice_is_set_aside() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.input("killer.spv", 1, &["FMul"]);
    let killer = "if has 133; then kill -KILL $(cat pid); fi";
    sandbox.script("compiler", &format!("{COMPILER}\n{killer}"));
    let night = "echo $$ >pid; exec $SPVMIN triage shaders -o out -j2 --per-bucket 0 -- ./compiler";
    for _ in 0..2 {
        assert_eq!(sandbox.shell(night).status.code(), None);
    }
    for _ in 0..2 {
        sandbox
            .shell(night)
            .exits(NEW_BUGS)
            .says("set aside")
            .says("4 passed, 8 failed")
            .says("1 not tried");
    }
}
