//! Keeps the files and the log up to date during a reduction.

use anyhow::{Result, bail};
use serde::Serialize;

use super::log::{Log, indented, percent};
use crate::files::Output;
use crate::oracle::{Signature, Test};
use crate::reduce::{Event, Findings};
use crate::report::file_stem;
use crate::{Error, Module, Outcome};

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
    others: Findings,
    pub has_fallen_back: bool,
}

impl<'a> Keeper<'a> {
    pub fn start(output: &'a Output, log: &'a Log, test: &'a Test, input: &Module) -> Result<Self> {
        let (input_bytes, best) = (input.size(), input.clone());
        let mut keeper = Self {
            output,
            log,
            test,
            input_bytes,
            best,
            others: Findings::default(),
            has_fallen_back: false,
        };
        keeper.keep(input)?;
        Ok(keeper)
    }

    pub fn other_failures(&self) -> Vec<OtherFailure> {
        let describe = |(signature, module): (&Signature, &Module)| OtherFailure {
            signature: signature.clone(),
            bytes: module.size(),
            path: self
                .output
                .path_beside(&suffix_for(signature))
                .display()
                .to_string(),
        };
        self.others.iter().map(describe).collect()
    }

    fn keep(&mut self, module: &Module) -> Result<()> {
        self.best = module.clone();
        self.output
            .destination
            .file()
            .map_or(Ok(()), |_| self.output.write(module))
    }

    pub fn observe(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Gain { pass, module } => {
                self.keep(module)?;
                self.show(pass, true);
            }
            Event::Rejected {
                pass,
                edits,
                module,
                digest,
                invalid,
            } => {
                if let Some(signature) = self
                    .test
                    .other_failure(digest)
                    .filter(|other| self.others.offer(other, module))
                {
                    self.output.write_beside(&suffix_for(&signature), module)?;
                }
                let bytes = module.size();
                let reason = invalid.map_or("not interesting".into(), |complaint| {
                    format!("invalid:\n{}", indented(complaint))
                });
                self.log.detail(&format!(
                    "{:11}{pass}: {edits} edits, {bytes} bytes, {reason}",
                    ""
                ));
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
            &format!(
                "{bytes} bytes ({}), {} runs, {pass}",
                percent(bytes, self.input_bytes),
                self.test.script.runs()
            ),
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
                bail!(
                    "{error}\nIt is in {}",
                    self.output.write_beside(".invalid.spv", module)?.display()
                )
            }
            _ => bail!("{error}\nThe output holds the last gain that could be written."),
        })
    }
}

fn suffix_for(signature: &str) -> String {
    format!(".other/{}.spv", file_stem(signature))
}
