//! Generates the stages that a pipeline lacks.

mod emit;
mod launch;
mod mesh;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use rspirv::binary::Assemble;
use rspirv::dr::Builder;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode as Mode, StorageClass as Class, Word};

use crate::ir::{Id, Map, Module};
use crate::reflect::{Place, Shader, Source, Stage, Type, Varying};
use crate::semantics::Scalar;
use emit::{Partner, Root, decorations};

/// The length of the input arrays of tessellation stages, as in GLSL.
const MAX_PATCH_VERTICES: u32 = 32;

/// What partners do with the interface that they share with a given stage. Drivers link stages,
/// so the same shader is compiled to different code beside each kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Partners {
    /// They read every input, and write varying values to every output, so nothing is optimized away.
    Busy,
    /// They declare the interface, which makes the pipeline valid, and leave it alone.
    Idle,
}

/// A shader for `stage`, to go between two that were given.
pub fn generate(
    stage: Stage,
    kind: Partners,
    before: Option<&Shader>,
    after: Option<&Shader>,
) -> Result<Shader> {
    let inputs = before.map(Shader::outputs).transpose()?.unwrap_or_default();
    let mut outputs = after.map(Shader::inputs).transpose()?.unwrap_or_default();
    if stage == Stage::Fragment {
        let place = Place {
            location: Some(0),
            ..Place::default()
        };
        outputs.push(Varying {
            id: Id(0),
            place,
            ty: Type::Vector(Scalar::F32, 4),
            is_patch: false,
            is_used: true,
        });
    }
    // The two tessellation stages share their execution modes.
    let twin = if stage == Stage::Control {
        after
    } else {
        before.filter(|_| stage == Stage::Evaluation)
    };
    let vertices = twin
        .and_then(|twin| twin.mode_value(Mode::OutputVertices))
        .unwrap_or(3);

    let mut code = Builder::new();
    let is_with_mesh = before.is_some_and(|before| before.stage == Stage::Mesh);
    let is_classic = stage < Stage::Task || (stage == Stage::Fragment && !is_with_mesh);
    let is_nv = before.is_some_and(Shader::is_nv_mesh);
    // The extensions for meshes and rays need it.
    code.set_version(1, if is_classic || is_nv { 0 } else { 4 });
    code.memory_model(spirv::AddressingModel::Logical, spirv::MemoryModel::GLSL450);
    let float = code.type_float(32, None);
    let capabilities = vec![Capability::Shader];
    let partner = Partner {
        code,
        stage,
        is_nv,
        extensions: BTreeSet::new(),
        is_busy: kind == Partners::Busy,
        float,
        vertices,
        capabilities,
        integers: Map::default(),
        interface: Vec::new(),
    };
    let words = partner.build(&inputs, &outputs, twin, after)?;
    let bytes = Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes));
    let label = format!("the generated {} shader", stage.name());
    let source = Source::new(label, Module::from_bytes(&bytes)?)?;
    let shader = source.shaders(None)?.pop();
    shader.context("a generated shader has no entry point")
}

impl Partner {
    fn build(
        mut self,
        inputs: &[Varying],
        outputs: &[Varying],
        twin: Option<&Shader>,
        after: Option<&Shader>,
    ) -> Result<Vec<u32>> {
        let void = self.code.type_void();
        let signature = self.code.type_function(void, []);
        let main = self
            .code
            .begin_function(void, None, spirv::FunctionControl::NONE, signature)?;
        self.code.begin_block(None)?;
        match self.stage {
            Stage::Task | Stage::RayGeneration => self.launch(main, after)?,
            _ => self.pass_on(main, inputs, outputs, twin)?,
        }
        self.code.end_function()?;
        self.set_modes(main, twin);
        self.capabilities.sort();
        self.capabilities.dedup();
        for &capability in &self.capabilities {
            self.code.capability(capability);
        }
        for &extension in &self.extensions {
            self.code.extension(extension);
        }
        let model = match self.stage {
            Stage::Mesh if self.is_nv => spirv::ExecutionModel::MeshNV,
            stage => stage.model(),
        };
        self.code.entry_point(model, main, "main", self.interface);
        Ok(self.code.module().assemble())
    }

    /// The body of a stage that has varyings.
    fn pass_on(
        &mut self,
        main: Word,
        inputs: &[Varying],
        outputs: &[Varying],
        twin: Option<&Shader>,
    ) -> Result<()> {
        let float = self.float;
        let (mut x, y, vertex) = self.coordinates()?;
        if self.stage == Stage::Mesh {
            self.begin_mesh(main, vertex)?;
        }
        let (reads, writes) = (self.is_busy, self.is_busy || self.stage == Stage::Fragment);
        for input in inputs {
            let root = self.declare(input, Class::Input, vertex);
            for slot in input.slots().into_iter().filter(|_| reads) {
                for component in 0..slot.count {
                    let pointer = self.pointer(&root, &slot, component)?;
                    let ty = self.scalar(slot.scalar);
                    let value = self.code.load(ty, None, pointer, None, [])?;
                    let value = self.as_float(value, slot.scalar)?;
                    x = self.code.f_add(float, None, x, value)?;
                }
            }
        }
        for output in outputs {
            let root = self.declare(output, Class::Output, vertex);
            for slot in output.slots().into_iter().filter(|_| writes) {
                for component in 0..slot.count {
                    let (axis, scale, offset) = slot.gradient(component);
                    let value = self.affine([x, y][axis], scale, offset)?;
                    let value = self.as_scalar(value, slot.scalar)?;
                    let pointer = self.pointer(&root, &slot, component)?;
                    self.code.store(pointer, value, None, [])?;
                }
            }
        }
        self.write_built_ins([x, y], vertex, twin)?;
        Ok(self.code.ret()?)
    }

    /// Two floats that differ between invocations, and the index of this invocation's vertex.
    /// In a vertex shader they go from 0 to 1 across the image, which one triangle covers.
    fn coordinates(&mut self) -> Result<(Word, Word, Word)> {
        let (float, first) = (self.float, self.integer(0));
        let (built_in, ty) = match self.stage {
            Stage::Vertex => (BuiltIn::VertexIndex, Type::Scalar(Scalar::I32)),
            Stage::Control => (BuiltIn::InvocationId, Type::Scalar(Scalar::I32)),
            Stage::Mesh => (BuiltIn::LocalInvocationIndex, Type::Scalar(Scalar::I32)),
            Stage::Evaluation => (BuiltIn::TessCoord, Type::Vector(Scalar::F32, 3)),
            _ => (BuiltIn::FragCoord, Type::Vector(Scalar::F32, 4)),
        };
        let (variable, id) = (self.built_in(built_in, &ty, Class::Input), self.ty(&ty));
        let value = self.code.load(id, None, variable, None, [])?;
        if let Type::Vector(..) = ty {
            let [x, y] =
                [0, 1].map(|index| self.code.composite_extract(float, None, value, [index]));
            return Ok((x?, y?, first));
        }
        let [x, y] = [1, 2].map(|mask| {
            let constant = self.integer(mask);
            let bit = self.code.bitwise_and(id, None, value, constant)?;
            let bit = self.as_float(bit, Scalar::I32)?;
            self.affine(bit, 2.0 / mask as f32, 0.0)
        });
        Ok((x?, y?, value))
    }

    fn write_built_ins(
        &mut self,
        [x, y]: [Word; 2],
        vertex: Word,
        twin: Option<&Shader>,
    ) -> Result<()> {
        if self.stage == Stage::Fragment {
            return Ok(());
        }
        let vector = Type::Vector(Scalar::F32, 4);
        let half = self.number(0.5);
        let one = self.number(1.0);
        let id = self.ty(&vector);
        let x = self.affine(x, 2.0, -1.0)?;
        let y = self.affine(y, 2.0, -1.0)?;
        let position = self.code.composite_construct(id, None, [x, y, half, one])?;
        if self.stage == Stage::Control {
            for (built_in, length) in [(BuiltIn::TessLevelOuter, 4), (BuiltIn::TessLevelInner, 2)] {
                let ty = Type::Array(Type::Scalar(Scalar::F32).into(), length);
                let (variable, id) = (self.built_in(built_in, &ty, Class::Output), self.ty(&ty));
                self.code.decorate(variable, Decoration::Patch, []);
                let levels = self.code.constant_composite(id, vec![one; length as usize]);
                self.code.store(variable, levels, None, [])?;
            }
        }
        let pointer = if self.stage.is_per_vertex(Class::Output, false) {
            let ty = Type::Array(vector.into(), self.vertices);
            let variable = self.built_in(BuiltIn::Position, &ty, Class::Output);
            let pointer_type = self.code.type_pointer(None, Class::Output, id);
            self.code
                .access_chain(pointer_type, None, variable, [vertex])?
        } else {
            self.built_in(BuiltIn::Position, &vector, Class::Output)
        };
        self.code.store(pointer, position, None, [])?;
        let makes_points = self.stage == Stage::Evaluation
            && twin.is_some_and(|twin| twin.has_mode(Mode::PointMode));
        if makes_points || self.stage == Stage::Vertex {
            self.capabilities
                .extend(makes_points.then_some(Capability::TessellationPointSize));
            let ty = Type::Scalar(Scalar::F32);
            let variable = self.built_in(BuiltIn::PointSize, &ty, Class::Output);
            self.code.store(variable, one, None, [])?;
        }
        Ok(())
    }

    fn set_modes(&mut self, main: Word, twin: Option<&Shader>) {
        if self.stage == Stage::Fragment {
            self.code.execution_mode(main, Mode::OriginUpperLeft, []);
        }
        let Some(twin) = twin else { return };
        self.capabilities.push(Capability::Tessellation);
        let choices: [&[Mode]; 3] = [
            &[Mode::Triangles, Mode::Quads, Mode::Isolines],
            &[
                Mode::SpacingEqual,
                Mode::SpacingFractionalEven,
                Mode::SpacingFractionalOdd,
            ],
            &[Mode::VertexOrderCw, Mode::VertexOrderCcw],
        ];
        for choice in choices {
            let shared = choice.iter().find(|&&mode| twin.has_mode(mode));
            let mode = *shared.unwrap_or(&choice[0]);
            self.code.execution_mode(main, mode, []);
        }
        if self.stage == Stage::Control || !twin.has_mode(Mode::OutputVertices) {
            self.code
                .execution_mode(main, Mode::OutputVertices, [self.vertices]);
        }
    }

    fn declare(&mut self, varying: &Varying, class: Class, vertex: Word) -> Root {
        let is_per_vertex = self.stage.is_per_vertex(class, varying.is_patch);
        let vertex = is_per_vertex.then_some(vertex);
        let length = if class == Class::Input {
            MAX_PATCH_VERTICES
        } else {
            self.vertices
        };
        let ty = if vertex.is_some() {
            &Type::Array(varying.ty.clone().into(), length)
        } else {
            &varying.ty
        };
        if varying.is_per_primitive() {
            self.require_meshes();
        }
        let variable = self.variable(ty, class);
        for (decoration, value) in decorations(varying.place) {
            self.code.decorate(variable, decoration, value);
        }
        let slots = varying.slots();
        let is_interpolated = slots.iter().all(|slot| slot.scalar == Scalar::F32);
        if self.stage == Stage::Fragment && class == Class::Input && !is_interpolated {
            self.code.decorate(variable, Decoration::Flat, []);
        }
        Root {
            variable,
            class,
            vertex,
        }
    }
}
