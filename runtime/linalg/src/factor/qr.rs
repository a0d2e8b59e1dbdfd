//! Householder QR without pivoting, and the singular value decomposition that starts from it.
//!
//! Each column of `q r` is within a small multiple of its own rounding error of the matrix's. faer's QR does not keep
//! that: it drops what remains of a column below `16 m ε` of its length.
//!
//! The work is on the transposes, whose rows are contiguous. A panel of reflections is applied as two products.

use super::binade;
use super::householder::{dot, length, subtract};
use crate::cpu::Cpu;
use crate::matmul::Simd;
use crate::view::{View, ViewMut};

/// The reflections of a panel.
const PANEL: usize = 16;

/// The `f64`s of working memory for [`factorise`]. It saturates.
pub(crate) fn workspace(m: usize, n: usize) -> usize {
    m.saturating_mul(2).saturating_add(1 + 2 * PANEL).saturating_mul(n)
}

/// The same for [`singular_values`].
pub(crate) fn singular_workspace(m: usize, n: usize) -> usize {
    let square = gradlift_spectral::svd_workspace(n).saturating_add(n.saturating_mul(n));
    square.saturating_add(if m > n { workspace(m, n) } else { 0 })
}

/// See [`Linalg::Qr`](crate::Linalg::Qr).
pub(crate) fn factorise<V: Simd<Real = f64>>(cpu: Cpu<V>, a: View<'_>, out: &mut [f64], work: &mut [f64]) {
    let (m, n) = (a.rows(), a.columns());
    if !(0..m).all(|i| a.row(i).iter().all(|x| x.is_finite())) {
        return out.fill(f64::NAN);
    }
    let (q, r) = out.split_at_mut(m * n);
    let (columns, work) = work.split_at_mut(m * n);
    let mut reflections = Reflections::new(cpu, a, r, work);
    columns.fill(0.0);
    for (j, row) in r.chunks_exact_mut(n).enumerate() {
        let sign = row[j].signum();
        // The sum makes a zero positive.
        row.iter_mut().for_each(|x| *x = sign * *x + 0.0);
        columns[j * m + j] = sign;
    }
    reflections.multiply(cpu, columns, true);
    cpu.copy(View::new(columns, n, m).transposed(), q);
}

/// See [`Linalg::Svd`](crate::Linalg::Svd).
pub(crate) fn singular_values<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    a: View<'_>,
    out: &mut [f64],
    work: &mut [f64],
) {
    let (m, n) = (a.rows(), a.columns());
    let (square, work) = work.split_at_mut(n * n);
    let (inner, work) = work.split_at_mut(work.len() - if m > n { workspace(m, n) } else { 0 });
    if m == n {
        cpu.copy(a, square);
        gradlift_spectral::svd(n, square, out, inner);
        square.copy_from_slice(&out[..n * n]);
        cpu.copy(View::new(square, n, n).transposed(), out);
        return;
    }
    // An element that is not finite reaches `r`, and then all is NaN.
    let (columns, work) = work.split_at_mut(m * n);
    let mut reflections = Reflections::new(cpu, a, square, work);
    let of_square = &mut out[(m - n) * n..];
    gradlift_spectral::svd(n, square, of_square, inner);
    for (column, short) in columns.chunks_exact_mut(m).zip(of_square.chunks_exact(n)) {
        column[..n].copy_from_slice(short);
        column[n..].fill(0.0);
    }
    reflections.multiply(cpu, columns, false);
    cpu.copy(View::new(columns, n, m).transposed(), out);
}

/// `Q`, as the product of the reflections `I - τ v vᵀ`.
struct Reflections<'a> {
    /// Each `v` in full, as a row. That of step `j` has `j` zeros and then a one.
    vectors: ViewMut<'a>,
    taus: &'a mut [f64],
    spare: &'a mut [f64],
}

impl<'a> Reflections<'a> {
    /// Factorises `a`, and writes the square `r`.
    fn new<V: Simd<Real = f64>>(cpu: Cpu<V>, a: View<'_>, r: &mut [f64], work: &'a mut [f64]) -> Self {
        let (m, n) = (a.rows(), a.columns());
        let (vectors, work) = work.split_at_mut(m * n);
        let (taus, spare) = work.split_at_mut(n);
        let mut vectors = cpu.copy(a.transposed(), vectors);
        r.fill(0.0);
        for start in (0..n).step_by(PANEL) {
            let end = n.min(start + PANEL);
            for j in start..end {
                let (mut done, mut rest) = vectors.split(j + 1);
                let (above, v) = done.row(j).split_at_mut(j);
                above.iter_mut().enumerate().for_each(|(i, x)| r[i * n + j] = std::mem::take(x));
                (r[j * n + j], taus[j]) = make_reflection(cpu, v);
                (0..end - j - 1).for_each(|k| reflect(cpu, v, taus[j], &mut rest.row(k)[j..]));
            }
            let (done, mut rest) = vectors.split(end);
            let panel = done.view().block(start..end, start..m);
            reflect_rows(cpu, panel, &taus[start..end], false, rest.block(0..n - end, start..m), spare);
        }
        Reflections { vectors, taus, spare }
    }

    /// Multiplies each of the `n` `columns` by `Q`. If they are those of a `diagonal` matrix, the later reflections
    /// leave the earlier ones as they are.
    fn multiply<V: Simd<Real = f64>>(&mut self, cpu: Cpu<V>, columns: &mut [f64], diagonal: bool) {
        let (n, m) = (self.vectors.rows(), self.vectors.columns());
        let mut columns = ViewMut::new(columns, n, m);
        for start in (0..n).step_by(PANEL).rev() {
            let (steps, first) = (start..n.min(start + PANEL), if diagonal { start } else { 0 });
            let panel = self.vectors.view().block(steps.clone(), start..m);
            reflect_rows(cpu, panel, &self.taus[steps], true, columns.block(first..n, start..m), self.spare);
        }
    }
}

/// Replaces `x` by the `v` that reflects it onto its first axis, and returns where it lands and `τ`.
fn make_reflection<V: Simd<Real = f64>>(cpu: Cpu<V>, x: &mut [f64]) -> (f64, f64) {
    if x[1..].iter().all(|&x| x == 0.0) {
        return (std::mem::replace(&mut x[0], 1.0), 0.0);
    }
    // Dependent columns leave subnormal remainders, whose length has too few digits.
    let scale = binade(length(cpu, x));
    x.iter_mut().for_each(|x| *x *= 1.0 / scale);
    let (head, diagonal) = (x[0], -length(cpu, x).copysign(x[0]));
    let factor = 1.0 / (head - diagonal);
    x.iter_mut().for_each(|x| *x *= factor);
    x[0] = 1.0;
    (diagonal * scale, (diagonal - head) / diagonal)
}

fn reflect<V: Simd<Real = f64>>(cpu: Cpu<V>, v: &[f64], tau: f64, x: &mut [f64]) {
    subtract(cpu, x, tau * dot(cpu, v, x), v);
}

/// Applies the reflections in the rows of `panel`, in their order or `reversed`, to each of the `rows`.
fn reflect_rows<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    panel: View<'_>,
    taus: &[f64],
    reversed: bool,
    mut rows: ViewMut<'_>,
    spare: &mut [f64],
) {
    let (steps, count) = (taus.len(), rows.rows());
    let order = (0..steps).map(|k| if reversed { steps - 1 - k } else { k });
    if count < PANEL {
        return (0..count)
            .for_each(|i| order.clone().for_each(|j| reflect(cpu, panel.row(j), taus[j], rows.row(i))));
    }
    let (overlaps, weights) = spare[..steps * (steps + count)].split_at_mut(steps * steps);
    // Both are negated.
    let [overlaps, mut weights] = [(overlaps, panel), (weights, rows.view())].map(|(memory, other)| {
        memory.fill(0.0);
        let mut products = ViewMut::new(memory, steps, other.rows());
        cpu.subtract_product(&mut products, panel, other.transposed());
        products
    });
    // The weight of each `v` allows for what the reflections before it have taken away.
    for (k, j) in order.clone().enumerate() {
        for earlier in order.clone().take(k) {
            let (mut before, mut after) = weights.split(j.max(earlier));
            let (low, high) = (before.row(j.min(earlier)), after.row(0));
            let (own, taken) = if reversed { (low, high) } else { (high, low) };
            subtract(cpu, own, overlaps.view().get(j, earlier), taken);
        }
        weights.row(j).iter_mut().for_each(|weight| *weight *= -taus[j]);
    }
    cpu.subtract_product(&mut rows, weights.view().transposed(), panel);
}
