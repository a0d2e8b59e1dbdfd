//! Decides which calls of routines become arithmetic, which fuses and has a problem of the batch in each lane.

use std::cell::RefCell;

use gradlift_trace::graph::{Id, Linalg, Type};
use smallvec::SmallVec;

use super::Unroller;
use super::entry::Entry;
use super::factor::{self, Matrix};
use super::pieces::{Cut, Pieces, corners, piece_count};
use crate::target::Linkage;

/// The fewest right-hand sides that share the reciprocals of the pivots.
const MANY_SIDES: usize = 3;
/// The fewest problems or right-hand sides that are worth a loop, where a routine is the alternative.
const WORTH_A_LOOP: usize = 8;
/// The highest order of a lone Cholesky factorisation that is written out. With no pivots, it is a sixth of the cube in code.
const HIGHEST_UNPIVOTED: usize = 12;
/// The highest order that an object file factorises itself, if it then needs no library.
const HIGHEST_ALONE: usize = 8;

/// The result for one problem, from its last operand and those before it.
type Formula = Box<dyn for<'a> Fn(&[Matrix<'a>], Matrix<'a>) -> Matrix<'a>>;

/// A routine needs none: without one it is always called.
fn formula(kind: Linalg, operands: usize, columns: usize) -> Option<Formula> {
    let many = columns >= MANY_SIDES;
    Some(match kind {
        Linalg::Lu => Box::new(|_, a| factor::lu(a)),
        Linalg::Solve { transposed } => Box::new(move |lu, b| factor::solve(&lu[0], transposed, b, many)),
        Linalg::Det => Box::new(|_, lu| factor::det(&lu)),
        Linalg::LogDet => Box::new(|_, lu| factor::log_det(&lu)),
        Linalg::Cofactor if operands == 1 => Box::new(|_, lu| factor::cofactors(&lu)),
        Linalg::SolveTriangular { lower, transposed } => {
            Box::new(move |a, b| factor::solve_triangular(&a[0], lower, transposed, b, many))
        }
        Linalg::Cholesky => Box::new(|_, a| factor::cholesky(a)),
        Linalg::CholeskyTangent { transposed } => {
            Box::new(move |l, s| factor::cholesky_tangent(&l[0], transposed, s))
        }
        _ => return None,
    })
}

impl Unroller<'_> {
    pub(super) fn linalg(&mut self, kind: Linalg, args: &[Id], ty: &Type) -> Pieces {
        if let Some(formula) = formula(kind, args.len(), ty.shape[ty.shape.len() - 1])
            && let Some(cut) = self.cut_of_result(kind, args, &ty.shape)
        {
            return self.write_out(formula, args, &ty.shape, cut);
        }
        let args: Vec<Id> = args.iter().map(|&arg| self.cut(arg, 0).ids[0]).collect();
        Pieces::whole(&ty.shape, self.builder.linalg(kind, &args))
    }

    /// The finest cut that keeps the code small enough, if any does. The rows are always cut, and so are the columns
    /// unless they are right-hand sides.
    fn cut_of_result(&self, kind: Linalg, args: &[Id], shape: &[usize]) -> Option<Cut> {
        let (rows, first) = (shape.len() - 2, self.get(args[0]));
        let (n, sides) = (first.shape[rows + 1], kind.free_axis(args.len() - 1).is_some());
        let (batch, columns): (Cut, Cut) = ((1 << rows) - 1, 2 << rows);
        let cut_batch =
            args.iter().fold(self.natural(&first.shape), |cut, &arg| cut | self.get(arg).cut) & batch;
        // An axis that is long, or of rows that something else loops over, stays an axis.
        let short =
            !sides || self.choose(shape, args[1..].iter().map(|&arg| self.get(arg).cut)) & columns != 0;
        let cuts = [cut_batch | columns, columns, cut_batch, 0].into_iter().map(|cut| cut | 1 << rows);
        let mut cuts = cuts
            .filter(|&cut| if cut & columns != 0 { short || shape[rows + 1] < WORTH_A_LOOP } else { sides });
        let is_alone = self.settings.target.linkage == Linkage::Alone && n <= HIGHEST_ALONE;
        let is_unpivoted = matches!(kind, Linalg::Cholesky | Linalg::CholeskyTangent { .. })
            && n <= HIGHEST_UNPIVOTED
            && n * n <= 4 * self.limits.small_tensor
            && !self.settings.target.is_narrow();
        cuts.find(|&cut| {
            let depth = if sides { piece_count(shape, cut & columns) } else { n };
            let terms =
                [n, n, depth].into_iter().fold(piece_count(shape, cut & batch), usize::saturating_mul);
            match piece_count(shape, !cut) {
                _ if is_alone && (1..=2 * HIGHEST_ALONE.pow(3)).contains(&terms) => true,
                1 if is_unpivoted && terms == n.pow(3) => true,
                1 => (1..=self.limits.scalars).contains(&terms) && n * n <= self.limits.small_tensor,
                lanes => {
                    (1..=2 * self.limits.scalars).contains(&terms)
                        && n * n <= 2 * self.limits.small_tensor
                        && lanes >= WORTH_A_LOOP
                }
            }
        })
    }

    fn write_out(&mut self, formula: Formula, args: &[Id], shape: &[usize], cut: Cut) -> Pieces {
        let rows = shape.len() - 2;
        let operand = |k: usize| self.cut(args[k], if k == 0 { cut | 2 << rows } else { cut });
        let operands: Vec<Pieces> = (0..args.len()).map(operand).collect();
        let builder = RefCell::new(std::mem::take(&mut self.builder));
        let mut ids = SmallVec::new();
        for mut index in corners(shape, cut & ((1 << rows) - 1)) {
            let matrix = |x: &Pieces| {
                let row = |i: usize| {
                    let entry = |j: usize| {
                        index[rows..].copy_from_slice(&[i, j]);
                        Entry { id: x.at(&index), builder: &builder }
                    };
                    (0..piece_count(&x.shape, x.cut & 2 << rows)).map(entry).collect()
                };
                (0..x.shape[rows]).map(row).collect()
            };
            let mut matrices: Vec<Matrix<'_>> = operands.iter().map(matrix).collect();
            let last = matrices.pop().expect("a routine has an operand");
            let result = formula(&matrices, last);
            ids.extend(result.iter().flatten().map(|entry| entry.id));
        }
        self.builder = builder.into_inner();
        Pieces { shape: shape.into(), cut, ids }
    }
}
