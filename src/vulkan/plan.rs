//! All that a pipeline is made from, worked out with no device.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Result, ensure};
use ash::vk::{self, PrimitiveTopology as Topology};
use spirv::ExecutionMode as Mode;

use super::names::vector_format;
use super::partner::{self, Partners};
use crate::reflect::{Descriptors, Shader, Source, Stage, Targets, Varying};

pub struct Plan {
    /// In the order of the pipeline.
    pub shaders: Vec<Shader>,
    pub has_partners: bool,
    pub descriptors: Descriptors,
    pub attributes: Vec<vk::VertexInputAttributeDescription>,
    pub targets: Targets,
    /// The size that one stage requires.
    pub subgroup_size: Option<(Stage, u32)>,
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
                .filter(|shader| goes_with(shader.stage, main.stage))
            {
                given.entry(shader.stage).or_insert(shader);
            }
            ensure!(
                given.len() > before,
                "{} has no stage that the pipeline still lacks",
                other.label
            );
        }
        let shaders = if main.stage == Stage::Compute {
            vec![main.clone()]
        } else {
            complete(&given, partners)?
        };
        // Such a pipeline must have no layout, and a driver may crash if it is given one.
        ensure!(
            !shaders.iter().any(uses_descriptor_heap),
            "spvmin builds no pipeline for a module with SPV_EXT_descriptor_heap"
        );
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
            subgroup_size: None,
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
            subgroup_size: None,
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

fn uses_descriptor_heap(shader: &Shader) -> bool {
    let mut extensions = shader.source.facts.globals_of(spirv::Op::Extension);
    extensions.any(|extension| extension.text() == "SPV_EXT_descriptor_heap")
}

/// Whether two stages are of one kind of pipeline, which has several.
fn goes_with(one: Stage, other: Stage) -> bool {
    (one.is_graphics() && other.is_graphics()) || (one.is_ray_tracing() && other.is_ray_tracing())
}

/// The given stages, and partners for those that they need.
fn complete(given: &BTreeMap<Stage, Shader>, partners: Partners) -> Result<Vec<Shader>> {
    use Stage::*;
    if given.keys().any(|stage| stage.is_ray_tracing()) {
        let mut shaders = given.clone();
        if !given.contains_key(&RayGeneration) {
            shaders.insert(
                RayGeneration,
                partner::generate(RayGeneration, partners, None, None)?,
            );
        }
        return Ok(shaders.into_values().collect());
    }
    let has_vertex_stage = given.keys().any(|&stage| stage < Task);
    let mut has_meshes = given.contains_key(&Task) || given.contains_key(&Mesh);
    ensure!(
        !(has_vertex_stage && has_meshes),
        "a pipeline with a task or mesh shader has no vertex stages"
    );
    if let Some(fragment) = given.get(&Fragment).filter(|_| !has_vertex_stage) {
        has_meshes |= fragment.inputs()?.iter().any(Varying::is_per_primitive);
    }
    let payload = given
        .get(&Mesh)
        .map(Shader::task_payload)
        .transpose()?
        .flatten();
    let tessellates = given.contains_key(&Control) || given.contains_key(&Evaluation);
    let is_needed = |stage: &Stage| match stage {
        Control | Evaluation => tessellates,
        Geometry => given.contains_key(stage),
        Vertex => !has_meshes,
        Task => given.contains_key(stage) || payload.is_some(),
        Mesh => has_meshes,
        _ => true,
    };
    let stages: Vec<Stage> = [Vertex, Control, Evaluation, Geometry, Task, Mesh, Fragment]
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
