//! The rare ways out of vector code: faults, cancellation, and lanes that need a routine.

use std::mem::offset_of;

use gradlift_trace::graph::{Elem, Site};
use smallvec::SmallVec;

use super::{Computer, Lanes};
use crate::frame::{Cause, Frame, Link};
use crate::vector::{Address, Argument, Inst, Op, Stmt, Type, Value};

impl Computer<'_> {
    /// A word with a bit for each of the first `active` lanes in which a condition is as `wanted`.
    fn holding(&mut self, condition: Value, wanted: bool, active: usize) -> Value {
        let (mut signs, lanes) =
            (self.b.op(Op::Signs, &[condition]), self.b.lanes(self.b.ty(condition).width()));
        if !wanted {
            signs = self.b.with_constant(Op::IntMul, signs, u64::MAX);
            signs = self.b.with_constant(Op::IntAdd, signs, (1 << lanes) - 1);
        }
        if active == lanes { signs } else { self.b.with_constant(Op::And, signs, (1 << active) - 1) }
    }

    /// A word that is not zero if the condition is as `wanted` at some point.
    pub(super) fn holds_anywhere(&mut self, condition: &Lanes, wanted: bool) -> Value {
        let lanes = self.b.lanes(self.b.ty(condition[0]).width());
        let (whole, rest) = condition.split_at(self.points / lanes);
        let merged =
            whole.iter().copied().reduce(|a, b| self.b.op(if wanted { Op::Or } else { Op::And }, &[a, b]));
        let parts = merged
            .map(|merged| (merged, lanes))
            .into_iter()
            .chain(rest.iter().map(|&rest| (rest, self.points % lanes)));
        let parts: SmallVec<[_; 2]> = parts.collect();
        parts.into_iter().fold(self.b.word(0), |any, (condition, active)| {
            let holding = self.holding(condition, wanted, active);
            self.b.add(any, holding)
        })
    }

    /// `fast`, unless the word is not zero. Then `slow` gives the value at all points.
    pub(super) fn unless(
        &mut self,
        fast: &Lanes,
        any: Value,
        slow: impl FnOnce(&mut Self) -> Lanes,
    ) -> Lanes {
        let variables = self.map(fast, |c, fast| c.b.variable(c.b.level(), fast));
        self.b.open_if();
        for (&variable, value) in variables.iter().zip(slow(self)) {
            self.b.assign(variable, Inst::new(Op::Copy, &[value]));
        }
        self.b.close_if(any, false, 0);
        self.map(&variables, |c, variable| c.b.read(variable))
    }

    fn link(&mut self, link: Link) -> Value {
        self.b.argument(Argument::Link(link), Type::Word)
    }

    /// The result of an array routine on the points of one or two operands.
    pub(super) fn by_routine(&mut self, routine: Link, args: &[&Lanes]) -> Lanes {
        let (bytes, registers) = (self.b.vector_bytes(), args[0].len());
        let buffer = self.b.buffer(args.len() * registers * bytes);
        for (number, &register) in args.iter().copied().flatten().enumerate() {
            self.b.store(register, Address::new(buffer, number * bytes), bytes, 0);
        }
        let second = self.b.word(((args.len() - 1) * registers * bytes) as i64);
        let (points, second) = (self.b.word(self.points as i64), self.b.add(buffer, second));
        let call = vec![self.link(Link::InPlace), self.link(routine), points, buffer, second];
        self.b.push(Stmt::Call(call));
        let load = |number| Inst {
            address: Some(Address::new(buffer, number * bytes)),
            ..Inst::new(Op::Load(bytes as u8), &[])
        };
        (0..registers).map(|number| self.b.pinned(load(number), self.b.ty(args[0][0]))).collect()
    }

    /// Reports the first of the 64-bit `values` whose bit is set in `lanes`.
    fn report(&mut self, values: Value, lanes: Value, (cause, site): (Cause, Site), bound: usize) {
        let (bytes, frame) = (self.b.vector_bytes(), self.b.argument(Argument::Frame, Type::Word));
        let buffer = self.b.buffer(bytes);
        self.b.store(values, Address::new(buffer, 0), bytes, 0);
        let [cause, site, bound] = [cause as i64, site.0.into(), bound as i64].map(|word| self.b.word(word));
        let call = vec![self.link(Link::Report), frame, cause, site, buffer, lanes, bound];
        self.b.push(Stmt::Call(call));
    }

    /// Stops with a fault at the first point where a condition holds. `values` are what is wrong there.
    pub(super) fn fail_if(&mut self, failed: &Lanes, values: &Lanes, fault: (Cause, Site), bound: usize) {
        for (number, (_, active)) in self.registers(self.b.ty(failed[0]).width()).enumerate() {
            let lanes = self.holding(failed[number], true, active);
            self.b.open_if();
            self.report(values[number], lanes, fault, bound);
            self.b.push(Stmt::Fail);
            self.b.close_if(lanes, false, 0);
        }
    }

    /// Stops if the run has been cancelled.
    pub(super) fn poll(&mut self) {
        let frame = self.b.argument(Argument::Frame, Type::Word);
        let load = |bytes, address| Inst { address: Some(address), ..Inst::new(Op::Load(bytes), &[]) };
        let flag = self.b.pure(load(8, Address::new(frame, offset_of!(Frame, cancel))), Type::Word);
        let cancelled = self.b.pinned(load(1, Address::new(flag, 0)), Type::Word);
        self.b.open_if();
        let nothing = self.number(Elem::I64, 0.0);
        self.report(nothing, cancelled, (Cause::Cancelled, Site::default()), 0);
        self.b.push(Stmt::Fail);
        self.b.close_if(cancelled, false, 0);
    }
}
