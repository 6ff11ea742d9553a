//! Plain numbers in place of odd ones. A reader takes 8092.613 for a part of the bug, and its
//! author may take it for a secret.

use spirv::Op;

use super::Pass;
use crate::analysis::{Facts, Freedom};
use crate::edit::Editor;
use crate::ir::Inst;
use crate::opt::Constant;

/// `merge-constants` offers 0. A compiler folds much of what it does with 1, so 2 is offered too.
const PLAIN: [i8; 2] = [1, 2];

pub struct SimplifyNumbers;

impl Pass for SimplifyNumbers {
    type Choice = Constant;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Constant)> {
        // An odd index is above the plain ones, so they are in range if it is.
        let is_free = |inst: &&Inst| {
            inst.result()
                .is_some_and(|id| facts.freedom(id) > Freedom::None)
        };
        let odd: Vec<&Inst> = facts
            .globals()
            .filter(|inst| facts.is_odd_number(inst))
            .filter(is_free)
            .collect();
        let mut edits = Vec::new();
        for number in PLAIN {
            for &inst in &odd {
                let plain = inst.ty().and_then(|ty| Constant::number(facts, ty, number));
                edits.extend(plain.map(|plain| (inst, plain)));
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, plain: &Constant) {
        if editor.is_taken(site) {
            return;
        }
        if let (Op::SpecConstant, &Constant::Scalar(bits)) = (site.op(), plain) {
            editor.set(site, site.with_constant_bits(bits));
        } else if let Some(value) = site.ty().and_then(|ty| plain.declare(editor, ty)) {
            editor.replace_value(site, value);
        }
    }
}
