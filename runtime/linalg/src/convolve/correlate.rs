//! Correlation with a filter. The image's cotangent is a few correlations too, with parts of the flipped filter.

use super::Geometry;
use super::blocks::Blocks;
use super::memory::{self, Shared, carve, words};
use super::tiles::{Spot, Sweep, Target};
use crate::cpu::Cpu;
use crate::matmul::Simd;
use crate::real::Real;

pub(super) struct Correlation {
    geometry: Geometry,
    /// Where the filter's first element lies, and the strides of its four axes.
    filter: (usize, [isize; 4]),
    /// Where the output's first element lies, and the strides of its first three axes.
    output: (usize, [usize; 3]),
}

impl Correlation {
    pub fn forward(geometry: Geometry) -> Correlation {
        let Geometry { channels, outputs, filter: [_, columns], output: [down, across], .. } = geometry;
        let filter =
            [columns * channels * outputs, channels * outputs, outputs, 1].map(|stride| stride as isize);
        Correlation {
            geometry,
            filter: (0, filter),
            output: (0, [down * across * outputs, across * outputs, outputs]),
        }
    }

    /// The transpose of [`Correlation::forward`]. Cells of the filter that are a stride apart meet the same cells of
    /// the image, so each such set is a correlation of stride 1, and no zeros are put between the output's pixels.
    pub fn phases(forward: Geometry) -> impl Iterator<Item = Correlation> {
        let Geometry { channels, outputs, image: [height, width], stride, .. } = forward;
        let [rows, columns] = forward.filter.map(|cells| cells.min(stride));
        let [row, column, channel, _] = Correlation::forward(forward).filter.1;
        (0..rows * columns).filter_map(move |number| {
            let phase = [number / columns, number % columns];
            let cells = [0, 1].map(|axis| (forward.filter[axis] - phase[axis]).div_ceil(stride));
            // The places of the filter at which this phase's first cell is still before the image.
            let skipped = [0, 1]
                .map(|axis| forward.origin[axis].unsigned_abs().saturating_sub(phase[axis]).div_ceil(stride));
            let first = [0, 1]
                .map(|axis| (skipped[axis] * stride + phase[axis]).wrapping_add_signed(forward.origin[axis]));
            let output = [0, 1].map(|axis| forward.image[axis].saturating_sub(first[axis]).div_ceil(stride));
            let origin = [0, 1].map(|axis| skipped[axis] as isize + 1 - cells[axis] as isize);
            let last = [0, 1].map(|axis| phase[axis] + (cells[axis] - 1) * stride);
            let (images, image, back) = (forward.images, forward.output, -(stride as isize));
            (!output.contains(&0)).then(|| Correlation {
                geometry: Geometry {
                    images,
                    channels: outputs,
                    outputs: channels,
                    image,
                    filter: cells,
                    output,
                    stride: 1,
                    origin,
                },
                filter: (
                    last[0] * row as usize + last[1] * column as usize,
                    [back * row, back * column, 1, channel],
                ),
                output: (
                    (first[0] * width + first[1]) * channels,
                    [height * width, stride * width, stride].map(|n| n * channels),
                ),
            })
        })
    }

    /// The `f64`s of working memory.
    pub fn workspace(&self, lanes: usize) -> usize {
        let (blocks, taps) = (Blocks::new(self.geometry, lanes), self.geometry.taps());
        let tables = words::<[usize; 2]>(taps + skew(&blocks)) + words::<Spot>(self.geometry.outputs);
        let threads = own_words(&blocks).saturating_mul(blocks.threads().min(blocks.count()));
        words::<f64>(packed_len(&blocks) + 2 * skew(&blocks)).saturating_add(tables).saturating_add(threads)
    }

    pub fn run<V: Simd>(
        &self,
        cpu: Cpu<V>,
        images: &[V::Real],
        filter: &[V::Real],
        out: &mut [V::Real],
        mut work: &mut [f64],
    ) {
        let (blocks, taps) = (Blocks::new(self.geometry, V::LANES), self.geometry.taps());
        let skew = skew(&blocks);
        let packed = carve(&mut work, packed_len(&blocks) + 2 * skew);
        let channels =
            self.pack(&blocks, filter, &mut packed[skew..], carve(&mut work, self.geometry.outputs));
        let steps = carve::<[usize; 2]>(&mut work, taps + skew);
        blocks.taps().enumerate().for_each(|(tap, offset)| {
            steps[tap] = if blocks.planar {
                [tap * self.geometry.outputs, offset]
            } else {
                [offset, tap * 2 * V::LANES]
            };
        });
        (taps..taps + skew).for_each(|tap| steps[tap] = [tap, steps[tap - skew][1] + blocks.pixel(0, 1, 0)]);
        let (out, (first, strides)) = (Shared::new(out), self.output);
        let pair =
            [Spot { source: skew, target: 0, lanes: 1 }, Spot { source: 0, target: strides[1], lanes: 1 }];
        let (packed, steps, tasks) = (&*packed, &*steps, blocks.threads().min(blocks.count()));
        memory::for_each(cpu.threads().clamp(1, tasks), tasks, work, own_words(&blocks), &|task, mut own| {
            let (buffer, table) = (carve(&mut own, blocks.buffer_len()), carve(&mut own, blocks.pixels()));
            let (mut listed, mut pairs, mut singles) = ([0; 3], 0, 0);
            for block in blocks.share(task, tasks) {
                if block.size != listed {
                    let paired = if skew > 0 { block.size[1] & !1 } else { 0 };
                    listed = block.size;
                    pairs = self.list_pixels(&blocks, listed, (0..paired).step_by(2), table);
                    singles = self.list_pixels(&blocks, listed, paired..listed[1], &mut table[pairs..]);
                }
                blocks.fill(block, images, buffer);
                let out =
                    out.from(first + (0..3).map(|axis| block.start[axis] * strides[axis]).sum::<usize>());
                let (pixels, channels) =
                    ((&*buffer, &table[pairs..][..singles]), (&packed[skew..], channels));
                let ((a, rows), (b, vectors), stride) =
                    if blocks.planar { (channels, pixels, strides[2]) } else { (pixels, channels, 1) };
                let (terms, target) = (taps, Target::Set(out, stride));
                let sweep = Sweep { a, rows, b, vectors, steps: &steps[..taps], skew: 0, terms, target };
                // SAFETY: the sweeps write their own block's pixels, and each block is in one share.
                unsafe {
                    Sweep { a: packed, rows: &pair, vectors: &table[..pairs], steps, skew, ..sweep }
                        .run(cpu, true);
                    sweep.run(cpu, blocks.planar);
                }
            }
        });
    }

    /// Copies the filter to `[tap, output]`, or in panels of two vectors to `[panel, tap, output]`. Lists in `table`
    /// where each output, or each vector of them, starts.
    fn pack<'a, T: Real>(
        &self,
        blocks: &Blocks,
        filter: &[T],
        packed: &mut [T],
        table: &'a mut [Spot],
    ) -> &'a [Spot] {
        let (Geometry { channels, outputs, filter: [_, columns], .. }, (first, strides)) =
            (self.geometry, self.filter);
        let (width, lanes) = if blocks.planar { (outputs, 1) } else { (2 * blocks.lanes, blocks.lanes) };
        let panel = self.geometry.taps() * width;
        packed.fill(T::default());
        for (o, packed) in (0..outputs).step_by(width).zip(packed.chunks_exact_mut(panel)) {
            for (cell, packed) in packed.chunks_exact_mut(channels * width).enumerate() {
                let start = [cell / columns, cell % columns, 0, o]
                    .into_iter()
                    .zip(strides)
                    .map(|(i, stride)| i as isize * stride);
                let from = &filter[first.wrapping_add_signed(start.sum())..];
                for (channel, to) in packed.chunks_exact_mut(width).enumerate() {
                    let to = &mut to[..width.min(outputs - o)];
                    super::blocks::gather(&from[channel * strides[2] as usize..], strides[3] as usize, to);
                }
            }
        }
        for (spot, o) in table.iter_mut().zip((0..outputs).step_by(lanes)) {
            *spot = Spot { source: o / width * panel + o % width, target: o, lanes: lanes.min(outputs - o) };
        }
        &table[..outputs.div_ceil(lanes)]
    }

    /// Lists the pixels in some rows of a block of this size, or the vectors of them. Returns how many there are.
    fn list_pixels(
        &self,
        blocks: &Blocks,
        [images, _, columns]: [usize; 3],
        rows: impl Iterator<Item = usize> + Clone,
        table: &mut [Spot],
    ) -> usize {
        let (strides, step, mut len) = (self.output.1, if blocks.planar { blocks.lanes } else { 1 }, 0);
        for n in 0..images {
            for i in rows.clone() {
                for j in (0..columns).step_by(step) {
                    let target = n * strides[0] + i * strides[1] + j * strides[2];
                    table[len] = Spot { source: blocks.pixel(n, i, j), target, lanes: step.min(columns - j) };
                    len += 1;
                }
            }
        }
        len
    }
}

/// With one output channel, each vector of the image would be loaded for one multiply-add. So two rows of the output
/// share those loads, and this is how many taps the second lags behind. It is 0 where they do not.
fn skew(blocks: &Blocks) -> usize {
    let Geometry { channels, outputs, filter: [rows, columns], stride, .. } = blocks.geometry;
    if blocks.planar && outputs == 1 && rows > 2 * stride { stride * columns * channels } else { 0 }
}

fn packed_len(blocks: &Blocks) -> usize {
    let outputs = blocks.geometry.outputs;
    blocks.geometry.taps().saturating_mul(if blocks.planar {
        outputs
    } else {
        outputs.next_multiple_of(2 * blocks.lanes)
    })
}

/// The `f64`s that each thread has to itself.
fn own_words(blocks: &Blocks) -> usize {
    words::<f64>(blocks.buffer_len()).saturating_add(words::<Spot>(blocks.pixels()))
}
