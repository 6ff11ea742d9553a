//! One module of a case, with what has been worked out about it.

use std::sync::{Arc, OnceLock};

use super::Measure;
use super::features::{Feature, features};
use super::pipelines::Needs;
use crate::analysis::Facts;

pub(super) struct ModulePart {
    pub facts: Facts,
    pub measure: Measure,
    needs: OnceLock<Needs>,
    features: OnceLock<Vec<Feature>>,
}

impl ModulePart {
    pub fn new(facts: Facts) -> Arc<Self> {
        let measure = Measure::of(&facts);
        Arc::new(Self {
            facts,
            measure,
            needs: OnceLock::new(),
            features: OnceLock::new(),
        })
    }

    /// Sorted.
    pub fn features(&self) -> &[Feature] {
        self.features.get_or_init(|| features(&self.facts))
    }

    pub fn needs(&self) -> &Needs {
        self.needs.get_or_init(|| Needs::of(&self.facts))
    }
}
