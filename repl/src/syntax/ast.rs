//! The syntax tree.
//!
//! A run of operators or suffixes is a list, not a spine, so the tree is only as deep as the text nests.

use std::rc::Rc;

use gradlift::{Array, Complex};

use super::Span;

pub type Name = Rc<str>;

/// What may stand at top level.
#[derive(Debug)]
pub enum Item {
    Statement(Statement),
    Command(Command),
}

/// A line that starts with a colon.
#[derive(Debug)]
pub struct Command {
    /// The colon and the word after it.
    pub name: Span,
    pub operand: Operand,
}

#[derive(Debug)]
pub enum Operand {
    Nothing,
    /// The rest of the line, unparsed: a path or a topic.
    Words(Span),
    Statement(Statement),
}

/// An expression, and where its value goes. `f(x) = e` is the binding of a closure.
#[derive(Debug)]
pub struct Statement {
    pub target: Option<Pattern>,
    pub value: Expr,
    pub span: Span,
}

#[derive(Debug)]
pub enum Pattern {
    Name(Name),
    Tuple(Vec<Pattern>, Span),
}

impl Pattern {
    /// Appends the names that this binds, from left to right.
    pub fn collect_names(&self, names: &mut Vec<Name>) {
        match self {
            Pattern::Name(name) => names.push(name.clone()),
            Pattern::Tuple(parts, _) => parts.iter().for_each(|part| part.collect_names(names)),
        }
    }
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    Literal(Number),
    Bool(bool),
    Text(Rc<str>),
    Name(Name),
    List(Vec<Expr>),
    /// A list, at any depth, of nothing but real literals.
    Table(Box<Array>),
    Tuple(Vec<Expr>),
    Closure(Rc<Lambda>),
    Block(Vec<Statement>, Box<Expr>),
    /// The condition and the two sides.
    If(Box<[Expr; 3]>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    /// `y ~ name(..)`, as the call of the density.
    Target(Box<Expr>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expr>, Vec<Link>),
    /// Calls and subscripts, applied from the left. Each span runs from the start of the whole.
    Suffixed(Box<Expr>, Vec<(Suffix, Span)>),
}

/// A number that has no precision yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Real(f64),
    Complex(Complex<f64>),
    /// One beyond 2^53, where `f64` starts to skip whole numbers, that an `i64` or a `u64` holds.
    Whole(i128),
}

impl Number {
    pub fn whole(value: i128) -> Number {
        let fits = (i64::MIN.into()..=u64::MAX.into()).contains(&value);
        if fits && value.abs() > 1 << f64::MANTISSA_DIGITS {
            Number::Whole(value)
        } else {
            Number::Real(value as f64)
        }
    }

    /// The number with no more digits than an `f64` has.
    pub fn rounded(self) -> Number {
        if let Number::Whole(value) = self { Number::Real(value as f64) } else { self }
    }
}

#[derive(Debug)]
pub struct Link {
    pub operator: Operator,
    pub span: Span,
    pub operand: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Matmul,
    Power,
}

#[derive(Debug)]
pub enum Suffix {
    /// Named arguments come last.
    Call(Vec<(Option<Name>, Expr)>),
    Index(Vec<Subscript>),
}

#[derive(Debug)]
pub enum Subscript {
    At(Expr),
    /// Start, stop and step.
    Slice(Box<[Option<Expr>; 3]>),
}

/// The text of a function.
#[derive(Debug)]
pub struct Lambda {
    /// The name that it was defined under, if any.
    pub name: Option<Name>,
    pub parameters: Vec<Pattern>,
    pub body: Expr,
    /// The names that the body reads from outside, each with its first use.
    pub captures: Vec<(Name, Span)>,
    pub span: Span,
}
