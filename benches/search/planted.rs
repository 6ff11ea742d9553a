//! Tests that stand in for bugs of several shapes. Each is drawn at random from what a module has.

use std::hash::BuildHasher;

use fastrand::Rng;
use rspirv::dr::Operand;
use rustc_hash::FxBuildHasher;
use spirv::{ExecutionMode, Op};

use crate::program::{Kind, Program};

pub const SHAPES: [&str; 7] = [
    "present",
    "live",
    "chain",
    "nest",
    "threshold",
    "unsteady",
    "many",
];

/// A module with fewer live operations gets no planted test.
const LEAST_OPERATIONS: usize = 12;

#[derive(Debug)]
pub struct Planted {
    bug: Bug,
    /// Some compilers fold an undef as they do a constant, and some leave it alone.
    folds_undef: bool,
}

#[derive(Debug)]
enum Bug {
    /// A front end's: these operations are somewhere, live or not.
    Present(Vec<Kind>),
    Live(Vec<Kind>),
    /// Each of these live operations takes the result of the next.
    Chain(Vec<Kind>),
    /// A live operation inside these constructs, the outermost first.
    Nest(Kind, Vec<Op>),
    /// A live operation, and a quantity that is at least so large.
    Threshold(Kind, Quantity, u32),
    /// Live operations, but the bug hides in a quarter of the modules, as if it corrupted memory.
    Unsteady(Vec<Kind>, u64),
    /// At least so many live operations.
    Many(usize),
}

#[derive(Clone, Copy, Debug)]
enum Quantity {
    ArrayLength,
    WorkgroupSize,
    /// The largest constant that a comparison in a loop has.
    TripCount,
    StructMembers,
    /// Of live operations of the bug's kind.
    Count,
}

impl Planted {
    pub fn draw(shape: &str, module: &[u8], random: &mut Rng) -> Option<Self> {
        let program = Program::parse(module)?;
        let folds_undef = random.bool();
        let live = program.live(folds_undef);
        let operations = operations(&program, &live);
        if operations.len() < LEAST_OPERATIONS {
            return None;
        }
        // Each kind is as likely as any other, since bugs favour the rare ones.
        let mut kinds = Vec::from_iter(operations.iter().map(|&at| program.kind(at)));
        kinds.sort_unstable();
        kinds.dedup();
        random.shuffle(&mut kinds);
        kinds.truncate(random.usize(1..=3));
        let bug = match shape {
            "present" => Bug::Present(kinds),
            "live" => Bug::Live(kinds),
            "chain" => draw_chain(&program, &operations, random)?,
            "nest" => draw_nest(&program, &operations, random)?,
            "threshold" => draw_threshold(&program, &live, kinds[0], random)?,
            "unsteady" => Bug::Unsteady(kinds, random.u64(..)),
            _ => Bug::Many(random.usize(LEAST_OPERATIONS / 2..=operations.len().min(80) / 2)),
        };
        let planted = Self { bug, folds_undef };
        planted.shows_in(module).then_some(planted)
    }

    pub fn shows_in(&self, module: &[u8]) -> bool {
        let Some(program) = Program::parse(module) else {
            return false;
        };
        let live = match self.bug {
            Bug::Present(_) => Vec::from_iter(0..program.insts.len()),
            _ => program.live(self.folds_undef),
        };
        let operations = operations(&program, &live);
        let of_kind = |kind: Kind| {
            let all = operations.iter().copied();
            Vec::from_iter(all.filter(|&at| program.kind(at) == kind))
        };
        let has_all = |kinds: &[Kind]| kinds.iter().all(|&kind| !of_kind(kind).is_empty());
        match &self.bug {
            Bug::Present(kinds) | Bug::Live(kinds) => has_all(kinds),
            Bug::Chain(kinds) => {
                let mut ends = of_kind(kinds[0]);
                for &kind in &kinds[1..] {
                    ends = ends.iter().flat_map(|&at| program.sources(at)).collect();
                    ends.retain(|at| program.kind(*at) == kind && operations.contains(at));
                }
                !ends.is_empty()
            }
            Bug::Nest(kind, constructs) => of_kind(*kind).iter().any(|&at| {
                let mut around = constructs_around(&program, at).into_iter();
                constructs.iter().all(|&op| around.any(|it| it == op))
            }),
            &Bug::Threshold(kind, quantity, least) => {
                has_all(&[kind]) && quantity.of(&program, &live, kind) >= least
            }
            Bug::Unsteady(kinds, salt) => {
                let layout = Vec::from_iter(live.iter().map(|&at| program.kind(at)));
                has_all(kinds) && FxBuildHasher.hash_one((salt, layout)) >> 62 != 0
            }
            &Bug::Many(least) => operations.len() >= least,
        }
    }
}

fn operations(program: &Program, code: &[usize]) -> Vec<usize> {
    let code = code.iter().copied();
    code.filter(|&at| program.is_operation(at)).collect()
}

fn draw_chain(program: &Program, operations: &[usize], random: &mut Rng) -> Option<Bug> {
    let length = random.usize(2..=5);
    for _ in 0..operations.len() {
        let first = random.choice(operations.iter().copied());
        let links = std::iter::successors(first, |&at| random.choice(program.sources(at)));
        let kinds = Vec::from_iter(links.take(length).map(|at| program.kind(at)));
        if kinds.len() == length {
            return Some(Bug::Chain(kinds));
        }
    }
    None
}

fn constructs_around(program: &Program, at: usize) -> Vec<Op> {
    let around = program.constructs.iter();
    let around = around.filter(|construct| construct.start < at && at < construct.end);
    around
        .map(|construct| program.op(construct.start))
        .collect()
}

fn draw_nest(program: &Program, operations: &[usize], random: &mut Rng) -> Option<Bug> {
    let depth = |at: usize| constructs_around(program, at).len().min(3);
    let deepest = operations.iter().map(|&at| depth(at)).max()?;
    let deep = Vec::from_iter(operations.iter().filter(|&&at| depth(at) == deepest));
    let &at = random.choice(deep).filter(|_| deepest > 0)?;
    let mut constructs = constructs_around(program, at);
    constructs.truncate(deepest);
    Some(Bug::Nest(program.kind(at), constructs))
}

fn draw_threshold(program: &Program, live: &[usize], kind: Kind, random: &mut Rng) -> Option<Bug> {
    use Quantity::*;
    let mut quantities = [ArrayLength, WorkgroupSize, TripCount, StructMembers, Count];
    random.shuffle(&mut quantities);
    quantities.into_iter().find_map(|quantity| {
        let now = quantity.of(program, live, kind);
        (now >= 4).then(|| Bug::Threshold(kind, quantity, random.u32(2..now)))
    })
}

impl Quantity {
    fn of(self, program: &Program, live: &[usize], kind: Kind) -> u32 {
        let all = |op: Op| (0..program.insts.len()).filter(move |&at| program.op(at) == op);
        let numbers = |at: usize| program.operands(at).filter_map(|it| program.number(it));
        let largest = match self {
            Self::ArrayLength => all(Op::TypeArray).flat_map(numbers).max(),
            Self::WorkgroupSize => {
                let modes = all(Op::ExecutionMode).map(|at| &program.insts[at].operands[1..]);
                modes.filter_map(invocations).max()
            }
            Self::TripCount => {
                let is_loop_test = |&at: &usize| {
                    matches!(program.op(at), Op::SLessThan | Op::ULessThan)
                        && constructs_around(program, at).contains(&Op::LoopMerge)
                };
                let tests = live.iter().copied().filter(is_loop_test);
                tests.flat_map(numbers).filter(|&it| it < 1 << 31).max()
            }
            Self::StructMembers => {
                let members = |at: usize| program.operands(at).count() as u32;
                all(Op::TypeStruct).map(members).max()
            }
            Self::Count => Some(live.iter().filter(|&&at| program.kind(at) == kind).count() as u32),
        };
        largest.unwrap_or(0)
    }
}

fn invocations(mode: &[Operand]) -> Option<u32> {
    let [Operand::ExecutionMode(ExecutionMode::LocalSize), sizes @ ..] = mode else {
        return None;
    };
    Some(sizes.iter().map(Operand::unwrap_literal_bit32).product())
}
