//! The separator, judged from the first rows.

use super::records::{Record, Records, SAMPLE_ROWS};
use super::{Mark, Request};
use crate::diagnostic::Result;

const SAMPLE_BYTES: usize = 1 << 18;

/// A text as one separator splits it.
struct Trial<'a> {
    records: Records<'a>,
    /// The rows that have a value.
    rows: Vec<Record>,
}

impl<'a> Trial<'a> {
    fn new(text: &str, separator: u8, request: &'a Request) -> Result<Trial<'a>> {
        let records = Records::new(text, separator, request);
        let mut rows = records.sample(SAMPLE_ROWS)?;
        rows.retain(|row| records.has_value(row));
        Ok(Trial { records, rows })
    }

    fn most(&self, test: impl Fn(&Record) -> bool) -> bool {
        2 * self.rows.iter().filter(|row| test(row)).count() > self.rows.len()
    }

    fn splits(&self) -> bool {
        self.most(|row| row.len() > 1)
    }

    /// The digits in the values of the rows that pass `test`.
    fn digits(&self, test: impl Fn(&Record) -> bool) -> usize {
        let cells = self.rows.iter().filter(|row| test(row)).flat_map(Record::cells);
        let values = cells.filter(|cell| self.records.words.is_value(cell));
        values.map(|cell| cell.chars().filter(char::is_ascii_alphanumeric).count()).sum()
    }

    fn score(&self) -> (usize, bool) {
        (self.digits(|_| true), self.splits())
    }

    /// Whether this trial, of spaces, is better than the best of the others.
    ///
    /// Text is full of spaces. So where another separator splits rows, spaces must win with rows of nothing but
    /// values, or with rows below all that the other can read, which shows those to be a preamble.
    fn beats(&self, other: &Trial) -> bool {
        let Some(last) = other.rows.last().filter(|_| other.splits()) else {
            return self.splits() && self.score() > other.score();
        };
        let (target, last) = (other.score().0, other.records.line(last));
        let only_values = |row: &Record| self.records.has_only_values(row);
        let below = self.rows.partition_point(|row| self.records.line(row) <= last);
        let is_below = |row: &Record| self.rows.get(below).is_some_and(|first| row.offset >= first.offset);
        let wins_below = self.rows.len() - below > other.rows.len() && self.digits(is_below) > target;
        self.splits() && (wins_below || (self.most(only_values) && self.digits(only_values) > target))
    }
}

/// The separator that puts the most digits into numbers.
pub fn guess(text: &str, request: &Request) -> Result<u8> {
    let text = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let mut best = Trial::new("", b',', request)?;
    for separator in *b",;\t|" {
        if separator == b',' && request.decimal == Some(Mark::Comma) && !text.contains('"') {
            continue;
        }
        let trial = Trial::new(text, separator, request)?;
        if trial.score() > best.score() {
            best = trial;
        }
    }
    Ok(if Trial::new(text, b' ', request)?.beats(&best) { b' ' } else { best.records.separator })
}
