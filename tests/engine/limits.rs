//! Every child is bounded, and leaves nothing behind.

use rustix::process::Signal;

use crate::*;

/// Puts a script in a tool's place, in the folder `tools`.
fn replace_tool(sandbox: &Sandbox, name: &str, body: &str) {
    std::fs::create_dir_all(sandbox.path("tools")).unwrap();
    sandbox.script(&format!("tools/{name}"), body);
}

const HANG: &str = "echo $$ >next; mv next pid; exec sleep 1000";

#[test]
fn the_time_limit_and_signals_reach_every_tool() {
    for (tool, args) in [
        ("spirv-val", "in.spv -o out.spv"),
        ("spirv-as", "in.spvasm -o out.spv"),
        ("spirv-dis", "in.spv -o out.spvasm"),
        ("spirv-dis", "in.spv -o out.spv --step-limit 0 --report bug"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in.spvasm", include_str!("../common/discard.spvasm"));
        replace_tool(&sandbox, tool, HANG);
        let started = sandbox
            .spvmin(&format!("{args} --tools tools ./kill.sh"))
            .start();
        wait_until("the tool hangs", || sandbox.has("pid"));
        started.signal(Signal::TERM);
        started.finish().exits(143);
        wait_until_ended(sandbox.text("pid").trim());

        let ran = sandbox.run(&format!("{args} --tools tools --max-time 2 ./kill.sh"));
        ran.never_says("timed out after");
        wait_until_ended(sandbox.text("pid").trim());
    }
}

#[test]
fn a_validator_that_crashes_is_named_and_no_module_is_called_invalid() {
    let sandbox = Sandbox::new();
    replace_tool(&sandbox, "spirv-val", "kill -SEGV $$");
    let ran = sandbox
        .run("in.spv -o out.spv --tools tools ./kill.sh")
        .succeeds();
    ran.says("validator crashed")
        .says("SIGSEGV")
        .never_says("invalid");

    replace_tool(&sandbox, "spirv-val", "grep -qa level || kill -ABRT $$");
    let ran = sandbox.run("in.spv -o out.spv --tools tools --fail-on-validation-error ./kill.sh");
    ran.succeeds()
        .says("on a candidate")
        .says("SIGABRT")
        .never_says("invalid");
    assert!(sandbox.text("out.spv").contains("level"));
}

#[test]
fn a_candidate_that_is_only_slow_is_not_lost() {
    let sandbox = Sandbox::new();
    let args = "-j1 --pass strip-debug,remove-calls";
    sandbox
        .run(&format!("in.spv -o whole.spv {args} ./kill.sh"))
        .succeeds();
    // It is slow once the shader has lost its call.
    sandbox.script(
        "test",
        r#"./kill.sh "$1" && { "$SCRIPTS/has-opcodes.sh" 57 "$1" || sleep 3; }"#,
    );
    sandbox.reduce(&format!("{args} ./test")).succeeds();
    sandbox.assert_ends_as_reference();
    assert!(!sandbox.disassemble("out.spv").contains("OpFunctionCall"));
}

#[test]
fn a_run_that_was_only_held_up_by_others_is_made_again() {
    let sandbox = Sandbox::with_reference();
    // Whichever run finds another under way first gets stuck.
    let stick =
        "mkdir busy 2>&- || { mkdir stuck 2>&- && exec sleep 1000; }; sleep 0.05; rmdir busy 2>&-";
    sandbox.script("test", &format!("./bug \"$1\" || exit\n{stick}\nexit 0"));
    sandbox.reduce("-j4 --parallel-safe ./test").succeeds();
    sandbox.assert_ends_as_reference();
}

#[test]
fn a_test_is_killed_at_the_memory_limit_with_all_its_processes() {
    let sandbox = Sandbox::new();
    let grow = "timeout 1000 sh -c 'echo $$ >pid; head -c 1000000000 /dev/zero | tail'";
    sandbox.script(
        "test",
        &format!("./kill.sh \"$1\" && exit\nmkdir grown && {grow}\nexit 1"),
    );
    let ran = sandbox
        .reduce("-j1 --memory-limit 100M --timeout 100 ./test")
        .succeeds();
    ran.says("1 ran out of memory");
    assert_eq!(sandbox.json("json")["out_of_memory"], 1);
    wait_until_ended(sandbox.text("pid").trim());
    sandbox.assert_reduced("out.spv");
    sandbox
        .reduce("--memory-limit 100 ./test")
        .exits(2)
        .says("512M");
}

#[test]
fn each_run_has_a_temporary_folder_of_its_own() {
    let sandbox = Sandbox::new();
    let body = r#"[ -z "$(ls "$TMPDIR")" ] || touch used
        cp "$1" "$TMPDIR/copy.spv"; mktemp -d; touch "$1.log"; ./kill.sh "$TMPDIR/copy.spv""#;
    sandbox.script("test", body);
    sandbox
        .reduce("-j4 ./test")
        .succeeds()
        .never_says("warning");
    assert!(!sandbox.has("used"));
    assert_eq!(sandbox.json("json")["jobs"], 4);
    sandbox.assert_no_temporary_files();
}

#[test]
fn a_missing_temporary_folder_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spvasm", include_str!("../common/discard.spvasm"));
    for args in [
        "in.spv -o out.spv ./kill.sh",
        "apply in.spvasm -o out.spv",
        "triage . -o ../out -- true",
    ] {
        let ran = sandbox.spvmin(args).env("TMPDIR", "/no/such/folder").run();
        ran.fails_with("temporary folder /no/such/folder: it does not exist")
            .says("TMPDIR");
    }
}

#[test]
fn files_that_the_test_names_after_candidates_get_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "test",
        r#"touch "$(basename "$1" .spv).dump"; ./kill.sh "$1""#,
    );
    sandbox.reduce("./test").succeeds().says(".dump behind");
}

#[test]
fn verbose_shows_the_first_runs_output_while_it_runs() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "test",
        "echo connecting; until grep -q connecting log; do sleep 0.05; done",
    );
    sandbox
        .shell("$SPVMIN in.spv -o out.spv -v --step-limit 0 ./test 2>log")
        .succeeds();
    assert_eq!(sandbox.text("log").matches("connecting").count(), 1);
}

#[test]
fn what_another_program_writes_is_no_shared_file() {
    let sandbox = Sandbox::new();
    let _clock = sandbox
        .command("sh")
        .args(["-c", "while :; do echo tick >clock; sleep 0.01; done"])
        .start();
    sandbox
        .reduce("-j2 --step-limit 2 'sleep 0.3; ./kill.sh {}'")
        .succeeds();
    assert_eq!(sandbox.json("json")["jobs"], 2);
}

#[test]
fn triage_runs_a_tool_with_a_fixed_file_one_at_a_time() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir in; cp in.spv in/z.spv").succeeds();
    for name in [
        "lighting.frag",
        "raymarch.frag",
        "histogram.comp",
        "cascades.geom",
        "terrain.tesc",
    ] {
        sandbox.write(
            &format!("in/{name}.spv"),
            read(&format!("corpora/{name}.spv")),
        );
    }
    let body = "mkdir ../busy || touch overlapped
        cp \"$1\" copy.spv; sleep 0.1; ./kill.sh copy.spv; found=$?; rmdir ../busy
        [ $found != 0 ] || { echo 'error: a discard'; exit 1; }";
    sandbox.script("tool", body);
    let ran = sandbox.run("triage in -o out -j8 --per-bucket 0 -- ./tool");
    ran.exits(3)
        .says("copy.spv, so tests run one at a time")
        .says("3 passed, 3 failed");
    assert!(!sandbox.has("overlapped"));
}

#[test]
fn a_descriptor_gets_the_json_after_what_it_holds() {
    let sandbox = Sandbox::new();
    sandbox.shell("ln -s /dev/stdout link").succeeds();
    for (name, redirection) in [("/dev/stdout", ">"), ("/dev/fd/1", ">>"), ("link", ">>")] {
        let reduce = format!("$SPVMIN in.spv -o out.spv --json {name} ./kill.sh");
        sandbox
            .shell(&format!(
                "rm -f log; {{ echo before; {reduce}; echo after; }} {redirection}log"
            ))
            .succeeds();
        let log = sandbox.text("log");
        assert!(
            log.starts_with("before\n{") && log.ends_with("}\nafter\n"),
            "{log}"
        );
    }
}

#[test]
fn an_input_from_a_pipe_gets_a_scrubbed_report() {
    let sandbox = Sandbox::new();
    sandbox
        .shell("cat in.spv | $SPVMIN /dev/stdin -o out.spv --scrub --report bug ./kill.sh")
        .succeeds();
    assert_eq!(sandbox.read("bug/reduced.spv"), sandbox.read("out.spv"));
}

#[test]
fn every_candidate_of_a_function_with_no_end_can_be_read_again() {
    let sandbox = Sandbox::new();
    sandbox.assemble(
        "in.spv",
        &include_str!("../common/discard.spvasm").replacen("OpFunctionEnd", "", 1),
    );
    sandbox.script(
        "test",
        r#""$SPVMIN" apply "$1" -o /dev/null || touch unreadable"#,
    );
    sandbox.reduce("./test").succeeds();
    assert!(!sandbox.has("unreadable"));
    assert!(sandbox.read("out.spv").len() < sandbox.read("in.spv").len() / 2);
}
