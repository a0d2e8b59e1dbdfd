//! The routines on complex matrices that no real routine can stand in for.
//!
//! A complex vector is its real parts and then its imaginary ones, so a matrix of `n` columns has rows of `2 n` numbers.

mod determinant;
mod unitary;
mod vector;

use crate::call::Operands;
use crate::cpu::Cpu;
use crate::matmul::Simd;

/// What a [`Linalg::Complex`](crate::Linalg::Complex) computes. All is NaN if an element of `a` is not finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ComplexRoutine {
    /// `(a: [n, 2 n])`: the determinant, as `[1, 2]`.
    Det,
    /// `(a, v: [n, 2 n], ..)`: the conjugates of the cofactors, which are the gradient of the real part of `Det`,
    /// differentiated once along each `v`. They are right at singular matrices too.
    Cofactor,
    /// `(aᵀ: [n, 2 m])`, where `m >= n`: each row is a column of the thin `q` and one of `r`, whose diagonal is real and
    /// not negative.
    Qr,
    /// `(aᵀ: [n, 2 m])`, where `m >= n`: each row is a left vector, a right one and their singular value, which descend.
    Svd,
}

impl ComplexRoutine {
    pub(crate) const ALL: [ComplexRoutine; 4] = [Self::Det, Self::Cofactor, Self::Qr, Self::Svd];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Det => "complex_det",
            Self::Cofactor => "complex_cofactor",
            Self::Qr => "complex_qr",
            Self::Svd => "complex_svd",
        }
    }

    pub(crate) fn result(self, operands: &[&[usize]]) -> Option<Vec<usize>> {
        let (&&[n, width], along) = operands.split_first()? else { return None };
        let (is_square, is_tall) = (width / 2 == n, width / 2 >= n);
        let columns = match self {
            _ if n == 0 || width % 2 == 1 => return None,
            Self::Det if is_square && along.is_empty() => return Some(vec![1, 2]),
            Self::Cofactor if is_square && along.iter().all(|v| *v == [n, width]) => width,
            Self::Qr if is_tall && along.is_empty() => width.checked_add(2 * n)?,
            Self::Svd if is_tall && along.is_empty() => width.checked_add(2 * n + 1)?,
            _ => return None,
        };
        Some(vec![n, columns])
    }

    /// It saturates.
    pub(crate) fn workspace(self, operands: &[&[usize]]) -> usize {
        let (n, m) = (operands[0][0], operands[0][1] / 2);
        match self {
            Self::Det => determinant::workspace(n),
            Self::Cofactor => determinant::cofactor_workspace(n, operands.len() - 1),
            Self::Qr => unitary::workspace(m, n),
            Self::Svd => unitary::singular_workspace(m, n),
        }
    }

    pub(crate) fn evaluate<V: Simd<Real = f64>>(
        self,
        cpu: Cpu<V>,
        args: Operands<'_, f64>,
        out: &mut [f64],
        work: &mut [f64],
    ) {
        let (a, n) = (args.elements(0), args.shape(0)[0]);
        match self {
            Self::Cofactor if args.len() > n => out.fill(0.0),
            _ if !a.iter().all(|x| x.is_finite()) => out.fill(f64::NAN),
            Self::Det => determinant::value(cpu, n, a, out, work),
            Self::Cofactor => determinant::cofactors(cpu, args, out, work),
            Self::Qr => unitary::qr(cpu, n, a, out, work),
            Self::Svd => unitary::svd(cpu, n, a, out, work),
        }
    }
}

/// Splits off the start of `memory`.
fn carve<'a>(memory: &mut &'a mut [f64], len: usize) -> &'a mut [f64] {
    memory.split_off_mut(..len).expect("the workspace has room")
}
