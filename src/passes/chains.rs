//! A test that needs several values alive leaves each with code that only carries it to an effect.
//! These passes feed the values into each other, so that one effect serves them all.
//!
//! ```text
//! a = Sin(undef)                                        b = Sample(image, undef)
//! b = Sample(image, undef)      chain-values            x = Extract(b, 0)
//! x = Extract(b, 0)            -------------->          a = Sin(x)
//! out = a + x                                           out = a
//! ```
//!
//! Here `widen-values` would go on to take the sine of the whole vector, and drop the extract.

use spirv::Op;

use super::Pass;
use crate::analysis::{Facts, Function};
use crate::edit::Editor;
use crate::ir::{Id, Inst, InstId, Word};

/// How many links are offered for one value, and in all. Each may cost a run of the test.
const LINKS_OF_VALUE: usize = 2;
const LINKS: usize = 16;

/// How many of the values behind one are offered in its place.
const SOURCES: usize = 3;

/// A 32-bit number type, or a vector of one.
#[derive(Clone, Copy)]
struct Numeric {
    ty: Id,
    scalar: Id,
    count: u32,
}

impl Numeric {
    fn of(facts: &Facts, value: Id) -> Option<Self> {
        // A function has the type of its result, and is no value.
        let ty = facts
            .type_def(value)
            .filter(|_| !facts.is_a(value, Op::Function))?;
        let (scalar, count) = match ty.op() {
            Op::TypeVector => (facts.def(ty.element_type()?)?, ty.component_count()?),
            _ => (ty, 1),
        };
        if scalar.width() != Some(32) {
            return None;
        }
        Some(Self {
            ty: ty.result()?,
            scalar: scalar.result()?,
            count,
        })
    }

    /// The operations that make a value of this type into one of another, each with its result type.
    fn conversion_to(self, other: Self) -> Vec<(Op, Id)> {
        if self.ty == other.ty {
            return Vec::new();
        }
        if self.count == other.count {
            return vec![(Op::Bitcast, other.ty)];
        }
        let mut steps = Vec::new();
        if self.count > 1 {
            steps.push((Op::CompositeExtract, self.scalar));
        }
        if self.scalar != other.scalar {
            steps.push((Op::Bitcast, other.scalar));
        }
        if other.count > 1 {
            steps.push((Op::CompositeConstruct, other.ty));
        }
        steps
    }

    /// Converts a value of this type, just before `place`.
    fn convert(self, editor: &mut Editor, mut value: Id, wanted: Self, place: &Inst) -> Id {
        for (op, ty) in self.conversion_to(wanted) {
            let id = editor.globals.fresh_id();
            let conversion = match op {
                Op::CompositeExtract => Inst::extract(ty, id, value, &[0]),
                Op::CompositeConstruct => Inst::value(op, ty, id, (0..wanted.count).map(|_| value)),
                _ => Inst::value(op, ty, id, [value]),
            };
            editor.insert_before(place, conversion);
            value = id;
        }
        value
    }
}

fn short_functions(facts: &Facts) -> impl Iterator<Item = &Function> {
    let is_short = |function: &&Function| facts.is_in_short_function(&facts.body(function)[0]);
    facts.functions().iter().filter(is_short)
}

fn is_constant_or_undef(facts: &Facts, id: Id) -> bool {
    facts.def(id).is_some_and(Inst::is_constant_or_undef)
}

fn is_plain_code(inst: &Inst) -> bool {
    !inst.is_frame() && !inst.is_variable() && inst.op() != Op::Phi
}

/// Feeds a value into another's operand, converted and reordered if need be, and cuts its carrier.
pub struct ChainValues;

#[derive(Hash)]
pub struct Link {
    value: Id,
    /// The instruction that takes the value, and the operand that it replaces.
    taker: InstId,
    place: usize,
    /// What must move up before the taker, in order.
    moved: Vec<InstId>,
    cut: Cut,
}

/// What becomes of the carrier, which is the value's only user.
#[derive(Clone, Copy, Hash)]
enum Cut {
    /// It joins two values, and gives way to the other.
    Bypass(Id),
    /// It is a branch, and takes this arm always.
    KeepArm(Id),
    /// It is a comparison or an effect.
    Delete,
}

impl Pass for ChainValues {
    type Choice = Link;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Link)> {
        let mut edits = Vec::new();
        for function in short_functions(facts) {
            let body = facts.body(function);
            let spare = spare_operands(facts, body);
            let code = body.iter().filter(|inst| !inst.is_frame());
            for value in code.filter_map(Inst::result) {
                edits.extend(links_of(facts, value, &spare));
            }
        }
        edits.sort_by_key(|&(cost, ..)| cost);
        edits
            .into_iter()
            .take(LINKS)
            .map(|(_, carrier, link)| (carrier, link))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, carrier: &Inst, link: &Link) {
        feed(editor, carrier, link);
    }
}

/// The constants and undefs among the operands, where any value would do.
fn spare_operands<'a>(facts: &Facts, body: &'a [Inst]) -> Vec<(&'a Inst, usize, Numeric)> {
    let mut spare: Vec<(&Inst, usize, Numeric)> = Vec::new();
    for inst in body.iter().filter(|inst| is_plain_code(inst)) {
        let first = spare.len();
        for (place, id) in inst.id_operands() {
            if let Some(numeric) = Numeric::of(facts, id)
                && spare[first..]
                    .iter()
                    .all(|(.., other)| other.ty != numeric.ty)
                && is_constant_or_undef(facts, id)
                && facts.takes_any_value(inst, id)
            {
                spare.push((inst, place, numeric));
            }
        }
    }
    spare
}

/// The number of conversions that a link adds, and of instructions that it moves.
type Cost = (usize, usize);

fn links_of<'a>(
    facts: &'a Facts,
    value: Id,
    spare: &[(&Inst, usize, Numeric)],
) -> Vec<(Cost, &'a Inst, Link)> {
    let (Some(numeric), Some(carrier)) = (Numeric::of(facts, value), facts.sole_user(value)) else {
        return Vec::new();
    };
    let mut links = Vec::new();
    for cut in cuts(facts, carrier, value) {
        for &(taker, place, wanted) in spare {
            if taker.name() != carrier.name()
                && let Some(moved) = moves_before(facts, value, taker)
            {
                let cost = (numeric.conversion_to(wanted).len(), moved.len());
                let link = Link {
                    value,
                    taker: taker.name(),
                    place,
                    moved,
                    cut,
                };
                links.push((cost, carrier, link));
            }
        }
    }
    links.sort_by_key(|&(cost, ..)| cost);
    links.truncate(LINKS_OF_VALUE);
    links
}

fn cuts(facts: &Facts, carrier: &Inst, value: Id) -> Vec<Cut> {
    if carrier.condition().is_some()
        && let Some((cfg, block)) = facts.block_of(carrier)
    {
        let arms = cfg[block]
            .successors
            .iter()
            .filter(|&&arm| facts.can_keep_only(cfg, block, arm));
        return arms
            .take(2)
            .map(|&arm| Cut::KeepArm(cfg[arm].label))
            .collect();
    }
    if !is_plain_code(carrier) {
        return Vec::new();
    }
    let compares = carrier.ty().is_some_and(|ty| facts.is_a(ty, Op::TypeBool));
    if compares || carrier.result().is_none() {
        return vec![Cut::Delete];
    }
    let can_stand_in = |&other: &Id| {
        other != value
            && facts.type_of(other) == carrier.ty()
            && Numeric::of(facts, other).is_some()
            && !is_constant_or_undef(facts, other)
    };
    Vec::from_iter(carrier.arg_ids().find(can_stand_in).map(Cut::Bypass))
}

/// What has to move up for `value` to come before `taker`, or `None` if it cannot. Only code that
/// has no effect moves, and only within its block.
fn moves_before(facts: &Facts, value: Id, taker: &Inst) -> Option<Vec<InstId>> {
    let (cfg, block) = facts.block_of(taker)?;
    let mut moved = Vec::new();
    let mut needed = vec![value];
    while let Some(id) = needed.pop() {
        let def = facts.def(id)?;
        if facts.dominates(id, taker) || moved.contains(&def.name()) {
            continue;
        }
        let is_in_block = facts
            .block_of(def)
            .is_some_and(|(other, home)| std::ptr::eq(cfg, other) && home == block);
        if def.name() == taker.name()
            || !is_in_block
            || !is_plain_code(def)
            || facts.has_effect(def)
        {
            return None;
        }
        moved.push(def.name());
        needed.extend(def.arg_ids());
    }
    moved.sort_by_key(|&name| facts.position(name));
    Some(moved)
}

fn feed(editor: &mut Editor, carrier: &Inst, link: &Link) -> Option<()> {
    let facts = editor.facts;
    let taker = facts.inst(link.taker)?;
    let moved = Vec::from_iter(link.moved.iter().filter_map(|&name| facts.inst(name)));
    let involved = [carrier, taker, facts.def(link.value)?];
    if editor.is_any_taken(&involved) || editor.is_any_taken(&moved) {
        return None;
    }
    let have = Numeric::of(facts, link.value)?;
    let wanted = Numeric::of(facts, taker.id_at(link.place)?)?;
    let value = editor.rely_on(link.value)?;
    for inst in moved {
        editor.move_before(inst, taker);
    }
    let value = have.convert(editor, value, wanted, taker);
    editor.set(taker, taker.with_arg(link.place, Word::Id(value)));
    match link.cut {
        Cut::Bypass(other) => editor.replace_value(carrier, other),
        Cut::KeepArm(arm) => editor.keep_only(carrier, arm),
        Cut::Delete => editor.delete(carrier),
    }
    Some(())
}

/// Replaces a value by one that it is computed from, converted.
pub struct ValueToSource;

impl Pass for ValueToSource {
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        let mut edits = Vec::new();
        let code = short_functions(facts).flat_map(|function| facts.body(function));
        for inst in code.filter(|inst| is_plain_code(inst) && facts.is_used(inst)) {
            let Some(wanted) = inst.result().and_then(|id| Numeric::of(facts, id)) else {
                continue;
            };
            let is_other_number = |id| Numeric::of(facts, id).is_some_and(|it| it.ty != wanted.ty);
            let mut sources = facts.values_behind(inst);
            sources.retain(|&id| is_other_number(id) && facts.dominates(id, inst));
            sources.retain(|&id| inst.arg_ids().all(|operand| operand != id));
            sources.truncate(SOURCES);
            edits.extend(sources.into_iter().rev().map(|source| (inst, source)));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &source: &Id) {
        let facts = editor.facts;
        let wanted = site.result().and_then(|id| Numeric::of(facts, id));
        if let Some((have, wanted)) = Numeric::of(facts, source).zip(wanted)
            && !editor.is_taken(site)
        {
            let value = have.convert(editor, source, wanted, site);
            editor.replace_value(site, value);
        }
    }
}

/// Replaces a constant or an undef by values that the code computes anyway.
pub struct ReuseValues;

impl Pass for ReuseValues {
    /// Each user, and the value that it takes instead.
    type Choice = Vec<(InstId, Id)>;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Self::Choice)> {
        let mut edits = Vec::new();
        for (inst, id) in facts.global_definitions() {
            if !is_constant_or_undef(facts, id) || !(1..=LINKS).contains(&facts.users(id).len()) {
                continue;
            }
            let replacement = |user: &Inst| Some((user.name(), value_for(facts, user, id)?));
            let replacements: Option<Vec<_>> = facts.users(id).map(replacement).collect();
            edits.extend(replacements.map(|replacements| (inst, replacements)));
        }
        edits.truncate(LINKS);
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, replacements: &Self::Choice) {
        for &(user, value) in replacements {
            if let (Some(user), Some(constant)) = (editor.facts.inst(user), site.result()) {
                editor.update(user, |user| user.with_id_replaced(constant, value));
            }
        }
    }
}

/// The last value before `user` that could stand in for `constant`.
fn value_for(facts: &Facts, user: &Inst, constant: Id) -> Option<Id> {
    let function = facts.function_of(user)?;
    let ty = Numeric::of(facts, constant)?.ty;
    if !facts.is_in_short_function(user)
        || !is_plain_code(user)
        || !facts.takes_any_value(user, constant)
    {
        return None;
    }
    let earlier = facts.insts()[function.range.start + 1..facts.position(user.name())?]
        .iter()
        .rev();
    let alike = earlier.filter(|inst| inst.ty() == Some(ty));
    alike
        .filter_map(Inst::result)
        .find(|&id| facts.dominates(id, user))
}
