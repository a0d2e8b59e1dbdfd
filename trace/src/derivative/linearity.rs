//! Tells from its form whether a custom rule is linear.

use crate::graph::{Binary, Graph, Loop, Op, Reduction, Unary, Visited};

/// How a value depends on the tangents.
#[derive(Clone, Copy, PartialEq)]
enum Degree {
    /// It is zero.
    Zero,
    /// It does not depend on them.
    Known,
    Linear,
    Other,
}

impl Degree {
    /// The degree of a sum, or of a choice between the two.
    fn plus(self, other: Degree) -> Degree {
        match (self, other) {
            (Degree::Zero, degree) | (degree, Degree::Zero) => degree,
            _ if self == other => self,
            _ => Degree::Other,
        }
    }

    fn times(self, other: Degree) -> Degree {
        match (self, other) {
            (Degree::Zero, _) | (_, Degree::Zero) => Degree::Zero,
            (Degree::Known, degree) | (degree, Degree::Known) => degree,
            _ => Degree::Other,
        }
    }

    /// The degree of an arbitrary function of the value.
    fn bent(self) -> Degree {
        if matches!(self, Degree::Zero | Degree::Known) { Degree::Known } else { Degree::Other }
    }
}

/// Whether the float outputs of `rule` are linear in its float inputs after the first `known`.
pub(super) fn is_linear(rule: &Graph, known: usize) -> bool {
    let inputs = rule.inputs().iter().enumerate();
    let inputs: Vec<_> = inputs
        .map(|(k, ty)| if k >= known && ty.elem.is_float() { Degree::Linear } else { Degree::Known })
        .collect();
    let fine = |degree| matches!(degree, Degree::Zero | Degree::Linear);
    degrees(rule, &inputs)
        .into_iter()
        .zip(rule.output_types())
        .all(|(degree, ty)| fine(degree) || !ty.elem.is_float())
}

fn degrees(graph: &Graph, inputs: &[Degree]) -> Vec<Degree> {
    graph.walk(inputs, |id, args| match &graph.node(id).op {
        op if op.has_body() => Visited::Results(of_results(op, args)),
        op => Visited::Value(of_value(op, args, graph.ty(id).elem.is_float())),
    })
}

fn of_value(op: &Op, args: &[Degree], float: bool) -> Degree {
    match op {
        Op::Zero => Degree::Zero,
        Op::Const(value) if value.to_f64() == 0.0 => Degree::Zero,
        Op::Barrier => args[0],
        _ if !float => args.iter().fold(Degree::Known, |all, arg| all.plus(arg.bent())),
        Op::Unary(Unary::Neg) | Op::Cast | Op::Reduce(Reduction::Sum, _) | Op::CumSum(_) => args[0],
        Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) | Op::Settle => args[0],
        Op::Binary(Binary::Add | Binary::Sub) | Op::Concat(_) | Op::Update(..) => {
            args.iter().copied().fold(Degree::Zero, Degree::plus)
        }
        Op::Binary(Binary::Mul) | Op::MatMul => args[0].times(args[1]),
        Op::Binary(Binary::Div) | Op::Gather(_) => args[0].times(args[1].bent()),
        Op::Linalg(kind) => {
            let factors =
                args.iter().enumerate().map(|(k, &arg)| if kind.is_linear_in(k) { arg } else { arg.bent() });
            factors.fold(Degree::Known, Degree::times)
        }
        Op::Select => args[1].plus(args[2]).times(args[0].bent()),
        Op::Scatter(..) => args[0].plus(args[2]).times(args[1].bent()),
        _ => args.iter().fold(Degree::Known, |all, arg| all.plus(arg.bent())),
    }
}

fn of_results(op: &Op, args: &[Degree]) -> Vec<Degree> {
    match op {
        Op::Cond(cond) => {
            let sides = degrees(&cond.then, &args[1..]).into_iter().zip(degrees(&cond.otherwise, &args[1..]));
            sides.map(|(ours, theirs)| ours.plus(theirs).times(args[0].bent())).collect()
        }
        Op::Loop(looped) => of_loop(looped, args),
        Op::Call(call) => degrees(&call.body, args),
        _ => unreachable!("{op:?} has no body"),
    }
}

fn of_loop(looped: &Loop, args: &[Degree]) -> Vec<Degree> {
    let mut inputs = args.to_vec();
    inputs[0] = Degree::Known;
    loop {
        let mut outputs = degrees(&looped.body, &inputs);
        let carries = &mut inputs[1..=looped.carries];
        outputs.iter_mut().zip(&*carries).for_each(|(next, carry)| *next = next.plus(*carry));
        if outputs.starts_with(carries) {
            let steps = if looped.guarded { args[0].bent().plus(carries[0].bent()) } else { args[0].bent() };
            return outputs.into_iter().map(|degree| degree.times(steps)).chain([steps]).collect();
        }
        carries.copy_from_slice(&outputs[..looped.carries]);
    }
}
