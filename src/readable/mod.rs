//! The readable form: a smallest module made natural again, as far as its failure allows.
//!
//! The search leaves `OpUndef` for whatever a failure does not need, and code whose results go
//! nowhere. A maintainer closes that as undefined behaviour, and a translation to GLSL drops it.
//! So each of the [`STEPS`] puts something back:
//!
//! ```text
//! %u = OpUndef %float          %x = OpLoad %float %in0
//! %r = OpFDiv %float %u %u     %r = OpFDiv %float %x %x
//! OpUnreachable                OpStore %out0 %r
//!                              OpReturn
//! ```
//!
//! Few failures mind, so all steps are first tried at once, for one run of the test. If the failure
//! goes away, each step is tried in turn, and one that is refused is split in halves down to single
//! sites. An undefined value that no step may replace is then needed, which is a finding.

mod draft;
mod live;
mod members;
mod names;
mod near_miss;
#[cfg(test)]
mod tests;
mod undefined;

use anyhow::Result;

use crate::analysis::Facts;
use crate::edit::{Cascade, Editor, Ports};
use crate::ir::{Inst, InstId, Module, Set};
use draft::{Draft, Names};
pub use near_miss::near_misses;
pub use undefined::{Undefined, irreplaceable};

/// A module in which much is needed could otherwise take more runs than its reduction did.
const MAX_TRIES: usize = 64;

/// Any subset of a step's sites can be rewritten at once, and gives a valid module.
struct Step {
    sites: fn(&Facts) -> Vec<&Inst>,
    rewrite: fn(&mut Draft, &Inst),
}

const fn step(sites: fn(&Facts) -> Vec<&Inst>, rewrite: fn(&mut Draft, &Inst)) -> Step {
    Step { sites, rewrite }
}

/// The first two make undefs, for the next ones to replace. Of those, each is the fallback for the
/// one before it.
const STEPS: [Step; 12] = [
    step(undefined::unreachable_ends, undefined::return_instead),
    step(live::uncalled_functions, live::call_from_entry),
    step(undefined::unwritten_variables, undefined::write_first),
    step(undefined::operands, undefined::read_input),
    step(undefined::pointers, undefined::point_to_variable),
    step(undefined::constants, undefined::make_one),
    step(undefined::constants, undefined::make_zero),
    step(undefined::readable, undefined::read_input),
    step(live::lost_values, live::send_to_output),
    step(names::unnamed, names::give_name),
    step(members::structs, members::give_names),
    step(names::whole_module, names::renumber),
];

pub struct Readable {
    pub module: Module,
    /// What is still undefined in it.
    pub undefined: Vec<Undefined>,
}

/// Says whether a candidate, the second module, made of the first, still has the failure. It gives
/// `None` for one that it may not test.
pub type StillFails<'a> = dyn FnMut(&Facts, &Facts) -> Result<Option<bool>> + 'a;

/// The readable form of `smallest`. Names come from `original`, from which it was reduced, or are
/// plain ones if there is none.
pub fn make_readable(
    smallest: &Facts,
    original: Option<&Facts>,
    still_fails: &mut StillFails,
) -> Result<Readable> {
    let copy = || Facts::new(smallest.module().clone(), smallest.rules);
    let mut work = Work {
        current: copy(),
        original,
        still_fails,
        tries: 0,
        refused: Set::default(),
    };
    let at_once = STEPS
        .iter()
        .fold(copy(), |facts, step| step.apply(&facts, original, |_| true));
    if work.offer(at_once)? != Some(true) {
        for step in &STEPS {
            work.take(step)?;
        }
    }
    Ok(Readable {
        undefined: undefined::left_in(&work.current, &work.refused),
        module: work.current.module().clone(),
    })
}

impl Step {
    fn apply(
        &self,
        facts: &Facts,
        original: Option<&Facts>,
        is_wanted: impl Fn(InstId) -> bool,
    ) -> Facts {
        let mut draft = Draft {
            editor: Editor::new(facts),
            ports: Ports::new(facts),
            names: Names::new(facts, original),
        };
        for site in (self.sites)(facts) {
            if is_wanted(site.name()) {
                (self.rewrite)(&mut draft, site);
            }
        }
        // All that the smallest module has is needed, whether or not anything uses it.
        Facts::new(draft.editor.finish(Cascade::Nothing, None), facts.rules)
    }
}

struct Work<'a, 'b> {
    current: Facts,
    original: Option<&'a Facts>,
    still_fails: &'a mut StillFails<'b>,
    tries: usize,
    /// The sites at which a rewrite, tried alone, lost the failure.
    refused: Set<InstId>,
}

impl Work<'_, '_> {
    /// Rewrites as many of the step's sites as the failure allows.
    fn take(&mut self, step: &Step) -> Result<()> {
        let sites: Vec<InstId> = (step.sites)(&self.current)
            .into_iter()
            .map(Inst::name)
            .collect();
        let mut groups = vec![&sites[..]];
        while let Some(group) = groups.pop() {
            if self.tries >= MAX_TRIES {
                break;
            }
            let wanted: Set<InstId> = group.iter().copied().collect();
            let candidate = step.apply(&self.current, self.original, |site| wanted.contains(&site));
            match (self.offer(candidate)?, group) {
                (Some(true), _) | (None, [] | [_]) => {}
                (Some(false), [] | [_]) => self.refused.extend(group),
                _ => {
                    let (first, second) = group.split_at(group.len() / 2);
                    groups.extend([second, first]);
                }
            }
        }
        Ok(())
    }

    /// Keeps the candidate if it still fails, and says whether it does.
    fn offer(&mut self, candidate: Facts) -> Result<Option<bool>> {
        if candidate.module().to_bytes() == self.current.module().to_bytes() {
            return Ok(Some(true));
        }
        self.tries += 1;
        let still_fails = (self.still_fails)(&self.current, &candidate)?;
        if still_fails == Some(true) {
            self.current = candidate;
        }
        Ok(still_fails)
    }
}
