//! Traces a [`Program`] through gradlift's public API.
//!
//! Each step takes whatever values its operands name, and `fit` casts and reshapes them until the operation
//! accepts them. The results of a block are the values that none of its later steps read.

#[macro_use]
mod listing;

mod algebra;
mod control;
mod distributions;
mod elementwise;
mod fit;
mod indexing;
mod shapes;
mod spectra;
mod transforms;

use std::cell::Cell;

use gradlift::{Array, Tensor};
use gradlift_trace::record::{Recording, TensorType, record};

use crate::dice::Dice;
use crate::program::{Kind, Step};
use crate::{Program, data};
use listing::{Listing, Value};

/// The most results of the body of a transform.
const MOST_RESULTS: usize = 3;

/// One tracing of a program.
pub struct Tracer<'a> {
    program: &'a Program,
    listing: Listing,
    /// Whether short loops and batches are written out step by step, and checkpoints left out.
    pub spelled_out: bool,
    /// Whether the caller will differentiate the program in reverse.
    pub reversed: bool,
    /// Set by a step after which derivatives need not match finite differences.
    pub hides_slopes: Cell<bool>,
    /// Set by a step that takes a derivative.
    pub differentiates: Cell<bool>,
}

/// The values that a block can read.
#[derive(Clone)]
struct Scope {
    /// What each parameter and each step gave, and whether it is still unread.
    groups: Vec<Vec<(Value, bool)>>,
    /// How many times the loops and batches around the block run it.
    runs: usize,
    /// Whether the block is differentiated in reverse.
    reversed: bool,
}

/// One step that is being traced.
struct Site<'a> {
    tracer: &'a Tracer<'a>,
    scope: &'a mut Scope,
    step: &'a Step,
    dice: Dice,
    /// How many operands it has taken.
    taken: usize,
}

/// The calls that a program makes, one a line, nearly as Rust.
pub fn listing(program: &Program) -> String {
    let tracer = Tracer { listing: Listing::with_text(), ..Tracer::new(program) };
    let arguments = data::arguments(program, program.flavour());
    for (number, argument) in arguments.iter().enumerate() {
        let first = &argument.to_vec()[..argument.len().min(12)];
        tracer.listing.line(|| format!("// Argument {number} starts with {first:?}."));
    }
    // If tracing fails, the calls up to there are what is wanted.
    let trace = || recorded(&arguments, |inputs| tracer.function(inputs));
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(trace));
    tracer.listing.into_text()
}

/// The graph of `f` for such arguments.
pub fn recorded(
    arguments: &[Array],
    f: impl FnOnce(Vec<Tensor>) -> Vec<Tensor>,
) -> gradlift::Result<Recording> {
    let of = |array: &Array| TensorType { dtype: array.dtype(), shape: array.shape().into() };
    let types: Vec<_> = arguments.iter().map(of).collect();
    record(std::panic::Location::caller(), &types, false, f).map(|(_, recording)| recording)
}

impl<'a> Tracer<'a> {
    pub fn new(program: &'a Program) -> Tracer<'a> {
        let listing = Listing::default();
        Tracer {
            program,
            listing,
            spelled_out: false,
            reversed: false,
            hides_slopes: false.into(),
            differentiates: false.into(),
        }
    }

    /// The whole program.
    pub fn function(&self, inputs: Vec<Tensor>) -> Vec<Tensor> {
        let scope = Scope { groups: Vec::new(), runs: 1, reversed: self.reversed };
        self.listing.closure("program", inputs, |inputs| self.block(scope, &inputs, &self.program.steps))
    }

    /// The results of `steps`, latest first. There is at least one.
    fn block(&self, mut scope: Scope, parameters: &[Value], steps: &[Step]) -> Vec<Value> {
        scope.groups.iter_mut().flatten().for_each(|(_, unread)| *unread = false);
        scope.groups.extend(parameters.iter().map(|&value| vec![(value, false)]));
        for step in steps {
            let mut site =
                Site { tracer: self, scope: &mut scope, step, dice: Dice(step.seed.into()), taken: 0 };
            let values = site.trace();
            scope.groups.push(values.into_iter().map(|value| (value, true)).collect());
        }
        let latest = scope.groups.iter().rev().flatten().enumerate();
        latest.filter(|(k, (_, unread))| *unread || *k == 0).map(|(_, (value, _))| *value).collect()
    }
}

impl Site<'_> {
    fn trace(&mut self) -> Vec<Value> {
        let x = self.operand();
        if matches!(self.step.kind, Kind::Derivative | Kind::Jacobian) {
            self.tracer.differentiates.set(true);
        }
        let mut values = match self.step.kind {
            Kind::Nothing => vec![x],
            _ if x.size() > 4 * self.room() => vec![self.small_part(x, self.room())],
            Kind::Constant => vec![self.constant(), x],
            Kind::Random => vec![self.random(x)],
            Kind::Cast => vec![self.conversion(x)],
            Kind::Unary => vec![self.unary(x)],
            Kind::Math => vec![self.math(x)],
            Kind::Binary => vec![self.binary(x)],
            Kind::WithNumber => vec![self.with_number(x)],
            Kind::Compare => vec![self.compare(x)],
            Kind::Select => vec![self.select(x)],
            Kind::Reduce if self.step.seed.is_multiple_of(8) => vec![self.sorted(x)],
            Kind::Reduce => vec![self.reduce(x)],
            Kind::Reshape => vec![self.reshape(x)],
            Kind::Permute => vec![self.permute(x)],
            Kind::Join => self.join(x),
            Kind::Read if self.dice.one_in(12) => vec![self.search(x)],
            Kind::Read => vec![self.read(x)],
            Kind::Write => vec![self.write(x)],
            Kind::Product if self.step.seed.is_multiple_of(6) => vec![self.fourier(x)],
            Kind::Product => vec![self.product(x)],
            Kind::Solve if self.step.seed.is_multiple_of(3) => vec![self.decomposition(x)],
            Kind::Solve => vec![self.solve(x)],
            Kind::Image => vec![self.image(x)],
            Kind::Cond => self.cond(x),
            Kind::Loop => self.counted_loop(x),
            Kind::Scan => self.scan(x),
            Kind::While => self.while_loop(x),
            Kind::Chain => self.chain(x),
            Kind::Vmap => self.vmap(x),
            Kind::Call => self.wrapped(x),
            Kind::Derivative => self.derivative(x),
            Kind::Jacobian => self.jacobian(x),
        };
        // A value that nothing reads is never computed, so one that has grown too large costs nothing.
        values.retain(|value| value.size() <= 4 * self.room() && value.rank() <= 6);
        if values.is_empty() { vec![x] } else { values }
    }

    /// About the most elements that an operation here should go over.
    fn room(&self) -> usize {
        (self.tracer.program.size() / self.scope.runs).max(16)
    }

    fn operand(&mut self) -> Value {
        self.operand_where(|_| true)
    }

    /// The next operand, or else the nearest value before it that is `wanted`, if there is one.
    fn operand_where(&mut self, wanted: impl Fn(Value) -> bool) -> Value {
        let byte = self.step.operands.get(self.taken).copied().unwrap_or_else(|| self.dice.next() as u8);
        self.taken += 1;
        let (groups, byte) = (&mut self.scope.groups, usize::from(byte));
        let count = groups.len();
        let back = match byte {
            0..96 => 0,
            96..144 => 1,
            _ => byte / 4,
        };
        let places =
            (0..count).map(|k| count - 1 - (back + k) % count).map(|at| (at, byte % groups[at].len()));
        let first = places.clone().next().expect("every block has a parameter or an outer value");
        let (group, member) = places.clone().find(|&(at, k)| wanted(groups[at][k].0)).unwrap_or(first);
        // Some values that are read stay results too, so that they must be both stored and reused.
        groups[group][member].1 &= byte % 8 == 7;
        groups[group][member].0
    }

    /// `first` and up to `most` more operands.
    fn operands(&mut self, first: Value, most: usize) -> Vec<Value> {
        let more = self.dice.between(0, most);
        std::iter::once(first).chain((0..more).map(|_| self.operand())).collect()
    }

    /// The scope of a body that runs `times` for each run of this step.
    fn inner(&self, times: usize) -> Scope {
        Scope { runs: self.scope.runs.saturating_mul(times.max(1)), ..self.scope.clone() }
    }

    /// The first body as a function.
    fn function(&self, scope: &Scope, parameters: Vec<Tensor>) -> Vec<Tensor> {
        self.function_with(scope, parameters, |_, _, mut results| {
            results.truncate(MOST_RESULTS);
            results
        })
    }

    /// The first body as a function, with what `finish` makes of its parameters and results. However often it
    /// is traced, it rolls the same dice.
    fn function_with(
        &self,
        scope: &Scope,
        parameters: Vec<Tensor>,
        finish: impl FnOnce(&mut Site, &[Value], Vec<Value>) -> Vec<Value>,
    ) -> Vec<Tensor> {
        self.tracer.listing.closure("f", parameters, |parameters| {
            let results = self.tracer.block(scope.clone(), &parameters, &self.step.bodies[0]);
            finish(&mut self.fork(&mut scope.clone()), &parameters, results)
        })
    }

    /// A site whose dice leave this one's as they are.
    fn fork<'b>(&'b self, scope: &'b mut Scope) -> Site<'b> {
        Site { tracer: self.tracer, scope, step: self.step, dice: Dice(!self.dice.0), taken: self.taken }
    }

    fn results(&self, tensors: Vec<Tensor>, call: impl FnOnce() -> String) -> Vec<Value> {
        self.tracer.listing.define_all(tensors, call)
    }
}
