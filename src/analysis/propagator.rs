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
pub fn propagate(
    facts: &Facts,
    function: &Function,
    cfg: &Cfg,
    client: &mut impl Client,
) -> Vec<bool> {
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
        let is_executable = |parent| {
            cfg.by_label(parent)
                .is_some_and(|from| self.edges.contains(&(from, block)))
        };
        let incoming: Vec<Id> = inst
            .incoming()
            .filter(|&(_, parent)| is_executable(parent))
            .map(|(value, _)| value)
            .collect();
        let answer = if inst.op() == Op::Branch {
            Status::Varying
        } else {
            client.visit(inst, &incoming)
        };
        let before = self.statuses[offset];
        let status = match (before, answer) {
            (Status::Interesting(old), Status::Interesting(new)) if old != new => Status::Varying,
            _ => before.max(answer),
        };
        self.statuses[offset] = status;
        self.settled[offset] =
            status == Status::Varying || self.has_final_inputs(inst, incoming.len());
        if status == before {
            return;
        }
        for user in self.facts.users_of(inst) {
            let place = self
                .offset_of(user)
                .and_then(|offset| Some((cfg.block_at(offset)?, offset)));
            self.ssa_work
                .extend(place.filter(|(block, _)| self.executable[block.index()]));
        }
        if inst.is_terminator() {
            for &to in &cfg[block].successors {
                let is_taken =
                    status == Status::Varying || status == Status::Interesting(Some(cfg[to].label));
                if is_taken && self.edges.insert((block, to)) {
                    self.block_work.push_back(to);
                }
            }
        }
    }

    /// Whether nothing that the instruction depends on can change any more.
    fn has_final_inputs(&self, inst: &Inst, executable_edges: usize) -> bool {
        let is_final = |id| {
            let offset = self
                .facts
                .def(id)
                .filter(|def| !def.is_frame())
                .and_then(|def| self.offset_of(def));
            offset.is_none_or(|offset| self.settled[offset])
        };
        executable_edges == inst.incoming().count() && inst.arg_ids().all(is_final)
    }

    fn offset_of(&self, inst: &Inst) -> Option<usize> {
        self.facts
            .position(inst.name())?
            .checked_sub(self.start)
            .filter(|&offset| offset < self.body.len())
    }
}

#[cfg(test)]
mod tests {
    use super::Status::*;
    use super::*;
    use crate::analysis::Rules;
    use crate::files::read_module;
    use crate::ir::Module;
    use crate::tools::{Cancel, Tools};

    /// Blocks are %1 to %9, values %10 to %19, and constants %20 and up.
    const PRELUDE: &str = "OpCapability Shader\nOpMemoryModel Logical GLSL450
        %void = OpTypeVoid  %fn = OpTypeFunction %void  %bool = OpTypeBool
        %20 = OpConstantTrue %bool  %21 = OpConstantFalse %bool
        %int = OpTypeInt 32 0  %22 = OpConstant %int 0  %23 = OpConstant %int 1
        %main = OpFunction %void None %fn";

    const DIAMOND: &str = "
        %1 = OpLabel  OpSelectionMerge %4 None  OpBranchConditional %20 %2 %3
        %2 = OpLabel  %10 = OpLogicalNot %bool %20  OpBranch %4
        %3 = OpLabel  %11 = OpLogicalNot %bool %21  OpBranch %4
        %4 = OpLabel  %12 = OpPhi %bool %10 %2 %11 %3  OpReturn";

    /// %10 depends on the back edge, %11 and the branch on %10, and %12 on constants alone.
    const LOOP: &str = "
        %1 = OpLabel  OpBranch %2
        %2 = OpLabel  %10 = OpPhi %bool %20 %1 %11 %3  %12 = OpLogicalNot %bool %20
                      OpLoopMerge %4 %3 None  OpBranchConditional %10 %3 %4
        %3 = OpLabel  %11 = OpLogicalAnd %bool %10 %12  OpBranch %2
        %4 = OpLabel  OpReturn";

    /// The id under which the visits to a conditional branch are recorded.
    const BRANCH: u32 = 0;

    /// Gives an instruction the answers listed for its id in turn, and then the last one again.
    /// Any other is interesting.
    struct Script<'a> {
        answers: &'a [(u32, &'a [Status])],
        visits: Vec<(u32, Vec<u32>)>,
    }

    impl Script<'_> {
        /// The incoming values at each visit to `id`.
        fn visits_to(&self, id: u32) -> Vec<&[u32]> {
            self.visits
                .iter()
                .filter(|(visited, _)| *visited == id)
                .map(|(_, incoming)| &incoming[..])
                .collect()
        }
    }

    impl Client for Script<'_> {
        fn visit(&mut self, inst: &Inst, incoming: &[Id]) -> Status {
            let Some(id) = inst
                .result()
                .map(|id| id.0)
                .or(inst.condition().map(|_| BRANCH))
            else {
                return Varying;
            };
            let earlier = self.visits_to(id).len();
            self.visits
                .push((id, incoming.iter().map(|id| id.0).collect()));
            let listed = self.answers.iter().find(|(listed, _)| *listed == id);
            listed.map_or(Interesting(None), |(_, answers)| {
                answers[earlier.min(answers.len() - 1)]
            })
        }
    }

    fn assemble(body: &str) -> Module {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("{PRELUDE} {body} OpFunctionEnd")).unwrap();
        read_module(file.path(), &Tools::default(), &Cancel::default()).unwrap()
    }

    /// The labels of the executable blocks, and the client.
    fn run<'a>(body: &str, answers: &'a [(u32, &'a [Status])]) -> (Vec<u32>, Script<'a>) {
        let facts = Facts::new(assemble(body), Rules::VULKAN);
        let (function, mut script) = (
            &facts.functions()[0],
            Script {
                answers,
                visits: Vec::new(),
            },
        );
        let cfg = facts.cfg(function).unwrap();
        let executable = propagate(&facts, function, cfg, &mut script);
        (
            cfg.ids()
                .filter(|id| executable[id.index()])
                .map(|id| cfg[id].label.0)
                .collect(),
            script,
        )
    }

    #[test]
    fn only_the_named_successor_is_visited_and_reaches_a_phi() {
        let (blocks, script) = run(DIAMOND, &[(BRANCH, &[Interesting(Some(Id(3)))])]);
        assert_eq!(blocks, [1, 3, 4]);
        assert!(script.visits_to(10).is_empty());
        assert_eq!(script.visits_to(12), [[11]]);
    }

    #[test]
    fn a_varying_branch_takes_every_edge() {
        let (blocks, script) = run(DIAMOND, &[(BRANCH, &[Varying])]);
        assert_eq!(blocks, [1, 2, 3, 4]);
        assert_eq!(script.visits_to(12).last().unwrap(), &[10, 11]);
    }

    #[test]
    fn a_branch_that_is_not_interesting_takes_no_edge() {
        assert_eq!(run(DIAMOND, &[(BRANCH, &[NotInteresting])]).0, [1]);
    }

    #[test]
    fn a_phi_is_revisited_when_another_edge_becomes_executable() {
        let (blocks, script) = run(LOOP, &[(BRANCH, &[Interesting(Some(Id(3)))])]);
        assert_eq!(blocks, [1, 2, 3]);
        assert_eq!(script.visits_to(10)[..2], [&[20][..], &[20, 11]]);
    }

    #[test]
    fn a_value_that_rises_has_its_users_revisited() {
        let count = |phi: &[Status]| {
            let answers = [(10, phi), (BRANCH, &[Interesting(Some(Id(3)))][..])];
            run(LOOP, &answers).1.visits_to(11).len()
        };
        assert_eq!(count(&[Interesting(None)]), 1);
        assert_eq!(count(&[Interesting(None), Varying]), 2);
    }

    #[test]
    fn a_settled_instruction_is_not_visited_again() {
        let (_, script) = run(LOOP, &[(10, &[Varying]), (BRANCH, &[Varying])]);
        assert_eq!(
            [10, 11, 12, BRANCH].map(|id| script.visits_to(id).len()),
            [1; 4]
        );
    }

    #[test]
    fn a_status_never_falls() {
        let answers = [
            (10, &[Interesting(None), NotInteresting][..]),
            (BRANCH, &[Interesting(Some(Id(3)))]),
        ];
        let (_, script) = run(LOOP, &answers);
        assert!(script.visits_to(10).len() > 1);
        assert_eq!(
            script.visits_to(11).len(),
            1,
            "a change of %10 would have had its user revisited"
        );
    }

    #[test]
    fn a_branch_that_names_a_second_successor_varies() {
        let body = "
            %1 = OpLabel  OpBranch %2
            %2 = OpLabel  %10 = OpPhi %int %22 %1 %23 %3  OpSwitch %10 %3 1 %4 2 %5
            %3 = OpLabel  OpBranch %2
            %4 = OpLabel  OpReturn
            %5 = OpLabel  OpReturn";
        let [first, second] = [3, 4].map(|label| Interesting(Some(Id(label))));
        let answers = [
            (10, &[Interesting(None), Varying][..]),
            (BRANCH, &[first, second]),
        ];
        assert_eq!(run(body, &answers).0, [1, 2, 3, 4, 5]);
    }
}
