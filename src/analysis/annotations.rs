//! Names, decorations and execution modes, by the id that they describe.

use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};

use super::Facts;
use crate::ir::{Id, Inst, Map, Section};

impl Facts {
    /// The instructions that describe `id` or its members, also through a decoration group.
    pub fn annotations(&self, id: Id) -> &[Inst] {
        let table = self.lazy.annotations.get_or_init(|| {
            let mut table: Map<Id, Vec<Inst>> = Map::default();
            for inst in self.globals() {
                if let Some(subject) = inst.subject() {
                    table.entry(subject).or_default().push(inst.clone());
                }
            }
            let mut direct = Map::default();
            if self.has_global(Op::GroupDecorate) {
                direct = table.clone();
            }
            for inst in self.globals_of(Op::GroupDecorate) {
                let shared = inst.decoration_group().and_then(|group| direct.get(&group));
                let shared = shared
                    .into_iter()
                    .flatten()
                    .filter(|mark| mark.is_decoration());
                for target in inst.listed() {
                    table
                        .entry(target)
                        .or_default()
                        .extend(shared.clone().cloned());
                }
            }
            table
        });
        table.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn decorations(&self, id: Id) -> impl Iterator<Item = &Inst> + Clone {
        let all = self.annotations(id).iter();
        all.filter(|inst| inst.is_decoration())
    }

    /// The decoration of `id`, or of one of its members.
    pub fn decoration(&self, id: Id, decoration: Decoration) -> Option<&Inst> {
        self.annotations(id)
            .iter()
            .find(|inst| inst.decoration() == Some(decoration))
    }

    pub fn is_decorated(&self, id: Id, decoration: Decoration) -> bool {
        self.decoration(id, decoration).is_some()
    }

    /// All decorations of one kind, whatever they are on.
    pub fn marks_of(&self, kind: Decoration) -> impl Iterator<Item = &Inst> {
        let globals = self.globals();
        globals.filter(move |inst| inst.decoration() == Some(kind))
    }

    pub fn decoration_value(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.decoration(id, decoration)?.decoration_value()
    }

    /// Whether another module defines or sees what the instruction declares.
    pub fn is_linked(&self, inst: &Inst) -> bool {
        let is_linked = |id| self.is_decorated(id, Decoration::LinkageAttributes);
        inst.result().is_some_and(is_linked)
    }

    /// Whether some entry point rounds floats otherwise than to the nearest.
    pub fn sets_rounding(&self) -> bool {
        use ExecutionMode::*;
        let mut modes = self
            .insts()
            .iter()
            .take_while(|inst| inst.section() <= Section::ExecutionModes);
        modes.any(|inst| {
            matches!(
                inst.execution_mode(),
                Some(RoundingModeRTZ | RoundingModeRTPINTEL | RoundingModeRTNINTEL)
            )
        })
    }

    pub fn has_mode(&self, function: Id, modes: &[ExecutionMode]) -> bool {
        self.annotations(function).iter().any(|inst| {
            inst.execution_mode()
                .is_some_and(|mode| modes.contains(&mode))
        })
    }

    /// Whether an entry point takes derivatives across its workgroup, which limits that one's size.
    pub fn has_derivative_groups(&self, function: Id) -> bool {
        use ExecutionMode::{DerivativeGroupLinearKHR, DerivativeGroupQuadsKHR};
        self.has_mode(
            function,
            &[DerivativeGroupQuadsKHR, DerivativeGroupLinearKHR],
        )
    }

    /// The constant that gives the workgroup size, if an entry point has no other way to state it.
    pub fn required_workgroup_size(&self) -> Option<Id> {
        self.entries_without_local_size().next()?;
        self.globals()
            .find(|inst| inst.built_in() == Some(BuiltIn::WorkgroupSize))?
            .subject()
    }

    /// The entry functions that run in workgroups, and have no execution mode for their size.
    pub fn entries_without_local_size(&self) -> impl Iterator<Item = Id> {
        use ExecutionModel::*;
        let in_groups = |entry: &&Inst| {
            matches!(
                entry.execution_model(),
                Some(GLCompute | TaskNV | MeshNV | TaskEXT | MeshEXT)
            )
        };
        let entries = self.entry_points().filter(in_groups);
        let sizes = [ExecutionMode::LocalSize, ExecutionMode::LocalSizeId];
        let functions = entries.filter_map(Inst::entry_function);
        functions.filter(move |&function| !self.has_mode(function, &sizes))
    }
}
