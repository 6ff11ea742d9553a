//! Tables from the Vulkan registry. `scripts/vulkan_tables.py` writes them.

/// Names of Vulkan versions and extensions, with commas between. Any one of them will do.
pub type Sources = &'static str;

/// A feature or property that must be there, or none, and what brings it.
pub type Way = (&'static str, Sources);

/// The number of each SPIR-V capability, and the ways in which a device can have it.
pub const CAPABILITIES: &[(u32, &[Way])] = include!("capabilities.in");

pub const SPIRV_EXTENSIONS: &[(&str, Sources)] = include!("spirv_extensions.in");

/// The device extensions that a shader or a pipeline can need. Each has its number, its name followed
/// by those of its successors, and, if it is here only for their sake, those that depend on it.
pub const EXTENSIONS: &[(u64, Sources, Sources)] = include!("extensions.in");

/// The members of `VkPhysicalDeviceFeatures`.
pub const CORE_FEATURES: &[&str] = include!("core_features.in");

/// The other structs of features. Each has its `sType`, what brings it, the minor version from
/// which another struct speaks for it, and the names of its members.
pub const FEATURE_STRUCTS: &[(i32, Sources, Option<u32>, &str)] = include!("features.in");

/// The members of one of those structs.
pub fn features_in(structure_type: u64) -> impl Iterator<Item = &'static str> {
    let row = FEATURE_STRUCTS
        .iter()
        .find(|row| row.0 as u64 == structure_type);
    row.into_iter().flat_map(|row| row.3.split(' '))
}

/// What brings an enumerant that an extension has added: its value holds that extension's number.
/// `None` for the others, and for an extension that is not in the table.
pub fn sources_of(enumerant: u64) -> Option<Sources> {
    let number = enumerant.checked_sub(1_000_000_000)? / 1000 + 1;
    let row = EXTENSIONS.iter().find(|row| row.0 == number)?;
    Some(row.1)
}

/// The name of the extension itself, without its successors.
pub fn first_of(sources: Sources) -> &'static str {
    sources.split(',').next().unwrap_or(sources)
}
