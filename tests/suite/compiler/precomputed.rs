//! Work that depends on no argument: what is done once, what is left alone, and that results and errors stay.

use gradlift::prelude::*;
use gradlift::{Cancel, ErrorKind, Result, apply};

use crate::backends::{assert_close, both};

fn wavy(shape: &[usize]) -> Array {
    Array::from_fn(shape, |i| 1.5 + (0.813 * i as f64).sin()).unwrap()
}

fn counts(n: usize) -> Array {
    Array::from_iter((0..n).map(|i| (i * i % 7) as f64))
}

/// The kernel of `f`, once it has given the interpreter's results in each way of running it.
fn checked<R: Tree>(f: impl Fn(Tensor) -> R, x: &Array) -> Result<Kernel> {
    let compile = |backend| Kernel::trace_with(&Options::new().backend(backend).threads(1), x, &f);
    let (kernel, wanted) = (compile(Backend::Jit)?, compile(Backend::Interp)?.call(x)?);
    let mut written: Vec<Array> = wanted.iter().map(Array::zeros_like).collect();
    kernel.run(x, &mut written, &mut Scratch::new())?;
    assert_eq!(written, kernel.call(x)?);
    written.iter().zip(wanted).for_each(|(got, want)| assert_close(&got.to_vec(), &want.to_vec(), 1e-9));
    Ok(kernel)
}

/// The types of the values that are computed once, for a kernel of one argument and so many parameters.
fn stored(kernel: &Kernel, parameters: usize) -> Vec<String> {
    let input = |line: &str| {
        let (ty, number) = line.strip_prefix('v')?.split_once(": ")?.1.split_once(" = input[")?;
        (number.strip_suffix(']')?.parse::<usize>().ok()? > parameters).then(|| ty.to_owned())
    };
    kernel.graph().lines().filter_map(input).collect()
}

#[track_caller]
fn assert_lacks(kernel: &Kernel, ops: &[&str]) {
    let graph = kernel.graph();
    assert!(!ops.iter().any(|op| graph.contains(op)), "one of {ops:?} is in\n{graph}");
}

#[test]
fn a_centred_matrix_costs_what_one_that_came_centred_does() -> Result<()> {
    let (x, y, w) = (wavy(&[5000, 24]), counts(5000), wavy(&[24]));
    let loss = |prepare: fn(Tensor) -> Tensor| {
        let f = |w: Tensor| (prepare(parameter(&x)).matmul(w) - parameter(&y)).square().sum();
        checked(|w| apply::value_and_grad(f, w), &w)
    };
    let (centring, plain) = (loss(|x| x - x.mean_axis(0))?, loss(|x| x)?);
    assert_eq!(stored(&centring, 2), ["f64[24, 5016]"], "by columns, in an odd number of cache lines");
    assert_eq!((centring.passes()?, centring.scratch_bytes()), (plain.passes()?, plain.scratch_bytes()));
    Ok(())
}

#[test]
fn a_long_scatter_into_a_short_table_takes_turns_among_copies() -> Result<()> {
    let groups = Array::from_iter((0..1001i64).map(|row| row * row / 60_000));
    let f = |means: Tensor| (means.at(parameter(&groups)) - parameter(counts(1001))).square().sum();
    let kernel = checked(|means| apply::value_and_grad(f, means), &wavy(&[19]))?;
    assert!(kernel.graph().contains("f64[76] = scatter"), "{}", kernel.graph());
    Ok(())
}

#[test]
fn the_terms_of_a_sum_that_only_data_bear_on_become_one_number() -> Result<()> {
    for n in [20, 30_000] {
        let k = counts(n);
        let poisson = |rate: Tensor| {
            let k = parameter(&k);
            (k * rate.log() - (k + 1.0).lgamma() - rate).sum()
        };
        let kernel = checked(|rate| apply::value_and_grad(poisson, rate), &wavy(&[n]))?;
        assert_lacks(&kernel, &["lgamma"]);
        assert_eq!(stored(&kernel, 1), ["f64[1]"]);
        assert!(format!("{:?}", kernel.formulas(&["rate", "k"])).contains("lgamma(k + 1"));

        let log_factorial = |k: f64| (1..=k as u32).map(|i| f64::from(i).ln()).sum::<f64>();
        let want = k.iter().map(|k| k * 2f64.ln() - 2.0 - log_factorial(k)).sum();
        assert_close(&kernel.call(vec![2.0; n])?[0].to_vec(), &[want], 1e-11);
    }
    Ok(())
}

#[test]
fn a_sum_of_differences_from_data_keeps_its_digits() -> Result<()> {
    let data = Array::from_iter((0..1000).map(|i| 1e15 + f64::from(i)));
    let x = Array::from_iter(data.iter().map(|x| x + 0.125));
    assert_eq!(jit(|x: Tensor| (x - parameter(&data)).sum()).call(&x)?.item()?, 125.0);
    Ok(())
}

#[test]
fn indices_are_cast_and_checked_once() -> Result<()> {
    let group = counts(500);
    let f = |theta: Tensor| theta.at(parameter(&group).cast(DType::I64) - 1).sin().sum();
    let kernel = checked(|theta| apply::value_and_grad(f, theta), &wavy(&[70]))?;
    assert_eq!(stored(&kernel, 1), ["i64[500]"]);
    assert!(!kernel.loops()?.contains("index"), "{}", kernel.loops()?);
    Ok(())
}

#[test]
fn costly_functions_of_data_and_of_constants_are_stored() -> Result<()> {
    let (points, x) = (wavy(&[100, 3]), wavy(&[100]));
    let distances = |r: Tensor| (r.unsqueeze(1) - r).square().sum_axis(-1);
    let kernel = checked(|x| (-distances(parameter(&points)) * x).exp().sum(), &x)?;
    assert_eq!(stored(&kernel, 1), ["f64[100, 100, 1]"]);

    let kernel = checked(|x| ((-distances(parameter(&points))).exp() + eye(100)).solve(x), &x)?;
    assert_lacks(&kernel, &["exp", "lu("]);
    assert_lacks(&checked(|x| parameter(&points).t().flatten().at(..100) * x, &x)?, &["permute"]);
    assert_lacks(&checked(|x| (x - parameter(&points).log().t()).square().sum(), &x)?, &["log"]);
    assert_lacks(&checked(|x| x * select(parameter(counts(100)).eq(1), -1, x.ones_like()), &x)?, &["select"]);
    assert_lacks(&checked(|x| x * (arange(100) + 1.0).lgamma(), &x)?, &["lgamma"]);
    let smoothed = |k| scan(|level: Tensor, k: Tensor| (0.9 * level + k, level), constant(0.0), k).1;
    assert_lacks(&checked(|x| x * smoothed(parameter(counts(100))), &x)?, &["loop"]);
    Ok(())
}

#[test]
fn what_is_cheap_or_huge_is_not_stored() -> Result<()> {
    let is_whole = |n: usize, f: fn(Tensor, Tensor) -> Tensor| {
        let kernel =
            Kernel::trace_with(&Options::new().threads(1), wavy(&[n]), |x| f(x, parameter(counts(n))))
                .unwrap();
        assert_eq!(stored(&kernel, 1), [""; 0], "{}", kernel.graph());
        assert!(kernel.scratch_bytes() < 1 << 22);
    };
    is_whole(1000, |x, k| x * (k + 1.0));
    is_whole(1000, |x, k| (x * k.flip(0).broadcast_to([50, 1000])).sum());
    is_whole(1000, |x, k| x * k + 0.5 * arange(1000));
    is_whole(300, |x, k| (x * (k.unsqueeze(1) - k)).sin().sum());
    is_whole(20_000, |x, k| (x * (k.unsqueeze(1) - k)).sin().sum());
    is_whole(20_000, |x, k| (x * (k.unsqueeze(1) - k).exp()).sum());
    is_whole(2, |x, k| (x.at(0) * random::uniform(random::key(1), [100_000_000]) + k.at(0)).sin().sum());
    Ok(())
}

#[test]
fn a_step_reads_its_function_of_the_data_from_a_table() -> Result<()> {
    let k = counts(200);
    let f = |x: Tensor| {
        let step = |rate: Tensor, k: Tensor| {
            let surprise = k * rate.log() - rate - (k + 1.0).lgamma();
            (x.at(0) + 0.1 * (x.at(1) * surprise).tanh(), surprise)
        };
        scan(step, x.at(0), parameter(&k)).1.sum()
    };
    let kernel = checked(|x| apply::value_and_grad(f, x), &wavy(&[2]))?;
    assert_lacks(&kernel, &["lgamma"]);
    Ok(())
}

#[test]
fn a_branch_loses_its_work_on_data_but_raises_only_if_taken() -> Result<()> {
    let (k, far) = (counts(100), Array::from(vec![100_i64; 100]));
    let f = |x: Tensor| {
        let k = parameter(&k);
        let wrong = || k.exp().at(parameter(&far)).sum();
        let never = repeat(0, |x: Tensor| x + wrong(), x);
        let _unused = wrong();
        cond(x.gt(0), || (x * k.log1p()).sin().sum() + never, || x * wrong())
    };
    let kernel = checked(f, &Array::from(0.5))?;
    assert_lacks(&kernel, &["log1p"]);
    assert_eq!(kernel.call(-0.5).unwrap_err().kind(), ErrorKind::Index);
    Ok(())
}

#[test]
fn a_fault_in_the_data_comes_from_each_run_with_its_line() {
    for n in [100, 30_000] {
        both(|options| {
            let indices = Array::from_iter((0..n).map(|i| i64::from(i == 60) * 80));
            let (f, line) = (|x: Tensor| x.at(parameter(&indices)).sum(), line!());
            let x = wavy(&[70]);
            let kernel = jit(f).with(options).compile(&x)?;
            let mut scratch = kernel.scratch()?;
            for error in [kernel.call(&x).unwrap_err(), kernel.run(&x, &mut 0.0, &mut scratch).unwrap_err()] {
                assert_eq!(error.kind(), ErrorKind::Index);
                assert_eq!(error.message(), "index 80 is out of range for an axis of extent 70");
                assert!(error.to_string().contains(&format!("precomputed.rs:{line}:")), "{error}");
            }
            let positive =
                |x: Tensor| x.require(parameter(counts(n as usize)).gt(0), "counts must be positive");
            assert_eq!(
                jit(positive).with(options).call(1.0).unwrap_err().message(),
                "counts must be positive"
            );
            Ok(())
        });
    }
}

#[test]
fn the_nan_check_and_the_switch_reach_what_is_done_once() -> Result<()> {
    let f = jit(|x: Tensor| x * (parameter(counts(100)) - 1.0).log()).with(Options::new().check_nan(true));
    assert!(f.call(1.0).unwrap_err().message().contains("log(-1.0) gave NaN in element [0]"));

    let cancel = Cancel::new();
    cancel.cancel();
    let f = |x: Tensor| x * repeat(100_000, |c: Tensor| c + 1.0, parameter(0.5));
    let kernel = jit(f).with(Options::new().cancel(&cancel)).compile(2.0)?;
    assert_lacks(&kernel, &["loop"]);
    assert_eq!(kernel.call(2.0).unwrap_err().kind(), ErrorKind::Cancelled);
    cancel.reset();
    assert_eq!(kernel.call(2.0)?[0].item()?, 200_001.0);
    Ok(())
}

#[test]
fn a_print_of_data_stays_in_each_run() -> Result<()> {
    let kernel = jit(|x: Tensor| x * parameter(counts(100)).exp().sum().print("total").log()).compile(1.0)?;
    assert!(kernel.graph().contains("print"));
    assert_lacks(&kernel, &["exp"]);
    Ok(())
}

#[test]
fn new_data_share_the_code_but_not_the_values_and_threads_share_both() -> Result<()> {
    let compile =
        |level: f64| jit(|x: Tensor| (x * parameter(vec![level; 40_001]).sqrt()).sum()).compile(0.0);
    let (first, second) = (compile(4.0)?, compile(9.0)?);
    assert!(second.was_cached());
    assert_lacks(&second, &["sqrt"]);
    std::thread::scope(|scope| {
        for (kernel, root) in [(first.clone(), 2.0), (second.clone(), 3.0), (first, 2.0), (second, 3.0)] {
            scope.spawn(move || assert_eq!(kernel.call(2.0).unwrap()[0].item().unwrap(), 80_002.0 * root));
        }
    });
    Ok(())
}
