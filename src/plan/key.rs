//! What stored answers are answers to.
//!
//! One plan gives two keys. The *test's key* covers what is run and what counts, and a triage keeps
//! its verdicts under it. The *job's key* adds all that shapes one reduction, and a journal is kept
//! under that. The settings are hashed as whole structs, so a new field cannot be forgotten.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Driver, Plan, Sources};
use crate::tools::{Digest, digest, digest_of_file, digest_of_value, driver_settings};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Key {
    settings: Digest,
    /// Of each program and file that the test uses, and of the driver, by a name for people.
    contents: BTreeMap<String, Digest>,
    /// The files that the test has been seen to write. They are no inputs, so they do not count.
    pub written: BTreeSet<String>,
}

impl Key {
    /// `driver` is the one that spvmin's own test has opened.
    pub fn of_test(plan: &Plan, sources: &Sources, driver: Option<&Driver>) -> Self {
        let mut contents = BTreeMap::new();
        for (name, path) in sources.all() {
            // An empty file says no more than a missing one.
            let own = digest_of_file(path).filter(|&own| own != digest(&[]));
            contents.extend(own.map(|own| (name.clone(), own)));
        }
        match driver {
            Some(driver) => contents.insert("the driver".into(), digest_of_value(driver)),
            None => contents.insert(
                "the drivers' environment".into(),
                digest_of_value(&driver_settings()),
            ),
        };
        Self {
            settings: digest_of_value(&(&plan.test, &plan.run, &plan.criteria.condition)),
            contents,
            written: BTreeSet::new(),
        }
    }

    /// From the test's key. `signature` is the failure to keep, if that is given.
    pub fn for_job(mut self, plan: &Plan, input: Digest, signature: Option<&String>) -> Self {
        self.settings =
            digest_of_value(&(self.settings, &plan.criteria, &plan.edits, input, signature));
        self
    }

    pub fn has_settings_of(&self, other: &Self) -> bool {
        self.settings == other.settings
    }

    /// The name of something whose contents are not as they were.
    pub fn change_since<'a>(&'a self, earlier: &'a Self) -> Option<&'a str> {
        let mut names = self.contents.keys().chain(earlier.contents.keys());
        let has_changed = |name: &&String| {
            let is_written = self.written.contains(*name) || earlier.written.contains(*name);
            !is_written && self.contents.get(*name) != earlier.contents.get(*name)
        };
        names.find(has_changed).map(String::as_str)
    }
}
