//! Runs on real data: their identity, and which workgroups of a large dispatch are judged.
//!
//! The interpreter is thousands of times slower than a device. Bugs gather at the edges, where a
//! kernel checks its bounds, and races are between neighbours. So a sample has pairs of neighbours:
//! the first, the last, and others at even distances.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::RunSettings;
use crate::ir::Module;
use crate::reflect::{Data, Source};
use crate::tools::{Digest, digest, digest_of_value};

impl RunSettings {
    pub fn workgroup_count(&self) -> u64 {
        let counts = self.groups.unwrap_or([1; 3]).map(u64::from);
        counts.into_iter().fold(1, u64::saturating_mul)
    }

    /// How many of them are judged.
    pub fn judged_workgroups(&self) -> u64 {
        let sample = self.data.as_ref().and_then(|data| data.sample.as_ref());
        sample.map_or(self.workgroup_count(), |sample| sample.len() as u64)
    }

    /// With real data, the same run of which at most so many workgroups are judged.
    pub fn sampled(&self, most: u64) -> Self {
        let (mut run, count) = (self.clone(), self.judged_workgroups());
        if let Some(data) = run.data.as_mut().filter(|_| most < count) {
            let data = Arc::make_mut(data);
            let earlier: Option<Vec<u64>> = data.sample.take().map(Vec::from_iter);
            let number = |index| earlier.as_ref().map_or(index, |it| it[index as usize]);
            data.sample = Some(sample(count, most).into_iter().map(number).collect());
        }
        run
    }

    /// The same with as many as are judged in a capture, which has many dispatches to go through.
    pub fn sampled_as_usual(&self, module: Module) -> Self {
        const INVOCATIONS: u64 = 4096;
        const WORKGROUPS: u64 = 4;
        let shader = Source::new(String::new(), module).and_then(|source| self.shader_in(source));
        let size = shader.map_or(1, |shader| shader.workgroup_invocations().max(1));
        self.sampled(WORKGROUPS.max(INVOCATIONS / size))
    }

    /// The same run with ever fewer workgroups judged, for when it is too long for the interpreter.
    pub fn smaller_samples(&self) -> impl Iterator<Item = Self> {
        let sizes = [64, 4, 1].into_iter();
        let sizes = sizes.filter(|&size| self.data.is_some() && size < self.judged_workgroups());
        sizes.map(|size| self.sampled(size))
    }

    /// It costs no more than reading the data.
    pub fn digest(&self) -> Digest {
        let mut rest = self.clone();
        let mut contents = Vec::new();
        for store in rest
            .data
            .iter_mut()
            .flat_map(|data| &mut Arc::make_mut(data).stores)
        {
            contents.push(digest(&std::mem::take(&mut store.bytes)));
            contents.extend(
                store
                    .left
                    .as_mut()
                    .map(|left| digest(&std::mem::take(left))),
            );
        }
        digest_of_value(&(rest, contents))
    }

    /// The same launch, on this data in place of seeded inputs.
    pub fn on_data(&self, data: Data) -> Self {
        Self {
            entry: self.entry.clone(),
            groups: self.groups,
            max_steps: self.max_steps,
            spec: self.spec.clone(),
            subgroup_size: self.subgroup_size,
            robust: self.robust,
            data: Some(data.into()),
            ..Self::default()
        }
    }

    /// The same run as a device is to do it anew, with no record of an earlier result.
    pub fn for_replay(&self) -> Self {
        let mut run = self.clone();
        for store in run
            .data
            .iter_mut()
            .flat_map(|data| &mut Arc::make_mut(data).stores)
        {
            store.left = None;
        }
        run
    }
}

fn sample(count: u64, size: u64) -> BTreeSet<u64> {
    let pairs = size / 2;
    if pairs < 2 {
        return BTreeSet::from_iter(0..size.max(1));
    }
    let start =
        |pair: u64| (u128::from(pair) * u128::from(count - 2) / u128::from(pairs - 1)) as u64;
    (0..pairs)
        .flat_map(|pair| [start(pair), start(pair) + 1])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_has_both_ends_and_neighbours() {
        assert_eq!(Vec::from_iter(sample(102, 6)), [0, 1, 50, 51, 100, 101]);
        assert_eq!(Vec::from_iter(sample(102, 1)), [0]);
    }
}
