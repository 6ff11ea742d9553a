//! Keeps the files and the log up to date during a reduction.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;

use super::log::{Log, indented, percent};
use crate::files::Output;
use crate::oracle::{Signature, Test};
use crate::reduce::Event;
use crate::report::file_stem;
use crate::{Error, Module, Outcome};

/// A message that varies in a way that no rule knows must not fill the disk.
const MAX_OTHER_FAILURES: usize = 100;

/// The smallest candidate that failed with some other signature.
#[derive(Serialize)]
pub struct OtherFailure {
    pub signature: Signature,
    pub bytes: usize,
    pub path: String,
}

pub struct Keeper<'a> {
    output: &'a Output,
    log: &'a Log,
    test: &'a Test<'a>,
    input_bytes: usize,
    best: Module,
    others: BTreeMap<Signature, (usize, PathBuf)>,
    pub has_fallen_back: bool,
}

impl<'a> Keeper<'a> {
    pub fn start(output: &'a Output, log: &'a Log, test: &'a Test, input: &Module) -> Result<Self> {
        let (input_bytes, best) = (input.size(), input.clone());
        let mut keeper = Self { output, log, test, input_bytes, best, others: BTreeMap::new(), has_fallen_back: false };
        keeper.keep(input)?;
        Ok(keeper)
    }

    pub fn other_failures(&self) -> Vec<OtherFailure> {
        let describe = |(signature, (bytes, path)): (&Signature, &(usize, PathBuf))| OtherFailure {
            signature: signature.clone(),
            bytes: *bytes,
            path: path.display().to_string(),
        };
        self.others.iter().map(describe).collect()
    }

    fn keep_other(&mut self, signature: Signature, module: &Module) -> Result<()> {
        let known = self.others.get(&signature);
        if known.map_or(self.others.len() < MAX_OTHER_FAILURES, |&(bytes, _)| module.size() < bytes) {
            let path = self.output.write_beside(&format!(".other/{}.spv", file_stem(&signature)), module)?;
            self.others.insert(signature, (module.size(), path));
        }
        Ok(())
    }

    fn keep(&mut self, module: &Module) -> Result<()> {
        self.best = module.clone();
        self.output.destination.file().map_or(Ok(()), |_| self.output.write(module))
    }

    pub fn observe(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Gain { pass, module } => {
                self.keep(module)?;
                self.show(pass, true);
            }
            Event::Rejected { pass, edits, module, digest, invalid } => {
                self.test.other_failure(digest).map_or(Ok(()), |signature| self.keep_other(signature, module))?;
                let bytes = module.size();
                let reason =
                    invalid.map_or("not interesting".into(), |complaint| format!("invalid:\n{}", indented(complaint)));
                self.log.detail(&format!("{:11}{pass}: {edits} edits, {bytes} bytes, {reason}", ""));
                self.show(pass, false);
            }
            Event::FellBack { module } => {
                self.has_fallen_back = true;
                self.keep(module)?;
                self.log.warn(&format!(
                    "the result failed the test when run alone, so the test is flaky or not safe in parallel. Falling back to the last one that passes, of {} bytes, and to one test at a time",
                    module.size()
                ));
            }
        }
        Ok(())
    }

    fn show(&self, pass: &str, is_gain: bool) {
        let bytes = self.best.size();
        self.log.progress(
            &format!("{bytes} bytes ({}), {} runs, {pass}", percent(bytes, self.input_bytes), self.test.script.runs()),
            is_gain,
        );
    }

    /// However the reduction ended, a stream now gets the best module.
    pub fn finish(&self, result: Result<Outcome, Error>) -> Result<Outcome> {
        if self.output.destination.file().is_none() {
            self.output.write(&self.best)?;
        }
        result.or_else(|error| match &error {
            Error::InvalidCandidate { module, .. } => {
                bail!("{error}\nIt is in {}", self.output.write_beside(".invalid.spv", module)?.display())
            }
            _ => bail!("{error}\nThe output holds the last gain that could be written."),
        })
    }
}
