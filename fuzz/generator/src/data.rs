//! The numbers that programs run on.

use gradlift::{Array, Complex, DType};

use crate::Program;
use crate::dice::Dice;

/// What kind of numbers an array holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    /// Small multiples of a half, which are often tied or zero.
    Halves,
    /// Anything between -2 and 2, which is never at a kink.
    Generic,
    /// Inside the domain of nearly every function.
    Positive,
    /// Halves, and now and then a special value.
    Special,
}

impl Flavour {
    pub const ALL: [Flavour; 4] = [Flavour::Halves, Flavour::Generic, Flavour::Positive, Flavour::Special];
}

const SPECIAL_FLOATS: [f64; 14] = {
    let infinity = f64::INFINITY;
    [
        0.0,
        -0.0,
        f64::NAN,
        infinity,
        -infinity,
        5e-324,
        1e-310,
        -1e-42,
        1e300,
        -3e38,
        1e19,
        -9.3e18,
        710.0,
        3e9,
    ]
};
const SPECIAL_INTEGERS: [i64; 6] = [i64::MIN, i64::MAX, -1, 1 << 32, (1 << 53) + 1, -(1 << 31)];

/// Draws the elements of one array.
pub struct Numbers<'a> {
    dice: &'a mut Dice,
    flavour: Flavour,
    /// One element in this many is special. In some long arrays few are, so that not every sum is NaN.
    rarity: usize,
}

impl<'a> Numbers<'a> {
    pub fn new(dice: &'a mut Dice, flavour: Flavour, count: usize) -> Numbers<'a> {
        let rarity = dice.pick(&[3, count.max(3)]);
        Numbers { dice, flavour, rarity }
    }

    pub fn float(&mut self) -> f64 {
        match self.flavour {
            Flavour::Special if self.dice.one_in(self.rarity) => self.dice.pick(&SPECIAL_FLOATS),
            Flavour::Halves | Flavour::Special => self.dice.below(13) as f64 / 2.0 - 3.0,
            Flavour::Generic => self.dice.fraction() * 4.0 - 2.0,
            Flavour::Positive => self.dice.fraction() * 0.8 + 0.1,
        }
    }

    pub fn integer(&mut self) -> i64 {
        match self.flavour {
            Flavour::Special if self.dice.one_in(self.rarity) => self.dice.pick(&SPECIAL_INTEGERS),
            Flavour::Positive => self.dice.between(1, 40) as i64,
            _ => self.dice.below(15) as i64 - 7,
        }
    }
}

pub fn array(dice: &mut Dice, flavour: Flavour, dtype: DType, shape: &[usize]) -> Array {
    let mut numbers = Numbers::new(dice, flavour, shape.iter().product());
    let array = match dtype {
        DType::F32 => Array::from_fn(shape, |_| numbers.float() as f32),
        DType::C64 => Array::from_fn(shape, |_| Complex::new(numbers.float() as f32, numbers.float() as f32)),
        DType::C128 => Array::from_fn(shape, |_| Complex::new(numbers.float(), numbers.float())),
        DType::I64 => Array::from_fn(shape, |_| numbers.integer()),
        DType::Bool => Array::from_fn(shape, |_| numbers.dice.one_in(2)),
        _ => Array::from_fn(shape, |_| numbers.float()),
    };
    array.expect("generated arrays are small")
}

/// The arguments of a program. Their types and shapes do not depend on the flavour.
pub fn arguments(program: &Program, flavour: Flavour) -> Vec<Array> {
    let argument = |&seed: &u16| {
        let dice = &mut Dice(seed.into());
        let (dtype, shape) = (program.dtype(dice), program.shape(dice, program.size()));
        array(&mut Dice(dice.next() ^ u64::from(program.data_seed)), flavour, dtype, &shape)
    };
    program.inputs.iter().map(argument).collect()
}
