//! What a newcomer types first.

use crate::common::*;

#[test]
fn a_command_that_crashes_is_pointed_to_the_crash_option() {
    let sandbox = Sandbox::new();
    sandbox.script("aborts", "kill -ABRT $$");
    sandbox.script("complains", "echo error: cannot >&2; exit 1");
    for tool in ["./aborts", "./complains"] {
        sandbox
            .run(&format!("in.spv -o out.spv {tool}"))
            .fails_with("is not interesting")
            .says("add --crash");
    }
    sandbox
        .run("in.spv -o out.spv false")
        .fails_with("is not interesting")
        .never_says("--crash");
}

#[test]
fn reduce_is_a_command_too() {
    let sandbox = Sandbox::new();
    sandbox
        .run("reduce in.spv -o out.spv -j1 -j2 -- ./kill.sh")
        .succeeds();
    sandbox.assert_reduced("out.spv");
}

#[test]
fn times_take_units() {
    let sandbox = Sandbox::new();
    for (time, seconds) in [
        ("90", "90.0"),
        ("90s", "90.0"),
        ("1.5m", "90.0"),
        ("1h30m", "5400.0"),
    ] {
        let args =
            format!("in.spv -o out.spv -v --step-limit 0 --max-time 2h --timeout {time} ./kill.sh");
        sandbox
            .run(&args)
            .succeeds()
            .says(&format!("times out after {seconds} s"));
    }
    for time in ["0s", "2x", "h"] {
        sandbox
            .run(&format!("in.spv -o out.spv --max-time {time} true"))
            .exits(2)
            .says("such as 90s");
    }
}
