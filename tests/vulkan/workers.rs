//! Reductions whose test is spvmin's own, on a driver with planted bugs.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Ran, Run, SPVMIN, Sandbox, project};
use crate::manifest;

/// The rest of a command line on which the mock driver crashes.
pub const COMPILE: &str = "--crash -- ./spvmin vulkan compile {}";

impl Sandbox {
    /// With `mock.c` built, and `./spvmin`.
    pub fn with_mock_driver() -> Self {
        let sandbox = Self::new();
        sandbox.build_mock("-O0");
        let driver = json!({"library_path": sandbox.path("mock.so"), "api_version": "1.3.0"});
        sandbox.write(
            "mock.json",
            json!({"file_format_version": "1.0.0", "ICD": driver}).to_string(),
        );
        std::os::unix::fs::symlink(SPVMIN, sandbox.path("spvmin")).unwrap();
        sandbox
    }

    fn build_mock(&self, level: &str) {
        let mut compiler = self.command("cc");
        compiler.args([level, "-shared", "-fPIC", "-o", "mock.so"]);
        compiler
            .arg(project("tests/vulkan/mock.c"))
            .arg("-ldl")
            .run()
            .succeeds();
    }

    /// The environment in which the mock is the driver, with this bug.
    pub fn mock_settings(&self, bug: &str) -> [(&'static str, String); 4] {
        let real: Value =
            serde_json::from_slice(&std::fs::read(manifest("icd.d", "lvp_icd")).unwrap()).unwrap();
        [
            (
                "VK_ICD_FILENAMES",
                self.path("mock.json").display().to_string(),
            ),
            (
                "REAL_DRIVER",
                real["ICD"]["library_path"].as_str().unwrap().into(),
            ),
            ("WORK", self.path("").display().to_string()),
            ("BUG", bug.into()),
        ]
    }

    pub fn on_mock(&self, bug: &str, program: &str, args: &str) -> Command {
        let mut command = self.on_lavapipe(program, args);
        command
            .envs(self.mock_settings(bug))
            .env_remove("MESA_SHADER_CACHE_DISABLE");
        command
    }

    pub fn with_bug(&self, bug: &str, args: &str) -> Ran {
        self.on_mock(bug, SPVMIN, args).run()
    }

    /// How many devices have been opened since this was last asked.
    fn take_openings(&self) -> u64 {
        let log = self.text("opened");
        assert!(log.lines().all(|line| line == "cache off: true"), "{log}");
        self.write("opened", "");
        log.lines().count() as u64
    }
}

#[test]
fn a_worker_keeps_the_device_and_gives_what_a_process_for_each_run_gives() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.script("wrapper", r#"exec "$SPVMIN" vulkan compile "$1""#);
    sandbox
        .with_bug(
            "kill",
            "in.spv -o plain.spv -j1 --json plain.json --crash -- ./wrapper",
        )
        .succeeds();
    let plain = sandbox.json("plain.json");
    assert_eq!(sandbox.take_openings(), plain["runs"]);

    sandbox
        .with_bug(
            "kill",
            &format!("in.spv -o kept.spv -j1 --json kept.json {COMPILE}"),
        )
        .succeeds()
        .never_says("warning");
    sandbox.assert_reduced("kept.spv");
    assert_eq!(sandbox.read("kept.spv"), sandbox.read("plain.spv"));
    assert_eq!(sandbox.json("kept.json")["signature"], plain["signature"]);
    sandbox.take_openings();

    // With no crash, only the checks need a fresh process.
    sandbox.write(
        "large.spv",
        crate::common::read("corpora/lighting.frag.spv"),
    );
    let args =
        "large.spv -o all.spv -j1 --json all.json --keep-op OpKill -- ./spvmin vulkan compile {}";
    sandbox.with_bug("none", args).succeeds();
    let runs = sandbox.json("all.json")["runs"].as_u64().unwrap();
    let openings = sandbox.take_openings();
    assert!(openings < runs, "{openings} devices for {runs} runs");
    sandbox.assert_no_temporary_files();
}

#[test]
fn a_silent_crash_in_a_worker_has_its_place_and_its_report_reproduces() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox
        .with_bug(
            "fault",
            &format!("in.spv -o out.spv --report bug {COMPILE}"),
        )
        .succeeds()
        .says("signature: SIGSEGV in mock.so!lower_discard\n");
    assert!(sandbox.has("bug/pipeline.foz"));
    sandbox
        .on_mock("fault", "bug/reproduce.sh", "")
        .run()
        .exits(139);
    sandbox
        .on_mock("none", "bug/reproduce.sh", "")
        .run()
        .succeeds();
}

#[test]
fn what_a_driver_remembers_decides_nothing() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox
        .with_bug("kill", &format!("in.spv -o right.spv -j1 {COMPILE}"))
        .succeeds();
    for bug in ["tired", "first", "closing"] {
        sandbox
            .with_bug(bug, &format!("in.spv -o {bug}.spv -j1 {COMPILE}"))
            .succeeds()
            .says("with a fresh process for each run");
        assert_eq!(
            sandbox.read(&format!("{bug}.spv")),
            sandbox.read("right.spv"),
            "{bug}"
        );
    }
}

#[test]
fn in_a_triage_a_tired_driver_blames_no_input() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.shell("mkdir in; cp in.spv in/kill.spv").succeeds();
    for number in 0..4 {
        let body = format!("layout(location = 0) out float x; void main() {{ x = {number}.0; }}");
        sandbox.glsl(&format!("{number}.frag"), &body);
        sandbox.shell(&format!("mv {number}.frag in")).succeeds();
    }
    sandbox
        .with_bug(
            "tired",
            &format!("triage in -o out -j1 --per-bucket 0 {COMPILE}"),
        )
        .exits(3)
        .says("sorted again")
        .says("4 passed, 1 failed, 0 timed out, 0 flaky");
}

#[test]
fn a_hang_costs_one_worker() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox
        .with_bug("kill", &format!("in.spv -o right.spv -j1 {COMPILE}"))
        .succeeds();
    // It is the first module after the input has been tested.
    sandbox.script(
        "hook",
        r#"cd "$WORK"; [ -e out.spv ] && [ ! -e hung ] || exit 0; echo $$ >hung; exec sleep 1000"#,
    );
    sandbox
        .with_bug(
            "kill",
            &format!("in.spv -o out.spv -j1 --json out.json {COMPILE}"),
        )
        .succeeds();
    assert!(sandbox.json("out.json")["timeouts"].as_u64().unwrap() >= 1);
    assert_eq!(sandbox.read("out.spv"), sandbox.read("right.spv"));
    crate::common::wait_until_ended(sandbox.text("hung").trim());
}

#[test]
fn a_journal_does_not_outlive_a_rebuilt_driver() {
    let sandbox = Sandbox::with_mock_driver();
    let reduce = || {
        sandbox
            .with_bug(
                "kill",
                &format!("in.spv -o out.spv -j1 --step-limit 4 {COMPILE}"),
            )
            .succeeds()
    };
    reduce();
    reduce().says("answers known");
    sandbox.build_mock("-O1");
    reduce()
        .says("the driver has changed")
        .never_says("answers known");
}

const WITH_LOOP: &str = "layout(binding = 0) buffer B { uint a[8], sum; };
    void main() { uint s = 0; for (int i = 0; i < 8; i++) s += a[i] * a[i]; sum = s; }";

#[test]
fn a_lost_device_is_reduced_to_a_shader_that_is_defined_and_ends() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.glsl("a.comp", WITH_LOOP);
    sandbox
        .with_bug(
            "loop",
            "a.comp -o out.spv --crash -- ./spvmin vulkan run {}",
        )
        .succeeds()
        .says("VK_ERROR_DEVICE_LOST");
    assert!(sandbox.disassemble("out.spv").contains("OpLoopMerge"));
    sandbox.run("interpret out.spv --max-steps 5000").succeeds();
}

#[test]
fn a_device_that_does_not_finish_a_defined_shader_has_a_wrong_result() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.glsl("a.comp", WITH_LOOP);
    sandbox.with_bug("endless", "vulkan check a.comp").exits(4);
    for (bug, signature) in [
        ("endless", "the device does not finish"),
        ("loop", "VK_ERROR_DEVICE_LOST"),
    ] {
        let args = format!("a.comp -o {bug}.spv --step-limit 8 --wrong-result");
        sandbox.with_bug(bug, &args).succeeds().says(signature);
        assert!(
            sandbox
                .disassemble(&format!("{bug}.spv"))
                .contains("OpLoopMerge")
        );
        assert!(sandbox.read(&format!("{bug}.spv")).len() < sandbox.read("a.comp").len());
    }
}

#[test]
fn another_program_with_the_same_words_gets_no_more_of_them() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "engine",
        r#"echo "$1 $2 $#" >>calls; ./kill.sh "$3" || exit 0; echo error: no >&2; exit 1"#,
    );
    sandbox
        .run("in.spv -o out.spv --report bug --crash -- ./engine vulkan compile {}")
        .succeeds();
    sandbox.assert_reduced("out.spv");
    assert!(
        sandbox
            .text("calls")
            .lines()
            .all(|line| line == "vulkan compile 3")
    );
}
