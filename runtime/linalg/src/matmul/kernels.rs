//! The entry points of products, and the choice among them when a kernel is compiled.
//!
//! Choosing a method takes as long as a 16 by 16 matrix times a vector does. So where the sizes are known, a small
//! product goes straight to its method. Slot 0 takes any product.

use gradlift_math::Isa;

use super::matrix::{Matrix, Mode, Problem};
use super::simd::Simd;
use super::{LONGEST_SINGLE_SUM, Method, Product, WORK_PER_THREAD, multiply, plan, run};
use crate::isa::with_vectors;
use crate::real::Real;

/// An entry point.
///
/// # Safety
/// The pointers are valid for the sizes and strides given, and `c` overlaps nothing, itself included. The slot is 0,
/// or the [`product_slot`] of a product with the same precision and strides, and with sizes that are no smaller. None is zero.
pub type ProductKernel = unsafe extern "C" fn(&Product);

/// The width that methods are chosen for. Each is right at any width, so a slot serves every instruction set.
const VECTOR_BYTES: usize = 32;
/// The methods that have entry points of their own.
const METHODS: usize = 4;

/// The number of entry points.
pub const PRODUCT_SLOTS: usize = 1 + 4 * METHODS;

/// The slot of the quickest [`product_kernel`] for the sizes `[m, k, n]` and the strides of `a`, `b` and `c`.
pub fn product_slot(single: bool, sizes: [usize; 3], strides: [[isize; 2]; 3]) -> usize {
    if single { slot::<f32>(sizes, strides) } else { slot::<f64>(sizes, strides) }
}

fn slot<T: Real>([m, k, n]: [usize; 3], strides: [[isize; 2]; 3]) -> usize {
    let work = m.saturating_mul(n).saturating_mul(k);
    if work == 0 || work > WORK_PER_THREAD || k > LONGEST_SINGLE_SUM {
        return 0;
    }
    let [a, b, c] = strides.map(|strides| Matrix::new(std::ptr::null(), strides));
    let (method, transposed) =
        plan::<T>(&Problem { m, n, k, a, b, c, mode: Mode::Set }, VECTOR_BYTES / size_of::<T>());
    let method = match method {
        Method::Dots => 0,
        Method::LongDots => 1,
        Method::WeightedRows => 2,
        Method::Tiles => 3,
    };
    1 + (2 * usize::from(size_of::<T>() == 4) + usize::from(transposed)) * METHODS + method
}

/// The entry point in this slot, which is below [`PRODUCT_SLOTS`].
pub fn product_kernel(isa: Isa, slot: usize) -> ProductKernel {
    with_vectors!(isa, entry(slot))
}

fn entry<S: Simd<Real = f32>, D: Simd<Real = f64>>(slot: usize) -> ProductKernel {
    fn methods<V: Simd, const TRANSPOSED: bool>() -> [ProductKernel; METHODS] {
        [
            small::<V, TRANSPOSED, 0>,
            small::<V, TRANSPOSED, 1>,
            small::<V, TRANSPOSED, 2>,
            small::<V, TRANSPOSED, 3>,
        ]
    }
    let Some(slot) = slot.checked_sub(1) else { return any::<S, D> };
    let all = [methods::<D, false>(), methods::<D, true>(), methods::<S, false>(), methods::<S, true>()];
    all.as_flattened()[slot]
}

unsafe extern "C" fn any<S: Simd<Real = f32>, D: Simd<Real = f64>>(call: &Product) {
    // SAFETY: the caller's promises, for the element type that it names.
    unsafe {
        if call.single == 1 {
            multiply::<S>(call.problem(), call.threads)
        } else {
            multiply::<D>(call.problem(), call.threads)
        }
    }
}

unsafe extern "C" fn small<V: Simd, const TRANSPOSED: bool, const METHOD: usize>(call: &Product) {
    let p = if TRANSPOSED { call.problem().transposed() } else { call.problem() };
    let method = [Method::Dots, Method::LongDots, Method::WeightedRows, Method::Tiles][METHOD];
    // SAFETY: the caller's promises, by which `plan` has checked the method's conditions.
    unsafe {
        if method.fills::<V>(&p) {
            run::<V>(method, method.depth::<V>(&p), p)
        } else {
            run::<V::Half>(method, method.depth::<V::Half>(&p), p)
        }
    }
}
