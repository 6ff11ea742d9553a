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
            let direct = self
                .globals_of(Op::GroupDecorate)
                .next()
                .map(|_| table.clone())
                .unwrap_or_default();
            for inst in self.globals_of(Op::GroupDecorate) {
                let shared = inst
                    .decoration_group()
                    .and_then(|group| direct.get(&group))
                    .into_iter()
                    .flatten();
                for target in inst.listed() {
                    table
                        .entry(target)
                        .or_default()
                        .extend(shared.clone().filter(|inst| inst.is_decoration()).cloned());
                }
            }
            table
        });
        table.get(&id).map_or(&[], Vec::as_slice)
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
        let functions = self
            .entry_points()
            .filter(in_groups)
            .filter_map(Inst::entry_function);
        functions.filter(|&function| {
            !self.has_mode(
                function,
                &[ExecutionMode::LocalSize, ExecutionMode::LocalSizeId],
            )
        })
    }
}
