//! Arithmetic on single numbers, as SPIR-V defines it.

use std::cmp::Ordering;

use half::f16;
use spirv::{GlslStd450Op, Op};

use super::constant::{mask, sign_extend};

#[derive(Clone, Copy)]
pub(super) struct Number {
    pub bits: u64,
    pub width: u32,
}

impl Number {
    fn signed(self) -> i64 {
        sign_extend(self.bits, self.width)
    }

    /// `None` for NaN, infinity and denormals, which a device need not honour.
    fn float(self) -> Option<f64> {
        let (value, is_normal) = match self.width {
            16 => Some(f16::from_bits(self.bits as u16))
                .map(|value| (value.to_f64(), value.is_normal()))?,
            32 => Some(f32::from_bits(self.bits as u32))
                .map(|value| (value.into(), value.is_normal()))?,
            64 => Some(f64::from_bits(self.bits)).map(|value| (value, value.is_normal()))?,
            _ => return None,
        };
        (is_normal || value == 0.0).then_some(value)
    }
}

/// The bits of a result that needs no rounding, and has `width` bits.
pub(super) fn exact(op: Op, operands: &[Number], width: u32) -> Option<u64> {
    let bits = match *operands {
        [a] => unary(op, a, width)?,
        [a, b] => binary(op, a, b).or_else(|| compare(op, a, b).map(u64::from))?,
        [condition, yes, no] if op == Op::Select => {
            if condition.bits != 0 {
                yes.bits
            } else {
                no.bits
            }
        }
        [base, offset, count] if matches!(op, Op::BitFieldUExtract | Op::BitFieldSExtract) => {
            let (offset, count) = field(offset, count, width)?;
            let bits = base.bits >> offset & mask(count);
            if op == Op::BitFieldSExtract {
                sign_extend(bits, count) as u64
            } else {
                bits
            }
        }
        [base, insert, offset, count] if op == Op::BitFieldInsert => {
            let (offset, count) = field(offset, count, width)?;
            base.bits & !(mask(count) << offset) | (insert.bits & mask(count)) << offset
        }
        _ => return None,
    };
    Some(bits & mask(width))
}

/// A bit field's offset and count, if it lies within `width`. An empty one is put at 0.
fn field(offset: Number, count: Number, width: u32) -> Option<(u32, u32)> {
    let fits = offset.bits.checked_add(count.bits)? <= u64::from(width);
    fits.then_some(if count.bits == 0 {
        (0, 0)
    } else {
        (offset.bits as u32, count.bits as u32)
    })
}

/// The instructions of GLSL.std.450 that choose an operand or drop its sign, and so are exact.
pub(super) fn glsl(op: GlslStd450Op, operands: &[Number]) -> Option<u64> {
    use GlslStd450Op::*;
    let order = |a: Number, b: Number| match op {
        UMin | UMax | UClamp => Some(a.bits.cmp(&b.bits)),
        SMin | SMax | SClamp => Some(a.signed().cmp(&b.signed())),
        // A device may choose either of two zeros.
        _ => a
            .float()?
            .partial_cmp(&b.float()?)
            .filter(|order| order.is_ne() || a.bits == b.bits),
    };
    let choose =
        |wanted: Ordering, a: Number, b: Number| Some(if order(a, b)? == wanted { a } else { b });
    Some(match (op, operands) {
        (SAbs, &[a]) => a.signed().unsigned_abs() & mask(a.width),
        (FAbs, &[a]) => a.float().map(|_| a.bits & mask(a.width - 1))?,
        (UMin | SMin | FMin | NMin, &[a, b]) => choose(Ordering::Less, a, b)?.bits,
        (UMax | SMax | FMax | NMax, &[a, b]) => choose(Ordering::Greater, a, b)?.bits,
        (UClamp | SClamp | FClamp | NClamp, &[a, low, high]) if order(low, high)?.is_le() => {
            choose(Ordering::Less, choose(Ordering::Greater, a, low)?, high)?.bits
        }
        _ => return None,
    })
}

fn unary(op: Op, a: Number, width: u32) -> Option<u64> {
    use Op::*;
    Some(match op {
        SNegate => a.bits.wrapping_neg(),
        Not | LogicalNot => !a.bits,
        UConvert => a.bits,
        SConvert => a.signed() as u64,
        Bitcast if a.width == width => a.bits,
        BitCount => a.bits.count_ones().into(),
        BitReverse => a.bits.reverse_bits().checked_shr(64 - a.width)?,
        FNegate => a.float().map(|_| a.bits ^ 1 << (a.width - 1))?,
        ConvertFToU => Some(a.float()?.trunc())
            .filter(|whole| (0.0..2f64.powi(width as i32)).contains(whole))?
            as u64,
        ConvertFToS => {
            let limit = 2f64.powi(width as i32 - 1);
            Some(a.float()?.trunc()).filter(|whole| (-limit..limit).contains(whole))? as i64 as u64
        }
        _ => return None,
    })
}

fn binary(op: Op, a: Number, b: Number) -> Option<u64> {
    use Op::*;
    let shift = Some(b.bits).filter(|&by| by < u64::from(a.width));
    // Dividing the most negative number by -1 overflows.
    let overflows =
        b.signed() == -1 && a.bits != 0 && a.bits == a.bits.wrapping_neg() & mask(a.width);
    let divisor = Some(b.signed()).filter(|&by| by != 0 && !overflows);
    Some(match op {
        IAdd => a.bits.wrapping_add(b.bits),
        ISub => a.bits.wrapping_sub(b.bits),
        IMul => a.bits.wrapping_mul(b.bits),
        UDiv => a.bits.checked_div(b.bits)?,
        UMod => a.bits.checked_rem(b.bits)?,
        SDiv => a.signed().checked_div(divisor?)? as u64,
        // Vulkan leaves the remainder of a negative operand undefined.
        SRem | SMod if a.signed() >= 0 && b.signed() > 0 => a.bits % b.bits,
        ShiftLeftLogical => a.bits << shift?,
        ShiftRightLogical => a.bits >> shift?,
        ShiftRightArithmetic => (a.signed() >> shift?) as u64,
        BitwiseAnd | LogicalAnd => a.bits & b.bits,
        BitwiseOr | LogicalOr => a.bits | b.bits,
        BitwiseXor => a.bits ^ b.bits,
        _ => return None,
    })
}

fn compare(op: Op, a: Number, b: Number) -> Option<bool> {
    use Op::*;
    Some(match op {
        IEqual | LogicalEqual => a.bits == b.bits,
        INotEqual | LogicalNotEqual => a.bits != b.bits,
        ULessThan => a.bits < b.bits,
        ULessThanEqual => a.bits <= b.bits,
        UGreaterThan => a.bits > b.bits,
        UGreaterThanEqual => a.bits >= b.bits,
        SLessThan => a.signed() < b.signed(),
        SLessThanEqual => a.signed() <= b.signed(),
        SGreaterThan => a.signed() > b.signed(),
        SGreaterThanEqual => a.signed() >= b.signed(),
        FOrdEqual | FUnordEqual => a.float()? == b.float()?,
        FOrdNotEqual | FUnordNotEqual => a.float()? != b.float()?,
        FOrdLessThan | FUnordLessThan => a.float()? < b.float()?,
        FOrdLessThanEqual | FUnordLessThanEqual => a.float()? <= b.float()?,
        FOrdGreaterThan | FUnordGreaterThan => a.float()? > b.float()?,
        FOrdGreaterThanEqual | FUnordGreaterThanEqual => a.float()? >= b.float()?,
        _ => return None,
    })
}

/// The bits of a float of `width` bits, rounded to the nearest. A sum, product or quotient loses
/// nothing by passing through a format of more than twice the precision; a conversion must be
/// exact there.
pub(super) fn rounded(op: Op, operands: &[Number], width: u32) -> Option<u64> {
    use Op::*;
    let whole =
        |value: i128| Some(value as f64).filter(|&float| width == 64 || float as i128 == value);
    let value = match (op, operands) {
        (FAdd, [a, b]) => a.float()? + b.float()?,
        (FSub, [a, b]) => a.float()? - b.float()?,
        (FMul | VectorTimesScalar, [a, b]) => a.float()? * b.float()?,
        (FDiv, [a, b]) => a.float()? / b.float()?,
        (FConvert, [a]) => a
            .float()
            .filter(|&value| width != 16 || f64::from(value as f32) == value)?,
        (ConvertSToF, [a]) => whole(a.signed().into())?,
        (ConvertUToF, [a]) => whole(a.bits.into())?,
        _ => return None,
    };
    let bits = match width {
        16 => f16::from_f32(value as f32).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    };
    Number { bits, width }.float().map(|_| bits)
}
