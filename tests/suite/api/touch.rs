//! A step that touches a few elements of an array does not go over all of it. `touch.jsonl`, among the command's
//! cases, has the values of such programs.

use gradlift::prelude::*;
use gradlift::{ErrorKind, Result};

use crate::backends::{assert_gives, error_of};

/// The length of the arrays and the number of steps. It is prime, so that its multiples stand for it.
const LEN: usize = 1009;

/// The first nest over a whole array that is inside a loop of [`LEN`] steps.
fn whole_pass_in_step(kernel: &Kernel) -> Result<Option<String>> {
    let mut loop_indent = None;
    for line in kernel.loops()?.lines() {
        let indent = line.len() - line.trim_start().len();
        loop_indent = loop_indent.filter(|&outer| outer < indent);
        if line.contains(&format!(" in 0..{LEN} ")) {
            loop_indent.get_or_insert(indent);
        }
        let extents = line.trim_start().strip_prefix("nest [").unwrap_or_default().split([',', ']']);
        let mut extents = extents.filter_map(|extent| extent.trim().parse::<usize>().ok());
        if loop_indent.is_some() && extents.any(|extent| extent % LEN == 0) {
            return Ok(Some(line.into()));
        }
    }
    Ok(None)
}

fn reading(x: Tensor, read: fn(Tensor, Tensor, Tensor) -> Tensor) -> Tensor {
    for_loop(LEN, |i, c| (c + read(x, i, c)).sin(), x.sum())
}

fn writing(x: Tensor, write: fn(Tensor, Tensor) -> Tensor) -> Tensor {
    for_loop(LEN, |i, x| write(x, i), x).sin().sum()
}

#[test]
fn a_step_costs_what_it_touches() -> Result<()> {
    type Program = (&'static [usize], fn(Tensor) -> Tensor);
    let programs: [Program; _] = [
        (&[LEN], |x| reading(x, |x, i, _| x.exp().at(i) + x.cumsum(0).at(i))),
        (&[LEN], |x| reading(x, |x, i, c| (x * c).tanh().at(i))),
        (&[LEN], |x| reading(x, |x, i, c| cond(c.gt(0), || x.exp().at(i), || c))),
        (&[LEN, 3], |x| reading(x, |x, i, c| (x * 2).at((i, c.floor())))),
        (&[LEN, 6, 5], |x| reading(x, |x, i, c| x.at((i, .., c.floor())).sum())),
        (&[5, LEN], |x| reading(x, |x, _, c| x.at((1, c.floor())))),
        (&[LEN], |x| writing(x, |x, i| select(x.at(i).gt(0), x.set(i, x.at(i - 1)), x))),
        (&[LEN, 3], |x| writing(x, |x, i| select(x.at(i).gt(0), x.set(i, x.at(i - 1)), x))),
        (&[LEN], |x| writing(x, |x, i| cond(x.at(i).gt(0), || x.set(i, x.at(i - 1)), || x))),
        (&[LEN], |x| {
            writing(x, |x, i| {
                let tried = x.scatter_add(i, x.at(0));
                select(tried.at(i - 1).gt(0), tried, x)
            })
        }),
    ];
    for (number, (shape, f)) in programs.into_iter().enumerate() {
        let one = Array::zeros(shape, DType::F64)?;
        let batch = Array::zeros([&[5], shape].concat(), DType::F64)?;
        let kernels = [
            jit(value_and_grad(f)).compile(&one)?,
            jit(vmap(f)).compile(&batch)?,
            jit(grad(|x| vmap(f)(x).sum())).compile(&batch)?,
        ];
        for (mode, kernel) in kernels.iter().enumerate() {
            assert_eq!(whole_pass_in_step(kernel)?, None, "program {number} in mode {mode}");
        }
    }
    let whole = jit(|x| writing(x, |x, _| x * 2)).compile(vec![0.0; LEN])?;
    assert!(whole_pass_in_step(&whole)?.is_some());
    Ok(())
}

#[test]
fn a_bad_index_is_still_an_error() {
    let x = || parameter(vec![1.0; LEN]);
    let programs: [fn(Tensor) -> Tensor; _] = [
        |x| reading(x, |x, i, c| (x * c).at(i + 1)),
        |x| reading(x, |x, i, _| x.at(x * LEN).exp().at(i)),
        |x| writing(x, |x, i| select(x.at(i).lt(0), x.set(i + 1, 0), x)),
    ];
    for f in programs {
        assert_eq!(error_of(|| f(x())).kind(), ErrorKind::Index);
    }
    // Not so in a loop of no steps.
    let never = |x: Tensor| while_loop(|c| c.lt(0), |c| x.at(x * LEN).exp().at(c), x.at(0), 9);
    assert_gives(|| value_and_grad(never)(x()).0, &[1.0]);
}

#[test]
fn work_that_is_moved_out_of_a_loop_leaks_no_nan() {
    // Only the second element has a root, and only the first row of the matrix is a number.
    let x = || parameter([vec![-1.0, 4.0], vec![-1.0; LEN - 2]].concat());
    let slopes = |f: fn(Tensor) -> Tensor| [grad(f)(x()).at(..3), jvp(f, x(), ones(LEN)).1];
    let unread = |x: Tensor| for_loop(2, |i, c| c + x.sqrt().at(i.minimum(0) + 1), x.at(2));
    assert_gives(|| slopes(unread), &[0.0, 0.5, 1.0, 1.5]);
    let untaken = |x: Tensor| for_loop(3, |i, c| c + select(x.at(i).gt(0), x.sqrt().at(i), 0), x.at(2));
    assert_gives(|| slopes(untaken), &[0.0, 0.25, 1.0, 1.25]);
    fn spoilt(x: Tensor) -> Tensor {
        (x.sqrt().unsqueeze(0) * ones([200, 1])).matmul(x)
    }
    let no_step = |x: Tensor| while_loop(|c| c.gt(0), |c| spoilt(x).at(c), x.at(2), 9);
    assert_gives(|| slopes(no_step), &[0.0, 0.0, 1.0, 1.0]);
    let no_branch = |x: Tensor| {
        let step = |i, c: Tensor| {
            let all = spoilt(x);
            cond(c.gt(0), || all.at(i), || c)
        };
        for_loop(3, step, x.at(2))
    };
    assert_gives(|| slopes(no_branch), &[0.0, 0.0, 1.0, 1.0]);
}
