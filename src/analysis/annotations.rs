//! Names, decorations and execution modes, by the id that they describe.

use spirv::{BuiltIn, ExecutionMode, ExecutionModel, Op};

use super::Facts;
use crate::ir::{Id, Inst, Map};

pub(super) type Annotations = Map<Id, Vec<Inst>>;

impl Facts {
    /// The instructions that describe `id` or its members, also through a decoration group.
    pub fn annotations(&self, id: Id) -> &[Inst] {
        let table = self.lazy.annotations.get_or_init(|| {
            let mut table = Annotations::default();
            for inst in self.globals() {
                if let Some(subject) = inst.subject() {
                    table.entry(subject).or_default().push(inst.clone());
                }
            }
            let direct = self.globals_of(Op::GroupDecorate).next().map(|_| table.clone()).unwrap_or_default();
            for inst in self.globals_of(Op::GroupDecorate) {
                let shared = inst.decoration_group().and_then(|group| direct.get(&group)).into_iter().flatten();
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

    pub fn has_mode(&self, function: Id, modes: &[ExecutionMode]) -> bool {
        self.annotations(function).iter().any(|inst| inst.execution_mode().is_some_and(|mode| modes.contains(&mode)))
    }

    /// The constant that gives the workgroup size, if an entry point has no other way to state it.
    pub fn required_workgroup_size(&self) -> Option<Id> {
        use ExecutionModel::*;
        let decoration = self.globals().find(|inst| inst.built_in() == Some(BuiltIn::WorkgroupSize))?;
        let relies_on_it = |entry: &Inst| {
            let sizes = [ExecutionMode::LocalSize, ExecutionMode::LocalSizeId];
            matches!(entry.execution_model(), Some(GLCompute | TaskNV | MeshNV | TaskEXT | MeshEXT))
                && entry.entry_function().is_some_and(|function| !self.has_mode(function, &sizes))
        };
        decoration.subject().filter(|_| self.globals_of(Op::EntryPoint).any(relies_on_it))
    }
}
