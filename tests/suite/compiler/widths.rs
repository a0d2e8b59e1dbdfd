//! The lanes and the loops that typical programs get.

use gradlift::prelude::*;
use gradlift::random::{key, uniform};
use gradlift::{Kernel, Result};

/// Long, and not a multiple of any width.
const N: usize = 1003;

/// The `f64` lanes that this CPU's loops should have.
pub fn lanes() -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        let has_avx512 = is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512vl");
        return match std::env::var("GRADLIFT_ISA").as_deref() {
            Ok("portable") => 2,
            Ok("avx2") => 4,
            _ => 4 << usize::from(has_avx512),
        };
    }
    2
}

/// The number of loops whose steps take whole vectors of the full width, and the number of other loops.
fn loops(kernel: &Kernel) -> Result<(usize, usize)> {
    let (mut is_wide, mut counts) = (false, (0, 0));
    for line in kernel.vector_loops()?.lines().map(str::trim) {
        if line.starts_with("vectors of") {
            is_wide = line == format!("vectors of {} bits", 64 * lanes());
        } else if let Some((_, step)) = line.strip_prefix("for ").and_then(|line| line.split_once(" by ")) {
            let is_whole = is_wide && step.parse::<usize>().is_ok_and(|step| step % lanes() == 0);
            *if is_whole { &mut counts.0 } else { &mut counts.1 } += 1;
        }
    }
    Ok(counts)
}

#[test]
fn selects_and_their_tails_are_one_vector_loop() -> Result<()> {
    let huber = |x: Tensor| select(x.abs().lt(1.0), 0.5 * x * x, x.abs() - 0.5).sum();
    assert_eq!(loops(&jit(value_and_grad(huber)).compile(vec![0.0; N])?)?, (1, 0));
    assert_eq!(loops(&jit(value_and_grad(huber)).compile(vec![0f32; N])?)?, (1, 0));
    Ok(())
}

#[test]
fn integers_and_random_bits_are_one_vector_loop() -> Result<()> {
    assert_eq!(loops(&jit(|seed: Tensor| uniform(key(seed), [N])).compile(1i64)?)?, (1, 0));
    let mixed = |x: Tensor| (x.cast(DType::I64) * arange(N).cast(DType::I64) / 7).cast(DType::F32);
    assert_eq!(loops(&jit(mixed).compile(vec![0.0; N])?)?, (1, 0));
    Ok(())
}

#[test]
fn a_gather_and_its_scatter_share_a_vector_loop() -> Result<()> {
    let f = jit(grad(|table: Tensor, at: Tensor| table.at(at).square().sum()));
    let kernel = f.compile((vec![0.0; 2000], vec![0i64; N]))?;
    // The others clear the gradient and check the indices.
    assert_eq!(loops(&kernel)?, (3, 0), "{}", kernel.loops()?);
    Ok(())
}

#[test]
fn short_rows_are_transposed_in_one_vector_loop() -> Result<()> {
    let f = jit(vmap(|r: Tensor| r / r.square().sum().sqrt()));
    let kernel = f.compile(&Array::from_fn([N, 3], |k| k as f64)?)?;
    assert_eq!(loops(&kernel)?, (1, 0));
    assert!(kernel.vector_loops()?.contains("zip"));
    Ok(())
}

#[test]
fn a_reduction_of_each_row_has_the_row_in_lanes() -> Result<()> {
    let kernel = jit(|x: Tensor| x.max_axis(1)).compile(&Array::from_fn([50, N], |k| k as f64)?)?;
    assert_eq!(loops(&kernel)?, (1, 1));
    Ok(())
}

#[test]
fn a_loop_under_vmap_takes_a_tile_of_rows_at_each_step() -> Result<()> {
    let halved = |x: Tensor| while_loop(|x: Tensor| x.gt(1.0), |x| 0.5 * x, x, None);
    let text = jit(vmap(halved)).compile(vec![0.0; N])?.loops()?;
    let (_, inside) = text.split_once("= while").expect("there is a loop");
    assert!(inside.contains(&format!("nest [{}]", 8 * lanes())), "{text}");
    Ok(())
}

#[test]
fn math_on_a_stream_takes_short_blocks_at_512_bits() -> Result<()> {
    let f = jit(value_and_grad(|x: Tensor| (x * x.sin()).exp().sum()));
    let block = |len: usize| -> Result<usize> {
        let text = f.compile(vec![0.0; len])?.loops()?;
        let (_, rest) = text.split_once("in blocks of ").expect("there is a band");
        Ok(rest.split([',', '\n']).next().and_then(|rows| rows.parse().ok()).expect("a number"))
    };
    assert_eq!(block(1 << 20)? < block(1 << 14)?, lanes() == 8);
    Ok(())
}

#[test]
fn products_with_zero_are_fused_and_give_the_bits_of_plain_rust() -> Result<()> {
    let special = [0.0, -0.0, 1.5, -1.5, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let pairs = special.iter().flat_map(|&x| special.map(|y| (x, y)));
    let (x, y): (Vec<f64>, Vec<f64>) = pairs.cycle().take(N).unzip();
    let bits = |x: f64| if x.is_nan() { u64::MAX } else { x.to_bits() };
    for zero in [0.0, -0.0] {
        let f =
            jit(move |x: Tensor, y: Tensor| [y + x * zero, x * zero + y * zero, y - x * zero, x * zero - y]);
        let kernel = f.compile((&x[..], &y[..]))?;
        assert!(lanes() == 2 || kernel.vector_loops()?.contains("muladd"), "{}", kernel.vector_loops()?);
        let results: Vec<Vec<f64>> = kernel.call((&x[..], &y[..]))?.iter().map(Array::to_vec).collect();
        for (k, (x, y)) in x.iter().zip(&y).enumerate() {
            let want = [y + x * zero, x * zero + y * zero, y - x * zero, x * zero - y];
            assert_eq!([0, 1, 2, 3].map(|n| bits(results[n][k])), want.map(bits), "{x} and {y}");
        }
    }
    Ok(())
}
