//! Where results, errors and progress go, and what those places can show.

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal, Write};
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, Result};
use crate::display;
use crate::eval::Value;

pub type Stream = Rc<RefCell<dyn Write>>;

pub struct Console {
    out: Stream,
    err: Stream,
    out_is_terminal: bool,
    err_is_terminal: bool,
    colour_allowed: bool,
    pub json: bool,
}

impl Console {
    /// Output that no terminal shows.
    pub fn plain(out: Stream, err: Stream) -> Console {
        Console {
            out,
            err,
            out_is_terminal: false,
            err_is_terminal: false,
            colour_allowed: false,
            json: false,
        }
    }

    pub fn standard() -> Console {
        let capable = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Console {
            out_is_terminal: capable && io::stdout().is_terminal(),
            err_is_terminal: capable && io::stderr().is_terminal(),
            colour_allowed: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            ..Console::plain(
                Rc::new(RefCell::new(io::BufWriter::new(io::stdout()))),
                Rc::new(RefCell::new(io::stderr())),
            )
        }
    }

    pub fn colour(&self) -> bool {
        self.colour_allowed && self.out_is_terminal && !self.json
    }

    /// Columns and rows.
    pub fn size(&self) -> [usize; 2] {
        let size = self.out_is_terminal.then(terminal_size::terminal_size).flatten();
        size.map_or([80, 24], |(width, height)| [width.0.into(), height.0.into()])
    }

    /// Prints the result of a statement. The empty tuple, which `save` and `plot` give, is no result.
    pub fn result(&self, value: &Value) -> Result<()> {
        if value.as_tuple().is_some_and(<[Value]>::is_empty) {
            return Ok(());
        }
        let out = &mut *self.out.borrow_mut();
        match self.json {
            true => display::write_json(out, value)?,
            false => out.write_all(display::text(value, self.size()[0], self.colour()).as_bytes())?,
        }
        writeln!(out)?;
        Ok(out.flush()?)
    }

    /// Prints lines for a person. They go to standard error when standard output is for JSON.
    pub fn say(&self, text: &str) -> Result<()> {
        let mut to = if self.json { self.err.borrow_mut() } else { self.out.borrow_mut() };
        writeln!(to, "{}", text.trim_end())?;
        Ok(to.flush()?)
    }

    /// There is nowhere to report a failure to write here.
    pub fn complain(&self, text: &str) {
        let _ = self.err.borrow_mut().write_all(text.as_bytes());
    }

    pub fn report(&self, heading: &str, diagnostic: &Diagnostic) {
        self.complain(&diagnostic.render(heading, self.colour_allowed && self.err_is_terminal));
    }

    pub fn meter(&self) -> Meter<'_> {
        Meter { console: self, due: Cell::new(Instant::now() + Duration::from_secs(1)) }
    }
}

/// Shows how a run is going once it has taken a second: on a terminal in one line that is written over and cleared at
/// the end, elsewhere line by line.
pub struct Meter<'a> {
    console: &'a Console,
    due: Cell<Instant>,
}

impl Meter<'_> {
    pub fn show(&self, text: impl FnOnce() -> String) {
        if Instant::now() < self.due.get() {
            return;
        }
        let (line, pause) = match self.console.err_is_terminal {
            true => (format!("\r{}\x1b[K", text()), 100),
            false => (text() + "\n", 5000),
        };
        self.due.set(Instant::now() + Duration::from_millis(pause));
        self.console.complain(&line);
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        if self.console.err_is_terminal {
            self.console.complain("\r\x1b[K");
        }
    }
}
