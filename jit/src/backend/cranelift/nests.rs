//! Hands nests and straight-line code to the vectoriser, and its functions to the back end for their width.

use std::fmt::Write;

use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Value, types};
use gradlift_runtime::headroom;
use gradlift_trace::graph::Elem;

use super::{Emitter, Job};
use crate::backend::x86::{self, ALIGNMENT};
use crate::frame::Link;
use crate::loops::{Nest, Step, points};
use crate::memory::{ALIGN, Layout};
use crate::vector::{Argument, Function};
use crate::vectorise::{Context, straight, vectorise};

/// Nests with no more than this many operations on single points do not repay a call.
const INLINE_WORK: usize = 48;
/// The largest record on the stack.
const STACK_BYTES: usize = 8 << 10;
/// A forecast of the memory that compiling one operation takes.
const STEP_BYTES: usize = 1024;

impl Emitter<'_, '_> {
    /// Nests that follow each other.
    pub(super) fn nests(&mut self, nests: &[&Nest]) {
        let (program, layout) = (self.unit.program, self.unit.layout);
        if program.target.vector_bytes == 0 {
            return nests.iter().for_each(|nest| self.point_by_point(nest));
        }
        headroom::ensure(STEP_BYTES * nests.iter().map(|nest| nest.instructions()).sum::<usize>());
        let work = nests.iter().map(|nest| points(&nest.extents).saturating_mul(nest.instructions()));
        let is_small = work.fold(0, usize::saturating_add) <= INLINE_WORK;
        let target = if is_small { program.target.narrowed() } else { program.target };
        let block_rows = self.rows.map(|rows| rows.cases);
        let function = vectorise(Context { program, layout, target, block_rows }, nests);
        let arguments = self.arguments(&function);
        if target.is_narrow() {
            self.vector_function(&function, &arguments)
        } else {
            self.call_assembled(&function, &arguments)
        }
    }

    pub(super) fn straight(&mut self, steps: &[Step]) {
        let (program, layout) = (self.unit.program, self.unit.layout);
        headroom::ensure(STEP_BYTES * steps.len());
        let context = Context { program, layout, target: program.target, block_rows: None };
        let function = straight(context, steps);
        let arguments = self.arguments(&function);
        self.call_assembled(&function, &arguments);
    }

    /// The values of a function's arguments. The function goes into the listing.
    fn arguments(&mut self, function: &Function) -> Vec<Value> {
        if let Some(text) = &mut self.unit.vector_text {
            let _ = writeln!(text, "{function}");
        }
        function.arguments.iter().map(|argument| self.argument(argument)).collect()
    }

    fn argument(&mut self, argument: &Argument) -> Value {
        let rows = || self.rows.expect("only a nest in a band asks for its block");
        match *argument {
            Argument::Pointer(ref origin) => self.pointer(origin),
            Argument::Scalar(atom) if self.unit.program.elem(atom) == Elem::Bool => {
                let truth = self.atom(atom);
                self.b.ins().bmask(types::I64, truth)
            }
            Argument::Scalar(atom) => self.atom(atom),
            Argument::BlockStart => rows().start,
            Argument::BlockRows => self.count(rows().count),
            Argument::Frame => self.frame,
            Argument::Link(link) => self.link(link),
        }
    }

    /// Stack memory that is aligned to a vector. It is the same for every vector function that this one runs.
    pub(super) fn record(&mut self, bytes: usize) -> Value {
        let empty = StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3);
        let slot = *self.record.get_or_insert_with(|| self.b.create_sized_stack_slot(empty));
        let size = &mut self.b.func.sized_stack_slots[slot].size;
        *size = (*size).max((bytes + ALIGNMENT) as u32);
        let inside = self.b.ins().stack_addr(types::I64, slot, ALIGNMENT as i32 - 1);
        self.b.ins().band_imm_s(inside, -(ALIGNMENT as i64))
    }

    /// Memory that is aligned to a vector: on the stack, or after this thread's block memory if it is much.
    fn record_anywhere(&mut self, bytes: usize) -> Value {
        if bytes <= STACK_BYTES {
            return self.record(bytes);
        }
        let Layout { shared_bytes, block_bytes, .. } = *self.unit.layout;
        self.unit.block_bytes = self.unit.block_bytes.max(block_bytes + bytes.next_multiple_of(ALIGN));
        self.offset(self.thread_scratch.unwrap_or(self.scratch), (shared_bytes + block_bytes) as i64)
    }

    fn call_assembled(&mut self, function: &Function, arguments: &[Value]) {
        let code = x86::assemble(function, self.unit.vector_text.is_some());
        let record = self.record_anywhere(code.record_bytes);
        (0..).zip(arguments).for_each(|(number, &value)| self.store(value, record, 8 * number));
        let link = Link::Function(self.unit.defer(Job::Assembled(code)));
        let callee = self.link(link);
        let status = self.call_as(self.unit.generator.vector_signature(1, true), callee, &[record]);
        if function.can_fail {
            self.exit_if(status.expect("a function returns its status"), |_| {});
        }
    }
}
