//! The features of a module: the facts about it that a test may need to stay true.
//!
//! A bug needs a *kind* of instruction more often than one instruction, and needs it to get some
//! way into the compiler. So the one `OpIAdd` of a module has up to six features:
//!
//! | Class | It holds while | A bug that needs it is in |
//! |---|---|---|
//! | `Operation` | Some `OpIAdd` is there | The front end |
//! | `LiveOperation` | An effect depends on one | What follows dead-code elimination |
//! | `UnfoldedOperation` | And its operands are not all constants | What follows constant folding |
//! | `OpaqueOperation` | Nor are they all constants and undefs | A back end |
//! | `Instruction` | This very instruction is there | |
//! | `UnfoldedInstruction` | And it is live and unfolded | |

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use spirv::Op;

use crate::analysis::{Facts, live_instructions};
use crate::ir::{Inst, Set, Word};

/// A module with more instructions has only the features that say which kinds it holds. The others
/// would cost as much time as a candidate, and the first cuts have little use for them.
const MAX_DETAILED: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// A kind of instruction outside functions, such as `OpCapability Float16`.
    Declaration,
    /// A kind of instruction that any code has, such as `OpLoad` or `OpBranch`.
    Plumbing,
    Operation,
    LiveOperation,
    UnfoldedOperation,
    OpaqueOperation,
    Instruction,
    UnfoldedInstruction,
    /// One edit of the pass with this index has not been made. It stands for all that the edit
    /// changes and no other feature shows.
    Unedited(u8),
}

impl Class {
    pub fn is_about_operations(self) -> bool {
        (Self::Operation..=Self::OpaqueOperation).contains(&self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Feature {
    pub class: Class,
    /// Two features that share this by chance only misjudge a candidate's chance.
    key: u64,
}

impl Feature {
    pub fn new(class: Class, what: impl Hash) -> Self {
        let key = FxBuildHasher.hash_one(what);
        Self { class, key }
    }

    /// That the module has an instruction of this one's kind.
    pub(super) fn kind_of(facts: &Facts, inst: &Inst) -> Self {
        Self::kind(inst, facts.function_of(inst).is_some())
    }

    /// That the module has this instruction.
    pub(super) fn presence_of(inst: &Inst) -> Self {
        Self::new(Class::Instruction, (inst.name(), inst.opcode()))
    }

    /// That the module does not have this feature.
    pub(super) fn absence(self) -> Self {
        let key = !self.key;
        Self { key, ..self }
    }

    /// The feature of a case that this one of a module is.
    pub(super) fn in_module(self, index: usize) -> Self {
        let key = self.key ^ index as u64;
        Self { key, ..self }
    }

    /// A kind is an opcode. Outside functions it includes the enumerants, the width, and the name
    /// of an extension.
    fn kind(inst: &Inst, is_in_function: bool) -> Self {
        let class = match is_in_function {
            false => Class::Declaration,
            true if is_plumbing(inst) => Class::Plumbing,
            true => Class::Operation,
        };
        let detail = inst.extended().map(|(_, number)| number).or(inst.width());
        let mut kind = Self::new(class, (inst.opcode(), detail));
        for word in inst.args() {
            let is_telling = match word {
                Word::Enum(..) => !is_in_function,
                Word::Text(_) => matches!(inst.op(), Op::Extension | Op::ExtInstImport),
                _ => false,
            };
            if is_telling {
                kind = Self::new(class, (kind.key, word.value()));
            }
        }
        kind
    }
}

fn is_plumbing(inst: &Inst) -> bool {
    use Op::*;
    let shapes_code = matches!(
        inst.op(),
        Function
            | FunctionParameter
            | FunctionEnd
            | Label
            | Branch
            | BranchConditional
            | Unreachable
    );
    let moves_values = matches!(
        inst.op(),
        FunctionCall | Variable | Load | Store | AccessChain | CopyObject | Undef
    );
    shapes_code || moves_values || inst.is_return() || inst.is_line()
}

/// How much a compiler knows about a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Knowledge {
    Constant,
    /// It is computed from undefs, which some compilers fold.
    Undefined,
    Opaque,
}

/// Sorted.
pub(super) fn features(facts: &Facts) -> Vec<Feature> {
    let mut features = Set::default();
    features.extend(facts.globals().map(|inst| Feature::kind(inst, false)));
    // Most of a large module's instructions are of a kind that it has had already.
    let mut has_opcode = vec![false; usize::from(u8::MAX) + 1];
    for function in facts.functions() {
        for inst in facts.body(function) {
            let seen = has_opcode.get_mut(usize::from(inst.opcode()));
            if !seen.is_some_and(|seen| std::mem::replace(seen, !inst.is_ext_inst())) {
                features.insert(Feature::kind(inst, true));
            }
        }
    }
    let mut features = Vec::from_iter(features);
    if facts.insts().len() <= MAX_DETAILED {
        add_details(facts, &mut features);
    }
    features.sort_unstable();
    features.dedup();
    features
}

fn add_details(facts: &Facts, features: &mut Vec<Feature>) {
    let is_live = live_instructions(facts, |_| false);
    let mut knowledge = vec![Knowledge::Constant; is_live.len()];
    for (at, inst) in facts.insts().iter().enumerate() {
        if inst.is_preamble() || inst.is_line() || facts.is_debug_info(inst) {
            continue;
        }
        let operands = inst.arg_ids().filter_map(|id| facts.def_position(id));
        let is_in_function = facts.function_at(at).is_some();
        knowledge[at] = match inst.op() {
            Op::Undef => Knowledge::Undefined,
            Op::Variable | Op::Load | Op::FunctionCall | Op::Phi => Knowledge::Opaque,
            _ if !is_in_function || inst.op() == Op::Label => Knowledge::Constant,
            _ => operands
                .map(|at| knowledge[at])
                .max()
                .unwrap_or(Knowledge::Opaque),
        };
        if matches!(inst.op(), Op::Label | Op::FunctionEnd) {
            continue;
        }
        let presence = Feature::presence_of(inst);
        features.push(presence);
        if !is_in_function || !is_live[at] {
            continue;
        }
        let mut add = |class, of: Feature| features.push(Feature { class, ..of });
        if knowledge[at] > Knowledge::Constant {
            add(Class::UnfoldedInstruction, presence);
        }
        let kind = Feature::kind(inst, true);
        if kind.class == Class::Operation {
            add(Class::LiveOperation, kind);
            if knowledge[at] > Knowledge::Constant {
                add(Class::UnfoldedOperation, kind);
            }
            if knowledge[at] == Knowledge::Opaque {
                add(Class::OpaqueOperation, kind);
            }
        }
    }
}
