//! The descriptor of each routine: its types, its algebra, its workspace, its evaluation and its symbol.

use gradlift_spectral::{Fourier, eigh, eigh_workspace};

use crate::banded;
use crate::call::Operands;
use crate::convolve::{Convolution, Unknown};
use crate::cpu::Cpu;
use crate::factor::complex::ComplexRoutine;
use crate::factor::{cholesky, cofactor, least_squares, lu, qr, triangular};
use crate::matmul::Simd;
use crate::print::{self, Printed};
use crate::{order, sparse};

/// A routine on the last [`rank`](Linalg::rank) axes of its operands. The axes before those are a batch.
///
/// Factorisations and solves are of `f64`, and a numerical failure gives NaN or infinities. Several results lie end
/// to end in one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linalg {
    /// `(a: [n, n])`: `[n + 1, n]`, the factors of `P a = L U` with partial pivoting. `U` and the strict triangle of
    /// `L` share the first `n` rows. Element `j` of the last is the row that step `j` exchanged with row `j`.
    Lu,
    /// `(lu, b: [n, k])`: the `x` with `a x = b`.
    Solve {
        /// Whether it is `aᵀ x = b`.
        transposed: bool,
    },
    /// `(lu)`: the determinant, as `[1, 1]`.
    Det,
    /// `(lu)`: the logarithm of the determinant's magnitude, as `[1, 1]`.
    LogDet,
    /// `(lu, v: [n, n], ..)`: the cofactors, which are the gradient of `Det`, differentiated once along each `v`.
    /// They are right at singular matrices too.
    Cofactor,
    /// `(a: [n, n], b: [n, k])`: the `x` with `t x = b`, where `t` is a triangle of `a`.
    SolveTriangular {
        /// Whether `t` is the lower triangle.
        lower: bool,
        /// Whether it is `tᵀ x = b`.
        transposed: bool,
    },
    /// `(a: [n, n])`: the lower factor, zero above the diagonal, from the lower triangle of `a`.
    Cholesky,
    /// `(l: [n, n], s: [n, n])`: the lower triangular `x` with `x lᵀ + l xᵀ = s` in the lower triangle, which is the
    /// tangent of `Cholesky`. Only lower triangles are read.
    CholeskyTangent {
        /// Whether it is the transpose of that linear map: `(x + xᵀ) l = s` in the lower triangle.
        transposed: bool,
    },
    /// `(a: [m, n])`: a complete orthogonal decomposition, as one row. Its first element is the rank.
    Orthogonal {
        /// Whether `a` was rounded to `f32`, so that its columns are dependent only to that precision.
        single: bool,
    },
    /// `(orthogonal, a, b: [m, k])`: the shortest `x: [n, k]` that minimises `|a x - b|`. The elements of `a` are
    /// for the derivative only.
    Lstsq {
        /// Whether `aᵀ` stands for `a`.
        transposed: bool,
    },
    /// `(re: [n, n])` or `(re, im)`: a row of ascending eigenvalues, and below it each part of the eigenvectors, as
    /// columns, from the lower triangle of a symmetric or Hermitian matrix.
    Eigh,
    /// `(a: [m, n])`, where `m >= n`: `[m + 1 + n, n]`, the thin `u`, a row of descending singular values, and `vᵀ`.
    Svd,
    /// `(a: [m, n])`, where `m >= n`: `[m + n, n]`, the thin `q` and `r`, whose diagonal is not negative.
    Qr,
    /// A routine on complex matrices, each of whose rows is its real parts and then its imaginary ones.
    Complex(ComplexRoutine),
    /// `(keys: [1, n])`: `[1, n]`, the positions of the keys in a stable ascending order, with NaN last. Two rows are
    /// the high and the low 32 bits of integers.
    Order,
    /// `(x)`: a Fourier transform. It allocates its plan, and gives NaN if it cannot.
    Fourier(Fourier),
    /// `(a, b)`: one of an image, a filter and their correlation, from the other two. Each has four axes.
    Convolve(Convolution),
    /// `(structure: [1, 2 e + n], values: [e, 1], b: [n, k])`: the `x` with `a x = b`, where `a` is sparse with `e`
    /// entries. The [structure](crate::sparse_structure) is constant, and so the same throughout a batch. It allocates,
    /// and gives NaN if it cannot.
    SparseSolve {
        /// Whether it is `aᵀ x = b`.
        transposed: bool,
    },
    /// `(band: [w, n], b: [n, k])`: the `x` with `a x = b`, where `band[d, i]` is `a[i, i + d - below]`, by elimination with
    /// partial pivoting. Elements of `band` that lie outside `a` are not read. A zero or NaN pivot makes all of `x` NaN.
    SolveBanded {
        /// The number of diagonals below the main one.
        below: u32,
        /// Whether it is `aᵀ x = b`.
        transposed: bool,
    },
    /// `(heading: [1, bytes], shape: [1, rank], elements: [count, parts])`: zero, as `[1, 1]`. It writes the heading, which
    /// is UTF-8, and the elements in that shape as a line to standard error. An element has one part or two.
    Print(Printed),
}

/// The words of a descriptor's [symbol](Linalg::symbol).
pub(crate) const SYMBOL_WORDS: usize = 7;

impl Linalg {
    /// What listings and reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Linalg::Lu => "lu",
            Linalg::Solve { transposed: false } => "solve",
            Linalg::Solve { transposed: true } => "solve_transposed",
            Linalg::Det => "det",
            Linalg::LogDet => "log_det",
            Linalg::Cofactor => "cofactor",
            Linalg::SolveTriangular { lower: true, transposed: false } => "solve_lower",
            Linalg::SolveTriangular { lower: true, transposed: true } => "solve_lower_transposed",
            Linalg::SolveTriangular { lower: false, transposed: false } => "solve_upper",
            Linalg::SolveTriangular { lower: false, transposed: true } => "solve_upper_transposed",
            Linalg::Cholesky => "cholesky",
            Linalg::CholeskyTangent { transposed: false } => "cholesky_tangent",
            Linalg::CholeskyTangent { transposed: true } => "cholesky_cotangent",
            Linalg::Orthogonal { .. } => "orthogonal",
            Linalg::Lstsq { transposed: false } => "lstsq",
            Linalg::Lstsq { transposed: true } => "lstsq_transposed",
            Linalg::Eigh => "eigh",
            Linalg::Svd => "svd",
            Linalg::Qr => "qr",
            Linalg::Complex(kind) => kind.name(),
            Linalg::Order => "argsort",
            Linalg::Fourier(kind) => kind.name(),
            Linalg::Convolve(Convolution { unknown: Unknown::Output, .. }) => "conv2d",
            Linalg::Convolve(Convolution { unknown: Unknown::Image, .. }) => "conv2d_image_cotangent",
            Linalg::Convolve(Convolution { unknown: Unknown::Filter, .. }) => "conv2d_filter_cotangent",
            Linalg::SolveBanded { transposed: false, .. } => "solve_banded",
            Linalg::SolveBanded { transposed: true, .. } => "solve_banded_transposed",
            Linalg::SparseSolve { transposed: false } => "sparse_solve",
            Linalg::SparseSolve { transposed: true } => "sparse_solve_transposed",
            Linalg::Print(_) => "print",
        }
    }

    /// The number of axes that each operand and the result have in one problem.
    pub fn rank(self) -> usize {
        if matches!(self, Linalg::Convolve(_)) { 4 } else { 2 }
    }

    /// Whether it takes `f32` as well as `f64`.
    pub fn takes_single(self) -> bool {
        matches!(self, Linalg::Convolve(_))
    }

    /// The shape of one problem's result, or `None` if it does not take operands of these shapes.
    pub fn result(self, operands: &[&[usize]]) -> Option<Vec<usize>> {
        let order = |shape: &[usize]| match *shape {
            [rows, n] if rows.checked_sub(1) == Some(n) => Some(n),
            _ => None,
        };
        match (self, operands) {
            (Linalg::Lu, &[&[m, n]]) => (m == n).then(|| vec![n + 1, n]),
            (Linalg::Solve { .. }, &[lu, &[n, k]]) => (order(lu)? == n).then(|| vec![n, k]),
            (Linalg::Det | Linalg::LogDet, &[lu]) => order(lu).map(|_| vec![1, 1]),
            (Linalg::Cofactor, [lu, along @ ..]) => {
                order(lu).map(|n| vec![n, n]).filter(|shape| along.iter().all(|v| v == shape))
            }
            (Linalg::SolveTriangular { .. }, &[a, &[n, k]]) => (a == [n, n]).then(|| vec![n, k]),
            (Linalg::Cholesky, &[&[m, n]]) => (m == n).then(|| vec![n, n]),
            (Linalg::CholeskyTangent { .. }, &[&[m, n], s]) => (m == n && s == [n, n]).then(|| vec![n, n]),
            (Linalg::Orthogonal { .. }, &[&[m, n]]) => Some(vec![1, least_squares::factors_len(m, n)]),
            (Linalg::Lstsq { transposed }, &[factors, &[m, n], &[rows, k]]) => {
                let (from, to) = if transposed { (n, m) } else { (m, n) };
                (factors == [1, least_squares::factors_len(m, n)] && rows == from).then(|| vec![to, k])
            }
            (Linalg::Eigh, &[&[m, n]]) => (m == n).then(|| vec![1 + n, n]),
            (Linalg::Eigh, &[&[m, n], im]) => (m == n && im == [n, n]).then(|| vec![1 + 2 * n, n]),
            (Linalg::Svd, &[&[m, n]]) => (m >= n).then(|| vec![m + 1 + n, n]),
            (Linalg::Qr, &[&[m, n]]) => (m >= n).then(|| vec![m + n, n]),
            (Linalg::Complex(kind), _) => kind.result(operands),
            (Linalg::Order, &[&[1 | 2, n]]) => Some(vec![1, n]),
            (Linalg::Fourier(kind), &[&[parts, n]]) => kind.result([parts, n]).map(Vec::from),
            (Linalg::Convolve(form), &[first, second]) => form.result(first, second),
            (Linalg::Print(_), &[&[1, _], &[1, _], &[_, 1 | 2]]) => Some(vec![1, 1]),
            (Linalg::SolveBanded { below, .. }, &[&[w, m], &[n, k]]) => {
                (m == n && (below as usize) < w).then(|| vec![n, k])
            }
            (Linalg::SparseSolve { .. }, &[structure, &[entries, 1], &[n, k]]) => {
                (structure == [1, entries.checked_mul(2)?.checked_add(n)?]).then(|| vec![n, k])
            }
            _ => None,
        }
    }

    /// Whether the result is linear in this operand while the others stay fixed.
    pub fn is_linear_in(self, operand: usize) -> bool {
        match self {
            Linalg::Lu | Linalg::Det | Linalg::LogDet | Linalg::Cholesky | Linalg::Orthogonal { .. } => false,
            Linalg::Solve { .. }
            | Linalg::Cofactor
            | Linalg::SolveTriangular { .. }
            | Linalg::CholeskyTangent { .. } => operand > 0,
            Linalg::Lstsq { .. } | Linalg::SparseSolve { .. } => operand == 2,
            Linalg::SolveBanded { .. } => operand == 1,
            Linalg::Eigh | Linalg::Svd | Linalg::Qr | Linalg::Order => false,
            Linalg::Complex(_) => operand > 0,
            Linalg::Fourier(_) => true,
            Linalg::Convolve(_) => true,
            Linalg::Print(_) => false,
        }
    }

    /// An axis of this operand, and one of the result, along which the routine maps each position by itself, as a
    /// solve does its right-hand sides. A batch that only this operand has can join that axis.
    pub fn free_axis(self, operand: usize) -> Option<[usize; 2]> {
        match (self, operand) {
            (Linalg::Solve { .. } | Linalg::SolveTriangular { .. } | Linalg::SolveBanded { .. }, 1)
            | (Linalg::Lstsq { .. } | Linalg::SparseSolve { .. }, 2) => Some([1, 1]),
            (Linalg::Convolve(form), _) => Some(match (form.unknown, operand) {
                (Unknown::Output | Unknown::Image, 0) => [0, 0],
                (Unknown::Output | Unknown::Filter, 1) => [3, 3],
                (Unknown::Image, _) => [2, 3],
                _ => [3, 2],
            }),
            _ => None,
        }
    }

    /// The `f64`s of working memory for operands of these shapes. It saturates.
    pub(crate) fn workspace(self, operands: &[&[usize]]) -> usize {
        let n = operands[0][1];
        match self {
            Linalg::Solve { .. } | Linalg::Det | Linalg::LogDet | Linalg::SolveTriangular { .. } => 0,
            Linalg::Lu => lu::workspace(n),
            Linalg::Cofactor => cofactor::workspace(n, operands.len() - 1),
            Linalg::Cholesky | Linalg::CholeskyTangent { transposed: false } => n.saturating_mul(n),
            Linalg::CholeskyTangent { transposed: true } | Linalg::Orthogonal { .. } => 0,
            Linalg::Lstsq { .. } => least_squares::workspace(operands[1][0], operands[1][1]),
            Linalg::Eigh => eigh_workspace(n, operands.len() == 2),
            Linalg::Svd => qr::singular_workspace(operands[0][0], n),
            Linalg::Qr => qr::workspace(operands[0][0], n),
            Linalg::Complex(kind) => kind.workspace(operands),
            Linalg::Order => order::workspace(n),
            Linalg::Fourier(_) => 0,
            Linalg::Convolve(form) => form.workspace(operands[0], operands[1]),
            Linalg::SolveBanded { .. } => n.saturating_mul(operands[0][0]),
            Linalg::SparseSolve { .. } | Linalg::Print(_) => 0,
        }
    }

    /// Computes one problem, whose result is not empty.
    pub(crate) fn evaluate<V: Simd<Real = f64>>(
        self,
        cpu: Cpu<V>,
        args: Operands<'_, f64>,
        out: &mut [f64],
        workspace: &mut [f64],
    ) {
        // A factorisation spends its time in products, and the rest of it is on short rows.
        let (first, whole, cpu) = (|| args.matrix(0), cpu, cpu.halved());
        match self {
            Linalg::Lu => lu::factorise(cpu, first(), out, workspace),
            Linalg::Solve { transposed } => lu::solve(cpu, first(), transposed, args.matrix(1), out),
            // The sum makes a zero positive.
            Linalg::Det => out[0] = lu::determinant(first()).value() + 0.0,
            Linalg::LogDet => out[0] = lu::determinant(first()).log_magnitude(),
            Linalg::Cofactor => cofactor::differentiated(cpu, args, out, workspace),
            Linalg::SolveTriangular { lower, transposed } => {
                triangular::solve(cpu, first(), lower, transposed, args.matrix(1), out)
            }
            Linalg::Cholesky => cholesky::factorise(cpu, first(), out, workspace),
            Linalg::CholeskyTangent { transposed: false } => {
                cholesky::tangent(cpu, first(), args.matrix(1), out, workspace)
            }
            Linalg::CholeskyTangent { transposed: true } => {
                cholesky::cotangent(cpu, first(), args.matrix(1), out)
            }
            Linalg::Orthogonal { single } => least_squares::factorise(cpu, first(), single, out),
            Linalg::Lstsq { transposed } => least_squares::solve(cpu, args, transposed, out, workspace),
            Linalg::Eigh => {
                let im = (args.len() == 2).then(|| args.elements(1));
                eigh(first().rows(), args.elements(0), im, out, workspace)
            }
            Linalg::Svd => qr::singular_values(cpu, first(), out, workspace),
            Linalg::Qr => qr::factorise(cpu, first(), out, workspace),
            Linalg::Complex(kind) => kind.evaluate(cpu, args, out, workspace),
            Linalg::Order => order::positions(args, out, workspace),
            Linalg::Fourier(kind) => kind.apply(args.elements(0), out),
            Linalg::Convolve(form) => form.evaluate(whole, args, out, workspace),
            Linalg::SolveBanded { below, transposed } => {
                banded::solve(cpu, args, below as usize, transposed, out, workspace)
            }
            Linalg::SparseSolve { transposed } => sparse::solve(args, transposed, out),
            Linalg::Print(kind) => print::line(kind, args, out),
        }
    }

    /// The same in `f32`, for a routine that [takes it](Linalg::takes_single).
    pub(crate) fn evaluate_single<V: Simd<Real = f32>>(
        self,
        cpu: Cpu<V>,
        args: Operands<'_, f32>,
        out: &mut [f32],
        workspace: &mut [f64],
    ) {
        match self {
            Linalg::Convolve(form) => form.evaluate(cpu, args, out, workspace),
            _ => unreachable!("{self:?} takes only f64"),
        }
    }

    /// The descriptor as numbers, for generated code to pass: a tag and then its parameters.
    pub(crate) fn symbol(self) -> [usize; SYMBOL_WORDS] {
        let words: &[usize] = match self {
            Linalg::Lu => &[0],
            Linalg::SolveBanded { below, transposed } => &[13, below as usize, transposed.into()],
            Linalg::Solve { transposed } => &[1, transposed.into()],
            Linalg::Det => &[2],
            Linalg::LogDet => &[3],
            Linalg::Cofactor => &[4],
            Linalg::SolveTriangular { lower, transposed } => &[5, lower.into(), transposed.into()],
            Linalg::Cholesky => &[6],
            Linalg::CholeskyTangent { transposed } => &[7, transposed.into()],
            Linalg::Orthogonal { single } => &[8, single.into()],
            Linalg::Lstsq { transposed } => &[9, transposed.into()],
            Linalg::Eigh => &[20],
            Linalg::Svd => &[21],
            Linalg::Qr => &[22],
            Linalg::Order => &[23],
            Linalg::Fourier(kind) => &[24, kind as usize],
            Linalg::Complex(kind) => &[25, kind as usize],
            Linalg::Convolve(Convolution {
                unknown,
                stride,
                padding: [top, left],
                extents: [height, width],
            }) => &[10, unknown as u32, stride, top, left, height, width].map(|word| word as usize),
            Linalg::SparseSolve { transposed } => &[11, transposed.into()],
            Linalg::Print(kind) => &[12, kind as usize],
        };
        std::array::from_fn(|k| words.get(k).copied().unwrap_or(0))
    }

    /// The descriptor with this [symbol](Linalg::symbol).
    pub(crate) fn from_symbol(symbol: [usize; SYMBOL_WORDS]) -> Linalg {
        let flag = |word: usize| symbol[word] == 1;
        match symbol[0] {
            0 => Linalg::Lu,
            13 => Linalg::SolveBanded { below: symbol[1] as u32, transposed: flag(2) },
            1 => Linalg::Solve { transposed: flag(1) },
            2 => Linalg::Det,
            3 => Linalg::LogDet,
            4 => Linalg::Cofactor,
            5 => Linalg::SolveTriangular { lower: flag(1), transposed: flag(2) },
            6 => Linalg::Cholesky,
            7 => Linalg::CholeskyTangent { transposed: flag(1) },
            8 => Linalg::Orthogonal { single: flag(1) },
            9 => Linalg::Lstsq { transposed: flag(1) },
            20 => Linalg::Eigh,
            21 => Linalg::Svd,
            22 => Linalg::Qr,
            23 => Linalg::Order,
            24 => Linalg::Fourier(Fourier::ALL[symbol[1]]),
            25 => Linalg::Complex(ComplexRoutine::ALL[symbol[1]]),
            10 => {
                let [_, _, stride, top, left, height, width] = symbol.map(|word| word as u32);
                let unknown = [Unknown::Output, Unknown::Image, Unknown::Filter][symbol[1]];
                Linalg::Convolve(Convolution {
                    unknown,
                    stride,
                    padding: [top, left],
                    extents: [height, width],
                })
            }
            11 => Linalg::SparseSolve { transposed: flag(1) },
            12 => Linalg::Print(Printed::ALL[symbol[1]]),
            tag => unreachable!("no descriptor has the tag {tag}"),
        }
    }
}
