//! Atomic operations.

use spirv::{GlslStd450Op as Glsl, MemorySemantics, Op};

use super::access::{outside, shared_cells};
use super::fault::Halt;
use super::machine::{Invocation, Machine};
use super::objects::Object;
use super::races::{Access, AccessKind, Location};
use super::step::Step;
use crate::reflect::Guard;
use crate::semantics::{self, Number, Operand, Operation, Scalar, Shape, Value};

/// One operation on two numbers.
pub fn combine(operation: Operation, a: Number, b: Value, result: Scalar) -> Result<Value, Halt> {
    let (values, shape) = ([[a.value], [b]], Shape::vector(a.ty, 1));
    let operands = values.each_ref().map(|values| Operand { values, shape });
    let (result, mut out) = (Shape::vector(result, 1), Vec::new());
    semantics::evaluate(operation, &operands, result, Default::default(), &mut out)
        .map_err(|_| Halt::INSTRUCTION)?;
    out.pop().ok_or(Halt::INSTRUCTION)
}

/// What an operation does to the old value and its operand.
fn arithmetic(op: Op) -> Option<Operation> {
    use {Op::*, Operation::Core};
    Some(match op {
        AtomicIAdd | AtomicIIncrement => Core(IAdd),
        AtomicISub | AtomicIDecrement => Core(ISub),
        AtomicAnd => Core(BitwiseAnd),
        AtomicOr => Core(BitwiseOr),
        AtomicXor => Core(BitwiseXor),
        AtomicFAddEXT => Core(FAdd),
        AtomicSMin => Operation::Glsl(Glsl::SMin),
        AtomicUMin => Operation::Glsl(Glsl::UMin),
        AtomicSMax => Operation::Glsl(Glsl::SMax),
        AtomicUMax => Operation::Glsl(Glsl::UMax),
        AtomicFMinEXT => Operation::Glsl(Glsl::FMin),
        AtomicFMaxEXT => Operation::Glsl(Glsl::FMax),
        _ => return None,
    })
}

fn access_kind(op: Op) -> AccessKind {
    use Op::*;
    AccessKind::AtomicWrite(match op {
        AtomicLoad => return AccessKind::AtomicRead,
        AtomicIAdd | AtomicISub | AtomicIIncrement | AtomicIDecrement => Some(AtomicIAdd),
        AtomicStore | AtomicExchange | AtomicCompareExchange | AtomicFAddEXT => None,
        _ => Some(op),
    })
}

/// The value that an operation leaves in memory. Its operands start with the pointer, the scope and
/// the memory semantics.
fn updated(own: &Invocation, step: &Step, old: Number) -> Result<Value, Halt> {
    let operand = |index| Ok(own.scalar(step, index)?.value);
    match step.inst.op() {
        Op::AtomicStore | Op::AtomicExchange => operand(3),
        Op::AtomicCompareExchange => {
            let is_equal = combine(Operation::Core(Op::IEqual), old, operand(5)?, Scalar::BOOL)?;
            Ok(semantics::select(is_equal, own.scalar(step, 4)?, old.value))
        }
        op => {
            let by = match op {
                Op::AtomicIIncrement | Op::AtomicIDecrement => Value::Exact(1),
                _ => operand(3)?,
            };
            combine(arithmetic(op).ok_or(Halt::INSTRUCTION)?, old, by, old.ty)
        }
    }
}

impl Machine<'_> {
    /// Where anything may have been written, that may have been an atomic operation which came first.
    pub fn contend_unspecified(&mut self, includes_shared: bool) {
        let is_atomic =
            |access: &Access| !matches!(access.kind, AccessKind::Read | AccessKind::Write);
        for (&location, history) in &self.races.history {
            let is_unspecified = match location {
                Location::Shared(_) => includes_shared,
                Location::Resource { index, .. } => self.buffers[index].is_unspecified,
            };
            if is_unspecified && history.iter().any(is_atomic) {
                self.races.contended.insert((location, None), false);
            }
        }
    }

    /// If another invocation's atomic operation could come first here: whether the last value is
    /// still the same.
    fn contention(&self, own: &Invocation, location: Location) -> Option<bool> {
        if self.program.is_sampled
            && let Location::Resource { index, .. } = location
            && self.program.is_written[index]
        {
            return Some(false);
        }
        let times = [
            None,
            Some(own.clock.time(location, self.resources).workgroup),
        ];
        let found = times.map(|time| self.contended.get(&(location, time)).copied());
        found.into_iter().flatten().min()
    }

    pub fn atomic(
        &mut self,
        own: &Invocation,
        step: &Step,
        result: &mut Vec<Value>,
    ) -> Result<(), Halt> {
        let op = step.inst.op();
        let shape = match op {
            Op::AtomicStore => step.operand(3)?.shape,
            _ => step.result.shape,
        };
        if shape.count != 1 || shape.scalar == Scalar::BOOL {
            return Err(Halt::INSTRUCTION);
        }
        let releases = MemorySemantics::RELEASE
            | MemorySemantics::ACQUIRE_RELEASE
            | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let semantics = own.known(step, 2)? as u32 | own.clock.fences().subgroup;
        self.races.has_release |= semantics & releases.bits() != 0;

        let returned = if own.is_helper {
            Value::UNSPECIFIED
        } else {
            self.update(own, step, shape.scalar)?
        };
        result.resize(step.result.shape.count, returned);
        Ok(())
    }

    /// Returns what the invocation sees of the old value.
    fn update(&mut self, own: &Invocation, step: &Step, ty: Scalar) -> Result<Value, Halt> {
        let pointer = self.target(own.scalar(step, 0)?.value)?;
        let object = self.program.objects.get(pointer).ok_or_else(outside)?;
        let offset = pointer.offset.map(|offset| offset as usize);
        let (location, old) = match (object, offset) {
            (Object::Shared(cells), Some(offset)) => {
                let cell = shared_cells(cells, offset, 1)?.start;
                (Location::Shared(cell), self.read_shared(cell))
            }
            (&Object::Resource(index), Some(offset)) => {
                if offset + ty.bytes() > self.resources[index].bytes.len() {
                    if self.guard(index) == Guard::None {
                        return Err(outside());
                    }
                    if step.inst.op() != Op::AtomicLoad {
                        self.write_past_end(index);
                    }
                    return Ok(Value::UNSPECIFIED);
                }
                self.trace_read(index, offset, ty);
                (self.location(index, offset), self.peek(index, offset, ty))
            }
            (Object::Shared(_), None) => {
                self.is_shared_unspecified = true;
                return Ok(Value::UNSPECIFIED);
            }
            (&Object::Resource(index), None) => {
                self.spoil(index);
                return Ok(Value::UNSPECIFIED);
            }
            _ => return Err(Halt::INSTRUCTION),
        };
        let kind = access_kind(step.inst.op());
        self.note_access(own, location, kind)?;
        let contention = self.contention(own, location);
        if kind != AccessKind::AtomicRead {
            let mut new = updated(own, step, Number::new(old, ty))?.made_at(own.next);
            if contention == Some(false) && !new.is_undefined() {
                new = Value::UNSPECIFIED;
            }
            match (location, object, offset) {
                (Location::Shared(cell), ..) => self.shared[cell] = new,
                (_, &Object::Resource(index), Some(offset)) => {
                    self.put(own, index, offset, Number::new(new, ty))
                }
                _ => return Err(Halt::INSTRUCTION),
            }
        }
        if contention.is_some() && !old.is_undefined() {
            return Ok(Value::UNSPECIFIED);
        }
        Ok(old)
    }
}
