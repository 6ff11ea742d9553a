//! An archive is built as `fossilize-replay` builds it: with its features, and without some flags.

use serde_json::{Value, json};

use crate::common::{Run, SPVMIN, Sandbox};
use crate::foz::{APPLICATION, GRAPHICS, first};
use crate::manifest;

const PRIMITIVES_QUERY: u32 = 1_000_382_000;
const VIEW_OF_3D: u32 = 1_000_393_000;
const SHADING_RATE: u32 = 1_000_226_003;
const ROBUSTNESS_2: u32 = 1_000_286_000;

impl Sandbox {
    /// Writes `app.foz`, which is the scene of an application with this engine and these features.
    fn scene_of(&self, engine: &str, chain: Value) {
        let mut entries = self.entries("scene.foz");
        first(&mut entries, APPLICATION).edit(|info| {
            info["applicationInfo"]["engineName"] = engine.into();
            info["physicalDeviceFeatures"] = json!({"robustBufferAccess": 1, "pNext": chain});
        });
        self.write_archive("app.foz", &entries);
    }

    /// What the mock tells of how AMD's driver, which has all the features above, is opened.
    fn opening(&self, args: &str) -> String {
        let driver = std::fs::read(manifest("icd.d", "radeon_icd")).unwrap();
        let driver: Value = serde_json::from_slice(&driver).unwrap();
        let mut command = self.on_lavapipe(SPVMIN, &format!("vulkan compile {args}"));
        command.envs(self.mock_settings("telling"));
        command.env(
            "REAL_DRIVER",
            driver["ICD"]["library_path"].as_str().unwrap(),
        );
        command.env("RADV_FORCE_FAMILY", "navi21").run().succeeds();
        self.text("told")
    }
}

/// The first two features of a struct, if that is in the chain.
fn features(opening: &str, structure_type: u32) -> Option<&str> {
    let mut lines = opening.lines();
    lines.find_map(|line| line.strip_prefix(&format!("{structure_type} ")))
}

#[test]
fn exactly_the_recorded_features_are_on() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.scene();
    let lone = sandbox.opening("scene.frag --save saved.foz");
    assert_eq!(features(&lone, SHADING_RATE), Some("1 1"));
    assert_eq!(features(&lone, PRIMITIVES_QUERY), None);
    assert!(lone.contains("VK_KHR_fragment_shading_rate"));
    assert!(!lone.contains("VK_EXT_image_2d_view_of_3d"));
    assert_eq!(sandbox.opening("saved.foz"), lone);

    let chain = json!([
        {"sType": PRIMITIVES_QUERY, "primitivesGeneratedQuery": 1},
        {"sType": VIEW_OF_3D, "image2DViewOf3D": 1, "sampler2DViewOf3D": 0},
    ]);
    sandbox.scene_of("own", chain);
    let recorded = sandbox.opening("app.foz");
    assert_eq!(features(&recorded, PRIMITIVES_QUERY), Some("1 0"));
    assert_eq!(features(&recorded, VIEW_OF_3D), Some("1 0"));
    assert_eq!(features(&recorded, SHADING_RATE), None);
    assert_eq!(features(&recorded, ROBUSTNESS_2), None);
    assert!(!recorded.contains("VK_KHR_fragment_shading_rate"));
    assert!(recorded.contains("VK_EXT_image_2d_view_of_3d"));
    sandbox.vulkan("compile app.foz").succeeds();
}

#[test]
fn an_engine_of_proton_has_its_features_unless_the_archive_says_otherwise() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.scene();
    let refusal = json!([{"sType": ROBUSTNESS_2, "robustBufferAccess2": 0}]);
    for (engine, chain, robustness, shading_rate) in [
        ("DXVK", json!([]), Some("1 1"), None),
        ("vkd3d", json!([]), Some("1 1"), Some("1 1")),
        ("vkd3d", refusal, None, Some("1 1")),
    ] {
        sandbox.scene_of(engine, chain);
        let opening = sandbox.opening("app.foz");
        assert_eq!(features(&opening, ROBUSTNESS_2), robustness, "{engine}");
        assert_eq!(features(&opening, SHADING_RATE), shading_rate, "{engine}");
    }
}

#[test]
fn a_pipeline_that_needs_an_unrecorded_feature_is_skipped_with_that_cause() {
    let sandbox = Sandbox::new();
    let mut entries = sandbox.scene();
    let rate = json!({"sType": 1_000_226_001, "fragmentSize": {"width": 1, "height": 1}});
    first(&mut entries, GRAPHICS).edit(|pipeline| pipeline["pNext"] = json!([rate]));
    sandbox.write_archive("scene.foz", &entries);
    sandbox.scene_of("own", json!([]));
    let out = sandbox.on_radv("compile app.foz").exits(2).out();
    let cause = "off, as they were for the recorded application: VK_KHR_fragment_shading_rate";
    assert!(out.contains(cause), "{out}");
}

#[test]
fn flags_that_forbid_compiling_and_a_missing_base_do_not_stop_a_build() {
    let sandbox = Sandbox::new();
    let mut entries = sandbox.scene();
    let plain = first(&mut entries, GRAPHICS).clone();
    for flag in [0x40, 0x80, 0x100, 0x200, 0x4] {
        let mut flagged = plain.copy(flag);
        flagged.edit(|pipeline| {
            pipeline["flags"] = flag.into();
            if flag == 0x4 {
                pipeline["basePipelineHandle"] = "00000000000000ff".into();
            }
        });
        entries.push(flagged);
    }
    sandbox.write_archive("flagged.foz", &entries);
    let out = sandbox.vulkan("compile flagged.foz").succeeds().out();
    assert!(out.contains("built 6 of 6"), "{out}");
}
