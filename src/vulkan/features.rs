//! What a physical device offers: its properties, extensions and features.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::ptr::null_mut;

use anyhow::{Context, Result};
use ash::vk;

/// Declares the feature structs, each with the condition on which a device knows it.
macro_rules! features {
    ($($field:ident: $ty:ident if $known:expr;)*) => {
        /// No struct is linked to another, except within [`Features::linked`].
        #[derive(Clone, Copy, Default)]
        pub struct Features {
            pub core: vk::PhysicalDeviceFeatures,
            $(pub $field: vk::$ty<'static>,)*
        }

        impl Features {
            /// Calls `call` with a chain of the structs that the device knows.
            pub fn linked<T>(&mut self, offer: &Offer, call: impl FnOnce(&mut vk::PhysicalDeviceFeatures2) -> T) -> T {
                let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.core);
                $(if Known::holds($known, offer) {
                    chain = chain.push_next(&mut self.$field);
                })*
                let result = call(&mut chain);
                self.core = chain.features;
                $(self.$field.p_next = null_mut();)*
                result
            }
        }

        const FEATURE_STRUCTS: &[Known] = &[$($known),*];
    };
}

#[derive(Clone, Copy)]
enum Known {
    /// From this minor version of Vulkan on.
    Since(u32),
    With(&'static str),
    /// With an extension that Vulkan 1.3 took in, whose own struct then speaks for it.
    Before13(&'static str),
}
use Known::*;

impl Known {
    fn holds(self, offer: &Offer) -> bool {
        match self {
            Since(minor) => offer.minor() >= minor,
            With(name) => offer.has(name),
            Before13(name) => offer.minor() < 3 && offer.has(name),
        }
    }
}

features! {
    v11: PhysicalDeviceVulkan11Features if Since(2);
    v12: PhysicalDeviceVulkan12Features if Since(2);
    v13: PhysicalDeviceVulkan13Features if Since(3);
    demote: PhysicalDeviceShaderDemoteToHelperInvocationFeatures if Before13("VK_EXT_shader_demote_to_helper_invocation");
    dot: PhysicalDeviceShaderIntegerDotProductFeatures if Before13("VK_KHR_shader_integer_dot_product");
    terminate: PhysicalDeviceShaderTerminateInvocationFeatures if Before13("VK_KHR_shader_terminate_invocation");
    acceleration: PhysicalDeviceAccelerationStructureFeaturesKHR if With("VK_KHR_acceleration_structure");
    atomic_float: PhysicalDeviceShaderAtomicFloatFeaturesEXT if With("VK_EXT_shader_atomic_float");
    atomic_float2: PhysicalDeviceShaderAtomicFloat2FeaturesEXT if With("VK_EXT_shader_atomic_float2");
    barycentric: PhysicalDeviceFragmentShaderBarycentricFeaturesKHR if With("VK_KHR_fragment_shader_barycentric");
    clock: PhysicalDeviceShaderClockFeaturesKHR if With("VK_KHR_shader_clock");
    cooperative: PhysicalDeviceCooperativeMatrixFeaturesKHR if With("VK_KHR_cooperative_matrix");
    derivatives: PhysicalDeviceComputeShaderDerivativesFeaturesNV if With("VK_NV_compute_shader_derivatives");
    expect: PhysicalDeviceShaderExpectAssumeFeaturesKHR if With("VK_KHR_shader_expect_assume");
    feedback: PhysicalDeviceTransformFeedbackFeaturesEXT if With("VK_EXT_transform_feedback");
    float_controls2: PhysicalDeviceShaderFloatControls2FeaturesKHR if With("VK_KHR_shader_float_controls2");
    image_int64: PhysicalDeviceShaderImageAtomicInt64FeaturesEXT if With("VK_EXT_shader_image_atomic_int64");
    interlock: PhysicalDeviceFragmentShaderInterlockFeaturesEXT if With("VK_EXT_fragment_shader_interlock");
    quad: PhysicalDeviceShaderQuadControlFeaturesKHR if With("VK_KHR_shader_quad_control");
    ray_query: PhysicalDeviceRayQueryFeaturesKHR if With("VK_KHR_ray_query");
    reconvergence: PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR if With("VK_KHR_shader_maximal_reconvergence");
    robustness2: PhysicalDeviceRobustness2FeaturesEXT if With("VK_EXT_robustness2");
    rotate: PhysicalDeviceShaderSubgroupRotateFeaturesKHR if With("VK_KHR_shader_subgroup_rotate");
    shading_rate: PhysicalDeviceFragmentShadingRateFeaturesKHR if With("VK_KHR_fragment_shading_rate");
    uniform_flow: PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR if With("VK_KHR_shader_subgroup_uniform_control_flow");
    workgroup_layout: PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR if With("VK_KHR_workgroup_memory_explicit_layout");
}

/// The newest minor version of Vulkan that we ask for.
pub const NEWEST_MINOR: u32 = 3;

pub struct Offer {
    pub handle: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub v11: vk::PhysicalDeviceVulkan11Properties<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Properties<'static>,
    pub features: Features,
    extensions: BTreeSet<String>,
}

impl Offer {
    pub fn of(instance: &ash::Instance, handle: vk::PhysicalDevice) -> Result<Self> {
        // SAFETY: the handle is from this instance, and only structs that the device knows are chained.
        unsafe {
            let extensions = instance.enumerate_device_extension_properties(handle);
            let extensions = extensions.context("cannot list the extensions of a device")?;
            let mut offer = Self {
                handle,
                properties: instance.get_physical_device_properties(handle),
                v11: Default::default(),
                v12: Default::default(),
                features: Features::default(),
                extensions: extensions
                    .iter()
                    .map(|extension| text(extension.extension_name_as_c_str()))
                    .collect(),
            };
            if offer.minor() >= 2 {
                let mut chain = vk::PhysicalDeviceProperties2::default()
                    .push_next(&mut offer.v11)
                    .push_next(&mut offer.v12);
                instance.get_physical_device_properties2(handle, &mut chain);
                (offer.v11.p_next, offer.v12.p_next) = (null_mut(), null_mut());
                let mut features = Features::default();
                features.linked(&offer, |chain| {
                    instance.get_physical_device_features2(handle, chain)
                });
                offer.features = features;
            }
            Ok(offer)
        }
    }

    /// The minor version of Vulkan that both the device and spvmin know.
    pub fn minor(&self) -> u32 {
        vk::api_version_minor(self.properties.api_version).min(NEWEST_MINOR)
    }

    pub fn has(&self, extension: &str) -> bool {
        self.extensions.contains(extension)
    }

    pub fn name(&self) -> String {
        text(self.properties.device_name_as_c_str())
    }

    /// The driver's name and version, which are empty before Vulkan 1.2.
    pub fn driver(&self) -> String {
        format!(
            "{} {}",
            text(self.v12.driver_name_as_c_str()),
            text(self.v12.driver_info_as_c_str())
        )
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

    /// The extensions that the feature structs belong to.
    pub fn feature_extensions() -> impl Iterator<Item = &'static str> {
        FEATURE_STRUCTS.iter().filter_map(|known| match *known {
            Since(_) => None,
            With(name) | Before13(name) => Some(name),
        })
    }
}

fn text<E>(name: Result<&CStr, E>) -> String {
    name.map(|name| name.to_string_lossy().into_owned())
        .unwrap_or_default()
}
