//! Addresses that a shader handles as integers.
//!
//! No address is known, so such an integer stays a pointer, whose offset moves when a number is
//! added. In a pair of words, each half is that pointer with a mark in the place of its layout, and so
//! is the carry from the low half. Anything else that is done with an address is unspecified.

use spirv::Op;

use super::types::{CELL, NodeId};
use crate::semantics::{Operand, Operation, Pointer, Shape, Value, sign_extend};

const LOW: NodeId = NodeId::MAX;
const HIGH: NodeId = NodeId::MAX - 1;
const CARRY: NodeId = NodeId::MAX - 2;

fn marked(pointer: Pointer, layout: NodeId) -> Value {
    Value::Pointer(Pointer { layout, ..pointer })
}

/// The low and the high word.
pub fn halves(address: Value) -> [Value; 2] {
    match address {
        Value::Pointer(pointer) => [LOW, HIGH].map(|mark| marked(pointer, mark)),
        Value::Exact(bits) => [bits & 0xffff_ffff, bits >> 32].map(Value::Exact),
        other => [other; 2],
    }
}

/// The address that one integer or two hold.
pub fn joined(parts: &[Value]) -> Option<Pointer> {
    match *parts {
        [Value::Pointer(whole)] if whole.layout < CARRY => Some(whole),
        [Value::Pointer(low), _] if *parts == halves(parts[0]) => Some(Pointer {
            layout: CELL,
            ..low
        }),
        _ => None,
    }
}

fn moved(pointer: Pointer, by: i64) -> Option<Pointer> {
    let offset = i64::from(pointer.offset?).checked_add(by)?;
    let offset = Some(u32::try_from(offset).ok()?);
    Some(Pointer { offset, ..pointer })
}

/// Puts what is known of an operation on addresses in the place of its unspecified result.
pub fn follow(operation: Operation, operands: &[Operand], shape: Shape, result: &mut [Value]) {
    let Operation::Core(op) = operation else {
        return;
    };
    match (op, operands) {
        (Op::Bitcast, [from]) if !shape.scalar.is_float() => {
            match (joined(from.values), shape.scalar.bits, result) {
                (Some(pointer), 64, [whole]) => *whole = Value::Pointer(pointer),
                (Some(pointer), 32, [low, high]) => [*low, *high] = halves(Value::Pointer(pointer)),
                _ => {}
            }
        }
        (_, [left, right]) => {
            let bits = left.shape.scalar.bits;
            for (index, (&a, &b)) in left.values.iter().zip(right.values).enumerate() {
                let Some(value) = combined(op, a, b, bits) else {
                    continue;
                };
                result[index] = value;
                if let (Op::IAddCarry, Value::Pointer(low)) = (op, value) {
                    result[shape.count + index] = marked(low, CARRY);
                }
            }
        }
        _ => {}
    }
}

fn combined(op: Op, a: Value, b: Value, bits: u32) -> Option<Value> {
    use Value::{Exact, Pointer};
    Some(match (op, a, b, bits) {
        (Op::IAdd | Op::IAddCarry, Exact(_), Pointer(_), _) => combined(op, b, a, bits)?,
        (Op::IAdd, Pointer(_), Exact(0), _) => a,
        (Op::IAdd, Pointer(whole), Exact(by), 64) => Pointer(moved(whole, by as i64)?),
        (Op::ISub, Pointer(whole), Exact(by), 64) => {
            Pointer(moved(whole, sign_extend(by, 64).checked_neg()?)?)
        }
        (Op::ISub, Pointer(end), Pointer(start), 64) if end.object == start.object => {
            Exact(u64::from(end.offset?).wrapping_sub(start.offset?.into()))
        }
        (Op::IEqual | Op::INotEqual, Pointer(_), Exact(0), 64) => (op == Op::INotEqual).into(),
        (Op::IAddCarry, Pointer(low), Exact(by), 32) if low.layout == LOW => {
            Pointer(moved(low, by as i64)?)
        }
        (Op::IAdd, Pointer(one), Pointer(other), 32) if one.object == other.object => {
            match (one.layout, other.layout) {
                (HIGH, CARRY) => marked(other, HIGH),
                (CARRY, HIGH) => marked(one, HIGH),
                _ => return None,
            }
        }
        _ => return None,
    })
}
