//! However a run ends, the input is whole, the output is interesting, and nothing else is left.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::common::*;

/// Once the output has shrunk, every test records its processes in `pids` and hangs.
fn start_and_stall(sandbox: &Sandbox, wrapper: &str, flags: &str) -> Started {
    sandbox.script("hang.sh", "echo $$ $PPID >>pids\nexec sleep 1000");
    let stall = format!("[ -e out.spv ] && ! cmp -s in.spv out.spv && {wrapper} ./hang.sh");
    sandbox.script("stall.sh", &format!("{stall}\n./kill.sh \"$1\""));
    let mut command = sandbox.spvmin(&format!(
        "in.spv -o out.spv --timeout 1000 {flags} ./stall.sh"
    ));
    // The suite itself may run under nohup.
    // SAFETY: this runs between fork and exec, and `signal` is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    };
    let started = command.start();
    wait_until("a test hangs", || {
        sandbox.has("pids") && sandbox.text("pids").ends_with('\n')
    });
    started
}

#[track_caller]
fn assert_processes_end(sandbox: &Sandbox) {
    for pid in sandbox.text("pids").split_whitespace() {
        wait_until_ended(pid);
    }
}

#[test]
fn signals_leave_a_result_and_nothing_else() {
    // GNU timeout moves to a process group of its own.
    for (signal, status, wrapper) in [
        (Signal::INT, 130, ""),
        (Signal::TERM, 143, "timeout 1000"),
        (Signal::INT, 130, "trap '' TERM && timeout 1000"),
        (Signal::HUP, 129, "setsid -w"),
    ] {
        let sandbox = Sandbox::new();
        let started = start_and_stall(&sandbox, wrapper, "-j2 --parallel-safe --json out.json");
        started.signal(signal);
        started
            .finish()
            .exits(status)
            .says("stopped early on a signal");
        assert_processes_end(&sandbox);
        sandbox.assert_no_temporary_files();
        sandbox.assert_reduced("out.spv");
        assert_eq!(sandbox.json("out.json")["status"], "interrupted");
    }
}

#[test]
fn under_nohup_a_hang_up_stops_nothing() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "hup.sh",
        "kill -HUP $PPID && touch hung-up\n./kill.sh \"$1\"",
    );
    sandbox
        .shell(r#"nohup "$SPVMIN" in.spv -o out.spv ./hup.sh"#)
        .succeeds()
        .never_says("stopped early");
    assert!(sandbox.has("hung-up"));
    sandbox.assert_reduced("out.spv");
}

#[test]
fn a_signal_during_the_first_test_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.script("hang.sh", "echo $$ >next; mv next pids\nexec sleep 1000");
    let started = sandbox.spvmin("in.spv -o out.spv ./hang.sh").start();
    wait_until("the test starts", || sandbox.has("pids"));
    started.signal(Signal::INT);
    started
        .finish()
        .exits(130)
        .says("nothing was written")
        .never_says("--max-time");
    assert_processes_end(&sandbox);
    sandbox.assert_no_temporary_files();
    assert!(!sandbox.has("out.spv"));
}

#[test]
fn after_kill_9_a_rerun_carries_on() {
    let sandbox = Sandbox::new();
    let started = start_and_stall(&sandbox, "", "-j1");
    started.signal(Signal::KILL);
    started.finish().dies_of(Signal::KILL);
    let sleeper = sandbox
        .text("pids")
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    kill_process(Pid::from_raw(sleeper).unwrap(), Signal::KILL).unwrap();
    sandbox.assert_reduced("out.spv");
    let partial = sandbox.read("out.spv").len();
    sandbox.run("out.spv -o out.spv ./kill.sh").succeeds();
    sandbox.assert_reduced("out.spv");
    assert!(sandbox.read("out.spv").len() < partial);
}

#[test]
fn a_test_that_hangs_is_killed_with_its_children_and_is_not_interesting() {
    let sandbox = Sandbox::new();
    sandbox.script("hang.sh", "echo $$ $PPID >>pids\nexec sleep 1000");
    sandbox.script(
        "slow.sh",
        "./kill.sh \"$1\" && exit\nmkdir hung && timeout 1000 ./hang.sh\nexit 1",
    );
    sandbox
        .run("in.spv -o out.spv -j1 --timeout 3 --json out.json ./slow.sh")
        .succeeds()
        .says("timed out");
    assert_processes_end(&sandbox);
    sandbox.assert_reduced("out.spv");
    assert_eq!(sandbox.json("out.json")["timeouts"], 1);
}

#[test]
fn what_a_test_leaves_in_the_background_is_killed() {
    let sandbox = Sandbox::new();
    sandbox.script("spawn.sh", "sleep 1000 &\necho $! >>pids\n./kill.sh \"$1\"");
    sandbox
        .run("in.spv -o out.spv --step-limit 3 ./spawn.sh")
        .succeeds();
    assert_processes_end(&sandbox);
}

#[test]
fn the_time_limit_ends_with_the_best_so_far() {
    let (sandbox, ran) = with_enough_time(|seconds| {
        let sandbox = Sandbox::new();
        sandbox.script(
            "stall.sh",
            r#"cmp -s in.spv "$1" || { touch stalled; sleep 1000; }"#,
        );
        let limits = format!("--max-time {seconds} --timeout 1000");
        let ran = sandbox.run(&format!(
            "in.spv -o out.spv {limits} --json out.json ./stall.sh"
        ));
        sandbox.has("stalled").then_some((sandbox, ran))
    });
    ran.succeeds().says("at the time limit");
    assert_eq!(sandbox.read("out.spv"), sandbox.read("in.spv"));
    assert_eq!(sandbox.json("out.json")["status"], "time-limit");
}

#[test]
fn a_full_disk_leaves_the_last_whole_module() {
    let sandbox = Sandbox::new();
    // After the first gain, the test lowers its parent's file size limit.
    let fill = "[ -e out.spv ] && ! cmp -s in.spv out.spv && prlimit --pid $PPID --fsize=40";
    sandbox.script(
        "fill.sh",
        &format!("./kill.sh \"$1\" || exit\n{fill}\nexit 0"),
    );
    // The limit would cut a log in a file too, so this one goes to a pipe.
    let output = sandbox
        .spvmin("in.spv -o out.spv -j1 ./fill.sh")
        .stderr(std::process::Stdio::piped())
        .output();
    Ran::from(output.unwrap()).fails_with("File too large");
    sandbox.assert_reduced("out.spv");
    sandbox.assert_no_temporary_files();
}

#[test]
fn a_full_disk_does_not_damage_an_input_that_is_also_the_output() {
    let sandbox = Sandbox::new();
    sandbox.write("big.spv", read("corpora/lighting.frag.spv"));
    for args in [
        "big.spv -o big.spv ./kill.sh",
        "apply big.spv -o big.spv --pass strip-debug",
    ] {
        sandbox
            .shell(&format!(r#"ulimit -f 2; exec "$SPVMIN" {args}"#))
            .fails_with("File too large");
        assert_eq!(sandbox.read("big.spv"), read("corpora/lighting.frag.spv"));
        sandbox.assert_no_temporary_files();
    }
    sandbox
        .run("in.spv -o /dev/full ./kill.sh")
        .fails_with("No space left");
}

#[test]
fn reducing_in_place_keeps_every_original() {
    let sandbox = Sandbox::new();
    let original = sandbox.read("in.spv");
    sandbox.write("a.spv", &original);
    fs::set_permissions(sandbox.path("a.spv"), fs::Permissions::from_mode(0o600)).unwrap();
    sandbox
        .run("a.spv -o ./a.spv --pass strip-debug ./kill.sh")
        .succeeds()
        .says("kept as a.spv.orig");
    let stripped = sandbox.read("a.spv");
    symlink("a.spv", sandbox.path("link.spv")).unwrap();
    sandbox.run("a.spv -o link.spv ./kill.sh").succeeds();
    sandbox.assert_reduced("a.spv");
    assert_eq!(
        (sandbox.read("a.spv.orig"), sandbox.read("a.spv.orig.2")),
        (original, stripped)
    );
    assert!(sandbox.path("link.spv").is_symlink());
    for private in ["a.spv", "a.spv.orig"] {
        assert_eq!(
            fs::metadata(sandbox.path(private))
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600,
            "{private}"
        );
    }
}

#[test]
fn outputs_that_cannot_or_must_not_be_written_are_refused_before_any_test() {
    let sandbox = Sandbox::new();
    sandbox.script("mark.sh", "touch ran");
    sandbox.write("t0001.spv", sandbox.read("in.spv"));
    for (args, cause) in [
        ("in.spv -o gone/out.spv", "the folder gone does not exist"),
        ("in.spv -o .", "it is a folder"),
        ("in.spv -o in.spv/out.spv", "Not a directory"),
        ("in.spv -o /proc/out.spv", "cannot write /proc/out.spv"),
        (
            "in.spv -o out.spv --json gone/out.json",
            "the folder gone does not exist",
        ),
        ("in.spv -o out.spv --json in.spv", "--json names the input"),
        ("in.spv -o mark.sh", "is the test itself"),
        (
            "t0001.spv -o out.spv --temp-file-prefix t",
            "over t0001.spv",
        ),
    ] {
        sandbox.run(&format!("{args} ./mark.sh")).fails_with(cause);
    }
    assert_eq!(
        sandbox.list(""),
        ["in.spv", "kill.sh", "mark.sh", "t0001.spv"]
    );
}

#[test]
fn an_uninteresting_input_writes_nothing_and_shows_the_tests_last_words() {
    let sandbox = Sandbox::new();
    let original = sandbox.read("in.spv");
    sandbox.script(
        "no.sh",
        "seq 200000\nprintf 'no \\033[2J\\377 luck\\n' >&2\nexit 3",
    );
    sandbox
        .run("in.spv -o out.spv ./no.sh")
        .fails_with("exit status 3")
        .says("200000")
        .says("luck")
        .never_says("\x1b");
    sandbox
        .run("in.spv -o in.spv 'kill -SEGV $$'")
        .fails_with("SIGSEGV")
        .says("It printed nothing");
    assert_eq!(sandbox.list(""), ["in.spv", "kill.sh", "no.sh"]);
    assert_eq!(sandbox.read("in.spv"), original);
    sandbox.assert_no_temporary_files();
}

#[test]
fn a_test_that_cannot_run_says_just_that() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.sh", "#!/bin/sh\n");
    sandbox.executable("dos.sh", "#!/bin/sh\r\nexit 0\r\n");
    sandbox.executable("orphan.sh", "#!/no/such/shell\n");
    for (test, cause) in [
        ("./gone.sh", "the test ./gone.sh does not exist"),
        ("./plain.sh", "is not executable"),
        ("kill.sh", "write ./kill.sh"),
        ("./dos.sh", "Windows line endings"),
        ("./orphan.sh", "the interpreter on its #! line"),
        (".", "is a folder"),
    ] {
        sandbox
            .run(&format!("in.spv -o out.spv {test}"))
            .fails_with(cause)
            .never_says("not interesting");
    }
    assert!(!sandbox.has("out.spv"));
}

#[test]
fn sigchld_may_be_inherited_as_ignored_or_blocked() {
    // SAFETY, for both: they run between fork and exec, and make only async-signal-safe calls.
    let ignore: fn() = || unsafe { _ = libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    let block: fn() = || unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGCHLD);
        libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    };
    for inherit in [ignore, block] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.spvmin("in.spv -o out.spv -j2 ./kill.sh");
        // SAFETY: see above.
        unsafe {
            command.pre_exec(move || {
                inherit();
                Ok(())
            })
        };
        command.run().succeeds().never_says("timed out");
        sandbox.assert_reduced("out.spv");
    }
}
