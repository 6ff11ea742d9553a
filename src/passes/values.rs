//! Cuts in the data flow: a value gives way to a simpler one of its type.

use spirv::{Op, StorageClass};

use super::Pass;
use crate::analysis::{BlockId, Cfg, Facts};
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map};
use crate::opt::Constant;

/// How many earlier values are offered for one value, from each end of those that dominate it.
const NEIGHBOURS: usize = 2;

/// The values that code computes and uses, in order, so that deep ones come first.
fn used_values(facts: &Facts) -> impl DoubleEndedIterator<Item = (&Inst, Id)> {
    let used = facts.code().filter(|inst| facts.is_used(inst));
    used.filter_map(|inst| Some((inst, inst.ty()?)))
}

/// Whether `value` can be used wherever one of its type can.
fn is_interchangeable(facts: &Facts, value: &Inst) -> bool {
    match facts.result_type(value) {
        // Calls, and the rules of each storage class, tell other pointers apart.
        Some(ty)
            if ty.storage_class().is_some()
                && !value.ty().is_some_and(|ty| facts.allows_undef(ty)) =>
        {
            value.is_variable() && value.storage_class() == Some(StorageClass::Function)
        }
        // A sampled image must be used in the block that makes it.
        Some(ty) => ty.op() != Op::TypeVoid && value.op() != Op::SampledImage,
        None => false,
    }
}

#[derive(Clone, Copy, Hash)]
pub enum StandIn {
    Undef,
    Zero,
    One,
}

impl StandIn {
    fn exists(self, facts: &Facts, ty: Id) -> bool {
        match self {
            Self::Undef => facts.allows_stand_in(ty),
            Self::Zero => facts.allows_null(ty),
            Self::One => facts.rules.keep_defined && Constant::number(facts, ty, 1).is_some(),
        }
    }

    fn make(self, editor: &mut Editor, ty: Id) -> Option<Id> {
        match self {
            Self::Undef => editor.globals.stand_in(ty),
            Self::Zero => editor.globals.zero(ty),
            Self::One => Constant::number(editor.facts, ty, 1)?.declare(editor, ty),
        }
    }
}

/// Replaces a value by an undef or a zero.
impl Pass for StandIn {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        used_values(facts)
            .filter(|&(_, ty)| self.exists(facts, ty))
            .map(|(inst, _)| (inst, ()))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        if let Some(value) = site.ty().and_then(|ty| self.make(editor, ty)) {
            editor.replace_value(site, value);
        }
    }
}

/// Replaces a number by -1 or 1. A wrong result often needs a sign or a set bit, which a zero lacks.
pub struct ValueToUnit;

impl Pass for ValueToUnit {
    type Choice = Constant;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Constant)> {
        let edits = |(inst, ty)| {
            [-1, 1]
                .into_iter()
                .filter_map(move |unit| Some((inst, Constant::number(facts, ty, unit)?)))
        };
        // The validator bounds the constants that some effects take, such as the counts of a mesh.
        let is_plain = |user: &Inst| {
            !facts.has_effect(user)
                || user.is_frame()
                || user.stored_value().or(user.callee()).is_some()
        };
        let is_free = |(inst, _): &(&Inst, Id)| facts.users_of(inst).all(is_plain);
        used_values(facts).filter(is_free).flat_map(edits).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, unit: &Constant) {
        if let Some(value) = site.ty().and_then(|ty| unit.declare(editor, ty)) {
            editor.replace_value(site, value);
        }
    }
}

/// Replaces a value by one of its own operands.
pub struct ValueToOperand;

impl Pass for ValueToOperand {
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        let mut edits = Vec::new();
        for (inst, ty) in used_values(facts).rev() {
            let fits = |&id: &Id| {
                facts.def(id).is_some_and(|def| {
                    def.ty() == Some(ty)
                        && def.op() != Op::Function
                        && is_interchangeable(facts, def)
                }) && facts.dominates(id, inst)
            };
            let mut operands: Vec<Id> = inst.arg_ids().filter(fits).take(2 * NEIGHBOURS).collect();
            // The latest first: it is the likeliest to carry what the test needs.
            operands.sort_by_key(|&id| std::cmp::Reverse(facts.def_position(id)));
            operands.dedup();
            edits.extend(operands.into_iter().map(|id| (inst, id)));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &value: &Id) {
        editor.replace_value(site, value);
    }
}

/// Replaces a value by an earlier one that dominates it.
pub struct ValueToDominator;

impl Pass for ValueToDominator {
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        let mut edits = Vec::new();
        walk_dominated(facts, |inst, earlier| {
            if !facts.is_used(inst) {
                return;
            }
            let Some(values) = inst.ty().and_then(|ty| earlier.get(&ty)) else {
                return;
            };
            let near = values.len().saturating_sub(NEIGHBOURS);
            let offered = values[..near.min(NEIGHBOURS)].iter().chain(&values[near..]);
            edits.extend(
                offered
                    .filter(|&&(_, id)| !inst.arg_ids().take(2 * NEIGHBOURS).any(|arg| arg == id))
                    .map(|&(_, id)| (inst, id)),
            );
        });
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &value: &Id) {
        editor.replace_value(site, value);
    }
}

/// The values of each type that dominate a point, outermost first, each with its block.
type Earlier = Map<Id, Vec<(BlockId, Id)>>;

fn walk_dominated<'a>(facts: &'a Facts, mut visit: impl FnMut(&'a Inst, &Earlier)) {
    for function in facts.functions() {
        let (Some(cfg), body) = (facts.cfg(function), facts.body(function)) else {
            continue;
        };
        let mut earlier = Earlier::default();
        for parameter in facts.parameters(function) {
            remember(facts, &mut earlier, BlockId::ENTRY, parameter);
        }
        for &block in cfg.dominators().preorder() {
            let insts = &body[cfg[block].range.clone()];
            for inst in insts.iter().filter(|inst| !inst.is_frame()) {
                forget_siblings(cfg, &mut earlier, block, inst);
                visit(inst, &earlier);
                remember(facts, &mut earlier, block, inst);
            }
        }
    }
}

fn remember(facts: &Facts, earlier: &mut Earlier, block: BlockId, inst: &Inst) {
    if let Some((ty, id)) = inst.ty().zip(inst.result())
        && is_interchangeable(facts, inst)
    {
        earlier.entry(ty).or_default().push((block, id));
    }
}

/// In a preorder, the values that no longer dominate are at the top of their stack.
fn forget_siblings(cfg: &Cfg, earlier: &mut Earlier, block: BlockId, inst: &Inst) {
    if let Some(values) = inst.ty().and_then(|ty| earlier.get_mut(&ty)) {
        while values
            .pop_if(|&mut (home, _)| !cfg.dominators().dominates(home, block))
            .is_some()
        {}
    }
}

/// Replaces one use of a value that has others, by an undef or a zero, or under `keep_defined` by 1.
pub struct ReplaceOperands;

impl Pass for ReplaceOperands {
    /// Which argument, and by what.
    type Choice = (usize, StandIn);

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Self::Choice)> {
        let mut edits = Vec::new();
        let functions = facts.functions().iter();
        let insts = functions.flat_map(|function| facts.body(function));
        for inst in insts.filter(|inst| !inst.is_ext_inst() || !facts.is_non_semantic(inst)) {
            for (arg, id) in inst.id_operands() {
                let Some(def) = facts
                    .def(id)
                    .filter(|def| def.op() != Op::Function && facts.function_of(def).is_some())
                else {
                    continue;
                };
                if facts.users(id).len() == 1 && def.op() != Op::FunctionParameter {
                    continue;
                }
                let Some(ty) = def.ty() else {
                    continue;
                };
                let stand_ins = [StandIn::Undef, StandIn::Zero, StandIn::One]
                    .into_iter()
                    .filter(|stand_in| stand_in.exists(facts, ty));
                edits.extend(stand_ins.map(|stand_in| (inst, (arg, stand_in))));
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &(arg, stand_in): &Self::Choice) {
        let is_untouched = editor
            .current(site)
            .is_some_and(|current| current.id_at(arg) == site.id_at(arg));
        if !is_untouched {
            return;
        }
        let ty = site.id_at(arg).and_then(|id| editor.facts.type_of(id));
        if let Some(value) = ty.and_then(|ty| stand_in.make(editor, ty)) {
            editor.set_operand(site, arg, value);
        }
    }
}
