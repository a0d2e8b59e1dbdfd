//! Loops and branches on pieces: each piece is a carry, an operand or a result of its own.

use std::sync::Arc;

use gradlift_trace::graph::{Cond, Elem, Graph, Id, Loop, Op, Type};

use super::Unroller;
use super::indexed::indexed_axes;
use super::pieces::{Cut, Pieces, kept_shape, piece_count};

impl Unroller<'_> {
    /// The pass over a body, already run on inputs cut as `operands` are. Those from `invariant` on never change, so
    /// the body sees which of their pieces are constants, such as the seeds of a Jacobian.
    fn enter<'b>(&mut self, body: &'b Graph, operands: &[Pieces], invariant: usize) -> Unroller<'b> {
        let allowance = self.budget.saturating_sub(self.builder.graph().len());
        let mut pass = Unroller::new(body, self.settings, allowance);
        (pass.limits, pass.sparse_allowance) = (self.limits, self.sparse_allowance);
        let mut inputs: Vec<Pieces> =
            body.inputs().iter().zip(operands).map(|(ty, x)| pass.declare(ty, x.cut)).collect();
        for (input, operand) in inputs.iter_mut().zip(operands).skip(invariant) {
            for (inner, &outer) in input.ids.iter_mut().zip(&operand.ids) {
                if self.builder.uniform(outer).is_some() {
                    *inner = pass.builder.add(
                        self.builder.node(outer).op.clone(),
                        &[],
                        self.builder.ty(outer).clone(),
                    );
                }
            }
        }
        pass.run(&inputs);
        // The whole program has one budget.
        self.budget = self.builder.graph().len() + pass.budget.saturating_sub(pass.builder.graph().len());
        self.sparse_allowance = pass.sparse_allowance;
        pass
    }

    /// The body that returns its outputs cut in these ways.
    fn leave(mut pass: Unroller<'_>, cuts: &[Cut]) -> Graph {
        let outputs = pass.graph.outputs().iter().zip(cuts);
        let outputs: Vec<Id> = outputs.flat_map(|(&id, &cut)| pass.cut(id, cut).ids).collect();
        pass.finish(&outputs)
    }

    /// The node for `op` on the pieces of `operands`, and its results, which have these types and cuts.
    fn results(&mut self, op: Op, operands: &[Pieces], results: Vec<(Type, Cut)>) -> Vec<Pieces> {
        let args: Vec<Id> = operands.iter().flat_map(|x| x.ids.iter().copied()).collect();
        let node = self.builder.intern(op, &args, Type::new(Elem::Bool, &[0]));
        self.checks.extend(self.builder.graph().can_fail(node).then_some(node));
        let mut numbers = 0..;
        let result = |(ty, cut): (Type, Cut)| {
            let piece = Type::new(ty.elem, &kept_shape(&ty.shape, cut));
            Pieces::build(&ty.shape, cut, |_| {
                let number = numbers.next().expect("numbers do not run out");
                self.builder.intern(Op::Get(number), &[node], piece.clone())
            })
        };
        results.into_iter().map(result).collect()
    }

    pub(super) fn repeat(&mut self, old: &Loop, args: &[Id]) -> Vec<Pieces> {
        let indexed = indexed_axes(&old.body, &[]);
        let operand = |(number, &id): (usize, &Id)| {
            let x = self.get(id);
            let cut = if (1..=old.carries).contains(&number) { self.natural(&x.shape) } else { x.cut };
            x.recut(&mut self.builder, cut & !indexed[number])
        };
        let operands: Vec<Pieces> = args.iter().enumerate().map(operand).collect();
        let pass = self.enter(&old.body, &operands, 1 + old.carries);
        let carries = &operands[1..=old.carries];
        // Many scalars are better side by side in one stack than each in its own.
        let row = |x: Pieces| {
            if x.ids.len() > self.limits.small_tensor && x.ids.len() == piece_count(&x.shape, !0) {
                0
            } else {
                x.cut
            }
        };
        let rows = old.body.outputs()[old.carries..].iter().map(|&id| row(pass.get(id)));
        let cuts: Vec<Cut> = carries.iter().map(|carry| carry.cut).chain(rows).collect();
        let body = Self::leave(pass, &cuts);

        let result = |(number, (&id, cut)): (usize, (&Id, Cut))| {
            let mut ty = old.body.ty(id).clone();
            if number < old.carries {
                return (ty, cut);
            }
            ty.shape.insert(0, old.capacity);
            (ty, cut << 1)
        };
        let results = old.body.outputs().iter().zip(cuts).enumerate().map(result);
        let results = results.chain([(Type::scalar(Elem::I64), 0)]).collect();
        let carries = carries.iter().map(|carry| carry.ids.len()).sum();
        let new = Loop { body, carries, capacity: old.capacity, guarded: old.guarded };
        self.results(Op::Loop(Arc::new(new)), &operands, results)
    }

    pub(super) fn branch(&mut self, old: &Cond, args: &[Id]) -> Vec<Pieces> {
        let indexed = indexed_axes(&old.then, &[])
            .into_iter()
            .zip(indexed_axes(&old.otherwise, &[]))
            .map(|(a, b)| a | b);
        let operand = |(&id, indexed): (&Id, Cut)| self.cut(id, self.get(id).cut & !indexed);
        let operands: Vec<Pieces> = args.iter().zip([0].into_iter().chain(indexed)).map(operand).collect();
        let sides = [&old.then, &old.otherwise].map(|side| self.enter(side, &operands[1..], 0));
        let outputs = old.then.outputs().iter().zip(old.otherwise.outputs());
        let result = |(&a, &b): (&Id, &Id)| {
            let ty = old.then.ty(a).clone();
            let small = if self.is_small(&ty.shape) { self.natural(&ty.shape) } else { 0 };
            (ty, sides[0].get(a).cut & sides[1].get(b).cut | small)
        };
        let results: Vec<(Type, Cut)> = outputs.map(result).collect();
        let cuts: Vec<Cut> = results.iter().map(|(_, cut)| *cut).collect();
        let [then, otherwise] = sides.map(|side| Self::leave(side, &cuts));
        self.results(Op::Cond(Arc::new(Cond { then, otherwise })), &operands, results)
    }
}
