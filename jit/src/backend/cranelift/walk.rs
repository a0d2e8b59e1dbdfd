//! Counted loops, and nests of them that step pointers through memory.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};

use super::Emitter;

/// The extent of a loop, which is at least 1.
#[derive(Clone, Copy)]
pub enum Count {
    Fixed(usize),
    /// Known only at run time.
    Varying(Value),
}

/// One loop of a nest: its extent, and the bytes by which a step moves each pointer.
#[derive(Clone)]
pub struct Axis {
    pub count: Count,
    pub strides: Vec<i64>,
}

pub fn block_args(values: &[Value]) -> Vec<BlockArg> {
    values.iter().map(|&value| value.into()).collect()
}

impl Emitter<'_, '_> {
    /// The extent of an axis of the step being emitted. `banded` says that a band around it divides this axis.
    pub(super) fn extent(&self, extent: usize, banded: bool) -> Count {
        self.rows.filter(|_| banded && extent > 1).map_or(Count::Fixed(extent), |rows| rows.count)
    }

    pub(super) fn count(&mut self, count: Count) -> Value {
        match count {
            Count::Fixed(count) => self.integer(count),
            Count::Varying(value) => value,
        }
    }

    pub(super) fn times(&mut self, count: Count, factor: usize) -> Count {
        match count {
            _ if factor == 1 => count,
            Count::Fixed(count) => Count::Fixed(count * factor),
            Count::Varying(value) => Count::Varying(self.b.ins().imul_imm_u(value, factor as i64)),
        }
    }

    /// A new block with parameters like these values.
    pub(super) fn block_like(&mut self, values: &[Value]) -> (Block, Vec<Value>) {
        let block = self.b.create_block();
        let params =
            values.iter().map(|&value| self.b.append_block_param(block, self.b.func.dfg.value_type(value)));
        (block, params.collect())
    }

    /// Continues in a block that the code just emitted does not dominate, or that may run again.
    pub(super) fn switch_to(&mut self, block: Block) {
        self.b.switch_to_block(block);
        self.pointers.clear();
    }

    /// Runs `body` on `from`, `from + step` and so on below `to`, at least once, and threads `state` through it.
    pub(super) fn do_while(
        &mut self,
        (from, to, step): (Value, Value, usize),
        state: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let initial = [state, &[from]].concat();
        let (head, params) = self.block_like(&initial);
        self.b.ins().jump(head, &block_args(&initial));
        self.switch_to(head);
        let state = body(self, params[state.len()], &params[..state.len()]);
        let next = self.b.ins().iadd_imm_u(params[state.len()], step as i64);
        let more = self.b.ins().icmp(IntCC::UnsignedLessThan, next, to);
        let exit = self.b.create_block();
        self.b.ins().brif(more, head, &block_args(&[&state[..], &[next]].concat()), exit, &[]);
        self.switch_to(exit);
        state
    }

    /// Runs `body` with the pointers at each point of these axes.
    pub(super) fn walk(
        &mut self,
        axes: &[Axis],
        pointers: &[Value],
        body: &mut dyn FnMut(&mut Self, &[Value]),
    ) {
        let Some((axis, inner)) = axes.split_first() else { return body(self, pointers) };
        let moving: Vec<usize> = (0..pointers.len()).filter(|&k| axis.strides[k] != 0).collect();
        let state: Vec<Value> = moving.iter().map(|&k| pointers[k]).collect();
        let range = (self.integer(0), self.count(axis.count), 1);
        self.do_while(range, &state, |this, _, state| {
            let mut pointers = pointers.to_vec();
            moving.iter().zip(state).for_each(|(&k, &pointer)| pointers[k] = pointer);
            this.walk(inner, &pointers, body);
            moving.iter().map(|&k| this.offset(pointers[k], axis.strides[k])).collect()
        });
    }
}
