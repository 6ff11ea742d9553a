//! Operands of debug information and of hints, by name.

use rspirv::grammar::OperandKind;
use spirv::{MemoryAccess, Op};

use super::{Id, Inst, Word};

impl Inst {
    pub fn source_language(&self) -> Option<spirv::SourceLanguage> {
        let first = self.args().first().filter(|_| self.op() == Op::Source)?;
        spirv::SourceLanguage::from_u32(first.value())
    }

    /// An `OpSource` without its text, if it has one.
    pub fn without_source_text(&self) -> Option<Self> {
        let has_text = self.op() == Op::Source && self.args().len() > 3;
        has_text.then(|| self.with_args(self.args()[..3].to_vec()))
    }

    /// An extended instruction with only its first operands, if it has more.
    pub fn with_extended_operands_cut(&self, count: usize) -> Option<Self> {
        let has_more = self.is_ext_inst() && self.args().len() > 2 + count;
        has_more.then(|| self.with_args(self.args()[..2 + count].to_vec()))
    }

    /// A load or a store that is neither volatile nor non-temporal, if it is one of those.
    pub fn without_access_hints(&self) -> Option<Self> {
        let hints = (MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL).bits();
        self.pointer()?;
        let place = self.optional_operands()?;
        let mask = self.args()[place].value();
        if mask & hints == 0 {
            return None;
        }
        Some(match mask & !hints {
            0 => self.with_args(self.args()[..place].to_vec()),
            rest => self.with_arg(place, Word::Enum(OperandKind::MemoryAccess, rest)),
        })
    }

    /// The operands of an extended instruction that are ids, after its set.
    pub fn extended_operands(&self) -> impl Iterator<Item = Id> + '_ {
        self.arg_ids().skip(1)
    }

    /// The string with the file's name, and the line, of an `OpLine`.
    pub fn file_and_line(&self) -> Option<(Id, u32)> {
        match (self.op(), self.args()) {
            (Op::Line, [file, line, ..]) => Some((file.id()?, line.value())),
            _ => None,
        }
    }
}
