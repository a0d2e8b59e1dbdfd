//! A scalar routine as data, with all its branches, so that a compiler can write it for another machine.
//!
//! The kernel runs on recording registers once for each way through it.

use crate::Isa;
use crate::kernels::Kernel;
use crate::recipe::{Operation, RECORDING, Recorded, SCRIPT, Script};
use crate::simd::{Float, Lanes};

/// The two parts of a function. The second result of each is that of its partner in [`PAIRS`](crate::PAIRS).
pub struct Procedure {
    /// What is tried first. There is none where `f32` is computed in `f64`.
    pub ordinary: Option<Block>,
    /// What [`End::Rare`] leads to, in `f64`.
    pub rare: Block,
}

/// What is left to do after some branches.
pub struct Block {
    /// Some of them are not needed. Those that a branch needs are the same, under the same numbers, in both its sides.
    pub operations: Vec<Operation>,
    /// What is done with them.
    pub end: End,
}

/// How a [`Block`] ends.
pub enum End {
    /// These operations give the results.
    Results([usize; 2]),
    /// The operands are not ordinary.
    Rare,
    /// The first side follows if this operation's condition holds, and else the second.
    Branch(usize, Box<[Block; 2]>),
}

type Operand<F> = Lanes<Recorded<F, true>>;
type Method<F> = fn(Operand<F>, Operand<F>) -> Option<[Operand<F>; 2]>;

pub(crate) fn record<K: Kernel>(single: bool, isa: Isa) -> Procedure {
    let fuses = isa != Isa::Portable;
    let ordinary = match single {
        true => K::SINGLE_LANES.then(|| explore::<f32>(K::ordinary, &[], fuses)),
        false => Some(explore::<f64>(K::ordinary, &[], fuses)),
    };
    // The routines compute the rare part with what every CPU of the architecture has.
    Procedure { ordinary, rare: explore::<f64>(|a, b| Some(K::rare(a, b)), &[], isa == Isa::Neon) }
}

fn explore<F: Float>(method: Method<F>, answers: &[bool], fuses: bool) -> Block {
    SCRIPT.set(Script { answers: answers.into(), fuses });
    let [a, b] = [0, 1].map(|number| Lanes(Recorded::new(Operation::Operand(number))));
    let (results, recorded) = (method(a, b), RECORDING.take());
    let end = match (recorded.guards.get(answers.len()), results) {
        (Some(guard), _) => {
            let side = |holds| explore(method, &[answers, &[holds]].concat(), fuses);
            End::Branch(guard.condition, Box::new([true, false].map(side)))
        }
        (None, Some(results)) => End::Results(results.map(|result| result.0.0)),
        (None, None) => End::Rare,
    };
    Block { operations: recorded.operations, end }
}
