//! All that a pipeline is made from, worked out with no device.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Result, ensure};
use ash::vk::{self, PrimitiveTopology as Topology};
use spirv::ExecutionMode as Mode;

use super::names::vector_format;
use super::partner::{self, Partners};
use crate::reflect::{Descriptors, Shader, Source, Stage, Targets};

pub struct Plan {
    /// In the order of the pipeline.
    pub shaders: Vec<Shader>,
    pub has_partners: bool,
    pub descriptors: Descriptors,
    pub attributes: Vec<vk::VertexInputAttributeDescription>,
    pub targets: Targets,
}

impl Plan {
    /// A pipeline around `main`. Each of `others` gives the stages that are still free.
    pub fn new(main: &Shader, others: &[Rc<Source>], partners: Partners) -> Result<Self> {
        ensure!(
            main.stage != Stage::Compute || others.is_empty(),
            "a compute pipeline has no other stages"
        );
        let mut given = BTreeMap::from([(main.stage, main.clone())]);
        for other in others {
            let before = given.len();
            for shader in other
                .shaders(None)?
                .into_iter()
                .filter(|shader| shader.stage != Stage::Compute)
            {
                given.entry(shader.stage).or_insert(shader);
            }
            ensure!(
                given.len() > before,
                "{} has no graphics stage that the pipeline still lacks",
                other.label
            );
        }
        let shaders = if main.stage == Stage::Compute {
            vec![main.clone()]
        } else {
            complete(&given, partners)?
        };
        let descriptors = Descriptors::of(&shaders)?;
        let attributes = given
            .get(&Stage::Vertex)
            .map(attributes)
            .transpose()?
            .unwrap_or_default();
        let fragment = shaders
            .iter()
            .find(|shader| shader.stage == Stage::Fragment);
        let targets = fragment
            .map(|shader| Targets::of(shader, &descriptors))
            .transpose()?
            .unwrap_or_default();
        Ok(Self {
            has_partners: shaders.len() > given.len(),
            shaders,
            descriptors,
            attributes,
            targets,
        })
    }

    /// A pipeline that runs a vertex shader and draws nothing. Each attribute has its own buffer.
    pub fn vertices_only(vertex: &Shader) -> Result<Self> {
        let shaders = vec![vertex.clone()];
        let mut attributes = attributes(vertex)?;
        for (binding, attribute) in (0..).zip(&mut attributes) {
            attribute.binding = binding;
        }
        Ok(Self {
            descriptors: Descriptors::of(&shaders)?,
            shaders,
            has_partners: false,
            attributes,
            targets: Targets::default(),
        })
    }

    pub fn is_vertices_only(&self) -> bool {
        self.shader(Stage::Vertex).is_some() && self.shaders.len() == 1
    }

    pub fn shader(&self, stage: Stage) -> Option<&Shader> {
        self.shaders.iter().find(|shader| shader.stage == stage)
    }

    pub fn topology(&self) -> Topology {
        let takes = |mode| {
            self.shader(Stage::Geometry)
                .is_some_and(|shader| shader.has_mode(mode))
        };
        let choices = [
            (self.shader(Stage::Control).is_some(), Topology::PATCH_LIST),
            (takes(Mode::InputPoints), Topology::POINT_LIST),
            (takes(Mode::InputLines), Topology::LINE_LIST),
            (
                takes(Mode::InputLinesAdjacency),
                Topology::LINE_LIST_WITH_ADJACENCY,
            ),
            (
                takes(Mode::InputTrianglesAdjacency),
                Topology::TRIANGLE_LIST_WITH_ADJACENCY,
            ),
        ];
        choices
            .into_iter()
            .find(|&(fits, _)| fits)
            .map_or(Topology::TRIANGLE_LIST, |(_, topology)| topology)
    }

    /// The vertices of an input patch. No shader states them; most pass each one on.
    pub fn patch_size(&self) -> u32 {
        let tessellation = [Stage::Control, Stage::Evaluation]
            .into_iter()
            .filter_map(|stage| self.shader(stage));
        tessellation
            .filter_map(|shader| shader.mode(Mode::OutputVertices)?.first().copied())
            .next()
            .unwrap_or(3)
    }
}

/// The given stages, and partners for those that they need.
fn complete(given: &BTreeMap<Stage, Shader>, partners: Partners) -> Result<Vec<Shader>> {
    use Stage::*;
    let tessellates = given.contains_key(&Control) || given.contains_key(&Evaluation);
    let is_needed = |stage: &Stage| match stage {
        Control | Evaluation => tessellates,
        Geometry => given.contains_key(stage),
        _ => true,
    };
    let stages: Vec<Stage> = [Vertex, Control, Evaluation, Geometry, Fragment]
        .into_iter()
        .filter(is_needed)
        .collect();
    let at = |index: usize| given.get(stages.get(index)?);
    let shader = |(index, &stage): (usize, _)| match at(index) {
        Some(shader) => Ok(shader.clone()),
        None => partner::generate(
            stage,
            partners,
            index.checked_sub(1).and_then(at),
            at(index + 1),
        ),
    };
    stages.iter().enumerate().map(shader).collect()
}

/// One attribute for each location. All read the start of one buffer.
fn attributes(vertex: &Shader) -> Result<Vec<vk::VertexInputAttributeDescription>> {
    let slots = vertex.inputs()?.into_iter().flat_map(|input| input.slots());
    let formats = slots.map(|slot| {
        (
            slot.location,
            vector_format(slot.scalar, slot.end() - slot.location > 1),
        )
    });
    let attribute = |(location, format)| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format,
        offset: 0,
    };
    Ok(BTreeMap::from_iter(formats)
        .into_iter()
        .map(attribute)
        .collect())
}
