//! What a single reduction can do, triage can.

use serde_json::json;

use crate::*;

fn reproducer(sandbox: &Sandbox, folder: &str, text: &str) -> String {
    format!(
        "{folder}/{}",
        sandbox.bucket(folder, text)["reduced"].as_str().unwrap()
    )
}

#[test]
fn an_interestingness_test_needs_script_and_gets_a_warning_without() {
    let sandbox = Sandbox::with_two_bugs();
    let test = project("interestingness/has-opcodes.sh");
    let triage = |options| {
        let mut command = sandbox.spvmin(&format!("triage shaders {options} --"));
        command.arg(&test).arg("136").run()
    };
    triage("-o backwards --per-bucket 0").says("give --script");
    triage("-o out --script --per-bucket 1")
        .exits(NEW_BUGS)
        .says("8 passed, 4 failed")
        .says("1 buckets")
        .never_says("warning");
    assert!(
        sandbox
            .disassemble(&reproducer(&sandbox, "out", "interesting"))
            .contains("OpFDiv")
    );
    triage("-o out").fails_with("other values of --script");
    sandbox
        .run("triage shaders -o all --script -- true")
        .fails_with("accepts every input");
}

#[test]
fn match_status_and_signature_say_what_a_failure_is() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox
        .triage("-o status --status 134 --per-bucket 0")
        .exits(NEW_BUGS)
        .says("8 passed, 4 failed");
    assert_eq!(
        sandbox.bucket("status", "")["signature"],
        "assertion `!is_sub` in lower"
    );
    sandbox
        .triage(r"-o picked --signature '(divide|is_sub)' --per-bucket 0")
        .exits(NEW_BUGS);
    let kinds = sandbox.buckets("picked", "kind");
    assert_eq!(
        json!(kinds),
        json!({ "divide": "error", "is_sub": "crash" })
    );

    sandbox.script("compiler", &COMPILER.replace("exit 1", "exit 0"));
    sandbox
        .triage("-o match --match 'cannot div' --per-bucket 1")
        .exits(NEW_BUGS)
        .says("1 buckets");
    let reduced = reproducer(&sandbox, "match", "error: cannot divide _");
    assert!(sandbox.disassemble(&reduced).contains("OpFDiv"));

    // A reproducer that fails in a way that is not asked for has not been fixed.
    sandbox.script("compiler", &COMPILER.replace("divide", "lower"));
    sandbox
        .triage("-o next --baseline match --match 'cannot div'")
        .succeeds()
        .says("changed from")
        .never_says("fixed");
}

#[test]
fn passes_and_promises_reach_the_reductions() {
    let sandbox = Sandbox::for_triage();
    sandbox.input("div.spv", 1, &["FDiv"]);
    sandbox.triage("-o out --pass absent").fails_with("absent");
    for (options, keeps_output) in [
        ("", false),
        ("--keep-interface", true),
        ("--pass strip-debug", true),
    ] {
        sandbox.triage(&format!("-o out {options}")).exits(NEW_BUGS);
        let assembly = sandbox.disassemble(&reproducer(&sandbox, "out", "divide"));
        assert_eq!(assembly.contains("Location 0"), keeps_output, "{options}");
    }
}

#[test]
fn scrubbing_reaches_a_reproducer_that_is_not_reduced() {
    let sandbox = Sandbox::for_triage();
    let named = shader(1, &["FDiv"]).replace("OpDecorate", "OpName %c \"SECRET\"\nOpDecorate");
    sandbox.assemble("shaders/SECRET.spv", &named);
    let has_secret = |folder: &str| {
        let grep = sandbox.shell(&format!("grep -r SECRET {folder}/buckets"));
        grep.status.success()
    };
    sandbox.triage("-o plain --per-bucket 0").exits(NEW_BUGS);
    assert!(has_secret("plain"));
    sandbox
        .triage("-o out --baseline plain --per-bucket 0 --scrub")
        .succeeds()
        .says("no string had to stay");
    assert!(!has_secret("out"));
    sandbox.assert_reproducers_fail("out");
}

#[test]
fn a_reproducer_keeps_its_reduced_command_from_night_to_night() {
    let sandbox = Sandbox::for_triage();
    sandbox.input("div.spv", 1, &["FAdd", "FDiv"]);
    // With --fold, the bug needs an addition too, which the reproducer will lack.
    let body = r#"case "$*" in *--lower*) ;; *) exit 0 ;; esac
        case "$*" in *--fold*) "$SCRIPTS/has-opcodes.sh" 129 "$1" || exit 0 ;; esac"#;
    sandbox.script("compiler", &format!("{body}\n{COMPILER}"));
    let triage = |options| {
        sandbox.run(&format!(
            "triage shaders {options} --reduce-args -- ./compiler {{}} --fold --lower --sort"
        ))
    };
    triage("-o first").exits(NEW_BUGS);
    sandbox.input("div.spv", 1, &[]);
    triage("-o next --baseline first")
        .succeeds()
        .never_says("fixed");
    for folder in ["first", "next"] {
        let command = &sandbox.bucket(folder, "divide")["reduced_command"];
        assert_eq!(*command, json!(["./compiler", "{}", "--lower"]));
        let script = reproducer(&sandbox, folder, "divide").replace("reduced.spv", "reproduce.sh");
        sandbox.shell(&script).fails_with("cannot divide");
    }
}

#[test]
fn inputs_may_be_several_files_and_folders() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox
        .run("triage ./shaders/deep shaders/div1.spv -o out in.spv shaders/div1.spv --per-bucket 0 -- ./compiler")
        .exits(NEW_BUGS)
        .says("6 inputs");
    assert_eq!(
        sandbox.bucket("out", "divide")["inputs"],
        json!(["shaders/div1.spv"])
    );
    assert_eq!(
        sandbox.bucket("out", "is_sub")["origin"],
        "shaders/deep/sub1.spv"
    );
    sandbox
        .run("triage shaders absent.spv -o other -- ./compiler")
        .fails_with("absent.spv");
}

#[test]
fn a_hang_gets_a_bucket_and_a_reduction() {
    let sandbox = Sandbox::for_triage();
    let named = shader(1, &["FMul"]).replace("OpDecorate", "OpName %c \"c\"\nOpDecorate");
    sandbox.assemble("shaders/hang.spv", &named);
    sandbox.script(
        "compiler",
        &format!("{COMPILER}\nif has 133; then exec sleep 1000; fi"),
    );
    sandbox
        .triage("-o out --timeout 1 --pass strip-debug")
        .exits(NEW_BUGS)
        .says("1 timed out");
    assert_eq!(sandbox.bucket("out", "hang")["kind"], "hang");
    let reduced = reproducer(&sandbox, "out", "hang");
    assert!(sandbox.read(&reduced).len() < sandbox.read("shaders/hang.spv").len());
    assert!(sandbox.disassemble(&reduced).contains("OpFMul"));
}
