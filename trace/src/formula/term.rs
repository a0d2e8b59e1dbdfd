//! A piece of a formula, and arithmetic written as a person would write it.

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
}

impl Term {
    pub fn new(level: Level, text: String) -> Term {
        Term { text, level, narrow: false }
    }

    pub fn atom(text: String) -> Term {
        Term::new(Level::Atom, text)
    }

    pub fn number(text: String) -> Term {
        Term::new(if text.starts_with('-') { Level::Product } else { Level::Atom }, text)
    }

    pub fn call(name: &str, arguments: impl IntoIterator<Item = String>) -> Term {
        Term::new(Level::Call, format!("{name}({})", Vec::from_iter(arguments).join(", ")))
    }

    pub fn is_number(&self) -> bool {
        self.text.parse::<f64>().is_ok()
    }

    /// The text, in brackets if it is looser than `level`.
    pub fn within(&self, level: Level) -> String {
        if self.level < level { format!("({})", self.text) } else { self.text.clone() }
    }

    /// An operator that associates to the left. `tighter` is the level after its own.
    pub fn infix(&self, symbol: &str, right: &Term, [level, tighter]: [Level; 2]) -> Term {
        Term::new(level, format!("{} {symbol} {}", self.within(level), right.within(tighter)))
    }

    /// Whether this is a product with a minus in front, and that product without it.
    fn signed(&self) -> (bool, Term) {
        match self.text.strip_prefix('-').filter(|_| self.level == Level::Product) {
            Some(rest) if rest.chars().all(|c| c.is_alphanumeric() || c == '.') => {
                (true, Term::atom(rest.into()))
            }
            Some(rest) => (true, Term::new(Level::Product, rest.into())),
            None => (false, self.clone()),
        }
    }

    pub fn negated(&self) -> Term {
        match self.signed() {
            (true, positive) => positive,
            _ => Term::new(Level::Product, format!("-{}", self.within(Level::Product))),
        }
    }

    pub fn power(&self, exponent: &Term) -> Term {
        let exponent =
            if exponent.is_number() { exponent.text.clone() } else { exponent.within(Level::Power) };
        Term::new(Level::Power, format!("{}^{exponent}", self.within(Level::Call)))
    }

    /// Subtracts what is negative, and otherwise puts the shorter term first and a number last.
    pub fn plus(&self, other: &Term) -> Term {
        let order =
            |term: &Term| (term.signed().0, term.is_number(), term.level != Level::Sum, term.text.len());
        let (first, second) = if order(other) < order(self) { (other, self) } else { (self, other) };
        match second.signed() {
            (true, positive) => first.infix("-", &positive, [Level::Sum, Level::Product]),
            _ => first.infix("+", second, [Level::Sum, Level::Sum]),
        }
    }

    pub fn minus(&self, other: &Term) -> Term {
        match other.signed() {
            (true, positive) => self.plus(&positive),
            _ => self.infix("-", other, [Level::Sum, Level::Product]),
        }
    }

    /// Puts the sign first, then numbers, then names.
    pub fn times(&self, other: &Term) -> Term {
        let ((a_negative, a), (b_negative, b)) = (self.signed(), other.signed());
        let order = |term: &Term| {
            (
                !term.text.starts_with(|c: char| c.is_ascii_digit()) || term.level < Level::Product,
                term.level != Level::Atom,
            )
        };
        let (first, second) = if order(&b) < order(&a) { (b, a) } else { (a, b) };
        // Elementwise products regroup freely, but not with a matrix product.
        let tighter = if second.text.contains('@') { Level::Power } else { Level::Product };
        let product = first.infix("*", &second, [Level::Product, tighter]);
        if a_negative == b_negative { product } else { product.negated() }
    }

    pub fn over(&self, other: &Term) -> Term {
        self.infix("/", other, [Level::Product, Level::Power])
    }
}
