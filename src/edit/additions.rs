//! What an edit adds besides code: variables, functions, names and decorations.

use spirv::{Decoration, Op, StorageClass};

use super::Editor;
use crate::analysis::{Facts, Function};
use crate::ir::{Id, Inst, Module, Set, Word};

impl Editor<'_> {
    /// Adds a variable: to `function` if there is one, else to the globals.
    pub fn add_variable(&mut self, function: Option<&Function>, variable: Inst) {
        match function.and_then(|function| {
            self.facts
                .body(function)
                .windows(2)
                .find(|pair| pair[0].op() == Op::Label)
        }) {
            Some(pair) => self.prepend(&pair[1], variable),
            None => {
                self.globals.add(variable);
                self.uses_new_globals = true;
            }
        }
    }

    /// Says that an entry point may come to use global variables that it does not list yet.
    pub fn use_more_globals(&mut self) {
        self.uses_new_globals = true;
    }

    /// Makes another function the entry point, with the old one's execution modes.
    pub fn set_entry_function(&mut self, entry: &Inst, function: Id) {
        let Some(old) = entry.entry_function() else {
            return;
        };
        let modes = self
            .facts
            .annotations(old)
            .iter()
            .filter(|inst| inst.is_execution_mode());
        for inst in modes.chain([entry]) {
            self.set(inst, inst.with_id_replaced(old, function));
        }
    }

    /// A location past those of all outputs.
    pub fn fresh_output_location(&mut self) -> u32 {
        let facts = self.facts;
        let next = self
            .next_location
            .get_or_insert_with(|| first_free_location(facts, StorageClass::Output));
        *next = next.saturating_add(1);
        *next - 1
    }

    /// Adds a name, a decoration or another instruction that comes before the types.
    pub fn declare(&mut self, inst: Inst) {
        self.declared.push(inst);
    }

    pub fn copy_decorations(&mut self, from: Id, to: Id) {
        let copies = self
            .facts
            .annotations(from)
            .iter()
            .filter(|inst| inst.is_decoration());
        self.declared
            .extend(copies.map(|decoration| decoration.about(to)));
    }

    /// Spares a new value or variable from being collected as an orphan.
    pub fn keep(&mut self, id: Id) {
        self.kept.insert(id);
    }

    /// Replaces a value by an equal one. A mark of non-uniformity needs a copy to stay on.
    pub fn forward(&mut self, site: &Inst, value: Id) {
        match site
            .ty()
            .zip(site.result())
            .filter(|&(_, id)| self.facts.is_decorated(id, Decoration::NonUniform))
        {
            Some((ty, id)) => self.set(site, Inst::value(Op::CopyObject, ty, id, [value])),
            None => self.replace_value(site, value),
        }
    }

    /// A void function that holds only the terminator `op`: one for each opcode, found or made.
    pub fn function_of_only(&mut self, op: Op) -> Id {
        if let Some(&(_, id)) = self.wrappers.iter().find(|(wrapped, _)| *wrapped == op) {
            return id;
        }
        let found = self
            .facts
            .functions()
            .iter()
            .find(|function| self.facts.only_terminator(function) == Some(op));
        let id = found.map(|function| function.id).unwrap_or_else(|| {
            let void = self.globals.void();
            let signature = self.globals.function_type(void, &[]);
            let id = self.globals.fresh_id();
            let label = self.globals.fresh_id();
            let body = [
                Inst::function(void, id, signature),
                Inst::label(label),
                Inst::statement(op, []),
                Inst::statement(Op::FunctionEnd, []),
            ];
            self.new_functions.extend(body);
            id
        });
        self.wrappers.push((op, id));
        id
    }

    /// Puts each new declaration after the last instruction of its own section or an earlier one.
    pub(super) fn place_declared(&mut self, insts: &mut Vec<Inst>) {
        self.declared.sort_by_key(Inst::section);
        for group in self.declared.chunk_by(|a, b| a.section() == b.section()) {
            let place = insts
                .iter()
                .position(|inst| !inst.is_unknown() && inst.section() > group[0].section())
                .unwrap_or(insts.len());
            insts.splice(place..place, group.iter().cloned());
        }
    }
}

/// Lists in each entry point's interface the variables that it has newly come to use.
pub(super) fn extend_interfaces(before: &Facts, edited: &Facts) -> Module {
    let must_list = |variable: &&Inst| {
        edited.module().version() >= (1, 4)
            || matches!(
                variable.storage_class(),
                Some(StorageClass::Input | StorageClass::Output)
            )
    };
    let extend = |inst: &Inst| {
        let used = edited.used_by_entry(inst)?;
        let listed: Set<Id> = inst.interface().collect();
        let was_used = |id: &Id| {
            before
                .used_by_entry(inst)
                .is_some_and(|used| used.contains(id))
        };
        let variables = edited
            .globals()
            .filter(|inst| inst.is_variable())
            .filter(must_list)
            .filter_map(Inst::result);
        Some(
            inst.with_more(
                variables
                    .filter(|id| used.contains(id) && !listed.contains(id) && !was_used(id))
                    .map(Word::Id),
            ),
        )
    };
    edited.module().with_insts(
        edited
            .insts()
            .iter()
            .map(|inst| extend(inst).unwrap_or_else(|| inst.clone()))
            .collect(),
    )
}

/// A location past those of all inputs, or of all outputs.
pub(super) fn first_free_location(facts: &Facts, class: StorageClass) -> u32 {
    facts
        .globals()
        .filter(|inst| inst.is_variable() && inst.storage_class() == Some(class))
        .filter_map(|variable| end_location(facts, variable))
        .max()
        .unwrap_or(0)
}

/// A location that is no lower than the first one after a variable's.
fn end_location(facts: &Facts, variable: &Inst) -> Option<u32> {
    let ty = facts.variable_type(variable)?;
    let locations = [variable.result()?, ty]
        .into_iter()
        .flat_map(|id| facts.annotations(id));
    let last = locations
        .filter(|inst| inst.decoration() == Some(Decoration::Location))
        .filter_map(Inst::decoration_value)
        .max()?;
    let factor = |ty: &Inst| match ty.op() {
        Op::TypeVector => 1,
        _ if ty.width() == Some(64) => 2,
        _ => facts.length(ty).unwrap_or(1).max(1),
    };
    Some(
        last.saturating_add(
            facts
                .types_within(ty)
                .into_iter()
                .map(factor)
                .fold(1, u32::saturating_mul),
        ),
    )
}
