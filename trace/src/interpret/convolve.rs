//! Convolutions, by their defining sums.

use gradlift_runtime::FaultKind;
use gradlift_runtime::linalg::{Convolution, Unknown};

use super::storage::collect;
use super::{Cell, Place};
use crate::graph::Scalar;

/// One problem of an operand.
struct Operand<'a, C> {
    cells: &'a [C],
    shape: [usize; 4],
    zero: &'a C,
}

impl<'a, C> Operand<'a, C> {
    /// The cell at `index`, or a zero if that is beyond an edge.
    fn at(&self, index: [isize; 4]) -> &'a C {
        let within = |at: usize, (i, extent): (isize, usize)| {
            Some(at * extent + usize::try_from(i).ok().filter(|&i| i < extent)?)
        };
        index.into_iter().zip(self.shape).try_fold(0, within).map_or(self.zero, |at| &self.cells[at])
    }
}

fn problem(shape: &[usize]) -> [usize; 4] {
    *shape.last_chunk().expect("images have four axes")
}

/// The index of the element at this position.
fn index<const N: usize>(mut position: usize, shape: [usize; N]) -> [isize; N] {
    let mut index = [0; N];
    for axis in (0..N).rev() {
        (index[axis], position) = ((position % shape[axis]) as isize, position / shape[axis]);
    }
    index
}

pub(super) fn convolve<C: Cell>(
    place: &Place<'_>,
    form: Convolution,
    args: [&[C]; 2],
) -> Result<Vec<C>, FaultKind> {
    let (elem, shape, zero) = (place.elem(), problem(place.shape()), &C::default());
    let (stride, [top, left]) = (form.stride as isize, form.padding.map(|zeros| zeros as isize));
    let cells = (0..).map(|element| {
        let [first, second] = &[0, 1].map(|k| {
            let shape = problem(&place.operand(k).shape);
            let (len, number) =
                (shape.iter().product::<usize>(), element / problem(place.shape()).iter().product::<usize>());
            Operand { cells: &args[k][number * len..][..len], shape, zero }
        });
        let own = index(element, shape);
        let summed = [
            second.shape[0],
            second.shape[1],
            second.shape[if form.unknown == Unknown::Image { 3 } else { 2 }],
        ];
        let pair = move |term: usize| match (form.unknown, own, index(term, summed)) {
            (Unknown::Output, [n, i, j, o], [r, c, k]) => {
                Some([first.at([n, i * stride + r - top, j * stride + c - left, k]), second.at([r, c, k, o])])
            }
            (Unknown::Image, [n, y, x, k], [r, c, o]) => {
                let (i, j) = (y + top - r, x + left - c);
                (i % stride == 0 && j % stride == 0)
                    .then(|| [first.at([n, i / stride, j / stride, o]), second.at([r, c, k, o])])
            }
            (Unknown::Filter, [r, c, k, o], [n, i, j]) => {
                Some([first.at([n, i * stride + r - top, j * stride + c - left, k]), second.at([n, i, j, o])])
            }
        };
        let pairs = || {
            (0..summed.iter().product())
                .filter_map(pair)
                .map(|pair| pair.map(|cell| (Scalar::from_bits(elem, cell.bits()), cell)))
        };
        let total = pairs().fold(0.0, |total, [x, y]| total + x.0.to_f64() * y.0.to_f64());
        C::made(Scalar::from_f64(elem, total), place, element, || pairs().flatten())
    });
    collect(place.count(), cells)
}
