//! The generated stages that only start others: ray generation and task shaders.

use anyhow::Result;
use spirv::{Capability, ExecutionMode as Mode, StorageClass as Class, Word};

use super::Partner;
use crate::reflect::{Shader, Stage};
use crate::semantics::Scalar;

impl Partner {
    /// The whole body. Drivers compile every stage of a ray tracing pipeline, whether or not a ray
    /// can reach it, so a ray generation shader needs no code.
    pub(super) fn launch(&mut self, main: Word, mesh: Option<&Shader>) -> Result<()> {
        if self.stage == Stage::RayGeneration {
            self.require(Capability::RayTracingKHR, "SPV_KHR_ray_tracing");
            return Ok(self.code.ret()?);
        }
        self.require_meshes();
        self.code.execution_mode(main, Mode::LocalSize, [1, 1, 1]);
        let payload = mesh.map(Shader::task_payload).transpose()?.flatten();
        let payload = payload.map(|ty| self.variable(&ty, Class::TaskPayloadWorkgroupEXT));
        let one = self.unsigned(1);
        Ok(self.code.emit_mesh_tasks_ext(one, one, one, payload)?)
    }

    pub(super) fn unsigned(&mut self, value: u32) -> Word {
        let ty = self.scalar(Scalar::U32);
        self.code.constant_bit32(ty, value)
    }
}
