//! One `RUN` of a script, as a run that needs nothing else.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use spirv::Op;

use super::memory::Memory;
use super::triangles;
use crate::analysis::{Facts, Rules};
use crate::files::script::{Attached, Pipeline, Script, Work};
use crate::ir::Module;
use crate::plan::RunSettings;
use crate::reflect::{Data, Draw, Shader, Source, Store, StoredPointer, View};
use crate::semantics::{Scalar, mask};

#[derive(Clone)]
pub struct ScriptRun {
    pub line: usize,
    /// A compute shader, or a vertex and a fragment shader.
    pub modules: Vec<Module>,
    pub settings: RunSettings,
    /// What a user must be told: that its data is partly made up, or why later runs are missing.
    pub note: Option<String>,
    /// The script's buffer for each of the first stores.
    pub(super) buffers: Vec<usize>,
}

impl ScriptRun {
    pub(super) fn new(
        line: usize,
        (script, memories): (&Script, &[Memory]),
        pipeline: &Pipeline,
        work: &Work,
    ) -> Result<Self> {
        let bound = pipeline.bindings.values().map(|bound| bound.buffer);
        let linked = pipeline
            .pointers
            .iter()
            .flat_map(|it| [it.store, it.target]);
        let buffers = Vec::from_iter(BTreeSet::from_iter(bound.chain(linked)));
        let mut data = data(script, memories, pipeline, &buffers)?;
        let last = pipeline.shaders.last().context("there is no shader")?;
        let mut settings = RunSettings {
            entry: Some(last.entry.clone()),
            spec: specialization(last),
            subgroup_size: pipeline.subgroup_size,
            robust: script.features.contains("robustBufferAccess"),
            ..RunSettings::default()
        };
        if let Work::Dispatch(groups) = work {
            settings.groups = Some(*groups);
        } else {
            data.draw = Some(Draw {
                size: pipeline.size,
                indices: triangles::add(&mut data, (script, memories), pipeline, work)?,
                vertex_entry: Some(pipeline.shaders[0].entry.clone()),
                vertex_spec: specialization(&pipeline.shaders[0]),
            });
        }
        settings.data = Some(data.into());
        Ok(Self {
            line,
            modules: Vec::from_iter(pipeline.shaders.iter().map(|it| it.module.clone())),
            settings,
            note: None,
            buffers,
        })
    }

    pub fn shader(&self) -> Result<Shader> {
        shader_of(&self.modules, &self.settings)
    }
}

/// The shader of the last module. Of two modules, the first has the vertex shader before it.
pub(super) fn shader_of(modules: &[Module], settings: &RunSettings) -> Result<Shader> {
    let source = |module: &Module| Source::new("the shader".into(), module.clone());
    let sources: Vec<_> = modules.iter().map(source).collect::<Result<_>>()?;
    settings.shader_among(&sources)
}

/// `buffers` become the stores, in their order.
fn data(
    script: &Script,
    memories: &[Memory],
    pipeline: &Pipeline,
    buffers: &[usize],
) -> Result<Data> {
    let store_of = |buffer: usize| buffers.partition_point(|&other| other < buffer);
    let mut data = Data {
        samplers: pipeline.samplers.clone(),
        features: script.features.clone(),
        has_full_subgroups: pipeline.has_full_subgroups,
        sample: pipeline.sample.clone(),
        ..Data::default()
    };
    data.stores.extend(buffers.iter().map(|&buffer| Store {
        bytes: memories[buffer].bytes.clone(),
        left: None,
        image: None,
    }));
    for (name, bound) in &pipeline.bindings {
        let (buffer, store) = (&script.buffers[bound.buffer], store_of(bound.buffer));
        let rest = data.stores[store].bytes.len().saturating_sub(bound.offset);
        let length = bound.length.unwrap_or(rest);
        ensure!(
            (1..=rest).contains(&length),
            "what is bound as {name} is empty, or goes past the end of {}",
            buffer.name
        );
        ensure!(
            bound.is_image || buffer.image.is_none_or(|size| size.samples == 1),
            "{} is multisampled, so it can be bound only as an image",
            buffer.name
        );
        if bound.is_image {
            let size = buffer
                .image
                .with_context(|| format!("{} is no image", buffer.name))?;
            data.stores[store].image = Some(size);
        }
        let view = View {
            store,
            offset: bound.offset,
            length,
            format: bound.format.clone(),
        };
        data.views.insert(name.clone(), view);
    }
    data.pointers
        .extend(pipeline.pointers.iter().map(|it| StoredPointer {
            store: store_of(it.store),
            target: store_of(it.target),
            ..*it
        }));
    Ok(data)
}

/// A script gives bits, and settings have what a user would type for the constant's own type.
fn specialization(shader: &Attached) -> Vec<(u32, String)> {
    if shader.spec.is_empty() {
        return Vec::new();
    }
    let facts = Facts::new(shader.module.clone(), Rules::VULKAN);
    let text = |&(id, bits): &(u32, u32)| {
        let (_, constant) = facts.specialization_constants().find(|it| it.0 == id)?;
        if constant.op() != Op::SpecConstant {
            return Some((id, (bits != 0).to_string()));
        }
        let ty = Scalar::of(facts.def(constant.ty()?)?)?;
        let bits = u64::from(bits) & mask(ty.bits);
        Some(
            match ty.is_float() && (ty.bits < 32 || !ty.decode(bits).is_finite()) {
                true => (id, format!("{bits:#x}")),
                false => (id, ty.show(bits)),
            },
        )
    };
    shader.spec.iter().filter_map(text).collect()
}
