//! Eigenvalues and eigenvectors of a symmetric tridiagonal matrix, by divide and conquer (Cuppen, 1981).
//!
//! faer has the same method, but spends a third of a whole decomposition of order 300 on its secular equations.

use faer::diag::{DiagMut, DiagRef};
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::evd::tridiagonal_self_adjoint_evd;
use faer::linalg::matmul::matmul;
use faer::linalg::{temp_mat_scratch, temp_mat_zeroed};
use faer::mat::AsMatMut;
use faer::{Accum, MatMut, Par};
use pulp::{Arch, Simd, WithSimd};

use crate::matrix::NEGLIGIBLE;
use crate::secular::{self, Root};

/// The greatest order that is left to faer's QR iterations.
const LEAF: usize = 12;

/// Which rows of a column may be other than zero. It fills a word, so that a [`Column`] has no padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(usize)]
enum Rows {
    Upper,
    All,
    Lower,
}

/// A column of the two halves' vectors, with its value and its element of the change of rank one.
#[derive(Clone, Copy)]
struct Column {
    index: usize,
    rows: Rows,
    d: f64,
    z: f64,
}

/// The memory that [`solve`] needs.
pub(crate) fn needed(n: usize) -> StackReq {
    let lists =
        [StackReq::new::<Column>(n), StackReq::new::<Root>(n), temp_mat_scratch::<f64>(n, 1).array(3)];
    StackReq::all_of(&lists).and(temp_mat_scratch::<f64>(n, n).array(3))
}

/// Replaces the `diagonal` by the values, in no order, and the zeros in `q` by the vectors. `beside[i]` joins rows `i`
/// and `i + 1`, and is not negative. The matrix is of about unit size. It gives `None` if it does not converge.
pub(crate) fn solve(
    diagonal: &mut [f64],
    beside: &[f64],
    mut q: MatMut<'_, f64>,
    stack: &mut MemStack,
) -> Option<()> {
    let (n, half) = (diagonal.len(), diagonal.len() / 2);
    if n <= LEAF {
        // faer scales by a reciprocal, which a subnormal block would overflow.
        let (given, stack) =
            stack.make_with(n, |i| if diagonal[i].abs() < NEGLIGIBLE { 0.0 } else { diagonal[i] });
        let [given, beside] = [&given, &beside[..n]].map(DiagRef::from_slice);
        let values = DiagMut::from_slice_mut(diagonal);
        return tridiagonal_self_adjoint_evd(
            given,
            beside,
            values,
            Some(q),
            Par::Seq,
            stack,
            Default::default(),
        )
        .ok();
    }
    let link = beside[half - 1];
    diagonal[half - 1..=half].iter_mut().for_each(|d| *d -= link);
    for part in [0..half, half..n] {
        let block = q.as_mut().get_mut(part.clone(), part.clone());
        solve(&mut diagonal[part.clone()], &beside[part], block, stack)?;
    }
    let (mut columns, stack) = stack.make_with(n, |index| {
        let (rows, row) = if index < half { (Rows::Upper, half - 1) } else { (Rows::Lower, half) };
        Column { index, rows, d: diagonal[index], z: q[(row, index)] * std::f64::consts::FRAC_1_SQRT_2 }
    });
    columns.sort_unstable_by(|a, b| a.d.total_cmp(&b.d));
    let kept = deflate(&mut columns, 2.0 * link, diagonal, q.as_mut());
    Arch::new().dispatch(Merge { columns: &mut columns[..kept], rho: 2.0 * link, values: diagonal, q, stack })
}

/// Moves the columns that the change affects to the front, and counts them. Of two with nearly one value, a rotation
/// leaves only one affected.
fn deflate(columns: &mut [Column], rho: f64, values: &mut [f64], mut q: MatMut<'_, f64>) -> usize {
    // The floor keeps squares from underflowing.
    let size = columns.iter().fold(rho.max(f64::EPSILON), |size, column| size.max(column.d.abs()));
    let (tolerance, mut kept) = (4.0 * f64::EPSILON * size, 0);
    for next in 0..columns.len() {
        let mut own = columns[next];
        if rho * own.z.abs() <= tolerance {
            continue;
        }
        if let Some(&last) = columns[..kept].last() {
            let (square, gap) = (last.z * last.z + own.z * own.z, own.d - last.d);
            if (gap * last.z * own.z).abs() <= tolerance * square {
                let length = square.sqrt();
                let (cosine, sine) = (own.z / length, last.z / length);
                let (first, second) = q.as_mut().two_cols_mut(last.index, own.index);
                for (x, y) in first.iter_mut().zip(second.iter_mut()) {
                    (*x, *y) = (cosine * *x - sine * *y, sine * *x + cosine * *y);
                }
                values[last.index] = last.d + sine * sine * gap;
                let rows = if own.rows == last.rows { own.rows } else { Rows::All };
                own = Column { rows, d: own.d - sine * sine * gap, z: length, ..own };
                kept -= 1;
            }
        }
        columns[kept] = own;
        kept += 1;
    }
    kept
}

/// Gives the affected columns, which ascend, the values and vectors of the whole matrix. Its time is in divisions, so it
/// is compiled for the processor's vectors.
struct Merge<'a> {
    columns: &'a mut [Column],
    rho: f64,
    values: &'a mut [f64],
    q: MatMut<'a, f64>,
    stack: &'a mut MemStack,
}

impl WithSimd for Merge<'_> {
    type Output = Option<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Option<()> {
        let Merge { columns, rho, values, mut q, stack } = self;
        let (n, k) = (q.nrows(), columns.len());
        let (mut d, stack) = stack.make_with(k, |i| columns[i].d);
        let (mut z, stack) = stack.make_with(k, |i| columns[i].z);
        let (mut roots, stack) = stack.make_with(k, |_| Root::default());
        for (j, root) in roots.iter_mut().enumerate() {
            *root = secular::root(simd, &d, &z, rho, j)?;
        }
        // The vectors are orthogonal only if they are those of the `z` whose exact roots these are (Gu and Eisenstat, 1994).
        (0..k).for_each(|i| z[i] = -roots[i].below(d[i]));
        for (j, root) in roots.iter().enumerate() {
            for others in [0..j, j + 1..k] {
                let pole = d[j];
                for (z, &d) in z[others.clone()].iter_mut().zip(&d[others]) {
                    *z *= root.below(d) / (d - pole);
                }
            }
        }
        columns
            .iter_mut()
            .zip(z.iter())
            .for_each(|(column, square)| column.z = square.sqrt().copysign(column.z));

        // In this order, the products skip the blocks of zeros.
        columns.sort_unstable_by_key(|column| column.rows);
        columns.iter().enumerate().for_each(|(i, column)| (d[i], z[i]) = (column.d, column.z));
        let (mut old, stack) = temp_mat_zeroed::<f64, _, _>(n, k, stack);
        let (mut mixture, stack) = temp_mat_zeroed::<f64, _, _>(k, k, stack);
        let (mut new, _) = temp_mat_zeroed::<f64, _, _>(n, k, stack);
        let (mut old, mut mixture, mut new) = (old.as_mat_mut(), mixture.as_mat_mut(), new.as_mat_mut());
        for (j, (root, column)) in roots.iter().zip(&*columns).enumerate() {
            old.as_mut().col_mut(j).copy_from(q.as_ref().col(column.index));
            let weights = mixture.as_mut().col_mut(j).try_as_col_major_mut()?.as_slice_mut();
            for (weight, (&d, z)) in weights.iter_mut().zip(d.iter().zip(z.iter())) {
                *weight = z / root.below(d);
            }
            let shrink = faer::ColRef::from_slice(weights).squared_norm_l2().sqrt().recip();
            weights.iter_mut().for_each(|weight| *weight *= shrink);
        }
        let [all, lower] =
            [Rows::All, Rows::Lower].map(|rows| columns.partition_point(|column| column.rows < rows));
        for (rows, inner) in [(0..n / 2, 0..lower), (n / 2..n, all..k)] {
            let (left, right) =
                (old.as_ref().get(rows.clone(), inner.clone()), mixture.as_ref().get(inner, ..));
            matmul(new.as_mut().get_mut(rows, ..), Accum::Replace, left, right, 1.0, Par::Seq);
        }
        for (j, (root, column)) in roots.iter().zip(&*columns).enumerate() {
            q.as_mut().col_mut(column.index).copy_from(new.as_ref().col(j));
            values[column.index] = root.pole + root.offset;
        }
        Some(())
    }
}
