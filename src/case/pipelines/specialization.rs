//! Takes specialization values out of the stages: to their defaults, or into the module.

use spirv::Op;

use super::draft::{Changes, Draft};
use crate::analysis::Facts;
use crate::archive::{Key, Members, Objects, Stage, specialization_info};
use crate::edit::{Cascade, Editor};
use crate::ir::Word;

/// Lets a constant have the module's default.
pub(super) fn remove(objects: &Objects, changes: &mut Changes) {
    for (module, id, _) in values(objects) {
        changes.add((module, id), move |draft| unset(draft, module, id));
    }
}

/// Makes the value the module's default. The module's passes can then freeze and fold it.
pub(super) fn bake(objects: &Objects, changes: &mut Changes) {
    for (module, id, bytes) in values(objects) {
        changes.add((module, id), move |draft| {
            unset(draft, module, id);
            draft.defaults.push((module, id, bytes.clone()));
        });
    }
}

/// Each value that a stage sets: its module, its id, and its bytes.
fn values(objects: &Objects) -> Vec<(Key, u32, Vec<u8>)> {
    let mut values = Vec::new();
    for stage in objects.pipelines().flat_map(|pipeline| pipeline.stages()) {
        if let Some((module, own)) = stage.module().zip(stage.specialization()) {
            values.extend(own.into_iter().map(|(id, bytes)| (module, id, bytes)));
        }
    }
    values
}

fn unset(draft: &mut Draft, module: Key, id: u32) {
    for object in draft.objects.stages_mut() {
        let stage = Stage { object };
        if stage.module() == Some(module)
            && let Some(mut values) = stage.specialization()
        {
            values.retain(|&(other, _)| other != id);
            if values.is_empty() {
                object.remove("specializationInfo");
            } else {
                object.set("specializationInfo", specialization_info(&values));
            }
        }
    }
}

/// The module with another default for the constants that have this id.
pub(super) fn with_default(facts: &Facts, id: u32, bytes: &[u8]) -> Facts {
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
