//! A distributed gradient on one rank and on two, and the cost of a reduction. It starts them itself, with `mpirun`.

#[path = "suite/logistic.rs"]
mod logistic;

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use gradlift::RowSum;
use gradlift::interop::Distributed;
use gradlift::prelude::*;
use logistic::WEIGHTS;
use mpi::topology::{Communicator, SimpleCommunicator};
use serde_json::json;

/// The median seconds of a gradient over so many rows in all. Each rank must make the same number of calls.
fn time(world: &SimpleCommunicator, rows: usize, calls: usize) -> gradlift::Result<f64> {
    let share = rows / world.size() as usize;
    let sum = Distributed::new(world, || {
        let sum = RowSum::new(&Options::new().threads(1), WEIGHTS, (WEIGHTS, 0.0), logistic::loss)?;
        Ok((sum, logistic::rows(share * world.rank() as usize, share)?))
    })?;
    let call = |_| {
        let start = Instant::now();
        sum.value_and_gradient(&WEIGHTS).map(|_| start.elapsed().as_secs_f64())
    };
    let mut seconds = (0..calls).map(call).collect::<gradlift::Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[calls / 2])
}

fn main() -> Result<(), Box<dyn Error>> {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
        let flags = "--oversubscribe --allow-run-as-root --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 0";
        for ranks in ["1", "2"] {
            let status = Command::new("mpirun")
                .args(flags.split(' '))
                .args(["-n", ranks])
                .arg(std::env::current_exe()?)
                .status()?;
            status.success().then_some(()).ok_or("mpirun failed")?;
        }
        return Ok(());
    }
    let universe = mpi::initialize().ok_or("MPI has been started already")?;
    let world = universe.world();
    for (rows, calls) in [(0, 100_000), (20_000, 5000)] {
        let run_s = time(&world, rows, calls)?;
        if world.rank() == 0 {
            println!("{}", json!({ "check": "ranks", "ranks": world.size(), "rows": rows, "run_s": run_s }));
        }
    }
    Ok(())
}
