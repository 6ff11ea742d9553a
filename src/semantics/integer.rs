//! Operations on single integers and booleans.

use spirv::{GlslStd450Op as Glsl, Op};

use super::{
    Bits, Cause, Decorations, Doubt, MAX_OPERANDS, Number, Operation, Pointer, Scalar, Value, mask,
    sign_extend,
};

#[derive(Clone, Copy, Default)]
struct Integer {
    bits: u64,
    width: u32,
}

impl Integer {
    fn signed(self) -> i64 {
        sign_extend(self.bits, self.width)
    }

    /// The place of the highest bit that is set, or -1.
    fn highest_bit(self) -> u64 {
        self.bits.checked_ilog2().map_or(u64::MAX, u64::from)
    }
}

pub(super) fn evaluate(
    operation: Operation,
    operands: &[Number],
    result: Scalar,
    decorations: Decorations,
) -> Option<Value> {
    // An operand in doubt counts as 1 here, so that an unknown operation is still found out.
    let mut integers = [Integer::default(); MAX_OPERANDS];
    let mut is_exact = true;
    for (integer, operand) in integers.iter_mut().zip(operands) {
        is_exact &= operand.value.bits().is_ok();
        integer.bits = operand.value.bits().unwrap_or(1);
        integer.width = operand.ty.bits;
    }
    let integers = &integers[..operands.len()];
    let bits = match operation {
        Operation::Core(op) if wraps(op, integers, decorations) => Err(Cause::Overflow),
        Operation::Core(op) => core(op, integers)?,
        Operation::Glsl(op) => glsl(op, integers)?,
    };
    Some(match bits {
        _ if !is_exact => inexact(operation, operands, result),
        Ok(bits) => Value::Exact(bits & mask(result.bits)),
        Err(cause) => cause.into(),
    })
}

/// The result where some operand is not exact.
fn inexact(operation: Operation, operands: &[Number], result: Scalar) -> Value {
    use {Op::*, Operation::Core, Value::Exact};
    let moved = |pointer: Pointer, by: u64| {
        let moved = |offset| u32::try_from(u64::from(offset).wrapping_add(by)).unwrap_or(u32::MAX);
        let offset = pointer.offset.map(moved);
        Value::Pointer(Pointer { offset, ..pointer })
    };
    let ones = mask(result.bits);
    if let [a, b] = operands {
        match (operation, a.value, b.value) {
            (Core(LogicalAnd | BitwiseAnd), Exact(0), _)
            | (Core(LogicalAnd | BitwiseAnd), _, Exact(0)) => return Exact(0),
            (Core(LogicalOr | BitwiseOr), Exact(bits), _)
            | (Core(LogicalOr | BitwiseOr), _, Exact(bits))
                if bits == ones =>
            {
                return Exact(ones);
            }
            (Core(IAdd), Value::Pointer(pointer), Exact(by))
            | (Core(IAdd), Exact(by), Value::Pointer(pointer)) => return moved(pointer, by),
            (Core(ISub), Value::Pointer(pointer), Exact(by)) => {
                return moved(pointer, by.wrapping_neg());
            }
            (Core(UDiv | SDiv | UMod | SRem | SMod), _, Exact(0)) => {
                return Cause::ZeroDivisor.into();
            }
            (Core(ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic), _, Exact(by))
                if by >= u64::from(result.bits) =>
            {
                return Cause::OversizedShift.into();
            }
            _ => {}
        }
    }
    let doubt = Doubt::among(operands.iter().map(|operand| operand.value));
    match doubt.and_then(|()| move_fields(operation, operands)) {
        Ok(bits) => bits.part(0, result),
        Err(doubt) => doubt.into(),
    }
}

/// The operations with which a shader packs the bits of floats into a word, or takes them out.
fn move_fields(operation: Operation, operands: &[Number]) -> Result<Bits, Doubt> {
    use {Op::*, Operation::Core};
    match (operation, operands) {
        (Core(UConvert), [x]) => x.to_bits(),
        (Core(BitwiseOr), [a, b]) => a.to_bits()?.or(b.to_bits()?),
        (Core(BitwiseAnd), [a, b]) => match a.value {
            Value::Exact(kept) => b.to_bits()?.and(kept),
            _ => a.to_bits()?.and(b.value.bits()?),
        },
        (Core(ShiftLeftLogical), [x, by]) => x.to_bits()?.shift((by.value.bits()? % 64) as i32),
        (Core(ShiftRightLogical), [x, by]) => x.to_bits()?.shift(-((by.value.bits()? % 64) as i32)),
        _ => Err(Doubt::Unspecified),
    }
}

/// Whether the operation wraps around although it is decorated not to.
fn wraps(op: Op, operands: &[Integer], decorations: Decorations) -> bool {
    if !decorations.no_signed_wrap && !decorations.no_unsigned_wrap {
        return false;
    }
    let (Some(&a), Some(&b)) = (operands.first(), operands.last()) else {
        return false;
    };
    let leaves = |range: std::ops::Range<i128>, x: i128, y: i128| {
        let whole = match op {
            Op::IAdd => x.checked_add(y),
            Op::ISub => x.checked_sub(y),
            Op::IMul => x.checked_mul(y),
            Op::SNegate => Some(-x),
            Op::ShiftLeftLogical => x.checked_mul(1 << b.bits.min(64)),
            _ => return false,
        };
        whole.is_none_or(|whole| !range.contains(&whole))
    };
    let half = 1i128 << (a.width - 1);
    decorations.no_signed_wrap && leaves(-half..half, a.signed().into(), b.signed().into())
        || decorations.no_unsigned_wrap && leaves(0..2 * half, a.bits.into(), b.bits.into())
}

fn core(op: Op, operands: &[Integer]) -> Option<Result<u64, Cause>> {
    use Op::*;
    Some(match (op, operands) {
        (SNegate, [a]) => Ok(a.bits.wrapping_neg()),
        (Not | LogicalNot, [a]) => Ok(!a.bits),
        (UConvert, [a]) => Ok(a.bits),
        (SConvert, [a]) => Ok(a.signed() as u64),
        (BitCount, [a]) => Ok(a.bits.count_ones().into()),
        (BitReverse, [a]) => Ok(a.bits.reverse_bits() >> (64 - a.width)),
        (UDiv | UMod | SDiv | SRem | SMod, &[a, b]) => divide(op, a, b),
        (ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic, [a, b])
            if b.bits >= u64::from(a.width) =>
        {
            Err(Cause::OversizedShift)
        }
        (_, &[a, b]) => Ok(binary(op, a, b)?),
        (BitFieldUExtract, &[base, offset, count]) => {
            field(base, offset, count).map(|(offset, count)| base.bits >> offset & mask(count))
        }
        (BitFieldSExtract, &[base, offset, count]) => field(base, offset, count)
            .map(|(offset, count)| sign_extend(base.bits >> offset & mask(count), count) as u64),
        (BitFieldInsert, &[base, insert, offset, count]) => {
            field(base, offset, count).map(|(offset, count)| {
                base.bits & !(mask(count) << offset) | (insert.bits & mask(count)) << offset
            })
        }
        _ => return None,
    })
}

fn binary(op: Op, a: Integer, b: Integer) -> Option<u64> {
    use Op::*;
    Some(match op {
        IAdd => a.bits.wrapping_add(b.bits),
        ISub => a.bits.wrapping_sub(b.bits),
        IMul => a.bits.wrapping_mul(b.bits),
        ShiftLeftLogical => a.bits << b.bits,
        ShiftRightLogical => a.bits >> b.bits,
        ShiftRightArithmetic => (a.signed() >> b.bits) as u64,
        BitwiseAnd | LogicalAnd => a.bits & b.bits,
        BitwiseOr | LogicalOr => a.bits | b.bits,
        BitwiseXor => a.bits ^ b.bits,
        IEqual | LogicalEqual => (a.bits == b.bits).into(),
        INotEqual | LogicalNotEqual => (a.bits != b.bits).into(),
        ULessThan => (a.bits < b.bits).into(),
        ULessThanEqual => (a.bits <= b.bits).into(),
        UGreaterThan => (a.bits > b.bits).into(),
        UGreaterThanEqual => (a.bits >= b.bits).into(),
        SLessThan => (a.signed() < b.signed()).into(),
        SLessThanEqual => (a.signed() <= b.signed()).into(),
        SGreaterThan => (a.signed() > b.signed()).into(),
        SGreaterThanEqual => (a.signed() >= b.signed()).into(),
        _ => return None,
    })
}

fn divide(op: Op, a: Integer, b: Integer) -> Result<u64, Cause> {
    let is_most_negative = a.bits == 1 << (a.width - 1);
    match op {
        _ if b.bits == 0 => Err(Cause::ZeroDivisor),
        Op::UDiv => Ok(a.bits / b.bits),
        Op::SDiv | Op::SRem | Op::SMod if is_most_negative && b.signed() == -1 => {
            Err(Cause::Overflow)
        }
        Op::SDiv => Ok((a.signed() / b.signed()) as u64),
        // This is Vulkan's rule; SPIR-V alone gives these a meaning.
        Op::SRem | Op::SMod if a.signed() < 0 || b.signed() < 0 => Err(Cause::NegativeRemainder),
        _ => Ok(a.bits % b.bits),
    }
}

/// A bit field's offset and count, if it lies within `base`. An empty one is put at 0.
fn field(base: Integer, offset: Integer, count: Integer) -> Result<(u32, u32), Cause> {
    if offset.bits.saturating_add(count.bits) > u64::from(base.width) {
        Err(Cause::BitField)
    } else if count.bits == 0 {
        Ok((0, 0))
    } else {
        Ok((offset.bits as u32, count.bits as u32))
    }
}

fn glsl(op: Glsl, operands: &[Integer]) -> Option<Result<u64, Cause>> {
    use Glsl::*;
    Some(Ok(match (op, operands) {
        (SAbs, [a]) => a.signed().unsigned_abs(),
        (SSign, [a]) => a.signed().signum() as u64,
        (UMin, [a, b]) => a.bits.min(b.bits),
        (UMax, [a, b]) => a.bits.max(b.bits),
        (SMin, [a, b]) => a.signed().min(b.signed()) as u64,
        (SMax, [a, b]) => a.signed().max(b.signed()) as u64,
        (UClamp, [a, low, high]) if low.bits <= high.bits => a.bits.clamp(low.bits, high.bits),
        (SClamp, [a, low, high]) if low.signed() <= high.signed() => {
            a.signed().clamp(low.signed(), high.signed()) as u64
        }
        (UClamp | SClamp, [_, _, _]) => return Some(Err(Cause::Domain)),
        (FindILsb, [a]) if a.bits == 0 => u64::MAX,
        (FindILsb, [a]) => a.bits.trailing_zeros().into(),
        (FindSMsb, &[a]) if a.signed() < 0 => {
            let bits = !a.bits & mask(a.width);
            Integer { bits, ..a }.highest_bit()
        }
        (FindSMsb | FindUMsb, [a]) => a.highest_bit(),
        _ => return None,
    }))
}

/// The operations that give a low half and a high half.
pub(super) fn pair(operation: Operation, operands: &[Number]) -> Option<[Value; 2]> {
    use Op::*;
    let (Operation::Core(op @ (IAddCarry | ISubBorrow | UMulExtended | SMulExtended)), [a, b]) =
        (operation, operands)
    else {
        return None;
    };
    let (Value::Exact(x), Value::Exact(y)) = (a.value, b.value) else {
        return Some([inexact(operation, operands, a.ty); 2]);
    };
    let width = a.ty.bits;
    let whole = match op {
        IAddCarry => u128::from(x) + u128::from(y),
        ISubBorrow => u128::from(x.wrapping_sub(y) & mask(width)) | u128::from(x < y) << width,
        UMulExtended => u128::from(x) * u128::from(y),
        _ => (i128::from(sign_extend(x, width)) * i128::from(sign_extend(y, width))) as u128,
    };
    Some([whole, whole >> width].map(|half| Value::Exact(half as u64 & mask(width))))
}
