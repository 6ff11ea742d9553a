//! Removes what the shaders do not use from the layouts and the vertex input.

use serde_json::Value;

use super::draft::Changes;
use super::state::visit;
use crate::archive::numbers::{chained, descriptor};
use crate::archive::{Members, Objects, Tag};

pub(super) fn shrink(objects: &Objects, changes: &mut Changes) {
    for (key, layout) in objects.of(Tag::LAYOUT) {
        for count in 0..layout.list("setLayouts").len() {
            changes.add_to(key, ("sets", count), move |layout| {
                truncate(layout, "setLayouts", count);
            });
        }
        for range in layout.list("pushConstantRanges") {
            let stages = range.number("stageFlags");
            changes.add_to(key, ("push", stages), move |layout| {
                layout.retain("pushConstantRanges", |range| {
                    range.number("stageFlags") != stages
                });
            });
        }
    }
    for (key, set) in objects.of(Tag::SET_LAYOUT) {
        for binding in set.list("bindings") {
            let number = binding.number("binding");
            changes.add_to(key, number, move |set| remove_binding(set, number));
            if binding.get("immutableSamplers").is_some() {
                changes.add_to(key, ("samplers", number), move |set| {
                    change_binding(set, number, |binding| binding.remove("immutableSamplers"));
                });
            }
        }
    }
    shrink_arrays(objects, changes);
    for (key, pipeline) in objects.of(Tag::GRAPHICS) {
        for attribute in pipeline["vertexInputState"].list("attributes") {
            let location = attribute.number("location");
            changes.add_to(key, location, move |pipeline| {
                visit(pipeline, "/vertexInputState", &|input| {
                    remove_attribute(input, location);
                });
            });
        }
    }
}

/// Gives an array of descriptors one element.
pub(super) fn shrink_arrays(objects: &Objects, changes: &mut Changes) {
    for (key, set) in objects.of(Tag::SET_LAYOUT) {
        for binding in set.list("bindings") {
            let number = binding.number("binding");
            // An inline block counts bytes.
            if binding.number("descriptorCount") > 1
                && binding.number("descriptorType") != descriptor::INLINE_UNIFORM_BLOCK
            {
                changes.add_to(key, ("count", number), move |set| {
                    change_binding(set, number, |binding| {
                        binding.set("descriptorCount", 1);
                        truncate(binding, "immutableSamplers", 1);
                    });
                });
            }
        }
    }
}

fn change_binding(set: &mut Value, number: u64, change: impl Fn(&mut Value)) {
    let bindings = set.list_mut("bindings").iter_mut();
    bindings
        .filter(|binding| binding.number("binding") == number)
        .for_each(change);
}

/// Two structs in the chain have a list with an item for each binding.
fn remove_binding(set: &mut Value, number: u64) {
    let mut bindings = set.list("bindings").iter();
    let Some(index) = bindings.position(|binding| binding.number("binding") == number) else {
        return;
    };
    retain_indices(set, "bindings", |other| other != index);
    for (structure_type, list) in [
        (chained::BINDING_FLAGS, "bindingFlags"),
        (chained::MUTABLE_TYPES, "mutableDescriptorTypeLists"),
    ] {
        if let Some(next) = set.chained_mut(structure_type) {
            retain_indices(next, list, |other| other != index);
        }
    }
}

/// A buffer goes with its last attribute.
fn remove_attribute(input: &mut Value, location: u64) {
    input.retain("attributes", |attribute| {
        attribute.number("location") != location
    });
    let attributes = input.list("attributes").iter();
    let buffers = Vec::from_iter(attributes.map(|attribute| attribute.number("binding")));
    let is_used = |item: &Value| buffers.contains(&item.number("binding"));
    input.retain("bindings", is_used);
    if let Some(divisors) = input.chained_mut(chained::VERTEX_DIVISORS) {
        divisors.retain("vertexBindingDivisors", is_used);
        let count = divisors.list("vertexBindingDivisors").len();
        divisors.set("vertexBindingDivisorCount", count);
        if count == 0 {
            input.retain("pNext", |next| {
                next.number("sType") != chained::VERTEX_DIVISORS
            });
        }
    }
}

pub(super) fn truncate(object: &mut Value, list: &str, length: usize) {
    retain_indices(object, list, |index| index < length);
}

pub(super) fn retain_indices(object: &mut Value, list: &str, is_kept: impl Fn(usize) -> bool) {
    let mut indices = 0..;
    object.retain(list, |_| indices.next().is_some_and(&is_kept));
}
