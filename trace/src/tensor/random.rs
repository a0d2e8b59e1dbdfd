//! Random numbers from keys.
//!
//! A key is a tensor of type `i64[2]`, so it passes through loops and `vmap` like any other. Equal keys give equal
//! draws: [`split`] a key for each use. Keys and uniform draws are those of JAX in its 64-bit mode, bit for bit.
//! Draws have no derivative.

use gradlift_runtime::{DType, Result};

use super::arithmetic::binary;
use super::dims::shape_of;
use super::make::iota;
use super::operand::{IntoTerm, Term};
use super::{Ints, Operand, Tensor, integer, stack};
use crate::graph::Binary;
use crate::record::{compose, refuse};

/// The bits of a 32-bit word, which is kept in an `i64`.
const WORD: i64 = 0xFFFF_FFFF;

/// The key for a seed, which is a whole number or a scalar tensor.
#[track_caller]
pub fn key(seed: impl Operand) -> Tensor {
    compose(|| Ok(stack(words(whole_scalar("a seed", seed.seed())?), 0)))
}

/// `count` new keys, as the rows of an `i64[count, 2]`.
#[track_caller]
pub fn split(key: Tensor, count: usize) -> Tensor {
    compose(|| Ok(stack(threefry(key, iota(count))?, 1)))
}

/// A new key from a key and the low 32 bits of a number, such as a loop's step.
#[track_caller]
pub fn fold_in(key: Tensor, data: impl Operand) -> Tensor {
    compose(|| Ok(stack(threefry(key, whole_scalar("what is folded in", data.seed())? & WORD)?, 0)))
}

/// Draws of type `f64` that are uniform from 0 up to 1, which is excluded.
#[track_caller]
pub fn uniform(key: Tensor, shape: impl Ints) -> Tensor {
    compose(|| fractions(key, &shape, DType::F64))
}

/// [`uniform`] draws of type `f32`.
#[track_caller]
pub fn uniform_f32(key: Tensor, shape: impl Ints) -> Tensor {
    compose(|| fractions(key, &shape, DType::F32))
}

/// Standard normal draws of type `f64`.
#[track_caller]
pub fn normal(key: Tensor, shape: impl Ints) -> Tensor {
    compose(|| Ok(gaussian(fractions(key, &shape, DType::F64)?, (-1f64).next_up())))
}

/// [`normal`] draws of type `f32`.
#[track_caller]
pub fn normal_f32(key: Tensor, shape: impl Ints) -> Tensor {
    compose(|| Ok(gaussian(fractions(key, &shape, DType::F32)?, (-1f32).next_up().into())))
}

/// The normal quantile of fractions. `lowest` is the float above -1, so that no draw is infinite.
fn gaussian(fractions: Tensor, lowest: f64) -> Tensor {
    (2.0 * fractions + lowest).erfinv() * std::f64::consts::SQRT_2
}

fn fractions(key: Tensor, shape: &impl Ints, dtype: DType) -> Result<Tensor> {
    let shape = shape_of(shape)?;
    let [high, low] = threefry(key, iota(shape.iter().product()))?;
    let (bits, count) = match dtype {
        DType::F32 => (shift_right(high ^ low, 9), 23),
        _ => (shift_left(high, 20) | shift_right(low, 12), 52),
    };
    Ok((bits.cast(dtype) * 0.5f64.powi(count)).reshaped(&shape))
}

fn whole_scalar(name: &str, term: Term) -> Result<Tensor> {
    match (term, term.whole()) {
        (_, Some(value)) => Ok(integer(value)),
        (Term::Tensor(tensor), _) if tensor.ty()?.rank() == 0 => Ok(tensor.cast(DType::I64)),
        _ => refuse!(Type, "{name} must be a whole number or a scalar tensor"),
    }
}

fn shift_left(x: Tensor, bits: i64) -> Tensor {
    binary(Binary::Shl, x.term(), bits.term())
}

fn shift_right(x: Tensor, bits: i64) -> Tensor {
    binary(Binary::Shr, x.term(), bits.term())
}

/// The high and the low word of integers.
fn words(x: Tensor) -> [Tensor; 2] {
    [shift_right(x, 32), x & WORD]
}

/// The Threefry-2x32 block cipher with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011) on each counter.
///
/// The first word carries junk above its 32 bits until the end, which no addition or xor moves down.
fn threefry(key: Tensor, counters: Tensor) -> Result<[Tensor; 2]> {
    const ROTATIONS: [[i64; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    const PARITY: i64 = 0x1BD1_1BDA;
    let ty = key.ty()?;
    if ty.dtype != DType::I64 || ty.shape[..] != [2] {
        refuse!(Type, "a random key is an i64[2], not {ty}: make one from a seed, or take a row of a split");
    }
    let [first, second] = key.unpack();
    let schedule = [first, second, first ^ second ^ PARITY];
    let [high, low] = words(counters);
    let (mut x, mut y) = (high + first, (low + second) & WORD);
    for group in 1..=5 {
        for rotation in ROTATIONS[(group - 1) % 2] {
            x += y;
            y = ((shift_left(y, rotation) | shift_right(y, 32 - rotation)) ^ x) & WORD;
        }
        x += schedule[group % 3];
        y = (y + (schedule[(group + 1) % 3] + group)) & WORD;
    }
    Ok([x & WORD, y])
}
