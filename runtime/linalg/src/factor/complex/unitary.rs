//! QR and the singular value decomposition, by Householder reflections that leave real numbers behind.
//!
//! Reflections from the left make a triangle with a real diagonal. From both sides they make a real bidiagonal matrix
//! (Golub and Kahan, 1965), which the real routine decomposes. Both are backward stable at any rank.

use num_complex::Complex64;

use super::carve;
use super::vector::{change, get, inner, scale_of, set, subtract};
use crate::cpu::Cpu;
use crate::matmul::Simd;

/// The `f64`s of working memory for [`qr`]. It saturates.
pub(super) fn workspace(m: usize, n: usize) -> usize {
    m.saturating_add(1).saturating_mul(n).saturating_mul(2)
}

/// The same for [`svd`].
pub(super) fn singular_workspace(m: usize, n: usize) -> usize {
    let real = n.saturating_mul(3).saturating_add(1).saturating_mul(n);
    let all = [workspace(m, n), workspace(n, n), m, m, real, gradlift_spectral::svd_workspace(n)];
    all.into_iter().fold(0, usize::saturating_add)
}

/// A product of reflections `I - τ v vᴴ`. That of step `j` acts on the elements from `j + skipped` on.
struct Reflections<'a> {
    /// The numbers in one vector.
    width: usize,
    skipped: usize,
    vectors: &'a mut [f64],
    taus: &'a mut [f64],
}

impl<'a> Reflections<'a> {
    fn new(count: usize, width: usize, skipped: usize, work: &mut &'a mut [f64]) -> Self {
        Reflections { width, skipped, vectors: carve(work, count * width), taus: carve(work, 2 * count) }
    }

    /// Turns the vector of step `j` into the reflection whose inverse takes it to a real multiple of its first axis, and
    /// gives that multiple.
    fn make<V: Simd<Real = f64>>(&mut self, cpu: Cpu<V>, j: usize) -> f64 {
        let (x, start) = (&mut self.vectors[j * self.width..][..self.width], j + self.skipped);
        let scale = scale_of(x, start);
        change(x, start, |x| x / scale);
        let first = get(x, start);
        let multiple = -inner(cpu, x, x, start).re.sqrt().copysign(first.re);
        if multiple == 0.0 {
            set(self.taus, j, Complex64::ZERO);
            return 0.0;
        }
        let shrink = (first - multiple).inv();
        change(x, start, |x| x * shrink);
        set(x, start, Complex64::ONE);
        set(self.taus, j, (multiple - first) / multiple);
        multiple * scale
    }

    /// The same for a matrix whose columns are the vectors: the later ones are reflected too.
    fn eliminate<V: Simd<Real = f64>>(&mut self, cpu: Cpu<V>, j: usize) -> f64 {
        let multiple = self.make(cpu, j);
        let (v, rest) = self.vectors[j * self.width..].split_at_mut(self.width);
        for column in rest.chunks_exact_mut(self.width) {
            subtract(cpu, column, get(self.taus, j).conj() * inner(cpu, v, column, j), v, j);
        }
        multiple
    }

    fn vector(&self, j: usize) -> &[f64] {
        &self.vectors[j * self.width..][..self.width]
    }

    /// Multiplies `x` by the first `steps` of them.
    fn multiply<V: Simd<Real = f64>>(&self, cpu: Cpu<V>, steps: usize, x: &mut [f64]) {
        for j in (0..steps).rev() {
            let (v, start) = (self.vector(j), j + self.skipped);
            subtract(cpu, x, get(self.taus, j) * inner(cpu, v, x, start), v, start);
        }
    }
}

/// See [`ComplexRoutine::Qr`](super::ComplexRoutine::Qr).
pub(super) fn qr<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    n: usize,
    a: &[f64],
    out: &mut [f64],
    mut work: &mut [f64],
) {
    let width = a.len() / n;
    let mut left = Reflections::new(n, width, 0, &mut work);
    left.vectors.copy_from_slice(a);
    out.fill(0.0);
    for j in 0..n {
        let multiple = left.eliminate(cpu, j);
        for (k, columns) in out.chunks_exact_mut(width + 2 * n).enumerate().skip(j) {
            let entry =
                if k == j { multiple.abs().into() } else { get(left.vector(k), j) * multiple.signum() };
            set(&mut columns[width..], j, entry);
        }
        let q = &mut out[j * (width + 2 * n)..][..width];
        q[j] = multiple.signum();
        left.multiply(cpu, j + 1, q);
    }
    // The sum makes a zero positive.
    out.iter_mut().for_each(|x| *x += 0.0);
}

/// See [`ComplexRoutine::Svd`](super::ComplexRoutine::Svd).
pub(super) fn svd<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    n: usize,
    a: &[f64],
    out: &mut [f64],
    mut work: &mut [f64],
) {
    let (width, scale) = (a.len() / n, scale_of(a, 0));
    let mut left = Reflections::new(n, width, 0, &mut work);
    let mut right = Reflections::new(n, 2 * n, 1, &mut work);
    let [image, bidiagonal, real] = [width, n * n, (2 * n + 1) * n].map(|len| carve(&mut work, len));
    left.vectors.iter_mut().zip(a).for_each(|(to, x)| *to = x / scale);
    bidiagonal.fill(0.0);
    for j in 0..n - 1 {
        bidiagonal[j * n + j] = left.eliminate(cpu, j);
        let row = &mut right.vectors[j * 2 * n..][..2 * n];
        (j + 1..n).for_each(|k| set(row, k, get(left.vector(k), j).conj()));
        bidiagonal[j * n + j + 1] = right.make(cpu, j);
        // From the right, it takes `τ (a v) vᴴ` away.
        let (v, tau) = (right.vector(j), get(right.taus, j));
        image.fill(0.0);
        (j + 1..n).for_each(|k| subtract(cpu, image, -get(v, k), left.vector(k), j + 1));
        for (k, column) in left.vectors.chunks_exact_mut(width).enumerate().skip(j + 1) {
            subtract(cpu, column, tau * get(v, k).conj(), image, j + 1);
        }
    }
    bidiagonal[n * n - 1] = left.eliminate(cpu, n - 1);

    gradlift_spectral::svd(n, bidiagonal, real, work);
    out.fill(0.0);
    for (j, mut row) in out.chunks_exact_mut(width + 2 * n + 1).enumerate() {
        for (side, steps, first) in [(&left, n, j * n), (&right, n - 1, (n + 1 + j) * n)] {
            let vector = carve(&mut row, side.width);
            vector[..n].copy_from_slice(&real[first..][..n]);
            side.multiply(cpu, steps, vector);
        }
        row[0] = real[n * n + j] * scale;
    }
}
