//! The one mark-and-sweep. An instruction lives if a live one needs it, or if it is tied to owners
//! and all of them live: a name to its subject, an effect to its function, a store to a local
//! variable to both that variable and its function. With no owner at all, it is a root.

use spirv::Op;

use super::Facts;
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
    /// Sorted pairs of an owner and an instruction that is tied to it.
    ties: Vec<(u32, u32)>,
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
        let mut graph = Self {
            facts,
            owners: Vec::with_capacity(facts.insts().len()),
            ties: Vec::new(),
        };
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
            let before = graph.ties.len();
            graph.ties.extend(
                owners
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|owner| (owner as u32, position as u32)),
            );
            graph
                .owners
                .push(owners.map(|_| (graph.ties.len() - before) as u8));
        }
        graph.ties.sort_unstable();
        graph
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
            stack.extend(
                inst.needs()
                    .filter_map(|id| self.facts.def_position(id))
                    .filter(|&def| !marks.live[def]),
            );
            let first = self
                .ties
                .partition_point(|&(owner, _)| (owner as usize) < position);
            for &(_, tied) in self.ties[first..]
                .iter()
                .take_while(|&&(owner, _)| owner as usize == position)
            {
                let tied = tied as usize;
                marks.live_owners[tied] += 1;
                if Some(marks.live_owners[tied]) == self.owners[tied] {
                    stack.push(tied);
                }
            }
        }
    }
}
