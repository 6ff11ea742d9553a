//! What an application tells a driver about itself. Drivers compile differently for some names,
//! and with some features. Fossilize records those features, and on replay turns on only the ones
//! that the application had.

use anyhow::Result;
use ash::vk;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::registry::features_in;
use crate::archive::numbers::chained;
use crate::archive::{Archive, Members, Tag};
use crate::reflect::{Data, Robustness};

/// The features that `--robust` turns on.
pub(super) const ROBUSTNESS: [&str; 5] = [
    "robustBufferAccess",
    "robustImageAccess",
    "robustBufferAccess2",
    "robustImageAccess2",
    "nullDescriptor",
];

/// Whether a struct's features are on where nothing is recorded, as for a lone module.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unrecorded {
    /// A shader or a pipeline can need them.
    On,
    Off,
}

/// The structs of features that Fossilize records, and the extension that brings each.
#[rustfmt::skip]
pub(super) const RECORDED_FEATURES: [(u64, &str, Unrecorded); 12] = [
    (chained::IMAGE_ROBUSTNESS_FEATURES, "VK_EXT_image_robustness", Unrecorded::Off),
    (chained::ROBUSTNESS_2_FEATURES, "VK_EXT_robustness2", Unrecorded::Off),
    (chained::SHADER_OBJECT_FEATURES, "VK_EXT_shader_object", Unrecorded::Off),
    (chained::PRIMITIVES_QUERY_FEATURES, "VK_EXT_primitives_generated_query", Unrecorded::Off),
    (chained::VIEW_OF_3D_FEATURES, "VK_EXT_image_2d_view_of_3d", Unrecorded::Off),
    (chained::SHADING_RATE_FEATURES, "VK_KHR_fragment_shading_rate", Unrecorded::On),
    (1_000_326_001, "VK_NV_fragment_shading_rate_enums", Unrecorded::On),
    (1_000_328_000, "VK_EXT_mesh_shader", Unrecorded::On),
    (1_000_202_000, "VK_NV_mesh_shader", Unrecorded::On),
    (chained::DESCRIPTOR_BUFFER_FEATURES, "VK_EXT_descriptor_buffer", Unrecorded::On),
    (1_000_068_001, "VK_EXT_pipeline_robustness", Unrecorded::On),
    (chained::MAINTENANCE_8_FEATURES, "VK_KHR_maintenance8", Unrecorded::On),
];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Application {
    /// As an archive records it.
    pub(super) recorded: Value,
    pub is_robust: bool,
    /// Those of [`ROBUSTNESS`] that are on even if it is not robust.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) guards: Vec<String>,
}

impl Application {
    pub fn spvmin(is_robust: bool) -> Self {
        Self {
            recorded: json!({"applicationInfo": {"applicationName": "spvmin"}}),
            is_robust,
            guards: Vec::new(),
        }
    }

    /// For a run. With real data, it has just the robust access that the interpreter relies on.
    pub fn of_run(is_robust: bool, data: Option<&Data>) -> Self {
        let Some(data) = data else {
            return Self::spvmin(is_robust);
        };
        let features = Robustness::of(is_robust, data).features();
        Self {
            guards: features.into_iter().map(String::from).collect(),
            ..Self::spvmin(false)
        }
    }

    /// The first one that the archive has recorded.
    pub fn of(archive: &Archive) -> Result<Self> {
        let mut application = Self::default();
        if let Some(key) = archive.keys_of(Tag::APPLICATION).next() {
            application.recorded = archive.entry(key)?.document()?.object().clone();
        }
        Ok(application)
    }

    fn features(&self) -> &Value {
        &self.recorded["physicalDeviceFeatures"]
    }

    /// Fossilize writes an empty object for an application that has not stated its features.
    pub(super) fn has_recorded_features(&self) -> bool {
        self.features().get("robustBufferAccess").is_some()
            || self.features().get("pNext").is_some()
    }

    pub(super) fn asks_for_robust_buffers(&self) -> bool {
        self.features().number("robustBufferAccess") != 0
            || self.guards.iter().any(|own| own == "robustBufferAccess")
            || self.asks_for(chained::ROBUSTNESS_2_FEATURES, "robustBufferAccess2")
    }

    /// For a member of one of the [`RECORDED_FEATURES`].
    pub(super) fn asks_for(&self, structure_type: u64, feature: &str) -> bool {
        if self.is_robust && ROBUSTNESS.contains(&feature)
            || self.guards.iter().any(|own| own == feature)
        {
            return true;
        }
        match self.features().chained(structure_type) {
            Some(own) => own.number(feature) != 0,
            None => self.has_recorded_features() && self.engine_implies(structure_type, feature),
        }
    }

    /// Proton's engines used some features before Fossilize recorded them, so `fossilize-replay`
    /// takes those as on where the struct is missing.
    fn engine_implies(&self, structure_type: u64, feature: &str) -> bool {
        let info = &self.recorded["applicationInfo"];
        let is_since = |major, minor, patch| {
            info.number("engineVersion") >= vk::make_api_version(0, major, minor, patch).into()
        };
        match (info["engineName"].as_str(), structure_type) {
            (Some("DXVK" | "vkd3d"), chained::ROBUSTNESS_2_FEATURES) => {
                feature == "nullDescriptor" || self.features().number("robustBufferAccess") != 0
            }
            (Some("vkd3d"), chained::SHADING_RATE_FEATURES) => true,
            (Some("vkd3d"), chained::MAINTENANCE_8_FEATURES) => is_since(2, 14, 1),
            (Some("DXVK"), chained::MAINTENANCE_8_FEATURES) => is_since(3, 0, 0),
            _ => false,
        }
    }
}

/// The application's entry for an archive that was built with these features. `has` gets the type of
/// a struct and one of its members.
pub(super) fn record(
    api_version: u32,
    has_robust_buffers: bool,
    has: impl Fn(u64, &str) -> bool,
) -> Value {
    let mut chain = Vec::new();
    for (structure_type, ..) in RECORDED_FEATURES {
        if features_in(structure_type).any(|name| has(structure_type, name)) {
            let mut own = json!({"sType": structure_type});
            for name in features_in(structure_type) {
                own.set(name, u32::from(has(structure_type, name)));
            }
            chain.push(own);
        }
    }
    let mut features = json!({"robustBufferAccess": u32::from(has_robust_buffers)});
    if !chain.is_empty() {
        features.set("pNext", chain);
    }
    json!({
        "applicationInfo": {
            "applicationName": "spvmin", "applicationVersion": 0, "engineVersion": 0, "apiVersion": api_version,
        },
        "physicalDeviceFeatures": features,
    })
}
