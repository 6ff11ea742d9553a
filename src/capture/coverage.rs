//! How much of an application's work has been judged.

use std::collections::{BTreeMap, BTreeSet};

use crate::triage::{Capture, InputStatus, Summary};

pub struct Coverage {
    pub pipelines: usize,
    /// Those of which some dispatch has been found right or wrong.
    pub judged_pipelines: usize,
    /// Dispatches that were left out because some like them are inputs.
    pub repeats: u64,
    /// The inputs of which only some workgroups were judged.
    pub sampled: usize,
    /// What was meant to be judged and was not: by its pipeline and the reason, how many dispatches.
    pub gaps: BTreeMap<(String, String), u64>,
}

impl Coverage {
    pub fn of(summary: &Summary, capture: &Capture) -> Self {
        let mut all = BTreeSet::new();
        let mut judged = BTreeSet::new();
        let mut gaps = BTreeMap::new();
        for input in &summary.inputs {
            let pipeline = &capture.pipelines[&input.path];
            all.insert(pipeline);
            if input.outcome == InputStatus::Passed || input.signature.is_some() {
                judged.insert(pipeline);
                continue;
            }
            let reason = input.cause.as_deref().unwrap_or("the time ran out");
            *gaps.entry((pipeline.clone(), reason.into())).or_default() += 1;
        }
        let mut repeats = 0;
        for group in &capture.left_out {
            all.insert(&group.pipeline);
            if group.are_repeats {
                repeats += group.count;
            } else {
                let key = (group.pipeline.clone(), group.reason.clone());
                *gaps.entry(key).or_default() += group.count;
            }
        }
        let sampled = summary
            .inputs
            .iter()
            .filter(|it| it.sampled_workgroups.is_some());
        Self {
            pipelines: all.len(),
            judged_pipelines: judged.len(),
            repeats,
            sampled: sampled.count(),
            gaps,
        }
    }
}
