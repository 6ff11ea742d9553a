//! Values that the test needs alive often each have a carrier of their own: a store, or a
//! comparison and a branch. Feeding one value into another's operand lets its carrier go.

use spirv::Op;

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst, InstId, Map, Word, classes};

/// How many operands are offered to one value, and among how many those are looked for.
const OFFERED: usize = 2;
const SEARCHED: usize = 16;

pub struct RerouteValues;

/// The carried value, and the instruction and argument that take it instead.
type Route = (Id, InstId, usize);

impl Pass for RerouteValues {
    type Choice = Route;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Route)> {
        let slots = spare_operands(facts);
        let mut edits = Vec::new();
        for value in facts.code().filter(|inst| !facts.has_effect(inst)) {
            let (Some(id), Some(slots)) =
                (value.result(), value.ty().and_then(|ty| slots.get(&ty)))
            else {
                continue;
            };
            let Some(carrier) = facts.sole_user(id) else {
                continue;
            };
            // A carrier of the same type can simply be bypassed.
            if carrier.ty() == value.ty() || carrier.is_frame() {
                continue;
            }
            let fits = |&&(taker, _): &&(&Inst, usize)| {
                ![carrier.name(), value.name()].contains(&taker.name())
                    && (facts.dominates(id, taker) || can_move(facts, value, taker))
            };
            let takers = slots.iter().rev().take(SEARCHED).filter(fits).take(OFFERED);
            edits.extend(takers.map(|&(taker, arg)| (carrier, (id, taker.name(), arg))));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, carrier: &Inst, &(id, taker, arg): &Route) {
        let facts = editor.facts;
        let (Some(value), Some(taker)) = (facts.def(id), facts.inst(taker)) else {
            return;
        };
        if editor.is_any_taken(&[carrier, value, taker]) {
            return;
        }
        editor.rely_on(id);
        if !facts.dominates(id, taker) {
            editor.move_before(value, taker);
        }
        editor.set(taker, taker.with_arg(arg, Word::Id(id)));
        editor.delete(carrier);
    }
}

/// By type, one operand of each instruction that is a constant or an undef and could be any value.
fn spare_operands(facts: &Facts) -> Map<Id, Vec<(&Inst, usize)>> {
    let mut slots: Map<Id, Vec<(&Inst, usize)>> = Map::default();
    for inst in facts.code() {
        if inst.op() == Op::Phi || inst.is_variable() {
            continue;
        }
        for (arg, id) in inst.id_operands().take(SEARCHED) {
            let is_spare = facts.def(id).is_some_and(Inst::is_constant_or_undef)
                && facts.takes_any_value(inst, id);
            let Some(ty) = facts
                .type_of(id)
                .filter(|&ty| is_spare && facts.allows_null(ty))
            else {
                continue;
            };
            let list = slots.entry(ty).or_default();
            if list
                .last()
                .is_none_or(|(last, _)| last.name() != inst.name())
            {
                list.push((inst, arg));
            }
        }
    }
    slots
}

/// Arithmetic on constants and undefs can be done anywhere, even in another function.
fn can_move(facts: &Facts, value: &Inst, taker: &Inst) -> bool {
    let is_global = |id| facts.def(id).is_some() && !facts.is_code(id);
    let is_derivative = classes::takes_derivatives(value.op());
    facts.is_componentwise(value)
        && !is_derivative
        && value.arg_ids().all(is_global)
        && facts.block_of(taker).is_some()
}
