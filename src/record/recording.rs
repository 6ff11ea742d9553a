//! A recording's index: what was recorded, and what was not and why.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::dispatch::{Dispatch, Origin, UNKNOWN_SHADER, label_of};
use super::format::{Counted, Device, HEADER, Header, Line, SHARED, VERSION, read_numbers};
use crate::tools::Ending;

pub struct Recording {
    pub ending: Ending,
    /// One for each `VkDevice` that was created. Without any, the layer has seen no use of Vulkan.
    pub devices: Vec<Device>,
    /// How many dispatches were submitted. Each is recorded or left out.
    pub seen: u64,
    /// In the order of their numbers.
    pub dispatches: Vec<Dispatch>,
    pub left_out: Vec<LeftOut>,
    /// The earliest dispatch that had started and not finished. It is among those left out.
    pub in_flight: Option<InFlight>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LeftOut {
    /// As in [`Dispatch::pipeline`].
    pub pipeline: String,
    pub count: u64,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// They are like ones that were recorded.
    Repeats,
    /// They did nothing, so there is nothing to judge.
    NoWorkgroups,
    DiskLimit,
    /// The words follow "left out because".
    Unsupported(String),
    NeverFinished,
}

#[derive(Clone)]
pub struct InFlight {
    pub number: u64,
    pub pipeline: String,
    /// Present if its inputs were copied. No store of it has `left`.
    pub dispatch: Option<Dispatch>,
}

impl fmt::Display for InFlight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "dispatch {}, of pipeline {}", self.number, self.pipeline)
    }
}

/// The words follow "left out because".
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Repeats => "others like them were recorded",
            Self::NoWorkgroups => "there were no workgroups",
            Self::DiskLimit => "the recording had no room on the disk",
            Self::Unsupported(why) => why,
            Self::NeverFinished => "the program ended before the device had finished",
        })
    }
}

/// What is known of one pipeline's dispatches, on all devices.
#[derive(Default)]
struct Tally {
    submitted: u64,
    recorded: u64,
    left_out: BTreeMap<Reason, u64>,
}

impl Recording {
    pub fn open(folder: &Path) -> Result<Self> {
        let mut recording = Self {
            ending: read_header(folder)?.ending,
            devices: Vec::new(),
            seen: 0,
            dispatches: Vec::new(),
            left_out: Vec::new(),
            in_flight: None,
        };
        let mut tallies = BTreeMap::new();
        let shared = Vec::from_iter(read_numbers(&folder.join(SHARED)).take(2));
        let (devices, submitted) = (shared[0], shared[1]);
        // Each device has files, so their number bounds a count that is damaged.
        let most = fs::read_dir(folder)?.count();
        for device in (0..devices).take(2 * most) {
            let path = folder.join(format!("device{device}.jsonl"));
            // The program may have ended just as it made the device.
            if path.exists() {
                let read = recording.read_device(folder, &path, &mut tallies);
                read.with_context(|| format!("cannot read {}", path.display()))?;
            }
        }
        recording.dispatches.sort_by_key(|dispatch| dispatch.number);
        for (pipeline, tally) in tallies {
            recording.add_left_out(&pipeline, tally);
        }
        // On a full disk, a device's files may lack even the counts.
        if submitted > recording.seen {
            recording.left_out.push(LeftOut {
                pipeline: UNKNOWN_SHADER.into(),
                count: submitted - recording.seen,
                reason: Reason::Unsupported("the recording breaks off before them".into()),
            });
            recording.seen = submitted;
        }
        Ok(recording)
    }

    fn read_device(
        &mut self,
        folder: &Path,
        path: &Path,
        tallies: &mut BTreeMap<String, Tally>,
    ) -> Result<()> {
        let mut counts = read_numbers(&path.with_extension("counts"));
        let mut origins: Vec<Arc<Origin>> = Vec::new();
        let mut in_flight = BTreeMap::new();
        let (mut reader, mut text) = (BufReader::new(File::open(path)?), Vec::new());
        let device = self.devices.len();
        while reader.read_until(b'\n', &mut text)? > 0 && text.ends_with(b"\n") {
            let origin = |index: usize| origins.get(index).context("a pipeline is missing");
            match serde_json::from_slice(&std::mem::take(&mut text))? {
                Line::Device(described) => self.devices.push(described),
                Line::Pipeline(pipeline) => origins.push(Arc::new(Origin {
                    folder: folder.into(),
                    device: (self.devices.get(device).cloned()).context("the device is missing")?,
                    label: label_of(&pipeline),
                    pipeline,
                })),
                Line::Count { pipeline, of } => {
                    let tally = tallies.entry(origin(pipeline)?.label.clone()).or_default();
                    let total = match of {
                        Counted::Submitted => &mut tally.submitted,
                        Counted::Repeats => tally.of(Reason::Repeats),
                        Counted::DiskLimit => tally.of(Reason::DiskLimit),
                        Counted::Unsupported(why) => tally.of(Reason::Unsupported(why)),
                    };
                    *total = total.saturating_add(counts.next().unwrap_or(0));
                }
                Line::Dispatch(run) => {
                    let origin = origin(run.pipeline)?;
                    let tally = tallies.entry(origin.label.clone()).or_default();
                    in_flight.remove(&run.number);
                    if run.groups.contains(&0) {
                        *tally.of(Reason::NoWorkgroups) += 1;
                    } else {
                        tally.recorded += 1;
                        self.dispatches.push(Dispatch::new(origin, device, run));
                    }
                }
                Line::InFlight {
                    number,
                    pipeline,
                    inputs,
                } => {
                    let origin = origin(pipeline)?;
                    let flight = InFlight {
                        number,
                        pipeline: origin.label.clone(),
                        dispatch: inputs.map(|run| Dispatch::new(origin, device, run)),
                    };
                    in_flight.insert(number, flight);
                }
                Line::Landed(number) => _ = in_flight.remove(&number),
            }
        }
        let flights = in_flight.into_values().chain(self.in_flight.take());
        self.in_flight = flights.min_by_key(|flight| flight.number);
        Ok(())
    }

    fn add_left_out(&mut self, pipeline: &str, mut tally: Tally) {
        let counts = tally.left_out.values().copied();
        let known = counts.fold(tally.recorded, u64::saturating_add);
        self.seen = self.seen.saturating_add(known.max(tally.submitted));
        *tally.of(Reason::NeverFinished) = tally.submitted.saturating_sub(known);
        // Dispatches were passed over for others, which have then not been recorded after all.
        if tally.recorded == 0
            && let Some(repeats) = tally.left_out.remove(&Reason::Repeats)
        {
            let why = "the dispatches that were to stand for them were not recorded";
            *tally.of(Reason::Unsupported(why.into())) = repeats;
        }
        for (reason, count) in tally.left_out {
            if count > 0 {
                self.left_out.push(LeftOut {
                    pipeline: pipeline.into(),
                    count,
                    reason,
                });
            }
        }
    }
}

impl Tally {
    fn of(&mut self, reason: Reason) -> &mut u64 {
        self.left_out.entry(reason).or_default()
    }
}

fn read_header(folder: &Path) -> Result<Header> {
    let path = folder.join(HEADER);
    if !path.exists() {
        bail!("{} is no recording: it has no {HEADER}", folder.display());
    }
    let damaged = || format!("cannot read {}", path.display());
    let header: serde_json::Value =
        serde_json::from_slice(&fs::read(&path).with_context(damaged)?).with_context(damaged)?;
    ensure!(
        header["version"] == VERSION,
        "{} has version {} of the format, and this spvmin reads version {VERSION}",
        folder.display(),
        header["version"]
    );
    serde_json::from_value(header).with_context(damaged)
}
