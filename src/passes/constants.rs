//! Fewer and simpler constants.

use spirv::{Decoration, Op};

use super::Pass;
use crate::analysis::{Facts, Freedom};
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map};
use crate::opt::{Constant, fold};

/// How many others of its type are offered in place of one constant.
const RIVALS: usize = 2;

/// Specialization constants whose operands are all ordinary ones by now.
pub fn freezable(facts: &Facts) -> Vec<&Inst> {
    let is_ready = |inst: &&Inst| match inst.op() {
        Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => true,
        Op::SpecConstantComposite => inst.arg_ids().all(|id| Constant::of(facts, id).is_some()),
        Op::SpecConstantOp => folded(facts, inst).is_some(),
        _ => false,
    };
    // A length that becomes known can make members overlap, or turn out to be 0.
    let is_length = |inst: &&Inst| {
        let mut users = facts.users_of(inst).filter_map(Inst::result);
        users.any(|user| facts.is_decorated(user, Decoration::ArrayStride))
    };
    let ready = facts.globals().filter(is_ready);
    ready.filter(|inst| !is_length(inst)).collect()
}

fn folded(facts: &Facts, inst: &Inst) -> Option<Constant> {
    let sizes_type = facts.users(inst.result()?).any(Inst::is_type);
    fold(facts, inst, &|id| Constant::of(facts, id))
        .filter(|value| !sizes_type || matches!(value, Constant::Scalar(1..0x8000_0000)))
}

/// Gives a specialization constant its default value.
pub fn freeze(editor: &mut Editor, site: &Inst) {
    let facts = editor.facts;
    if let Some(spec_id) = site
        .result()
        .and_then(|id| facts.decoration(id, Decoration::SpecId))
    {
        editor.delete(spec_id);
    }
    match site.op() {
        Op::SpecConstant => editor.set(site, site.with_op(Op::Constant)),
        Op::SpecConstantTrue => editor.set(site, site.with_op(Op::ConstantTrue)),
        Op::SpecConstantFalse => editor.set(site, site.with_op(Op::ConstantFalse)),
        Op::SpecConstantComposite => editor.set(site, site.with_op(Op::ConstantComposite)),
        _ => {
            if let Some(value) =
                folded(facts, site).and_then(|value| value.declare(editor, site.ty()?))
            {
                editor.replace_value(site, value);
            }
        }
    }
}

/// Replaces a constant by an undef, by a null, or by another of its type.
pub struct MergeConstants;

#[derive(Clone, Copy, Hash)]
pub enum Simpler {
    Undef,
    Null,
    Other(Id),
}

impl Pass for MergeConstants {
    type Choice = Simpler;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Simpler)> {
        let values = || {
            facts
                .globals()
                .filter(|inst| inst.is_constant_or_undef())
                .filter_map(|inst| Some((inst, inst.ty()?, inst.result()?)))
        };
        // The ones that must stay anyway make the best replacements.
        let mut by_type: Map<Id, Vec<(Freedom, Id)>> = Map::default();
        values()
            .for_each(|(_, ty, id)| by_type.entry(ty).or_default().push((facts.freedom(id), id)));
        by_type
            .values_mut()
            .for_each(|rivals| rivals.sort_by_key(|&(freedom, _)| freedom));

        let (mut first, mut later) = (Vec::new(), Vec::new());
        for (inst, ty, id) in values().filter(|&(_, _, id)| facts.users(id).len() > 0) {
            let (freedom, is_undef) = (facts.freedom(id), inst.op() == Op::Undef);
            let only_code = facts
                .users(id)
                .all(|user| facts.function_of(user).is_some() && !user.is_variable());
            if freedom > Freedom::None && !is_undef && only_code && facts.allows_stand_in(ty) {
                first.push((inst, Simpler::Undef));
            }
            let fits = |&other: &Id| {
                let is_in_reach = only_code || facts.def_position(other) < facts.def_position(id);
                if other == id || !is_in_reach {
                    return false;
                }
                let Some(def) = facts.def(other) else {
                    return false;
                };
                let is_equal = def.op() == inst.op()
                    && def.args() == inst.args()
                    && !facts.is_decorated(id, Decoration::BuiltIn);
                let is_allowed = only_code
                    || Constant::of(facts, other).is_some()
                    || inst.op() == Op::SpecConstantOp && def.op() != Op::Undef;
                is_equal
                    || is_allowed
                        && def.op() != Op::Undef
                        && (freedom == Freedom::Any
                            || freedom == Freedom::InRange && facts.integer(other) == Some(0))
            };
            let others = by_type[&ty].iter().map(|&(_, other)| other);
            let rivals = others.take(4 * RIVALS).filter(fits).take(RIVALS);
            later.extend(rivals.map(|other| (inst, Simpler::Other(other))));
            let gains_as_null = !inst.args().is_empty() || (is_undef && facts.rules.keep_defined);
            if freedom > Freedom::None && gains_as_null && facts.allows_null(ty) {
                later.push((inst, Simpler::Null));
            }
            if inst.op() == Op::SpecConstantOp {
                let is_alike = |def: &&Inst| {
                    def.ty() == Some(ty)
                        && (def.op() == Op::SpecConstantOp || freedom == Freedom::Any)
                };
                let operands = inst.arg_ids().filter_map(|id| facts.def(id));
                for id in operands.filter(is_alike).filter_map(Inst::result) {
                    later.push((inst, Simpler::Other(id)));
                }
            }
        }
        first.into_iter().chain(later).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, simpler: &Simpler) {
        let value = match *simpler {
            _ if editor.is_taken(site) => None,
            Simpler::Undef => site.ty().and_then(|ty| editor.globals.stand_in(ty)),
            Simpler::Null => site.ty().and_then(|ty| editor.globals.null(ty)),
            Simpler::Other(id) => Some(id),
        };
        if let Some(value) = value.and_then(|value| editor.rely_on(value)) {
            editor.replace_value(site, value);
        }
    }
}
