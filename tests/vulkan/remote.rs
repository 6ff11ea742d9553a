//! `--remote`, through a pipe to a shell, and through a real sshd on the loopback interface.

use std::net::{TcpListener, TcpStream};

use crate::common::{Ran, Run, SPVMIN, Sandbox, Started, wait_until};
use crate::workers::COMPILE;

/// Its `./link` reaches the far side, unless there is a file `down`.
struct Lab {
    sandbox: Sandbox,
    _server: Option<Started>,
}

impl Lab {
    fn new(bug: &str) -> Self {
        let sandbox = Sandbox::with_mock_driver();
        // As with ssh, the far side gets one string, and none of this side's variables.
        sandbox.script("transport", r#"exec env -i PATH="$PATH" sh -c "$*""#);
        Self::behind(sandbox, bug, None)
    }

    fn with_sshd(bug: &str) -> Self {
        let sandbox = Sandbox::with_mock_driver();
        sandbox
            .shell("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
            .succeeds();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let work = sandbox.path("").display().to_string();
        sandbox.write(
            "sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {work}/host\nAuthorizedKeysFile {work}/user.pub\n\
                 PasswordAuthentication no\nStrictModes no\nPidFile none\n"
            ),
        );
        // Only root's sshd needs it, and only root can make it.
        _ = std::fs::create_dir("/run/sshd");
        let sshd = which::which("sshd").unwrap_or("/usr/sbin/sshd".into());
        let server = sandbox
            .command(sshd)
            .args(["-D", "-e", "-f", "sshd_config"])
            .start();
        wait_until("sshd listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        sandbox.script(
            "transport",
            &format!(
                r#"exec ssh -F none -p {port} -i user -o BatchMode=yes -o UserKnownHostsFile=known \
                    -o StrictHostKeyChecking=accept-new 127.0.0.1 "$@""#
            ),
        );
        Self::behind(sandbox, bug, Some(server))
    }

    fn behind(sandbox: Sandbox, bug: &str, server: Option<Started>) -> Self {
        let work = sandbox.path("").display().to_string();
        let settings = sandbox
            .mock_settings(bug)
            .map(|(name, value)| format!("{name}={value}"))
            .join(" ");
        sandbox.script(
            "link",
            &format!(
                r#"[ ! -e down ] || {{ echo "no route to the lab" >&2; exit 255; }}
                echo $$ >link.pid
                exec ./transport \
                    "printf 'Welcome to the lab.\nLast login: never'; cd / && env TMPDIR={work}/../tmp {settings} {SPVMIN}" "$@""#
            ),
        );
        Self {
            sandbox,
            _server: server,
        }
    }

    /// On a near side that has no driver.
    fn run(&self, args: &str) -> Ran {
        let mut command = self
            .sandbox
            .spvmin(&args.replacen(" -o ", " --remote ./link -o ", 1));
        command
            .env("VK_ICD_FILENAMES", "/nonexistent")
            .env_remove("VK_DRIVER_FILES")
            .run()
    }

    /// Cuts the connection as the driver gets its `number`th module from now, after `also`.
    fn cut_at(&self, number: usize, also: &str) {
        self.sandbox.write("modules", "");
        self.sandbox.script(
            "hook",
            &format!(
                r#"cd "$WORK"; echo >>modules; [ "$(wc -l <modules)" = {number} ] || exit 0
                {also}; echo >>cuts; kill -9 "$(cat link.pid)"; exec sleep 1000"#
            ),
        );
    }

    fn reduce_here(&self) -> Vec<u8> {
        self.sandbox
            .with_bug("kill", &format!("in.spv -o here.spv -j1 {COMPILE}"))
            .succeeds();
        self.sandbox.read("here.spv")
    }
}

#[test]
fn a_crash_reduces_through_a_real_sshd_with_its_place_and_its_report() {
    let lab = Lab::with_sshd("fault");
    lab.run(&format!("in.spv -o out.spv -j3 --report bug {COMPILE}"))
        .succeeds()
        .says("signature: SIGSEGV in mock.so!lower_discard\n");
    let sandbox = &lab.sandbox;
    assert_eq!(sandbox.read("out.spv"), lab.reduce_here());
    let page = sandbox.text("bug/report.md");
    assert!(
        page.contains("Vulkan device llvmpipe") && !page.contains("./link"),
        "{page}"
    );
    assert!(sandbox.has("bug/pipeline.foz"));
    sandbox
        .on_mock("fault", "bug/reproduce.sh", "")
        .run()
        .exits(139);
}

#[test]
fn the_files_of_a_run_travel_by_themselves() {
    let lab = Lab::new("none");
    let sandbox = &lab.sandbox;
    sandbox.glsl(
        "a.comp",
        "layout(binding = 0) buffer B { uint x, y; }; void main() { y = x + 1; }",
    );
    sandbox.write("data", [41, 0, 0, 0, 0, 0, 0, 0]);
    let run = "-- ./spvmin vulkan run {} --input 0.0=data";
    lab.run(&format!(
        "a.comp -o out.spv --step-limit 0 {run} --save saved"
    ))
    .succeeds();
    assert_eq!(sandbox.integers("saved/0.0.out"), [41, 42]);
    sandbox.write("saved/0.0.out", [41, 0, 0, 0, 43, 0, 0, 0]);
    lab.run(&format!(
        "a.comp -o out.spv --step-limit 0 --status 4 {run} --compare saved"
    ))
    .succeeds();
    lab.run("a.comp -o out.spv --wrong-result --input 0.0=data")
        .fails_with("shows no wrong result");
}

#[test]
fn a_triage_runs_on_the_other_machine() {
    let lab = Lab::new("kill");
    lab.sandbox.glsl("fine.comp", "void main() {}");
    lab.run(&format!(
        "triage in.spv fine.comp -o out --per-bucket 1 {COMPILE}"
    ))
    .exits(3)
    .says("1 passed, 1 failed")
    .says("cannot lower a discard");
    lab.sandbox.write("down", "");
    lab.run(&format!(
        "triage in.spv fine.comp -o next --baseline out {COMPILE}"
    ))
    .fails_with("no route to the lab")
    .never_says("fixed");
}

#[test]
fn a_lost_connection_to_a_real_sshd_is_an_outage_and_never_a_verdict() {
    let lab = Lab::with_sshd("kill");
    let (sandbox, right) = (&lab.sandbox, lab.reduce_here());
    let reduce = |options: &str| {
        lab.run(&format!(
            "in.spv -o out.spv -j1 --timeout 600 --json out.json {options} {COMPILE}"
        ))
    };
    let assert_unharmed = |cuts: usize| {
        assert_eq!(sandbox.read("out.spv"), right);
        assert_eq!(sandbox.text("cuts").len(), cuts);
        assert_eq!(
            sandbox.json("out.json")["other_failures"],
            serde_json::json!([])
        );
        assert_eq!(sandbox.json("out.json")["timeouts"], 0);
    };

    lab.cut_at(20, ":");
    reduce("").succeeds();
    assert_unharmed(1);

    lab.cut_at(25, "touch down");
    reduce("").fails_with("the same command carries on");
    assert_eq!(sandbox.json("out.json")["status"], "test-broken");
    sandbox.shell("rm down").succeeds();
    reduce("").succeeds().says("answers known");
    assert_unharmed(2);

    for (cuts, options) in [
        (3, "--reset 'rm down'"),
        (4, "--reset 'rm down' --health '! test -e down'"),
    ] {
        lab.cut_at(15, "touch down");
        reduce(options).succeeds().says("resets of the device: 1");
        assert_unharmed(cuts);
    }
}

#[test]
fn what_is_no_worker_of_this_version_gets_a_clear_error() {
    let sandbox = Sandbox::new();
    let reduce = |remote: &str| {
        sandbox.run(&format!(
            "in.spv -o out.spv --remote {remote} --wrong-result"
        ))
    };
    sandbox.script(
        "newer",
        r#"echo 'spvmin-worker: "spvmin 99.0.0, protocol 7"'; cat >/dev/null"#,
    );
    reduce("./newer").fails_with("another version: spvmin 99.0.0, protocol 7");
    sandbox.script(
        "older",
        "echo 'error: the following required arguments were not provided' >&2; exit 2",
    );
    reduce("./older")
        .fails_with("an older version has no `worker` command")
        .says("required arguments");
    sandbox
        .run("in.spv -o out.spv --remote ./older -- ./kill.sh")
        .fails_with("only spvmin's own tests");
    assert!(!sandbox.has("out.spv"));
}
