//! Where a vector meets a scalar or a vector of another width, an extract, a shuffle or the like
//! joins them. If the code on one side treats all components alike, it can take the width of the
//! other side, and the joint goes.
//!
//! ```text
//! a: vec4  = Sample(image, undef)                       a: vec4 = Sample(image, undef)
//! x: float = Extract(a, 0)          widen-values        b: vec4 = Sin(a)
//! b: float = Sin(x)                -------------->      out = b
//! out = b
//! ```

use spirv::{Decoration, Op, StorageClass};

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst};

/// How many instructions may change their width in one edit.
const MAX_SIDE: usize = 32;

#[derive(PartialEq)]
pub enum Resize {
    Widen,
    Narrow,
}

#[derive(Hash)]
pub struct Side {
    /// The joint's operand, which takes its place.
    operand: Id,
    /// The value next to the joint on the side that changes: that operand, or the joint's result.
    start: Id,
    width: u32,
}

/// The component type of a number, a boolean or a short vector of them, and how many there are.
fn shape(facts: &Facts, ty: Id) -> Option<(Id, u32)> {
    let def = facts.def(ty)?;
    match def.op() {
        Op::TypeBool | Op::TypeInt | Op::TypeFloat => Some((ty, 1)),
        Op::TypeVector if def.component_count()? <= 4 => {
            def.element_type().zip(def.component_count())
        }
        _ => None,
    }
}

fn shape_of(facts: &Facts, value: Id) -> Option<(Id, u32)> {
    shape(facts, facts.type_of(value)?)
}

impl Pass for Resize {
    type Choice = Side;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Side)> {
        let mut edits = Vec::new();
        for joint in facts.code().filter(|inst| facts.is_in_short_function(inst)) {
            let mut computed = joint.arg_ids().filter(|&id| facts.is_code(id));
            let (Some(result), Some(operand)) = (joint.result(), computed.next()) else {
                continue;
            };
            let (Some((scalar, after)), Some((other, before))) =
                (shape_of(facts, result), shape_of(facts, operand))
            else {
                continue;
            };
            if scalar != other || after == before || joint.callee().is_some() {
                continue;
            }
            for (start, old, width) in [(operand, before, after), (result, after, before)] {
                if (width > old) == (*self == Self::Widen) && side(facts, joint, start).is_some() {
                    let side = Side {
                        operand,
                        start,
                        width,
                    };
                    edits.push((joint, side));
                }
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, joint: &Inst, choice: &Side) {
        let facts = editor.facts;
        let Some(insts) = side(facts, joint, choice.start) else {
            return;
        };
        // The other side must keep its width.
        let neighbours = facts.def(choice.operand).into_iter();
        let neighbours = Vec::from_iter(neighbours.chain([joint]).chain(facts.users_of(joint)));
        if editor.is_any_taken(&insts) || editor.is_any_taken(&neighbours) {
            return;
        }
        for inst in insts {
            resize(editor, inst, choice.width);
        }
        for inst in neighbours {
            editor.mark_taken(inst);
        }
        editor.replace_value(joint, choice.operand);
    }
}

/// All that is connected with `start` other than through the joint, if it could have any width.
fn side<'a>(facts: &'a Facts, joint: &'a Inst, start: Id) -> Option<Vec<&'a Inst>> {
    let (_, width) = shape_of(facts, start)?;
    let mut found: Vec<&Inst> = Vec::new();
    let mut pending = Vec::from_iter(facts.users(start).chain(facts.def(start)));
    while let Some(inst) = pending.pop() {
        let is_known = |other: &&Inst| other.name() == inst.name();
        if is_known(&joint) || found.iter().any(is_known) {
            continue;
        }
        if found.len() == MAX_SIDE || !takes_any_width(facts, inst, width) {
            return None;
        }
        found.push(inst);
        let operands = inst.arg_ids().filter_map(|id| facts.def(id));
        pending.extend(operands.filter(|def| def.ty().is_some() && !def.is_constant_or_undef()));
        pending.extend(facts.users_of(inst));
    }
    Some(found)
}

fn takes_any_width(facts: &Facts, inst: &Inst, width: u32) -> bool {
    let has_width = |id: Id| match shape_of(facts, id) {
        Some((_, count)) => {
            count == width && facts.type_of(id).is_some_and(|ty| facts.allows_undef(ty))
        }
        None => facts.type_of(id).is_none(),
    };
    match inst.op() {
        Op::Variable => is_plain_variable(facts, inst),
        // Their pointer is connected, and so has to be such a variable.
        Op::Load | Op::Store => inst.optional_operands().is_none(),
        op => {
            (op == Op::Phi || facts.is_componentwise(inst))
                && inst.scopes().next().is_none()
                && inst
                    .result()
                    .into_iter()
                    .chain(inst.arg_ids())
                    .all(has_width)
        }
    }
}

/// A variable with no layout, that has at most a location to itself.
fn is_plain_variable(facts: &Facts, variable: &Inst) -> bool {
    use StorageClass::*;
    let marks = variable.result().into_iter();
    let mut marks = marks
        .flat_map(|id| facts.decorations(id))
        .map(Inst::decoration);
    let ty = facts.variable_type(variable);
    matches!(
        variable.storage_class(),
        Some(Input | Output | Workgroup | Private | Function)
    ) && variable.initializer().is_none()
        && ty.is_some_and(|ty| facts.takes_one_location(ty))
        && marks.all(|mark| matches!(mark, Some(Decoration::Location | Decoration::Flat)))
}

fn resize(editor: &mut Editor, inst: &Inst, width: u32) {
    let facts = editor.facts;
    let resized = |editor: &mut Editor, ty: Id| {
        let (scalar, _) = shape(facts, ty)?;
        editor.globals.early(scalar);
        Some(match width {
            1 => scalar,
            _ => editor.globals.vector_type(scalar, width),
        })
    };
    let ty = match inst.storage_class() {
        Some(class) => {
            let pointee = facts.variable_type(inst).and_then(|ty| resized(editor, ty));
            pointee.map(|pointee| editor.globals.pointer_type(class, pointee))
        }
        None => inst.ty().and_then(|ty| resized(editor, ty)),
    };
    let mut new = ty.map_or(inst.clone(), |ty| inst.with_type(ty));
    for id in inst.arg_ids() {
        if let Some(constant) = facts.def(id).filter(|def| def.is_constant_or_undef())
            && let Some(ty) = constant.ty().and_then(|ty| resized(editor, ty))
        {
            new = new.with_id_replaced(id, editor.globals.undef(ty));
        }
    }
    editor.set(inst, new);
}
