//! The constants that a pipeline can set.

use spirv::{Decoration, Op};

use super::Facts;
use crate::ir::Inst;

impl Facts {
    /// Each with its `SpecId`.
    pub fn specialization_constants(&self) -> impl Iterator<Item = (u32, &Inst)> {
        let scalars = [
            Op::SpecConstant,
            Op::SpecConstantTrue,
            Op::SpecConstantFalse,
        ];
        let constants = self
            .globals()
            .filter(move |inst| scalars.contains(&inst.op()));
        constants.filter_map(|constant| {
            let id = self.decoration_value(constant.result()?, Decoration::SpecId)?;
            Some((id, constant))
        })
    }
}
