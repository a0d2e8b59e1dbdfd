//! Program text, and places in it.

use std::ops::Range;
use std::rc::Rc;

/// A script, or one entry at the prompt.
#[derive(Debug)]
pub struct Source {
    /// What messages call it: a path, or a word in angle brackets.
    pub name: String,
    pub text: String,
    /// The number of its first line, which is past 1 for a piece of piped input.
    pub first_line: usize,
}

impl Source {
    pub fn new(name: &str, text: &str, first_line: usize) -> Rc<Source> {
        Rc::new(Source { name: name.into(), text: text.into(), first_line })
    }
}

/// A stretch of a source. It keeps the source alive, since a function outlives the entry that defined it.
#[derive(Clone, Debug)]
pub struct Span {
    pub source: Rc<Source>,
    pub range: Range<usize>,
}

impl Span {
    pub fn new(source: &Rc<Source>, range: Range<usize>) -> Span {
        Span { source: source.clone(), range }
    }

    /// From the start of this span to the end of `last`.
    pub fn to(&self, last: &Span) -> Span {
        Span::new(&self.source, self.range.start..last.range.end)
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    /// The line and the column at which it starts.
    pub fn start(&self) -> (usize, usize) {
        let before = &self.source.text[..self.range.start];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        (self.source.first_line + before.matches('\n').count(), column)
    }

    /// As in `model.gl:3:14`.
    pub fn position(&self) -> String {
        let (line, column) = self.start();
        format!("{}:{line}:{column}", self.source.name)
    }

    pub fn contains(&self, other: &Span) -> bool {
        Rc::ptr_eq(&self.source, &other.source)
            && self.range.start <= other.range.start
            && other.range.end <= self.range.end
    }
}
