//! `spvmin capture`: from an application to its wrong dispatch.

use serde_json::json;

use crate::common::{Ran, Run, SPVMIN, Sandbox, project};

const RIGHT: &str = "after[id] = before[id] + STEP;";
/// The mock driver gets `bitfieldReverse` wrong. Only one invocation of the second step runs that.
const WRONG: &str = "after[id] = before[id] + STEP;
    if (id == 37 && before[id] == 0x5EC2E700 + 37 + STEP) after[id] = bitfieldReverse(before[id]);";

impl Sandbox {
    /// With `steps_app.c` built, and its shader, whose `main` starts on line 7.
    fn with_application(code: &str) -> Self {
        let sandbox = Self::with_mock_driver();
        let mut compiler = sandbox.command("cc");
        compiler.arg(project("tests/vulkan/steps_app.c"));
        compiler.args(["-o", "app", "-lvulkan"]).run().succeeds();
        sandbox.set_shader(code);
        sandbox
    }

    fn set_shader(&self, code: &str) {
        let text = format!(
            "#version 450
            layout(local_size_x = 16) in;
            layout(constant_id = 0) const uint STEP = 0;
            layout(binding = 0) buffer Before {{ uint before[]; }};
            layout(binding = 1) buffer After {{ uint after[]; }};
            void main() {{ uint id = gl_GlobalInvocationID.x;
            {code}\n}}"
        );
        self.glslang("step.comp", &text, &["-g"]);
    }

    fn capture(&self, bug: &str, args: &str) -> Ran {
        self.on_mock(bug, SPVMIN, &format!("capture {args}")).run()
    }

    /// The folder of the only bucket's report, and its signature.
    fn only_bucket(&self, folder: &str) -> (String, String) {
        let summary = self.json(&format!("{folder}/summary.json"));
        let [bucket] = &summary["buckets"].as_array().unwrap()[..] else {
            panic!("{summary}");
        };
        let report = bucket["reduced"]
            .as_str()
            .unwrap()
            .strip_suffix("/reduced.amber");
        (
            format!("{folder}/{}", report.unwrap()),
            bucket["signature"].as_str().unwrap().into(),
        )
    }
}

#[test]
fn the_wrong_dispatch_becomes_a_small_test_and_a_baseline() {
    let sandbox = Sandbox::with_application(WRONG);
    sandbox
        .capture("plain", "-o out -- ./app step.comp 3 4")
        .exits(3)
        .says("holds the application's shaders and data");
    let (report, signature) = sandbox.only_bucket("out");
    assert!(signature.ends_with("from OpBitReverse"), "{signature}");
    let summary = sandbox.json("out/summary.json");
    assert_eq!(
        summary["buckets"][0]["inputs"],
        json!(["dispatches/2.amber"])
    );
    assert!(
        sandbox
            .text(&format!("{report}/report.md"))
            .contains("step.comp:8")
    );

    let script = sandbox.text(&format!("{report}/reduced.amber"));
    assert!(
        script.starts_with("#!amber\n") && script.contains(" 1 1 1\n\n"),
        "{script}"
    );
    assert!(
        script.len() < 2500 && !script.contains("SPECIALIZE"),
        "{script}"
    );
    for script in [&format!("{report}/reduced.amber"), "out/dispatches/2.amber"] {
        let check = format!("vulkan check {script}");
        sandbox.on_mock("plain", SPVMIN, &check).run().exits(4);
        sandbox.on_mock("none", SPVMIN, &check).run().succeeds();
    }

    sandbox
        .capture("plain", "-o again --baseline out -- ./app step.comp 3 4")
        .succeeds();
    assert_eq!(
        sandbox.json("again/summary.json")["buckets"][0]["status"],
        "known"
    );
    sandbox
        .capture("none", "-o mended --baseline out -- ./app step.comp 3 4")
        .succeeds();
    assert_eq!(
        sandbox.json("mended/summary.json")["fixed"][0]["signature"],
        *signature
    );
    sandbox.assert_no_temporary_files();
}

#[test]
fn what_was_left_out_is_said_and_a_crash_loses_nothing() {
    let sandbox = Sandbox::with_application(RIGHT);
    sandbox
        .capture("none", "-o out -- ./app step.comp 12 300 abort")
        .succeeds()
        .says("SIGABRT, after 12 dispatches")
        .says("1 of 1 pipelines were judged")
        .says("dispatches like those that were judged");
    let summary = sandbox.json("out/summary.json");
    assert_eq!(
        summary["inputs"][0]["sampled_workgroups"],
        json!([256, 300])
    );
    assert_eq!(summary["inputs"][0]["compared"], 4096);
    let inputs = summary["inputs"].as_array().unwrap().len() as u64;
    assert_eq!(summary["capture"]["left_out"][0]["count"], 12 - inputs);
    sandbox
        .capture("none", "-o out")
        .succeeds()
        .says("after 12 dispatches");
}

#[test]
fn nothing_passes_unchecked() {
    let sandbox = Sandbox::with_application(RIGHT);
    std::fs::create_dir_all(sandbox.path("own/dispatches")).unwrap();
    sandbox.write("own/dispatches/notes", "");
    sandbox
        .capture("none", "-o own -- touch ran")
        .exits(1)
        .says("not from a capture");
    assert!(sandbox.has("own/dispatches/notes") && !sandbox.has("ran"));
    sandbox
        .capture("none", "-o a -- true")
        .exits(1)
        .says("opened no Vulkan device");
    sandbox
        .capture("none", "-o b -- ./app step.comp 0 1")
        .exits(1)
        .says("no compute dispatch");
    sandbox
        .capture("none", "-o c --max-steps 2 -- ./app step.comp 1 1")
        .exits(4)
        .says("not judged: 1 dispatch of");
    sandbox
        .capture("none", "-o d --disk-limit 1M -- ./app step.comp 4 5000")
        .exits(4)
        .says("no room on the disk");
}

#[test]
fn the_shaders_own_bug_is_a_bucket_with_its_line() {
    let sandbox = Sandbox::with_application(RIGHT);
    for (folder, code, kind, cause) in [
        (
            "race",
            "after[id] = before[id] + after[id ^ 1];",
            "a data race between OpLoad and OpStore",
            "OpBitwiseXor",
        ),
        (
            "index",
            "after[id] = before[id + STEP];",
            "an index out of range",
            "OpIAdd",
        ),
    ] {
        sandbox.set_shader(code);
        sandbox
            .capture("none", &format!("-o {folder} -- ./app step.comp 2 4"))
            .exits(3);
        let (report, signature) = sandbox.only_bucket(folder);
        assert!(
            signature.starts_with(&format!("undefined behaviour: {kind}")),
            "{signature}"
        );
        let page = sandbox.text(&format!("{report}/report.md"));
        assert!(
            page.contains("no driver is to blame") && page.contains("step.comp:7"),
            "{page}"
        );
        assert!(sandbox.read(&format!("{report}/reduced.spv")).len() < 800);
        assert!(
            sandbox
                .disassemble(&format!("{report}/reduced.spv"))
                .contains(cause)
        );
        sandbox
            .run(&format!("interpret {report}/reduced.amber"))
            .exits(5);
    }
    sandbox.set_shader(RIGHT);
    sandbox
        .capture("none", "-o mended --baseline race -- ./app step.comp 2 4")
        .succeeds()
        .says("fixed");
}

#[test]
fn a_scrubbed_report_has_none_of_the_data() {
    let sandbox = Sandbox::with_application("after[id] = bitfieldReverse(before[id]);");
    let renamed = sandbox
        .disassemble("step.comp")
        .replace("\"main\"", "\"zebra\"");
    sandbox.assemble("step.comp", &renamed);
    sandbox
        .capture(
            "plain",
            "-o out --scrub -- env ENTRY=zebra ./app step.comp 1 2",
        )
        .exits(3);
    let (report, _) = sandbox.only_bucket("out");
    // In binary, in hex and in decimal, but for the digits that differ from number to number.
    let marks: [&[u8]; 5] = [
        b"\xe7\xc2\x5e",
        b"5ec2e7",
        b"15898314",
        b"step.comp",
        b"zebra",
    ];
    let has_mark = |name: &str| {
        let bytes = sandbox.read(name);
        let found = |mark: &[u8]| {
            bytes
                .windows(mark.len())
                .any(|it| it.eq_ignore_ascii_case(mark))
        };
        marks.into_iter().filter(|mark| found(mark)).count()
    };
    assert_eq!(has_mark("out/dispatches/1.amber"), 3);
    for name in sandbox.list(&report) {
        assert_eq!(has_mark(&format!("{report}/{name}")), 0, "{name}");
    }
}

#[test]
fn a_result_that_only_the_application_got_is_no_pass() {
    let sandbox = Sandbox::with_application(WRONG);
    sandbox
        .capture("none", "-o out -- env BUG=plain ./app step.comp 2 4")
        .exits(3)
        .says("but a replay does not");
}
