//! Constants, and functions of each element.

use gradlift::{Complex, DType, arange, complex, constant, eye, full, linspace, ones, random, select, zeros};

use super::{Site, Value};
use crate::data::{self, Numbers};

impl Site<'_> {
    /// A plain float, which is often one that the simplifier has a rule for.
    fn number(&mut self) -> f64 {
        if self.dice.one_in(2) {
            return self.dice.pick(&[0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 4.0, 3.0]);
        }
        Numbers::new(&mut self.dice, self.tracer.program.flavour(), 1).float()
    }

    pub fn constant(&mut self) -> Value {
        let (program, room) = (self.tracer.program, self.room());
        let (dtype, shape) = (program.dtype(&mut self.dice), program.shape(&mut self.dice, room.min(600)));
        if self.dice.one_in(2) {
            let data = data::array(&mut self.dice, program.flavour(), dtype, &shape);
            return call!(self, data => constant(&data));
        }
        let (n, c) = (program.extent(&mut self.dice).min(room), self.number());
        let x = call!(self, shape, n, c =>
            zeros(&shape), ones(&shape), full(&shape, c), arange(n), eye(n.min(20)), linspace(c, 2.0, n));
        self.cast(x, dtype)
    }

    pub fn random(&mut self, x: Value) -> Value {
        let room = self.room() / 16;
        let (seed, shape) = (self.fit(x, DType::I64, &[]), self.tracer.program.shape(&mut self.dice, room));
        let key = call!(self, seed =>
            random::key(seed), random::fold_in(random::key(7), seed),
            random::split(random::key(seed), 3).at(1));
        if self.step.seed.is_multiple_of(5) {
            return self.draws(key, seed);
        }
        call!(self, key, shape =>
            random::uniform(key, &shape), random::uniform_f32(key, &shape),
            random::normal(key, &shape), random::normal_f32(key, &shape))
    }

    pub fn conversion(&mut self, x: Value) -> Value {
        use DType::*;
        if x.dtype().is_float() && self.dice.one_in(6) {
            let y = self.partner(x);
            return call!(self, x, y => complex(x, y));
        }
        let dtype = self.dice.pick(&[F32, F32, F64, F64, I64, I64, Bool, C64, C128]);
        self.cast(x, dtype)
    }

    pub fn unary(&mut self, x: Value) -> Value {
        match x.dtype() {
            DType::Bool => call!(self, x => !x),
            DType::I64 => call!(self, x => -x, x.abs(), x.sign(), x.relu(), x.square(), x.powi(3), x.floor()),
            _ if self.dice.one_in(12) => {
                self.tracer.hides_slopes.set(true);
                call!(self, x => x.stop_gradient())
            }
            DType::C64 | DType::C128 => {
                call!(self, x =>
                    -x, x.conj(), x.abs(), x.sign(), x.angle(), x.square(), x.recip(), x.sqrt(), x.is_finite())
            }
            _ => call!(self, x =>
                -x, -x, x.abs(), x.sign(), x.floor(), x.ceil(), x.round(), x.relu(), x.relu(), x.square(), x.recip(),
                x.sqrt(), x.abs().sqrt(), x.powi(3), x.powi(-2), x.powi(0), x.powi(67), x.is_nan(),
                x.is_finite()),
        }
    }

    pub fn math(&mut self, x: Value) -> Value {
        let x = self.inexact(x);
        if x.dtype().is_complex() {
            call!(self, x => x.exp(), x.log(), x.sin(), x.cos(), x.tan(), x.sinh(), x.cosh(), x.tanh())
        } else if self.step.seed.is_multiple_of(10) {
            self.density(x)
        } else if self.dice.one_in(2) {
            call!(self, x =>
                x.exp(), x.sin(), x.cos(), x.sin() * x.cos(), x.tanh(), x.sigmoid(), x.softplus())
        } else if self.dice.one_in(4) {
            self.special(x)
        } else {
            call!(self, x =>
                x.expm1(), x.log(), x.log1p(), x.tan(), x.asin(), x.acos(), x.atan(), x.sinh(), x.cosh(),
                x.asinh(), x.acosh(), (x.square() + 1.5).acosh(), x.atanh(), x.erf(), x.erfc(), x.erfinv(),
                x.lgamma(), x.digamma(), x.polygamma(1), x.polygamma(3), (x.abs() + 0.5).log())
        }
    }

    fn special(&mut self, x: Value) -> Value {
        if !self.dice.one_in(3) {
            return call!(self, x =>
                x.ndtr(), x.log_ndtr(), x.ndtri(), x.sigmoid().ndtri(), (-x.abs()).log1mexp(), x.sinc(), x.i0e(),
                x.i1e());
        }
        let y = self.partner(x);
        // The interpreter takes each element through a loop of its own, whose length grows with the shapes.
        if x.size().saturating_mul(y.size()) > self.room() / 8 {
            return call!(self, x, y => x.xlogy(y), x.abs().lbeta(y.abs()));
        }
        let a = call!(self, x => x.minimum(50), x.abs().minimum(50));
        call!(self, a, y => a.lbeta(y), a.gammainc(y), a.gammaincc(y.abs()), a.betainc(y.abs(), y.sigmoid()))
    }

    pub fn binary(&mut self, x: Value) -> Value {
        let y = self.partner(x);
        let (x, y) = if self.dice.one_in(2) { (x, y) } else { (y, x) };
        match x.dtype() {
            DType::Bool => call!(self, x, y => x & y, x | y, x ^ y, x.eq(y), x & !y),
            DType::I64 if self.dice.one_in(20) => call!(self, x, y => x / y, x % y),
            DType::I64 => call!(self, x, y =>
                x + y, x - y, x * y, x / select(y.eq(0), -1, y), x.maximum(y), x.minimum(y), x & y, x | y,
                x ^ y),
            _ if !self.dice.one_in(3) => call!(self, x, y => x + y, x + y, x - y, x * y, x * y, x * y, x / y),
            _ if x.dtype().is_complex() || y.dtype().is_complex() => {
                call!(self, x, y => x * y.conj(), x - y, x.pow(y))
            }
            _ => call!(self, x, y =>
                x.maximum(y), x.minimum(y), x.pow(y), x.abs().pow(y), x.atan2(y), x.hypot(y), x.logaddexp(y),
                x.clamp(-y, y), x % y),
        }
    }

    pub fn with_number(&mut self, x: Value) -> Value {
        let x = self.numeric(x);
        if x.dtype() == DType::I64 {
            let c = Numbers::new(&mut self.dice, self.tracer.program.flavour(), 1).integer();
            let d = self.dice.pick(&[1i64, -1, 2, 3, 8, -4, i64::MIN]);
            return call!(self, x, c, d =>
                x + c, c - x, x * c, x / d, x % d, x & c, x ^ d, x.maximum(c), x.clamp(c, 3));
        }
        let c = self.number();
        if x.dtype().is_complex() {
            let z = Complex::new(c, self.number());
            return call!(self, x, c, z => x + c, x * c, x / c, c - x, z * x, x / z, z / x, z + x);
        }
        call!(self, x, c =>
            x + c, x - c, c - x, x * c, c * -x, x / c, c / x, -x - c, x.pow(c), x.pow(x.full_like(c)),
            x.maximum(c), x.minimum(c), x.clamp(c, 1.0))
    }

    pub fn compare(&mut self, x: Value) -> Value {
        let y = self.partner(x);
        if x.dtype().is_complex() || x.dtype() == DType::Bool {
            return call!(self, x, y => x.eq(y), x.ne(y));
        }
        call!(self, x, y => x.lt(y), x.le(y), x.gt(y), x.ge(y), x.eq(y), x.ne(y))
    }

    pub fn select(&mut self, x: Value) -> Value {
        let y = self.partner(x);
        let c = self.operand();
        let c = self.within(c, &x.shape());
        let c = self.truth(c);
        call!(self, c, x, y => select(c, x, y), select(c, y, x), select(!c, x, x.zeros_like()))
    }
}
