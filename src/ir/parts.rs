//! Operands that come in lists, and operands at places that this layer has handed out.

use spirv::{NonsemanticShaderDebuginfo100Op as Debug, Op};

use super::{Id, Inst, Word, classes, newer};

impl Inst {
    /// The id operands, each with its place. A place is for [`Inst::id_at`] and [`Inst::with_arg`].
    pub fn id_operands(&self) -> impl Iterator<Item = (usize, Id)> + '_ {
        let words = self.args().iter().enumerate();
        words.filter_map(|(place, word)| Some((place, word.id()?)))
    }

    /// The id at a place that another accessor has given.
    pub fn id_at(&self, place: usize) -> Option<Id> {
        self.args().get(place)?.id()
    }

    /// The words of [`Inst::index_path`], each with its place.
    pub fn placed_indices(&self) -> impl Iterator<Item = (usize, Word)> + '_ {
        let first = self.args().len() - self.indices().len();
        (first..).zip(self.indices().iter().copied())
    }

    /// What a name, a decoration or an execution mode says about its subject.
    pub fn description(&self) -> &[Word] {
        match self.subject() {
            Some(_) => &self.args()[1..],
            None => &[],
        }
    }

    /// The members that a struct type declares, or that a construction is given.
    pub fn member_count(&self) -> u32 {
        if self.op() == Op::TypeStruct || self.is_construction() {
            self.args().len() as u32
        } else {
            0
        }
    }

    /// Whether this is a float type in another format than IEEE 754's, such as bfloat16.
    pub fn has_float_encoding(&self) -> bool {
        self.op() == Op::TypeFloat && self.args().len() > 1
    }

    /// Where an image is sampled, read or written.
    pub fn image_coordinate(&self) -> Option<Id> {
        let op = self.op();
        let samples = classes::samples_implicitly(op)
            || classes::samples_explicitly(op)
            || classes::is_gather(op);
        if samples || matches!(op, Op::ImageFetch | Op::ImageRead | Op::ImageWrite) {
            self.id_at(1)
        } else {
            None
        }
    }

    /// The type in which `OpAbortKHR` lays out its message, and the message.
    pub fn abort_message(&self) -> Option<(Id, Id)> {
        if self.opcode() != newer::ABORT {
            return None;
        }
        self.id_at(0).zip(self.id_at(1))
    }

    /// The value that a store or an image write puts into memory.
    pub fn written_value(&self) -> Option<Id> {
        match self.op() {
            Op::ImageWrite => self.id_at(2),
            _ => self.stored_value(),
        }
    }

    /// This instruction without what [`Inst::optional_operands`] finds.
    pub fn without_optional_operands(&self) -> Self {
        let end = self.optional_operands().unwrap_or(self.args().len());
        self.with_args(self.args()[..end].to_vec())
    }

    /// The operands of an extended instruction, after its set and its number.
    fn extended_words(&self) -> &[Word] {
        match self.extended() {
            Some(_) => &self.args()[2..],
            None => &[],
        }
    }

    /// The embedded text of a `DebugSource`, given which debug instruction this is.
    pub fn debug_source_text(&self, kind: Debug) -> Option<Id> {
        match kind {
            Debug::DebugSource => self.extended_words().get(1)?.id(),
            _ => None,
        }
    }

    /// The scope around a variable, a function or a lexical block.
    pub fn debug_parent(&self, kind: Debug) -> Option<Id> {
        let place = match kind {
            Debug::DebugLexicalBlock => 3,
            Debug::DebugLocalVariable | Debug::DebugGlobalVariable | Debug::DebugFunction => 5,
            _ => return None,
        };
        self.extended_words().get(place)?.id()
    }

    /// Another instruction of the same extended set, with no operands.
    pub fn with_extended_number(&self, number: u32) -> Self {
        self.with_args(vec![self.args()[0], Word::Literal(number)])
    }
}
