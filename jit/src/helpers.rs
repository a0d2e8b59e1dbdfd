//! What vector functions call on their rare paths.

use gradlift_trace::graph::{Binary, Scalar};

use crate::frame::{Cause, Frame, Report};

/// An array routine, as [`gradlift_runtime::math::Routine`] describes it.
pub type ArrayRoutine = unsafe extern "C" fn(usize, *const u8, *const u8, *mut u8, *mut u8);

/// On x86-64 these take the System V convention on every system, so that the assembler needs to know no other.
macro_rules! helpers {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident: $ty:ty),*) $body:block)*) => {$(
        $(#[$doc])*
        #[cfg(target_arch = "x86_64")]
        pub unsafe extern "sysv64" fn $name($($parameter: $ty),*) $body

        $(#[$doc])*
        #[cfg(not(target_arch = "x86_64"))]
        pub unsafe extern "C" fn $name($($parameter: $ty),*) $body
    )*};
}

helpers! {
    /// Replaces `a` with the routine's result.
    ///
    /// # Safety
    /// `a` and `b` each have `count` elements of the routine's type.
    fn in_place(routine: ArrayRoutine, count: usize, a: *mut u8, b: *const u8) {
        // SAFETY: the caller's promises, and a result may be exactly an operand.
        unsafe { routine(count, a, b, a, a) }
    }

    /// Reports a fault with the first of `values` whose bit is set in `lanes`.
    ///
    /// # Safety
    /// No other thread uses the frame, and `values` has an element for that bit.
    fn report(frame: *mut Frame, cause: Cause, site: u32, values: *const u64, lanes: usize, bound: usize) {
        // SAFETY: the caller's promises.
        unsafe {
            let value = values.add(lanes.trailing_zeros() as usize).read();
            (*frame).report.write(Report { cause, site, value, bound });
        }
    }
}

/// The [`ArrayRoutine`] for the flooring division of integers. Its caller has dealt with divisors of zero.
///
/// # Safety
/// Each array but the last has `count` elements.
pub unsafe extern "C" fn divide(
    count: usize,
    a: *const i64,
    b: *const i64,
    quotients: *mut i64,
    _: *mut i64,
) {
    for k in 0..count {
        // SAFETY: the caller's promise.
        unsafe {
            let quotient = Binary::Div.eval(Scalar::I64(a.add(k).read()), Scalar::I64(b.add(k).read()));
            quotients.add(k).write(quotient.map_or(0, |quotient| quotient.bits() as i64));
        }
    }
}
