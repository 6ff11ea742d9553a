//! More jobs change the time and nothing else, also for tests that were written to run alone.

use crate::common::*;

#[test]
fn the_output_is_the_same_for_any_number_of_jobs() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", read("corpora/raymarch.frag.spv"));
    sandbox.script("test.sh", &format!(r#"{HAS_KILL} 246 "$1""#));
    let results = [1, 2, 8].map(|jobs| {
        sandbox
            .run(&format!(
                "in.spv -o out.spv -j{jobs} --parallel-safe --json out.json ./test.sh"
            ))
            .succeeds();
        assert_eq!(sandbox.json("out.json")["jobs"], jobs);
        (
            sandbox.read("out.spv"),
            sandbox.json("out.json")["passes"].clone(),
        )
    });
    sandbox.assert_reduced("out.spv");
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn tests_do_overlap() {
    let sandbox = Sandbox::new();
    // A candidate's run holds the lock until another finds it taken. A run that is killed lets go.
    let body = r#"cmp -s in.spv "$1" && exit
        "$SCRIPTS/has-opcodes.sh" 252 "$1" || exit
        exec 9>>lock
        flock --nonblock 9 || touch overlapped
        until [ -e overlapped ]; do sleep 0.01; done
        exit 1"#;
    sandbox.script("test.sh", body);
    sandbox
        .run("in.spv -o out.spv -j4 --parallel-safe --step-limit 8 --timeout 200 ./test.sh")
        .succeeds();
    assert!(sandbox.has("overlapped"));
}

#[test]
fn a_test_with_a_fixed_file_runs_alone() {
    for tidy in ["", "rm copy.spv"] {
        let sandbox = Sandbox::new();
        sandbox.script(
            "test.sh",
            &format!("cp \"$1\" copy.spv\n./kill.sh copy.spv; status=$?\n{tidy}\nexit $status"),
        );
        sandbox
            .run("in.spv -o out.spv -j4 --json out.json ./test.sh")
            .succeeds()
            .says("copy.spv, so tests run one");
        sandbox.run("in.spv -o serial.spv -j1 ./kill.sh").succeeds();
        assert_eq!(sandbox.read("out.spv"), sandbox.read("serial.spv"));
        assert_eq!(sandbox.json("out.json")["jobs"], 1);
    }
}

#[test]
fn a_log_or_a_file_named_after_the_candidate_is_no_clash() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "test.sh",
        "echo run >>runs.log\ncp \"$1\" \"copy-${1##*/}\"",
    );
    sandbox
        .run("in.spv -o out.spv -j2 --step-limit 1 ./test.sh")
        .succeeds()
        .never_says("one at a time");
    assert!(
        sandbox.text("runs.log").lines().count() >= 2,
        "it takes two runs to clash"
    );
}

#[test]
fn a_fixed_file_that_is_not_watched_gives_no_wrong_result() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    sandbox.write("in.spv", read("corpora/raymarch.frag.spv"));
    // The first module to be rejected is spvmin's trial of the test. The next is the search's.
    let note = r#"./kill.sh "$1" && exit
        cp -n "$1" trial; cmp -s "$1" trial || cp -n "$1" first-loss; exit 1"#;
    sandbox.script("note.sh", note);
    sandbox.run("in.spv -o serial.spv -j1 ./note.sh").succeeds();
    // That candidate finds another run's module in the file, until it has been kept. Once would not
    // do, since a run on a wrong guess is dropped.
    let body = r#"cmp -s first-loss out.spv && touch clashed
        [ ! -e clashed ] && cmp -s first-loss "$1" && exec ./kill.sh "$COPY"
        ./kill.sh "$1" && cp "$1" "$COPY.$$" && mv "$COPY.$$" "$COPY""#;
    sandbox.script("test.sh", body);
    sandbox
        .spvmin("in.spv -o out.spv -j8 ./test.sh")
        .env("COPY", elsewhere.path("copy.spv"))
        .run()
        .succeeds()
        .never_says("copy.spv")
        .says("failed the test when run alone");
    assert!(sandbox.has("clashed"));
    sandbox.assert_reduced("out.spv");
}

#[test]
fn false_rejections_do_not_pass_for_a_wedged_device() {
    let sandbox = Sandbox::new();
    // As a clash could, this rejects the smallest candidates when it first sees them, and only then.
    let lie = r#"[ "$(wc -c <"$1")" -gt 310 ] && exec ./kill.sh "$1"
        mkdir "seen $(cksum <"$1")" && exit 1
        touch changed-its-answer"#;
    sandbox.script("test.sh", lie);
    let passes = "remove-code,strip-debug,remove-calls,remove-effects,renumber-ids";
    sandbox
        .run(&format!("in.spv -o out.spv -j1 --pass {passes} ./test.sh"))
        .succeeds();
    assert!(sandbox.has("changed-its-answer"));
    sandbox.assert_reduced("out.spv");
}

#[test]
fn a_result_that_fails_alone_is_given_up() {
    let sandbox = Sandbox::new();
    // As a clash could, this accepts a wrong candidate when it first sees it, until one is seen again.
    let lie = r#"[ ! -e honest ] && { mkdir "seen $(cksum <"$1")" || ! touch honest; }"#;
    sandbox.script("test.sh", &format!("./kill.sh \"$1\" && exit\n{lie}"));
    // The candidate of `remove-code` can be seen twice at once, since it is the control too.
    sandbox
        .run("in.spv -o out.spv -j2 --parallel-safe --skip-pass remove-code ./test.sh")
        .succeeds()
        .says("failed the test when run alone");
    sandbox.assert_reduced("out.spv");
}
