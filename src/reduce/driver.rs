//! Runs the search, keeps its accounts, and rechecks the result.

use std::ops::ControlFlow::{self, Break, Continue};

use super::gates::{Gates, Judgement, Verdict};
use super::schedule::Trial;
use super::{Error, Outcome, PassStats, Reduction, Stop};
use crate::ir::{Map, Module, Set};
use crate::oracle::{Cancel, Digest, Oracle};
use crate::search::speculate;

/// How many earlier gains are kept to fall back on.
const HISTORY: usize = 16;

/// How often the search may go on after a fall back. A flaky test could keep it going for ever.
const RESUMPTIONS: usize = 3;

pub enum Event<'a> {
    /// A candidate was judged, and is not kept.
    Rejected {
        pass: &'static str,
        edits: usize,
        module: &'a Module,
        digest: Digest,
        invalid: Option<&'a str>,
    },
    /// There is a new best module.
    Gain {
        pass: &'static str,
        module: &'a Module,
    },
    /// The result failed when it was tested alone. `module` is the last gain that passes.
    FellBack { module: &'a Module },
}

/// Is told of each event, in order. Its error ends the reduction.
pub type Observer<'a> = dyn FnMut(Event) -> anyhow::Result<()> + Send + 'a;

impl Reduction {
    /// Reduces the input, which the oracle must have accepted. With the answers `recalled` from a
    /// reduction that was cut short, it takes the same path without asking them again.
    pub fn run(
        &self,
        oracle: &impl Oracle,
        jobs: usize,
        recalled: Map<Digest, bool>,
        cancel: &Cancel,
        observer: &mut Observer,
    ) -> Result<Outcome, Error> {
        let passes = self
            .passes
            .iter()
            .map(|row| PassStats {
                name: row.name,
                ..PassStats::default()
            })
            .collect();
        let mut ledger = Ledger {
            reduction: self,
            cancel,
            observer,
            passes,
            counted: Set::default(),
            history: vec![self.input.clone()],
        };
        let mut stop = ledger.search(oracle, jobs, recalled)?;
        for resumed in 0..=RESUMPTIONS {
            if stop == Stop::Interrupted || !ledger.fall_back(oracle)? || resumed == RESUMPTIONS {
                break;
            }
            stop = ledger.search(oracle, 1, Map::default())?;
        }
        Ok(Outcome {
            module: ledger.best().clone(),
            stop,
            passes: ledger.passes,
        })
    }
}

struct Ledger<'a, 'b> {
    reduction: &'a Reduction,
    cancel: &'a Cancel,
    observer: &'a mut Observer<'b>,
    passes: Vec<PassStats>,
    counted: Set<Digest>,
    /// The input, some of the gains since, and last the best module.
    history: Vec<Module>,
}

impl Ledger<'_, '_> {
    fn best(&self) -> &Module {
        self.history.last().expect("the input is never dropped")
    }

    fn is_at_step_limit(&self) -> bool {
        self.reduction
            .step_limit
            .is_some_and(|limit| self.counted.len() >= limit)
    }

    fn tell(&mut self, event: Event) -> Result<(), Error> {
        (self.observer)(event).map_err(|cause| Error::failed(format!("{cause:#}"), self.best()))
    }

    fn search(
        &mut self,
        oracle: &impl Oracle,
        jobs: usize,
        recalled: Map<Digest, bool>,
    ) -> Result<Stop, Error> {
        if self.is_at_step_limit() {
            return Ok(Stop::StepLimit);
        }
        let gates = Gates::new(self.reduction, oracle, self.cancel, recalled);
        let first = Trial::first(self.reduction, self.best().clone());
        let consume = |trial: &Trial, judgement| match self.record(trial, judgement) {
            Ok(flow) => flow.map_break(Ok),
            Err(error) => Break(Err(error)),
        };
        let ended = speculate(&gates, first, jobs, consume)
            .map_err(|cause| Error::failed(cause, self.best()))?;
        ended.break_value().unwrap_or(Ok(Stop::Finished))
    }

    fn record(&mut self, trial: &Trial, judgement: Judgement) -> Result<ControlFlow<Stop>, Error> {
        let (digest, verdict) = match judgement {
            Judgement::Reached(digest, verdict) => (digest, verdict),
            Judgement::Cancelled => {
                return Ok(Break(if self.cancel.is_flagged() {
                    Stop::Interrupted
                } else {
                    Stop::TimeLimit
                }));
            }
            Judgement::Failed(cause) => return Err(Error::failed(cause, self.best())),
        };
        let (module, bytes, edits) = (
            trial.candidate.facts.module(),
            trial.candidate.measure.bytes,
            trial.edit_count(),
        );
        let (is_new, before) = (self.counted.insert(digest), self.best().size());
        let stats = &mut self.passes[trial.pass()];
        let pass = stats.name;
        stats.tried += usize::from(is_new);
        match verdict {
            Verdict::Interesting if !trial.would_gain() => stats.kept += usize::from(is_new),
            Verdict::Interesting => {
                stats.kept += 1;
                stats.bytes_removed += before - bytes;
                self.remember(module.clone());
                self.tell(Event::Gain { pass, module })?;
            }
            _ if !is_new => {}
            Verdict::Boring => self.tell(Event::Rejected {
                pass,
                edits,
                module,
                digest,
                invalid: None,
            })?,
            Verdict::Invalid(complaint) => {
                stats.invalid += 1;
                self.tell(Event::Rejected {
                    pass,
                    edits,
                    module,
                    digest,
                    invalid: Some(&complaint),
                })?;
                if self.reduction.fail_on_invalid {
                    return Err(Error::InvalidCandidate {
                        pass,
                        complaint,
                        module: module.clone(),
                    });
                }
            }
        }
        Ok(if self.is_at_step_limit() {
            Break(Stop::StepLimit)
        } else {
            Continue(())
        })
    }

    fn remember(&mut self, module: Module) {
        if self.history.len() == HISTORY {
            self.history = self.history.iter().step_by(2).cloned().collect();
        }
        self.history.push(module);
    }

    /// A flaky test, or tests that disturb each other, can accept a module wrongly. This goes back
    /// to the last gain that passes alone, and says whether that was not the best.
    fn fall_back(&mut self, oracle: &impl Oracle) -> Result<bool, Error> {
        let (cancel, length) = (self.cancel.with_time_limit(None), self.history.len());
        while self.history.len() > 1 {
            let passes = oracle
                .is_interesting(&self.best().to_bytes(), &cancel)
                .map_err(|cause| Error::failed(cause, self.best()))?;
            if passes || cancel.is_set() {
                break;
            }
            self.history.pop();
        }
        let has_fallen = self.history.len() < length;
        if has_fallen {
            self.tell(Event::FellBack {
                module: &self.best().clone(),
            })?;
        }
        Ok(has_fallen)
    }
}
