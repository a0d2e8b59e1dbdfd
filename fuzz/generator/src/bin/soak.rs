//! Checks many generated programs, and shrinks and prints those that fail.
//!
//! The programs run in child processes, so that a stray memory access is reported and shrunk like any
//! failure, and so that one which takes too long can be left.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use gradlift_generator::{Failure, Notes, Program, check, check_exported, graph_of, listing, shrink};

const USAGE: &str = "\
usage: soak COUNT [FIRST_SEED [MOST_FAILURES]]   check COUNT programs (from seed 0, until 10 have failed)
       soak --huge COUNT ..                      the same with programs of up to a million points, for threads
       soak --export COUNT ..                    the same through object files, which the C compiler links
       soak --program HEX [--export]             print and check one program
       soak --explain HEX                        print its optimised graph and its loop nests

SOAK_SECONDS is the time limit of each program: 60 by default, and 600 for a huge one.";

const HUGE: &str = "--huge";
const EXPORT: &str = "--export";
const FAILED: &str = "failed: ";
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}\n{USAGE}");
            ExitCode::from(2)
        }
    }
}

fn run(arguments: &[&str]) -> Result<bool> {
    match *arguments {
        ["--program", text, ref mode @ ..] if matches!(mode, [] | [EXPORT]) => {
            let program = text.parse()?;
            print!("{}", listing(&program));
            Ok(checked(&mode.concat(), &program).inspect_err(|failure| println!("{failure}")).is_ok())
        }
        ["--explain", text] => {
            let graph = graph_of(&text.parse()?).map_err(|failure| failure.to_string())?;
            let graph = gradlift_trace::optimise(&graph, false).canonical().graph;
            println!("{graph}\n{}", gradlift_jit::explain(&graph, Default::default())?.loops);
            Ok(true)
        }
        ["--child", mode, start, end] => {
            (start.parse()?..end.parse()?)
                .for_each(|seed| println!("{}", verdict(mode, &program(mode, seed))));
            Ok(true)
        }
        ["--child", mode, text] => {
            println!("{}", verdict(mode, &text.parse()?));
            Ok(true)
        }
        [mode @ (HUGE | EXPORT), count, ref rest @ ..] if rest.len() <= 2 => soak(mode, count, rest),
        [count, ref rest @ ..] if rest.len() <= 2 => soak("--any", count, rest),
        _ => Err("wrong arguments".into()),
    }
}

fn checked(mode: &str, program: &Program) -> std::result::Result<Notes, Failure> {
    if mode == EXPORT { check_exported(program) } else { check(program) }
}

fn replay(mode: &str, program: &Program) -> String {
    format!("replay with: soak --program {program}{}", if mode == EXPORT { " --export" } else { "" })
}

fn program(mode: &str, seed: u64) -> Program {
    if mode != HUGE {
        return Program::from_seed(seed);
    }
    (seed << 24..).map(Program::from_seed).find(Program::is_huge).expect("seeds do not run out")
}

/// The words that a program is counted under, with commas between them, or the law that it breaks.
fn verdict(mode: &str, program: &Program) -> String {
    let notes = match checked(mode, program) {
        Ok(notes) => notes,
        Err(failure) => return format!("{FAILED}{:?}", failure.law),
    };
    let words = [
        (true, "passed"),
        (notes.faults, "raised an error on both back ends"),
        (notes.needs_leeway, "differed within what the semantics allow"),
        (notes.is_split, "were split into functions"),
        (notes.uses_threads, "had scratch memory for each thread"),
        (notes.shares_out, "had tasks for threads"),
        (notes.precomputes, "had work done ahead"),
        (notes.compares_modes, "compared forward with reverse"),
        (notes.matches_differences, "matched finite differences"),
        (notes.resists_poison, "kept a derivative beside a NaN that was left out"),
        (notes.compares_sparse, "compared a sparse derivative with the dense one"),
        (notes.rounds_otherwise, "differed by a rounding of the C library's"),
    ];
    words.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word).collect::<Vec<_>>().join(",")
}

/// What a child says of a program.
#[derive(PartialEq)]
enum Answer {
    Passed(String),
    Broke(String),
    Crashed,
    TimedOut,
}

/// A child that checks programs one after another. Dropping it ends it.
struct Worker {
    child: Child,
    verdicts: Receiver<String>,
}

impl Worker {
    fn spawn(arguments: &[String]) -> Result<Worker> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child =
            command.arg("--child").args(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let lines = BufReader::new(child.stdout.take().ok_or("the child has no output")?).lines();
        let (sender, verdicts) = channel();
        std::thread::spawn(move || {
            lines.map_while(std::io::Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Worker { child, verdicts })
    }

    fn answer(&self, limit: Duration) -> Answer {
        match self.verdicts.recv_timeout(limit) {
            Ok(line) if line.starts_with(FAILED) => Answer::Broke(line),
            Ok(line) => Answer::Passed(line),
            Err(RecvTimeoutError::Disconnected) => Answer::Crashed,
            Err(RecvTimeoutError::Timeout) => Answer::TimedOut,
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn time_limit(program: &Program) -> Result<Duration> {
    Ok(match std::env::var("SOAK_SECONDS") {
        Ok(seconds) => Duration::try_from_secs_f64(seconds.parse()?)?,
        Err(_) => Duration::from_secs(if program.is_huge() { 600 } else { 60 }),
    })
}

fn soak(mode: &str, count: &str, rest: &[&str]) -> Result<bool> {
    let first: u64 = rest.first().unwrap_or(&"0").parse()?;
    let seeds = first..first.saturating_add(count.parse()?);
    let most_failures: usize = rest.get(1).unwrap_or(&"10").parse()?;
    // The message of a panic is in the report.
    std::panic::set_hook(Box::new(|_| {}));
    let (start, mut shown) = (Instant::now(), Instant::now());
    let (mut end, mut failures, mut counts) = (seeds.start, 0, BTreeMap::<String, u64>::new());
    let mut idle = None;
    while end < seeds.end && failures < most_failures {
        let (seed, program) = (end, program(mode, end));
        let spawn = || Worker::spawn(&[mode.into(), seed.to_string(), seeds.end.to_string()]);
        let (worker, limit) = (idle.take().map_or_else(spawn, Ok)?, time_limit(&program)?);
        match worker.answer(limit) {
            Answer::Passed(words) => {
                words.split(',').for_each(|word| *counts.entry(word.into()).or_default() += 1);
                idle = Some(worker);
            }
            Answer::TimedOut => {
                println!("seed {seed}: no answer in {limit:?}\n{}\n", replay(mode, &program));
                *counts.entry("ran out of time".into()).or_default() += 1;
            }
            failure => {
                drop(worker);
                report(mode, seed, &program, &failure, limit);
                failures += 1;
            }
        }
        end += 1;
        if shown.elapsed() > PROGRESS_EVERY {
            shown = Instant::now();
            eprintln!("{} programs, {failures} failed, {:.0?}", end - seeds.start, start.elapsed());
        }
    }
    println!("seeds {}..{end}: {failures} failed, in {:.0?}", seeds.start, start.elapsed());
    counts.iter().for_each(|(word, count)| println!("{count:>9} {word}"));
    Ok(failures == 0)
}

fn report(mode: &str, seed: u64, program: &Program, failure: &Answer, limit: Duration) {
    let fails_alike = |other: &Program| {
        Worker::spawn(&[mode.into(), other.to_string()]).is_ok_and(|worker| worker.answer(limit) == *failure)
    };
    let small = shrink(program, fails_alike);
    let what = match failure {
        Answer::Crashed => "the process crashed".into(),
        _ => checked(mode, &small).err().map_or("it failed only once".into(), |failure| failure.to_string()),
    };
    println!("seed {seed}: {what}\n{}{}\n", listing(&small), replay(mode, &small));
}
