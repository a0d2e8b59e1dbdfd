//! Numbers from a text table, as people and spreadsheets save them.
//!
//! `records` splits the text, `layout` finds the separator, the header and the first row of data, and `cell`
//! reads a number. Whatever could be read in two ways is an error that names the line.

mod cell;
mod layout;
mod records;

pub use cell::Mark;
use cell::{Evidence, Reading};
use layout::Layout;
use records::{Record, Records};

use crate::diagnostic::{Diagnostic, Result, count};

/// What the user said about the file.
#[derive(Default)]
pub struct Request {
    pub column: Option<Column>,
    pub separator: Option<u8>,
    pub decimal: Option<Mark>,
}

pub enum Column {
    Named(String),
    Numbered(usize),
}

pub struct Table {
    /// Row by row.
    pub values: Vec<f64>,
    pub columns: usize,
    /// What was left out.
    pub warnings: Vec<String>,
}

/// What one pass over the data shows about a column.
#[derive(Clone, Default)]
struct Census {
    finite: usize,
    not_numbers: usize,
    filled: usize,
    evidence: Evidence,
}

pub fn read(text: &str, request: &Request) -> Result<Table> {
    let (records, layout) = layout::find(text, request)?;
    let census = take_census(&records, &layout)?;
    let mut warnings = layout.warnings.clone();
    let wanted = match layout.column {
        Some(column) => vec![column],
        None => numeric_columns(&layout, &census, &mut warnings),
    };
    let whole_file = census.iter().fold(Evidence::default(), |all, column| all.join(column.evidence));

    let mut values = Vec::new();
    records.each_row(layout.start, layout.width, |row| {
        for &column in &wanted {
            let text = row.cell(column);
            let value = match request.decimal {
                Some(mark) => mark.read(text).ok_or(cell::Problem::NotNumber),
                None => census[column].evidence.decide(Reading::of(text), whole_file, records.separator),
            };
            let fail = |problem: cell::Problem| {
                problem.explain(&format!("line {}, column {}", records.line(row), layout.title(column)), text)
            };
            values.push(value.map_err(fail)?);
        }
        Ok(())
    })?;
    Ok(Table { values, columns: wanted.len(), warnings })
}

/// Also refuses rows of the wrong length, and a last row that sums up the others.
fn take_census(records: &Records, layout: &Layout) -> Result<Vec<Census>> {
    let mut census = vec![Census::default(); layout.width];
    let (mut totals, mut last_total) = (0, None);
    records.each_row(layout.start, layout.width, |row| {
        if !row.fits(layout.width) {
            let (found, wanted) = (count(row.len(), "cell"), layout.width);
            let line = records.line(row);
            return Err(Diagnostic::new(format!(
                "line {line} has {found}, but the table has {wanted} columns"
            ))
            .help("mend or remove the line; one that starts with `# ` is skipped"));
        }
        last_total = None;
        for (column, text) in census.iter_mut().zip(row.cells()) {
            let reading = Reading::of(text);
            column.filled += usize::from(!text.is_empty());
            column.evidence = column.evidence.join(Evidence::of(text, reading));
            match reading {
                Reading::NotNumber if names_a_total(text) => last_total = Some(row.clone()),
                Reading::NotNumber => column.not_numbers += usize::from(!text.is_empty()),
                Reading::Plain(value) if !value.is_finite() => {}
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
    let (text, numeric): (Vec<_>, Vec<_>) =
        (first..=last).partition(|&column| census[column].finite == 0 && census[column].not_numbers > 0);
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
