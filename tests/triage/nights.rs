//! `--baseline` and `--ignore`.

use crate::*;

#[test]
fn a_baseline_tells_new_known_and_fixed_apart() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.triage("-o monday --per-bucket 1").exits(NEW_BUGS);
    sandbox
        .triage("-o tuesday --baseline monday")
        .succeeds()
        .says("2 buckets, 0 new")
        .never_says("reduced ");
    assert_eq!(
        sandbox.buckets("tuesday", "reduced_bytes"),
        sandbox.buckets("monday", "reduced_bytes")
    );

    // Each night stands alone. The division is mended, and a new input crashes.
    sandbox.shell("rm -r monday shaders/deep").succeeds();
    sandbox.script("compiler", &COMPILER.replace("has 136", "false"));
    sandbox.input("rem.spv", 1, &["FRem"]);
    sandbox
        .triage("-o wednesday --baseline tuesday")
        .exits(NEW_BUGS)
        .says("2 buckets, 1 new");
    let status = |text| sandbox.bucket("wednesday", text)["status"].clone();
    assert_eq!([status("!is_sub"), status("SIGSEGV")], ["known", "new"]);
    let fixed = Vec::from_iter(sandbox.table("wednesday", "fixed", "signature", "outcome"));
    assert!(
        matches!(&fixed[..], [(signature, outcome)] if signature.contains("divide") && outcome == "passed")
    );
    sandbox.assert_reproducers_fail("wednesday");
}

#[test]
fn an_ignored_signature_is_neither_reduced_nor_new() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox
        .triage("-o out --ignore 'cannot div' --ignore is_s.b")
        .succeeds()
        .says("0 buckets")
        .never_says("reduced ");
    assert_eq!(
        sandbox.summary("out")["ignored"].as_array().unwrap().len(),
        2
    );
    sandbox
        .triage("-o out --ignore 'cannot div' --per-bucket 0")
        .exits(NEW_BUGS);
    assert_eq!(sandbox.bucket("out", ""), sandbox.bucket("out", "!is_sub"));
}

#[test]
fn a_bug_is_not_fixed_by_a_hang_or_by_one_lucky_run() {
    let sandbox = Sandbox::for_triage();
    sandbox.input("div.spv", 1, &["FDiv"]);
    sandbox.triage("-o monday").exits(NEW_BUGS);
    sandbox.shell("rm shaders/div.spv").succeeds();
    for (folder, first_line) in [
        ("lucky", "mkdir once 2>&- && exit"),
        ("hung", "mkdir hang 2>&- && exec sleep 1000"),
    ] {
        sandbox.script("compiler", &format!("{first_line}\n{COMPILER}"));
        sandbox
            .triage(&format!("-o {folder} --baseline monday --timeout 3"))
            .succeeds()
            .says("1 buckets, 0 new");
        assert_eq!(sandbox.summary(folder)["fixed"], serde_json::json!([]));
    }
}

#[test]
fn a_baseline_may_be_unfinished_damaged_or_of_another_command() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.triage("-o monday --per-bucket 0").exits(NEW_BUGS);
    let [div, sub] = ["divide", "!is_sub"].map(|text| sandbox.bucket("monday", text));
    sandbox
        .shell(&format!(
            "rm shaders/div* monday/{}",
            sub["reduced"].as_str().unwrap()
        ))
        .succeeds();
    let ran =
        sandbox.run("triage shaders -o tuesday --baseline monday --per-bucket 1 -- sh compiler");
    ran.succeeds()
        .says("is lost")
        .says("another command")
        .says("2 buckets, 0 new");
    assert!(
        sandbox.bucket("tuesday", "divide")["reduced_bytes"].as_u64()
            < div["reduced_bytes"].as_u64()
    );
}
