//! Exported objects, beside the interpreter and the JIT's math routines.

use gradlift_generator::{Guarded, Linked, Placement, Program, check_exported};
use gradlift_jit::export::{Request, export};
use gradlift_runtime::math::{Func, Isa, Routine};
use gradlift_trace::graph::{Builder, Elem, Graph, Type};

#[test]
fn generated_programs_agree_with_the_interpreter() {
    let check = |seed| {
        check_exported(&Program::from_seed(seed)).unwrap_or_else(|failure| panic!("{seed}: {failure}"))
    };
    let faults = (0..40).filter(|&seed| check(seed).faults).count();
    assert!(faults < 20, "{faults} of them gave no results");
}

/// Operands that no function leaves to the C library, on each side of the branches of their methods.
const ORDINARY: [f64; 14] = [1e-9, 0.003, 0.3, 0.78, 0.79, 0.9995, 1.0, 1.5, 2.4, 3.1, 4.0, 7.9, 8.1, 8.9];
const RARE: [f64; 24] = [
    0.0,
    -0.0,
    1e-310,
    1e-40,
    -0.2,
    -0.5,
    -1.0,
    -2.0,
    -2.6,
    -45.0,
    100.0,
    -100.0,
    360.0,
    708.5,
    -708.5,
    -745.0,
    1e6,
    1e13,
    1e30,
    1e200,
    -1e200,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// Each routine on operands of its own. It gives two results, of which the second may repeat the first.
fn graph_of(routines: &[Routine], ty: &Type) -> Graph {
    let (mut builder, mut results) = (Builder::default(), Vec::new());
    for routine in routines {
        let operands = [builder.input(ty.clone()), builder.input(ty.clone())];
        let funcs = [routine.first, routine.second.unwrap_or(routine.first)];
        results.extend(funcs.map(|func| builder.math(func, &operands[..func.arity()])));
    }
    builder.finish(&results).canonical().graph
}

/// What the JIT's scalar routine gives.
fn wanted(isa: Isa, first: Func, single: bool, [a, b]: [f64; 2]) -> f64 {
    let address = isa.table()[Routine { first, second: None, single, array: false }.slot()];
    // SAFETY: the slot holds a function of that type, for this CPU.
    unsafe {
        match single {
            true => std::mem::transmute::<usize, extern "C" fn(f32, f32) -> f32>(address)(a as f32, b as f32)
                .into(),
            false => std::mem::transmute::<usize, extern "C" fn(f64, f64) -> f64>(address)(a, b),
        }
    }
}

fn compare(target: &str, isa: Isa, single: bool, shape: &[usize]) {
    let routines: Vec<_> = (0..Routine::SLOTS).step_by(4).map(Routine::at).collect();
    let ty = Type::new(if single { Elem::F32 } else { Elem::F64 }, shape);
    let (graph, platform, size) = (&graph_of(&routines, &ty), target.parse().unwrap(), ty.elem.size());
    let object = export(Request { name: "all", graph, held: &[], assume_finite: false, platform }).unwrap();
    // SAFETY: it was written just now, for a CPU that this one is.
    let linked = unsafe { Linked::new(&object.bytes, "all", 4 * routines.len()) }.unwrap();
    let scratch = Guarded::new(object.scratch_bytes, 64, Placement::End);
    let results: Vec<_> =
        (0..2 * routines.len()).map(|_| Guarded::new(ty.count() * size, size, Placement::End)).collect();

    let all = || ORDINARY.into_iter().chain(RARE);
    let pairs: Vec<[f64; 2]> = all().flat_map(|b| all().map(move |a| [a, b])).collect();
    for points in pairs.chunks_exact(ty.count()) {
        let bytes =
            |x: f64| if single { (x as f32).to_ne_bytes().to_vec() } else { x.to_ne_bytes().to_vec() };
        let operands = [0, 1].map(|k| {
            Guarded::holding(
                &Vec::from_iter(points.iter().flat_map(|point| bytes(point[k]))),
                size,
                Placement::End,
            )
        });
        let buffers = routines.iter().flat_map(|_| &operands).chain(&results);
        let addresses = Vec::from_iter(buffers.map(Guarded::address));
        // SAFETY: each buffer has the graph's type.
        let code = unsafe { linked.call(&addresses, scratch.address()) };
        assert_eq!(code, 0);

        let funcs =
            routines.iter().flat_map(|routine| [routine.first, routine.second.unwrap_or(routine.first)]);
        for (func, result) in funcs.zip(&results) {
            for (&point, got) in points.iter().zip(result.bytes().chunks(size)) {
                let got = match single {
                    true => f32::from_ne_bytes(got.try_into().unwrap()).into(),
                    false => f64::from_ne_bytes(got.try_into().unwrap()),
                };
                let want = wanted(isa, func, single, point);
                let is_rare = !point[..func.arity()].iter().all(|x| ORDINARY.contains(x));
                let epsilon = if single { f32::EPSILON.into() } else { f64::EPSILON };
                let is_close = is_rare && want != 0.0 && ((got - want) / want).abs() <= 4.0 * epsilon;
                let agrees = got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan() || is_close;
                assert!(agrees, "{func:?}{point:?} in {ty} for {target} is {got:e}, not {want:e}");
            }
        }
    }
}

#[test]
fn every_math_function_has_the_bits_of_its_routine() {
    let targets: &[_] = match cfg!(target_arch = "aarch64") {
        true => &[("aarch64", Isa::Neon)],
        false => &[
            ("x86-64", Isa::Portable),
            ("x86-64-v2", Isa::Portable),
            ("x86-64-v3", Isa::Avx2),
            ("x86-64-v4", Isa::Avx512),
        ],
    };
    let count = ORDINARY.len() + RARE.len();
    for &(target, isa) in targets.iter().filter(|(_, isa)| isa.is_available()) {
        for shape in [&[][..], &[count * count]] {
            [false, true].into_iter().for_each(|single| compare(target, isa, single, shape));
        }
    }
}
