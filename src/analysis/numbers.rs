//! Which numbers a reader takes for granted, and which make them wonder.

use spirv::Op;

use super::Facts;
use crate::ir::Inst;

/// The largest number that looks like no part of a bug.
const PLAIN: u8 = 4;

impl Facts {
    /// Whether this is a constant such as 137 or 8092.613: no whole number from -1 to 4.
    pub fn is_odd_number(&self, inst: &Inst) -> bool {
        if !matches!(inst.op(), Op::Constant | Op::SpecConstant) {
            return false;
        }
        let ty = self.result_type(inst);
        let (Some(ty), Some(bits)) = (ty, inst.with_op(Op::Constant).constant_bits()) else {
            return false;
        };
        let value = match (ty.op(), ty.width()) {
            (Op::TypeFloat, Some(32)) => f32::from_bits(bits as u32).into(),
            (Op::TypeFloat, Some(64)) => f64::from_bits(bits),
            (Op::TypeInt, Some(64)) => bits as i64 as f64,
            (Op::TypeInt, Some(..=32)) => (bits as i32).into(),
            _ => return false,
        };
        value.fract() != 0.0 || !(-1.0..=PLAIN.into()).contains(&value)
    }
}
