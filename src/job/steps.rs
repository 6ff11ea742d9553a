//! A job's steps, in their order.

use std::cell::RefCell;
use std::time::Duration;

use super::{Conclusion, Job};
use crate::case::Case;
use crate::ir::Set;
use crate::oracle::{Answer, Care, Examination};
use crate::reduce::{
    Event, Failure, Observer, PassStats, Rejection, Resumption, Search, Searched, Setup,
    StartError, Stop,
};

/// The searches of one job so far. Each goes on from the one before.
struct Course {
    /// For `searched.best`.
    setup: Setup,
    searched: Searched,
}

impl Job<'_> {
    pub fn run(&self, observer: &mut Observer) -> Result<Conclusion, StartError> {
        let existing = self.existing_journal()?;
        let mut input = self.input.clone();
        #[cfg(feature = "cli")]
        let choice = self.choose_inputs(&mut input, existing.as_ref(), observer)?;
        let setup = Setup::new(&input, &self.plan.edits, &self.cancel)?;
        if !input.is_closed() {
            observer(Event::Validated(&setup.validity))?;
        }
        let examination = self.examine(&input, observer)?;
        let signature = examination.signature.clone();
        let (ledger, resumption) = self.open_journal(existing, &input, signature, observer)?;
        #[cfg(feature = "cli")]
        choice.map_or(Ok(()), |choice| ledger.note_choice(choice))?;
        self.spell_out_arguments(&mut input, observer)?;

        let clues = self.clues(&examination);
        let search = self.search(&ledger, &clues, examination.answer_time);
        let start = input.clone();
        let mut course = Course {
            setup,
            searched: Searched::at(input, examination.hits < examination.runs),
        };
        if self.plan.edits.scrub {
            course.scrub(search, observer)?;
        }
        let started = Event::Started {
            input: &course.searched.best,
            examination: &examination,
            resumption,
        };
        let reduced = observer(started).map_err(Failure::from);
        if let Err(failure) = reduced.and_then(|()| self.reduce(&mut course, search, observer)) {
            course.searched.ending = Err(failure);
        }

        let mut conclusion = self.conclude(course, resumption);
        conclusion.start = start;
        // A job that has carried on from its journal has had most answers for nothing.
        let runs = self.tester.map(|tester| tester.runner.counts().runs);
        conclusion.search_runs = runs.map(|runs| runs.max(ledger.answer_count()));
        if conclusion.searched.ending.is_ok()
            && let Err(failure) = self.study(search, &mut conclusion, observer)
        {
            conclusion.searched.ending = Err(failure);
        }
        // The answers of a test that fails on anything are of no use, and neither are none at all.
        let is_over = match conclusion.searched.ending {
            Ok(Stop::Finished) => !self.cancel.is_flagged(),
            Err(Failure::NeedsNoShader) => true,
            _ => ledger.answer_count() == 0 && resumption == Resumption::NoJournal,
        };
        if is_over {
            _ = ledger.remove_journal();
        }
        Ok(conclusion)
    }

    /// Reduces, and once more if that has shown the signature to hold too much.
    fn reduce(
        &self,
        course: &mut Course,
        search: Search,
        observer: &mut Observer,
    ) -> Result<(), Failure> {
        let before = course.searched.tried();
        let mut others = Set::default();
        course.reduce(search, before, &mut |event| {
            if let Event::Rejected {
                reason: Rejection::Answered(Answer::Other(signature)),
                ..
            } = event
            {
                others.insert(signature.clone());
            }
            observer(event)
        })?;
        if course.searched.is_finished()
            && let Some(widened) = self.tester.and_then(|tester| tester.widen(&others))
        {
            observer(Event::Widened(widened))?;
            course.reduce(search, before, observer)?;
        }
        Ok(())
    }

    fn examine(&self, input: &Case, observer: &mut Observer) -> Result<Examination, StartError> {
        let shared = RefCell::new(&mut *observer);
        // Nothing is lost if a piece of output cannot be shown.
        let echo = |text: &str| _ = shared.borrow_mut()(Event::TestOutput(text));
        let examination = self.judge.examine(&input.subject(), &echo, &self.cancel)?;
        match examination.hits {
            0 if self.cancel.is_set() => Err(StartError::Stopped(Stop::on(&self.cancel))),
            0 => Err(StartError::NotInteresting(examination.objection)),
            _ => Ok(examination),
        }
    }

    /// Spells out arguments such as `-O`, if the failure survives that.
    fn spell_out_arguments(
        &self,
        input: &mut Case,
        observer: &mut Observer,
    ) -> Result<(), StartError> {
        let mut case = input.clone();
        let both = self.plan.test.users_command().zip(case.arguments.take());
        case.arguments =
            both.and_then(|(command, own)| own.spelled_out(command.first(), &self.cancel));
        if case.arguments.is_none() {
            return Ok(());
        }
        let subject = case.subject();
        let reply = self.judge.ask(&subject, Care::Patient, &self.cancel)?;
        if self.cancel.is_set() {
            return Ok(());
        }
        if reply.answer.is_interesting() {
            *input = case;
        } else {
            observer(Event::Warning(
                "the failure does not show with -O or -Os spelled out as passes, so the flag stays whole",
            ))?;
        }
        Ok(())
    }

    /// The result keeps only the modules that are still in its archive. A job that has not caught
    /// up with an earlier run ends on that one's output.
    fn conclude(&self, course: Course, resumption: Resumption) -> Conclusion {
        let mut searched = course.searched;
        let validity = course.setup.validity.into_iter().enumerate();
        let validity = validity.filter(|&(index, _)| searched.best.uses(index));
        let validity = validity.map(|(_, validity)| validity).collect();
        searched.best = searched.best.without_unused_modules();

        let mut has_lineage = true;
        if let Some(earlier) = &self.earlier_output
            && matches!(resumption, Resumption::Resumed(_))
            && !searched.is_finished()
            && !searched.has_gone_back
            && earlier.size() < searched.best.size()
        {
            searched.best = searched.best.holding(earlier.clone());
            has_lineage = false;
        }
        let originals = match &searched.best.pipelines {
            Some(pipelines) => pipelines.originals().cloned().collect(),
            None => self.input.modules.clone(),
        };
        Conclusion {
            validity,
            ..Conclusion::new(searched, originals, has_lineage)
        }
    }
}

impl Course {
    /// Scrubbing has no limit on its steps or its time. No client hears of a case until it has
    /// finished, so none can write one that is half scrubbed.
    fn scrub(&mut self, search: Search, observer: &mut Observer) -> Result<(), StartError> {
        let mut plan = search.plan.clone();
        plan.limits.step_limit = None;
        plan.edits.thorough = false;
        let search = Search {
            plan: &plan,
            cancel: &search.cancel.with_time_limit(None),
            turn_end: None,
            grace: Duration::ZERO,
            ..search
        };
        let mut quiet = |event: Event| match event {
            Event::Warning(_) | Event::Validated(_) => observer(event),
            _ => Ok(()),
        };
        self.select_pipelines(search, &mut quiet)?;
        if self.searched.is_finished() {
            let count = self.setup.passes.iter().filter(|pass| pass.scrubs).count();
            let later = self.setup.passes.split_off(count);
            self.go_on(search, &mut quiet);
            self.setup.passes.extend(later);
        }
        match &self.searched.ending {
            Ok(Stop::Finished) => Ok(()),
            Ok(stop) => Err(StartError::Stopped(*stop)),
            Err(failure) => Err(StartError::Failed(
                format!("scrubbing did not finish: {failure}").into(),
            )),
        }
    }

    /// The first `before` candidates that were tried do not count towards the step limit.
    fn reduce(
        &mut self,
        search: Search,
        before: usize,
        observer: &mut Observer,
    ) -> Result<(), Failure> {
        let start = self.searched.best.clone();
        match self.select_pipelines(search, observer) {
            Err(StartError::Stopped(stop)) => self.searched.ending = Ok(stop),
            Err(error) => return Err(Failure::Other(error.into())),
            Ok(()) => {}
        }
        if !self.searched.is_finished() {
            return Ok(());
        }
        let mut plan = search.plan.clone();
        if let Some(limit) = &mut plan.limits.step_limit {
            *limit = limit.saturating_sub(self.searched.tried() - before);
        }
        let earlier = std::mem::take(&mut self.searched.passes);
        let plan = &plan;
        self.go_on(Search { plan, ..search }, observer);
        let doubt = match self.searched.ending {
            Ok(_) => search.doubt_result(&self.setup, &self.searched),
            Err(_) => Ok(None),
        };
        add_up(&mut self.searched.passes, earlier);
        // No gain means anything then.
        if let Err(Failure::NeedsNoShader) = doubt {
            let (case, unconfirmed) = (&start, &[]);
            observer(Event::FellBack { case, unconfirmed })?;
            self.searched.best = start;
            self.searched.has_gone_back = true;
        }
        if let Some(warning) = doubt? {
            observer(Event::Warning(warning))?;
        }
        Ok(())
    }

    /// If the case is a closed archive: finds the pipelines that matter, and then opens those.
    fn select_pipelines(
        &mut self,
        search: Search,
        observer: &mut Observer,
    ) -> Result<(), StartError> {
        if !self.searched.best.is_closed() {
            return Ok(());
        }
        self.go_on(search, observer);
        if self.searched.is_finished() {
            let opened = self.searched.best.clone().opened();
            let opened = opened.map_err(StartError::refused)?;
            self.setup = Setup::new(&opened, &search.plan.edits, search.cancel)?;
            self.searched.best = opened;
            observer(Event::Validated(&self.setup.validity))?;
        }
        Ok(())
    }

    fn go_on(&mut self, search: Search, observer: &mut Observer) {
        let best = self.searched.best.clone();
        let next = search.run(&self.setup, best, self.searched.is_flaky, observer);
        let earlier = std::mem::replace(&mut self.searched, next);
        add_up(&mut self.searched.passes, earlier.passes);
    }
}

fn add_up(passes: &mut Vec<PassStats>, earlier: Vec<PassStats>) {
    for earlier in earlier {
        let Some(pass) = passes.iter_mut().find(|pass| pass.name == earlier.name) else {
            passes.push(earlier);
            continue;
        };
        pass.tried += earlier.tried;
        pass.kept += earlier.kept;
        pass.invalid += earlier.invalid;
        pass.bytes_removed += earlier.bytes_removed;
    }
}
