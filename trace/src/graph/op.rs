//! The primitives. Everything else is composed from these.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use super::identity::FIXED;
use super::{Binary, Func, Graph, Scalar, Unary};

pub use gradlift_runtime::linalg::Linalg;

/// What a node computes. Nothing broadcasts or converts implicitly: the operands of an elementwise op have
/// the shape of its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The graph's input of this number.
    Input(u32),
    /// A tensor of the node's shape with this in every element.
    Const(Scalar),
    /// Constant data, in row-major order.
    Literal(Arc<Literal>),
    /// Zeros that stand for an absent tangent or cotangent. Unlike those of a `Const`, they may be dropped:
    /// `Zero * x` may be `Zero` whatever `x` is, and `Zero + x` may be `x`.
    Zero,
    /// The `[n, n]` identity that seeds a Jacobian. Its zeros are those of [`Op::Zero`].
    Basis,
    /// The integers `0..n`, of type `i64[n]`.
    Iota,

    /// `(x)`
    Unary(Unary),
    /// `(a, b)`
    Binary(Binary),
    /// `(x)` or `(a, b)`: a function of floats that a routine computes.
    Math(Func),
    /// `(condition, if_true, if_false)`
    Select,
    /// `(x)`: Rust's `as` to the node's element type; to `bool` it is `x != 0`.
    Cast,
    /// `(i)`: integers or whole floats in `-len..len` become `i64` in `0..len`. Any other value fails.
    Index {
        /// The extent of the axis that the result will index.
        len: usize,
    },

    /// `(x)`: combine along the axes, which stay in the result with extent 1.
    Reduce(Reduction, Axes),
    /// `(x)`: running sums along an axis, of numbers.
    CumSum(usize),
    /// `(a, b)`: `[B.., m, k]` times `[B.., k, n]` gives `[B.., m, n]`, of floats.
    MatMul,
    /// `(operand, ..)`: the routine with this descriptor, such as a factorisation. Leading axes are a batch.
    Linalg(Linalg),

    /// `(x)`: the same elements, in row-major order, in the node's shape.
    Reshape,
    /// `(x)`: axis `k` of the result is axis `order[k]` of `x`.
    Permute(Arc<[usize]>),
    /// `(x)`: axes of extent 1 stretch to the node's shape. The rank stays.
    Broadcast,
    /// `(x)`: the elements in a window with the node's shape.
    Slice(Window),
    /// `(x, ..)`: joined along an axis.
    Concat(usize),
    /// `(base, patch)`: `base`, with `patch` combined into a window of `patch`'s shape.
    Update(Window, Combine),
    /// `(x, indices)`: `x` with the extent of this axis replaced by that of `indices: i64[k]`. The indices
    /// are in range, because they come from [`Op::Index`].
    Gather(usize),
    /// `(base, indices, rows)`: `base`, with `rows` combined, in order, into the places that a
    /// [`Op::Gather`] along this axis would read. `rows` has the shape of that gather.
    Scatter(usize, Combine),

    /// `(condition, operand, ..)`: see [`Cond`]. Its results are read with [`Op::Get`].
    Cond(Arc<Cond>),
    /// `(trips, carry, .., invariant, ..)`: see [`Loop`]. Its results are read with [`Op::Get`].
    Loop(Arc<Loop>),
    /// `(operand, ..)`: see [`Call`]. Its results are read with [`Op::Get`].
    Call(Arc<Call>),
    /// `(node)`: one result of a node that has several. That node's own type is `bool[0]`.
    Get(u32),

    /// `(x)`: `x`, with no derivative.
    StopGradient,
    /// `(x)`: `x`, whose zeros may no longer be dropped. Derivatives pass through it on their way out.
    Settle,
    /// `(x, after, ..)`: `x`, as a value of its own that is not available before the other operands are.
    Barrier,
}

/// The bits of constant data. The node has its type.
#[derive(Debug, PartialEq, Eq)]
pub struct Literal {
    hash: u64,
    /// Each element as [`Scalar::bits`] gives it.
    pub bits: Vec<u64>,
}

impl Literal {
    /// Data with these elements.
    pub fn new(bits: Vec<u64>) -> Literal {
        Literal { hash: FIXED.hash_one(&bits), bits }
    }
}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

/// How a reduction combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum of numbers, in any order.
    Sum,
    /// The maximum of at least one element. NaN is passed on; of truth values it is "any".
    Max,
    /// The minimum of at least one element. NaN is passed on; of truth values it is "all".
    Min,
}

/// A set of axes: bit `k` stands for axis `k`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Axes(pub u64);

impl Axes {
    /// Whether `axis` is in the set.
    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }
}

impl FromIterator<usize> for Axes {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Axes {
        Axes(axes.into_iter().fold(0, |set, axis| set | 1 << axis))
    }
}

/// Where a window lies along one axis: its element `i` is element `start + i * step` of the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first element.
    pub start: usize,
    /// The distance to the next, which is not zero.
    pub step: isize,
}

/// A [`Span`] for each axis.
pub type Window = Arc<[Span]>;

/// How new elements meet those already in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    /// They replace them.
    Set,
    /// They are added to them. For numbers only.
    Add,
}

/// A branch on a `bool` of rank 0. Both sides take the node's other operands and give the same types.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Cond {
    /// What runs when the condition holds.
    pub then: Graph,
    /// What runs when it does not.
    pub otherwise: Graph,
}

/// A loop of at most `trips` steps, where `trips` is an `i64` of rank 0 that is not negative.
///
/// The body takes `(step: i64, carry.., invariant..)` and gives `(carry.., row..)`. The node's results are
/// `(carry.., stack.., steps taken: i64)`. A stack has the shape `[capacity, row's shape..]`; step `i` writes
/// its row `i`, and the rows that no step wrote are unspecified.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// One step.
    pub body: Graph,
    /// The number of carries.
    pub carries: usize,
    /// A bound on `trips`, which is `i64::MAX` where there is none (and then there are no stacks).
    pub capacity: usize,
    /// Whether carry 0 is a `bool` of rank 0 that must hold for a step to run. If it still holds after
    /// `trips` steps, the loop fails.
    pub guarded: bool,
}

/// A function whose derivative is steered. Its value is that of `body` on the node's operands.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The function.
    pub body: Graph,
    /// How it is differentiated.
    pub rule: Rule,
}

/// The derivative of a [`Call`]. The operands after the first `args` are captured: no rule covers them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// That of the body, whose inner values reverse mode computes again and does not save.
    Checkpoint,
    /// A rule of the library's own. It covers every operand.
    Builtin(Builtin),
    /// One rule for both modes.
    Jvp {
        /// The number of operands that the rule covers.
        args: usize,
        /// From `(operand.., result.., tangent of each covered operand..)` to the tangent of each result.
        tangent: Graph,
    },
    /// A rule for reverse mode.
    Vjp {
        /// The number of operands that the rule covers.
        args: usize,
        /// From the operands to `(result.., saved..)`.
        forward: Graph,
        /// From `(operand.., saved.., cotangent of each result..)` to the cotangent of each covered operand.
        backward: Graph,
    },
}

/// A function that has a [`Rule::Builtin`]. Its operands have one shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// `logsumexp`, `softmax` and `log_softmax`, with the weights and sums that they are made of.
    Exponentials,
    /// The Euclidean norm of a tensor's real parts, with the unit vector.
    Norm,
    /// Any function of each element, whose slopes are its body's forward derivatives.
    Pointwise,
    /// The factors of [`Linalg::Eigh`].
    Eigh,
    /// The factors of [`Linalg::Svd`].
    Svd,
    /// The factors of [`Linalg::Qr`].
    Qr,
}

impl Rule {
    /// Whether it is that of a builtin that factorises nothing.
    pub(crate) fn is_arithmetic(&self) -> bool {
        matches!(self, Rule::Builtin(Builtin::Exponentials | Builtin::Norm | Builtin::Pointwise))
    }
}
