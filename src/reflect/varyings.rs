//! The inputs and outputs that have locations.

use anyhow::{Context, Result, bail};
use spirv::{Decoration, Op, StorageClass};

use super::{Shader, Source, Stage, Variable};
use crate::ir::Id;
use crate::semantics::Scalar;

/// The most parts, at all depths together, of one variable. Devices offer about 128 scalars.
const MAX_PARTS: u32 = 1024;
/// Devices offer about 16 KiB.
const MAX_PAYLOAD_PARTS: u32 = 1 << 16;

#[derive(Clone)]
pub enum Type {
    Scalar(Scalar),
    Vector(Scalar, u32),
    Matrix(Box<Type>, u32),
    Array(Box<Type>, u32),
    Struct {
        members: Vec<(Place, Type)>,
        is_block: bool,
    },
}

#[derive(Clone, Copy, Default)]
pub struct Place {
    pub location: Option<u32>,
    pub component: Option<u32>,
    pub is_patch: bool,
    pub is_per_primitive: bool,
}

#[derive(Clone)]
pub struct Varying {
    pub id: Id,
    pub place: Place,
    /// The type for one vertex, in the stages that see several.
    pub ty: Type,
    /// Whether the variable or its members are decorated so.
    pub is_patch: bool,
    pub is_used: bool,
}

/// A scalar or a vector within a varying.
pub struct Slot {
    /// The indices that lead to it.
    pub path: Vec<u32>,
    pub location: u32,
    pub component: u32,
    pub scalar: Scalar,
    pub count: u32,
}

impl Slot {
    /// How a component of a fragment shader's input is made up: the axis of the image along which it
    /// grows, how much it grows across the image, and where it starts. It depends on the place alone,
    /// so it stays when other inputs go.
    pub fn gradient(&self, component: u32) -> (usize, f32, f32) {
        let place = self.location as f32 + (self.component as f32 + component as f32) / 4.0;
        let axis = (self.component ^ component) as usize & 1;
        (axis, 1.0 / (1.0 + place / 8.0), place / 64.0)
    }

    /// The location after its last.
    pub fn end(&self) -> u32 {
        self.location
            .saturating_add((self.count * self.scalar.bits).div_ceil(128))
    }
}

impl Varying {
    /// Whether a mesh shader gives it for each primitive, as a whole or member by member.
    pub fn is_per_primitive(&self) -> bool {
        let has_member = match &self.ty {
            Type::Struct { members, .. } => members.iter().any(|(place, _)| place.is_per_primitive),
            _ => false,
        };
        self.place.is_per_primitive || has_member
    }

    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        self.ty
            .add_slots(self.place, Vec::new(), &mut 0, &mut slots);
        slots
    }
}

impl Type {
    fn add_slots(&self, place: Place, path: Vec<u32>, next: &mut u32, slots: &mut Vec<Slot>) {
        *next = place.location.unwrap_or(*next);
        let below = |index| [&path[..], &[index]].concat();
        let (scalar, count) = match *self {
            Self::Scalar(scalar) => (scalar, 1),
            Self::Vector(scalar, count) => (scalar, count),
            Self::Matrix(ref part, count) | Self::Array(ref part, count) => {
                let place = Place {
                    location: None,
                    ..place
                };
                return (0..count)
                    .for_each(|index| part.add_slots(place, below(index), next, slots));
            }
            Self::Struct { ref members, .. } => {
                return (0..).zip(members).for_each(|(index, (place, ty))| {
                    ty.add_slots(*place, below(index), next, slots)
                });
            }
        };
        let slot = Slot {
            path,
            location: *next,
            component: place.component.unwrap_or(0),
            scalar,
            count,
        };
        *next = slot.end();
        slots.push(slot);
    }

    /// `copies` is how often the arrays around this type repeat it.
    fn read(source: &Source, id: Id, copies: u32, budget: &mut u32) -> Result<Self> {
        *budget = budget.checked_sub(copies).context("it is too large")?;
        let ty = source.def(id)?;
        if let Some(scalar) = Scalar::of(ty) {
            return Ok(Self::Scalar(scalar));
        }
        let mut part =
            |id, count: u32| Self::read(source, id, copies.saturating_mul(count), budget);
        Ok(match (ty.op(), ty.element_type(), ty.component_count()) {
            (Op::TypeVector, Some(element), Some(count @ 2..=4)) => Self::Vector(
                Scalar::of(source.def(element)?).context("it is not made of numbers")?,
                count,
            ),
            (Op::TypeMatrix, Some(column), Some(count @ 2..=4)) => {
                Self::Matrix(part(column, count)?.into(), count)
            }
            (Op::TypeArray, Some(element), _) => {
                let length = source.length(ty)?;
                Self::Array(part(element, length)?.into(), length)
            }
            (Op::TypeStruct, ..) => {
                let member = |(index, ty)| Ok((Place::read(source, id, Some(index)), part(ty, 1)?));
                let members = (0..)
                    .zip(ty.member_types())
                    .map(member)
                    .collect::<Result<_>>()?;
                Self::Struct {
                    members,
                    is_block: source.facts.is_decorated(id, Decoration::Block),
                }
            }
            (op, ..) => bail!("it holds an Op{op:?}"),
        })
    }
}

impl Place {
    fn read(source: &Source, id: Id, member: Option<u32>) -> Self {
        let value = |decoration| source.decoration(id, member, decoration);
        let is_patch = value(Decoration::Patch).is_some();
        Self {
            location: value(Decoration::Location),
            component: value(Decoration::Component),
            is_patch,
            is_per_primitive: value(Decoration::PerPrimitiveEXT).is_some(),
        }
    }
}

impl Stage {
    /// Whether such a variable is an array with an element for each vertex, or for each primitive
    /// of a mesh.
    pub fn is_per_vertex(self, class: StorageClass, is_patch: bool) -> bool {
        let sees_several =
            matches!(self, Self::Evaluation | Self::Geometry) && class == StorageClass::Input;
        let makes_several = self == Self::Mesh && class == StorageClass::Output;
        !is_patch && (self == Self::Control || sees_several || makes_several)
    }
}

impl Shader {
    pub fn inputs(&self) -> Result<Vec<Varying>> {
        self.varyings(StorageClass::Input)
    }

    /// The outputs that reach the next stage, or the attachments.
    pub fn outputs(&self) -> Result<Vec<Varying>> {
        self.varyings(StorageClass::Output)
    }

    /// The type of what a task shader hands to a mesh shader.
    pub fn task_payload(&self) -> Result<Option<Type>> {
        let mut variables = self.variables();
        let payload =
            variables.find(|variable| variable.class == StorageClass::TaskPayloadWorkgroupEXT);
        let read = |variable: Variable| {
            Type::read(&self.source, variable.ty, 1, &mut { MAX_PAYLOAD_PARTS })
        };
        payload
            .map(read)
            .transpose()
            .with_context(|| format!("{}: the task payload", self.source.label))
    }

    fn varyings(&self, class: StorageClass) -> Result<Vec<Varying>> {
        let read = |variable: Variable| {
            let varying = self.varying(variable);
            varying.with_context(|| self.describe(variable)).transpose()
        };
        self.variables()
            .filter(|variable| variable.class == class)
            .filter_map(read)
            .collect()
    }

    fn varying(&self, variable: Variable) -> Result<Option<Varying>> {
        let (source, facts) = (&*self.source, &self.source.facts);
        let elements =
            std::iter::successors(Some(variable.ty), |&ty| facts.def(ty)?.element_type());
        let innermost = elements
            .take(MAX_PARTS as usize)
            .last()
            .unwrap_or(variable.ty);
        let has = |decoration| {
            facts.is_decorated(variable.id, decoration) || facts.is_decorated(innermost, decoration)
        };
        let is_set = |decoration| {
            source
                .decoration(variable.id, None, decoration)
                .is_some_and(|value| value != 0)
        };
        if has(Decoration::BuiltIn)
            || has(Decoration::PerTaskNV)
            || is_set(Decoration::Stream)
            || is_set(Decoration::Index)
        {
            return Ok(None);
        }
        anyhow::ensure!(has(Decoration::Location), "it has no Location");
        let place = Place::read(source, variable.id, None);
        let is_patch = has(Decoration::Patch);
        let mut ty = variable.ty;
        if self.stage.is_per_vertex(variable.class, is_patch) || has(Decoration::PerVertexKHR) {
            let element = source.def(ty)?.element_type();
            ty = element.context("it must be an array, with an element for each vertex")?;
        }
        Ok(Some(Varying {
            id: variable.id,
            place,
            ty: Type::read(source, ty, 1, &mut { MAX_PARTS })?,
            is_patch,
            is_used: variable.is_used,
        }))
    }
}
