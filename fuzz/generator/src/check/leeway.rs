//! Tells a wrong result from one that the semantics allow.
//!
//! Results are first compared bit for bit, with all NaNs alike. Where they differ, the reference is
//! interpreted again and again with each open choice made at random: every sum is off by its error bound, a
//! zero from a sum, a maximum or a minimum has either sign, and the zeros of a derivative are dropped. A
//! difference is allowed only if those runs move that very element about as far. So the tolerance follows the
//! conditioning of each element, through cancellation and across discontinuities, and an element that no such
//! choice reaches has none.

use std::cell::{Cell, RefCell};

use gradlift_runtime::Fault;
use gradlift_trace::graph::{Binary, Combine, Elem, Func, Graph, Linalg, Op, Reduction, Scalar, Unary};
use gradlift_trace::interpret::{Adjust, interpret_adjusted};

use crate::dice::Dice;

/// The bits of each element of each output, or the fault that stopped the run.
pub type Outcome = Result<Vec<Vec<u64>>, Fault>;

/// How many runs may be needed to find the choices that explain a difference.
const MOST_PROBES: u64 = 300;
/// An element that rounding moves by this part of itself has no digits to compare.
const ILL_CONDITIONED: f64 = 0.01;

/// Which operations may round otherwise than in the reference.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    /// Sums and contractions, as between two runs of one program.
    Sums,
    /// All, as between two formulas for one function.
    All,
}

/// One random making of the open choices.
pub struct Probe {
    rounding: Rounding,
    /// Whether it rounds nothing but sums. Rounding spoils whole exponents, and so hides signed zeros.
    is_sparing: bool,
    /// Whether it does not round sums either, so that every zero that could be dropped stays a zero.
    is_exact: bool,
    drops_zeros: bool,
    dice: RefCell<Dice>,
    /// A few probes make every choice one way, so that errors add up and all zeros are dropped at once.
    direction: Option<f64>,
    /// Whether anything has been rounded otherwise yet.
    has_rounded: Cell<bool>,
    /// Whether a product of finite numbers has overflowed yet. Fused into a sum, it would not have.
    has_overflowed: Cell<bool>,
    running: Cell<Running>,
}

/// What a running sum has met so far.
#[derive(Clone, Copy, Default)]
struct Running {
    evaluation: u64,
    additions: f64,
    /// The largest finite operand.
    size: f64,
    /// The magnitudes of the finite terms of the present line, added up.
    reach: f64,
    /// The bits of the last sum. The next addition goes on with the line if it starts from them.
    sum: u64,
}

fn has_droppable_zeros(graph: &Graph) -> bool {
    let mut ops = graph.ids().map(|id| &graph.node(id).op);
    ops.any(|op| matches!(op, Op::Zero | Op::Basis) || op.bodies().any(has_droppable_zeros))
}

/// The spacing of floats at 1, the least positive float and the greatest finite one.
fn limits(elem: Elem) -> (f64, f64, f64) {
    match elem {
        Elem::F32 => (f32::EPSILON.into(), f32::from_bits(1).into(), f32::MAX.into()),
        _ => (f64::EPSILON, f64::from_bits(1), f64::MAX),
    }
}

impl Probe {
    /// The outcome of `graph` under the choices of this number.
    pub fn run(graph: &Graph, inputs: &[Vec<u64>], rounding: Rounding, number: u64) -> Outcome {
        let probe = Probe {
            rounding,
            is_sparing: number % 3 == 2,
            is_exact: number % 6 == 5,
            drops_zeros: rounding == Rounding::All || has_droppable_zeros(graph),
            dice: RefCell::new(Dice(number)),
            direction: [(0, 1.0), (1, -1.0), (5, 1.0)].iter().find(|way| way.0 == number).map(|way| way.1),
            has_rounded: Cell::new(false),
            has_overflowed: Cell::new(false),
            running: Cell::default(),
        };
        interpret_adjusted(graph, inputs, &probe)
    }

    fn coin(&self) -> bool {
        self.direction.map_or_else(|| self.dice.borrow_mut().one_in(2), |direction| direction > 0.0)
    }

    fn either_sign(&self, value: f64) -> f64 {
        value.copysign(if self.coin() { 1.0 } else { -1.0 })
    }

    /// `value`, off by up to `ulps` units in the last place of `size`.
    fn rounded(&self, value: f64, size: f64, ulps: f64, elem: Elem) -> f64 {
        let (epsilon, least, greatest) = limits(elem);
        if size == 0.0 || self.is_exact {
            return if value == 0.0 { self.either_sign(value) } else { value };
        }
        self.has_rounded.set(true);
        if size > greatest * 0.99 {
            // Whether it overflows depends on the order. Many sums may all have been fused, and so be no NaN.
            let fused = self.direction.filter(|_| value.is_nan()).map(|sign| sign * f64::INFINITY);
            return fused.unwrap_or_else(|| self.dice.borrow_mut().pick(&[value, f64::NAN, 0.0]));
        }
        let bound = ulps * (epsilon * size + least);
        if self.direction.is_some() {
            return value + self.either_sign(bound);
        }
        let cancels = value.abs() < bound && self.dice.borrow_mut().one_in(4);
        let error = bound * (2.0 * self.dice.borrow_mut().fraction() - 1.0);
        if cancels { 0.0 } else { value + error }
    }

    fn sum(&self, value: f64, terms: impl Iterator<Item = f64>, elem: Elem) -> f64 {
        let size = |term: f64| if term.is_finite() { term.abs() } else { 0.0 };
        let (count, size) = terms.fold((0.0, 0.0), |(count, total), term| (count + 1.0, total + size(term)));
        // The interpreter adds `f64` one by one. It adds `f32` all but exactly, and others must do so
        // pairwise.
        let ulps = 2.0 + if elem == Elem::F32 { f64::log2(count + 1.0) } else { count / 4.0 };
        self.rounded(value, size, ulps, elem)
    }

    /// One addition of a running sum, whose operands are the sum so far and the next term.
    fn running_sum(&self, evaluation: u64, value: f64, elem: Elem, operands: &[f64]) -> f64 {
        let [before, term] = [operands[0], operands[1]].map(|x| if x.is_finite() { x.abs() } else { 0.0 });
        let so_far = Some(self.running.get()).filter(|sum| sum.evaluation == evaluation).unwrap_or_default();
        let bits = |sum| Scalar::from_f64(elem, sum).bits();
        let reach = if so_far.sum == bits(operands[0]) { so_far.reach } else { before };
        let (additions, size) = (so_far.additions + 1.0, so_far.size.max(before).max(term));
        // The interpreter adds `f32` in `f64`. Others may have overflowed before an infinity of the other sign came.
        let clashes = operands[1].is_infinite() && reach > limits(elem).2 && self.coin();
        let sum = match clashes || operands[0].is_nan() {
            true => f64::NAN,
            false => self.rounded(value, size, 2.0 + additions.sqrt(), elem),
        };
        self.running.set(Running { evaluation, additions, size, reach: reach + term, sum: bits(sum) });
        sum
    }

    fn float(&self, op: &Op, evaluation: u64, value: f64, elem: Elem, operands: &[f64]) -> f64 {
        let drops = self.drops_zeros && value.is_nan() && operands.contains(&0.0);
        let underflows = value == 0.0 && operands.iter().all(|x| x.is_normal());
        let overflows =
            *op == Op::Binary(Binary::Mul) && value.is_infinite() && operands.iter().all(|x| x.is_finite());
        self.has_overflowed.set(self.has_overflowed.get() || overflows);
        match op {
            Op::Reduce(Reduction::Sum, _)
                if self.has_overflowed.get() && value.is_nan() && !operands.iter().any(|x| x.is_nan()) =>
            {
                self.either_sign(f64::INFINITY)
            }
            Op::Cast | Op::Binary(Binary::Mul | Binary::Div)
                if underflows && self.rounding == Rounding::All =>
            {
                self.either_sign(limits(elem).1)
            }
            Op::Linalg(Linalg::Order) => value,
            Op::Reduce(Reduction::Sum, _) => self.sum(value, operands.iter().copied(), elem),
            Op::MatMul | Op::Linalg(Linalg::Convolve(_)) => {
                let kept = operands.chunks(2).filter(|pair| !pair.contains(&0.0));
                let least = limits(elem).1;
                let sizes = kept.clone().map(|pair| match (pair[0] * pair[1]).abs() {
                    size if pair[0].is_finite() && pair[1].is_finite() => size.clamp(least, f64::MAX),
                    size => size,
                });
                let value =
                    if drops && self.coin() { kept.map(|pair| pair[0] * pair[1]).sum() } else { value };
                self.sum(value, sizes, elem)
            }
            Op::CumSum(_) | Op::Scatter(_, Combine::Add) => {
                self.running_sum(evaluation, value, elem, operands)
            }
            Op::Reduce(..) | Op::Binary(Binary::Max | Binary::Min) if value == 0.0 => self.either_sign(value),
            Op::Binary(Binary::CopySign) if operands[1].is_nan() => self.either_sign(value),
            Op::Binary(Binary::Mul | Binary::Div) | Op::Linalg(_) if drops && self.coin() => 0.0,
            // Values are off by the largest one's rounding error, so other operands may break a tie at zero.
            Op::Linalg(Linalg::Eigh | Linalg::Svd) if value == 0.0 => {
                let largest = operands.iter().fold(0.0, |largest, x| x.abs().max(largest));
                self.rounded(value, largest.min(1.0), 1.0, elem)
            }
            Op::Linalg(kind) if is_reordered(*kind) && value == 0.0 => self.either_sign(value),
            Op::Linalg(kind) if is_reordered(*kind) && value.is_finite() => {
                self.rounded(value, value.abs(), 16.0, elem)
            }
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)
            | Op::Unary(Unary::Neg)
            | Op::Update(..)
            | Op::Linalg(_)
                if value == 0.0 && self.drops_zeros =>
            {
                self.either_sign(value)
            }
            _ if !value.is_finite() || value == 0.0 || self.is_sparing => value,
            // A constant exponent may turn a power into multiplications.
            Op::Math(Func::Pow) => self.rounded(value, value.abs(), 4.0, elem),
            _ if self.rounding == Rounding::Sums => value,
            Op::Linalg(_) => self.rounded(value, value.abs(), 16.0, elem),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)
            | Op::Unary(Unary::Sqrt)
            | Op::Math(_)
            | Op::Update(..)
            | Op::Cast => self.rounded(value, value.abs(), 2.0, elem),
            _ => value,
        }
    }
}

/// Whether unrolled code may round otherwise than the routine. The factorisations themselves have the same bits.
fn is_reordered(kind: Linalg) -> bool {
    !matches!(
        kind,
        Linalg::Lu
            | Linalg::Cholesky
            | Linalg::Orthogonal { .. }
            | Linalg::Order
            | Linalg::Lstsq { .. }
            | Linalg::SparseSolve { .. }
            | Linalg::SolveBanded { .. }
            | Linalg::Print(_)
    )
}

impl Adjust for Probe {
    fn adjust_operand(&self, kind: Linalg, value: f64) -> f64 {
        if is_reordered(kind) && value.is_normal() {
            self.rounded(value, value.abs(), 4.0, Elem::F64)
        } else {
            value
        }
    }

    fn adjust(
        &self,
        op: &Op,
        evaluation: u64,
        value: Scalar,
        operands: &mut dyn Iterator<Item = Scalar>,
    ) -> Scalar {
        let elem = value.elem();
        if elem.is_float() {
            let adjusted = if matches!(op, Op::Reduce(..) | Op::MatMul | Op::Linalg(_)) {
                self.float(
                    op,
                    evaluation,
                    value.to_f64(),
                    elem,
                    &operands.map(Scalar::to_f64).collect::<Vec<_>>(),
                )
            } else {
                let pair = [(); 2].map(|()| operands.next().map_or(1.0, Scalar::to_f64));
                self.float(op, evaluation, value.to_f64(), elem, &pair)
            };
            return Scalar::from_f64(elem, adjusted);
        }
        // Another formula need not have this NaN, and an integer no longer shows that it was one.
        if (op, elem) == (&Op::Cast, Elem::I64) && self.rounding == Rounding::All {
            let is_lost = operands.next().is_some_and(|x| x.to_f64().is_nan());
            return if is_lost && self.coin() { Scalar::I64(1) } else { value };
        }
        // Random errors hardly ever make two numbers equal, though another order of additions may.
        if let (Op::Binary(_), Some(a), Some(b)) = (op, operands.next(), operands.next())
            && a.elem().is_float()
            && self.has_rounded.get()
        {
            let (gap, size) = ((a.to_f64() - b.to_f64()).abs(), a.to_f64().abs());
            if gap > 0.0 && gap < 64.0 * limits(a.elem()).0 * size {
                return Scalar::Bool(self.coin());
            }
        }
        value
    }
}

/// One element of one output.
#[derive(Clone, Copy)]
struct Place {
    output: usize,
    element: usize,
    elem: Elem,
}

impl Place {
    fn read(self, outputs: &[Vec<u64>]) -> Scalar {
        Scalar::from_bits(self.elem, outputs[self.output][self.element])
    }
}

fn same(a: Scalar, b: Scalar) -> bool {
    a.bits() == b.bits() || (a.to_f64().is_nan() && b.to_f64().is_nan())
}

/// Whether an element that a probe moved from `wanted` to `moved` may as well be `got`.
fn explains(wanted: Scalar, moved: Scalar, got: Scalar) -> bool {
    if same(wanted, moved) || !wanted.elem().is_float() {
        return !same(wanted, moved);
    }
    let (wanted, distance) = (wanted.to_f64(), (moved.to_f64() - wanted.to_f64()).abs());
    !distance.is_finite()
        || distance > ILL_CONDITIONED * wanted.abs()
        || (got.to_f64() - wanted).abs() <= 4.0 * distance
}

/// The places where two runs of graphs with the outputs of `graph` differ.
fn differences(graph: &Graph, a: &[Vec<u64>], b: &[Vec<u64>]) -> Vec<Place> {
    let places = graph.output_types().enumerate().filter(|&(output, _)| a[output] != b[output]);
    let places = places.flat_map(|(output, ty)| {
        (0..ty.count()).map(move |element| Place { output, element, elem: ty.elem })
    });
    places.filter(|place| !same(place.read(a), place.read(b))).collect()
}

/// Whether two runs fail alike, or give the same bits in all but NaNs.
pub fn are_identical(graph: &Graph, a: &Outcome, b: &Outcome) -> bool {
    match (a, b) {
        (Ok(a), Ok(b)) => differences(graph, a, b).is_empty(),
        _ => a.is_err() && b.is_err(),
    }
}

/// A graph that has been interpreted, to compare other runs with.
pub struct Reference<'a> {
    pub graph: &'a Graph,
    pub inputs: &'a [Vec<u64>],
    pub outcome: Outcome,
}

impl Reference<'_> {
    /// Checks that `other` may be another formula for the same function. Either may keep zeros that the other has dropped,
    /// or round terms that cancel exactly in the other, and only its own probes show that.
    pub fn agrees_as_formula(&self, other: &Reference<'_>) -> Result<(), String> {
        self.allows(&other.outcome, Rounding::All).or_else(|_| other.allows(&self.outcome, Rounding::All))
    }

    /// Checks that the semantics allow `got`. The error says where they do not.
    pub fn allows(&self, got: &Outcome, rounding: Rounding) -> Result<(), String> {
        let mut probes = (0..MOST_PROBES).map(|number| Probe::run(self.graph, self.inputs, rounding, number));
        let (wanted, got) = match (&self.outcome, got) {
            (Ok(wanted), Ok(got)) => (wanted, got),
            // Independent operations may run in any order, so either of two faults may come first.
            (Err(_), Err(_)) => return Ok(()),
            _ if probes.any(|probe| probe.is_ok() == got.is_ok()) => return Ok(()),
            (wanted, got) => {
                return Err(format!(
                    "the fault is {:?}, not {:?}",
                    got.as_ref().err(),
                    wanted.as_ref().err()
                ));
            }
        };
        let mut open = differences(self.graph, wanted, got);
        if rounding == Rounding::All {
            // Where a NaN arises in a derivative, and the sign of a zero, depend on the formula.
            open.retain(|at| {
                let (a, b) = (at.read(wanted).to_f64(), at.read(got).to_f64());
                at.elem == Elem::I64 || !(a.is_nan() || b.is_nan() || a == b)
            });
        }
        while let Some(&first) = open.first() {
            match probes.next() {
                Some(Ok(moved)) => {
                    open.retain(|at| !explains(at.read(wanted), at.read(&moved), at.read(got)))
                }
                Some(Err(_)) => break,
                None => {
                    let (Place { output, element, .. }, count) = (first, open.len());
                    let (got, wanted) = (first.read(got), first.read(wanted));
                    return Err(format!(
                        "element {element} of result {output} is {got}, not {wanted} ({count} differ)"
                    ));
                }
            }
        }
        Ok(())
    }
}
