//! Convolutions of images `[batch, height, width, channels]`, and their two transposes.
//!
//! No patches are stored. A block of the image is copied once, with its padding, to a buffer that stays in the cache
//! (`blocks`), and register tiles read the buffer through a table of offsets (`tiles`). `correlate` gives the output
//! and the image's cotangent that way, and `filter` the filter's.

mod blocks;
mod correlate;
mod filter;
mod memory;
#[cfg(test)]
mod tests;
mod tiles;

use crate::call::Operands;
use crate::cpu::Cpu;
use crate::matmul::{Simd, fills};
use correlate::Correlation;

/// Which tensor a [`Convolution`] gives, of the three in
/// `Σ output[n, i, j, o] image[n, i stride + r - top, j stride + c - left, k] filter[r, c, k, o]`.
/// It is the gradient of that sum. Cells beyond the edges of an operand are zeros, and are multiplied as such.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    /// `(image, filter)`: the correlation itself.
    Output,
    /// `(output, filter)`
    Image,
    /// `(image, output)`
    Filter,
}

/// The parameters of [`Linalg::Convolve`](crate::Linalg::Convolve). They are narrow because every node of a graph
/// has room for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// What it gives.
    pub unknown: Unknown,
    /// The distance between the filter's places, which is positive.
    pub stride: u32,
    /// The zeros above the image and to its left.
    pub padding: [u32; 2],
    /// The height and the width of the result.
    pub extents: [u32; 2],
}

/// The sizes of a correlation.
#[derive(Clone, Copy, Debug)]
struct Geometry {
    images: usize,
    channels: usize,
    outputs: usize,
    image: [usize; 2],
    filter: [usize; 2],
    output: [usize; 2],
    stride: usize,
    /// Where in the image the filter's first cell lies at its first place.
    origin: [isize; 2],
}

impl Geometry {
    /// The terms of one element of the output.
    fn taps(&self) -> usize {
        self.filter[0] * self.filter[1] * self.channels
    }
}

impl Convolution {
    /// See [`Linalg::result`](crate::Linalg::result).
    pub(crate) fn result(self, first: &[usize], second: &[usize]) -> Option<Vec<usize>> {
        let (&[n, _, _, channels], &[leading, _, k, o]) = (first, second) else { return None };
        let [height, width] = self.extents.map(|extent| extent as usize);
        let (fits, shape) = match self.unknown {
            Unknown::Output => (channels == k, [n, height, width, o]),
            Unknown::Image => (channels == o, [n, height, width, k]),
            Unknown::Filter => (n == leading, [height, width, channels, o]),
        };
        (fits && self.stride > 0).then(|| shape.into())
    }

    fn geometry(self, first: &[usize], second: &[usize]) -> Geometry {
        let own = self.extents.map(|extent| extent as usize);
        let (plane, cells) = (|shape: &[usize]| [shape[1], shape[2]], [second[0], second[1]]);
        let (channels, image, filter, output) = match self.unknown {
            Unknown::Output => (first[3], plane(first), cells, own),
            Unknown::Image => (second[2], own, cells, plane(first)),
            Unknown::Filter => (first[3], plane(first), own, plane(second)),
        };
        let (stride, origin) = (self.stride as usize, self.padding.map(|zeros| -(zeros as isize)));
        Geometry { images: first[0], channels, outputs: second[3], image, filter, output, stride, origin }
    }

    /// The `f64`s of working memory, at any precision and width of vectors.
    pub(crate) fn workspace(self, first: &[usize], second: &[usize]) -> usize {
        if first.contains(&0) || second.contains(&0) || self.extents.contains(&0) {
            return 0;
        }
        let geometry = self.geometry(first, second);
        let with_lanes = |lanes| match self.unknown {
            Unknown::Output => Correlation::forward(geometry).workspace(lanes),
            Unknown::Image => {
                Correlation::phases(geometry).map(|phase| phase.workspace(lanes)).max().unwrap_or(0)
            }
            Unknown::Filter => filter::workspace(geometry, lanes),
        };
        [2, 4, 8, 16].map(with_lanes).into_iter().fold(0, usize::max)
    }

    /// Computes one problem, whose result is not empty.
    pub(crate) fn evaluate<V: Simd>(
        self,
        cpu: Cpu<V>,
        args: Operands<'_, V::Real>,
        out: &mut [V::Real],
        work: &mut [f64],
    ) {
        let (geometry, first, second) =
            (self.geometry(&args.shape(0), &args.shape(1)), args.elements(0), args.elements(1));
        if first.is_empty() || second.is_empty() {
            return out.fill(V::Real::default());
        }
        // The lanes hold the result's channels, or if those are few, the pixels of a row.
        let channels = if self.unknown == Unknown::Image { geometry.channels } else { geometry.outputs };
        match fills::<V>(if channels < V::Half::LANES { geometry.output[1] } else { channels }) {
            true => self.run(cpu, geometry, [first, second], out, work),
            false => self.run(cpu.halved(), geometry, [first, second], out, work),
        }
    }

    fn run<V: Simd>(
        self,
        cpu: Cpu<V>,
        geometry: Geometry,
        [first, second]: [&[V::Real]; 2],
        out: &mut [V::Real],
        work: &mut [f64],
    ) {
        match self.unknown {
            Unknown::Output => Correlation::forward(geometry).run(cpu, first, second, out, work),
            Unknown::Image => {
                // Some cells lie between the filter's places.
                if geometry.filter.iter().any(|&cells| cells < geometry.stride) {
                    out.fill(V::Real::default());
                }
                Correlation::phases(geometry).for_each(|phase| phase.run(cpu, first, second, out, work));
            }
            Unknown::Filter => filter::run(cpu, geometry, first, second, out, work),
        }
    }
}
