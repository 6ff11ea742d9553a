//! The same command carries on.

use crate::*;

/// `./test` kills spvmin if `dies` holds. It notes each module that it sees, and the output's size.
fn with_killer(dies: &str) -> Sandbox {
    let sandbox = Sandbox::with_reference();
    let body = format!(
        "{COUNT}; sum=$(cksum <\"$1\")
        if {dies}; then echo >>deaths; kill -9 $PPID; exit 1; fi
        echo \"$sum\" >>seen; [ ! -e out.spv ] || wc -c <out.spv >>sizes
        ./bug \"$1\""
    );
    sandbox.script("test", &body);
    sandbox
}

#[test]
fn kills_change_neither_the_result_nor_its_figures_and_the_output_never_grows() {
    let sandbox = with_killer("[ -e armed ] && { [ $n = 9 ] || [ $n = 21 ]; }");
    sandbox.reduce("-j1 ./test").succeeds();
    let whole = sandbox.json("json");
    sandbox
        .shell("rm out.spv runs sizes; touch armed")
        .succeeds();
    for _ in 0..2 {
        assert_eq!(sandbox.reduce("-j1 ./test").status.code(), None);
        sandbox.assert_output_has_bug();
    }
    sandbox.reduce("-j1 ./test").succeeds().says("carrying on");
    sandbox.assert_ends_as_reference();
    assert_eq!(sandbox.json("json")["passes"], whole["passes"]);
    assert!(sandbox.json("json")["runs"].as_u64() < whole["runs"].as_u64());
    let sizes = Vec::from_iter(
        sandbox
            .text("sizes")
            .lines()
            .map(|size| size.trim().parse::<u32>().unwrap()),
    );
    assert!(sizes.is_sorted_by(|a, b| a >= b), "{sizes:?}");
    sandbox.assert_no_temporary_files();
}

#[test]
fn a_candidate_that_kills_the_machine_is_set_aside_and_kept() {
    let is_killer = r#"{ [ $n -ge 5 ] && [ ! -e killer ] && cp "$1" killer; cmp -s "$1" killer; }"#;
    let sandbox = with_killer(is_killer);
    for _ in 0..2 {
        assert_eq!(sandbox.reduce("-j1 ./test").status.code(), None);
    }
    sandbox.reduce("-j1 ./test").succeeds().says("set aside");
    let kept = format!("out.spv.set-aside/{}", sandbox.list("out.spv.set-aside")[0]);
    assert_eq!(sandbox.read(&kept), sandbox.read("killer"));
    assert_eq!(
        sandbox.read("out.spv").len(),
        sandbox.read("whole.spv").len()
    );
}

#[test]
fn a_reduction_in_place_carries_on_from_its_original() {
    let sandbox = with_killer("[ $n = 12 ]");
    sandbox.write("out.spv", sandbox.read("in.spv"));
    let args = "out.spv -o out.spv -j1 --no-validate ./test";
    assert_eq!(sandbox.run(args).status.code(), None);
    sandbox.run(args).succeeds().says("carrying on");
    sandbox.assert_ends_as_reference();
    assert_eq!(sandbox.read("out.spv.orig"), sandbox.read("in.spv"));
    assert!(!sandbox.has("out.spv.orig.2"));
}

#[test]
fn a_finished_result_is_kept_until_the_run_that_replaces_it_has_finished() {
    let sandbox = Sandbox::new();
    sandbox.reduce("./kill.sh").succeeds();
    let finished = sandbox.read("out.spv");
    sandbox.reduce("./kill.sh").succeeds();
    assert!(!sandbox.has("out.spv.earlier"));
    sandbox
        .reduce("--step-limit 1 ./kill.sh")
        .succeeds()
        .says("earlier output is kept");
    let kept = format!("out.spv.earlier/{}", sandbox.list("out.spv.earlier")[0]);
    assert_eq!(sandbox.read(&kept), finished);
}

#[test]
fn a_lower_limit_does_not_undo_an_earlier_run() {
    let sandbox = Sandbox::with_reference();
    sandbox.reduce("--step-limit 12 ./bug").succeeds();
    let reached = sandbox.read("out.spv");
    sandbox.reduce("--step-limit 1 ./bug").succeeds();
    assert_eq!(sandbox.read("out.spv"), reached);
    assert_eq!(sandbox.json("json")["output_bytes"], reached.len());
    sandbox.reduce("./bug").succeeds();
    sandbox.assert_ends_as_reference();
}

#[test]
fn a_journal_serves_no_other_job_and_the_earlier_output_is_kept() {
    for (change, args) in [
        ("true", "--restart ./bug"),
        ("true", "--keep-interface ./bug"),
        ("true", "-- ./bug {} more"),
        ("echo '# mended' >>bug", "./bug"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.script("bug", r#"./kill.sh "$1""#);
        sandbox.reduce("--step-limit 3 ./bug").succeeds();
        let earlier = sandbox.read("out.spv");
        sandbox.shell(change).succeeds();
        sandbox
            .reduce(args)
            .succeeds()
            .says("starting afresh")
            .never_says("carrying on");
        let kept = format!(
            "out.spv.unconfirmed/{}",
            sandbox.list("out.spv.unconfirmed")[0]
        );
        assert_eq!(sandbox.read(&kept), earlier);
    }
}

#[test]
fn a_cut_journal_is_read_and_a_damaged_or_newer_one_is_refused() {
    let sandbox = Sandbox::with_reference();
    sandbox.reduce("--step-limit 8 ./bug").succeeds();
    let journal = sandbox.text("out.spv.journal");
    let reached = sandbox.read("out.spv");
    for (text, cause) in [
        (
            journal.replacen(r#"{"format":2}"#, r#"{"format":3}"#, 1),
            "newer spvmin",
        ),
        (format!("my notes\n{journal}"), "is damaged"),
    ] {
        sandbox.write("out.spv.journal", &text);
        sandbox.reduce("./bug").fails_with(cause).says("--restart");
        assert_eq!(
            (sandbox.text("out.spv.journal"), sandbox.read("out.spv")),
            (text, reached.clone())
        );
    }
    sandbox.write("out.spv.journal", journal + r#"{"answered":[12"#);
    sandbox.reduce("./bug").succeeds().says("carrying on");
    sandbox.assert_ends_as_reference();
}

#[test]
fn two_reductions_cannot_share_an_output() {
    let sandbox = Sandbox::new();
    sandbox.script("test", "[ -e out.spv ] && mkdir held 2>&- && while [ ! -e go ]; do sleep 0.05; done\n./kill.sh \"$1\"");
    let args = "in.spv -o out.spv -j1 --timeout 200 ./test";
    let first = sandbox.spvmin(args).start();
    wait_until("the first is at work", || sandbox.has("held"));
    sandbox.run(args).fails_with("another spvmin is at work");
    sandbox.write("go", "");
    first.finish().succeeds();
    sandbox.assert_reduced("out.spv");
}

#[test]
fn the_next_run_removes_abandoned_drafts_and_no_other_file() {
    let sandbox = Sandbox::new();
    for name in [
        ".spvmin-Ab12Cd34",
        ".spvmin-InUse123",
        ".spvmin-my-notes",
        ".spvmin-Older1",
    ] {
        sandbox.write(name, "half");
    }
    std::fs::create_dir(sandbox.path("../tmp/spvmin-mine")).unwrap();
    let in_use = std::fs::File::open(sandbox.path(".spvmin-InUse123")).unwrap();
    in_use.lock().unwrap();
    sandbox.reduce("./kill.sh").succeeds();
    assert!(!sandbox.has(".spvmin-Ab12Cd34"));
    assert!(sandbox.has(".spvmin-InUse123") && sandbox.has(".spvmin-my-notes"));
    assert!(sandbox.has(".spvmin-Older1"));
    assert_eq!(sandbox.list("../tmp"), ["spvmin-mine"]);
}

#[test]
fn a_merge_that_was_cut_short_can_be_run_again() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir in; cp in.spv in").succeeds();
    sandbox.run("triage in -o shard -- true").succeeds();
    sandbox.run("merge shard -o all").succeeds();
    sandbox.shell("rm all/summary.json").succeeds();
    sandbox.run("merge shard -o all").succeeds();
    sandbox.write("all/index.html", "mine");
    sandbox
        .run("merge shard -o all")
        .fails_with("index.html that no merge wrote");
}
