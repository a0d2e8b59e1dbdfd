//! Derivatives of closed graphs.
//!
//! Each rule is written once, for forward mode: `slopes` has the elementwise ops, `powers` and `lengths` the
//! products that have a better rule, `builtin` the reductions that do, `pointwise` the loops on each element,
//! `linalg` and `decompositions` the factorisations and `forward` the rest. Reverse mode runs those rules to get a
//! graph that is linear in its tangents (`stage`), chooses which values its loops and branches keep (`saved`), and
//! sweeps it backward (`transpose`).
//!
//! In both directions a tangent is an `Option`, and carries the mask of the selects and reads that it came through
//! (`masked`), and of the branches (`choice`). Masks cross loops and branches in a `passage`.

mod accumulator;
mod address;
mod banded;
mod builtin;
mod choice;
mod custom;
mod decompositions;
mod drift;
mod error;
mod exponentials;
mod formula;
mod forward;
mod forward_control;
mod lengths;
mod linalg;
mod linearity;
mod masked;
mod norm;
mod passage;
mod place;
mod pointwise;
mod powers;
mod saved;
mod slopes;
mod stage;
mod transpose;
mod transpose_control;
mod transpose_loop;
mod transpose_rows;

pub(crate) use decompositions::{eigh, qr, svd};
pub use error::{DerivativeError, Obstacle};
pub(crate) use exponentials::Exponentials;
pub(crate) use norm::norm;
pub(crate) use pointwise::pointwise;

use crate::graph::{Builder, Graph, Id, Type};
use forward::{Dual, Mode, forward};
use masked::Masked;
use stage::Staged;
use transpose::{Scope, Sweep};

type Result<T> = std::result::Result<T, DerivativeError>;

/// The outputs of `f` at `args`, and their tangents. `None` is an absent tangent; an output that has none
/// gets zeros.
pub fn jvp(b: &mut Builder, f: &Graph, args: &[Id], tangents: &[Option<Id>]) -> Result<(Vec<Id>, Vec<Id>)> {
    let dual = |(&value, &tangent): (&Id, &Option<Id>)| Dual { value, tangent: Masked::given(b, tangent) };
    let args: Vec<Dual> = args.iter().zip(tangents).map(dual).collect();
    let outputs = forward(b, Mode::Direct, f, &args)?;
    let results =
        outputs.iter().zip(f.output_types()).map(|(dual, ty)| (dual.value, settled(b, dual.tangent, ty)));
    Ok(results.unzip())
}

/// A tangent or cotangent that is absent outside a mask. As a branch's does, the mask lasts through everything.
#[derive(Clone, Copy)]
pub(crate) struct Seed {
    pub value: Id,
    pub mask: Option<Id>,
}

fn sown(b: &Builder, seed: Option<Seed>) -> Option<Masked> {
    let Seed { value, mask } = seed?;
    Masked { value, mask, clean: mask.is_none(), chosen: mask.is_some() }.present(b)
}

/// The tangents of the outputs of `f` at `args`, given the `seeds` of the first inputs.
pub(crate) fn push(b: &mut Builder, f: &Graph, args: &[Id], seeds: &[Option<Seed>]) -> Result<Vec<Id>> {
    let dual = |(k, &value): (usize, &Id)| Dual { value, tangent: sown(b, seeds.get(k).copied().flatten()) };
    let args: Vec<Dual> = args.iter().enumerate().map(dual).collect();
    let outputs = forward(b, Mode::Direct, f, &args)?;
    Ok(outputs.iter().zip(f.output_types()).map(|(dual, ty)| settled(b, dual.tangent, ty)).collect())
}

/// The outputs of `f` at `args`, its pullback to the `active` inputs, and the nodes that the pullback reads.
pub fn linearize(
    b: &mut Builder,
    f: &Graph,
    args: &[Id],
    active: &[bool],
) -> Result<(Vec<Id>, Pullback, Vec<Id>)> {
    let staged = Staged::new(b, f, active)?;
    let saved = saved::read_by_tangents(&staged);
    let mut outputs = staged.copy(b, staged.with_args(args), &[staged.outputs(), &saved].concat());
    let values = outputs.split_off(f.outputs().len());
    Ok((outputs, Pullback { staged, saved }, values))
}

/// The reverse sweep of a function, which can be applied many times and in any builder.
#[derive(Debug)]
pub struct Pullback {
    staged: Staged,
    /// The nodes of the staged graph whose values `linearize` handed out.
    saved: Vec<Id>,
}

impl Pullback {
    /// The cotangent of each active input, given one (or `None`) for each output. `saved` are the nodes that
    /// [`linearize`] gave, as `b` knows them.
    pub fn apply(&self, b: &mut Builder, saved: &[Id], cotangents: &[Option<Id>]) -> Result<Vec<Id>> {
        let plain = |cotangent: &Option<Id>| cotangent.map(|value| Seed { value, mask: None });
        self.pull(b, saved, &cotangents.iter().map(plain).collect::<Vec<_>>())
    }

    /// The same, for cotangents that may have masks.
    pub(crate) fn pull(&self, b: &mut Builder, saved: &[Id], seeds: &[Option<Seed>]) -> Result<Vec<Id>> {
        let cotangents: Vec<_> = seeds.iter().map(|&seed| sown(b, seed)).collect();
        let results = self.sweep(b, saved, &cotangents)?;
        Ok(results
            .into_iter()
            .zip(self.staged.tangent_types())
            .map(|(result, ty)| settled(b, result, ty))
            .collect())
    }

    fn sweep(
        &self,
        b: &mut Builder,
        saved: &[Id],
        cotangents: &[Option<Masked>],
    ) -> Result<Vec<Option<Masked>>> {
        let Staged { graph, linear, tangents, .. } = &self.staged;
        let mut sweep = Sweep::new(b, graph, linear, Scope::TOP);
        self.saved.iter().zip(saved).for_each(|(&id, &value)| sweep.know(id, value));
        let seeds = tangents.iter().zip(cotangents).filter_map(|(&id, &cotangent)| id.zip(cotangent));
        let sums = sweep.run(seeds, graph.inputs().iter().map(|_| Default::default()).collect())?;
        Ok(sums
            .into_iter()
            .zip(graph.inputs())
            .skip(self.staged.args)
            .map(|(sum, ty)| sum.resolve(b, ty))
            .collect())
    }
}

/// A derivative as the caller gets it: an ordinary tensor, whose zeros are no longer special.
fn settled(b: &mut Builder, derivative: Option<Masked>, ty: &Type) -> Id {
    let value = Masked::or_zero(b, derivative, ty);
    b.settle(value)
}
