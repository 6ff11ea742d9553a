//! Chooses the probes of each of the suspect's runs, by where the last walk has gone.

use super::log::Comparison;
use super::probes::can_probe;
use super::suspect::Suspect;
use super::walk::{Observation, Search, may_be_innocent};
use crate::ir::{Inst, InstId, Set};

/// Where probes hide the bug, the suspect runs no more often than this.
const MAX_RUNS: usize = 40;

/// So many probes come first. A driver may take seconds to compile some hundreds.
const FIRST_PROBES: usize = 32;

impl<'a> Search<'a> {
    /// Probes are slow to compile, so at first only the instructions nearest to the writes get them.
    /// While the walk passes places where some are lacking, twice as many are added there.
    pub fn observe_slice(&self, suspect: Suspect) -> Option<Comparison> {
        let (mut chosen, mut count) = (Set::default(), FIRST_PROBES);
        let mut lacking = self.without_probes(&self.writes, &chosen);
        loop {
            chosen.extend(lacking.into_iter().take(count));
            let comparison = self.without_harmless_faults(self.observe(&chosen, suspect)?);
            lacking = self.lacking_probes(&comparison, &chosen);
            if lacking.is_empty() {
                return Some(comparison);
            }
            count *= 2;
        }
    }

    /// Those that may change the walk, the likeliest first. None if it has found the culprit.
    fn lacking_probes(&self, comparison: &Comparison, chosen: &Set<InstId>) -> Vec<InstId> {
        let path = self.path(comparison);
        let can_probe = |inst: &Inst| can_probe(self.flow.facts, inst);
        let mut gaps = self.flow.nearest(self.writes.clone(), can_probe);
        for &inst in &path {
            gaps.extend(self.flow.nearest(self.flow.sources(inst), can_probe));
        }
        gaps.retain(|inst| !chosen.contains(&inst.name()));
        if !gaps.is_empty() {
            return self.without_probes(&gaps, chosen);
        }
        let end = path.last().copied();
        if end.is_some_and(|inst| !may_be_innocent(inst, comparison)) {
            return Vec::new();
        }
        // The cause may be a branch to some other store.
        self.without_probes(
            &[self.sources(end), self.flow.branches.clone()].concat(),
            chosen,
        )
    }

    /// The instructions of a slice that can have a probe, and have none yet.
    fn without_probes(&self, starts: &[&'a Inst], chosen: &Set<InstId>) -> Vec<InstId> {
        let mut slice = self.flow.slice(starts);
        slice.retain(|inst| can_probe(self.flow.facts, inst) && !chosen.contains(&inst.name()));
        slice.into_iter().map(Inst::name).collect()
    }

    /// Adds the probes that the walk lacks at its end, one by one, and keeps those that leave the
    /// bug alone.
    pub fn observe_with_few_probes(&self, suspect: Suspect) -> Option<Observation> {
        let (mut kept, mut tried) = (Set::default(), Set::default());
        let mut observation = self.observe(&kept, suspect)?;
        for _ in 0..MAX_RUNS {
            let comparison = &observation.comparison;
            let end = self.walk(comparison);
            let has_hidden =
                |inst: &Inst| tried.contains(&inst.name()) && !kept.contains(&inst.name());
            let is_wanted = |inst: &Inst| can_probe(self.flow.facts, inst) && !has_hidden(inst);
            let mut lacking = self.flow.nearest(self.sources(end), is_wanted);
            if end.is_none_or(|inst| may_be_innocent(inst, comparison)) {
                lacking.extend(self.flow.branches.iter().rev());
            }
            let Some(next) = lacking.iter().find(|inst| !tried.contains(&inst.name())) else {
                break;
            };
            tried.insert(next.name());
            kept.insert(next.name());
            match self.observe(&kept, suspect) {
                Some(more) => observation = more,
                None => _ = kept.remove(&next.name()),
            }
        }
        Some(observation)
    }
}
