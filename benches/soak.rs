//! Long runs that would show a leak, a crash or an abort. Each prints its figures, and fails if a promise is broken.
//!
//! `cargo bench --bench soak -- [kernels|shapes|threads|ulimit|size]` runs one, or all. They read `/proc`, so they need
//! Linux.

use std::error::Error;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use gradlift::prelude::*;
use gradlift::{ErrorKind, cache};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;
type Soak = fn() -> Outcome;

const SOAKS: [(&str, Soak); 5] =
    [("kernels", kernels), ("shapes", shapes), ("threads", threads), ("ulimit", ulimit), ("size", size)];
const MIB: usize = 1 << 20;

fn require(holds: bool, promise: &str) -> Outcome {
    if holds { Ok(()) } else { Err(format!("broken: {promise}").into()) }
}

/// The resident memory in MiB, and the number of mappings.
fn footprint() -> Outcome<(f64, usize)> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
    let kibibytes: f64 = resident.trim_end_matches("kB").trim().parse()?;
    Ok((kibibytes / 1024.0, std::fs::read_to_string("/proc/self/maps")?.lines().count()))
}

/// Runs `step` `count` times through a cache of `limit` bytes, which the first fifth of them must fill.
fn stays_flat(count: usize, limit: usize, mut step: impl FnMut(usize) -> Outcome) -> Outcome {
    cache::set_limit(limit);
    let (start, mut figures) = (footprint()?.0, Vec::new());
    for k in 1..=count {
        step(k)?;
        if k % (count / 5) == 0 {
            let ((resident, mappings), stats) = (footprint()?, cache::stats());
            let (entries, held) = (stats.entries, stats.bytes as f64 / MIB as f64);
            println!(
                "{k:>7}: {resident:.1} MiB resident, {mappings} mappings, {entries} entries of {held:.1} MiB"
            );
            require(stats.evictions > 0 && stats.bytes <= limit, "the cache is full and within its limit")?;
            figures.push((resident, mappings));
        }
    }
    require(cache::stats().misses >= count as u64, "each step compiles")?;
    let (first, last) = (figures[0], figures[figures.len() - 1]);
    require(last.0 <= 1.05 * first.0 + 1.0, "resident memory is flat")?;
    require(last.1 <= first.1 + first.1 / 20 + 16, "the number of mappings is flat")?;
    require(last.0 - start <= 1.25 * (limit / MIB) as f64 + 16.0, "the cache takes about what it counts")
}

/// 100,000 distinct kernels through 64 MiB.
fn kernels() -> Outcome {
    stays_flat(100_000, 64 * MIB, |k| {
        let slope = jit(grad(move |x: Tensor| (x * k).sin())).call(0.0)?.item()?;
        require(slope == k as f64, "each kernel is its own")
    })
}

/// One function, called with ever new shapes.
fn shapes() -> Outcome {
    let (sum, ones) = (jit(|x: Tensor| x.sum()).with(Options::new().threads(1)), vec![1.0; 20_000]);
    stays_flat(ones.len(), 8 * MIB, |k| {
        require(sum.call(&ones[..k])?.item()? == k as f64, "the sum is right")
    })
}

/// Eight threads run the same few kernels, while another keeps evicting them.
fn threads() -> Outcome {
    const CALLS: usize = 2000;
    let done = AtomicBool::new(false);
    let work = || {
        (0..CALLS).try_for_each(|k| {
            let step = (k % 5 + 1) as f64;
            let total = jit(move |x: Tensor| repeat(20_000, |c| c + step, x)).call(0.0)?.item()?;
            require(total == 20_000.0 * step, "an evicted kernel runs to its end")
        })
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                [0, MIB].into_iter().for_each(cache::set_limit);
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
        });
        let outcomes = [(); 8].map(|()| scope.spawn(work)).map(|worker| worker.join());
        done.store(true, Ordering::Relaxed);
        outcomes
            .into_iter()
            .try_for_each(|outcome| outcome.unwrap_or_else(|_| Err("a thread panicked".into())))
    })?;
    let stats = cache::stats();
    println!("{} calls, {} compilations, {} evictions", 8 * CALLS, stats.misses, stats.evictions);
    require(stats.evictions > 100, "kernels were evicted meanwhile")
}

/// The programs that `ulimit` runs: each needs much memory at another stage.
const HUNGRY: [&str; 7] = ["scalars", "vectors", "nests", "branches", "constant", "scratch", "interpreted"];

fn hungry(name: &str) -> gradlift::Result<Array> {
    let chain = |steps: usize, step: fn(Tensor, Tensor) -> Tensor| {
        jit(grad(move |x: Tensor| (0..steps).fold(x, |y, k| step(y, x) + k).sum()))
    };
    let long = jit(grad(|x: Tensor| repeat(20_000, Tensor::sin, x).sum()));
    match name {
        "scalars" => chain(50_000, |y, x| (y * x).sin()).call(0.5),
        "vectors" => chain(1000, |y, x| (y * x.flip(0)).hypot(x)).call([0.5; 8]),
        "nests" => chain(2000, |y, x| y.softmax(0).cumsum(0) * x).call([0.5; 100]),
        "branches" => chain(3000, |y, x| cond(y.sum().gt(0), || y.sin(), || y * x)).call([0.5; 100]),
        "constant" => {
            let data = Array::from_fn([5_000_000], |i| i as f32)?;
            jit(|x: Tensor| (x * constant(&data)).sum()).call(1f32)
        }
        "scratch" => long.call([0.5; 1000]),
        _ => long.with(Options::new().backend(Backend::Interp)).call([0.5; 1000]),
    }
}

/// Under each limit on the address space, each program gives its result or says that memory ran out.
fn ulimit() -> Outcome {
    let mut aborts = 0;
    for name in HUNGRY {
        let (mut mebibytes, mut refusals, mut slowest) = (32, 0, 0f64);
        loop {
            let (script, start) =
                (format!("ulimit -c 0 -v {}; exec \"$0\" hungry {name}", mebibytes << 10), Instant::now());
            let output = Command::new("bash").arg("-c").arg(script).arg(std::env::current_exe()?).output()?;
            match output.status.code() {
                Some(0) => break,
                Some(2) => (refusals, slowest) = (refusals + 1, slowest.max(start.elapsed().as_secs_f64())),
                _ => {
                    aborts += 1;
                    println!("{name} in {mebibytes} MiB: {}", String::from_utf8_lossy(&output.stderr).trim());
                }
            }
            mebibytes += mebibytes / 8;
            require(mebibytes < 4096, "the program runs in 4 GiB")?;
        }
        println!(
            "{name}: runs in {mebibytes} MiB; {refusals} lower limits gave the error, within {slowest:.2} s"
        );
    }
    require(aborts == 0, "no limit aborts the process")
}

/// A program past the limit on operations is refused.
fn size() -> Outcome {
    let start = Instant::now();
    let refusal = jit(|x: Tensor| (0..20_000_000).fold(x, |y, _| y.sin())).call(0.5).err();
    println!("{refusal:?} after {:.1} s", start.elapsed().as_secs_f64());
    require(refusal.is_some_and(|error| error.kind() == ErrorKind::Limit), "the limit is enforced")
}

fn main() -> Outcome<ExitCode> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["hungry", name] => match hungry(name) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(ExitCode::from(2)),
            result => drop(result?),
        },
        [name] => SOAKS.iter().find(|soak| soak.0 == *name).ok_or("there is no such soak")?.1()?,
        // Each has a process of its own, so that what one leaves behind is not counted against the next.
        [] => {
            for (name, _) in SOAKS {
                println!("{name}");
                require(Command::new(std::env::current_exe()?).arg(name).status()?.success(), name)?;
            }
        }
        _ => return Err("name at most one soak".into()),
    }
    Ok(ExitCode::SUCCESS)
}
