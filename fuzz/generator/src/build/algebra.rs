//! Products, factorisations and images.

use gradlift::solvers::{OdeOptions, custom_root, fixed_point, odeint, root};
use gradlift::{Padding, Sparse, Tensor, arange, concat, einsum, eye};

use super::{Site, Value};

impl Site<'_> {
    pub fn product(&mut self, x: Value) -> Value {
        if self.dice.one_in(8) {
            return self.sparse_product(x);
        }
        let x = self.numeric(x);
        let x = self.ranked(x, 1);
        let (y, inner) = (self.operand(), x.dim(-1));
        let most = 16 * self.room() / x.size().max(1);
        let columns = Some(self.tracer.program.extent(&mut self.dice)).filter(|&n| n <= most).unwrap_or(2);
        match self.dice.below(10) {
            0 | 1 => {
                let y = self.fit(y, x.dtype(), &[inner]);
                call!(self, x, y => x.matmul(y), y.matmul(x.t()))
            }
            2 if x.size().saturating_mul(y.size()) <= self.room() => {
                let y = self.cast(y, x.dtype());
                call!(self, x, y => x.outer(y))
            }
            3 | 4 if x.rank() > 1 && x.dim(-2).max(inner) <= most => {
                let y = self.like(y, x);
                call!(self, x, y => x.matmul(y.t()), x.t().matmul(y))
            }
            5 if x.rank() <= 3 => {
                let y = self.like(y, x);
                match x.rank() {
                    1 => call!(self, x, y => x.dot(y), einsum("i,i->", [x, y])),
                    2 => call!(self, x, y => einsum("ij,ij->j", [x, y]), einsum("ij,ik,il->ji", [x, y, x])),
                    _ => call!(self, x, y => einsum("ijk,ijk->ki", [x, y]), einsum("ijk,ljk->k", [x, y])),
                }
            }
            6 if inner == 3 => {
                let y = self.like(y, x);
                call!(self, x, y => x.cross(y))
            }
            6 => {
                let y = self.fit(y, x.dtype(), &[columns, inner]);
                call!(self, x, y => x.matmul(y.t()), y.matmul(x.t()))
            }
            _ => {
                let y = self.fit(y, x.dtype(), &[inner, columns]);
                call!(self, x, y => x.matmul(y))
            }
        }
    }

    pub fn solve(&mut self, x: Value) -> Value {
        if self.dice.one_in(6) {
            return self.sparse_solve(x);
        }
        if self.dice.one_in(8) {
            return self.iterated_solve(x);
        }
        let x = self.inexact(x);
        let n = self.tracer.program.extent(&mut self.dice).min(self.room().isqrt() / 2).min(18);
        // A long batch of small matrices has one in each lane.
        let long: &[usize] = if 9 * n * n <= self.room() { &[9] } else { &[2] };
        let (batch, dtype) = (self.dice.pick(&[&[][..], &[], &[2], long]), x.dtype());
        let a = self.resize(x, &[batch, &[n, n]].concat());
        let shift = 2.0 * n as f64;
        // Most are made well conditioned. The others show what a failure gives.
        let a = call!(self, a, n, dtype, shift =>
            a + eye(n).cast(dtype) * shift, a.matmul(a.herm()) + eye(n).cast(dtype), a + eye(n).cast(dtype));
        let (b, sides) = (self.operand(), self.dice.pick(&[vec![n], vec![n, 1], vec![n, 3]]));
        let b = self.fit(b, dtype, &sides);
        if dtype.is_complex() {
            return call!(self, a, b =>
                a.solve(b), a.inv(), a.logdet(), a.lstsq(b), a.det(), a.cholesky(), a.solve_triangular(b),
                a.solve_upper_triangular(b), (a * 0.25).expm());
        }
        call!(self, a, b =>
            a.solve(b), a.inv(), a.logdet(), a.det(), a.cholesky(), a.solve_triangular(b),
            a.solve_upper_triangular(b), a.take(1.., -1).lstsq(b), a.take(1.., -2).lstsq(b.at(1..)),
            concat([a, a], -1).lstsq(b), (a * 0.25).expm())
    }

    fn sparse_product(&mut self, x: Value) -> Value {
        let (x, most) = (self.numeric(x), (self.room().isqrt() / 2).clamp(1, 12));
        let [m, n, entries] = [most, most, 3 * most].map(|most| self.dice.between(1, most));
        let [rows, columns] = [m, n].map(|len| self.places(entries, len));
        let (shape, values) = ([m, n], self.resize(x, &[entries]));
        let (y, sides) = (self.operand(), self.dice.pick(&[vec![n], vec![n, 1], vec![n, 3]]));
        let y = self.fit(y, values.dtype(), &sides);
        call!(self, shape, rows, columns, values, y =>
            Sparse::from_triplets(shape, &rows, &columns, values).matmul(y),
            Sparse::from_triplets(shape, &rows, &columns, values).t().rmatmul(y.t()),
            Sparse::from_triplets(shape, &rows, &columns, values).to_dense())
    }

    fn sparse_solve(&mut self, x: Value) -> Value {
        let (x, most) = (self.float(x), (self.room().isqrt() / 2).clamp(1, 12));
        let [n, entries] = [most, 3 * most].map(|most| self.dice.between(1, most));
        let [rows, columns]: [Vec<usize>; 2] =
            [(); 2].map(|()| (0..n).chain(self.places(entries, n)).collect());
        let batch = self.dice.pick(&[&[][..], &[], &[2]]);
        let (values, dtype) = (self.resize(x, &[batch, &[n + entries]].concat()), x.dtype());
        // The diagonal comes first, and makes most of them well conditioned.
        let shift = self.dice.pick(&[2.0 * entries as f64, 2.0 * entries as f64, 1.0]);
        let values = call!(self, values, n, entries, dtype, shift =>
            values + gradlift::ones(n).pad([[0, entries]]).cast(dtype) * shift);
        let (b, sides) = (self.operand(), self.dice.pick(&[vec![n], vec![n, 1], vec![n, 3]]));
        let b = self.fit(b, dtype, &sides);
        call!(self, n, rows, columns, values, b =>
            Sparse::from_triplets([n, n], &rows, &columns, values).solve(b),
            gradlift::solve_tridiagonal(values.take(1..n, -1) * 0.1, values.take(..n, -1), values.take(..n - 1, -1).sin(), b))
    }

    /// A root or a differential equation, whose solution does not depend on the steps that find it. Their numbers are
    /// bounded, since a failure far out is a matter of rounding.
    fn iterated_solve(&mut self, x: Value) -> Value {
        let x = self.float(x);
        let x = self.small_part(x, if self.scope.runs == 1 { 12 } else { 2 });
        let (x, stiff) = (call!(self, x => x.sin()), self.dice.one_in(3));
        call!(self, x, stiff =>
            root(|y: Tensor| y + 0.25 * y.sin() - x - 3.0, x),
            fixed_point(|y: Tensor| 0.125 * y.cos() + x + 3.0, x),
            custom_root(|y: Tensor| y * y - x - 3.0, || (x + 3.0).sqrt()),
            gradlift::try_while_loop(|y: Tensor| y.abs().sum().lt(1e3), |y| (y * x).cos(), x, 3).0,
            odeint(|_: Tensor, t| x * t + 2.0, x + 2.0, arange(3), OdeOptions::new().stiff(stiff).max_steps(30)))
    }

    /// The rows or the columns of a sparse matrix's triplets.
    fn places(&mut self, entries: usize, len: usize) -> Vec<usize> {
        (0..entries).map(|_| self.dice.below(len)).collect()
    }

    pub fn image(&mut self, x: Value) -> Value {
        let x = self.float(x);
        let side = (self.room() / 8).isqrt().clamp(1, 9);
        let shape = [2, side, side, 3].map(|most| self.dice.between(1, most));
        let (x, size) = (self.resize(x, &shape), self.dice.between(1, 3));
        if self.dice.one_in(3) {
            return call!(self, x, size => x.max_pool(size), x.avg_pool(size));
        }
        let (w, filters) =
            (self.operand(), [size, self.dice.between(1, 3), shape[3], self.dice.between(1, 9)]);
        let w = self.fit(w, x.dtype(), &filters);
        let (stride, padding) = (self.dice.between(1, 3), self.dice.pick(&[Padding::Same, Padding::Valid]));
        call!(self, x, w, stride, padding => x.conv2d(w, stride, padding))
    }
}
