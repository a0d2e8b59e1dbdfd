//! The header and the start of the data, judged from the first rows.
//!
//! The rule throughout: a row that could be damaged data counts as data, so that it is refused, not skipped.

use std::collections::BTreeMap;

use super::cell::{is_number, is_split_decimal};
use super::columns::matching;
use super::records::{Record, Records, SAMPLE_ROWS};
use super::{Column, Request};
use crate::diagnostic::{Diagnostic, Result, count};

pub struct Layout {
    /// The offset of the first row of data.
    pub start: usize,
    pub width: usize,
    pub warnings: Vec<String>,
    pub names: Vec<String>,
}

impl Layout {
    pub fn name(&self, column: usize) -> Option<&str> {
        self.names.get(column).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// What a message calls a column.
    pub fn title(&self, column: usize) -> String {
        self.name(column)
            .map_or_else(|| format!("{} of {}", column + 1, self.width), |name| format!("`{name}`"))
    }
}

pub fn find(records: &Records, request: &Request) -> Result<Layout> {
    let sample = records.sample(SAMPLE_ROWS)?;
    Profile::of(records, &sample)?.layout(request)
}

/// The rows that show what data is like. That is the last run of rows with values, if no run above it has as many
/// values, as where prose or settings stand over the table. Otherwise it is all such rows.
fn telling_rows<'a>(records: &Records, sample: &'a [Record]) -> Vec<&'a Record> {
    let together =
        |above: &Record, row: &Record| !row.after_gap && records.has_value(above) && records.has_value(row);
    let weight = |run: &[Record]| {
        let cells = run.iter().filter(|row| records.has_value(row)).flat_map(Record::cells);
        cells.filter(|cell| records.words.is_value(cell)).count()
    };
    let mut runs = sample.chunk_by(together).filter(|run| weight(run) > 0);
    let last = runs.next_back().unwrap_or_default();
    let most_above = runs.map(weight).max().unwrap_or(0);
    let rows = if last.len() > 1 && weight(last) > most_above { last } else { sample };
    rows.iter().filter(|row| records.has_value(row)).collect()
}

/// What a row of data is like.
struct Profile<'a> {
    records: &'a Records<'a>,
    sample: &'a [Record],
    width: usize,
    numeric: Vec<usize>,
}

impl<'a> Profile<'a> {
    fn of(records: &'a Records<'a>, sample: &'a [Record]) -> Result<Profile<'a>> {
        let rows = telling_rows(records, sample);
        let mut lengths = BTreeMap::new();
        rows.iter().for_each(|row| *lengths.entry(row.used()).or_insert(0) += 1);
        let Some((usual, _)) = lengths.into_iter().max_by_key(|&(_, rows)| rows) else {
            return Err(Diagnostic::new(match sample.first() {
                None => "the file is empty".into(),
                Some(first) => format!("there are no rows of numbers, from line {} on", records.line(first)),
            }));
        };
        let typical: Vec<_> = rows.iter().filter(|row| row.used() == usual).collect();
        // Empty cells at the end count only as far as most rows have them.
        let mut lengths: Vec<_> = typical.iter().map(|row| row.len()).collect();
        lengths.sort_unstable();
        let padded = lengths[(lengths.len() - 1) / 2];
        let width = sample.iter().map(Record::used).filter(|&used| used <= padded).max().unwrap_or(usual);
        let mostly_numbers = |&column: &usize| {
            2 * typical.iter().filter(|row| records.words.is_value(row.cell(column))).count() >= typical.len()
        };
        Ok(Profile { records, sample, width, numeric: (0..usual).filter(mostly_numbers).collect() })
    }

    fn numeric_cells<'r>(&self, row: &'r Record) -> impl Iterator<Item = &'r str> {
        self.numeric.iter().map(move |&column| row.cell(column))
    }

    fn is_value(&self, cell: &str) -> bool {
        self.records.words.is_value(cell)
    }

    fn is_sound_data(&self, row: &Record) -> bool {
        let fits = self.records.has_value(row) && row.fits(self.width);
        fits && self.numeric_cells(row).all(|cell| self.is_value(cell))
    }

    /// Whether the row has a word over each column of numbers, as a header or a row of units has.
    fn is_words(&self, row: &Record) -> bool {
        let named = self.numeric_cells(row).filter(|cell| !cell.is_empty()).count();
        row.used() <= self.width && !self.records.has_value(row) && named + 1 >= self.numeric.len().max(2)
    }

    fn may_be_data(&self, index: usize) -> bool {
        let row = &self.sample[index];
        if self.records.separator == b' ' && !row.fits(self.width) {
            return self.is_value(row.cell(0));
        }
        let under_header = !row.after_gap && index > 0 && self.is_words(&self.sample[index - 1]);
        let has_levels = self.sample[index + 1..].first().is_some_and(|next| !next.cells().any(is_number))
            && !self.records.words.levels.is_empty();
        let like_value = |cell: &str| {
            let figures = cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic);
            // `5 kg` and `5kg` are also fair names, so they need a second reason for doubt.
            let with_unit = cell.starts_with(char::is_numeric) && (under_header || self.numeric.len() == 1);
            // Where values are words, any word under a header may be a misspelt one.
            let with_word = under_header && (has_levels || cell.split(' ').any(is_number));
            self.records.words.is_missing(cell) || figures || with_unit || with_word
        };
        let all_like_values = row.fits(self.width) && self.numeric_cells(row).all(like_value);
        let some_value = self.numeric_cells(row).any(|cell| self.is_value(cell));
        self.records.has_only_values(row) || some_value || all_like_values
    }

    fn layout(&self, request: &Request) -> Result<Layout> {
        let Profile { sample, width, .. } = *self;
        let first = sample.iter().position(|row| self.is_sound_data(row));
        let first = first.or_else(|| sample.iter().position(|row| self.records.has_value(row))).unwrap_or(0);
        let wanted = request.columns.iter().find_map(|column| match column {
            Column::Named(name) => Some(name.as_str()),
            Column::Numbered(_) => None,
        });
        let may_name = |&index: &usize| {
            self.records.separator != b' ' || self.names(index).len() == width || self.has_row_names(index)
        };
        let named = wanted.and_then(|name| {
            (0..=first).rev().filter(may_name).find(|&index| !matching(&self.names(index), name).is_empty())
        });

        let top = named.map_or(0, |header| header + 1);
        let mut start = first.max(top);
        while start > top && (sample[start - 1].is_comment(width) || self.may_be_data(start - 1)) {
            start -= 1;
        }
        // A comment just above the data is the header if there is no other.
        let comment = (start..first).take_while(|&index| sample[index].is_comment(width)).last();
        let header = named.or(start.checked_sub(1)).or(comment);
        let Some(first_row) = sample.get(start) else {
            return Err(Diagnostic::new("there are no rows of numbers below the header"));
        };

        let mut layout = Layout { start: first_row.offset, width, warnings: Vec::new(), names: Vec::new() };
        if let Some(header) = header {
            if request.decimal.is_none() && request.separator.is_none() {
                self.check_not_one_column(header, start)?;
            }
            layout.names = self.header_names(header, start, named.is_some())?;
            layout.warnings.extend(self.second_header(header, start));
        }
        Ok(layout)
    }

    /// The cells of a row as names, without a comment's `#` and the empty ones at the end.
    fn names(&self, index: usize) -> Vec<String> {
        let row = &self.sample[index];
        let mut names: Vec<String> = row.cells().take(row.used()).map(String::from).collect();
        if row.is_comment(self.width) {
            names[0] = names[0][1..].trim().into();
            if self.records.separator == b' ' && names[0].is_empty() {
                names.remove(0);
            }
        }
        names
    }

    /// Whether each row below the row `header` starts with a name of its own, over which the header has none, as
    /// R writes tables.
    fn has_row_names(&self, header: usize) -> bool {
        let (above, below) = (&self.sample[header], &self.sample[header + 1..]);
        let is_short = above.len() + 1 == self.width && above.used() == above.len();
        if !is_short || above.is_comment(self.width) || below.first().is_none_or(|row| row.after_gap) {
            return false;
        }
        let rows: Vec<&Record> = below.iter().filter(|row| !row.is_comment(self.width)).collect();
        if above.quoted && rows.iter().all(|row| row.quoted) {
            return true;
        }
        // Without quotes, the extra cell may instead be a remark at the end, or the fraction after a decimal comma.
        let ends_in_numbers = self.numeric.last() == Some(&(self.width - 1));
        let may_be_fraction =
            |column| rows.iter().all(|row| is_split_decimal(row.cell(column - 1), row.cell(column)));
        let may_be_split = self.records.separator == b',' && (1..self.width).any(may_be_fraction);
        let counts =
            rows.len() > 1 && (1..).zip(&rows).all(|(number, row)| row.cell(0).parse() == Ok(number));
        let are_words = rows.iter().all(|row| !row.cell(0).is_empty() && !is_number(row.cell(0)));
        ends_in_numbers && !may_be_split && (counts || are_words)
    }

    /// The names in the row `header`, or none if it is a title.
    fn header_names(&self, header: usize, start: usize, known_header: bool) -> Result<Vec<String>> {
        let (row, names) = (&self.sample[header], self.names(header));
        if self.has_row_names(header) {
            return Ok(std::iter::once(String::new()).chain(names).collect());
        }
        let covers = self.numeric.last().is_none_or(|&last| last < names.len().max(row.len()));
        let spaced = self.records.separator == b' ';
        if names.len() == self.width || (names.len() < self.width && covers && !spaced) {
            return Ok(names);
        }
        let is_title =
            names.len() == 1 || spaced || row.is_comment(self.width) || self.sample[start].after_gap;
        if is_title && !known_header {
            return Ok(Vec::new());
        }
        Err(Diagnostic::new(format!(
            "the header on line {} has {}, but line {} has {}",
            self.records.line(row),
            count(names.len(), "name"),
            self.records.line(&self.sample[start]),
            count(self.sample[start].used(), "cell"),
        ))
        .help(format!(
            "give each column one name, or ignore the line with `skip={}`",
            self.records.line(row)
        )))
    }

    /// One name over rows like `1,5` is a title and two columns, or a header and decimal commas.
    fn check_not_one_column(&self, header: usize, start: usize) -> Result<()> {
        let like_decimal = |row: &Record| row.len() <= 2 && is_split_decimal(row.cell(0), row.cell(1));
        let (name, rows) = (&self.sample[header], &self.sample[start..]);
        let alone = name.len() == 1 && !name.is_comment(self.width) && !rows[0].after_gap;
        match rows.iter().find(|row| row.len() == 2) {
            Some(row) if self.records.separator == b',' && alone && rows.iter().all(like_decimal) => {
                let line = self.records.line(row);
                Err(Diagnostic::new(format!(
                    "line {line} is ambiguous: two numbers, or one with a decimal comma"
                ))
                .help(r#"name the decimal mark with `decimal=","` or `decimal="."`"#))
            }
            _ => Ok(()),
        }
    }

    /// Of two rows of words over the data, the lower is probably units, but it could be a ruined row.
    fn second_header(&self, header: usize, start: usize) -> Option<String> {
        let lower = &self.sample[start.checked_sub(1)?];
        let upper = &self.sample[start.checked_sub(2)?];
        let stacked = !lower.after_gap
            && upper.used() == self.width
            && self.is_words(upper)
            && !upper.is_comment(self.width);
        (header + 1 < start || stacked)
            .then(|| format!("read line {} as part of the header", self.records.line(lower)))
    }
}
