//! Constant values, apart from the instructions that spell them.

use std::sync::Arc;

use spirv::Op;

use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst};
use crate::semantics::{Number, Value, mask, sign_extend};

/// The most parts, at all depths together, that a constant is followed into.
const MAX_PARTS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// The bits of a number, with those above its width clear, or 0 or 1 for a boolean.
    Scalar(u64),
    Composite(Arc<[Constant]>),
}

impl Constant {
    /// The value of a constant instruction. A specialization constant has none yet.
    pub fn of(facts: &Facts, id: Id) -> Option<Self> {
        let def = facts.def(id).filter(|def| def.op().is_constant())?;
        Self::read(facts, def.ty()?, def, &mut { MAX_PARTS })
    }

    /// A small whole number, if `ty` is an integer type or a float of 32 or 64 bits.
    pub fn number(facts: &Facts, ty: Id, value: i8) -> Option<Self> {
        let ty = facts.def(ty).filter(|_| facts.allows_null(ty))?;
        Some(Self::Scalar(match (ty.op(), ty.width()?) {
            (Op::TypeInt, width @ ..=64) => value as u64 & mask(width),
            (Op::TypeFloat, 32) => f32::from(value).to_bits().into(),
            (Op::TypeFloat, 64) => f64::from(value).to_bits(),
            _ => return None,
        }))
    }

    /// Whether values of this type are small enough to follow.
    pub(super) fn fits(facts: &Facts, ty: Id) -> bool {
        let null = Inst::statement(Op::ConstantNull, []);
        facts.allows_null(ty) && Self::read(facts, ty, &null, &mut { MAX_PARTS }).is_some()
    }

    fn read(facts: &Facts, ty: Id, def: &Inst, budget: &mut usize) -> Option<Self> {
        *budget = budget.checked_sub(1)?;
        let ty = facts.def(ty)?;
        if ty.op() == Op::TypeBool || ty.width().is_some_and(|width| width <= 64) {
            return Some(Self::Scalar(
                def.constant_bits()? & mask(ty.width().unwrap_or(1)),
            ));
        }
        let part = |index: u32| match def.op() {
            Op::ConstantNull => Self::read(facts, ty.part_type(index)?, def, budget),
            Op::ConstantComposite => {
                let part = facts.def(def.args().get(index as usize)?.id()?)?;
                Self::read(facts, ty.part_type(index)?, part, budget)
            }
            _ => None,
        };
        let parts: Option<_> = (0..facts.length(ty)?).map(part).collect();
        parts.map(Self::Composite)
    }

    /// The result of `inst`, if that is a scalar or a vector. For a range of floats, it is the middle.
    pub fn of_numbers(facts: &Facts, inst: &Inst, numbers: &[Number]) -> Option<Self> {
        let ty = facts.def(inst.ty().filter(|&ty| facts.allows_null(ty))?)?;
        let scalar = |number: &Number| match number.value {
            Value::Exact(bits) => Some(Self::Scalar(bits)),
            Value::Range(range) => {
                let middle = range.low.midpoint(range.high);
                Some(Self::Scalar(number.ty.encode(middle)))
            }
            _ => None,
        };
        match ty.op() {
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => scalar(numbers.first()?),
            Op::TypeVector => {
                let parts = numbers.iter().map(scalar).collect::<Option<_>>()?;
                Some(Self::Composite(parts))
            }
            _ => None,
        }
    }

    /// The instruction that spells this value with type `ty`, found or made.
    pub fn declare(&self, editor: &mut Editor, ty: Id) -> Option<Id> {
        let def = editor.facts.def(ty)?;
        match self {
            Self::Scalar(bits) if def.op() == Op::TypeBool => {
                Some(editor.globals.boolean(*bits != 0))
            }
            // A narrow signed literal fills its word with the sign.
            Self::Scalar(bits) if def.is_signed() => {
                let bits = sign_extend(*bits, def.width()?) as u64;
                Some(editor.globals.number(ty, bits))
            }
            Self::Scalar(bits) => def.width().map(|_| editor.globals.number(ty, *bits)),
            Self::Composite(parts) => {
                let ids = parts
                    .iter()
                    .zip(0..)
                    .map(|(part, index)| part.declare(editor, def.part_type(index)?));
                let ids: Vec<Id> = ids.collect::<Option<_>>()?;
                Some(editor.globals.composite(ty, &ids))
            }
        }
    }

    pub(super) fn bits(&self) -> Option<u64> {
        if let Self::Scalar(bits) = self {
            Some(*bits)
        } else {
            None
        }
    }

    /// The parts of a composite; a scalar is its own only part.
    pub(super) fn parts(&self) -> &[Self] {
        if let Self::Composite(parts) = self {
            parts
        } else {
            std::slice::from_ref(self)
        }
    }
}
