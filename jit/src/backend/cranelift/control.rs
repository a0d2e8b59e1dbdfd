//! Loops, branches, bands, calls of outlined functions, and the exits for faults.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};
use gradlift_trace::graph::Site;

use super::walk::{Count, block_args};
use super::{Emitter, Job, MEMORY, Rows, scalar_type};
use crate::frame::{Cause, Frame, Link, Report};
use crate::loops::{Atom, Band, Branch, Loop, Step};

impl<'p> Emitter<'_, 'p> {
    /// Returns 1 from the function, after `last_words`, if `failed` is not zero.
    pub(super) fn exit_if(&mut self, failed: Value, last_words: impl FnOnce(&mut Self)) {
        let (exit, rest) = (self.b.create_block(), self.b.create_block());
        self.b.set_cold_block(exit);
        self.b.ins().brif(failed, exit, &[], rest, &[]);
        self.b.switch_to_block(exit);
        last_words(self);
        self.leave(1);
        self.b.switch_to_block(rest);
    }

    /// Reports a fault if `failed` is not zero. `value` gives the bits of what was wrong.
    pub(super) fn fail_if(
        &mut self,
        failed: Value,
        (cause, site): (Cause, Site),
        bound: usize,
        value: impl FnOnce(&mut Self) -> Value,
    ) {
        self.exit_if(failed, |this| {
            let fields = [
                (offset_of!(Report, cause), this.b.ins().iconst(types::I32, cause as i64)),
                (offset_of!(Report, site), this.b.ins().iconst(types::I32, i64::from(site.0))),
                (offset_of!(Report, value), value(this)),
                (offset_of!(Report, bound), this.integer(bound)),
            ];
            for (offset, value) in fields {
                this.store(value, this.frame, (offset_of!(Frame, report) + offset) as i64);
            }
        });
    }

    pub(super) fn poll(&mut self) {
        let flag = self.load(types::I64, self.frame, offset_of!(Frame, cancel) as i64);
        let cancelled = self.b.ins().atomic_load(types::I8, MEMORY, flag);
        self.fail_if(cancelled, (Cause::Cancelled, Site::default()), 0, |this| this.integer(0));
    }

    pub(super) fn outlined(&mut self, steps: &'p [Step]) {
        let job = if self.thread_scratch.is_some() { Job::ThreadSteps(steps) } else { Job::Steps(steps) };
        let args =
            [self.buffers, self.scratch, self.links, self.frame].into_iter().chain(self.thread_scratch);
        let link = Link::Function(self.unit.defer(job));
        let status = self.call(link, &Vec::from_iter(args), Some(types::I32));
        self.exit_if(status.expect("a function returns its status"), |_| {});
    }

    pub(super) fn repeat(&mut self, repeat: &'p Loop) {
        // Stacks and unchecked indices rely on this bound.
        let trips = match repeat.trips {
            Atom::Const(trips) => {
                self.integer((trips.bits() as i64).clamp(0, repeat.capacity as i64) as usize)
            }
            trips => {
                let (trips, capacity) = (self.atom(trips), self.integer(repeat.capacity));
                self.b.ins().smin(trips, capacity)
            }
        };
        let mut initial = vec![self.integer(0)];
        initial.extend(repeat.carries.iter().map(|carry| self.atom(carry.initial)));
        let (head, state) = self.block_like(&initial);
        let (body, exit) = (self.b.create_block(), self.b.create_block());
        self.b.ins().jump(head, &block_args(&initial));
        self.switch_to(head);
        let mut more = self.b.ins().icmp(IntCC::SignedLessThan, state[0], trips);
        if repeat.guard.is_some() {
            more = self.b.ins().band(more, state[1]);
        }
        self.b.ins().brif(more, body, &[], exit, &[]);

        self.switch_to(body);
        self.poll();
        self.define(repeat.step, state[0]);
        repeat.carries.iter().zip(&state[1..]).for_each(|(carry, &value)| self.define(carry.inside, value));
        self.steps(&repeat.body);
        let mut next = vec![self.offset(state[0], 1)];
        next.extend(repeat.carries.iter().map(|carry| self.atom(carry.next)));
        self.b.ins().jump(head, &block_args(&next));

        self.switch_to(exit);
        if let Some(site) = repeat.guard {
            self.fail_if(state[1], (Cause::TooManySteps, site), repeat.capacity, |_| state[0]);
        }
        self.define(repeat.taken, state[0]);
        repeat.carries.iter().zip(&state[1..]).for_each(|(carry, &value)| self.define(carry.after, value));
    }

    pub(super) fn branch(&mut self, branch: &'p Branch) {
        let (sides, merge) = ([self.b.create_block(), self.b.create_block()], self.b.create_block());
        let types = branch.results.iter().map(|&reg| scalar_type(self.unit.program.elem(Atom::Reg(reg))));
        let results: Vec<Value> = types.map(|ty| self.b.append_block_param(merge, ty)).collect();
        let condition = self.atom(branch.condition);
        self.b.ins().brif(condition, sides[0], &[], sides[1], &[]);
        for (block, (steps, values)) in sides.into_iter().zip(&branch.sides) {
            self.switch_to(block);
            self.steps(steps);
            let values: Vec<Value> = values.iter().map(|&value| self.atom(value)).collect();
            self.b.ins().jump(merge, &block_args(&values));
        }
        self.switch_to(merge);
        branch.results.iter().zip(results).for_each(|(&reg, value)| self.define(reg, value));
    }

    pub(super) fn band(&mut self, band: &'p Band) {
        let (from, to) = (self.integer(0), self.integer(band.extent));
        self.blocks(band, from, to);
    }

    pub(super) fn blocks(&mut self, band: &'p Band, from: Value, to: Value) {
        self.do_while((from, to, band.block), &[], |this, start, _| {
            this.poll();
            let count = if band.extent.is_multiple_of(band.block) {
                Count::Fixed(band.block)
            } else {
                let (left, block) = (this.b.ins().isub(to, start), this.integer(band.block));
                Count::Varying(this.b.ins().umin(left, block))
            };
            this.rows = Some(Rows { start, count, cases: [band.block, (band.extent - 1) % band.block + 1] });
            this.steps(&band.steps);
            this.rows = None;
            Vec::new()
        });
    }
}
