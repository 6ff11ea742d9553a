//! What a pipeline needs of a device. For a module's capabilities and extensions, that is in the
//! Vulkan specification's appendix "Vulkan Environment for SPIR-V", which the registry mirrors.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use spirv::{ExecutionMode, Op};

use super::device::Device;
use super::names::stage_flags;
use super::offer::Offer;
use super::plan::Plan;
use super::record::Recording;
use super::registry::{CAPABILITIES, SPIRV_EXTENSIONS};
use super::{limits, recorded};
use crate::reflect::Shader;

/// Fails, naming everything that the device lacks for this pipeline.
pub fn check(device: &Device, plan: &Plan) -> Result<()> {
    let mut lacks = BTreeSet::from_iter(limits::exceeded(device, plan)?);
    for shader in &plan.shaders {
        lacks.extend(lacks_for(&device.offer, shader));
    }
    // A plan past the limits may be too large to write down.
    if lacks.is_empty() {
        let mut recording = Recording::new(&device.offer);
        recording.add(plan)?;
        lacks = recorded::lacks(device, &recording.archive.objects()?);
    }
    ensure_none(&device.offer, lacks)
}

pub fn ensure_none(offer: &Offer, lacks: BTreeSet<String>) -> Result<()> {
    let list = Vec::from_iter(lacks).join("; ");
    let mut unrecorded = String::new();
    if !offer.unrecorded.is_empty() {
        let names = offer.unrecorded.join(", ");
        unrecorded = format!("\nthese are off, as they were for the recorded application: {names}");
    }
    ensure!(
        list.is_empty(),
        "{} lacks: {list}{unrecorded}\n--force tries anyway",
        offer.name()
    );
    Ok(())
}

pub fn lacks_for(offer: &Offer, shader: &Shader) -> Vec<String> {
    let facts = &shader.source.facts;
    let mut lacks = Vec::new();
    let mut need = |what: String, is_there: Option<bool>| match is_there {
        Some(true) => {}
        Some(false) => lacks.push(what),
        None => lacks.push(format!("{what} (or spvmin cannot enable it)")),
    };
    let (major, minor) = facts.module().version();
    let newest = match offer.minor() {
        3.. => 6,
        2 => 5,
        _ if offer.has("VK_KHR_spirv_1_4") => 4,
        _ => 3,
    };
    need(
        format!("SPIR-V {major}.{minor}"),
        Some((major, minor) <= (1, newest)),
    );
    for inst in facts.globals_of(Op::Capability) {
        let number = inst.args().first().map_or(0, |word| word.value());
        let name = inst
            .capability()
            .map_or(number.to_string(), |known| format!("{known:?}"));
        need(format!("capability {name}"), has_capability(offer, number));
    }
    for name in facts.globals_of(Op::Extension).map(|inst| inst.text()) {
        let row = SPIRV_EXTENSIONS.iter().find(|row| row.0 == name);
        need(
            format!("extension {name}"),
            row.map(|row| offer.has_any(row.1)),
        );
    }
    if shader.has_mode(ExecutionMode::LocalSizeId) {
        need(
            "execution mode LocalSizeId".into(),
            Some(offer.has("maintenance4")),
        );
    }
    let is_group = |op| crate::ir::grammar::name(op).starts_with("GroupNonUniform");
    if shader.code().any(|inst| is_group(inst.op())) {
        let stages = offer.subgroups.supported_stages;
        let what = format!("subgroup operations in {} shaders", shader.stage.name());
        need(what, Some(stages.contains(stage_flags(&[shader.stage]))));
    }
    lacks.extend(empty_sizes(shader));
    lacks
}

/// Specialization constants can make sizes that no device takes, and on which a correct one may crash.
fn empty_sizes(shader: &Shader) -> Option<String> {
    let source = &shader.source;
    let mut arrays = source.facts.globals_of(Op::TypeArray);
    if let Some(array) = arrays.find(|array| source.is_empty_array(array)) {
        let id = array.result()?.0;
        return Some(format!(
            "arrays with a length below 1, as %{id} is with these specialization constants"
        ));
    }
    let is_empty = shader.workgroup_size()?.contains(&0);
    is_empty.then(|| "workgroups with a size of 0".into())
}

/// `None` if Vulkan has no such capability.
fn has_capability(offer: &Offer, number: u32) -> Option<bool> {
    let (_, ways) = CAPABILITIES.iter().find(|row| row.0 == number)?;
    let mut ways = ways.iter();
    Some(ways.any(|(flag, sources)| offer.has_any(sources) && (flag.is_empty() || offer.has(flag))))
}
