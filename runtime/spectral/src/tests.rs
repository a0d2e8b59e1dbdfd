//! Each result against its definition, by both methods, on matrices that are hard for one algorithm or another.

use std::f64::consts::TAU;

use faer::{Mat, MatRef, c64};

use crate::eigen::eigh_by;
use crate::matrix::Method;
use crate::singular::svd_by;
use crate::{Fourier, eigh_workspace, svd_workspace};

type Family = (&'static str, fn(usize, usize, usize) -> f64);

fn noise(i: usize, j: usize) -> f64 {
    (1e3 * (0.813 * i as f64 + 1.77 * (j * j) as f64 + 0.37 * (i * j) as f64 + 1.0).sin()).sin()
}

/// Entries from the order, the row and the column.
const FAMILIES: &[Family] = &[
    ("noise", |_, i, j| noise(i, j)),
    ("huge", |_, i, j| 1e305 * noise(i, j)),
    ("tiny", |_, i, j| 1e-305 * noise(i, j)),
    ("zeros", |_, _, _| 0.0),
    ("ones", |_, _, _| 1.0),
    ("identity", |_, i, j| f64::from(i == j)),
    ("near the identity", |_, i, j| f64::from(i == j) + 1e-15 * noise(i, j)),
    ("identity and ones", |_, i, j| 1.0 + 2.0 * f64::from(i == j)),
    ("exchange", |n, i, j| f64::from(i + j + 1 == n)),
    ("shift", |_, i, j| f64::from(i == j + 1)),
    ("three values", |_, i, j| if i == j { (i % 3) as f64 - 1.0 } else { 0.0 }),
    ("rank two", |_, i, j| noise(i, 0) * noise(j, 0) - noise(i, 1) * noise(j, 1)),
    ("Hilbert", |_, i, j| 1.0 / (i + j + 1) as f64),
    ("Gaussian kernel", |n, i, j| (-(5.0 * i.abs_diff(j) as f64 / n as f64).powi(2)).exp()),
    ("graded", |n, i, j| noise(i, j) * 10f64.powf(-200.0 * (i + j) as f64 / n as f64)),
    ("graded upward", |n, i, j| noise(i, j) * 10f64.powf(-20.0 * (2 * n - i - j) as f64 / n as f64)),
    ("a small block", |n, i, j| match (2 * i < n, 2 * j < n) {
        (true, true) => noise(i, j),
        (false, false) => 1e-170 * noise(i, j),
        _ => 0.0,
    }),
    ("Laplacian", |_, i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]),
    ("Laplacian of a grid", |_, i, j| {
        [4.0, -1.0, 0.0][((i / 8).abs_diff(j / 8) + (i % 8).abs_diff(j % 8)).min(2)]
    }),
    ("glued Wilkinson", |_, i, j| match i.abs_diff(j) {
        0 => (i % 21).abs_diff(10) as f64,
        1 if i.max(j) % 21 == 0 => 1e-9,
        apart => f64::from(apart == 1),
    }),
];

fn cases() -> impl Iterator<Item = (Method, usize, Family)> {
    let large = [63, 64, 65, 127, 128, 129, 200, 300];
    let orders = (1..=40).chain(large).map(|n| (Method::Faer, n));
    let orders = orders.chain([1, 2, 3, 4, 9, 33].map(|n| (Method::Jacobi, n)));
    orders.flat_map(|(method, n)| FAMILIES.iter().map(move |&family| (method, n, family)))
}

fn elements(n: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..n * n).map(|k| entry(k / n, k % n)).collect()
}

/// Whether the columns of `u` and `v` are orthonormal, and `a v = u diag(values)`, to rounding.
fn decomposes(
    a: MatRef<'_, c64>,
    u: MatRef<'_, c64>,
    values: &[f64],
    v: MatRef<'_, c64>,
) -> Result<(), String> {
    let n = values.len();
    let size = values.iter().fold(f64::MIN_POSITIVE, |size, value| size.max(value.abs()));
    let a = Mat::from_fn(n, n, |i, j| a[(i, j)] / size);
    let scaled = Mat::from_fn(n, n, |i, j| u[(i, j)] * (values[j] / size));
    let identity = Mat::<c64>::identity(n, n);
    let residuals = [a * v - scaled, u.adjoint() * u - &identity, v.adjoint() * v - &identity];
    let errors = residuals.map(|x| if x.is_all_finite() { x.norm_max() } else { f64::NAN });
    let fine = errors.iter().all(|&error| error <= 8.0 * (n + 2) as f64 * f64::EPSILON);
    if fine { Ok(()) } else { Err(format!("{errors:?}")) }
}

#[test]
fn eigenvectors_are_orthonormal_and_belong_to_ascending_values() {
    let mut faults = Vec::new();
    for (method, n, (name, entry)) in cases() {
        // What must not be read is NaN.
        let re = elements(n, |i, j| if i >= j { entry(n, i, j) } else { f64::NAN });
        let im = elements(n, |i, j| if i > j { entry(n, j, i) } else { f64::NAN });
        for im in [None, Some(&im[..])] {
            let mut out = vec![0.0; n + 2 * n * n];
            let used =
                eigh_by(method, n, &re, im, &mut out, &mut vec![f64::NAN; eigh_workspace(n, im.is_some())]);
            faults.extend((used != method).then(|| format!("{name}, {n}: it did not converge")));
            let (values, vectors) = out.split_at(n);
            let lower = |i, j| c64::new(re[i * n + j], im.filter(|_| i > j).map_or(0.0, |im| im[i * n + j]));
            let a = Mat::from_fn(n, n, |i, j| if i >= j { lower(i, j) } else { lower(j, i).conj() });
            let v = Mat::from_fn(n, n, |i, j| c64::new(vectors[i * n + j], vectors[(n + i) * n + j]));
            let order = if values.is_sorted() { Ok(()) } else { Err("not sorted".into()) };
            let fault = decomposes(a.as_ref(), v.as_ref(), values, v.as_ref()).and(order).err();
            faults.extend(fault.map(|fault| format!("{method:?}, {name}, {n}, {}: {fault}", im.is_some())));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn singular_vectors_are_orthonormal_and_belong_to_descending_values() {
    let mut faults = Vec::new();
    for (method, n, (name, entry)) in cases() {
        let (a, mut out) = (elements(n, |i, j| entry(n, i, j)), vec![0.0; n + 2 * n * n]);
        svd_by(method, n, &a, &mut out, &mut vec![f64::NAN; svd_workspace(n)]);
        let [a, ut, vt] =
            [&a, &out[..], &out[n * n + n..]].map(|x| Mat::from_fn(n, n, |i, j| c64::from(x[i * n + j])));
        let values = &out[n * n..][..n];
        let order = if values.iter().rev().is_sorted() { Ok(()) } else { Err("not sorted".into()) };
        let fault = decomposes(a.as_ref(), ut.transpose(), values, vt.transpose()).and(order).err();
        faults.extend(fault.map(|fault| format!("{method:?}, {name}, {n}: {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn bits_do_not_depend_on_where_the_workspace_lies() {
    let n = 70;
    let a = elements(n, noise);
    let run = |offset: usize| {
        let mut out = vec![0.0; 3 * n * n + 2 * n];
        let mut workspace = vec![offset as f64; eigh_workspace(n, false).max(svd_workspace(n)) + offset];
        let (first, second) = out.split_at_mut(n * n + n);
        crate::eigh(n, &a, None, first, &mut workspace[offset..]);
        crate::svd(n, &a, second, &mut workspace[offset..]);
        out
    };
    assert!((1..8).all(|offset| run(offset) == run(0)));
}

#[test]
fn transforms_are_their_sums() {
    // More lengths than a thread keeps plans for, and some of them again.
    for n in (1..=40).chain([97, 256, 359, 1000, 1, 40]) {
        let bins = n / 2 + 1;
        let forms = [
            (Fourier::Forward, [2, n], -1.0),
            (Fourier::Backward, [2, n], 1.0),
            (Fourier::FromReal, [1, n], -1.0),
            (Fourier::to_real(n), [2, bins], 1.0),
        ];
        for (kind, shape @ [parts, len], sign) in forms {
            let x: Vec<f64> = (0..parts * len).map(|k| noise(k, n)).collect();
            let [rows, columns] = kind.result(shape).unwrap();
            let mut out = vec![0.0; rows * columns];
            kind.apply(&x, &mut out);
            for (place, got) in out.iter().enumerate() {
                let turn = |j: usize| c64::cis(sign * TAU * (j * (place % columns) % n) as f64 / n as f64);
                let sum: c64 =
                    (0..len).map(|j| c64::new(x[j], *x.get(len + j).unwrap_or(&0.0)) * turn(j)).sum();
                let want = if place < columns { sum.re } else { sum.im };
                assert!((got - want).abs() < 1e-12, "{kind:?} of {n} at {place}: {got} is not {want}");
            }
        }
    }
}
