//! What an edit adds besides code: variables, functions, names and decorations.

use spirv::{Decoration, Op, StorageClass};

use super::Editor;
use crate::analysis::{Facts, Function};
use crate::ir::{Id, Inst, Module, Set, Word};

impl Editor<'_> {
    /// Adds a variable: to `function` if there is one, else to the globals.
    pub fn add_variable(&mut self, function: Option<&Function>, variable: Inst) {
        let body = function.map_or(&[][..], |function| self.facts.body(function));
        match body.windows(2).find(|pair| pair[0].op() == Op::Label) {
            Some(pair) => self.prepend(&pair[1], variable),
            None => {
                self.globals.add(variable);
                self.uses_new_globals = true;
            }
        }
    }

    /// From its `OpFunction` to its `OpFunctionEnd`. It stays only if something calls it.
    pub fn add_function(&mut self, insts: Vec<Inst>) {
        self.new_functions.extend(insts);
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
        let annotations = self.facts.annotations(old).iter();
        let modes = annotations.filter(|inst| inst.is_execution_mode());
        for inst in modes.chain([entry]) {
            self.set(inst, inst.with_id_replaced(old, function));
        }
    }

    /// A location past those of all inputs, or of all outputs.
    pub fn fresh_location(&mut self, class: StorageClass) -> u32 {
        let next = self.next_locations.entry(class);
        let next = next.or_insert_with(|| first_free_location(self.facts, class));
        *next = next.saturating_add(1);
        *next - 1
    }

    /// Adds a name, a decoration or another instruction that comes before the types.
    pub fn declare(&mut self, inst: Inst) {
        self.declared.push(inst);
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, value: u32) {
        self.declare(Inst::decorate(id, decoration, value));
    }

    pub fn copy_decorations(&mut self, from: Id, to: Id) {
        for decoration in self.facts.decorations(from) {
            self.declare(decoration.about(to));
        }
    }

    /// Spares a new value or variable from being collected as an orphan.
    pub fn keep(&mut self, id: Id) {
        self.kept.insert(id);
    }

    /// Replaces a value by an equal one. A mark of non-uniformity needs a copy to stay on.
    pub fn forward(&mut self, site: &Inst, value: Id) {
        if let Some((ty, id)) = site.ty().zip(site.result())
            && self.facts.is_decorated(id, Decoration::NonUniform)
        {
            self.set(site, Inst::value(Op::CopyObject, ty, id, [value]));
        } else {
            self.replace_value(site, value);
        }
    }

    /// Replaces a value by that of another operation. Its decorations may not suit that, and go.
    pub fn replace_operation(&mut self, site: &Inst, op: Op, operands: &[Id]) {
        if let Some(ty) = site.ty() {
            let value = self.compute_before(site, op, ty, operands);
            self.replace_value(site, value);
        }
    }

    /// A void function that holds only the terminator `op`: one for each opcode, found or made.
    pub fn function_of_only(&mut self, op: Op) -> Id {
        if let Some(&(_, id)) = self.wrappers.iter().find(|(wrapped, _)| *wrapped == op) {
            return id;
        }
        let mut functions = self.facts.functions().iter();
        let found = functions.find(|function| self.facts.only_terminator(function) == Some(op));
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
    let must_list =
        |variable: &&Inst| edited.module().version() >= (1, 4) || variable.is_stage_io();
    let extend = |inst: &Inst| {
        let Some(used) = edited.used_by_entry(inst) else {
            return inst.clone();
        };
        let listed: Set<Id> = inst.interface().collect();
        let used_before = before.used_by_entry(inst);
        let was_used = |id: &Id| used_before.is_some_and(|used| used.contains(id));
        let is_new = |id: &Id| used.contains(id) && !listed.contains(id) && !was_used(id);
        let variables = edited.global_variables().filter(must_list);
        let new = variables.filter_map(Inst::result).filter(is_new);
        inst.with_more(new.map(Word::Id))
    };
    let insts = edited.insts().iter().map(extend);
    edited.module().with_insts(insts.collect())
}

/// A location past those of all inputs, or of all outputs.
fn first_free_location(facts: &Facts, class: StorageClass) -> u32 {
    let variables = facts.variables_in(class);
    let ends = variables.filter_map(|variable| end_location(facts, variable));
    ends.max().unwrap_or(0)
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
    let factors = facts.types_within(ty).into_iter().map(factor);
    Some(last.saturating_add(factors.fold(1, u32::saturating_mul)))
}
