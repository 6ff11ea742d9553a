//! A case with its analyses. The parts that an edit leaves alone are shared with the case before it.

use std::sync::{Arc, OnceLock};

use spirv::Op;

use super::pipelines::Needs;
use super::{Arguments, Case, Measure, Pipelines};
use crate::analysis::Facts;
use crate::interpret::{Run, Stop};
use crate::ir::{Inst, InstId, Set};

/// An instruction of a case: the index of its module, and its name there.
pub type InstKey = (usize, InstId);

pub struct Snapshot {
    pub(super) modules: Vec<Arc<ModulePart>>,
    pub(super) pipelines: Option<Pipelines>,
    pub(super) arguments: Option<Arguments>,
    pub measure: Measure,
    opcodes: OnceLock<Set<Op>>,
}

pub(super) struct ModulePart {
    pub facts: Facts,
    measure: Measure,
    /// Under a guide: the module's run, or why it has none that is defined.
    pub run: OnceLock<Result<Run, Stop>>,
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

    pub fn needs(&self) -> &Needs {
        self.needs.get_or_init(|| Needs::of(&self.facts))
    }
}

impl Snapshot {
    pub(super) fn new(
        modules: Vec<Arc<ModulePart>>,
        pipelines: Option<Pipelines>,
        arguments: Option<Arguments>,
    ) -> Self {
        let words = arguments
            .as_ref()
            .map_or(0, |arguments| arguments.words().len());
        let mut measure = Measure::of_arguments(words);
        for (index, module) in modules.iter().enumerate() {
            if pipelines
                .as_ref()
                .is_none_or(|pipelines| pipelines.uses(index))
            {
                measure = measure.plus(module.measure);
            }
        }
        if let Some(pipelines) = &pipelines {
            measure = measure.plus(Measure::of_pipelines(pipelines));
        }
        Self {
            measure,
            modules,
            pipelines,
            arguments,
            opcodes: OnceLock::new(),
        }
    }

    pub fn case(&self) -> Case {
        Case {
            modules: self.facts().map(|facts| facts.module().clone()).collect(),
            pipelines: self.pipelines.clone(),
            arguments: self.arguments.clone(),
        }
    }

    /// Whether the test still gets the module with this index.
    pub(super) fn uses(&self, module: usize) -> bool {
        let pipelines = self.pipelines.as_ref();
        pipelines.is_none_or(|pipelines| pipelines.uses(module))
    }

    /// Those of each module.
    pub fn facts(&self) -> impl Iterator<Item = &Facts> {
        self.modules.iter().map(|module| &module.facts)
    }

    /// The modules that are not those of `base`, with their indices.
    pub fn changed_since<'a>(&'a self, base: &'a Self) -> impl Iterator<Item = (usize, &'a Facts)> {
        self.facts()
            .enumerate()
            .filter(|&(index, _)| !Arc::ptr_eq(&self.modules[index], &base.modules[index]))
    }

    pub fn has(&self, (module, name): InstKey) -> bool {
        self.modules[module].facts.position(name).is_some()
    }

    /// The instructions that `base` has and this lacks.
    pub fn removed_since<'a>(&'a self, base: &'a Self) -> impl Iterator<Item = InstKey> {
        let before = self.changed_since(base).flat_map(|(index, _)| {
            let insts = base.modules[index].facts.insts();
            insts.iter().map(move |inst| (index, inst.name()))
        });
        before.filter(|&key| !self.has(key))
    }

    pub fn opcodes(&self) -> &Set<Op> {
        self.opcodes
            .get_or_init(|| self.facts().flat_map(Facts::insts).map(Inst::op).collect())
    }
}
