//! What is known while an Amber script is read.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::sources::Sources;
use super::value::{Buffer, Pipeline, Script};
use super::words::{Words, shortened};
use crate::reflect::Sampler;

pub(super) struct Reader<'a> {
    pub words: Words<'a>,
    pub sources: Sources<'a>,
    pub script: Script,
    pub buffers: Names<'a, usize>,
    pub shaders: Names<'a, usize>,
    pub samplers: Names<'a, Sampler>,
    pub pipelines: Names<'a, Arc<Pipeline>>,
    pub files: Names<'a, &'a str>,
    pub clear_colors: BTreeMap<&'a str, [f32; 4]>,
    /// The minor version of SPIR-V for shaders that state none.
    pub usual_version: u8,
}

/// The things of one kind that have been declared.
pub(super) struct Names<'a, T> {
    kind: &'static str,
    all: BTreeMap<&'a str, T>,
}

impl<'a, T: Clone> Names<'a, T> {
    /// Sizes are summed for each new buffer, so their number needs a bound.
    const MOST: usize = 10_000;

    fn new(kind: &'static str) -> Self {
        let all = BTreeMap::new();
        Self { kind, all }
    }

    pub fn add(&mut self, name: &'a str, thing: T) -> Result<()> {
        let (kind, is_new) = (self.kind, self.all.insert(name, thing).is_none());
        ensure!(is_new, "the {kind} `{}` is there twice", shortened(name));
        ensure!(
            self.all.len() <= Self::MOST,
            "more than the limit of {} {kind}s",
            Self::MOST
        );
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<T> {
        let thing = self.all.get(name).cloned();
        thing.with_context(|| format!("there is no {} `{}`", self.kind, shortened(name)))
    }

    pub fn get_mut(&mut self, name: &str) -> Result<&mut T> {
        let thing = self.all.get_mut(name);
        thing.with_context(|| format!("there is no {} `{}`", self.kind, shortened(name)))
    }

    /// The one that the next word names.
    pub fn next(&self, words: &mut Words) -> Result<T> {
        self.get(words.word(&format!("the {}'s name", self.kind))?)
    }

    /// Those that the words up to the keyword name. There is at least one.
    pub fn until(&self, words: &mut Words, keyword: &str) -> Result<Vec<T>> {
        let mut all = vec![self.next(words)?];
        while words.peek().is_some_and(|word| word != keyword) {
            all.push(self.next(words)?);
        }
        Ok(all)
    }
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, sources: Sources<'a>) -> Self {
        Self {
            words: Words::new(text),
            sources,
            script: Script::default(),
            buffers: Names::new("buffer"),
            shaders: Names::new("shader"),
            samplers: Names::new("sampler"),
            pipelines: Names::new("pipeline"),
            files: Names::new("virtual file"),
            clear_colors: BTreeMap::new(),
            usual_version: 0,
        }
    }

    pub fn buffer(&mut self) -> Result<usize> {
        self.buffers.next(&mut self.words)
    }

    pub fn add_buffer(&mut self, name: &'a str, buffer: Buffer) -> Result<usize> {
        let index = self.script.buffers.len();
        self.buffers.add(name, index)?;
        self.script.buffers.push(buffer);
        Ok(index)
    }
}
