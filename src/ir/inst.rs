//! One instruction, as words that know their role.

use std::fmt;
use std::sync::Arc;

use rspirv::grammar::OperandKind;
use smallvec::SmallVec;
use spirv::Op;

/// A SPIR-V `<id>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

/// The name of an instruction. It survives every edit, renumbering included, and is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstId(pub(super) u32);

impl InstId {
    /// Carried by a new instruction until it joins a module.
    pub(super) const UNSET: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operand word and its role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    Id(Id),
    Literal(u32),
    /// Four bytes of a string.
    Text(u32),
    Enum(OperandKind, u32),
    /// A word that the grammar does not explain. It may be an id.
    Opaque(u32),
}

impl Word {
    pub fn value(self) -> u32 {
        match self {
            Self::Id(Id(value))
            | Self::Literal(value)
            | Self::Text(value)
            | Self::Enum(_, value)
            | Self::Opaque(value) => value,
        }
    }

    pub fn id(self) -> Option<Id> {
        match self {
            Self::Id(id) => Some(id),
            _ => None,
        }
    }

    /// The id that this word is, or may be.
    pub fn possible_id(self) -> Option<Id> {
        match self {
            Self::Opaque(value) => Some(Id(value)),
            word => word.id(),
        }
    }
}

/// An instruction. Clones share their words until one of them is changed.
#[derive(Clone)]
pub struct Inst(Arc<Data>);

#[derive(Clone)]
struct Data {
    name: InstId,
    /// What this is a copy of, if anything.
    source: InstId,
    opcode: u16,
    form: Form,
    ty: Option<Id>,
    result: Option<Id>,
    /// Most instructions have no more than fit here, and so take one allocation.
    args: SmallVec<[Word; 2]>,
}

/// How much is known about an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Known(Op),
    /// Its operands are known from [`super::newer`], but not its meaning.
    Newer,
    /// Its opcode is unknown, or it has too few words. All of them are opaque.
    Undecoded,
    /// The same, and it is the last instruction of a block.
    UndecodedTerminator,
}

impl Inst {
    pub fn new(op: Op, ty: Option<Id>, result: Option<Id>, args: Vec<Word>) -> Self {
        Self::of_form(Form::Known(op), op as u16, ty, result, args)
    }

    pub(super) fn undecoded(opcode: u16, words: &[u32]) -> Self {
        let args = words.iter().copied().map(Word::Opaque).collect();
        Self::of_form(Form::Undecoded, opcode, None, None, args)
    }

    pub(super) fn of_form(
        form: Form,
        opcode: u16,
        ty: Option<Id>,
        result: Option<Id>,
        args: Vec<Word>,
    ) -> Self {
        Self(Arc::new(Data {
            name: InstId::UNSET,
            source: InstId::UNSET,
            opcode,
            form,
            ty,
            result,
            args: SmallVec::from_slice(&args),
        }))
    }

    pub(super) fn form(&self) -> Form {
        self.0.form
    }

    pub(super) fn set_form(&mut self, form: Form) {
        self.data_mut().form = form;
    }

    /// The opcode's number, also where there is no `Op` for it.
    pub fn opcode(&self) -> u16 {
        self.0.opcode
    }

    pub fn name(&self) -> InstId {
        self.0.name
    }

    /// This instruction as a new version of the one called `name`.
    pub fn named(mut self, name: InstId) -> Self {
        if self.0.name != name {
            self.data_mut().name = name;
        }
        self
    }

    pub(super) fn set_name(&mut self, name: InstId) {
        self.data_mut().name = name;
    }

    /// Whether this is a clone of `other` that was never changed.
    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The opcode. An unknown instruction reads as `OpNop`, so no rule about an opcode fits it.
    pub fn op(&self) -> Op {
        match self.0.form {
            Form::Known(op) => op,
            _ => Op::Nop,
        }
    }

    /// Whether its meaning is unknown. Its operands may be known all the same.
    pub fn is_unknown(&self) -> bool {
        !matches!(self.0.form, Form::Known(_))
    }

    /// Whether not even its result is known.
    pub fn is_undecoded(&self) -> bool {
        matches!(self.0.form, Form::Undecoded | Form::UndecodedTerminator)
    }

    /// Whether any word has an unknown role.
    pub fn is_opaque(&self) -> bool {
        self.is_undecoded() || matches!(self.args().last(), Some(Word::Opaque(_)))
    }

    pub fn ty(&self) -> Option<Id> {
        self.0.ty
    }

    pub fn result(&self) -> Option<Id> {
        self.0.result
    }

    /// The words after the result type and the result.
    pub fn args(&self) -> &[Word] {
        &self.0.args
    }

    /// The arguments that are known to be ids.
    pub fn arg_ids(&self) -> impl DoubleEndedIterator<Item = Id> + '_ {
        self.args().iter().filter_map(|word| word.id())
    }

    /// Every id that this instruction refers to, or may refer to, its type included.
    pub fn references(&self) -> impl Iterator<Item = Id> + '_ {
        self.ty()
            .into_iter()
            .chain(self.args().iter().filter_map(|word| word.possible_id()))
    }

    pub fn word_count(&self) -> usize {
        1 + usize::from(self.ty().is_some())
            + usize::from(self.result().is_some())
            + self.args().len()
    }

    pub fn with_args(&self, args: Vec<Word>) -> Self {
        Self(Arc::new(Data {
            args: SmallVec::from_slice(&args),
            ..*self.0
        }))
    }

    pub fn with_arg(&self, index: usize, word: Word) -> Self {
        let mut args = self.args().to_vec();
        args[index] = word;
        self.with_args(args)
    }

    pub fn set_id_at(&mut self, place: usize, id: Id) {
        self.data_mut().args[place] = Word::Id(id);
    }

    pub fn with_result(mut self, result: Id) -> Self {
        self.data_mut().result = Some(result);
        self
    }

    pub fn with_type(&self, ty: Id) -> Self {
        let mut copy = self.clone();
        copy.data_mut().ty = Some(ty);
        copy
    }

    /// Maps the type and the id arguments, and stays shared if none changes.
    pub fn map_uses(&mut self, mut map: impl FnMut(Id) -> Id) {
        let ty = self.ty().map(&mut map);
        if ty != self.ty() {
            self.data_mut().ty = ty;
        }
        for index in 0..self.args().len() {
            if let Word::Id(old) = self.args()[index] {
                let new = map(old);
                if new != old {
                    self.data_mut().args[index] = Word::Id(new);
                }
            }
        }
    }

    /// A new instruction with the same words.
    pub fn duplicate(&self) -> Self {
        self.copy_of(self.origin())
    }

    pub(super) fn copy_of(&self, origin: InstId) -> Self {
        let mut copy = self.clone().named(InstId::UNSET);
        copy.data_mut().source = origin;
        copy
    }

    /// The name of the first instruction in a line of copies, such as inlining makes.
    pub fn origin(&self) -> InstId {
        match self.0.source {
            InstId::UNSET => self.name(),
            source => source,
        }
    }

    /// This instruction with every id mapped, its result too.
    pub fn renamed(mut self, mut map: impl FnMut(Id) -> Id) -> Self {
        if let Some(result) = self.result() {
            self = self.with_result(map(result));
        }
        self.map_uses(map);
        self
    }

    pub(super) fn encode(&self, words: &mut Vec<u32>) {
        words.push((self.word_count() as u32) << 16 | u32::from(self.0.opcode));
        words.extend(self.ty().map(|id| id.0));
        words.extend(self.result().map(|id| id.0));
        words.extend(self.args().iter().map(|word| word.value()));
    }

    fn data_mut(&mut self) -> &mut Data {
        Arc::make_mut(&mut self.0)
    }
}

impl fmt::Debug for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (result, op, ty) = (self.result(), self.op(), self.ty());
        write!(f, "{result:?} = Op{op:?} {ty:?} {:?}", self.args())
    }
}
