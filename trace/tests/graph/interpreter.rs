//! How the interpreter stops, and what it reports about a NaN.

use std::sync::atomic::AtomicBool;

use gradlift_runtime::FaultKind;
use gradlift_trace::derivative::jvp;
use gradlift_trace::graph::{Binary, Elem, Func, Graph, Site, Type, Unary};
use gradlift_trace::interpret::{NanReport, find_nan, interpret};

use super::{closure, floats, graph};

fn report(graph: &Graph, input: &[f64]) -> Option<NanReport> {
    find_nan(graph, vec![input.iter().map(|x| x.to_bits()).collect()], &AtomicBool::new(false)).unwrap().1
}

/// `trips` logarithms, one of another.
fn logarithms(trips: usize) -> Graph {
    let body = graph([Type::scalar(Elem::I64), floats(&[2])], |b, [_, x]| {
        b.site = Site::at(5);
        vec![b.math(Func::Log, &[x])]
    });
    graph([floats(&[2])], |b, [x]| {
        let count = b.integer(trips as i64);
        let last = b.looped(count, &[x], closure(body, &[]), trips, false)[0];
        vec![b.flip(last, 0)]
    })
}

#[test]
fn a_run_stops_when_it_is_cancelled_or_out_of_memory() {
    let cancelled = interpret(&logarithms(1 << 60), vec![vec![0; 2]], &AtomicBool::new(true));
    assert_eq!(cancelled.unwrap_err().kind, FaultKind::Cancelled);
    let huge = graph([], |b, []| vec![b.fill(floats(&[usize::MAX / 4]), 1.0)]);
    let refused = interpret(&huge, Vec::new(), &AtomicBool::new(false));
    assert!(matches!(refused.unwrap_err().kind, FaultKind::OutOfMemory { .. }));
}

#[test]
fn the_earliest_nan_is_reported_with_its_step_and_element() {
    let NanReport { output, element, source } = report(&logarithms(6), &[1e9, 2.0]).unwrap();
    assert_eq!((output, element), (0, vec![0]));
    assert_eq!(
        (&source.op[..], source.site, source.steps, source.element),
        ("log", Site::at(5), vec![2], vec![1])
    );
    assert!((source.operands[0] - 2f64.ln().ln()).abs() < 1e-15 && source.cause.is_none());
}

#[test]
fn a_nan_made_from_an_infinity_names_its_cause() {
    let source = report(&logarithms(2), &[9.0, 0.0]).unwrap().source;
    assert_eq!((source.steps, source.operands), (vec![1], vec![f64::NEG_INFINITY]));
    assert_eq!(source.cause.map(|cause| (cause.steps, cause.operands)), Some((vec![0], vec![0.0])));
    assert_eq!(report(&logarithms(1), &[9.0, f64::NAN]).unwrap().source.input, Some(0));
}

#[test]
fn a_nan_that_is_not_chosen_raises_no_alarm_and_one_in_a_slope_says_so() {
    let root = graph([floats(&[2])], |b, [x]| {
        b.site = Site::at(3);
        let (zero, root) = (b.fill_like(x, 0.0), b.unary(Unary::Sqrt, x));
        let negative = b.binary(Binary::Lt, x, zero);
        vec![b.select(negative, zero, root)]
    });
    let slope = graph([floats(&[2])], |b, [x]| {
        let ones = b.fill_like(x, 1.0);
        jvp(b, &root, &[x], &[Some(ones)]).unwrap().1
    });
    assert_eq!((report(&root, &[-1.0, 0.0]), report(&slope, &[-1.0, 4.0])), (None, None));
    let source = report(&slope, &[-1.0, 0.0]).unwrap().source;
    assert_eq!((&source.op[..], source.site, source.value), ("div", Site::at(3).derivative(), f64::INFINITY));
}
