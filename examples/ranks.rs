//! Logistic regression on the breast cancer table, which `data/README.md` credits, with its rows dealt out to MPI's ranks.
//!
//! ```sh
//! cargo build --release --features argmin,mpi --example ranks
//! mpirun -n 2 target/release/examples/ranks
//! ```

use std::error::Error;

use argmin::core::{Executor, State};
use argmin::solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS};
use gradlift::RowSum;
use gradlift::interop::Distributed;
use gradlift::prelude::*;
use mpi::topology::Communicator;

/// The columns of radius, texture and smoothness, with their usual values.
const FEATURES: [(usize, f64); 3] = [(0, 14.0), (1, 19.0), (4, 0.1)];

/// The negative log likelihood of one diagnosis.
fn loss(weights: Tensor, (x, y): (Tensor, Tensor)) -> Tensor {
    let z = (weights * x).sum();
    z.softplus() - y * z
}

/// The measurements and diagnoses of every `ranks`th row. A real job would read only its own part of the file.
fn rows(rank: usize, ranks: usize) -> gradlift::Result<Vec<Array>> {
    let (mut x, mut y) = (Vec::new(), Vec::<f64>::new());
    for line in include_str!("data/breast_cancer.csv").lines().skip(rank).step_by(ranks) {
        let cells: Vec<f64> =
            line.split(',').map(|cell| cell.parse().expect("the table has only numbers")).collect();
        x.extend([1.0].into_iter().chain(FEATURES.map(|(column, usual)| cells[column] / usual - 1.0)));
        y.extend(cells.last());
    }
    Ok(vec![Array::new(x, [y.len(), 1 + FEATURES.len()])?, Array::from(&y)])
}

fn main() -> Result<(), Box<dyn Error>> {
    let universe = mpi::initialize().ok_or("MPI has been started already")?;
    let world = universe.world();
    let start = vec![0.0; 1 + FEATURES.len()];
    let share = || {
        let sum = RowSum::new(&Options::new().threads(1), &start, (&start, 0.0), loss)?;
        Ok((sum, rows(world.rank() as usize, world.size() as usize)?))
    };
    let cost = Distributed::new(&world, share)?.plus(|weights| 0.01 * weights.square().sum())?;

    // Every rank runs the same solver, on the same numbers.
    let solver = LBFGS::new(MoreThuenteLineSearch::new(), 7).with_tolerance_grad(1e-6)?;
    let result = Executor::new(&cost, solver).configure(|state| state.param(start).max_iters(200)).run()?;
    if world.rank() == 0 {
        let weights = result.state.get_best_param().ok_or("the solver took no step")?;
        println!("{} rows: the least loss is {:.6}, at {weights:.3?}", cost.rows(), result.state.best_cost);
    }
    Ok(())
}
