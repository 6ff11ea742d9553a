//! A script as a value: buffers, and the commands that change and check them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::types::{DataType, Literal};
use crate::ir::Module;
use crate::reflect::{Bytes, ImageSize, MAX_TOTAL_BYTES, Sampler, Stage, StoredPointer};

#[derive(Default)]
pub struct Script {
    /// What messages call it.
    pub name: String,
    pub shaders: Vec<Attached>,
    /// Everything else refers to these by their indices.
    pub buffers: Vec<Buffer>,
    /// By their names in Vulkan.
    pub features: BTreeSet<String>,
    /// Each with its line. Repetitions are written out.
    pub commands: Vec<(usize, Arc<Action>)>,
}

/// A buffer or an image, before the first command.
pub struct Buffer {
    pub name: String,
    pub ty: DataType,
    pub bytes: Bytes,
    pub image: Option<ImageSize>,
}

pub enum Action {
    Run(Arc<Pipeline>, Work),
    Write {
        buffer: usize,
        offset: usize,
        bytes: Vec<u8>,
    },
    /// Each attachment, and the texel that fills it.
    Clear(Vec<(usize, Vec<u8>)>),
    Copy {
        from: usize,
        to: usize,
    },
    Expect(Expectation),
}

/// A shader, as a pipeline has it.
#[derive(Clone)]
pub struct Attached {
    pub name: String,
    /// `None` for a module of several stages that is not attached yet.
    pub stage: Option<Stage>,
    pub module: Module,
    pub entry: String,
    /// The id and the bits of each specialization value.
    pub spec: Vec<(u32, u32)>,
}

#[derive(Clone, Default)]
pub struct Pipeline {
    /// A compute shader, or a vertex and a fragment shader in that order.
    pub shaders: Vec<Attached>,
    /// By the name of the resource, as in [`crate::reflect::Data`].
    pub bindings: BTreeMap<String, Bound>,
    pub samplers: BTreeMap<String, Sampler>,
    pub pointers: Vec<StoredPointer>,
    pub sample: Option<BTreeSet<u64>>,
    pub subgroup_size: Option<u32>,
    pub has_full_subgroups: bool,
    /// The width and height of the attachments.
    pub size: [u32; 2],
    /// By location.
    pub attributes: BTreeMap<u32, Attribute>,
    pub indices: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Bound {
    pub buffer: usize,
    pub offset: usize,
    /// `None` for all the rest.
    pub length: Option<usize>,
    pub format: Option<String>,
    pub is_image: bool,
}

#[derive(Clone)]
pub struct Attribute {
    pub buffer: usize,
    pub ty: DataType,
    pub offset: usize,
    pub stride: usize,
}

pub enum Work {
    Dispatch([u32; 3]),
    /// X, Y, the width and the height in clip space, cut into so many columns and rows.
    Rectangle([f32; 4], Option<[u32; 2]>),
    Vertices {
        topology: Topology,
        is_indexed: bool,
        first: u32,
        /// `None` for all the rest.
        count: Option<u32>,
    },
}

#[derive(Clone, Copy)]
pub enum Topology {
    List,
    Strip,
    Fan,
}

pub enum Expectation {
    /// Numbers of the type, laid out from the offset on.
    Numbers {
        buffer: usize,
        offset: usize,
        ty: DataType,
        comparison: Comparison,
        values: Vec<Literal>,
    },
    Pixels {
        buffer: usize,
        /// X, Y, the width and the height.
        area: [u32; 4],
        /// Red, green, blue and perhaps alpha.
        color: Vec<f64>,
        tolerances: [Tolerance; 4],
    },
    Alike([usize; 2], Measure),
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Equal,
    /// One for each component of a vector.
    Near([Tolerance; 4]),
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Copy)]
pub enum Tolerance {
    Absolute(f64),
    Percent(f64),
}

/// How two buffers are compared, and how far apart they may be.
#[derive(Clone, Copy)]
pub enum Measure {
    Bytes,
    RootMeanSquare(f64),
    Histograms(f64),
}

impl Script {
    /// Its one shader. Vertex shaders count only if there are no others.
    pub fn module(&self) -> Result<&Module> {
        let is_vertex = |shader: &&Attached| shader.stage == Some(Stage::Vertex);
        let (vertex, others): (Vec<_>, Vec<_>) = self.shaders.iter().partition(is_vertex);
        match if others.is_empty() { &vertex } else { &others }.as_slice() {
            [] => bail!("the script has no shader"),
            [shader] => Ok(&shader.module),
            several => bail!(
                "one module is needed here, and the script has the shaders {}",
                Vec::from_iter(several.iter().map(|shader| &*shader.name)).join(", ")
            ),
        }
    }

    pub fn has_expectations(&self) -> bool {
        let mut actions = self.commands.iter();
        actions.any(|(_, action)| matches!(**action, Action::Expect(_)))
    }

    /// How many dispatches and draws it has.
    pub fn run_count(&self) -> usize {
        let is_run = |action: &Action| matches!(action, Action::Run(_, work) if !work.is_empty());
        self.commands.iter().filter(|it| is_run(&it.1)).count()
    }

    pub(super) fn add(&mut self, line: usize, action: Action) {
        self.commands.push((line, action.into()));
    }

    /// The product of the factors, if the script may have so many bytes more.
    pub(super) fn room_for(&self, factors: &[usize]) -> Result<usize> {
        let wanted = factors.iter().copied().fold(1, usize::saturating_mul);
        let used: usize = self.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
        ensure!(
            wanted.saturating_add(used) <= MAX_TOTAL_BYTES,
            "the buffers take more than the limit of {} MiB",
            MAX_TOTAL_BYTES >> 20
        );
        Ok(wanted)
    }

    /// Gives a buffer the size of an attachment.
    pub(super) fn frame(&mut self, buffer: usize, [width, height]: [u32; 2]) -> Result<()> {
        self.buffers[buffer].ensure_one_sample("drawing to")?;
        let image = Some(ImageSize {
            extent: [width, height, 1],
            layers: 1,
            levels: 1,
            samples: 1,
        });
        if self.buffers[buffer].image != image {
            let texel = self.buffers[buffer].ty.bytes();
            let length = self.room_for(&[width as usize, height as usize, texel])?;
            self.buffers[buffer].bytes.edit().resize(length, 0);
            self.buffers[buffer].image = image;
        }
        Ok(())
    }
}

impl Buffer {
    /// Vulkan copies no multisampled image to or from the host, so only shaders can use one.
    pub(super) fn ensure_one_sample(&self, doing: &str) -> Result<()> {
        ensure!(
            self.image.is_none_or(|size| size.samples == 1),
            "{doing} the multisampled image {} is not supported",
            self.name
        );
        Ok(())
    }
}

impl Pipeline {
    /// The buffers of the color attachments.
    pub(super) fn attachments(&self) -> Vec<usize> {
        let colors = self.bindings.iter().filter(|it| it.0.starts_with("color"));
        colors.map(|(_, bound)| bound.buffer).collect()
    }

    /// Fails unless its shaders can do this work.
    pub(super) fn check_for(&self, work: &Work) -> Result<()> {
        let stages = Vec::from_iter(self.shaders.iter().filter_map(|shader| shader.stage));
        match work {
            Work::Dispatch(_) => ensure!(
                stages == [Stage::Compute],
                "a dispatch needs a pipeline with one compute shader"
            ),
            _ => ensure!(
                stages == [Stage::Vertex, Stage::Fragment],
                "a draw needs a pipeline with a vertex and a fragment shader"
            ),
        }
        Ok(())
    }
}

impl Work {
    /// Whether it is a dispatch of no workgroups.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Dispatch(groups) if groups.contains(&0))
    }

    /// A rectangle that is given in the pixels of an attachment of this size.
    pub(super) fn in_pixels(area: [f32; 4], size: [u32; 2], cells: Option<[u32; 2]>) -> Self {
        let [x, y, width, height] = [0, 1, 2, 3].map(|at| area[at] / size[at % 2] as f32 * 2.0);
        Self::Rectangle([x - 1.0, y - 1.0, width, height], cells)
    }
}

impl Topology {
    pub(super) fn named(name: &str) -> Result<Self> {
        Ok(match name {
            "TRIANGLE_LIST" | "GL_TRIANGLES" => Self::List,
            "TRIANGLE_STRIP" | "GL_TRIANGLE_STRIP" => Self::Strip,
            "TRIANGLE_FAN" | "GL_TRIANGLE_FAN" => Self::Fan,
            _ => bail!("the topology {name} is not supported"),
        })
    }
}

/// The name of an element of an array of descriptors.
pub(super) fn descriptor_name(set: u32, binding: u32, element: usize) -> String {
    crate::reflect::Address { set, binding }.name(element as u32)
}
