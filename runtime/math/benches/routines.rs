//! Times the routines of the chosen instruction set: `cargo bench -p gradlift-math [NAME]`.

use std::hint::black_box;
use std::mem::transmute;
use std::time::Instant;

use gradlift_math::{Func, Isa, PAIRS, Routine};

/// Not a power of two: arrays a multiple of 4 KiB apart make loads wait for unrelated stores.
const LONG: usize = 448;
const SHORT: usize = 4;

/// The least time of a call, in nanoseconds.
fn best(calls: u32, mut call: impl FnMut()) -> f64 {
    let batch = |_| {
        let start = Instant::now();
        (0..calls).for_each(|_| call());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(calls)
    };
    (0..200).map(batch).fold(f64::INFINITY, f64::min)
}

/// Operands spread over a usual range, in no order.
fn operands(func: Func) -> [Vec<f64>; 2] {
    let spread = |low: f64, high: f64| {
        (0..LONG).map(|i| low + (high - low) * (i as f64 * 0.618 + 0.55).fract()).collect()
    };
    match func {
        Func::Asin | Func::Acos | Func::Atanh | Func::ErfInv => [spread(-0.99, 0.99), spread(0.0, 1.0)],
        Func::Log | Func::Log1p | Func::Lgamma | Func::Digamma | Func::Pow => {
            [spread(0.3, 25.0), spread(-3.0, 3.0)]
        }
        Func::Ndtri => [spread(0.01, 0.99), spread(0.0, 1.0)],
        Func::Acosh => [spread(1.0, 25.0), spread(0.0, 1.0)],
        Func::Polygamma => [spread(1.0, 1.0), spread(0.3, 25.0)],
        _ => [spread(-5.0, 5.0), spread(3.0, -3.0)],
    }
}

/// The time of one call of an array routine on `n` elements.
fn array<T: Copy>(routine: Routine, n: usize, convert: fn(f64) -> T) -> f64 {
    type Signature<T> = unsafe extern "C" fn(usize, *const T, *const T, *mut T, *mut T);
    let [a, b] = operands(routine.first).map(|values| values.into_iter().map(convert).collect::<Vec<T>>());
    let (mut first, mut second) = (a.clone(), a.clone());
    let address = Isa::chosen().table()[routine.slot()] as *const ();
    // SAFETY: this is the documented signature, and each array has `LONG >= n` elements.
    best((8 * LONG / n) as u32, || unsafe {
        let call = transmute::<*const (), Signature<T>>(address);
        call(n, a.as_ptr(), b.as_ptr(), first.as_mut_ptr(), second.as_mut_ptr());
    })
}

/// The time of a call of a scalar routine whose operand waits for the call before, less that of the waiting.
fn latency(routine: Routine) -> f64 {
    let ([a, b], address) = (operands(routine.first), Isa::chosen().table()[routine.slot()] as *const ());
    let chain = |call: &mut dyn FnMut(f64) -> f64| {
        let zero = black_box(0.0);
        best(1, || _ = black_box((0..2000).fold(0.0, |x, _| call(x * zero + a[1])))) / 2000.0
    };
    let mut second = 0.0;
    // SAFETY: these are the documented signatures.
    let time = chain(&mut |x| unsafe {
        match routine.second {
            None => transmute::<*const (), extern "C" fn(f64, f64) -> f64>(address)(x, b[1]),
            Some(_) => {
                transmute::<*const (), unsafe extern "C" fn(f64, *mut f64) -> f64>(address)(x, &mut second)
            }
        }
    });
    time - chain(&mut |x| x)
}

fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("{:24}f64/element  f32/element  {SHORT} f64s  f64 latency (ns)", Isa::chosen().name());
    let pairs = PAIRS.map(|(first, second)| (first, Some(second)));
    for (first, second) in Func::ALL.map(|func| (func, None)).into_iter().chain(pairs) {
        let name = second.map_or(format!("{first:?}"), |second| format!("{first:?}+{second:?}"));
        if name.contains(&filter) {
            let routine = Routine { first, second, single: false, array: true };
            let double = array(routine, LONG, |x| x) / LONG as f64;
            let single = array(Routine { single: true, ..routine }, LONG, |x| x as f32) / LONG as f64;
            let (short, scalar) =
                (array(routine, SHORT, |x| x), latency(Routine { array: false, ..routine }));
            println!("{name:24}{double:11.2}{single:13.2}{short:8.1}{scalar:13.1}");
        }
    }
}
