//! The device of a process that does tasks.

use std::env::consts::{ARCH, OS};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::plan::Driver;
use crate::sys;
use crate::tools::{digest_of_value, driver_settings, stamp};
use crate::vulkan::{Application, Device};

/// How a device is opened.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub(super) choice: String,
    pub(super) application: Application,
}

/// It stays open from one task to the next, as long as they open it alike.
#[derive(Default)]
pub struct HeldDevice(Option<(Opening, Device)>);

impl HeldDevice {
    pub(super) fn open(&mut self, opening: Opening) -> Result<&Device> {
        let held = match self.0.take().filter(|(earlier, _)| *earlier == opening) {
            Some(held) => held,
            None => {
                let device = Device::open_for(&opening.choice, &opening.application)?;
                (opening, device)
            }
        };
        Ok(&self.0.insert(held).1)
    }

    /// Robust access has no bearing on that, so a device that differs only in it stays open.
    pub(super) fn subgroup_size(&mut self, mut opening: Opening) -> Result<u32> {
        if let Some((earlier, _)) = &self.0 {
            opening.application.is_robust = earlier.application.is_robust;
        }
        Ok(self.open(opening)?.subgroup_size())
    }

    /// Opens it, and says what it is.
    pub fn describe(&mut self, opening: Opening) -> Result<Driver> {
        let device = self.open(opening)?;
        let libraries = sys::loaded_libraries();
        let stamps = Vec::from_iter(
            libraries
                .iter()
                .map(|path| Some(stamp(path)?.1.duration_since(std::time::UNIX_EPOCH).ok())),
        );
        Ok(Driver {
            device_name: device.offer.name(),
            description: device.offer.description(),
            system: format!("{OS} {ARCH}"),
            subgroup_size: device.subgroup_size(),
            settings: driver_settings(),
            build: digest_of_value(&(device.offer.properties.pipeline_cache_uuid, stamps)),
        })
    }

    /// Destroys what the last task has made on it.
    pub(super) fn tidy(&self) {
        if let Some((_, device)) = &self.0 {
            device.destroy_objects();
        }
    }

    pub(super) fn close(&mut self) {
        self.0 = None;
    }

    /// For a device that is still busy, which could be closed only by waiting for it.
    pub(super) fn abandon(&mut self) {
        std::mem::forget(self.0.take());
    }
}
