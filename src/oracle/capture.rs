//! Keeps what matters of a child's output, in bounded memory: its start, its end, and the first
//! match of each wanted pattern between them.

use std::io::{self, PipeReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};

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

/// Drains the pipes while `wait` runs, since a child that fills one would seem to hang.
pub(super) fn during<T>(pipes: [PipeReader; 2], wanted: &[&Regex], wait: impl FnOnce() -> T) -> (T, [String; 2]) {
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| drain(pipes, wanted, &is_over));
        let result = wait();
        is_over.store(true, Ordering::Relaxed);
        (result, reader.join().unwrap_or_default())
    })
}

fn drain(pipes: [PipeReader; 2], wanted: &[&Regex], is_over: &AtomicBool) -> [String; 2] {
    let mut excerpts = [(); 2].map(|()| Excerpt { wanted: wanted.to_vec(), kept: String::new(), recent: Vec::new() });
    let mut open: Vec<_> = pipes.into_iter().zip(&mut excerpts).collect();
    let (mut buffer, mut late_reads) = ([0; 1 << 16], 0);
    while late_reads < LAST_READS && !open.is_empty() {
        let was_over = is_over.load(Ordering::Relaxed);
        late_reads += usize::from(was_over);
        let mut polled: Vec<_> = open.iter().map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN)).collect();
        if poll(&mut polled, Some(&Timespec { tv_sec: 0, tv_nsec: 20_000_000 })) == Ok(0) && was_over {
            break;
        }
        let mut is_ready = Vec::from_iter(polled.iter().map(|pipe| !pipe.revents().is_empty())).into_iter();
        open.retain_mut(|(pipe, excerpt)| {
            is_ready.next() != Some(true)
                || match pipe.read(&mut buffer) {
                    Ok(length) => excerpt.push(&buffer[..length]) > 0,
                    Err(error) => error.kind() == io::ErrorKind::Interrupted,
                }
        });
    }
    excerpts.map(|excerpt| excerpt.kept + &String::from_utf8_lossy(&excerpt.recent))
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
            let Some(found) = pattern.find(&text).filter(|found| found.start() + CONTEXT < text.len()) else {
                return true;
            };
            spans.push(found.start().saturating_sub(CONTEXT)..found.end() + CONTEXT);
            false
        });
        spans.sort_by_key(|span| span.start);
        let mut done = 0;
        for span in spans {
            let (start, end) = (text.floor_char_boundary(span.start), text.floor_char_boundary(span.end));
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
        let line_start = self.recent[cut..cut + CONTEXT].iter().position(|&byte| byte == b'\n');
        self.recent.drain(..cut + line_start.map_or(0, |at| at + 1));
    }
}
