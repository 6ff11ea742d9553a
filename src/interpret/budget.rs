//! Bounds the time and the memory of a run.
//!
//! The step limit is about one invocation, and finds a loop that may be endless. The budget is about
//! the whole run, which it refuses without calling it undefined. It counts and never reads a clock,
//! so every machine gives the same answer. A unit of *work* is about what the simplest step costs.

use spirv::{GlslStd450Op as Glsl, Op};

use super::fault::Excess;
use super::run::DEFAULT_STEP_LIMIT;
use super::step::{Action, Step};
use crate::semantics::Operation;

/// How many times the step limit, or its default, the work of all invocations may be.
const WORK_PER_STEP_LIMIT: u64 = 15;
/// Copying this many numbers counts as one more step.
const CELLS_PER_STEP: usize = 8;
/// The work between two looks at the memory.
const CHECK_INTERVAL: u64 = 1 << 14;
const MAX_BYTES: usize = 850 << 20;

/// The work of reading a number from a resource, of writing one, or of looking for a race on it.
pub const ACCESS_WORK: u64 = 5;
/// The work of one operation on ranges of floats.
pub const FLOAT_WORK: u64 = 4;
/// What an entry takes in one of the tables that grow with a run, with its share of the spare room.
pub const ENTRY_BYTES: usize = 180;

#[derive(Clone, Copy)]
pub struct Budget {
    work: u64,
    max_work: u64,
    next_check: u64,
}

impl Budget {
    pub fn new(step_limit: u64) -> Self {
        Self {
            work: 0,
            max_work: step_limit
                .max(DEFAULT_STEP_LIMIT)
                .saturating_mul(WORK_PER_STEP_LIMIT),
            next_check: 0,
        }
    }

    /// Returns whether it is time for a [`Self::check`].
    pub fn spend(&mut self, work: u64) -> bool {
        self.work = self.work.saturating_add(work);
        self.work >= self.next_check
    }

    /// Fails unless the run can hold so many bytes, and still do so much more work.
    pub fn check(&mut self, bytes: usize, more_work: u64) -> Result<(), Excess> {
        self.next_check = self.work.saturating_add(CHECK_INTERVAL);
        if bytes > MAX_BYTES {
            Err(Excess::Memory(MAX_BYTES >> 20))
        } else if self.work.saturating_add(more_work) > self.max_work {
            Err(Excess::Work(self.max_work))
        } else {
            Ok(())
        }
    }
}

/// The steps that a copy of so many numbers counts as, beyond its instruction.
pub fn copy_steps(cells: usize) -> u64 {
    (cells / CELLS_PER_STEP) as u64
}

/// What a step counts as towards the step limit.
pub fn steps_of(step: &Step) -> u64 {
    let operand_cells = || step.operands.iter().map(|it| it.shape.count).sum();
    1 + copy_steps(match &step.action {
        Action::Variable(_, cells) => cells.len(),
        Action::Store | Action::Call { .. } | Action::Return => operand_cells(),
        Action::Branch { edges, .. } => {
            let phis = edges.iter().flat_map(|edge| &edge.phis);
            phis.map(|(value, _)| value.shape.count).sum()
        }
        _ => step.result.shape.count,
    })
}

/// The work of a step, but for its accesses to memory and what it does with other invocations.
pub fn work_of(step: &Step) -> u64 {
    let count = |index: usize| {
        step.operands
            .get(index)
            .map_or(0, |it| it.shape.count as u64)
    };
    let results = step.result.shape.count as u64;
    let has_floats = step.result.shape.scalar.is_float()
        || step.operands.iter().any(|it| it.shape.scalar.is_float());
    let own = match step.action {
        Action::Compute { .. } if !has_floats => 1 + results,
        Action::Compute { operation, .. } => {
            FLOAT_WORK * float_operations(operation, count(0), results)
        }
        Action::Chain { .. } => step.operands.len() as u64,
        Action::Image => 16 * FLOAT_WORK,
        Action::Atomic => 3 * ACCESS_WORK,
        Action::Derivative | Action::Interpolate => 6 * FLOAT_WORK * results,
        _ => 0,
    };
    steps_of(step) + own
}

/// About how many operations on single floats there are in one whose first operand has `cells`.
fn float_operations(operation: Operation, cells: u64, results: u64) -> u64 {
    use {Glsl::*, Op::*};
    match operation {
        Operation::Core(Dot | MatrixTimesVector | VectorTimesMatrix | MatrixTimesMatrix) => {
            12 * results
        }
        Operation::Core(FRem | FMod) => 6 * results,
        Operation::Core(FDiv) => 3 * results,
        Operation::Core(FAdd | FSub | FMul | VectorTimesScalar | MatrixTimesScalar) => 2 * results,
        Operation::Core(_) => results,
        Operation::Glsl(FAbs | FSign | Floor | Ceil | Trunc | FMin | FMax | FClamp | Step) => {
            results
        }
        Operation::Glsl(Determinant | MatrixInverse) => 2 * cells * cells.min(16),
        Operation::Glsl(_) => 6 * cells.max(results),
    }
}
