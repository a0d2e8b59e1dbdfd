//! From places to addresses, loads and stores.

use cranelift_codegen::ir::{self, InstBuilder, Value, types};

use super::{Emitter, MEMORY};
use crate::frame::Link;
use crate::loops::{Atom, Place};
use crate::memory::{Base, Origin};

impl Emitter<'_, '_> {
    /// The origin of a place, and the distance in bytes from there.
    pub(super) fn resolve(&self, place: &Place) -> (Origin, i64) {
        self.unit.layout.resolve(self.unit.program, place)
    }

    pub(super) fn pointer(&mut self, origin: &Origin) -> Value {
        if let Some(&pointer) = self.pointers.get(origin) {
            return pointer;
        }
        let mut pointer = match origin.base {
            Base::Caller(number) => self.load(types::I64, self.buffers, 8 * i64::from(number)),
            Base::Pool => self.link(Link::Pool),
            Base::Scratch => self.scratch,
            Base::Block | Base::Thread => self.thread_scratch.unwrap_or(self.scratch),
            Base::Zero => self.integer(0),
        };
        for &(reg, size) in &origin.shifts {
            let shift = self.atom(Atom::Reg(reg));
            pointer = self.advance(pointer, shift, size);
        }
        self.pointers.insert(origin.clone(), pointer);
        pointer
    }

    /// The origin's pointer, moved to the current block of a band whose rows are `stride` bytes apart.
    pub(super) fn block_pointer(&mut self, origin: &Origin, stride: i64) -> Value {
        let pointer = self.pointer(origin);
        self.rows
            .filter(|_| !origin.is_block())
            .map_or(pointer, |rows| self.advance(pointer, rows.start, stride))
    }

    /// The address of a place's first element, as a pointer and a distance.
    pub(super) fn address(&mut self, place: &Place) -> (Value, i64) {
        let (origin, distance) = self.resolve(place);
        (self.pointer(&origin), distance)
    }

    /// The address of a place's first element, which in a band is that of the current block along `axis`.
    pub(super) fn start_of(&mut self, place: &Place, axis: usize) -> Value {
        let (origin, distance) = self.resolve(place);
        let size = self.unit.program.buffer(place.buf).elem.size() as i64;
        let pointer =
            self.block_pointer(&origin, place.at.strides.get(axis).map_or(0, |&stride| stride as i64 * size));
        self.offset(pointer, distance)
    }

    /// `pointer + distance`, with as much as fits left for an instruction's displacement.
    fn displace(&mut self, pointer: Value, distance: i64) -> (Value, i32) {
        i32::try_from(distance).map_or_else(|_| (self.offset(pointer, distance), 0), |near| (pointer, near))
    }

    pub(super) fn load(&mut self, ty: ir::Type, pointer: Value, distance: i64) -> Value {
        let (pointer, offset) = self.displace(pointer, distance);
        self.b.ins().load(ty, MEMORY, pointer, offset)
    }

    pub(super) fn store(&mut self, value: Value, pointer: Value, distance: i64) {
        let (pointer, offset) = self.displace(pointer, distance);
        self.b.ins().store(MEMORY, value, pointer, offset);
    }

    pub(super) fn offset(&mut self, value: Value, distance: i64) -> Value {
        if distance == 0 { value } else { self.b.ins().iadd_imm_s(value, distance) }
    }

    /// `value + count * stride`
    pub(super) fn advance(&mut self, value: Value, count: Value, stride: i64) -> Value {
        let distance = match stride {
            0 => return value,
            1 => count,
            2.. if stride.count_ones() == 1 => self.b.ins().ishl_imm_u(count, i64::from(stride.ilog2())),
            _ => self.b.ins().imul_imm_s(count, stride),
        };
        self.b.ins().iadd(value, distance)
    }
}
