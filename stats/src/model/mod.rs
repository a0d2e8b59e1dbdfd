//! [`Model`]: named parameters with constraints, and the terms of a log density.

mod transforms;

use std::ops::Range;

use gradlift_runtime::{DType, Error, ErrorKind, Origin};
use gradlift_trace::record::{at_caller, fail, failure, origin};
use gradlift_trace::tensor::{Ints, Operand, Tensor, full, random, zeros};

use transforms::Transformed;

/// What a model is written on: it hands out parameters, and adds up the logarithm of their density.
///
/// A model is a function of a `&mut Model`. Each parameter takes the next numbers of one unconstrained `f64` vector,
/// and its constraint's log Jacobian is added. A parameter with no prior has a flat one. A name is a word of letters,
/// digits and `_`. Call the methods outside loops, branches and transforms.
///
/// ```
/// # use gradlift_stats::{densities::normal_lpdf, model::Model};
/// fn heights(m: &mut Model) {
///     let mean = m.real("mean", ());
///     let spread = m.above("spread", (), 0);
///     m.target(normal_lpdf(spread, 0, 20));
///     m.target(normal_lpdf([172.0, 165.0, 181.0, 177.0], mean, spread));
///     m.derived("variance", spread.square());
/// }
/// ```
///
/// The default is a model at the origin of any number of dimensions, which serves to find its [`dim`](Model::dim).
#[derive(Debug, Default)]
pub struct Model {
    point: Option<Tensor>,
    /// What keys are made from, and how many have been.
    seed: Option<Tensor>,
    keys: usize,
    dim: usize,
    targets: Vec<Tensor>,
    jacobians: Vec<Tensor>,
    quantities: Vec<Quantity>,
    values: Vec<Tensor>,
}

/// A parameter or a derived quantity.
#[derive(Clone, Debug)]
pub struct Quantity {
    /// Its name.
    pub name: String,
    /// Its shape, on the constrained scale.
    pub shape: Vec<usize>,
    /// Its part of the unconstrained vector, which is empty if it is derived.
    pub range: Range<usize>,
    /// Whether a flat density over its values is proper.
    pub is_bounded: bool,
    /// Where it was declared.
    pub origin: Origin,
}

/// A model after its function has run, for the samplers.
pub struct Parts {
    /// The sum of the user's terms.
    pub target: Tensor,
    /// The sum of the log Jacobians.
    pub jacobian: Tensor,
    /// The parameters and derived quantities, in the order of their declarations.
    pub quantities: Vec<Quantity>,
    /// The value of each.
    pub values: Vec<Tensor>,
}

/// Runs `function` on a model at `point`, whose keys come from `seed`.
pub fn evaluate(function: &dyn Fn(&mut Model), point: Option<Tensor>, seed: Option<Tensor>) -> Parts {
    let mut model = Model { point, seed, ..Model::default() };
    function(&mut model);
    model.check_length();
    let Model { targets, jacobians, quantities, values, .. } = model;
    Parts { target: total(&targets), jacobian: total(&jacobians), quantities, values }
}

impl Model {
    /// A model whose parameters come from the vector `point`, for a sampler or an approximation of your own.
    #[track_caller]
    pub fn at(point: Tensor) -> Model {
        if point.rank() != 1 || point.dtype() != DType::F64 {
            let found = format!("{}{:?}", point.dtype(), &point.shape()[..]);
            fail(Error::new(
                ErrorKind::Shape,
                format!("a model's point must be a vector of f64, not {found}"),
            ));
        }
        Model { point: Some(point), ..Model::default() }
    }

    /// The number of unconstrained numbers that the parameters so far take.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The sum of the targets and the log Jacobians. The parameters must have taken the whole point.
    #[track_caller]
    pub fn log_density(&self) -> Tensor {
        at_caller(|| {
            self.check_length();
            total(&self.targets) + total(&self.jacobians)
        })
    }

    /// A parameter with no constraint.
    #[track_caller]
    pub fn real(&mut self, name: &str, shape: impl Ints) -> Tensor {
        self.elementwise(name, shape, false, |free| (free, zeros(())))
    }

    /// A parameter above `lower`. A bound may depend on earlier parameters, and is broadcast. An infinite one is none.
    #[doc(alias = "positive")]
    #[track_caller]
    pub fn above(&mut self, name: &str, shape: impl Ints, lower: impl Operand) -> Tensor {
        self.elementwise(name, shape, false, |free| transforms::above(free, bound(lower, free)))
    }

    /// A parameter below `upper`.
    #[track_caller]
    pub fn below(&mut self, name: &str, shape: impl Ints, upper: impl Operand) -> Tensor {
        self.elementwise(name, shape, false, |free| transforms::below(free, bound(upper, free)))
    }

    /// A parameter between `lower` and `upper`. Where they are not in that order, the point is impossible.
    #[track_caller]
    pub fn between(
        &mut self,
        name: &str,
        shape: impl Ints,
        lower: impl Operand,
        upper: impl Operand,
    ) -> Tensor {
        self.elementwise(name, shape, true, |free| {
            transforms::between(free, bound(lower, free), bound(upper, free))
        })
    }

    /// A parameter that increases along its last axis.
    #[track_caller]
    pub fn ordered(&mut self, name: &str, shape: impl Ints) -> Tensor {
        self.by_rows(name, shape, false, Some, |free, _| transforms::ordered(free))
    }

    /// A positive parameter that increases along its last axis.
    #[track_caller]
    pub fn positive_ordered(&mut self, name: &str, shape: impl Ints) -> Tensor {
        self.by_rows(name, shape, false, Some, |free, _| transforms::positive_ordered(free))
    }

    /// A positive parameter that sums to 1 along its last axis.
    #[track_caller]
    pub fn simplex(&mut self, name: &str, shape: impl Ints) -> Tensor {
        self.by_rows(name, shape, true, |size| size.checked_sub(1), |free, _| transforms::simplex(free))
    }

    /// The lower Cholesky factor of a correlation matrix. The last of `shape` is its order, so `3` gives a 3 by 3 matrix,
    /// and `[5, 3]` five of them.
    #[track_caller]
    pub fn cholesky_factor_corr(&mut self, name: &str, shape: impl Ints) -> Tensor {
        let pairs = |size: usize| Some(size.checked_mul(size.checked_sub(1)?)? / 2);
        self.by_rows(name, shape, true, pairs, transforms::cholesky_factor_corr)
    }

    /// Adds all elements of `terms` to the log density, as Stan's `target +=` does.
    #[track_caller]
    pub fn target(&mut self, terms: Tensor) {
        at_caller(|| {
            if !matches!(terms.dtype(), DType::F32 | DType::F64) {
                let message =
                    format!("the terms of a log density must be real floats, not {}", terms.dtype());
                return fail(Error::new(ErrorKind::Type, message));
            }
            self.targets.push(terms.cast(DType::F64).sum());
        });
    }

    /// Keeps `value` with each draw, as `f64`. What only it needs costs the sampler's steps nothing.
    #[track_caller]
    pub fn derived(&mut self, name: &str, value: Tensor) {
        at_caller(|| {
            if value.dtype().is_complex() {
                let message = format!("`{name}` is complex: keep its real and imaginary parts apart");
                return fail(Error::new(ErrorKind::Type, message));
            }
            self.keep(name, value.cast(DType::F64), 0..0, true);
        });
    }

    /// A random key that is new at each call and for each draw, for predictions among the derived quantities.
    #[track_caller]
    pub fn key(&mut self) -> Tensor {
        self.keys += 1;
        at_caller(|| random::fold_in(self.seed.map_or_else(|| random::key(0), random::key), self.keys))
    }

    #[track_caller]
    fn elementwise(
        &mut self,
        name: &str,
        shape: impl Ints,
        is_bounded: bool,
        transform: impl FnOnce(Tensor) -> Transformed,
    ) -> Tensor {
        at_caller(|| self.declare(name, zeros(shape), is_bounded, transform))
    }

    /// `freedom` gives the number of unconstrained numbers in a row from the last of `shape`, if that is valid.
    #[track_caller]
    fn by_rows(
        &mut self,
        name: &str,
        shape: impl Ints,
        is_bounded: bool,
        freedom: fn(usize) -> Option<usize>,
        transform: fn(Tensor, usize) -> Transformed,
    ) -> Tensor {
        at_caller(|| {
            let whole = zeros(shape);
            let mut shape = whole.shape().to_vec();
            let Some((size, count)) = shape.pop().and_then(|size| Some((size, freedom(size)?))) else {
                let message = format!(
                    "`{name}` cannot have the shape {:?}: it needs a last axis with elements",
                    &whole.shape()[..]
                );
                fail(Error::new(ErrorKind::Shape, message));
                return whole;
            };
            shape.push(count);
            self.declare(name, zeros(shape), is_bounded, |free| transform(free, size))
        })
    }

    /// Takes as many numbers as `blank` has, in its shape.
    fn declare(
        &mut self,
        name: &str,
        blank: Tensor,
        is_bounded: bool,
        transform: impl FnOnce(Tensor) -> Transformed,
    ) -> Tensor {
        let range = self.dim..self.dim + blank.size();
        self.dim = range.end;
        // A point that is too short is reported at the end, when the length that it needs is known.
        let point = self.point.filter(|point| point.size() >= range.end);
        let free = point.map_or(blank, |point| point.at(range.clone()).reshape(&blank.shape()[..]));
        if failure().is_some() {
            return free;
        }
        let (value, jacobian) = transform(free);
        self.jacobians.push(jacobian.sum());
        self.keep(name, value, range, is_bounded);
        value
    }

    fn keep(&mut self, name: &str, value: Tensor, range: Range<usize>, is_bounded: bool) {
        // The name goes into the header of a CSV file, where a dot starts an index and `__` ends the sampler's columns.
        let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if !is_word || name.starts_with(char::is_numeric) || name.is_empty() || name.ends_with("__") {
            let rule = "use letters, digits and `_`, with no digit first and no `__` last";
            fail(Error::new(ErrorKind::Value, format!("{name:?} cannot name a quantity: {rule}")));
        } else if self.quantities.iter().any(|quantity| quantity.name == name) {
            fail(Error::new(ErrorKind::Value, format!("the model has two quantities named `{name}`")));
        }
        let shape = value.shape().to_vec();
        self.quantities.push(Quantity { name: name.into(), shape, range, is_bounded, origin: origin() });
        self.values.push(value);
    }

    fn check_length(&self) {
        if let Some(length) = self.point.map(|point| point.size()).filter(|&length| length != self.dim) {
            let message =
                format!("the model has {} unconstrained numbers, but its point has {length}", self.dim);
            fail(Error::new(ErrorKind::Shape, message));
        }
    }
}

fn total(terms: &[Tensor]) -> Tensor {
    terms.iter().copied().reduce(|sum, term| sum + term).unwrap_or_else(|| zeros(()))
}

/// A bound as `f64`, which must not widen its parameter.
fn bound(bound: impl Operand, parameter: Tensor) -> Tensor {
    full(&parameter.shape()[..], bound).cast(DType::F64)
}
