//! A program as an object file, with its last inputs as data.

use gradlift_jit::export::{Request, code_of, export};
use gradlift_runtime::math::Isa;

use super::leeway::{Reference, Rounding, are_identical};
use super::{Failure, Law, Notes, native};
use crate::dice::Dice;
use crate::{Linked, Placement, Program};

const CPUS: [&str; 5] = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"];
const SYSTEMS: [&str; 3] = ["linux", "macos", "windows"];

/// Runs it for a target whose math is that of the interpreter here, and writes it for any other.
pub fn check(program: &Program, reference: &Reference<'_>, notes: &mut Notes) -> Result<(), Failure> {
    let (dice, graph) = (&mut Dice(program.data_seed.into()), reference.graph);
    let bytes: Vec<_> =
        graph.inputs().iter().zip(reference.inputs).map(|(ty, bits)| native::encoded(ty, bits)).collect();
    let (arguments, held) = bytes.split_at(bytes.len().min(dice.pick(&[0, 1, 2, usize::MAX])));
    let held: Vec<&[u8]> = held.iter().map(Vec::as_slice).collect();
    let write = |target: &str| {
        let platform = target.parse().map_err(Law::Exports.broken())?;
        let object = export(Request { name: "kernel", graph, held: &held, assume_finite: false, platform });
        object.map_err(|error| Law::Exports.broken()(format!("for {target}, {error}")))
    };
    let cpu = dice.pick(&CPUS);
    write(&format!("{cpu}-{}", dice.pick(&SYSTEMS[..if cpu == "aarch64" { 2 } else { 3 }])))?;

    let target = match Isa::chosen() {
        Isa::Portable if cfg!(target_arch = "x86_64") => dice.pick(&["x86-64", "host"]),
        Isa::Avx512 => dice.pick(&["x86-64-v3", "host"]),
        _ => "host",
    };
    let object = write(target)?;
    // SAFETY: it was written just now, for this CPU or a lesser one.
    let linked = unsafe { Linked::new(&object.bytes, "kernel", arguments.len() + graph.outputs().len()) };
    let (linked, mut unknown) = (linked.map_err(Law::Exports.broken())?, None);
    let mut run = |placement| {
        native::run_guarded(graph, arguments, placement, object.scratch_bytes, |addresses, scratch| {
            // SAFETY: each buffer has the size and alignment that the graph's types and the object ask for.
            let code = unsafe { linked.call(addresses, scratch) };
            let fault = object.faults.iter().find(|fault| code_of(fault.site) == code);
            unknown = unknown.or((code != 0 && fault.is_none()).then_some(code));
            fault.map_or(Ok(()), |&fault| Err(fault))
        })
    };
    let (outcome, again) = (run(Placement::End)?, run(Placement::Start)?);
    Law::Exports.require(unknown.is_none(), "it returned a code that has no message")?;
    Law::Repeatable.require(are_identical(graph, &outcome, &again), "the bits depend on addresses")?;

    notes.faults = outcome.is_err();
    notes.needs_leeway = !are_identical(graph, &reference.outcome, &outcome);
    // The C library may round a rare operand otherwise than the interpreter does.
    reference
        .allows(&outcome, Rounding::Sums)
        .or_else(|error| {
            notes.rounds_otherwise = true;
            reference.allows(&outcome, Rounding::All).map_err(|_| error)
        })
        .map_err(|error| Law::Exports.broken()(format!("for {target}, {error}")))
}
