//! Keeps what matters of a child's output, in bounded memory: its start, its end, and the first
//! match of each wanted pattern between them.

use std::io::{self, PipeReader, Read};
use std::time::Duration;

use regex::Regex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Output up to this size is kept whole.
const WHOLE: usize = 256 << 10;
/// Of more than that, so much is kept at each end.
const END: usize = 32 << 10;
/// So much is kept on each side of a match: the rest of its line, and a stack trace.
const CONTEXT: usize = 8 << 10;
const GAP: &str = "\n[...]\n";

/// Reads after the child's end. They cover full pipes; a daemon that holds them open is not awaited.
const LAST_READS: usize = 32;

/// A child's standard output and standard error. One that fills a pipe would seem to hang.
pub(super) struct Capture<'a> {
    pipes: [Option<PipeReader>; 2],
    excerpts: [Excerpt<'a>; 2],
    buffer: Vec<u8>,
}

impl<'a> Capture<'a> {
    pub fn new(pipes: [PipeReader; 2], wanted: &[&'a Regex]) -> Self {
        let excerpts = [(); 2].map(|()| Excerpt {
            wanted: wanted.to_vec(),
            kept: String::new(),
            recent: Vec::new(),
        });
        Self {
            pipes: pipes.map(Some),
            excerpts,
            buffer: vec![0; 1 << 16],
        }
    }

    pub fn is_open(&self) -> bool {
        self.pipes.iter().any(Option::is_some)
    }

    /// Reads once from each pipe that has something. Returns false if none has within `patience`.
    pub fn read(&mut self, patience: Duration) -> bool {
        let mut polled: Vec<_> = self
            .pipes
            .iter()
            .flatten()
            .map(|pipe| PollFd::new(pipe, PollFlags::IN))
            .collect();
        let is_quiet = poll(&mut polled, Timespec::try_from(patience).ok().as_ref()) == Ok(0);
        let mut is_ready =
            Vec::from_iter(polled.iter().map(|pipe| !pipe.revents().is_empty())).into_iter();
        for (pipe, excerpt) in self.pipes.iter_mut().zip(&mut self.excerpts) {
            pipe.take_if(|pipe| {
                is_ready.next() == Some(true)
                    && match pipe.read(&mut self.buffer) {
                        Ok(length) => excerpt.push(&self.buffer[..length]) == 0,
                        Err(error) => error.kind() != io::ErrorKind::Interrupted,
                    }
            });
        }
        !is_quiet
    }

    /// The text of both, once the child has ended.
    pub fn finish(mut self) -> [String; 2] {
        _ = (0..LAST_READS).all(|_| self.is_open() && self.read(Duration::from_millis(20)));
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
    fn push(&mut self, bytes: &[u8]) -> usize {
        self.recent.extend(bytes);
        if self.recent.len() > WHOLE {
            self.thin_out();
        }
        bytes.len()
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
