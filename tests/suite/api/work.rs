//! How much work a program becomes, in counts that are exact where a timing would be noise.

use gradlift::Result;
use gradlift::prelude::*;

#[test]
fn the_value_and_gradient_of_a_chain_are_one_pass_in_constant_memory() -> Result<()> {
    let chain = |x: Tensor| (x * (1.5 * x.sin() + 0.5).tanh()).exp().log1p().sum();
    let f = jit(value_and_grad(chain)).with(Options::new().threads(1));
    let (small, large) = (f.compile(vec![0f32; 1_000_000])?, f.compile(vec![0f32; 30_000_000])?);
    assert_eq!((small.passes()?, large.passes()?), (1, 1), "{}", large.loops()?);
    // At most one block of the cache, and a partial sum for each chunk.
    assert!(large.scratch_bytes().max(small.scratch_bytes()) < 36 << 10);
    Ok(())
}

#[test]
fn an_output_that_nobody_differentiates_adds_no_gradient_work() -> Result<()> {
    let options = Options::new().backend(Backend::Interp);
    let loss = |x: Tensor| x.sin().sum();
    let plain = jit(grad(loss)).with(&options).compile([0.0; 50])?;
    let with_more = grad(|x: Tensor| (loss(x), x.lgamma().outer(x)));
    let first_only = jit(|x: Tensor| with_more(x).0).with(&options).compile([0.0; 50])?;
    assert_eq!(first_only.graph(), plain.graph());
    let both = jit(&with_more).with(&options).compile([0.0; 50])?.graph();
    assert!(both.contains("lgamma") && !both.contains("digamma"), "{both}");
    Ok(())
}

#[test]
fn a_checkpointed_loop_keeps_about_the_root_of_its_steps() -> Result<()> {
    let scratch = |steps: usize| {
        let f = jit(grad(move |x: Tensor| repeat_checkpointed(steps, |c| c.sin() * x, x).sum()));
        f.with(Options::new().threads(1)).compile([0.0; 100]).map(|kernel| kernel.scratch_bytes())
    };
    let (short, long) = (scratch(10_000)?, scratch(1_000_000)?);
    assert!(long <= 11 * short && long < 10 * 1000 * size_of::<[f64; 100]>(), "{short} and {long} bytes");
    Ok(())
}
