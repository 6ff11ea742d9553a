//! Writes arithmetic on scalars and vectors, just before the instruction that it is to replace.

use spirv::{Decoration, GlslStd450Op, Op};

use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map, Word};

/// A module while the edits of one kind are made in it.
pub struct Draft<'a> {
    pub editor: Editor<'a>,
    /// The functions that have been added, by their name and the type of their result.
    pub functions: Map<(&'static str, Id), Id>,
}

/// A scalar or vector type with which the module may compute.
#[derive(Clone, Copy)]
pub struct Shape {
    pub ty: Id,
    pub scalar: Id,
    /// 1 for a scalar.
    pub count: u32,
    /// `OpTypeBool`, `OpTypeInt` or `OpTypeFloat`.
    pub class: Op,
    pub width: u32,
}

impl Shape {
    pub fn of_type(facts: &Facts, ty: Id) -> Option<Self> {
        let whole = facts.def(ty).filter(|_| facts.allows_null(ty))?;
        let (scalar, count) = match whole.op() {
            Op::TypeVector => (facts.def(whole.element_type()?)?, whole.component_count()?),
            _ => (whole, 1),
        };
        let is_plain = match scalar.op() {
            Op::TypeBool | Op::TypeInt => true,
            Op::TypeFloat => !scalar.has_float_encoding(),
            _ => false,
        };
        (is_plain && (1..=16).contains(&count)).then_some(Self {
            ty,
            scalar: scalar.result()?,
            count,
            class: scalar.op(),
            width: scalar.width().unwrap_or(0),
        })
    }

    pub fn of_value(facts: &Facts, value: Id) -> Option<Self> {
        Self::of_type(facts, facts.type_of(value)?)
    }

    pub fn of_result(facts: &Facts, inst: &Inst) -> Option<Self> {
        Self::of_type(facts, inst.ty()?)
    }
}

/// The values that an instruction computes with, each with its place among the arguments.
pub fn placed_operands(inst: &Inst) -> impl Iterator<Item = (usize, Id)> + '_ {
    inst.id_operands().skip(usize::from(inst.is_ext_inst()))
}

pub fn operands(inst: &Inst) -> Vec<Id> {
    placed_operands(inst).map(|(_, id)| id).collect()
}

/// What `NoContraction` applies to.
pub fn is_float_arithmetic(op: Op) -> bool {
    use Op::*;
    matches!(op, FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod)
        || is_between(op, VectorTimesScalar, Dot)
}

pub fn is_between(op: Op, first: Op, last: Op) -> bool {
    (first as u32..=last as u32).contains(&(op as u32))
}

/// Whether each component of the result comes from the same component of each operand, and from
/// nothing else.
pub fn is_per_component(facts: &Facts, inst: &Inst) -> bool {
    use GlslStd450Op::*;
    if let Some(op) = facts.glsl_op(inst) {
        let ranges = [
            (Round, InverseSqrt),
            (FMin, FMix),
            (Step, Fma),
            (FindILsb, FindUMsb),
            (NMin, NClamp),
        ];
        let holds = |(first, last)| (first as u32..=last as u32).contains(&(op as u32));
        return ranges.into_iter().any(holds);
    }
    let ranges = [
        (Op::ConvertFToU, Op::FConvert),
        (Op::SNegate, Op::FMod),
        (Op::IsNan, Op::IsInf),
        (Op::LogicalEqual, Op::FUnordGreaterThanEqual),
        (Op::ShiftRightLogical, Op::Not),
        (Op::BitReverse, Op::BitCount),
    ];
    let holds = |(first, last)| is_between(inst.op(), first, last);
    ranges.into_iter().any(holds)
}

/// Whether other code can stand for the instruction. A decoration such as a rounding mode is a part
/// of its meaning that the new code would lack.
pub fn is_replaceable(facts: &Facts, inst: &Inst) -> bool {
    use Decoration::{NoContraction, NonUniform, RelaxedPrecision};
    let is_harmless = |mark: &Inst| {
        matches!(
            mark.decoration(),
            Some(RelaxedPrecision | NoContraction | NonUniform)
        )
    };
    let has_only_harmless = |id| facts.decorations(id).all(is_harmless);
    !inst.is_opaque() && inst.result().is_some_and(has_only_harmless)
}

/// The author's name for a function or a variable, or else its id.
pub fn name(facts: &Facts, id: Option<Id>) -> String {
    let Some(id) = id else {
        return String::new();
    };
    facts.source_name(id).unwrap_or(format!("%{}", id.0))
}

/// What a shader's author would call the operation.
pub fn noun(facts: &Facts, inst: &Inst) -> String {
    use Op::*;
    if let Some(op) = facts.glsl_op(inst) {
        return format!("{op:?}");
    }
    let noun = match inst.op() {
        IAdd | FAdd => "addition",
        ISub | FSub => "subtraction",
        IMul | FMul | VectorTimesScalar => "multiplication",
        UDiv | SDiv | FDiv => "division",
        UMod | SMod | SRem | FMod | FRem => "remainder",
        SNegate | FNegate => "negation",
        Dot => "dot product",
        Select => "selection",
        VectorShuffle => "swizzle",
        CompositeConstruct => "constructor",
        Store => "assignment",
        op if is_between(op, MatrixTimesScalar, MatrixTimesMatrix) => "matrix product",
        op if is_between(op, ConvertFToU, FConvert) => "conversion",
        op if is_between(op, IEqual, FUnordGreaterThanEqual) => "comparison",
        op if is_between(op, ShiftRightLogical, ShiftLeftLogical) => "shift",
        op => return format!("Op{op:?}"),
    };
    noun.into()
}

/// New code in front of `site`. It is as precise as that is.
pub struct Code<'d, 'a> {
    pub draft: &'d mut Draft<'a>,
    pub facts: &'a Facts,
    pub site: &'d Inst,
}

impl<'d, 'a> Code<'d, 'a> {
    pub fn before(draft: &'d mut Draft<'a>, site: &'d Inst) -> Self {
        let facts = draft.editor.facts;
        Self { draft, facts, site }
    }

    pub fn emit(&mut self, op: Op, ty: Id, args: Vec<Word>) -> Id {
        let editor = &mut self.draft.editor;
        let id = editor.globals.fresh_id();
        editor.insert_before(self.site, Inst::new(op, Some(ty), Some(id), args));
        let is_precise = |site| self.facts.is_decorated(site, Decoration::NoContraction);
        if self.site.result().is_some_and(is_precise)
            && (is_float_arithmetic(op) || op == Op::ExtInst)
        {
            editor.declare(Inst::mark(id, Decoration::NoContraction));
        }
        id
    }

    pub fn op(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        self.emit(op, ty, operands.iter().copied().map(Word::Id).collect())
    }

    /// `None` unless the site is of GLSL.std.450 too.
    pub fn glsl(&mut self, op: GlslStd450Op, ty: Id, operands: &[Id]) -> Option<Id> {
        self.facts.glsl_op(self.site)?;
        let mut args = self.site.with_extended_number(op as u32).args()[..2].to_vec();
        args.extend(operands.iter().copied().map(Word::Id));
        Some(self.emit(Op::ExtInst, ty, args))
    }

    pub fn extract(&mut self, ty: Id, whole: Id, index: u32) -> Id {
        let args = vec![Word::Id(whole), Word::Literal(index)];
        self.emit(Op::CompositeExtract, ty, args)
    }

    /// One component of a value that the module had before. A scalar stands for each of them.
    pub fn component(&mut self, value: Id, index: u32) -> Option<Id> {
        let shape = Shape::of_value(self.facts, value)?;
        Some(match shape.count {
            1 => value,
            _ => self.extract(shape.scalar, value, index),
        })
    }

    /// A scalar or a vector, of which `make` gives each component.
    pub fn build(
        &mut self,
        shape: Shape,
        mut make: impl FnMut(&mut Self, u32) -> Option<Id>,
    ) -> Option<Id> {
        let parts = (0..shape.count).map(|index| make(self, index));
        Some(match parts.collect::<Option<Vec<Id>>>()?[..] {
            [only] => only,
            ref parts => self.op(Op::CompositeConstruct, shape.ty, parts),
        })
    }

    pub fn splat(&mut self, shape: Shape, scalar: Id) -> Option<Id> {
        self.build(shape, |_, _| Some(scalar))
    }

    /// The terms, joined from the left by `op`.
    pub fn fold(&mut self, op: Op, ty: Id, terms: Vec<Id>) -> Option<Id> {
        let terms = terms.into_iter();
        terms.reduce(|left, right| self.op(op, ty, &[left, right]))
    }

    /// The constant with 1 in each component.
    pub fn one(&mut self, shape: Shape) -> Option<Id> {
        let bits = match (shape.class, shape.width) {
            (Op::TypeInt, _) => 1,
            (Op::TypeFloat, 16) => 0x3c00,
            (Op::TypeFloat, 32) => 1f32.to_bits().into(),
            (Op::TypeFloat, 64) => 1f64.to_bits(),
            _ => return None,
        };
        let globals = &mut self.draft.editor.globals;
        let one = globals.number(shape.scalar, bits);
        Some(match shape.count {
            1 => one,
            count => globals.composite(shape.ty, &vec![one; count as usize]),
        })
    }

    /// The type of a comparison of two such values.
    pub fn truth_type(&mut self, shape: Shape) -> Id {
        let globals = &mut self.draft.editor.globals;
        let boolean = globals.bool_type();
        match shape.count {
            1 => boolean,
            count => globals.vector_type(boolean, count),
        }
    }

    /// Has `value` take the site's place.
    pub fn finish(self, value: Id) {
        self.draft.editor.forward(self.site, value);
    }
}
