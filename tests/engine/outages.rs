//! A test that stops working loses nothing, and gains nothing false.

use crate::*;

const OFFLINE: &str = "echo 'no devices found' >&2; exit 255";
const DEVICE_LOST: &str = "echo 'error: device lost' >&2; exit 3";

/// `./driver` gives `DEVICE_LOST` on the bug, and does `when_down` while the file `down` exists.
/// `trigger` is the condition on which it goes down.
fn with_driver(trigger: &str, when_down: &str) -> Sandbox {
    let sandbox = Sandbox::with_reference();
    let body = format!(
        "{COUNT}
        if {trigger}; then touch down; fi
        if [ -e down ]; then {when_down}; fi
        if ./bug \"$1\"; then wc -c <\"$1\" >>failed; {DEVICE_LOST}; fi"
    );
    sandbox.script("driver", &body);
    sandbox
}

const ONCE_AT_12: &str = "[ $n -ge 12 ] && [ ! -e mended ]";

#[test]
fn a_device_that_goes_offline_leaves_the_smallest_failing_module_and_a_rerun_finishes() {
    let sandbox = with_driver(ONCE_AT_12, OFFLINE);
    let ran = sandbox.reduce("-j1 --crash ./driver");
    ran.fails_with("stopped working").says("no devices found");
    let smallest = sandbox
        .text("failed")
        .lines()
        .map(|size| size.trim().parse().unwrap())
        .min();
    assert_eq!(Some(sandbox.read("out.spv").len()), smallest);
    assert_eq!(sandbox.json("json")["status"], "test-broken");
    // The new way to fail gave it away long before a streak would have.
    assert!(sandbox.runs() < 25, "{} runs", sandbox.runs());

    // While it is still down, its error must not become the bug.
    sandbox
        .reduce("-j1 --crash ./driver")
        .fails_with("--restart");
    assert_eq!(Some(sandbox.read("out.spv").len()), smallest);
    sandbox.shell("touch mended; rm down").succeeds();
    sandbox.reduce("-j1 --crash ./driver").succeeds();
    sandbox.assert_ends_as_reference();
}

#[test]
fn a_script_that_only_says_no_is_found_out_at_any_moment_and_on_any_number_of_jobs() {
    let sandbox = Sandbox::with_reference();
    sandbox.script(
        "test",
        &format!("{COUNT}\n[ $n -lt $(cat last) ] && ./bug \"$1\""),
    );
    for (last, jobs) in [(3, 1), (9, 4), (20, 1)] {
        sandbox
            .shell(&format!("rm -f out.spv runs; echo {last} >last"))
            .succeeds();
        sandbox
            .reduce(&format!("-j{jobs} ./test"))
            .fails_with("even the input is no longer interesting");
        sandbox.assert_output_has_bug();
        sandbox.write("last", "100000");
        sandbox.reduce(&format!("-j{jobs} ./test")).succeeds();
        sandbox.assert_ends_as_reference();
    }
}

#[test]
fn a_device_that_gives_the_bugs_error_for_everything_leaves_a_module_with_the_bug() {
    for (first, jobs) in [(4, 1), (12, 1), (12, 4)] {
        let sandbox = with_driver(
            &format!("[ $n -ge {first} ] && [ ! -e mended ]"),
            DEVICE_LOST,
        );
        let args = format!("-j{jobs} --crash ./driver");
        sandbox
            .reduce(&args)
            .fails_with("for any shader")
            .says("out.spv.unconfirmed");
        sandbox.assert_output_has_bug();
        assert!(!sandbox.list("out.spv.unconfirmed").is_empty());
        sandbox.shell("touch mended; rm down").succeeds();
        sandbox.reduce(&args).succeeds();
        sandbox.assert_ends_as_reference();
    }
}

#[test]
fn a_device_that_wedges_while_strings_are_scrubbed_gives_no_result() {
    let sandbox = with_driver("[ $n -ge 5 ]", DEVICE_LOST);
    sandbox
        .reduce("-j1 --scrub --crash ./driver")
        .fails_with("for any shader");
    assert!(!sandbox.has("out.spv"));
}

#[test]
fn false_gains_from_an_outage_that_ends_by_itself_are_undone() {
    let sandbox = with_driver("rm -f down; [ $n -ge 8 ] && [ $n -le 12 ]", DEVICE_LOST);
    sandbox
        .reduce("-j1 --crash ./driver")
        .succeeds()
        .says("Falling back");
    sandbox.assert_ends_as_reference();
}

#[test]
fn with_a_reset_the_work_goes_on_to_the_same_result() {
    for when_down in [OFFLINE, DEVICE_LOST] {
        for options in [
            "-j1",
            "-j1 --health '[ ! -e down ]'",
            "-j4 --health '[ ! -e down ]'",
        ] {
            let sandbox = with_driver(ONCE_AT_12, when_down);
            sandbox
                .reduce(&format!(
                    "{options} --reset 'touch mended; rm -f down' --crash ./driver"
                ))
                .succeeds();
            sandbox.assert_ends_as_reference();
            assert_eq!(sandbox.json("json")["resets"], 1, "{options}");
        }
    }
}

#[test]
fn a_bug_that_wedges_the_device_every_time_is_reduced_all_the_same() {
    for options in ["-j2 --parallel-safe --health '[ ! -e down ]'", "-j1"] {
        let sandbox = with_driver(r#"./bug "$1""#, DEVICE_LOST);
        sandbox
            .reduce(&format!(
                "{options} --reset 'touch mended; rm -f down' --crash ./driver"
            ))
            .succeeds();
        assert!(
            sandbox.json("json")["resets"].as_u64() > Some(1),
            "{options}"
        );
        sandbox.assert_ends_as_reference();
    }
}

#[test]
fn candidates_that_take_the_device_offline_do_not_stop_a_reduction_that_can_reset_it() {
    let lacks_only_the_loop = format!(r#"[ $n -gt 3 ] && {HAS_KILL} "$1" && ! ./bug "$1""#);
    let sandbox = with_driver(&lacks_only_the_loop, OFFLINE);
    sandbox
        .reduce("-j1 --reset 'touch mended; rm -f down' --crash ./driver")
        .succeeds();
    assert!(sandbox.json("json")["resets"].as_u64() > Some(0));
    sandbox.assert_ends_as_reference();
}

#[test]
fn a_device_that_stays_unwell_ends_the_run_with_the_cause() {
    let health = "--health '[ ! -e down ] || { echo ring stalled; false; }'";
    for (reset, cause) in [
        ("", "there is no --reset"),
        ("--reset true", "still unwell after 3 resets"),
        ("--reset 'echo no permission; false'", "no permission"),
    ] {
        let sandbox = with_driver(ONCE_AT_12, DEVICE_LOST);
        sandbox
            .reduce(&format!("-j1 {health} {reset} --crash ./driver"))
            .fails_with(cause);
        sandbox.assert_output_has_bug();
        assert!(sandbox.read("out.spv").len() < sandbox.read("in.spv").len());
    }
}

#[test]
fn the_control_is_also_the_first_candidate_and_costs_no_run_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "test",
        r#"./kill.sh "$1" || { cksum <"$1" >>rejected; exit 1; }"#,
    );
    sandbox
        .reduce("-j1 --pass strip-debug,remove-code --step-limit 2 ./test")
        .succeeds();
    let rejected = sandbox.text("rejected");
    let first = rejected.lines().next().unwrap();
    assert!(rejected.lines().all(|sum| sum == first), "{rejected}");
}
