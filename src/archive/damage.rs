//! What an archive has lost. A broken entry costs only itself and the entries that refer to it.

use std::sync::Arc;

use super::{Archive, Key};

impl Archive {
    /// Those that are broken, or use an entry that is, each with the cause. They are not among
    /// [`Self::pipelines`].
    pub fn broken_pipelines(&self) -> impl Iterator<Item = (Key, &str)> {
        let broken = self.damage.entries.iter();
        let pipelines = broken.filter(|(key, _)| key.tag.is_pipeline());
        pipelines.map(|(&key, cause)| (key, cause.as_str()))
    }

    /// A message for each part of a file that is so damaged that nobody can say what it held.
    pub fn gaps(&self) -> &[String] {
        &self.damage.gaps
    }

    /// Once all files have been read: forgets the broken entries of which a sound copy was found, and
    /// leaves out all that depends on the others.
    pub(super) fn settle_damage(&mut self) {
        let broken = &mut Arc::make_mut(&mut self.damage).entries;
        broken.retain(|key, _| !self.entries.contains_key(key));
        let mut has_spread = !broken.is_empty();
        while has_spread {
            let count = broken.len();
            for (&key, entry) in self.entries.iter() {
                if let Some(cause) = entry.references.iter().find_map(|other| broken.get(other)) {
                    broken.insert(key, cause.clone());
                }
            }
            has_spread = broken.len() > count;
            Arc::make_mut(&mut self.entries).retain(|key, _| !broken.contains_key(key));
        }
    }
}
