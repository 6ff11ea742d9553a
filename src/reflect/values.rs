//! Values for specialization constants, as a user types them.

use std::rc::Rc;

use anyhow::{Context, Result};
use spirv::Op;

use super::Source;
use crate::ir::Inst;

impl Source {
    /// The same module with values for those of these constants that it has. Of two for one, the last counts.
    pub fn with_values(self: Rc<Self>, values: &[(u32, String)]) -> Result<Rc<Self>> {
        let mut specialization = Vec::new();
        for (id, constant) in self.facts.specialization_constants() {
            let given = values.iter().rev().find(|(own, _)| *own == id);
            if let Some(((_, text), ty)) = given.zip(constant.ty())
                && specialization.iter().all(|&(own, _)| own != id)
            {
                let ty = self.def(ty)?;
                let bytes = bytes_of(text, ty).with_context(|| {
                    format!(
                        "{}: `{text}` does not fit constant {id}, which is {}",
                        self.label,
                        describe(ty)
                    )
                })?;
                specialization.push((id, bytes));
            }
        }
        if specialization.is_empty() {
            return Ok(self);
        }
        Self::specialized(
            self.label.clone(),
            self.facts.module().clone(),
            specialization,
        )
    }

    /// An application's values, given by their bits, as [`Self::with_values`] takes them. Those of
    /// constants that the module lacks are left out.
    pub fn values_as_text(&self, values: &[(u32, u64)]) -> Vec<(u32, String)> {
        let mut texts = Vec::new();
        for &(id, bits) in values {
            let mut constants = self.facts.specialization_constants();
            let Some((_, constant)) = constants.find(|&(own, _)| own == id) else {
                continue;
            };
            let text = if constant.op() == Op::SpecConstant {
                // Some applications give four bytes for a constant of two.
                let ty = constant.ty().and_then(|ty| self.facts.def(ty));
                let width = ty.and_then(|ty| ty.width()).unwrap_or(64).clamp(1, 64);
                format!("{:#x}", bits & u64::MAX >> (64 - width))
            } else {
                (bits != 0).to_string()
            };
            texts.push((id, text));
        }
        texts
    }
}

/// A number in hex gives the bits themselves. A boolean takes four bytes.
fn bytes_of(text: &str, ty: &Inst) -> Option<Vec<u8>> {
    let width = ty.width().unwrap_or(32).min(64);
    let fits = |bits: &u64| bits.checked_shr(width).unwrap_or(0) == 0;
    let bits = match (ty.op(), width, text.strip_prefix("0x")) {
        (Op::TypeBool, ..) => match text {
            "true" | "1" => 1,
            "false" | "0" => 0,
            _ => return None,
        },
        (_, _, Some(digits)) => u64::from_str_radix(digits, 16).ok().filter(fits)?,
        (Op::TypeInt, ..) if ty.is_signed() => {
            let number: i64 = text.parse().ok()?;
            let top = number >> width.saturating_sub(1);
            (top == 0 || top == -1).then_some(number as u64)?
        }
        (Op::TypeInt, ..) => text.parse().ok().filter(fits)?,
        _ if ty.has_float_encoding() => return None,
        (_, 16, _) => half::f16::from_f64(text.parse().ok()?).to_bits().into(),
        (_, 32, _) => text.parse::<f32>().ok()?.to_bits().into(),
        _ => text.parse::<f64>().ok()?.to_bits(),
    };
    Some(bits.to_le_bytes()[..width as usize / 8].to_vec())
}

fn describe(ty: &Inst) -> String {
    let width = ty.width().unwrap_or(0);
    match ty.op() {
        Op::TypeBool => "a boolean".into(),
        Op::TypeInt if ty.is_signed() => format!("a signed integer of {width} bits"),
        Op::TypeInt => format!("an unsigned integer of {width} bits"),
        _ => format!("a float of {width} bits"),
    }
}
