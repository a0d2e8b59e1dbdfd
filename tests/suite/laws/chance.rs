//! Seeded random data and programs.

use gradlift::prelude::*;

use super::catalogue::{OPS, Op};

/// A SplitMix64 generator.
#[derive(Clone)]
pub struct Chance(pub u64);

impl Chance {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    /// Numbers between 0.1 and 0.9, where every function of the catalogue is defined.
    pub fn array(&mut self, shape: &[usize]) -> Array {
        Array::from_fn(shape, |_| 0.1 + 0.8 * (self.next() >> 11) as f64 / (1u64 << 53) as f64).unwrap()
    }

    /// Such numbers as a run-time input.
    pub fn tensor(&mut self, shape: &[usize]) -> Tensor {
        parameter(self.array(shape))
    }

    /// At least three rows and two columns, now and then too many to be unrolled.
    pub fn matrix_shape(&mut self) -> [usize; 2] {
        [[3, 4, 5, 9][self.below(4)], [2, 3, 4, 17][self.below(4)]]
    }

    /// Up to four axes, some of extent 1 or 0.
    pub fn shape(&mut self) -> Vec<usize> {
        (0..1 + self.below(4)).map(|_| [0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 7, 17][self.below(12)]).collect()
    }

    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        (1..len).for_each(|k| order.swap(k, self.below(k + 1)));
        order
    }
}

/// Steps that each apply an op of the catalogue to one earlier value and mix in another.
pub struct Program(Vec<(&'static Op, usize, usize)>);

impl Program {
    pub fn new(chance: &mut Chance, steps: usize) -> Program {
        Program(
            (0..steps)
                .map(|k| (&OPS[chance.below(OPS.len())], k - chance.below(k.min(1) + 1), chance.below(k + 1)))
                .collect(),
        )
    }

    pub fn name(&self) -> String {
        self.0.iter().map(|(op, ..)| op.0).collect::<Vec<_>>().join(", ")
    }

    /// A matrix of the shape of `x`, with numbers in the range that [`Chance::array`] gives.
    pub fn run(&self, x: Tensor) -> Tensor {
        let mut values = vec![x];
        for &(op, operand, other) in &self.0 {
            let y = (op.1)(values[operand]);
            let y = if y.shape() == x.shape() { y } else { y.sin().mean() };
            values.push(0.5 + 0.4 * (y * values[other] + 0.3 * x).sin());
        }
        values[self.0.len()]
    }
}
