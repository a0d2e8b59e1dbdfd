//! Arithmetic on complex vectors, whose real parts come before their imaginary ones.

use num_complex::Complex64;

use crate::cpu::Cpu;
use crate::factor::{binade, householder};
use crate::matmul::Simd;

pub(super) fn get(x: &[f64], i: usize) -> Complex64 {
    Complex64::new(x[i], x[x.len() / 2 + i])
}

pub(super) fn set(x: &mut [f64], i: usize, value: Complex64) {
    (x[i], x[x.len() / 2 + i]) = (value.re, value.im);
}

/// Replaces each element from `start` on by `f` of it.
pub(super) fn change(x: &mut [f64], start: usize, f: impl Fn(Complex64) -> Complex64) {
    (start..x.len() / 2).for_each(|i| set(x, i, f(get(x, i))));
}

/// Each part of the elements from `start` on.
fn parts(x: &[f64], start: usize) -> [&[f64]; 2] {
    let (re, im) = x.split_at(x.len() / 2);
    [&re[start..], &im[start..]]
}

/// A power of two near the largest part of the elements from `start` on.
pub(super) fn scale_of(x: &[f64], start: usize) -> f64 {
    binade(parts(x, start).into_iter().flatten().fold(0.0, |size, x| x.abs().max(size)))
}

/// The conjugate of `x` times `y`, from `start` on.
pub(super) fn inner<V: Simd<Real = f64>>(cpu: Cpu<V>, x: &[f64], y: &[f64], start: usize) -> Complex64 {
    let ([a, b], [c, d]) = (parts(x, start), parts(y, start));
    let dot = |x, y| householder::dot(cpu, x, y);
    Complex64::new(dot(a, c) + dot(b, d), dot(a, d) - dot(b, c))
}

/// Subtracts `scale` times `x` from `y`, from `start` on.
pub(super) fn subtract<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    y: &mut [f64],
    scale: Complex64,
    x: &[f64],
    start: usize,
) {
    let ((re, im), [a, b]) = (y.split_at_mut(y.len() / 2), parts(x, start));
    for (y, first, second) in [(re, scale.re, -scale.im), (im, scale.im, scale.re)] {
        householder::subtract(cpu, &mut y[start..], first, a);
        householder::subtract(cpu, &mut y[start..], second, b);
    }
}
