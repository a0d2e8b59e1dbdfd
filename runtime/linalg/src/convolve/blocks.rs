//! The blocks that an output is divided into, and the buffer for the part of the image that one of them reads.
//!
//! With many output channels, a vector is some of a pixel's channels, and the buffer is *interleaved*, as the image
//! is. With few, a vector is some of a row's pixels, and the buffer is *planar*: a row has a run of its own for each
//! channel and for each column of a stride. Either way it leaves out the cells that a long stride passes over.

use std::ops::Range;

use super::Geometry;
use crate::real::Real;

/// About how many elements of the image and the output a block has, so that both stay in the second cache.
const BLOCK_ELEMENTS: usize = 16 << 10;
/// The fewest pixels of a block, to repay reading the whole filter.
const FEWEST_PIXELS: usize = 256;
/// The most columns of a block, so that the rows under the filter stay in the first cache.
const MOST_COLUMNS: usize = 512;
/// The least work worth a thread, in vector multiply-adds: about 50 µs.
const WORK_PER_THREAD: usize = 300_000;
/// The most threads. Each has its own buffer in the workspace.
const MOST_THREADS: usize = 16;

/// Some images, rows and columns of the output.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub start: [usize; 3],
    pub size: [usize; 3],
}

#[derive(Clone, Copy)]
pub(super) struct Blocks {
    pub geometry: Geometry,
    pub lanes: usize,
    pub planar: bool,
    /// The size of a whole block.
    pub size: [usize; 3],
    /// How many blocks there are along each axis.
    counts: [usize; 3],
    /// The stride within the buffer.
    stride: [usize; 2],
    /// The rows that the buffer has for each image.
    height: usize,
    /// The elements of one planar run.
    run: usize,
    /// The elements of a row of the buffer.
    row: usize,
}

/// The elements of `0..len` that `first + i * step` reaches for `i` below `count`, as a range of `i`.
fn inside(first: isize, step: usize, count: usize, len: usize) -> Range<usize> {
    let steps_to = |bound: isize| ((bound - first).max(0) as usize).div_ceil(step).min(count);
    steps_to(0)..steps_to(len as isize)
}

impl Blocks {
    /// No size is zero.
    pub fn new(geometry: Geometry, lanes: usize) -> Blocks {
        let Geometry { images, channels, outputs, filter, output: [down, across], .. } = geometry;
        // It is the layout that fills more of the lanes.
        let planar = outputs < lanes && across * lanes > outputs * across.next_multiple_of(lanes);
        let stride = filter.map(|cells| cells.min(geometry.stride));
        let pixels = (BLOCK_ELEMENTS / (channels * stride[0] * stride[1] + outputs)).max(FEWEST_PIXELS);
        let even = |extent: usize, most: usize| extent.div_ceil(extent.div_ceil(most.max(1)));
        let widest = pixels.min(MOST_COLUMNS.max(pixels / down));
        let columns = even(across, widest).next_multiple_of(lanes).min(across);
        let size = [even(images, pixels / (down * across)), even(down, pixels / columns), columns];
        let run = (columns.next_multiple_of(lanes) + (filter[1] - 1) / stride[1]).next_multiple_of(lanes);
        let row = channels * if planar { stride[1] * run } else { (columns - 1) * stride[1] + filter[1] };
        let counts = [images.div_ceil(size[0]), down.div_ceil(size[1]), across.div_ceil(size[2])];
        Blocks {
            geometry,
            lanes,
            planar,
            size,
            counts,
            stride,
            height: (size[1] - 1) * stride[0] + filter[0],
            run,
            row,
        }
    }

    pub fn count(&self) -> usize {
        self.counts.iter().product()
    }

    /// The pixels of a whole block, with each row filled up to whole vectors.
    pub fn pixels(&self) -> usize {
        self.size[0] * self.size[1] * self.size[2].next_multiple_of(self.lanes)
    }

    /// The number of threads that the work would repay. It depends on the sizes alone.
    pub fn threads(&self) -> usize {
        let Geometry { images, outputs, output: [down, across], .. } = self.geometry;
        let work = (images * down * across * outputs).saturating_mul(self.geometry.taps()) / self.lanes;
        (work / WORK_PER_THREAD).clamp(1, MOST_THREADS)
    }

    /// One of `parts` equal shares of the blocks.
    pub fn share(&self, part: usize, parts: usize) -> impl Iterator<Item = Block> {
        let Geometry { images, output: [down, across], .. } = self.geometry;
        (self.count() * part / parts..self.count() * (part + 1) / parts).map(move |number| {
            let [_, rows, columns] = self.counts;
            let index = [number / columns / rows, number / columns % rows, number % columns];
            let start = [0, 1, 2].map(|axis| index[axis] * self.size[axis]);
            Block {
                start,
                size: [0, 1, 2].map(|axis| self.size[axis].min([images, down, across][axis] - start[axis])),
            }
        })
    }

    pub fn buffer_len(&self) -> usize {
        (self.size[0] * self.height).saturating_mul(self.row)
    }

    /// Where the first tap of a block's pixel lies in the buffer.
    #[inline(always)]
    pub fn pixel(&self, image: usize, row: usize, column: usize) -> usize {
        let step = if self.planar { 1 } else { self.stride[1] * self.geometry.channels };
        (image * self.height + row * self.stride[0]) * self.row + column * step
    }

    /// How far each tap lies from the first, in the order of the filter.
    pub fn taps(&self) -> impl Iterator<Item = usize> {
        let Geometry { channels, filter: [rows, columns], .. } = self.geometry;
        (0..rows * columns).flat_map(move |cell| {
            let (row, column, phases) = (cell / columns, cell % columns, self.stride[1]);
            let (first, step) = match self.planar {
                true => (column % phases * self.run + column / phases, phases * self.run),
                false => (column * channels, 1),
            };
            (0..channels).map(move |channel| row * self.row + first + channel * step)
        })
    }

    /// Copies what the block reads of the `images` to the buffer.
    pub fn fill<T: Real>(&self, block: Block, images: &[T], buffer: &mut [T]) {
        let Geometry { channels, image: [height, width], filter, stride, origin, .. } = self.geometry;
        let [top, left] = [0, 1].map(|axis| origin[axis] + (block.start[axis + 1] * stride) as isize);
        let (buffer, len) = (&mut buffer[..block.size[0] * self.height * self.row], width * channels);
        buffer.fill(T::default());
        let columns = inside(left, 1, self.row / channels, width);
        for (image, rows) in buffer.chunks_exact_mut(self.height * self.row).enumerate() {
            let image = &images[(block.start[0] + image) * height * len..][..height * len];
            for (q, to) in rows.chunks_exact_mut(self.row).enumerate() {
                let offset = if stride <= filter[0] { q } else { q / filter[0] * stride + q % filter[0] };
                let Some(y) = offset.checked_add_signed(top).filter(|&y| y < height) else { continue };
                let from = &image[y * len..][..len];
                if self.planar && channels * stride > 1 {
                    self.fill_planes(from, left, to);
                } else if stride <= filter[1] {
                    copy_pixels(from, left, columns.clone(), channels, to);
                } else {
                    for (j, to) in to.chunks_exact_mut(filter[1] * channels).enumerate() {
                        let left = left + (j * stride) as isize;
                        copy_pixels(from, left, inside(left, 1, filter[1], width), channels, to);
                    }
                }
            }
        }
    }

    fn fill_planes<T: Real>(&self, from: &[T], left: isize, to: &mut [T]) {
        let Geometry { channels, image: [_, width], stride, .. } = self.geometry;
        for phase in 0..self.stride[1] {
            let columns = inside(left + phase as isize, stride, self.run, width);
            let Some(first) = columns.clone().next().map(|u| (phase + u * stride).wrapping_add_signed(left))
            else {
                continue;
            };
            for channel in 0..channels {
                let run = &mut to[(channel * self.stride[1] + phase) * self.run..][columns.clone()];
                gather(&from[first * channels + channel..], stride * channels, run);
            }
        }
    }
}

/// Copies these `columns` of a row whose first is the column `left` of `from`.
fn copy_pixels<T: Real>(from: &[T], left: isize, columns: Range<usize>, channels: usize, to: &mut [T]) {
    if !columns.is_empty() {
        let from = &from[columns.start.wrapping_add_signed(left) * channels..][..columns.len() * channels];
        to[columns.start * channels..][..from.len()].copy_from_slice(from);
    }
}

/// Fills `to` with every `step`th element of `from`.
pub(super) fn gather<T: Real>(from: &[T], step: usize, to: &mut [T]) {
    match step {
        1 => to.copy_from_slice(&from[..to.len()]),
        _ => to.iter_mut().enumerate().for_each(|(i, x)| *x = from[i * step]),
    }
}
