//! Makes a specialization value a module's own.

use spirv::Op;

use crate::analysis::Facts;
use crate::edit::{Cascade, Editor};
use crate::ir::Word;

/// The module with another default for the constants that have this id.
pub fn with_default(facts: &Facts, id: u32, bytes: &[u8]) -> Facts {
    let mut editor = Editor::new(facts);
    for (_, constant) in facts
        .specialization_constants()
        .filter(|&(own, _)| own == id)
    {
        let new = match constant.op() {
            Op::SpecConstant => {
                let ty = constant.ty().and_then(|ty| facts.def(ty));
                let is_signed = ty.is_some_and(|ty| ty.op() == Op::TypeInt && ty.is_signed());
                constant.with_args(literal(bytes, is_signed, constant.args().len()))
            }
            _ if bytes.iter().all(|&byte| byte == 0) => constant.with_op(Op::SpecConstantFalse),
            _ => constant.with_op(Op::SpecConstantTrue),
        };
        editor.set(constant, new);
    }
    Facts::new(editor.finish(Cascade::Nothing, None), facts.rules)
}

/// A number that is narrower than a word is extended by its sign.
fn literal(bytes: &[u8], is_signed: bool, words: usize) -> Vec<Word> {
    let is_negative = is_signed && bytes.last().is_some_and(|&top| top >= 0x80);
    let mut bytes = bytes.to_vec();
    bytes.resize(4 * words, if is_negative { 0xff } else { 0 });
    let words = bytes.as_chunks().0.iter();
    Vec::from_iter(words.map(|&word| Word::Literal(u32::from_le_bytes(word))))
}
