//! Text to tokens. Any text gives tokens, so the highlighter can use them too; the parser refuses bad ones.

use std::ops::Range;

use super::ast::Operator;

/// The words that are not names.
pub const KEYWORDS: [&str; 10] = ["and", "else", "false", "if", "inf", "nan", "not", "or", "pi", "true"];

/// The commands whose operand is not code.
const TAKE_WORDS: [&str; 2] = [":help", ":load"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Real(f64),
    Imaginary(f64),
    Bool(bool),
    /// With its quotes.
    Text,
    Name,
    Operator(Operator),
    Not,
    If,
    Else,
    Open(char),
    Close(char),
    Comma,
    Colon,
    Bar,
    Assign,
    Tilde,
    Semicolon,
    Newline,
    /// With its colon.
    Command,
    /// The rest of a command's line.
    Words,
    Comment,
    UnclosedText,
    BadNumber,
    Stray(char),
    End,
}

/// The tokens of `text` with their byte ranges. The last is [`Token::End`].
pub fn tokens(text: &str) -> Tokens<'_> {
    Tokens { text, open: Vec::new(), last: (Token::Newline, 0..0) }
}

/// Tokens are made as they are read, since all of them together take many times the memory of the text.
pub struct Tokens<'a> {
    text: &'a str,
    /// The brackets that are open.
    open: Vec<char>,
    last: (Token, Range<usize>),
}

impl Iterator for Tokens<'_> {
    type Item = (Token, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        let (text, (last, before)) = (self.text, self.last.clone());
        let newline_counts = !matches!(self.open.last(), Some('(' | '['));
        let rest = text[before.end..]
            .trim_start_matches(|c: char| c.is_whitespace() && (c != '\n' || !newline_counts));
        let mut at = text.len() - rest.len();
        let (token, length) = match (last, rest.chars().next()) {
            (Token::End, _) => return None,
            (_, None) => {
                at = text.trim_end().len();
                (Token::End, 0)
            }
            (Token::Command, Some(first))
                if TAKE_WORDS.contains(&&text[before]) && !matches!(first, '\n' | '#') =>
            {
                (Token::Words, first_line(rest).trim_end().len())
            }
            (Token::Newline | Token::Semicolon, Some(':')) if self.open.is_empty() => {
                (Token::Command, 1 + word_length(&rest[1..]))
            }
            (_, Some(first)) => next(first, rest),
        };
        match token {
            Token::Open(bracket) => self.open.push(bracket),
            Token::Close(_) => drop(self.open.pop()),
            _ => {}
        }
        self.last = (token, at..at + length);
        Some(self.last.clone())
    }
}

/// Whether a name may hold this character.
pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_word(c)).unwrap_or(text.len())
}

fn first_line(text: &str) -> &str {
    &text[..text.find('\n').unwrap_or(text.len())]
}

/// The token that `rest` starts with, and its length.
fn next(first: char, rest: &str) -> (Token, usize) {
    let second = rest.chars().nth(1);
    let operator = |operator, length| (Token::Operator(operator), length);
    match (first, second) {
        ('0'..='9', _) | ('.', Some('0'..='9')) => number(rest),
        _ if first.is_alphabetic() || first == '_' => word(&rest[..word_length(rest)]),
        ('"', _) => match rest[1..].find(['"', '\n']) {
            Some(length) if rest[1 + length..].starts_with('"') => (Token::Text, length + 2),
            _ => (Token::UnclosedText, first_line(rest).len()),
        },
        ('#', _) => (Token::Comment, first_line(rest).len()),
        ('<', Some('=')) => operator(Operator::LessEqual, 2),
        ('>', Some('=')) => operator(Operator::GreaterEqual, 2),
        ('=', Some('=')) => operator(Operator::Equal, 2),
        ('!', Some('=')) => operator(Operator::NotEqual, 2),
        ('<', _) => operator(Operator::Less, 1),
        ('>', _) => operator(Operator::Greater, 1),
        ('+', _) => operator(Operator::Add, 1),
        ('-', _) => operator(Operator::Subtract, 1),
        ('*', _) => operator(Operator::Multiply, 1),
        ('/', _) => operator(Operator::Divide, 1),
        ('%', _) => operator(Operator::Remainder, 1),
        ('@', _) => operator(Operator::Matmul, 1),
        ('^', _) => operator(Operator::Power, 1),
        ('(' | '[' | '{', _) => (Token::Open(first), 1),
        (')' | ']' | '}', _) => (Token::Close(first), 1),
        (',', _) => (Token::Comma, 1),
        (':', _) => (Token::Colon, 1),
        ('|', _) => (Token::Bar, 1),
        ('=', _) => (Token::Assign, 1),
        ('~', _) => (Token::Tilde, 1),
        (';', _) => (Token::Semicolon, 1),
        ('\n', _) => (Token::Newline, 1),
        _ => (Token::Stray(first), first.len_utf8()),
    }
}

fn word(word: &str) -> (Token, usize) {
    let token = match word {
        "and" => Token::Operator(Operator::And),
        "or" => Token::Operator(Operator::Or),
        "not" => Token::Not,
        "if" => Token::If,
        "else" => Token::Else,
        "true" => Token::Bool(true),
        "false" => Token::Bool(false),
        "inf" => Token::Real(f64::INFINITY),
        "nan" => Token::Real(f64::NAN),
        "pi" => Token::Real(std::f64::consts::PI),
        _ => Token::Name,
    };
    (token, word.len())
}

/// Letters that touch a number belong to its token, so that `2x` is refused whole.
fn number(rest: &str) -> (Token, usize) {
    let mut previous = ' ';
    let ends = |c: char| {
        let inside = is_word(c) || c == '.' || (matches!(c, '+' | '-') && matches!(previous, 'e' | 'E'));
        previous = c;
        !inside
    };
    let text = &rest[..rest.find(ends).unwrap_or(rest.len())];
    let token = match text.strip_suffix('i') {
        Some(digits) => digits.parse().map(Token::Imaginary),
        None => text.parse().map(Token::Real),
    };
    (token.unwrap_or(Token::BadNumber), text.len())
}
