//! Tests that answer wrongly at random. The chance is a hash of the run's number, so it is seeded.

use crate::common::*;

/// `./one-in N` succeeds in one of N runs.
fn with_dice() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script(
        "one-in",
        r#"echo >>rolls; [ $(($(wc -l <rolls | md5sum | cut -c1-6 | sed 's/^/0x/') % $1)) = 0 ]"#,
    );
    sandbox
        .run("in.spv -o steady.spv ./kill.sh")
        .succeeds()
        .never_says("flaky");
    sandbox
}

#[test]
fn retries_make_up_for_a_test_that_misses_half_of_the_time() {
    let sandbox = with_dice();
    sandbox.script(
        "misses",
        r#"./one-in 2 && exec ./kill.sh "$1"; ./kill.sh "$1" && touch missed; exit 1"#,
    );
    sandbox
        .run("in.spv -o out.spv -j1 --retries 8 ./misses")
        .succeeds();
    sandbox.assert_reduced("out.spv");
    assert!(sandbox.has("missed"));
    assert!(4 * sandbox.read("out.spv").len() <= 5 * sandbox.read("steady.spv").len());
}

#[test]
fn confirming_makes_up_for_a_test_that_accepts_one_run_in_four() {
    let sandbox = with_dice();
    sandbox.script(
        "gullible",
        r#"./kill.sh "$1" || { ./one-in 4 && touch lied; }"#,
    );
    for runs in [3, 8] {
        // Few candidates are rejected, and the first roll that succeeds is the eighth.
        sandbox.write("rolls", "\n".repeat(6));
        sandbox
            .run(&format!(
                "in.spv -o out.spv -j1 --confirm {runs} ./gullible"
            ))
            .succeeds();
        sandbox.shell("rm lied").succeeds();
        sandbox.assert_reduced("out.spv");
    }
    assert_eq!(sandbox.read("out.spv"), sandbox.read("steady.spv"));
}

#[test]
fn a_flaky_failure_is_reported_even_if_the_first_run_misses() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "second",
        r#"echo >>runs; [ "$(wc -l <runs)" = 2 ] && kill -SEGV $$; exit 0"#,
    );
    let ran = sandbox
        .run("in.spv -o out.spv --crash --step-limit 0 --json json ./second")
        .succeeds();
    ran.says("signature: SIGSEGV")
        .says("flaky: the input was interesting in 1 of 3 runs")
        .says("--retries");
    assert_eq!(sandbox.json("json")["flaky"], true);
}

#[test]
fn a_serial_result_is_rechecked_too() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", read("corpora/raymarch.frag.spv"));
    sandbox.script(
        "slips-once",
        r#"./kill.sh "$1" || { ! mkdir first && mkdir slipped; }"#,
    );
    sandbox
        .run("in.spv -o out.spv -j1 ./slips-once")
        .succeeds()
        .says("Falling back");
    sandbox.assert_reduced("out.spv");
}
