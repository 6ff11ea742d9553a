//! A job, and what comes of it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::case::{Arguments, Case, Clues};
use crate::files::Contents;
use crate::ir::Module;
use crate::oracle::{Answer, Examination, Judge, Tester};
use crate::plan::{Plan, Test};
use crate::readable::Undefined;
use crate::reduce::{Ledger, Search, Searched};
use crate::tools::{Cancel, Digest, Validity};

pub struct Job<'a> {
    pub plan: &'a Plan,
    pub input: Case,
    pub(super) judge: &'a dyn Judge,
    /// The same as `judge`, unless that is a function.
    pub(super) tester: Option<&'a Tester<'a>>,
    /// Ends the job, and every child that it runs. It includes the plan's `max_time`.
    pub cancel: Cancel,
    pub journal: Option<PathBuf>,
    /// Ignore what the journal holds.
    pub restart: bool,
    /// What the output holds from an earlier run, if that is smaller than the input.
    pub earlier_output: Option<Contents>,
    /// Answers that are known from elsewhere.
    pub known_answers: Vec<(Digest, Answer)>,
    /// What another input with the same failure was reduced to.
    pub precedent: Option<Case>,
    /// A soft time limit, for jobs that take turns: it waits for a few runs, and kills none.
    pub turn_end: Option<Instant>,
    #[cfg(feature = "cli")]
    pub report: Option<ReportOrder<'a>>,
}

/// Where a report is to go, and what it says about the input.
#[cfg(feature = "cli")]
pub struct ReportOrder<'a> {
    pub reporter: &'a crate::report::Reporter,
    pub folder: PathBuf,
    pub provenance: crate::report::Provenance,
    /// Whether to look for edits of the whole input with which the failure goes away.
    pub wants_workaround: bool,
}

/// The end of a job that had started.
pub struct Conclusion {
    /// Of all its searches together. `ending` is that of the last step.
    pub searched: Searched,
    /// Of each module.
    pub validity: Vec<Validity>,
    /// What each module was reduced from.
    pub originals: Vec<Module>,
    /// Whether their instructions know which of the originals' they were. Those of a module that
    /// was read back from a file do not.
    pub has_lineage: bool,
    /// The readable form, if it was made, and what is still undefined in each of its modules.
    pub readable: Option<(Case, Vec<Vec<Undefined>>)>,
    /// The case as it was when the search started. It is not scrubbed.
    pub start: Case,
    /// The runs of the test that the reduction took, if that is known. A workaround takes no more.
    pub search_runs: Option<usize>,
    #[cfg(feature = "cli")]
    pub workaround: Option<crate::workaround::Workaround>,
    /// The runs of the test that came after the search.
    pub later_runs: usize,
    pub has_report: bool,
}

impl<'a> Job<'a> {
    pub fn of_function(plan: &'a Plan, input: Case, judge: &'a dyn Judge, cancel: Cancel) -> Self {
        Self {
            plan,
            input,
            judge,
            tester: None,
            cancel,
            journal: None,
            restart: false,
            earlier_output: None,
            known_answers: Vec::new(),
            precedent: None,
            turn_end: None,
            #[cfg(feature = "cli")]
            report: None,
        }
    }

    /// `plan` may differ from the tester's in its limits.
    pub fn new(plan: &'a Plan, mut input: Case, tester: &'a Tester<'a>, cancel: Cancel) -> Self {
        if let Some(command) = plan.test.users_command()
            && plan.edits.reduce_args
            && input.arguments.is_none()
        {
            input.arguments = Some(Arguments::new(command.args(), input.file_count()));
        }
        Self {
            tester: Some(tester),
            ..Self::of_function(plan, input, tester, cancel)
        }
    }

    pub(super) fn clues(&self, examination: &Examination) -> Clues {
        let mut opcodes = self.plan.criteria.condition.opcodes.clone();
        if let Test::Opcodes(wanted) = &self.plan.test {
            opcodes.extend(wanted);
        }
        Clues {
            message: examination.message.clone(),
            opcodes,
            precedent: self.precedent.clone(),
        }
    }

    /// `answer_time` is about how long the test takes.
    pub(super) fn search<'s>(
        &'s self,
        ledger: &'s Ledger,
        clues: &'s Clues,
        answer_time: Duration,
    ) -> Search<'s> {
        Search {
            plan: self.plan,
            judge: self.judge,
            ledger,
            clues,
            cancel: &self.cancel,
            turn_end: self.turn_end,
            // Enough for the final check, or for a report.
            grace: Duration::from_secs(5) + answer_time.saturating_mul(8),
        }
    }
}

impl Conclusion {
    pub fn new(searched: Searched, originals: Vec<Module>, has_lineage: bool) -> Self {
        Self {
            start: searched.best.clone(),
            search_runs: None,
            #[cfg(feature = "cli")]
            workaround: None,
            searched,
            validity: Vec::new(),
            originals,
            has_lineage,
            readable: None,
            later_runs: 0,
            has_report: false,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.searched.is_finished()
    }

    /// The original of a module, if its names and lines are known and may be shown.
    pub fn traceable_original(&self, index: usize, plan: &Plan) -> Option<&Module> {
        (self.has_lineage && !plan.edits.scrub).then(|| &self.originals[index])
    }

    /// What the output is to hold.
    pub fn result(&self, plan: &Plan) -> &Case {
        match &self.readable {
            Some((readable, _)) if plan.readable => readable,
            _ => &self.searched.best,
        }
    }
}

/// What runs the plan's test: a process for each run of the user's command, or workers for a task of
/// spvmin's own, which gets `file_count` files. `cancel` ends the whole command.
#[cfg(feature = "cli")]
pub fn runner_for(
    plan: Plan,
    file_count: usize,
    cancel: &Cancel,
) -> std::io::Result<crate::oracle::Runner> {
    if plan.criteria.condition.goal != crate::plan::Goal::Acceptance
        || plan.criteria.condition.sorts
    {
        // A command that is to crash hundreds of times must not leave a core file each time.
        crate::sys::quieten_crashes()?;
    }
    let workers = crate::worker::workers_for(&plan, file_count);
    crate::oracle::Runner::new(plan, workers, cancel)
}
