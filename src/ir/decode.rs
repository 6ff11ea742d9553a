//! Bytes to instructions. Only a file that is cut or past a limit is refused; whatever else the
//! grammar cannot explain is kept as opaque words.

use rspirv::grammar::{
    self as tables, ExtInstOp, InstructionTable, LogicalOperand, OperandKind, OperandQuantifier,
};
use spirv::Op;

use super::inst::Form;
use super::{Id, Inst, Map, Word, grammar, newer};

pub(super) const MAGIC: u32 = spirv::MAGIC_NUMBER;
pub(super) const HEADER_WORDS: usize = 5;

/// The largest input, in any format.
pub const MAX_BYTES: usize = 64 << 20;

/// The largest id. It leaves room to make new ones.
const MAX_ID: u32 = i32::MAX as u32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub big_endian: bool,
    pub version: u32,
    pub generator: u32,
    pub bound: u32,
    pub schema: u32,
}

/// Why some bytes are not a module.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct DecodeError(#[from] Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("the file is empty")]
    Empty,
    #[error("not SPIR-V: it does not start with the magic number 0x07230203")]
    Magic,
    #[error("larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("cut short at word {offset}: {what}")]
    Cut { offset: usize, what: String },
    #[error("damaged at word {0}: an instruction claims a length of 0 words")]
    ZeroLength(usize),
    #[error(
        "it holds more than one module: the second starts at byte {0}; take the first with `head -c {0}`"
    )]
    SecondModule(usize),
    #[error("the id {id} at word {offset} is past the limit of {MAX_ID}")]
    IdTooLarge { id: u32, offset: usize },
}

/// Whether the bytes start as a binary module does.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
}

pub(super) fn decode(bytes: &[u8]) -> Result<(Header, Vec<Inst>), DecodeError> {
    let (mut decoder, mut insts) = (Decoder::default(), Vec::new());
    let header = split(bytes, |offset, opcode, operands| {
        let inst = decoder
            .known(opcode, operands)
            .unwrap_or_else(|| Inst::undecoded(opcode, operands));
        if let Some(Id(id)) = inst.result().filter(|id| id.0 > MAX_ID) {
            return Err(Cause::IdTooLarge { id, offset });
        }
        decoder.remember(&inst);
        insts.push(inst);
        Ok(())
    })?;
    mark_unknown_terminators(&mut insts);
    Ok((header, insts))
}

/// An unknown instruction that is the last of a block must be its terminator.
fn mark_unknown_terminators(insts: &mut [Inst]) {
    let mut is_in_block = false;
    for index in 0..insts.len() {
        let op = insts[index].op();
        if matches!(op, Op::Label | Op::FunctionEnd) {
            if is_in_block && insts[index - 1].is_undecoded() {
                insts[index - 1].set_form(Form::UndecodedTerminator);
            }
            is_in_block = op == Op::Label;
        } else if insts[index].is_terminator() {
            is_in_block = false;
        }
    }
}

/// Refuses what is no whole binary, at a fraction of the cost of decoding it.
pub fn check_whole(bytes: &[u8]) -> Result<(), DecodeError> {
    split(bytes, |_, _, _| Ok(())).map(drop)
}

/// Gives each instruction's offset, opcode and operands to `visit`.
fn split(
    bytes: &[u8],
    mut visit: impl FnMut(usize, u16, &[u32]) -> Result<(), Cause>,
) -> Result<Header, DecodeError> {
    let refusal = match bytes.len() {
        0 => Some(Cause::Empty),
        _ if !is_binary(bytes) => Some(Cause::Magic),
        length => (length > MAX_BYTES).then_some(Cause::TooLarge),
    };
    if let Some(cause) = refusal {
        return Err(cause.into());
    }
    let big_endian = bytes.starts_with(&MAGIC.to_be_bytes());
    let from_bytes = if big_endian {
        u32::from_be_bytes
    } else {
        u32::from_le_bytes
    };
    let (chunks, spare) = bytes.as_chunks();
    let words: Vec<u32> = chunks.iter().copied().map(from_bytes).collect();
    let cut = |what: &str| {
        DecodeError(Cause::Cut {
            offset: words.len(),
            what: what.into(),
        })
    };

    let &[_, version, generator, bound, schema, ..] = words.as_slice() else {
        return Err(cut("the file ends inside the header"));
    };
    let mut open_function = None;
    let mut offset = HEADER_WORDS;
    while let Some(&first) = words.get(offset) {
        let (length, opcode) = ((first >> 16) as usize, first as u16);
        if first == MAGIC {
            return Err(Cause::SecondModule(4 * offset).into());
        }
        if length == 0 {
            return Err(Cause::ZeroLength(offset).into());
        }
        let Some(operands) = words.get(offset + 1..offset + length) else {
            let name = grammar::instruction(opcode.into()).map_or("Unknown", |entry| entry.opname);
            let what = format!(
                "the file ends inside Op{name}, which starts at word {offset} and needs {length} words"
            );
            return Err(cut(&what));
        };
        visit(offset, opcode, operands)?;
        match Op::from_u32(opcode.into()) {
            Some(Op::Function) => open_function = Some(offset),
            Some(Op::FunctionEnd) => open_function = None,
            _ => {}
        }
        offset += length;
    }
    if !spare.is_empty() {
        return Err(cut("the file's size is not a multiple of 4 bytes"));
    }
    if let Some(start) = open_function {
        return Err(cut(&format!(
            "the function that starts at word {start} has no OpFunctionEnd"
        )));
    }
    if words.len() == HEADER_WORDS {
        return Err(cut("no instruction follows the header"));
    }
    Ok(Header {
        big_endian,
        version,
        generator,
        bound,
        schema,
    })
}

/// What earlier instructions tell about the operands of later ones.
#[derive(Default)]
struct Decoder {
    /// Words in a literal, for the integer types and values that need more than one.
    wide: Map<Id, usize>,
    sets: Map<Id, InstructionSet>,
}

enum InstructionSet {
    /// Every operand is an id, whatever the instruction.
    NonSemantic,
    Known(&'static InstructionTable<ExtInstOp>),
}

/// An instruction being read. Each step gives `None` if the words run out.
struct Cursor<'a> {
    rest: &'a [u32],
    ty: Option<Id>,
    result: Option<Id>,
    args: Vec<Word>,
}

impl Cursor<'_> {
    fn next(&mut self) -> Option<u32> {
        self.rest.split_off_first().copied()
    }

    fn take(&mut self, role: impl Fn(u32) -> Word) -> Option<u32> {
        let value = self.next()?;
        self.args.push(role(value));
        Some(value)
    }

    fn take_rest(&mut self, role: impl Fn(u32) -> Word) {
        self.args
            .extend(std::mem::take(&mut self.rest).iter().copied().map(role));
    }
}

fn id(value: u32) -> Word {
    Word::Id(Id(value))
}

impl Decoder {
    fn remember(&mut self, inst: &Inst) {
        let Some(result) = inst.result() else { return };
        if inst.op() == Op::ExtInstImport {
            let name = inst.text();
            if name.starts_with("NonSemantic.") {
                self.sets.insert(result, InstructionSet::NonSemantic);
            } else if let Some(table) = tables::ext_inst_table(&name) {
                self.sets.insert(result, InstructionSet::Known(table));
            }
        }
        let words = match inst.op() {
            Op::TypeInt => inst.width().map(|bits| bits.div_ceil(32) as usize),
            _ => inst.ty().and_then(|ty| self.wide.get(&ty).copied()),
        };
        if let Some(words @ 2..) = words {
            self.wide.insert(result, words);
        }
    }

    fn known(&self, opcode: u16, words: &[u32]) -> Option<Inst> {
        let (form, operands) = match grammar::instruction(opcode.into()) {
            Some(entry) => (Form::Known(entry.opcode), entry.operands),
            None => (Form::Newer, newer::instruction(opcode)?.operands),
        };
        let mut cursor = Cursor {
            rest: words,
            ty: None,
            result: None,
            args: Vec::with_capacity(words.len()),
        };
        self.operands(&mut cursor, operands)?;
        cursor.take_rest(Word::Opaque);
        Some(Inst::of_form(
            form,
            opcode,
            cursor.ty,
            cursor.result,
            cursor.args,
        ))
    }

    fn operands(&self, cursor: &mut Cursor, operands: &[LogicalOperand]) -> Option<()> {
        for LogicalOperand { kind, quantifier } in operands {
            match quantifier {
                OperandQuantifier::One => self.operand(cursor, *kind)?,
                OperandQuantifier::ZeroOrOne if cursor.rest.is_empty() => {}
                OperandQuantifier::ZeroOrOne => self.operand(cursor, *kind)?,
                OperandQuantifier::ZeroOrMore => {
                    while !cursor.rest.is_empty() {
                        self.operand(cursor, *kind)?;
                    }
                }
            }
        }
        Some(())
    }

    fn operand(&self, cursor: &mut Cursor, kind: OperandKind) -> Option<()> {
        use OperandKind::*;
        match kind {
            IdResultType => cursor.ty = Some(Id(cursor.next()?)),
            IdResult => cursor.result = Some(Id(cursor.next()?)),
            IdRef | IdScope | IdMemorySemantics => _ = cursor.take(id)?,
            LiteralInteger | LiteralFloat => _ = cursor.take(Word::Literal)?,
            LiteralString => while !cursor.take(Word::Text)?.to_le_bytes().contains(&0) {},
            LiteralContextDependentNumber => {
                cursor.take(Word::Literal)?;
                cursor.take_rest(Word::Literal);
            }
            PairIdRefIdRef => {
                cursor.take(id)?;
                cursor.take(id)?;
            }
            PairIdRefLiteralInteger => {
                cursor.take(id)?;
                cursor.take(Word::Literal)?;
            }
            PairLiteralIntegerIdRef => {
                let selector = cursor.args.first()?.id()?;
                for _ in 0..self.wide.get(&selector).copied().unwrap_or(1) {
                    cursor.take(Word::Literal)?;
                }
                cursor.take(id)?;
            }
            LiteralExtInstInteger => self.extended(cursor)?,
            LiteralSpecConstantOpInteger => {
                let inner = grammar::instruction(cursor.take(Word::Literal)?);
                match inner
                    .filter(|entry| entry.opcode != Op::SpecConstantOp)
                    .map(|entry| entry.operands)
                {
                    Some([ty, _result, operands @ ..]) if ty.kind == IdResultType => {
                        self.operands(cursor, operands)?
                    }
                    _ => cursor.take_rest(Word::Opaque),
                }
            }
            _ => match grammar::parameters(kind, cursor.take(|value| Word::Enum(kind, value))?) {
                Some(parameters) => self.operands(cursor, &parameters)?,
                None => cursor.take_rest(Word::Opaque),
            },
        }
        Some(())
    }

    /// Reads an extended instruction's number and all of its operands, which need not be ids.
    fn extended(&self, cursor: &mut Cursor) -> Option<()> {
        let set = cursor.args.first()?.id()?;
        let number = cursor.take(Word::Literal)?;
        match self.sets.get(&set) {
            Some(InstructionSet::NonSemantic) => cursor.take_rest(id),
            Some(InstructionSet::Known(table)) => {
                let entry = table.lookup_opcode(number);
                self.operands(cursor, entry.map_or(&[], |entry| entry.operands))?;
            }
            None => {}
        }
        cursor.take_rest(Word::Opaque);
        Some(())
    }
}
