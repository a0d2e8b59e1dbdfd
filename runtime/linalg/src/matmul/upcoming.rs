//! Fetches the operands of a later block into the second-level cache, a few lines at a time.
//!
//! Packing a block from further away waits for memory and computes nothing. Spread among the multiply-adds of the block
//! before, the same loads are nearly free.

use super::matrix::Matrix;
use super::simd::Simd;

/// The bytes of a cache line.
pub(super) const LINE: usize = 64;
/// More requests at once would hold up the loads of the arithmetic.
const MOST_LINES: usize = 4;

/// The cache lines of a block that have not been asked for yet. It is a number of runs of neighbouring elements.
#[derive(Clone, Copy)]
pub(super) struct Upcoming {
    run: *const u8,
    /// The bytes of this run that have been asked for.
    done: usize,
    /// The bytes of a run.
    bytes: usize,
    stride: isize,
    runs: usize,
    /// The lines of one step.
    pace: usize,
}

impl Upcoming {
    pub const NOTHING: Upcoming =
        Upcoming { run: std::ptr::null(), done: 0, bytes: 0, stride: 0, runs: 0, pace: 0 };

    /// A block that is to be fetched within so many steps. Nothing is, unless its rows or its columns are contiguous.
    pub fn new<T>(block: Matrix<T>, [rows, columns]: [usize; 2], steps: usize) -> Upcoming {
        let (runs, length, stride) = match (block.row, block.column) {
            (stride, 1) => (rows, columns, stride),
            (1, stride) => (columns, rows, stride),
            _ => return Upcoming::NOTHING,
        };
        let bytes = length * size_of::<T>();
        let pace = (runs * (bytes / LINE + 1)).div_ceil(steps.max(1)).min(MOST_LINES);
        Upcoming {
            run: block.first.cast(),
            done: 0,
            bytes,
            stride: stride * size_of::<T>() as isize,
            runs,
            pace,
        }
    }

    /// Asks for the next few lines.
    #[inline(always)]
    pub fn step<V: Simd>(&mut self) {
        for _ in 0..self.pace {
            if self.runs == 0 {
                break;
            }
            V::prefetch_far(self.run.wrapping_add(self.done));
            self.done += LINE;
            if self.done > self.bytes {
                (self.run, self.done, self.runs) = (self.run.wrapping_offset(self.stride), 0, self.runs - 1);
            }
        }
    }
}
