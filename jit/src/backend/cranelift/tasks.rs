//! Steps that threads share out: the call that hands over their tasks, and the function that runs one.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::{Emitter, Job};
use crate::frame::Link;
use crate::loops::{Band, Loop, Step};

impl<'p> Emitter<'_, 'p> {
    pub(super) fn parallel(&mut self, step: &'p Step) {
        let count = match step {
            Step::Band(band) if let Some(chunks) = &band.chunks => chunks.count,
            Step::Loop(repeat) if let Some(chunk) = repeat.chunk => repeat.capacity.div_ceil(chunk),
            _ => step.bodies().count(),
        };
        let tasks = Link::Tasks(self.unit.defer(Job::Task(step)));
        let args =
            [self.buffers, self.scratch, self.links, self.frame, self.link(tasks), self.integer(count)];
        let status = self.call(Link::Parallel, &args, Some(types::I32));
        self.exit_if(status.expect("the tasks return a status"), |_| {});
        if let Step::Loop(repeat) = step {
            let taken = self.integer(repeat.capacity);
            self.define(repeat.taken, taken);
        }
    }

    /// The body of the function that runs the task with this number.
    pub(super) fn task(&mut self, step: &'p Step, number: Value) {
        match step {
            Step::Band(band) => self.blocks_of_chunk(band, number),
            Step::Loop(repeat) => self.steps_of_chunk(repeat, number),
            _ => (0..).zip(step.bodies()).for_each(|(own, task)| self.task_if(number, own, task)),
        }
    }

    /// The start and the end of a chunk of this size.
    fn chunk(&mut self, number: Value, size: usize, extent: usize) -> (Value, Value) {
        let from = self.b.ins().imul_imm_u(number, size as i64);
        let (end, extent) = (self.offset(from, size as i64), self.integer(extent));
        (from, self.b.ins().umin(end, extent))
    }

    fn blocks_of_chunk(&mut self, band: &'p Band, number: Value) {
        let chunks = band.chunks.as_ref().expect("only a band with chunks is parallel");
        self.define(chunks.number, number);
        self.steps(&chunks.setup);
        let (from, to) = self.chunk(number, chunks.rows, band.extent);
        self.blocks(band, from, to);
    }

    fn steps_of_chunk(&mut self, repeat: &'p Loop, number: Value) {
        let (from, to) =
            self.chunk(number, repeat.chunk.expect("only such a loop is parallel"), repeat.capacity);
        self.do_while((from, to, 1), &[], |this, step, _| {
            this.poll();
            this.define(repeat.step, step);
            this.steps(&repeat.body);
            Vec::new()
        });
    }

    fn task_if(&mut self, number: Value, own: i64, steps: &'p [Step]) {
        let (chosen, other) = (self.b.create_block(), self.b.create_block());
        let is_own = self.b.ins().icmp_imm_u(IntCC::Equal, number, own);
        self.b.ins().brif(is_own, chosen, &[], other, &[]);
        self.switch_to(chosen);
        self.outlined(steps);
        self.leave(0);
        self.switch_to(other);
    }
}
