//! Every step is under the journal and the guards, the report too.

use crate::*;

/// Has `./compiler` run `then` from its first run after the search. Returns the runs of the search.
fn break_after_the_search(sandbox: &Sandbox, then: &str) -> usize {
    let is_late = r#"[ -e last ] && [ "$(wc -l <runs)" -ge "$(cat last)" ]"#;
    sandbox.script(
        "compiler",
        &format!("if {is_late}; then echo >>broke; {then}; fi; {COMPILER}"),
    );
    sandbox
        .run("in.spv -o right.spv -j1 --crash -- ./compiler")
        .succeeds();
    let runs = sandbox.take_runs();
    sandbox.write("last", runs.to_string());
    runs
}

const WITH_REPORT: &str = "in.spv -o out.spv -j1 --crash --report bug";

#[test]
fn an_outage_during_the_report_publishes_nothing_and_the_rerun_does_not_search() {
    let outages = [
        "echo 'no device' >&2; exit 255",
        "exit 0",
        "echo 'error: cannot discard' >&2; exit 2",
    ];
    for outage in outages {
        let sandbox = Sandbox::new();
        sandbox.write("in.spv", read("corpora/raymarch.frag.spv"));
        let search = break_after_the_search(&sandbox, outage);
        sandbox
            .run(&format!("{WITH_REPORT} -- ./compiler"))
            .fails_with("the test has stopped working");
        assert!(
            sandbox.has("broke") && !sandbox.has("bug/report.md"),
            "{outage}"
        );
        assert_eq!(sandbox.read("out.spv"), sandbox.read("right.spv"));

        sandbox.shell("rm last").succeeds();
        sandbox
            .run(&format!("{WITH_REPORT} --json out.json -- ./compiler"))
            .succeeds();
        assert_eq!(sandbox.text("bug/output.txt"), "error: cannot discard\n");
        let figures = sandbox.json("out.json");
        let [runs, later] =
            ["runs", "report_runs"].map(|name| figures[name].as_u64().unwrap() as usize);
        assert!(runs - later < search / 2, "{runs} - {later} of {search}");
        assert!(!sandbox.has("out.spv.journal"));
    }
}

#[test]
fn with_a_reset_the_report_is_written_despite_an_outage() {
    let sandbox = Sandbox::new();
    break_after_the_search(&sandbox, "echo 'no device' >&2; exit 255");
    let reset = "--reset 'test ! -e broke || rm -f last'";
    sandbox
        .run(&format!("{WITH_REPORT} {reset} -- ./compiler"))
        .succeeds();
    assert!(sandbox.has("broke"));
    assert_eq!(sandbox.text("bug/output.txt"), "error: cannot discard\n");
}

#[test]
fn after_a_kill_during_the_report_in_place_it_still_has_the_real_original() {
    let sandbox = Sandbox::new();
    break_after_the_search(&sandbox, r#"rm last; kill -9 "$(cat pid)""#);
    let reduce = r#"echo $$ >pid; exec "$SPVMIN" mine.spv -o mine.spv -j1 --crash --report bug -- ./compiler"#;
    sandbox.write("mine.spv", sandbox.read("in.spv"));
    assert_eq!(sandbox.shell(reduce).status.code(), None);
    sandbox.shell(reduce).succeeds().says("answers known");
    assert_eq!(sandbox.read("bug/original.spv"), sandbox.read("in.spv"));
}

#[test]
fn an_outage_during_a_triages_reports_breaks_the_night() {
    let sandbox = Sandbox::new();
    let is_reporting = r#"grep -qs '"finished":true' out/state/journal.jsonl && [ ! -e mended ]"#;
    sandbox.script(
        "compiler",
        &format!("if {is_reporting}; then echo 'no device' >&2; exit 255; fi; {COMPILER}"),
    );
    let triage = || sandbox.run("triage in.spv -o out -j1 -- ./compiler");
    triage().fails_with("the tool has stopped working");
    sandbox
        .shell("! grep -rs 'no device' out/buckets")
        .succeeds();
    sandbox.write("mended", "");
    triage().exits(3).never_says("reduced in.spv");
    sandbox
        .shell("grep -r 'cannot discard' out/buckets/*/output.txt")
        .succeeds();
}

#[test]
fn a_test_that_writes_the_output_is_stopped_and_the_output_is_restored() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "compiler",
        &format!(r#"./kill.sh "$1" || cp "$1" out.spv; {COMPILER}"#),
    );
    sandbox
        .run("in.spv -o out.spv --crash -- ./compiler")
        .fails_with("has written spvmin's output");
    sandbox.shell("./kill.sh out.spv").succeeds();

    let input = sandbox.read("in.spv");
    sandbox
        .run("in.spv -o in.spv --crash -- cp {} in.spv")
        .fails_with("reduced in place");
    assert_eq!(sandbox.read("in.spv"), input);
}

#[test]
fn a_failure_that_needs_no_shader_is_an_error_and_gets_no_report() {
    let sandbox = Sandbox::new();
    sandbox.script("driver", "echo 'error: the device is lost' >&2; exit 3");
    sandbox.write("other.spv", sandbox.read("in.spv"));
    for options in [
        "-o a.spv --crash",
        "-o b.spv --match lost",
        "-o both --also other.spv --crash",
    ] {
        sandbox
            .run(&format!("in.spv {options} --report bug -- ./driver"))
            .fails_with("even an empty shader");
        assert!(!sandbox.has("bug/report.md"));
    }
}

#[test]
fn a_result_that_writes_nothing_gets_a_warning_if_values_matter() {
    let sandbox = Sandbox::new();
    sandbox.script("test", r#""$DIS" "$1" | grep -q 'OpVariable.*Output'"#);
    sandbox
        .run("in.spv -o out.spv --keep-interface -- ./test")
        .succeeds()
        .says("the result writes nothing");
    sandbox
        .run("in.spv -o out.spv --keep-interface -- ./kill.sh")
        .succeeds()
        .never_says("warning");
}

#[test]
fn a_test_gets_no_driver_cache_unless_the_user_has_asked_for_one() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "test",
        r#"echo "$MESA_SHADER_CACHE_DISABLE $__GL_SHADER_DISK_CACHE" >seen"#,
    );
    let mut command = sandbox.spvmin("in.spv -o out.spv -j1 --step-limit 0 -- ./test");
    command
        .env_remove("MESA_SHADER_CACHE_DISABLE")
        .env("__GL_SHADER_DISK_CACHE", "1")
        .run()
        .succeeds();
    assert_eq!(sandbox.text("seen"), "true 1\n");
}
