//! Tensors whose pieces are mostly `Zero`, as a Jacobian's tangents are. Those pieces cost nothing at run time, so
//! such a tensor may stay in many more.

use gradlift_trace::graph::{Binary, Id, Op, Unary};

use super::Unroller;
use super::pieces::{Cut, Pieces, axes_where, piece_count};

/// The most pieces of one tensor, `Zero` or not.
pub const MOST_PIECES: usize = 2048;
/// How many pieces beyond the usual limits a graph may have in all, for each node that it may gain. Each takes time to
/// compile.
pub const PIECES_PER_NODE: usize = 4;

impl Unroller<'_> {
    /// Whether a piece vanishes from sums and products.
    fn vanishes(&self, id: Id) -> bool {
        match self.builder.node(id).op {
            Op::Const(value) => self.builder.assume_finite && value.to_f64() == 0.0,
            ref op => *op == Op::Zero,
        }
    }

    /// The share of the pieces that do not vanish.
    pub(super) fn density(&self, x: &Pieces) -> f64 {
        x.ids.iter().filter(|&&id| !self.vanishes(id)).count() as f64 / x.ids.len() as f64
    }

    /// A bound on the share of the pieces that do not vanish in both tensors.
    fn joint_density(&self, a: &Pieces, b: &Pieces) -> f64 {
        if a.cut != b.cut {
            return self.density(a) + self.density(b);
        }
        let present = a.ids.iter().zip(&b.ids).filter(|&(&a, &b)| !self.vanishes(a) || !self.vanishes(b));
        present.count() as f64 / a.ids.len() as f64
    }

    /// A bound on the density of an elementwise op's result.
    pub(super) fn density_of(&self, op: &Op, args: &[Pieces]) -> f64 {
        let density = |number: usize| self.density(&args[number]);
        match op {
            Op::Binary(Binary::Mul) => density(0).min(density(1)),
            Op::Binary(Binary::Add | Binary::Sub) => self.joint_density(&args[0], &args[1]),
            Op::Select => self.joint_density(&args[1], &args[2]),
            Op::Binary(Binary::Div) | Op::Unary(Unary::Neg) | Op::Cast => density(0),
            Op::Settle => 0.0,
            _ => 1.0,
        }
    }

    /// As [`Unroller::choose`], for a result of at most this density in the `inherited` cut.
    pub(super) fn choose_sparse(
        &mut self,
        shape: &[usize],
        inherited: Cut,
        density: impl FnOnce(&Self) -> f64,
    ) -> Cut {
        let inherited = inherited | axes_where(shape, |extent| extent == 1);
        let count = piece_count(shape, inherited);
        if !self.allows(shape, inherited)
            && count <= MOST_PIECES.min(self.sparse_allowance)
            && count as f64 * density(self) <= self.most_pieces(shape, inherited) as f64
        {
            self.sparse_allowance -= count;
            return inherited;
        }
        self.choose(shape, [inherited].into_iter())
    }
}
