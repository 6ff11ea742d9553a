//! Sparse conditional propagation over SSA form, after Wegman and Zadeck. The client holds the
//! values; this decides what to visit, and which edges can be taken.

use std::collections::VecDeque;

use spirv::Op;

use super::{BlockId, Cfg, Facts, Function};
use crate::ir::{Id, Inst, Set};

/// What a client knows of an instruction. It only rises, so a client whose interesting value
/// changes must answer `Varying`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Nothing yet. A terminator takes no edge.
    NotInteresting,
    /// Something worth passing on. A terminator names the one successor that it takes.
    Interesting(Option<Id>),
    /// Nothing, for good. A terminator can take every edge.
    Varying,
}

pub trait Client {
    /// For a phi, `incoming` holds the values on its executable edges.
    fn visit(&mut self, inst: &Inst, incoming: &[Id]) -> Status;
}

/// Runs a client to its fixpoint, and returns which blocks are executable.
pub fn propagate(facts: &Facts, function: &Function, cfg: &Cfg, client: &mut impl Client) -> Vec<bool> {
    let body = facts.body(function);
    let mut run = Propagator {
        facts,
        start: function.range.start,
        body,
        cfg,
        statuses: vec![Status::NotInteresting; body.len()],
        settled: vec![false; body.len()],
        executable: vec![false; cfg.block_count()],
        edges: Set::default(),
        block_work: VecDeque::from([BlockId::ENTRY]),
        ssa_work: VecDeque::new(),
    };
    loop {
        if let Some(block) = run.block_work.pop_front() {
            let is_first_visit = !std::mem::replace(&mut run.executable[block.index()], true);
            for offset in cfg[block].range.clone().skip(1) {
                if is_first_visit || body[offset].op() == Op::Phi {
                    run.visit(block, offset, client);
                }
            }
        } else if let Some((block, offset)) = run.ssa_work.pop_front() {
            run.visit(block, offset, client);
        } else {
            return run.executable;
        }
    }
}

struct Propagator<'a> {
    facts: &'a Facts,
    start: usize,
    body: &'a [Inst],
    cfg: &'a Cfg,
    /// These two are by offset in the function.
    statuses: Vec<Status>,
    settled: Vec<bool>,
    executable: Vec<bool>,
    edges: Set<(BlockId, BlockId)>,
    block_work: VecDeque<BlockId>,
    ssa_work: VecDeque<(BlockId, usize)>,
}

impl Propagator<'_> {
    fn visit(&mut self, block: BlockId, offset: usize, client: &mut impl Client) {
        let (inst, cfg) = (&self.body[offset], self.cfg);
        if self.settled[offset] || inst.is_merge() {
            return;
        }
        let is_executable = |parent| cfg.by_label(parent).is_some_and(|from| self.edges.contains(&(from, block)));
        let incoming: Vec<Id> =
            inst.incoming().filter(|&(_, parent)| is_executable(parent)).map(|(value, _)| value).collect();
        let answer = if inst.op() == Op::Branch { Status::Varying } else { client.visit(inst, &incoming) };
        let before = self.statuses[offset];
        let status = match (before, answer) {
            (Status::Interesting(old), Status::Interesting(new)) if old != new => Status::Varying,
            _ => before.max(answer),
        };
        self.statuses[offset] = status;
        self.settled[offset] = status == Status::Varying || self.has_final_inputs(inst, incoming.len());
        if status == before {
            return;
        }
        for user in inst.result().into_iter().flat_map(|id| self.facts.users(id)) {
            let place = self.offset_of(user).and_then(|offset| Some((cfg.block_at(offset)?, offset)));
            self.ssa_work.extend(place.filter(|(block, _)| self.executable[block.index()]));
        }
        if inst.is_terminator() {
            for &to in &cfg[block].successors {
                let is_taken = status == Status::Varying || status == Status::Interesting(Some(cfg[to].label));
                if is_taken && self.edges.insert((block, to)) {
                    self.block_work.push_back(to);
                }
            }
        }
    }

    /// Whether nothing that the instruction depends on can change any more.
    fn has_final_inputs(&self, inst: &Inst, executable_edges: usize) -> bool {
        let is_final = |id| {
            let offset = self.facts.def(id).filter(|def| !def.is_frame()).and_then(|def| self.offset_of(def));
            offset.is_none_or(|offset| self.settled[offset])
        };
        executable_edges == inst.incoming().count() && inst.arg_ids().all(is_final)
    }

    fn offset_of(&self, inst: &Inst) -> Option<usize> {
        self.facts.position(inst.name())?.checked_sub(self.start).filter(|&offset| offset < self.body.len())
    }
}
