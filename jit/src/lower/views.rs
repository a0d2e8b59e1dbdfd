//! Arithmetic on strides.

use gradlift_trace::graph::{Shape, Span};
use smallvec::SmallVec;

use super::flow::View;
use crate::loops::{Strides, dense_strides};

/// Some axes of a shape, from the outermost loop to the innermost.
pub type Order = SmallVec<[usize; 4]>;

/// The extents of these axes.
pub fn extents(shape: &[usize], order: &[usize]) -> Shape {
    order.iter().map(|&axis| shape[axis]).collect()
}

/// The strides, for each axis of `shape`, of a dense array whose axes are `order`.
pub fn strides_in(shape: &[usize], order: &[usize]) -> Strides {
    let mut strides = Strides::from_elem(0, shape.len());
    order
        .iter()
        .zip(dense_strides(&extents(shape, order)))
        .for_each(|(&axis, stride)| strides[axis] = stride);
    strides
}

impl View {
    /// Whether consecutive elements, in row-major order, are neighbours in the source.
    pub fn is_dense(&self, shape: &[usize]) -> bool {
        let dense = dense_strides(shape);
        (0..shape.len()).all(|axis| shape[axis] == 1 || self.strides[axis] == dense[axis])
    }

    /// The axes that move the view, from the longest stride to the shortest.
    pub fn layout(&self, shape: &[usize]) -> Order {
        let mut order: Order =
            (0..shape.len()).filter(|&axis| shape[axis] > 1 && self.strides[axis] != 0).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis].unsigned_abs()));
        order
    }

    pub fn window(&self, window: &[Span]) -> View {
        let mut view = self.clone();
        for (stride, span) in view.strides.iter_mut().zip(window) {
            view.offset += *stride * span.start as isize;
            // A step that overflows belongs to an axis of one element, whose stride is never used.
            *stride = stride.checked_mul(span.step).unwrap_or(0);
        }
        view
    }

    /// The view in another shape with as many elements, if strides can express that.
    pub fn reshape(&self, old: &[usize], new: &[usize]) -> Option<View> {
        let mut strides = Strides::from_elem(0, new.len());
        let mut sources = old.iter().zip(&self.strides).rev().filter(|(extent, _)| **extent > 1);
        // What remains of the run of old axes that the next new axis divides: its extent and its stride.
        let (mut left, mut stride) = (1, 0);
        for axis in (0..new.len()).rev().filter(|&axis| new[axis] > 1) {
            while left % new[axis] != 0 {
                let (&extent, &next) = sources.next()?;
                if left == 1 {
                    stride = next;
                } else if next != stride * left as isize {
                    return None;
                }
                left *= extent;
            }
            strides[axis] = stride;
            left /= new[axis];
            stride *= new[axis] as isize;
        }
        Some(View { strides, ..*self })
    }
}
