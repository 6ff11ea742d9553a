//! What one run of the user's command did.

use std::path::PathBuf;
use std::time::Duration;

use super::End;
use crate::sys::Crash;

pub struct Run {
    pub end: End,
    pub time: Duration,
    /// Whether no other run overlapped it.
    pub(super) was_alone: bool,
    /// Standard output and standard error, if they were read.
    pub(super) streams: [String; 2],
    pub(super) was_traced: bool,
    pub(super) crash: Option<Crash>,
    /// The names under which the command got the modules.
    pub(super) files: Vec<PathBuf>,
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

    /// The end of its output, as a sentence for an error message.
    pub fn last_words(&self) -> String {
        Self::last_words_of(&self.streams)
    }

    pub(super) fn last_words_of(streams: &[String; 2]) -> String {
        let mut shown = String::new();
        for stream in streams {
            let lines = Vec::from_iter(stream.trim_end().lines());
            for line in &lines[lines.len().saturating_sub(15)..] {
                shown += "\n    ";
                shown += &line[..line.floor_char_boundary(400)];
            }
        }
        if shown.is_empty() {
            "It printed nothing.".into()
        } else {
            format!("Its last output:{shown}")
        }
    }
}
