//! The separator, the header and the start of the data, judged from the first rows.
//!
//! The rule throughout: a row that could be damaged data counts as data, so that it is refused, not skipped.

use std::collections::BTreeMap;

use super::cell::{is_missing, is_number};
use super::records::{Record, Records};
use super::{Column, Mark, Request};
use crate::diagnostic::{Diagnostic, Result, count};

const SAMPLE_ROWS: usize = 1000;
const SAMPLE_BYTES: usize = 1 << 18;

pub struct Layout {
    /// The offset of the first row of data.
    pub start: usize,
    pub width: usize,
    /// The column that was asked for.
    pub column: Option<usize>,
    pub warnings: Vec<String>,
    names: Vec<String>,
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

pub fn find(text: &str, request: &Request) -> Result<(Records, Layout)> {
    let separator = match request.separator {
        Some(separator) => separator,
        None => guess_separator(text, request)?,
    };
    let records = Records::new(text, separator);
    records.check_quotes()?;
    let sample = records.sample(SAMPLE_ROWS)?;
    let layout = Profile::of(&records, &sample)?.layout(request)?;
    Ok((records, layout))
}

fn has_number(record: &Record) -> bool {
    !record.is_comment(record.len()) && record.cells().any(is_number)
}

fn only_numbers(record: &Record) -> bool {
    record.used() > 0 && record.cells().all(|cell| cell.is_empty() || is_number(cell))
}

/// The separator that puts the most digits into numbers. Text is full of spaces, so they separate only where
/// nothing else does, or where they leave nothing but numbers.
fn guess_separator(text: &str, request: &Request) -> Result<u8> {
    let text = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let mut best = (0, false, b',');
    for separator in *b",;\t| " {
        if separator == b',' && request.decimal == Some(Mark::Comma) && !text.contains('"') {
            continue;
        }
        let mut rows = Records::new(text, separator).sample(SAMPLE_ROWS)?;
        rows.retain(has_number);
        let most = |test: fn(&Record) -> bool| 2 * rows.iter().filter(|row| test(row)).count() > rows.len();
        let numbers = rows.iter().flat_map(Record::cells).filter(|cell| is_number(cell));
        let score = numbers.map(|cell| cell.chars().filter(char::is_ascii_alphanumeric).count()).sum();
        let splits = most(|row| row.len() > 1);
        let eligible = separator != b' ' || splits && (!best.1 || most(only_numbers));
        if eligible && (score, splits) > (best.0, best.1) {
            best = (score, splits, separator);
        }
    }
    Ok(best.2)
}

/// What a row of data is like.
struct Profile<'a> {
    records: &'a Records,
    sample: &'a [Record],
    width: usize,
    numeric: Vec<usize>,
}

impl<'a> Profile<'a> {
    fn of(records: &'a Records, sample: &'a [Record]) -> Result<Profile<'a>> {
        let rows: Vec<_> = sample.iter().filter(|row| has_number(row)).collect();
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
            2 * typical.iter().filter(|row| is_number(row.cell(column))).count() >= typical.len()
        };
        Ok(Profile { records, sample, width, numeric: (0..usual).filter(mostly_numbers).collect() })
    }

    fn numeric_cells<'r>(&self, row: &'r Record) -> impl Iterator<Item = &'r str> {
        self.numeric.iter().map(move |&column| row.cell(column))
    }

    fn is_sound_data(&self, row: &Record) -> bool {
        has_number(row) && row.fits(self.width) && self.numeric_cells(row).all(is_number)
    }

    /// Whether the row has a word over each column of numbers, as a header or a row of units has.
    fn is_words(&self, row: &Record) -> bool {
        let named = self.numeric_cells(row).filter(|cell| !cell.is_empty()).count();
        row.used() <= self.width && !has_number(row) && named + 1 >= self.numeric.len().max(2)
    }

    fn may_be_data(&self, index: usize) -> bool {
        let row = &self.sample[index];
        if self.records.separator == b' ' && !row.fits(self.width) {
            return is_number(row.cell(0));
        }
        let under_header = !row.after_gap && index > 0 && self.is_words(&self.sample[index - 1]);
        let like_value = |cell: &str| {
            let figures = cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic);
            // `5 kg` and `5kg` are also fair names, so they need a second reason for doubt.
            let with_unit = cell.starts_with(char::is_numeric) && (under_header || self.numeric.len() == 1);
            let with_word = under_header && cell.split(' ').any(is_number);
            cell.is_empty() || is_missing(cell) || figures || with_unit || with_word
        };
        let all_like_values = row.fits(self.width) && self.numeric_cells(row).all(like_value);
        only_numbers(row) || self.numeric_cells(row).any(is_number) || all_like_values
    }

    fn layout(&self, request: &Request) -> Result<Layout> {
        let Profile { sample, width, .. } = *self;
        let first = sample.iter().position(|row| self.is_sound_data(row));
        let first = first.or_else(|| sample.iter().position(has_number)).unwrap_or(0);
        let wanted = match &request.column {
            Some(Column::Named(name)) => Some(name.as_str()),
            _ => None,
        };
        let may_name = |index: &usize| self.records.separator != b' ' || self.names(*index).len() == width;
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

        let mut layout =
            Layout { start: first_row.offset, width, column: None, warnings: Vec::new(), names: Vec::new() };
        if let Some(header) = header {
            if request.decimal.is_none() && request.separator.is_none() {
                self.check_not_one_column(header, start)?;
            }
            layout.names = self.header_names(header, start, named.is_some())?;
            layout.warnings.extend(self.second_header(header, start));
        }
        layout.column = request.column.as_ref().map(|column| choose(&layout, column)).transpose()?;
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

    /// The names in the row `header`, or none if it is a title.
    fn header_names(&self, header: usize, start: usize, known_header: bool) -> Result<Vec<String>> {
        let (row, names) = (&self.sample[header], self.names(header));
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
        .help("give each column one name; if the line is a title, put a blank line below it"))
    }

    /// One name over rows like `1,5` is a title and two columns, or a header and decimal commas.
    fn check_not_one_column(&self, header: usize, start: usize) -> Result<()> {
        let digits = |cell: &str| cell.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let like_decimal =
            |row: &Record| row.len() <= 2 && row.cells().all(digits) && !row.cell(1).starts_with('-');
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

/// The columns with this name, or else with it in another case.
fn matching(names: &[String], wanted: &str) -> Vec<usize> {
    let loose = |name: &str| name.trim().to_lowercase();
    // Decoding turns each accent of a file in an old code page into U+FFFD.
    let mangled: String = loose(wanted).chars().map(|c| if c.is_ascii() { c } else { '\u{fffd}' }).collect();
    let find =
        |test: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| test(&names[at])).collect::<Vec<_>>();
    let exact = find(&|name| name == wanted);
    if exact.is_empty() {
        find(&|name| loose(name) == loose(wanted) || loose(name) == mangled)
    } else {
        exact
    }
}

fn choose(layout: &Layout, column: &Column) -> Result<usize> {
    let by_number = "`column=` also takes a number, from 0";
    match column {
        Column::Numbered(column) if *column < layout.width => Ok(*column),
        Column::Numbered(column) => {
            let width = count(layout.width, "column");
            Err(Diagnostic::new(format!(
                "there is no column {column}: the table has {width}, counted from 0"
            )))
        }
        Column::Named(name) => match matching(&layout.names, name)[..] {
            [column] => Ok(column),
            [] if layout.names.is_empty() => {
                Err(Diagnostic::new(format!("there is no column `{name}`: the table has no header"))
                    .help(by_number))
            }
            [] => {
                let names: Vec<_> = (0..layout.width.min(30)).map(|column| layout.title(column)).collect();
                Err(Diagnostic::new(format!("there is no column `{name}` among {}", names.join(", ")))
                    .suggest(name, layout.names.iter().map(String::as_str)))
            }
            _ => Err(Diagnostic::new(format!("`{name}` is ambiguous: several columns have that name"))
                .help(by_number)),
        },
    }
}
