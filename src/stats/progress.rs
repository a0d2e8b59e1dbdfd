//! How far a run of the sampler has come.

use std::fmt;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

/// How far [`sample`](super::sample) has come. It prints as one line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The draws so far in all chains, warm-up included.
    pub done: usize,
    /// Their number at the end.
    pub total: usize,
    /// The divergences so far, after warm-up.
    pub divergences: usize,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Progress { done, total, divergences } = *self;
        let percent = (100.0 * done as f64 / total as f64).floor();
        write!(f, "sample: {percent}%, draw {done} of {total} with warm-up, {divergences} divergent")
    }
}

/// The line of progress on a terminal, which is cleared at the end.
pub struct Meter {
    start: Instant,
    shown: bool,
}

impl Meter {
    pub fn new() -> Meter {
        Meter { start: Instant::now(), shown: false }
    }

    pub fn show(&mut self, progress: Progress) {
        if self.start.elapsed() >= Duration::from_secs(1) && std::io::stderr().is_terminal() {
            self.shown = write!(std::io::stderr(), "\r{progress}\x1b[K").is_ok();
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.shown {
            let _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}
