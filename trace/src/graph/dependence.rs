//! What depends on what, through loops and branches, and what can fail.

use std::sync::{Mutex, PoisonError};

use hashbrown::HashMap;

use super::{Binary, Elem, Graph, Id, Loop, Op, Rule, Type, Visited, deeper};

/// The ways in which one value can bear on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Influence {
    /// In any way, the choice of a branch and the length of a loop included.
    Value,
    /// Through floats, where no [`Op::StopGradient`] is in the way.
    Derivative,
}

/// Marks to follow through a graph: from its inputs, or from its outputs.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Question {
    Forward(Vec<bool>, Influence),
    Backward(Vec<bool>, Influence),
}

/// The answers that a body has given. Each loop asks its body until the answer settles, so without them the time
/// would double with each level of nesting.
#[derive(Debug, Default)]
pub(super) struct Answers(Mutex<HashMap<Question, Vec<bool>>>);

impl Answers {
    fn get_or(&self, question: Question, work_out: impl FnOnce() -> Vec<bool>) -> Vec<bool> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(question).or_insert_with(work_out).clone()
    }
}

/// A copy of a graph may be changed, so it starts with none.
impl Clone for Answers {
    fn clone(&self) -> Answers {
        Answers::default()
    }
}

impl Graph {
    /// Whether this node itself, leaving aside its bodies, may stop a run with a fault.
    pub fn fails_here(&self, id: Id) -> bool {
        let node = self.node(id);
        match &node.op {
            Op::Index { .. } => true,
            Op::Binary(Binary::Div) if self.ty(id).elem == Elem::I64 => {
                !matches!(self.node(node.args[1]).op, Op::Const(divisor) if divisor.bits() != 0)
            }
            Op::Loop(looped) => looped.guarded,
            _ => false,
        }
    }

    /// Whether this node or one in its bodies may stop a run with a fault.
    pub fn can_fail(&self, id: Id) -> bool {
        self.fails_here(id) || self.node(id).op.bodies().any(|body| body.ids().any(|id| body.can_fail(id)))
    }

    /// For each output, whether one of the `marked` inputs bears on it.
    pub(crate) fn reached(&self, marked: &[bool], influence: Influence) -> Vec<bool> {
        self.answers.get_or(Question::Forward(marked.to_vec(), influence), || self.spread(marked, influence))
    }

    /// For each input, whether the `wanted` outputs need it.
    fn inputs_needed(&self, wanted: &[bool], influence: Influence) -> Vec<bool> {
        self.answers
            .get_or(Question::Backward(wanted.to_vec(), influence), || self.demand(wanted, influence).inputs)
    }

    fn spread(&self, marked: &[bool], influence: Influence) -> Vec<bool> {
        let passes = |ty: &Type| influence == Influence::Value || ty.elem.is_float();
        let inputs: Vec<bool> =
            marked.iter().zip(&self.inputs).map(|(&mark, ty)| mark && passes(ty)).collect();
        self.walk(&inputs, |id, args| {
            let (op, any) = (&self.node(id).op, args.contains(&true));
            if op.has_body() {
                let marks = if any { op.reached(args, influence) } else { vec![false; op.results()] };
                let result = |(k, mark)| mark && passes(&op.result(k));
                return Visited::Results(marks.into_iter().enumerate().map(result).collect());
            }
            let mark = match op {
                Op::StopGradient => any && influence == Influence::Value,
                Op::Barrier => args[0],
                _ => any,
            };
            Visited::Value(mark && passes(self.ty(id)))
        })
    }

    /// What the `wanted` outputs need.
    pub(crate) fn demand(&self, wanted: &[bool], influence: Influence) -> Demand {
        let mut demand = Demand {
            nodes: vec![false; self.len()],
            inputs: vec![false; self.inputs.len()],
            results: HashMap::new(),
        };
        for (id, _) in self.outputs.iter().zip(wanted).filter(|(_, wanted)| **wanted) {
            demand.nodes[id.index()] = true;
        }
        for id in self.ids().rev() {
            let node = self.node(id);
            let blocked = influence == Influence::Derivative
                && !node.op.has_body()
                && (node.op == Op::StopGradient || !self.ty(id).elem.is_float());
            if !demand.nodes[id.index()] || blocked {
                continue;
            }
            match &node.op {
                Op::Input(number) => demand.inputs[*number as usize] = true,
                Op::Get(k) => {
                    let source = node.args[0];
                    let count = self.node(source).op.results();
                    demand.results.entry(source).or_insert_with(|| vec![false; count])[*k as usize] = true;
                    demand.nodes[source.index()] = true;
                }
                op if op.has_body() => {
                    let operands = deeper(|| op.demand(&demand.results[&id], influence));
                    for (arg, needed) in node.args.iter().zip(operands) {
                        demand.nodes[arg.index()] |= needed;
                    }
                }
                _ => node.args.iter().for_each(|arg| demand.nodes[arg.index()] = true),
            }
        }
        demand
    }
}

/// The parts of a graph that some of its outputs need.
pub(crate) struct Demand {
    /// For each node, whether it is needed.
    pub nodes: Vec<bool>,
    /// For each input, whether it is needed.
    pub inputs: Vec<bool>,
    /// For each needed node that has several results, which of them are read.
    pub results: HashMap<Id, Vec<bool>>,
}

impl Op {
    /// For each result of an op with a body, whether one of the `marked` operands bears on it.
    fn reached(&self, marked: &[bool], influence: Influence) -> Vec<bool> {
        let all = || vec![true; self.results()];
        match self {
            Op::Cond(_) if marked[0] => all(),
            Op::Cond(cond) => either(
                cond.then.reached(&marked[1..], influence),
                &cond.otherwise.reached(&marked[1..], influence),
            ),
            Op::Loop(looped) => {
                let (inputs, mut outputs) = looped.reached(marked, influence);
                if marked[0] || (looped.guarded && inputs[1]) {
                    return all();
                }
                outputs[..looped.carries].copy_from_slice(&inputs[1..=looped.carries]);
                outputs.push(false);
                outputs
            }
            Op::Call(call) if call.rule == Rule::Checkpoint => call.body.reached(marked, influence),
            _ => all(),
        }
    }

    /// For each operand of an op with a body, whether the `wanted` results need it.
    fn demand(&self, wanted: &[bool], influence: Influence) -> Vec<bool> {
        match self {
            Op::Cond(cond) => {
                let (then, otherwise) = (
                    cond.then.inputs_needed(wanted, influence),
                    cond.otherwise.inputs_needed(wanted, influence),
                );
                [vec![true], either(then, &otherwise)].concat()
            }
            Op::Loop(looped) => {
                let (outputs, mut inputs) = looped.demand(wanted, influence);
                inputs[0] = true;
                inputs[1..=looped.carries].copy_from_slice(&outputs[..looped.carries]);
                inputs
            }
            Op::Call(call) if influence == Influence::Value || call.rule == Rule::Checkpoint => {
                call.body.inputs_needed(wanted, influence)
            }
            Op::Call(call) => vec![true; call.body.inputs.len()],
            _ => unreachable!("{self:?} has no body"),
        }
    }
}

impl Loop {
    /// The inputs and the outputs of the body that the `marked` operands bear on at some step.
    pub(crate) fn reached(&self, marked: &[bool], influence: Influence) -> (Vec<bool>, Vec<bool>) {
        let mut inputs = marked.to_vec();
        inputs[0] = false;
        loop {
            let outputs = self.body.reached(&inputs, influence);
            if !grow(&mut inputs[1..=self.carries], &outputs) {
                return (inputs, outputs);
            }
        }
    }

    /// For each carry, whether the `wanted` results need its first value, if the loop takes so many `steps`.
    pub(crate) fn firsts_needed(&self, wanted: &[bool], steps: u64, influence: Influence) -> Vec<bool> {
        /// Carries that only change places never settle.
        const MOST_FOLLOWED: u64 = 16;
        let mut outputs = wanted[..self.body.outputs.len()].to_vec();
        for step in 0..steps {
            let needed = &self.body.inputs_needed(&outputs, influence)[1..=self.carries];
            if *needed == outputs[..self.carries] {
                break;
            } else if step == MOST_FOLLOWED {
                return vec![true; self.carries];
            }
            outputs[..self.carries].copy_from_slice(needed);
        }
        outputs.truncate(self.carries);
        outputs
    }

    /// The outputs and the inputs of the body that the `wanted` results need at some step.
    pub(crate) fn demand(&self, wanted: &[bool], influence: Influence) -> (Vec<bool>, Vec<bool>) {
        let mut outputs = wanted[..self.body.outputs.len()].to_vec();
        if self.guarded {
            outputs[0] = true;
        }
        loop {
            let inputs = self.body.inputs_needed(&outputs, influence);
            if !grow(&mut outputs[..self.carries], &inputs[1..]) {
                return (outputs, inputs);
            }
        }
    }
}

fn either(mut marks: Vec<bool>, more: &[bool]) -> Vec<bool> {
    grow(&mut marks, more);
    marks
}

/// Adds `more` to `marks`, and tells whether any was new.
fn grow(marks: &mut [bool], more: &[bool]) -> bool {
    marks
        .iter_mut()
        .zip(more)
        .fold(false, |grew, (mark, &more)| (more && !std::mem::replace(mark, true)) | grew)
}
