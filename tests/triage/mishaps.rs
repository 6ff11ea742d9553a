//! What goes wrong with the tool is a bucket or a broken night, and one input costs only itself.

use rustix::process::Signal;
use serde_json::json;

use crate::*;

const HAS_DIVISION: &str = r#""$SCRIPTS/has-opcodes.sh" 136 "$1""#;

fn with_a_division() -> Sandbox {
    let sandbox = Sandbox::for_triage();
    sandbox.input("div.spv", 1, &["FAdd", "FDiv"]);
    sandbox.input("fine.spv", 1, &[]);
    sandbox
}

#[test]
fn a_rewriter_that_fails_has_a_bucket_whatever_the_night_looks_for() {
    let sandbox = with_a_division();
    for (mishap, signature) in [
        ("kill -SEGV $$", "SIGSEGV"),
        ("echo 'error: cannot divide'; exit 1", "cannot divide"),
    ] {
        let body = format!("if {HAS_DIVISION}; then {mishap}; fi; cp \"$1\" \"$2\"");
        sandbox.script("rewriter", &body);
        for goal in ["--breaks-validity", "--wrong-result"] {
            let options = format!("-o out --per-bucket 0 {goal}");
            sandbox
                .run(&format!(
                    "triage shaders {options} -- ./rewriter {{}} {{out}}"
                ))
                .exits(NEW_BUGS)
                .says("1 passed, 1 failed");
            assert_eq!(
                sandbox.bucket("out", signature)["inputs"],
                json!(["div.spv"])
            );
            sandbox.shell("rm -r out").succeeds();
        }
    }
}

#[test]
fn a_crash_in_two_runs_of_three_is_new_then_known_and_not_fixed_by_luck() {
    let sandbox = with_a_division();
    let crashes_when = |condition: &str| {
        let count = "echo >>divisions; n=$(wc -l <divisions)";
        let body = format!("{HAS_DIVISION} || exit 0; {count}; [ {condition} ] || exit 0");
        sandbox.write("divisions", "");
        sandbox.script("compiler", &format!("{body}; echo 'error: a race'; exit 1"));
    };
    crashes_when("$((n % 3)) != 0");
    sandbox.triage("-o monday -j1").exits(NEW_BUGS);
    let bucket = sandbox.bucket("monday", "a race");
    assert_eq!([&bucket["flaky"], &bucket["finished"]], [true, true]);

    sandbox.shell("rm shaders/div.spv").succeeds();
    crashes_when("$((n % 8)) = 0");
    sandbox
        .triage("-o tuesday -j1 --baseline monday")
        .succeeds()
        .says("1 buckets, 0 new");
    assert_eq!(sandbox.summary("tuesday")["fixed"], json!([]));
}

#[test]
fn a_tool_that_has_gone_from_a_pipe_fixes_nothing() {
    let sandbox = with_a_division();
    sandbox.script("tool", &format!("{HAS_DIVISION} && echo BUG"));
    let pipe = r#"./tool "$1" 2>&1 | grep -q BUG || exit 0; echo 'error: a bug'; exit 1"#;
    sandbox.script("compiler", pipe);
    sandbox.triage("-o monday --per-bucket 0").exits(NEW_BUGS);

    sandbox.shell("mv tool gone").succeeds();
    sandbox
        .triage("-o tuesday --baseline monday")
        .fails_with("tool");
    assert_eq!(sandbox.summary("tuesday")["fixed"], json!([]));
    sandbox.triage("-o alone").fails_with("is not found");

    sandbox.script("tool", "true");
    sandbox
        .triage("-o wednesday --baseline tuesday")
        .succeeds()
        .says("fixed");
}

#[test]
fn a_script_may_look_for_an_optional_program() {
    let sandbox = with_a_division();
    let body = r#"if command -v no-such-tool; then no-such-tool "$1"; fi"#;
    sandbox.script("compiler", body);
    sandbox.triage("-o out").succeeds().says("2 passed");
}

#[test]
fn a_program_without_which_a_bug_was_found_is_optional() {
    let sandbox = with_a_division();
    let fallback = "no-such-tool 2>/dev/null || true";
    sandbox.script("compiler", &format!("{fallback}\n{COMPILER}"));
    sandbox.triage("-o monday --per-bucket 0").exits(NEW_BUGS);
    sandbox.script("compiler", fallback);
    sandbox
        .triage("-o tuesday --baseline monday")
        .succeeds()
        .says("fixed");
    sandbox.triage("-o wednesday --baseline tuesday").succeeds();
}

/// `build/tool` crashes on a division if it is `buggy`.
fn build_tool(sandbox: &Sandbox, is_buggy: bool) {
    let source = format!(
        r#"#include <stdio.h>
        int main(int count, char **args) {{
            FILE *module = fopen(args[1], "rb");
            for (unsigned word; fread(&word, 4, 1, module);)
                if ({} && word == (5 << 16 | 136)) *(volatile int *)0 = 1;
        }}"#,
        u8::from(is_buggy)
    );
    sandbox.write("tool.c", source);
    sandbox
        .shell("mkdir -p build && cc tool.c -o build/tool")
        .succeeds();
}

#[test]
fn a_crash_counts_though_the_wrapper_exits_with_0() {
    let sandbox = with_a_division();
    build_tool(&sandbox, true);
    sandbox.script("compiler", r#"exec 2>&-; build/tool "$1" | cat"#);
    sandbox
        .triage("-o out")
        .exits(NEW_BUGS)
        .says("1 passed, 1 failed");
    assert_eq!(
        sandbox.bucket("out", "SIGSEGV in tool!main")["finished"],
        true
    );
    sandbox.assert_reproducers_fail("out");
}

#[test]
fn a_rerun_sees_that_a_program_which_no_script_names_has_changed() {
    let sandbox = with_a_division();
    build_tool(&sandbox, false);
    sandbox.script("compiler", r#"folder=build; cd $folder && ./tool "$1""#);
    sandbox.triage("-o out").succeeds();
    sandbox
        .triage("-o out")
        .succeeds()
        .never_says("has changed");
    build_tool(&sandbox, true);
    sandbox
        .triage("-o out --per-bucket 0")
        .exits(NEW_BUGS)
        .says("build/tool has changed");
}

#[test]
fn a_wrapper_may_use_a_tracer_of_its_own() {
    let sandbox = with_a_division();
    let body = r#"strace -o log true && [ -s log ] && echo traced"#;
    sandbox.script(
        "compiler",
        &format!("[ \"$({body})\" = traced ] || exit 0\n{COMPILER}"),
    );
    sandbox
        .triage("-o out -j1 --per-bucket 0")
        .exits(NEW_BUGS)
        .says("1 passed, 1 failed");
}

#[test]
fn an_input_that_stops_failing_costs_only_its_own_reduction() {
    let sandbox = with_a_division();
    sandbox.input("sub.spv", 1, &["FAdd", "FSub"]);
    let heals = format!("if {HAS_DIVISION}; then echo >>n; [ $(wc -l <n) -gt 6 ] && exit 0; fi");
    sandbox.script("compiler", &format!("{heals}\n{COMPILER}"));
    sandbox
        .triage("-o out -j1")
        .exits(NEW_BUGS)
        .says("cannot reduce div.spv")
        .says("2 buckets");
    assert_eq!(sandbox.bucket("out", "divide")["finished"], false);
    assert_eq!(sandbox.bucket("out", "!is_sub")["finished"], true);
}

#[test]
fn a_night_that_is_killed_while_it_reduces_has_a_summary_whose_news_is_not_lost() {
    let sandbox = with_a_division();
    let stalls =
        "[ -e out/summary.json ] && mkdir stalled && while [ -e stalled ]; do sleep 0.1; done";
    sandbox.script("compiler", &format!("{stalls}\n{COMPILER}"));
    let night = sandbox
        .spvmin("triage shaders -o out -j1 -- ./compiler {}")
        .start();
    wait_until("a reduction starts", || sandbox.has("stalled"));
    night.signal(Signal::KILL);
    sandbox.shell("rmdir stalled").succeeds();
    night.finish().dies_of(Signal::KILL);

    assert_eq!(sandbox.summary("out")["complete"], false);
    assert_eq!(
        sandbox.bucket("out", "divide")["inputs"],
        json!(["div.spv"])
    );
    sandbox.script("compiler", COMPILER);
    sandbox.assert_reproducers_fail("out");
    sandbox
        .run("triage shaders -o broken --baseline out -- ./absent")
        .exits(1);
    sandbox
        .triage("-o next --baseline broken --per-bucket 0")
        .exits(NEW_BUGS)
        .says("1 buckets, 1 new");
    sandbox
        .triage("-o last --baseline next --per-bucket 0")
        .succeeds();
}

#[test]
fn an_outage_that_passes_makes_no_bucket_and_one_that_lasts_breaks_the_night() {
    let sandbox = with_a_division();
    let outage = "[ -e down ] && echo 'error: no licence server' && exit 1";
    let begins =
        "[ -e out/summary.json ] && [ $(wc -c <\"$1\") -lt 280 ] && mkdir once 2>&- && touch down";
    sandbox.script("compiler", &format!("{begins}\n{outage}\n{COMPILER}"));
    sandbox
        .triage("-o out -j1")
        .fails_with("has stopped working");
    let summary = sandbox.summary("out");
    assert!(summary["error"].as_str().unwrap().contains("licence"));
    assert_eq!(sandbox.bucket("out", ""), sandbox.bucket("out", "divide"));

    sandbox.shell("rm down").succeeds();
    sandbox
        .triage("-o out -j1")
        .exits(NEW_BUGS)
        .says("\n1 buckets");
    assert_eq!(sandbox.summary("out")["error"], json!(null));
}

/// With so many jobs, the limit is 2 GiB at most.
#[test]
fn memory_is_limited_by_default() {
    let sandbox = with_a_division();
    let hoards = "dd if=/dev/zero bs=2200M count=1 | sleep 1000";
    sandbox.script("compiler", &format!("if {HAS_DIVISION}; then {hoards}; fi"));
    sandbox
        .triage("-o out -j 1000 --ignore '^out of memory$'")
        .succeeds()
        .says("1 passed, 1 failed");
    assert_eq!(sandbox.summary("out")["ignored"], json!(["out of memory"]));
}

#[test]
fn one_input_breeds_only_a_few_buckets() {
    let sandbox = Sandbox::for_triage();
    sandbox.input("div.spv", 1, &["FAdd", "FSub", "FMul", "FRem", "FDiv"]);
    // Each fragment shader has a message of its own, which no rule can see through.
    let body = r#""$SCRIPTS/has-opcodes.sh" 16 "$1" || exit 0
        echo "error: $(cksum <"$1" | tr -d ' ' | tr 0-9 g-p)" | tee -a messages; exit 1"#;
    sandbox.script("compiler", body);
    sandbox.triage("-o out").exits(NEW_BUGS).says("\n4 buckets");
    let messages = sandbox.text("messages");
    assert!(std::collections::BTreeSet::from_iter(messages.lines()).len() > 10);
}
