//! What one run of the user's command did.

use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use super::generated::Generated;
use crate::tools::Ran;

pub struct Run {
    pub(super) ran: Ran,
    pub time: Duration,
    /// Whether no other run overlapped it.
    pub(super) was_alone: bool,
    /// Whether a worker that keeps its device has made it.
    pub(super) was_kept: bool,
    /// Why spvmin's own task, be that the test or within it, never got to the module.
    pub(super) excuse: Option<String>,
    /// Whether the excuse is that the module takes spvmin or the machine down.
    pub is_set_aside: bool,
    /// The source that the command has written, if that was asked for.
    pub generated: Option<Generated>,
    /// The names under which the command got the modules.
    pub(super) files: Vec<PathBuf>,
}

impl Deref for Run {
    type Target = Ran;

    fn deref(&self) -> &Ran {
        &self.ran
    }
}

impl Run {
    /// Standard error, then standard output.
    pub fn output(&self) -> String {
        let [stdout, stderr] = &self.streams;
        let needs_break = !stderr.is_empty() && !stderr.ends_with('\n');
        let gap = if needs_break { "\n" } else { "" };
        format!("{stderr}{gap}{stdout}")
    }

    /// The output, as if each module's file had been called by `name` of its index.
    pub fn output_naming(&self, name: impl Fn(usize) -> String) -> String {
        self.renamed(self.output(), &name)
    }

    /// The same for standard output and standard error apart.
    pub(super) fn streams_naming(&self, name: impl Fn(usize) -> String) -> [String; 2] {
        self.streams.clone().map(|text| self.renamed(text, &name))
    }

    fn renamed(&self, mut text: String, name: &impl Fn(usize) -> String) -> String {
        for (index, path) in self.files.iter().enumerate() {
            for form in [path.as_os_str(), path.file_name().unwrap_or_default()] {
                text = text.replace(&*form.to_string_lossy(), &name(index));
            }
        }
        text
    }
}
