//! Colour, and text that is safe to show on a terminal.

/// What a piece of text is, which decides its colour.
#[derive(Clone, Copy)]
pub enum Style {
    Error,
    Warning,
    Note,
    Dim,
    Heading,
    Number,
    Text,
    Keyword,
    Builtin,
    /// The curve with this number in a plot.
    Series(usize),
}

impl Style {
    /// `text` in this style, or as it is without `colour`.
    pub fn paint(self, text: &str, colour: bool) -> String {
        let code = match self {
            Style::Error => "1;31",
            Style::Warning => "1;33",
            Style::Note => "1;36",
            Style::Dim => "2",
            Style::Heading => "1",
            Style::Number => "33",
            Style::Text => "32",
            Style::Keyword => "35",
            Style::Builtin => "36",
            Style::Series(number) => ["94", "91", "32", "35", "33", "36"][number % 6],
        };
        if colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }
}

/// One line of `text` from a file or a program, without the characters that would steer a terminal.
pub fn printable(text: &str) -> String {
    let shown = |c: char| match c {
        '\t' | '\n' | '\r' => ' ',
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(shown).collect()
}
