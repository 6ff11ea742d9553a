//! `summary.json`: all that a triage has found. It is also what a baseline and a merge read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::oracle::Signature;
use crate::oracle::signature::Kind;
use crate::plan::RunSettings;

/// Raised when a field changes its meaning or goes. New fields leave it as it is.
pub const SCHEMA_VERSION: u32 = 1;

/// Raised when one failure gets another signature than before. See `upgrade.rs`.
pub const SIGNATURE_VERSION: u32 = 3;

pub(super) const BUCKETS: &str = "buckets";
pub(super) const JSON: &str = "summary.json";
pub(super) const JUNIT: &str = "junit.xml";
pub(super) const INDEX: &str = "index.html";
const FILES: [&str; 3] = [JSON, JUNIT, INDEX];

/// One of [`FILES`] that spvmin did not write. Each says so itself, since a kill can leave some
/// without the others.
pub(super) fn foreign_file(folder: &Path) -> Option<&'static str> {
    let is_own = |file| {
        if file == JSON {
            return Summary::read(folder).is_ok();
        }
        let text = std::fs::read_to_string(folder.join(file)).unwrap_or_default();
        text.contains("<title>spvmin triage")
            || text.contains(r#"<testsuites name="spvmin triage""#)
    };
    FILES
        .into_iter()
        .find(|&file| folder.join(file).exists() && !is_own(file))
}

/// As `2026-01-31`, in UTC.
pub(super) fn date_of(time: SystemTime) -> String {
    let time = humantime::format_rfc3339_seconds(time.max(SystemTime::UNIX_EPOCH)).to_string();
    time.split('T').next().unwrap_or_default().into()
}

pub(super) fn today() -> String {
    date_of(SystemTime::now())
}

fn first_version() -> u32 {
    1
}

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub schema_version: u32,
    /// The lowest that any part of this has.
    #[serde(default = "first_version")]
    pub signature_version: u32,
    /// The day on which the triage began.
    #[serde(default)]
    pub date: String,
    /// Why triage itself failed. All that follows is then the baseline's, unless the inputs had been sorted.
    pub error: Option<String>,
    pub command: String,
    /// Of the name of each program that the command runs. See `night.rs`.
    #[serde(default)]
    pub program_digests: BTreeSet<String>,
    /// How many programs the command can miss, and still find a bug.
    #[serde(default)]
    pub optional_programs: usize,
    /// Whether all under `buckets/` is scrubbed.
    #[serde(default)]
    pub scrubbed: bool,
    /// Which shares of the inputs this covers; all of them if it is empty.
    pub shards: Vec<Shard>,
    /// False if inputs are left to sort, modules to reduce, or reports to write.
    pub complete: bool,
    /// Whether the night has not come to its end. No exit status has told of its new buckets then,
    /// so they are new in the next night too.
    #[serde(default)]
    pub cut_short: bool,
    pub buckets: Vec<Bucket>,
    /// The baseline's buckets whose reproducer passes, and that no input hits.
    pub fixed: Vec<Fate>,
    /// Those whose reproducer fails in another way.
    #[serde(default)]
    pub changed: Vec<Fate>,
    /// What earlier nights have called fixed, and has not come back.
    #[serde(default)]
    pub fixed_earlier: Vec<Fate>,
    /// The signatures that `--ignore` has muted.
    pub ignored: Vec<Signature>,
    pub inputs: Vec<Input>,
    /// If the inputs are an application's dispatches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capture: Option<Capture>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Capture {
    /// How the application has ended, in words.
    pub ending: String,
    pub device: String,
    /// All that it has submitted.
    pub dispatches: u64,
    /// The one that the device had not finished when it ended.
    pub in_flight: Option<String>,
    /// The pipeline of each input, by the input's path.
    pub pipelines: BTreeMap<String, String>,
    pub left_out: Vec<LeftOut>,
}

/// Dispatches of one pipeline that are no inputs.
#[derive(Clone, Serialize, Deserialize)]
pub struct LeftOut {
    pub pipeline: String,
    pub count: u64,
    pub reason: String,
    /// Whether that is just because some inputs are like them.
    pub are_repeats: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bucket {
    pub signature: Signature,
    #[serde(default = "first_version")]
    pub signature_version: u32,
    #[serde(default)]
    pub kind: Kind,
    pub status: Status,
    #[serde(default)]
    pub history: History,
    #[serde(default)]
    pub first_seen: String,
    /// What the baseline called it, or what its reproducer gave before it changed.
    #[serde(default)]
    pub previous_signatures: Vec<Signature>,
    pub found_while_reducing: bool,
    /// Whether some run on its reproducer, or on the source of that, has missed the failure.
    #[serde(default)]
    pub flaky: bool,
    pub inputs: Vec<String>,
    /// The reproducer's path from the output folder. Under `buckets/`, the rest of its report is
    /// beside it. One that has no report is under `state/`.
    pub reduced: String,
    pub reduced_bytes: usize,
    /// Under `--wrong-result`: the settings of its run, if they are not the command's own.
    pub runs_on: Option<RunSettings>,
    /// With `--reduce-args`, the words of the command that the reproducer needs.
    pub reduced_command: Option<Vec<String>>,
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

/// [`Status`] in more detail, in the order of urgency. All but the last are new.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum History {
    /// It was fixed, and is back.
    Regressed,
    #[default]
    New,
    /// A reproducer of the baseline now fails in this way.
    Changed,
    Known,
}

impl History {
    pub(super) fn status(self) -> Status {
        match self {
            Self::Known => Status::Known,
            _ => Status::New,
        }
    }
}

/// A bucket of the baseline whose reproducer no longer fails in its way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fate {
    pub signature: Signature,
    pub outcome: InputStatus,
    pub new_signature: Option<Signature>,
    #[serde(default)]
    pub first_seen: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub path: String,
    pub outcome: InputStatus,
    pub signature: Option<Signature>,
    /// Why it is unreadable, or was not tried.
    pub cause: Option<String>,
    /// Under `--wrong-result`: how many numbers a pass has compared.
    pub compared: Option<usize>,
    /// If that has judged only a sample of its workgroups: how many, and of how many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampled_workgroups: Option<[u64; 2]>,
    /// What the validator says, if it was asked.
    pub valid: Option<bool>,
    /// Whether it was not tried because it takes spvmin or the machine down.
    #[serde(default)]
    pub set_aside: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InputStatus {
    Passed,
    Failed,
    TimedOut,
    Flaky,
    Unreadable,
    /// The tool never got to it.
    NotTried,
    /// The time ran out before its turn.
    #[default]
    Pending,
}

impl Summary {
    pub(super) fn empty() -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            signature_version: SIGNATURE_VERSION,
            complete: true,
            ..Self::default()
        }
    }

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
            let mut summary: Self = serde_json::from_str(text)?;
            if summary.date.is_empty() {
                summary.fill_in(date_of(std::fs::metadata(&path)?.modified()?));
            }
            let paths = summary.buckets.iter().map(|it| Path::new(&it.reduced));
            let mut parts = paths.flat_map(Path::components);
            let are_inside = parts.all(|part| matches!(part, Component::Normal(_)));
            ensure!(are_inside, "a reproducer is outside its folder");
            Ok(summary)
        };
        read().with_context(|| format!("cannot read the triage in {}", path.display()))
    }

    /// Gives a summary from before there were dates the fields that it lacks.
    fn fill_in(&mut self, date: String) {
        for bucket in &mut self.buckets {
            bucket.kind = Kind::of(&bucket.signature);
            bucket.first_seen = date.clone();
            if bucket.status == Status::Known {
                bucket.history = History::Known;
            }
        }
        for fate in &mut self.fixed {
            fate.first_seen = date.clone();
        }
        let has_changed = |fate: &mut Fate| fate.outcome != InputStatus::Passed;
        self.changed = self.fixed.extract_if(.., has_changed).collect();
        self.date = date;
    }

    /// A bug that has a bucket is not fixed, whatever one reproducer does.
    pub(super) fn drop_false_fixes(&mut self) {
        let is_open = |signature: &Signature| {
            self.buckets.iter().any(|bucket| {
                let is_renamed = bucket.history == History::Known
                    && bucket.previous_signatures.contains(signature);
                bucket.signature == *signature || is_renamed
            })
        };
        self.fixed.retain(|fate| !is_open(&fate.signature));
        self.fixed_earlier.retain(|fate| !is_open(&fate.signature));
    }

    /// Whether some input has no verdict and should have one, or none has.
    pub fn has_unsorted(&self) -> bool {
        let is_unsorted = |input: &Input| input.outcome == InputStatus::Pending || input.set_aside;
        let not_tried = self.count(InputStatus::NotTried);
        let has_no_verdict =
            not_tried > 0 && not_tried + self.count(InputStatus::Unreadable) == self.inputs.len();
        has_no_verdict || self.inputs.iter().any(is_unsorted)
    }

    pub fn count(&self, outcome: InputStatus) -> usize {
        let inputs = self.inputs.iter();
        inputs.filter(|input| input.outcome == outcome).count()
    }
}

impl Bucket {
    pub fn has_report(&self) -> bool {
        Path::new(&self.reduced).starts_with(BUCKETS)
    }

    /// The report's folder, from the output folder.
    pub(super) fn folder(&self) -> &Path {
        Path::new(&self.reduced).parent().unwrap_or(Path::new(""))
    }
}
