//! One night: outcomes, buckets and reproducers.

use serde_json::json;

use crate::*;

#[test]
fn each_bug_gets_one_bucket_and_a_small_reproducer() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox
        .triage("-o out --per-bucket 1")
        .exits(NEW_BUGS)
        .says("4 passed, 8 failed")
        .says("2 buckets, 2 new");
    let summary = sandbox.summary("out");
    assert_eq!(
        (&summary["schema_version"], &summary["complete"]),
        (&json!(1), &json!(true))
    );
    for (text, name) in [("cannot divide", "div"), ("!is_sub", "deep/sub")] {
        let bucket = sandbox.bucket("out", text);
        assert_eq!(
            bucket["inputs"],
            json!([1, 2, 3, 4].map(|number| format!("{name}{number}.spv")))
        );
        assert_eq!(bucket["origin"], format!("{name}1.spv"));
        let reduced = format!("out/{}", bucket["reduced"].as_str().unwrap());
        assert_eq!(bucket["reduced_bytes"], sandbox.read(&reduced).len());
        assert!(sandbox.read(&reduced).len() < sandbox.read(&format!("shaders/{name}1.spv")).len());
        assert!(sandbox.is_valid(&reduced, "vulkan1.3"));
        assert!(
            sandbox
                .text(&reduced.replace("reduced.spv", "report.md"))
                .contains(text)
        );
    }
    sandbox.assert_reproducers_fail("out");
    sandbox.assert_no_temporary_files();
}

#[test]
fn every_input_gets_an_outcome_and_none_stops_the_run() {
    let sandbox = Sandbox::for_triage();
    let odd = r#"if has 133; then exec sleep 1000; fi
        if has 141 && mkdir once; then echo "error: now and then" >&2; exit 1; fi; exit 0"#;
    sandbox.script("compiler", &format!("{COMPILER}\n{odd}"));
    for (name, op) in [
        ("no-extension", "FAdd"),
        ("crash.SPV", "FRem"),
        ("hang.spv", "FMul"),
        ("flaky.spv", "FMod"),
    ] {
        sandbox.input(name, 1, &[op]);
    }
    sandbox.input("invalid.spv", 1, &["IAdd"]);
    sandbox.write(
        "shaders/text.spvasm",
        format!("\u{feff}{}", shader(2, &[]).replace('\n', "\r\n")),
    );
    sandbox.write("shaders/empty.spv", "");
    sandbox.write("shaders/cut.spv", &sandbox.read("in.spv")[..50]);
    sandbox.write("shaders/notes.txt", "not a module");
    sandbox
        .shell("cd shaders; mkfifo pipe.spv; ln -s gone dangling.spv; ln -s .. deep/up")
        .succeeds();

    sandbox
        .triage("-o shaders/out --per-bucket 0 --timeout 2")
        .exits(NEW_BUGS);
    let field = |field| sandbox.table("shaders/out", "inputs", "path", field);
    let outcomes = json!({
        "no-extension": "passed", "text.spvasm": "passed", "invalid.spv": "passed", "crash.SPV": "failed",
        "hang.spv": "timed-out", "flaky.spv": "flaky",
        "empty.spv": "unreadable", "cut.spv": "unreadable", "pipe.spv": "unreadable", "dangling.spv": "unreadable",
    });
    assert_eq!(json!(field("outcome")), outcomes);
    assert!(
        field("cause")["empty.spv"]
            .as_str()
            .unwrap()
            .contains("empty")
    );
    assert_eq!(
        [&field("valid")["invalid.spv"], &field("valid")["hang.spv"]],
        [false, true]
    );
    assert_eq!(sandbox.buckets("shaders/out", "inputs").len(), 3);
    for (signature, input) in [
        ("SIGSEGV", "crash.SPV"),
        ("hang in sleep", "hang.spv"),
        ("now and then", "flaky.spv"),
    ] {
        assert_eq!(
            sandbox.bucket("shaders/out", signature)["inputs"],
            json!([input])
        );
    }

    // The results that now lie among the inputs are no inputs.
    sandbox
        .triage("-o shaders/out --per-bucket 0 --timeout 2")
        .exits(NEW_BUGS);
    assert_eq!(json!(field("outcome")), outcomes);
}

#[test]
fn a_valid_input_is_preferred_to_a_smaller_invalid_one() {
    let sandbox = Sandbox::for_triage();
    sandbox.input("invalid.spv", 1, &["IAdd", "FDiv"]);
    sandbox.input("valid.spv", 1, &["FAdd", "FAdd", "FDiv"]);
    sandbox.triage("-o out --per-bucket 1").exits(NEW_BUGS);
    assert_eq!(sandbox.bucket("out", "divide")["origin"], "valid.spv");
}

#[test]
fn a_failure_met_while_reducing_becomes_a_marked_bucket() {
    let sandbox = Sandbox::for_triage();
    // The second bug needs a shader that stores nothing.
    sandbox.script("compiler", &COMPILER.replace("has 131", "! has 62"));
    sandbox.input("div.spv", 1, &["FDiv"]);
    sandbox.triage("-o out").exits(NEW_BUGS);
    let (first, hidden) = (
        sandbox.bucket("out", "divide"),
        sandbox.bucket("out", "!is_sub"),
    );
    assert_eq!(
        [
            &first["found_while_reducing"],
            &hidden["found_while_reducing"]
        ],
        [false, true]
    );
    assert_eq!(
        [&hidden["inputs"], &hidden["origin"]],
        [&json!([]), &json!("div.spv")]
    );
    sandbox.assert_reproducers_fail("out");
}

#[test]
fn the_exit_status_tells_nothing_new_from_a_failure_of_triage() {
    let sandbox = Sandbox::for_triage();
    sandbox.triage("-o out").fails_with("no module was found");
    sandbox.input("fine.spv", 1, &[]);
    sandbox.triage("-o out").succeeds().says("1 passed");
    sandbox
        .run("triage missing -o out -- ./compiler")
        .fails_with("missing is no folder");
    sandbox
        .run("triage shaders -o other -- ./no-compiler")
        .fails_with("no-compiler");
    sandbox
        .run("triage shaders -o out -- ./compiler --other")
        .fails_with("another folder");
    sandbox.triage("-o in.spv/out").fails_with("cannot write");
    sandbox
        .triage("-o other --baseline shaders")
        .fails_with("summary.json");
    sandbox.triage("-o other --shard 4/3").exits(2);

    sandbox
        .shell("mkdir site; echo mine >site/index.html")
        .succeeds();
    sandbox.triage("-o site").fails_with("index.html");
    assert_eq!(sandbox.text("site/index.html"), "mine\n");
}

#[test]
fn a_validator_that_takes_no_folder_gives_the_same_verdicts() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.input("invalid.spv", 1, &["IAdd"]);
    std::fs::create_dir(sandbox.path("old")).unwrap();
    sandbox.script(
        "old/spirv-val",
        r#"for last; do :; done; [ ! -d "$last" ] && exec "$VAL" "$@""#,
    );
    for (folder, options) in [("a", ""), ("b", "--tools old")] {
        sandbox
            .triage(&format!("-o {folder} --per-bucket 0 {options}"))
            .exits(NEW_BUGS);
        let mut verdicts = sandbox.table(folder, "inputs", "path", "valid");
        verdicts.retain(|_, is_valid| is_valid != true);
        assert_eq!(json!(verdicts), json!({ "invalid.spv": false }));
    }
}

#[test]
fn an_input_that_is_flaky_beside_others_is_tried_alone() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.input("disturbed.spv", 1, &["FMul"]);
    let misses_once = "if has 133; then echo >>tries; [ $(wc -l <tries) -eq 2 ] && exit 0
        echo 'error: cannot multiply' >&2; exit 1; fi";
    sandbox.script("compiler", &format!("{COMPILER}\n{misses_once}"));
    sandbox
        .triage("-o out -j2 --per-bucket 0")
        .exits(NEW_BUGS)
        .says("4 passed, 9 failed")
        .says("fails steadily alone");
}
