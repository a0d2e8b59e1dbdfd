//! What is known of one element before any run, and what arithmetic makes of that.

use smallvec::SmallVec;

use super::sets::{Set, Sets};
use crate::graph::{Binary, Elem, Op, Range, Scalar, Unary};

/// What holds of an element in every run.
#[derive(Clone)]
pub(super) enum Fact {
    /// It has these bits.
    Known(u64),
    /// It is an integer among these.
    Among(Stride),
    /// It is zero, unless an infinity or a NaN went into it. So it decides no condition and no index.
    Zero,
    /// It is any value that no tangent bears on.
    Unknown,
    /// It is linear in these elements of the tangents.
    Linear(Set),
}

/// `first + k * step` for each `k` below `count`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stride {
    pub first: u32,
    pub count: u32,
    pub step: u32,
}

impl Stride {
    /// The numbers from `first` to `last`, if they fit.
    fn new(first: i128, last: i128, step: i128) -> Option<Stride> {
        u32::try_from(last).ok()?;
        let count = u32::try_from((last - first) / step.max(1) + 1).ok().filter(|&count| count > 0)?;
        Some(Stride { first: first.try_into().ok()?, count, step: step.max(1).try_into().ok()? })
    }

    pub fn last(self) -> usize {
        self.first as usize + (self.count as usize - 1) * self.step as usize
    }
}

impl Fact {
    /// An integer in this range.
    pub fn within(Range(first, last): Range) -> Fact {
        Stride::new(first, last, 1).map_or(Fact::Unknown, Fact::Among)
    }

    /// Whether it is a float that adds nothing to a sum, and leaves nothing of a product.
    pub fn vanishes(&self, elem: Elem) -> bool {
        match *self {
            Fact::Known(bits) => elem.is_float() && Scalar::from_bits(elem, bits).to_f64() == 0.0,
            Fact::Zero => true,
            Fact::Among(_) | Fact::Unknown | Fact::Linear(_) => false,
        }
    }

    pub fn is_linear(&self) -> bool {
        matches!(self, Fact::Linear(_))
    }

    /// Whether the two are plainly equal.
    pub fn is(&self, other: &Fact) -> bool {
        match (self, other) {
            (Fact::Known(ours), Fact::Known(theirs)) => ours == theirs,
            (Fact::Among(ours), Fact::Among(theirs)) => ours == theirs,
            (Fact::Zero, Fact::Zero) | (Fact::Unknown, Fact::Unknown) => true,
            (Fact::Linear(ours), Fact::Linear(theirs)) => ours.is(theirs),
            _ => false,
        }
    }

    /// The least and the greatest value of an integer, and a divisor of the distances between its values.
    fn bounds(&self) -> Option<[i128; 3]> {
        match *self {
            Fact::Known(bits) => Some([(bits as i64).into(), (bits as i64).into(), 0]),
            Fact::Among(stride) => Some([stride.first.into(), stride.last() as i128, stride.step.into()]),
            _ => None,
        }
    }
}

/// Any linear combination of the terms, or any choice among them.
pub(super) struct Mixture {
    elem: Elem,
    parts: SmallVec<[Set; 2]>,
    vanishes: bool,
}

impl Mixture {
    pub fn new(elem: Elem) -> Mixture {
        Mixture { elem, parts: SmallVec::new(), vanishes: elem.is_float() }
    }

    pub fn add(&mut self, term: &Fact) {
        let Fact::Linear(set) = term else { return self.vanishes &= term.vanishes(self.elem) };
        match self.parts.last_mut().and_then(|last| Some((last.merged(set)?, last))) {
            Some((merged, last)) => *last = merged,
            None => self.parts.push(set.clone()),
        }
    }

    pub fn finish(self, sets: &mut Sets) -> Fact {
        match self.parts[..] {
            [] if self.vanishes => Fact::Zero,
            [] => Fact::Unknown,
            _ => Fact::Linear(sets.union(&self.parts)),
        }
    }
}

impl Sets {
    /// See [`Mixture`].
    pub fn mix<'a>(&mut self, elem: Elem, terms: impl IntoIterator<Item = &'a Fact>) -> Fact {
        let mut mixture = Mixture::new(elem);
        terms.into_iter().for_each(|term| mixture.add(term));
        mixture.finish(self)
    }

    /// What holds of one of the two, whichever it is.
    pub fn either(&mut self, elem: Elem, a: &Fact, b: &Fact) -> Fact {
        if a.is(b) { a.clone() } else { self.mix(elem, [a, b]) }
    }

    /// Whether the two say the same.
    pub fn agree(&mut self, a: &Fact, b: &Fact) -> bool {
        match (a, b) {
            (Fact::Linear(a), Fact::Linear(b)) if !a.is(b) => {
                let both = self.members(&[a.clone(), b.clone()]).len();
                both == self.count(a) && both == self.count(b)
            }
            _ => a.is(b),
        }
    }

    /// One step of a reduction by `op`. A back end may add floats in any order, so their sum is known only where
    /// that cannot matter.
    pub fn fold(&mut self, op: Binary, elem: Elem, total: &Fact, term: &Fact) -> Fact {
        let digits = if elem == Elem::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        let exact = 0.0..(1u64 << (digits - 1)) as f64;
        let rounds = |fact: &Fact| {
            let &Fact::Known(bits) = fact else { return false };
            let value = Scalar::from_bits(elem, bits).to_f64();
            value.fract() != 0.0 || !exact.contains(&value)
        };
        if op == Binary::Add && elem.is_float() && (rounds(total) || rounds(term)) {
            return self.mix(elem, [total, term]);
        }
        self.apply(&Op::Binary(op), [elem; 2], &[total, term])
    }

    /// One element of an elementwise op, whose last operand and result have the types `[from, to]`.
    pub fn apply(&mut self, op: &Op, [from, to]: [Elem; 2], args: &[&Fact]) -> Fact {
        let (first, last) = (args[0], args[args.len() - 1]);
        match (op, first, last) {
            (Op::Select, &Fact::Known(holds), _) => if holds != 0 { args[1] } else { last }.clone(),
            (Op::Select, ..) => self.either(to, args[1], last),
            (_, &Fact::Known(a), &Fact::Known(b)) => {
                let operands = [Scalar::from_bits(from, a), Scalar::from_bits(from, b)];
                // A run that fails has no derivative to be wrong about.
                op.eval(&operands[..args.len()], to).map_or(Fact::Unknown, |value| Fact::Known(value.bits()))
            }
            (Op::Binary(op @ (Binary::And | Binary::Or)), &Fact::Known(bits), _)
            | (Op::Binary(op @ (Binary::And | Binary::Or)), _, &Fact::Known(bits))
                if to == Elem::Bool && (bits != 0) == (*op == Binary::Or) =>
            {
                Fact::Known(bits)
            }
            (&Op::Index { len }, &Fact::Among(stride), _) if stride.last() < len => first.clone(),
            (&Op::Binary(op), ..) if to == Elem::I64 => {
                strided(op, first, last).map_or(Fact::Unknown, Fact::Among)
            }
            _ if !to.is_float() => Fact::Unknown,
            (Op::Binary(Binary::Mul), ..) if first.vanishes(from) || last.vanishes(from) => Fact::Zero,
            (Op::Binary(Binary::Div) | Op::Unary(Unary::Neg) | Op::Cast, ..) if first.vanishes(from) => {
                Fact::Zero
            }
            (Op::Binary(Binary::Add | Binary::Sub), ..) => self.mix(to, [first, last]),
            (_, Fact::Linear(_), Fact::Linear(_)) => self.either(to, first, last),
            (_, linear @ Fact::Linear(_), _) | (_, _, linear @ Fact::Linear(_)) => linear.clone(),
            _ => Fact::Unknown,
        }
    }
}

/// The arithmetic that merges indices into one. It keeps each row of a `vmap` to its own part of an axis.
fn strided(op: Binary, a: &Fact, b: &Fact) -> Option<Stride> {
    match (op, a.bounds()?, b.bounds()?) {
        (Binary::Add, [a, b, ours], [c, d, theirs]) => {
            Stride::new(a + c, b + d, common_divisor(ours, theirs))
        }
        (Binary::Sub, [a, b, ours], [c, d, theirs]) => {
            Stride::new(a - d, b - c, common_divisor(ours, theirs))
        }
        (Binary::Mul, [first, last, step], [factor @ (0..), _, 0])
        | (Binary::Mul, [factor @ (0..), _, 0], [first, last, step]) => {
            Stride::new(first * factor, last * factor, step * factor)
        }
        _ => None,
    }
}

fn common_divisor(mut a: i128, mut b: i128) -> i128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
