//! A distributed sum on three ranks. The program starts them itself, with `mpirun`, and each runs every check.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::Command;

use gradlift::interop::Distributed;
use gradlift::prelude::*;
use gradlift::stats::{Model, SampleOptions, normal_lpdf};
use gradlift::{Cancel, Error, ErrorKind, Result, RowSum};
use mpi::collective::CommunicatorCollectives;
use mpi::topology::{Communicator, SimpleCommunicator as World};
use nuts_rs::CpuLogpFunc;

/// Rank 0 has no rows, rank 1 has 0 to 99, and rank 2 has 100 to 299.
fn rows(world: &World) -> Vec<Array> {
    let range = [0..0, 0..100, 100..300][world.rank() as usize].clone();
    vec![Array::from_iter(range.map(f64::from))]
}

fn shared<'w>(world: &'w World, f: impl Fn(Tensor, Tensor) -> Tensor) -> Result<Distributed<'w>> {
    Distributed::new(world, || Ok((RowSum::new(&Options::new().threads(1), 0.0, 0.0, f)?, rows(world))))
}

fn square(mean: Tensor, y: Tensor) -> Tensor {
    (y - mean).square()
}

#[track_caller]
fn assert_says<T>(outcome: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let error = outcome.map(drop).unwrap_err();
    assert!(error.kind() == kind && parts.iter().all(|part| error.message().contains(part)), "{error}");
}

fn all_ranks_get_the_whole_sum(world: &World) -> Result<()> {
    let sum = shared(world, square)?.plus(|point| 10 * point.sum())?;
    // The sums of k and of k^2 below 300, about -1.
    let want = (300.0 * 301.0 * 601.0 / 6.0 - 10.0, vec![-300.0 * 301.0 + 10.0]);
    assert_eq!((sum.rows(), sum.dim(), sum.value_and_gradient(&[-1.0])?), (300, 1, want.clone()));
    let mut gradient = [0.0];
    assert_eq!(((&sum).logp(&[-1.0], &mut gradient)?, gradient.to_vec()), want);
    Ok(())
}

fn a_fault_on_one_rank_reaches_all_and_the_next_call_works(world: &World) -> Result<()> {
    let sum = shared(world, |shift, y| ones(250).at(y + shift.stop_gradient()) * shift)?;
    assert_says(sum.value_and_gradient(&[0.0]), ErrorKind::Index, &["on rank 2: index 250.0", file!()]);
    assert_eq!(sum.value_and_gradient(&[-50.0])?.1, [300.0]);
    let long = vec![-50.0; 1 + usize::from(world.rank() == 1)];
    assert_says(sum.value_and_gradient(&long), ErrorKind::Shape, &["on rank 1: the point has 2 elements"]);
    let own = [-50.0 - f64::from(world.rank())];
    assert_says(sum.value_and_gradient(&own), ErrorKind::Other, &["different points"]);
    Ok(())
}

fn ranks_that_disagree_are_told_so(world: &World) -> Result<()> {
    let is_odd = world.rank() == 1;
    let other = shared(world, |mean, y| if is_odd { (y - mean).abs() } else { square(mean, y) });
    assert_says(other, ErrorKind::Shape, &["ranks 0 and 1 disagree on the program"]);
    let captured = shared(world, |mean, y| square(mean, y) * parameter(f64::from(is_odd)));
    assert_says(captured, ErrorKind::Shape, &["disagree on the program"]);
    let wider = Distributed::new(world, || {
        let f = |w: Tensor, y: Tensor| w.sum() * y;
        Ok((RowSum::new(&Options::new(), vec![0.0; 2 + usize::from(is_odd)], 0.0, f)?, rows(world)))
    });
    assert_says(wider, ErrorKind::Shape, &["ranks 0 and 1 disagree on the shapes"]);
    let unreadable = Distributed::new(world, || match is_odd {
        true => Err(Error::new(ErrorKind::Other, "no such file")),
        false => Ok((RowSum::new(&Options::new(), 0.0, 0.0, square)?, rows(world))),
    });
    assert_says(unreadable, ErrorKind::Other, &["on rank 1: no such file"]);
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        shared(world, |mean, y| if is_odd { resume_unwind(Box::new(())) } else { mean * y })
    }));
    assert_eq!(panicked.is_err(), is_odd);
    panicked.into_iter().for_each(|told| assert_says(told, ErrorKind::Other, &["on rank 1: it panicked"]));
    Ok(())
}

fn a_rank_that_leaves_hangs_no_other(world: &World) -> Result<()> {
    let sum = shared(world, square)?;
    for _ in (0..2).filter(|_| world.rank() != 2) {
        assert_says(sum.value_and_gradient(&[0.0]), ErrorKind::Other, &["has dropped its share"]);
    }
    Ok(())
}

fn every_rank_samples_the_same_posterior(world: &World) -> Result<()> {
    let sum = shared(world, |mean, y| normal_lpdf(y, mean, 100))?;
    let model = |m: &mut Model| {
        let mean = m.above("mean", (), 0);
        m.target(normal_lpdf(mean, 50, 10));
        mean
    };
    let options = || SampleOptions::new().chains(2).pilots(1).warmup(300).draws(700);
    let row = sum.sample(model, options())?.summary().rows()[0].clone();
    // The precisions of a normal prior and of a normal likelihood add up.
    let (mean, sd) = ((50.0 * 0.01 + 149.5 * 0.03) / 0.04, 5.0);
    assert!((row.mean - mean).abs() < 0.2 * sd && (row.sd / sd - 1.0).abs() < 0.15, "{row:?}");
    let mut means = [0.0; 3];
    world.all_gather_into(&row.mean, &mut means[..]);
    assert_eq!(means, [row.mean; 3]);

    let cancel = Cancel::new();
    if world.rank() == 2 {
        cancel.cancel();
    }
    let stopped = sum.sample(model, options().with(Options::new().cancel(&cancel)));
    assert_says(stopped, ErrorKind::Cancelled, &["on rank 2"]);
    assert_says(
        sum.sample(model, options().seed(world.rank() as u64)),
        ErrorKind::Other,
        &["different points"],
    );
    assert_says(
        sum.sample(model, options().draws(5 + world.rank() as usize).chains(1)),
        ErrorKind::Other,
        &["has ended its run"],
    );
    sum.value_and_gradient(&[1.0]).map(drop)
}

fn main() -> Result<()> {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
        let flags = "-n 3 --oversubscribe --allow-run-as-root --timeout 300 --mca btl self,vader --mca oob_tcp_if_include lo";
        let status =
            Command::new("mpirun").args(flags.split(' ')).arg(std::env::current_exe().unwrap()).status();
        assert!(status.expect("Open MPI is installed").success());
        println!("every check passed on three ranks");
        return Ok(());
    }
    let universe = mpi::initialize().unwrap();
    let checks = [
        all_ranks_get_the_whole_sum,
        a_fault_on_one_rank_reaches_all_and_the_next_call_works,
        ranks_that_disagree_are_told_so,
        a_rank_that_leaves_hangs_no_other,
        every_rank_samples_the_same_posterior,
    ];
    checks.into_iter().try_for_each(|check| check(&universe.world()))
}
