//! One reduction, from checking its input to its conclusion.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::checks::Checker;
use super::control::Control;
use super::driver::{Accounts, Driver, Tally, digest_of_modules};
use super::events::Observer;
use super::gates::Gates;
use super::history::History;
use super::ledger::Ledger;
use super::scrub::scrub;
use super::setup::Setup;
use super::{Conclusion, Event, Failure, Options, Resumption, StartError, Stop};
use crate::analysis::{Facts, Rules};
use crate::case::Case;
use crate::ir::Module;
use crate::oracle::{Answer, Cancel, Care, Digest, Examination, Judge, digest_of_all};

pub struct Job<'a> {
    pub input: Case,
    pub options: &'a Options,
    /// Ends the job, and every child that it runs. It stands for `cancel` and `max_time` in `options`.
    pub cancel: Cancel,
    pub journal: Option<PathBuf>,
    /// What the journal goes by, if this is one of several searches that share it.
    pub journal_key: Option<Digest>,
    /// Ignore what the journal holds.
    pub restart: bool,
    /// Answers that are known from elsewhere.
    pub known_answers: Vec<(Digest, Answer)>,
    /// The first word of the command, where its arguments are a part of the case.
    pub program: Option<&'a OsStr>,
    /// A soft time limit, for jobs that take turns: it waits for a few runs, and kills none.
    pub turn_end: Option<Instant>,
}

impl<'a> Job<'a> {
    pub fn new(input: Case, options: &'a Options, cancel: Cancel) -> Self {
        Self {
            input,
            options,
            cancel,
            journal: options.journal.clone(),
            journal_key: None,
            restart: false,
            known_answers: Vec::new(),
            program: None,
            turn_end: None,
        }
    }

    /// Whether the journal is this job's, and `case` has been its best.
    pub fn has_reached(&self, judge: &dyn Judge, case: &Case) -> bool {
        self.journal
            .as_ref()
            .is_some_and(|path| Ledger::has_reached(path, self.key(judge), digest_of_modules(case)))
    }

    pub fn run(self, judge: &dyn Judge, observer: &mut Observer) -> Result<Conclusion, StartError> {
        if self.input.is_closed() {
            return self.run_on_archive(judge, observer);
        }
        self.search(judge, observer)
    }

    pub(super) fn search(
        self,
        judge: &dyn Judge,
        observer: &mut Observer,
    ) -> Result<Conclusion, StartError> {
        let mut setup = Setup::new(&self.input, self.options, &self.cancel)?;
        observer(Event::Validated(&setup.validity)).map_err(failed)?;
        let examination = self.examine(judge, observer)?;
        let mut input = self.spell_out_arguments(judge, observer)?;
        let (ledger, resumption) = self.open_ledger(judge, &examination).map_err(failed)?;

        let is_flaky = examination.hits < examination.runs;
        let mut scrubbing = Vec::new();
        let mut control = None;
        if self.options.scrub {
            let gates = Gates::new(&setup, judge, &ledger, &self.cancel);
            let found = Control::find(&gates, &setup.constraints.snapshot(input.clone()));
            let found = found.map_err(|failure| StartError::Failed(failure.into()))?;
            control = Some(found.clone().ready());
            let later = setup.passes.split_off(setup.scrubbing);
            let unhurried = self.cancel.with_time_limit(None);
            let gates = Gates::new(&setup, judge, &ledger, &unhurried);
            (input, scrubbing) = scrub(&gates, input, self.options, is_flaky, found, observer)?;
            setup.passes.extend(later);
        }

        let gates = Gates::new(&setup, judge, &ledger, &self.cancel);
        let snapshot = Arc::new(setup.constraints.snapshot(input.clone()));
        // Enough for the final check, or for a report.
        let grace = Duration::from_secs(5) + examination.answer_time.saturating_mul(8);
        let mut driver = Driver {
            gates: &gates,
            options: self.options,
            turn_end: self.turn_end,
            accounts: Accounts {
                history: History::new(input.clone(), snapshot.measure),
                observer,
            },
            input: snapshot,
            checker: Checker::new(&gates, self.options.job_count(), is_flaky, grace),
            tally: Tally::default(),
            control,
        };
        let started = Event::Started {
            input: &input,
            examination: &examination,
            resumption,
        };
        let ending = driver
            .accounts
            .tell(started)
            .and_then(|()| search(&mut driver));
        // A journal with nothing in it is of no use either.
        if (matches!(ending, Ok(Stop::Finished)) && !input.is_closed())
            || (ledger.answer_count() == 0 && resumption == Resumption::NoJournal)
        {
            _ = ledger.remove_journal();
        }
        let best = driver.accounts.history.best().case.clone();
        let jobs = driver.jobs();
        let is_flaky = driver.checker.is_flaky;
        let mut passes = driver.tally.passes;
        for (pass, earlier) in passes.iter_mut().zip(scrubbing) {
            pass.tried += earlier.tried;
            pass.kept += earlier.kept;
            pass.invalid += earlier.invalid;
            pass.bytes_removed += earlier.bytes_removed;
        }
        Ok(Conclusion {
            best,
            ending,
            passes,
            validity: setup.validity,
            jobs,
            is_flaky,
            overtime: self.cancel.with_overtime(grace),
        })
    }

    /// Equal for two jobs if one can use the other's journal.
    pub(super) fn key(&self, judge: &dyn Judge) -> Digest {
        if let Some(shared) = self.journal_key {
            return shared;
        }
        let digests = [self.input.subject().digest(), judge.fingerprint()].map(Digest::to_le_bytes);
        let settings = self.options.search_settings();
        digest_of_all([&digests[0][..], &digests[1], settings.as_bytes()])
    }

    fn examine(
        &self,
        judge: &dyn Judge,
        observer: &mut Observer,
    ) -> Result<Examination, StartError> {
        let shared = RefCell::new(&mut *observer);
        // Nothing is lost if a piece of output cannot be shown.
        let echo = |text: &str| _ = shared.borrow_mut()(Event::TestOutput(text));
        let examination = judge.examine(&self.input.subject(), &echo, &self.cancel);
        let examination = examination.map_err(|error| StartError::Failed(error.into()))?;
        let hits = examination.hits;
        if hits == 0 && self.cancel.is_set() {
            return Err(StartError::Stopped(Stop::on(&self.cancel)));
        }
        if hits == 0 {
            return Err(StartError::NotInteresting(examination.objection));
        }
        Ok(examination)
    }

    /// The input, with arguments such as `-O` spelled out if the failure survives that.
    fn spell_out_arguments(
        &self,
        judge: &dyn Judge,
        observer: &mut Observer,
    ) -> Result<Case, StartError> {
        let mut case = self.input.clone();
        let spelled = self
            .program
            .zip(case.arguments.as_ref())
            .and_then(|(program, arguments)| arguments.spelled_out(program, &self.cancel));
        if spelled.is_none() {
            return Ok(case);
        }
        case.arguments = spelled;
        let reply = judge.ask(&case.subject(), Care::Patient, &self.cancel);
        let reply = reply.map_err(|error| StartError::Failed(error.into()))?;
        if self.cancel.is_set() {
            return Ok(self.input.clone());
        }
        if !reply.answer.is_interesting() {
            let warning = "the failure does not show with -O or -Os spelled out as passes, so the flag stays whole";
            observer(Event::Warning(warning)).map_err(failed)?;
            return Ok(self.input.clone());
        }
        Ok(case)
    }

    fn open_ledger(
        &self,
        judge: &dyn Judge,
        examination: &Examination,
    ) -> anyhow::Result<(Ledger, Resumption)> {
        let (ledger, resumption) = match &self.journal {
            Some(path) => {
                Ledger::open(path, self.key(judge), &examination.signature, self.restart)?
            }
            None => (Ledger::in_memory(), Resumption::NoJournal),
        };
        for (digest, answer) in &self.known_answers {
            ledger.answer(*digest, answer.clone(), None)?;
        }
        if !self.known_answers.is_empty() {
            ledger.confirm(false, ledger.now())?;
        }
        Ok((ledger, resumption))
    }
}

fn search(driver: &mut Driver) -> Result<Stop, Failure> {
    let gates = driver.gates;
    let stop = std::thread::scope(|scope| {
        if driver.control.is_none() && driver.options.step_limit != Some(0) {
            let input = driver.input.clone();
            let (sender, receiver) = std::sync::mpsc::channel();
            scope.spawn(move || _ = sender.send(Control::find(gates, &input)));
            driver.control = Some(receiver);
        }
        // The control may show that the device has to be reset before every run.
        if driver.jobs() == 1 || gates.judge.can_reset() {
            driver.take_in_control()?;
        }
        driver.run()
    })?;
    driver.pass_on_warnings()?;
    if accepts_empty_shader(driver)? {
        let warning = "the test accepts an empty shader, so it is probably wrong: it does not look for this bug";
        driver.accounts.warn(warning)?;
    }
    Ok(stop)
}

/// Such a test is most likely wrong. It is asked only if the result gives cause for doubt.
fn accepts_empty_shader(driver: &Driver) -> Result<bool, Failure> {
    let gates = driver.gates;
    let mut case = driver.accounts.history.best().case.clone();
    let ([module], None) = (&mut case.modules[..], &case.pipelines) else {
        return Ok(false);
    };
    let passes = &driver.tally.passes;
    let has_code = Facts::new(module.clone(), Rules::VULKAN)
        .code()
        .next()
        .is_some();
    let has_rejected = passes
        .iter()
        .any(|pass| pass.kept + pass.invalid < pass.tried);
    let has_tried = passes.iter().any(|pass| pass.tried > 0);
    if gates.cancel.is_set() || !has_tried || (has_code && has_rejected) {
        return Ok(false);
    }
    *module = Module::empty_shader();
    if let Some(validator) = gates.setup.validity[0].validator()
        && !matches!(
            validator.complaint(&module.to_bytes(), gates.cancel),
            Ok(None)
        )
    {
        return Ok(false);
    }
    let reply = gates.ask(&case.subject(), Care::Usual, gates.cancel)?;
    Ok(reply.answer.is_interesting() && !gates.cancel.is_set())
}

fn failed(error: anyhow::Error) -> StartError {
    StartError::Failed(format!("{error:#}").into())
}
