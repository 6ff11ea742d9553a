//! Cuts inside debug information, for a failure that needs some of it. Deleting a debug instruction
//! deletes all that refer to it, so one that has to stay holds on to its type, its scopes and their
//! names. These edits let go of those.

use spirv::Op;

use super::Pass;
use crate::analysis::{DebugOp, Facts};
use crate::edit::Editor;
use crate::ir::{Id, Inst};

pub struct TrimDebugInfo;

#[derive(Hash)]
pub enum Trim {
    /// Keeps so many operands. The others are optional, such as members and parameters.
    Operands(usize),
    /// A simpler type, an outer scope, or another source or string.
    By(Id),
    EmptyString,
    /// A line, column, size or set of flags.
    Zero,
}

impl Pass for TrimDebugInfo {
    type Choice = Trim;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Trim)> {
        if !facts.globals().any(|inst| facts.is_debug_info(inst)) {
            return Vec::new();
        }
        let mut edits = Vec::new();
        for inst in facts.insts() {
            edits.extend(required_operands(facts, inst).map(|count| (inst, Trim::Operands(count))));
        }
        let first_of = |kind| {
            facts
                .globals()
                .find(|inst| facts.debug_op(inst) == Some(kind))
        };
        let basic = first_of(DebugOp::DebugTypeBasic);
        let source = first_of(DebugOp::DebugSource);
        // The validator compares lines and columns with the text.
        let has_text = facts
            .globals()
            .any(|inst| source_text(facts, inst).is_some());
        let mut short_string = None;
        for inst in facts.globals() {
            let Some(id) = inst.result().filter(|&id| facts.users(id).len() > 0) else {
                continue;
            };
            let earlier = |other: Option<&Inst>| {
                other?
                    .result()
                    .filter(|&other| facts.def_position(other) < facts.def_position(id))
            };
            let trim = match (inst.op(), facts.debug_op(inst)) {
                (Op::String, _) if is_mere_name(facts, id) => {
                    if inst.text().len() >= 4 {
                        Some(Trim::EmptyString)
                    } else if short_string.is_none() {
                        short_string = Some(id);
                        None
                    } else {
                        short_string.map(Trim::By)
                    }
                }
                (Op::Constant, _)
                    if !has_text && facts.integer(id) > Some(0) && is_mere_number(facts, id) =>
                {
                    Some(Trim::Zero)
                }
                (_, Some(DebugOp::DebugSource)) if !has_text => earlier(source).map(Trim::By),
                (_, Some(DebugOp::DebugLexicalBlock | DebugOp::DebugFunction))
                    if is_mere_scope(facts, id) =>
                {
                    parent(facts, inst).map(Trim::By)
                }
                (_, Some(kind)) if is_data_type(kind) && can_be_basic(facts, id) => {
                    earlier(basic).map(Trim::By)
                }
                _ => None,
            };
            edits.extend(trim.map(|trim| (inst, trim)));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, trim: &Trim) {
        match *trim {
            Trim::Operands(count) => {
                if let Some(bare) = site.with_extended_operands_cut(count) {
                    editor.set(site, bare);
                }
            }
            Trim::By(other) => editor.replace_value(site, other),
            Trim::EmptyString => editor.set(site, site.with_text("")),
            Trim::Zero => {
                if let Some(ty) = site.ty() {
                    let zero = editor.globals.number(ty, 0);
                    editor.replace_value(site, zero);
                }
            }
        }
    }
}

/// How many operands an instruction of any debug set must have, if it has more.
fn required_operands(facts: &Facts, inst: &Inst) -> Option<usize> {
    use rspirv::grammar::{OperandQuantifier, ext_inst_table};
    // Embedded source has a pass of its own.
    if facts.debug_op(inst)? == DebugOp::DebugSource || inst.is_opaque() {
        return None;
    }
    let number = inst.extended()?.1;
    let entry = ext_inst_table(facts.set_name(inst)?)?.lookup_opcode(number)?;
    let stated = entry
        .operands
        .iter()
        .filter(|operand| operand.quantifier == OperandQuantifier::One);
    // These have the same numbers in every set, and need one entry of their lists.
    let needs_entry = [DebugOp::DebugTypeArray, DebugOp::DebugTypeTemplate]
        .map(|kind| kind as u32)
        .contains(&number);
    let count = stated.count() + usize::from(needs_entry);
    inst.with_extended_operands_cut(count).map(|_| count)
}

fn source_text(facts: &Facts, inst: &Inst) -> Option<Id> {
    inst.debug_source_text(facts.debug_op(inst)?)
}

fn parent(facts: &Facts, inst: &Inst) -> Option<Id> {
    inst.debug_parent(facts.debug_op(inst)?)
}

fn is_used_only_by(facts: &Facts, id: Id, kinds: &[DebugOp]) -> bool {
    let mut user_kinds = facts.users(id).map(|user| facts.debug_op(user));
    user_kinds.all(|kind| kind.is_some_and(|kind| kinds.contains(&kind)))
}

fn is_mere_name(facts: &Facts, string: Id) -> bool {
    let names = |user: &Inst| {
        facts
            .debug_op(user)
            .is_some_and(|kind| kind != DebugOp::DebugSourceContinued)
            && source_text(facts, user) != Some(string)
    };
    facts.users(string).all(names)
}

/// Whether no rule bounds the constant, as one does a vector's size or the end of a line.
fn is_mere_number(facts: &Facts, constant: Id) -> bool {
    use DebugOp::*;
    let kinds = [
        DebugCompilationUnit,
        DebugTypeBasic,
        DebugTypeFunction,
        DebugTypeComposite,
        DebugTypeMember,
        DebugTypedef,
        DebugGlobalVariable,
        DebugLocalVariable,
        DebugFunction,
        DebugLexicalBlock,
        DebugInlinedAt,
    ];
    is_used_only_by(facts, constant, &kinds)
}

fn is_mere_scope(facts: &Facts, scope: Id) -> bool {
    use DebugOp::*;
    let kinds = [
        DebugLocalVariable,
        DebugLexicalBlock,
        DebugScope,
        DebugInlinedAt,
    ];
    is_used_only_by(facts, scope, &kinds)
}

fn is_data_type(kind: DebugOp) -> bool {
    use DebugOp::*;
    matches!(
        kind,
        DebugTypeBasic
            | DebugTypePointer
            | DebugTypeQualifier
            | DebugTypeArray
            | DebugTypeVector
            | DebugTypeMatrix
            | DebugTypedef
            | DebugTypeEnum
            | DebugTypeComposite
            | DebugTypeTemplate
    )
}

fn can_be_basic(facts: &Facts, ty: Id) -> bool {
    use DebugOp::*;
    let kinds = [
        DebugLocalVariable,
        DebugGlobalVariable,
        DebugTypeMember,
        DebugTypeFunction,
        DebugTypeArray,
        DebugTypePointer,
    ];
    is_used_only_by(facts, ty, &kinds)
        && facts.users(ty).all(|user| parent(facts, user) != Some(ty))
}
