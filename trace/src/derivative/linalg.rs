//! The derivatives of the routines that have a descriptor.
//!
//! Only routines read the factors of [`Linalg::Lu`], so those stand for their matrix, and their tangent is the
//! matrix's. Every derivative of a solve or a determinant is then made of calls on the same factors.

use gradlift_runtime::linalg::{ComplexRoutine, Convolution, Unknown};

use super::banded::band_product;
use super::formula::{Known, Tangent};
use super::masked::Masked;
use super::transpose::Sweep;
use crate::graph::{Args, Binary, Builder, Combine, Elem, Id, Linalg, Op, Shape, Unary};

/// The most rows for which cofactors are written out as minors, each of at most two products.
const MAX_MINORS: usize = 3;

type Pair<'a> = (Known<'a>, Tangent<'a>);

/// The tangent of `y`, the result of `kind` on `args`.
pub(super) fn tangent<'a>(kind: Linalg, args: &[Pair<'a>], y: Known<'a>) -> Tangent<'a> {
    let ((a, da), (_, db)) = (args[0], args[args.len() - 1]);
    let known: Vec<Known<'a>> = args.iter().map(|arg| arg.0).collect();
    let again = |t| apply(kind, &known, args.len() - 1, t);
    let rows = a.shape().len() - 2;
    let matrix = [rows, rows + 1].into_iter().collect();
    match kind {
        Linalg::Lu => da.map(|b, t| t.moved(b, with_spare_row)),
        Linalg::Solve { transposed } => again(db - transposed_if(transposed, of_matrix(da)).matmul(y)),
        Linalg::Det => (of_matrix(da) * cofactors(a)).sum(matrix),
        Linalg::LogDet => {
            let inverse = call(Linalg::Solve { transposed: false }, &[a, identity(a)]);
            (of_matrix(da) * inverse.transposed()).sum(matrix)
        }
        Linalg::Complex(ComplexRoutine::Det) => complex_det(a, da),
        Linalg::Cofactor | Linalg::Complex(ComplexRoutine::Cofactor) => {
            let da = if kind == Linalg::Cofactor { of_matrix(da) } else { da };
            let further = apply(kind, &[&known[..], &[y]].concat(), args.len(), da);
            (1..args.len()).fold(further, |sum, k| sum + apply(kind, &known, k, args[k].1))
        }
        Linalg::SolveTriangular { lower, transposed } => {
            let read = if lower { lower_triangle(a) } else { lower_triangle(a).transposed() };
            again(db - transposed_if(transposed, da.only(read)).matmul(y))
        }
        Linalg::Cholesky => {
            let lower = lower_triangle(a);
            apply(Linalg::CholeskyTangent { transposed: false }, &[y, a], 1, da.only(lower)).only(lower)
        }
        Linalg::CholeskyTangent { transposed } => {
            let (lower, half) = (lower_triangle(a), || da.only(lower_triangle(a)).matmul(y.transposed()));
            let change = if transposed {
                (y + y.transposed()).matmul(da.only(lower))
            } else {
                half() + half().transposed()
            };
            again((db - change).only(lower)).only(lower)
        }
        Linalg::Orthogonal { .. } | Linalg::Print(_) => da.absent(),
        Linalg::Lstsq { transposed } => least_squares(transposed, args, y),
        // These run only inside a call, whose rule is in `decompositions`.
        Linalg::Eigh | Linalg::Svd | Linalg::Qr => unreachable!("{kind:?} is differentiated as a builtin"),
        Linalg::Complex(ComplexRoutine::Qr | ComplexRoutine::Svd) => {
            unreachable!("{kind:?} has a custom rule")
        }
        Linalg::Order => da.absent(),
        Linalg::Fourier(_) => again(da),
        Linalg::Convolve(_) => apply(kind, &known, 0, da) + again(db),
        Linalg::SolveBanded { below, transposed } => {
            again(db - band_product(a, da, below as usize, transposed, y))
        }
        Linalg::SparseSolve { transposed } => again(db - sparse_product(a, args[1].1, transposed, y)),
    }
}

/// The routine that gives the cotangent of a linear `operand`, which has this shape, and the place in which it takes
/// the result's cotangent. The other operands keep their order.
fn transposed(kind: Linalg, operand: usize, shape: &[usize]) -> (Linalg, usize) {
    let kind = match kind {
        Linalg::Solve { transposed } => Linalg::Solve { transposed: !transposed },
        Linalg::SolveTriangular { lower, transposed } => {
            Linalg::SolveTriangular { lower, transposed: !transposed }
        }
        Linalg::CholeskyTangent { transposed } => Linalg::CholeskyTangent { transposed: !transposed },
        Linalg::Lstsq { transposed } => Linalg::Lstsq { transposed: !transposed },
        Linalg::SparseSolve { transposed } => Linalg::SparseSolve { transposed: !transposed },
        Linalg::SolveBanded { below, transposed } => Linalg::SolveBanded { below, transposed: !transposed },
        Linalg::Fourier(kind) => Linalg::Fourier(kind.transposed(shape[shape.len() - 1])),
        // Mixed derivatives of the determinant are symmetric.
        Linalg::Cofactor | Linalg::Complex(ComplexRoutine::Cofactor) => kind,
        Linalg::Lu
        | Linalg::Det
        | Linalg::LogDet
        | Linalg::Cholesky
        | Linalg::Eigh
        | Linalg::Svd
        | Linalg::Qr
        | Linalg::Complex(ComplexRoutine::Det | ComplexRoutine::Qr | ComplexRoutine::Svd)
        | Linalg::Order
        | Linalg::Orthogonal { .. }
        | Linalg::Print(_) => {
            unreachable!("{kind:?} is linear in nothing")
        }
        Linalg::Convolve(form) => {
            let (unknown, place) = match (form.unknown, operand) {
                (Unknown::Output, 0) => (Unknown::Image, 0),
                (Unknown::Output, _) => (Unknown::Filter, 1),
                (Unknown::Image, 0) => (Unknown::Output, 0),
                (Unknown::Image, _) => (Unknown::Filter, 0),
                (Unknown::Filter, 0) => (Unknown::Image, 1),
                (Unknown::Filter, _) => (Unknown::Output, 1),
            };
            let first = shape.len() - if unknown == Unknown::Filter { 4 } else { 3 };
            let extents = [shape[first] as u32, shape[first + 1] as u32];
            return (Linalg::Convolve(Convolution { unknown, extents, ..form }), place);
        }
    };
    (kind, operand)
}

impl Sweep<'_> {
    /// Passes on the cotangent of a routine's result. All its operands but one are known.
    pub(super) fn routine(&mut self, kind: Linalg, args: &[Id], ct: Masked) {
        let operand = args.iter().position(|arg| self.linear[arg.index()]).expect("the result is linear");
        let mut values = Args::new();
        for (k, &arg) in args.iter().enumerate().filter(|&(k, _)| k != operand) {
            let known = self.value(arg);
            values.push(kind.free_axis(k).map_or(known, |free| met_by(self.b, kind, known, free, ct)));
        }
        let (transposed, place) = transposed(kind, operand, &self.graph.ty(args[operand]).shape);
        values.insert(place, ct.value);
        self.send_with(args[operand], |b| through(b, transposed, &values, place, ct));
    }
}

/// A known operand, with zeros at the positions of its `free` axis that a branch left out of the cotangent.
fn met_by(b: &mut Builder, kind: Linalg, known: Id, free: [usize; 2], ct: Masked) -> Id {
    if ct.choice().is_none() {
        return known;
    }
    let shape = b.ty(known).shape.clone();
    let batch = shape.len() - kind.rank();
    let [own, result] = free.map(|axis| Lines { batch, axis: Some(batch + axis) });
    let lines = own.gather(b, known);
    let columns = b.transpose(lines);
    let columns = ct.moved(b, |b, x| result.gather(b, x)).partner(b, columns, batch + 1);
    let lines = b.transpose(columns);
    own.restore(b, lines, &shape)
}

/// The tangent of the shortest solution while the rank stays (Golub and Pereyra, 1973).
fn least_squares<'a>(transposed: bool, args: &[Pair<'a>], x: Known<'a>) -> Tangent<'a> {
    let &[(factors, _), (stored, da), (b, db)] = args else { unreachable!("it has three operands") };
    let (a, da) = (if transposed { stored.transposed() } else { stored }, transposed_if(transposed, da));
    let (inverse, adjoint) = (Linalg::Lstsq { transposed }, Linalg::Lstsq { transposed: !transposed });
    let (known, rows) = ([factors, stored, b], a.shape().len() - 2);
    // A term that is zero at full rank would be rounding error there, scaled by the condition number.
    let if_deficient = |v: Known<'a>| {
        let (rank, shape) = (factors.with(|b, all| b.narrow(all, rows + 1, 0, 1)), v.shape());
        let deficient = rank.binary(Binary::Lt, rank.fill(shape[rows] as f64 - 0.5));
        deficient.with(|b, flag| b.broadcast(flag, &shape)).select(v, v.fill(0.0))
    };
    let residual = if_deficient(b - a.with(|b, a| b.matmul(a, x.id)));
    let tilt = apply(adjoint, &known, 2, da.transposed().matmul(residual));
    let drift = da.transposed().matmul(call(adjoint, &[factors, stored, if_deficient(x)]));
    apply(inverse, &known, 2, db - da.matmul(x) + tilt - a.matmul(drift)) + drift
}

/// The matrix that has this `structure` and a tangent for its values, or its transpose, times `x`.
fn sparse_product<'a>(
    structure: Known<'a>,
    values: Tangent<'a>,
    transposed: bool,
    x: Known<'a>,
) -> Tangent<'a> {
    values.map(|b, values| {
        let ty = b.ty(x.id).clone();
        let axis = ty.shape.len() - 2;
        let entries = b.shape(values.value)[axis];
        let first = (0..axis).fold(structure.id, |all, batch| b.narrow(all, batch, 0, 1));
        let [to, from] = [transposed, !transposed].map(|is_column| {
            let list = b.narrow(first, axis + 1, usize::from(is_column) * entries, entries);
            let list = b.reshape(list, &[entries]);
            b.index(list, ty.shape[axis])
        });
        let factors = b.gather(x.id, from, axis);
        let shape = b.ty(factors).shape.clone();
        let terms = values.moved(b, |b, values| b.broadcast(values, &shape)).scaled(b, Binary::Mul, factors);
        terms.contracted(b, axis, |b, terms| {
            let zero = b.zero(ty);
            b.scatter(zero, to, terms, axis, Combine::Add)
        })
    })
}

/// The cofactors of the matrix that has these factors.
fn cofactors(lu: Known<'_>) -> Known<'_> {
    lu.with(|b, lu| match b.operand_of(&Op::Linalg(Linalg::Lu), lu) {
        Some(a) if b.shape(a).last() <= Some(&MAX_MINORS) => by_minors(b, a),
        _ => b.linalg(Linalg::Cofactor, &[lu]),
    })
}

/// The tangent of both parts of a complex determinant. The gradient of the imaginary part is `i` times that of the real one.
fn complex_det<'a>(a: Known<'a>, da: Tangent<'a>) -> Tangent<'a> {
    let (shape, gradient) = (a.shape(), call(Linalg::Complex(ComplexRoutine::Cofactor), &[a]));
    let (rows, n) = (shape.len() - 2, shape[shape.len() - 2]);
    let [re, im] = [0, n].map(|start| gradient.with(|b, all| b.narrow(all, rows + 1, start, n)));
    let turned = (-im).with(|b, first| b.concat(&[first, re.id], rows + 1));
    let matrix = [rows, rows + 1].into_iter().collect();
    let [re, im] = [gradient, turned].map(|gradient| (da * gradient).sum(matrix));
    let pair = [&shape[..rows], &[1, 2]].concat();
    let is_imaginary = a.with(|b, _| {
        let places = b.iota(2);
        let places = b.cast(places, Elem::Bool);
        b.broadcast(places, &pair)
    });
    im.stretched(is_imaginary).or(is_imaginary, re.stretched(is_imaginary))
}

/// Cofactors as plain arithmetic, whose derivatives of every order are plain arithmetic too.
fn by_minors(b: &mut Builder, a: Id) -> Id {
    let rows = b.shape(a).len() - 2;
    let n = b.shape(a)[rows];
    let entry = |b: &mut Builder, i: usize, j: usize| {
        let row = b.narrow(a, rows, i % n, 1);
        b.narrow(row, rows + 1, j % n, 1)
    };
    let cofactor = |b: &mut Builder, i: usize, j: usize| {
        let next = entry(b, i + 1, j + 1);
        match n {
            1 => b.fill_like(next, 1.0),
            2 if i == j => next,
            2 => b.unary(Unary::Neg, next),
            _ => {
                let [far, right, below] = [(2, 2), (1, 2), (2, 1)].map(|(di, dj)| entry(b, i + di, j + dj));
                let (main, other) = (b.binary(Binary::Mul, next, far), b.binary(Binary::Mul, right, below));
                b.binary(Binary::Sub, main, other)
            }
        }
    };
    let row = |i: usize| {
        let row: Args = (0..n).map(|j| cofactor(b, i, j)).collect();
        b.concat(&row, rows + 1)
    };
    let all: Args = (0..n).map(row).collect();
    b.concat(&all, rows)
}

fn call<'a>(kind: Linalg, args: &[Known<'a>]) -> Known<'a> {
    args[0].with(|b, _| b.linalg(kind, &args.iter().map(|arg| arg.id).collect::<Args>()))
}

/// The routine with a tangent in the place of one of `args`.
pub(super) fn apply<'a>(kind: Linalg, args: &[Known<'a>], operand: usize, t: Tangent<'a>) -> Tangent<'a> {
    t.map(|b, t| through(b, kind, &args.iter().map(|arg| arg.id).collect::<Args>(), operand, t))
}

/// The routine with `t` in the place of one of `args`. A mask outlasts it only along the batch and a free axis.
fn through(b: &mut Builder, kind: Linalg, args: &[Id], operand: usize, t: Masked) -> Masked {
    let call = |b: &mut Builder, x: Id| {
        let mut args = Args::from_slice(args);
        args[operand] = x;
        b.linalg(kind, &args)
    };
    let (shape, free) = (b.ty(t.value).shape.clone(), kind.free_axis(operand));
    let batch = shape.len() - kind.rank();
    if kind.rank() == 2 && free == Some([1, 1]) {
        return t.contracted(b, batch, call);
    }
    if t.choice().is_none() {
        let terms = t.applied(b);
        return Masked::plain(call(b, terms));
    }
    let [from, to] = [0, 1].map(|side| Lines { batch, axis: free.map(|free| batch + free[side]) });
    let mut result = Shape::new();
    let lines = t.moved(b, |b, x| from.gather(b, x)).contracted(b, batch + 1, |b, x| {
        let x = from.restore(b, x, &shape);
        let y = call(b, x);
        result = b.ty(y).shape.clone();
        to.gather(b, y)
    });
    lines.moved(b, |b, y| to.restore(b, y, &result))
}

/// A tensor as a batch of matrices, with a row for each position along `axis`, or else a single row.
#[derive(Clone, Copy)]
struct Lines {
    batch: usize,
    axis: Option<usize>,
}

impl Lines {
    fn gather(self, b: &mut Builder, x: Id) -> Id {
        let x = self.axis.map_or(x, |axis| b.with_axis_at(x, axis, self.batch));
        let (batch, problem) = b.shape(x).split_at(self.batch);
        let (rows, rest) = problem.split_at(self.axis.is_some().into());
        let shape = [batch, &[rows.iter().product(), rest.iter().product()]].concat();
        b.reshape(x, &shape)
    }

    fn restore(self, b: &mut Builder, lines: Id, shape: &[usize]) -> Id {
        let Some(axis) = self.axis else { return b.reshape(lines, shape) };
        let mut moved = Shape::from(shape);
        moved[self.batch..=axis].rotate_right(1);
        let moved = b.reshape(lines, &moved);
        b.with_axis_at(moved, self.batch, axis)
    }
}

fn transposed_if(transposed: bool, t: Tangent<'_>) -> Tangent<'_> {
    if transposed { t.transposed() } else { t }
}

/// A square matrix in the shape of its LU factors.
fn with_spare_row(b: &mut Builder, x: Id) -> Id {
    let mut row = b.ty(x).clone();
    let rows = row.shape.len() - 2;
    row.shape[rows] = 1;
    let row = b.zero(row);
    b.concat(&[x, row], rows)
}

/// The tangent of a matrix, from that of its LU factors.
fn of_matrix(factors: Tangent<'_>) -> Tangent<'_> {
    let square = |b: &mut Builder, x: Id| {
        let rows = b.shape(x).len() - 2;
        b.narrow(x, rows, 0, b.shape(x)[rows + 1])
    };
    factors.map(|b, t| t.moved(b, square))
}

/// Where `column op row` holds in square matrices with the batch and the columns of `like`.
pub(super) fn triangle(like: Known<'_>, op: Binary) -> Known<'_> {
    let mut shape = like.shape();
    let rows = shape.len() - 2;
    shape[rows] = shape[rows + 1];
    like.with(|b, _| {
        let counts = b.iota(shape[rows]);
        let columns = b.broadcast(counts, &shape);
        let rows = b.transpose(columns);
        b.binary(op, columns, rows)
    })
}

fn lower_triangle(like: Known<'_>) -> Known<'_> {
    triangle(like, Binary::Le)
}

fn identity(like: Known<'_>) -> Known<'_> {
    triangle(like, Binary::Eq).with(|b, diagonal| b.cast(diagonal, b.elem(like.id)))
}
