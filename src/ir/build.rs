//! New instructions, and changed copies of existing ones. A copy keeps the original's name.

use rspirv::grammar::OperandKind;
use spirv::{
    AddressingModel, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass,
};

use super::{Id, Inst, Word, operands};

fn ids(ids: impl IntoIterator<Item = Id>) -> Vec<Word> {
    ids.into_iter().map(Word::Id).collect()
}

impl Inst {
    /// An instruction with no result, whose operands are all ids.
    pub fn statement(op: Op, operands: impl IntoIterator<Item = Id>) -> Self {
        Self::new(op, None, None, ids(operands))
    }

    /// An instruction with a result, whose operands are all ids.
    pub fn value(op: Op, ty: Id, result: Id, operands: impl IntoIterator<Item = Id>) -> Self {
        Self::new(op, Some(ty), Some(result), ids(operands))
    }

    pub fn label(id: Id) -> Self {
        Self::new(Op::Label, None, Some(id), Vec::new())
    }

    pub fn function(result_type: Id, id: Id, signature: Id) -> Self {
        let control = Word::Enum(OperandKind::FunctionControl, 0);
        Self::value(Op::Function, result_type, id, []).with_more([control, Word::Id(signature)])
    }

    pub fn variable(
        pointer_type: Id,
        id: Id,
        class: StorageClass,
        initializer: Option<Id>,
    ) -> Self {
        let args = [Word::storage_class(class)]
            .into_iter()
            .chain(initializer.map(Word::Id));
        Self::new(Op::Variable, Some(pointer_type), Some(id), args.collect())
    }

    pub fn phi(ty: Id, id: Id, incoming: impl IntoIterator<Item = (Id, Id)>) -> Self {
        Self::value(Op::Phi, ty, id, []).with_incoming(incoming)
    }

    pub fn extract(ty: Id, id: Id, whole: Id, path: &[u32]) -> Self {
        Self::value(Op::CompositeExtract, ty, id, [whole])
            .with_more(path.iter().copied().map(Word::Literal))
    }

    pub fn insert(ty: Id, id: Id, part: Id, whole: Id, path: &[u32]) -> Self {
        Self::value(Op::CompositeInsert, ty, id, [part, whole])
            .with_more(path.iter().copied().map(Word::Literal))
    }

    pub fn name_of(subject: Id, name: &str) -> Self {
        Self::statement(Op::Name, [subject]).with_text(name)
    }

    pub fn decorate(subject: Id, decoration: Decoration, value: u32) -> Self {
        Self::mark(subject, decoration).with_more([Word::Literal(value)])
    }

    /// A decoration that takes no value.
    pub fn mark(subject: Id, decoration: Decoration) -> Self {
        Self::statement(Op::Decorate, [subject])
            .with_more([Word::Enum(OperandKind::Decoration, decoration as u32)])
    }

    pub fn member_offset(subject: Id, member: u32, offset: u32) -> Self {
        Self::statement(Op::MemberDecorate, [subject]).with_more([
            Word::Literal(member),
            Word::Enum(OperandKind::Decoration, Decoration::Offset as u32),
            Word::Literal(offset),
        ])
    }

    /// The execution mode for workgroups of 1 by 1 by 1.
    pub fn single_invocation(function: Id) -> Self {
        let mode = Word::Enum(OperandKind::ExecutionMode, ExecutionMode::LocalSize as u32);
        Self::statement(Op::ExecutionMode, [function])
            .with_more([mode])
            .with_more([Word::Literal(1); 3])
    }

    pub fn loop_merge(merge: Id, continue_target: Id) -> Self {
        Self::statement(Op::LoopMerge, [merge, continue_target])
            .with_more([Word::Enum(OperandKind::LoopControl, 0)])
    }

    /// A new decoration like this one, but of the whole of `subject`.
    pub fn about(&self, subject: Id) -> Self {
        let op = match self.op() {
            Op::MemberDecorate => Op::Decorate,
            Op::MemberDecorateString => Op::DecorateString,
            Op::MemberDecorateIdEXT => Op::DecorateId,
            op => op,
        };
        let decoration = &self.args()[self.decoration_index().unwrap_or(1)..];
        Self::statement(op, [subject]).with_more(decoration.iter().copied())
    }

    /// Another decoration with the same subject and parameters.
    pub fn with_decoration(&self, decoration: Decoration) -> Self {
        self.with_arg(
            self.decoration_index().unwrap_or(1),
            Word::Enum(OperandKind::Decoration, decoration as u32),
        )
    }

    /// A pointer type or a variable in another storage class.
    pub fn with_storage_class(&self, class: StorageClass) -> Self {
        self.with_arg(0, Word::storage_class(class))
    }

    /// The unsigned integer type of the same width.
    pub fn as_unsigned(&self) -> Self {
        self.with_arg(1, Word::Literal(0))
    }

    /// This instruction with `new` for each use of `old`.
    pub fn with_id_replaced(&self, old: Id, new: Id) -> Self {
        let mut copy = self.clone();
        copy.map_uses(|id| if id == old { new } else { id });
        copy
    }

    /// An entry point with its variables in another order. Other instructions stay as they are.
    pub fn with_interface_sorted_by<K: Ord>(&self, key: impl Fn(Id) -> K) -> Self {
        let mut variables: Vec<Id> = self.interface().collect();
        if variables.is_empty() {
            return self.clone();
        }
        variables.sort_by_key(|&id| key(id));
        self.retain_listed(|_| false).with_more(ids(variables))
    }

    pub fn with_decoration_value(&self, value: u32) -> Self {
        self.with_arg(self.args().len() - 1, Word::Literal(value))
    }

    /// A scalar constant with another value, in as many words as it had.
    pub fn with_constant_bits(&self, bits: u64) -> Self {
        let words = [bits as u32, (bits >> 32) as u32].map(Word::Literal);
        self.with_args(words.into_iter().take(self.args().len()).collect())
    }

    /// The same result, computed in another way.
    pub fn with_operation(&self, op: Op, operands: impl IntoIterator<Item = Id>) -> Self {
        Self::new(op, self.ty(), self.result(), ids(operands)).named(self.name())
    }

    /// The same operands under another opcode that takes them.
    pub fn with_op(&self, op: Op) -> Self {
        Self::new(op, self.ty(), self.result(), self.args().to_vec()).named(self.name())
    }

    pub fn with_signature(&self, result_type: Id, signature: Id) -> Self {
        self.with_type(result_type).with_arg(1, Word::Id(signature))
    }

    pub fn with_length(&self, length: Id) -> Self {
        self.with_arg(1, Word::Id(length))
    }

    pub fn with_capability(&self, capability: spirv::Capability) -> Self {
        self.with_arg(0, Word::Enum(OperandKind::Capability, capability as u32))
    }

    pub fn with_execution_model(&self, model: ExecutionModel) -> Self {
        self.with_arg(0, Word::Enum(OperandKind::ExecutionModel, model as u32))
    }

    pub fn with_addressing_model(&self, model: AddressingModel) -> Self {
        self.with_arg(0, Word::Enum(OperandKind::AddressingModel, model as u32))
    }

    pub fn with_memory_model(&self, model: MemoryModel) -> Self {
        self.with_arg(1, Word::Enum(OperandKind::MemoryModel, model as u32))
    }

    /// A function or a merge instruction with an empty control mask.
    pub fn without_hints(&self) -> Self {
        let clear = |&word: &Word| match word {
            Word::Enum(kind, _) => Word::Enum(kind, 0),
            _ => word,
        };
        let count = if self.op() == Op::LoopMerge { 3 } else { 2 };
        self.with_args(self.args().iter().take(count).map(clear).collect())
    }

    pub fn with_more(&self, words: impl IntoIterator<Item = Word>) -> Self {
        self.with_args(self.args().iter().copied().chain(words).collect())
    }

    pub fn without_initializer(&self) -> Self {
        self.with_args(
            self.args()[..self.args().len() - usize::from(self.initializer().is_some())].to_vec(),
        )
    }

    pub fn branch(target: Id) -> Self {
        Self::statement(Op::Branch, [target])
    }

    pub fn selection_merge(merge: Id) -> Self {
        let control = Word::Enum(OperandKind::SelectionControl, 0);
        Self::statement(Op::SelectionMerge, [merge]).with_more([control])
    }

    pub fn with_incoming(&self, incoming: impl IntoIterator<Item = (Id, Id)>) -> Self {
        self.with_args(ids(incoming
            .into_iter()
            .flat_map(|(value, parent)| [value, parent])))
    }

    pub fn with_member(&self, member: u32) -> Self {
        self.with_arg(1, Word::Literal(member))
    }

    /// Rewrites or drops the entries of the list (see [`Inst::listed`]). An entry is an id and,
    /// in `OpGroupMemberDecorate`, a member; elsewhere the member is 0.
    pub fn map_list(&self, mut map: impl FnMut(Id, u32) -> Option<(Id, u32)>) -> Self {
        let Some((start, stride)) = self.list_layout() else {
            return self.clone();
        };
        let mut args = self.args()[..start].to_vec();
        for entry in self.args()[start..].chunks(stride) {
            let member = entry.get(1).map_or(0, |word| word.value());
            if let Some((id, member)) = map(Id(entry[0].value()), member) {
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
        let cases = self
            .case_words()
            .filter(|words| keep(operands::case(words).0))
            .flatten();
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
}

impl Word {
    pub fn storage_class(class: StorageClass) -> Self {
        Self::Enum(OperandKind::StorageClass, class as u32)
    }
}
