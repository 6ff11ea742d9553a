//! What an application tells a driver about itself. Drivers compile differently for some names,
//! and when robust access is on.

use anyhow::Result;
use serde_json::{Value, json};

use crate::archive::{Archive, Members, Tag};

/// The features that are on only if the application asks for them.
pub(super) const ROBUSTNESS: [&str; 5] = [
    "robustBufferAccess",
    "robustImageAccess",
    "robustBufferAccess2",
    "robustImageAccess2",
    "nullDescriptor",
];
const ROBUSTNESS_2_FEATURES: u64 = 1_000_286_000;
const IMAGE_ROBUSTNESS_FEATURES: u64 = 1_000_335_000;

#[derive(Default)]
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
    let [buffers, images, buffers_2, images_2, nulls] = ROBUSTNESS.map(|name| u32::from(has(name)));
    let mut features = json!({"robustBufferAccess": buffers});
    if buffers != 0 {
        let chain = json!([
            {"sType": IMAGE_ROBUSTNESS_FEATURES, "robustImageAccess": images},
            {
                "sType": ROBUSTNESS_2_FEATURES,
                "robustBufferAccess2": buffers_2, "robustImageAccess2": images_2, "nullDescriptor": nulls,
            },
        ]);
        features.set("pNext", chain);
    }
    json!({
        "applicationInfo": {
            "applicationName": "spvmin", "applicationVersion": 0, "engineVersion": 0, "apiVersion": api_version,
        },
        "physicalDeviceFeatures": features,
    })
}
