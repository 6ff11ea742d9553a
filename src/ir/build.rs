//! New instructions, and changed copies of existing ones. A copy keeps the original's name.

use rspirv::grammar::OperandKind;
use spirv::Op;

use super::{Id, Inst, Word, operands};

fn ids(ids: impl IntoIterator<Item = Id>) -> Vec<Word> {
    ids.into_iter().map(Word::Id).collect()
}

impl Inst {
    /// An instruction with no result, whose operands are all ids.
    pub fn statement(op: Op, operands: impl IntoIterator<Item = Id>) -> Self {
        Self::new(op, None, None, ids(operands))
    }

    pub fn branch(target: Id) -> Self {
        Self::statement(Op::Branch, [target])
    }

    pub fn selection_merge(merge: Id) -> Self {
        Self::new(Op::SelectionMerge, None, None, vec![Word::Id(merge), Word::Enum(OperandKind::SelectionControl, 0)])
    }

    pub fn with_incoming(&self, incoming: impl IntoIterator<Item = (Id, Id)>) -> Self {
        self.with_args(ids(incoming.into_iter().flat_map(|(value, parent)| [value, parent])))
    }

    pub fn with_member(&self, member: u32) -> Self {
        self.with_arg(1, Word::Literal(member))
    }

    /// Rewrites or drops the entries of the list (see [`Inst::listed`]). An entry is an id and,
    /// in `OpGroupMemberDecorate`, a member; elsewhere the member is 0.
    pub fn map_list(&self, mut map: impl FnMut(Id, u32) -> Option<(Id, u32)>) -> Self {
        let Some((start, stride)) = self.list_layout() else { return self.clone() };
        let mut args = self.args()[..start].to_vec();
        for entry in self.args()[start..].chunks(stride) {
            if let Some((id, member)) = map(Id(entry[0].value()), entry.get(1).map_or(0, |word| word.value())) {
                args.extend(&[Word::Id(id), Word::Literal(member)][..stride]);
            }
        }
        self.with_args(args)
    }

    pub fn retain_listed(&self, mut keep: impl FnMut(Id) -> bool) -> Self {
        self.map_list(|id, member| keep(id).then_some((id, member)))
    }

    /// A switch with only the cases whose literal is to be kept.
    pub fn retain_cases(&self, mut keep: impl FnMut(u64) -> bool) -> Self {
        let cases = self.case_words().filter(|words| keep(operands::case(words).0)).flatten();
        self.with_args(self.args()[..2].iter().chain(cases).copied().collect())
    }

    pub fn with_default(&self, label: Id) -> Self {
        self.with_arg(1, Word::Id(label))
    }

    /// A terminator with its labels mapped.
    pub fn map_targets(&self, mut map: impl FnMut(Id) -> Id) -> Self {
        let (mut copy, condition) = (self.clone(), self.condition());
        if self.targets().next().is_some() {
            copy.map_uses(|id| if Some(id) == condition { id } else { map(id) });
        }
        copy
    }

    /// An instruction whose first string is `text`.
    pub fn with_text(&self, text: &str) -> Self {
        let is_text = |word: &Word| matches!(word, Word::Text(_));
        let start = self.args().iter().position(is_text).unwrap_or(self.args().len());
        let last = self.args()[start..].iter().position(|word| word.value().to_le_bytes().contains(&0));
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(text.len() / 4 * 4 + 4, 0);
        let mut args = self.args().to_vec();
        let words = bytes.as_chunks().0.iter().map(|&chunk| Word::Text(u32::from_le_bytes(chunk)));
        args.splice(start..last.map_or(start, |last| start + last + 1), words);
        self.with_args(args)
    }
}
