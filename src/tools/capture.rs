//! Keeps what matters of a child's output, in bounded memory: its start, its end, and the first
//! match of each wanted pattern between them.

use std::io::{self, PipeReader, Read};
use std::time::Duration;

use regex::Regex;

use crate::sys;

/// Output up to this size is kept whole.
const WHOLE: usize = 256 << 10;
/// Of more than that, so much is kept at each end.
const END: usize = 32 << 10;
/// So much is kept on each side of a match: the rest of its line, and a stack trace.
const CONTEXT: usize = 8 << 10;
const GAP: &str = "\n[...]\n";

/// Reads after the child's end. They cover full pipes; a daemon that holds them open is not awaited.
const LAST_READS: usize = 32;

/// Is shown a child's output as it comes.
pub type Echo<'a> = dyn Fn(&str) + 'a;

/// A child's standard output and standard error. One that fills a pipe would seem to hang.
pub(super) struct Capture<'a> {
    pipes: &'a mut [Option<PipeReader>; 2],
    excerpts: [Excerpt<'a>; 2],
    echo: Option<&'a Echo<'a>>,
    buffer: Vec<u8>,
}

impl<'a> Capture<'a> {
    pub fn new(
        pipes: &'a mut [Option<PipeReader>; 2],
        wanted: &[&'a Regex],
        echo: Option<&'a Echo<'a>>,
    ) -> Self {
        let excerpts = [(); 2].map(|()| Excerpt {
            wanted: wanted.to_vec(),
            kept: String::new(),
            recent: Vec::new(),
        });
        Self {
            pipes,
            excerpts,
            echo,
            buffer: vec![0; 1 << 16],
        }
    }

    pub fn is_open(&self) -> bool {
        self.pipes.iter().any(Option::is_some)
    }

    /// Reads once from each pipe that has something. Returns false if none has within `patience`.
    pub fn read(&mut self, patience: Duration) -> bool {
        let open = Vec::from_iter((0..2).filter(|&index| self.pipes[index].is_some()));
        let is_ready = sys::wait_readable(&Vec::from_iter(self.pipes.iter().flatten()), patience);
        for (&index, &is_ready) in open.iter().zip(&is_ready) {
            if is_ready {
                self.read_pipe(index);
            }
        }
        is_ready.contains(&true)
    }

    fn read_pipe(&mut self, index: usize) {
        let Some(pipe) = &mut self.pipes[index] else {
            return;
        };
        match pipe.read(&mut self.buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => self.pipes[index] = None,
            Ok(length) => {
                let bytes = &self.buffer[..length];
                self.excerpts[index].push(bytes);
                if let Some(echo) = self.echo {
                    echo(&String::from_utf8_lossy(bytes));
                }
            }
        }
    }

    /// Takes the first whole line that starts with `marker` out of standard output, together with
    /// the line break before it, and returns what follows the marker.
    pub fn take_line(&mut self, marker: &str) -> Option<String> {
        let recent = &mut self.excerpts[0].recent;
        let opening = format!("\n{marker}").into_bytes();
        let start = recent.windows(opening.len()).position(|at| at == opening)?;
        let rest = &recent[start + opening.len()..];
        let length = rest.iter().position(|&byte| byte == b'\n')?;
        let line = String::from_utf8_lossy(&rest[..length]).into_owned();
        recent.drain(start..=start + opening.len() + length);
        Some(line)
    }

    /// The text of both, once the child has nothing more to say for `patience`.
    pub fn finish(mut self, patience: Duration) -> [String; 2] {
        for _ in 0..LAST_READS {
            if !self.is_open() || !self.read(patience) {
                break;
            }
        }
        self.excerpts
            .map(|excerpt| excerpt.kept + &String::from_utf8_lossy(&excerpt.recent))
    }
}

struct Excerpt<'a> {
    /// The patterns that have no match in `kept` yet.
    wanted: Vec<&'a Regex>,
    kept: String,
    recent: Vec<u8>,
}

impl Excerpt<'_> {
    fn push(&mut self, bytes: &[u8]) {
        self.recent.extend(bytes);
        if self.recent.len() > WHOLE {
            self.thin_out();
        }
    }

    fn thin_out(&mut self) {
        let text = String::from_utf8_lossy(&self.recent);
        let mut spans = Vec::from_iter(self.kept.is_empty().then_some(0..END));
        self.wanted.retain(|pattern| {
            // A match near the end may not be whole yet. It stays in `recent`.
            let Some(found) = pattern
                .find(&text)
                .filter(|found| found.start() + CONTEXT < text.len())
            else {
                return true;
            };
            spans.push(found.start().saturating_sub(CONTEXT)..found.end() + CONTEXT);
            false
        });
        spans.sort_by_key(|span| span.start);
        let mut done = 0;
        for span in spans {
            let (start, end) = (
                text.floor_char_boundary(span.start),
                text.floor_char_boundary(span.end),
            );
            if start > done && done > 0 {
                self.kept += GAP;
            }
            self.kept += &text[start.max(done)..end.max(done)];
            done = end.max(done);
        }
        if done > 0 {
            self.kept += GAP;
        }
        let cut = self.recent.len() - END;
        let line_start = self.recent[cut..cut + CONTEXT]
            .iter()
            .position(|&byte| byte == b'\n');
        self.recent.drain(..cut + line_start.map_or(0, |at| at + 1));
    }
}
