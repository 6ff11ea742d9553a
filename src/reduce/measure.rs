//! The order in which modules count as smaller. Every gain lowers it, so a reduction ends.

use spirv::Op;

use crate::analysis::Facts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Measure {
    pub bytes: usize,
    /// Uses of computed values: a use of a constant or an undef is simpler.
    data_flow: usize,
    bound: u32,
}

impl Measure {
    pub fn of(facts: &Facts) -> Self {
        let mut data_flow = 0;
        for function in facts.functions() {
            let is_computed = |&id: &_| {
                facts
                    .def_position(id)
                    .is_some_and(|at| function.range.contains(&at) && facts.insts()[at].op() != Op::Label)
            };
            data_flow += facts.body(function).iter().flat_map(|inst| inst.arg_ids()).filter(is_computed).count();
        }
        Self { bytes: facts.module().size(), data_flow, bound: facts.module().bound() }
    }
}
