//! Errors as the user sees them: a message, the source with a caret under the place, and what to do.

use std::fmt::Write;
use std::io;

use unicode_width::UnicodeWidthStr;

use crate::display::{Style, printable};
use crate::syntax::{MAX_DEPTH, Span};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Why a statement failed. Boxed, to keep the frames of the parser and the evaluator small.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    kind: Kind,
    span: Option<Span>,
    statement: Option<Span>,
    help: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Mistake,
    /// More lines could complete the input.
    Unfinished,
    /// The origin of a NaN, which was asked for.
    NotFinite,
    /// The user asked to leave, or nobody reads the output any more.
    Quit,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Diagnostic {
        let message = message.into();
        Diagnostic(Box::new(Details {
            message,
            kind: Kind::Mistake,
            span: None,
            statement: None,
            help: None,
        }))
    }

    pub fn too_deep(what: &str) -> Diagnostic {
        Diagnostic::new(format!("{what} nest more than {MAX_DEPTH} deep"))
    }

    pub fn interrupted() -> Diagnostic {
        Diagnostic::new("interrupted")
    }

    /// Puts `subject` before the message.
    pub fn about(mut self, subject: &str) -> Diagnostic {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// Points at `span`, unless a place further in is already known.
    pub fn at(mut self, span: &Span) -> Diagnostic {
        self.0.span.get_or_insert_with(|| span.clone());
        self
    }

    /// Names the statement that was running, which is shown too if the place is outside it.
    pub fn during(mut self, statement: &Span) -> Diagnostic {
        self.0.statement.get_or_insert_with(|| statement.clone());
        self.at(statement)
    }

    pub fn help(mut self, help: impl Into<String>) -> Diagnostic {
        self.0.help = Some(help.into());
        self
    }

    /// Suggests the candidate that `word` is most likely a slip for, if one is near.
    pub fn suggest<'a>(self, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        let (word, length) = (word.to_lowercase(), word.chars().count());
        let scored = candidates.into_iter().filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::osa_distance(&word, &lower);
            let extends =
                candidate.len().min(length) > 2 && (word.starts_with(&lower) || lower.starts_with(&word));
            (distance <= length / 3 || extends).then_some((distance, !extends, candidate.len(), candidate))
        });
        match scored.min() {
            Some((.., nearest)) => self.help(format!("did you mean `{nearest}`?")),
            None => self,
        }
    }

    pub fn of_kind(mut self, kind: Kind) -> Diagnostic {
        self.0.kind = kind;
        self
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The whole report, under a heading such as "error".
    pub fn render(&self, heading: &str, colour: bool) -> String {
        let Details { message, span, statement, help, .. } = &*self.0;
        let style = if heading == "error" { Style::Error } else { Style::Warning };
        let message = message.lines().map(printable).collect::<Vec<_>>().join("\n");
        let mut out = format!("{}: {message}\n", style.paint(heading, colour));
        if let Some(span) = span {
            excerpt(&mut out, span, style, colour);
            if let Some(statement) = statement.as_ref().filter(|statement| !statement.contains(span)) {
                let _ = writeln!(out, "{}: while running", Style::Note.paint("note", colour));
                excerpt(&mut out, statement, Style::Note, colour);
            }
        }
        if let Some(help) = help {
            let _ = writeln!(out, "{}: {}", Style::Note.paint("help", colour), printable(help));
        }
        out
    }
}

impl From<gradlift::Error> for Diagnostic {
    fn from(error: gradlift::Error) -> Diagnostic {
        let explains = error.kind() == gradlift::ErrorKind::NotFinite;
        Diagnostic::new(error.message()).of_kind(if explains { Kind::NotFinite } else { Kind::Mistake })
    }
}

/// For failures to write results. Those of the user's files name the file instead.
impl From<io::Error> for Diagnostic {
    fn from(error: io::Error) -> Diagnostic {
        let kind = if error.kind() == io::ErrorKind::BrokenPipe { Kind::Quit } else { Kind::Mistake };
        Diagnostic::new(format!("cannot write the output: {error}")).of_kind(kind)
    }
}

/// `1 thing` or `2 things`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Writes the first line of `span` with carets under it. A long line is cut down to the part around it.
fn excerpt(out: &mut String, span: &Span, style: Style, colour: bool) {
    const CONTEXT: usize = 60;
    let (source, start) = (&span.source, span.range.start);
    let line_start = source.text[..start].rfind('\n').map_or(0, |at| at + 1);
    let line_end = source.text[start..].find(['\r', '\n']).map_or(source.text.len(), |at| start + at);
    let line = span.start().0.to_string();
    let (before, after) = (&source.text[line_start..start], &source.text[start..line_end]);

    let before = match before.char_indices().nth_back(CONTEXT) {
        Some((cut, _)) => format!("...{}", printable(&before[cut..])),
        None => printable(before),
    };
    let (after, more) =
        after.char_indices().nth(2 * CONTEXT).map_or((after, ""), |(cut, _)| (&after[..cut], "..."));
    let marked = printable(&after[..span.range.len().min(after.len())]);
    let carets = style.paint(&"^".repeat(marked.width().max(1)), colour);
    let (margin, bar) = (" ".repeat(line.len()), Style::Dim.paint("|", colour));
    let place = format!("--> {}", printable(&span.position()));
    let _ = writeln!(out, "{margin}{}", Style::Dim.paint(&place, colour));
    let _ = writeln!(out, "{} {bar} {before}{}{more}", Style::Dim.paint(&line, colour), printable(after));
    let _ = writeln!(out, "{margin} {bar} {}{carets}", " ".repeat(before.width()));
}
