//! Loads Vulkan, chooses a device, and owns the objects that are made on it.

use std::cell::RefCell;
use std::ffi::CString;
use std::ops::Deref;

use anyhow::{Context, Result, bail, ensure};
use ash::ext::debug_utils;
use ash::khr::portability_enumeration;
use ash::vk;

use super::application::Application;
use super::messenger;
use super::offer::{NEWEST_MINOR, Offer};
use crate::archive::Members;

pub struct Loader {
    pub instance: ash::Instance,
    messenger: Option<(debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    /// Keeps the library loaded.
    _entry: ash::Entry,
}

fn load_library() -> Result<ash::Entry, ash::LoadingError> {
    // SAFETY: each is a Vulkan library, which its `Entry` keeps loaded.
    unsafe {
        ash::Entry::load().or_else(|error| {
            let mut others = crate::sys::other_vulkan_libraries().into_iter();
            others
                .find_map(|path| ash::Entry::load_from(path).ok())
                .ok_or(error)
        })
    }
}

impl Loader {
    pub fn load() -> Result<Self> {
        Self::load_for(&Application::spvmin(false))
    }

    fn load_for(application: &Application) -> Result<Self> {
        let entry =
            load_library().context("cannot load Vulkan; install its loader and a driver")?;
        // SAFETY: this takes no handle and no pointer.
        let known =
            unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
        // Without the first, the loader hides drivers such as MoltenVK.
        let mut extensions = vec![portability_enumeration::NAME, debug_utils::NAME];
        extensions.retain(|&name| {
            known
                .iter()
                .any(|own| own.extension_name_as_c_str() == Ok(name))
        });
        let pointers = Vec::from_iter(extensions.iter().map(|name| name.as_ptr()));

        let recorded = &application.recorded["applicationInfo"];
        let [name, engine] = ["applicationName", "engineName"].map(|member| {
            CString::new(recorded[member].as_str().unwrap_or_default()).unwrap_or_default()
        });
        let application = vk::ApplicationInfo::default()
            .application_name(&name)
            .application_version(recorded.number("applicationVersion") as u32)
            .engine_name(&engine)
            .engine_version(recorded.number("engineVersion") as u32)
            .api_version(vk::make_api_version(0, 1, NEWEST_MINOR, 0));
        let mut info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&pointers);
        if extensions.contains(&portability_enumeration::NAME) {
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }
        // SAFETY: `info` borrows all that it points to.
        let instance =
            unsafe { entry.create_instance(&info, None) }.context("no Vulkan driver starts")?;

        let mut messenger = None;
        if extensions.contains(&debug_utils::NAME) {
            let functions = debug_utils::Instance::new(&entry, &instance);
            // SAFETY: the extension is enabled, and the callback needs no data.
            let created =
                unsafe { functions.create_debug_utils_messenger(&messenger::create_info(), None) };
            messenger = Some((functions, created.context("cannot listen to the driver")?));
        }
        Ok(Self {
            instance,
            messenger,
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

    fn choose(&self, choice: &str) -> Result<Offer> {
        let mut offers = self.offers()?;
        let names = Vec::from_iter(offers.iter().map(|offer| [offer.name(), offer.driver()]));
        match index_of(choice, &names) {
            Some(index) => Ok(offers.swap_remove(index)),
            None => bail!("there is no device `{choice}`; `spvmin vulkan devices` lists them"),
        }
    }
}

/// The device with this number in the list, or else the first with this text, such as `4090`, in its
/// name or its driver's. A lone digit is never text, since nearly every driver's version has it.
fn index_of(choice: &str, names: &[[String; 2]]) -> Option<usize> {
    match choice.parse() {
        Ok(index) if index < names.len() => return Some(index),
        Ok(0..=9) => return None,
        _ => {}
    }
    let has_choice = |name: &String| name.to_lowercase().contains(&choice.to_lowercase());
    names.iter().position(|names| names.iter().any(has_choice))
}

impl Drop for Loader {
    fn drop(&mut self) {
        // SAFETY: a device owns its loader, so it is gone by now.
        unsafe {
            if let Some((functions, messenger)) = &self.messenger {
                functions.destroy_debug_utils_messenger(*messenger, None);
            }
            self.instance.destroy_instance(None);
        }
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
    /// Opens a device with every feature that pipelines can need, so that it is the same for any
    /// module. `offer` then says what has been enabled.
    pub fn open_for(choice: &str, application: &Application) -> Result<Self> {
        let loader = Loader::load_for(application)?;
        let mut offer = loader.choose(choice)?;
        ensure!(
            offer.minor() >= 1,
            "{} has Vulkan {}, and spvmin needs 1.1",
            offer.name(),
            offer.version()
        );
        let instance = &loader.instance;
        // SAFETY: the handle is from this instance.
        let families =
            unsafe { instance.get_physical_device_queue_family_properties(offer.handle) };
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

        offer.keep_wanted(application);
        let names = offer
            .extensions()
            .map(CString::new)
            .collect::<Result<Vec<_>, _>>()?;
        let names = Vec::from_iter(names.iter().map(|name| name.as_ptr()));
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names);
        info.p_next = offer.features.chain().cast();
        // SAFETY: all that `info` points to is alive, and it asks only for what the device offers.
        let raw = unsafe { loader.instance.create_device(offer.handle, &info, None) };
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

    /// Destroys all that it owns. None of it may be in use.
    pub fn destroy_objects(&self) {
        for destroy in self.owned.take().into_iter().rev() {
            destroy(&self.raw);
        }
    }

    /// All that it may give a shader.
    pub fn subgroup_sizes(&self) -> impl Iterator<Item = u32> {
        let sizes = &self.offer.subgroup_sizes;
        let range = sizes.min_subgroup_size..=sizes.max_subgroup_size.min(128);
        range.filter(|size| size.is_power_of_two())
    }

    pub fn subgroup_size(&self) -> u32 {
        self.offer.subgroups.subgroup_size.clamp(1, 128)
    }

    pub fn format(&self, format: vk::Format) -> vk::FormatProperties {
        let instance = &self.loader.instance;
        // SAFETY: the handle is from this instance.
        unsafe { instance.get_physical_device_format_properties(self.offer.handle, format) }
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
        self.destroy_objects();
        // SAFETY: all work was waited for when it was submitted, and all objects are destroyed.
        unsafe { self.raw.destroy_device(None) }
    }
}

#[cfg(test)]
mod tests {
    use super::index_of;

    #[test]
    fn a_number_is_a_place_in_the_list_or_else_part_of_a_name() {
        let names = [
            ["llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe Mesa 22.3.6"],
            ["NVIDIA GeForce RTX 4090", "NVIDIA 550.54"],
        ];
        let names = names.map(|pair| pair.map(String::from));
        let choices = ["0", "1", "4090", "550", "rtx", "MESA", "2", "3090"];
        assert_eq!(
            choices.map(|choice| index_of(choice, &names)),
            [
                Some(0),
                Some(1),
                Some(1),
                Some(1),
                Some(1),
                Some(0),
                None,
                None
            ]
        );
    }
}
