//! `summary.json`: all that a triage has found. It is also what a baseline and a merge read.

use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Shard, pages};
use crate::files::Destination;
use crate::oracle::Signature;

/// Raised when a field changes its meaning or goes. New fields leave it as it is.
pub const SCHEMA_VERSION: u32 = 1;

const JSON: &str = "summary.json";
const JUNIT: &str = "junit.xml";
const INDEX: &str = "index.html";
pub const FILES: [&str; 3] = [JSON, JUNIT, INDEX];

/// Whether spvmin wrote this one of [`FILES`]. Each says so itself, since a kill can leave some
/// without the others.
pub(super) fn is_own(folder: &Path, file: &str) -> bool {
    if file == JSON {
        return Summary::read(folder).is_ok();
    }
    let text = std::fs::read_to_string(folder.join(file)).unwrap_or_default();
    text.contains("<title>spvmin triage") || text.contains(r#"<testsuites name="spvmin triage""#)
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub schema_version: u32,
    pub command: String,
    /// Which shares of the inputs this covers; all of them if it is empty.
    pub shards: Vec<Shard>,
    /// False if inputs are left to sort, or modules to reduce.
    pub complete: bool,
    pub buckets: Vec<Bucket>,
    pub fixed: Vec<Fixed>,
    /// The signatures that `--ignore` has muted.
    pub ignored: Vec<Signature>,
    pub inputs: Vec<Input>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bucket {
    pub signature: Signature,
    pub status: Status,
    pub found_while_reducing: bool,
    pub inputs: Vec<String>,
    /// The reproducer's path from the output folder. The rest of its report is beside it.
    pub reduced: String,
    pub reduced_bytes: usize,
    /// The input from which the reproducer comes.
    pub origin: String,
    /// Whether the reproducer's reduction ran to its end.
    pub finished: bool,
    /// Its size in bytes, by the number of candidates tested.
    pub trace: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    New,
    /// The baseline has it.
    Known,
}

/// A bucket of the baseline whose reproducer no longer fails in its way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fixed {
    pub signature: Signature,
    pub outcome: InputStatus,
    pub new_signature: Option<Signature>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub path: String,
    pub outcome: InputStatus,
    pub signature: Option<Signature>,
    /// Why it is unreadable.
    pub cause: Option<String>,
    /// What the validator says, if it was asked.
    pub valid: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InputStatus {
    Passed,
    Failed,
    TimedOut,
    Flaky,
    Unreadable,
    /// The time ran out before its turn.
    Pending,
}

impl Summary {
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            schema_version: u32,
        }
        let path = folder.join(JSON);
        let read = || {
            let text = std::fs::read_to_string(&path)?;
            let text = text.trim_start_matches('\u{feff}');
            let Version { schema_version } = serde_json::from_str(text)?;
            ensure!(
                schema_version <= SCHEMA_VERSION,
                "it was written by a newer spvmin"
            );
            let summary: Self = serde_json::from_str(text)?;
            let is_inside = |path: &str| {
                Path::new(path)
                    .components()
                    .all(|part| matches!(part, Component::Normal(_)))
            };
            ensure!(
                summary
                    .buckets
                    .iter()
                    .all(|bucket| is_inside(&bucket.reduced)),
                "a reproducer is outside its folder"
            );
            Ok(summary)
        };
        read().with_context(|| format!("cannot read the triage in {}", path.display()))
    }

    /// Puts the buckets in order, and writes the summary in each of its forms. The reports must be there.
    pub(super) fn write(&mut self, folder: &Path) -> Result<()> {
        self.buckets.sort_by_key(|bucket| {
            (
                bucket.status,
                std::cmp::Reverse(bucket.inputs.len()),
                bucket.signature.clone(),
            )
        });
        let json = serde_json::to_string_pretty(self)? + "\n";
        for (name, text) in [
            (INDEX, pages::index(self, folder)?),
            (JUNIT, pages::junit(self)?),
            (JSON, json),
        ] {
            Destination::open(&folder.join(name))?.write(text.as_bytes())?;
        }
        Ok(())
    }

    pub fn count(&self, outcome: InputStatus) -> usize {
        self.inputs
            .iter()
            .filter(|input| input.outcome == outcome)
            .count()
    }
}

impl Bucket {
    /// The report's folder, from the output folder.
    pub(super) fn folder(&self) -> &Path {
        Path::new(&self.reduced).parent().unwrap_or(Path::new(""))
    }
}
