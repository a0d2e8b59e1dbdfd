//! Determinants and cofactors from pivots, without overflow on the way and without dividing by a zero pivot.

use faer::dyn_stack::{MemStack, StackReq};

use super::direct::{eliminate_below, subtract};

/// The number `fraction * RADIX^exponent`.
#[derive(Clone, Copy)]
pub(super) struct WideProduct {
    fraction: f64,
    exponent: i64,
}

/// 2^256: a product of two numbers between it and its reciprocal is a normal number.
const RADIX: f64 = f64::from_bits((1023 + 256) << 52);

impl WideProduct {
    fn new(mut fraction: f64, mut exponent: i64) -> Self {
        while fraction.abs() > RADIX && fraction.is_finite() {
            (fraction, exponent) = (fraction / RADIX, exponent + 1);
        }
        while fraction.abs() < 1.0 / RADIX && fraction != 0.0 {
            (fraction, exponent) = (fraction * RADIX, exponent - 1);
        }
        Self { fraction, exponent }
    }

    /// The product of the pivots, negated if `odd`. It stops at a zero, after which pivots mean nothing.
    pub(super) fn of_pivots(odd: bool, pivots: impl Iterator<Item = f64>) -> Self {
        let mut product = Self::new(if odd { -1.0 } else { 1.0 }, 0);
        for pivot in pivots {
            if pivot == 0.0 {
                return Self::new(0.0, 0);
            }
            let pivot = Self::new(pivot, product.exponent);
            product = Self::new(product.fraction * pivot.fraction, pivot.exponent);
        }
        product
    }

    pub(super) fn value(self) -> f64 {
        let step = if self.exponent > 0 { RADIX } else { 1.0 / RADIX };
        // Six steps take any fraction out of the range of `f64`.
        (0..self.exponent.abs().min(6)).fold(self.fraction, |x, _| x * step)
    }

    pub(super) fn log_magnitude(self) -> f64 {
        match self.value().abs() {
            value if value.is_normal() => value.ln(),
            _ => self.fraction.abs().ln() + self.exponent as f64 * RADIX.ln(),
        }
    }
}

pub(super) fn cofactor_workspace(n: usize) -> StackReq {
    StackReq::new::<usize>(2 * n).and(StackReq::new::<f64>(n * n + 2 * n))
}

/// Replaces `a`, stored by columns, by its cofactors, stored by rows.
///
/// Complete pivoting gives `P a Q = L D U` with unit triangles whose entries are at most 1, and with any zeros
/// of `D` last. The adjugate is then `±Q U⁻¹ adj(D) L⁻¹ P`, where `adj(D)` holds products of all pivots but one.
pub(super) fn cofactor(n: usize, a: &mut [f64], stack: &mut MemStack) {
    if n > 1 && !a.iter().all(|x| x.is_finite()) {
        return a.fill(f64::NAN);
    }
    let (mut indices, stack) = stack.make_with(2 * n, |i| if i < n { i } else { i - n });
    let (mut floats, _) = stack.make_with(n * n + 2 * n, |i| a.get(i).copied().unwrap_or(0.0));
    let (rows, columns) = indices.split_at_mut(n);
    let (factors, rest) = floats.split_at_mut(n * n);
    let (others, x) = rest.split_at_mut(n);

    let odd = pivot_completely(n, factors, rows, columns);
    for i in 0..n {
        let pivot = |j: usize| factors[j * n + j];
        others[i] = WideProduct::of_pivots(odd, (0..n).filter(|&j| j != i).map(pivot)).value();
        let pivot = pivot(i);
        if pivot != 0.0 {
            (i + 1..n).for_each(|j| factors[j * n + i] /= pivot);
        }
    }
    for (j, &row) in rows.iter().enumerate() {
        x.fill(0.0);
        x[j] = 1.0;
        for i in j..n {
            let scale = x[i];
            subtract(&mut x[i + 1..], scale, &factors[i * n + i + 1..]);
            x[i] *= others[i];
        }
        for i in (0..n).rev() {
            let scale = x[i];
            subtract(&mut x[..i], scale, &factors[i * n..]);
            a[row * n + columns[i]] = scale;
        }
    }
}

/// LU with complete pivoting. Returns whether the number of exchanges is odd.
fn pivot_completely(n: usize, a: &mut [f64], rows: &mut [usize], columns: &mut [usize]) -> bool {
    let mut odd = false;
    for step in 0..n {
        let (mut row, mut column, mut largest) = (step, step, 0.0);
        for j in step..n {
            for (i, x) in a[j * n..][..n].iter().enumerate().skip(step) {
                if x.abs() > largest {
                    (row, column, largest) = (i, j, x.abs());
                }
            }
        }
        odd ^= (row != step) ^ (column != step);
        rows.swap(step, row);
        columns.swap(step, column);
        (0..n).for_each(|j| a.swap(j * n + step, j * n + row));
        (0..n).for_each(|i| a.swap(step * n + i, column * n + i));
        eliminate_below(n, step, a);
    }
    odd
}
