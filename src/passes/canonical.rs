//! The last edits, which gain no bytes. They settle what the failure leaves open in one fixed way,
//! so that inputs with the same bug end as the same module.
//!
//! Each step rewrites the whole module, and some make way for others. The first edit is all steps
//! in turn, which most tests accept in one run; the others are one step each.

use std::collections::BTreeSet;

use spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};

use super::Pass;
use crate::analysis::{BlockId, Facts, is_in_every_stage};
use crate::edit::{Cascade, Editor, Step, Storage};
use crate::ir::{Id, Inst, Module};

/// The version is lowered twice: once to allow `BufferBlock`, and once more thanks to it.
const STEPS: [Step; 11] = [
    lower_version,
    |facts| edited(facts, use_buffer_blocks),
    lower_version,
    |facts| edited(facts, simplify_entry),
    |facts| edited(facts, use_ray_generation),
    |facts| edited(facts, count_slots),
    |facts| edited(facts, |editor| lower_offsets(editor, 0)),
    // Where the failure needs a gap, one of a vector's size may do.
    |facts| edited(facts, |editor| lower_offsets(editor, 16)),
    |facts| edited(facts, use_unsigned),
    |facts| facts.module().with_generator(0),
    sort_declarations,
];

pub struct Canonicalize;

impl Pass for Canonicalize {
    /// One of the steps, or `None` for all.
    type Choice = Option<usize>;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Option<usize>)> {
        let Some(first) = facts.insts().first() else {
            return Vec::new();
        };
        let bytes = facts.module().to_bytes();
        if STEPS.iter().all(|step| step(facts).to_bytes() == bytes) {
            return Vec::new();
        }
        let mut edits = vec![(first, None)];
        edits.extend((0..STEPS.len()).map(|step| (first, Some(step))));
        edits
    }

    fn apply(&self, editor: &mut Editor, _: &Inst, step: &Option<usize>) {
        match *step {
            Some(index) => editor.then(STEPS[index]),
            None => STEPS.into_iter().for_each(|step| editor.then(step)),
        }
    }
}

fn edited(facts: &Facts, edit: impl FnOnce(&mut Editor)) -> Module {
    let mut editor = Editor::new(facts);
    edit(&mut editor);
    editor.finish(Cascade::Nothing, None)
}

fn sort_declarations(facts: &Facts) -> Module {
    match facts.sorted_declarations() {
        // Reflection lists resources in the order of their declarations, and some tools bind by that.
        Some(insts) if !facts.rules.keep_interface => facts.module().with_insts(insts),
        _ => facts.module().clone(),
    }
}

fn lower_version(facts: &Facts) -> Module {
    let version = facts.least_version();
    if version == facts.module().version() || facts.rules.keep_interface {
        return facts.module().clone();
    }
    let is_listed = |id| version >= (1, 4) || facts.def(id).is_some_and(Inst::is_stage_io);
    let module = edited(facts, |editor| {
        for entry in facts.entry_points() {
            editor.set(entry, entry.retain_listed(is_listed));
        }
    });
    module.with_version(version)
}

fn use_buffer_blocks(editor: &mut Editor) {
    if Storage::BufferBlock.fits(editor.facts) {
        editor.change_storage(Storage::BufferBlock);
    }
}

/// The only entry point is called `main`, unless that is longer, and ends in a return.
fn simplify_entry(editor: &mut Editor) {
    let facts = editor.facts;
    let Some(entry) = facts.only_entry_point() else {
        return;
    };
    let Some(function) = entry.entry_function().and_then(|id| facts.function(id)) else {
        return;
    };
    // Kernel reflection repeats the name.
    if entry.text().len() >= 4 && facts.users(function.id).len() == 1 {
        editor.set(entry, entry.with_text("main"));
    }
    if let Some(cfg) = facts.cfg(function)
        && cfg.block_count() == 1
        && cfg[BlockId::ENTRY].terminator.op() == Op::Unreachable
    {
        let exit = editor.exit(function);
        editor.set(&cfg[BlockId::ENTRY].terminator, exit);
    }
}

/// A ray-tracing shader that needs nothing of its own stage becomes a ray generation shader.
fn use_ray_generation(editor: &mut Editor) {
    use ExecutionModel::*;
    let facts = editor.facts;
    let Some(entry) = facts.only_entry_point() else {
        return;
    };
    let is_ray_stage = matches!(
        entry.execution_model(),
        Some(IntersectionKHR | AnyHitKHR | ClosestHitKHR | MissKHR | CallableKHR)
    );
    let is_free = |inst: &Inst| {
        inst.storage_class()
            .is_none_or(|class| is_in_every_stage(class) || class == StorageClass::Input)
            && inst.built_in().is_none_or(|built_in| {
                matches!(built_in, BuiltIn::LaunchIdKHR | BuiltIn::LaunchSizeKHR)
            })
            && facts.runs_in_any_stage(inst)
    };
    if is_ray_stage && facts.insts().iter().all(is_free) {
        editor.set(entry, entry.with_execution_model(RayGenerationKHR));
    }
}

/// Counts bindings, locations and specialization ids from 0, in their old order.
fn count_slots(editor: &mut Editor) {
    let facts = editor.facts;
    if facts.has_global(Op::DecorationGroup) {
        return;
    }
    let all = |decoration| Vec::from_iter(facts.marks_of(decoration));
    let set_of = |mark: &Inst| facts.decoration_value(mark.subject()?, Decoration::DescriptorSet);
    let slot_of = |mark: &Inst| (set_of(mark), mark.decoration_value());
    count_from_zero(editor, &all(Decoration::Binding), slot_of);
    count_from_zero(editor, &all(Decoration::DescriptorSet), |_| ());
    count_from_zero(editor, &all(Decoration::SpecId), Inst::decoration_value);

    let variable_of = |mark: &Inst| facts.def(mark.subject()?).filter(|def| def.is_variable());
    let locations = all(Decoration::Location);
    if !locations.iter().all(|mark| variable_of(mark).is_some()) {
        return;
    }
    for class in [StorageClass::Input, StorageClass::Output] {
        let mut marks = locations.clone();
        marks.retain(|mark| variable_of(mark).and_then(Inst::storage_class) == Some(class));
        let is_small = |mark: &&Inst| {
            variable_of(mark)
                .and_then(|variable| facts.variable_type(variable))
                .is_some_and(|ty| facts.takes_one_location(ty))
        };
        if marks.len() == 1 || marks.iter().all(is_small) {
            count_from_zero(editor, &marks, Inst::decoration_value);
        }
    }
}

/// Gives each decoration the rank of its key as its value.
fn count_from_zero<K: Ord>(editor: &mut Editor, marks: &[&Inst], key: impl Fn(&Inst) -> K) {
    let keys: BTreeSet<K> = marks.iter().map(|mark| key(mark)).collect();
    let keys: Vec<K> = keys.into_iter().collect();
    for mark in marks {
        if let Ok(rank) = keys.binary_search(&key(mark)) {
            editor.set(mark, mark.with_decoration_value(rank as u32));
        }
    }
}

/// Moves the members of each struct down together, so that the first is at `start`, or as near
/// to it as keeps them all aligned.
fn lower_offsets(editor: &mut Editor, start: u32) {
    let facts = editor.facts;
    let is_wide = facts.globals().any(|ty| ty.width() == Some(64));
    let alignment = if is_wide { 32 } else { 16 };
    if facts.has_global(Op::DecorationGroup) {
        return;
    }
    for ty in facts.globals_of(Op::TypeStruct).filter_map(Inst::result) {
        let marks = facts.annotations(ty).iter();
        let offsets: Vec<(&Inst, u32)> = marks
            .filter(|mark| mark.decoration() == Some(Decoration::Offset))
            .filter_map(|mark| Some((mark, mark.decoration_value()?)))
            .collect();
        let first = offsets.iter().map(|&(_, offset)| offset).min();
        let gap = first.unwrap_or(0).saturating_sub(start);
        let is_free = offsets.len() == 1 && start.is_multiple_of(alignment);
        let shift = if is_free { gap } else { gap - gap % alignment };
        for (mark, offset) in offsets {
            editor.set(mark, mark.with_decoration_value(offset - shift));
        }
    }
}

/// Makes each signed integer type unsigned, if it has no unsigned twin to be merged with.
fn use_unsigned(editor: &mut Editor) {
    let facts = editor.facts;
    // A narrow literal is extended by its sign.
    let has_switch = facts.code().any(|inst| inst.op() == Op::Switch);
    let is_free = |ty: &Inst, id: Id| {
        let is_narrow = ty.width() < Some(32);
        let has_twin = facts
            .globals_of(Op::TypeInt)
            .any(|other| other.width() == ty.width() && !other.is_signed());
        let needs_sign = |user: &Inst| match user.op() {
            Op::TypeImage
            | Op::TypeCooperativeMatrixKHR
            | Op::TypeCooperativeMatrixNV
            | Op::TypeTensorARM => true,
            Op::Constant => is_narrow && user.constant_bits() > Some(i32::MAX as u64),
            Op::SpecConstant => is_narrow,
            _ => false,
        };
        !(has_twin || (is_narrow && has_switch) || facts.users(id).any(needs_sign))
    };
    for ty in facts.globals_of(Op::TypeInt).filter(|ty| ty.is_signed()) {
        if ty.result().is_some_and(|id| is_free(ty, id)) {
            editor.set(ty, ty.as_unsigned());
        }
    }
}
