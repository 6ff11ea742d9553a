//! How much the code depends on each type and each constant, and so how far it can change.

use spirv::{Decoration, ExecutionModel, GlslStd450Op, Op};

use super::Facts;
use crate::ir::{Id, Inst, Map, Set, classes};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// Values are only stored, passed on, built and taken apart.
    #[default]
    Moved,
    /// They are computed with, but any width and any number of components would do.
    Computed,
    Fixed,
}

#[derive(Default)]
struct Usages(Map<Id, Usage>);

/// What could stand in for a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    None,
    /// It is an index, so zero or an undef.
    InRange,
    Any,
}

impl Facts {
    pub fn usage(&self, ty: Id) -> Usage {
        let usages = self.lazy.usages.get_or_init(|| {
            let mut usages = Usages::default();
            self.insts().iter().for_each(|inst| usages.scan(self, inst));
            usages
        });
        usages.0.get(&ty).copied().unwrap_or_default()
    }

    /// For each composite type that is built, or indexed by a constant: the fewest parts that it
    /// can have, as the code stands.
    pub fn least_lengths(&self) -> Map<Id, u32> {
        let mut lengths = Map::default();
        let mut raise = |ty: Id, length: u32| {
            let least = lengths.entry(ty).or_insert(length);
            *least = length.max(*least);
        };
        for inst in self.insts() {
            if let Some(ty) = inst.ty().filter(|_| inst.is_construction()) {
                raise(ty, u32::MAX);
            }
            for step in self.steps(inst) {
                if let Some(index) = self.index_value(step.index) {
                    raise(step.composite, index.saturating_add(1));
                }
            }
        }
        lengths
    }

    /// Whether the instruction treats each component alike, whatever their number and width.
    pub fn is_componentwise(&self, inst: &Inst) -> bool {
        use GlslStd450Op::*;
        let code = inst.operation().0 as u32;
        let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&code);
        within(Op::ConvertFToU, Op::ConvertUToF)
            || within(Op::SNegate, Op::VectorTimesScalar)
            || within(Op::IsNan, Op::IsInf)
            || within(Op::LogicalEqual, Op::FUnordGreaterThanEqual)
            || within(Op::ShiftRightLogical, Op::Not)
            || within(Op::DPdx, Op::FwidthCoarse)
            || within(Op::GroupNonUniformIAdd, Op::GroupNonUniformLogicalXor)
                && inst.arg_ids().count() == 2
            || self.glsl_op(inst).is_some_and(|op| {
                let within = |first: GlslStd450Op, last: GlslStd450Op| {
                    (first as u32..=last as u32).contains(&(op as u32))
                };
                within(Round, InverseSqrt)
                    || within(FMin, Fma)
                    || within(Normalize, Reflect)
                    || within(NMin, NClamp)
            })
    }

    /// How free the users of a constant leave its value.
    pub fn freedom(&self, constant: Id) -> Freedom {
        // A part is as free as the composite constants that hold it.
        let mut least = Freedom::Any;
        let mut seen = Set::default();
        let mut stack = vec![constant];
        while least > Freedom::None
            && let Some(id) = stack.pop()
        {
            if self.is_decorated(id, Decoration::BuiltIn) {
                return Freedom::None;
            }
            let mut last = None;
            for user in self.users(id) {
                // A phi can use one constant thousands of times.
                if last == Some(user.name()) {
                    continue;
                }
                last = Some(user.name());
                least = least.min(self.freedom_in(user, id));
                if let Some(outer) = user.result()
                    && user.op().is_constant()
                    && user.is_construction()
                    && seen.insert(outer)
                {
                    stack.push(outer);
                }
            }
        }
        least
    }

    /// Whether any value of its type, constant or not, could stand where `user` has `constant`.
    pub fn takes_any_value(&self, user: &Inst, constant: Id) -> bool {
        self.freedom_in(user, constant) == Freedom::Any
    }

    pub fn freedom_in(&self, user: &Inst, constant: Id) -> Freedom {
        let op = user.op();
        // A subpass input is read at a constant (0, 0).
        let is_subpass =
            |id| self.type_def(id).and_then(Inst::image_dim) == Some(spirv::Dim::DimSubpassData);
        // Only shaders must state the scopes and the semantics of a barrier as constants.
        if matches!(op, Op::ControlBarrier | Op::MemoryBarrier)
            && !self.has_capability(spirv::Capability::Shader)
            && !self.rules.keep_defined
        {
            Freedom::InRange
        } else if self
            .member_steps(user)
            .any(|step| step.index.id() == Some(constant))
            || user.scopes().any(|id| id == constant)
            || user.arg_ids().take(1).any(is_subpass)
        {
            Freedom::None
        } else if user.chain_base().is_some()
            || matches!(op, Op::VectorExtractDynamic | Op::VectorInsertDynamic)
        {
            Freedom::InRange
        } else if classes::is_image_operation(op) {
            // The first operands are the image and the coordinate; of the rest, a lone level is free.
            let is_level =
                user.image_operands() == Some(spirv::ImageOperands::LOD) && !classes::is_gather(op);
            if is_level || !user.arg_ids().skip(2).any(|id| id == constant) {
                Freedom::Any
            } else {
                Freedom::None
            }
        } else if moves(user)
            || self.is_componentwise(user)
            || (user.is_ext_inst() && !self.is_non_semantic(user))
            || is_plain_math(user)
        {
            Freedom::Any
        } else {
            Freedom::None
        }
    }
}

fn is_plain_math(inst: &Inst) -> bool {
    let code = inst.op() as u32;
    (Op::ConvertFToU as u32..=Op::BitCount as u32).contains(&code)
        || classes::is_atomic(inst.op())
        || matches!(
            inst.op(),
            Op::VectorShuffle
                | Op::BranchConditional
                | Op::Switch
                | Op::TraceRayKHR
                | Op::RayQueryInitializeKHR
                | Op::Transpose
        )
}

/// Whether an instruction only holds or moves values, whole or in part.
fn moves(inst: &Inst) -> bool {
    use Op::*;
    inst.is_construction()
        || matches!(
            inst.op(),
            Load | Store
                | CopyObject
                | Phi
                | Undef
                | Constant
                | ConstantTrue
                | ConstantFalse
                | ConstantNull
                | Variable
                | Function
                | FunctionParameter
                | FunctionCall
                | ReturnValue
                | AccessChain
                | InBoundsAccessChain
                | CompositeExtract
                | CompositeInsert
        )
}

impl Usages {
    /// Of types, or of the types of values.
    fn raise(&mut self, facts: &Facts, ids: impl IntoIterator<Item = Id>, usage: Usage) {
        let mut stack = Vec::from_iter(ids.into_iter().map(|id| facts.type_of(id).unwrap_or(id)));
        while let Some(ty) = stack.pop() {
            let level = self.0.entry(ty).or_default();
            if let Some(def) = facts.def(ty).filter(|def| *level < usage && def.is_type()) {
                *level = usage;
                stack.extend(def.arg_ids());
            }
        }
    }

    fn scan(&mut self, facts: &Facts, inst: &Inst) {
        use Usage::{Computed, Fixed};
        let is_other_vector = |&id: &Id| {
            let ty = facts.type_of(id).unwrap_or(id);
            facts.is_a(ty, Op::TypeVector) && Some(ty) != inst.ty()
        };
        match inst.op() {
            Op::TypeStruct
            | Op::TypePointer
            | Op::TypeVector
            | Op::TypeRuntimeArray
            | Op::TypeFunction => {}
            Op::TypeArray => self.raise(facts, inst.length_id(), Computed),
            _ if inst.built_in().is_some() || inst.op() == Op::TypeForwardPointer => {
                self.raise(facts, inst.subject(), Fixed)
            }
            _ if inst.is_preamble() => {
                let values = inst.needs().filter(|&id| facts.function(id).is_none());
                self.raise(facts, values, Fixed);
            }
            Op::Variable if has_fixed_shape(facts, inst) => self.raise(facts, inst.ty(), Fixed),
            // Vectors that are parts of other vectors must stay vectors.
            Op::CompositeConstruct | Op::VectorShuffle
                if inst.ty().is_some_and(|ty| facts.is_a(ty, Op::TypeVector)) =>
            {
                self.raise(facts, inst.arg_ids().filter(is_other_vector), Fixed)
            }
            _ if moves(inst) => {
                let indices = inst.indices().iter().filter_map(|word| word.id());
                self.raise(facts, indices, Computed);
                self.raise(facts, inst.scopes(), Fixed);
            }
            // The result has the input's type, whatever that is. The sample and the offset have theirs.
            _ if facts.is_interpolation(inst) => {
                self.raise(facts, inst.ty(), Computed);
                let later = inst.later_extended_operands();
                self.raise(facts, later.filter_map(|place| inst.id_at(place)), Fixed);
            }
            _ if facts.is_componentwise(inst) => {
                // Vectors of two types would have to change together.
                let is_mixed = inst.references().any(|id| is_other_vector(&id));
                let usage = if is_mixed { Fixed } else { Computed };
                self.raise(facts, inst.references(), usage);
                self.raise(facts, inst.scopes(), Fixed);
            }
            _ => self.raise(facts, inst.references(), Fixed),
        }
    }
}

/// Whether the rules for a variable's type go beyond those for its layout.
fn has_fixed_shape(facts: &Facts, variable: &Inst) -> bool {
    use Decoration::*;
    use ExecutionModel::*;
    let mut decorations = variable
        .result()
        .into_iter()
        .flat_map(|id| facts.annotations(id))
        .filter_map(Inst::decoration);
    let is_special = |decoration| {
        !matches!(
            decoration,
            DescriptorSet | Binding | Location | Flat | RelaxedPrecision
        )
    };
    let is_per_vertex = |model| !matches!(model, Vertex | Fragment | GLCompute);
    let mut models = facts.entry_points().filter_map(Inst::execution_model);
    decorations.any(is_special) || (variable.is_stage_io() && models.any(is_per_vertex))
}
