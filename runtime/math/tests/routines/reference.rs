//! Reads the values that `scripts/reference.py` computed with mpmath.

use std::sync::LazyLock;

use gradlift_math::Func;

use crate::calls::Float;

/// The checked-in file, or the denser one that `scripts/sweep` names.
static TEXT: LazyLock<String> = LazyLock::new(|| match std::env::var_os("GRADLIFT_REFERENCE") {
    Some(path) => std::fs::read_to_string(path).unwrap(),
    None => include_str!("reference.txt").into(),
});

/// The points of one function.
#[derive(Default)]
pub struct Reference<T> {
    pub a: Vec<T>,
    /// Equal to `a` if there is one operand.
    pub b: Vec<T>,
    /// The nearest float to the result, and how many ULPs the result lies above it.
    pub want: Vec<(T, f64)>,
}

pub fn reference<T: Float>(func: Func) -> Reference<T> {
    let (_, section) = TEXT.split_once(&format!("# {func:?} {}", T::NAME)).unwrap();
    let mut points = Reference::default();
    for line in section.lines().skip(1).take_while(|line| !line.starts_with('#')) {
        let fields: Vec<&str> = line.split(' ').collect();
        points.a.push(fields[0].parse().unwrap());
        points.b.push(fields[func.arity() - 1].parse().unwrap());
        points.want.push((fields[func.arity()].parse().unwrap(), fields[func.arity() + 1].parse().unwrap()));
    }
    assert!(points.want.len() >= 80, "too few points for {func:?}");
    points
}
