//! A decomposition is made once, and its derivative computes only what is used.

use gradlift::prelude::*;
use gradlift::{ErrorKind, Result};

use super::{checked, steps, wavy};
use crate::backends::error_of;

#[test]
fn factors_and_their_derivatives_share_one_decomposition() -> Result<()> {
    let uses = |a: Tensor| {
        let ((w, v), (u, s, vt), (q, r)) = (a.eigh(), a.svd(), a.qr());
        ((v * w).sin() + (u * s).sin() * vt + q * r).sum()
    };
    let kernel = checked(grad(|a: Tensor| grad(uses)(a).square().sum()), &wavy(&[12, 12])?)?;
    assert_eq!([steps(&kernel, "eigh")?, steps(&kernel, "svd")?, steps(&kernel, "qr")?], [1; 3]);
    Ok(())
}

#[test]
fn the_gradient_of_values_alone_is_one_product() -> Result<()> {
    for values in [|a: Tensor| a.eigh().0, |a: Tensor| a.svd().1] {
        let kernel = checked(grad(|a: Tensor| values(a).sin().sum()), &wavy(&[60, 60])?)?;
        assert_eq!(steps(&kernel, "matmul")?, 1, "{}", kernel.loops()?);
    }
    Ok(())
}

#[test]
fn the_gradient_of_a_sort_sorts_once() -> Result<()> {
    let kernel = checked(grad(|x: Tensor| (x.sort(-1) * arange(500)).sum()), &wavy(&[7, 500])?)?;
    assert_eq!(steps(&kernel, "argsort")?, 1);
    Ok(())
}

#[test]
fn a_refusal_names_the_callers_line() {
    let refusals: [(fn() -> Tensor, _, _); 6] = [
        (|| ones([2, 3]).eigh().0, ErrorKind::Shape, line!()),
        (|| ones(3).svd().1, ErrorKind::Shape, line!()),
        (|| eye(2).cast(DType::I64).qr().0, ErrorKind::Type, line!()),
        (|| ones(()).fft(), ErrorKind::Shape, line!()),
        (|| ones(3).sort(1), ErrorKind::Shape, line!()),
        (|| ones(3).quantile(50), ErrorKind::Index, line!()),
    ];
    for (f, kind, line) in refusals {
        let error = error_of(f);
        assert!(
            error.kind() == kind && error.to_string().contains(&format!("spectra.rs:{line}:")),
            "{error}"
        );
    }
}
