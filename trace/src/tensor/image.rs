//! Convolution and pooling of images laid out as `[batch, height, width, channels]`.

use gradlift_runtime::linalg::{Convolution, Linalg, Unknown};
use gradlift_runtime::{DType, Result};

use super::linalg::{bilinear, routine};
use super::operand::{Domain, check_same_precision};
use super::{Tensor, concat};
use crate::graph::Span;
use crate::record::{check_size, compose, refuse};

/// Each row and each column of a filter of integers becomes a node.
const MAX_FILTER_SIDE: usize = 1 << 20;
/// The longest side of an image that a [`Convolution`] can describe, with room for padding.
const MAX_IMAGE_SIDE: usize = 1 << 31;

/// What a convolution does at the edges of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Padding {
    /// The filter stays inside the image.
    Valid,
    /// Zeros are added so that a stride of 1 keeps the image's size. An odd cell goes last.
    Same,
}

impl Padding {
    /// The zeros before and after an axis, and the number of places that the filter then takes.
    fn along(self, extent: usize, filter: usize, stride: usize) -> ([usize; 2], usize) {
        match self {
            Padding::Valid => ([0, 0], (extent + 1).saturating_sub(filter).div_ceil(stride)),
            Padding::Same => {
                let places = extent.div_ceil(stride);
                let total = (places.saturating_sub(1) * stride + filter).saturating_sub(extent);
                ([total / 2, total - total / 2], places)
            }
        }
    }
}

/// Images, as `[batch, height, width, channels]`.
impl Tensor {
    /// The correlation with `filters`, which are `[height, width, channels in, channels out]` and not flipped.
    #[track_caller]
    pub fn conv2d(self, filters: Tensor, stride: usize, padding: Padding) -> Tensor {
        compose(|| {
            let (x, w) = (self.checked("conv2d", Domain::Numbers)?, filters.ty()?);
            check_same_precision("convolve", &x, &w)?;
            let (&[n, height, width, channels], &[rows @ (1..), columns @ (1..), inputs, outputs]) =
                (&x.shape[..], &w.shape[..])
            else {
                refuse!(
                    Shape,
                    "conv2d takes NHWC images and HWIO filters of at least one cell, not {x} and {w}"
                );
            };
            if channels != inputs {
                refuse!(
                    Shape,
                    "cannot convolve {x} with {w}: the channel counts {channels} and {inputs} differ"
                );
            }
            if stride == 0 {
                refuse!(Shape, "the stride of conv2d cannot be 0");
            }
            if rows.max(columns) > MAX_FILTER_SIDE {
                refuse!(Limit, "the filters {w} are too large: a side has at most {MAX_FILTER_SIDE} cells");
            }
            let (vertical, down) = padding.along(height, rows, stride);
            let (horizontal, across) = padding.along(width, columns, stride);
            // The routine is for floats, and a filter of one cell is a plain product.
            if x.dtype != DType::I64 && rows * columns > 1 && height.max(width) <= MAX_IMAGE_SIDE {
                check_size(&[n, down, across, outputs], 1)?;
                let kind = Linalg::Convolve(Convolution {
                    unknown: Unknown::Output,
                    // No longer stride finds a second place either.
                    stride: stride.min(height.max(width).max(1)) as u32,
                    padding: [vertical[0] as u32, horizontal[0] as u32],
                    extents: [down as u32, across as u32],
                });
                return Ok(bilinear(self, filters, |image, filters| routine(kind, [image, filters])));
            }
            let padded = self.pad([[0, 0], vertical, horizontal, [0, 0]]);

            // The patches are cut along one axis and then the other, which takes `rows + columns` slices.
            let shifts = |image: Tensor, axis: usize, count: usize, shape: [usize; 4]| {
                let step = if shape[axis] > 1 { stride as isize } else { 1 };
                let shifted = |offset| {
                    let start = if shape[axis] > 0 { offset } else { 0 };
                    image.partwise(|b, x| b.slice(x, &Span::along(4, axis, Span { start, step }), &shape))
                };
                concat((0..count).map(shifted).collect::<Vec<_>>(), 3)
            };
            let strips = shifts(padded, 2, columns, [n, padded.dim(1), across, channels]);
            let patches = shifts(strips, 1, rows, [n, down, across, columns * channels]);
            Ok(patches.matmul(filters.reshaped(&[rows * columns * inputs, outputs])))
        })
    }

    /// The maximum of each `size` by `size` window. Windows do not overlap, and cells left over are dropped.
    #[track_caller]
    pub fn max_pool(self, size: usize) -> Tensor {
        compose(|| Ok(self.windows(size)?.max_axis([2, 4])))
    }

    /// The mean of each window of [`max_pool`](Tensor::max_pool).
    #[track_caller]
    pub fn avg_pool(self, size: usize) -> Tensor {
        compose(|| Ok(self.windows(size)?.mean_axis([2, 4])))
    }

    fn windows(self, size: usize) -> Result<Tensor> {
        let ty = self.ty()?;
        let (&[n, height, width, channels], 1..) = (&ty.shape[..], size) else {
            refuse!(Shape, "pooling takes NHWC images and a size of at least 1, not {ty} and {size}");
        };
        let (down, across) = (height / size, width / size);
        Ok(self.at((.., ..down * size, ..across * size)).reshape([n, down, size, across, size, channels]))
    }
}
