//! Operands by name, so that code outside `ir` need not know where in an instruction they sit.

use std::ops::Range;

use rspirv::grammar::OperandKind;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::{Id, Inst, Word};

/// The indices with which an instruction reaches into a composite.
pub struct IndexPath {
    pub root: PathRoot,
    /// Where the indices are among the arguments. Each is a literal or an id.
    pub indices: Range<usize>,
}

/// What tells the type that the first index applies to.
#[derive(Clone, Copy)]
pub enum PathRoot {
    Value(Id),
    Pointer(Id),
    Type(Id),
}

/// The operands of `OpTypeImage`.
#[derive(Clone, Copy)]
pub struct ImageType {
    /// The type of a texel's components.
    pub texel: Id,
    pub dim: spirv::Dim,
    pub is_arrayed: bool,
    pub is_multisampled: bool,
    pub is_storage: bool,
    pub format: spirv::ImageFormat,
}

impl Inst {
    fn word(&self, index: usize) -> Option<u32> {
        self.args().get(index).map(|word| word.value())
    }

    /// Argument `index`, if this is one of `ops`.
    fn word_of(&self, ops: &[Op], index: usize) -> Option<u32> {
        if ops.contains(&self.op()) {
            self.word(index)
        } else {
            None
        }
    }

    fn id_of(&self, ops: &[Op], index: usize) -> Option<Id> {
        self.word_of(ops, index).map(Id)
    }

    fn ids_from(&self, op: Op, index: usize) -> impl DoubleEndedIterator<Item = Id> + '_ {
        self.words_from(op, index)
            .iter()
            .filter_map(|word| word.id())
    }

    /// The arguments from `index` on, if this is an `op`.
    fn words_from(&self, op: Op, index: usize) -> &[Word] {
        if self.op() == op {
            self.args().get(index..).unwrap_or_default()
        } else {
            &[]
        }
    }

    // Declarations.

    pub fn capability(&self) -> Option<Capability> {
        Capability::from_u32(self.word_of(&[Op::Capability], 0)?)
    }

    pub fn newer_capability(&self) -> Option<&'static super::newer::Capability> {
        super::newer::capability(self.word_of(&[Op::Capability], 0)?)
    }

    pub fn addressing_model(&self) -> Option<spirv::AddressingModel> {
        spirv::AddressingModel::from_u32(self.word_of(&[Op::MemoryModel], 0)?)
    }

    pub fn memory_model(&self) -> Option<spirv::MemoryModel> {
        spirv::MemoryModel::from_u32(self.word_of(&[Op::MemoryModel], 1)?)
    }

    pub fn execution_model(&self) -> Option<ExecutionModel> {
        ExecutionModel::from_u32(self.word_of(&[Op::EntryPoint], 0)?)
    }

    pub fn entry_function(&self) -> Option<Id> {
        self.id_of(&[Op::EntryPoint], 1)
    }

    /// The variables that an entry point lists.
    pub fn interface(&self) -> impl Iterator<Item = Id> + '_ {
        self.ids_from(Op::EntryPoint, 2)
    }

    pub fn execution_mode(&self) -> Option<ExecutionMode> {
        ExecutionMode::from_u32(self.word_of(&[Op::ExecutionMode, Op::ExecutionModeId], 1)?)
    }

    /// The parameters of an execution mode, as literals or ids.
    pub fn mode_parameters(&self) -> &[Word] {
        self.execution_mode()
            .and(self.args().get(2..))
            .unwrap_or_default()
    }

    // Annotations.

    /// The one id that this instruction only describes, and has no meaning without.
    pub fn subject(&self) -> Option<Id> {
        use Op::*;
        let describes = matches!(
            self.op(),
            Name | MemberName
                | Decorate
                | DecorateId
                | DecorateString
                | MemberDecorate
                | MemberDecorateIdEXT
                | MemberDecorateString
                | ExecutionMode
                | ExecutionModeId
                | TypeForwardPointer
        );
        if describes {
            self.word(0).map(Id)
        } else {
            None
        }
    }

    /// The struct member that this names or decorates.
    pub fn member(&self) -> Option<u32> {
        let of_member = self.op() == Op::MemberName || self.decoration_index() == Some(2);
        if of_member { self.word(1) } else { None }
    }

    pub(super) fn decoration_index(&self) -> Option<usize> {
        match self.op() {
            Op::Decorate | Op::DecorateId | Op::DecorateString => Some(1),
            Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT => Some(2),
            _ => None,
        }
    }

    /// Whether this applies one decoration, known or not.
    pub fn is_decoration(&self) -> bool {
        self.decoration_index().is_some()
    }

    pub fn decoration(&self) -> Option<Decoration> {
        Decoration::from_u32(self.word(self.decoration_index()?)?)
    }

    /// The decoration's first parameter.
    pub fn decoration_value(&self) -> Option<u32> {
        self.word(self.decoration_index()? + 1)
    }

    pub fn built_in(&self) -> Option<BuiltIn> {
        if self.decoration()? != Decoration::BuiltIn {
            return None;
        }
        BuiltIn::from_u32(self.decoration_value()?)
    }

    /// Whether this decorates a value; on a function, it decorates the result.
    pub fn describes_value(&self) -> bool {
        matches!(
            self.decoration(),
            Some(Decoration::RelaxedPrecision | Decoration::FuncParamAttr)
        )
    }

    /// Whether this decoration says that its subject is defined in another module.
    pub fn is_import(&self) -> bool {
        self.args().contains(&Word::Enum(
            OperandKind::LinkageType,
            spirv::LinkageType::Import as u32,
        ))
    }

    pub fn decoration_group(&self) -> Option<Id> {
        self.id_of(&[Op::GroupDecorate, Op::GroupMemberDecorate], 0)
    }

    /// Where a trailing list starts whose entries can be dropped one by one, and the words in an
    /// entry. Each entry starts with an id: an interface variable, or a group's target.
    pub(super) fn list_layout(&self) -> Option<(usize, usize)> {
        match self.op() {
            Op::EntryPoint => {
                let is_text = |word: &Word| matches!(word, Word::Text(_));
                Some((self.args().iter().rposition(is_text)? + 1, 1))
            }
            Op::GroupDecorate => Some((1, 1)),
            Op::GroupMemberDecorate => Some((1, 2)),
            _ => None,
        }
    }

    /// The interface variables of an entry point, or the targets of a decoration group.
    pub fn listed(&self) -> impl Iterator<Item = Id> + '_ {
        let (start, _) = self.list_layout().unwrap_or((self.args().len(), 1));
        self.args()[start..].iter().filter_map(|word| word.id())
    }

    /// The references that this instruction depends on: all but its subject and its list.
    pub fn needs(&self) -> impl Iterator<Item = Id> + '_ {
        let words = self.args()[self.needed_places()].iter();
        self.ty()
            .into_iter()
            .chain(words.filter_map(|word| word.possible_id()))
    }

    /// This instruction with the ids among its [`Inst::needs`] mapped, but for its type.
    pub fn map_needs(&self, map: impl Fn(Id) -> Id) -> Self {
        let mut args = self.args().to_vec();
        for word in &mut args[self.needed_places()] {
            if let Word::Id(id) = word {
                *id = map(*id);
            }
        }
        self.with_args(args)
    }

    fn needed_places(&self) -> Range<usize> {
        let start = usize::from(self.subject().is_some());
        let end = self
            .list_layout()
            .map_or(self.args().len(), |(start, _)| start);
        start..end
    }

    // Types and constants.

    /// The bits in an integer or float type.
    pub fn width(&self) -> Option<u32> {
        self.word_of(&[Op::TypeInt, Op::TypeFloat], 0)
    }

    /// The type of every element of a composite type that is not a struct.
    pub fn element_type(&self) -> Option<Id> {
        use Op::*;
        let ops = [
            TypeVector,
            TypeMatrix,
            TypeArray,
            TypeRuntimeArray,
            TypeCooperativeMatrixKHR,
            TypeCooperativeMatrixNV,
            TypeVectorIdEXT,
            TypeNodePayloadArrayAMDX,
        ];
        self.id_of(&ops, 0)
    }

    /// The number of components in a vector type, or of columns in a matrix type.
    pub fn component_count(&self) -> Option<u32> {
        self.word_of(&[Op::TypeVector, Op::TypeMatrix], 1)
    }

    pub fn member_types(&self) -> impl DoubleEndedIterator<Item = Id> + '_ {
        self.ids_from(Op::TypeStruct, 0)
    }

    pub fn member_type(&self, member: u32) -> Option<Id> {
        self.id_of(&[Op::TypeStruct], member as usize)
    }

    /// The types of a composite type's members, or the one of its elements.
    pub fn part_types(&self) -> impl Iterator<Item = Id> + '_ {
        self.member_types().chain(self.element_type())
    }

    /// The type of a composite type's member or element.
    pub fn part_type(&self, index: u32) -> Option<Id> {
        self.element_type().or(self.member_type(index))
    }

    /// The constant that gives an array type's length.
    pub fn length_id(&self) -> Option<Id> {
        self.id_of(&[Op::TypeArray], 1)
    }

    pub fn is_signed(&self) -> bool {
        self.word_of(&[Op::TypeInt], 1) == Some(1)
    }

    pub fn initializer(&self) -> Option<Id> {
        self.id_of(&[Op::Variable], 1)
            .or(self.id_of(&[Op::UntypedVariableKHR], 2))
    }

    pub fn pointee(&self) -> Option<Id> {
        self.id_of(&[Op::TypePointer], 1)
    }

    /// The storage class of a pointer type or a variable.
    pub fn storage_class(&self) -> Option<StorageClass> {
        let ops = [
            Op::TypePointer,
            Op::TypeUntypedPointerKHR,
            Op::Variable,
            Op::UntypedVariableKHR,
        ];
        StorageClass::from_u32(self.word_of(&ops, 0)?)
    }

    /// The type that an untyped variable holds.
    pub fn data_type(&self) -> Option<Id> {
        self.id_of(&[Op::UntypedVariableKHR], 1)
    }

    pub fn image_dim(&self) -> Option<spirv::Dim> {
        spirv::Dim::from_u32(self.word_of(&[Op::TypeImage], 1)?)
    }

    pub fn image_type(&self) -> Option<ImageType> {
        Some(ImageType {
            dim: self.image_dim()?,
            texel: Id(self.word(0)?),
            is_arrayed: self.word(3)? == 1,
            is_multisampled: self.word(4)? == 1,
            is_storage: self.word(5)? == 2,
            format: spirv::ImageFormat::from_u32(self.word(6)?)?,
        })
    }

    /// The low 64 bits of a scalar constant.
    pub fn constant_bits(&self) -> Option<u64> {
        match self.op() {
            Op::Constant => {
                Some(u64::from(self.word(0)?) | u64::from(self.word(1).unwrap_or(0)) << 32)
            }
            Op::ConstantNull | Op::ConstantFalse => Some(0),
            Op::ConstantTrue => Some(1),
            _ => None,
        }
    }

    // Code.

    /// The opcode, looking through `OpSpecConstantOp`, and where its own arguments start.
    pub fn operation(&self) -> (Op, usize) {
        match self.word_of(&[Op::SpecConstantOp], 0) {
            Some(inner) => (Op::from_u32(inner).unwrap_or(Op::Nop), 1),
            None => (self.op(), 0),
        }
    }

    pub fn index_path(&self) -> Option<IndexPath> {
        use Op::*;
        let (op, start) = self.operation();
        let (root, at, first): (fn(Id) -> PathRoot, _, _) = match op {
            CompositeExtract => (PathRoot::Value, 0, 1),
            CompositeInsert => (PathRoot::Value, 1, 2),
            AccessChain | InBoundsAccessChain | ArrayLength => (PathRoot::Pointer, 0, 1),
            PtrAccessChain | InBoundsPtrAccessChain => (PathRoot::Pointer, 0, 2),
            UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR | UntypedArrayLengthKHR => {
                (PathRoot::Type, 0, 2)
            }
            UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR => (PathRoot::Type, 0, 3),
            _ => return None,
        };
        Some(IndexPath {
            root: root(Id(self.word(start + at)?)),
            indices: start + first..self.args().len(),
        })
    }

    /// The words of [`Inst::index_path`].
    pub fn indices(&self) -> &[Word] {
        self.index_path()
            .and_then(|path| self.args().get(path.indices))
            .unwrap_or_default()
    }

    /// The composite of which an insert makes a changed copy.
    pub fn insert_target(&self) -> Option<Id> {
        self.id_of(&[Op::CompositeInsert], 1)
    }

    /// The pointer from which an access chain starts.
    pub fn chain_base(&self) -> Option<Id> {
        use Op::*;
        let untyped = [
            UntypedAccessChainKHR,
            UntypedInBoundsAccessChainKHR,
            UntypedPtrAccessChainKHR,
            UntypedInBoundsPtrAccessChainKHR,
        ];
        self.id_of(
            &[
                AccessChain,
                InBoundsAccessChain,
                PtrAccessChain,
                InBoundsPtrAccessChain,
            ],
            0,
        )
        .or_else(|| self.id_of(&untyped, 1))
    }

    /// The pointer that a load reads or a store writes.
    pub fn pointer(&self) -> Option<Id> {
        self.id_of(&[Op::Load, Op::Store], 0)
    }

    pub fn stored_value(&self) -> Option<Id> {
        self.id_of(&[Op::Store], 1)
    }

    pub fn is_volatile(&self) -> bool {
        self.args().iter().any(|word| {
            matches!(word, Word::Enum(OperandKind::MemoryAccess, mask)
                if mask & spirv::MemoryAccess::VOLATILE.bits() != 0)
        })
    }

    /// The ids that give scopes and memory semantics, which must be constants of certain values.
    pub fn scopes(&self) -> impl Iterator<Item = Id> + '_ {
        let operands =
            super::grammar::instruction(self.op() as u32).map_or(&[][..], |entry| entry.operands);
        let kinds = operands
            .iter()
            .map(|operand| operand.kind)
            .filter(|kind| !matches!(kind, OperandKind::IdResultType | OperandKind::IdResult));
        let fixed = kinds.zip(self.args()).filter(|(kind, _)| {
            matches!(kind, OperandKind::IdScope | OperandKind::IdMemorySemantics)
        });
        let of_access = self
            .args()
            .iter()
            .skip_while(|word| !matches!(word, Word::Enum(OperandKind::MemoryAccess, _)));
        fixed
            .map(|(_, word)| word)
            .chain(of_access)
            .filter_map(|word| word.id())
    }

    pub fn image_operands(&self) -> Option<spirv::ImageOperands> {
        self.args().iter().find_map(|word| match word {
            Word::Enum(OperandKind::ImageOperands, mask) => {
                Some(spirv::ImageOperands::from_bits_retain(*mask))
            }
            _ => None,
        })
    }

    /// Where the initializer, the branch weights, or the memory or image operands start.
    pub fn optional_operands(&self) -> Option<usize> {
        let is_mask = |word: &Word| {
            matches!(
                word,
                Word::Enum(OperandKind::MemoryAccess | OperandKind::ImageOperands, _)
            )
        };
        let start = match self.op() {
            Op::Variable => 1,
            Op::UntypedVariableKHR => 2,
            Op::BranchConditional => 3,
            Op::Load | Op::Store | Op::CopyMemory => self.args().iter().position(is_mask)?,
            op if super::classes::is_image_operation(op) => self.args().iter().position(is_mask)?,
            _ => return None,
        };
        (start < self.args().len()).then_some(start)
    }

    pub fn shuffle_components(&self) -> impl Iterator<Item = u32> + '_ {
        self.words_from(Op::VectorShuffle, 2)
            .iter()
            .map(|word| word.value())
    }

    pub fn callee(&self) -> Option<Id> {
        self.id_of(&[Op::FunctionCall], 0)
    }

    pub fn call_arguments(&self) -> impl Iterator<Item = Id> + '_ {
        self.ids_from(Op::FunctionCall, 1)
    }

    /// The imported set and the instruction's number in it.
    pub fn extended(&self) -> Option<(Id, u32)> {
        self.is_ext_inst()
            .then(|| Some((Id(self.word(0)?), self.word(1)?)))?
    }

    /// A phi's pairs of value and predecessor.
    pub fn incoming(&self) -> impl Iterator<Item = (Id, Id)> + '_ {
        let pairs = self.words_from(Op::Phi, 0).chunks_exact(2);
        pairs.map(|pair| (Id(pair[0].value()), Id(pair[1].value())))
    }

    // Control flow.

    pub fn merge_block(&self) -> Option<Id> {
        self.id_of(&[Op::SelectionMerge, Op::LoopMerge], 0)
    }

    pub fn continue_target(&self) -> Option<Id> {
        self.id_of(&[Op::LoopMerge], 1)
    }

    /// The value that a conditional branch or a switch tests.
    pub fn condition(&self) -> Option<Id> {
        self.id_of(&[Op::BranchConditional, Op::Switch], 0)
    }

    /// The labels that a terminator names, with repeats: true before false, default before cases.
    pub fn targets(&self) -> impl Iterator<Item = Id> + '_ {
        let first = match self.op() {
            Op::Branch => 0,
            Op::BranchConditional | Op::Switch => 1,
            _ => usize::MAX,
        };
        self.ids_from(self.op(), first)
    }

    /// A switch's cases, as the low 64 bits of the literal and the label.
    pub fn cases(&self) -> impl Iterator<Item = (u64, Id)> + '_ {
        self.case_words().map(case)
    }

    pub(super) fn case_words(&self) -> impl Iterator<Item = &[Word]> {
        self.words_from(Op::Switch, 2)
            .split_inclusive(|word| word.id().is_some())
    }
}

pub(super) fn case(words: &[Word]) -> (u64, Id) {
    let (label, literal) = words.split_last().expect("a case has a label");
    let bits = literal
        .iter()
        .take(2)
        .rev()
        .fold(0, |bits, word| bits << 32 | u64::from(word.value()));
    (bits, Id(label.value()))
}
