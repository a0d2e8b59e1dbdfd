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
pub fn tokens(text: &str) -> Vec<(Token, Range<usize>)> {
    let mut tokens: Vec<(Token, Range<usize>)> = Vec::new();
    let mut open = Vec::new();
    let mut at = 0;
    loop {
        let newline_counts = !matches!(open.last(), Some('(' | '['));
        let rest =
            text[at..].trim_start_matches(|c: char| c.is_whitespace() && (c != '\n' || !newline_counts));
        at = text.len() - rest.len();
        let Some(first) = rest.chars().next() else { break };
        let (token, length) = match tokens.last() {
            Some((Token::Command, name))
                if TAKE_WORDS.contains(&&text[name.clone()]) && !matches!(first, '\n' | '#') =>
            {
                (Token::Words, first_line(rest).trim_end().len())
            }
            None | Some((Token::Newline | Token::Semicolon, _)) if first == ':' && open.is_empty() => {
                (Token::Command, 1 + word_length(&rest[1..]))
            }
            _ => next(first, rest),
        };
        match token {
            Token::Open(bracket) => open.push(bracket),
            Token::Close(_) => drop(open.pop()),
            _ => {}
        }
        tokens.push((token, at..at + length));
        at += length;
    }
    let end = text.trim_end().len();
    tokens.push((Token::End, end..end));
    tokens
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
        ('@', _) => operator(Operator::Matmul, 1),
        ('^', _) => operator(Operator::Power, 1),
        ('(' | '[' | '{', _) => (Token::Open(first), 1),
        (')' | ']' | '}', _) => (Token::Close(first), 1),
        (',', _) => (Token::Comma, 1),
        (':', _) => (Token::Colon, 1),
        ('|', _) => (Token::Bar, 1),
        ('=', _) => (Token::Assign, 1),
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
