//! Every child is bounded, and leaves nothing behind.

use rustix::process::Signal;

use crate::*;

/// Puts a script in a tool's place, in the folder `tools`.
fn replace_tool(sandbox: &Sandbox, name: &str, body: &str) {
    std::fs::create_dir_all(sandbox.path("tools")).unwrap();
    sandbox.script(&format!("tools/{name}"), body);
}

/// A tool, a command that needs it, and that command's status if the time is up while the tool runs.
const USES_OF_TOOLS: [(&str, &str, i32); 4] = [
    ("spirv-val", "in.spv -o out.spv", 1),
    ("spirv-as", "in.spvasm -o out.spv", 1),
    ("spirv-dis", "in.spv -o out.spvasm", 1),
    (
        "spirv-dis",
        "in.spv -o out.spv --step-limit 0 --report bug",
        0,
    ),
];

/// The tool writes its process id to `pid`, and hangs.
fn with_hanging(tool: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.spvasm", include_str!("../common/discard.spvasm"));
    replace_tool(
        &sandbox,
        tool,
        "echo $$ >next; mv next pid; exec sleep 1000",
    );
    sandbox
}

#[test]
fn signals_reach_every_tool() {
    for (tool, args, _) in USES_OF_TOOLS {
        let sandbox = with_hanging(tool);
        let started = sandbox
            .spvmin(&format!("{args} --tools tools ./kill.sh"))
            .start();
        wait_until("the tool hangs", || sandbox.has("pid"));
        started.signal(Signal::TERM);
        started.finish().exits(143);
        wait_until_ended(sandbox.text("pid").trim());
    }
}

#[test]
fn the_time_limit_reaches_every_tool() {
    for (tool, args, status) in USES_OF_TOOLS {
        let (sandbox, ran) = with_enough_time(|seconds| {
            let sandbox = with_hanging(tool);
            let ran = sandbox.run(&format!(
                "{args} --tools tools --max-time {seconds} ./kill.sh"
            ));
            sandbox.has("pid").then_some((sandbox, ran))
        });
        ran.exits(status).never_says("timed out after");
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
    // Once the shader has lost its call, a run takes longer than the first such run was allowed.
    let body = r#"./kill.sh "$1" || exit
        "$SCRIPTS/has-opcodes.sh" 57 "$1" && exit
        [ -e limit ] || echo "$SPVMIN_TIMEOUT" >limit
        sleep "$(cat limit).1""#;
    sandbox.script("test", body);
    sandbox
        .reduce(&format!("{args} ./test"))
        .succeeds()
        .says("is only slow");
    sandbox.assert_ends_as_reference();
    assert!(!sandbox.disassemble("out.spv").contains("OpFunctionCall"));
}

#[test]
fn a_run_that_was_only_held_up_by_others_is_made_again() {
    let sandbox = Sandbox::with_reference();
    // The search cannot do without the answer for its first gain.
    sandbox.script(
        "note",
        r#"./bug "$1" && { cmp -s in.spv "$1" || cp -n "$1" first-gain; }"#,
    );
    sandbox
        .run("in.spv -o early.spv --no-validate -j1 --step-limit 4 ./note")
        .succeeds();
    let body = r#"if cmp -s first-gain "$1"; then
            mkdir stuck 2>&- && exec sleep 1000
            touch made-again
        fi
        ./bug "$1""#;
    sandbox.script("test", body);
    let ran = sandbox.reduce("-j4 --parallel-safe ./test").succeeds();
    assert!(sandbox.has("stuck") && sandbox.has("made-again"));
    // That is the later and costlier way to get the answer.
    ran.never_says("is only slow");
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
    let clock = "while :; do echo tick >clock; echo >>ticks; sleep 0.01; done";
    let _clock = sandbox.command("sh").args(["-c", clock]).start();
    wait_until("the clock runs", || sandbox.has("ticks"));
    // Each run lasts until the other program has written its file some times.
    let body = r#"end=$(($(wc -l <ticks) + 20))
        until [ "$(wc -l <ticks)" -ge $end ]; do sleep 0.01; done
        echo >>runs; ./kill.sh "$1""#;
    sandbox.script("test", body);
    sandbox
        .reduce("-j2 --step-limit 2 --timeout 200 ./test")
        .succeeds()
        .never_says("one at a time");
    assert!(sandbox.runs() >= 2, "it takes two runs to share a file");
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
