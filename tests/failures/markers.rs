//! A marker is planted in each place where a user keeps something private. However a reduction or a
//! triage ends, none is in what we tell users to attach.

use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use crate::common::*;

/// In what is always private. The rest of each word says where it was planted.
const PRIVATE: &str = "qzx";
/// In what is private with `--scrub`.
const UNRELEASED: &str = "qzy";

const SOURCE: &str = "#version 450
// a qzy comment
layout(location = 0) in float qzyLevel;
layout(location = 0) out float color;
void main() {
    if (qzyLevel > 0.5) discard; // the qzy trigger
    color = 1.0;
}";

/// It fails on `OpKill`, and then prints all that it knows. A test stages its ending in `$STAGE`.
const COMPILER: &str = r#". ./lab.env
INLINE_TOKEN=qzx-in-the-script
: "${API_TOKEN:=qzx-default}"
PATH=$PATH:$HOME/qzx-programs/bin
for file; do :; done
tell() {
    echo "run as $USER on $HOSTNAME in $PWD with $*"
    echo "settings: $LAB_PASSWORD $LAB_NAME $(cat lab-id) $INLINE_TOKEN"
    echo "environment: $AMD_LICENSE_KEY $VK_LAYER_PATH $ASAN_OPTIONS $BUILD_TAG $CUSTOMER"
    root=/ mark=$(printf qz%s x)
    echo "built from ${root}srv/$mark-tree/lower.c and ${HOME}${root}$mark-checkout/lower.c"
    printf '\033[1m%s\033[0m\n' "${root}srv/$mark-coloured/lower.c:7"
    cat "$SHADERS"/*.frag; ls "$SHADERS"/*-effect.*; cd "$SHADERS" && ls *-effect.*
}
is_input() { cmp -s "$file" "$SHADERS"/*-effect.spv; }
count() { echo >>runs; wc -l <runs; }
stall() { touch stalled; sleep 1000; }
eval "$STAGE"
TOOLS/has-kill "$file" || exit 0
echo "error: cannot discard" >&2
tell "$@"
exit 2"#;

/// Runs with a home and a project folder of its own.
struct User {
    sandbox: Sandbox,
    home: PathBuf,
    /// `--scrub`, or nothing.
    scrub: &'static str,
}

impl User {
    fn new(scrub: &'static str) -> Self {
        let sandbox = Sandbox::new();
        let home = sandbox.path("").canonicalize().unwrap().join("qzx-home");
        let user = Self {
            sandbox,
            home,
            scrub,
        };
        let tools = user.home.join("qzx-tools");
        for folder in [&tools, &user.path("qzy-game")] {
            std::fs::create_dir_all(folder).unwrap();
        }
        let script = |path: &Path, body: &str| user.sandbox.script(path.to_str().unwrap(), body);
        script(&tools.join("has-kill"), &format!(r#"{HAS_KILL} "$1""#));
        script(
            &user.path("compiler"),
            &COMPILER.replace("TOOLS", tools.to_str().unwrap()),
        );
        for (name, text) in [
            (
                "lab.env",
                "LAB_PASSWORD=qzx-sourced\nLAB_NAME=qzx-laboratory\n",
            ),
            ("lab-id", "qzx-read-by-the-script\n"),
            (
                "options.toml",
                "level = 2\npassword = \"qzx-in-named-data\"\nlicense:\n  qzx-next-line\n--api-key\nqzx-response\n\
                 <secret>qzx-element</secret><add key=\"LicenseKey\" value=\"qzx-attribute\"/>\n\
                 KEY: str = 'qzx-typed'; run([\"--password\", \"qzx-listed\"])\n",
            ),
            ("seat.txt", "qzx-in-a-licence-file"),
            ("qzy-game/qzy-effect.frag", SOURCE),
        ] {
            std::fs::write(user.path(name), text).unwrap();
        }
        let mut compile = user.command(tool("glslangValidator"));
        let args = "-V -g qzy-game/qzy-effect.frag -o qzy-game/qzy-effect.spv";
        compile.args(args.split(' ')).run().succeeds();
        let passes = include_str!("../common/discard.spvasm").replace("OpKill", "OpReturn");
        let fine = user.path("qzy-game/qzy-fine.spv");
        user.sandbox.assemble(fine.to_str().unwrap(), &passes);
        user
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.join("qzx-project").join(name)
    }

    fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    fn text(&self, name: &str) -> String {
        self.sandbox.text(self.path(name).to_str().unwrap())
    }

    fn summary(&self, folder: &str) -> serde_json::Value {
        serde_json::from_str(&self.text(&format!("{folder}/summary.json"))).unwrap()
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.sandbox.command(program.as_ref());
        command.current_dir(self.path("")).env("HOME", &self.home);
        command.env("SHADERS", self.path("qzy-game")).envs([
            ("USER", "qzxuser"),
            ("HOSTNAME", "qzxhost"),
            ("AMD_LICENSE_KEY", "qzx-licence"),
            ("VK_LAYER_PATH", "/opt/qzx-layers"),
            ("MESA_DEBUG", "/qzx/under-a-known-name"),
            ("ASAN_OPTIONS", "abort_on_error=1:log_path=qzx-log"),
            ("RADV_DEBUG", "nocache"),
            ("BUILD_TAG", "qzx-read-variable"),
            ("CI_TOKEN", "qzx-typed-by-the-shell"),
        ]);
        command
    }

    /// The compiler runs `stage` first.
    fn spvmin(&self, args: &str, stage: &str) -> Command {
        let (scrub, home) = (self.scrub, self.home.display());
        let line = format!(
            "{args} {scrub} -j1 --health 'true ssh qzx-health' --reset 'true --password qzx-reset' -- \
             env CUSTOMER=qzx-assigned ./compiler --config=options.toml --license seat.txt \
             --api-key qzx-option --password=qzx-joined -k qzx-typed-by-the-shell --entry qzyLevel \
             -I{home}/qzx-include/lib https://qzx-login:qzx-word@qzx-server.invalid/qzx-path \
             qzx-account@qzx-machine /password:qzx-slash '{{\"token\":\"qzx-json\"}}' {{}}"
        );
        let mut command = self.command(SPVMIN);
        command
            .args(shlex::split(&line).unwrap())
            .env("STAGE", stage);
        command
    }

    fn reduce(&self, options: &str, stage: &str) -> Command {
        let input = self.path("qzy-game/qzy-effect.spv");
        let args = format!(
            "{} -o out.spv --crash --report bug {options}",
            input.display()
        );
        self.spvmin(&args, stage)
    }

    /// With two arguments, the inputs are named by their full paths.
    fn triage(&self, options: &str, stage: &str) -> Command {
        let folder = self.path("qzy-game");
        self.spvmin(
            &format!("triage {0} {0} {options}", folder.display()),
            stage,
        )
    }

    /// Leaves what a run without `--scrub` does.
    fn without_scrub(&self) -> Self {
        Self {
            sandbox: Sandbox::new(),
            home: self.home.clone(),
            scrub: "",
        }
    }

    fn interrupt(&self, mut command: Command) -> Ran {
        let started = command.start();
        wait_until("the test stalls", || self.has("stalled"));
        started.signal(Signal::INT);
        started.finish().exits(130)
    }

    /// Of the names and the contents of all that is in the folder, but for a triage's state. A
    /// triage's summary and pages name the inputs, as the user has.
    #[track_caller]
    fn assert_no_marker(&self, folder: &str) {
        let mut find = self.command("find");
        let files = find.args([
            folder, "-name", "state", "-prune", "-o", "-type", "f", "-print",
        ]);
        let project = self.path("").display().to_string().to_lowercase();
        let mut leaks = Vec::new();
        for file in files.run().succeeds().out().lines() {
            let mut text = format!("{file}\n{}", self.text(file)).to_lowercase();
            let mut markers = vec![PRIVATE];
            if ["summary.json", "index.html", "junit.xml"]
                .iter()
                .any(|it| file.ends_with(it))
            {
                text = text.replace("&#x2f;", "/").replace(&project, "");
            } else if !self.scrub.is_empty() {
                markers.push(UNRELEASED);
            }
            let lines = text
                .lines()
                .filter(|line| markers.iter().any(|it| line.contains(it)));
            leaks.extend(lines.map(|line| format!("{file}: {}", line.escape_debug())));
        }
        assert!(leaks.is_empty(), "{}", leaks.join("\n"));
    }

    /// The same, for a folder that must hold a report in which the tool has spoken.
    #[track_caller]
    fn assert_clean_report(&self, folder: &str) {
        let output = self.text(&format!("{folder}/output.txt"));
        assert!(output.contains("settings: "), "{output}");
        self.assert_no_marker(folder);
    }

    #[track_caller]
    fn assert_clean_night(&self, folder: &str, buckets: usize) {
        let summary = self.summary(folder);
        assert_eq!(
            summary["buckets"].as_array().unwrap().len(),
            buckets,
            "{summary:#}"
        );
        assert!(
            self.has(&format!("{folder}/index.html")) && self.has(&format!("{folder}/junit.xml"))
        );
        self.assert_no_marker(folder);
    }
}

fn users() -> [User; 2] {
    ["", "--scrub"].map(User::new)
}

/// It has a report without `--scrub` in `bug/`.
fn user_with_an_open_report() -> User {
    let user = User::new("--scrub");
    let earlier = user.without_scrub();
    earlier.reduce("--step-limit 0", "").run().succeeds();
    assert!(user.text("bug/original.spv").contains(UNRELEASED));
    user
}

#[test]
fn a_finished_reduction_names_what_its_reader_has_to_supply() {
    for user in users() {
        let ran = user
            .reduce("", "")
            .run()
            .succeeds()
            .never_says("stopped early");
        user.assert_clean_report("bug");
        let page = user.text("bug/report.md");
        for left_out in [
            "lab.env: a script only sources or reads it",
            "lab-id: a script only sources or reads it",
            "AMD_LICENSE_KEY: it was set",
            "VK_LAYER_PATH: it was set",
            "ASAN_OPTIONS: it had more options",
            "BUILD_TAG: it was set",
            "CUSTOMER: a private value",
            "ARG_API_KEY: a private value",
            "INLINE_TOKEN: a private value",
            "FOLDER: a private folder",
        ] {
            assert!(page.contains(left_out), "no `{left_out}` in:\n{page}");
            assert!(
                ran.log.contains(left_out),
                "no `{left_out}` in:\n{}",
                ran.log
            );
        }
        assert!(
            page.contains("ASAN_OPTIONS='abort_on_error=1' RADV_DEBUG=nocache env"),
            "{page}"
        );
        assert!(
            user.text("bug/command-files/options.toml")
                .contains("level = 2")
        );
    }
}

#[test]
fn source_that_the_command_generates() {
    let stage = r#"{ echo "void main() {"; tell "$@"; } >"$TMPDIR/made.frag""#;
    for user in users() {
        user.reduce("--step-limit 0", stage).run().succeeds();
        user.assert_clean_report("bug");
        assert_eq!(user.has("bug/generated-source.txt"), user.scrub.is_empty());
        assert!(user.text("bug/report.md").contains(" source"));
    }
}

#[test]
fn a_module_that_the_tool_writes() {
    for user in users() {
        let notes = r#"OpSourceExtension \"$USER in $HOME with $AMD_LICENSE_KEY on $(ls "$SHADERS"/*.frag)\""#;
        let code = format!(
            r#"$DIS "$1" | sed -e "/OriginUpperLeft/a {notes}" -e 's/OpKill/OpNop/' | spirv-as --target-env spv1.0 - -o "$2""#
        );
        user.sandbox
            .script(user.path("rewrite").to_str().unwrap(), &code);
        let mut command = user.command(SPVMIN);
        command.args(
            "qzy-game/qzy-effect.spv -o out.spv --step-limit 0 --breaks-validity --report bug"
                .split(' '),
        );
        command.args(user.scrub.split_whitespace());
        command
            .args(["--", "./rewrite", "{}", "{out}"])
            .run()
            .succeeds();
        user.assert_no_marker("bug");
        if user.scrub.is_empty() {
            assert!(
                user.text("bug/tool-output.spvasm")
                    .contains("$USER in $HOME")
            );
        } else {
            assert!(!user.has("bug/tool-output.spv"));
        }
    }
}

#[test]
fn a_reduction_at_the_step_limit() {
    for user in users() {
        let ran = user.reduce("--step-limit 0", "").run();
        ran.succeeds().says("at the step limit");
        user.assert_clean_report("bug");
    }
}

#[test]
fn a_reduction_at_the_time_limit() {
    // One run uses up the time, once scrubbing is over.
    for scrub in ["", "--scrub"] {
        let (user, ran) = with_enough_time(|seconds| {
            let user = User::new(scrub);
            let ran = user
                .reduce(
                    &format!("--timeout 1h --max-time {seconds}"),
                    &format!(
                        "[ -e out.spv ] && [ ! -e stalled ] && touch stalled && sleep {seconds}"
                    ),
                )
                .run();
            user.has("stalled").then_some((user, ran))
        });
        ran.succeeds().says("at the time limit");
        user.assert_clean_report("bug");
    }
}

#[test]
fn a_flaky_reduction() {
    for user in users() {
        let stage = r#"is_input && [ "$(count)" = 1 ] && exit 0"#;
        let ran = user.reduce("--retries 4 --step-limit 2", stage).run();
        ran.succeeds().says("the failure is flaky");
        user.assert_clean_report("bug");
    }
}

#[test]
fn a_scrubbed_report_replaces_all_of_an_open_one() {
    let user = user_with_an_open_report();
    // As a report on two modules leaves it, if it is killed while it is being replaced.
    std::fs::copy(
        user.path("bug/original.spv"),
        user.path("bug/original-2.spv"),
    )
    .unwrap();
    user.reduce("--step-limit 0", "").run().succeeds();
    user.assert_clean_report("bug");
}

#[test]
fn a_reduction_that_a_signal_ends() {
    let user = user_with_an_open_report();
    let ran = user.interrupt(user.reduce("--timeout 1h", "is_input || stall"));
    ran.says("nothing was written");
    user.assert_no_marker("bug");
}

#[test]
fn a_reduction_that_an_outage_ends() {
    let user = user_with_an_open_report();
    std::fs::remove_file(user.path("out.spv")).unwrap();
    let ran = user
        .reduce("", r#"[ -e out.spv ] && { tell "$@"; exit 255; }"#)
        .run();
    ran.fails_with("the test has stopped working");
    user.assert_no_marker("bug");
}

#[test]
fn a_reduction_whose_failure_does_not_repeat() {
    let user = user_with_an_open_report();
    user.reduce("", "exit 0")
        .run()
        .fails_with("is not interesting");
    user.assert_no_marker("bug");
}

const NEW_BUGS: i32 = 3;

#[test]
fn a_finished_triage_and_the_night_after_it() {
    for user in users() {
        user.triage("-o one", "").run().exits(NEW_BUGS);
        assert_eq!(user.summary("one")["buckets"][0]["finished"], true);
        user.assert_clean_night("one", 1);
        assert!(user.text("one/index.html").contains("settings: "));

        let ran = user.triage("-o two --baseline one", "").run();
        ran.succeeds()
            .says("1 buckets, 0 new")
            .never_says("another command");
        user.assert_clean_night("two", 1);
    }
}

#[test]
fn a_triage_keeps_a_reduced_command_that_holds_private_words() {
    let user = User::new("");
    let stage = r#"case "$CUSTOMER $*" in qzx-assigned*qzx-option*) ;; *) exit 0 ;; esac"#;
    let options = "--reduce-args --pass strip-debug";
    user.triage(&format!("-o one {options}"), stage)
        .run()
        .exits(NEW_BUGS);
    let words = user.summary("one")["buckets"][0]["reduced_command"].to_string();
    assert!(!words.contains("--config"), "{words}");
    user.assert_no_marker("one/buckets");

    // Only the baseline's reproducer can show that the bug is still there.
    std::fs::remove_file(user.path("qzy-game/qzy-effect.spv")).unwrap();
    user.triage(&format!("-o two --baseline one {options}"), stage)
        .run()
        .succeeds();
    user.assert_no_marker("two/buckets");
}

#[test]
fn a_triage_of_a_failure_whose_message_is_private() {
    let user = User::new("");
    let stage = r#"is_input && echo "error: $LAB_PASSWORD of $USER is not $AMD_LICENSE_KEY" >&2"#;
    let ran = user.triage("-o night --per-bucket 0", stage).run();
    ran.exits(NEW_BUGS).says("qzx-sourced");
    user.assert_no_marker("night/buckets");
}

#[test]
fn a_triage_at_the_time_limit() {
    let user = with_enough_time(|seconds| {
        let user = User::new("--scrub");
        let is_reducing = "ls night/state/*.journal >/dev/null 2>&1";
        let stage =
            format!("{is_reducing} && [ ! -e stalled ] && touch stalled && sleep {seconds}");
        let ran = user
            .triage(&format!("-o night --max-time {seconds}"), &stage)
            .run();
        user.has("stalled").then(|| {
            ran.exits(NEW_BUGS).says("the time ran out");
            user
        })
    });
    user.assert_clean_night("night", 1);
}

#[test]
fn a_triage_that_a_signal_ends_in_the_folder_of_an_open_one() {
    let user = User::new("--scrub");
    let earlier = user.without_scrub();
    earlier
        .triage("-o night --per-bucket 0", "")
        .run()
        .exits(NEW_BUGS);
    assert!(user.text("night/summary.json").contains(UNRELEASED));
    let ran = user.interrupt(user.triage("-o night --timeout 1h", "stall"));
    ran.says("stopped on a signal");
    user.assert_no_marker("night");

    user.triage("-o night --per-bucket 0", "")
        .run()
        .exits(NEW_BUGS);
    user.assert_clean_night("night", 1);
}

#[test]
fn a_triage_that_an_outage_ends() {
    for user in users() {
        let stage = r#"[ -e night/summary.json ] && { tell "$@"; exit 255; }"#;
        user.triage("-o night", stage).run().exits(1);
        assert!(user.summary("night")["error"].is_string());
        user.assert_no_marker("night");
    }
}

#[test]
fn a_triage_of_a_flaky_failure() {
    let user = User::new("--scrub");
    let stage = r#"is_input && [ $(($(count) % 2)) = 0 ] && exit 0"#;
    let ran = user
        .triage("-o night --retries 4 --per-bucket 0", stage)
        .run();
    ran.exits(NEW_BUGS).says("1 flaky");
    user.assert_clean_night("night", 1);
}

#[test]
fn a_triage_of_a_failure_that_does_not_repeat() {
    for user in users() {
        let stage = r#"is_input && [ "$(count)" -le 3 ] || exit 0"#;
        let ran = user.triage("-o night", stage).run();
        ran.exits(NEW_BUGS).says("does not fail again");
        user.assert_clean_night("night", 1);
    }
}

#[test]
fn a_broken_night_with_an_open_baseline() {
    for user in users() {
        let earlier = user.without_scrub();
        earlier
            .triage("-o one --per-bucket 0", "")
            .run()
            .exits(NEW_BUGS);
        let stage = r#"echo "error: $USER has no seat in $HOME for $AMD_LICENSE_KEY" >&2; exit 1"#;
        let ran = user.triage("-o two --baseline one", stage).run();
        ran.fails_with("the tool fails on every input");
        user.assert_clean_night("two", 1);
    }
}

#[test]
fn a_triage_that_cannot_start() {
    for user in users() {
        let mut command = user.command(SPVMIN);
        command.args(["triage", "qzy-game", "-o", "night", "--wrong-result"]);
        command.args(["--remote", "echo no way to qzx-login@qzx-lab >&2; false"]);
        let ran = command.args(user.scrub.split_whitespace()).run();
        ran.fails_with("qzx-login@qzx-lab");
        assert!(user.summary("night")["error"].is_string());
        user.assert_clean_night("night", 0);
    }
}

#[test]
fn a_merge_of_shards_of_which_one_is_broken() {
    for user in users() {
        user.triage("-o one --per-bucket 0", "")
            .run()
            .exits(NEW_BUGS);
        user.triage("-o two", r#"echo "error: no seat for $USER" >&2; exit 1"#)
            .run()
            .exits(1);
        let mut merge = user.command(SPVMIN);
        merge
            .arg("merge")
            .args(["one", "two"].map(|it| user.path(it)));
        merge
            .args(["-o", "all"])
            .run()
            .fails_with("a shard has failed");
        user.assert_clean_night("all", 1);
    }
}
