//! The prompt: line editing, history, completion, highlighting and Ctrl-C.

use std::borrow::Cow;
use std::io::Write;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType, Config, Context, Editor, Helper};

use super::commands::{COMMANDS, Command};
use super::{Session, is_unfinished};
use crate::builtins;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::display::Style;
use crate::syntax::Source;
use crate::syntax::ast::Operator;
use crate::syntax::lexer::{Token, is_word, tokens};

const HISTORY_FILE: &str = ".gradlift_history";

/// Reads and runs entries until the user leaves.
pub fn converse(session: &mut Session) -> Result<()> {
    let failed = |error: &dyn std::fmt::Display| Diagnostic::new(format!("cannot use the terminal: {error}"));
    let cancel = session.cancel.clone();
    let interrupt = move || {
        // The terminal has echoed `^C`, and the report should start a line.
        let _ = std::io::stderr().write_all(b"\n");
        cancel.cancel();
    };
    ctrlc::set_handler(interrupt).map_err(|error| failed(&error))?;
    let colour = if session.console.colour() { ColorMode::Enabled } else { ColorMode::Disabled };
    let config =
        Config::builder().completion_type(CompletionType::List).color_mode(colour).max_history_size(5000);
    let mut editor =
        config.and_then(|config| Editor::with_config(config.build())).map_err(|error| failed(&error))?;
    // History is a convenience: a home folder that is missing or read-only does not stop the session.
    let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    let _ = history.as_ref().map(|path| editor.load_history(path));

    session.console.say(concat!(
        "gradlift ",
        env!("CARGO_PKG_VERSION"),
        ". Type :help for a tour, and Ctrl-D to leave."
    ))?;
    loop {
        let mut names: Vec<_> = session.globals.names().map(String::from).collect();
        names.sort();
        names.dedup();
        editor.set_helper(Some(Assistant { names, paths: FilenameCompleter::new() }));
        let entry = match editor.readline("> ") {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(failed(&error)),
        };
        let _ = editor.add_history_entry(entry.trim_end());
        let _ = history.as_ref().map(|path| editor.append_history(path));
        if session.enter(&Source::new("<input>", &entry, 1)) == Some(Kind::Quit) {
            return Ok(());
        }
    }
}

struct Assistant {
    /// In order.
    names: Vec<String>,
    paths: FilenameCompleter,
}

impl Helper for Assistant {}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..cursor];
        let word = before.trim_end_matches(is_word).len();
        let last = tokens(before).take_while(|(token, _)| *token != Token::End).last();
        let (start, names): (_, Vec<&str>) = match last {
            Some((Token::UnclosedText, _)) => return self.paths.complete_path(line, cursor),
            _ if before.trim_start().starts_with(":load ") => return self.paths.complete_path(line, cursor),
            Some((Token::Command, range)) if range.end == cursor => {
                (range.start, COMMANDS.iter().map(Command::name).collect())
            }
            _ if word == cursor => return Ok((cursor, Vec::new())),
            _ => (word, self.names.iter().map(String::as_str).collect()),
        };
        let fitting = names.into_iter().filter(|name| name.starts_with(&before[start..]));
        Ok((start, fitting.map(|name| Pair { display: name.into(), replacement: name.into() }).collect()))
    }
}

impl Hinter for Assistant {
    type Hint = String;
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let (mut out, mut done) = (String::new(), 0);
        for (token, range) in tokens(line) {
            let style = match token {
                Token::Real(_) | Token::Imaginary(_) | Token::Bool(_) => Style::Number,
                Token::Text | Token::UnclosedText => Style::Text,
                Token::If | Token::Else | Token::Not | Token::Command => Style::Keyword,
                Token::Operator(Operator::And | Operator::Or) => Style::Keyword,
                Token::Name if builtins::find(&line[range.clone()]).is_some() => Style::Builtin,
                Token::Comment => Style::Dim,
                Token::Stray(_) => Style::Error,
                _ => continue,
            };
            out.push_str(&line[done..range.start]);
            done = range.end;
            out.push_str(&style.paint(&line[range], true));
        }
        (out + &line[done..]).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if is_unfinished(context.input()) {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}
