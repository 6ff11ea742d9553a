//! Keeps the output, and the files beside it, up to date during a reduction.
//!
//! The output never grows while the journal vouches for it. Where it has to, what it held is first
//! copied to `OUTPUT.unconfirmed/`, so that no module which once passed the test is lost.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::log::Log;
use super::result_form::Form;
use crate::case::Case;
use crate::files::{Contents, Destination, Output, remove_abandoned_drafts};
use crate::oracle::{Answer, Signature};
use crate::reduce::{Event, Findings, Rejection, Resumption};
use crate::tools::{Cancel, Stamp, WrongNumber, file_stem, stamp};

const OTHER: &str = ".other";
const UNCONFIRMED: &str = ".unconfirmed";
const EARLIER: &str = ".earlier";
const SET_ASIDE: &str = ".set-aside";

/// For a disassembler, once the time is up.
const WRITING_TIME: Duration = Duration::from_secs(5);

pub struct ResultFiles<'a> {
    output: &'a Output,
    form: &'a Form,
    log: &'a Log,
    cancel: &'a Cancel,
    /// The inputs that the output may replace, and that have no backup yet.
    inputs: &'a [PathBuf],
    /// What the output held at the start.
    earlier: Option<Contents>,
    /// Those of the output's files, as they were left.
    stamps: Vec<Option<Stamp>>,
    /// What the output holds, or a stream is going to get.
    held: Option<Contents>,
    /// Whether those are from an earlier run, which this one has yet to catch up with.
    is_behind: bool,
    /// A copy of a finished run's output, kept until this run has finished too.
    replaced: Option<PathBuf>,
    others: Findings,
    other_paths: BTreeMap<Signature, PathBuf>,
}

impl<'a> ResultFiles<'a> {
    pub fn new(
        output: &'a Output,
        form: &'a Form,
        earlier: Option<Contents>,
        inputs: &'a [PathBuf],
        log: &'a Log,
        cancel: &'a Cancel,
    ) -> Self {
        Self {
            output,
            form,
            log,
            cancel,
            inputs,
            earlier,
            stamps: Vec::new(),
            held: None,
            is_behind: false,
            replaced: None,
            others: Findings::default(),
            other_paths: BTreeMap::new(),
        }
    }

    pub fn size(&self) -> usize {
        self.held.as_ref().map_or(0, Contents::size)
    }

    /// The smallest candidate for each other signature, and where it is.
    pub fn other_failures(&self) -> impl Iterator<Item = (&Signature, &Case, &PathBuf)> {
        self.others.iter().filter_map(|(signature, case)| {
            Some((signature, case, self.other_paths.get(signature)?))
        })
    }

    pub fn observe(&mut self, event: &Event) -> Result<()> {
        ensure!(
            !self.is_overwritten(),
            "the test, or another program, has written spvmin's output. Have it write another file, such as /dev/null"
        );
        match *event {
            Event::Started {
                input, resumption, ..
            } => self.start(input, resumption)?,
            Event::Gain { case, .. } if self.is_behind && case.size() > self.size() => {}
            Event::Gain { case, .. } => self.write(&self.contents_of(case)?)?,
            Event::Readable(case) => self.write(&self.contents_of(case)?)?,
            Event::FellBack { case, unconfirmed } => {
                let dropped = unconfirmed.iter().map(|case| self.contents_of(case));
                let dropped: Vec<Contents> = dropped.collect::<Result<_>>()?;
                self.keep_unconfirmed(dropped.into_iter().chain(self.held.clone()))?;
                self.write(&self.contents_of(case)?)?;
            }
            Event::Rejected {
                case,
                reason: Rejection::Answered(Answer::Other(signature)),
                ..
            } => self.keep_other_failure(signature, case)?,
            Event::Widened(signature) => {
                for same in self.others.take_those_of(signature) {
                    if let Some(path) = self.other_paths.remove(&same) {
                        _ = std::fs::remove_file(path);
                    }
                }
            }
            Event::Rejected {
                case,
                reason: Rejection::SetAside,
                ..
            } => {
                let path = self.write_in(SET_ASIDE, &self.contents_of(case)?)?;
                self.log.note(&format!(
                    "the candidate that is set aside is in {}",
                    path.display()
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// However the job has ended, the output now gets the result. No test may be running.
    pub fn finish(
        &mut self,
        result: &Case,
        wrong: Option<&WrongNumber>,
        is_finished: bool,
    ) -> Result<()> {
        let overtime = self.cancel.with_overtime(WRITING_TIME);
        let contents = self.form.contents(result, wrong, &overtime)?;
        if self.output.path().is_none() {
            self.held = Some(contents.clone());
            return self.output.write(&contents, &overtime);
        }
        // Another version of spvmin, or a flaky test, may have led the earlier run elsewhere.
        let is_held = Some(contents.digest()) == self.held.as_ref().map(Contents::digest);
        if self.is_behind && is_finished && !is_held {
            self.keep_unconfirmed(self.held.clone())?;
        }
        if self.is_overwritten() {
            self.log
                .warn("something else has written the output, which now holds the result again");
            self.held = None;
        }
        if self.held.is_none() || ((is_finished || wrong.is_some()) && !is_held) {
            self.write(&contents)?;
        }
        match &self.replaced {
            Some(copy) if is_finished => remove_with_empty_folder(copy),
            Some(copy) => self
                .log
                .note(&format!("the earlier output is kept as {}", copy.display())),
            None => {}
        }
        Ok(())
    }

    fn start(&mut self, input: &Case, resumption: Resumption) -> Result<()> {
        for folder in [OTHER, UNCONFIRMED, EARLIER, SET_ASIDE] {
            remove_abandoned_drafts(&self.output.path_beside(folder));
        }
        for input in self.inputs {
            if let Some(backup) = self.output.back_up(input)? {
                self.log
                    .note(&format!("the input is kept as {}", backup.display()));
            }
        }
        match self.earlier.take().filter(|it| it.size() < input.size()) {
            Some(earlier) if resumption == Resumption::NoJournal => {
                self.replaced = Some(self.write_in(EARLIER, &earlier)?);
            }
            Some(earlier) if resumption == Resumption::Discarded => {
                self.log
                    .note("starting afresh, and not from the journal of an earlier reduction");
                self.keep_unconfirmed([earlier])?;
            }
            // The test may have written it since it was read.
            Some(earlier) if matches!(resumption, Resumption::Resumed(_)) => {
                self.write(&earlier)?;
                self.is_behind = true;
                return Ok(());
            }
            Some(earlier) => self.keep_unconfirmed([earlier])?,
            None => {}
        }
        self.write(&self.contents_of(input)?)
    }

    fn contents_of(&self, case: &Case) -> Result<Contents> {
        self.form
            .contents(case, None, &self.cancel.with_overtime(WRITING_TIME))
    }

    fn write(&mut self, contents: &Contents) -> Result<()> {
        if self.output.path().is_some() {
            // Scrubbing may have used up the time before anything is written.
            let cancel = self.cancel.with_overtime(WRITING_TIME);
            let cancel = if self.held.is_none() {
                &cancel
            } else {
                self.cancel
            };
            match self.output.write(contents, cancel) {
                // The disassembler was stopped. The output stays as it is, and the journal has the gain.
                Err(_) if self.cancel.is_set() && self.held.is_some() => return Ok(()),
                written => written?,
            }
        }
        self.held = Some(contents.clone());
        self.stamps = self.present_stamps();
        self.is_behind = false;
        Ok(())
    }

    fn is_overwritten(&self) -> bool {
        self.held.is_some() && self.stamps != self.present_stamps()
    }

    fn present_stamps(&self) -> Vec<Option<Stamp>> {
        self.output
            .destinations()
            .filter_map(Destination::file)
            .map(stamp)
            .collect()
    }

    fn keep_other_failure(&mut self, signature: &Signature, case: &Case) -> Result<()> {
        if self.others.offer(signature, case) {
            let name = format!("{OTHER}/{}", file_stem(signature));
            let path = self.output.write_beside(&name, &self.contents_of(case)?)?;
            self.other_paths.insert(signature.clone(), path);
        }
        Ok(())
    }

    fn keep_unconfirmed(&self, cases: impl IntoIterator<Item = Contents>) -> Result<()> {
        for contents in cases {
            self.write_in(UNCONFIRMED, &contents)?;
        }
        let folder = self.output.path_beside(UNCONFIRMED);
        self.log.note(&format!(
            "smaller modules that once passed are kept in {}",
            folder.display()
        ));
        Ok(())
    }

    /// Names the modules by their size and contents.
    fn write_in(&self, folder: &str, contents: &Contents) -> Result<PathBuf> {
        let hash = contents.digest() as u32;
        let name = format!("{folder}/{}-{hash:08x}", contents.size());
        self.output.write_beside(&name, contents)
    }
}

/// A copy that cannot be removed does no harm.
fn remove_with_empty_folder(copy: &Path) {
    _ = if copy.is_dir() {
        fs::remove_dir_all(copy)
    } else {
        fs::remove_file(copy)
    };
    _ = copy.parent().map(fs::remove_dir);
}
