//! The steps after the search: the readable form, and the report.

use super::{Conclusion, Job};
use crate::reduce::{Event, Failure, Observer, Prober, Search, StartError};

impl Job<'_> {
    /// If the search has stopped at a limit, no runs are spent on a readable form.
    pub(super) fn study(
        &self,
        search: Search,
        conclusion: &mut Conclusion,
        observer: &mut Observer,
    ) -> Result<(), Failure> {
        let is_wanted = self.plan.readable && conclusion.is_finished();
        #[cfg(feature = "cli")]
        let is_wanted = is_wanted || self.report.is_some();
        if !is_wanted || self.cancel.is_flagged() {
            return Ok(());
        }
        let overtime = self.cancel.with_overtime(search.grace);
        let prober = match Prober::new(&search, &conclusion.searched, &overtime) {
            Err(StartError::Stopped(_)) => return Ok(()),
            prober => prober.map_err(|error| Failure::Other(error.into()))?,
        };
        let runs = || self.tester.map_or(0, |tester| tester.runner.counts().runs);
        let runs_before = runs();
        if conclusion.is_finished() {
            let mut readable = conclusion.searched.best.clone();
            let mut undefined = Vec::new();
            for index in 0..readable.modules.len() {
                let original = conclusion.traceable_original(index, self.plan);
                let made = prober.readable(&readable, index, original, &self.cancel)?;
                readable.modules[index] = made.module;
                undefined.push(made.undefined);
            }
            if self.plan.readable {
                search.ledger.note_best(readable.contents().digest())?;
                observer(Event::Readable(&readable))?;
            }
            conclusion.readable = Some((readable, undefined));
        }
        #[cfg(feature = "cli")]
        if conclusion.is_finished() {
            conclusion.workaround = self.find_workaround(search, conclusion, &overtime)?;
        }
        #[cfg(feature = "cli")]
        if !self.cancel.is_flagged() {
            self.publish(conclusion, Some(&prober), &overtime, observer)?;
            conclusion.has_report = self.report.is_some();
        }
        conclusion.later_runs = runs() - runs_before;
        Ok(())
    }

    /// Only those steps, for a result that was stored. If the failure does not show any more, the
    /// error is [`Failure::TestBroken`].
    pub fn study_stored(
        &self,
        conclusion: &mut Conclusion,
        observer: &mut Observer,
    ) -> Result<(), Failure> {
        #[cfg(feature = "cli")]
        for case in [&mut conclusion.searched.best, &mut conclusion.start] {
            self.guide_stored(case)?;
        }
        let signature = self.tester.and_then(|it| it.given_signature.clone());
        let existing = self.existing_journal()?;
        let (ledger, _) = self.open_journal(existing, &self.input, signature, observer)?;
        let clues = Default::default();
        let search = self.search(&ledger, &clues, Default::default());
        self.study(search, conclusion, observer)?;
        if !self.cancel.is_set() {
            ledger.remove_journal()?;
        }
        Ok(())
    }
}
