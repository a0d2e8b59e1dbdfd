//! Discrete Fourier transforms of any length in n log n, with an error that grows as log n.
//!
//! A plan holds tables and buffers. It is made when a thread first meets a length, and kept.

use std::cell::Cell;
use std::sync::Arc;

use num_complex::Complex64;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner};

/// How many plans a thread keeps.
const KEPT: usize = 16;
/// More than the bytes of a plan for each element. A prime length is padded up to fourfold, in several arrays.
const BYTES_PER_ELEMENT: usize = 512;

thread_local! {
    /// The latest is last.
    static PLANS: Cell<Vec<Plan>> = const { Cell::new(Vec::new()) };
}

/// A linear map of real numbers. A complex vector is its real part followed by its imaginary part. None is scaled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fourier {
    /// `[2, n]` to `[2, n]`: element `k` is the sum of `x[j] exp(-2πi j k / n)`.
    Forward,
    /// The transpose of `Forward`, with the other sign in the exponent.
    Backward,
    /// `[1, n]` to `[2, n / 2 + 1]`: the first elements of `Forward` of a real vector.
    FromReal,
    /// The transpose of `FromReal`, for an even `n`.
    ToEven,
    /// The same for an odd `n`.
    ToOdd,
}

impl Fourier {
    /// Each, at the index that it is cast to.
    pub const ALL: [Fourier; 5] =
        [Fourier::Forward, Fourier::Backward, Fourier::FromReal, Fourier::ToEven, Fourier::ToOdd];

    /// The transpose of `FromReal` for `n` elements.
    pub fn to_real(n: usize) -> Fourier {
        if n.is_multiple_of(2) { Fourier::ToEven } else { Fourier::ToOdd }
    }

    /// What listings and reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Fourier::Forward => "fft",
            Fourier::Backward => "fft_transposed",
            Fourier::FromReal => "rfft",
            Fourier::ToEven | Fourier::ToOdd => "rfft_transposed",
        }
    }

    /// The shape of the result, or `None` if it does not take an operand of this one. Neither is empty.
    pub fn result(self, operand: [usize; 2]) -> Option<[usize; 2]> {
        match (self, operand) {
            (Fourier::Forward | Fourier::Backward, [2, n]) if n > 0 => Some(operand),
            (Fourier::FromReal, [1, n]) if n > 0 => Some([2, n / 2 + 1]),
            (Fourier::ToEven, [2, bins]) if bins > 1 => Some([1, 2 * bins - 2]),
            (Fourier::ToOdd, [2, bins]) if bins > 0 => Some([1, 2 * bins - 1]),
            _ => None,
        }
    }

    /// The transposed map, given the columns of this one's operand.
    pub fn transposed(self, columns: usize) -> Fourier {
        match self {
            Fourier::Forward => Fourier::Backward,
            Fourier::Backward => Fourier::Forward,
            Fourier::FromReal => Fourier::to_real(columns),
            Fourier::ToEven | Fourier::ToOdd => Fourier::FromReal,
        }
    }

    /// Writes the transform of `x` to `out`, or NaN if there is no memory for a plan.
    ///
    /// # Panics
    /// If the lengths are not those of an operand and its [result](Fourier::result).
    pub fn apply(self, x: &[f64], out: &mut [f64]) {
        let key = match self {
            Fourier::Forward | Fourier::Backward => (Fourier::Forward, x.len() / 2),
            Fourier::FromReal => (self, x.len()),
            Fourier::ToEven | Fourier::ToOdd => (self, out.len()),
        };
        // A thread that is ending has no storage left, and keeps nothing.
        let mut plans = PLANS.try_with(Cell::take).unwrap_or_default();
        if let Some(kept) = plans.iter().rposition(|plan| plan.key == key) {
            plans[kept..].rotate_left(1);
        } else {
            plans.drain(..plans.len().saturating_sub(KEPT - 1));
            plans.extend(Plan::new(key));
        }
        match plans.last_mut().filter(|plan| plan.key == key) {
            Some(plan) => plan.run(self == Fourier::Backward, x, out),
            None => out.fill(f64::NAN),
        }
        let _ = PLANS.try_with(|kept| kept.set(plans));
    }
}

enum Algorithm {
    Complex(Arc<dyn Fft<f64>>),
    FromReal(Arc<dyn RealToComplex<f64>>, Vec<f64>),
    ToReal(Arc<dyn ComplexToReal<f64>>),
}

struct Plan {
    /// The transform and its `n`.
    key: (Fourier, usize),
    algorithm: Algorithm,
    spectrum: Vec<Complex64>,
    scratch: Vec<Complex64>,
}

impl Plan {
    /// Each has a planner of its own, whose choices, and so the result's bits, would depend on what it planned before.
    fn new(key @ (kind, n): (Fourier, usize)) -> Option<Plan> {
        // The planner aborts if memory runs out, so ask first.
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(n.checked_mul(BYTES_PER_ELEMENT)?).ok()?;
        drop(std::hint::black_box(room));
        let (bins, scratch, algorithm) = match kind {
            Fourier::Forward | Fourier::Backward => {
                let fft = FftPlanner::new().plan_fft_forward(n);
                (n, fft.get_inplace_scratch_len(), Algorithm::Complex(fft))
            }
            Fourier::FromReal => {
                let fft = RealFftPlanner::new().plan_fft_forward(n);
                (n / 2 + 1, fft.get_scratch_len(), Algorithm::FromReal(fft, vec![0.0; n]))
            }
            Fourier::ToEven | Fourier::ToOdd => {
                let fft = RealFftPlanner::new().plan_fft_inverse(n);
                (n / 2 + 1, fft.get_scratch_len(), Algorithm::ToReal(fft))
            }
        };
        let [spectrum, scratch] = [bins, scratch].map(|len| vec![Complex64::ZERO; len]);
        Some(Plan { key, algorithm, spectrum, scratch })
    }

    fn run(&mut self, backward: bool, x: &[f64], out: &mut [f64]) {
        let Plan { key: (kind, _), algorithm, spectrum, scratch } = self;
        match algorithm {
            Algorithm::Complex(fft) => {
                // Exchanging the parts, before and after, changes the sign of the exponent.
                interleave(x, backward, spectrum);
                fft.process_with_scratch(spectrum, scratch);
                separate(spectrum, backward, out);
            }
            Algorithm::FromReal(fft, signal) => {
                signal.copy_from_slice(x);
                fft.process_with_scratch(signal, spectrum, scratch).expect("the lengths are the plan's");
                separate(spectrum, false, out);
            }
            Algorithm::ToReal(fft) => {
                interleave(x, false, spectrum);
                // The algorithm adds the mirror image of each element that is not its own.
                let mirrored = 1..spectrum.len() - usize::from(*kind == Fourier::ToEven);
                spectrum[mirrored.clone()].iter_mut().for_each(|z| *z *= 0.5);
                spectrum[0].im = 0.0;
                spectrum[mirrored.end..].iter_mut().for_each(|z| z.im = 0.0);
                fft.process_with_scratch(spectrum, out, scratch).expect("the lengths are the plan's");
            }
        }
    }
}

fn interleave(parts: &[f64], exchanged: bool, to: &mut [Complex64]) {
    let (first, second) = parts.split_at(to.len());
    let (re, im) = if exchanged { (second, first) } else { (first, second) };
    to.iter_mut().zip(re.iter().zip(im)).for_each(|(z, (&re, &im))| *z = Complex64::new(re, im));
}

fn separate(from: &[Complex64], exchanged: bool, parts: &mut [f64]) {
    let (first, second) = parts.split_at_mut(from.len());
    let (re, im) = if exchanged { (second, first) } else { (first, second) };
    from.iter().zip(re.iter_mut().zip(im)).for_each(|(z, (re, im))| (*re, *im) = (z.re, z.im));
}
