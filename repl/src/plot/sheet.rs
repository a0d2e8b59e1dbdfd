//! The traces and histograms of draws, in a row for each number.

use gradlift::stats::Draws;
use unicode_width::UnicodeWidthStr;

use super::svg::{Frame, document};
use super::{Figure, Series};
use crate::diagnostic::{Diagnostic, Result};
use crate::display::printable;

/// How many rows a sheet has if none are named, and how many it may have.
const USUAL_ROWS: usize = 6;
const MOST_ROWS: usize = 24;
/// A longer trace is thinned.
const MOST_POINTS: usize = 2000;
const BINS: usize = 30;
const PANEL: Frame = Frame { width: 480.0, bottom: 180.0, ticks: [5, 3] };
const PANEL_HEIGHT: f64 = 230.0;

pub struct Sheet {
    title: String,
    rows: Vec<[Figure; 2]>,
}

impl Sheet {
    /// With no `names`, it has the first numbers that vary, scalars before elements.
    pub fn new(draws: &Draws, names: Vec<&str>, title: &str) -> Result<Sheet> {
        let all = draws.summary();
        let mut chosen = if names.is_empty() {
            let mut varying = Vec::from_iter(all.rows().iter().filter(|row| row.sd != 0.0).cloned());
            varying.sort_by_key(|row| row.name.contains('['));
            varying.into_iter().take(USUAL_ROWS).collect()
        } else {
            all.select(names)?.rows().to_vec()
        };
        if chosen.len() > MOST_ROWS {
            return Err(Diagnostic::new(format!(
                "cannot plot {} traces at once, only {MOST_ROWS}",
                chosen.len()
            ))
            .help(format!("name single elements, as in \"{}\"", chosen.swap_remove(MOST_ROWS).name)));
        }
        let mut rows = Vec::new();
        for row in chosen {
            let quantity = row.name.split('[').next().unwrap_or_default();
            let elements = all.select([quantity])?;
            let element = elements.rows().iter().position(|other| other.name == row.name).unwrap_or(0);
            let values =
                Vec::from_iter(draws.get(quantity)?.iter().skip(element).step_by(elements.rows().len()));
            rows.push([traces(&row.name, &values, draws.chains()), histogram(&row.name, &values)]);
        }
        rows.retain(|[trace, _]| !trace.is_blank());
        if rows.is_empty() {
            return Err(Diagnostic::new("there is no finite point to plot"));
        }
        Ok(Sheet { title: title.into(), rows })
    }

    pub fn to_svg(&self) -> String {
        let mut body = String::new();
        for (row, figures) in self.rows.iter().enumerate() {
            for (column, figure) in figures.iter().enumerate() {
                let (x, y) = (column as f64 * PANEL.width, 16.0 + row as f64 * PANEL_HEIGHT);
                body += &format!("<g transform=\"translate({x} {y})\">\n{}</g>\n", figure.drawing(PANEL).0);
            }
        }
        let title = super::svg::escaped(&self.title);
        body += &format!(
            "<text x=\"{}\" y=\"22\" text-anchor=\"middle\" font-size=\"17\">{title}</text>\n",
            PANEL.width
        );
        document(2.0 * PANEL.width, 16.0 + self.rows.len() as f64 * PANEL_HEIGHT, &body)
    }

    pub fn to_text(&self, width: usize, colour: bool) -> String {
        const HEIGHT: usize = 6;
        let (half, mut text) = (width / 2, printable(&self.title) + "\n");
        for [trace, histogram] in &self.rows {
            // Colours take no room, so the plain lines give the padding.
            let [left, plain, right] = [(trace, colour), (trace, false), (histogram, colour)]
                .map(|(figure, colour)| figure.to_text(half, HEIGHT, colour));
            for ((left, plain), right) in left.lines().zip(plain.lines()).zip(right.lines()) {
                text += format!("{left}{}{right}", " ".repeat(half.saturating_sub(plain.width()))).trim_end();
                text.push('\n');
            }
        }
        text.trim_start_matches('\n').into()
    }
}

fn panel(title: String, series: impl IntoIterator<Item = Vec<[f64; 2]>>) -> Figure {
    let series =
        series.into_iter().map(|points| Series { label: String::new(), points, joined: true }).collect();
    Figure { series, title, x_label: String::new(), y_label: String::new() }
}

fn traces(name: &str, values: &[f64], chains: usize) -> Figure {
    let length = values.len() / chains;
    let trace = |chain: &[f64]| {
        chain
            .iter()
            .enumerate()
            .step_by(length.div_ceil(MOST_POINTS))
            .map(|(draw, &value)| [draw as f64, value])
            .collect()
    };
    panel(format!("{name}, by chain"), values.chunks(length).map(trace))
}

/// The outline of the bars, as a density. Whole numbers get bins of whole widths, so that no bar holds more of them
/// than its neighbour.
fn histogram(name: &str, values: &[f64]) -> Figure {
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let (low, high) = (finite().fold(f64::MAX, f64::min), finite().fold(f64::MIN, f64::max));
    let (mut start, mut width) = (low, high / BINS as f64 - low / BINS as f64);
    if width == 0.0 || finite().all(|value| value.fract() == 0.0) {
        (start, width) = (low - 0.5, width.floor() + 1.0);
    }
    let mut bars = [0.0; BINS];
    for value in finite() {
        bars[(((value - start) / width) as usize).min(BINS - 1)] += 1.0 / (width * values.len() as f64);
    }
    let used = bars.iter().rposition(|&bar| bar > 0.0).map_or(0, |last| last + 1);
    let edge = |bin: usize| start + bin as f64 * width;
    let outline = bars[..used].iter().enumerate().flat_map(|(bin, &bar)| {
        [[edge(bin), 0.0], [edge(bin), bar], [edge(bin + 1), bar], [edge(bin + 1), 0.0]]
    });
    panel(format!("{name}, histogram"), [outline.collect()])
}
