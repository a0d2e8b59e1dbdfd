//! A distributed gradient on one rank and on two, and the cost of a reduction. It starts them itself, with `mpirun`.

#[path = "suite/logistic.rs"]
mod logistic;
#[path = "suite/pairs.rs"]
mod pairs;

use std::error::Error;
use std::process::{Command, Stdio};
use std::time::Instant;

use gradlift::RowSum;
use gradlift::interop::Distributed;
use gradlift::prelude::*;
use logistic::WEIGHTS;
use mpi::topology::{Communicator, SimpleCommunicator};
use serde_json::json;

const ROWS: usize = 20_000;
/// Each rank must make the same number.
const CALLS: usize = 1000;

/// The median seconds of a gradient over so many rows in all.
fn time(world: &SimpleCommunicator, rows: usize) -> gradlift::Result<f64> {
    let share = rows / world.size() as usize;
    let sum = Distributed::new(world, || {
        let sum = RowSum::new(&Options::new().threads(1), WEIGHTS, (WEIGHTS, 0.0), logistic::loss)?;
        Ok((sum, logistic::rows(share * world.rank() as usize, share)?))
    })?;
    let call = |_| {
        let start = Instant::now();
        sum.value_and_gradient(&WEIGHTS).map(|_| start.elapsed().as_secs_f64())
    };
    let mut seconds = (0..CALLS).map(call).collect::<gradlift::Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[CALLS / 2])
}

/// What [`time`] gives on so many ranks.
fn on_ranks(ranks: usize, rows: usize) -> Result<f64, Box<dyn Error>> {
    let flags = "--oversubscribe --allow-run-as-root --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 0";
    let mut mpirun = Command::new("mpirun");
    mpirun.args(flags.split(' ')).args(["-n", &ranks.to_string()]).arg(std::env::current_exe()?);
    let output = mpirun.arg(rows.to_string()).stderr(Stdio::inherit()).output()?;
    output.status.success().then_some(()).ok_or("mpirun failed")?;
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
        let turn = || Ok::<_, Box<dyn Error>>([on_ranks(1, ROWS)?, on_ranks(2, ROWS)?]);
        let ([one_s, two_s], reduction_s) = (pairs::median_turn(turn)?, on_ranks(2, 0)?);
        let row = json!({ "check": "ranks", "rows": ROWS, "one_s": one_s, "two_s": two_s, "reduction_s": reduction_s });
        println!("{row}");
        return Ok(());
    }
    let universe = mpi::initialize().ok_or("MPI has been started already")?;
    let (world, rows) = (universe.world(), std::env::args().nth(1).ok_or("how many rows?")?.parse()?);
    let seconds = time(&world, rows)?;
    if world.rank() == 0 {
        println!("{seconds}");
    }
    Ok(())
}
