//! Line drawings as SVG, for the examples that have one.

/// A line through the points with these `x` and `y`, and its name in the legend, which may be empty.
pub type Line<'a> = (&'a str, Vec<f64>, Vec<f64>);

const WIDTH: f64 = 640.0;
const MARGIN: f64 = 56.0;
const COLOURS: [&str; 3] = ["#1f6fb4", "#d9590b", "#2a8a46"];

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

/// A few round numbers between the bounds, each with its label.
fn ticks((low, high): (f64, f64)) -> impl Iterator<Item = (f64, String)> {
    let power = ((high - low) / 2.0).log10().floor();
    let step = 10f64.powf(power) * ((high - low) / 10f64.powf(power) / 10.0).ceil();
    let values = ((low / step).ceil() as i64..=(high / step).floor() as i64).map(move |k| k as f64 * step);
    values.map(move |value| (value, format!("{value:.*}", (-power).max(0.0) as usize)))
}

/// Writes `lines` to `file`. Those with no name are grey. If `to_scale`, both axes have the same unit.
pub fn draw(file: &str, title: &str, to_scale: bool, lines: &[Line]) -> std::io::Result<()> {
    let xs = range(lines.iter().flat_map(|line| line.1.iter().copied()));
    let ys = range(lines.iter().flat_map(|line| line.2.iter().copied()));
    let height = WIDTH * if to_scale { (ys.1 - ys.0) / (xs.1 - xs.0) } else { 0.5 };
    let across = |x: f64| MARGIN + WIDTH * (x - xs.0) / (xs.1 - xs.0);
    let down = |y: f64| MARGIN + height * (ys.1 - y) / (ys.1 - ys.0);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, text: &str| {
        format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}' fill='{colour}'>{text}</text>\n")
    };

    let (right, bottom) = (WIDTH + 2.0 * MARGIN, height + 2.0 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{right}' height='{bottom:.0}' font-family='sans-serif' \
         font-size='13'>\n<rect width='100%' height='100%' fill='white'/>\n"
    );
    svg += &text(MARGIN, 22.0, "start", "black", title);
    for (x, label) in ticks(xs) {
        svg += &format!("<path d='M{:.1} {MARGIN}v{height:.1}' stroke='#eee'/>", across(x));
        svg += &text(across(x), MARGIN + height + 22.0, "middle", "#555", &label);
    }
    for (y, label) in ticks(ys) {
        svg += &format!("<path d='M{MARGIN} {:.1}h{WIDTH}' stroke='#eee'/>", down(y));
        svg += &text(MARGIN - 8.0, down(y) + 4.0, "end", "#555", &label);
    }
    let mut named = 0;
    for (name, x, y) in lines {
        let (mut colour, mut width) = ("#aaa", 1.5);
        if !name.is_empty() {
            colour = COLOURS[named % COLOURS.len()];
            svg += &text(MARGIN + 200.0 * named as f64, 42.0, "start", colour, name);
            // The first is wide, so that it shows under one that follows it closely.
            width = if named == 0 && to_scale { 5.0 } else { 2.0 };
            named += 1;
        }
        let points: String =
            x.iter().zip(y).map(|(&x, &y)| format!("{:.1},{:.1} ", across(x), down(y))).collect();
        svg +=
            &format!("<polyline points='{points}' fill='none' stroke='{colour}' stroke-width='{width}'/>\n");
    }
    std::fs::write(file, svg + "</svg>\n")?;
    println!("wrote {file}");
    Ok(())
}
