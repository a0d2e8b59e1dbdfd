//! Times each workload as an exported object beside the JIT, and weighs a C program that calls it. Linux only.
//!
//! usage: cargo bench -p gradlift-generator --bench exported -- [NAME...]

#[path = "suite/pairs.rs"]
mod pairs;
#[allow(dead_code, reason = "only the workloads and the timer are used")]
mod suite;

use std::error::Error;
use std::fs;
use std::path::Path;

use gradlift::prelude::*;
use gradlift::{Export, Inputs};
use gradlift_generator::{Linked, c_compiler};
use gradlift_runtime::Raw;
use serde_json::{Value, json};
use suite::timing::sample;
use suite::{WORKLOADS, Workload};

const SECONDS: f64 = 0.03;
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
    let (scratch_bytes, alignment) =
        (defined(&header, "SCRATCH_BYTES")?, defined(&header, "SCRATCH_ALIGNMENT")?);

    let mut outputs = wanted.clone();
    let object = fs::read(folder.path().join("kernel.o"))?;
    // SAFETY: it was written just now, for this CPU.
    let linked = unsafe { Linked::new(&object, "kernel", inputs.len() + outputs.len()) }?;
    // The loop around a short kernel is in C, as the JIT's is in Rust.
    let once = suite::time(&kernel, &inputs, &mut outputs, &mut scratch, SECONDS)?.median;
    let times = (LOOP_SECONDS / once).ceil() as usize;
    // A short kernel's time depends on where its buffers lie in their pages, so each turn has new ones.
    // Both sides write the same outputs.
    let mut used = Vec::new();
    let [exported_s, jit_s] = pairs::median_turn(|| -> Result<_> {
        let (mut scratch, mut memory) = (kernel.scratch()?, vec![0u8; scratch_bytes + alignment]);
        let aligned = memory.as_mut_ptr().map_addr(|address| address.next_multiple_of(alignment));
        let mut outputs = Vec::from_iter(wanted.iter().map(Array::zeros_like));
        let mut addresses = Vec::new();
        inputs.lend(&mut |view| addresses.push(Raw::of(view).address));
        gradlift::Outputs::lend_mut(&mut &mut outputs, &mut |view| addresses.push(Raw::of_mut(view).address));
        let call = || {
            // SAFETY: the buffers are those that the kernel was compiled for.
            assert_eq!(unsafe { linked.repeat(&addresses, aligned, times) }, 0);
            Ok(())
        };
        let exported_s = sample(SECONDS, call)?.median / times as f64;
        (outputs == wanted).then_some(()).ok_or("the results differ from the JIT's")?;
        let jit_s = suite::time(&kernel, &inputs, &mut outputs, &mut scratch, SECONDS)?.median;
        used.push((scratch, memory, outputs));
        Ok([exported_s, jit_s])
    })?;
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
