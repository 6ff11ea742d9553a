//! One module of a case, with what has been worked out about it.

use std::sync::{Arc, OnceLock};

use super::pipelines::Needs;
use super::{Guide, Measure};
use crate::analysis::Facts;
use crate::interpret::{Run, Stop};

pub(super) struct ModulePart {
    pub facts: Facts,
    pub measure: Measure,
    run: OnceLock<Result<Run, Stop>>,
    needs: OnceLock<Needs>,
}

impl ModulePart {
    pub fn new(facts: Facts) -> Arc<Self> {
        let measure = Measure::of(&facts);
        Arc::new(Self {
            facts,
            measure,
            run: OnceLock::new(),
            needs: OnceLock::new(),
        })
    }

    /// Under a guide: the module's run, or why it has none that is defined. Only the first call runs it.
    pub fn run(&self, guide: &Guide, base: Option<&Run>) -> &Result<Run, Stop> {
        self.run
            .get_or_init(|| guide.run(self.facts.module(), base))
    }

    pub fn needs(&self) -> &Needs {
        self.needs.get_or_init(|| Needs::of(&self.facts))
    }
}
