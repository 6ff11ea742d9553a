//! One order for a module's declarations, whatever their ids and the order in which they came.
//!
//! Types, constants and variables are sorted by their depth, which puts each after all that it
//! needs, and then by what they say. Names and decorations follow the order of their subjects.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use spirv::Op;

use super::Facts;
use crate::ir::{Id, Inst, Map, Section, Word};

/// Larger results are never equal anyway, and every candidate pays for the sorting.
const MAX_INSTRUCTIONS: usize = 1000;

/// The depth, the opcode, the literals, and a hash of all that the declaration needs and is given.
type Key = (usize, u16, Vec<u32>, u64);

impl Facts {
    /// The instructions with the declarations sorted. `None` if they are sorted already, or if
    /// their order has a meaning, as it does with forward references and debug information.
    pub fn sorted_declarations(&self) -> Option<Vec<Inst>> {
        let end = self
            .functions()
            .first()
            .map_or(self.insts().len(), |first| first.range.start);
        let (declarations, functions) = self.insts().split_at(end);
        if self.insts().len() > MAX_INSTRUCTIONS || !declarations.iter().all(can_move) {
            return None;
        }
        let mut keys: Map<Id, Key> = Map::default();
        let mut globals: Vec<(&Inst, Id)> = Vec::new();
        for inst in declarations.iter().filter(|inst| !inst.is_preamble()) {
            let id = inst.result()?;
            keys.insert(id, self.key(inst, id, &keys)?);
            globals.push((inst, id));
        }
        globals.sort_by_key(|(_, id)| &keys[id]);

        let ranks: Map<Id, usize> = globals
            .iter()
            .zip(0..)
            .map(|(&(_, id), rank)| (id, rank))
            .collect();
        let rank = |id: Id| ranks.get(&id).copied().or(self.def_position(id));
        let preamble = declarations.iter().filter(|inst| inst.is_preamble());
        let mut sorted: Vec<Inst> = preamble
            .map(|inst| inst.with_interface_sorted_by(rank))
            .collect();
        sorted.sort_by_cached_key(|inst| match inst.section() {
            Section::MemoryModel | Section::EntryPoints | Section::Sources => {
                (inst.section(), None, 0, Vec::new())
            }
            section => (
                section,
                inst.subject().and_then(rank),
                inst.opcode(),
                literals(inst.args()),
            ),
        });
        sorted.extend(globals.into_iter().map(|(inst, _)| inst.clone()));

        let is_same =
            |(new, old): (&Inst, &Inst)| new.name() == old.name() && new.args() == old.args();
        if sorted.iter().zip(declarations).all(is_same) {
            return None;
        }
        sorted.extend_from_slice(functions);
        Some(sorted)
    }

    fn key(&self, inst: &Inst, id: Id, earlier: &Map<Id, Key>) -> Option<Key> {
        let needed: Vec<&Key> = inst
            .references()
            .map(|id| earlier.get(&id))
            .collect::<Option<_>>()?;
        let depth = needed
            .iter()
            .map(|(depth, ..)| depth + 1)
            .max()
            .unwrap_or(0);
        let mut marks: Vec<Vec<u32>> = self
            .annotations(id)
            .iter()
            .map(|mark| literals(mark.description()))
            .collect();
        marks.sort_unstable();
        Some((
            depth,
            inst.opcode(),
            literals(inst.args()),
            FxBuildHasher.hash_one((needed, marks)),
        ))
    }
}

fn can_move(inst: &Inst) -> bool {
    match inst.section() {
        Section::Rest => {
            inst.is_type()
                || inst.op().is_constant()
                || inst.is_variable()
                || inst.op() == Op::Undef
        }
        // The ids that a decoration takes must come before its subject.
        Section::Annotations => {
            inst.is_decoration() && inst.needs().next().is_none() && !inst.is_opaque()
        }
        _ => true,
    }
}

fn literals(words: &[Word]) -> Vec<u32> {
    let literals = words.iter().filter(|word| word.id().is_none());
    literals.map(|word| word.value()).collect()
}
