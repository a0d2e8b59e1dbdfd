//! The command line.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::rc::Rc;

use gradlift::{Backend, Options};
use lexopt::prelude::*;

use crate::console::Console;
use crate::data;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::shell::{self, Session};
use crate::syntax::Source;

const USAGE: &str = "\
Derivatives, fits and plots from formulas, compiled to machine code.

Usage:
  gradlift                the REPL (type :help there), or the statements on standard input
  gradlift run FILE.gl    run a script; - is standard input
  gradlift eval 'CODE'    run the code given

Options:
      --json              print each result as one line of JSON
      --backend NAME      jit (the default), or interp for the reference interpreter
      --threads N         the most threads that a kernel may use
  -h, --help              print this help
  -V, --version           print the version

Example:
  gradlift eval 'grad(|x| x * sin(x))(1)'

Exit status: 0; 1 for an error in the program or its data; 2 for a wrong call.";

enum Task {
    Print(&'static str),
    Converse,
    Run(OsString),
    Eval(String),
}

/// Runs the command with the arguments and the streams of this process.
pub fn main() -> ExitCode {
    start(std::env::args_os().skip(1).collect(), Console::standard()).into()
}

/// Runs the command with these arguments, which do not include its own name, and gives its exit status, its
/// standard output and its standard error.
pub fn run(arguments: &[&str]) -> (u8, Vec<u8>, Vec<u8>) {
    let (out, err) = (Rc::new(RefCell::new(Vec::new())), Rc::new(RefCell::new(Vec::new())));
    let status =
        start(arguments.iter().map(OsString::from).collect(), Console::plain(out.clone(), err.clone()));
    (status, out.take(), err.take())
}

fn start(arguments: Vec<OsString>, mut console: Console) -> u8 {
    let (task, options, json) = match parse(arguments) {
        Ok(call) => call,
        Err(error) => {
            console.report(
                "error",
                &Diagnostic::new(error.to_string()).help("`gradlift --help` shows how to call it"),
            );
            return 2;
        }
    };
    console.json = json && !matches!(task, Task::Print(_));
    let mut session = Session::new(options, &console);
    let outcome = match task {
        Task::Print(text) => console.say(text),
        Task::Eval(code) => session.run(&Source::new("<code>", &code, 1)),
        Task::Run(path) if path == "-" => {
            standard_input().and_then(|text| session.run(&Source::new("<stdin>", &text, 1)))
        }
        Task::Run(path) => session.run_file(path.as_ref()),
        Task::Converse if io::stdin().is_terminal() => shell::converse(&mut session),
        Task::Converse => return u8::from(!shell::read_piped(&mut session, io::stdin().lock())),
    };
    match outcome {
        Err(error) if error.kind() != Kind::Quit => {
            console.report("error", &error);
            1
        }
        _ => 0,
    }
}

fn standard_input() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| Diagnostic::new(format!("cannot read standard input: {error}")))?;
    Ok(data::decode(&bytes).into_owned())
}

/// Whether this argument after `eval` is an option. Code may start with a hyphen too, as `-2^2` does.
fn is_option(argument: &std::ffi::OsStr) -> bool {
    let text = argument.to_string_lossy();
    let name = text.split('=').next().and_then(|name| name.strip_prefix("--"));
    text == "-h"
        || text == "-V"
        || name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic() || c == '-'))
}

fn parse(arguments: Vec<OsString>) -> Result<(Task, Options, bool), lexopt::Error> {
    let mut parser = lexopt::Parser::from_args(arguments);
    let (mut options, mut json, mut words) = (Options::new(), false, Vec::new());
    loop {
        if words == ["eval"] {
            words.extend(
                parser.try_raw_args().and_then(|mut raw| raw.next_if(|argument| !is_option(argument))),
            );
        }
        match parser.next()? {
            None => break,
            Some(Short('h') | Long("help")) => return Ok((Task::Print(USAGE), options, json)),
            Some(Short('V') | Long("version")) => {
                return Ok((Task::Print(concat!("gradlift ", env!("CARGO_PKG_VERSION"))), options, json));
            }
            Some(Long("json")) => json = true,
            Some(Long("backend")) => {
                options = options.backend(parser.value()?.parse_with(|name| match name {
                    "jit" => Ok(Backend::Jit),
                    "interp" => Ok(Backend::Interp),
                    _ => Err("--backend is jit or interp"),
                })?);
            }
            Some(Long("threads")) => {
                let parse =
                    |text: &str| text.parse::<NonZeroUsize>().map_err(|_| "--threads is a number from 1 up");
                options = options.threads(parser.value()?.parse_with(parse)?.get());
            }
            Some(Value(word)) => words.push(word),
            Some(other) => return Err(other.unexpected()),
        }
    }
    let task = match (words.first().map(|word| word.to_string_lossy()).as_deref(), words.get(1..)) {
        (None, _) => Task::Converse,
        (Some("run"), Some([path])) => Task::Run(path.clone()),
        (Some("eval"), Some([code])) => Task::Eval(code.clone().string()?),
        (Some("run"), _) => return Err("`run` takes one file".into()),
        (Some("eval"), _) => return Err("`eval` takes one piece of code, in quotes".into()),
        (Some(other), _) => {
            return Err(format!("unknown command `{other}`: the commands are `run` and `eval`").into());
        }
    };
    Ok((task, options, json))
}
