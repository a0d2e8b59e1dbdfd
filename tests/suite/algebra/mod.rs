//! What factorisations, convolutions and contractions compile to, in counts of calls and bytes. Their values are in
//! the command's `algebra` cases. Sparse operands, which the command has only in part, have their values here, and so
//! have complex matrices of low rank.

mod complex;
mod convolutions;
mod factorisations;
mod products;
mod sparse;
mod spectra;

use gradlift::Result;
use gradlift::prelude::*;

fn wavy(shape: &[usize]) -> Result<Array> {
    Array::from_fn(shape, |i| (0.813 * (i * i) as f64).sin())
}

/// How many steps of a kernel start with `word`.
fn steps(kernel: &Kernel, word: &str) -> Result<usize> {
    Ok(kernel.loops()?.lines().filter(|line| line.split_whitespace().next() == Some(word)).count())
}

/// The kernel of `f` on one thread, once it has given the interpreter's results, and the same bits on three.
fn checked<R: Tree>(f: impl Fn(Tensor) -> R + Send + Sync, x: &Array) -> Result<Kernel> {
    let compile = |options: Options| jit(&f).with(options).compile(x);
    let kernel = compile(Options::new().threads(1))?;
    let results = kernel.call(x)?;
    assert_eq!(results, compile(Options::new().threads(3))?.call(x)?);
    for (got, want) in results.iter().zip(compile(Options::new().backend(Backend::Interp))?.call(x)?) {
        let (got, want) = (got.to_vec(), want.to_vec());
        let scale = want.iter().fold(0.0, |scale: f64, x| scale.max(x.abs()));
        assert!(
            got.iter().zip(&want).all(|(x, y)| (x - y).abs() <= 1e-10 * scale),
            "{got:?} is not {want:?}"
        );
    }
    Ok(kernel)
}
