//! `:help`.

use std::fmt::Write;

use super::Session;
use super::commands::{COMMANDS, Command};
use crate::builtins::{self, Builtin};
use crate::diagnostic::{Diagnostic, Result};
use crate::display::{Style, function_text};
use crate::eval::Value;

/// A first session, line by line.
const TOUR: [(&str, &str); 6] = [
    ("x = linspace(0, 1, 5)", "bind a variable; x[0] and x[1:3] index it"),
    ("f(t) = exp(-t) * sin(3 * t)", "define a function; |t| t^2 is a closure"),
    ("grad(f)(0.5)", "differentiate it"),
    (":show grad(f)", "see the derivative as a formula"),
    ("minimize(f, 1)", "find a minimum"),
    ("plot(f, grad(f), 0, 4)", "draw both"),
];

pub fn show(session: &mut Session, topic: &str) -> Result<()> {
    let console = session.console;
    let page = Page { width: console.size()[0].clamp(40, 100), colour: console.colour() };
    let command = COMMANDS.iter().find(|command| command.name() == topic || &command.name()[1..] == topic);
    let own = session.globals.variables.get(topic).filter(|value| matches!(value, Value::Function(_)));
    console.say(&match (builtins::find(topic), command, own) {
        _ if topic.is_empty() => page.overview(),
        (Some(builtin), _, None) => {
            page.entry(builtin.signature, builtin.about, builtin.example, builtin.result)
        }
        (_, Some(command), _) => page.entry(command.form, command.about, command.example, ""),
        (.., Some(function)) => function_text(function),
        _ => {
            let topics = builtins::all().map(Builtin::name).chain(COMMANDS.iter().map(Command::name));
            let error =
                Diagnostic::new(format!("there is no help on `{topic}`")).help("`:help` lists all there is");
            return Err(error.suggest(topic, topics));
        }
    })
}

struct Page {
    width: usize,
    colour: bool,
}

impl Page {
    /// `words` in lines that start at the column `indent`, where the first already stands.
    fn wrap<'a>(&self, words: impl Iterator<Item = &'a str>, indent: usize) -> String {
        let (mut out, mut column) = (String::new(), indent);
        for word in words {
            if column > indent && column + 1 + word.len() >= self.width {
                column = indent;
                let _ = write!(out, "\n{:indent$}", "");
            } else if column > indent {
                column += 1;
                out.push(' ');
            }
            column += word.len();
            out.push_str(word);
        }
        out
    }

    fn overview(&self) -> String {
        let heading = |text| Style::Heading.paint(text, self.colour);
        let mut lines = vec![heading("Try")];
        lines.extend(TOUR.map(|(code, about)| {
            format!("  {code:28} {}", Style::Dim.paint(&format!("# {about}"), self.colour))
        }));
        lines.push(format!("\n{}", heading("Functions")));
        for (group, builtins) in builtins::GROUPS {
            lines.push(format!("  {group:16}{}", self.wrap(builtins.iter().map(Builtin::name), 18)));
        }
        lines.push(format!("\n{}", heading("Commands")));
        lines.extend(COMMANDS.iter().map(|command| format!("  {:16}{}", command.form, command.about)));
        lines.join("\n")
    }

    fn entry(&self, form: &str, about: &str, example: &str, result: &str) -> String {
        let (form, about) = (Style::Heading.paint(form, self.colour), self.wrap(about.split(' '), 2));
        format!(
            "{form}\n  {about}\n\n  > {example}\n  {}",
            Style::Dim.paint(result, self.colour && !result.is_empty())
        )
    }
}
