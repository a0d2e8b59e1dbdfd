//! The derivative of each elementwise op: the tangent of its result `y`, from its operands and their
//! tangents.
//!
//! A constant factor comes last, so that reverse mode meets it first and folds it into a constant seed.

use std::f64::consts::{FRAC_2_SQRT_PI, TAU};

use super::formula::{Known, Tangent};
use crate::graph::{Binary, Builder, Func, Unary};

type Operand<'a> = (Known<'a>, Tangent<'a>);

pub(super) fn unary<'a>(op: Unary, (x, dx): Operand<'a>, y: Known<'a>) -> Tangent<'a> {
    match op {
        Unary::Neg => -dx,
        // Where `y` is not positive it is 0 or NaN, and so is the slope.
        Unary::Abs => {
            dx * y.fill(0.0).binary(Binary::Lt, y).select(sign_bit(x), y.with(Builder::stop_gradient))
        }
        Unary::Sqrt => dx / y * y.fill(0.5),
        Unary::Floor | Unary::Ceil | Unary::Not => dx.absent(),
    }
}

pub(super) fn binary<'a>(
    op: Binary,
    (a, da): Operand<'a>,
    (b, db): Operand<'a>,
    y: Known<'a>,
) -> Tangent<'a> {
    use Binary::*;
    let same = |ours: Tangent<'_>, theirs: Tangent<'_>| {
        let key = |t: Tangent<'_>| t.masked.map(|t| (t.value, t.mask));
        key(ours) == key(theirs)
    };
    match op {
        Add => da + db,
        Sub => da - db,
        Mul if a.id == b.id && same(da, db) => da * a * a.fill(2.0),
        Mul => da * b + db * a,
        Div if da.masked.is_some() => (da - db * y) / b,
        // `db / b` is the relative change, which stays in range where `y / b` need not: `b` may be the large or
        // small argument of a logarithm whose second derivative this is.
        Div => match a.constant() {
            // `y / a` is `1 / b`, with no second division.
            Some(numerator) if (1e-6..1e6).contains(&numerator.abs()) => -(db * (y * numerator.recip()) * y),
            _ => -(db / b * y),
        },
        Max | Min => {
            let (low, high) = if op == Max { (a, b) } else { (b, a) };
            let (takes_a, takes_b) = (!low.binary(Lt, high), !high.binary(Lt, low));
            // Beside a NaN both are taken, as at a tie.
            let share = takes_a.binary(And, takes_b).select(y.fill(0.5), y.fill(1.0));
            (da.only(takes_a) + db.only(takes_b)) * share
        }
        CopySign => da.times(|| sign_bit(a) * sign_bit(b)),
        Lt | Le | Eq | Ne | And | Or | Xor | Shl | Shr => da.absent(),
    }
}

/// `args` has one operand, or two.
pub(super) fn math<'a>(func: Func, args: &[Operand<'a>], y: Known<'a>) -> Tangent<'a> {
    use Func::*;
    let ((x, dx), (z, dz)) = (args[0], args[args.len() - 1]);
    let sqrt = |x: Known<'a>| x.unary(Unary::Sqrt);
    match func {
        Exp => dx * y,
        Expm1 => dx * x.math(Exp),
        Log => dx / x,
        Log1p => dx / (x + 1.0),
        Sin => dx * x.math(Cos),
        Cos => -(dx * x.math(Sin)),
        Tan => dx * (y * y + 1.0),
        Asin => dx / sqrt(one_minus_square(x)),
        Acos => -(dx / sqrt(one_minus_square(x))),
        Atan => {
            let (steep, ratio, _) = octant(x, x.fill(1.0));
            let square = ratio * ratio;
            dx * (steep.select(square, x.fill(1.0)) / (square + 1.0))
        }
        Sinh => dx * x.math(Cosh),
        Cosh => dx * x.math(Sinh),
        Tanh => dx * x.math(TanhSlope),
        TanhSlope => dx * (y * x.math(Tanh)) * y.fill(-2.0),
        Asinh => dx / x.math2(Hypot, x.fill(1.0)),
        Acosh => dx / (sqrt(x - 1.0) * sqrt(x + 1.0)),
        Atanh => dx / one_minus_square(x),
        Sigmoid => dx * x.math(SigmoidSlope),
        SigmoidSlope => -(dx * (y * (x * 0.5).math(Tanh))),
        Softplus => dx * x.math(Sigmoid),
        Erf => dx * (-(x * x)).math(Exp) * y.fill(FRAC_2_SQRT_PI),
        Erfc => dx * (-(x * x)).math(Exp) * y.fill(-FRAC_2_SQRT_PI),
        ErfInv => dx * (y * y).math(Exp) * y.fill(FRAC_2_SQRT_PI.recip()),
        Ndtr => dx * (x * x * -0.5).math(Exp) * y.fill(TAU.sqrt().recip()),
        LogNdtr => dx * x.math(LogNdtrSlope),
        LogNdtrSlope => -(dx * log_ndtr_bend(x, y)),
        Ndtri => {
            // In the tails `exp(y^2 / 2)` would magnify the rounding of `y`, which Mills' ratio does not.
            let (size, is_left) = (y.unary(Unary::Abs), y.binary(Binary::Lt, y.fill(0.0)));
            let tail = is_left.select(x, x.fill(1.0) - x) * (-size).math(LogNdtrSlope);
            let central = (y * y * -0.5).math(Exp) * TAU.sqrt().recip();
            dx / y
                .fill(1.0)
                .binary(Binary::Lt, size)
                .binary(Binary::And, !size.is(f64::INFINITY))
                .select(tail, central)
        }
        Lgamma => dx * x.math(Digamma),
        Digamma => dx * x.fill(1.0).math2(Polygamma, x),
        Polygamma => dz.times(|| (x + 1.0).math2(Polygamma, z)),
        Pow => dx.times(|| power_slope(x, z)) + dz.times(|| y * x.is(0.0).select(x.fill(1.0), x).math(Log)),
        Atan2 => {
            let (steep, ratio, larger) = octant(x, z);
            let along = y.fill(1.0) / (ratio * ratio + 1.0);
            let slope = |is_larger: Known<'a>| is_larger.select(ratio * along, along) / larger;
            dx.times(|| slope(steep)) - dz.times(|| slope(!steep))
        }
        Hypot => {
            let (steep, ratio, larger) = octant(x, z);
            let along = sign_bit(larger) / sqrt(ratio * ratio + 1.0);
            let slope =
                |is_larger: Known<'a>| y.is(0.0).select(y.fill(0.0), is_larger.select(along, ratio * along));
            dx.times(|| slope(steep)) + dz.times(|| slope(!steep))
        }
        Remainder => dx - dz.times(|| ((x - y) / z + 0.5).unary(Unary::Floor)),
    }
}

/// Minus the second derivative of `log_ndtr`, which is `slope * (x + slope)`. On the left that sum cancels, so there it is
/// Laplace's continued fraction, which beyond 5 is within 1e-17 after 30 levels.
fn log_ndtr_bend<'a>(x: Known<'a>, slope: Known<'a>) -> Known<'a> {
    let level = |rest: Known<'a>, k: u8| x.fill(k.into()) / (rest - x);
    let rest = (2..=30).rev().fold(x.fill(0.0), level);
    let sum = level(rest, 1);
    let near = slope.is(0.0).select(x.fill(0.0), slope * (x + slope));
    x.binary(Binary::Lt, x.fill(-5.0)).select(x.fill(1.0) - sum * (rest - sum), near)
}

/// Whether `a` is the larger in size, the smaller over the larger, and the larger. Slopes written in that
/// ratio do not overflow, and their own derivatives do not cancel as that of `a / hypot(a, b)` does near an
/// axis.
fn octant<'a>(a: Known<'a>, b: Known<'a>) -> (Known<'a>, Known<'a>, Known<'a>) {
    let steep = b.unary(Unary::Abs).binary(Binary::Lt, a.unary(Unary::Abs));
    let larger = steep.select(a, b);
    (steep, steep.select(b, a) / larger, larger)
}

/// 1 or -1, as the sign bit says.
fn sign_bit(x: Known<'_>) -> Known<'_> {
    x.fill(1.0).binary(Binary::CopySign, x)
}

/// `1 - x^2`. The factored form does not cancel near 1, and the plain form's derivative does not near 0.
fn one_minus_square(x: Known<'_>) -> Known<'_> {
    let (one, small) = (x.fill(1.0), x.unary(Unary::Abs).binary(Binary::Lt, x.fill(0.5)));
    small.select(one - x * x, (one - x) * (one + x))
}

/// `n x^(n - 1)`, and 0 for `n = 0` even where `1 / x` is not finite.
fn power_slope<'a>(x: Known<'a>, n: Known<'a>) -> Known<'a> {
    let invertible = x.fill(f32::MIN_POSITIVE.into()).binary(Binary::Le, x.unary(Unary::Abs));
    let flat = n.is(0.0).binary(Binary::And, !invertible);
    // Where `n` is so large that `n - 1` is rounded, that is even and would drop the sign of a negative `x`.
    let unsigned = x.binary(Binary::Lt, x.fill(0.0)).binary(Binary::And, !(n - 1.0 - n).is(-1.0));
    unsigned.select(-n, n) * x.math2(Func::Pow, flat.select(n.fill(0.0), n - 1.0))
}
