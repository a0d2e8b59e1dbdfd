//! The arguments of `workloads.md`, with each workload's longest axis multiplied by `scale`.

use gradlift::Result;
use gradlift::prelude::*;

/// `u(seed, i)`.
fn uniform(seed: u64, i: usize) -> f64 {
    let z = seed.wrapping_add((i as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    ((z ^ (z >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

/// Element `i` of `S(seed, radius)`.
fn centred(seed: u64, radius: f64, i: usize) -> f64 {
    -radius + 2.0 * radius * uniform(seed, i)
}

fn double(shape: &[usize], element: impl Fn(usize) -> f64) -> Result<Array> {
    Array::new((0..shape.iter().product()).map(element).collect::<Vec<_>>(), shape)
}

fn single(shape: &[usize], element: impl Fn(usize) -> f64) -> Result<Array> {
    Array::new((0..shape.iter().product()).map(|i| element(i) as f32).collect::<Vec<_>>(), shape)
}

/// `S(seed, radius)[shape]`.
fn noise(seed: u64, radius: f64, shape: &[usize]) -> Result<Array> {
    double(shape, |i| centred(seed, radius, i))
}

pub fn tiny(_scale: usize) -> Result<Vec<Array>> {
    Ok(vec![centred(90, 2.0, 0).into(), centred(90, 2.0, 1).into()])
}

pub fn rosenbrock(scale: usize) -> Result<Vec<Array>> {
    Ok(vec![noise(1, 2.0, &[100 * scale])?])
}

pub fn logistic(scale: usize) -> Result<Vec<Array>> {
    let rows = 1000 * scale;
    let y = double(&[rows], |i| f64::from(uniform(12, i) < 0.5 + 0.25 * centred(11, 1.0, 25 * i)))?;
    Ok(vec![noise(10, 1.0, &[25])?, noise(11, 1.0, &[rows, 25])?, y])
}

pub fn negbin(scale: usize) -> Result<Vec<Array>> {
    let rows = 2000 * scale;
    let y = double(&[rows], |i| (20.0 * (uniform(22, i) * uniform(22, i))).floor())?;
    let group: Vec<i64> = (0..rows).map(|i| (50.0 * uniform(23, i)) as i64).collect();
    Ok(vec![noise(20, 1.0, &[57])?, noise(21, 1.0, &[rows, 4])?, y, group.into()])
}

pub fn rollout(scale: usize) -> Result<Vec<Array>> {
    Ok(vec![noise(30, 1.0, &[1000 * scale])?, [0.0, 0.5, 0.0, 0.0].into()])
}

pub fn arm(scale: usize) -> Result<Vec<Array>> {
    Ok(vec![noise(40, 2.0, &[7 * scale])?])
}

pub fn chain32(scale: usize) -> Result<Vec<Array>> {
    Ok(vec![single(&[1_000_000 * scale], |i| centred(50, 2.0, i))?])
}

pub fn chain64(scale: usize) -> Result<Vec<Array>> {
    Ok(vec![noise(50, 2.0, &[1_000_000 * scale])?])
}

pub fn pairs(scale: usize) -> Result<Vec<Array>> {
    let cell = |atom: usize| [atom / 32, atom / 4 % 8, atom % 4];
    Ok(vec![double(&[256 * scale, 3], |i| 1.125 * cell(i / 3)[i % 3] as f64 + centred(60, 0.0625, i))?])
}

pub fn mlp(seed: u64, batch: usize, widths: [usize; 4], radius: f64) -> Result<Vec<Array>> {
    let mut arrays = Vec::new();
    for (seed, layer) in (seed..).step_by(2).zip(widths.windows(2)) {
        arrays.push(single(layer, |i| centred(seed, radius, i))?);
        arrays.push(single(&layer[1..], |i| centred(seed + 1, radius, i))?);
    }
    arrays.push(single(&[batch, widths[0]], |i| centred(seed + 6, 1.0, i))?);
    arrays.push(single(&[batch, 10], |i| f64::from((10.0 * uniform(seed + 7, i / 10)) as usize == i % 10))?);
    Ok(arrays)
}
