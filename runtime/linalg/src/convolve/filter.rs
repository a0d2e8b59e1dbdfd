//! The filter's cotangent: for each tap and output channel, a sum over all pixels.
//!
//! The blocks are divided into groups, each with totals of its own in `f64`. A filter too large for many copies of
//! those divides its taps among threads instead. Both divisions depend on the sizes alone.

use super::Geometry;
use super::blocks::{Block, Blocks, gather};
use super::memory::{self, Shared, carve, words};
use super::tiles::{Spot, Sweep, Target};
use crate::cpu::Cpu;
use crate::matmul::Simd;
use crate::real::Real;

/// The most totals that several groups have together.
const MOST_TOTALS: usize = 128 << 10;

struct Division {
    blocks: Blocks,
    /// The elements of the filter.
    len: usize,
    groups: usize,
    /// The parts that the taps are divided into.
    parts: usize,
    /// The output channels that lie side by side in the copy of a block of the output.
    width: usize,
}

impl Division {
    fn new(geometry: Geometry, lanes: usize) -> Division {
        let (blocks, len) = (Blocks::new(geometry, lanes), geometry.taps() * geometry.outputs);
        let groups = blocks.threads().min(blocks.count()).min(MOST_TOTALS / len).max(1);
        let parts = (blocks.threads() / groups).min(geometry.taps().div_ceil(64));
        Division { blocks, len, groups, parts, width: if blocks.planar { 1 } else { 2 * lanes } }
    }

    /// The elements of the copy of a block of the output, which is `[panel, pixel, width]`.
    fn copy_len(&self) -> usize {
        self.blocks.pixels() * self.blocks.geometry.outputs.next_multiple_of(self.width)
    }

    /// The `f64`s that each thread has to itself.
    fn own_words(&self) -> usize {
        let copy = words::<f64>(self.copy_len()) + words::<[usize; 2]>(self.blocks.pixels());
        words::<f64>(self.blocks.buffer_len()).saturating_add(copy)
    }

    /// The rows of a block, as its image and its row in that, with the number of the row's first pixel in the copy.
    fn rows(&self, [images, rows, columns]: [usize; 3]) -> impl Iterator<Item = (usize, usize, usize)> {
        let pitch = if self.blocks.planar { columns.next_multiple_of(self.blocks.lanes) } else { columns };
        (0..images).flat_map(move |n| (0..rows).map(move |i| (n, i, (n * rows + i) * pitch)))
    }

    #[inline(always)]
    fn copy<V: Simd>(&self, block: Block, output: &[V::Real], copy: &mut [V::Real]) {
        let (Geometry { outputs, output: [down, across], .. }, columns) =
            (self.blocks.geometry, block.size[2]);
        let (panel, width) = (self.blocks.pixels() * self.width, 2 * V::LANES);
        for (n, i, pixel) in self.rows(block.size) {
            let first = ((block.start[0] + n) * down + block.start[1] + i) * across + block.start[2];
            let from = &output[first * outputs..][..columns * outputs];
            for (o, to) in (0..outputs).step_by(self.width).zip(copy.chunks_exact_mut(panel)) {
                if self.blocks.planar {
                    gather(&from[o..], outputs, &mut to[pixel..][..columns]);
                    continue;
                }
                for j in 0..columns {
                    let (from, to) = (&from[j * outputs + o..], &mut to[(pixel + j) * width..][..width]);
                    // Lanes past the last channel are not results, so they may take the next pixel's.
                    match from.get(..width) {
                        Some(from) => to.copy_from_slice(from),
                        None => to[..from.len()].copy_from_slice(from),
                    }
                }
            }
        }
    }

    /// Lists a step for these `columns` of each row of a block. Returns how many there are.
    fn list_steps(
        &self,
        size: [usize; 3],
        columns: impl Iterator<Item = usize> + Clone,
        table: &mut [[usize; 2]],
    ) -> usize {
        let mut len = 0;
        self.rows(size).for_each(|(n, i, pixel)| {
            for j in columns.clone() {
                let (image, output) = (self.blocks.pixel(n, i, j), (pixel + j) * self.width);
                table[len] = if self.blocks.planar { [output, image] } else { [image, output] };
                len += 1;
            }
        });
        len
    }
}

/// The `f64`s of working memory.
pub(super) fn workspace(geometry: Geometry, lanes: usize) -> usize {
    let division @ Division { len, groups, parts, .. } = Division::new(geometry, lanes);
    let shared =
        [words::<f64>(groups * len), words::<Spot>(geometry.taps()), words::<Spot>(geometry.outputs)];
    shared.into_iter().fold(division.own_words().saturating_mul(groups * parts), usize::saturating_add)
}

pub(super) fn run<V: Simd>(
    cpu: Cpu<V>,
    geometry: Geometry,
    images: &[V::Real],
    output: &[V::Real],
    out: &mut [V::Real],
    mut work: &mut [f64],
) {
    let division @ Division { blocks, len, groups, parts, width } = Division::new(geometry, V::LANES);
    let (outputs, lanes) = (geometry.outputs, if blocks.planar { 1 } else { V::LANES });
    let totals = carve::<f64>(&mut work, groups * len);
    totals.fill(0.0);
    let (taps, channels) =
        (carve::<Spot>(&mut work, geometry.taps()), carve::<Spot>(&mut work, outputs.div_ceil(lanes)));
    blocks
        .taps()
        .enumerate()
        .for_each(|(tap, source)| taps[tap] = Spot { source, target: tap * outputs, lanes: 1 });
    for (spot, o) in channels.iter_mut().zip((0..outputs).step_by(lanes)) {
        let source = o / width * blocks.pixels() * width + o % width;
        *spot = Spot { source, target: o, lanes: lanes.min(outputs - o) };
    }
    let (shared, taps, channels, tasks) = (Shared::new(totals), &*taps, &*channels, groups * parts);
    let terms = output.len() / outputs;
    memory::for_each(cpu.threads().clamp(1, tasks), tasks, work, division.own_words(), &|task, mut own| {
        let (group, part) = (task / parts, task % parts);
        let (totals, taps) =
            (shared.from(group * len), &taps[taps.len() * part / parts..taps.len() * (part + 1) / parts]);
        let (buffer, copy) = (carve(&mut own, blocks.buffer_len()), carve(&mut own, division.copy_len()));
        let table = carve(&mut own, blocks.pixels());
        // Lanes that are not results still take time if they are subnormal.
        if outputs % width != 0 {
            copy.fill(V::Real::default());
        }
        for block in blocks.share(group, groups) {
            blocks.fill(block, images, buffer);
            division.copy::<V>(block, output, copy);
            let mut sweep = |columns: std::ops::Range<usize>, step: usize, target| {
                let len = division.list_steps(block.size, columns.step_by(step), table);
                let (image, output) = ((&*buffer, taps), (&*copy, channels));
                let ((a, rows), (b, vectors)) = if blocks.planar { (output, image) } else { (image, output) };
                // SAFETY: no other task has both this group's totals and these taps.
                unsafe {
                    Sweep { a, rows, b, vectors, steps: &table[..len], skew: 0, terms, target }
                        .run(cpu, blocks.planar)
                };
            };
            let (columns, rest) = (block.size[2], block.size[2] % V::LANES);
            if blocks.planar {
                sweep(0..columns - rest, V::LANES, Target::Dot(totals, V::LANES));
                sweep(columns - rest..columns, V::LANES, Target::Dot(totals, rest));
            } else {
                sweep(0..columns, 1, Target::Add(totals));
            }
        }
    });
    let (sums, others) = totals.split_at_mut(len);
    others.chunks_exact(len).for_each(|other| sums.iter_mut().zip(other).for_each(|(sum, x)| *sum += x));
    out.iter_mut().zip(sums).for_each(|(out, sum)| *out = V::Real::narrow(*sum));
}
