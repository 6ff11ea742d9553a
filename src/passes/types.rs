//! Fewer and simpler types. The editor changes variables and users along with them.

use spirv::{Decoration, Op, StorageClass};

use super::Pass;
use crate::analysis::{Facts, Usage};
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map, Word};

/// Arrays, matrices, vectors and one-member structs that can give way to their element, outer first.
pub fn wrappers(facts: &Facts) -> Vec<&Inst> {
    let can_unwrap = |ty: &&Inst| {
        let Some(id) = ty.result().filter(|&id| facts.usage(id) < Usage::Fixed) else {
            return false;
        };
        match ty.op() {
            Op::TypeVector | Op::TypeArray | Op::TypeRuntimeArray => true,
            Op::TypeMatrix => !facts
                .users(id)
                .filter_map(Inst::result)
                .any(|outer| facts.is_decorated(outer, Decoration::RowMajor)),
            // What describes the member, other than its offset, would be lost.
            Op::TypeStruct => {
                use Decoration::{Offset, RelaxedPrecision};
                let is_plain = |inst: &Inst| {
                    matches!(inst.decoration(), None | Some(Offset | RelaxedPrecision))
                };
                ty.member_count() == 1 && facts.annotations(id).iter().all(is_plain)
            }
            _ => false,
        }
    };
    let mut types: Vec<&Inst> = facts.globals().filter(can_unwrap).collect();
    types.reverse();
    types
}

pub fn unwrap(editor: &mut Editor, ty: &Inst) {
    editor.unwrap_type(ty);
}

/// Replaces a type by a simpler one, or by one that the module has anyway.
pub struct MergeTypes;

#[derive(Clone, Copy, Hash)]
pub enum Simpler {
    Existing(Id),
    Unsigned,
    Float,
    /// The 32-bit type of its kind.
    Word,
    Sampler,
}

impl Pass for MergeTypes {
    type Choice = Simpler;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Simpler)> {
        let scalars = Vec::from_iter(facts.globals().filter(|ty| ty.width() == Some(32)));
        let inputs = facts.variables_in(StorageClass::Input);
        let in_inputs = facts.parts_of(inputs.filter_map(Inst::result));
        let has_layout = |inst: &&Inst| {
            matches!(
                inst.decoration(),
                Some(Decoration::Offset | Decoration::ArrayStride | Decoration::Component)
            )
        };
        // Each access through a physical pointer states an alignment.
        let physical = facts
            .globals()
            .filter(|inst| inst.storage_class() == Some(StorageClass::PhysicalStorageBuffer));
        let decorated = facts.globals().filter(has_layout).filter_map(Inst::subject);
        let laid_out = facts.parts_of(decorated.chain(physical.filter_map(Inst::result)));
        let mut first_with = Map::default();
        let mut edits = Vec::new();
        for (ty, id) in facts.global_definitions().filter(|(ty, _)| ty.is_type()) {
            let usage = facts.usage(id);
            let decorations: Vec<&[Word]> = facts
                .annotations(id)
                .iter()
                .filter(|inst| inst.op() != Op::Name && inst.op() != Op::MemberName)
                .map(Inst::description)
                .collect();
            let first = *first_with
                .entry((ty.op(), ty.args(), decorations))
                .or_insert(id);
            if first != id && usage < Usage::Fixed {
                edits.push((ty, Simpler::Existing(first)));
            }
            if usage == Usage::Moved && ty.width() >= Some(32) {
                // Only floats may be interpolated.
                let fits = |other: &&&Inst| {
                    other.result() != Some(id)
                        && (other.op() == Op::TypeFloat || !in_inputs.contains(&id))
                };
                let first = scalars.iter().filter(fits).find_map(|other| other.result());
                edits.extend(first.map(|other| (ty, Simpler::Existing(other))));
            }
            // A float takes one word less to declare.
            if usage == Usage::Moved
                && ty.op() == Op::TypeInt
                && ty.width() == Some(32)
                && scalars.len() == 1
            {
                edits.push((ty, Simpler::Float));
            }
            // A wider type would not fit an explicit layout.
            let can_be_word = |ty: &Inst| {
                ty.result().is_some_and(|id| {
                    facts.usage(id) < Usage::Fixed
                        && (ty.width() == Some(64) || !laid_out.contains(&id))
                })
            };
            if matches!(ty.width(), Some(8 | 16 | 64)) && of_either_sign(facts, ty).all(can_be_word)
            {
                edits.push((ty, Simpler::Word));
            }
            if ty.is_signed()
                && facts.users(id).all(|user| user.op() != Op::TypeImage)
                && scalars.iter().any(|other| {
                    other.op() == Op::TypeInt && other.width() == ty.width() && !other.is_signed()
                })
            {
                edits.push((ty, Simpler::Unsigned));
            }
            if usage == Usage::Moved
                && matches!(ty.op(), Op::TypeImage | Op::TypeSampledImage)
                && facts.has_capability(spirv::Capability::Shader)
            {
                edits.push((ty, Simpler::Sampler));
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, ty: &Inst, simpler: &Simpler) {
        let by = match *simpler {
            _ if editor.is_taken(ty) => None,
            Simpler::Existing(id) => Some(editor.globals.early(id)),
            Simpler::Unsigned | Simpler::Word if ty.op() == Op::TypeInt => {
                Some(editor.globals.unsigned_type())
            }
            Simpler::Unsigned | Simpler::Word | Simpler::Float => {
                Some(editor.globals.float_type(32))
            }
            Simpler::Sampler => Some(editor.globals.sampler_type()),
        };
        if let Some(by) = by.and_then(|by| editor.rely_on(by)) {
            match simpler {
                Simpler::Word => {
                    of_either_sign(editor.facts, ty).for_each(|ty| editor.replace_type(ty, by))
                }
                _ => editor.replace_type(ty, by),
            }
        }
    }
}

/// A number type and its twin of the other signedness, which one instruction can mix.
fn of_either_sign<'a>(facts: &'a Facts, ty: &'a Inst) -> impl Iterator<Item = &'a Inst> {
    facts
        .globals_of(ty.op())
        .filter(|other| other.width() == ty.width())
}

/// Arrays that can have one element: those that are never built or indexed by a constant above 0.
pub fn long_arrays(facts: &Facts) -> Vec<&Inst> {
    let least_lengths = facts.least_lengths();
    let can_shrink = |id: Id| {
        facts.usage(id) < Usage::Fixed && least_lengths.get(&id).is_none_or(|&least| least <= 1)
    };
    facts
        .globals_of(Op::TypeArray)
        .filter(|ty| facts.length(ty) != Some(1) && ty.result().is_some_and(can_shrink))
        .collect()
}

pub fn shrink_array(editor: &mut Editor, ty: &Inst) {
    if let Some(length) = ty.length_id()
        && let Some(int) = editor.facts.type_of(length)
    {
        let one = editor.globals.number(int, 1);
        editor.set(ty, ty.with_length(one));
    }
}
