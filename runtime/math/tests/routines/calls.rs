//! Typed calls through a table.

use std::fmt::Debug;
use std::mem::transmute;
use std::ptr::{null, null_mut};
use std::str::FromStr;

use gradlift_math::{Func, Isa, Routine};

pub trait Float: Copy + Debug + Default + Into<f64> + FromStr<Err: Debug> {
    const NAME: &str;
    const SINGLE: bool;

    fn eval(func: Func, a: Self, b: Self) -> Self;

    /// Whether the bits are equal, taking all NaNs as one.
    fn is(self, other: Self) -> bool {
        let (a, b): (f64, f64) = (self.into(), other.into());
        a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
    }
}

impl Float for f64 {
    const NAME: &str = "f64";
    const SINGLE: bool = false;

    fn eval(func: Func, a: f64, b: f64) -> f64 {
        func.eval_f64(a, b)
    }
}

impl Float for f32 {
    const NAME: &str = "f32";
    const SINGLE: bool = true;

    fn eval(func: Func, a: f32, b: f32) -> f32 {
        func.eval_f32(a, b)
    }
}

type ArrayRoutine<T> = unsafe extern "C" fn(usize, *const T, *const T, *mut T, *mut T);

/// A function or a pair, on one instruction set.
#[derive(Clone, Copy)]
pub struct Callee {
    pub set: Isa,
    pub first: Func,
    pub second: Option<Func>,
}

impl Callee {
    fn address<T: Float>(self, array: bool) -> *const () {
        self.set.table()[Routine { first: self.first, second: self.second, single: T::SINGLE, array }.slot()]
            as _
    }

    /// The results of the scalar routine. The second is zero unless this is a pair.
    pub fn scalar<T: Float>(self, a: T, b: T) -> [T; 2] {
        let (address, mut second) = (self.address::<T>(false), T::default());
        // SAFETY: these are the documented signatures.
        let first = unsafe {
            match self.second {
                None => transmute::<*const (), extern "C" fn(T, T) -> T>(address)(a, b),
                Some(_) => {
                    transmute::<*const (), unsafe extern "C" fn(T, *mut T) -> T>(address)(a, &mut second)
                }
            }
        };
        [first, second]
    }

    /// Runs the array routine on `n` elements from each offset of `memory`: `[a, b, first, second]`. The
    /// pointers that it should ignore are null.
    pub fn array<T: Float>(self, n: usize, memory: &mut [T], offsets: [usize; 4]) {
        assert!(offsets.iter().all(|offset| offset + n <= memory.len()));
        let base = memory.as_mut_ptr();
        let [a, b, first, second] = offsets.map(|offset| base.wrapping_add(offset));
        let b = if self.first.arity() == 2 { b } else { null() };
        let second = if self.second.is_some() { second } else { null_mut() };
        // SAFETY: this is the documented signature, and the arrays lie within `memory`.
        unsafe { transmute::<*const (), ArrayRoutine<T>>(self.address::<T>(true))(n, a, b, first, second) }
    }

    /// The first result for each pair of operands, from the array routine.
    pub fn map<T: Float>(self, a: &[T], b: &[T]) -> Vec<T> {
        let mut memory = [a, b].concat();
        self.array(a.len(), &mut memory, [0, a.len(), 0, a.len()]);
        memory.truncate(a.len());
        memory
    }
}
