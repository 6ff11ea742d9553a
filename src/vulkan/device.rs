//! Loads Vulkan, chooses a device, and owns the objects that are made on it.

use std::cell::RefCell;
use std::ffi::CString;
use std::ops::Deref;

use anyhow::{Context, Result, bail, ensure};
use ash::vk;

use super::features::{NEWEST_MINOR, Offer};
use super::requirements;

pub struct Loader {
    pub instance: ash::Instance,
    /// Keeps the library loaded.
    _entry: ash::Entry,
}

impl Loader {
    pub fn load() -> Result<Self> {
        // SAFETY: this is the system's Vulkan loader, and `_entry` outlives every call into it.
        let entry = unsafe { ash::Entry::load() }
            .context("cannot load Vulkan; install its loader and a driver")?;
        // SAFETY: this takes no handle and no pointer.
        let known =
            unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
        let application = vk::ApplicationInfo::default().application_name(c"spvmin");
        let application = application.api_version(vk::make_api_version(0, 1, NEWEST_MINOR, 0));
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        // Without this, the loader hides drivers such as MoltenVK.
        let portability = ash::khr::portability_enumeration::NAME;
        let names = [portability.as_ptr()];
        if known
            .iter()
            .any(|extension| extension.extension_name_as_c_str() == Ok(portability))
        {
            info = info
                .flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR)
                .enabled_extension_names(&names);
        }
        // SAFETY: `info` borrows all that it points to.
        let instance =
            unsafe { entry.create_instance(&info, None) }.context("no Vulkan driver starts")?;
        Ok(Self {
            instance,
            _entry: entry,
        })
    }

    /// The devices, in the loader's order. There is at least one.
    pub fn offers(&self) -> Result<Vec<Offer>> {
        // SAFETY: the instance is alive.
        let handles = unsafe { self.instance.enumerate_physical_devices() }
            .context("cannot list the Vulkan devices")?;
        ensure!(
            !handles.is_empty(),
            "there is no Vulkan device; Mesa's lavapipe is one that needs no GPU"
        );
        handles
            .into_iter()
            .map(|handle| Offer::of(&self.instance, handle))
            .collect()
    }

    /// The device with this number, or the first with this text in its name or its driver's.
    fn choose(&self, choice: &str) -> Result<Offer> {
        let mut offers = self.offers()?;
        let matches = |offer: &Offer| {
            [offer.name(), offer.driver()]
                .iter()
                .any(|name| name.to_lowercase().contains(&choice.to_lowercase()))
        };
        match choice
            .parse()
            .ok()
            .or_else(|| offers.iter().position(matches))
        {
            Some(index) if index < offers.len() => Ok(offers.swap_remove(index)),
            _ => bail!("there is no device `{choice}`; `spvmin vulkan devices` lists them"),
        }
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        // SAFETY: a device owns its loader, so it is gone by now.
        unsafe { self.instance.destroy_instance(None) }
    }
}

type Destructor = Box<dyn FnOnce(&ash::Device)>;

pub struct Device {
    raw: ash::Device,
    pub offer: Offer,
    pub queue_family: u32,
    owned: RefCell<Vec<Destructor>>,
    pub loader: Loader,
}

impl Device {
    /// Opens a device with every feature that shaders can need, so that it is the same for any module.
    pub fn open(choice: &str, is_robust: bool) -> Result<Self> {
        let loader = Loader::load()?;
        let offer = loader.choose(choice)?;
        ensure!(
            offer.minor() >= 2,
            "{} has Vulkan {}, and spvmin needs 1.2",
            offer.name(),
            offer.version()
        );
        // SAFETY: the handle is from this instance.
        let families = unsafe {
            loader
                .instance
                .get_physical_device_queue_family_properties(offer.handle)
        };
        let with = |flags| {
            families
                .iter()
                .position(|family| family.queue_flags.contains(flags))
        };
        let family = with(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE)
            .or_else(|| with(vk::QueueFlags::COMPUTE));
        let queue_family = family
            .with_context(|| format!("{} has no queue that runs shaders", offer.name()))?
            as u32;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(queue_family)
            .queue_priorities(&[1.0])];

        let others = [
            "VK_KHR_deferred_host_operations",
            "VK_KHR_portability_subset",
        ];
        let wanted = Offer::feature_extensions()
            .chain(requirements::vulkan_extensions())
            .chain(others);
        let names = std::collections::BTreeSet::from_iter(wanted.filter(|name| offer.has(name)));
        let names: Vec<CString> = names
            .into_iter()
            .map(CString::new)
            .collect::<Result<_, _>>()?;
        let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();

        let mut features = offer.features;
        if !is_robust {
            features.core.robust_buffer_access = vk::FALSE;
            features.v13.robust_image_access = vk::FALSE;
            features.robustness2 = Default::default();
        }
        let raw = features.linked(&offer, |chain| {
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&names);
            // SAFETY: `info` borrows all that it points to, and asks only for what the device offers.
            unsafe {
                loader
                    .instance
                    .create_device(offer.handle, &info.push_next(chain), None)
            }
        });
        let raw = raw.with_context(|| format!("cannot open {}", offer.name()))?;
        Ok(Self {
            raw,
            offer,
            queue_family,
            owned: RefCell::default(),
            loader,
        })
    }

    /// Takes over a new object of this device, to destroy it with the device, the newest first.
    pub fn own<T: Copy + 'static>(
        &self,
        handle: T,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>),
    ) -> T {
        // SAFETY: this runs once, when the device is idle.
        self.owned.borrow_mut().push(Box::new(move |device| unsafe {
            destroy(device, handle, None)
        }));
        handle
    }

    pub fn subgroup_size(&self) -> u32 {
        self.offer.v11.subgroup_size.clamp(1, 128)
    }

    pub fn format(&self, format: vk::Format) -> vk::FormatProperties {
        // SAFETY: the handle is from this instance.
        unsafe {
            self.loader
                .instance
                .get_physical_device_format_properties(self.offer.handle, format)
        }
    }
}

impl Deref for Device {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.raw
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.owned
            .take()
            .into_iter()
            .rev()
            .for_each(|destroy| destroy(&self.raw));
        // SAFETY: all work was waited for when it was submitted, and all objects are destroyed.
        unsafe { self.raw.destroy_device(None) }
    }
}
