//! Many bugs need a number to be large enough: an array's length, a workgroup's size, a loop's
//! bound. A number is offered the round numbers below it, the roundest first. The search remembers
//! those that have failed, and so this is a bisection. With a test that needs 19:
//!
//! ```text
//! 40: 1 fails, 32 passes      32: 16 fails, 24 passes      24: 20 passes      20: 18 fails, 19 passes
//! ```

use spirv::{ExecutionMode, Op};

use super::Pass;
use crate::analysis::{Facts, Freedom, Usage};
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map, Word};

/// A larger constant is most likely a mask or a hash, of which each bit would cost a run.
const MAX_NUMBER: u32 = 1 << 20;

pub struct ShrinkNumbers;

impl Pass for ShrinkNumbers {
    /// Which of the instruction's operands, and its new value.
    type Choice = (usize, u32);

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, (usize, u32))> {
        let least_lengths = facts.least_lengths();
        let mut edits = Vec::new();
        for inst in facts.globals() {
            let mut offer = |place: usize, least: u32| {
                let numbers = round_numbers(least, inst.args()[place].value());
                edits.extend(numbers.into_iter().map(|number| (inst, (place, number))));
            };
            if let Some(least) = least_value(facts, inst, &least_lengths) {
                offer(0, least);
            }
            if inst.execution_mode() == Some(ExecutionMode::LocalSize)
                && inst
                    .subject()
                    .is_some_and(|it| !facts.has_derivative_groups(it))
            {
                let end = inst.args().len();
                for place in end - inst.mode_parameters().len()..end {
                    offer(place, 1);
                }
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &(place, number): &(usize, u32)) {
        editor.update(site, |inst| {
            let lowest = number.min(inst.args()[place].value());
            inst.with_arg(place, Word::Literal(lowest))
        });
    }
}

/// For each power of two, the last multiple of it below `value`. They ascend from `least`.
fn round_numbers(least: u32, value: u32) -> Vec<u32> {
    if value <= least || value > MAX_NUMBER {
        return Vec::new();
    }
    let powers = (0..=MAX_NUMBER.ilog2()).rev();
    let mut numbers = Vec::from_iter(powers.map(|bits| least.max((value - 1) >> bits << bits)));
    numbers.dedup();
    numbers
}

/// For an integer constant that is a length or makes a reader wonder: how low its users let it go.
fn least_value(facts: &Facts, inst: &Inst, least_lengths: &Map<Id, u32>) -> Option<u32> {
    let (id, ty) = (inst.result()?, facts.result_type(inst)?);
    if inst.op() != Op::Constant || ty.op() != Op::TypeInt || ty.width() != Some(32) {
        return None;
    }
    inst.constant_bits()?;
    let mut least = 1;
    let mut is_length = false;
    for user in facts.users(id) {
        if user.op() == Op::TypeArray {
            let array = user.result().filter(|&it| facts.usage(it) < Usage::Fixed)?;
            least = least.max(least_lengths.get(&array).copied().unwrap_or(1));
            is_length = true;
        } else if facts.function_of(user).is_none() || facts.freedom_in(user, id) == Freedom::None {
            return None;
        }
    }
    (is_length || facts.is_odd_number(inst)).then_some(least)
}
