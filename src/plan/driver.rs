//! The device that a test runs on.

use serde::{Deserialize, Serialize};

use crate::interpret::DEFAULT_SUBGROUP_SIZE;
use crate::tools::{Digest, Settings};

/// As the process that has opened the device tells it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Driver {
    pub device_name: String,
    /// The device, its Vulkan version, and its driver's name and version.
    pub description: String,
    /// The operating system and the processor.
    pub system: String,
    pub subgroup_size: u32,
    /// The environment variables that steer it.
    pub settings: Settings,
    /// Changes when the driver is rebuilt, even if its version does not.
    pub build: Digest,
}

impl Driver {
    /// The size with which the interpreter does as the test does. A tool has no driver.
    pub fn subgroup_size_or_default(driver: Option<&Self>) -> u32 {
        driver.map_or(DEFAULT_SUBGROUP_SIZE, |driver| driver.subgroup_size)
    }
}
