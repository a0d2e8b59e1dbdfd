//! The algorithms, each written once over [`Lanes`].

mod arc;
mod coefficients;
mod erf;
mod exp;
mod gamma;
mod hyperbolic;
mod log;
mod logistic;
mod normal;
mod polygamma;
mod pow;
mod remainder;
mod trig;

use std::marker::PhantomData;

pub use self::{
    arc::*, erf::*, exp::*, gamma::*, hyperbolic::*, log::*, logistic::*, normal::*, polygamma::*, pow::*,
    remainder::*, trig::*,
};
use crate::external::Callable;
use crate::simd::{Lanes, Register};

/// A function, or two that share their work. A single function returns its value twice.
///
/// Invariant: a lane's result, and whether it is ordinary, depend on that lane's operands alone. That is why
/// every routine gives the same bits.
pub trait Kernel {
    /// Whether there is a second operand.
    const BINARY: bool = false;
    /// Whether `f32` lanes are accurate enough. If not, `f32` goes through the `f64` routine.
    const SINGLE_LANES: bool = true;
    /// Whether arrays run faster four vectors at a time than two: so for long chains that need few registers.
    const FOURFOLD: bool = false;

    /// The results, unless some lane is not ordinary.
    fn ordinary<R: Register>(a: Lanes<R>, b: Lanes<R>) -> Option<[Lanes<R>; 2]>;

    /// The results for operands that are not ordinary: by default, those outside the domain.
    fn rare<R: Callable>(_a: Lanes<R>, _b: Lanes<R>) -> [Lanes<R>; 2] {
        [Lanes::splat(f64::NAN); 2]
    }
}

/// The second function of a pair, alone.
pub struct Second<K>(PhantomData<K>);

impl<K: Kernel> Kernel for Second<K> {
    const SINGLE_LANES: bool = K::SINGLE_LANES;

    #[inline(always)]
    fn ordinary<R: Register>(a: Lanes<R>, b: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        Some([K::ordinary(a, b)?[1]; 2])
    }

    fn rare<R: Callable>(a: Lanes<R>, b: Lanes<R>) -> [Lanes<R>; 2] {
        [K::rare(a, b)[1]; 2]
    }
}
