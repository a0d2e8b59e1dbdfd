//! Products, factorisations and images.

use gradlift::{Padding, concat, einsum, eye};

use super::{Site, Value};

impl Site<'_> {
    pub fn product(&mut self, x: Value) -> Value {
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
            return call!(self, a, b => a.solve(b), a.inv(), a.logdet(), a.lstsq(b));
        }
        call!(self, a, b =>
            a.solve(b), a.inv(), a.logdet(), a.det(), a.cholesky(), a.solve_triangular(b),
            a.solve_upper_triangular(b), a.take(1.., -1).lstsq(b), a.take(1.., -2).lstsq(b.at(1..)),
            concat([a, a], -1).lstsq(b))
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
