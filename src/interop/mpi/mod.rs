//! [`Distributed`]: a sum over rows that the ranks of an MPI job hold between them.

#[cfg(any(feature = "argmin", feature = "nuts-rs"))]
mod adapters;
mod ranks;

use std::cell::RefCell;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use mpi::topology::SimpleCommunicator;

use crate::kernel::located;
use crate::{Array, DType, Error, ErrorKind, Kernel, Options, Result, RowSum, Tensor, View, apply};
use ranks::Ranks;

/// A [`RowSum`] over rows of which each rank of an MPI job holds a share. Needs the feature `mpi`.
///
/// It is a function of one `f64` vector, the *point*, which has the elements of each tensor of the parameters in turn. Every
/// rank makes the same calls in the same order, and gets the same bits or the same error. So each can run the same solver.
/// Dropping it is such a call too: the ranks that go on get an error.
///
/// A reference to it is a `CostFunction` with a `Gradient` for argmin, and a `CpuLogpFunc` for nuts-rs.
pub struct Distributed<'a> {
    ranks: Ranks<'a>,
    sum: RowSum,
    rows: Vec<Array>,
    all_rows: u64,
    dim: usize,
    /// The terms that are added once, with their gradients.
    terms: Vec<Kernel>,
    /// The last point that a solver asked about, and the value and gradient there. It asks for those two apart.
    last: RefCell<Option<(Vec<f64>, Answer)>>,
}

type Answer = (f64, Vec<f64>);

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The tensors of the sum's parameters in a point of the right length.
fn split<'p>(sum: &'p RowSum, mut point: &'p [f64]) -> Vec<View<'p>> {
    let view = |ty: &'p gradlift_trace::record::TensorType| {
        View::new(point.split_off(..ty.count()).unwrap_or_default(), &ty.shape)
    };
    sum.parameters().iter().map(view).collect()
}

impl<'a> Distributed<'a> {
    /// `share` compiles the sum and gives this rank's rows, with an array for each tensor of a row. There may be none.
    ///
    /// An error in it reaches every rank, as does the finding that they differ in the function or in its shapes.
    #[track_caller]
    pub fn new(
        world: &'a SimpleCommunicator,
        share: impl FnOnce() -> Result<(RowSum, Vec<Array>)>,
    ) -> Result<Distributed<'a>> {
        let ranks = Ranks::new(world);
        let checked = |(sum, rows): (RowSum, Vec<Array>)| {
            if let Some(ty) = sum.parameters().iter().find(|ty| ty.dtype != DType::F64) {
                return Err(Error::new(ErrorKind::Type, format!("the parameters must be f64, not {ty}")));
            }
            let origin = vec![0.0; sum.zero().gradient().len()];
            Ok((sum.count(split(&sum, &origin), &rows)?, origin.len(), sum, rows))
        };
        let share = catch_unwind(AssertUnwindSafe(share)).unwrap_or_else(|panic| {
            let _ = ranks.agree::<()>(Err(Error::new(ErrorKind::Other, "it panicked")));
            resume_unwind(panic)
        });
        let (count, dim, sum, rows) = located(ranks.agree(share.and_then(checked)))?;

        let (shapes, program) = (sum.shapes(), sum.fingerprint());
        let message = match (ranks.dissenter(hash_of(&shapes)), ranks.dissenter(program)) {
            (Some(rank), _) => format!(
                "ranks 0 and {rank} disagree on the shapes of the parameters or of a row; here they are {shapes}"
            ),
            (None, Some(rank)) => {
                format!("ranks 0 and {rank} disagree on the program, or on the data that it captures")
            }
            (None, None) => {
                let all_rows = ranks.total(count as u64);
                ranks.begin(1 + dim);
                return Ok(Distributed {
                    ranks,
                    sum,
                    rows,
                    all_rows,
                    dim,
                    terms: Vec::new(),
                    last: RefCell::default(),
                });
            }
        };
        located(Err(Error::new(ErrorKind::Shape, message)))
    }

    /// Adds a scalar function of the point that does not depend on the rows, such as a prior or a penalty.
    #[track_caller]
    pub fn plus(mut self, term: impl FnOnce(Tensor) -> Tensor) -> Result<Distributed<'a>> {
        let kernel = Kernel::trace_with(&Options::new(), vec![0.0; self.dim], |point: Tensor| {
            let (value, gradient) = apply::value_and_grad(term, point);
            (value.cast(DType::F64), gradient)
        })?;
        self.terms.push(kernel);
        self.last.take();
        Ok(self)
    }

    /// The length of a point.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The number of rows on all the ranks together.
    pub fn rows(&self) -> u64 {
        self.all_rows
    }

    /// The sum over all ranks' rows, and its gradient. All must give the same point.
    #[track_caller]
    pub fn value_and_gradient(&self, point: &[f64]) -> Result<(f64, Vec<f64>)> {
        let mut sums = located(self.ranks.sum(point, |own| self.fill(point, own)))?;
        Ok((sums.remove(0), sums))
    }

    /// This rank's part of the value and then of the gradient.
    fn fill(&self, point: &[f64], own: &mut [f64]) -> Result<()> {
        if point.len() != self.dim {
            return Err(Error::new(
                ErrorKind::Shape,
                format!("the point has {} elements, not {}", point.len(), self.dim),
            ));
        }
        let total = self.sum.call(split(&self.sum, point), &self.rows)?;
        own[0] = total.value();
        own[1..].copy_from_slice(total.gradient());
        for term in self.terms.iter().filter(|_| self.ranks.is_first()) {
            let results = term.call(point)?;
            own.iter_mut().zip(results.iter().flat_map(Array::iter)).for_each(|(sum, x)| *sum += x);
        }
        Ok(())
    }

    /// Draws from a posterior whose log likelihood is this sum, as [`stats::sample`](crate::stats::sample) does.
    ///
    /// `model` declares the parameters and their priors, and gives the tensors that make the point. Every rank passes the
    /// same model and options, and gets the same draws. The chains run one after another. Needs the feature `sampling` too.
    #[cfg(feature = "sampling")]
    #[track_caller]
    pub fn sample<P: crate::Tree>(
        &self,
        model: impl Fn(&mut crate::stats::Model) -> P,
        options: crate::stats::SampleOptions,
    ) -> Result<crate::stats::Draws> {
        let likelihood = |point: &[f64]| self.value_and_gradient(point);
        let outcome = crate::stats::sample_beside(&|m| model(m).leaves(), &likelihood, &options);
        located(self.ranks.conclude(outcome))
    }
}

impl fmt::Debug for Distributed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Distributed")
            .field("dim", &self.dim)
            .field("rows", &self.all_rows)
            .finish_non_exhaustive()
    }
}
