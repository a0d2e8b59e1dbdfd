//! Tokens to a tree, by recursive descent.

use std::ops::Range;
use std::rc::Rc;

use gradlift::Complex;

use super::ast::{
    Command, Expr, ExprKind, Item, Lambda, Link, Name, Number, Operand, Operator, Pattern, Statement,
    Subscript, Suffix,
};
use super::captures::captures;
use super::lexer::{Token, Tokens, tokens};
use super::list::List;
use super::room::Room;
use super::{MAX_DEPTH, Source, Span, with_stack};
use crate::builtins;
use crate::diagnostic::{Diagnostic, Kind, Result};

/// Parses a whole source.
pub fn parse(source: &Rc<Source>) -> Result<Vec<Item>> {
    let start = (Token::Newline, 0..0);
    let (tokens, ahead) = (tokens(&source.text), [start.clone(), start.clone()]);
    let behind = [start.clone(), start];
    let mut parser =
        Parser { source, tokens, ahead, behind, depth: 0, open: Vec::new(), room: Room::default() };
    parser.advance();
    parser.advance();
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
        Multiply | Divide | Remainder | Matmul => Level::Product,
        Power => Level::Power,
    }
}

struct Parser<'a> {
    source: &'a Rc<Source>,
    tokens: Tokens<'a>,
    /// The next two tokens, and the last two that were taken, in the order of the text.
    ahead: [(Token, Range<usize>); 2],
    behind: [(Token, Range<usize>); 2],
    depth: usize,
    /// The brackets that are open.
    open: Vec<Span>,
    room: Room,
}

impl Parser<'_> {
    fn peek(&self) -> Token {
        self.ahead[0].0
    }

    fn advance(&mut self) {
        let next = self.tokens.find(|(token, _)| *token != Token::Comment).unwrap_or(self.ahead[1].clone());
        self.behind = [self.behind[1].clone(), self.ahead[0].clone()];
        self.ahead = [self.ahead[1].clone(), next];
    }

    fn next_span(&self) -> Span {
        Span::new(self.source, self.ahead[0].1.clone())
    }

    fn last_span(&self) -> Span {
        Span::new(self.source, self.behind[1].1.clone())
    }

    /// From `first` to the last token taken.
    fn span_from(&self, first: &Span) -> Span {
        first.to(&self.last_span())
    }

    fn take(&mut self) -> Span {
        self.advance();
        self.last_span()
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance();
        }
        found
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let span = self.next_span();
        let text = span.text();
        let error = match (self.peek(), self.open.last()) {
            (Token::End, Some(bracket)) => {
                return Diagnostic::new(format!("this `{}` is never closed", bracket.text()))
                    .at(bracket)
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
                    '&' | '!' => error.help("the logical operators are `and`, `or` and `not`"),
                    '.' => error.help("there are no methods or fields: write `sum(x)` or `shape(x)`"),
                    _ => error,
                }
            }
            (Token::Tilde, _) => Diagnostic::new("`~` stands in a statement such as `y ~ normal(0, 1)`")
                .help("the logical operators are `and`, `or` and `not`"),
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
            return Err(Diagnostic::too_deep("expressions").at(&self.last_span()));
        }
        self.depth += 1;
        let parsed = with_stack(|| parse(self));
        self.depth -= 1;
        parsed
    }

    /// Takes an opening bracket, and parses what follows up to and with the closing one.
    fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.open.push(self.next_span());
        self.advance();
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
        let left = if self.eat(Token::Tilde) { distributed(left, self.expression()?)? } else { left };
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
        let first = &self.next_span();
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
        let first = &self.next_span();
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
        let first = &self.next_span();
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
            if parser.peek() == Token::Name && parser.ahead[1].0 == Token::Assign {
                named = true;
                let name = parser.take().text().into();
                parser.advance();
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

    fn list(&mut self) -> Result<ExprKind> {
        let mut list = List::default();
        self.commas(']', |parser| {
            let before = parser.room;
            if list.push(parser.expression()?, &mut parser.room)? {
                parser.room = before;
            }
            Ok(())
        })?;
        list.finish()
    }

    fn primary(&mut self) -> Result<Expr> {
        let first = &self.next_span();
        self.room.claim(1).map_err(|error| error.at(first))?;
        let kind = match self.peek() {
            Token::Open('(') => {
                let mut items = self.bracketed(|parser| parser.commas(')', Parser::expression))?;
                match items.len() {
                    1 if self.behind[0].0 != Token::Comma => items.remove(0).kind,
                    _ => ExprKind::Tuple(items),
                }
            }
            Token::Open('[') => self.bracketed(Parser::list).map_err(|error| error.at(first))?,
            Token::Open('{') => return self.block(),
            Token::If => return self.branch(),
            Token::Bar => {
                self.advance();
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
        let text = &self.source.text[self.ahead[0].1.clone()];
        let kind = match self.peek() {
            Token::Real(value) => ExprKind::Literal(text.parse().map_or(Number::Real(value), Number::whole)),
            Token::Imaginary(value) => ExprKind::Literal(Number::Complex(Complex::new(0.0, value))),
            Token::Bool(value) => ExprKind::Bool(value),
            Token::Text => ExprKind::Text(text[1..text.len() - 1].into()),
            Token::Name => ExprKind::Name(text.into()),
            _ => return Err(self.expected("a value")),
        };
        self.advance();
        Ok(kind)
    }

    fn block(&mut self) -> Result<Expr> {
        let first = &self.next_span();
        if self.peek() != Token::Open('{') {
            return Err(self.expected("`{`"));
        }
        let mut statements = self.bracketed(|parser| parser.lines(Token::Close('}'), Parser::statement))?;
        let Some(Statement { target: None, value, .. }) = statements.pop() else {
            return Err(Diagnostic::new("a block must end with its value").at(&self.last_span()));
        };
        Ok(Expr { kind: ExprKind::Block(statements, Box::new(value)), span: self.span_from(first) })
    }

    fn branch(&mut self) -> Result<Expr> {
        let first = &self.next_span();
        self.advance();
        let condition = self.nested(Parser::expression)?;
        let taken = self.block()?;
        while self.eat(Token::Newline) {}
        if !self.eat(Token::Else) {
            let error = Diagnostic::new("this `if` has no `else`").at(first);
            return Err(if self.peek() == Token::End { error.of_kind(Kind::Unfinished) } else { error });
        }
        let other = if self.peek() == Token::If { self.nested(Parser::branch)? } else { self.block()? };
        Ok(Expr { kind: ExprKind::If(Box::new([condition, taken, other])), span: self.span_from(first) })
    }
}

/// `outcome ~ name(..)`, which calls the built-in `name_lpmf` if there is one, and otherwise `name_lpdf`.
fn distributed(outcome: Expr, mut density: Expr) -> Result<Expr> {
    let span = outcome.span.to(&density.span);
    if let ExprKind::Suffixed(head, suffixes) = &mut density.kind
        && let (ExprKind::Name(name), [(Suffix::Call(arguments), call)]) = (&mut head.kind, &mut suffixes[..])
    {
        let mass = format!("{name}_lpmf");
        *name = if builtins::find(&mass).is_some() { mass } else { format!("{name}_lpdf") }.into();
        arguments.insert(0, (None, outcome));
        *call = span.clone();
        return Ok(Expr { kind: ExprKind::Target(Box::new(density)), span });
    }
    Err(Diagnostic::new("expected a distribution after `~`")
        .at(&density.span)
        .help("as in `y ~ normal(mean, scale)`"))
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
