//! Writes loops and branches, and schedules their bodies.

use gradlift_trace::graph::{self, Binary, Cond, Elem, Range, Scalar};
use hashbrown::HashMap;

use super::{Writer, schedule_region};
use crate::loops::{Atom, Branch, Calc, Carry, Home, Loop, Reg, Step};
use crate::lower::flow::{Control, Form, Kind, Source, Val};
use crate::lower::{Binding, Dest};

/// The results of a loop or branch that something reads, by number.
type Wanted = HashMap<usize, Val>;

impl Writer<'_> {
    pub(super) fn control(&mut self, val: Val, control: &Control) {
        let result = |&(user, _): &(Val, bool)| match self.flow[user].kind {
            Kind::Result(_, number) => Some((number, user)),
            _ => None,
        };
        let wanted: Wanted = self.usage.users(val).iter().filter_map(result).collect();
        let bind = |(view, range): &(_, Range)| {
            let at = self.affine(view);
            Binding { source: self.source(view.source), at, owned: false, range: *range }
        };
        let mut inputs: Vec<Binding> = control.operands.iter().map(bind).collect();
        for &operand in control.reuses.iter().flatten() {
            inputs[operand] = Binding { owned: true, range: Range::ANY, ..inputs[operand].clone() };
        }
        let head = self.atom(control.operands[0].0.source);
        let step = match &control.form {
            Form::Loop(body) => Step::Loop(Box::new(self.repeat(body, control, head, inputs, &wanted))),
            Form::Cond(sides) => Step::Branch(Box::new(self.branch(sides, control, head, &inputs, &wanted))),
        };
        self.push(step);
    }

    fn result(&mut self, wanted: &Wanted, number: usize, source: Source) {
        wanted.get(&number).into_iter().for_each(|&val| self.locate(val, source));
    }

    fn result_register(&mut self, wanted: &Wanted, number: usize, elem: Elem) -> Reg {
        let reg = self.program.new_reg(elem);
        self.result(wanted, number, Source::Scalar(Atom::Reg(reg)));
        reg
    }

    /// The destination of a result that takes over an operand's memory.
    fn reuse(&mut self, wanted: &Wanted, number: usize, operand: &Binding) -> Dest {
        self.result(wanted, number, operand.source);
        match operand.source {
            Source::Memory(buf) => Dest::Reused(buf),
            other => unreachable!("{other:?} was not claimed"),
        }
    }

    fn repeat(
        &mut self,
        from: &graph::Loop,
        control: &Control,
        trips: Atom,
        mut inputs: Vec<Binding>,
        wanted: &Wanted,
    ) -> Loop {
        let step = self.program.new_reg(Elem::I64);
        let most = from.capacity.min(inputs[0].range.1.max(0) as usize);
        inputs[0] = Binding::scalar(Atom::Reg(step), Range::below(most));
        let (mut carries, mut dests, mut body) = (Vec::new(), Vec::new(), Vec::new());
        let mut shifts = HashMap::new();
        for (number, &id) in from.body.outputs().iter().enumerate() {
            let ty = from.body.ty(id);
            dests.push(if number >= from.carries {
                let Some(&stack) = wanted.get(&number) else {
                    dests.push(Dest::Unused);
                    continue;
                };
                let shift =
                    *shifts.entry(ty.count()).or_insert_with(|| self.row_offset(step, ty.count(), &mut body));
                let home = Home::Within { parent: self.allocate(stack).buf, shift: Some(shift) };
                Dest::Fresh(self.program.new_buffer(ty.elem, ty.count(), home))
            } else if let Some(operand) = control.reuses[number] {
                self.reuse(wanted, number, &inputs[operand])
            } else if ty.shape.is_empty() {
                let initial = self.atom(control.operands[1 + number].0.source);
                let (inside, after) =
                    (self.program.new_reg(ty.elem), self.result_register(wanted, number, ty.elem));
                inputs[1 + number] = Binding::scalar(Atom::Reg(inside), Range::ANY);
                carries.push(Carry { initial, inside, next: initial, after });
                Dest::Register
            } else {
                Dest::Unused
            });
        }
        let taken = self.result_register(wanted, dests.len(), Elem::I64);
        let first_buffer = self.program.buffers.len() as u32;
        let (steps, nexts) = schedule_region(self.program, &from.body, &inputs, &dests);
        let own_buffers = (from.carries == 0).then_some(first_buffer..self.program.buffers.len() as u32);
        body.extend(steps);
        carries.iter_mut().zip(nexts).for_each(|(carry, next)| carry.next = next);
        Loop {
            trips,
            capacity: from.capacity,
            guard: from.guarded.then_some(control.site),
            step,
            taken,
            carries,
            own_buffers,
            chunk: None,
            body,
        }
    }

    /// The offset of the current step's row in a stack whose rows have `len` elements.
    fn row_offset(&mut self, step: Reg, len: usize, body: &mut Vec<Step>) -> Reg {
        if len == 1 {
            return step;
        }
        let reg = self.program.new_reg(Elem::I64);
        let args = [Atom::Reg(step), Atom::Const(Scalar::I64(len as i64))].into();
        body.push(Step::Let { reg, calc: Calc::Binary(Binary::Mul), args });
        reg
    }

    fn branch(
        &mut self,
        from: &Cond,
        control: &Control,
        condition: Atom,
        inputs: &[Binding],
        wanted: &Wanted,
    ) -> Branch {
        let mut results = Vec::new();
        let dest = |(number, &id): (usize, &graph::Id)| match (wanted.get(&number), control.reuses[number]) {
            (None, _) => Dest::Unused,
            (Some(_), Some(operand)) => self.reuse(wanted, number, &inputs[operand]),
            (Some(&val), None) if !self.flow.is_scalar(val) => Dest::Fresh(self.allocate(val).buf),
            (Some(_), None) => {
                results.push(self.result_register(wanted, number, from.then.ty(id).elem));
                Dest::Register
            }
        };
        let dests: Vec<Dest> = from.then.outputs().iter().enumerate().map(dest).collect();
        let sides = [&from.then, &from.otherwise]
            .map(|side| schedule_region(self.program, side, &inputs[1..], &dests));
        Branch { condition, sides, results }
    }
}
