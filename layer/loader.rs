//! The layer's side of the loader's protocol: it joins the chain of each instance and each device.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::{transmute, transmute_copy, zeroed};
use std::sync::{Arc, Mutex};

use crate::commands::{Commands, Sampling};
use crate::device::{Device, State, key_of};
use crate::driver::Driver;
use crate::hooks;
use crate::journal::Journal;
use crate::json::{Object, object};
use crate::staging::Staging;
use crate::vk::{self, Allocator, Dispatchable, Function, GetProcAddr, Status};

/// The tables of `src/vulkan/registry/`.
const CORE_FEATURES: &[&str] = include!("../src/vulkan/registry/core_features.in");
const FEATURE_STRUCTS: &[(i32, &str, Option<u32>, &str)] =
    include!("../src/vulkan/registry/features.in");

/// `VkNegotiateLayerInterface`.
#[repr(C)]
pub struct Negotiation {
    header: vk::Base,
    version: u32,
    get_instance_proc_addr: Option<GetProcAddr>,
    get_device_proc_addr: Option<GetProcAddr>,
    get_physical_device_proc_addr: Option<GetProcAddr>,
}

/// The start of `VkLayerInstanceCreateInfo` and of `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct LayerInfo {
    header: vk::Base,
    /// It is 0 if there is a link.
    function: u32,
    link: *const Link,
}

/// `VkLayerInstanceLink` or `VkLayerDeviceLink`.
#[repr(C)]
struct Link {
    next: *const Link,
    get_instance_proc_addr: GetProcAddr,
    /// Only in a device's link.
    get_device_proc_addr: Option<GetProcAddr>,
}

type Destroy = unsafe extern "system" fn(Dispatchable, Allocator);
type Query = unsafe extern "system" fn(Dispatchable, *mut c_void);

/// The next layer's commands. They are looked up while the instance is created: later, the loader
/// answers with those of the first layer, which would then be called twice.
#[derive(Clone, Copy)]
struct Instance {
    handle: Dispatchable,
    get_proc_addr: GetProcAddr,
    destroy: Option<Destroy>,
    get_properties: Option<Query>,
    get_properties2: Option<Query>,
    get_memory_properties: Option<Query>,
}

static INSTANCES: Mutex<BTreeMap<usize, Instance>> = Mutex::new(BTreeMap::new());

impl Instance {
    unsafe fn of(object: Dispatchable) -> Option<Self> {
        INSTANCES.lock().unwrap().get(&key_of(object)).copied()
    }
}

/// `F` is the type of a pointer to the command.
unsafe fn command<F>(get: GetProcAddr, instance: Dispatchable, name: &CStr) -> Option<F> {
    get(instance, name.as_ptr()).map(|it| transmute_copy(&it))
}

#[unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion")]
unsafe extern "system" fn negotiate(offer: &mut Negotiation) -> Status {
    if offer.version < 2 {
        return vk::INITIALIZATION_FAILED;
    }
    offer.version = 2;
    offer.get_instance_proc_addr = Some(get_instance_proc_addr);
    offer.get_device_proc_addr = Some(get_device_proc_addr);
    offer.get_physical_device_proc_addr = None;
    vk::SUCCESS
}

unsafe extern "system" fn get_instance_proc_addr(
    instance: Dispatchable,
    name: *const c_char,
) -> Function {
    let own = match CStr::from_ptr(name).to_bytes() {
        b"vkGetInstanceProcAddr" => get_instance_proc_addr as *const (),
        b"vkGetDeviceProcAddr" => get_device_proc_addr as *const (),
        b"vkCreateInstance" => create_instance as *const (),
        b"vkDestroyInstance" => destroy_instance as *const (),
        b"vkCreateDevice" => create_device as *const (),
        _ if instance == 0 => return None,
        _ => return (Instance::of(instance)?.get_proc_addr)(instance, name),
    };
    transmute::<*const (), Function>(own)
}

unsafe extern "system" fn get_device_proc_addr(
    device: Dispatchable,
    name: *const c_char,
) -> Function {
    let next = (Device::of(device).driver.get_proc_addr)(device, name)?;
    let own = match CStr::from_ptr(name).to_str().unwrap_or_default() {
        "vkGetDeviceProcAddr" => Some(get_device_proc_addr as *const ()),
        name => hooks::named(name),
    };
    own.map_or(Some(next), |own| transmute::<*const (), Function>(own))
}

/// Takes this layer's link from the chain, which leaves the next layer's first.
unsafe fn take_link<'a>(first: vk::Next, s_type: u32) -> Option<&'a Link> {
    let infos = vk::chain(first).filter(|link| link.0 == s_type);
    let mut infos = infos.map(|link| link.1.cast::<LayerInfo>().cast_mut());
    let info = infos.find(|&info| (*info).function == 0)?;
    let link = (*info).link.as_ref()?;
    (&raw mut (*info).link).write_volatile(link.next);
    Some(link)
}

type Create<Info> = unsafe extern "system" fn(&Info, Allocator, *mut Dispatchable) -> Status;

unsafe extern "system" fn create_instance(
    info: &vk::InstanceCreateInfo,
    allocator: Allocator,
    out: *mut Dispatchable,
) -> Status {
    let Some(link) = take_link(info.p_next, vk::LOADER_INSTANCE_INFO) else {
        return vk::INITIALIZATION_FAILED;
    };
    let get = link.get_instance_proc_addr;
    let mut properties2 = c"vkGetPhysicalDeviceProperties2";
    let Some(create) = command::<Create<_>>(get, 0, c"vkCreateInstance") else {
        return vk::INITIALIZATION_FAILED;
    };
    let mut extensions = vk::list(
        info.pp_enabled_extension_names,
        info.enabled_extension_count,
    )
    .to_vec();
    let mut application = (info.p_application_info.as_ref().copied()).unwrap_or(zeroed());
    // Only Vulkan 1.1 tells the size of a subgroup. The loader, which goes by the application's own
    // version, passes that question on only for the extension.
    if application.api_version < vk::VERSION_1_1 {
        application.api_version = vk::VERSION_1_1;
        let name = c"VK_KHR_get_physical_device_properties2";
        extensions.retain(|&own| CStr::from_ptr(own) != name);
        extensions.push(name.as_ptr());
        properties2 = c"vkGetPhysicalDeviceProperties2KHR";
    }
    let info = vk::InstanceCreateInfo {
        p_application_info: &application,
        enabled_extension_count: extensions.len() as u32,
        pp_enabled_extension_names: extensions.as_ptr(),
        ..*info
    };
    let status = create(&info, allocator, out);
    if status == vk::SUCCESS {
        let instance = Instance {
            handle: *out,
            get_proc_addr: get,
            destroy: command(get, *out, c"vkDestroyInstance"),
            get_properties: command(get, *out, c"vkGetPhysicalDeviceProperties"),
            get_properties2: command(get, *out, properties2),
            get_memory_properties: command(get, *out, c"vkGetPhysicalDeviceMemoryProperties"),
        };
        INSTANCES.lock().unwrap().insert(key_of(*out), instance);
    }
    status
}

unsafe extern "system" fn destroy_instance(handle: Dispatchable, allocator: Allocator) {
    let instance = INSTANCES.lock().unwrap().remove(&key_of(handle));
    if let Some(destroy) = instance.and_then(|it| it.destroy) {
        destroy(handle, allocator);
    }
}

unsafe extern "system" fn create_device(
    gpu: Dispatchable,
    info: &vk::DeviceCreateInfo,
    allocator: Allocator,
    out: *mut Dispatchable,
) -> Status {
    type CreateDevice = unsafe extern "system" fn(
        Dispatchable,
        &vk::DeviceCreateInfo,
        Allocator,
        *mut Dispatchable,
    ) -> Status;
    let link = take_link(info.p_next, vk::LOADER_DEVICE_INFO);
    let get_proc_addr = link.and_then(|link| link.get_device_proc_addr);
    let instance = Instance::of(gpu);
    let create = instance
        .and_then(|it| command::<CreateDevice>(it.get_proc_addr, it.handle, c"vkCreateDevice"));
    let (Some(get_proc_addr), Some(instance), Some(create)) = (get_proc_addr, instance, create)
    else {
        return vk::INITIALIZATION_FAILED;
    };
    let status = create(gpu, info, allocator, out);
    if status != vk::SUCCESS {
        return status;
    }
    let driver = Arc::new(Driver::new(*out, get_proc_addr));
    let features = enabled_features(info);
    let description = describe(&instance, gpu).with("features", &features);
    let (journal, sampling) = match open_recording(description) {
        Ok(opened) => opened,
        // To go on unrecorded would look like a program that has dispatched less than it has.
        Err(error) => {
            eprintln!("spvmin: the capture layer cannot write its recording: {error}");
            (driver.DestroyDevice)(*out, allocator);
            return vk::INITIALIZATION_FAILED;
        }
    };
    let staging = Staging::new(driver.clone(), memory_types(&instance, gpu));
    let state = State {
        resources: Default::default(),
        descriptors: Default::default(),
        pipelines: Default::default(),
        commands: Commands::new(staging, sampling),
        runs: Default::default(),
        journal,
    };
    let device = Device {
        driver,
        has_imageless_framebuffers: features.contains(&"imagelessFramebuffer"),
        state: Mutex::new(state),
    };
    device.start();
    status
}

/// `src/record/launch.rs` sets the variables.
fn open_recording(device: Object) -> std::io::Result<(Journal, Sampling)> {
    let unset = |name| std::io::Error::other(format!("{name} is not set"));
    let text = |name| std::env::var_os(name).ok_or_else(|| unset(name));
    let number = |name| (text(name)?.to_string_lossy().parse::<u64>()).map_err(|_| unset(name));
    let sampling = Sampling {
        takes_all: number("SPVMIN_RECORD_ALL")? != 0,
        memory_limit: number("SPVMIN_RECORD_MEMORY")?,
    };
    let folder = text("SPVMIN_RECORD_FOLDER")?.into();
    let journal = Journal::create(folder, number("SPVMIN_RECORD_DISK")?, device)?;
    Ok((journal, sampling))
}

unsafe fn memory_types(instance: &Instance, gpu: Dispatchable) -> Vec<u32> {
    let mut memory: vk::PhysicalDeviceMemoryProperties = zeroed();
    if let Some(query) = instance.get_memory_properties {
        query(gpu, (&raw mut memory).cast());
    }
    let types = (memory.memory_types.iter()).take(memory.memory_type_count as usize);
    types.map(|it| it.property_flags).collect()
}

unsafe fn describe(instance: &Instance, gpu: Dispatchable) -> Object {
    let mut all: vk::PhysicalDeviceProperties2 = zeroed();
    let mut subgroup: vk::PhysicalDeviceSubgroupProperties = zeroed();
    let mut driver: vk::PhysicalDeviceDriverProperties = zeroed();
    if let Some(query) = instance.get_properties {
        query(gpu, (&raw mut all.properties).cast());
    }
    let version = all.properties.api_version;
    if version >= vk::VERSION_1_1
        && let Some(query) = instance.get_properties2
    {
        all.s_type = vk::PROPERTIES_2;
        subgroup.s_type = vk::SUBGROUP_PROPERTIES;
        driver.s_type = vk::DRIVER_PROPERTIES;
        if version >= vk::VERSION_1_2 {
            subgroup.p_next = (&raw mut driver).cast();
        }
        all.p_next = (&raw mut subgroup).cast();
        query(gpu, (&raw mut all).cast());
    }
    let driver = [driver.driver_name, driver.driver_info].map(|it| vk::text(it.as_ptr()));
    object! {
        name: vk::text(all.properties.device_name.as_ptr()),
        driver: driver.join(" ").trim(),
        vendor_id: all.properties.vendor_id,
        device_id: all.properties.device_id,
        subgroup_size: Some(subgroup.subgroup_size).filter(|&size| size > 0),
    }
}

/// Every struct of features has a header, and then only booleans.
unsafe fn enabled_features(info: &vk::DeviceCreateInfo) -> Vec<&'static str> {
    let mut enabled = Vec::new();
    let mut add = |flags: *const u32, names: &[&'static str]| {
        let flags = vk::list(flags, names.len() as u32).iter().zip(names);
        enabled.extend(flags.filter(|it| *it.0 != 0).map(|it| *it.1));
    };
    add(info.p_enabled_features, CORE_FEATURES);
    for (s_type, start) in vk::chain(info.p_next) {
        if s_type == vk::FEATURES_2 {
            add(start.add(1).cast(), CORE_FEATURES);
        } else if let Some(row) = FEATURE_STRUCTS.iter().find(|row| row.0 as u32 == s_type) {
            add(start.add(1).cast(), &Vec::from_iter(row.3.split(' ')));
        }
    }
    enabled
}
