//! `--baseline` and `--ignore`.

use serde_json::json;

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
    sandbox.input("fine.spv", 1, &[]);
    for (folder, first_line) in [
        ("lucky", "mkdir once 2>&- && exit"),
        ("hung", "mkdir once 2>&- && exec sleep 1000"),
    ] {
        sandbox.script("compiler", &format!("{first_line}\n{COMPILER}"));
        sandbox
            .triage(&format!("-o {folder} --baseline monday --timeout 2"))
            .succeeds()
            .says("1 buckets, 0 new");
        sandbox.shell("rmdir once").succeeds();
        assert_eq!(sandbox.summary(folder)["fixed"], json!([]));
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

#[test]
fn a_bug_changes_is_fixed_and_regresses_and_keeps_its_date() {
    let sandbox = Sandbox::for_triage();
    sandbox.input("div.spv", 1, &["FDiv"]);
    sandbox.input("fine.spv", 1, &[]);
    let night = |folder: &str, baseline: &str, compiler: &str| {
        sandbox.script("compiler", compiler);
        sandbox.triage(&format!("-o {folder} --baseline {baseline} --per-bucket 0"))
    };
    sandbox.triage("-o first --per-bucket 0").exits(NEW_BUGS);
    let today = sandbox.shell("date -u +%F").out();
    let date = sandbox.bucket("first", "divide")["first_seen"].clone();
    let date = date.as_str().unwrap();
    assert!(
        date.len() == 10 && date <= today.trim() && date > "2025",
        "{date}"
    );
    let summary = sandbox.text("first/summary.json");
    sandbox.write("first/summary.json", summary.replace(date, "2020-02-29"));

    night("same", "first", COMPILER).succeeds();
    assert_eq!(sandbox.bucket("same", "divide")["first_seen"], "2020-02-29");

    night("changed", "same", &COMPILER.replace("divide", "lower"))
        .exits(NEW_BUGS)
        .says("changed from")
        .never_says("fixed");
    let changed = sandbox.table("changed", "changed", "signature", "new_signature");
    let old = "exit status 1: _: error: cannot divide _";
    assert_eq!(
        json!(changed),
        json!({ old: old.replace("divide", "lower") })
    );
    let bucket = sandbox.bucket("changed", "lower");
    assert_eq!([&bucket["status"], &bucket["history"]], ["new", "changed"]);
    assert_eq!(sandbox.summary("changed")["fixed"], json!([]));

    night("fixed", "same", "exit 0").succeeds().says("fixed");
    night("quiet", "fixed", "exit 0")
        .succeeds()
        .never_says("fixed");
    night("back", "quiet", COMPILER)
        .exits(NEW_BUGS)
        .says("regressed");
    let bucket = sandbox.bucket("back", "divide");
    assert_eq!(
        [&bucket["history"], &bucket["first_seen"]],
        ["regressed", "2020-02-29"]
    );
    assert_eq!(sandbox.summary("back")["fixed_earlier"], json!([]));
}

#[test]
fn a_bug_is_not_fixed_while_an_input_hits_it_and_not_new_when_its_line_moves() {
    let sandbox = Sandbox::for_triage();
    sandbox.input("div.spv", 1, &["FAdd", "FDiv"]);
    let compiler = |line: u32, opcodes: &str| {
        let panic = format!("printf 'panicked at a.rs:{line}:1:\\nno rule\\n'; exit 101");
        let has = format!(r#""$SCRIPTS/has-opcodes.sh" {opcodes} "$1""#);
        sandbox.script("compiler", &format!("if {has}; then {panic}; fi"));
    };
    compiler(7, "136");
    sandbox.triage("-o first").exits(NEW_BUGS);
    compiler(9, "136");
    sandbox.triage("-o moved --baseline first").succeeds();
    let bucket = sandbox.bucket("moved", "a.rs:9");
    assert_eq!(
        bucket["previous_signatures"],
        json!(["panic at a.rs:7: no rule"])
    );

    compiler(9, "136 129");
    sandbox
        .triage("-o narrower --baseline moved")
        .succeeds()
        .says("1 buckets, 0 new")
        .never_says("fixed");
}

#[test]
fn a_broken_night_fails_and_hands_the_baseline_on_whole() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.triage("-o first --per-bucket 0").exits(NEW_BUGS);
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 12\n";
    sandbox.shell("mkdir pointers nothing").succeeds();
    sandbox.write("pointers/a.spv", pointer);
    sandbox.script("missing", "no-such-tool \"$1\" || exit 1");
    sandbox.script("deviceless", "echo 'error: no device' >&2; exit 2");
    sandbox.script("piped", "no-such-tool \"$1\" | cat");
    sandbox.script("joined", "no-such-tool \"$1\" 2>&1 | cat");
    sandbox.script(
        "matches",
        "\"$SCRIPTS/output-matches.sh\" bug no-such-tool \"$1\"",
    );
    sandbox.script(
        "regression",
        "\"$SCRIPTS/regression.sh\" bug true no-such-tool \"$1\"",
    );
    let mut baseline = "first".to_owned();
    for (night, (inputs, command, cause)) in [
        ("shaders", "./absent", "does not exist"),
        ("shaders", "./missing", "not found"),
        ("shaders", "./deviceless", "even on an empty shader"),
        ("shaders", "./piped", "not found"),
        ("shaders", "./joined", "not found"),
        ("shaders", "./matches", "not found"),
        ("shaders", "./regression", "not found"),
        ("pointers", "./compiler", "LFS"),
        ("nothing", "./compiler", "no module was found"),
    ]
    .into_iter()
    .enumerate()
    {
        let folder = format!("night-{night}");
        sandbox
            .run(&format!(
                "triage {inputs} -o {folder} --baseline {baseline} -- {command} {{}}"
            ))
            .fails_with(cause);
        let summary = sandbox.summary(&folder);
        assert!(summary["error"].as_str().unwrap().contains(cause));
        assert_eq!([&summary["fixed"], &summary["changed"]], [&json!([]); 2]);
        assert_eq!(
            sandbox.buckets(&folder, "inputs"),
            sandbox.buckets("first", "inputs")
        );
        baseline = folder;
    }
    sandbox.assert_reproducers_fail(&baseline);
    sandbox
        .triage(&format!("-o well --baseline {baseline} --per-bucket 0"))
        .succeeds()
        .says("2 buckets, 0 new");
    sandbox
        .run("merge well night-0 -o merged")
        .fails_with("does not exist");

    // Once the tool is mended, the night can be run again in its folder.
    sandbox.script("deviceless", COMPILER);
    sandbox
        .run("triage shaders -o night-2 --baseline first --per-bucket 0 -- ./deviceless {}")
        .succeeds()
        .says("4 passed, 8 failed");
}

#[test]
fn a_tool_that_breaks_down_while_sorting_makes_no_bucket() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.input("a.spv", 9, &[]);
    let breakdown = "[ -e runs ] && [ ! -e mended ] && echo 'error: device lost' && exit 1";
    sandbox.script("compiler", &format!("{breakdown}\n{COMPILER}"));
    let options = "-o out -j 1 --per-bucket 0";
    sandbox.triage(options).fails_with("has stopped working");
    sandbox.write("mended", "");
    sandbox
        .triage(options)
        .exits(NEW_BUGS)
        .says("2 buckets")
        .never_says("device lost");
}

#[test]
fn a_tool_may_refuse_the_empty_shader_if_it_works_on_others() {
    let sandbox = Sandbox::with_two_bugs();
    let refusal =
        r#""$SCRIPTS/has-opcodes.sh" 16 "$1" || { echo 'error: no fragment stage'; exit 1; }"#;
    sandbox.script("compiler", &format!("{refusal}\n{COMPILER}"));
    sandbox
        .triage("-o out --per-bucket 0")
        .exits(NEW_BUGS)
        .says("2 buckets");
}
