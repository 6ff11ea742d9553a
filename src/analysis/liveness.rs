//! The one mark-and-sweep. An instruction lives if a live one needs it, or if it is tied to owners
//! and all of them live: a name to its subject, an effect to its function, a store to a local
//! variable to both that variable and its function. With no owner at all, it is a root.

use spirv::Op;

use super::Facts;
use super::positions::Lists;
use crate::ir::{Inst, InstId, Set};

/// By position, whether each instruction is live. `keep` names more that must live as long as
/// their function does.
pub fn live_instructions(facts: &Facts, keep: impl Fn(&Inst) -> bool) -> Vec<bool> {
    Graph::new(facts, keep).roots_marked().live
}

impl Facts {
    /// The least set of dead instructions from which all dead code hangs. Deleting one of them with
    /// its orphans removes a whole dead expression, variable or function.
    pub fn dead_roots(&self) -> &Set<InstId> {
        self.lazy.dead_roots.get_or_init(|| {
            let graph = Graph::new(self, |_| false);
            let roots = graph.roots_marked();
            if !roots.live.contains(&false) {
                return Set::default();
            }
            // After one sweep, no start is reachable from an earlier one. So a second sweep over
            // the starts, backwards, keeps only those that no other reaches.
            let free = (0..self.insts().len()).filter(|&position| graph.owners[position].is_none());
            let starts = graph.sweep(roots.clone(), free);
            let tops = graph.sweep(roots, starts.into_iter().rev());
            tops.into_iter()
                .map(|position| self.insts()[position].name())
                .collect()
        })
    }
}

struct Graph<'a> {
    facts: &'a Facts,
    /// The number of owners of each tied instruction.
    owners: Vec<Option<u8>>,
    /// For each owner, the instructions that are tied to it.
    ties: Lists,
}

#[derive(Clone)]
struct Marks {
    live: Vec<bool>,
    /// How many of an instruction's owners are live.
    live_owners: Vec<u8>,
}

impl<'a> Graph<'a> {
    fn new(facts: &'a Facts, keep: impl Fn(&Inst) -> bool) -> Self {
        let workgroup_size = facts.required_workgroup_size();
        let mut owner_counts = Vec::with_capacity(facts.insts().len());
        let mut ties = Vec::new();
        let mut functions = facts.functions().iter().peekable();
        for (position, inst) in facts.insts().iter().enumerate() {
            functions.next_if(|function| function.range.end <= position);
            let function = functions
                .peek()
                .map(|function| function.range.start)
                .filter(|&start| start < position);
            let owners = if let Some(subject) = inst.subject() {
                Some([facts.def_position(subject), function])
            } else if keep(inst)
                || (inst.result().is_some() && inst.result() == workgroup_size)
                || (facts.rules.keep_interface && facts.is_interface_root(inst))
            {
                Some([function, None])
            } else if let Some(variable) = facts.local_store_target(inst) {
                Some([function, facts.position(variable.name())])
            } else if function.is_some() {
                (inst.is_frame() || facts.has_effect(inst)).then_some([function, None])
            } else if matches!(
                inst.op(),
                Op::TypeStructContinuedINTEL | Op::ConstantCompositeContinuedINTEL
            ) {
                Some([position.checked_sub(1), None])
            } else {
                (inst.result().is_none() || inst.is_graph_frame()).then_some([None, None])
            };
            let Some(owners) = owners else {
                owner_counts.push(None);
                continue;
            };
            let mut count = 0;
            for owner in owners.into_iter().flatten() {
                ties.push((owner as u32, position as u32));
                count += 1;
            }
            owner_counts.push(Some(count));
        }
        Self {
            facts,
            ties: Lists::new(owner_counts.len(), &ties),
            owners: owner_counts,
        }
    }

    fn roots_marked(&self) -> Marks {
        let count = self.owners.len();
        let mut marks = Marks {
            live: vec![false; count],
            live_owners: vec![0; count],
        };
        self.mark(
            &mut marks,
            (0..count)
                .filter(|&position| self.owners[position] == Some(0))
                .collect(),
        );
        marks
    }

    /// Marks from each position in turn, and returns those that were still unmarked in theirs.
    fn sweep(&self, mut marks: Marks, positions: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut starts = Vec::new();
        for position in positions {
            if !marks.live[position] {
                starts.push(position);
                self.mark(&mut marks, vec![position]);
            }
        }
        starts
    }

    fn mark(&self, marks: &mut Marks, mut stack: Vec<usize>) {
        while let Some(position) = stack.pop() {
            if marks.live[position] {
                continue;
            }
            marks.live[position] = true;
            let inst = &self.facts.insts()[position];
            for id in inst.needs() {
                if let Some(def) = self.facts.def_position(id)
                    && !marks.live[def]
                {
                    stack.push(def);
                }
            }
            for &tied in self.ties.of(position) {
                let tied = tied as usize;
                marks.live_owners[tied] += 1;
                if Some(marks.live_owners[tied]) == self.owners[tied] {
                    stack.push(tied);
                }
            }
        }
    }
}
