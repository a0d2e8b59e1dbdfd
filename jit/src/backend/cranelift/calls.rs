//! Calls of the runtime's routines.

use std::mem::offset_of;

use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Value, types};
use gradlift_runtime::linalg::{self, Word};
use gradlift_trace::graph::Elem;

use super::Emitter;
use super::walk::{Axis, Count};
use crate::frame::{Frame, Link};
use crate::loops::{Call, LinalgCall, Map, Place, Product};
use crate::target::Linkage;

impl Emitter<'_, '_> {
    pub(super) fn stack_memory(&mut self, bytes: usize) -> Value {
        let slot =
            self.b.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes as u32, 3));
        self.b.ins().stack_addr(types::I64, slot, 0)
    }

    /// Calls a routine that takes a pointer to a record of type `T`, with these offsets and values of its fields.
    fn call_with_record<T>(&mut self, link: Link, fields: &[(usize, Value)]) {
        debug_assert_eq!(8 * fields.len(), size_of::<T>(), "every field is given");
        let record = self.stack_memory(size_of::<T>());
        for &(offset, value) in fields {
            self.store(value, record, offset as i64);
        }
        self.call(link, &[record], None);
    }

    pub(super) fn scalar_math(&mut self, call: &Call) {
        let first = self.atom(call.args[0]);
        let ty = self.type_of(first);
        let second = match (call.results.get(1), call.args.get(1)) {
            (Some(_), _) => self.stack_memory(8),
            (None, Some(&arg)) => self.atom(arg),
            (None, None) => first,
        };
        let result = self.call(Link::Math(call.routine.slot()), &[first, second], Some(ty));
        self.define(call.results[0], result.expect("a scalar routine has a result"));
        if let Some(&partner) = call.results.get(1) {
            let value = self.load(ty, second, 0);
            self.define(partner, value);
        }
    }

    pub(super) fn array_math(&mut self, map: &Map) {
        let target = self.unit.program.target;
        if target.linkage != Linkage::Jit && target.fma {
            return self.nests(&[&map.inlined()]);
        }
        let count = self.times(self.extent(map.extents[0], true), map.extents[1..].iter().product());
        let mut args = vec![self.count(count)];
        for places in [&map.args, &map.results] {
            let first = self.start_of(&places[0], 0);
            args.extend([first, places.get(1).map_or(first, |place| self.start_of(place, 0))]);
        }
        self.call(Link::Math(map.routine.slot()), &args, None);
    }

    pub(super) fn product(&mut self, product: &Product) {
        use linalg::Product as Record;
        let elem = self.unit.program.buffer(product.c.buf).elem;
        let places = [&product.a, &product.b, &product.c];
        let axis = |axis: usize| Axis {
            count: self.extent(product.extents[axis], axis == product.band_axis),
            strides: places.iter().map(|place| place.at.strides[axis] as i64 * elem.size() as i64).collect(),
        };
        let axes: Vec<Axis> = (0..product.extents.len()).map(axis).collect();
        let (m, k, n) = (axes.len() - 3, axes.len() - 2, axes.len() - 1);
        // The last block of a band is shorter, and takes the method of a whole one.
        let most = |axis: usize| match (axes[axis].count, self.rows) {
            (Count::Fixed(count), _) => count,
            (Count::Varying(_), rows) => rows.map_or(usize::MAX, |rows| rows.cases[0]),
        };
        let strides = |place: &Place, axes: [usize; 2]| axes.map(|axis| place.at.strides[axis]);
        let strides = [strides(&product.a, [m, k]), strides(&product.b, [k, n]), strides(&product.c, [m, n])];
        let kernel = linalg::product_slot(elem == Elem::F32, [m, k, n].map(most), strides);
        let pointers = places.map(|place| self.start_of(place, product.band_axis));
        self.walk(&axes[..m], &pointers, &mut |this, pointers| {
            let mut fields = vec![
                (offset_of!(Record, single), this.integer((elem == Elem::F32).into())),
                (offset_of!(Record, accumulate), this.integer(product.accumulate.into())),
                (offset_of!(Record, threads), this.threads()),
                (offset_of!(Record, m), this.count(axes[m].count)),
                (offset_of!(Record, n), this.count(axes[n].count)),
                (offset_of!(Record, k), this.count(axes[k].count)),
            ];
            let matrices = [
                (offset_of!(Record, a), offset_of!(Record, a_strides), [m, k]),
                (offset_of!(Record, b), offset_of!(Record, b_strides), [k, n]),
                (offset_of!(Record, c), offset_of!(Record, c_strides), [m, n]),
            ];
            for (number, (data, strides, axes)) in matrices.into_iter().enumerate() {
                let [rows, columns] = axes.map(|axis| this.integer(places[number].at.strides[axis] as usize));
                fields.extend([(data, pointers[number]), (strides, rows), (strides + 8, columns)]);
            }
            this.call_with_record::<Record>(Link::Matmul(kernel), &fields);
        });
    }

    pub(super) fn linalg(&mut self, call: &LinalgCall) {
        let words = call.plan.record();
        let record = self.stack_memory(8 * words.len());
        for (number, word) in words.into_iter().enumerate() {
            let value = match word {
                Word::Number(number) => self.integer(number),
                Word::Threads => self.threads(),
                Word::Operand(number) => self.start_of(&call.args[number], 0),
                Word::Result => self.start_of(&call.result, 0),
                Word::Workspace => self.start_of(&call.workspace, 0),
            };
            self.store(value, record, 8 * number as i64);
        }
        self.call(Link::Linalg, &[record], None);
    }

    /// The most threads that a routine may use.
    fn threads(&mut self) -> Value {
        self.load(types::I64, self.frame, offset_of!(Frame, threads) as i64)
    }
}
