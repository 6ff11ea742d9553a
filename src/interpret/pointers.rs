//! Comparing and subtracting pointers.

use spirv::Op;

use super::fault::Halt;
use super::machine::{Invocation, Machine};
use super::objects::Object;
use super::step::Step;
use crate::semantics::{Doubt, Pointer, Value, mask};

impl Machine<'_> {
    pub fn compare_pointers(&self, own: &Invocation, step: &Step) -> Result<Value, Halt> {
        let values = [own.scalar(step, 0)?.value, own.scalar(step, 1)?.value];
        if let Err(doubt) = Doubt::among(values) {
            return Ok(doubt.into());
        }
        let is_equal = match values {
            [Value::Pointer(a), Value::Pointer(b)] if self.are_apart(a, b) => false,
            [Value::Pointer(a), Value::Pointer(b)] => {
                if a.object != b.object || a.offset.is_none() || b.offset.is_none() {
                    return Ok(Value::UNSPECIFIED);
                }
                a.offset == b.offset
            }
            [a, b] => a == b,
        };
        Ok((is_equal == (step.inst.op() == Op::PtrEqual)).into())
    }

    /// Whether they point into memories that do not overlap. A pointer past the end of one may equal
    /// the start of the next.
    fn are_apart(&self, a: Pointer, b: Pointer) -> bool {
        let program = self.program;
        let is_below = |pointer: Pointer, end| pointer.offset.is_some_and(|at| (at as usize) < end);
        match (program.objects.get(a), program.objects.get(b)) {
            (Some(&Object::Resource(one)), Some(&Object::Resource(other))) => {
                program.aliases[one].memory != program.aliases[other].memory
                    && is_below(a, self.resources[one].bytes.len())
                    && is_below(b, self.resources[other].bytes.len())
            }
            (Some(Object::Shared(one)), Some(Object::Shared(other))) => {
                one.start != other.start && is_below(a, one.len()) && is_below(b, other.len())
            }
            _ => false,
        }
    }

    /// It is known only for two elements of one array.
    pub fn subtract_pointers(
        &self,
        own: &Invocation,
        step: &Step,
        stride: u32,
    ) -> Result<Value, Halt> {
        let values = [own.scalar(step, 0)?.value, own.scalar(step, 1)?.value];
        if let Err(doubt) = Doubt::among(values) {
            return Ok(doubt.into());
        }
        if let [Value::Pointer(a), Value::Pointer(b)] = values
            && a.object == b.object
            && let Some((end, start)) = a.offset.zip(b.offset)
            && end.abs_diff(start).checked_rem(stride) == Some(0)
            && end.max(start) < u32::MAX
        {
            let elements = (i64::from(end) - i64::from(start)) / i64::from(stride);
            return Ok(Value::Exact(
                elements as u64 & mask(step.result.shape.scalar.bits),
            ));
        }
        Ok(Value::UNSPECIFIED)
    }
}
