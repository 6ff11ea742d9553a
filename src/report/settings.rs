//! The environment variables that a report may record.
//!
//! A job's key covers every variable that starts as a driver's do. But so does `AMD_LICENSE_KEY`, so
//! a report takes only those that are listed here by their whole names, and only with a value of the
//! kind that is expected.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::plan::is_packaged;
use crate::tools::Settings;

/// These hold numbers, or words that the driver has defined.
const SWITCHES: [&str; 56] = [
    "ACO_DEBUG",
    "AMD_DEBUG",
    "AMD_FORCE_FAMILY",
    "AMD_VULKAN_ICD",
    "ANV_ALWAYS_BINDLESS",
    "ANV_DEBUG",
    "ANV_ENABLE_PIPELINE_CACHE",
    "ANV_EXPERIMENTAL_NV_MESH_SHADER",
    "ANV_MESH_SHADER",
    "ANV_PRIMITIVE_REPLICATION_MAX_VIEWS",
    "ANV_QUEUE_OVERRIDE",
    "ANV_SPARSE",
    "GALLIUM_DRIVER",
    "GALLIUM_OVERRIDE_CPU_CAPS",
    "GALLIVM_DEBUG",
    "GALLIVM_PERF",
    "INTEL_DEBUG",
    "INTEL_NO_HW",
    "INTEL_SIMD_DEBUG",
    "IR3_SHADER_DEBUG",
    "LP_DEBUG",
    "LP_NATIVE_VECTOR_WIDTH",
    "LP_NO_RAST",
    "LP_NUM_THREADS",
    "LP_PERF",
    "MESA_DEBUG",
    "MESA_EXTENSION_OVERRIDE",
    "MESA_GLSL",
    "MESA_GLSL_VERSION_OVERRIDE",
    "MESA_GL_VERSION_OVERRIDE",
    "MESA_LOADER_DRIVER_OVERRIDE",
    "MESA_SPIRV_DEBUG",
    "MESA_SPIRV_FORCE_UNSTRUCTURED",
    "MESA_SPIRV_LOG_LEVEL",
    "MESA_VK_ABORT_ON_DEVICE_LOSS",
    "MESA_VK_DEVICE_SELECT",
    "MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE",
    "MESA_VK_VERSION_OVERRIDE",
    "NAK_DEBUG",
    "NIR_DEBUG",
    "NIR_SKIP",
    "NIR_VALIDATE",
    "NVK_DEBUG",
    "RADV_DEBUG",
    "RADV_FORCE_FAMILY",
    "RADV_FORCE_VRS",
    "RADV_PERFTEST",
    "RADV_TEX_ANISO",
    "TU_DEBUG",
    "VK_INSTANCE_LAYERS",
    "VK_LAYER_DISABLES",
    "VK_LAYER_ENABLES",
    "VK_LOADER_DEBUG",
    "VK_LOADER_DRIVERS_SELECT",
    "VK_LOADER_LAYERS_DISABLE",
    "VK_LOADER_LAYERS_ENABLE",
];

/// These hold paths, which are recorded only if they are the system's own.
const SEARCH_PATHS: [&str; 6] = [
    "ASAN_SYMBOLIZER_PATH",
    "VK_ADD_DRIVER_FILES",
    "VK_ADD_LAYER_PATH",
    "VK_DRIVER_FILES",
    "VK_ICD_FILENAMES",
    "VK_LAYER_PATH",
];

/// These hold options such as `abort_on_error=1:log_path=x`, of which the numbers are recorded.
const SANITIZERS: [&str; 3] = ["ASAN_OPTIONS", "MSAN_OPTIONS", "UBSAN_OPTIONS"];

static WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)^[\w,.:;!*~+ -]*$").unwrap());
static NUMERIC_OPTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[a-z_]+=(?:-?[0-9]+|true|false|yes|no)$").unwrap());

#[derive(Default)]
pub struct Recorded {
    pub settings: Settings,
    /// The names of those that are missing, in whole or in part.
    pub left_out: Vec<String>,
}

impl Recorded {
    pub fn of(all: &Settings) -> Self {
        let mut recorded = Self::default();
        for (name, value) in all {
            let fit = fit_part(name, &String::from_utf8_lossy(value)).map(String::into_bytes);
            if fit.as_ref() != Some(value) {
                recorded.left_out.push(name.clone());
            }
            if let Some(fit) = fit {
                recorded.settings.push((name.clone(), fit));
            }
        }
        recorded
    }
}

pub fn is_known(name: &str) -> bool {
    SWITCHES.contains(&name) || SEARCH_PATHS.contains(&name) || SANITIZERS.contains(&name)
}

/// Whether the path is the same for all who have installed the software.
pub fn is_public_path(path: &Path) -> bool {
    const LOCAL_FOLDERS: [&str; 2] = ["/usr/local/bin", "/usr/local/share/vulkan"];
    let goes_up = path.iter().any(|part| part == "..");
    let is_local = LOCAL_FOLDERS.iter().any(|it| path.starts_with(it));
    !goes_up && (is_packaged(path) || is_local)
}

fn fit_part(name: &str, value: &str) -> Option<String> {
    if SWITCHES.contains(&name) && WORDS.is_match(value) {
        return Some(value.into());
    }
    // Those of another machine are split in the same way, and at worst are left out.
    let mut paths = std::env::split_paths(value);
    if SEARCH_PATHS.contains(&name) && paths.all(|path| is_public_path(&path)) {
        return Some(value.into());
    }
    if !SANITIZERS.contains(&name) {
        return None;
    }
    let mut options = Vec::from_iter(value.split([':', ',', ' ']));
    if options.iter().all(|it| NUMERIC_OPTION.is_match(it)) {
        return Some(value.into());
    }
    options.retain(|it| NUMERIC_OPTION.is_match(it));
    (!options.is_empty()).then(|| options.join(":"))
}
