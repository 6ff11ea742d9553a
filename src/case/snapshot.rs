//! A case with its analyses. The parts that an edit leaves alone are shared with the case before it.

use std::sync::{Arc, OnceLock};

use super::module_part::ModulePart;
use super::parts::fragment_index;
use super::{Arguments, Case, Class, Feature, Guide, Measure, Pipelines};
use crate::analysis::Facts;
use crate::interpret::{Run, Stop};
use crate::plan::RunSettings;

pub struct Snapshot {
    pub(super) modules: Vec<Arc<ModulePart>>,
    pub(super) pipelines: Option<Pipelines>,
    pub(super) arguments: Option<Arguments>,
    pub(super) own_run: Option<Arc<RunSettings>>,
    pub(super) guide: Option<Arc<Guide>>,
    pub measure: Measure,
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

    /// The features that `base` has and this lacks. That a kind of declaration is absent counts as
    /// one, since a test may object to an undef or the like.
    pub fn lost_since(&self, base: &Self) -> Vec<Feature> {
        let mut lost = Vec::new();
        for (index, _) in self.changed_since(base) {
            let [before, after] = [base, self].map(|case| case.modules[index].features());
            let declarations = after.partition_point(|it| it.class == Class::Declaration);
            let gained = difference(&after[..declarations], before).map(Feature::absence);
            let changes = gained.chain(difference(before, after));
            lost.extend(changes.map(|feature| feature.in_module(index)));
        }
        lost
    }

    /// How many features of a class the modules have.
    pub fn count_of(&self, class: Class) -> usize {
        let count = |features: &[Feature]| {
            features.partition_point(|it| it.class <= class)
                - features.partition_point(|it| it.class < class)
        };
        self.modules.iter().map(|it| count(it.features())).sum()
    }
}

/// Both lists are sorted.
fn difference<'a>(all: &'a [Feature], but: &'a [Feature]) -> impl Iterator<Item = Feature> + 'a {
    let mut but = but.iter().peekable();
    all.iter().copied().filter(move |feature| {
        while but.next_if(|&other| other < feature).is_some() {}
        but.peek() != Some(&feature)
    })
}
