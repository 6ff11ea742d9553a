//! What is worth knowing about a result, and takes more runs of the test to learn: its readable
//! form, whether that reproduces as source, and the nearest module that passes.

use anyhow::{Result, anyhow};

use super::Origin;
use super::listing::{Language, LeftOut, Listing};
use crate::analysis::{Facts, Rules};
use crate::case::Case;
use crate::ir::Module;
use crate::oracle::{Answer, Cancel, Test, Tools, Validity};
use crate::readable::{Undefined, near_misses};
use crate::reduce::{Options, Prober};

/// Nearly every neighbour of a smallest module loses the failure, so more are seldom needed.
const NEAR_MISS_TRIES: usize = 6;

/// How a reduction has ended.
pub struct Reduced<'a> {
    pub test: &'a Test<'a>,
    pub options: &'a Options,
    pub smallest: &'a Case,
    /// What each module was reduced from.
    pub originals: &'a [Module],
    /// Whether their instructions know which of the originals' they were. Those of a module that
    /// was read back from a file do not.
    pub has_lineage: bool,
    /// If it stopped at a limit, no runs are spent on a readable form or a near miss.
    pub is_finished: bool,
}

impl Reduced<'_> {
    /// The original of a module, if its names and lines are known and may be shown.
    fn traceable_original(&self, index: usize) -> Option<&Module> {
        let is_traceable = self.has_lineage && !self.options.scrub;
        is_traceable.then(|| &self.originals[index])
    }

    /// Where in its original a module's code was, if that is known and may be shown.
    pub fn origin(&self, index: usize) -> Option<Origin> {
        let original = Facts::new(self.traceable_original(index)?.clone(), Rules::VULKAN);
        Some(Origin::of(&original, &self.smallest.modules[index]))
    }
}

pub struct Study<'a> {
    pub reduced: &'a Reduced<'a>,
    /// The smallest case itself, if the reduction did not finish.
    pub readable: Case,
    /// What is still undefined in each of its modules.
    pub undefined: Vec<Vec<Undefined>>,
    prober: Prober<'a>,
}

/// A module's listing in one language.
pub(super) enum Source {
    Shown {
        listing: Listing,
        reproduces: Option<bool>,
    },
    LeftOut(LeftOut),
}

impl<'a> Study<'a> {
    /// Finds the readable form. `cancel` ends the search for that, and `overtime` all else.
    pub fn new(reduced: &'a Reduced<'a>, cancel: &Cancel, overtime: &Cancel) -> Result<Self> {
        let prober = Prober::new(reduced.smallest, reduced.options, reduced.test, overtime);
        let mut study = Self {
            reduced,
            readable: reduced.smallest.clone(),
            undefined: vec![Vec::new(); reduced.smallest.modules.len()],
            prober: prober.map_err(|error| anyhow!("cannot study the result: {error}"))?,
        };
        if reduced.is_finished {
            for index in 0..study.readable.modules.len() {
                let original = reduced.traceable_original(index);
                let readable = study
                    .prober
                    .readable(&study.readable, index, original, cancel)?;
                study.readable.modules[index] = readable.module;
                study.undefined[index] = readable.undefined;
            }
        }
        Ok(study)
    }

    /// Whether the test still finds the failure. If not, its last rejections prove nothing.
    pub(super) fn still_fails(&self, cancel: &Cancel) -> Result<bool> {
        Ok(self.prober.is_still_interesting(&self.readable, cancel)?)
    }

    pub(super) fn validity(&self, index: usize) -> &Validity {
        &self.prober.validity()[index]
    }

    pub(super) fn source(
        &self,
        index: usize,
        language: Language,
        tools: &Tools,
        cancel: &Cancel,
    ) -> Result<Source> {
        let module = &self.readable.modules[index];
        let listing = match Listing::of(module, language, tools, cancel) {
            Ok(listing) => listing,
            Err(reason) => return Ok(Source::LeftOut(reason)),
        };
        let answer = self.prober.answer(
            &self.readable,
            &self.readable.with_module(index, &listing.compiled),
            cancel,
        )?;
        let mut reproduces = answer.map(|answer| answer.is_interesting());
        if reproduces == Some(false) && !self.still_fails(cancel)? {
            reproduces = None;
        }
        if reproduces != Some(true) && listing.has_lost_code_of(module) {
            return Ok(Source::LeftOut(LeftOut::LostCode));
        }
        Ok(Source::Shown {
            listing,
            reproduces,
        })
    }

    /// The closest module found that passes in this one's place. One that fails in another way does not count.
    pub(super) fn near_miss(&self, index: usize, cancel: &Cancel) -> Result<Option<Module>> {
        if !self.reduced.is_finished {
            return Ok(None);
        }
        let readable = self.prober.facts(&self.readable, index);
        let smallest = self.prober.facts(self.reduced.smallest, index);
        let neighbours = near_misses(&readable, &smallest);
        let variants = neighbours
            .iter()
            .map(|neighbour| self.readable.with_module(index, neighbour.module()));
        let allowed = variants.filter(|variant| self.prober.allows(&self.readable, variant));
        for mut variant in allowed.take(NEAR_MISS_TRIES) {
            if self.prober.answer(&self.readable, &variant, cancel)? == Some(Answer::Boring) {
                let is_sound = self.prober.is_still_interesting(&self.readable, cancel)?;
                return Ok(is_sound.then(|| variant.modules.swap_remove(index)));
            }
        }
        Ok(None)
    }
}
