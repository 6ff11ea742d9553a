//! An archive's pipelines and their state, as a part of the case.
//!
//! An archive is reduced in two steps. While it is *closed*, the case has no modules, and the only
//! edit is to drop a root: a pipeline, with the entries that only it refers to. That reads no
//! entry, so it is cheap however large the archive is. What is left is then *opened*: its modules
//! become the case's, its documents are read, and all passes work on them together.
//!
//! The passes here only propose. `faults` then refuses a candidate that is less consistent than the
//! case before it, whether a module has changed or the state around it.

mod attachments;
mod changes;
mod draft;
mod faults;
mod layouts;
mod needs;
mod specialization;
mod stages;
mod state;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

pub(super) use draft::Changes;
pub(super) use faults::adds_no_fault;
pub(super) use needs::Needs;

use super::module_part::ModulePart;
use crate::analysis::Facts;
use crate::archive::{Archive, Entry, Key, Members, Objects, Stage, Tag};
use crate::ir::{Inst, Module};

type Modules = [Arc<ModulePart>];

#[derive(Clone)]
pub struct Pipelines {
    /// It has each module as it was in the input.
    archive: Archive,
    roots: Arc<BTreeSet<Key>>,
    /// `None` while it is closed.
    objects: Option<Arc<Objects>>,
    /// The entry of each of the case's modules, and what that held in the input.
    originals: Arc<[(Key, Module)]>,
}

impl Pipelines {
    pub fn closed(archive: Archive) -> Self {
        Self {
            roots: archive.roots().into(),
            archive,
            objects: None,
            originals: Arc::new([]),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.objects.is_none()
    }

    pub(super) fn opened(&self) -> Result<Self> {
        let mut originals = Vec::new();
        for key in self.archive.keys_of(Tag::MODULE) {
            let module = Module::from_bytes(&self.archive.entry(key)?.code()?);
            originals.push((key, module.with_context(|| key.to_string())?));
        }
        Ok(Self {
            objects: Some(self.archive.objects()?.into()),
            originals: originals.into(),
            ..self.clone()
        })
    }

    /// What each of the case's modules was in the input.
    pub fn originals(&self) -> impl Iterator<Item = &Module> {
        self.originals.iter().map(|(_, module)| module)
    }

    /// What each of the case's modules is called in the archive.
    pub fn module_keys(&self) -> impl Iterator<Item = Key> {
        self.originals.iter().map(|&(key, _)| key)
    }

    /// A module whose last stage has gone keeps its index, but no longer counts.
    pub(super) fn uses(&self, module: usize) -> bool {
        self.archive.has(self.originals[module].0)
    }

    pub(super) fn forget_unused_modules(&mut self) {
        let originals = self.originals.iter();
        let used = originals.filter(|&&(key, _)| self.archive.has(key));
        self.originals = used.cloned().collect();
    }

    /// The bytes of SPIR-V that are not among the case's modules.
    pub(super) fn unopened_bytes(&self) -> usize {
        if self.is_closed() {
            self.archive.code_size()
        } else {
            0
        }
    }

    /// The archive with the case's modules in it.
    pub(super) fn pack(&self, modules: &[Vec<u8>]) -> Archive {
        let mut archive = self.archive.clone();
        for ((key, original), code) in self.originals.iter().zip(modules) {
            if let Some(document) = self.objects().and_then(|objects| objects.document(*key))
                && (code.len() != original.size() || *code != original.to_bytes())
            {
                archive.insert(Entry::of_module(*key, document, code));
            }
        }
        archive
    }

    /// The application's and its engine's, if they are still there.
    pub fn names(&self) -> Vec<String> {
        let applications = self.objects().into_iter();
        let applications = applications.flat_map(|objects| objects.of(Tag::APPLICATION));
        let names = applications.flat_map(|(_, application)| {
            state::NAMES.map(|name| application["applicationInfo"][name].as_str())
        });
        names.flatten().map(String::from).collect()
    }

    /// Every edit of the state lowers this: it counts roots, JSON values, and what is not plain.
    pub(super) fn weight(&self) -> usize {
        /// More than the values that one edit towards the plain state adds.
        const ODDITY: usize = 8;
        let Some(objects) = self.objects() else {
            return self.roots.len();
        };
        let mut oddities = Changes::default();
        state::reset(objects, &mut oddities);
        layouts::shrink_arrays(objects, &mut oddities);
        let values: usize = objects.all().map(|(_, object)| count_values(object)).sum();
        self.roots.len() + values + ODDITY * oddities.ids().count()
    }

    /// For each graphics pipeline, with its libraries: the module and entry point of each stage.
    pub(super) fn graphics_stages<'a>(&self, modules: &'a Modules) -> Vec<Vec<(usize, &'a Inst)>> {
        let Some(objects) = self.objects() else {
            return Vec::new();
        };
        let stages_of = |(key, _)| {
            let stages = objects.parts_of(key).into_iter();
            let stages = stages.flat_map(|part| part.stages());
            Vec::from_iter(stages.filter_map(|stage| self.entry_point(stage, modules)))
        };
        objects.of(Tag::GRAPHICS).map(stages_of).collect()
    }

    /// A pass has made `after` of `before`, and may have renamed an entry point.
    pub(super) fn following_renames(&self, before: &Modules, after: &Modules) -> Self {
        let Some(objects) = self.objects() else {
            return self.clone();
        };
        let mut objects = objects.clone();
        for stage in objects.stages_mut() {
            if let Some((index, old)) = self.entry_point(Stage { object: stage }, before)
                && let Some(new) = after[index].facts.inst(old.name())
            {
                stage.set("name", new.text());
            }
        }
        self.with(BTreeSet::clone(&self.roots), objects)
    }

    fn objects(&self) -> Option<&Objects> {
        self.objects.as_deref()
    }

    fn index_of(&self, module: Key) -> Option<usize> {
        let found = self
            .originals
            .binary_search_by_key(&module, |&(key, _)| key);
        found.ok()
    }

    fn entry_point<'a>(&self, stage: Stage, modules: &'a Modules) -> Option<(usize, &'a Inst)> {
        let index = self.index_of(stage.module()?)?;
        Some((index, entry_point(&modules[index].facts, stage)?))
    }

    /// With these roots and documents, and without what they no longer refer to.
    fn with(&self, roots: BTreeSet<Key>, mut objects: Objects) -> Self {
        let mut archive = self.archive.clone();
        for (key, document) in objects.documents() {
            if self.objects().and_then(|old| old.document(key)) != Some(document) {
                archive.insert(Entry::new(key, document));
            }
        }
        let archive = archive.only(roots.iter().copied());
        objects.retain(|key| archive.has(key));
        Self {
            archive,
            roots: roots.into(),
            objects: self.objects.is_some().then(|| objects.into()),
            originals: self.originals.clone(),
        }
    }
}

fn entry_point<'a>(facts: &'a Facts, stage: Stage) -> Option<&'a Inst> {
    facts.entry_points().find(|entry| {
        let own = entry.execution_model().and_then(crate::reflect::Stage::of);
        own.is_some_and(|own| u64::from(own.bit()) == stage.bit())
            && entry.text() == stage.entry_point()
    })
}

fn count_values(value: &Value) -> usize {
    let inner = match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(members) => members.values().map(count_values).sum(),
        _ => 0,
    };
    1 + inner
}
