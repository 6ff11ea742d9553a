//! The order in which cases count as smaller. Every gain lowers it, so a reduction ends.

use spirv::Op;

use super::DataWeight;
use crate::analysis::Facts;
use crate::ir::{Word, classes};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Measure {
    /// With real data. To run one workgroup alone is worth the few bytes that it may cost.
    pub(super) workgroups: u64,
    pub bytes: usize,
    pub(super) data: DataWeight,
    /// The bytes of strings that are not neutral.
    secrets: usize,
    /// Of an archive's entries, but for their code.
    pub(super) state: usize,
    /// Under `keep_defined`, the undefs: while one is used, little around it may change.
    undefs: usize,
    /// Uses of computed values: a use of a constant or an undef is simpler.
    data_flow: usize,
    specialized: usize,
    /// Constants such as 0.7312, whose bits may be lower than those of 1.
    odd_numbers: usize,
    /// This and those below lead to the canonical form.
    version: u32,
    generator: u64,
    /// The sum of all opcodes, literals and enumerants.
    literals: u64,
    /// The modules whose declarations are not sorted.
    unsorted: usize,
    bound: u64,
    /// The modules whose ids are not in order.
    misnumbered: usize,
    /// The command's arguments, where those are reduced.
    pub(super) arguments: usize,
}

impl Measure {
    /// The measure of two parts together.
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            workgroups: self.workgroups.max(other.workgroups),
            bytes: self.bytes + other.bytes,
            data: self.data.max(other.data),
            secrets: self.secrets + other.secrets,
            state: self.state + other.state,
            undefs: self.undefs + other.undefs,
            data_flow: self.data_flow + other.data_flow,
            specialized: self.specialized + other.specialized,
            odd_numbers: self.odd_numbers + other.odd_numbers,
            version: self.version + other.version,
            generator: self.generator + other.generator,
            literals: self.literals + other.literals,
            unsorted: self.unsorted + other.unsorted,
            bound: self.bound + other.bound,
            misnumbered: self.misnumbered + other.misnumbered,
            arguments: self.arguments + other.arguments,
        }
    }

    pub(super) fn of(facts: &Facts) -> Self {
        let mut data_flow = 0;
        for function in facts.functions() {
            let is_computed = |&id: &_| {
                facts.def_position(id).is_some_and(|at| {
                    function.range.contains(&at) && facts.insts()[at].op() != Op::Label
                })
            };
            let operands = facts.body(function).iter().flat_map(|inst| inst.arg_ids());
            data_flow += operands.filter(is_computed).count();
        }
        let specialized = facts
            .globals()
            .filter(|inst| classes::is_spec_constant(inst.op()));
        let odd_numbers = facts.globals().filter(|inst| facts.is_odd_number(inst));
        let mut literals = 0;
        for inst in facts.insts() {
            literals += u64::from(inst.opcode());
            for word in inst.args() {
                if let Word::Literal(value) | Word::Enum(_, value) = *word {
                    literals += u64::from(value);
                }
            }
        }
        let secrets = facts.secrets().flat_map(|secret| secret.lines);
        let undefs = if facts.rules.keep_defined {
            facts.globals_of(Op::Undef).count()
        } else {
            0
        };
        let (major, minor) = facts.module().version();
        Self {
            workgroups: 0,
            bytes: facts.module().size(),
            data: DataWeight::default(),
            secrets: secrets.map(|line| line.len()).sum(),
            state: 0,
            undefs,
            data_flow,
            specialized: specialized.count(),
            odd_numbers: odd_numbers.count(),
            version: u32::from(major) << 8 | u32::from(minor),
            generator: facts.module().generator().into(),
            literals,
            unsorted: facts.sorted_declarations().is_some().into(),
            bound: facts.module().bound().into(),
            misnumbered: (!facts.module().is_numbered_in_order()).into(),
            arguments: 0,
        }
    }
}
