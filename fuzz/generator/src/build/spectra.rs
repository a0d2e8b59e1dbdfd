//! Decompositions, Fourier transforms and sorts.

use gradlift::{arange, concat};

use super::{Site, Value};

impl Site<'_> {
    pub fn decomposition(&mut self, x: Value) -> Value {
        let (x, most) = (self.inexact(x), (self.room().isqrt() / 2).min(18));
        let n = self.tracer.program.extent(&mut self.dice).min(most);
        let (batch, dtype) = (self.dice.pick(&[&[][..], &[], &[2]]), x.dtype());
        let a = self.resize(x, &[batch, &[n, n]].concat());
        // Most get values that are well apart, so that their vectors have slopes.
        let spread = self.dice.pick(&[4.0, 4.0, 4.0, 0.0]);
        let a = call!(self, a, n, dtype, spread => a + ((arange(n) + 1.0) * spread).diag().cast(dtype));
        if self.dice.one_in(3) {
            return call!(self, a => a.eigh().0, a.eigh().1, a.eigh().1 * a.eigh().0.unsqueeze(-2));
        }
        let a = call!(self, a => a, a.take(1.., -1), a.take(..-1, -2), concat([a, a.sin()], -2));
        call!(self, a =>
            a.svd().0, a.svd().1, a.svd().2, a.svd().0.matmul(a.svd().2),
            a.qr().0, a.qr().1, a.qr().0.matmul(a.qr().1.sin()))
    }

    pub fn fourier(&mut self, x: Value) -> Value {
        let x = self.inexact(x);
        let x = self.ranked(x, 1);
        let n = (2 * x.dim(-1) + 1).saturating_sub(self.dice.below(6));
        call!(self, x, n => x.fft(), x.ifft(), x.real().rfft(), x.irfft(n))
    }

    pub fn sorted(&mut self, x: Value) -> Value {
        let x = self.real(x);
        let x = self.ranked(x, 1);
        let (axis, q) = (self.axis(x), self.dice.pick(&[0.0, 0.3, 0.5, 1.0]));
        call!(self, x, axis, q =>
            x.sort(axis), x.sort(axis), x.argsort(axis), x.median_axis(axis), x.quantile_axis(q, axis),
            x.quantile([q, 0.9]))
    }
}
