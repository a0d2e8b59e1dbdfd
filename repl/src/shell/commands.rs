//! The commands that start with a colon. One table drives dispatch, `:help` and completion.

use gradlift::Kernel;

use super::timing::{bench, duration_text, time};
use super::{Session, help, inspect};
use crate::data;
use crate::diagnostic::{Diagnostic, Kind, Result, count};
use crate::display::{self, function_text};
use crate::eval::Value;
use crate::syntax::ast::{self, Operand, Statement};

pub struct Command {
    /// The name, and what follows it.
    pub form: &'static str,
    pub about: &'static str,
    pub example: &'static str,
    run: Run,
}

enum Run {
    Alone(fn(&mut Session) -> Result<()>),
    /// The words may be empty.
    Words(fn(&mut Session, &str) -> Result<()>),
    Statement(fn(&mut Session, &Statement) -> Result<()>),
    /// Prints something about the kernel of an expression, without running it.
    Kernel(fn(&Kernel) -> gradlift::Result<String>),
}

impl Command {
    pub fn name(&self) -> &'static str {
        self.form.split(' ').next().unwrap_or_default()
    }
}

const fn command(form: &'static str, about: &'static str, example: &'static str, run: Run) -> Command {
    Command { form, about, example, run }
}

pub const COMMANDS: &[Command] = &[
    command(":help [NAME]", "this page, or one function or command", ":help grad", Run::Words(help::show)),
    command(":vars", "list the variables", "x = [1, 2]; :vars", Run::Alone(variables)),
    command(":load FILE", "run a script here, and keep its variables", ":load model.gl", Run::Words(load)),
    command(
        ":show EXPR",
        "print a function or an expression as a formula",
        ":show grad(|x| x * sin(x))",
        Run::Statement(inspect::formula),
    ),
    command(
        ":why EXPR",
        "find where a NaN or an infinity arises",
        ":why grad(|x| sqrt(x)^2)(0)",
        Run::Statement(inspect::why),
    ),
    command(
        ":time STATEMENT",
        "run it, and time tracing, compiling and running",
        ":time sum(sin(arange(1000)))",
        Run::Statement(time),
    ),
    command(
        ":bench CALL",
        "time a call of a function, as a hot loop makes it",
        ":bench grad(norm)(ones(100))",
        Run::Statement(bench),
    ),
    command(":cache", "the kernel cache's hits, misses and size", ":cache", Run::Alone(cache)),
    command(
        ":graph EXPR",
        "its simplified graph",
        ":graph grad(tanh)",
        Run::Kernel(|kernel| Ok(kernel.graph())),
    ),
    command(":loops EXPR", "its fused loops", ":loops sum(exp(arange(100)))", Run::Kernel(Kernel::loops)),
    command(
        ":vectors EXPR",
        "those loops as vector code",
        ":vectors sum(exp(arange(100)))",
        Run::Kernel(Kernel::vector_loops),
    ),
    command(":clif EXPR", "its Cranelift IR", ":clif |x| 2 * x", Run::Kernel(Kernel::clif)),
    command(":asm EXPR", "its machine code", ":asm |x| 2 * x", Run::Kernel(Kernel::disassembly)),
    command(
        ":quit",
        "leave, as Ctrl-D does",
        ":quit",
        Run::Alone(|_| Err(Diagnostic::new("quit").of_kind(Kind::Quit))),
    ),
];

pub fn run(session: &mut Session, call: &ast::Command) -> Result<()> {
    let name = call.name.text();
    let Some(command) = COMMANDS.iter().find(|command| command.name() == name) else {
        let error = Diagnostic::new(format!("unknown command `{name}`"))
            .at(&call.name)
            .help("`:help` lists the commands");
        return Err(error.suggest(name, COMMANDS.iter().map(Command::name)));
    };
    let outcome = match (&command.run, &call.operand) {
        (Run::Alone(run), Operand::Nothing) => run(session),
        (Run::Words(run), Operand::Nothing) => run(session, ""),
        (Run::Words(run), Operand::Words(words)) => {
            run(session, words.text().trim_matches('"')).map_err(|error| error.at(words))
        }
        (Run::Statement(run), Operand::Statement(statement)) => run(session, statement),
        (Run::Kernel(describe), Operand::Statement(statement)) => {
            inspect::kernel(session, statement, *describe)
        }
        _ => Err(Diagnostic::new(format!("the form is `{}`", command.form))
            .help(format!("as in `{}`", command.example))),
    };
    outcome.map_err(|error| error.at(&call.name))
}

fn load(session: &mut Session, path: &str) -> Result<()> {
    let path = data::path(path);
    if path.as_os_str().is_empty() || data::has_extension(&path, "csv") || data::has_extension(&path, "npy") {
        return Err(
            Diagnostic::new("`:load` needs a script to run").help(r#"read data with `x = load("file.csv")`"#)
        );
    }
    session.run_file(&path)
}

fn variables(session: &mut Session) -> Result<()> {
    let mut variables: Vec<_> = session.globals.variables.iter().collect();
    variables.sort_by_key(|(name, _)| *name);
    let width = variables.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let line = |(name, value): &(&ast::Name, &Value)| {
        let short = value
            .as_array()
            .map_or(matches!(value, Value::Text(_)), |array| array.shape().len() < 2 && array.len() < 4);
        let summary = match value {
            Value::Function(_) => function_text(value),
            _ if short => display::text(value, usize::MAX, false),
            _ => value.describe(),
        };
        format!("{name:width$}  {summary}\n")
    };
    let lines: String = variables.iter().map(line).collect();
    session.console.say(if lines.is_empty() { "no variables yet" } else { &lines })
}

fn cache(session: &mut Session) -> Result<()> {
    let stats = gradlift::cache::stats();
    session.console.say(&format!(
        "hits {}, misses {}; {} in {}; {} spent compiling",
        stats.hits,
        stats.misses,
        count(stats.entries, "kernel"),
        count(stats.bytes, "byte"),
        duration_text(stats.compile_time),
    ))
}
