//! One cell as a number, with a decimal point or a decimal comma.

use crate::diagnostic::Diagnostic;

/// A decimal mark. The other one may group thousands.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

/// What groups thousands under either mark.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\''];

impl Mark {
    /// The value of `text`, if it is a number with this decimal mark.
    pub fn read(self, text: &str) -> Option<f64> {
        let (decimal, other) = if self == Mark::Point { ('.', ',') } else { (',', '.') };
        let (sign, digits) = match text.strip_prefix(['-', '−']) {
            Some(digits) => (-1.0, digits),
            None => (1.0, text.strip_prefix('+').unwrap_or(text)),
        };
        let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
        let is_spacer = |c: char| c == other || SPACERS.contains(&c);
        if digits.starts_with(['+', '-']) || fraction.contains(other) {
            return None;
        }
        let value: f64 = match whole.chars().find(|&c| is_spacer(c)) {
            None if self == Mark::Point => digits.parse().ok()?,
            None => digits.replacen(',', ".", 1).parse().ok()?,
            Some(spacer) => {
                let mut groups = whole.split(spacer);
                let leading = groups
                    .next()
                    .is_some_and(|group| matches!(group.len(), 1..=3) && !group.starts_with('0'));
                if !leading
                    || !groups.all(|group| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit()))
                {
                    return None;
                }
                format!("{}.{fraction}", whole.replace(spacer, "")).parse().ok()?
            }
        };
        let overflowed = value.is_infinite() && digits.contains(|c: char| c.is_ascii_digit());
        (!overflowed).then(|| value.copysign(sign))
    }
}

/// The ways to read a cell.
#[derive(Clone, Copy)]
pub enum Reading {
    NotNumber,
    /// It has no mark.
    Plain(f64),
    Only(Mark, f64),
    /// Like `1,234`: its mark, its value if that is decimal, and its value if that groups thousands.
    Either(Mark, f64, f64),
}

impl Reading {
    pub fn of(text: &str) -> Reading {
        // Most cells need no more than this. A point can group thousands only before three digits.
        if let Ok(value) = text.parse::<f64>()
            && value.is_finite()
        {
            match text.bytes().position(|byte| byte == b'.') {
                None => return Reading::Plain(value),
                Some(at) if text.len() - at != 4 => return Reading::Only(Mark::Point, value),
                Some(_) => {}
            }
        }
        if !text.contains(['.', ',']) {
            return Mark::Point.read(text).map_or(Reading::NotNumber, Reading::Plain);
        }
        match (Mark::Point.read(text), Mark::Comma.read(text)) {
            (None, None) => Reading::NotNumber,
            (Some(value), None) => Reading::Only(Mark::Point, value),
            (None, Some(value)) => Reading::Only(Mark::Comma, value),
            (Some(point), Some(comma)) if text.contains('.') => Reading::Either(Mark::Point, point, comma),
            (Some(point), Some(comma)) => Reading::Either(Mark::Comma, comma, point),
        }
    }
}

pub fn is_number(text: &str) -> bool {
    !matches!(Reading::of(text), Reading::NotNumber)
}

/// Whether two cells could be one number whose decimal comma was taken for a separator.
pub fn is_split_decimal(whole: &str, fraction: &str) -> bool {
    whole.trim_start_matches('-').bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
}

/// Whether `text` is a whole number of 64 bits that `value`, which was read from it, is not.
pub fn is_rounded(text: &str, value: f64) -> bool {
    let may_be = (2f64.powi(53)..=2f64.powi(64)).contains(&value.abs());
    may_be && text.parse::<i128>().is_ok_and(|whole| whole != value as i128)
}

/// Whether `text` is one of the usual ways to say that a value is lacking.
pub fn is_missing(text: &str) -> bool {
    let spreadsheet = text.starts_with('#') && (text.ends_with(['!', '?']) || text.starts_with("###"));
    let words = ["na", "n/a", "#n/a", "n.a.", "null", "none", "missing", "error", "-", "--", "?", "."];
    // `Na` is sodium and `Error` is a fair name for a column, but only a header would spell them so.
    spreadsheet
        || (words.iter().any(|word| text.eq_ignore_ascii_case(word)) && text != "Na" && text != "Error")
}

/// What some cells prove about their decimal mark.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    points: usize,
    commas: usize,
    /// Whether a cell surely groups thousands with a point or a comma.
    groups: bool,
}

pub enum Problem {
    NotNumber,
    Missing,
    NotLevel,
    MixedMarks,
    Ambiguous,
}

impl Evidence {
    pub fn of(text: &str, reading: Reading) -> Evidence {
        match reading {
            Reading::Only(Mark::Point, _) => Evidence { points: 1, commas: 0, groups: text.contains(',') },
            Reading::Only(Mark::Comma, _) => Evidence { points: 0, commas: 1, groups: text.contains('.') },
            _ => Evidence::default(),
        }
    }

    pub fn join(self, other: Evidence) -> Evidence {
        let (points, commas) = (self.points + other.points, self.commas + other.commas);
        Evidence { points, commas, groups: self.groups || other.groups }
    }

    fn mark(self) -> Option<Mark> {
        (self.points + self.commas > 0).then_some(if self.commas > self.points {
            Mark::Comma
        } else {
            Mark::Point
        })
    }

    /// The value of a cell in a column with this evidence. The rest of the file speaks where the column is silent.
    pub fn decide(self, reading: Reading, file: Evidence, separator: u8) -> Result<f64, Problem> {
        match reading {
            Reading::NotNumber => Err(Problem::NotNumber),
            Reading::Plain(value) => Ok(value),
            Reading::Only(mark, value) if self.mark() == Some(mark) => Ok(value),
            Reading::Only(..) => Err(Problem::MixedMarks),
            Reading::Either(mark, decimal, grouped) => match (self.mark().or(file.mark()), mark) {
                (Some(proven), _) if proven == mark => Ok(decimal),
                (Some(_), _) if file.groups => Ok(grouped),
                (Some(_), Mark::Comma) if separator == b',' => Ok(grouped),
                // Files have semicolons because their commas are decimal.
                (None, _) if (mark == Mark::Comma) == (separator == b';') => Ok(decimal),
                _ => Err(Problem::Ambiguous),
            },
        }
    }
}

impl Problem {
    pub fn explain(self, place: &str, text: &str) -> Diagnostic {
        let shown: String = text.chars().take(40).collect();
        let error = |what: &str| Diagnostic::new(format!("{place}: `{shown}` {what}"));
        let for_gaps =
            "give the number for such cells, as in `missing=nan`, or load other columns with `column=`";
        match self {
            Problem::Missing if text.is_empty() => {
                Diagnostic::new(format!("{place}: the cell is empty")).help(for_gaps)
            }
            Problem::Missing if is_number(text) => error("means a missing value").help(for_gaps),
            Problem::Missing => error("is not a number").help(for_gaps),
            Problem::NotNumber => error("is not a number").help(
                "`na=` names a text that means missing, `levels=` reads categories, `skip=` ignores lines above the \
                 table, and `column=` loads other columns",
            ),
            Problem::NotLevel => error("is not one of the levels")
                .help("add it to `levels=`, or to `na=` if it means a missing value"),
            Problem::MixedMarks => error("has another decimal mark than the rest of its column"),
            Problem::Ambiguous => error("is ambiguous: its mark could be decimal, or group thousands")
                .help(r#"name the decimal mark with `decimal=","` or `decimal="."`"#),
        }
    }
}
