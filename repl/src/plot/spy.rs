//! The places of a matrix's entries, in the terminal or as SVG. Where they are too many to tell apart, one dot
//! stands for a block that has any.

use std::collections::BTreeSet;

use super::svg::{COLOURS, escaped};
use super::terminal::BITS;
use crate::diagnostic::count;
use crate::display::{Style, printable};

/// The pixels along the longer side of a matrix.
const SIDE: usize = 600;
const MARGIN: usize = 48;

pub struct Spy {
    /// The numbers of rows and columns.
    pub shape: [usize; 2],
    /// Each as its row and its column, which lie within the shape.
    pub entries: Vec<[usize; 2]>,
    pub title: String,
}

impl Spy {
    fn caption(&self) -> String {
        let ([rows, columns], entries) = (self.shape, self.entries.len());
        let noun = if entries == 1 { "entry" } else { "entries" };
        format!("{}, {}, {entries} {noun}", count(rows, "row"), count(columns, "column"))
    }

    /// How many square blocks, down and across, cover the matrix within `most`, and which of them have entries.
    fn blocks(&self, most: [usize; 2]) -> ([usize; 2], BTreeSet<[usize; 2]>) {
        let side = self.shape[0].div_ceil(most[0]).max(self.shape[1].div_ceil(most[1])).max(1);
        let filled = self.entries.iter().map(|entry| entry.map(|at| at / side)).collect();
        (self.shape.map(|extent| extent.div_ceil(side)), filled)
    }

    /// The picture in at most about `width` columns and `height` rows.
    pub fn to_text(&self, width: usize, height: usize, colour: bool) -> String {
        let width = width.saturating_sub(2).max(10);
        let rows: Vec<String> = if self.shape[0] <= height && self.shape[1] <= width / 2 {
            let filled = self.blocks([height, width]).1;
            let mark = |place| if filled.contains(&place) { "• " } else { "  " };
            (0..self.shape[0]).map(|i| (0..self.shape[1]).map(|j| mark([i, j])).collect()).collect()
        } else {
            let ([down, across], filled) = self.blocks([4 * height, 2 * width]);
            let mut cells = vec![vec![0u8; across.div_ceil(2)]; down.div_ceil(4)];
            filled.iter().for_each(|[i, j]| cells[i / 4][j / 2] |= BITS[i % 4][j % 2]);
            let glyph =
                |&dots: &u8| char::from_u32(0x2800 + u32::from(dots)).filter(|_| dots != 0).unwrap_or(' ');
            cells.iter().map(|row| row.iter().map(glyph).collect()).collect()
        };
        let (dim, rule) =
            (|text: &str| Style::Dim.paint(text, colour), rows.first().map_or(0, |row| row.chars().count()));
        let title = Some(&self.title).filter(|title| !title.is_empty());
        let mut lines = Vec::from_iter(title.map(|title| Style::Heading.paint(&printable(title), colour)));
        lines.push(dim(&format!("┌{}┐", "─".repeat(rule))));
        lines.extend(rows.iter().map(|row| dim("│") + &Style::Series(0).paint(row, colour) + &dim("│")));
        lines.push(dim(&format!("└{}┘", "─".repeat(rule))));
        lines.push(self.caption());
        lines.join("\n") + "\n"
    }

    pub fn to_svg(&self) -> String {
        let ([down, across], filled) = self.blocks([SIDE; 2]);
        let pixels = SIDE / down.max(across).max(1);
        let (tall, wide) = (down * pixels, across * pixels);
        let (width, height) = (SIDE + 2 * MARGIN, tall + 2 * MARGIN);
        let (left, middle, below) = ((width - wide) / 2, width / 2, height - 20);
        let square = |[i, j]: &[usize; 2]| format!("M{j} {i}h1v1h-1z");
        let (squares, colour): (String, _) = (filled.iter().map(square).collect(), COLOURS[0]);
        let (title, caption) = (escaped(&self.title), self.caption());
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
             <text x=\"{middle}\" y=\"30\" text-anchor=\"middle\" font-size=\"17\">{title}</text>\n\
             <path transform=\"translate({left} {MARGIN}) scale({pixels})\" fill=\"{colour}\" d=\"{squares}\"/>\n\
             <path d=\"M{left} {MARGIN}h{wide}v{tall}h-{wide}z\" fill=\"none\" stroke=\"#888\"/>\n\
             <text x=\"{middle}\" y=\"{below}\" text-anchor=\"middle\">{caption}</text>\n</svg>\n"
        )
    }
}
