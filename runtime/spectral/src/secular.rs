//! The eigenvalues of `diag(d) + ρ z zᵀ`, which are the roots of the secular function `1 / ρ + Σ z² / (d - λ)`.
//!
//! One lies between each two poles `d`, and one above the last. Each step matches the value and the slope of the sums
//! on either side with one pole each (Li's "middle way", 1993), and bisects if that leaves the bracket.

use pulp::Simd;

/// About five are usual.
const MAX_STEPS: usize = 200;

/// A root, as its distance from the nearest pole. Only so is its distance from each pole accurate.
#[derive(Clone, Copy, Default)]
pub(crate) struct Root {
    pub pole: f64,
    pub offset: f64,
}

impl Root {
    /// `d` less the root.
    pub fn below(self, d: f64) -> f64 {
        (d - self.pole) - self.offset
    }
}

/// The sum of some terms of the function, and its slope.
#[inline(always)]
fn terms<S: Simd>(simd: S, d: &[f64], z: &[f64], at: Root) -> (f64, f64) {
    let ((d, last_d), (z, last_z)) = (S::as_simd_f64s(d), S::as_simd_f64s(z));
    let (pole, offset) = (simd.splat_f64s(at.pole), simd.splat_f64s(at.offset));
    let (mut values, mut slopes) = (simd.splat_f64s(0.0), simd.splat_f64s(0.0));
    for (&d, &z) in d.iter().zip(z) {
        let ratios = simd.div_f64s(z, simd.sub_f64s(simd.sub_f64s(d, pole), offset));
        values = simd.mul_add_e_f64s(z, ratios, values);
        slopes = simd.mul_add_e_f64s(ratios, ratios, slopes);
    }
    let (mut value, mut slope) = (simd.reduce_sum_f64s(values), simd.reduce_sum_f64s(slopes));
    for (&d, &z) in last_d.iter().zip(last_z) {
        let ratio = z / at.below(d);
        (value, slope) = (value + z * ratio, slope + ratio * ratio);
    }
    (value, slope)
}

/// The `x` between 0 and `gap` at which `constant - near / x + far / (gap - x)` is zero.
fn root_of_model(constant: f64, near: f64, far: f64, gap: f64) -> f64 {
    let b = constant * gap + near + far;
    let root = (b * b - 4.0 * constant * near * gap).abs().sqrt();
    if b > 0.0 { 2.0 * near * gap / (b + root) } else { (b - root) / (2.0 * constant) }
}

/// The root above `d[j]`, or `None` if it is not found. `d` ascends strictly, `rho` is positive, and `z` has no zero and
/// a length of at most 1.
#[inline(always)]
pub(crate) fn root<S: Simd>(simd: S, d: &[f64], z: &[f64], rho: f64, j: usize) -> Option<Root> {
    let next = d.get(j + 1).copied();
    let gap = next.map_or(2.0 * rho, |next| next - d[j]);
    let (mut at, mut low, mut high) = (Root { pole: d[j], offset: 0.5 * gap }, 0.0, gap);
    for step in 0..MAX_STEPS {
        let (left, left_slope) = terms(simd, &d[..=j], &z[..=j], at);
        let (right, right_slope) = terms(simd, &d[j + 1..], &z[j + 1..], at);
        let value = 1.0 / rho + left + right;
        if let Some(next) = next.filter(|_| step == 0 && value < 0.0) {
            (at, high) = (Root { pole: next, offset: -0.5 * gap }, 0.0);
        }
        if value.abs() <= 2.0 * f64::EPSILON * (1.0 / rho - left + right) {
            return Some(at);
        }
        *(if value < 0.0 { &mut low } else { &mut high }) = at.offset;
        let (down, up) = (at.below(d[j]), next.map_or(0.0, |next| at.below(next)));
        let constant = value - down * left_slope - up * right_slope;
        let (lower, upper) = (down * down * left_slope, up * up * right_slope);
        let guess = match next {
            None => lower / constant,
            Some(_) if at.offset > 0.0 => root_of_model(constant, lower, upper, gap),
            Some(_) => -root_of_model(-constant, upper, lower, gap),
        };
        if (guess - at.offset).abs().min(high - low) <= 4.0 * f64::EPSILON * at.offset.abs() {
            return Some(at);
        }
        at.offset = if low < guess && guess < high { guess } else { 0.5 * (low + high) };
    }
    None
}
