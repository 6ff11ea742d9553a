//! A case, as its parts.

use std::sync::Arc;

use spirv::ExecutionModel;

use super::{Arguments, Guide, Pipelines, Subject};
use crate::archive::Archive;
use crate::files::Contents;
use crate::ir::{Inst, Module};
use crate::plan::RunSettings;
use crate::tools::Culprit;

#[derive(Clone)]
pub struct Case {
    /// None is dropped during a search. There is at least one, unless they are an archive's.
    pub modules: Vec<Module>,
    /// With these, the test gets one archive in place of the modules.
    pub pipelines: Option<Pipelines>,
    /// `None` if the command is to stay as it is.
    pub arguments: Option<Arguments>,
    /// What it runs on in place of the plan's inputs, if it comes from a script, a capture or a pipeline.
    pub own_run: Option<Arc<RunSettings>>,
    /// The inputs on which it runs now, if the interpreter guides its reduction.
    pub guide: Option<Arc<Guide>>,
}

impl Case {
    pub fn of_module(module: Module) -> Self {
        Self::of(Contents::Modules(vec![module]))
    }

    pub fn of_run(modules: Vec<Module>, run: RunSettings) -> Self {
        Self {
            own_run: Some(run.into()),
            ..Self::of(Contents::Modules(modules))
        }
    }

    /// What it runs on, unless that is left to the plan.
    pub fn run_settings(&self) -> Option<&RunSettings> {
        let guided = self.guide.as_ref().map(|guide| &guide.settings);
        guided.or(self.own_run.as_deref())
    }

    /// The index of the module in which a wrong result begins.
    pub fn module_with(&self, culprit: &Culprit) -> usize {
        let fragment = fragment_index(self.modules.iter());
        match (self.modules.len(), culprit.is_in_vertex_stage) {
            (2, true) => 1 - fragment,
            _ => fragment,
        }
    }

    /// Whether only a script can say what it runs on.
    pub fn has_data(&self) -> bool {
        self.run_settings().is_some_and(|run| run.data.is_some())
    }

    pub fn of_archive(archive: Archive) -> Self {
        Self::of(Contents::Archive(archive))
    }

    /// The same case with another module in one place.
    pub fn with_module(&self, index: usize, module: &Module) -> Self {
        let mut case = self.clone();
        case.modules[index] = module.clone();
        case
    }

    /// An archive starts closed.
    pub fn of(contents: Contents) -> Self {
        let (modules, pipelines) = match contents {
            Contents::Modules(modules) | Contents::Script(modules, _) => (modules, None),
            Contents::Archive(archive) => (Vec::new(), Some(Pipelines::closed(archive))),
        };
        Self {
            modules,
            pipelines,
            arguments: None,
            own_run: None,
            guide: None,
        }
    }

    /// With the same arguments and inputs.
    pub fn holding(&self, contents: Contents) -> Self {
        Self {
            arguments: self.arguments.clone(),
            own_run: self.own_run.clone(),
            guide: self.guide.clone(),
            ..Self::of(contents)
        }
    }

    /// What its files hold.
    pub fn contents(&self) -> Contents {
        match self.archive() {
            Some(archive) => Contents::Archive(archive),
            None => Contents::Modules(self.modules.clone()),
        }
    }

    pub fn archive(&self) -> Option<Archive> {
        self.pipelines.as_ref()?;
        self.subject().archive
    }

    /// How many files the test gets.
    pub fn file_count(&self) -> usize {
        match self.pipelines {
            Some(_) => 1,
            None => self.modules.len(),
        }
    }

    /// Whether it is an archive whose modules have not been read.
    pub fn is_closed(&self) -> bool {
        self.pipelines.as_ref().is_some_and(Pipelines::is_closed)
    }

    /// The same case, with the modules of a closed archive as its own.
    pub fn opened(mut self) -> anyhow::Result<Self> {
        if let Some(closed) = self.pipelines.take_if(|pipelines| pipelines.is_closed()) {
            let opened = closed.opened()?;
            self.modules = opened.originals().cloned().collect();
            self.pipelines = Some(opened);
        }
        Ok(self)
    }

    /// For each of its modules, the one of an earlier version of the case that it was made from.
    /// A module that has none there stands for itself.
    pub fn counterparts_in(&self, earlier: &Self) -> Vec<Module> {
        let counterpart = |(index, module)| {
            let place = match (&self.pipelines, &earlier.pipelines) {
                (Some(own), Some(other)) => {
                    let key = own.module_keys().nth(index);
                    other.module_keys().position(|other| Some(other) == key)
                }
                (None, None) => Some(index),
                _ => None,
            };
            let found = place.and_then(|place| earlier.modules.get(place));
            found.unwrap_or(module).clone()
        };
        self.modules.iter().enumerate().map(counterpart).collect()
    }

    /// Whether the test still gets the module with this index.
    pub fn uses(&self, module: usize) -> bool {
        let pipelines = self.pipelines.as_ref();
        pipelines.is_none_or(|pipelines| pipelines.uses(module))
    }

    /// For a result: the other modules move up.
    pub fn without_unused_modules(&self) -> Self {
        let mut case = self.clone();
        case.modules = self.used_modules().cloned().collect();
        if let Some(pipelines) = &mut case.pipelines {
            pipelines.forget_unused_modules();
        }
        case
    }

    pub fn used_modules(&self) -> impl Iterator<Item = &Module> {
        let all = self.modules.iter().enumerate();
        all.filter(|&(index, _)| self.uses(index))
            .map(|(_, module)| module)
    }

    /// The bytes of all its modules.
    pub fn size(&self) -> usize {
        let unopened = self.pipelines.as_ref().map_or(0, Pipelines::unopened_bytes);
        unopened + self.used_modules().map(Module::size).sum::<usize>()
    }

    pub fn subject(&self) -> Subject {
        let modules = Vec::from_iter(self.modules.iter().map(Module::to_bytes));
        Subject {
            archive: self.pipelines.as_ref().map(|own| own.pack(&modules)),
            modules,
            args: self.arguments.as_ref().map(Arguments::words),
            run: self.run_settings().cloned(),
            is_run_own: self.own_run.is_some() || self.has_data(),
        }
    }
}

/// Of a pair of stages, or else 0.
pub(super) fn fragment_index<'a>(mut modules: impl Iterator<Item = &'a Module>) -> usize {
    let is_fragment = |inst: &Inst| inst.execution_model() == Some(ExecutionModel::Fragment);
    let index = modules.position(|module| module.insts().iter().any(is_fragment));
    index.unwrap_or(0)
}

impl std::fmt::Debug for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a case of {} bytes", self.size())
    }
}
