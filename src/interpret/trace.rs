//! Notes what a run has done, for a reduction to cut by and a report to tell.

use super::history::Trace;
use super::machine::{Invocation, Machine, split};
use super::races::Who;
use super::step::{Action, Step};
use crate::ir::{InstId, Map};
use crate::reflect::Stage;
use crate::semantics::{Number, Scalar, Value};

/// Larger values are not recorded.
const MAX_CELLS: usize = 16;

/// Keeps a value for as long as it is the only one.
fn note<T: PartialEq>(table: &mut Map<InstId, Option<T>>, name: InstId, value: T) {
    match table.get_mut(&name) {
        None => _ = table.insert(name, Some(value)),
        Some(old) if old.as_ref() != Some(&value) => *old = None,
        Some(_) => {}
    }
}

impl Machine<'_> {
    /// An invocation has just taken a branch.
    pub fn trace_branch(&mut self, own: &Invocation, step: &Step) {
        if let Some(trace) = &mut self.trace
            && step.inst.condition().is_some()
            && let Some(label) = self.program.steps[own.next].inst.result()
        {
            note(&mut trace.targets, step.inst.name(), label);
        }
    }

    pub fn trace_result(&mut self, own: &Invocation, step: &Step) {
        if let Some(trace) = &mut self.trace
            && let Action::Label(_) = step.action
            && let Some(label) = step.inst.result()
        {
            *trace.blocks.entry(label).or_default() += 1;
        }
        if let Some(trace) = &mut self.trace
            && own.who == Who::default()
            && (1..=MAX_CELLS).contains(&step.result.shape.count)
            && !matches!(own.values(step.result)[0], Value::Pointer(_))
        {
            let numbers = own.operand(step.result).numbers().collect();
            note(&mut trace.results, step.inst.name(), numbers);
        }
    }

    /// A number is about to be read from a resource.
    pub fn trace_read(&mut self, resource: usize, offset: usize, ty: Scalar) {
        let input = &self.resources[resource];
        let alias = self.program.aliases[resource];
        if let Some(trace) = &mut self.trace
            && input.shape.texel().is_none()
            && !self.buffers[alias.memory]
                .written
                .contains_key(&(alias.start + offset))
        {
            let value = Value::Exact(ty.read_bits(&input.bytes[offset..]));
            trace
                .reads
                .insert((resource, offset), Number::new(value, ty));
        }
    }

    /// The trace of a run that has ended.
    pub fn take_trace(&mut self) -> Option<Trace> {
        let mut trace = self.trace.take()?;
        for buffer in &self.buffers {
            for (&offset, written) in &buffer.written {
                if let Some(step) = written.step {
                    let (resource, offset) = self.destination(offset, written);
                    let key = (resource.name.clone(), offset);
                    let writer = self.program.steps[step as usize].inst.name();
                    trace
                        .authors
                        .insert(key.clone(), self.place_of(written.who));
                    trace.writers.insert(key, writer);
                }
            }
        }
        Some(trace)
    }

    pub fn place_of(&self, who: Who) -> [u32; 3] {
        match self.program.shader.stage {
            Stage::Fragment => {
                let [x, y] = self.pixel(who);
                [x, y, 0]
            }
            Stage::Vertex => [who.group as u32, 0, 0],
            _ => {
                let sizes = self.workgroup_size();
                let local = split(who.index.into(), sizes);
                let group = split(who.group, self.inputs.groups);
                [0, 1, 2].map(|axis| (group[axis] * u64::from(sizes[axis]) + local[axis]) as u32)
            }
        }
    }
}
