//! A module: a header and a flat list of instructions, so that any order of them can be held.

use rspirv::grammar::OperandKind;
use spirv::{AddressingModel, Capability, ExecutionModel, MemoryModel, Op};

use super::decode::{HEADER_WORDS, Header, MAGIC, decode};
use super::{DecodeError, Id, Inst, InstId, Map, Word};

/// A SPIR-V version, as (major, minor).
pub type Version = (u8, u8);

/// A SPIR-V module, held without loss: unknown and invalid instructions are kept as they are.
#[derive(Clone, Debug)]
pub struct Module {
    header: Header,
    insts: Vec<Inst>,
    names: u32,
    /// The words of all instructions.
    words: usize,
}

impl Module {
    /// Reads a binary module in either byte order.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        let (header, insts) = decode(bytes)?;
        Ok(Self::new(header, 0, insts))
    }

    /// The binary form, in the byte order in which the module was read.
    pub fn to_bytes(&self) -> Vec<u8> {
        let to_bytes = |word: u32| {
            if self.header.big_endian {
                word.to_be_bytes()
            } else {
                word.to_le_bytes()
            }
        };
        let bytes: Vec<[u8; 4]> = self.to_words().into_iter().map(to_bytes).collect();
        bytes.into_flattened()
    }

    pub(crate) fn to_words(&self) -> Vec<u32> {
        let header = self.header;
        let mut words = Vec::with_capacity(self.size() / 4);
        words.extend([MAGIC, header.version, header.generator]);
        words.extend([header.bound, header.schema]);
        for inst in &self.insts {
            inst.encode(&mut words);
        }
        words
    }

    /// The size of the binary form, in bytes.
    pub fn size(&self) -> usize {
        4 * (HEADER_WORDS + self.words)
    }

    /// A vertex shader that does nothing.
    pub(crate) fn empty_shader() -> Self {
        let [main, void, signature, label] = [1, 2, 3, 4].map(Id);
        let capability = Word::Enum(OperandKind::Capability, Capability::Shader as u32);
        let logical = Word::Enum(
            OperandKind::AddressingModel,
            AddressingModel::Logical as u32,
        );
        let glsl = Word::Enum(OperandKind::MemoryModel, MemoryModel::GLSL450 as u32);
        let vertex = Word::Enum(OperandKind::ExecutionModel, ExecutionModel::Vertex as u32);
        let insts = vec![
            Inst::new(Op::Capability, None, None, vec![capability]),
            Inst::new(Op::MemoryModel, None, None, vec![logical, glsl]),
            Inst::new(Op::EntryPoint, None, None, vec![vertex, Word::Id(main)]).with_text("main"),
            Inst::new(Op::TypeVoid, None, Some(void), Vec::new()),
            Inst::statement(Op::TypeFunction, [void]).with_result(signature),
            Inst::function(void, main, signature),
            Inst::label(label),
            Inst::statement(Op::Return, []),
            Inst::statement(Op::FunctionEnd, []),
        ];
        let header = Header {
            big_endian: false,
            version: 0x0001_0000,
            generator: 0,
            bound: label.0 + 1,
            schema: 0,
        };
        Self::new(header, 0, insts)
    }

    pub(crate) fn insts(&self) -> &[Inst] {
        &self.insts
    }

    pub(crate) fn has_opcode(&self, opcode: u16) -> bool {
        self.insts().iter().any(|inst| inst.opcode() == opcode)
    }

    pub(crate) fn version(&self) -> Version {
        let [_, major, minor, _] = self.header.version.to_be_bytes();
        (major, minor)
    }

    /// The number of the tool that wrote the module.
    pub(crate) fn generator(&self) -> u16 {
        (self.header.generator >> 16) as u16
    }

    pub(crate) fn with_version(mut self, (major, minor): Version) -> Self {
        self.header.version = u32::from_be_bytes([0, major, minor, 0]);
        self
    }

    pub(crate) fn with_generator(&self, generator: u32) -> Self {
        let mut module = self.clone();
        module.header.generator = generator;
        module
    }

    /// The id bound that the header claims. It is untrusted: never allocate by it.
    pub(crate) fn bound(&self) -> u32 {
        self.header.bound
    }

    /// One more than the highest [`InstId`] that this module or an ancestor has used.
    pub(crate) fn name_limit(&self) -> usize {
        self.names as usize
    }

    /// For each instruction, its [`Inst::origin`]: what the binary form does not hold.
    pub(crate) fn lineage(&self) -> Vec<u32> {
        self.insts.iter().map(|inst| inst.origin().0).collect()
    }

    /// A module that was read back from a file, as the descendant of `original` that it was.
    pub(crate) fn with_lineage(&self, lineage: &[u32], original: &Self) -> Option<Self> {
        if lineage.len() != self.insts.len() {
            return None;
        }
        let insts = self.insts.iter().zip(lineage);
        let copies = insts.map(|(inst, &origin)| inst.copy_of(InstId(origin)));
        Some(Self::new(self.header, original.names, copies.collect()))
    }

    /// The next version of this module. New instructions get names, and the bound covers their ids.
    pub(crate) fn with_insts(&self, insts: Vec<Inst>) -> Self {
        let highest = |insts: &[Inst]| insts.iter().filter_map(Inst::result).max();
        let new_highest =
            highest(&insts).filter(|&id| id.0 >= self.bound() && Some(id) > highest(&self.insts));
        let bound = new_highest.map_or(self.bound(), |id| id.0 + 1);
        let mut header = self.header;
        header.bound = bound;
        Self::new(header, self.names, insts)
    }

    /// The same, made in place. `change` must bring no new id.
    pub(crate) fn changed(mut self, change: impl FnOnce(&mut Vec<Inst>)) -> Self {
        let mut insts = std::mem::take(&mut self.insts);
        change(&mut insts);
        insts.shrink_to_fit();
        Self::new(self.header, self.names, insts)
    }

    /// Instructions that have no name yet get those from `names` on.
    fn new(header: Header, mut names: u32, mut insts: Vec<Inst>) -> Self {
        let mut words = 0;
        for inst in &mut insts {
            if inst.name() == InstId::UNSET {
                inst.set_name(InstId(names));
                names += 1;
            }
            words += inst.word_count();
        }
        Self {
            header,
            insts,
            names,
            words,
        }
    }

    /// Whether the ids are counted as [`Self::renumbered`] counts them.
    pub(crate) fn is_numbered_in_order(&self) -> bool {
        let mut next = 1;
        for inst in &self.insts {
            let own = inst.ty().into_iter().chain(inst.result());
            for Id(id) in own.chain(inst.arg_ids()) {
                if id > next {
                    return false;
                }
                next = next.max(id + 1);
            }
        }
        true
    }

    /// This module with each id one higher. There is none while any word is opaque.
    pub(crate) fn with_next_ids(&self) -> Option<Self> {
        if self.insts.iter().any(Inst::is_opaque) {
            return None;
        }
        let next = |inst: &Inst| inst.clone().renamed(|id: Id| Id(id.0.wrapping_add(1)));
        let mut header = self.header;
        header.bound = header.bound.checked_add(1)?;
        Some(Self::new(
            header,
            self.names,
            self.insts.iter().map(next).collect(),
        ))
    }

    /// This module with ids counted from 1 in order of appearance, as an assembler counts them.
    /// There is none while any word is opaque, since that word may be an id.
    pub(crate) fn renumbered(&self) -> Option<Self> {
        if self.insts.iter().any(Inst::is_opaque) {
            return None;
        }
        let mut ids = Map::default();
        let mut renumber = |id: Id| {
            let next = Id(ids.len() as u32 + 1);
            *ids.entry(id).or_insert(next)
        };
        let in_binary_order = |inst: &Inst| {
            if let Some(ty) = inst.ty() {
                renumber(ty);
            }
            inst.clone().renamed(&mut renumber)
        };
        let insts = self.insts.iter().map(in_binary_order).collect();
        let mut header = self.header;
        header.bound = ids.len() as u32 + 1;
        Some(Self::new(header, self.names, insts))
    }
}
