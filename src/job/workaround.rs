//! The step that looks for a workaround: the user's whole input, edited so that the test passes.
//!
//! Only a clean run counts, so the test is wrapped in [`CleanRuns`]. A prober on the whole input puts
//! the questions: through the usual gates, with the journal, and with the checks for an outage.

use std::cell::Cell;
use std::io;

use super::clean_runs::CleanRuns;
use super::meaning_check::{check_meaning, reference};
use super::{Conclusion, Job};
use crate::analysis::Facts;
use crate::case::Case;
use crate::ir::Module;
use crate::oracle::{Answer, Judge, Showing};
use crate::plan::Goal;
use crate::reduce::{Failure, Prober, Search, Searched, StartError};
use crate::tools::{Cancel, Ending};
use crate::workaround::{
    Comparison, Edit, Found, Menu, Outcome, Reference, Reply, Workaround, edited, find_fewest,
};

/// The runs that the step may take if those of the reduction are not known.
const DEFAULT_RUNS: usize = 100;
/// How many clean runs in a row a flaky test must give during the search. The result gets more.
const FLAKY_PASSES: usize = 4;

const STOPPED: Outcome = Outcome::GivenUp("the time ran out");

impl Job<'_> {
    /// `None` if none is ordered, or if the test is a script, whose "no" may be any other failure.
    /// A shader's own bug needs none either.
    pub(super) fn find_workaround(
        &self,
        search: Search,
        conclusion: &Conclusion,
        overtime: &Cancel,
    ) -> Result<Option<Workaround>, Failure> {
        let is_ordered = self.report.as_ref().is_some_and(|it| it.wants_workaround);
        let is_script = self.plan.criteria.condition.goal == Goal::Acceptance;
        let is_own_bug = conclusion
            .start
            .guide
            .as_ref()
            .is_some_and(|it| it.fault.is_some());
        let Some(tester) = self
            .tester
            .filter(|_| is_ordered && !is_script && !is_own_bug)
        else {
            return Ok(None);
        };
        let runs_before = tester.runner.counts().runs;
        let (whole, places) = self.whole_input(conclusion)?;
        let is_flaky = conclusion.searched.is_flaky;
        let retries = self.plan.criteria.repeats.retries;
        let judge = CleanRuns {
            tester,
            passes: if is_flaky {
                retries.max(FLAKY_PASSES)
            } else {
                retries
            },
        };
        let searched = Searched {
            rejected: conclusion.searched.rejected.clone(),
            ..Searched::at(whole, is_flaky)
        };
        let search = Search {
            judge: &judge,
            ..search
        };
        let outcome = match Prober::new(&search, &searched, overtime) {
            Err(StartError::Stopped(_)) => STOPPED,
            Err(error) => return Err(Failure::Other(error.into())),
            Ok(prober) => Seeker {
                job: self,
                judge: &judge,
                originals: Vec::from_iter(
                    places.iter().map(|&it| prober.facts(&searched.best, it)),
                ),
                prober: &prober,
                whole: &searched.best,
                places,
                last_run: runs_before + conclusion.search_runs.unwrap_or(DEFAULT_RUNS),
                dearest: Cell::new(judge.passes),
            }
            .seek(conclusion)?,
        };
        let runs = tester.runner.counts().runs - runs_before;
        Ok(Some(Workaround { outcome, runs }))
    }

    /// What the user has to ship: the original modules, with the command and the run's inputs as
    /// they were given. Of an archive, it has the pipelines that are left, with all their state.
    /// Also gives the place there of each of the result's modules.
    fn whole_input(&self, conclusion: &Conclusion) -> anyhow::Result<(Case, Vec<usize>)> {
        let best = &conclusion.searched.best;
        if let (Some(left), Some(own)) = (best.archive(), &best.pipelines) {
            let all = conclusion.start.archive().unwrap_or_else(|| left.clone());
            let mut whole = Case::of_archive(all.only(left.roots())).opened()?;
            let keys = Vec::from_iter(whole.pipelines.iter().flat_map(|it| it.module_keys()));
            let place = |key| keys.iter().position(|&other| other == key);
            let places = Vec::from_iter(own.module_keys().map_while(place));
            for (&place, original) in places.iter().zip(&conclusion.originals) {
                whole.modules[place] = original.clone();
            }
            return Ok((whole, places));
        }
        let mut whole = conclusion.start.clone();
        whole.modules.clone_from(&conclusion.originals);
        whole.arguments = None;
        // The choice of inputs may have made the run smaller than the user's.
        if let (Some(guide), Some(given)) = (&mut whole.guide, &self.plan.run) {
            let guide = std::sync::Arc::make_mut(guide);
            guide.settings.groups = given.groups.or(guide.settings.groups);
            guide.settings.size = given.size.or(guide.settings.size);
        }
        Ok((whole, (0..conclusion.originals.len()).collect()))
    }
}

struct Seeker<'a> {
    job: &'a Job<'a>,
    judge: &'a CleanRuns<'a>,
    prober: &'a Prober<'a>,
    whole: &'a Case,
    /// Of the result's modules.
    originals: Vec<Facts>,
    /// Where those are in `whole`.
    places: Vec<usize>,
    /// The count of runs that must not be passed.
    last_run: usize,
    /// The most runs that one answer has taken. A failure may be run again to be identified.
    dearest: Cell<usize>,
}

impl Seeker<'_> {
    fn seek(self, conclusion: &Conclusion) -> Result<Outcome, Failure> {
        let (tester, cancel) = (self.judge.tester, &self.job.cancel);
        self.reset_device()?;
        let subject = self.whole.subject();
        let Showing { run, has_failure } =
            tester.demonstrate(&subject, self.prober.tries(), cancel)?;
        if cancel.is_set() {
            return Ok(STOPPED);
        }
        if !has_failure {
            return Ok(Outcome::GivenUp(
                "the whole input did not show the failure again",
            ));
        }
        let (mut culprit, mut judged) = (None, None);
        if let Ending::Wrong(wrong) = &run.ending {
            culprit = wrong.culprit.as_ref();
            if let (Some(run), Some(original)) = (&subject.run, self.originals.first()) {
                judged = reference(original.module(), run, tester).ok();
            }
        }
        let mut menu = Menu::default();
        for (index, original) in self.originals.iter().enumerate() {
            let reduced = &conclusion.searched.best.modules[index];
            let reduced = conclusion.has_lineage.then_some(reduced);
            let culprit = culprit.filter(|it| self.whole.module_with(it) == index);
            menu.add(index, original, reduced, culprit.map(|it| it.position));
        }

        let (fewest, is_steady) = self
            .prober
            .guarded(|| find_fewest(&menu, &mut |edits| self.ask(edits, judged.as_ref())))?;
        if cancel.is_set() {
            return Ok(STOPPED);
        }
        if fewest.edits.is_empty() {
            let (tried, is_complete) = (fewest.tried, fewest.is_complete);
            return Ok(Outcome::NotFound { tried, is_complete });
        }
        let modules = self.modules_with(&fewest.edits);
        if !self.passes_again(&self.case_of(&modules), is_steady)? {
            return Ok(match cancel.is_set() {
                true => STOPPED,
                false => {
                    Outcome::GivenUp("some edits passed, but the test is too flaky to rely on that")
                }
            });
        }
        let mut edits = fewest.edits;
        edits.sort_by_key(|edit| (edit.module, edit.site));
        let modules = Vec::from_iter(self.originals.into_iter().zip(modules));
        let run = subject.run.as_ref().or(self.job.plan.run.as_ref());
        let Some(check) = check_meaning(&modules, &edits, run, tester) else {
            return Ok(Outcome::GivenUp(
                "some edits passed, but the interpreter finds that they change a result",
            ));
        };
        Ok(Outcome::Found(Found {
            modules,
            edits,
            is_minimal: fewest.is_complete,
            is_validated: self
                .prober
                .validity()
                .iter()
                .all(|it| it.validator().is_some()),
            check,
        }))
    }

    /// `judged` is the run by which the test has found a wrong result.
    fn ask(&self, edits: &[Edit], judged: Option<&Reference>) -> Result<Reply, Failure> {
        // This answer, the two checks on the test, and the last runs of the result.
        let needed = 3 * self.dearest.get() + self.confirmations(true);
        let runs_left = self.runs_left();
        if runs_left < needed || self.job.cancel.is_set() {
            return Ok(Reply::OutOfRuns);
        }
        let modules = self.modules_with(edits);
        let case = self.case_of(&modules);
        let answer = self.prober.answer(self.whole, &case, &self.job.cancel)?;
        self.dearest
            .set(self.dearest.get().max(runs_left - self.runs_left()));
        // A wrong number that the test no longer knows is not mended.
        let is_all_judged = || match (judged, &modules[0]) {
            (Some(judged), Some(module)) => matches!(judged.compare(module), Comparison::Same),
            _ => true,
        };
        Ok(match answer == Some(Answer::Boring) && is_all_judged() {
            true => Reply::Passes,
            false => Reply::Fails,
        })
    }

    /// How many more clean runs the result needs.
    fn confirmations(&self, is_steady: bool) -> usize {
        let tries = if is_steady {
            self.prober.tries()
        } else {
            Prober::FLAKY_TRIES
        };
        tries * self.job.plan.criteria.repeats.retries
    }

    fn passes_again(&self, case: &Case, is_steady: bool) -> io::Result<bool> {
        let (subject, cancel) = (case.subject(), &self.job.cancel);
        if self.runs_left() < self.confirmations(is_steady) {
            return Ok(false);
        }
        self.reset_device()?;
        for _ in 0..self.confirmations(is_steady) {
            if !self
                .judge
                .is_clean(&self.judge.tester.observe(&subject, cancel)?)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The last run may have shown the bug, and left the device failing on anything.
    fn reset_device(&self) -> io::Result<()> {
        if self.judge.can_reset() {
            self.judge.reset()?;
        }
        Ok(())
    }

    fn runs_left(&self) -> usize {
        self.last_run
            .saturating_sub(self.judge.tester.runner.counts().runs)
    }

    /// Each module that has any of the edits.
    fn modules_with(&self, edits: &[Edit]) -> Vec<Option<Module>> {
        let one = |(index, original)| {
            let has_any = edits.iter().any(|edit| edit.module == index);
            has_any.then(|| edited(original, index, edits))
        };
        self.originals.iter().enumerate().map(one).collect()
    }

    fn case_of(&self, modules: &[Option<Module>]) -> Case {
        let mut case = self.whole.clone();
        for (&place, module) in self.places.iter().zip(modules) {
            if let Some(module) = module {
                case.modules[place] = module.clone();
            }
        }
        case
    }
}
