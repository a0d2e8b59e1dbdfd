//! A [`Session`] holds the variables and runs statements and `commands`, whether they come from a script, a
//! pipe or the `editor` at the prompt.

mod commands;
mod editor;
mod help;
mod inspect;
mod timing;

use std::io::BufRead;
use std::path::Path;

use gradlift::{Cancel, Options};

pub use editor::converse;

use crate::console::Console;
use crate::data;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::eval::{Machine, Scope};
use crate::syntax::ast::{Item, Statement};
use crate::syntax::lexer::{Token, tokens};
use crate::syntax::{Source, parse};

/// How deep scripts may `:load` each other.
const MAX_LOADS: usize = 32;

pub struct Session<'a> {
    globals: Scope<'static>,
    options: Options,
    cancel: Cancel,
    console: &'a Console,
    loads: usize,
}

impl<'a> Session<'a> {
    pub fn new(options: Options, console: &'a Console) -> Session<'a> {
        let cancel = Cancel::new();
        Session { globals: Scope::default(), options: options.cancel(&cancel), cancel, console, loads: 0 }
    }

    /// Runs a source up to its first error. A syntax error anywhere stops it before it starts.
    pub fn run(&mut self, source: &std::rc::Rc<Source>) -> Result<()> {
        parse(source)?.iter().try_for_each(|item| match item {
            Item::Statement(statement) => self.execute(statement, &self.machine()),
            Item::Command(command) => commands::run(self, command),
        })
    }

    pub fn run_file(&mut self, path: &Path) -> Result<()> {
        if self.loads == MAX_LOADS {
            return Err(Diagnostic::new(format!(
                "scripts that load scripts nest more than {MAX_LOADS} deep"
            )));
        }
        let source = Source::new(&path.to_string_lossy(), &data::decode(&data::read(path)?), 1);
        self.loads += 1;
        let outcome = self.run(&source);
        self.loads -= 1;
        outcome
    }

    fn machine(&self) -> Machine<'a> {
        Machine::new(self.options.clone(), self.cancel.clone(), self.console)
    }

    fn execute(&mut self, statement: &Statement, machine: &Machine) -> Result<()> {
        let span = &statement.span;
        let value =
            machine.compute(Some(span), &|evaluator| evaluator.evaluate(&statement.value, &self.globals));
        let value = value.map_err(|error| error.during(span))?;
        let Some(target) = &statement.target else { return self.console.result(&value) };
        // Bound apart first, so that a pattern that fails halfway changes no variable.
        let mut bound = Scope::default();
        bound.bind(target, value)?;
        let named = bound
            .variables
            .into_iter()
            .map(|(name, value)| Ok((name.clone(), value.into_input(Some(&name))?)));
        self.globals.variables.extend(named.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    /// Runs one entry and reports its error. Gives the kind of that, if there was one.
    fn enter(&mut self, source: &std::rc::Rc<Source>) -> Option<Kind> {
        self.cancel.reset();
        let error = self.run(source).err()?;
        if error.kind() != Kind::Quit {
            self.console.report("error", &error);
        }
        Some(error.kind())
    }
}

fn is_unfinished(text: &str) -> bool {
    parse(&Source::new("", text, 1)).is_err_and(|error| error.kind() == Kind::Unfinished)
}

/// The REPL without a terminal: each entry runs as soon as it is whole, and errors do not end it. Gives whether
/// there were none.
pub fn read_piped(session: &mut Session, input: impl BufRead) -> bool {
    let (mut entry, mut first_line, mut open, mut clean) = (String::new(), 1, 0, true);
    let mut lines = input.split(b'\n');
    loop {
        let line = lines.next().transpose().unwrap_or_else(|error| {
            session.console.report("error", &Diagnostic::new(format!("cannot read standard input: {error}")));
            clean = false;
            None
        });
        if let Some(line) = &line {
            let line = data::decode(line);
            // Counting brackets spares a long entry from being parsed again at each line.
            let depth = |(token, _)| {
                i64::from(matches!(token, Token::Open(_))) - i64::from(matches!(token, Token::Close(_)))
            };
            open += tokens(&line).map(depth).sum::<i64>();
            entry.extend([&line, "\n"]);
            if open > 0 || is_unfinished(&entry) {
                continue;
            }
        }
        let failure = session.enter(&Source::new("<stdin>", &entry, first_line));
        clean &= failure.is_none_or(|kind| kind == Kind::Quit);
        if line.is_none() || failure == Some(Kind::Quit) {
            return clean;
        }
        (first_line, open) = (first_line + entry.lines().count(), 0);
        entry.clear();
    }
}
