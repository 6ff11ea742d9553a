//! Tells "this candidate is boring" from "the test is broken", by asking again about cases whose
//! answers are known: the best case must pass, and one that was rejected must not.
//!
//! | A check finds | So | Then |
//! |---|---|---|
//! | The best case fails, and so does the input | The test rejects everything | Outage |
//! | The best case fails, then passes twice | It was down for a moment, or is flaky | Go on |
//! | The best case fails, and the input passes | A gain was false | Go back to one that passes |
//! | Rejected cases keep passing | The test accepts everything | Go back to the last confirmed gain; outage |
//! | A candidate that timed out ends when given time | The limit was too short | Go on, with a longer one |
//! | A fresh process disagrees with a worker | The driver's state decides | Forget all, and go on with fresh ones |
//!
//! In each case the answers in doubt are forgotten, and the search starts again from the input. An
//! outage ends the job, unless the device can be reset.

use std::time::Duration;

use super::doubts::{Doubt, Doubts};
use super::gates::Gates;
use super::history::{Accounts, History};
use super::ledger::{Recollection, Side};
use super::{Event, Failure, Stop};
use crate::case::{Case, Measure, Snapshot};
use crate::oracle::{Answer, Care, Reply};
use crate::tools::Cancel;

/// How often a steady test, and a flaky one, must be wrong in a row to count as broken.
pub(super) const TRIES: usize = 3;
pub(super) const FLAKY_TRIES: usize = 12;

/// How often a reset is tried, and how often a flaky test may set the search back to no avail.
pub(super) const ATTEMPTS: usize = 3;

/// If the device goes down again before the search has got any further, it is reset before each of
/// so many runs; of twice as many the next time.
const WARY_RUNS: usize = 16;

pub(super) enum Sequel {
    SearchAgain,
    End,
    Cancelled,
}

/// The rejected cases that a check asks about again.
struct Rejected {
    /// This most surely lacks the bug.
    smallest: (Measure, Case),
    last: Case,
    /// A test that is not safe in parallel may have been wrong about the others. This comes from
    /// before runs overlapped.
    first: Case,
}

pub(super) struct Checker<'a> {
    gates: &'a Gates<'a>,
    doubts: Doubts,
    /// Ends the checks. For the last one, it allows some time past the job's limit.
    cancel: Cancel,
    grace: Duration,
    rejected: Option<Rejected>,
    /// The last candidate to time out, and whether one has been waited for since the last gain.
    last_timeout: Option<Case>,
    has_waited: bool,
    /// The best measure at the last setback, and how many in a row have come with no better one.
    setbacks: (Option<Measure>, usize),
    /// The number of answers at the last outage, and how many in a row have come with no more.
    outages: (Option<usize>, u32),
    pub is_flaky: bool,
    pub has_fallen_back: bool,
}

impl<'a> Checker<'a> {
    pub fn new(gates: &'a Gates<'a>, jobs: usize, is_flaky: bool, grace: Duration) -> Self {
        Self {
            gates,
            doubts: Doubts::new(jobs),
            cancel: gates.cancel.clone(),
            grace,
            rejected: None,
            last_timeout: None,
            has_waited: false,
            setbacks: (None, 0),
            outages: (None, 0),
            is_flaky,
            has_fallen_back: false,
        }
    }

    /// Takes in the next answer, with its `ending` if it is fresh, and checks on the test if that
    /// gives cause. Returns the doubt that the check has borne out.
    pub fn observe(
        &mut self,
        candidate: &Snapshot,
        answer: &Answer,
        ending: Option<String>,
        history: &History,
    ) -> Result<Option<Doubt>, Failure> {
        match answer {
            Answer::Interesting if self.has_waited => {
                self.last_timeout = None;
                self.has_waited = false;
            }
            // The search may never come back to a candidate that timed out, so that stays in doubt.
            Answer::Interesting => {}
            Answer::TimedOut => self.last_timeout = Some(candidate.case()),
            Answer::Boring | Answer::Other(_) => self.note_rejected(candidate),
        }
        if self.gates.judge.take_retraction() {
            return Ok(Some(Doubt::Retracted));
        }
        let Some(doubt) = ending.and_then(|ending| self.doubts.observe(answer, ending)) else {
            return Ok(None);
        };
        // One miss of a flaky test is no reason to stop the search.
        let tries = if self.is_flaky { FLAKY_TRIES } else { 1 };
        let is_unfounded = match doubt {
            Doubt::RejectsEverything => self.confirm_rejections(history, tries)?,
            Doubt::AcceptsEverything => self.confirm_acceptances()?,
            Doubt::TooImpatient => self.confirm_hang()?,
            Doubt::Retracted => false,
        };
        if self.gates.judge.take_retraction() {
            return Ok(Some(Doubt::Retracted));
        }
        if is_unfounded || self.cancel.is_set() {
            self.doubts.settle(doubt);
            return Ok(None);
        }
        Ok(Some(doubt))
    }

    /// The case that most surely lacks the bug.
    pub fn smallest_rejected(&self) -> Option<&Case> {
        self.rejected.as_ref().map(|rejected| &rejected.smallest.1)
    }

    pub fn note_rejected(&mut self, candidate: &Snapshot) {
        let rejected = self.rejected.get_or_insert_with(|| Rejected {
            smallest: (candidate.measure, candidate.case()),
            last: candidate.case(),
            first: candidate.case(),
        });
        if candidate.measure < rejected.smallest.0 {
            rejected.smallest = (candidate.measure, candidate.case());
        }
        rejected.last = candidate.case();
    }

    /// The final check, made however the search has ended, unless by cancellation.
    pub fn check_result(&mut self, stop: Stop, accounts: &mut Accounts) -> Result<Sequel, Failure> {
        let ledger = self.gates.ledger;
        let mut doubt = None;
        if stop == Stop::Finished && !self.has_waited && !self.confirm_hang()? {
            doubt = Some(Doubt::TooImpatient);
        }
        self.cancel = self.gates.cancel.with_overtime(self.grace);
        // The best case comes last, since it may take the device down.
        if doubt.is_none()
            && ledger.has_unconfirmed(Side::Acceptances)
            && !self.confirm_acceptances()?
        {
            doubt = Some(Doubt::AcceptsEverything);
        }
        let needs_check = accounts.history.has_gains() || ledger.has_unconfirmed(Side::Rejections);
        if doubt.is_none() && needs_check && !self.confirm_rejections(&accounts.history, 1)? {
            doubt = Some(Doubt::RejectsEverything);
        }
        if self.gates.judge.take_retraction() {
            doubt = Some(Doubt::Retracted);
        }
        let sequel = match doubt {
            _ if self.cancel.is_set() => Sequel::Cancelled,
            None => Sequel::End,
            Some(doubt) => self.look_into(doubt, accounts)?,
        };
        self.cancel = self.gates.cancel.clone();
        Ok(match sequel {
            Sequel::SearchAgain if self.cancel.is_set() => Sequel::Cancelled,
            sequel => sequel,
        })
    }

    /// Finds out what is wrong, and undoes it. No other test may be running.
    pub fn look_into(&mut self, doubt: Doubt, accounts: &mut Accounts) -> Result<Sequel, Failure> {
        self.doubts.start_over();
        match doubt {
            Doubt::TooImpatient => {
                self.gates.ledger.forget_timeouts()?;
                self.last_timeout = None;
                self.has_waited = false;
                accounts.warn(
                    "a candidate that had timed out is only slow, so tests now get more time",
                )?;
                Ok(Sequel::SearchAgain)
            }
            Doubt::Retracted => {
                self.gates.ledger.forget_since(0)?;
                self.go_back_to(0, accounts)?;
                self.rejected = None;
                accounts.warn(
                    "a process that keeps the device has answered otherwise than a fresh one, so the \
                     search starts again, with a fresh process for each run",
                )?;
                Ok(Sequel::SearchAgain)
            }
            Doubt::RejectsEverything => self.look_into_rejections(accounts),
            Doubt::AcceptsEverything => {
                let ledger = self.gates.ledger;
                ledger.forget_unconfirmed(Side::Acceptances)?;
                let is_known = |digest| matches!(ledger.recall(digest), Recollection::Known(_));
                self.go_back_to(accounts.history.last_sound(is_known), accounts)?;
                let cause = "it now finds modules interesting that it rejected before, as if the \
                             device gave the bug's own error for any shader";
                self.recover_from_outage(doubt, cause, accounts)
            }
        }
    }

    fn look_into_rejections(&mut self, accounts: &mut Accounts) -> Result<Sequel, Failure> {
        self.gates.ledger.forget_unconfirmed(Side::Rejections)?;
        let history = &accounts.history;
        let input = &history.input().case;
        let mut reply = self.ask_until_accepted(input, self.tries())?;
        let mut sound = history.kept().len() - 1;
        if reply.answer.is_interesting() {
            sound = self.last_that_passes(history)?;
            // If none does, the test may have gone down in the meantime.
            if sound == 0 && history.has_gains() {
                reply = self.ask_until_accepted(input, self.tries())?;
            }
        }
        if self.cancel.is_set() {
            return Ok(Sequel::Cancelled);
        }
        if !reply.answer.is_interesting() {
            let Reply {
                ending, last_words, ..
            } = reply;
            let cause =
                format!("even the input is no longer interesting: the test {ending}. {last_words}");
            return self.recover_from_outage(Doubt::RejectsEverything, cause.trim_end(), accounts);
        }

        self.is_flaky = true;
        if sound + 1 == history.kept().len() {
            accounts.warn(
                "the test rejected the best module and then accepted it, so it is flaky or was down \
                 for a moment. Its last rejections are asked for again",
            )?;
        } else {
            self.has_fallen_back = true;
            self.gates
                .ledger
                .forget_after(history.kept()[sound].digest)?;
            self.go_back_to(sound, accounts)?;
            let size = accounts.history.best().case.size();
            accounts.warn(&format!(
                "the result failed the test when run alone, so the test is flaky or not safe in \
                 parallel. Falling back to the last one that passes, of {size} bytes, and to one \
                 test at a time"
            ))?;
        }
        self.count_setback(accounts)
    }

    /// The index of the last kept gain that passes. The best one has just failed, so it has to pass twice.
    fn last_that_passes(&self, history: &History) -> Result<usize, Failure> {
        let best = history.kept().len() - 1;
        for index in (1..=best).rev() {
            let passes = || -> Result<bool, Failure> {
                Ok(self
                    .ask(&history.kept()[index].case)?
                    .answer
                    .is_interesting())
            };
            if self.cancel.is_set() || (passes()? && (index < best || passes()?)) {
                return Ok(index);
            }
        }
        Ok(0)
    }

    fn go_back_to(&mut self, index: usize, accounts: &mut Accounts) -> Result<(), Failure> {
        let (unconfirmed, digests) = accounts.history.go_back_to(index);
        if unconfirmed.is_empty() {
            return Ok(());
        }
        self.gates.ledger.forget(digests)?;
        let case = accounts.history.best().case.clone();
        accounts.tell(Event::FellBack {
            case: &case,
            unconfirmed: &unconfirmed,
        })
    }

    /// A flaky test could keep the search going for ever.
    fn count_setback(&mut self, accounts: &mut Accounts) -> Result<Sequel, Failure> {
        let best = accounts.history.best().measure;
        let (earlier, in_a_row) = self.setbacks;
        if earlier.is_none_or(|earlier| best < earlier) {
            self.setbacks = (Some(best), 1);
        } else if in_a_row < ATTEMPTS {
            self.setbacks = (earlier, in_a_row + 1);
        } else {
            accounts
                .warn("the test is too flaky to get any further; try --retries or --confirm")?;
            return Ok(Sequel::End);
        }
        Ok(Sequel::SearchAgain)
    }

    fn recover_from_outage(
        &mut self,
        doubt: Doubt,
        cause: &str,
        accounts: &mut Accounts,
    ) -> Result<Sequel, Failure> {
        for _ in 0..ATTEMPTS {
            if !self.gates.judge.reset()? {
                return Err(Failure::TestBroken(cause.into()));
            }
            let works_again = match doubt {
                Doubt::AcceptsEverything => self.confirm_acceptances()?,
                _ => {
                    let input = &accounts.history.input().case;
                    self.ask_until_accepted(input, self.tries())?
                        .answer
                        .is_interesting()
                }
            };
            if self.cancel.is_set() {
                return Ok(Sequel::Cancelled);
            }
            if works_again {
                accounts.warn(&format!(
                    "the device was reset, since the test had stopped working: {cause}"
                ))?;
                self.count_outage();
                return Ok(Sequel::SearchAgain);
            }
        }
        Err(Failure::TestBroken(format!(
            "{ATTEMPTS} resets did not help, and {cause}"
        )))
    }

    /// Some candidate may take the device down each time that it is asked about.
    fn count_outage(&mut self) {
        let answers = self.gates.ledger.answer_count();
        let (earlier, stalls) = self.outages;
        if earlier.is_none_or(|earlier| answers > earlier + WARY_RUNS) {
            self.outages = (Some(answers), 0);
        } else {
            self.gates.be_wary(WARY_RUNS << stalls.min(16));
            self.outages = (Some(answers), stalls + 1);
        }
    }

    /// Whether the best case passes in one of so many tries.
    fn confirm_rejections(&self, history: &History, tries: usize) -> Result<bool, Failure> {
        let start = self.gates.ledger.now();
        let reply = self.ask_until_accepted(&history.best().case, tries)?;
        let passes = reply.answer.is_interesting() && !self.cancel.is_set();
        if passes {
            self.gates.ledger.confirm(Side::Rejections, start)?;
        }
        Ok(passes)
    }

    /// Whether the test still rejects something. If it never has, there is no telling.
    fn confirm_acceptances(&self) -> Result<bool, Failure> {
        let Some(Rejected {
            smallest: (_, smallest),
            last,
            first,
        }) = &self.rejected
        else {
            return Ok(true);
        };
        let start = self.gates.ledger.now();
        for case in [smallest, last, first]
            .into_iter()
            .cycle()
            .take(self.tries())
        {
            let reply = self.ask(case)?;
            if self.cancel.is_set() {
                return Ok(true);
            }
            if !reply.answer.is_interesting() {
                self.gates.ledger.confirm(Side::Acceptances, start)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the last candidate to time out, if there is one, does so under the long limit too.
    fn confirm_hang(&mut self) -> Result<bool, Failure> {
        let Some(case) = &self.last_timeout else {
            return Ok(true);
        };
        let reply = self.ask(case)?;
        self.has_waited = true;
        Ok(reply.answer == Answer::TimedOut || self.cancel.is_set())
    }

    fn tries(&self) -> usize {
        if self.is_flaky { FLAKY_TRIES } else { TRIES }
    }

    fn ask_until_accepted(&self, case: &Case, tries: usize) -> Result<Reply, Failure> {
        let mut reply = self.ask(case)?;
        for _ in 1..tries {
            // Each timeout has taken the long limit.
            if matches!(reply.answer, Answer::Interesting | Answer::TimedOut)
                || self.cancel.is_set()
            {
                break;
            }
            reply = self.ask(case)?;
        }
        Ok(reply)
    }

    fn ask(&self, case: &Case) -> Result<Reply, Failure> {
        self.gates.ask(&case.subject(), Care::Patient, &self.cancel)
    }
}
