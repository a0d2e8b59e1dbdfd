//! Numbers from a text table, as people and spreadsheets save them.
//!
//! `separator` finds what stands between cells, `records` splits the text, `layout` finds the header and the first
//! row of data, and `columns` those that were asked for. `cell` reads a number, and `words` what stands for one.
//! Whatever could be read in two ways is an error that names the line.

mod cell;
mod columns;
mod layout;
mod records;
mod separator;
mod words;

pub use cell::Mark;
use cell::{Evidence, Problem, Reading};
use layout::Layout;
use records::{Record, Records};
pub use words::Words;

use crate::diagnostic::{Diagnostic, Result, count};

/// What the user said about the file.
#[derive(Default)]
pub struct Request {
    /// None stands for all that have numbers.
    pub columns: Vec<Column>,
    /// Whether one column too is a matrix, because it was asked for in a list.
    pub as_matrix: bool,
    pub separator: Option<u8>,
    pub decimal: Option<Mark>,
    /// How many lines to ignore.
    pub skip: usize,
    pub words: Words,
}

pub enum Column {
    Named(String),
    Numbered(usize),
}

pub struct Table {
    /// Row by row.
    pub values: Vec<f64>,
    pub columns: usize,
    /// What was left out or rounded.
    pub warnings: Vec<String>,
}

/// What one pass over the data shows about a column.
#[derive(Clone, Default)]
struct Census {
    finite: usize,
    not_numbers: usize,
    /// The texts that are levels. They do not count as `not_numbers`.
    levels: usize,
    filled: usize,
    /// Whether it has a whole number that `f64` cannot hold.
    rounds: bool,
    evidence: Evidence,
}

impl Census {
    fn is_text(&self) -> bool {
        self.finite == 0 && self.levels == 0 && self.not_numbers > 0
    }
}

pub fn read(text: &str, request: &Request) -> Result<Table> {
    let text = without_lines(text, request.skip)?;
    let separator = request.separator.map_or_else(|| separator::guess(text, request), Ok)?;
    let records = Records::new(text, separator, request);
    records.check_quotes()?;
    let layout = layout::find(&records, request)?;
    let chosen = request.columns.iter().map(|column| columns::choose(&layout, column));
    let chosen = chosen.collect::<Result<Vec<_>>>()?;
    let census = take_census(&records, &layout)?;
    let mut warnings = layout.warnings.clone();
    let wanted = if chosen.is_empty() { numeric_columns(&layout, &census, &mut warnings) } else { chosen };
    let categorical = categorical_columns(request, &wanted, &census)?;
    let whole_file = census.iter().fold(Evidence::default(), |all, column| all.join(column.evidence));

    let words = &request.words;
    let number = |column: usize, text: &str| match request.decimal {
        Some(mark) => mark.read(text).ok_or(Problem::NotNumber),
        None => census[column].evidence.decide(Reading::of(text), whole_file, separator),
    };
    let value = |column: usize, text: &str| {
        let found = match categorical[column] {
            true => words.level(text).map(|level| level as f64).ok_or(Problem::NotLevel),
            false if words.is_named_missing(text) => Err(Problem::Missing),
            false => number(column, text),
        };
        match found {
            Ok(value) if value.is_nan() => Ok(words.missing.unwrap_or(value)),
            Err(_) if words.is_missing(text) => words.missing.ok_or(Problem::Missing),
            found => found,
        }
    };
    let mut values = Vec::new();
    records.each_row(layout.start, layout.width, |row| {
        for &column in &wanted {
            let text = row.cell(column);
            let fail = |problem: Problem| {
                problem.explain(&format!("line {}, column {}", records.line(row), layout.title(column)), text)
            };
            values.push(value(column, text).map_err(fail)?);
        }
        Ok(())
    })?;
    let rounded = wanted.iter().filter(|&&column| census[column].rounds && !categorical[column]);
    warnings.extend(rounded.map(|&column| {
        format!("rounded whole numbers above 2^53 in column {}; NPY holds them exactly", layout.title(column))
    }));
    Ok(Table { values, columns: wanted.len(), warnings })
}

/// The text below its first `lines`.
fn without_lines(text: &str, lines: usize) -> Result<&str> {
    (0..lines).try_fold(text, |rest, _| {
        let end = rest.find(['\r', '\n']).map(|at| at + 1 + usize::from(rest[at..].starts_with("\r\n")));
        end.map(|end| &rest[end..])
            .filter(|rest| !rest.is_empty())
            .ok_or_else(|| Diagnostic::new(format!("`skip={lines}` leaves no line of the file")))
    })
}

/// Also refuses rows of the wrong length, and a last row that sums up the others.
fn take_census(records: &Records, layout: &Layout) -> Result<Vec<Census>> {
    let words = records.words;
    let mut census = vec![Census::default(); layout.width];
    let (mut totals, mut last_total) = (0, None);
    records.each_row(layout.start, layout.width, |row| {
        if !row.fits(layout.width) {
            let (found, wanted) = (count(row.len(), "cell"), layout.width);
            let line = records.line(row);
            return Err(Diagnostic::new(format!(
                "line {line} has {found}, but the table has {wanted} columns"
            ))
            .help("mend the line or start it with `# `; `skip=` ignores lines above the table, and `separator=` says what is between cells"));
        }
        last_total = None;
        for (column, text) in census.iter_mut().zip(row.cells()) {
            column.filled += usize::from(!text.is_empty());
            // A code for a missing value tells nothing of the column's kind or of its decimal mark.
            if words.is_named_missing(text) {
                continue;
            }
            let reading = Reading::of(text);
            column.evidence = column.evidence.join(Evidence::of(text, reading));
            match reading {
                Reading::NotNumber if words.level(text).is_some() => column.levels += 1,
                Reading::NotNumber if words.missing.is_some() && words.is_missing(text) => {}
                Reading::NotNumber if names_a_total(text) => last_total = Some(row.clone()),
                Reading::NotNumber => column.not_numbers += usize::from(!text.is_empty()),
                Reading::Plain(value) if !value.is_finite() => {}
                Reading::Plain(value) => {
                    column.finite += 1;
                    column.rounds |= cell::is_rounded(text, value);
                }
                _ => column.finite += 1,
            }
        }
        totals += usize::from(last_total.is_some());
        Ok(())
    })?;
    match last_total.filter(|_| totals == 1) {
        Some(row) => Err(total_row(records, &row)),
        None => Ok(census),
    }
}

fn names_a_total(text: &str) -> bool {
    let text = text.trim_end_matches(':');
    ["total", "totals", "grand total", "sum"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn total_row(records: &Records, row: &Record) -> Diagnostic {
    Diagnostic::new(format!("line {} looks like a total of the rows above it", records.line(row)))
        .help("remove the line, or rename it if it is data")
}

/// All but the columns of text, and the empty ones without a name at either edge.
fn numeric_columns(layout: &Layout, census: &[Census], warnings: &mut Vec<String>) -> Vec<usize> {
    let used = |&column: &usize| census[column].filled > 0 || layout.name(column).is_some();
    let first = (0..layout.width).find(used).unwrap_or(0);
    let last = (0..layout.width).rfind(used).unwrap_or(0);
    let (text, numeric): (Vec<_>, Vec<_>) = (first..=last).partition(|&column| census[column].is_text());
    if numeric.is_empty() {
        // Reading them names the first cell that is no number.
        return text;
    }
    if !text.is_empty() {
        let titles: Vec<_> = text.iter().map(|&column| layout.title(column)).collect();
        warnings.push(format!("left out {} of text: {}", count(text.len(), "column"), titles.join(", ")));
    }
    numeric
}

/// For each column, whether it is read by the levels: the only one that is wanted, or else those with text.
fn categorical_columns(request: &Request, wanted: &[usize], census: &[Census]) -> Result<Vec<bool>> {
    let mut categorical = vec![false; census.len()];
    if request.words.levels.is_empty() {
        return Ok(categorical);
    }
    for &column in wanted {
        categorical[column] =
            request.columns.len() == 1 || census[column].levels > 0 || census[column].is_text();
    }
    if !categorical.contains(&true) {
        return Err(
            Diagnostic::new("no column of text has any of the levels").help("name the column with `column=`")
        );
    }
    Ok(categorical)
}
