//! A figure as an SVG document.

use std::collections::HashSet;
use std::fmt::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{Axis, Figure, Series};
use crate::display::printable;

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
pub(super) const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const WHOLE: Frame = Frame { width: 800.0, bottom: 440.0, ticks: [8, 6] };
const TOP: f64 = 48.0;
/// About the width of a character of the labels.
const LETTER: f64 = 7.5;

/// The room of one figure.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub width: f64,
    /// Where the horizontal axis lies.
    pub bottom: f64,
    pub ticks: [usize; 2],
}

impl Figure {
    pub fn to_svg(&self) -> String {
        let (body, height) = self.drawing(WHOLE);
        document(WHOLE.width, height, &body)
    }

    /// Its elements, and their height.
    pub(super) fn drawing(&self, frame: Frame) -> (String, f64) {
        let axes = self.axes(frame.ticks);
        let widest = axes[1].ticks.iter().map(|(_, label)| label.len()).max().unwrap_or(0);
        let (left, right) = (44.0 + LETTER * widest as f64, frame.width - 24.0);
        let mut page = Page { body: String::new(), frame, left, right, height: frame.bottom + 72.0 };
        page.draw(self, &axes).expect("a string takes any text");
        (page.body, page.height)
    }
}

pub(super) fn document(width: f64, height: f64, body: &str) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

struct Page {
    body: String,
    frame: Frame,
    left: f64,
    right: f64,
    height: f64,
}

impl Page {
    fn place(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        [self.left + x * (self.right - self.left), self.frame.bottom - y * (self.frame.bottom - TOP)]
    }

    fn draw(&mut self, figure: &Figure, axes: &[Axis; 2]) -> fmt::Result {
        let (right, bottom) = (self.right, self.frame.bottom);
        let (left, [middle, centre]) = (self.left, self.place([0.5, 0.5]));
        for (x, label) in &axes[0].ticks {
            let [x, _] = self.place([*x, 0.0]);
            writeln!(self.body, r##"<path d="M{x:.1} {TOP}V{bottom}" stroke="#e4e4e4"/>"##)?;
            self.text([x, bottom + 19.0], r#" text-anchor="middle""#, label)?;
        }
        for (y, label) in &axes[1].ticks {
            let [_, y] = self.place([0.0, *y]);
            writeln!(self.body, r##"<path d="M{left} {y:.1}H{right}" stroke="#e4e4e4"/>"##)?;
            self.text([left - 8.0, y + 4.5], r#" text-anchor="end""#, label)?;
        }
        writeln!(
            self.body,
            r##"<path d="M{left} {TOP}H{right}V{bottom}H{left}Z" fill="none" stroke="#888"/>"##
        )?;
        self.text([middle, 30.0], r#" text-anchor="middle" font-size="17""#, &figure.title)?;
        self.text([middle, bottom + 42.0], r#" text-anchor="middle""#, &figure.x_label)?;
        self.text([-centre, 22.0], r#" text-anchor="middle" transform="rotate(-90)""#, &figure.y_label)?;

        let mut key = left;
        for (series, colour) in figure.series.iter().zip(COLOURS.iter().cycle()) {
            let outline = self.outline(series, axes)?;
            self.stroke(&outline, colour, thickness(series))?;
            if series.label.is_empty() {
                continue;
            }
            let width = 52.0 + LETTER * series.label.width() as f64;
            if key > left && key + width > self.frame.width {
                (key, self.height) = (left, self.height + 20.0);
            }
            let y = self.height - 18.0;
            match series.joined {
                true => self.stroke(&format!("M{key} {y}h20"), colour, 2.0)?,
                false => self.stroke(&format!("M{} {y}h0", key + 12.0), colour, 6.0)?,
            }
            self.text([key + 28.0, y + 4.5], "", &series.label)?;
            key += width;
        }
        Ok(())
    }

    /// The path of a series. A point is a line of no length, with round ends.
    fn outline(&self, series: &Series, axes: &[Axis; 2]) -> Result<String, fmt::Error> {
        let mut path = String::new();
        // One dot to a pixel bounds the size of the file.
        let mut covered = HashSet::new();
        for run in series.runs(axes) {
            for (number, &point) in run.iter().enumerate() {
                let [x, y] = self.place(point);
                if series.joined && number > 0 {
                    write!(path, "L{x:.1} {y:.1}")?;
                } else if series.joined || covered.insert([x as u16, y as u16]) {
                    write!(path, "M{x:.1} {y:.1}h0")?;
                }
            }
        }
        Ok(path)
    }

    fn stroke(&mut self, path: &str, colour: &str, width: f64) -> fmt::Result {
        let ends = r#"fill="none" stroke-linecap="round" stroke-linejoin="round""#;
        writeln!(self.body, r#"<path stroke="{colour}" stroke-width="{width}" {ends} d="{path}"/>"#)
    }

    fn text(&mut self, [x, y]: [f64; 2], attributes: &str, text: &str) -> fmt::Result {
        if text.is_empty() {
            return Ok(());
        }
        let text = escaped(text);
        writeln!(self.body, r#"<text x="{x:.1}" y="{y:.1}"{attributes}>{text}</text>"#)
    }
}

/// The only way that the user's words get into a document, so markup in them stays text.
pub(super) fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn thickness(series: &Series) -> f64 {
    match series.points.len() {
        300.. if series.joined && series.label.is_empty() => 0.5,
        _ if series.joined => 1.8,
        ..300 => 6.0,
        _ => 3.0,
    }
}
