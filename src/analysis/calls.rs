//! The call graph: what the entry points reach, and what continue constructs do.

use spirv::Op;

use super::Facts;
use crate::ir::{Id, Inst, Map, Set};

struct Calls {
    from_continue: Set<Id>,
    /// Functions from which no cycle of calls can be reached.
    finite: Set<Id>,
}

impl Facts {
    /// The functions and global variables that an entry point statically uses.
    pub fn used_by_entry(&self, entry: &Inst) -> Option<&Set<Id>> {
        self.entry_uses().get(&entry.entry_function()?)
    }

    /// Whether calls lead to the function from some loop's continue construct.
    pub fn is_called_from_continue(&self, function: Id) -> bool {
        self.calls().from_continue.contains(&function)
    }

    /// Whether the function is recursive, or calls one that is.
    pub fn may_recurse(&self, function: Id) -> bool {
        !self.calls().finite.contains(&function)
    }

    /// Whether code is in a continue construct. A loop's header is, if it is its own continue target.
    pub fn is_in_continue(&self, inst: &Inst) -> bool {
        self.block_of(inst).is_some_and(|(cfg, block)| {
            cfg.constructs().place(block).in_continue || cfg[block].continue_target == Some(block)
        })
    }

    fn calls(&self) -> &Calls {
        self.lazy.calls.get_or_init(|| {
            let callees = |function: Id| {
                self.function(function)
                    .into_iter()
                    .flat_map(|function| self.body(function))
                    .filter_map(Inst::callee)
            };
            let mut from_continue = Set::default();
            let mut stack: Vec<Id> = self
                .code()
                .filter(|inst| inst.callee().is_some() && self.is_in_continue(inst))
                .filter_map(Inst::callee)
                .collect();
            while let Some(function) = stack.pop() {
                if from_continue.insert(function) {
                    stack.extend(callees(function));
                }
            }

            let mut open: Map<Id, usize> = self
                .functions()
                .iter()
                .map(|function| (function.id, callees(function.id).count()))
                .collect();
            let mut stack: Vec<Id> = open
                .iter()
                .filter(|&(_, &calls)| calls == 0)
                .map(|(&id, _)| id)
                .collect();
            let mut finite = Set::default();
            while let Some(function) = stack.pop() {
                finite.insert(function);
                for caller in self
                    .users(function)
                    .filter(|user| user.callee() == Some(function))
                    .filter_map(|call| self.function_of(call))
                {
                    let calls = open.entry(caller.id).or_default();
                    *calls = calls.wrapping_sub(1);
                    stack.extend((*calls == 0).then_some(caller.id));
                }
            }
            Calls {
                from_continue,
                finite,
            }
        })
    }

    fn entry_uses(&self) -> &Map<Id, Set<Id>> {
        self.lazy.entry_uses.get_or_init(|| {
            let is_tracked = |id: &Id| {
                self.def(*id).is_some_and(|def| {
                    def.op() == Op::Function
                        || (def.is_variable() && self.function_of(def).is_none())
                })
            };
            let mut direct: Map<Id, Set<Id>> = Map::default();
            let mut reach = |function: Id| {
                let (mut seen, mut stack) = (Set::from_iter([function]), vec![function]);
                while let Some(id) = stack.pop() {
                    let uses = direct.entry(id).or_insert_with(|| {
                        let own = self.def(id).map(std::slice::from_ref).unwrap_or_default();
                        let insts = self
                            .function(id)
                            .map_or(own, |function| self.body(function));
                        insts
                            .iter()
                            .flat_map(Inst::needs)
                            .filter(is_tracked)
                            .collect()
                    });
                    for &used in uses.iter() {
                        if seen.insert(used) {
                            stack.push(used);
                        }
                    }
                }
                (function, seen)
            };
            self.globals()
                .filter_map(Inst::entry_function)
                .map(&mut reach)
                .collect()
        })
    }
}
