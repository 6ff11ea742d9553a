//! The environment variables that matter to a test.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::sys;

/// Names a file in which one of spvmin's own commands says why it could not try. So that is known
/// even if a user's script has run the command, and has changed its exit status.
pub const EXCUSE_FILE: &str = "SPVMIN_EXCUSE_FILE";

/// The variables that choose or steer a driver or a sanitizer, by the start of their names.
const SETTINGS: [&str; 12] = [
    "VK_",
    "MESA_",
    "RADV_",
    "ACO_",
    "NIR_",
    "LP_",
    "ANV_",
    "INTEL_DEBUG",
    "AMD_",
    "ASAN_",
    "UBSAN_",
    "MSAN_",
];

/// What turns off the disk caches of Mesa, of Mesa before 22.1, of NVIDIA's driver and of AMDVLK.
/// A hit in one would skip the compiler that is under test.
const CACHE_SWITCHES: [(&str, &str); 4] = [
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("MESA_GLSL_CACHE_DISABLE", "true"),
    ("__GL_SHADER_DISK_CACHE", "0"),
    ("AMD_VK_USE_PIPELINE_CACHE", "false"),
];

/// Names and values, in the order of the names.
pub type Settings = Vec<(String, Vec<u8>)>;

/// The variables to set for a test. One that the user has set stays, since a bug may be in the cache.
pub fn cache_switches() -> impl Iterator<Item = (&'static str, &'static str)> {
    let all = CACHE_SWITCHES.into_iter();
    all.filter(|(name, _)| std::env::var_os(name).is_none())
}

/// Gives one run of a test its temporary folder and its time limit, and no cache.
pub fn set_for_test(command: &mut Command, temporary: &Path, limit: Option<Duration>) {
    command.envs(cache_switches());
    for variable in sys::TEMPORARY_VARIABLES {
        command.env(variable, temporary);
    }
    // For a test that starts work where spvmin cannot end it, as on another machine.
    match limit {
        Some(limit) => command.env("SPVMIN_TIMEOUT", limit.as_secs_f64().ceil().to_string()),
        None => command.env_remove("SPVMIN_TIMEOUT"),
    };
}

/// Those that this process has, and that may steer a driver or a sanitizer. They are for keys: some
/// may be private, so `report/settings.rs` picks those that can be shown.
pub fn driver_settings() -> Settings {
    let is_setting = |name: &String| {
        SETTINGS.iter().any(|start| name.starts_with(start))
            && !CACHE_SWITCHES.iter().any(|(switch, _)| name == switch)
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let named = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_encoded_bytes())));
    let mut settings: Vec<_> = named.filter(|(name, _)| is_setting(name)).collect();
    settings.sort();
    settings
}
