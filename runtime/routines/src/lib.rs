//! The large products and factorisations that kernels exported by gradlift call, without the compiler.
//!
//! A C program links the static library, and a Rust one depends on this crate. Neither calls it: an exported object does,
//! by symbols that carry the version, so that an object and a library of different releases do not link.

use gradlift_linalg::{Product, entry_point, product_kernel};
use gradlift_math::{Isa, symbol};

/// Computes a product. `isa` is the position of the caller's instruction set in [`Isa::ALL`].
///
/// # Safety
/// As for a [`gradlift_linalg::ProductKernel`] in that slot.
#[doc(hidden)]
#[unsafe(export_name = symbol!("product"))]
pub unsafe extern "C" fn product(call: &Product, isa: usize, slot: usize) {
    // SAFETY: the caller's promises.
    unsafe { product_kernel(Isa::ALL[isa], slot)(call) }
}

/// Runs a routine that has a descriptor.
///
/// # Safety
/// As for the [`entry_point`].
#[doc(hidden)]
#[unsafe(export_name = symbol!("routine"))]
pub unsafe extern "C" fn routine(record: *const usize, isa: usize) {
    // SAFETY: the caller's promises.
    unsafe { entry_point(Isa::ALL[isa])(record) }
}

/// The one math function whose method has loops, and so cannot be written into an object.
#[doc(hidden)]
#[unsafe(export_name = symbol!("polygamma"))]
pub extern "C" fn polygamma(n: f64, x: f64) -> f64 {
    gradlift_math::External::Polygamma.eval(n, x)
}

/// Gives the calling thread's large products a part of the kernel's scratch memory, or takes it back.
///
/// # Safety
/// As for [`gradlift_linalg::lend`].
#[doc(hidden)]
#[unsafe(export_name = symbol!("lend"))]
pub unsafe extern "C" fn lend(buffer: *mut u8) {
    // SAFETY: the caller's promises.
    unsafe { gradlift_linalg::lend(buffer) }
}
