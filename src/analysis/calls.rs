//! The call graph: what the entry points reach, and what continue constructs do.

use spirv::Op;

use super::{Facts, reachable};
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

    /// Whether this calls a function whose blocks are known.
    pub fn enters_body(&self, call: &Inst) -> bool {
        let callee = call.callee().and_then(|id| self.function(id));
        callee.is_some_and(|callee| self.cfg(callee).is_some())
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
            let is_in_continue =
                |inst: &&Inst| inst.callee().is_some() && self.is_in_continue(inst);
            let starts = self.code().filter(is_in_continue).filter_map(Inst::callee);
            let from_continue = reachable(starts, callees);

            let functions = self.functions().iter().map(|function| function.id);
            let mut open = Map::from_iter(functions.map(|id| (id, callees(id).count())));
            let mut stack = Vec::from_iter(open.keys().copied().filter(|id| open[id] == 0));
            let mut finite = Set::default();
            while let Some(function) = stack.pop() {
                finite.insert(function);
                let calls = self.calls_of(function);
                for caller in calls.filter_map(|call| self.function_of(call)) {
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
                let is_variable = self.def(*id).is_some_and(Inst::is_variable);
                self.is_a(*id, Op::Function) || (is_variable && !self.is_code(*id))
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
