//! Spells a partner's types, variables, constants and conversions.

use std::collections::BTreeSet;

use anyhow::Result;
use rspirv::dr::{Builder, Instruction, Operand};
use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass as Class, Word};

use crate::ir::Map;
use crate::reflect::{Place, Slot, Stage, Type};
use crate::semantics::{Kind, Scalar};

pub(super) struct Partner {
    pub code: Builder,
    pub stage: Stage,
    pub is_busy: bool,
    /// Whether it follows a task or mesh shader of NVIDIA's older extension.
    pub is_nv: bool,
    pub float: Word,
    /// The vertices of an output patch.
    pub vertices: u32,
    /// Arrays are of one type only if one constant gives their length.
    pub integers: Map<u32, Word>,
    pub capabilities: Vec<Capability>,
    pub extensions: BTreeSet<&'static str>,
    pub interface: Vec<Word>,
}

/// A variable, or the element of it that belongs to one vertex.
pub(super) struct Root {
    pub variable: Word,
    pub class: Class,
    pub vertex: Option<Word>,
}

impl Partner {
    pub(super) fn require(&mut self, capability: Capability, extension: &'static str) {
        self.capabilities.push(capability);
        self.extensions.insert(extension);
    }

    pub(super) fn pointer(&mut self, root: &Root, slot: &Slot, component: u32) -> Result<Word> {
        let last = (slot.count > 1).then_some(&component);
        let mut indices = Vec::from_iter(root.vertex);
        for &index in slot.path.iter().chain(last) {
            indices.push(self.integer(index));
        }
        if indices.is_empty() {
            return Ok(root.variable);
        }
        let scalar = self.scalar(slot.scalar);
        let ty = self.code.type_pointer(None, root.class, scalar);
        Ok(self.code.access_chain(ty, None, root.variable, indices)?)
    }

    pub(super) fn as_float(&mut self, value: Word, from: Scalar) -> Result<Word> {
        let value = self.resize(value, from, 32)?;
        Ok(match from.kind {
            Kind::Float => value,
            Kind::Signed | Kind::Unsigned => self.code.convert_s_to_f(self.float, None, value)?,
        })
    }

    pub(super) fn as_scalar(&mut self, value: Word, to: Scalar) -> Result<Word> {
        let word = to.as_word();
        let ty = self.scalar(word);
        let value = if to.kind == Kind::Float {
            value
        } else {
            self.code.convert_f_to_s(ty, None, value)?
        };
        self.resize(value, word, to.bits)
    }

    fn resize(&mut self, value: Word, from: Scalar, bits: u32) -> Result<Word> {
        let ty = self.scalar(Scalar { bits, ..from });
        Ok(match from.kind {
            _ if from.bits == bits => value,
            Kind::Float => self.code.f_convert(ty, None, value)?,
            Kind::Signed => self.code.s_convert(ty, None, value)?,
            Kind::Unsigned => self.code.u_convert(ty, None, value)?,
        })
    }

    pub(super) fn affine(&mut self, value: Word, scale: f32, offset: f32) -> Result<Word> {
        let (scale, offset) = (self.number(scale), self.number(offset));
        let scaled = self.code.f_mul(self.float, None, value, scale)?;
        Ok(self.code.f_add(self.float, None, scaled, offset)?)
    }

    pub(super) fn built_in(&mut self, built_in: BuiltIn, ty: &Type, class: Class) -> Word {
        let variable = self.variable(ty, class);
        self.code
            .decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(built_in)]);
        variable
    }

    pub(super) fn variable(&mut self, ty: &Type, class: Class) -> Word {
        let pointee = self.ty(ty);
        let (pointer, id) = (self.code.type_pointer(None, class, pointee), self.code.id());
        // The builder's own `variable` would put it into the open function.
        let inst = Instruction::new(Op::Variable, Some(pointer), Some(id), vec![class.into()]);
        self.code.module_mut().types_global_values.push(inst);
        self.interface.push(id);
        id
    }

    pub(super) fn ty(&mut self, ty: &Type) -> Word {
        match ty {
            Type::Scalar(scalar) => self.scalar(*scalar),
            Type::Vector(scalar, count) => {
                let scalar = self.scalar(*scalar);
                self.code.type_vector(scalar, *count)
            }
            Type::Matrix(column, count) => {
                let column = self.ty(column);
                self.code.type_matrix(column, *count)
            }
            Type::Array(element, length) => {
                let (element, length) = (self.ty(element), self.integer(*length));
                self.code.type_array(element, length)
            }
            Type::Struct { members, is_block } => {
                let types = Vec::from_iter(members.iter().map(|(_, ty)| self.ty(ty)));
                let id = self.code.id();
                for (index, (place, _)) in (0..).zip(members) {
                    for (kind, value) in decorations(*place) {
                        self.code.member_decorate(id, index, kind, value);
                    }
                }
                if *is_block {
                    self.code.decorate(id, Decoration::Block, []);
                }
                self.code.type_struct_id(Some(id), types)
            }
        }
    }

    pub(super) fn scalar(&mut self, scalar: Scalar) -> Word {
        let is_in_payload = self.stage == Stage::Task;
        if scalar.bits == 16 && !is_in_payload {
            self.require(Capability::StorageInputOutput16, "SPV_KHR_16bit_storage");
        }
        self.capabilities.extend(match (scalar.kind, scalar.bits) {
            (Kind::Float, 64) => Some(Capability::Float64),
            (_, 64) => Some(Capability::Int64),
            (Kind::Float, 16) if is_in_payload => Some(Capability::Float16),
            (_, 16) if is_in_payload => Some(Capability::Int16),
            (_, 8) => Some(Capability::Int8),
            _ => None,
        });
        match scalar.kind {
            Kind::Float => self.code.type_float(scalar.bits, None),
            kind => self
                .code
                .type_int(scalar.bits, u32::from(kind == Kind::Signed)),
        }
    }

    pub(super) fn integer(&mut self, value: u32) -> Word {
        let ty = self.scalar(Scalar::I32);
        *self
            .integers
            .entry(value)
            .or_insert_with(|| self.code.constant_bit32(ty, value))
    }

    pub(super) fn number(&mut self, value: f32) -> Word {
        self.code.constant_bit32(self.float, value.to_bits())
    }
}

pub(super) fn decorations(place: Place) -> impl Iterator<Item = (Decoration, Option<Operand>)> {
    let number = |decoration, value: Option<u32>| {
        value.map(|value| (decoration, Some(Operand::LiteralBit32(value))))
    };
    let patch = place.is_patch.then_some((Decoration::Patch, None));
    [
        number(Decoration::Location, place.location),
        number(Decoration::Component, place.component),
        patch,
        place
            .is_per_primitive
            .then_some((Decoration::PerPrimitiveEXT, None)),
    ]
    .into_iter()
    .flatten()
}
