//! A case with its analyses. The parts that an edit leaves alone are shared with the case before it.

use std::sync::{Arc, OnceLock};

use spirv::Op;

use super::module_part::ModulePart;
use super::parts::fragment_index;
use super::{Arguments, Case, Guide, Measure, Pipelines};
use crate::analysis::Facts;
use crate::interpret::{Run, Stop};
use crate::ir::{Inst, InstId, Set};
use crate::plan::RunSettings;

/// An instruction of a case: the index of its module, and its name there.
pub type InstKey = (usize, InstId);

pub struct Snapshot {
    pub(super) modules: Vec<Arc<ModulePart>>,
    pub(super) pipelines: Option<Pipelines>,
    pub(super) arguments: Option<Arguments>,
    pub(super) own_run: Option<Arc<RunSettings>>,
    pub(super) guide: Option<Arc<Guide>>,
    pub measure: Measure,
    opcodes: OnceLock<Set<Op>>,
    run: OnceLock<Result<Run, Stop>>,
}

impl Snapshot {
    pub(super) fn new(
        modules: Vec<Arc<ModulePart>>,
        pipelines: Option<Pipelines>,
        arguments: Option<Arguments>,
        own_run: Option<Arc<RunSettings>>,
        guide: Option<Arc<Guide>>,
    ) -> Self {
        let mut measure = Measure::default();
        for (index, module) in modules.iter().enumerate() {
            if pipelines.as_ref().is_none_or(|own| own.uses(index)) {
                measure = measure.plus(module.measure);
            }
        }
        if let Some(pipelines) = &pipelines {
            measure.bytes += pipelines.unopened_bytes();
            measure.state = pipelines.weight();
        }
        measure.arguments = arguments.as_ref().map_or(0, |own| own.words().len());
        if let Some(guide) = &guide {
            measure.workgroups = guide.weight.workgroups;
            measure.data = guide.weight;
        }
        Self {
            measure,
            modules,
            pipelines,
            arguments,
            own_run,
            guide,
            opcodes: OnceLock::new(),
            run: OnceLock::new(),
        }
    }

    pub fn case(&self) -> Case {
        Case {
            modules: self.facts().map(|facts| facts.module().clone()).collect(),
            pipelines: self.pipelines.clone(),
            arguments: self.arguments.clone(),
            own_run: self.own_run.clone(),
            guide: self.guide.clone(),
        }
    }

    /// Under a guide: the run, or why there is none that is defined. Only the first call makes it.
    /// `base` is that of the case from which this was made.
    pub(super) fn run(&self, base: Option<&Run>) -> Option<&Result<Run, Stop>> {
        let guide = self.guide.as_ref()?;
        Some(
            self.run
                .get_or_init(|| guide.run(&self.case().modules, base)),
        )
    }

    /// The same, if it is defined.
    pub(super) fn guided_run(&self) -> Option<(&Guide, &Run)> {
        Some((self.guide.as_ref()?, self.run(None)?.as_ref().ok()?))
    }

    /// The index of the module whose run is traced. Of a pair, that is the fragment shader.
    pub(super) fn traced_index(&self) -> usize {
        fragment_index(self.facts().map(Facts::module))
    }

    pub(super) fn traced(&self) -> &ModulePart {
        &self.modules[self.traced_index()]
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
