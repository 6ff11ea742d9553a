//! Fossilize archives: reading, writing, building, reducing and triage.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::common::{Ran, Run, SPVMIN, Sandbox, shared};
use crate::foz::{
    self, APPLICATION, COMPUTE, Entry, GRAPHICS, MODULE, RENDER_PASS, SET_LAYOUT, first,
};

fn recorded(name: &str) -> PathBuf {
    shared(&format!("pipelines/{name}.foz"))
}

impl Sandbox {
    /// One graphics pipeline, whose fragment shader discards only if constant 3 is 2.
    pub fn scene(&self) -> Vec<Entry> {
        self.glsl(
            "scene.vert",
            "layout(location = 0) in vec4 position; layout(location = 1) in vec2 uv;
            layout(location = 0) out vec2 a; layout(location = 1) out float b;
            layout(binding = 0) uniform Frame { mat4 secretMatrix; };
            void main() { a = uv; b = uv.x; gl_Position = secretMatrix * position; }",
        );
        self.glsl(
            "scene.frag",
            "layout(constant_id = 3) const int MODE = 0; layout(constant_id = 4) const float LIMIT = 0.5;
            layout(location = 0) in vec2 a; layout(location = 1) in float b; layout(location = 0) out vec4 color;
            layout(binding = 1) uniform sampler2D leaf;
            void main() { color = texture(leaf, a); if (MODE == 2 && b < LIMIT) discard; }",
        );
        self.vulkan(
            "compile scene.frag --with scene.vert --spec 3=2 --spec 4=0.25 --save scene.foz",
        )
        .succeeds();
        self.entries("scene.foz")
    }

    /// Forty copies of that pipeline with much state, of which one culls front faces.
    fn game(&self) {
        let mut entries = self.scene();
        first(&mut entries, APPLICATION).edit(|info| {
            info["applicationInfo"]["applicationName"] = "SecretGame".into();
            info["physicalDeviceFeatures"]["pNext"] = json!([
                {"sType": 1_000_335_000, "robustImageAccess": 1},
                {"sType": 1_000_328_000, "meshShader": 1},
            ]);
        });
        let plain = first(&mut entries, GRAPHICS);
        plain.edit(|pipeline| {
            pipeline["rasterizationState"]["frontFace"] = 1.into();
            pipeline["colorBlendState"]["attachments"][0]["blendEnable"] = 1.into();
            pipeline["dynamicState"]["dynamicState"] = json!([0, 1, 2, 4]);
            pipeline["fromTheFuture"] = json!({"kept": [1.5]});
        });
        let mut copies = Vec::from_iter((1..40).map(|hash| plain.copy(hash)));
        copies[24].edit(|pipeline| pipeline["rasterizationState"]["cullMode"] = 1.into());
        entries.extend(copies);
        self.write_archive("game.foz", &entries);
        self.script("culls", r#"grep -aq '"cullMode":1' "$1""#);
    }

    fn reduce_on_lavapipe(&self, args: &str) -> Ran {
        self.on_lavapipe(SPVMIN, args).env("SPVMIN", SPVMIN).run()
    }
}

#[test]
fn an_archive_is_copied_with_each_entry_intact() {
    let sandbox = Sandbox::new();
    let mut own = sandbox.scene();
    own.push(Entry {
        tag: 77,
        hash: 1,
        payload: b"not JSON".into(),
    });
    sandbox.write("own.foz", foz::compressed(&own));
    assert_copied(&sandbox, &sandbox.path("own.foz"));
}

#[test]
fn recorded_archives_of_public_modules_keep_every_entry() {
    let sandbox = Sandbox::new();
    for name in [
        "crash-a",
        "libraries",
        "mesh",
        "rt",
        "vkcube",
        "zink-glmark2",
    ] {
        assert_copied(&sandbox, &recorded(name));
    }
}

fn assert_copied(sandbox: &Sandbox, archive: &Path) {
    sandbox
        .spvmin("apply -o copy.foz")
        .arg(archive)
        .run()
        .succeeds();
    let mut entries = foz::parse(&std::fs::read(archive).unwrap());
    entries.sort();
    assert!(sandbox.entries("copy.foz") == entries, "{archive:?}");
}

#[test]
fn apply_takes_the_modules_out_or_edits_them_in_place() {
    let sandbox = Sandbox::new();
    sandbox.scene();
    let modules_in = |archive: &str| {
        sandbox
            .run(&format!("apply {archive} -o {archive}.d"))
            .succeeds();
        let names = sandbox.list(&format!("{archive}.d"));
        Vec::from_iter(
            names
                .iter()
                .map(|name| sandbox.read(&format!("{archive}.d/{name}"))),
        )
    };
    let modules = modules_in("scene.foz");
    assert_eq!(modules.len(), 2);
    assert!(
        modules.contains(&sandbox.read("scene.vert"))
            && modules.contains(&sandbox.read("scene.frag"))
    );

    sandbox
        .run("apply scene.foz --pass strip-debug -o bare.foz")
        .succeeds();
    sandbox
        .run("apply scene.vert --pass strip-debug -o bare.vert")
        .succeeds();
    assert!(modules_in("bare.foz").contains(&sandbox.read("bare.vert")));
    sandbox.vulkan("compile bare.foz").succeeds();
}

#[test]
fn a_file_that_is_no_one_archive_is_refused_and_a_cut_off_entry_is_left_out() {
    let sandbox = Sandbox::new();
    let entries = sandbox.scene();
    let whole = foz::compressed(&entries);
    let mut newer = whole.clone();
    newer[15] = 9;
    for (archive, cause) in [
        (newer, "version 9"),
        (whole.repeat(2), "another archive starts at byte"),
    ] {
        sandbox.write("bad.foz", archive);
        sandbox
            .run("bad.foz -o out.foz -- true")
            .fails_with(cause)
            .says("bad.foz");
        assert!(!sandbox.has("out.foz"));
    }

    for (written, zeros) in [(70, 0), (70, 4096), (30, 4096), (0, 4096)] {
        let cut = [&whole[..], &whole[16..16 + written], &vec![0; zeros]];
        sandbox.write("cut.foz", cut.concat());
        sandbox
            .vulkan("compile cut.foz")
            .succeeds()
            .says("the last entry is cut off");
    }
}

#[test]
fn what_cannot_be_built_is_named_and_the_rest_is_built() {
    let sandbox = Sandbox::new();
    let mut entries = sandbox.scene();
    let good = first(&mut entries, GRAPHICS).clone();
    let faults = [
        (
            "/layout",
            json!("00000000000000ff"),
            "lacks pipeline layout 00000000000000ff",
        ),
        ("/subpass", json!(3), "no subpass 3"),
        ("/stages/0/name", json!("other"), "no entry point `other`"),
        (
            "/multisampleState/rasterizationSamples",
            json!(64),
            "64 samples",
        ),
        (
            "/rasterizationState/cullMode",
            json!("back"),
            "`cullMode` is no integer",
        ),
        (
            "/dynamicState/dynamicState",
            json!([0, 1, 1_000_087_000]),
            "VK_NV_clip_space_w_scaling",
        ),
        (
            "/viewportState",
            json!({"pNext": [{"sType": 1_999_999_000}]}),
            "cannot give a driver the struct",
        ),
        (
            "/viewportState",
            json!({"libraries": ["0000000000000008"]}),
            "refers to itself",
        ),
    ];
    for (hash, (pointer, value, _)) in (1..).zip(&faults) {
        let mut bad = good.copy(hash);
        bad.edit(|pipeline| *pipeline.pointer_mut(pointer).unwrap() = value.clone());
        entries.push(bad);
    }
    sandbox.write_archive("mixed.foz", &entries);
    let out = sandbox
        .vulkan("compile mixed.foz")
        .exits(2)
        .says("8 of 9 pipelines")
        .out();
    for (hash, (.., cause)) in (1..).zip(faults) {
        let start = format!("skipped graphics pipeline {hash:016x}");
        assert!(
            out.lines()
                .any(|line| line.starts_with(&start) && line.contains(cause)),
            "{cause}: {out}"
        );
    }
    assert!(out.contains("built 1 of 9"));
}

#[test]
fn an_archive_of_many_pipelines_builds_without_misuse_of_vulkan() {
    let sandbox = Sandbox::new();
    sandbox.game();
    sandbox.vulkan("compile game.foz").succeeds();
}

#[test]
fn recorded_archives_of_public_modules_build_without_misuse_of_vulkan() {
    let sandbox = Sandbox::new();
    for name in ["crash-a", "libraries", "vkcube"] {
        sandbox
            .vulkan(&format!("compile '{}'", recorded(name).display()))
            .succeeds();
    }
}

#[test]
fn an_archive_ends_as_one_plain_pipeline_and_every_candidate_is_consistent() {
    let sandbox = Sandbox::new();
    sandbox.game();
    // The pipelines are in one file, and what they refer to in another.
    let (pipelines, others): (Vec<_>, Vec<_>) = sandbox
        .entries("game.foz")
        .into_iter()
        .partition(|entry| entry.tag == GRAPHICS);
    sandbox.write_archive("one.foz", &pipelines);
    sandbox.write_archive("two.foz", &others);
    sandbox.script(
        "test",
        r#"./culls "$1" || exit
        VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation "$SPVMIN" vulkan compile "$1" >>../builds 2>&1 || echo failed >>../builds
        "$SPVMIN" apply -o "$TMPDIR/modules" "$1" || exit
        for module in "$TMPDIR"/modules/*; do "$SCRIPTS/has-opcodes.sh" 252 "$module" && exit; done"#,
    );
    sandbox
        .reduce_on_lavapipe("one.foz --also two.foz -o small.foz --json s.json --scrub -- ./test")
        .succeeds()
        .says("no string had to stay");
    let builds = sandbox.text("../builds");
    assert!(
        builds.lines().all(|line| line.starts_with("built ")),
        "{builds}"
    );

    let [pipeline] = &sandbox.objects("small.foz", GRAPHICS)[..] else {
        panic!("one pipeline is enough")
    };
    assert_eq!(pipeline["rasterizationState"]["cullMode"], 1);
    assert_eq!(pipeline["rasterizationState"]["frontFace"], 0);
    assert_eq!(pipeline["dynamicState"]["dynamicState"], json!([0, 1]));
    assert_eq!(pipeline["vertexInputState"]["attributes"], json!([]));
    assert_eq!(pipeline["fromTheFuture"], json!({"kept": [1.5]}));
    assert!(pipeline["stages"][1].get("specializationInfo").is_none());
    assert!(sandbox.objects("small.foz", SET_LAYOUT).is_empty());
    assert_eq!(
        sandbox.objects("small.foz", RENDER_PASS)[0]["attachments"],
        json!([])
    );
    let payloads = Vec::from_iter(
        sandbox
            .entries("small.foz")
            .into_iter()
            .flat_map(|entry| entry.payload),
    );
    assert!(!String::from_utf8_lossy(&payloads).contains("Secret"));
    assert!(sandbox.json("s.json")["output_bytes"].as_u64().unwrap() < 400);
    assert!(!sandbox.has("small.foz.journal"));
}

#[test]
fn a_stopped_reduction_in_place_carries_on_to_the_same_archive() {
    let sandbox = Sandbox::new();
    sandbox.game();
    sandbox
        .run("game.foz -o straight.foz --report report -- ./culls")
        .succeeds();
    let [pipeline] = &sandbox.objects("straight.foz", GRAPHICS)[..] else {
        panic!("one pipeline is enough")
    };
    assert_eq!(pipeline["stages"].as_array().unwrap().len(), 1);
    let application = sandbox.objects("straight.foz", APPLICATION).remove(0);
    let features = &application["physicalDeviceFeatures"]["pNext"];
    assert_eq!(
        *features,
        json!([{"sType": 1_000_328_000, "meshShader": 1}])
    );
    assert_eq!(
        sandbox.read("report/reduced.foz"),
        sandbox.read("straight.foz")
    );
    assert!(sandbox.text("report/report.md").contains(r#""cullMode":1"#));
    sandbox.shell("report/reproduce.sh").succeeds();
    sandbox.shell("report/reproduce.sh scene.foz").exits(1);

    let original = sandbox.read("game.foz");
    for limit in [3, 12] {
        sandbox
            .run(&format!(
                "game.foz -o game.foz --step-limit {limit} -- ./culls"
            ))
            .succeeds()
            .says("stopped early");
        assert!(sandbox.objects("game.foz", GRAPHICS).len() < 40);
    }
    sandbox
        .run("game.foz -o game.foz -- ./culls")
        .succeeds()
        .says("carrying on");
    assert_eq!(sandbox.read("game.foz"), sandbox.read("straight.foz"));
    assert_eq!(sandbox.read("game.foz.orig"), original);
}

#[test]
fn libraries_of_public_modules_are_merged_into_a_pipeline_that_still_builds() {
    let path = recorded("libraries");
    let sandbox = Sandbox::new();
    sandbox.write_archive("in.foz", &foz::parse(&std::fs::read(path).unwrap()));
    // One of the linked pipelines has this hash.
    let args = "in.foz -o out.foz --pass remove-pipelines --pass remove-libraries -- grep -q 402b2a8f0ce25f7b";
    sandbox.run(args).succeeds();
    let [pipeline] = &sandbox.objects("out.foz", GRAPHICS)[..] else {
        panic!("a library is left")
    };
    assert_eq!(pipeline["stages"].as_array().unwrap().len(), 2);
    sandbox.vulkan("compile out.foz").succeeds();
}

#[test]
fn triage_takes_each_pipeline_as_an_input() {
    let sandbox = Sandbox::new();
    sandbox.game();
    sandbox.glsl("idle.comp", "void main() {}");
    sandbox
        .vulkan("compile idle.comp --save idle.foz")
        .succeeds();
    let mut entries = sandbox.entries("game.foz");
    entries.retain(|entry| entry.tag != GRAPHICS || (23..27).contains(&entry.hash));
    entries.extend(sandbox.entries("idle.foz"));
    let (modules, others): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| entry.tag == MODULE);
    std::fs::create_dir(sandbox.path("night")).unwrap();
    sandbox.write_archive("night/game.foz", &others);
    sandbox.write_archive("night/earlier.foz", &modules);
    sandbox.script(
        "tool",
        r#"case $1 in *.foz) ! ./culls "$1" || { echo "error: cannot cull in main" >&2; exit 1; } esac"#,
    );
    sandbox.run("triage night -o out -- ./tool {}").exits(3);

    let summary = sandbox.json("out/summary.json");
    assert_eq!(summary["inputs"].as_array().unwrap().len(), 5);
    assert_eq!(summary["buckets"].as_array().unwrap().len(), 1);
    let bucket = &summary["buckets"][0];
    assert_eq!(bucket["inputs"], json!(["game.foz#0000000000000019"]));
    let reduced = format!("out/{}", bucket["reduced"].as_str().unwrap());
    assert_eq!(sandbox.objects(&reduced, MODULE).len(), 1);
    assert!(sandbox.objects(&reduced, COMPUTE).is_empty());
    sandbox.vulkan(&format!("compile {reduced}")).succeeds();

    sandbox
        .run("triage night -o next --baseline out -- ./tool {}")
        .succeeds();
    assert_eq!(
        sandbox.json("next/summary.json")["buckets"][0]["status"],
        "known"
    );
}

#[test]
fn a_report_on_a_lone_module_holds_its_pipeline_and_names_the_driver() {
    let sandbox = Sandbox::new();
    sandbox.scene();
    let args = format!(
        "scene.frag -o small.spv --step-limit 5 --report report -- {SPVMIN} vulkan compile {{}} --with scene.vert"
    );
    sandbox.reduce_on_lavapipe(&args);
    let page = sandbox.text("report/report.md");
    assert!(
        page.contains("The device was:\n\n```text\nllvmpipe") && page.contains("Mesa 2"),
        "{page}"
    );
    assert_eq!(sandbox.objects("report/pipeline.foz", MODULE).len(), 2);
    sandbox.vulkan("compile report/pipeline.foz").succeeds();

    // The other stage is not scrubbed.
    sandbox.reduce_on_lavapipe(&format!("--scrub {args}"));
    assert!(sandbox.has("report/reduced.spv") && !sandbox.has("report/pipeline.foz"));
}

#[test]
fn the_application_gets_the_candidate_under_the_dumped_name() {
    let sandbox = Sandbox::new();
    let script = r#""$SCRIPTS/in-application.sh""#;
    sandbox.script("game", r#"[ "$*" = "-x a b" ] && cmp in.spv "${MESA_SPIRV_READ_PATH:-$VKD3D_SHADER_OVERRIDE}/$NAME" && exit 7"#);
    for (replacer, name) in [("mesa", "0x1f2e.frag"), ("vkd3d", "0123456789abcdef.spv")] {
        sandbox
            .shell(&format!(
                "NAME={name} {script} {replacer} dump/{name} ./game -x 'a b' in.spv"
            ))
            .exits(7);
        sandbox
            .shell(&format!("{script} {replacer} in.spv ./game in.spv"))
            .exits(2)
            .says("not a name");
    }
}
