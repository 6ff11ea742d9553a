//! `--crash`, `--match`, `--status` and `--hang`.

use rustix::process::Signal;

use crate::common::*;
use crate::with_compiler;

#[test]
fn a_crash_keeps_its_signature_and_other_failures_are_kept_too() {
    let sandbox = with_compiler();
    let ran = sandbox
        .run("in.spv -o out.spv --crash --json json -- ./compiler {}")
        .succeeds();
    ran.says("signature: assertion `!is_kill` in lower")
        .says("assertion `!is_fragment` in lower")
        .never_says("warning");
    sandbox.assert_reduced("out.spv");
    let others = &sandbox.json("json")["other_failures"];
    assert_eq!(others.as_array().unwrap().len(), 1);
    let other = others[0]["path"].as_str().unwrap();
    assert_eq!(others[0]["bytes"], sandbox.read(other).len());
    sandbox
        .command("./compiler")
        .arg(other)
        .run()
        .dies_of(Signal::ABORT)
        .says("!is_fragment");
}

#[test]
fn a_real_tools_error_reduces_past_its_ids_and_names() {
    let sandbox = Sandbox::new();
    sandbox.write("a.frag", "#version 450\nlayout(push_constant) uniform Lights { vec4 tint; float power[4]; };\nlayout(location = 0) out vec4 o;\nvoid main() { o = tint * power[1]; }");
    sandbox
        .command(tool("glslangValidator"))
        .args(["-V", "a.frag", "-o", "a.spv"])
        .run()
        .succeeds();
    let cross = || sandbox.command(tool("spirv-cross"));
    sandbox
        .spvmin("a.spv -o out.spv --crash --")
        .arg(cross().get_program())
        .args(["{}", "--hlsl"])
        .run()
        .succeeds();
    cross()
        .args(["out.spv", "--hlsl"])
        .run()
        .fails_with("cannot be expressed")
        .never_says("Lights");
    assert!(2 * sandbox.read("out.spv").len() < sandbox.read("a.spv").len());
}

#[test]
fn a_condition_that_the_input_does_not_meet_is_named() {
    let sandbox = with_compiler();
    for (options, cause) in [
        ("--crash true", "the command succeeds on it"),
        ("--status 1 --timeout 0.1 'sleep 100 #'", "use --hang"),
        (
            "--status 3 ./compiler",
            "was killed by SIGABRT, and --status asks for 3",
        ),
        (
            "--crash --match is_fragment ./compiler",
            "nothing in its output matches `is_fragment`",
        ),
        ("--hang 100 ./compiler", "did not hang"),
    ] {
        sandbox
            .run(&format!("in.spv -o out.spv {options}"))
            .fails_with(cause);
        assert!(!sandbox.has("out.spv"));
    }
    sandbox
        .run("in.spv -o out.spv --match '(' ./compiler")
        .exits(2)
        .says("unclosed group");
}

#[test]
fn a_match_a_status_or_a_hang_states_the_condition() {
    let sandbox = with_compiler();
    sandbox.script(
        "status",
        &format!("{HAS_KILL} \"$1\" && kill -SEGV $$; exit 9"),
    );
    sandbox.script("hang", &format!("{HAS_KILL} \"$1\" && sleep 100"));
    for options in [
        "--match is_kill --match '^cc' ./compiler",
        "--status 139 ./status",
        "--hang 1 --step-limit 2 ./hang",
    ] {
        sandbox
            .run(&format!("in.spv -o out.spv {options}"))
            .succeeds();
        sandbox.assert_reduced("out.spv");
    }
}

#[test]
fn a_test_that_accepts_an_empty_shader_gets_a_warning() {
    let sandbox = Sandbox::new();
    for options in ["true", "--status 0 true", "--step-limit 1 true"] {
        sandbox
            .run(&format!("in.spv -o out.spv {options}"))
            .succeeds()
            .says("accepts an empty shader");
    }
    // The result has no code, but this test needs its execution mode.
    sandbox
        .run("in.spv -o out.spv '$SCRIPTS/has-opcodes.sh 16'")
        .succeeds()
        .never_says("empty shader");
}
