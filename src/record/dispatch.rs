//! A recorded dispatch, and how it becomes a module with the settings of a run.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use spirv::BuiltIn;

use super::format::{Device, Pipeline, Run, Span, Target, read_contents};
use super::memory::data_of;
use crate::ir::Module;
use crate::plan::RunSettings;
use crate::reflect::{Shader, Source};
use crate::tools::{Digest, digest_of_value, printable};

pub(super) const UNKNOWN_SHADER: &str = "an unknown shader";
/// A label has only a digest for more values than this.
const SHOWN_VALUES: usize = 4;
const MAX_LISTED_GROUPS: u64 = 1 << 20;

/// What the dispatches of one pipeline share.
pub(super) struct Origin {
    pub folder: PathBuf,
    pub device: Device,
    pub pipeline: Pipeline,
    pub label: String,
}

/// It holds no contents, and is cheap to clone.
#[derive(Clone)]
pub struct Dispatch {
    /// From 1, in the order of submission.
    pub number: u64,
    /// The start of the module's digest, the entry point and the specialization, as in
    /// `3fa2c1d0 main 0=64 1=2`.
    pub pipeline: String,
    /// Its index in the recording.
    pub device: usize,
    pub groups: [u32; 3],
    /// It is the same for two that have done the same on the same data, wherever that was in memory.
    pub digest: Digest,
    origin: Arc<Origin>,
    run: Arc<Run>,
}

pub(super) fn label_of(pipeline: &Pipeline) -> String {
    let Some(module) = &pipeline.module else {
        return UNKNOWN_SHADER.into();
    };
    let mut label = format!("{module:.8} {}", printable(&pipeline.entry));
    for (id, bits) in pipeline.spec.iter().take(SHOWN_VALUES) {
        label += &match bits {
            0..=0xffff => format!(" {id}={bits}"),
            _ => format!(" {id}={bits:#x}"),
        };
    }
    if pipeline.spec.len() > SHOWN_VALUES {
        let (more, digest) = (
            pipeline.spec.len() - SHOWN_VALUES,
            digest_of_value(&pipeline.spec),
        );
        label += &format!(" and {more} more ({:06x})", digest as u32 >> 8);
    }
    if let Some(size) = pipeline.subgroup_size {
        label += &format!(" in subgroups of {size}");
    }
    label
}

impl Dispatch {
    pub(super) fn new(origin: &Arc<Origin>, device: usize, run: Run) -> Self {
        Self {
            number: run.number,
            pipeline: origin.label.clone(),
            device,
            groups: run.groups,
            digest: digest_of(origin, &run),
            origin: origin.clone(),
            run: Arc::new(run),
        }
    }

    /// The module alone. It can be had even if [`Self::load`] fails.
    pub fn module(&self) -> Result<Vec<u8>> {
        let digest = self.origin.pipeline.module.as_ref();
        read_contents(&self.origin.folder, digest.context("it has no module")?)
    }

    /// The module, and the run with its data. An error says why the dispatch cannot be judged.
    ///
    /// A run has no base workgroup. So a dispatch that has one becomes a larger dispatch, of which
    /// `Data::sample` lists the workgroups that have run. Any other sample must keep within that.
    pub fn load(&self) -> Result<(Vec<u8>, RunSettings)> {
        let Origin {
            folder,
            device,
            pipeline,
            label,
        } = &*self.origin;
        let bytes = self.module()?;
        let source = Source::new(label.clone(), Module::from_bytes(&bytes)?)?;
        let mut settings = RunSettings {
            entry: Some(pipeline.entry.clone()),
            groups: Some(self.groups),
            spec: source.values_as_text(&pipeline.spec),
            subgroup_size: pipeline.subgroup_size,
            ..RunSettings::default()
        };
        let shader = settings.shader_in(source)?;
        let mut data = data_of(folder, &self.run, &shader)?;
        data.features = features_of(device, pipeline);
        data.has_full_subgroups = pipeline.has_full_subgroups;
        if self.run.base != [0; 3] {
            let (groups, sample) = groups_from_zero(&self.run, &shader)?;
            settings.groups = Some(groups);
            data.sample = Some(sample);
        }
        settings.robust = ROBUSTNESS
            .iter()
            .flatten()
            .any(|it| data.features.contains(*it));
        settings.data = Some(Arc::new(data));
        Ok((bytes, settings))
    }
}

fn digest_of(origin: &Origin, run: &Run) -> Digest {
    // A view is told by what it shows, and by the first view that shares its piece.
    let mut pieces = Vec::new();
    let mut in_piece = |span: Span| {
        let index = run.memory.iter().position(|it| it.span.contains(span))?;
        pieces.push(index);
        let sharer = pieces.iter().position(|&other| other == index);
        let piece = &run.memory[index];
        let offset = span.start - piece.span.start;
        Some((sharer, &piece.contents, offset, span.length))
    };
    let mut views = Vec::new();
    for view in &run.views {
        let target = match &view.target {
            Some(Target::Memory(span)) => json!(in_piece(*span)),
            Some(Target::Image(index)) => json!(index),
            Some(Target::Inline(bytes)) => json!(bytes),
            None => json!(null),
        };
        views.push((view.place, view.format, &view.sampler, target));
    }
    let addressed = (!run.addresses.is_empty()).then_some((&run.addresses, &run.memory));
    let shape = (run.groups, run.base, &run.push, &run.images);
    digest_of_value(&(&origin.device, &origin.pipeline, shape, views, addressed))
}

/// The two levels of robustness, for buffers and for images.
const ROBUSTNESS: [[&str; 2]; 2] = [
    ["robustBufferAccess", "robustBufferAccess2"],
    ["robustImageAccess", "robustImageAccess2"],
];

/// The device's features, with the robustness that the pipeline has asked for in place of its own.
/// If storage and uniform buffers differ in that, the higher level counts.
fn features_of(device: &Device, pipeline: &Pipeline) -> BTreeSet<String> {
    let mut features = BTreeSet::from_iter(device.features.iter().cloned());
    let [storage, uniform, images] = pipeline.robustness;
    for (names, asked) in ROBUSTNESS.iter().zip([[storage, uniform], [images; 2]]) {
        if asked == [0; 2] {
            continue;
        }
        let own = names.iter().rposition(|it| features.contains(*it));
        let level = |asked: u32| match asked {
            0 => own.map_or(0, |index| index + 1),
            _ => asked as usize - 1,
        };
        let level = level(asked[0]).max(level(asked[1]));
        features.retain(|feature| !names.contains(&feature.as_str()));
        features.extend(names.iter().take(level).map(|name| name.to_string()));
    }
    features
}

/// The counts of a dispatch from workgroup 0 that holds the run's workgroups, and their numbers there.
fn groups_from_zero(run: &Run, shader: &Shader) -> Result<([u32; 3], BTreeSet<u64>)> {
    let mut globals = shader.source.facts.globals();
    ensure!(
        globals.all(|inst| inst.built_in() != Some(BuiltIn::NumWorkgroups)),
        "the dispatch has a base workgroup, and its shader reads the number of workgroups"
    );
    let ends = [0, 1, 2].map(|axis| run.base[axis].saturating_add(run.groups[axis]));
    let count = (run.groups.map(u64::from).into_iter()).fold(1, u64::saturating_mul);
    ensure!(
        count <= MAX_LISTED_GROUPS,
        "the dispatch has a base workgroup, and more than {MAX_LISTED_GROUPS} workgroups"
    );
    let along = |axis: usize| u64::from(run.base[axis])..u64::from(ends[axis]);
    let mut sample = BTreeSet::new();
    for z in along(2) {
        for y in along(1) {
            let row = (z * u64::from(ends[1]) + y).saturating_mul(ends[0].into());
            sample.extend(along(0).map(|x| row.saturating_add(x)));
        }
    }
    Ok((ends, sample))
}
