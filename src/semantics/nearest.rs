//! One number out of a range, for constant folding: the one that IEEE 754 would give.

use spirv::{GlslStd450Op as Glsl, Op};

use super::Operation::{self, Core};
use super::{Number, Scalar, sign_extend};

/// The bits of a basic operation on exact operands, rounded to the nearest. A sum, product or
/// quotient loses nothing by passing through a format of more than twice the precision; a conversion
/// must be exact there.
pub fn nearest(operation: Operation, operands: &[Number], result: Scalar) -> Option<u64> {
    use Op::*;
    let float = |number: &Number| plain(number.value.bits().ok()?, number.ty);
    let whole = |value: i128| {
        let float = value as f64;
        (result.bits == 64 || float as i128 == value).then_some(float)
    };
    let value = match (operation, operands) {
        (Core(FNegate), [a]) => -float(a)?,
        (Operation::Glsl(Glsl::FAbs), [a]) => float(a)?.abs(),
        (Core(FAdd), [a, b]) => float(a)? + float(b)?,
        (Core(FSub), [a, b]) => float(a)? - float(b)?,
        (Core(FMul | VectorTimesScalar), [a, b]) => float(a)? * float(b)?,
        (Core(FDiv), [a, b]) => float(a)? / float(b)?,
        (Core(FConvert), [a]) => {
            float(a).filter(|&value| result.bits != 16 || f64::from(value as f32) == value)?
        }
        (Core(ConvertSToF), [a]) => whole(sign_extend(a.value.bits().ok()?, a.ty.bits).into())?,
        (Core(ConvertUToF), [a]) => whole(a.value.bits().ok()?.into())?,
        _ => return None,
    };
    let bits = match result.bits {
        16 => half::f16::from_f32(value as f32).to_bits().into(),
        _ => result.encode(value),
    };
    plain(bits, result).map(|_| bits)
}

/// `None` for NaN, infinity and denormals, which a device need not honour.
fn plain(bits: u64, ty: Scalar) -> Option<f64> {
    let value = ty.decode(bits);
    let least_normal = super::Format::of(ty).least_normal;
    (value == 0.0 || value.is_finite() && value.abs() >= least_normal).then_some(value)
}
