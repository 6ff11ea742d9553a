//! The shader stages of Vulkan.

use spirv::ExecutionModel as Model;

/// The graphics stages are in the order of a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Vertex,
    Control,
    Evaluation,
    Geometry,
    Task,
    Mesh,
    Fragment,
    Compute,
    RayGeneration,
    Intersection,
    AnyHit,
    ClosestHit,
    Miss,
    Callable,
}

/// Each with its name, its `VkShaderStageFlagBits`, and its execution models, the usual one first.
#[rustfmt::skip]
const STAGES: [(Stage, &str, u32, &[Model]); 14] = [
    (Stage::Vertex, "vertex", 0x1, &[Model::Vertex]),
    (Stage::Control, "tessellation control", 0x2, &[Model::TessellationControl]),
    (Stage::Evaluation, "tessellation evaluation", 0x4, &[Model::TessellationEvaluation]),
    (Stage::Geometry, "geometry", 0x8, &[Model::Geometry]),
    (Stage::Task, "task", 0x40, &[Model::TaskEXT, Model::TaskNV]),
    (Stage::Mesh, "mesh", 0x80, &[Model::MeshEXT, Model::MeshNV]),
    (Stage::Fragment, "fragment", 0x10, &[Model::Fragment]),
    (Stage::Compute, "compute", 0x20, &[Model::GLCompute]),
    (Stage::RayGeneration, "ray generation", 0x100, &[Model::RayGenerationKHR]),
    (Stage::Intersection, "intersection", 0x1000, &[Model::IntersectionKHR]),
    (Stage::AnyHit, "any-hit", 0x200, &[Model::AnyHitKHR]),
    (Stage::ClosestHit, "closest-hit", 0x400, &[Model::ClosestHitKHR]),
    (Stage::Miss, "miss", 0x800, &[Model::MissKHR]),
    (Stage::Callable, "callable", 0x2000, &[Model::CallableKHR]),
];

impl Stage {
    /// `None` for a model that Vulkan does not have, such as an OpenCL kernel's.
    pub fn of(model: Model) -> Option<Self> {
        let mut rows = STAGES.iter();
        rows.find(|row| row.3.contains(&model)).map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        STAGES[self as usize].1
    }

    pub fn bit(self) -> u32 {
        STAGES[self as usize].2
    }

    pub fn model(self) -> Model {
        STAGES[self as usize].3[0]
    }

    pub fn is_graphics(self) -> bool {
        self <= Self::Fragment
    }

    pub fn is_ray_tracing(self) -> bool {
        self >= Self::RayGeneration
    }
}
