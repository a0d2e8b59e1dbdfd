//! A kernel's operations as data, so that a compiler can put them in its own loops and get the routines' bits.
//!
//! The kernel runs once on registers that record what is done to them. Each branch is answered as for ordinary
//! operands, and leaves a [`Guard`] that says when that answer holds.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::External;
use crate::external::Callable;
use crate::kernels::Kernel;
use crate::simd::{Float, Lanes, Register};

/// One operation on all lanes. Operands are the numbers of earlier operations.
///
/// A condition is a float too: a lane says yes with its sign bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The function's operand of this number.
    Operand(usize),
    /// These bits in each lane.
    Constant(u64),
    /// An operation on two values.
    Binary(Primitive, usize, usize),
    /// The square root.
    Sqrt(usize),
    /// `a * b + c`, rounded once.
    MulAdd(usize, usize, usize),
    /// The second where the first holds, and the third elsewhere.
    Select(usize, usize, usize),
    /// The bits shifted left by a count.
    Shl(usize, u8),
    /// The bits shifted right by a count, with zeros.
    Shr(usize, u8),
    /// A function of `f64`s. Only the rare part of a [`procedure`](crate::procedure) has these.
    Call(External, usize, usize),
}

impl Operation {
    /// The numbers of the operations that it reads.
    pub fn operands(self) -> Vec<usize> {
        match self {
            Operation::Operand(_) | Operation::Constant(_) => vec![],
            Operation::Sqrt(x) | Operation::Shl(x, _) | Operation::Shr(x, _) => vec![x],
            Operation::Binary(_, a, b) | Operation::Call(_, a, b) => vec![a, b],
            Operation::MulAdd(a, b, c) | Operation::Select(a, b, c) => vec![a, b, c],
        }
    }
}

/// An operation on `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the usual names")]
pub enum Primitive {
    Add,
    Sub,
    Mul,
    Div,
    /// `if b < a { b } else { a }`
    Min,
    /// `if b > a { b } else { a }`
    Max,
    Lt,
    Le,
    And,
    Or,
    Xor,
    /// The wrapping sum of the bits, as integers.
    AddBits,
    /// The wrapping difference of the bits, as integers.
    SubBits,
}

/// A condition that the recorded operations rely on. Lanes that break it need the routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The operation that computes it.
    pub condition: usize,
    /// Whether it must hold, or must not.
    pub holds: bool,
}

/// How to compute a function with the bits that the routines of an instruction set with FMA give.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// In an order that keeps few values alive.
    pub operations: Vec<Operation>,
    /// What must be true of a lane for its result to be right.
    pub guards: Vec<Guard>,
    /// The operation that gives the result.
    pub result: usize,
    /// The most values, other than constants, that it has alive at once.
    pub most_alive: usize,
}

impl Recipe {
    /// How many of its operations compute something.
    pub fn instructions(&self) -> usize {
        let computes =
            |operation: &&Operation| !matches!(operation, Operation::Operand(_) | Operation::Constant(_));
        self.operations.iter().filter(computes).count()
    }
}

/// How one path through a scalar routine is recorded.
#[derive(Default)]
pub(crate) struct Script {
    /// Whether each of the first conditions holds. All later ones do.
    pub answers: Vec<bool>,
    /// Whether `mul_add` rounds once.
    pub fuses: bool,
}

thread_local! {
    pub(crate) static RECORDING: RefCell<Recipe> = RefCell::default();
    pub(crate) static SCRIPT: RefCell<Script> = RefCell::default();
}

/// The recipe of a kernel's first function, in lanes of type `F`.
pub(crate) fn record<K: Kernel, F: Float>() -> Recipe {
    let operand = |number| Lanes(Recorded::<F, false>::new(Operation::Operand(number)));
    let a = operand(0);
    let results = K::ordinary(a, if K::BINARY { operand(1) } else { a });
    let [result, _] = results.expect("every recorded guard is taken to hold");
    let recorded = RECORDING.take();
    let (mut recipe, mut numbers) = (Recipe::default(), vec![None; recorded.operations.len()]);
    let mut place = |number| place(&recorded.operations, number, &mut numbers, &mut recipe.operations);
    let guards =
        recorded.guards.iter().map(|guard| Guard { condition: place(guard.condition), ..*guard }).collect();
    let result = place(result.0.0);
    Recipe { guards, result, most_alive: most_alive(&recipe.operations), ..recipe }
}

fn most_alive(operations: &[Operation]) -> usize {
    let (mut is_alive, mut most) = (vec![false; operations.len()], 1);
    for (number, operation) in operations.iter().enumerate().rev() {
        is_alive[number] = false;
        for operand in operation.operands() {
            is_alive[operand] = !matches!(operations[operand], Operation::Constant(_));
        }
        most = most.max(is_alive.iter().filter(|&&is_alive| is_alive).count());
    }
    most
}

/// Adds an operation to `placed`, after the operands that it still lacks, and gives its new number.
fn place(
    all: &[Operation],
    number: usize,
    numbers: &mut [Option<usize>],
    placed: &mut Vec<Operation>,
) -> usize {
    if let Some(known) = numbers[number] {
        return known;
    }
    let mut new = |operand| place(all, operand, numbers, placed);
    let operation = match all[number] {
        leaf @ (Operation::Operand(_) | Operation::Constant(_)) => leaf,
        Operation::Binary(primitive, a, b) => Operation::Binary(primitive, new(a), new(b)),
        Operation::Sqrt(x) => Operation::Sqrt(new(x)),
        Operation::MulAdd(a, b, c) => Operation::MulAdd(new(a), new(b), new(c)),
        Operation::Select(condition, a, b) => Operation::Select(new(condition), new(a), new(b)),
        Operation::Shl(x, count) => Operation::Shl(new(x), count),
        Operation::Shr(x, count) => Operation::Shr(new(x), count),
        Operation::Call(function, a, b) => Operation::Call(function, new(a), new(b)),
    };
    placed.push(operation);
    *numbers[number].insert(placed.len() - 1)
}

/// The result of an operation of the recipe being recorded. A scalar one follows the [`Script`].
#[derive(Clone, Copy)]
pub(crate) struct Recorded<F, const SCALAR: bool>(pub usize, PhantomData<F>);

impl<F: Float, const SCALAR: bool> Recorded<F, SCALAR> {
    #[inline(never)]
    pub fn new(operation: Operation) -> Self {
        RECORDING.with_borrow_mut(|recipe| {
            let operation =
                folded(operation, &recipe.operations, F::BITS).map_or(operation, Operation::Constant);
            recipe.operations.push(operation);
            Recorded(recipe.operations.len() - 1, PhantomData)
        })
    }

    #[inline(never)]
    fn guard(self, usually: bool) -> bool {
        RECORDING.with_borrow_mut(|recipe| {
            let answer = |script: &Script| script.answers.get(recipe.guards.len()) != Some(&false);
            let holds = if SCALAR { SCRIPT.with_borrow(answer) } else { usually };
            recipe.guards.push(Guard { condition: self.0, holds });
            holds
        })
    }
}

/// The result of an operation on the bits of constants, which is how kernels spell their masks.
fn folded(operation: Operation, earlier: &[Operation], width: i32) -> Option<u64> {
    let bits =
        |number: usize| if let Operation::Constant(bits) = earlier[number] { Some(bits) } else { None };
    let result = match operation {
        Operation::Shr(x, count) => bits(x)? >> count,
        Operation::Binary(Primitive::Or, a, b) => bits(a)? | bits(b)?,
        Operation::Binary(Primitive::SubBits, a, b) => bits(a)?.wrapping_sub(bits(b)?),
        _ => return None,
    };
    Some(result & u64::MAX >> (64 - width))
}

macro_rules! primitives {
    ($($method:ident $primitive:ident)*) => {$(
        fn $method(a: Self, b: Self) -> Self {
            Self::new(Operation::Binary(Primitive::$primitive, a.0, b.0))
        }
    )*};
}

impl Callable for Recorded<f64, true> {
    fn call(function: External, a: Self, b: Self) -> Self {
        Self::new(Operation::Call(function, a.0, b.0))
    }
}

impl<F: Float, const SCALAR: bool> Register for Recorded<F, SCALAR> {
    type Float = F;
    const SCALAR: bool = SCALAR;
    const INLINED: bool = !SCALAR;

    primitives! {
        add Add sub Sub div Div min Min max Max lt Lt le Le and And or Or xor Xor
        add_bits AddBits sub_bits SubBits
    }

    fn splat(x: F) -> Self {
        let x: f64 = x.into();
        Self::new(Operation::Constant(if F::BITS == 32 { (x as f32).to_bits().into() } else { x.to_bits() }))
    }

    fn mul(a: Self, b: Self) -> Self {
        let is_one = |x: Self, one: Self| {
            RECORDING.with_borrow(|recipe| recipe.operations[x.0] == recipe.operations[one.0])
        };
        if is_one(b, Self::splat(F::nearest(1.0))) {
            a
        } else {
            Self::new(Operation::Binary(Primitive::Mul, a.0, b.0))
        }
    }

    fn sqrt(a: Self) -> Self {
        Self::new(Operation::Sqrt(a.0))
    }

    fn fused(a: Self, b: Self, c: Self) -> Self {
        Self::new(Operation::MulAdd(a.0, b.0, c.0))
    }

    fn mul_add(a: Self, b: Self, c: Self) -> Self {
        let fuses = !SCALAR || SCRIPT.with_borrow(|script| script.fuses);
        if fuses { Self::fused(a, b, c) } else { Self::add(Self::mul(a, b), c) }
    }

    fn select(a: Self, b: Self, c: Self) -> Self {
        Self::new(Operation::Select(a.0, b.0, c.0))
    }

    fn any(a: Self) -> bool {
        a.guard(false)
    }

    fn all(a: Self) -> bool {
        a.guard(true)
    }

    fn shl(a: Self, count: i32) -> Self {
        Self::new(Operation::Shl(a.0, count as u8))
    }

    fn shr(a: Self, count: i32) -> Self {
        Self::new(Operation::Shr(a.0, count as u8))
    }
}
