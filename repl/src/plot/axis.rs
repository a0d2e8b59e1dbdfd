//! The range of an axis, and round numbers to mark on it.

pub struct Axis {
    low: f64,
    high: f64,
    /// Each tick's place as a fraction of the axis, and its label.
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis that holds all of `values`, which are finite, with about `ticks` ticks.
    pub fn around(values: impl Iterator<Item = f64>, ticks: usize) -> Axis {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
        let size = low.abs().max(high.abs());
        // Halves, here and below, keep a difference of huge values finite.
        let margin = match high / 2.0 - low / 2.0 {
            _ if size < 1e-300 => 1.0,
            half if half <= 1e-13 * size => 0.1 * size,
            half => 0.04 * half,
        };
        let (low, high) = ((low - margin).max(f64::MIN), (high + margin).min(f64::MAX));
        let mut axis = Axis { low, high, ticks: Vec::new() };

        let rough = (high / 2.0 - low / 2.0) / ticks.max(3) as f64 * 2.0;
        let exponent = rough.log10().floor();
        let (step, exponent) = match rough / 10f64.powf(exponent) {
            ..1.5 => (1.0, exponent),
            ..3.3 => (2.0, exponent),
            ..7.5 => (5.0, exponent),
            _ => (1.0, exponent + 1.0),
        };
        let step = step * 10f64.powf(exponent);
        let leading = low.abs().max(high.abs()).log10().floor();
        for multiple in (low / step).ceil() as i64..=(high / step).floor() as i64 {
            let value = multiple as f64 * step;
            let label = match multiple {
                _ if (-4.0..7.0).contains(&leading) => format!("{value:.*}", -exponent as usize),
                0 => "0".into(),
                _ => format!("{value:.*e}", (value.abs().log10() + 1e-9 - exponent) as usize),
            };
            axis.ticks.push((axis.fraction(value), label));
        }
        axis
    }

    /// Where `value` lies, from 0 at the low end to 1 at the high end.
    pub fn fraction(&self, value: f64) -> f64 {
        ((value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)).clamp(0.0, 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Axis;

    fn labels(low: f64, high: f64) -> Vec<String> {
        Axis::around([low, high].into_iter(), 5).ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(0.0, 1.0), ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]);
        assert_eq!(labels(1958.2, 2001.9), ["1960", "1970", "1980", "1990", "2000"]);
        assert_eq!(labels(0.0, 2e-9), ["0", "5e-10", "1.0e-9", "1.5e-9", "2.0e-9"]);
    }

    #[test]
    fn degenerate_ranges_have_a_few_ticks() {
        for (low, high) in [(0.0, 0.0), (3.0, 3.0), (f64::MIN, f64::MAX), (0.0, 5e-324), (f64::MAX, f64::MAX)]
        {
            assert!((2..=8).contains(&labels(low, high).len()), "{low} to {high}");
        }
    }
}
