//! Pictures of curves and points: one [`Figure`], drawn in the `terminal` or as `svg` on the same `axis`.
//! A [`Spy`] shows where a matrix has entries, and a [`Sheet`] how chains moved.

mod axis;
mod sheet;
mod spy;
mod svg;
mod terminal;

use axis::Axis;
pub use sheet::Sheet;
pub use spy::Spy;

/// Several series on shared axes.
pub struct Figure {
    pub series: Vec<Series>,
    pub title: String,
    pub x_label: String,
    pub y_label: String,
}

/// A curve, or a cloud of points. Points that are not finite are left out, and break a curve.
pub struct Series {
    pub label: String,
    pub points: Vec<[f64; 2]>,
    pub joined: bool,
}

impl Series {
    /// The runs of finite points, with each coordinate as a fraction of its axis.
    fn runs(&self, [x, y]: &[Axis; 2]) -> impl Iterator<Item = Vec<[f64; 2]>> {
        let runs = self.points.split(|point| !is_finite(point)).filter(|run| !run.is_empty());
        runs.map(|run| run.iter().map(|point| [x.fraction(point[0]), y.fraction(point[1])]).collect())
    }
}

fn is_finite(point: &[f64; 2]) -> bool {
    point.iter().all(|coordinate| coordinate.is_finite())
}

impl Figure {
    fn finite_points(&self) -> impl Iterator<Item = &[f64; 2]> {
        self.series.iter().flat_map(|series| &series.points).filter(|point| is_finite(point))
    }

    /// Whether there is nothing to draw.
    pub fn is_blank(&self) -> bool {
        self.finite_points().next().is_none()
    }

    /// The two axes, with about so many ticks each.
    fn axes(&self, ticks: [usize; 2]) -> [Axis; 2] {
        [0, 1].map(|axis| Axis::around(self.finite_points().map(|point| point[axis]), ticks[axis]))
    }
}
