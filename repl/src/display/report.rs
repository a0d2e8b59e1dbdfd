//! Draws, summaries and modes, as text and as JSON.

use std::io::{self, Write};

use gradlift::stats::{Draws, Mode, Summary};

use super::{text, write_json};
use crate::eval::{COLUMNS, Report, Value};

/// Of a quantity with more elements than this, draws show only the first few.
const ABRIDGE_ABOVE: usize = 12;
const FIRST: usize = 3;

pub fn report_text(report: &Report, width: usize, colour: bool) -> String {
    match report {
        Report::Draws(draws) => abridged(draws),
        Report::Summary(summary) => format!("{summary:#}"),
        Report::Mode(mode) => {
            let line = |(name, value): (&str, Value)| {
                let margin = format!("\n{}", " ".repeat(name.chars().count() + 3));
                let value = text(&value, width.saturating_sub(margin.len()), colour);
                format!("{name} = {}\n", value.replace('\n', &margin))
            };
            format!("{}log density: {}", String::from_iter(values(mode).map(line)), mode.log_density())
        }
    }
}

fn values(mode: &Mode) -> impl Iterator<Item = (&str, Value)> {
    mode.names().filter_map(|name| Some((name, Value::constant(mode.get(name).ok()?))))
}

fn abridged(draws: &Draws) -> String {
    let (all, mut names) = (draws.summary(), Vec::new());
    for rows in all.rows().chunk_by(|a, b| a.name.split('[').next() == b.name.split('[').next()) {
        let shown = if rows.len() > ABRIDGE_ABOVE { &rows[..FIRST] } else { rows };
        names.extend(shown.iter().map(|row| row.name.as_str()));
    }
    match (all.rows().len() - names.len(), all.select(names)) {
        (hidden @ 1.., Ok(some)) => format!("{some:#}\n{hidden} rows are left out, which `summary` shows"),
        _ => format!("{all:#}"),
    }
}

/// An object with a member for each quantity of a mode, or for each row of a summary.
pub fn write_report(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let table = |out: &mut dyn Write, summary: &Summary| {
        write_object(out, summary.rows().iter().map(|row| (row.name.as_str(), row)), |out, row| {
            let cells = COLUMNS.iter().map(|(name, read)| (*name, Value::constant(read(row))));
            write_object(out, cells, |out, cell| write_json(out, &cell))
        })
    };
    match report {
        Report::Draws(draws) => table(out, draws.summary()),
        Report::Summary(summary) => table(out, summary),
        Report::Mode(mode) => write_object(out, values(mode), |out, value| write_json(out, &value)),
    }
}

fn write_object<'a, T>(
    out: &mut dyn Write,
    members: impl Iterator<Item = (&'a str, T)>,
    write: impl Fn(&mut dyn Write, T) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(b"{")?;
    for (at, (name, member)) in members.enumerate() {
        write!(out, "{}{}: ", if at == 0 { "" } else { ", " }, serde_json::Value::from(name))?;
        write(out, member)?;
    }
    out.write_all(b"}")
}
