//! A piece of a formula.

use super::algebra::Product;
use crate::graph::{Elem, Scalar};

/// How tightly a term holds together, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Branch,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Power,
    Call,
    Atom,
}

#[derive(Clone)]
pub struct Term {
    pub text: String,
    pub level: Level,
    /// Whether the text still has to be broadcast to the shape of its node.
    pub narrow: bool,
    /// What it is the sum of, if arithmetic on floats made it.
    pub products: Vec<Product>,
    /// Its elements, if it is a short vector that was put together from them.
    pub elements: Vec<Term>,
    /// The vector that it holds, if it is a row or a column for a matrix product.
    pub vector: Option<Box<Term>>,
}

impl Term {
    pub fn new(level: Level, text: String) -> Term {
        Term { text, level, narrow: false, products: Vec::new(), elements: Vec::new(), vector: None }
    }

    pub fn atom(text: String) -> Term {
        Term::new(Level::Atom, text)
    }

    pub fn number(value: Scalar) -> Term {
        let text = match value {
            Scalar::F32(bits) => format!("{:?}", f32::from_bits(bits)),
            Scalar::F64(bits) => format!("{:?}", f64::from_bits(bits)),
            Scalar::I64(value) => value.to_string(),
            Scalar::Bool(value) => value.to_string(),
        };
        let level = if text.starts_with('-') { Level::Product } else { Level::Atom };
        Term::new(level, text.strip_suffix(".0").unwrap_or(&text).to_lowercase())
    }

    pub fn float(value: f64) -> Term {
        Term::number(Scalar::from_f64(Elem::F64, value))
    }

    pub fn call(name: &str, arguments: impl IntoIterator<Item = String>) -> Term {
        Term::new(Level::Call, format!("{name}({})", Vec::from_iter(arguments).join(", ")))
    }

    pub fn list(elements: Vec<Term>) -> Term {
        let text = format!("[{}]", Vec::from_iter(elements.iter().map(|element| &*element.text)).join(", "));
        Term { elements, ..Term::new(Level::Call, text) }
    }

    pub fn is_number(&self) -> bool {
        self.text.parse::<f64>().is_ok()
    }

    /// Whether a name for it would be no clearer than itself.
    pub fn is_plain(&self) -> bool {
        self.level == Level::Atom
            || self.is_number()
            || matches!(&self.products[..], [only] if only.is_plain())
    }

    /// The text, in brackets if it is looser than `level`.
    pub fn within(&self, level: Level) -> String {
        if self.level < level { format!("({})", self.text) } else { self.text.clone() }
    }

    /// An operator that associates to the left. `tighter` is the level after its own.
    pub fn infix(&self, symbol: &str, right: &Term, [level, tighter]: [Level; 2]) -> Term {
        Term::new(level, format!("{} {symbol} {}", self.within(level), right.within(tighter)))
    }

    pub fn power(&self, exponent: &Term) -> Term {
        let exponent =
            if exponent.is_number() { exponent.text.clone() } else { exponent.within(Level::Power) };
        Term::new(Level::Power, format!("{}^{exponent}", self.within(Level::Call)))
    }
}
