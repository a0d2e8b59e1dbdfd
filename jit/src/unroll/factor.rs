//! Factorisations and solves as straight-line arithmetic, with pivoting by selects.
//!
//! Each gives the result that its [`Linalg`](gradlift_trace::graph::Linalg) describes, so unrolled code and routines
//! can read each other's factors. Elimination has the routine's bits: its multipliers are true quotients, so that
//! equal rows leave a pivot of exactly zero.

// Rows and columns are indexed as in the formulas.
#![allow(clippy::needless_range_loop)]

use gradlift_trace::graph::{Binary, Unary};

use super::entry::Entry;
use super::pivots;

/// Rows of entries. No matrix here is empty.
pub type Matrix<'a> = Vec<Vec<Entry<'a>>>;

/// 2^100, which makes any subnormal number normal.
const LIFT: f64 = (1u128 << 100) as f64;

fn transposed<'a>(a: &[Vec<Entry<'a>>]) -> Matrix<'a> {
    (0..a[0].len()).map(|j| a.iter().map(|row| row[j]).collect()).collect()
}

fn diagonal<'a>(a: &Matrix<'a>) -> Vec<Entry<'a>> {
    (0..a[0].len()).map(|i| a[i][i]).collect()
}

/// Exchanges row `j` with the row, not above it, that has the number `other`.
fn exchange<'a>(a: &mut Matrix<'a>, j: usize, other: Entry<'a>) {
    let own = a[j].clone();
    for i in j + 1..a.len() {
        let chosen = other.is(i as f64);
        for c in 0..own.len() {
            a[j][c] = chosen.select(a[i][c], a[j][c]);
            a[i][c] = chosen.select(own[c], a[i][c]);
        }
    }
}

pub fn lu(mut a: Matrix<'_>) -> Matrix<'_> {
    let (n, mut exchanges) = (a.len(), Vec::new());
    for j in 0..n {
        let (mut position, mut size) = (a[j][j].fill(j as f64), a[j][j].abs());
        for i in j + 1..n {
            let larger = size.binary(Binary::Lt, a[i][j].abs());
            (position, size) =
                (larger.select(size.fill(i as f64), position), larger.select(a[i][j].abs(), size));
        }
        exchange(&mut a, j, position);
        exchanges.push(position);
        for i in j + 1..n {
            // Below a zero pivot are only zeros.
            a[i][j] = a[i][j] / a[j][j].nonzero();
            for c in j + 1..n {
                a[i][c] = a[i][c] - a[i][j] * a[j][c];
            }
        }
    }
    a.push(exchanges);
    a
}

/// Replaces `b` by the solution with a triangle of `t`, whose diagonal is given unless it is ones.
fn substitute<'a>(t: &[Vec<Entry<'a>>], lower: bool, divisors: Option<&[Divisor<'a>]>, b: &mut Matrix<'a>) {
    let order: Vec<usize> = if lower { (0..b.len()).collect() } else { (0..b.len()).rev().collect() };
    for (step, &i) in order.iter().enumerate() {
        for c in 0..b[i].len() {
            let rest = order[..step].iter().fold(b[i][c], |rest, &j| rest - t[i][j] * b[j][c]);
            b[i][c] = divisors.map_or(rest, |divisors| divisors[i].divide(rest));
        }
    }
}

/// An entry of a diagonal.
#[derive(Clone, Copy)]
struct Divisor<'a> {
    value: Entry<'a>,
    /// Whether it divides so many entries that its reciprocal is worth having.
    shared: bool,
}

impl<'a> Divisor<'a> {
    fn all(a: &Matrix<'a>, shared: bool) -> Vec<Self> {
        diagonal(a).into_iter().map(|value| Divisor { value, shared }).collect()
    }

    fn divide(self, x: Entry<'a>) -> Entry<'a> {
        let Divisor { value, shared } = self;
        if !shared {
            return x / value;
        }
        // The reciprocal of a subnormal number would overflow.
        let lift = value.abs().is_below(f64::MIN_POSITIVE).select(value.fill(LIFT), value.fill(1.0));
        x * (value.fill(1.0) / (value * lift)) * lift
    }
}

/// `many` says that there are enough right-hand sides to divide by multiplying.
pub fn solve_triangular<'a>(
    a: &Matrix<'a>,
    lower: bool,
    flipped: bool,
    mut b: Matrix<'a>,
    many: bool,
) -> Matrix<'a> {
    let t = if flipped { transposed(a) } else { a.clone() };
    substitute(&t, lower != flipped, Some(&Divisor::all(a, many)), &mut b);
    b
}

/// See [`solve_triangular`].
pub fn solve<'a>(lu: &Matrix<'a>, flipped: bool, mut b: Matrix<'a>, many: bool) -> Matrix<'a> {
    let (n, divisors) = (b.len(), Divisor::all(lu, many));
    if flipped {
        substitute(&transposed(&lu[..n]), true, Some(&divisors), &mut b);
        eliminate_transposed(lu, &mut b);
    } else {
        (0..n).for_each(|j| exchange(&mut b, j, lu[n][j]));
        substitute(lu, true, None, &mut b);
        substitute(lu, false, Some(&divisors), &mut b);
    }
    b
}

/// Replaces `b` by `Pᵀ L⁻ᵀ b`.
fn eliminate_transposed<'a>(lu: &Matrix<'a>, b: &mut Matrix<'a>) {
    let n = b.len();
    substitute(&transposed(&lu[..n]), false, None, b);
    (0..n).rev().for_each(|j| exchange(b, j, lu[n][j]));
}

/// `x` times the determinant of the permutation.
fn signed<'a>(lu: &Matrix<'a>, x: Entry<'a>) -> Entry<'a> {
    let moved =
        lu[lu.len() - 1].iter().enumerate().map(|(j, other)| other.binary(Binary::Ne, other.fill(j as f64)));
    moved.reduce(|odd, moved| odd.binary(Binary::Xor, moved)).expect("there is a row").select(-x, x)
}

pub fn det<'a>(lu: &Matrix<'a>) -> Matrix<'a> {
    // The sum makes a zero positive.
    vec![vec![signed(lu, pivots::product(&diagonal(lu))) + lu[0][0].fill(0.0)]]
}

pub fn log_det<'a>(lu: &Matrix<'a>) -> Matrix<'a> {
    vec![vec![pivots::log_magnitude(&diagonal(lu))]]
}

/// The cofactors are `±Pᵀ L⁻ᵀ adj(U)ᵀ`. Dividing each row of `U` by its pivot, unless that is zero, leaves ones and
/// zeros on the diagonal, and the adjugate of such a triangle needs no division.
pub fn cofactors<'a>(lu: &Matrix<'a>) -> Matrix<'a> {
    let (n, zero, one) = (lu[0].len(), lu[0][0].fill(0.0), lu[0][0].fill(1.0));
    let scales: Vec<Entry<'a>> = diagonal(lu).into_iter().map(Entry::nonzero).collect();
    let times_diagonal = |x: Entry<'a>, k: usize| lu[k][k].is(0.0).select(zero, x);
    let mut result = vec![vec![zero; n]; n];
    for j in 0..n {
        let others = [&scales[..j], &scales[j + 1..]].concat();
        let scale = if n == 1 { one } else { signed(lu, pivots::product(&others)) };
        // Column `j` of the adjugate, before the factors that are common to each entry's terms.
        let mut column = vec![one; j + 1];
        for i in (0..j).rev() {
            let term = |k: usize| lu[i][k] / scales[i] * column[k];
            column[i] = -(i + 1..j).rev().fold(term(j), |sum, k| term(k) + times_diagonal(sum, k));
        }
        for i in 0..=j {
            let vanishes =
                (0..i).chain(j + 1..n).map(|k| lu[k][k].is(0.0)).reduce(|a, b| a.binary(Binary::Or, b));
            let entry = column[i] * scale;
            result[j][i] = vanishes.map_or(entry, |vanishes| vanishes.select(zero, entry));
        }
    }
    eliminate_transposed(lu, &mut result);
    result
}

/// The entries on and below the diagonal, with zeros above.
fn lower_triangle<'a>(a: &Matrix<'a>, entry: impl Fn(usize, usize) -> Entry<'a>) -> Matrix<'a> {
    let row = |i: usize| (0..a.len()).map(|j| if j <= i { entry(i, j) } else { a[0][0].fill(0.0) }).collect();
    (0..a.len()).map(row).collect()
}

pub fn cholesky(mut a: Matrix<'_>) -> Matrix<'_> {
    let (n, mut definite) = (a.len(), a[0][0].is_above(0.0));
    for j in 0..n {
        let sound = a[j][j].is_above(0.0).binary(Binary::And, a[j][j].is_below(f64::INFINITY));
        definite = definite.binary(Binary::And, sound);
        a[j][j] = a[j][j].unary(Unary::Sqrt);
        for i in j + 1..n {
            a[i][j] = a[i][j] / a[j][j];
            for c in j + 1..=i {
                a[i][c] = a[i][c] - a[i][j] * a[c][j];
            }
        }
    }
    lower_triangle(&a, |i, j| definite.select(a[i][j], a[i][j].fill(f64::NAN)))
}

/// The diagonal of a Cholesky factor is of square roots, whose reciprocals are all in range.
pub fn cholesky_tangent<'a>(l: &Matrix<'a>, flipped: bool, mut x: Matrix<'a>) -> Matrix<'a> {
    let (n, half) = (l.len(), l[0][0].fill(0.5));
    let inverse = |j: usize| half.fill(1.0) / l[j][j];
    if flipped {
        // Until the end, `x` is the symmetric `x + xᵀ`.
        for j in (0..n).rev() {
            for i in (j..n).rev() {
                x[i][j] = (j + 1..n).fold(x[i][j], |rest, k| rest - x[i][k] * l[k][j]) * inverse(j);
                x[j][i] = x[i][j];
            }
        }
        return lower_triangle(l, |i, j| if i == j { x[i][j] * half } else { x[i][j] });
    }
    for j in 0..n {
        x[j][j] = x[j][j] * half * inverse(j);
        for i in j + 1..n {
            x[i][j] = (x[i][j] - x[j][j] * l[i][j]) * inverse(j);
            for c in j + 1..=i {
                x[i][c] = x[i][c] - (x[i][j] * l[c][j] + l[i][j] * x[c][j]);
            }
        }
    }
    lower_triangle(l, |i, j| x[i][j])
}
