//! The structs in which a device states its features, and in which they are enabled.
//!
//! All have one shape, a header and then booleans, so they are built from the registry's table.
//! That reaches features that are newer than our Vulkan bindings.

use std::ffi::c_void;
use std::ptr::null_mut;

use ash::vk;

use super::registry::{CORE_FEATURES, FEATURE_STRUCTS};

/// More than any struct has.
const MAX_FEATURES: usize = 64;

#[repr(C)]
struct RawStruct {
    structure_type: vk::StructureType,
    next: *mut c_void,
    flags: [vk::Bool32; MAX_FEATURES],
}

/// `VkPhysicalDeviceFeatures2`, and the structs that are chained to it.
#[derive(Default)]
pub struct Features {
    structs: Vec<RawStruct>,
    /// The members of each.
    names: Vec<Vec<&'static str>>,
}

impl Features {
    /// The structs that a device of this minor version knows, with no feature set.
    pub fn known(minor: u32, has_any: impl Fn(&str) -> bool) -> Self {
        let mut features = Self::default();
        features.add(
            vk::StructureType::PHYSICAL_DEVICE_FEATURES_2,
            CORE_FEATURES.to_vec(),
        );
        for &(structure_type, sources, until, names) in FEATURE_STRUCTS {
            if has_any(sources) && until.is_none_or(|until| minor < until) {
                features.add(
                    vk::StructureType::from_raw(structure_type),
                    names.split(' ').collect(),
                );
            }
        }
        features
    }

    fn add(&mut self, structure_type: vk::StructureType, names: Vec<&'static str>) {
        assert!(names.len() <= MAX_FEATURES, "the table has a larger struct");
        self.names.push(names);
        self.structs.push(RawStruct {
            structure_type,
            next: null_mut(),
            flags: [vk::FALSE; MAX_FEATURES],
        });
    }

    /// Links the structs, and returns the first. It is valid until `self` is next used.
    pub fn chain(&mut self) -> *mut vk::PhysicalDeviceFeatures2<'static> {
        let mut next = null_mut();
        for raw in self.structs.iter_mut().rev() {
            raw.next = next;
            next = std::ptr::from_mut(raw).cast();
        }
        next.cast()
    }

    /// Those that are set.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        let structs = self.structs.iter().zip(&self.names);
        let flags = structs.flat_map(|(raw, names)| names.iter().zip(raw.flags));
        flags
            .filter(|&(_, flag)| flag != vk::FALSE)
            .map(|(&name, _)| name)
    }

    /// Whether a member of this struct is set. `None` if the struct is not in the chain.
    pub fn is_set_in(&self, structure_type: u64, feature: &str) -> Option<bool> {
        let index = self.index_of(structure_type)?;
        let mut members = self.names[index].iter().zip(self.structs[index].flags);
        Some(members.any(|(&name, flag)| name == feature && flag != vk::FALSE))
    }

    pub fn clear(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        for index in 0..self.structs.len() {
            self.clear_at(index, &is_unwanted);
        }
    }

    /// Two structs may have members of one name, as those for mesh shaders do.
    pub fn clear_in(&mut self, structure_type: u64, is_unwanted: impl Fn(&str) -> bool) {
        if let Some(index) = self.index_of(structure_type) {
            self.clear_at(index, is_unwanted);
        }
    }

    /// Takes a struct out of the chain.
    pub fn remove(&mut self, structure_type: u64) {
        if let Some(index) = self.index_of(structure_type) {
            self.structs.remove(index);
            self.names.remove(index);
        }
    }

    fn clear_at(&mut self, index: usize, is_unwanted: impl Fn(&str) -> bool) {
        for (flag, name) in self.structs[index].flags.iter_mut().zip(&self.names[index]) {
            if is_unwanted(name) {
                *flag = vk::FALSE;
            }
        }
    }

    fn index_of(&self, structure_type: u64) -> Option<usize> {
        let mut types = self.structs.iter().map(|raw| raw.structure_type.as_raw());
        types.position(|own| own as u64 == structure_type)
    }
}
