//! Nests one point at a time, for a CPU that has no vectors.

use cranelift_codegen::ir::{Value, types};
use gradlift_trace::graph::Binary;

use super::walk::Count;
use super::{Emitter, scalar_type};
use crate::loops::{Access, Calc, Expr, Mode, Nest, Place, combiner};
use crate::memory::Origin;

impl Emitter<'_, '_> {
    pub(super) fn point_by_point(&mut self, nest: &Nest) {
        for store in nest.stores.iter().filter(|store| matches!(store.mode, Mode::Reduce { fresh: true, .. }))
        {
            self.point_by_point(&nest.starting(store));
        }
        let axes: Vec<Count> =
            (0..nest.extents.len()).map(|axis| self.extent(nest.extents[axis], axis == 0)).collect();
        self.each_point(&axes, &mut Vec::new(), &mut |this, index| this.point(nest, index));
    }

    fn each_point(
        &mut self,
        axes: &[Count],
        index: &mut Vec<Value>,
        body: &mut dyn FnMut(&mut Self, &[Value]),
    ) {
        let Some((&count, inner)) = axes.split_first() else { return body(self, index) };
        let range = (self.integer(0), self.count(count), 1);
        self.do_while(range, &[], |this, position, _| {
            if !inner.is_empty() {
                this.poll();
            }
            index.push(position);
            this.each_point(inner, index, body);
            index.pop();
            Vec::new()
        });
    }

    fn point(&mut self, nest: &Nest, index: &[Value]) {
        let mut values: Vec<Value> = Vec::with_capacity(nest.exprs.len());
        for (expr, elem) in &nest.exprs {
            values.push(match expr {
                Expr::Scalar(atom) => self.atom(*atom),
                Expr::Load(access) => {
                    let address = self.element(access, index);
                    self.load(scalar_type(*elem), address, 0)
                }
                Expr::Iota(affine) => self.affine(Origin::of_number(affine), &affine.strides, 1, index),
                Expr::Calc(calc, args) => {
                    let operands: Vec<Value> = args.iter().map(|&arg| values[arg]).collect();
                    self.scalar_calc(*calc, &operands, nest.exprs[args[0]].1, *elem)
                }
            });
        }
        for store in &nest.stores {
            let (address, elem) = (self.element(&store.access, index), nest.exprs[store.value].1);
            let combined = match store.mode {
                Mode::Set => None,
                Mode::Add => Some(Binary::Add),
                Mode::Reduce { kind, .. } => Some(combiner(kind, elem)),
            };
            let value = combined.map_or(values[store.value], |op| {
                let args = [self.load(scalar_type(elem), address, 0), values[store.value]];
                self.scalar_calc(Calc::Binary(op), &args, elem, elem)
            });
            self.store(value, address, 0);
        }
    }

    fn affine(
        &mut self,
        (origin, distance): (Origin, i64),
        strides: &[isize],
        size: i64,
        index: &[Value],
    ) -> Value {
        let pointer = self.block_pointer(&origin, strides[0] as i64 * size);
        let start = self.offset(pointer, distance);
        index
            .iter()
            .zip(strides)
            .fold(start, |sum, (&steps, &stride)| self.advance(sum, steps, stride as i64 * size))
    }

    /// The address of an access at one point.
    fn element(&mut self, access: &Access, index: &[Value]) -> Value {
        let program = self.unit.program;
        let size = |place: &Place| program.buffer(place.buf).elem.size() as i64;
        let address =
            self.affine(self.resolve(&access.place), &access.place.at.strides, size(&access.place), index);
        let Some((indices, stride)) = &access.index else { return address };
        let position = self.affine(self.resolve(indices), &indices.at.strides, size(indices), index);
        let position = self.load(types::I64, position, 0);
        self.advance(address, position, *stride as i64 * size(&access.place))
    }
}
