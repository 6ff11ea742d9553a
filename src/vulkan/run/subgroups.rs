//! Settles the subgroup size of a run, so that the interpreter can know it.
//!
//! A device states one size, but may have a range. It can then run a shader of SPIR-V 1.6 at any size
//! in that range, and fill the subgroups of an older one only in part. So a compute shader that can
//! tell the difference is made to require the stated size.

use anyhow::{Result, ensure};
use spirv::{BuiltIn, Decoration};

use crate::ir::grammar;
use crate::reflect::{Shader, Stage};
use crate::vulkan::device::Device;
use crate::vulkan::names::stage_flags;

/// The size that the pipeline is to require, if any. `wanted` is the user's.
pub fn required_size(device: &Device, shader: &Shader, wanted: Option<u32>) -> Result<Option<u32>> {
    let stated = device.subgroup_size();
    match wanted {
        Some(size) if size == stated && !has_several_sizes(device) => Ok(None),
        Some(size) => {
            ensure!(
                !has_several_sizes(device) || has_room(device, shader, size),
                "{} cannot make this workgroup of subgroups of {size}",
                device.offer.name()
            );
            Ok(Some(size))
        }
        None if has_several_sizes(device)
            && sees_subgroup_size(shader)
            && can_require(device, shader) =>
        {
            Ok(Some(stated))
        }
        None => Ok(None),
    }
}

/// Fails unless the pipeline can require full subgroups.
pub fn check_can_be_full(device: &Device, shader: &Shader, required: Option<u32>) -> Result<()> {
    let (name, size) = (
        device.offer.name(),
        required.unwrap_or(device.subgroup_size()),
    );
    ensure!(
        device.offer.has("computeFullSubgroups"),
        "{name} lacks computeFullSubgroups"
    );
    let width = shader
        .workgroup_size()
        .and_then(|sizes| sizes.first().copied());
    ensure!(
        width.is_some_and(|width| width.is_multiple_of(size)),
        "{name} cannot make the rows of this workgroup of full subgroups of {size}"
    );
    Ok(())
}

/// Fails if the outputs hang on a size that the device is free to choose.
pub fn check_is_known(device: &Device, shader: &Shader, required: Option<u32>) -> Result<()> {
    let is_free = required.is_none() && shader.source.facts.module().version() >= (1, 6);
    let sizes = &device.offer.subgroup_sizes;
    ensure!(
        !(is_free && has_several_sizes(device) && sees_subgroup_size(shader)),
        "{} may give this shader subgroups of any size from {} to {}, and cannot be held to one, \
         so its outputs cannot be judged. A module of SPIR-V 1.5 or older has a fixed size",
        device.offer.name(),
        sizes.min_subgroup_size,
        sizes.max_subgroup_size
    );
    Ok(())
}

fn has_several_sizes(device: &Device) -> bool {
    let sizes = &device.offer.subgroup_sizes;
    sizes.min_subgroup_size != sizes.max_subgroup_size
}

fn can_require(device: &Device, shader: &Shader) -> bool {
    let stages = device.offer.subgroup_sizes.required_subgroup_size_stages;
    device.offer.has("subgroupSizeControl")
        && stages.contains(stage_flags(&[shader.stage]))
        && has_room(device, shader, device.subgroup_size())
}

/// Whether the device allows as many subgroups of this size as a workgroup takes.
fn has_room(device: &Device, shader: &Shader, size: u32) -> bool {
    let most = device.offer.subgroup_sizes.max_compute_workgroup_subgroups;
    shader.workgroup_invocations() <= u64::from(most) * u64::from(size)
}

/// Whether what the interpreter expects of the shader hangs on the size. Outside compute shaders,
/// only the size itself is known to it.
pub fn sees_subgroup_size(shader: &Shader) -> bool {
    let built_ins = Vec::from_iter(shader.variables().filter_map(|variable| {
        let number = (shader.source).decoration(variable.id, None, Decoration::BuiltIn)?;
        BuiltIn::from_u32(number).filter(|_| variable.is_used)
    }));
    if shader.stage != Stage::Compute {
        return built_ins.contains(&BuiltIn::SubgroupSize);
    }
    let is_collective = |name: &str| name.starts_with("Group") || name.starts_with("Subgroup");
    built_ins.into_iter().any(is_of_subgroups)
        || shader
            .code()
            .any(|inst| is_collective(grammar::name(inst.op())))
}

fn is_of_subgroups(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(
        built_in,
        SubgroupSize
            | NumSubgroups
            | SubgroupId
            | SubgroupLocalInvocationId
            | SubgroupEqMask
            | SubgroupGeMask
            | SubgroupGtMask
            | SubgroupLeMask
            | SubgroupLtMask
    )
}
