//! The texts that stand for numbers: those that mean a missing value, and the levels of a category.

use super::cell::{is_missing, is_number};

/// What the user said about cells that are not numbers.
#[derive(Clone, Default)]
pub struct Words {
    /// The number for a missing cell. Without one, such a cell is an error.
    pub missing: Option<f64>,
    /// What means missing, besides the usual texts.
    pub na: Vec<String>,
    pub levels: Vec<String>,
}

impl Words {
    pub fn is_empty(&self) -> bool {
        self.missing.is_none() && self.na.is_empty() && self.levels.is_empty()
    }

    /// Whether the user named `text` as missing. A code such as -999 may be written with other digits.
    pub fn is_named_missing(&self, text: &str) -> bool {
        let is_same_number = |na: &str| na.parse::<f64>().is_ok_and(|code| text.parse() == Ok(code));
        self.na.iter().any(|na| na == text || is_same_number(na))
    }

    pub fn is_missing(&self, text: &str) -> bool {
        text.is_empty() || is_missing(text) || self.is_named_missing(text)
    }

    pub fn level(&self, text: &str) -> Option<usize> {
        self.levels.iter().position(|level| level == text)
    }

    /// Whether `text` shows its row to be data.
    pub fn is_value(&self, text: &str) -> bool {
        is_number(text) || self.level(text).is_some()
    }
}
