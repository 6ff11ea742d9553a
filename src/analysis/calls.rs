//! What the entry points reach through calls.

use spirv::Op;

use super::Facts;
use crate::ir::{Id, Inst, Map, Set};

impl Facts {
    /// The functions and global variables that an entry point statically uses.
    pub fn used_by_entry(&self, entry: &Inst) -> Option<&Set<Id>> {
        self.entry_uses().get(&entry.entry_function()?)
    }

    fn entry_uses(&self) -> &Map<Id, Set<Id>> {
        self.lazy.entry_uses.get_or_init(|| {
            let is_tracked = |id: &Id| {
                self.def(*id).is_some_and(|def| {
                    def.op() == Op::Function || (def.is_variable() && self.function_of(def).is_none())
                })
            };
            let mut direct: Map<Id, Set<Id>> = Map::default();
            let mut reach = |function: Id| {
                let (mut seen, mut stack) = (Set::from_iter([function]), vec![function]);
                while let Some(id) = stack.pop() {
                    let uses = direct.entry(id).or_insert_with(|| {
                        let own = self.def(id).map(std::slice::from_ref).unwrap_or_default();
                        let insts = self.function(id).map_or(own, |function| self.body(function));
                        insts.iter().flat_map(Inst::needs).filter(is_tracked).collect()
                    });
                    stack.extend(uses.iter().filter(|&&used| seen.insert(used)));
                }
                (function, seen)
            };
            self.globals().filter_map(Inst::entry_function).map(&mut reach).collect()
        })
    }
}
