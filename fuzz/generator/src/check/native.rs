//! Runs machine code with every buffer between guard pages.

use std::sync::atomic::AtomicBool;

use gradlift_jit::{Executable, Image, Settings, Target};
use gradlift_runtime::Fault;
use gradlift_trace::graph::{Elem, Graph, Type};

use super::leeway::{Outcome, Reference, Rounding, are_identical};
use super::{Failure, Law, Notes};
use crate::{Guarded, Placement};

const SCRATCH_ALIGNMENT: usize = 64;

pub fn encoded(ty: &Type, bits: &[u64]) -> Vec<u8> {
    match ty.elem.size() {
        1 => bits.iter().map(|&bits| bits as u8).collect(),
        4 => bits.iter().flat_map(|&bits| (bits as u32).to_ne_bytes()).collect(),
        _ => bits.iter().flat_map(|bits| bits.to_ne_bytes()).collect(),
    }
}

fn decoded(ty: &Type, bytes: &[u8]) -> Vec<u64> {
    match ty.elem.size() {
        1 => bytes.iter().map(|&byte| byte.into()).collect(),
        4 => bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word).into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect(),
    }
}

/// Compares the interpreter's outcome with that of machine code at each width that this CPU has.
pub fn check(reference: &Reference<'_>, notes: &mut Notes) -> Result<(), Failure> {
    Target::variants().try_for_each(|target| {
        let at_width =
            |failure: Failure| Failure { detail: format!("for {target:?}, {}", failure.detail), ..failure };
        let compiled = run(reference.graph, reference.inputs, target, notes).map_err(at_width)?;
        reference
            .allows(&compiled, Rounding::Sums)
            .map_err(Law::CompiledAgrees.broken())
            .map_err(at_width)?;
        notes.faults |= compiled.is_err();
        notes.needs_leeway |= !are_identical(reference.graph, &reference.outcome, &compiled);
        Ok(())
    })
}

/// The outcome of an optimised graph's machine code, which is the same wherever its memory lies and on
/// however many threads it runs.
pub fn run(
    graph: &Graph,
    inputs: &[Vec<u64>],
    target: Target,
    notes: &mut Notes,
) -> Result<Outcome, Failure> {
    let (image, _) = gradlift_jit::compile(graph, Settings { target, ..Settings::default() })
        .map_err(Law::Compiles.broken())?;
    Law::Compiles.require(
        Image::from_bytes(&image.to_bytes()).as_ref() == Some(&image),
        "its image does not decode",
    )?;
    // SAFETY: the image was compiled just now, in this process.
    let load = || unsafe { Executable::load(&image) }.map_err(Law::Compiles.broken());
    let code = load()?;
    notes.shares_out |= image.is_parallel();
    notes.is_split |= code.functions().len() > 1;
    notes.uses_threads |= code.scratch_bytes(2) > code.scratch_bytes(1);

    let bytes: Vec<_> = graph.inputs().iter().zip(inputs).map(|(ty, bits)| encoded(ty, bits)).collect();
    let run = |placement, threads| {
        // Code that has run knows that its tasks are short, and would keep them on one thread.
        let code = load()?;
        run_guarded(graph, &bytes, placement, code.scratch_bytes(threads), |addresses, scratch| {
            // SAFETY: each buffer has the size and alignment that the graph's types and the code ask for.
            unsafe { code.run(addresses.as_ptr(), scratch, threads, &AtomicBool::new(false)) }
        })
    };
    let first = run(Placement::End, 1)?;
    for (placement, threads) in [(Placement::Start, 2), (Placement::Unaligned, 3)] {
        let again = run(placement, threads)?;
        Law::Repeatable
            .require(are_identical(graph, &first, &again), "the bits depend on addresses or threads")?;
        // As text, a fault with an index that is NaN equals itself.
        let [fault, other] = [&first, &again].map(|outcome| format!("{:?}", outcome.as_ref().err()));
        Law::Repeatable.require(fault == other, "the fault depends on addresses or threads")?;
    }
    Ok(first)
}

/// Gives `run` the addresses of these first inputs and of all outputs, and scratch memory. Each has its own pages.
pub fn run_guarded(
    graph: &Graph,
    inputs: &[Vec<u8>],
    placement: Placement,
    scratch_bytes: usize,
    run: impl FnOnce(&[*mut u8], *mut u8) -> Result<(), Fault>,
) -> Result<Outcome, Failure> {
    let input = |(ty, bytes): (&Type, &Vec<u8>)| Guarded::holding(bytes, ty.elem.size(), placement);
    let output = |ty: &Type| Guarded::new(ty.count() * ty.elem.size(), ty.elem.size(), placement);
    let inputs: Vec<_> = graph.inputs().iter().zip(inputs).map(input).collect();
    let outputs: Vec<_> = graph.output_types().map(output).collect();
    let scratch = Guarded::new(scratch_bytes, SCRATCH_ALIGNMENT, placement);
    let truths = || {
        graph.output_types().zip(&outputs).filter(|(ty, _)| ty.elem == Elem::Bool).map(|(_, output)| output)
    };
    let blank: Vec<_> = truths().map(|output| output.bytes().to_vec()).collect();

    let addresses: Vec<_> = inputs.iter().chain(&outputs).map(Guarded::address).collect();
    let outcome = run(&addresses, scratch.address());

    Law::StaysInBounds
        .require(outputs.iter().chain([&scratch]).all(Guarded::is_contained), "a write beside a buffer")?;
    // These are the caller's `&mut [bool]`, so even a run that fails must leave nothing else in them.
    let is_valid = |(&now, &before): (&u8, &u8)| now <= 1 || (outcome.is_err() && now == before);
    let valid = truths().zip(&blank).all(|(output, blank)| output.bytes().iter().zip(blank).all(is_valid));
    Law::StaysInBounds.require(valid, "a truth value is neither 0 nor 1")?;
    Ok(outcome.map(|()| {
        graph.output_types().zip(&outputs).map(|(ty, output)| decoded(ty, output.bytes())).collect()
    }))
}
