//! All that a pipeline is made from, worked out with no device.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Result, ensure};
use ash::vk::{self, PrimitiveTopology as Topology};
use spirv::ExecutionMode as Mode;

use super::names::{texel_format, vector_format};
use super::partner::{self, Partners};
use crate::reflect::{
    Descriptors, Resource, Shader, Source, Stage, Targets, Texel, Varying, attribute_name,
};

pub struct Plan {
    /// In the order of the pipeline.
    pub shaders: Vec<Shader>,
    pub has_partners: bool,
    pub descriptors: Descriptors,
    pub attributes: Vec<vk::VertexInputAttributeDescription>,
    pub targets: Targets,
    /// The size that one stage requires.
    pub subgroup_size: Option<(Stage, u32)>,
    pub has_full_subgroups: bool,
    /// Those of the images and the attributes of a run, by name.
    pub formats: BTreeMap<String, Texel>,
}

impl Plan {
    /// A pipeline around `main`. Each of `others` gives the stages that are still free.
    pub fn new(main: &Shader, others: &[Rc<Source>], partners: Partners) -> Result<Self> {
        ensure!(
            main.stage != Stage::Compute || others.is_empty(),
            "a compute pipeline has no other stages"
        );
        let mut given = BTreeMap::from_iter(main.stages().into_iter().map(|own| (own.stage, own)));
        for other in others {
            let before = given.len();
            for shader in other.shaders(None)? {
                if goes_with(shader.stage, main.stage) {
                    given.entry(shader.stage).or_insert(shader);
                }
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
        let descriptors = descriptors(&shaders)?;
        let attributes = given
            .get(&Stage::Vertex)
            .map_or(Ok(Vec::new()), attributes)?;
        let mut targets = Targets::default();
        if let Some(fragment) = shaders.iter().find(|own| own.stage == Stage::Fragment) {
            targets = Targets::of(fragment, &descriptors)?;
        }
        Ok(Self {
            has_partners: shaders.len() > given.len(),
            shaders,
            descriptors,
            attributes,
            targets,
            formats: BTreeMap::new(),
            subgroup_size: None,
            has_full_subgroups: false,
        })
    }

    /// A pipeline that runs a vertex shader and draws nothing.
    pub fn vertices_only(vertex: &Shader) -> Result<Self> {
        let shaders = vec![vertex.clone()];
        let attributes = attributes(vertex)?;
        Ok(Self {
            descriptors: descriptors(&shaders)?,
            shaders,
            has_partners: false,
            attributes,
            targets: Targets::default(),
            formats: BTreeMap::new(),
            subgroup_size: None,
            has_full_subgroups: false,
        })
    }

    /// Takes the formats of a run's resources. Each attribute then has its own buffer.
    pub fn fit_to(&mut self, resources: &[Resource]) {
        for resource in resources {
            let texel = resource.shape.texel().or(resource.attribute);
            self.formats
                .extend(texel.map(|texel| (resource.name.clone(), texel)));
        }
        for (binding, attribute) in (0..).zip(&mut self.attributes) {
            if let Some(&texel) = self.formats.get(&attribute_name(attribute.location)) {
                attribute.binding = binding;
                attribute.format = texel_format(texel);
            }
        }
    }

    pub fn is_vertices_only(&self) -> bool {
        self.shader(Stage::Vertex).is_some() && self.shaders.len() == 1
    }

    pub fn shader(&self, stage: Stage) -> Option<&Shader> {
        self.shaders.iter().find(|shader| shader.stage == stage)
    }

    pub fn topology(&self) -> Topology {
        match self.shader(Stage::Geometry) {
            _ if self.shader(Stage::Control).is_some() => Topology::PATCH_LIST,
            Some(own) if own.has_mode(Mode::InputPoints) => Topology::POINT_LIST,
            Some(own) if own.has_mode(Mode::InputLines) => Topology::LINE_LIST,
            Some(own) if own.has_mode(Mode::InputLinesAdjacency) => {
                Topology::LINE_LIST_WITH_ADJACENCY
            }
            Some(own) if own.has_mode(Mode::InputTrianglesAdjacency) => {
                Topology::TRIANGLE_LIST_WITH_ADJACENCY
            }
            _ => Topology::TRIANGLE_LIST,
        }
    }

    /// The vertices of an input patch. No shader states them; most pass each one on.
    pub fn patch_size(&self) -> u32 {
        let stated = |stage| self.shader(stage)?.mode_value(Mode::OutputVertices);
        let size = stated(Stage::Control).or(stated(Stage::Evaluation));
        size.unwrap_or(3)
    }
}

fn descriptors(shaders: &[Shader]) -> Result<Descriptors> {
    let descriptors = Descriptors::of(shaders)?;
    ensure!(
        descriptors.loose_uniforms.is_empty(),
        "the shader has uniforms outside a block, which OpenGL allows and Vulkan does not"
    );
    Ok(descriptors)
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
            let shader = partner::generate(RayGeneration, partners, None, None)?;
            shaders.insert(RayGeneration, shader);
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
    let payload = given.get(&Mesh).map_or(Ok(None), Shader::task_payload)?;
    let tessellates = given.contains_key(&Control) || given.contains_key(&Evaluation);
    let is_needed = |stage: &Stage| match stage {
        Control | Evaluation => tessellates,
        Geometry => given.contains_key(stage),
        Vertex => !has_meshes,
        Task => given.contains_key(stage) || payload.is_some(),
        Mesh => has_meshes,
        _ => true,
    };
    let mut stages = vec![Vertex, Control, Evaluation, Geometry, Task, Mesh, Fragment];
    stages.retain(is_needed);
    let at = |index: usize| given.get(stages.get(index)?);
    let shader = |(index, &stage): (usize, _)| match at(index) {
        Some(shader) => Ok(shader.clone()),
        None => {
            let before = index.checked_sub(1).and_then(at);
            partner::generate(stage, partners, before, at(index + 1))
        }
    };
    stages.iter().enumerate().map(shader).collect()
}

/// One attribute for each location. All read the start of one buffer.
fn attributes(vertex: &Shader) -> Result<Vec<vk::VertexInputAttributeDescription>> {
    let mut attributes = BTreeMap::new();
    for slot in vertex.inputs()?.iter().flat_map(Varying::slots) {
        let format = vector_format(slot.scalar, slot.end() - slot.location > 1);
        let attribute = vk::VertexInputAttributeDescription::default();
        attributes.insert(
            slot.location,
            attribute.location(slot.location).format(format),
        );
    }
    Ok(attributes.into_values().collect())
}
