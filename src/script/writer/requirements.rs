//! What a script asks of a device, in Amber's names.

use crate::files::script::OWN_COMMENT;
use crate::reflect::{Data, Shader};
use crate::script::needs::Needs;
use crate::vulkan::CORE_FEATURES;

/// The features outside `VkPhysicalDeviceFeatures` that Amber knows, after what it calls their struct.
#[rustfmt::skip]
const STRUCTS: [(&str, &[&str]); 10] = [
    ("BufferDeviceAddressFeatures", &["bufferDeviceAddress"]),
    ("CooperativeMatrixFeaturesKHR", &["cooperativeMatrix"]),
    ("Float16Int8Features", &["shaderFloat16", "shaderInt8"]),
    ("ShaderSubgroupExtendedTypesFeatures", &["shaderSubgroupExtendedTypes"]),
    ("Storage16BitFeatures", &["storageBuffer16BitAccess", "uniformAndStorageBuffer16BitAccess", "storagePushConstant16", "storageInputOutput16"]),
    ("Storage8BitFeatures", &["storageBuffer8BitAccess", "uniformAndStorageBuffer8BitAccess", "storagePushConstant8"]),
    ("SubgroupSizeControl", &["subgroupSizeControl", "computeFullSubgroups"]),
    ("VariablePointerFeatures", &["variablePointers", "variablePointersStorageBuffer"]),
    ("VulkanMemoryModelFeatures", &["vulkanMemoryModel", "vulkanMemoryModelDeviceScope"]),
    ("ZeroInitializeWorkgroupMemoryFeatures", &["shaderZeroInitializeWorkgroupMemory"]),
];

/// Each after the middle of its `VK_SUBGROUP_FEATURE_..._BIT`.
const OPERATIONS: [(&str, &str); 8] = [
    ("BASIC", "basic"),
    ("VOTE", "vote"),
    ("ARITHMETIC", "arithmetic"),
    ("BALLOT", "ballot"),
    ("SHUFFLE", "shuffle"),
    ("SHUFFLE_RELATIVE", "shuffleRelative"),
    ("CLUSTERED", "clustered"),
    ("QUAD", "quad"),
];

/// The features that were on and are not needed are only for us, so that more devices run the test.
pub(super) fn text(needs: &Needs, data: &Data, stages: &[Shader]) -> String {
    let mut text = String::new();
    for extension in &needs.extensions {
        text += &format!("DEVICE_EXTENSION {extension}\n");
    }
    let mut ours = Vec::new();
    for feature in needs.features.union(&data.features) {
        match name_in_amber(feature) {
            Some(name) if needs.features.contains(feature) => {
                text += &format!("DEVICE_FEATURE {name}\n");
            }
            _ if feature
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_') =>
            {
                ours.push(feature.as_str());
            }
            _ => {}
        }
    }
    let mut has_subgroups = false;
    for property in &needs.properties {
        let is_it = |row: &&(&str, _)| *property == format!("VK_SUBGROUP_FEATURE_{}_BIT", row.0);
        if let Some((_, name)) = OPERATIONS.iter().find(is_it) {
            text += &format!("DEVICE_FEATURE SubgroupSupportedOperations.{name}\n");
            has_subgroups = true;
        } else if property.starts_with("shader") {
            text += &format!("DEVICE_PROPERTY FloatControlsProperties.{property}\n");
        }
    }
    if let (true, Some(shader)) = (has_subgroups, stages.last()) {
        text += &format!(
            "DEVICE_FEATURE SubgroupSupportedStages.{}\n",
            shader.stage.name()
        );
    }
    for names in ours.chunks(4) {
        text += &format!("{OWN_COMMENT} DEVICE_FEATURE {}\n", names.join(" "));
    }
    text
}

fn name_in_amber(feature: &str) -> Option<String> {
    if CORE_FEATURES.contains(&feature) {
        return Some(feature.into());
    }
    let (name, _) = STRUCTS.iter().find(|row| row.1.contains(&feature))?;
    Some(format!("{name}.{feature}"))
}
