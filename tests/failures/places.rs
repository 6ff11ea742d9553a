//! A crash that prints nothing is known by its place.

use crate::common::*;
use crate::signatures::signature;

/// A sandbox with `./crashing`, optimized and so without frame pointers.
fn with_crashing() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut compiler = sandbox.command("cc");
    compiler.arg(project("tests/failures/crashing.c"));
    compiler.args(["-O2", "-pthread", "-o", "crashing"]);
    compiler.run().succeeds();
    sandbox
}

#[test]
fn the_place_is_the_innermost_function_of_the_tools_own() {
    let sandbox = with_crashing();
    for (bug, expected) in [
        ("lower", "SIGSEGV in crashing!lower"),
        ("lower-again", "SIGSEGV in crashing!lower"),
        ("in-library", "SIGSEGV in crashing!measure"),
        ("abort", "SIGABRT in crashing!give_up"),
        ("null-call", "SIGSEGV in crashing!call_back"),
        ("recursion", "SIGSEGV in the recursion of crashing!ascend"),
        ("thread", "SIGSEGV in crashing!schedule"),
        ("handler", "SIGSEGV in crashing!lower"),
        ("exits", "SIGSEGV in crashing!lower"),
        ("double-free", "corrupt heap in crashing!release_twice"),
        ("survives", "SIGSEGV in crashing!schedule"),
    ] {
        assert_eq!(signature(&sandbox, &format!("./crashing {bug}")), expected);
    }
}

#[test]
fn a_wrapper_does_not_hide_the_place() {
    let sandbox = with_crashing();
    for wrapper in [
        r#"env true; ./crashing lower "$1"; exit $?"#,
        r#"./crashing lower "$1" || exit 1"#,
        r#"exec 2>/dev/null; ./crashing lower "$1" || exit 1"#,
        r#"exec timeout 100 ./crashing lower "$1""#,
        r#"bash -c './crashing lower "$0"; exit 1' "$1""#,
    ] {
        sandbox.script("wrapper", wrapper);
        let found = signature(&sandbox, "./wrapper");
        assert_eq!(found, "SIGSEGV in crashing!lower", "{wrapper}");
    }
    let talks = r#"exec 2>/dev/null; ./crashing lower "$1" || { echo FAILED to compile; exit 1; }"#;
    sandbox.script("wrapper", talks);
    let found = signature(&sandbox, "./wrapper");
    assert_eq!(found, "SIGSEGV in crashing!lower after FAILED to compile");
}

#[test]
fn without_symbols_the_place_is_an_offset_that_no_run_changes() {
    let sandbox = with_crashing();
    sandbox.shell("strip crashing").succeeds();
    let [lower, again, schedule] = ["lower", "lower-again", "schedule"]
        .map(|bug| signature(&sandbox, &format!("./crashing {bug}")));
    assert!(lower.starts_with("SIGSEGV in crashing+0x"), "{lower}");
    assert_eq!(lower, again);
    assert_ne!(lower, schedule);
}

#[test]
fn without_symbols_two_bugs_that_abort_through_one_helper_differ() {
    let sandbox = with_crashing();
    sandbox.shell("strip crashing").succeeds();
    let [one, other] =
        ["abort", "other-abort"].map(|bug| signature(&sandbox, &format!("./crashing {bug}")));
    assert!(one.starts_with("SIGABRT in crashing+0x"), "{one}");
    assert_ne!(one, other);
}

#[test]
fn a_reduction_stays_in_its_place() {
    let sandbox = with_crashing();
    sandbox
        .run("in.spv -o out.spv --crash ./crashing two-bugs")
        .succeeds()
        .says("SIGSEGV in crashing!schedule")
        .never_says("warning");
    sandbox.assert_reduced("out.spv");
}

#[test]
fn a_place_that_varies_is_not_held() {
    let sandbox = with_crashing();
    sandbox
        .run("in.spv -o out.spv -j1 --crash ./crashing wanders")
        .succeeds()
        .says("signature: SIGSEGV in varying places")
        .says("differs from run to run")
        .never_says("flaky");
    sandbox.assert_reduced("out.spv");
}

/// A process can have only one tracer.
#[test]
fn where_tracing_is_forbidden_a_warning_says_that_the_bug_may_drift() {
    let sandbox = with_crashing();
    sandbox
        .command(tool("strace"))
        .args(["-f", "-e", "trace=none", "-o", "/dev/null", SPVMIN])
        .args("in.spv -o out.spv --step-limit 0 --crash ./crashing lower".split(' '))
        .run()
        .succeeds()
        .says("signature: SIGSEGV\n")
        .says("may drift");
}

#[test]
fn a_traced_run_that_hangs_is_killed() {
    let sandbox = with_crashing();
    // The first candidate without an OpKill hangs. The empty shader is smaller than that.
    let body = format!(
        r#"{HAS_KILL} "$1" && exec ./crashing lower "$1"
        [ $(wc -c <"$1") -gt 120 ] && mkdir hung 2>&- || exit 0
        sleep 1000 & echo $! >hung/pid; wait"#
    );
    sandbox.script("compiler", &body);
    sandbox
        .run("in.spv -o out.spv --timeout 1 --crash ./compiler")
        .succeeds();
    sandbox.assert_reduced("out.spv");
    wait_until_ended(sandbox.text("hung/pid").trim());
}

#[test]
fn a_fault_that_the_tool_gets_over_does_not_name_a_later_crash() {
    let found = signature(&with_crashing(), "./crashing probes");
    assert_eq!(
        found,
        "SIGABRT in crashing!main after error: cannot discard"
    );
}

#[test]
fn a_hang_is_named_by_the_call_that_never_returns() {
    let sandbox = with_crashing();
    sandbox.script("wrapper", r#"./crashing "$@" | cat"#);
    for (command, expected) in [
        ("./crashing spins", "hang in crashing!fold"),
        ("./wrapper waits", "hang in crashing!await"),
    ] {
        let found = signature(&sandbox, &format!("--timeout 1 {command}"));
        assert_eq!(found, expected);
    }
}

#[test]
fn a_reduction_stays_in_its_hang() {
    let sandbox = with_crashing();
    // Only a fragment shader hangs.
    let body = r#""$SCRIPTS/has-opcodes.sh" 16 "$1" || exit 0; exec ./crashing two-hangs "$1""#;
    sandbox.script("compiler", body);
    sandbox
        .run("in.spv -o out.spv -j1 --timeout 1 --step-limit 3 --crash ./compiler")
        .succeeds()
        .says("signature: hang in crashing!fold");
    assert!(sandbox.has("unrolled"));
    assert!(opcodes(&sandbox.read("out.spv")).contains(&252));
}

#[test]
fn a_library_that_exits_without_a_word_is_known_by_its_place() {
    let sandbox = Sandbox::new();
    let library = "#include <stdlib.h>\nvoid lower(void) { exit(1); }\nvoid quick_exit_now(void) { exit(1); }";
    sandbox.write("library.c", library);
    let main = r#"void lower(void), quick_exit_now(void), exit(int);
        int main(int count, char **args) { if (*args[1] == 'l') lower(); if (*args[1] == 'q') quick_exit_now(); exit(1); }"#;
    sandbox.write("main.c", main);
    sandbox
        .shell("cc -shared -fPIC library.c -o libcc.so && cc main.c ./libcc.so -o tool")
        .succeeds();
    sandbox.script("wrapper", r#"./tool "$@" || exit 1"#);
    for (command, expected) in [
        ("./tool lower", "exit status 1 in libcc.so!lower"),
        ("./wrapper lower", "exit status 1 in libcc.so!lower"),
        ("./tool quick", "exit status 1"),
        ("./wrapper main", "exit status 1"),
    ] {
        assert_eq!(signature(&sandbox, command), expected);
    }
}
