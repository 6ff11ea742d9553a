//! Changes to single instructions, recorded over a snapshot until [`Editor::finish`].

use std::collections::{BTreeMap, BTreeSet};

use spirv::{Op, StorageClass};

use super::globals::Globals;
use crate::analysis::Facts;
use crate::ir::{Id, Inst, Map, Module, Set};

/// A rewrite of the whole module.
pub type Step = fn(&Facts) -> Module;

pub struct Editor<'a> {
    /// The snapshot. It does not show the changes made so far.
    pub facts: &'a Facts,
    pub globals: Globals<'a>,
    /// What has become of each of the snapshot's instructions.
    pub(super) slots: Vec<Option<Inst>>,
    /// New instructions, by the position that they go before.
    pub(super) inserted: Map<usize, Vec<Inst>>,
    /// The same, but before those, and the latest first.
    pub(super) prepended: Map<usize, Vec<Inst>>,
    inserted_count: usize,
    /// New instructions for the sections before the types.
    pub(super) declared: Vec<Inst>,
    pub(super) new_functions: Vec<Inst>,
    pub(super) wrappers: Vec<(Op, Id)>,
    pub(super) kept: Set<Id>,
    pub(super) uses_new_globals: bool,
    pub(super) substitutes: Map<Id, Id>,
    /// The functions whose control flow has changed.
    pub(super) reshaped: Set<Id>,
    /// Those of them in which blocks were split, with the meaning kept.
    pub(super) split: Set<Id>,
    pub(super) deleted_blocks: Set<Id>,
    pub(super) joined_blocks: Set<Id>,
    pub(super) removed_members: BTreeMap<Id, BTreeSet<u32>>,
    /// Edits of switches, by position. They wait for the finish, since each would copy all the cases.
    pub(super) switches: BTreeMap<usize, SwitchEdits>,
    pub(super) retyped: Map<Id, Id>,
    pub(super) unwrapped: Set<Id>,
    pub(super) next_locations: Map<StorageClass, u32>,
    pub(super) steps: Vec<Step>,
    pub(super) renumber: bool,
}

#[derive(Default)]
pub(super) struct SwitchEdits {
    /// By their literals.
    pub removed_cases: Set<u64>,
    pub new_targets: Map<Id, Id>,
}

impl<'a> Editor<'a> {
    pub fn new(facts: &'a Facts) -> Self {
        Self {
            facts,
            globals: Globals::new(facts),
            slots: facts.insts().iter().cloned().map(Some).collect(),
            inserted: Map::default(),
            prepended: Map::default(),
            inserted_count: 0,
            declared: Vec::new(),
            new_functions: Vec::new(),
            wrappers: Vec::new(),
            kept: Set::default(),
            uses_new_globals: false,
            substitutes: Map::default(),
            reshaped: Set::default(),
            split: Set::default(),
            deleted_blocks: Set::default(),
            joined_blocks: Set::default(),
            removed_members: BTreeMap::new(),
            switches: BTreeMap::new(),
            retyped: Map::default(),
            unwrapped: Set::default(),
            next_locations: Map::default(),
            steps: Vec::new(),
            renumber: false,
        }
    }

    pub(super) fn position(&self, site: &Inst) -> usize {
        self.facts
            .position(site.name())
            .expect("a site is an instruction of the snapshot")
    }

    /// What has become of an instruction of the snapshot; `None` once it is deleted.
    pub fn current(&self, site: &Inst) -> Option<&Inst> {
        self.slots[self.position(site)].as_ref()
    }

    /// Whether an earlier edit has changed or deleted this instruction. Of several edits that
    /// exclude each other, the first wins.
    pub fn is_taken(&self, site: &Inst) -> bool {
        !self
            .current(site)
            .is_some_and(|current| current.is_clone_of(site))
    }

    pub fn is_any_taken(&self, sites: &[&Inst]) -> bool {
        sites.iter().any(|site| self.is_taken(site))
    }

    /// Takes an instruction as it is, because this edit relies on it. Returns its result, unless an
    /// earlier edit has deleted it.
    pub fn rely_on(&mut self, id: Id) -> Option<Id> {
        if let Some(def) = self.facts.def(id) {
            self.current(def)?;
            self.mark_taken(def);
        }
        Some(id)
    }

    /// Makes [`Self::is_taken`] true of an instruction, and leaves its words as they are. That
    /// test asks whether the slot still shares the snapshot's memory, so a copy is the mark.
    pub fn mark_taken(&mut self, site: &Inst) {
        self.update(site, |current| current.with_args(current.args().to_vec()));
    }

    /// What is left of the instructions that come before the types.
    pub fn preamble(&self) -> impl Iterator<Item = &Inst> {
        self.slots
            .iter()
            .flatten()
            .take_while(|inst| inst.is_preamble() || inst.is_unknown())
    }

    /// Replaces an instruction, unless it is deleted.
    pub fn set(&mut self, site: &Inst, new: Inst) {
        self.note_change(site);
        let position = self.position(site);
        if let Some(slot) = &mut self.slots[position] {
            *slot = new.named(site.name());
        }
    }

    /// Replaces an instruction by a function of what earlier edits have made of it.
    pub fn update(&mut self, site: &Inst, change: impl FnOnce(&Inst) -> Inst) {
        if let Some(new) = self.current(site).map(change) {
            self.set(site, new);
        }
    }

    /// Replaces one id operand. This takes no time however many operands there are, as in a phi.
    pub fn set_operand(&mut self, site: &Inst, place: usize, id: Id) {
        self.note_change(site);
        let position = self.position(site);
        if let Some(current) = &mut self.slots[position] {
            current.set_id_at(place, id);
        }
    }

    pub fn insert_before(&mut self, site: &Inst, new: Inst) {
        if new.is_frame() {
            self.reshape_around(site);
        }
        self.inserted
            .entry(self.position(site))
            .or_default()
            .push(new);
        self.inserted_count += 1;
    }

    /// Moves an instruction of the snapshot. It must still dominate its users, and its operands it.
    pub fn move_before(&mut self, inst: &Inst, site: &Inst) {
        self.delete(inst);
        self.insert_before(site, inst.clone());
    }

    /// Inserts before `site` and before all that is inserted there, sooner or later.
    pub fn prepend(&mut self, site: &Inst, new: Inst) {
        self.prepended
            .entry(self.position(site))
            .or_default()
            .push(new);
    }

    pub fn inserted_count(&self) -> usize {
        self.inserted_count
    }

    /// Deletes an instruction, or a whole function. What uses its result gets an undef in its
    /// place, or goes too where there can be none.
    pub fn delete(&mut self, site: &Inst) {
        self.note_change(site);
        let position = self.position(site);
        let positions = match self.facts.function_at(position) {
            Some(function) if site.op() == Op::Function => function.range.clone(),
            _ => position..position + 1,
        };
        self.slots[positions].fill(None);
        if let Some(id) = site.result() {
            self.globals.forget(id);
        }
    }

    /// Deletes an instruction, and puts `value` wherever its result is used. `value` must be of
    /// the same type and dominate it.
    pub fn replace_value(&mut self, site: &Inst, value: Id) {
        if let Some(result) = site.result()
            && result != value
            && self.current(site).is_some()
        {
            self.substitutes.insert(result, value);
            self.delete(site);
        }
    }

    /// Has the module rewritten once more when these edits are finished, after any earlier steps.
    pub fn then(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// Has the ids counted afresh, once all else is done.
    pub fn renumber(&mut self) {
        self.renumber = true;
    }

    fn note_change(&mut self, site: &Inst) {
        if site.is_terminator() || site.is_merge() {
            self.reshape_around(site);
        }
    }

    pub(super) fn reshape_around(&mut self, site: &Inst) {
        self.reshaped
            .extend(self.facts.function_of(site).map(|function| function.id));
    }
}
