//! What is left out of a result has no say in its derivatives.
//!
//! The last rows of a matrix are given a slope that is not finite, and in most trials a NaN value
//! too. They go through some [stages](Stage) beside the others, and are left out: by a select, a branch, a read or a
//! write. Or the choice comes first, and the bad slope after the stages. What remains may feed the program. The
//! derivatives, in every mode and to second order, must have the bits that they have when those rows are harmless.

use gradlift::apply::{checkpoint, custom_jvp, custom_vjp, hessian, jacrev, value_and_grad, vmap};
use gradlift::{Array, DType, Index, Tensor, concat, cond, constant, for_loop, jvp, parameter, repeat};
use gradlift::{scan, select, stack, while_loop, zeros};
use gradlift_trace::optimise;

use super::leeway::{Outcome, Reference};
use super::{Failure, Law, Notes, bits_of, interpreted, native};
use crate::Program;
use crate::build::{Tracer, recorded};
use crate::data::{self, Flavour};
use crate::dice::Dice;

/// A function that treats each row of a matrix alone, and keeps the shape.
type Stage = (&'static str, fn(Tensor) -> Tensor);

/// Stages that every mask lasts through.
const PLAIN_STAGES: &[Stage] = &[
    ("sin", |x| x.sin()),
    ("cube", |x| x.powi(3) * 0.25),
    ("quotient", |x| x / (x.square() + 1.0)),
    ("relu", |x| (x - 0.3).relu() + x),
    ("select", |x| select(x.gt(0.4), x.square(), x.cos())),
    ("sum", |x| x * x.mean_keepdims(1)),
    ("max", |x| x * x.max_keepdims(1)),
    ("prod", |x| x + x.tanh().prod_keepdims(1)),
    ("cumsum", |x| x.cumsum(1).tanh()),
    ("softmax", |x| x.softmax(1)),
    ("log_softmax", |x| x.log_softmax(1).sin()),
    ("logsumexp", |x| x * x.logsumexp_keepdims(1).cos()),
    ("norm", |x| x / (x.norm_keepdims(1) + 1.0)),
    ("square of a norm", |x| (x * (x.norm_keepdims(1) / x.mean_keepdims(1).exp()).square()).sin()),
    ("transposed", |x| x.t().flatten().sin().reshape([x.dim(1), x.dim(0)]).t()),
    ("rolled", |x| concat([x.at((.., 1..)), x.at((.., ..1))], 1) * x),
    ("gathered", |x| x.take(vec![0; x.dim(1)], 1) * x),
    ("set", |x| x.set((.., 0), x.at((.., -1)).square())),
    ("scattered", |x| x.scatter_add((.., [0, 0]), x.at((.., ..1)).sin())),
    ("single", |x| x.cast(DType::F32).sin().cast(DType::F64)),
    ("checkpoint", |x| checkpoint(|x: Tensor| x.sin() * x, x)),
    ("custom_jvp", |x| custom_jvp(|x: Tensor| x.sin(), |x, dx| dx * x.cos(), x)),
    ("custom_vjp", |x| custom_vjp(|x: Tensor| x.sin(), |x| (x.sin(), x.cos()), |slope, ct| ct * slope, x)),
    ("cond", |x| cond(parameter(true), || x.sin() * x, || x)),
    ("cond, other side", |x| cond(parameter(false), || x.exp(), || x)),
    ("vmap", |x| vmap(|row: Tensor| row.sin() * row.sum(), x, 0)),
    ("vmap of cond", |x| vmap(|row: Tensor| cond(row.at(0).gt(0.4), || row.sin(), || row * row), x, 0)),
    ("scan over rows", |x| scan(|(), row: Tensor| ((), row.sin() * row), (), x).1),
];

/// Stages that only the mask of a branch need last through.
const HARD_STAGES: &[Stage] = &[
    ("product", |x| x.matmul(mixer(x)).sin()),
    ("product on the left", |x| mixer(x).matmul(x.t()).t().sin()),
    ("product of rows", |x| vmap(|row: Tensor| row.outer(row).matmul(row).tanh(), x, 0)),
    ("solve", |x| mixer(x).solve(x.t()).t()),
    ("solve of rows", |x| vmap(|row: Tensor| (row.outer(row) + mixer(x)).solve(row), x, 0)),
    ("repeat", |x| repeat(2, |y: Tensor| y.sin() * y, x)),
    ("repeat of a capture", |x| repeat(2, |y: Tensor| (y + x).sin(), x.zeros_like())),
    ("nested loops", |x| repeat(2, |y: Tensor| repeat(2, |z: Tensor| (z * y).sin(), x), x)),
    ("scan over columns", |x| scan(|c: Tensor, y: Tensor| ((c * y).cos(), c), x.at((.., 0)), x.t()).1.t()),
    ("updates", |x| for_loop(x.dim(0), |i, y: Tensor| y.set(i, y.at(i).sin()), x)),
    ("updates in a branch", |x| {
        for_loop(x.dim(0), |i, y: Tensor| cond(i.ne(1), || y.set(i, y.at(i).sin()), || y), x)
    }),
    ("while", |x| twice(x)),
    ("while of rows", |x| vmap(twice, x, 0)),
];

/// Stages in which all rows share weights that have a derivative. They are made of the first row, which is kept.
/// A row of zeros times those is a computed zero, so these come before the choice only.
const PLAIN_SHARING: &[Stage] = &[
    ("weighted", |x| (x * x.at(0)).sin()),
    ("weighted in a cond", |x| cond(parameter(true), || (x * x.at(0)).sin(), || x)),
    ("weighted in a scan", |x| scan(|(), row: Tensor| ((), (row * x.at(0)).sin()), (), x).1),
];

/// The same, for the mask of a branch.
const HARD_SHARING: &[Stage] = &[
    ("layer", |x| x.matmul(weights(x)).tanh()),
    ("layer on the left", |x| weights(x).matmul(x.t()).t().relu()),
    ("layer under vmap", |x| vmap(|row: Tensor| weights(x).matmul(row).sin(), x, 0)),
    ("shared solve", |x| weights(x).solve(x.t()).t()),
    ("shared factor", |x| weights(x).cholesky().solve_triangular(x.t()).t()),
    ("recurrence", |x| repeat(2, |y: Tensor| y.matmul(weights(x)).tanh(), x)),
    ("weighted while", |x| vmap(|row: Tensor| twice(row * x.at(0)), x, 0)),
    ("layer in a branch", |x| {
        vmap(|row: Tensor| cond(row.at(0).gt(0.4), || row.sin(), || row.matmul(weights(x))), x, 0)
    }),
];

fn weights(x: Tensor) -> Tensor {
    mixer(x) + 0.1 * x.at(0).sin().outer(x.at(0).sin())
}

/// A well-conditioned matrix that rows of `x` can multiply.
fn mixer(x: Tensor) -> Tensor {
    gradlift::eye(x.dim(1)) + parameter(0.01)
}

/// Two steps of a loop whose length seems to depend on `x`.
fn twice(x: Tensor) -> Tensor {
    let start = select(x.sum().eq(f64::MAX), constant(1.0), 0.0);
    while_loop(|(i, _): (Tensor, Tensor)| i.lt(2), |(i, y)| (i + 1, y.sin() * x), (start, x), 70).1
}

/// A function of a matrix and the number of its rows that are kept, which are the first.
type Hiding = (&'static str, fn(Tensor, usize) -> Tensor);

/// Each puts zeros in the other rows.
const SELECTS: &[Hiding] = &[
    ("select", |x, n| select(kept(x, n).unsqueeze(1), x, 0.0)),
    ("slice", |x, n| padded(x.at(..n), x)),
    ("reversed slice", |x, n| padded(x.at(Index::slice(n as i64 - 1, None, -1)), x)),
    ("two slices", |x, n| {
        padded(concat([x.at(Index::slice(0, n as i64, 2)), x.at(Index::slice(1, n as i64, 2))], 0), x)
    }),
    ("each row", |x, n| padded(stack((0..n).map(|i| x.at(i)).collect::<Vec<_>>(), 0), x)),
    ("list", |x, n| padded(x.at((0..n).map(|i| i / 2).collect::<Vec<_>>()), x)),
    ("gather", |x, n| padded(x.at(first(n)), x)),
    ("gather under vmap", |x, n| padded(vmap(|i: Tensor| x.at(i), first(n), 0), x)),
    ("gather and select", |x, n| select(kept(x, n).unsqueeze(1), x.at(first(x.dim(0))), 0.0)),
    ("read in a loop", |x, n| padded(scan(|(), i: Tensor| ((), x.at(i)), (), first(n)).1, x)),
    ("set", |x, n| x.set(n.., 0.0)),
    ("set at run time", |x, n| x.set(first(x.dim(0) - n) + n as i64, 0.0)),
    ("diag", |x, n| {
        let at = select(first(n).unsqueeze(1).eq(first(n)), first(n), -1);
        padded(vmap(|column: Tensor| column.at(at).diag(), x, 1).t(), x)
    }),
    ("tril", |x, n| {
        let below = |column: Tensor| column.broadcast_to([n, column.dim(0)]).tril().mean_axis(1);
        padded(vmap(below, x, 1).t(), x)
    }),
];

/// So does each of these.
const BRANCHES: &[Hiding] = &[
    ("branch", |x, n| by_row(x, n, |keep, row| cond(keep, || row, || row.zeros_like()))),
    ("branch with a product", |x, n| {
        by_row(x, n, |keep, row| cond(keep, || row.matmul(mixer(x)), || row.zeros_like()))
    }),
    ("branch in a branch", |x, n| {
        let inner = |keep, row: Tensor| cond(keep, || row.sin(), || row.zeros_like());
        by_row(x, n, |keep, row| cond(parameter(true), || inner(keep, row), || row))
    }),
    ("read in a branch", |x, n| {
        vmap(|i: Tensor| cond(i.lt(n as i64), || x.at(i), || zeros([x.dim(1)])), first(x.dim(0)), 0)
    }),
    ("branch in a scan", |x, n| {
        let step = |(), (keep, row): (Tensor, Tensor)| ((), cond(keep, || row, || row.zeros_like()));
        scan(step, (), (kept(x, n), x)).1
    }),
    ("write in a branch", |x, n| {
        for_loop(x.dim(0), |i, y: Tensor| cond(i.lt(n as i64), || y.set(i, x.at(i)), || y), x.zeros_like())
    }),
];

/// `0..count`, where the compiler cannot see them.
fn first(count: usize) -> Tensor {
    parameter((0..count as i64).collect::<Vec<_>>())
}

fn kept(x: Tensor, n: usize) -> Tensor {
    first(x.dim(0)).lt(n as i64)
}

fn padded(rows: Tensor, like: Tensor) -> Tensor {
    rows.pad([[0, like.dim(0) - rows.dim(0)], [0, 0]])
}

fn by_row(x: Tensor, n: usize, f: impl Fn(Tensor, Tensor) -> Tensor) -> Tensor {
    vmap(|(keep, row): (Tensor, Tensor)| f(keep, row), (kept(x, n), x), 0)
}

/// One way to put something bad where it is left out.
struct Trial {
    kept: usize,
    rows: usize,
    columns: usize,
    stages: Vec<Stage>,
    hiding: Hiding,
    /// Whether the choice comes before the bad slope.
    chooses_first: bool,
    /// The modes of the derivative, innermost first; `true` is reverse.
    modes: Vec<bool>,
    /// Whether the outermost derivative is a whole Jacobian, which is batched.
    whole: bool,
    /// Whether the program takes part. It adds masks of its own, and most of the time that a trial takes.
    runs_program: bool,
}

impl Trial {
    fn new(dice: &mut Dice) -> Trial {
        let (kept, columns) = (dice.pick(&[1, 2, 3, 9, 20]), dice.pick(&[1, 2, 3, 5, 9]));
        let (is_branch, chooses_first) = (dice.one_in(2), dice.one_in(4));
        let hiding = match (is_branch, chooses_first) {
            (true, _) => dice.pick(BRANCHES),
            (false, true) => SELECTS[0],
            (false, false) => dice.pick(SELECTS),
        };
        let stage = |dice: &mut Dice| {
            let stages = match (is_branch && dice.one_in(2), !chooses_first && dice.one_in(3)) {
                (false, false) => PLAIN_STAGES,
                (false, true) => PLAIN_SHARING,
                (true, false) => HARD_STAGES,
                (true, true) => HARD_SHARING,
            };
            dice.pick(stages)
        };
        let stages = (0..dice.below(4)).map(|_| stage(dice)).collect();
        let modes = (0..dice.between(1, 2)).map(|_| dice.one_in(2)).collect();
        let rows = kept + dice.between(1, 3);
        let whole = rows * columns < 20 && dice.one_in(2);
        let runs_program = !whole && dice.one_in(4);
        Trial { kept, rows, columns, stages, hiding, chooses_first, modes, whole, runs_program }
    }

    /// A scalar that `x` has a say in, though its last rows do not. `poison` is 1 where it is harmless.
    fn figure(&self, x: Tensor, poison: Tensor) -> Tensor {
        let dose = select(kept(x, self.kept), 1.0, poison).unsqueeze(1);
        let staged = |x: Tensor| self.stages.iter().fold(x, |x, (_, stage)| stage(x));
        let hidden = |x: Tensor| self.hiding.1(x, self.kept);
        let y = if self.chooses_first {
            // This is 0 whatever the dose, and its slope is infinite where that is 0.
            let steep = |y: Tensor| (y - y.stop_gradient() + dose).sqrt() - dose.sqrt();
            let y = staged(hidden(x));
            y + steep(y)
        } else {
            hidden(staged((x * dose).sqrt()))
        };
        y.sin().mean()
    }

    fn derivative(&self, f: &dyn Fn(Tensor) -> Tensor, modes: &[bool], x: Tensor) -> Tensor {
        let Some((&reverse, inner)) = modes.split_last() else { return f(x) };
        let direction = x.stop_gradient().cos();
        let g = |x| self.derivative(f, inner, x);
        match (reverse, self.whole && modes.len() == self.modes.len()) {
            (true, true) => jacrev(g, x),
            (false, true) if inner.is_empty() => hessian(g, x),
            (true, false) => value_and_grad(|x| (g(x) * direction).sum(), x).1,
            (false, _) => jvp(g, x, direction).1,
        }
    }

    fn describe(&self) -> String {
        let Trial { kept, rows, columns, hiding: (hiding, _), chooses_first, modes, whole, .. } = self;
        let stages: Vec<&str> = self.stages.iter().map(|(name, _)| *name).collect();
        let order = if *chooses_first { "before" } else { "after" };
        format!(
            "{hiding} keeps {kept} of [{rows}, {columns}] {order} {stages:?}; reverse: {modes:?}; whole: {whole}"
        )
    }
}

pub fn check(program: &Program, arguments: &[Array], notes: &mut Notes) -> Result<(), Failure> {
    let dice = &mut Dice(
        program.inputs.iter().fold(program.data_seed.into(), |seed, &next| seed << 16 ^ u64::from(next)),
    );
    let trial = Trial::new(dice);
    let mut tracer = Tracer::new(program);
    tracer.reversed = true;
    let point = data::array(dice, Flavour::Positive, DType::F64, &[trial.rows, trial.columns]);
    let with = |poison: f64| [arguments, &[point.clone(), Array::from(poison)]].concat();
    let recording = recorded(&with(1.0), |mut inputs| {
        let own = inputs.split_off(arguments.len());
        let f = |x: Tensor| {
            let figure = trial.figure(x, own[1]);
            if !trial.runs_program {
                return figure;
            }
            let is_real = |x: &Tensor| x.dtype().is_float();
            let moved = |&x: &Tensor| if is_real(&x) { x + figure.cast(x.dtype()) } else { x };
            let results = tracer.function(inputs.iter().map(moved).collect()).into_iter().filter(is_real);
            results.fold(figure, |total, y| total + y.cast(DType::F64).sum())
        };
        vec![trial.derivative(&f, &trial.modes, own[0])]
    });
    let recording = recording.map_err(Law::Traces.broken())?;
    let graph = optimise(&recording.graph, false).canonical().graph;
    let inputs = |poison: f64| [bits_of(&with(poison)), bits_of(&recording.parameters)].concat();
    let poison = if trial.chooses_first { 0.0 } else { dice.pick(&[f64::NAN, -1.0, 0.0]) };

    let numbers = |outcome: &Outcome| {
        outcome
            .as_ref()
            .ok()
            .map(|outputs| outputs[0].iter().map(|&bits| f64::from_bits(bits)).collect::<Vec<_>>())
    };
    let harmless = numbers(&interpreted(&graph, &inputs(1.0)));
    let Some(harmless) = harmless.filter(|all| all.iter().all(|x| x.is_finite())) else { return Ok(()) };
    notes.resists_poison = harmless.iter().any(|&x| x != 0.0);
    let inputs = &inputs(poison);
    let poisoned = Reference { graph: &graph, inputs, outcome: interpreted(&graph, inputs) };
    Law::LeftOutStaysOut.require(numbers(&poisoned.outcome) == Some(harmless), &trial.describe())?;
    // The back ends share their derivatives, so compiling, which takes longest, is done now and then.
    if dice.one_in(8) { native::check(&poisoned, &mut Notes::default()) } else { Ok(()) }
}
