//! Times each workload as an exported object beside the JIT, and weighs a C program that calls it. Linux only.
//!
//! usage: cargo bench -p gradlift-generator --bench exported -- [NAME...]

#[allow(dead_code, reason = "only the workloads and the timer are used")]
mod suite;

use std::error::Error;
use std::fs;
use std::path::Path;

use gradlift::prelude::*;
use gradlift::{Export, Inputs};
use gradlift_generator::{Guarded, Linked, Placement, c_compiler};
use gradlift_runtime::Raw;
use serde_json::{Value, json};
use suite::timing::sample;
use suite::{WORKLOADS, Workload};

/// The sides take turns this often, and each one's best median counts.
const TURNS: usize = 5;
const SECONDS: f64 = 0.1;
const LOOP_SECONDS: f64 = 1e-5;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn defined(header: &str, name: &str) -> Result<usize> {
    let line = header.lines().find_map(|line| line.strip_prefix(&format!("#define KERNEL_{name} ")));
    Ok(line.ok_or(format!("the header lacks {name}"))?.parse()?)
}

/// The bytes of a stripped C program that has the kernel in it.
fn program_bytes(folder: &Path) -> Result<u64> {
    fs::write(
        folder.join("main.c"),
        "#include \"kernel.h\"\nint main(void) { return !kernel_supported(); }\n",
    )?;
    let status =
        c_compiler().args(["-s", "main.c", "kernel.o", "-lm", "-o", "main"]).current_dir(folder).status()?;
    status.success().then_some(()).ok_or("the C program does not link")?;
    Ok(fs::metadata(folder.join("main"))?.len())
}

fn measure(workload: &Workload) -> Result<Value> {
    let (inputs, folder) = ((workload.inputs)(1)?, tempfile::tempdir()?);
    let kernel = jit(workload.program).with(Options::new().threads(1)).compile(&inputs)?;
    Export::new("kernel", &kernel).write(&folder)?;
    let header = fs::read_to_string(folder.path().join("kernel.h"))?;
    let (wanted, mut scratch) = (kernel.call(&inputs)?, kernel.scratch()?);
    let memory = Guarded::new(defined(&header, "SCRATCH_BYTES")?, 64, Placement::Start);

    // Both sides write the same buffers, so that neither is better aligned.
    let zeros = wanted.iter().map(|out| Array::zeros(out.shape(), out.dtype()));
    let mut outputs = zeros.collect::<gradlift::Result<Vec<_>>>()?;
    let object = fs::read(folder.path().join("kernel.o"))?;
    // SAFETY: it was written just now, for this CPU.
    let linked = unsafe { Linked::new(&object, "kernel", inputs.len() + outputs.len()) }?;
    let (mut exported_s, mut jit_s, mut difference) = (f64::INFINITY, f64::INFINITY, 0.0);
    // The loop around a short kernel is in C, as the JIT's is in Rust.
    let once = suite::time(&kernel, &inputs, &mut outputs, &mut scratch, SECONDS)?.median;
    let times = (LOOP_SECONDS / once).ceil() as usize;
    outputs.iter_mut().for_each(|output| *output = output.zeros_like());
    for turn in 0..TURNS {
        let mut addresses = Vec::new();
        inputs.lend(&mut |view| addresses.push(Raw::of(view).address));
        gradlift::Outputs::lend_mut(&mut &mut outputs, &mut |view| addresses.push(Raw::of_mut(view).address));
        let call = || {
            // SAFETY: the buffers are those that the kernel was compiled for.
            assert_eq!(unsafe { linked.repeat(&addresses, memory.address(), times) }, 0);
            Ok(())
        };
        exported_s = exported_s.min(sample(SECONDS, call)?.median / times as f64);
        for (got, want) in outputs.iter().zip(&wanted).filter(|_| turn == 0) {
            let largest = want.iter().fold(f64::MIN_POSITIVE, |largest, x| x.abs().max(largest));
            let errors = got.iter().zip(want.iter()).map(|(x, y)| (x - y).abs() / largest);
            difference = errors.chain([difference]).max_by(f64::total_cmp).unwrap_or_default();
        }
        jit_s = jit_s.min(suite::time(&kernel, &inputs, &mut outputs, &mut scratch, SECONDS)?.median);
    }
    if difference != 0.0 {
        return Err(format!("the results differ from the JIT's by {difference:e}").into());
    }
    let bytes =
        (defined(&header, "NEEDS_ROUTINES")? == 0).then(|| program_bytes(folder.path())).transpose()?;
    Ok(json!({ "jit_s": jit_s, "exported_s": exported_s, "program_bytes": bytes }))
}

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    for workload in
        WORKLOADS.iter().filter(|workload| names.is_empty() || names.iter().any(|name| name == workload.name))
    {
        let row = measure(workload).unwrap_or_else(|error| json!({ "error": error.to_string() }));
        println!("{}", suite::joined(json!({ "check": "exported", "workload": workload.name }), row));
    }
    Ok(())
}
