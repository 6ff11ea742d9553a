//! The module that stands for a bucket.

use std::path::PathBuf;

use super::baseline::Known;
use super::plan::{Group, Source};
use super::state::{State, Stored};

pub struct Reproducer {
    pub module: Stored,
    /// The module that it was reduced from.
    pub original: PathBuf,
    /// Whether that is no input, but a candidate in the reduction of one.
    pub is_found: bool,
    /// See [`super::state::Progress::lineage`].
    pub lineage: Vec<u32>,
    /// The input that it comes from.
    pub origin: String,
    pub finished: bool,
    pub trace: Vec<(usize, usize)>,
    pub is_flaky: bool,
}

/// The best result that there is, else the baseline's reproducer, else the best module as it is.
pub fn choose(state: &State, known: &Known, signature: &str, group: &Group) -> Reproducer {
    let unreduced = |source: &Source| Reproducer {
        module: source.module,
        original: state.file_of(source.module.digest),
        is_found: !group.inputs.contains(&source.origin),
        lineage: Vec::new(),
        origin: source.origin.clone(),
        finished: false,
        trace: Vec::new(),
        is_flaky: source.is_flaky,
    };
    let knowledge = state.known();
    let results = group.sources.iter().filter_map(|source| {
        let progress = knowledge.reductions.get(&source.module.digest)?;
        Some(Reproducer {
            module: progress.best?,
            lineage: progress.lineage.clone(),
            finished: progress.finished,
            trace: progress.trace.clone(),
            ..unreduced(source)
        })
    });
    if let Some(best) = results.min_by_key(|result| (result.is_flaky, result.module)) {
        return best;
    }
    match known.failing.get(signature) {
        Some(old) if !old.is_changed => Reproducer {
            module: old.reproducer,
            original: old.original.clone(),
            is_found: old.bucket.found_while_reducing,
            lineage: Vec::new(),
            origin: old.bucket.origin.clone(),
            finished: old.bucket.finished,
            trace: old.bucket.trace.clone(),
            is_flaky: old.bucket.flaky,
        },
        _ => unreduced(&group.sources[0]),
    }
}
