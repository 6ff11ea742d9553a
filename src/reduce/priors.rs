//! The odds that the test needs a feature, before any verdict about it.
//!
//! A bug needs a few features however large the module is. So each class has a number of features
//! that are expected to be needed, and its features share those. A hard bug needs many, and so the
//! number grows with those that the lessons have found. The numbers are fitted to the tuning half of
//! `benches/search`.

use super::beliefs::{Beliefs, Loss};
use super::rules::Rule;
use crate::case::{Class, Edit, Feature, Snapshot};
use crate::ir::Set;
use crate::passes::Row;

/// The odds for a feature that a clue points to, and the share of the expected needs that clues leave
/// to the others.
const OF_HINT: f64 = 2.0;
const BESIDE_HINTS: f64 = 0.25;

/// For each edit that has failed, and each feature that has turned out to be needed, so many more
/// are expected.
const MORE_EDITS: f64 = 0.7;
const MORE_FEATURES: f64 = 0.4;

pub(super) struct Priors<'a> {
    pub beliefs: &'a Beliefs,
    /// The features that a clue points to.
    pub hints: &'a Set<Feature>,
}

impl Priors<'_> {
    /// What is lost by making some of the `offered` edits of the pass with this index.
    pub fn of_edits(&self, pass: &Row, index: usize, edits: &[Edit], offered: usize) -> Vec<Loss> {
        // The other parts of a case have no features, so their edits carry all the risk.
        let expected = if pass.edits_modules() { 0.02 } else { 0.3 };
        let found = self.found(Class::Unedited(index as u8));
        let prior = share(expected + MORE_EDITS * found, offered);
        let loss = |&edit| Loss {
            feature: unedited(index, edit),
            prior,
        };
        edits.iter().map(loss).collect()
    }

    /// The features that were `lost` on the way from the case that the test has `accepted`.
    pub fn of_features(&self, lost: &[Feature], accepted: &Snapshot) -> Vec<Loss> {
        let unexplained = if self.hints.is_empty() {
            1.0
        } else {
            BESIDE_HINTS
        };
        let mut losses = Vec::new();
        for group in lost.chunk_by(|one, other| one.class == other.class) {
            let class = group[0].class;
            let (expected, rule) = match class {
                Class::Declaration => (0.3, Rule::Kinds),
                Class::Plumbing => (0.12, Rule::Kinds),
                Class::Operation => (0.8, Rule::Kinds),
                Class::LiveOperation => (0.15, Rule::Liveness),
                Class::UnfoldedOperation => (0.1, Rule::Liveness),
                Class::OpaqueOperation => (0.15, Rule::Liveness),
                Class::Instruction => (0.15, Rule::Instructions),
                Class::UnfoldedInstruction => (0.1, Rule::Instructions),
                Class::Unedited(_) => continue,
            };
            // The first that is found is the one that was expected.
            let found = self.found(class);
            let more = MORE_FEATURES * found * found / (found + 1.0);
            let usual = share(expected * unexplained + more, accepted.count_of(class));
            for &feature in group.iter().filter(|_| rule.is_on()) {
                let prior = if self.hints.contains(&feature) {
                    OF_HINT
                } else {
                    usual
                };
                losses.push(Loss { feature, prior });
            }
        }
        losses
    }

    fn found(&self, class: Class) -> f64 {
        if Rule::Density.is_on() {
            self.beliefs.found(class)
        } else {
            0.0
        }
    }
}

pub(super) fn unedited(pass: usize, edit: Edit) -> Feature {
    Feature::new(Class::Unedited(pass as u8), edit)
}

/// The odds for each of `count` features, of which `needed` are. No prior alone rules an edit out.
fn share(needed: f64, count: usize) -> f64 {
    (needed / (count as f64 + 2.0)).min(1.0)
}
