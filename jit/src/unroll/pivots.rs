//! Products of pivots, without overflow on the way and without a branch.

use gradlift_trace::graph::Binary;

use super::entry::Entry;

/// 2^340. A product of three numbers between it and its reciprocal is a normal number.
const BOUND: f64 = f64::from_bits((1023 + 340) << 52);
/// Takes any finite number that is out of those bounds to within about them.
const RADIX: f64 = BOUND * BOUND;

/// The number `fraction * RADIX^exponent`.
#[derive(Clone, Copy)]
struct Scaled<'a> {
    fraction: Entry<'a>,
    exponent: Entry<'a>,
}

impl<'a> Scaled<'a> {
    fn new(x: Entry<'a>) -> Self {
        let (large, small) = (x.abs().is_above(BOUND), x.abs().is_below(1.0 / BOUND));
        let by_size = |values: [f64; 3]| {
            large.select(x.fill(values[0]), small.select(x.fill(values[2]), x.fill(values[1])))
        };
        Scaled { fraction: x * by_size([1.0 / RADIX, 1.0, RADIX]), exponent: by_size([1.0, 0.0, -1.0]) }
    }

    fn times(self, other: Self) -> Self {
        let product = Scaled::new(self.fraction * other.fraction);
        Scaled { exponent: product.exponent + (self.exponent + other.exponent), ..product }
    }

    fn of(factors: &[Entry<'a>]) -> Self {
        factors.iter().map(|&x| Scaled::new(x)).reduce(Scaled::times).expect("there is a factor")
    }

    fn value(self) -> Entry<'a> {
        let Scaled { fraction, exponent } = self;
        let step = exponent.is_below(0.0).select(fraction.fill(1.0 / RADIX), fraction.fill(RADIX));
        // Three steps take any fraction out of the range of `f64`.
        [0.0, 1.0, 2.0]
            .into_iter()
            .fold(fraction, |x, done| exponent.abs().is_above(done).select(x * step, x))
    }
}

/// The product of at least one factor.
pub fn product<'a>(factors: &[Entry<'a>]) -> Entry<'a> {
    match *factors {
        [x] => x,
        [x, y] => x * y,
        // If `x y` leaves the range, both lie on one side of 1, and only a `z` on the other can bring it back.
        [x, y, z] => {
            let size = (x * y).abs();
            let normal = size.is_below(f64::INFINITY).binary(Binary::And, size.is_above(f64::MIN_POSITIVE));
            let exact = normal.binary(Binary::Or, x.is(0.0));
            exact.select(x * y * z, x * (y * z))
        }
        _ => Scaled::of(factors).value(),
    }
}

/// The logarithm of the magnitude of the product of at least one factor.
pub fn log_magnitude<'a>(factors: &[Entry<'a>]) -> Entry<'a> {
    let Scaled { fraction, exponent } = Scaled::of(factors);
    fraction.abs().log() + exponent * exponent.fill(RADIX.ln())
}
