//! A figure in text. Each character is a Braille cell of two by four dots.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use super::Figure;
use crate::display::{Style, printable};

/// The bit of each dot of a cell, by row and column.
pub(super) const BITS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

/// Marks for points, which keep several clouds apart without colour.
const MARKS: [char; 4] = ['•', '×', '+', 'o'];

/// A cloud of more points than this is drawn in dots, since marks would merge.
const MOST_MARKS: usize = 120;

#[derive(Clone, Copy, Default)]
struct Cell {
    dots: u8,
    mark: Option<char>,
    series: usize,
}

struct Canvas {
    rows: Vec<Vec<Cell>>,
    /// The last dot across and down.
    last: [f64; 2],
}

impl Canvas {
    fn dot_at(&self, [x, y]: [f64; 2]) -> [usize; 2] {
        [(x * self.last[0]).round() as usize, ((1.0 - y) * self.last[1]).round() as usize]
    }

    fn put(&mut self, point: [f64; 2], series: usize, mark: Option<char>) {
        let [x, y] = self.dot_at(point);
        let cell = &mut self.rows[y / 4][x / 2];
        if mark.is_some() || cell.mark.is_none() {
            *cell = Cell { dots: cell.dots | BITS[y % 4][x % 2], mark, series };
        }
    }

    fn line(&mut self, from: [f64; 2], to: [f64; 2], series: usize) {
        let (start, end) = (self.dot_at(from), self.dot_at(to));
        let steps = start[0].abs_diff(end[0]).max(start[1].abs_diff(end[1]));
        for step in 1..steps {
            let part = step as f64 / steps as f64;
            self.put([0, 1].map(|axis| from[axis] + part * (to[axis] - from[axis])), series, None);
        }
    }
}

impl Figure {
    /// The figure in at most about `width` columns and `height` rows of plot.
    pub fn to_text(&self, width: usize, height: usize, colour: bool) -> String {
        let axes = self.axes([width / 14, height / 4]);
        let [x_axis, y_axis] = &axes;
        let margin = y_axis.ticks.iter().map(|(_, label)| label.len()).max().unwrap_or(0) + 1;
        let columns = width.saturating_sub(margin + 3).max(10);
        let last = [(2 * columns - 1) as f64, (4 * height - 1) as f64];
        let mut canvas = Canvas { rows: vec![vec![Cell::default(); columns]; height], last };

        let mut marks = MARKS.into_iter().cycle();
        let mut legend = String::new();
        for (number, series) in self.series.iter().enumerate() {
            let mark = if series.joined || series.points.len() > MOST_MARKS { None } else { marks.next() };
            for run in series.runs(&axes) {
                run.iter().for_each(|&point| canvas.put(point, number, mark));
                if series.joined {
                    run.windows(2).for_each(|pair| canvas.line(pair[0], pair[1], number));
                }
            }
            if series.label.is_empty() {
                continue;
            }
            let sample = mark.map_or(if series.joined { "⠒⠒" } else { "⠢⠊" }.into(), String::from);
            let _ = write!(
                legend,
                "{} {}   ",
                Style::Series(number).paint(&sample, colour),
                printable(&series.label)
            );
        }

        let centred =
            |text: &str| " ".repeat(margin + 2 + columns.saturating_sub(text.width()) / 2) + &printable(text);
        let mut lines = Vec::new();
        if !self.title.is_empty() {
            lines.push(Style::Heading.paint(&centred(&self.title), colour));
        }
        if !self.y_label.is_empty() {
            lines.push(format!(" {}", printable(&self.y_label)));
        }
        for (number, row) in canvas.rows.iter().enumerate() {
            let tick = y_axis.ticks.iter().find(|(y, _)| canvas.dot_at([0.0, *y])[1] / 4 == number);
            let (label, edge) = tick.map_or(("", "│"), |(_, label)| (label, "┤"));
            lines.push(format!(
                "{label:>margin$} {}{}",
                Style::Dim.paint(edge, colour),
                row_text(row, colour)
            ));
        }
        let (mut rule, mut labels) = (vec!['─'; columns], String::new());
        for (x, label) in &x_axis.ticks {
            let column = canvas.dot_at([*x, 0.0])[0] / 2;
            rule[column] = '┬';
            let start =
                (margin + 2 + column).saturating_sub(label.len() / 2).min(width.saturating_sub(label.len()));
            if start > labels.len() {
                labels = format!("{labels:start$}{label}");
            }
        }
        lines.push(Style::Dim.paint(&format!("{:margin$} └{}", "", String::from_iter(rule)), colour));
        lines.push(labels);
        if !self.x_label.is_empty() {
            lines.push(centred(&self.x_label));
        }
        lines.push(format!("{:margin$}  {legend}", ""));
        lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }
}

fn row_text(row: &[Cell], colour: bool) -> String {
    let text = |cell: &Cell| match cell.mark.or(char::from_u32(0x2800 + u32::from(cell.dots))) {
        Some(glyph) if cell.dots != 0 => Style::Series(cell.series).paint(&glyph.to_string(), colour),
        _ => " ".into(),
    };
    row.iter().map(text).collect()
}
