//! Loops and branches as single values, with the arrays that they update in place.

use std::sync::Arc;

use gradlift_trace::graph::{Cond, Elem, Graph, Id, Loop, Op, Type};

use super::Lowering;
use super::flow::{Control, Form, Kind, View};
use super::layout::{FEWEST_STEPS, wants};
use crate::loops::Strides;

/// Whether values of this type pass through loops and branches in memory, not in a register or not at all.
fn is_array(ty: &Type) -> bool {
    !ty.shape.is_empty() && ty.count() > 0
}

/// The input that `id` is, after updates in place.
fn updated_input(graph: &Graph, mut id: Id) -> Option<usize> {
    loop {
        let node = graph.node(id);
        id = match node.op {
            Op::Input(number) => return Some(number as usize),
            Op::Update(..) | Op::Scatter(..) | Op::Reshape | Op::Settle => node.args[0],
            Op::Get(number) => {
                let (control, number) = (graph.node(node.args[0]), number as usize);
                match &control.op {
                    Op::Loop(body) if number < body.carries => control.args[1 + number],
                    Op::Cond(sides) => control.args[1 + updated_operand(sides, number)?],
                    _ => return None,
                }
            }
            _ => return None,
        };
    }
}

/// The operand that a side of the branch gives back, perhaps updated, as this result.
fn updated_operand(cond: &Cond, result: usize) -> Option<usize> {
    [&cond.then, &cond.otherwise].into_iter().find_map(|side| {
        let id = side.outputs()[result];
        updated_input(side, id).filter(|&input| side.inputs()[input] == *side.ty(id))
    })
}

impl Lowering<'_> {
    pub(super) fn repeat(&mut self, body: &Arc<Loop>, id: Id) -> View {
        let args = &self.graph.node(id).args;
        let reuses =
            (1..=body.carries).map(|operand| is_array(self.graph.ty(args[operand])).then_some(operand));
        self.control(Form::Loop(body.clone()), id, reuses.collect())
    }

    pub(super) fn branch(&mut self, sides: &Arc<Cond>, id: Id) -> View {
        let args = &self.graph.node(id).args;
        let mut taken = vec![false; args.len()];
        let reuse = |result| {
            let operand = 1 + updated_operand(sides, result)?;
            let free =
                is_array(self.graph.ty(args[operand])) && !std::mem::replace(&mut taken[operand], true);
            free.then_some(operand)
        };
        let reuses = (0..sides.then.outputs().len()).map(reuse).collect();
        self.control(Form::Cond(sides.clone()), id, reuses)
    }

    fn control(&mut self, form: Form, id: Id, reuses: Vec<Option<usize>>) -> View {
        let graph = self.graph;
        let (args, site) = (&graph.node(id).args[..], graph.node(id).site);
        let mut operands: Vec<_> = args.iter().map(|&arg| (self.view(arg), self.range(arg))).collect();
        for ((view, _), &arg) in operands.iter_mut().zip(args) {
            if graph.ty(arg).shape.is_empty() {
                *view = View::new(self.operand(view, &[]), Strides::new());
            }
        }
        if let Form::Loop(looped) = &form
            && looped.capacity >= FEWEST_STEPS
            && args[1 + looped.carries..].iter().any(|&arg| graph.ty(arg).shape.len() > 1)
        {
            for (operand, want) in wants(&looped.body).into_iter().enumerate().skip(1 + looped.carries) {
                operands[operand].0 =
                    self.laid_out(operands[operand].0.clone(), graph.ty(args[operand]), want);
            }
        }
        for &operand in reuses.iter().flatten() {
            operands[operand].0 = self.claim(self.view(args[operand]), graph.ty(args[operand]));
        }
        let control = Box::new(Control { form, site, operands, reuses });
        let val = self.flow.push(Kind::Control(control), Elem::Bool, &[]);
        self.effects.extend(graph.can_fail(id).then_some(val));
        View::new(val, Strides::new())
    }
}
