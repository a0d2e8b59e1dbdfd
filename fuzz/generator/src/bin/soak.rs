//! Checks many generated programs, and shrinks and prints those that fail.
//!
//! The programs run in child processes, so that a stray memory access is reported and shrunk like any
//! failure.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use gradlift_generator::{Program, check, graph_of, listing, shrink};

const USAGE: &str = "\
usage: soak COUNT [FIRST_SEED [MOST_FAILURES]]   check COUNT programs (from seed 0, until 10 have failed)
       soak --huge COUNT ..                      the same with programs of up to a million points, for threads
       soak --program HEX                        print and check one program
       soak --explain HEX                        print its optimised graph and its loop nests";

const HUGE: &str = "--huge";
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
        ["--program", text] => {
            let program = text.parse()?;
            print!("{}", listing(&program));
            Ok(check(&program).inspect_err(|failure| println!("{failure}")).is_ok())
        }
        ["--explain", text] => {
            let graph = graph_of(&text.parse()?).map_err(|failure| failure.to_string())?;
            let graph = gradlift_trace::optimise(&graph, false).canonical().graph;
            println!("{graph}\n{}", gradlift_jit::explain(&graph, Default::default())?.loops);
            Ok(true)
        }
        ["--child", size, start, end] => {
            (start.parse()?..end.parse()?).for_each(|seed| println!("{}", verdict(&program(size, seed))));
            Ok(true)
        }
        ["--child", text] => Ok(check(&text.parse()?).is_ok()),
        [HUGE, count, ref rest @ ..] if rest.len() <= 2 => soak(HUGE, count, rest),
        [count, ref rest @ ..] if rest.len() <= 2 => soak("--any", count, rest),
        _ => Err("wrong arguments".into()),
    }
}

fn program(size: &str, seed: u64) -> Program {
    if size != HUGE {
        return Program::from_seed(seed);
    }
    (seed << 24..).map(Program::from_seed).find(Program::is_huge).expect("seeds do not run out")
}

/// The words that a program is counted under, with commas between them.
fn verdict(program: &Program) -> String {
    let Ok(notes) = check(program) else { return "failed".into() };
    let words = [
        (true, "passed"),
        (notes.faults, "raised an error on both back ends"),
        (notes.needs_leeway, "differed within what the semantics allow"),
        (notes.is_split, "were split into functions"),
        (notes.uses_threads, "had scratch memory for each thread"),
        (notes.compares_modes, "compared forward with reverse"),
        (notes.matches_differences, "matched finite differences"),
    ];
    words.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word).collect::<Vec<_>>().join(",")
}

fn child(arguments: &[String]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("--child").args(arguments).stderr(Stdio::null());
    Ok(command)
}

fn soak(size: &str, count: &str, rest: &[&str]) -> Result<bool> {
    let first: u64 = rest.first().unwrap_or(&"0").parse()?;
    let seeds = first..first.saturating_add(count.parse()?);
    let most_failures: usize = rest.get(1).unwrap_or(&"10").parse()?;
    // Shrinking provokes the same panic many times, and its message is in the report.
    std::panic::set_hook(Box::new(|_| {}));
    let (start, mut shown) = (Instant::now(), Instant::now());
    let (mut seed, mut failures, mut counts) = (seeds.start, 0, BTreeMap::<String, u64>::new());
    while seed < seeds.end && failures < most_failures {
        let mut worker =
            child(&[size.into(), seed.to_string(), seeds.end.to_string()])?.stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(worker.stdout.take().ok_or("the child has no output")?).lines();
        while let Some(line) = lines.next().transpose()?.filter(|line| line != "failed") {
            line.split(',').for_each(|word| *counts.entry(word.into()).or_default() += 1);
            seed += 1;
            if shown.elapsed() > PROGRESS_EVERY {
                shown = Instant::now();
                eprintln!("{} programs, {failures} failed, {:.0?}", seed - seeds.start, start.elapsed());
            }
        }
        worker.kill()?;
        worker.wait()?;
        if seed < seeds.end {
            report(seed, program(size, seed))?;
            (seed, failures) = (seed + 1, failures + 1);
        }
    }
    println!("seeds {}..{seed}: {failures} failed, in {:.0?}", seeds.start, start.elapsed());
    counts.iter().for_each(|(word, count)| println!("{count:>9} {word}"));
    Ok(failures == 0)
}

/// Whether checking the program ends the process that does it.
fn crashes(program: &Program) -> Result<bool> {
    Ok(!matches!(child(&[program.to_string()])?.status()?.code(), Some(0 | 1)))
}

fn report(seed: u64, program: Program) -> Result<()> {
    let (small, what) = if crashes(&program)? {
        (shrink(&program, |other| crashes(other).unwrap_or(false)), "the process crashed".into())
    } else {
        let law = |program: &Program| check(program).err().map(|failure| failure.law);
        let broken = law(&program);
        let small = shrink(&program, |other| broken.is_some() && law(other) == broken);
        let what = check(&small).err().map_or("it failed only once".into(), |failure| failure.to_string());
        (small, what)
    };
    println!("seed {seed}: {what}\n{}replay with: soak --program {small}\n", listing(&small));
    Ok(())
}
