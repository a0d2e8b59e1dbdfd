//! A value does not depend on the routine that computed it, its place in an array, or its neighbours.

use gradlift_math::{Func, Isa, PAIRS, Routine};

use crate::calls::{Callee, Float};
use crate::reference::reference;

/// Each function alone, and then the pairs.
fn rows() -> impl Iterator<Item = (Func, Option<Func>)> {
    Func::ALL.map(|func| (func, None)).into_iter().chain(PAIRS.map(|(first, second)| (first, Some(second))))
}

/// What the scalar routines of the single functions give.
fn one_by_one<T: Float>(callee: Callee, a: T, b: T) -> [T; 2] {
    let alone = |first| Callee { first, second: None, ..callee }.scalar(a, b)[0];
    [alone(callee.first), callee.second.map_or(T::default(), alone)]
}

/// Checks one call of an array routine, with separate results and in place. Memory beside them must not change.
fn check_array<T: Float>(callee: Callee, a: &[T], b: &[T]) {
    let (n, gap) = (a.len(), ["7".parse::<T>().unwrap(); 17]);
    let starts = [0, 1, 2, 3].map(|i| gap.len() + i * (n + gap.len()));
    let before = [&gap, a, &gap, b, &gap, a, &gap, a, &gap].concat();
    for [first, second] in [[2, 3], [0, 3], [1, 0]].map(|places| places.map(|i| starts[i])) {
        let (mut got, mut want) = (before.clone(), before.clone());
        for i in 0..n {
            let [p, q] = one_by_one(callee, a[i], b[i]);
            want[first + i] = p;
            if callee.second.is_some() {
                want[second + i] = q;
            }
        }
        callee.array(n, &mut got, [starts[0], starts[1], first, second]);
        let (set, funcs) = (callee.set.name(), (callee.first, callee.second));
        assert!(
            got.iter().zip(&want).all(|(x, y)| x.is(*y)),
            "{funcs:?} on {set} at {a:?}:\n{got:?}\n{want:?}"
        );
    }
}

fn check<T: Float>() {
    for set in Isa::available() {
        for (first, second) in rows() {
            let (callee, points) = (Callee { set, first, second }, reference::<T>(first));
            for (&a, &b) in points.a.iter().zip(&points.b) {
                let (got, want) = (callee.scalar(a, b), one_by_one(callee, a, b));
                assert!(got[0].is(want[0]) && got[1].is(want[1]), "{first:?} and {second:?} at {a:?}");
                if set == Isa::chosen() {
                    assert!(T::eval(first, a, b).is(want[0]), "eval of {first:?} at {a:?}");
                }
                // With no rare neighbour to send it to the scalar routine, a point takes the vector path.
                check_array(callee, &[a; 35], &[b; 35]);
            }
            check_array(callee, &points.a, &points.b);
            let tame = |i: usize| format!("{}", 0.013 * (i + 1) as f64).parse::<T>().unwrap();
            for n in 0..=40 {
                check_array(callee, &points.a[n..2 * n], &points.b[n..2 * n]);
                let distinct: Vec<T> = (0..n).map(tame).collect();
                check_array(callee, &distinct, &distinct);
            }
        }
    }
}

#[test]
fn in_f64() {
    check::<f64>();
}

#[test]
fn in_f32() {
    check::<f32>();
}

#[test]
fn the_slots_fill_the_table() {
    let kinds = [(false, false), (false, true), (true, false), (true, true)];
    let slots = rows().flat_map(|(first, second)| {
        kinds.map(|(single, array)| Routine { first, second, single, array }.slot())
    });
    assert!(slots.eq(0..Routine::SLOTS));
    assert!(Isa::available().all(|set| set.table().len() == Routine::SLOTS));
}
