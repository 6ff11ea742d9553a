//! What a generated mesh shader has beyond a vertex shader. Each of its invocations makes one
//! vertex and one triangle, so that one index serves for both kinds of output.

use anyhow::Result;
use spirv::{BuiltIn, Capability, ExecutionMode as Mode, StorageClass as Class, Word};

use super::Partner;
use crate::reflect::Type;
use crate::semantics::Scalar;

impl Partner {
    pub(super) fn require_meshes(&mut self) {
        if self.is_nv {
            self.require(Capability::MeshShadingNV, "SPV_NV_mesh_shader");
        } else {
            self.require(Capability::MeshShadingEXT, "SPV_EXT_mesh_shader");
        }
    }

    /// This comes before any output is written.
    pub(super) fn begin_mesh(&mut self, main: Word, invocation: Word) -> Result<()> {
        self.require_meshes();
        let count = self.vertices;
        self.code
            .execution_mode(main, Mode::LocalSize, [count, 1, 1]);
        self.code
            .execution_mode(main, Mode::OutputVertices, [count]);
        self.code
            .execution_mode(main, Mode::OutputPrimitivesEXT, [count]);
        self.code.execution_mode(main, Mode::OutputTrianglesEXT, []);
        // There, a shader that states no count makes nothing.
        if self.is_nv {
            return Ok(());
        }
        let all = self.unsigned(count);
        self.code.set_mesh_outputs_ext(all, all)?;

        let triangle = Type::Vector(Scalar::U32, 3);
        let ty = self.ty(&triangle);
        let corners = [0, 1, 2].map(|corner| self.unsigned(corner));
        let corners = self.code.constant_composite(ty, corners);
        let triangles = Type::Array(triangle.into(), count);
        let triangles = self.built_in(
            BuiltIn::PrimitiveTriangleIndicesEXT,
            &triangles,
            Class::Output,
        );
        let pointer_type = self.code.type_pointer(None, Class::Output, ty);
        let pointer = self
            .code
            .access_chain(pointer_type, None, triangles, [invocation])?;
        Ok(self.code.store(pointer, corners, None, [])?)
    }
}
