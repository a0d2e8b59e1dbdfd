//! Tokens to a tree, by recursive descent.

use std::ops::Range;
use std::rc::Rc;

use gradlift::Complex;

use super::ast::{
    Command, Expr, ExprKind, Item, Lambda, Link, Name, Number, Operand, Operator, Pattern, Statement,
    Subscript, Suffix,
};
use super::captures::captures;
use super::lexer::{Token, tokens};
use super::{MAX_DEPTH, Source, Span, with_stack};
use crate::diagnostic::{Diagnostic, Kind, Result};

/// Parses a whole source.
pub fn parse(source: &Rc<Source>) -> Result<Vec<Item>> {
    let mut tokens = tokens(&source.text);
    tokens.retain(|(token, _)| *token != Token::Comment);
    let mut parser = Parser { source, tokens, at: 0, depth: 0, open: Vec::new() };
    parser.lines(Token::End, Parser::item)
}

/// Precedence, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Power,
}

fn level(operator: Operator) -> Level {
    use Operator::*;
    match operator {
        Or => Level::Or,
        And => Level::And,
        Less | LessEqual | Greater | GreaterEqual | Equal | NotEqual => Level::Comparison,
        Add | Subtract => Level::Sum,
        Multiply | Divide | Matmul => Level::Product,
        Power => Level::Power,
    }
}

struct Parser<'a> {
    source: &'a Rc<Source>,
    tokens: Vec<(Token, Range<usize>)>,
    at: usize,
    depth: usize,
    /// The tokens of the brackets that are open.
    open: Vec<usize>,
}

impl Parser<'_> {
    fn peek(&self) -> Token {
        self.tokens[self.at].0
    }

    fn span_of(&self, token: usize) -> Span {
        Span::new(self.source, self.tokens[token].1.clone())
    }

    /// From the token `first` to the last one taken.
    fn span_from(&self, first: usize) -> Span {
        Span::new(self.source, self.tokens[first].1.start..self.tokens[self.at - 1].1.end)
    }

    fn take(&mut self) -> Span {
        self.at += 1;
        self.span_of(self.at - 1)
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.peek() == token;
        self.at += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let span = self.span_of(self.at);
        let text = span.text();
        let error = match (self.peek(), self.open.last()) {
            (Token::End, Some(&bracket)) => {
                let bracket = self.span_of(bracket);
                return Diagnostic::new(format!("this `{}` is never closed", bracket.text()))
                    .at(&bracket)
                    .of_kind(Kind::Unfinished);
            }
            (Token::End | Token::Newline, _) => {
                Diagnostic::new(format!("expected {what} before the end of the line"))
            }
            (Token::UnclosedText, _) => Diagnostic::new("this text has no closing quote on its line"),
            (Token::BadNumber, _) => Diagnostic::new(format!("`{text}` is not a number"))
                .help("numbers look like 2, 2.5e-3 or 2i, and a product needs its `*`"),
            (Token::Stray(stray), _) => {
                let error = Diagnostic::new(format!("unexpected character `{}`", stray.escape_debug()));
                match stray {
                    '\'' | '“' | '”' => error.help("text goes in straight double quotes"),
                    '&' | '!' | '~' => error.help("the logical operators are `and`, `or` and `not`"),
                    '.' => error.help("there are no methods or fields: write `sum(x)` or `shape(x)`"),
                    _ => error,
                }
            }
            _ if self.source.text[..span.range.end].ends_with("**") => {
                Diagnostic::new("there is no operator `**`").help("write a power as `x^2`")
            }
            _ => Diagnostic::new(format!("expected {what}, found `{text}`")),
        };
        error.at(&span)
    }

    /// Parses one level further in, just after the token that opens the level.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Diagnostic::too_deep("expressions").at(&self.span_of(self.at - 1)));
        }
        self.depth += 1;
        let parsed = with_stack(|| parse(self));
        self.depth -= 1;
        parsed
    }

    /// Takes an opening bracket, and parses what follows up to and with the closing one.
    fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.open.push(self.at);
        self.at += 1;
        let parsed = self.nested(parse)?;
        self.open.pop();
        Ok(parsed)
    }

    /// Parts between commas, up to and with `close`.
    fn commas<T>(&mut self, close: char, mut part: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let end = if close == '|' { Token::Bar } else { Token::Close(close) };
        let mut parts = Vec::new();
        while !self.eat(end) {
            parts.push(part(self)?);
            if !self.eat(Token::Comma) && self.peek() != end {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(parts)
    }

    /// Parts between newlines or semicolons, up to and with `end`.
    fn lines<T>(&mut self, end: Token, part: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut parts = Vec::new();
        loop {
            while self.eat(Token::Newline) || self.eat(Token::Semicolon) {}
            if self.eat(end) {
                return Ok(parts);
            }
            parts.push(part(self)?);
            if !matches!(self.peek(), Token::Newline | Token::Semicolon) && self.peek() != end {
                return Err(self.expected("an operator or a new line"));
            }
        }
    }

    fn item(&mut self) -> Result<Item> {
        if self.peek() != Token::Command {
            return self.statement().map(Item::Statement);
        }
        let name = self.take();
        let operand = match self.peek() {
            Token::Newline | Token::Semicolon | Token::End => Operand::Nothing,
            Token::Words => Operand::Words(self.take()),
            _ => Operand::Statement(self.statement()?),
        };
        Ok(Item::Command(Command { name, operand }))
    }

    fn statement(&mut self) -> Result<Statement> {
        let left = self.expression()?;
        if !self.eat(Token::Assign) {
            return Ok(Statement { target: None, span: left.span.clone(), value: left });
        }
        let value = self.expression()?;
        let span = left.span.to(&value.span);
        if let ExprKind::Suffixed(head, suffixes) = &left.kind
            && let (ExprKind::Name(name), [(Suffix::Call(arguments), _)]) = (&head.kind, &suffixes[..])
        {
            let parameter = |(name, value): &(Option<Name>, Expr)| match name {
                None => pattern(value),
                Some(_) => Err(Diagnostic::new("a parameter cannot have a default").at(&value.span)),
            };
            let parameters = arguments.iter().map(parameter).collect::<Result<_>>()?;
            let value =
                Expr { kind: closure(Some(name.clone()), parameters, value, &span)?, span: span.clone() };
            return Ok(Statement { target: Some(Pattern::Name(name.clone())), value, span });
        }
        Ok(Statement { target: Some(pattern(&left)?), value, span })
    }

    fn expression(&mut self) -> Result<Expr> {
        self.operators(Level::Or)
    }

    /// An expression whose operators are at least as tight as `loosest`.
    fn operators(&mut self, loosest: Level) -> Result<Expr> {
        let first = self.at;
        let mut left = self.prefixed(loosest)?;
        while let Token::Operator(operator) = self.peek()
            && level(operator) >= loosest
        {
            let links = self.links(level(operator))?;
            left = Expr { kind: ExprKind::Chain(Box::new(left), links), span: self.span_from(first) };
        }
        Ok(left)
    }

    fn links(&mut self, of: Level) -> Result<Vec<Link>> {
        let mut links = Vec::new();
        while let Token::Operator(operator) = self.peek()
            && level(operator) == of
        {
            let span = self.take();
            let operand = match of {
                Level::Or => self.operators(Level::And),
                Level::And => self.operators(Level::Comparison),
                Level::Comparison if !links.is_empty() => {
                    Err(Diagnostic::new("comparisons do not chain").at(&span).help("write `a < b and b < c`"))
                }
                Level::Comparison => self.operators(Level::Sum),
                Level::Sum => self.operators(Level::Product),
                Level::Product => self.operators(Level::Power),
                Level::Power => self.nested(|parser| parser.operators(Level::Power)),
            }?;
            links.push(Link { operator, span, operand });
        }
        Ok(links)
    }

    fn prefixed(&mut self, loosest: Level) -> Result<Expr> {
        let first = self.at;
        let kind = if loosest <= Level::Comparison && self.eat(Token::Not) {
            ExprKind::Not(Box::new(self.nested(|parser| parser.operators(Level::Comparison))?))
        } else if self.eat(Token::Operator(Operator::Subtract)) {
            ExprKind::Negate(Box::new(self.nested(|parser| parser.operators(Level::Power))?))
        } else {
            return self.suffixed();
        };
        Ok(Expr { kind, span: self.span_from(first) })
    }

    fn suffixed(&mut self) -> Result<Expr> {
        let first = self.at;
        let head = self.primary()?;
        let mut suffixes = Vec::new();
        loop {
            let suffix = match self.peek() {
                Token::Open('(') => Suffix::Call(self.bracketed(Parser::arguments)?),
                Token::Open('[') => {
                    Suffix::Index(self.bracketed(|parser| parser.commas(']', Parser::subscript))?)
                }
                _ if suffixes.is_empty() => return Ok(head),
                _ => break,
            };
            suffixes.push((suffix, self.span_from(first)));
        }
        Ok(Expr { kind: ExprKind::Suffixed(Box::new(head), suffixes), span: self.span_from(first) })
    }

    fn arguments(&mut self) -> Result<Vec<(Option<Name>, Expr)>> {
        let mut named = false;
        self.commas(')', |parser| {
            if parser.peek() == Token::Name && parser.tokens[parser.at + 1].0 == Token::Assign {
                named = true;
                let name = parser.take().text().into();
                parser.at += 1;
                return Ok((Some(name), parser.expression()?));
            }
            let value = parser.expression()?;
            if named {
                return Err(Diagnostic::new("named arguments must come last").at(&value.span));
            }
            Ok((None, value))
        })
    }

    fn subscript(&mut self) -> Result<Subscript> {
        let bound = |parser: &mut Self| match parser.peek() {
            Token::Colon | Token::Comma | Token::Close(']') => Ok(None),
            _ => parser.expression().map(Some),
        };
        let start = bound(self)?;
        if !self.eat(Token::Colon) {
            return start.map(Subscript::At).ok_or_else(|| self.expected("an index"));
        }
        let stop = bound(self)?;
        let step = if self.eat(Token::Colon) { bound(self)? } else { None };
        Ok(Subscript::Slice(Box::new([start, stop, step])))
    }

    fn primary(&mut self) -> Result<Expr> {
        let first = self.at;
        let kind = match self.peek() {
            Token::Open('(') => {
                let mut items = self.bracketed(|parser| parser.commas(')', Parser::expression))?;
                match items.len() {
                    1 if self.tokens[self.at - 2].0 != Token::Comma => items.remove(0).kind,
                    _ => ExprKind::Tuple(items),
                }
            }
            Token::Open('[') => {
                ExprKind::List(self.bracketed(|parser| parser.commas(']', Parser::expression))?)
            }
            Token::Open('{') => return self.block(),
            Token::If => return self.branch(),
            Token::Bar => {
                self.at += 1;
                let (parameters, body) = self.nested(|parser| {
                    Ok((parser.commas('|', |parser| pattern(&parser.primary()?))?, parser.expression()?))
                })?;
                closure(None, parameters, body, &self.span_from(first))?
            }
            _ => self.atom()?,
        };
        Ok(Expr { kind, span: self.span_from(first) })
    }

    fn atom(&mut self) -> Result<ExprKind> {
        let text = &self.source.text[self.tokens[self.at].1.clone()];
        let kind = match self.peek() {
            Token::Real(value) => ExprKind::Literal(Number::Real(value)),
            Token::Imaginary(value) => ExprKind::Literal(Number::Complex(Complex::new(0.0, value))),
            Token::Bool(value) => ExprKind::Bool(value),
            Token::Text => ExprKind::Text(text[1..text.len() - 1].into()),
            Token::Name => ExprKind::Name(text.into()),
            _ => return Err(self.expected("a value")),
        };
        self.at += 1;
        Ok(kind)
    }

    fn block(&mut self) -> Result<Expr> {
        let first = self.at;
        if self.peek() != Token::Open('{') {
            return Err(self.expected("`{`"));
        }
        let mut statements = self.bracketed(|parser| parser.lines(Token::Close('}'), Parser::statement))?;
        let Some(Statement { target: None, value, .. }) = statements.pop() else {
            return Err(Diagnostic::new("a block must end with its value").at(&self.span_of(self.at - 1)));
        };
        Ok(Expr { kind: ExprKind::Block(statements, Box::new(value)), span: self.span_from(first) })
    }

    fn branch(&mut self) -> Result<Expr> {
        let first = self.at;
        self.at += 1;
        let condition = self.nested(Parser::expression)?;
        let taken = self.block()?;
        while self.eat(Token::Newline) {}
        if !self.eat(Token::Else) {
            let error = Diagnostic::new("this `if` has no `else`").at(&self.span_of(first));
            return Err(if self.peek() == Token::End { error.of_kind(Kind::Unfinished) } else { error });
        }
        let other = if self.peek() == Token::If { self.nested(Parser::branch)? } else { self.block()? };
        Ok(Expr { kind: ExprKind::If(Box::new([condition, taken, other])), span: self.span_from(first) })
    }
}

/// Reads what was parsed as an expression as the left side of a binding.
fn pattern(expr: &Expr) -> Result<Pattern> {
    match &expr.kind {
        ExprKind::Name(name) => Ok(Pattern::Name(name.clone())),
        ExprKind::Tuple(parts) => {
            Ok(Pattern::Tuple(parts.iter().map(pattern).collect::<Result<_>>()?, expr.span.clone()))
        }
        ExprKind::Suffixed(..) => Err(Diagnostic::new("a tensor cannot be changed in place")
            .at(&expr.span)
            .help("`x = set(x, index, row)` makes a changed copy")),
        _ => Err(Diagnostic::new("only a name or a tuple of names can be bound").at(&expr.span)),
    }
}

fn closure(name: Option<Name>, parameters: Vec<Pattern>, body: Expr, span: &Span) -> Result<ExprKind> {
    let mut names = Vec::new();
    parameters.iter().for_each(|parameter| parameter.collect_names(&mut names));
    names.sort();
    if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1] && &*pair[0] != "_") {
        return Err(Diagnostic::new(format!("two parameters are named `{}`", pair[0])).at(span));
    }
    let captures = captures(&parameters, &body);
    Ok(ExprKind::Closure(Rc::new(Lambda { name, parameters, body, captures, span: span.clone() })))
}
