//! Textbook loops for small matrices. `a` is `[n, n]` by columns and `b` is `[n, k]` by rows.

/// Subtracts `scale` times `x` from `y`.
pub(super) fn subtract(y: &mut [f64], scale: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y -= scale * x);
}

/// Replaces the lower triangle by its Cholesky factor, and returns whether there is one.
pub(super) fn cholesky(n: usize, a: &mut [f64]) -> bool {
    for j in 0..n {
        let (done, rest) = a.split_at_mut(j * n);
        let column = &mut rest[j..n];
        for earlier in done.chunks_exact(n) {
            subtract(column, earlier[j], &earlier[j..]);
        }
        if !(column[0] > 0.0 && column[0].is_finite()) {
            return false;
        }
        let root = column[0].sqrt();
        column[0] = root;
        column[1..].iter_mut().for_each(|x| *x /= root);
    }
    true
}

/// Gaussian elimination with partial pivoting, applied to `b` as well. It leaves the upper factor in `a`, and
/// returns whether the number of row exchanges is odd.
pub(super) fn eliminate(n: usize, k: usize, a: &mut [f64], b: &mut [f64]) -> bool {
    let mut odd = false;
    for j in 0..n {
        let column = &a[j * n..][..n];
        let pivot = (j..n).fold(j, |best, i| if column[i].abs() > column[best].abs() { i } else { best });
        if pivot != j {
            odd = !odd;
            (j..n).for_each(|c| a.swap(c * n + j, c * n + pivot));
            (0..k).for_each(|c| b.swap(j * k + c, pivot * k + c));
        }
        eliminate_below(n, j, a);
        let (done, rest) = b.split_at_mut((j + 1) * k);
        for (i, &multiplier) in a[j * n..][j + 1..n].iter().enumerate() {
            subtract(&mut rest[i * k..][..k], multiplier, &done[j * k..]);
        }
    }
    odd
}

/// One step of elimination: the entries below the pivot `(j, j)` become its multipliers. A zero pivot is the
/// largest of its column, so there is nothing to eliminate.
pub(super) fn eliminate_below(n: usize, j: usize, a: &mut [f64]) {
    let (done, rest) = a.split_at_mut((j + 1) * n);
    let pivot = done[j * n + j];
    if pivot != 0.0 {
        let multipliers = &mut done[j * n + j + 1..];
        multipliers.iter_mut().for_each(|x| *x /= pivot);
        for column in rest.chunks_exact_mut(n) {
            let scale = column[j];
            subtract(&mut column[j + 1..], scale, multipliers);
        }
    }
}

pub(super) fn solve_lower(n: usize, k: usize, a: &[f64], b: &mut [f64]) {
    for (j, column) in a.chunks_exact(n).enumerate() {
        let (row, later) = b[j * k..].split_at_mut(k);
        substitute(row, column[j], later, &column[j + 1..]);
    }
}

pub(super) fn solve_upper(n: usize, k: usize, a: &[f64], b: &mut [f64]) {
    for (j, column) in a.chunks_exact(n).enumerate().rev() {
        let (earlier, row) = b[..(j + 1) * k].split_at_mut(j * k);
        substitute(row, column[j], earlier, &column[..j]);
    }
}

/// Solves for one row of unknowns and removes it from the `others`.
fn substitute(row: &mut [f64], diagonal: f64, others: &mut [f64], weights: &[f64]) {
    row.iter_mut().for_each(|x| *x /= diagonal);
    if let [x] = *row {
        return subtract(others, x, weights);
    }
    for (other, &weight) in others.chunks_exact_mut(row.len()).zip(weights) {
        subtract(other, weight, row);
    }
}
