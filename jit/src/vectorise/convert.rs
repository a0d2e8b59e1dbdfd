//! Conversions between types and widths, and the integer operations that go by way of floats.

use gradlift_trace::graph::{Binary, Elem, Scalar, Site, Unary};

use super::{Computer, Lanes};
use crate::frame::{Cause, Link};
use crate::vector::{Op, Predicate, Value, Width};

/// Adding this to a whole number that is at most [`SMALL`] in magnitude puts that number in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;
const SMALL: u64 = 1 << 50;
const TWO_32: f64 = (1u64 << 32) as f64;
const TWO_63: f64 = (1u64 << 63) as f64;

impl Computer<'_> {
    /// Floats or truth values at this width.
    pub(super) fn resized(&mut self, x: &Lanes, width: Width) -> Lanes {
        if self.b.ty(x[0]).width() == width {
            return x.clone();
        }
        let register = |number: usize| match width {
            Width::Double => self.b.op(Op::Widen { high: number % 2 == 1 }, &[x[number / 2]]),
            Width::Single => self.b.op(Op::Narrow, &[x[2 * number], x[(2 * number + 1).min(x.len() - 1)]]),
        };
        let count = if width == Width::Double { 2 * x.len() } else { x.len().div_ceil(2) };
        let mut lanes: Lanes = (0..count).map(register).collect();
        lanes.truncate(self.registers(width).count());
        lanes
    }

    pub(super) fn cast(&mut self, x: &Lanes, from: Elem, to: Elem) -> Lanes {
        match (from, to) {
            _ if from == to => x.clone(),
            (_, Elem::Bool) => {
                let zero = self.number(from, 0.0);
                self.map(x, |c, x| c.binary(Binary::Ne, from, x, zero))
            }
            (Elem::Bool, _) => {
                let [one, zero] = [1.0, 0.0].map(|value| self.number(to, value));
                self.select(x, &self.repeat(one), &self.repeat(zero))
            }
            (Elem::I64, Elem::F64) => self.map(x, Self::integer_to_float),
            (Elem::I64, _) => {
                let wide = self.map(x, |c, x| {
                    let short = c.rounded_to_odd(x);
                    c.integer_to_float(short)
                });
                self.resized(&wide, Width::Single)
            }
            (_, Elem::I64) => {
                let wide = self.resized(x, Width::Double);
                let whole = self.map(&wide, |c, x| c.b.op(Op::Trunc, &[x]));
                let fast = self.map(&whole, Self::small_float_to_integer);
                let is_small = self.map(&wide, |c, x| {
                    let magnitude = c.unary(Unary::Abs, Elem::F64, x);
                    c.b.with_constant(Op::Compare(Predicate::Le), magnitude, (SMALL as f64).to_bits())
                });
                let any_large = self.holds_anywhere(&is_small, false);
                self.unless(&fast, any_large, |c| c.map(&whole, Self::whole_float_to_integer))
            }
            _ => self.resized(x, Width::of(to)),
        }
    }

    fn small_float_to_integer(&mut self, x: Value) -> Value {
        let shifted = self.b.with_constant(Op::Add, x, ROUNDER.to_bits());
        self.b.with_constant(Op::IntSub, shifted, ROUNDER.to_bits())
    }

    fn small_integer_to_float(&mut self, x: Value) -> Value {
        let shifted = self.b.with_constant(Op::IntAdd, x, ROUNDER.to_bits());
        self.b.with_constant(Op::Sub, shifted, ROUNDER.to_bits())
    }

    /// Rust's `as`, from the two halves of the number, each of which is small.
    fn whole_float_to_integer(&mut self, x: Value) -> Value {
        let (zero, least) = (self.number(Elem::F64, 0.0), self.number(Elem::F64, -TWO_63));
        let nan = self.b.op(Op::Compare(Predicate::Unordered), &[x, x]);
        let x = self.choose(nan, zero, x);
        let x = self.b.op(Op::Max, &[x, least]);
        let scaled = self.b.with_constant(Op::Mul, x, (1.0 / TWO_32).to_bits());
        let high = self.b.op(Op::Floor, &[scaled]);
        let whole_part = self.b.with_constant(Op::Mul, high, TWO_32.to_bits());
        let low = self.b.op(Op::Sub, &[x, whole_part]);
        let [high, low] = [high, low].map(|half| self.small_float_to_integer(half));
        let high = self.b.op(Op::Shl(32), &[high]);
        let sum = self.b.op(Op::IntAdd, &[high, low]);
        let fits = self.b.with_constant(Op::Compare(Predicate::Lt), x, TWO_63.to_bits());
        let most = self.constant_of(Scalar::I64(i64::MAX), Width::Double);
        self.choose(fits, sum, most)
    }

    /// Each half of the integer becomes the mantissa of a float, exactly; the offsets that this adds cancel exactly
    /// too, so the one rounding is that of the last addition.
    fn integer_to_float(&mut self, x: Value) -> Value {
        let [low_base, high_base] = [1u128 << 52, (1 << 84) + (1 << 63)].map(|value| value as f64);
        let (low, high) = (self.b.with_constant(Op::And, x, 0xffff_ffff), self.b.op(Op::Shr(32), &[x]));
        let low = self.b.with_constant(Op::Or, low, low_base.to_bits());
        let high = self.b.with_constant(Op::Xor, high, high_base.to_bits());
        let high = self.b.with_constant(Op::Sub, high, (low_base + high_base).to_bits());
        self.b.op(Op::Add, &[high, low])
    }

    /// An integer that an `f64` holds exactly and that rounds to the same `f32`: a large one keeps, of its 11 low bits,
    /// only whether any is set.
    fn rounded_to_odd(&mut self, x: Value) -> Value {
        let low = self.b.with_constant(Op::And, x, 0x7ff);
        let sticky = self.b.with_constant(Op::IntAdd, low, 0x7ff);
        let marked = self.b.op(Op::Or, &[x, sticky]);
        let short = self.b.with_constant(Op::And, marked, !0x7ff);
        let is_large = self.is_large(x);
        self.choose(is_large, short, x)
    }

    /// Whether an integer is outside `-SMALL..SMALL`.
    fn is_large(&mut self, x: Value) -> Value {
        let shifted = self.b.with_constant(Op::IntAdd, x, SMALL);
        let excess = self.b.op(Op::Shr(SMALL.ilog2() as u8 + 1), &[shifted]);
        self.b.with_constant(Op::IntGreater, excess, 0)
    }

    /// The quotient of two small numbers is too far below a whole number to be rounded up to it.
    pub(super) fn floor_divide(&mut self, a: &Lanes, b: &Lanes, site: Site) -> Lanes {
        let is_zero = self.map(b, |c, b| c.b.with_constant(Op::IntEqual, b, 0));
        self.fail_if(&is_zero, a, (Cause::DivideByZero, site), 0);
        let fast = self.zip(a, b, |c, a, b| {
            let [a, b] = [a, b].map(|x| c.small_integer_to_float(x));
            let quotient = c.b.op(Op::Div, &[a, b]);
            let floored = c.b.op(Op::Floor, &[quotient]);
            c.small_float_to_integer(floored)
        });
        let is_large = self.zip(a, b, |c, a, b| {
            let large = [a, b].map(|x| c.is_large(x));
            c.b.op(Op::Or, &large)
        });
        let any_large = self.holds_anywhere(&is_large, true);
        self.unless(&fast, any_large, |c| c.by_routine(Link::Divide, &[a, b]))
    }

    pub(super) fn index(&mut self, x: &Lanes, from: Elem, len: usize, site: Site) -> Lanes {
        let given = if from.is_float() { self.resized(x, Width::Double) } else { x.clone() };
        let index = match from {
            Elem::I64 => given.clone(),
            // A float that is not small gives an integer that is not.
            _ if (len as u64) < SMALL => self.map(&given, Self::small_float_to_integer),
            _ => self.cast(&given, Elem::F64, Elem::I64),
        };
        let wrapped = self.map(&index, |c, index| {
            let turned = c.b.with_constant(Op::IntAdd, index, len as u64);
            c.b.op(Op::Select, &[index, turned, index])
        });
        let last = self.constant_of(Scalar::I64(len as i64 - 1), Width::Double);
        let failed = self.zip(&wrapped, &given, |c, wrapped, given| {
            let room = c.b.op(Op::IntSub, &[last, wrapped]);
            let outside = c.b.op(Op::Or, &[wrapped, room]);
            if !from.is_float() {
                return outside;
            }
            let whole = c.b.op(Op::Floor, &[given]);
            let fractional = c.b.op(Op::Compare(Predicate::Ne), &[whole, given]);
            let fractional = c.b.op(Op::Bits, &[fractional]);
            c.b.op(Op::Or, &[outside, fractional])
        });
        self.fail_if(
            &failed,
            &given,
            (if from.is_float() { Cause::FloatIndex } else { Cause::Index }, site),
            len,
        );
        wrapped
    }
}
