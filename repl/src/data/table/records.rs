//! Text split into rows and cells.

use csv::{ReaderBuilder, StringRecord};

use super::Request;
use super::cell::is_missing;
use super::words::Words;
use crate::diagnostic::{Diagnostic, Result};

/// How many rows the layout of a file is judged from.
pub const SAMPLE_ROWS: usize = 1000;

/// A text, and the separator and the words that it is read with.
pub struct Records<'a> {
    text: String,
    pub separator: u8,
    pub words: &'a Words,
    /// How many lines of the file are above the text.
    skipped: usize,
    /// Where a quote opens and is never closed.
    unclosed: Option<usize>,
}

/// A row with something in it.
#[derive(Clone, Default)]
pub struct Record {
    cells: StringRecord,
    /// Where it starts in the text.
    pub offset: usize,
    /// Whether a blank row, or nothing, is just above.
    pub after_gap: bool,
    /// Whether its first cell is in quotes.
    pub quoted: bool,
}

impl Record {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim)
    }

    /// A cell past the end is empty.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", str::trim)
    }

    /// The length without the empty cells at the end.
    pub fn used(&self) -> usize {
        (0..self.len()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    pub fn fits(&self, width: usize) -> bool {
        self.used() <= width && width <= self.len()
    }

    /// A `#` also starts a spreadsheet's error values and labels like `#1`, which must not drop a row.
    pub fn is_comment(&self, width: usize) -> bool {
        let first = self.cell(0);
        let spaced = first == "#" || first.starts_with("# ");
        !self.quoted && first.starts_with('#') && (spaced || !(is_missing(first) || self.fits(width)))
    }
}

impl<'a> Records<'a> {
    /// Prepares `text` for the `csv` crate, which takes neither padding before a quote nor a run of spaces as
    /// one separator, and which lets an unclosed quote swallow the rest of the file.
    pub fn new(text: &str, separator: u8, request: &'a Request) -> Records<'a> {
        let separator_char = char::from(separator);
        let mut out = String::with_capacity(text.len());
        let (mut unclosed, mut just_closed, mut cell_start) = (None, false, true);
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            let c = match c {
                '\r' if chars.peek() == Some(&'\n') => continue,
                '\r' => '\n',
                '\t' if separator == b' ' => ' ',
                c => c,
            };
            let was_quoted = unclosed.is_some();
            match c {
                '"' if was_quoted => unclosed = None,
                '"' if cell_start || just_closed => unclosed = Some(out.len()),
                ' ' if cell_start => continue,
                _ => {}
            }
            just_closed = was_quoted && unclosed.is_none();
            cell_start = !was_quoted && (c == '\n' || c == separator_char);
            out.push(c);
        }
        Records { text: out, separator, words: &request.words, skipped: request.skip, unclosed }
    }

    pub fn has_value(&self, record: &Record) -> bool {
        !record.is_comment(record.len()) && record.cells().any(|cell| self.words.is_value(cell))
    }

    pub fn has_only_values(&self, record: &Record) -> bool {
        let is_allowed = |cell| self.words.missing.is_some() && self.words.is_missing(cell);
        record.used() > 0
            && record.cells().all(|cell| cell.is_empty() || self.words.is_value(cell) || is_allowed(cell))
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + self.skipped + self.text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count()
    }

    /// Costs a pass over the text, so it is not for every row.
    pub fn line(&self, record: &Record) -> usize {
        self.line_at(record.offset)
    }

    pub fn check_quotes(&self) -> Result<()> {
        match self.unclosed {
            Some(at) => {
                Err(Diagnostic::new(format!("line {} opens a quote that is never closed", self.line_at(at))))
            }
            None => Ok(()),
        }
    }

    /// Gives `visit` the records from the offset `start`, until it answers false.
    fn each(&self, start: usize, mut visit: impl FnMut(&Record) -> Result<bool>) -> Result<()> {
        let bytes = self.text.as_bytes();
        let mut builder = ReaderBuilder::new();
        let mut reader =
            builder.has_headers(false).flexible(true).delimiter(self.separator).from_reader(&bytes[start..]);
        let mut record = Record { after_gap: true, ..Record::default() };
        loop {
            let at = start + reader.position().byte() as usize;
            if !reader.read_record(&mut record.cells).map_err(|error| Diagnostic::new(error.to_string()))? {
                return Ok(());
            }
            let blank_lines = bytes[at..].iter().take_while(|&&byte| byte == b'\n').count();
            record.offset = at + blank_lines;
            record.quoted = bytes.get(record.offset) == Some(&b'"');
            record.after_gap |= blank_lines > 0;
            // A lone `""` is how a table of one column spells an empty cell.
            let blank = record.used() == 0 && !(record.quoted && record.len() == 1);
            if !blank && !visit(&record)? {
                return Ok(());
            }
            record.after_gap = blank;
        }
    }

    /// The first records, at most `most`.
    pub fn sample(&self, most: usize) -> Result<Vec<Record>> {
        let mut sample = Vec::new();
        self.each(0, |record| {
            sample.push(record.clone());
            Ok(sample.len() < most)
        })?;
        Ok(sample)
    }

    /// Gives `visit` the rows of a table of `width` columns that starts at the offset `start`.
    pub fn each_row(
        &self,
        start: usize,
        width: usize,
        mut visit: impl FnMut(&Record) -> Result<()>,
    ) -> Result<()> {
        self.each(start, |record| {
            if !record.is_comment(width) && (record.used() > 0 || width == 1) {
                visit(record)?;
            }
            Ok(true)
        })
    }
}
