//! Small products cost no call, and no product has its operands or its result copied more than it must.

use gradlift::Result;
use gradlift::prelude::*;

use super::{checked, steps, wavy};

/// The lines of the kernel's loops that lie inside a loop.
fn inside_loops(kernel: &Kernel) -> Result<Vec<String>> {
    let mut inside = false;
    let mut is_inside = |line: &&str| {
        inside = line.contains(" = loop ") || inside && line.starts_with(' ');
        inside
    };
    Ok(kernel.loops()?.lines().filter(&mut is_inside).map(|line| line.trim().into()).collect())
}

#[test]
fn small_products_with_a_vector_are_nests() -> Result<()> {
    for n in [9, 17, 48] {
        let f =
            |a: Tensor| repeat(20, |v: Tensor| (a.matmul(v) + v.matmul(a)).sin() / n as f64, a.at(0)).sum();
        let kernel = checked(value_and_grad(f), &wavy(&[n, n])?)?;
        assert!(!inside_loops(&kernel)?.iter().any(|line| line.starts_with("matmul")), "{}", kernel.loops()?);
    }
    Ok(())
}

#[test]
fn a_complex_matrix_times_a_vector_is_one_pass_in_both_directions() -> Result<()> {
    for n in [12, 70] {
        let f = |x: Tensor| {
            let h = complex(x.at((.., .., 0)), x.at((.., .., 1))).stop_gradient() / n as f64;
            let step = |v: Tensor| (v + h.matmul(v)).sin();
            repeat(10, step, complex(x.at((0, .., 0)), x.at((1, .., 1))) / 9.0).real().sum()
        };
        let kernel = checked(grad(f), &wavy(&[n, n, 2])?)?;
        let lines = inside_loops(&kernel)?;
        let passes = lines.iter().filter(|line| **line == format!("nest [{n}, {n}]")).count();
        assert_eq!((passes, steps(&kernel, "matmul")?), (2, 0), "{}", kernel.loops()?);
        // The parts were taken apart before the loops.
        assert!(!lines.iter().any(|line| line.contains("arg0")), "{}", kernel.loops()?);
    }
    Ok(())
}

#[test]
fn a_loop_transposes_its_invariant_factor_once() -> Result<()> {
    let f = |w: Tensor| repeat(10, |h: Tensor| h.matmul(w.t()).tanh() / 8.0, w.at(..9));
    let lines = inside_loops(&checked(f, &wavy(&[60, 60])?)?)?;
    let product = lines.iter().find(|line| line.starts_with("matmul")).expect("it is a call");
    assert!(product.ends_with("[60*i1 + i2]"), "{product}");
    Ok(())
}

#[test]
fn a_contraction_writes_the_order_that_the_next_one_reads() -> Result<()> {
    let (a, i) = (17, 18);
    for spec in ["aib,bjc,cka->ijk", "aib,bjc,akc->kji", "bia,cjb,cka->ijk"] {
        let ring = |x: Tensor| einsum(spec, [x, x.sin(), x.cos()]);
        let kernel = checked(ring, &wavy(&[a, i, a])?)?;
        assert!(kernel.scratch_bytes() < 8 * a * a * i * i * 3 / 2, "{}", kernel.loops()?);
        checked(grad(|x| ring(x).square().sum()), &wavy(&[a, i, a])?)?;
    }
    Ok(())
}
