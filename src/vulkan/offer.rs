//! What a physical device offers: its properties, extensions and features.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::ptr::null_mut;

use anyhow::{Context, Result};
use ash::vk::{self, SubgroupFeatureFlags as Subgroup};

use super::application::{Application, RECORDED_FEATURES, ROBUSTNESS, Unrecorded};
use super::features::Features;
use super::registry::{EXTENSIONS, features_in, first_of};
use crate::archive::numbers::chained;

/// The newest minor version of Vulkan that we ask for.
pub const NEWEST_MINOR: u32 = 3;

/// The property without which robust access cannot go with updating a buffer's descriptor after it is bound.
pub const ROBUST_AFTER_BIND: &str = "robustBufferAccessUpdateAfterBind";

#[derive(Default)]
pub struct Offer {
    pub handle: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    /// These are zero where the device does not have them.
    pub subgroups: vk::PhysicalDeviceSubgroupProperties<'static>,
    pub subgroup_sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
    pub mesh: vk::PhysicalDeviceMeshShaderPropertiesEXT<'static>,
    driver: vk::PhysicalDeviceDriverProperties<'static>,
    pub(super) features: Features,
    /// Its versions, the extensions that spvmin enables, and the properties that are flags, all by
    /// their names in the registry.
    names: BTreeSet<String>,
    /// The extensions that it has, and that are off only because an archive's application had them off.
    pub(super) unrecorded: Vec<&'static str>,
}

impl Offer {
    pub fn of(instance: &ash::Instance, handle: vk::PhysicalDevice) -> Result<Self> {
        // SAFETY: the handle is from this instance.
        let (properties, extensions) = unsafe {
            (
                instance.get_physical_device_properties(handle),
                instance.enumerate_device_extension_properties(handle),
            )
        };
        let mut offer = Self {
            handle,
            properties,
            ..Self::default()
        };
        let extensions = extensions.context("cannot list the extensions of a device")?;
        let names = extensions
            .iter()
            .map(|own| text(own.extension_name_as_c_str()));
        let offered = BTreeSet::from_iter(names);
        for &(_, sources, dependents) in EXTENSIONS {
            let name = first_of(sources);
            let is_needed =
                dependents.is_empty() || dependents.split(',').any(|other| offered.contains(other));
            if is_needed && offered.contains(name) {
                offer.names.insert(name.into());
            }
        }
        let versions = (0..=offer.minor()).map(|minor| format!("VK_VERSION_1_{minor}"));
        offer.names.extend(versions);
        if offer.minor() >= 1 {
            offer.ask_for_properties(instance);
            let mut features = Features::known(offer.minor(), |sources| offer.has_any(sources));
            // SAFETY: the chain has only structs that the device knows, each with room for its members.
            unsafe { instance.get_physical_device_features2(handle, &mut *features.chain()) };
            offer.features = features;
        }
        Ok(offer)
    }

    fn ask_for_properties(&mut self, instance: &ash::Instance) {
        let has_driver = self.has_any("VK_VERSION_1_2,VK_KHR_driver_properties");
        let has_floats = self.has_any("VK_VERSION_1_2,VK_KHR_shader_float_controls");
        let has_sizes = self.has_any("VK_VERSION_1_3,VK_EXT_subgroup_size_control");
        let has_mesh = self.has("VK_EXT_mesh_shader");
        let has_indexing = self.has_any("VK_VERSION_1_2,VK_EXT_descriptor_indexing");
        let mut indexing = vk::PhysicalDeviceDescriptorIndexingProperties::default();
        let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut self.subgroups);
        if has_driver {
            chain = chain.push_next(&mut self.driver);
        }
        if has_floats {
            chain = chain.push_next(&mut floats);
        }
        if has_indexing {
            chain = chain.push_next(&mut indexing);
        }
        if has_sizes {
            chain = chain.push_next(&mut self.subgroup_sizes);
        }
        if has_mesh {
            chain = chain.push_next(&mut self.mesh);
        }
        // SAFETY: the handle is from this instance, and only structs that the device knows are chained.
        unsafe { instance.get_physical_device_properties2(self.handle, &mut chain) };
        self.subgroups.p_next = null_mut();
        self.driver.p_next = null_mut();
        self.subgroup_sizes.p_next = null_mut();
        self.mesh.p_next = null_mut();

        self.names.extend(float_controls(&floats));
        if indexing.robust_buffer_access_update_after_bind != vk::FALSE {
            self.names.insert(ROBUST_AFTER_BIND.into());
        }
        for (flag, name) in SUBGROUP_OPERATIONS {
            if self.subgroups.supported_operations.contains(flag) {
                self.names.insert(format!("VK_SUBGROUP_FEATURE_{name}"));
            }
        }
    }

    /// The minor version of Vulkan that both the device and spvmin know.
    pub fn minor(&self) -> u32 {
        vk::api_version_minor(self.properties.api_version).min(NEWEST_MINOR)
    }

    /// Whether it has the version, extension, feature or property with this name in the registry.
    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name) || self.features.names().any(|own| own == name)
    }

    /// `names` have commas between them.
    pub fn has_any(&self, names: &str) -> bool {
        names.split(',').any(|name| self.has(name))
    }

    pub(super) fn extensions(&self) -> impl Iterator<Item = &'static str> {
        let known = EXTENSIONS.iter().map(|row| first_of(row.1));
        known.filter(|&name| self.names.contains(name))
    }

    /// For a member of one of the structs that Fossilize records.
    pub(super) fn has_in(&self, structure_type: u64, feature: &str) -> bool {
        let own = self.features.is_set_in(structure_type, feature);
        // Vulkan 1.3's own struct speaks for that of image robustness.
        own.unwrap_or_else(|| ROBUSTNESS.contains(&feature) && self.has(feature))
    }

    /// Takes out what the application has not asked for, and one of each pair that the valid usage of
    /// `VkDeviceCreateInfo` forbids.
    pub(super) fn keep_wanted(&mut self, application: &Application) {
        self.keep_recorded(application);
        if self.has("robustBufferAccess") && !self.has(ROBUST_AFTER_BIND) {
            self.withdraw(|name| name.ends_with("BufferUpdateAfterBind"));
        }
        if self.has("VK_KHR_fragment_shading_rate") {
            self.withdraw(|name| {
                name.starts_with("fragmentDensityMap") || name == "shadingRateImage"
            });
        }
        if self.has("deviceAddressCommands") {
            self.withdraw(|name| name == "accelerationStructureHostCommands");
        }
        const FRAGMENT_MASK: &str = "VK_AMD_shader_fragment_mask";
        if application.asks_for(chained::DESCRIPTOR_BUFFER_FEATURES, "descriptorBuffer") {
            self.withdraw(|name| name == FRAGMENT_MASK);
        } else if self.has(FRAGMENT_MASK) {
            self.withdraw(|name| name.starts_with("descriptorBuffer"));
        }
    }

    /// An extension goes with the last of its features, since some drivers look only at the former.
    fn keep_recorded(&mut self, application: &Application) {
        if !application.asks_for_robust_buffers() {
            self.withdraw(|name| name == "robustBufferAccess");
        }
        for (structure_type, extension, unrecorded) in RECORDED_FEATURES {
            if unrecorded == Unrecorded::On && !application.has_recorded_features() {
                continue;
            }
            let is_unwanted = |name: &str| !application.asks_for(structure_type, name);
            self.features.clear_in(structure_type, is_unwanted);
            for name in features_in(structure_type) {
                if ROBUSTNESS.contains(&name) && is_unwanted(name) {
                    self.withdraw(|other| other == name);
                }
            }
            if features_in(structure_type).all(is_unwanted) {
                self.features.remove(structure_type);
                if self.names.remove(extension) && unrecorded == Unrecorded::On {
                    self.unrecorded.push(extension);
                }
            }
        }
        // These two build on the shading rate.
        if !self.has("primitiveFragmentShadingRate") {
            self.withdraw(|name| name == "primitiveFragmentShadingRateMeshShader");
        }
        if self.has("VK_NV_fragment_shading_rate_enums") {
            self.names.insert("VK_KHR_fragment_shading_rate".into());
        }
    }

    /// Makes it as if the device lacked some extensions and features.
    fn withdraw(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        self.names.retain(|name| !is_unwanted(name));
        self.features.clear(is_unwanted);
    }

    pub fn name(&self) -> String {
        text(self.properties.device_name_as_c_str())
    }

    /// The driver's name and version. An old driver states only a number.
    pub fn driver(&self) -> String {
        let name = text(self.driver.driver_name_as_c_str());
        if name.is_empty() {
            return format!("driver version {:#x}", self.properties.driver_version);
        }
        format!("{name} {}", text(self.driver.driver_info_as_c_str()))
    }

    pub fn version(&self) -> String {
        let parts = [
            vk::api_version_major,
            vk::api_version_minor,
            vk::api_version_patch,
        ];
        parts
            .map(|part| part(self.properties.api_version).to_string())
            .join(".")
    }

    /// All that a bug report needs to name it.
    pub fn description(&self) -> String {
        format!(
            "{}, Vulkan {}, {}",
            self.name(),
            self.version(),
            self.driver()
        )
    }
}

const SUBGROUP_OPERATIONS: [(Subgroup, &str); 9] = [
    (Subgroup::BASIC, "BASIC_BIT"),
    (Subgroup::VOTE, "VOTE_BIT"),
    (Subgroup::ARITHMETIC, "ARITHMETIC_BIT"),
    (Subgroup::BALLOT, "BALLOT_BIT"),
    (Subgroup::SHUFFLE, "SHUFFLE_BIT"),
    (Subgroup::SHUFFLE_RELATIVE, "SHUFFLE_RELATIVE_BIT"),
    (Subgroup::CLUSTERED, "CLUSTERED_BIT"),
    (Subgroup::QUAD, "QUAD_BIT"),
    (Subgroup::PARTITIONED_NV, "PARTITIONED_BIT_NV"),
];

/// The names of those that are set.
fn float_controls(own: &vk::PhysicalDeviceFloatControlsProperties) -> Vec<String> {
    #[rustfmt::skip]
    let controls = [
        ("SignedZeroInfNanPreserve", [
            own.shader_signed_zero_inf_nan_preserve_float16,
            own.shader_signed_zero_inf_nan_preserve_float32,
            own.shader_signed_zero_inf_nan_preserve_float64,
        ]),
        ("DenormPreserve", [
            own.shader_denorm_preserve_float16, own.shader_denorm_preserve_float32, own.shader_denorm_preserve_float64,
        ]),
        ("DenormFlushToZero", [
            own.shader_denorm_flush_to_zero_float16, own.shader_denorm_flush_to_zero_float32, own.shader_denorm_flush_to_zero_float64,
        ]),
        ("RoundingModeRTE", [
            own.shader_rounding_mode_rte_float16, own.shader_rounding_mode_rte_float32, own.shader_rounding_mode_rte_float64,
        ]),
        ("RoundingModeRTZ", [
            own.shader_rounding_mode_rtz_float16, own.shader_rounding_mode_rtz_float32, own.shader_rounding_mode_rtz_float64,
        ]),
    ];
    let mut names = Vec::new();
    for (control, flags) in controls {
        for (bits, flag) in [16, 32, 64].into_iter().zip(flags) {
            if flag != vk::FALSE {
                names.push(format!("shader{control}Float{bits}"));
            }
        }
    }
    names
}

fn text<E>(name: Result<&CStr, E>) -> String {
    name.map(|name| name.to_string_lossy().into_owned())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const AFTER_BIND: [&str; 4] = [
        "descriptorBindingUniformBufferUpdateAfterBind",
        "descriptorBindingStorageBufferUpdateAfterBind",
        "descriptorBindingUniformTexelBufferUpdateAfterBind",
        "descriptorBindingStorageTexelBufferUpdateAfterBind",
    ];

    /// Those of the offered names that are not enabled.
    fn withdrawn<'a>(offered: &[&'a str], application: &Application) -> Vec<&'a str> {
        let mut offer = Offer::default();
        offer.names.extend(offered.iter().map(|&name| name.into()));
        offer.keep_wanted(application);
        Vec::from_iter(offered.iter().copied().filter(|name| !offer.has(name)))
    }

    #[test]
    fn robust_buffers_are_updated_after_binding_only_where_the_device_allows_it() {
        let robust = ["robustBufferAccess", "robustBufferAccess2"];
        let images = ["descriptorBindingStorageImageUpdateAfterBind"];
        let mut offered = [&robust[..], &AFTER_BIND, &images].concat();
        assert_eq!(withdrawn(&offered, &Application::spvmin(false)), robust);
        assert_eq!(withdrawn(&offered, &Application::spvmin(true)), AFTER_BIND);
        let recorded = Application {
            recorded: serde_json::json!({"physicalDeviceFeatures": {"pNext": [
                {"sType": chained::ROBUSTNESS_2_FEATURES, "robustBufferAccess2": 1},
            ]}}),
            ..Application::default()
        };
        assert_eq!(withdrawn(&offered, &recorded), AFTER_BIND);
        offered.push(ROBUST_AFTER_BIND);
        assert!(withdrawn(&offered, &Application::spvmin(true)).is_empty());
    }

    #[test]
    fn the_registry_has_each_recorded_struct_under_its_extension() {
        for (structure_type, extension, _) in RECORDED_FEATURES {
            let sources = super::super::registry::sources_of(structure_type);
            assert_eq!(sources.map(first_of), Some(extension));
            assert_ne!(features_in(structure_type).count(), 0, "{extension}");
        }
    }

    #[test]
    fn one_of_each_forbidden_pair_is_withdrawn() {
        for pair in [
            ["VK_KHR_fragment_shading_rate", "shadingRateImage"],
            ["VK_KHR_fragment_shading_rate", "fragmentDensityMap"],
            ["VK_AMD_shader_fragment_mask", "descriptorBuffer"],
            ["deviceAddressCommands", "accelerationStructureHostCommands"],
        ] {
            let application = Application::spvmin(false);
            assert_eq!(withdrawn(&pair, &application), [pair[1]]);
            assert!(withdrawn(&[pair[1]], &application).is_empty());
        }
    }
}
