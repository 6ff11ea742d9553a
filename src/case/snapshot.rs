//! A case with its analyses. The parts that an edit leaves alone are shared with the case before it.

use std::sync::{Arc, OnceLock};

use spirv::Op;

use super::{Arguments, Case, Measure};
use crate::analysis::Facts;
use crate::interpret::{Run, Stop};
use crate::ir::{Inst, InstId, Set};

/// An instruction of a case: the index of its module, and its name there.
pub type InstKey = (usize, InstId);

pub struct Snapshot {
    pub(super) modules: Vec<Arc<ModulePart>>,
    pub(super) arguments: Option<Arguments>,
    pub measure: Measure,
    opcodes: OnceLock<Set<Op>>,
}

pub(super) struct ModulePart {
    pub facts: Facts,
    measure: Measure,
    /// Under a guide: the module's run, or why it has none that is defined.
    pub run: OnceLock<Result<Run, Stop>>,
}

impl ModulePart {
    pub fn new(facts: Facts) -> Arc<Self> {
        let measure = Measure::of(&facts);
        Arc::new(Self {
            facts,
            measure,
            run: OnceLock::new(),
        })
    }
}

impl Snapshot {
    pub(super) fn new(modules: Vec<Arc<ModulePart>>, arguments: Option<Arguments>) -> Self {
        let words = arguments
            .as_ref()
            .map_or(0, |arguments| arguments.words().len());
        let measures = modules.iter().map(|module| module.measure);
        Self {
            measure: measures.fold(Measure::of_arguments(words), Measure::plus),
            modules,
            arguments,
            opcodes: OnceLock::new(),
        }
    }

    pub fn case(&self) -> Case {
        Case {
            modules: self.facts().map(|facts| facts.module().clone()).collect(),
            arguments: self.arguments.clone(),
        }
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
