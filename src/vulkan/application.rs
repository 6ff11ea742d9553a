//! What an application tells a driver about itself. Drivers compile differently for some names,
//! and when robust access is on.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::archive::numbers::chained;
use crate::archive::{Archive, Members, Tag};

/// The features that are on only if the application asks for them.
pub(super) const ROBUSTNESS: [&str; 5] = [
    "robustBufferAccess",
    "robustImageAccess",
    "robustBufferAccess2",
    "robustImageAccess2",
    "nullDescriptor",
];

/// The structs of features that `fossilize-replay` turns off unless the archive has recorded them.
#[rustfmt::skip]
const RECORDED_FEATURES: [(u64, &[&str]); 4] = [
    (chained::IMAGE_ROBUSTNESS_FEATURES, &["robustImageAccess"]),
    (chained::ROBUSTNESS_2_FEATURES, &["robustBufferAccess2", "robustImageAccess2", "nullDescriptor"]),
    (1_000_226_003, &["pipelineFragmentShadingRate", "primitiveFragmentShadingRate", "attachmentFragmentShadingRate"]),
    (1_000_328_000, &[
        "taskShader", "meshShader", "multiviewMeshShader", "primitiveFragmentShadingRateMeshShader", "meshShaderQueries",
    ]),
];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Application {
    /// As an archive records it.
    pub(super) recorded: Value,
    pub is_robust: bool,
}

impl Application {
    pub fn spvmin(is_robust: bool) -> Self {
        Self {
            recorded: json!({"applicationInfo": {"applicationName": "spvmin"}}),
            is_robust,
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

    pub(super) fn asks_for(&self, feature: &str) -> bool {
        let features = &self.recorded["physicalDeviceFeatures"];
        let mut structs = [features].into_iter().chain(features.list("pNext"));
        structs.any(|own| own.number(feature) != 0)
            || (self.is_robust && ROBUSTNESS.contains(&feature))
            || (feature == "robustBufferAccess" && self.asks_for("robustBufferAccess2"))
    }
}

/// The application's entry for an archive that was built with these features.
pub(super) fn record(api_version: u32, has: impl Fn(&str) -> bool) -> Value {
    let mut chain = Vec::new();
    for (structure_type, names) in RECORDED_FEATURES {
        if names.iter().any(|name| has(name)) {
            let mut own = json!({"sType": structure_type});
            for name in names {
                own.set(name, u32::from(has(name)));
            }
            chain.push(own);
        }
    }
    let mut features = json!({"robustBufferAccess": u32::from(has("robustBufferAccess"))});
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
