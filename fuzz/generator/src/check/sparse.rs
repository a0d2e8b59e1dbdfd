//! The sparse Jacobian of a whole program, and the sparse Hessian of a sum of its results, beside the dense ones.

use gradlift::{Array, DType, Sparse, Tensor, apply, complex, concat, constant, parameter, zeros};
use gradlift_trace::optimise;

use super::leeway::{Outcome, Probe, Rounding};
use super::{Failure, Law, Notes, bits_of, interpreted};
use crate::Program;
use crate::build::{Tracer, recorded};
use crate::data::{self, Flavour};
use crate::dice::Dice;

const PROBES: u64 = 24;
/// The most elements of the results that are looked at.
const MOST_ROWS: usize = 100;

/// The program as a function from one vector of `f64` to another.
fn flat(tracer: &Tracer, inputs: &[Tensor], x: Tensor) -> Tensor {
    let mut end = 0;
    let mut next = |like: Tensor| {
        end += like.size();
        x.at(end - like.size()..end).reshape(like.shape()).cast(like.dtype().real())
    };
    let moved = |&input: &Tensor| match input.dtype() {
        dtype if dtype.is_complex() => complex(next(input), next(input)),
        dtype if dtype.is_float() => next(input),
        _ => input,
    };
    let y = joined(&tracer.function(inputs.iter().map(moved).collect()));
    y.at(..y.size().min(MOST_ROWS))
}

/// The real and imaginary parts of the tensors that have a derivative, end to end.
fn joined(tensors: &[Tensor]) -> Tensor {
    let inexact = tensors.iter().filter(|x| x.dtype().real().is_float());
    let parts = inexact.flat_map(|x| [Some(x.real()), x.dtype().is_complex().then(|| x.imag())]).flatten();
    concat(parts.map(|part| part.flatten().cast(DType::F64)).chain([zeros(0)]).collect::<Vec<_>>(), 0)
}

/// The matrix with zeros outside its pattern, and two dense ones that should equal it.
fn beside(Sparse { pattern, values, .. }: Sparse, dense: [Tensor; 2]) -> Vec<Tensor> {
    let [height, width] = pattern.shape();
    let places =
        pattern.rows().iter().zip(pattern.columns()).map(|(row, column)| (row * width + column) as i64);
    vec![zeros(height * width).set(constant(Array::from_iter(places)), values), dense[0], dense[1]]
}

fn matrices(tracer: &Tracer, inputs: &[Tensor], second: bool) -> Vec<Tensor> {
    let (x, f) = (joined(inputs), |x| flat(tracer, inputs, x));
    if !second {
        return beside(apply::sparse_jacobian(f, x), [apply::jacfwd(f, x), apply::jacrev(f, x)]);
    }
    let loss = |x| {
        let y = f(x);
        (y * parameter(data::array(&mut Dice(1), Flavour::Generic, DType::F64, &y.shape()))).sum()
    };
    let twice_reversed = apply::jacrev(|x| apply::jacrev(loss, x), x);
    beside(apply::sparse_hessian(loss, x), [apply::hessian(loss, x), twice_reversed].map(Tensor::tril))
}

fn numbers(outcome: Outcome) -> Option<[Vec<f64>; 3]> {
    let all = outcome.ok()?;
    Some([0, 1, 2].map(|k| all[k].iter().map(|&bits| f64::from_bits(bits)).collect()))
}

pub fn check(program: &Program, arguments: &[Array], notes: &mut Notes) -> Result<(), Failure> {
    for (name, second) in [("Jacobian", false), ("Hessian", true)] {
        let mut tracer = Tracer::new(program);
        tracer.reversed = true;
        let recording = recorded(arguments, |inputs| matrices(&tracer, &inputs, second));
        let recording = recording.map_err(Law::Traces.broken())?;
        let graph = &optimise(&recording.graph, false);
        let inputs = &[bits_of(arguments), bits_of(&recording.parameters)].concat();
        let Some([sparse, forward, reverse]) = numbers(interpreted(graph, inputs)) else { continue };

        // Beside an infinite slope, a dense entry may be NaN in one mode or in both.
        let is_sure = |&k: &usize| forward[k].is_finite() && reverse[k].is_finite();
        notes.compares_sparse |= (0..sparse.len()).filter(is_sure).any(|k| sparse[k] != 0.0);
        let differs = |&k: &usize| sparse[k] != forward[k] && sparse[k] != reverse[k];
        let mut suspects: Vec<usize> = (0..sparse.len()).filter(is_sure).filter(differs).collect();
        for number in 0..PROBES {
            if suspects.is_empty() {
                break;
            }
            let Some([ours, theirs, _]) = numbers(Probe::run(graph, inputs, Rounding::All, number)) else {
                return Ok(());
            };
            suspects.retain(|&k| {
                let moved = (theirs[k] - forward[k]).abs() + (forward[k] - reverse[k]).abs();
                let noise = moved + if sparse[k].is_finite() { (ours[k] - sparse[k]).abs() } else { 0.0 };
                !(noise.is_nan() || (sparse[k] - forward[k]).abs() <= 16.0 * noise)
            });
        }
        if let Some(&k) = suspects.first() {
            let message =
                format!("element {k} of the {name} is {:?}, but {:?} if dense", sparse[k], forward[k]);
            return Err(Law::SparseAgrees.broken()(message));
        }
    }
    Ok(())
}
