//! Runs the invocations of a workgroup or a quad together.
//!
//! Each runs alone until it ends or waits. Of those that wait, the ones at the earliest place then
//! take their step together. Blocks are laid out so that a construct comes before its merge block, and
//! a place includes the iteration of each loop. So invocations that have parted at an `if` meet again
//! after it, as they do under Vulkan's maximal reconvergence.

use spirv::{Op, Scope};

use super::atomics::combine;
use super::fault::{Fault, Halt, Stop};
use super::machine::{Invocation, Machine, State};
use super::races::Fences;
use super::step::{Action, Step};
use crate::reflect::Stage;
use crate::semantics::{Cause, Interval, Number, Operation, Value};

/// The work of finding out, for one invocation, whether it takes the next step.
const SCHEDULING_WORK: u64 = 3;

impl Machine<'_> {
    pub fn run_group(&mut self, group: &mut [Invocation]) -> Result<(), Stop> {
        loop {
            for invocation in group.iter_mut() {
                self.resume(invocation)?;
            }
            self.spend(SCHEDULING_WORK * group.len() as u64)?;
            let waiting = || (0..group.len()).filter(|&at| group[at].state == State::Waiting);
            let Some(first) = waiting().min_by(|&a, &b| group[a].place().cmp(group[b].place()))
            else {
                return Ok(());
            };
            let is_there = |&at: &usize| group[at].place().eq(group[first].place());
            let active: Vec<usize> = waiting().filter(is_there).collect();
            if let Err(halt) = self.step_together(group, &active) {
                self.halt(&mut group[first], halt)?;
                continue;
            }
            for at in active {
                group[at].next += 1;
                group[at].state = State::Running;
            }
        }
    }

    fn step_together(&mut self, group: &mut [Invocation], active: &[usize]) -> Result<(), Halt> {
        let step = &self.program.steps[group[active[0]].next];
        let results = match step.action {
            // A helper's writes and atomics do nothing, so what a neighbour has read back is open.
            Action::Derivative | Action::Subgroup
                if !self.has_known_helpers() && self.last_writer == Some(self.group) =>
            {
                vec![vec![Value::UNSPECIFIED; step.result.shape.count]; active.len()]
            }
            Action::Barrier => return self.barrier(group, active, step),
            Action::Derivative if self.program.shader.stage == Stage::Fragment => {
                let results = active.iter().map(|&at| derivative(group, active, at, step));
                results.collect::<Result<_, _>>()?
            }
            Action::Subgroup => self.subgroup_operation(group, active, step)?,
            Action::Cooperative => self.cooperate(group, active, step)?,
            _ => return Err(Halt::not_supported("derivatives outside a fragment shader")),
        };
        for (&at, result) in active.iter().zip(results) {
            group[at].set_result(step, &result)?;
        }
        Ok(())
    }

    fn barrier(&self, group: &mut [Invocation], active: &[usize], step: &Step) -> Result<(), Halt> {
        let first = &group[active[0]];
        let is_workgroup = first.known(step, 0)? != Scope::Subgroup as u64;
        let mut fences = Fences::of(first.known(step, 1)?, first.known(step, 2)?);
        let lost = group.iter().filter(|other| other.state == State::Lost);
        if is_workgroup && active.len() + lost.count() < group.len() {
            return Err(Halt::Fault(Fault::Barrier, None));
        }
        for &at in active {
            fences.add(group[at].clock.fences());
        }
        for &at in active {
            group[at].clock.pass_barrier(fences, is_workgroup);
        }
        Ok(())
    }
}

/// A quad is laid out row by row.
fn derivative(
    quad: &[Invocation],
    active: &[usize],
    own: usize,
    step: &Step,
) -> Result<Vec<Value>, Halt> {
    use Op::*;
    let (op, operand) = (step.inst.op(), step.operand(0)?);
    let (ty, count) = (operand.shape.scalar, operand.shape.count);
    if active.len() < 4 {
        let lost = quad.iter().filter(|other| other.state == State::Lost);
        let is_open = active.len() + lost.count() == 4;
        let value = if is_open {
            Value::UNSPECIFIED
        } else {
            Cause::InactiveInvocation.into()
        };
        return Ok(vec![value; count]);
    }
    let along = |axis: usize, component: usize| {
        let at = |pixel: usize| Number::new(quad[pixel].values(operand)[component], ty);
        let from = |pixel: usize| {
            combine(
                Operation::Core(FSub),
                at(pixel | axis),
                at(pixel & !axis).value,
                ty,
            )
        };
        let near = Number::new(from(own)?, ty);
        if matches!(op, DPdxFine | DPdyFine | FwidthFine) {
            return Ok::<_, Halt>(near);
        }
        // Any other derivative may be that of the quad's other row or column.
        Ok(Number::new(near.either(from(own ^ 3)?), ty))
    };
    let abs = |number: Number| Value::float(number.range().map(Interval::abs), ty);
    let component = |index| match op {
        DPdx | DPdxFine | DPdxCoarse => Ok(along(1, index)?.value),
        DPdy | DPdyFine | DPdyCoarse => Ok(along(2, index)?.value),
        _ => {
            let x = Number::new(abs(along(1, index)?), ty);
            combine(Operation::Core(FAdd), x, abs(along(2, index)?), ty)
        }
    };
    (0..count).map(component).collect()
}
