//! Makes a triage's inputs of a recording, and writes a script for each.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::case::Case;
use crate::files::Destination;
use crate::ir::{Module, Set};
use crate::plan::Plan;
use crate::record::{Dispatch, Reason, Recording};
use crate::script::{Writing, amber};
use crate::tools::{Cancel, digest};
use crate::triage::{Capture, Captured, Entry, LeftOut, Source};

const SCRIPTS: &str = "dispatches";
/// Marks that folder as spvmin's, which the next capture replaces whole.
const MARK: &str = "README.txt";
const MARK_TEXT: &str =
    "spvmin has written these scripts. They hold the application's shaders and data.\n";

pub struct Judging<'a> {
    pub output: &'a Path,
    pub plan: &'a Plan,
    /// The name of the one device whose dispatches are judged.
    pub device: &'a str,
    /// Whether all workgroups are judged.
    pub is_thorough: bool,
    pub tell: &'a (dyn Fn(&str) + Sync),
}

/// The name of the device that has got the most of the recorded dispatches. There must be a device.
pub fn busiest_device(recording: &Recording) -> &str {
    let mut counts = BTreeMap::from_iter(recording.devices.iter().map(|it| (&*it.name, 0)));
    for dispatch in &recording.dispatches {
        *counts
            .entry(&recording.devices[dispatch.device].name)
            .or_default() += 1;
    }
    let busiest = counts.into_iter().max_by_key(|&(_, count)| count);
    busiest.map(|(name, _)| name).unwrap_or_default()
}

pub fn inputs_of(recording: &Recording, judging: &Judging, cancel: &Cancel) -> Result<Captured> {
    let (chosen, left_out) = choose(recording, judging.device);
    let mut account = Capture {
        ending: recording.ending.to_string(),
        device: judging.device.into(),
        dispatches: recording.seen,
        in_flight: recording.in_flight.as_ref().map(ToString::to_string),
        pipelines: BTreeMap::new(),
        left_out,
    };
    let width = recording.seen.to_string().len();
    let max_steps = judging.plan.run.as_ref().and_then(|run| run.max_steps);
    let mut dispatches = Vec::new();
    for &dispatch in &chosen {
        let name = format!("{SCRIPTS}/{:0width$}.amber", dispatch.number);
        account
            .pipelines
            .insert(name.clone(), dispatch.pipeline.clone());
        let (path, dispatch) = (judging.output.join(&name), dispatch.clone());
        let load = move || case_of(&dispatch, max_steps);
        dispatches.push(Entry::new(name, path, Source::Made(Arc::new(load))));
    }

    check_folder(judging.output)?;
    empty_folder(&judging.output.join(SCRIPTS))?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(judging.plan.limits.job_count());
    let count = AtomicUsize::new(0);
    pool.build()?.install(|| {
        chosen
            .par_iter()
            .zip(&dispatches)
            .try_for_each(|(dispatch, entry)| {
                ensure!(!cancel.is_set(), "stopped on a signal");
                let number = count.fetch_add(1, Ordering::Relaxed) + 1;
                (judging.tell)(&format!("writing script {number} of {}", chosen.len()));
                write_script(dispatch, &entry.path, judging.plan, cancel)
            })
    })?;
    Ok(Captured {
        dispatches,
        account,
        is_thorough: judging.is_thorough,
    })
}

/// Each distinct dispatch of the device, and the others. The one in flight may be what has brought
/// the application down, so it is run again if its inputs are there.
fn choose<'a>(recording: &'a Recording, device: &str) -> (Vec<&'a Dispatch>, Vec<LeftOut>) {
    let mut counts: BTreeMap<(&str, String, bool), u64> = BTreeMap::new();
    for group in &recording.left_out {
        let is_harmless = matches!(group.reason, Reason::Repeats | Reason::NoWorkgroups);
        counts.insert(
            (&group.pipeline, group.reason.to_string(), is_harmless),
            group.count,
        );
    }
    let (mut chosen, mut seen) = (Vec::new(), Set::default());
    for dispatch in &recording.dispatches {
        let own_device = &recording.devices[dispatch.device].name;
        let (reason, is_harmless) = if own_device != device {
            (format!("they ran on another device, {own_device}"), false)
        } else if !seen.insert(dispatch.digest) {
            ("they are equal to one that was judged".into(), true)
        } else {
            chosen.push(dispatch);
            continue;
        };
        *counts
            .entry((&dispatch.pipeline, reason, is_harmless))
            .or_default() += 1;
    }
    let in_flight = recording.in_flight.iter().flat_map(|it| &it.dispatch);
    chosen.extend(in_flight.filter(|it| recording.devices[it.device].name == device));
    let left_out = counts
        .into_iter()
        .map(|((pipeline, reason, are_repeats), count)| LeftOut {
            pipeline: pipeline.into(),
            count,
            reason,
            are_repeats,
        });
    (chosen, left_out.collect())
}

fn case_of(dispatch: &Dispatch, max_steps: Option<u64>) -> Result<Case> {
    let (bytes, mut run) = dispatch.load()?;
    run.max_steps = max_steps;
    run.captured_shader = Some(format!("{:032x}", digest(&bytes))[..8].into());
    Ok(Case::of_run(vec![Module::from_bytes(&bytes)?], run))
}

/// Fails if the scripts would replace files that no capture has written.
pub fn check_folder(output: &Path) -> Result<()> {
    let folder = output.join(SCRIPTS);
    let is_own = fs::read_to_string(folder.join(MARK)).is_ok_and(|text| text == MARK_TEXT);
    let is_empty = fs::read_dir(&folder).is_ok_and(|mut names| names.next().is_none());
    ensure!(
        is_own || is_empty || !folder.exists(),
        "{} is not from a capture, which would replace it; move it away",
        folder.display()
    );
    Ok(())
}

fn empty_folder(folder: &Path) -> Result<()> {
    let name = folder.display();
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {name}"))?;
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {name}"))?;
    Destination::open(&folder.join(MARK))?.write(MARK_TEXT.as_bytes())
}

/// Large buffers go into files beside the script, which all scripts share. A dispatch of which no
/// script can be made gets a file that says why.
fn write_script(dispatch: &Dispatch, path: &Path, plan: &Plan, cancel: &Cancel) -> Result<()> {
    let keep = |bytes: &[u8]| {
        let name = format!("{:032x}.bin", digest(bytes));
        let file = path.with_file_name(&name);
        if !file.exists() {
            Destination::open(&file)?.write(bytes)?;
        }
        Ok(name)
    };
    let comment = format!(
        "Dispatch {}, of pipeline {}",
        dispatch.number, dispatch.pipeline
    );
    let script = || {
        let (bytes, settings) = dispatch.load()?;
        let writing = Writing {
            modules: &[Module::from_bytes(&bytes)?],
            settings: &settings,
            expected: None,
            wrong: None,
            comment: &comment,
            large_buffers: Some(&keep),
        };
        amber(&writing, &plan.edits.validation.programs(), cancel)
    };
    let text = script().unwrap_or_else(|error| {
        let cause = format!("{error:#}").replace('\n', " ");
        format!("#!amber\n# {comment}\n# It cannot be written: {cause}\n")
    });
    Destination::open(path)?.write(text.as_bytes())
}
