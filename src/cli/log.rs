//! Messages and progress, all on standard error.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::tasks::print_error;
use crate::tools::printable;

pub struct Log {
    is_quiet: bool,
    pub is_verbose: bool,
    /// The live line, on a terminal.
    live: Option<ProgressBar>,
    start: Instant,
}

impl Log {
    pub fn new(is_quiet: bool, is_verbose: bool) -> Self {
        Self {
            is_quiet,
            is_verbose,
            live: None,
            start: Instant::now(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn warn(&self, message: &str) {
        self.above_live_line(&format!("warning: {message}"));
    }

    pub fn note(&self, message: &str) {
        if !self.is_quiet {
            self.above_live_line(message);
        }
    }

    pub fn detail(&self, message: &str) {
        if self.is_verbose {
            self.above_live_line(message);
        }
    }

    fn above_live_line(&self, message: &str) {
        match &self.live {
            Some(live) => live.suspend(|| print_error(message)),
            None => print_error(message),
        }
    }

    pub fn start_progress(&mut self, state: &'static str) {
        if !self.is_quiet && std::io::stderr().is_terminal() {
            let style = ProgressStyle::with_template("{spinner} {elapsed_precise}  {wide_msg}")
                .expect("the template is valid");
            let live = ProgressBar::new_spinner()
                .with_style(style)
                .with_message(state);
            live.enable_steady_tick(Duration::from_millis(100));
            self.live = Some(live).filter(|live| !live.is_hidden());
        }
    }

    /// Shows the state of the reduction: always on a terminal, and in a log if it is a gain.
    pub fn progress(&self, state: &str, is_gain: bool) {
        if let Some(live) = &self.live {
            live.set_message(printable(state));
        }
        if is_gain && (self.live.is_none() || self.is_verbose) {
            self.note(&format!("{:7.1} s  {state}", self.elapsed().as_secs_f64()));
        }
    }

    pub fn end_progress(&mut self) {
        if let Some(live) = self.live.take() {
            live.finish_and_clear();
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.end_progress();
    }
}

pub fn percent(part: usize, whole: usize) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole as f64)
}

pub fn indented(text: &str) -> String {
    Vec::from_iter(text.lines().map(|line| format!("    {line}"))).join("\n")
}
