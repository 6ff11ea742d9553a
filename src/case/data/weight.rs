//! The order in which real data counts as simpler.

use super::words::{oddness, words};
use crate::plan::RunSettings;

/// All zero for seeded inputs, which no edit changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DataWeight {
    pub workgroups: u64,
    /// Specialization values, and what else is asked of the device.
    settings: usize,
    views: usize,
    bytes: usize,
    /// Of all words together.
    oddness: usize,
}

impl DataWeight {
    pub fn of(run: &RunSettings) -> Self {
        let Some(data) = &run.data else {
            return Self::default();
        };
        let switches = [
            run.entry.is_some(),
            run.robust,
            run.subgroup_size.is_some(),
            data.has_full_subgroups,
        ];
        let mut weight = Self {
            workgroups: run.workgroup_count(),
            settings: run.spec.len() + data.features.len(),
            views: data.views.len(),
            bytes: data.views.values().map(|view| view.length).sum(),
            oddness: 0,
        };
        weight.settings += switches.into_iter().filter(|&is_on| is_on).count();
        for store in &data.stores {
            weight.bytes += store.bytes.len();
            weight.oddness += words(&store.bytes).map(oddness).sum::<usize>();
        }
        weight
    }
}
