//! Scalar replacement of aggregates: Function and Private structs and arrays.

use spirv::{Capability, Decoration, Op};

use super::split::Split;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst};

/// The most variables that one is split into.
const MAX_ELEMENTS: usize = 128;

pub fn sites(facts: &Facts) -> Vec<&Inst> {
    let can_split =
        |inst: &&Inst| inst.is_variable() && inst.is_local() && plan(facts, inst).is_some();
    facts.insts().iter().filter(can_split).collect()
}

fn plan<'a>(facts: &'a Facts, variable: &'a Inst) -> Option<Split<'a>> {
    let split = Split::of(facts, variable)?;
    if facts.has_capability(Capability::Addresses) && may_be_stepped_through(facts, split.id) {
        return None;
    }
    let has_parts = |value| {
        facts.def(value).is_some_and(|def| {
            def.is_construction() || matches!(def.op(), Op::ConstantNull | Op::Undef)
        })
    };
    let is_small = split.length as usize <= MAX_ELEMENTS
        || (!split.is_used_whole() && split.used().len() <= MAX_ELEMENTS);
    (is_small && variable.initializer().is_none_or(has_parts)).then_some(split)
}

/// With physical addressing, code that gets hold of one element's address can reach the others.
fn may_be_stepped_through(facts: &Facts, variable: Id) -> bool {
    let mut pointers = vec![variable];
    while let Some(pointer) = pointers.pop() {
        for user in facts.real_users(pointer) {
            let is_later = facts.position(user.name()) > facts.def_position(pointer);
            match user.op() {
                Op::AccessChain | Op::InBoundsAccessChain if is_later => {
                    pointers.extend(user.result())
                }
                Op::Load => {}
                Op::Store if user.stored_value() != Some(pointer) => {}
                _ => return true,
            }
        }
    }
    false
}

pub fn rewrite(editor: &mut Editor, variable: &Inst) {
    use Decoration::*;
    let facts = editor.facts;
    let Some(split) = plan(facts, variable) else {
        return;
    };
    split.apply(editor, |editor, index, id| {
        // The others describe the layout of the whole.
        let applies = |inst: &Inst| {
            matches!(
                inst.decoration(),
                Some(
                    RelaxedPrecision
                        | Restrict
                        | Aliased
                        | RestrictPointer
                        | AliasedPointer
                        | NonWritable
                        | Volatile
                        | UserSemantic
                        | UserTypeGOOGLE
                )
            )
        };
        let mut seen = Vec::new();
        for decoration in split.decorations(index, id).filter(applies) {
            let is_allowed = decoration.decoration() != Some(NonWritable)
                || facts.is_decorated(split.id, NonWritable);
            if is_allowed && !seen.contains(&decoration.decoration()) {
                seen.push(decoration.decoration());
                editor.declare(decoration);
            }
        }
        let initializer = facts.def(variable.initializer()?)?;
        match initializer.op() {
            Op::ConstantNull => editor.globals.zero(split.ty.part_type(index)?),
            _ => initializer.arg_ids().nth(index as usize),
        }
    });
}
