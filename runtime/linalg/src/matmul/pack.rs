//! Copies of operands in the order that the tiles read them, and the memory that holds those copies.

use std::cell::Cell;
use std::mem::MaybeUninit;

use super::matrix::Matrix;
use super::simd::{Shuffles, Simd};

/// A cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([MaybeUninit<u8>; 64]);

/// The buffer for small products, which must not allocate.
pub(super) const STACK_BYTES: usize = 32 << 10;
/// The buffer that each thread keeps for large products.
pub const HEAP_BYTES: usize = 320 << 10;

thread_local!(static LENT: Cell<*mut u8> = const { Cell::new(std::ptr::null_mut()) });

/// Gives this thread's large products a buffer, so that they allocate none. A null pointer takes it back.
///
/// # Safety
/// It has [`HEAP_BYTES`], is aligned to 64, and has no other use until it is taken back.
pub unsafe fn lend(buffer: *mut u8) {
    LENT.set(buffer);
}

/// Calls `body` with an aligned buffer and its bytes: [`HEAP_BYTES`] if that is wanted and can be had, or else
/// [`STACK_BYTES`].
#[inline(never)]
pub(super) fn with_buffer(large: bool, body: &dyn Fn(*mut u8, usize)) {
    thread_local!(static KEPT: Cell<Vec<Line>> = const { Cell::new(Vec::new()) });
    if large && !LENT.get().is_null() {
        return body(LENT.get(), HEAP_BYTES);
    } else if large {
        let mut lines = KEPT.try_with(Cell::take).unwrap_or_default();
        if lines.try_reserve_exact(HEAP_BYTES / size_of::<Line>()).is_ok() {
            body(lines.as_mut_ptr().cast(), HEAP_BYTES);
            // A thread that is ending has nowhere to keep it.
            return KEPT.try_with(|kept| kept.set(lines)).unwrap_or(());
        }
    }
    let mut lines = MaybeUninit::<[Line; STACK_BYTES / size_of::<Line>()]>::uninit();
    body(lines.as_mut_ptr().cast(), STACK_BYTES);
}

/// Copies `rows` by `columns` elements to `to`, whose rows are contiguous. Fewer columns than lanes are padded
/// with zeros to one vector. Both matrices must be valid for that.
pub(crate) unsafe fn copy<V: Simd>(from: Matrix<V::Real>, to: Matrix<V::Real>, rows: usize, columns: usize) {
    let (lanes, side) = (V::LANES, V::Half::LANES);
    // SAFETY: the caller's promise. A vector or square that would pass the end is moved back to end there.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let to = Matrix { column: 1, ..to };
                if from.column == 1 && columns < lanes {
                    for i in 0..rows {
                        V::load_first(from.at(i, 0), columns).store(to.at(i, 0));
                    }
                } else if from.column == 1 {
                    let last = columns - lanes;
                    let (second, third) = (last.min(lanes), last.min(2 * lanes));
                    for i in 0..rows {
                        let (from, to) = (from.at(i, 0), to.at(i, 0));
                        for j in [0, second, third] {
                            V::load(from.add(j)).store(to.add(j));
                        }
                        let mut j = third;
                        while j < last {
                            j = last.min(j + lanes);
                            V::load(from.add(j)).store(to.add(j));
                        }
                    }
                } else if from.row == 1 && rows >= side && columns >= lanes {
                    for j in (0..columns).step_by(side) {
                        for i in (0..rows).step_by(side) {
                            let (i, j) = (i.min(rows - side), j.min(columns - side));
                            V::Half::transpose(Matrix { row: 1, ..from }.from(i, j), to.from(i, j));
                        }
                    }
                } else {
                    for i in 0..rows {
                        V::zero().store(to.at(i, 0));
                        to.from(i, 0).receive(1, columns, false, |_, j| from.at(i, j).read());
                    }
                }
            },
        )
    }
}
