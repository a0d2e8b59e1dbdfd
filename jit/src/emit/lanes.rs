//! Values at two or four neighbouring points of a nest, held in as many 128-bit vectors as they need.
//!
//! A nest with `f32` values takes four points at a time, so each of its 64-bit values is two vectors. Truth
//! values keep the width of what was compared until something needs the other.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use gradlift_trace::graph::{Binary, Elem, Reduction, Scalar};
use smallvec::{SmallVec, smallvec};

use super::{Emitter, MEMORY};
use crate::loops::Calc;

/// The vectors that hold one value, or the scalar where points are taken one at a time.
pub type Lanes = SmallVec<[Value; 2]>;

/// The vector type for values of `elem` at `width` points.
pub fn vector_type(elem: Elem, width: usize) -> ir::Type {
    match elem {
        Elem::F32 => types::F32X4,
        Elem::F64 => types::F64X2,
        Elem::Bool if width == 4 => types::I32X4,
        Elem::I64 | Elem::Bool => types::I64X2,
    }
}

/// Whether `calc` has instructions for vectors. The others go point by point.
pub fn is_vectorised(calc: Calc, from: Elem, to: Elem) -> bool {
    match calc {
        Calc::Cast => from.is_float() && to.is_float() || from == Elem::Bool,
        Calc::Binary(Binary::Shl | Binary::Shr) | Calc::Divide(_) | Calc::Index { .. } => false,
        Calc::Unary(_) | Calc::Binary(_) | Calc::Select => true,
    }
}

impl Emitter<'_, '_> {
    pub(super) fn splat(&mut self, value: Value, elem: Elem, width: usize) -> Lanes {
        let ty = vector_type(elem, width);
        let lane = if elem == Elem::Bool { self.b.ins().bmask(ty.lane_type(), value) } else { value };
        smallvec![self.b.ins().splat(ty, lane); width / ty.lane_count() as usize]
    }

    pub(super) fn splat_constant(&mut self, value: Scalar, width: usize) -> Lanes {
        if width == 1 {
            return smallvec![self.constant(value)];
        }
        let ty = vector_type(value.elem(), width);
        let bits = if value == Scalar::Bool(true) { u64::MAX } else { value.bits() };
        smallvec![self.vector_constant(ty, bits); width / ty.lane_count() as usize]
    }

    /// The value at each point.
    pub(super) fn unpack(&mut self, lanes: &Lanes, elem: Elem) -> SmallVec<[Value; 4]> {
        let ty = self.type_of(lanes[0]);
        if !ty.is_vector() {
            return smallvec![lanes[0]];
        }
        let places =
            lanes.iter().flat_map(|&vector| (0..ty.lane_count() as u8).map(move |lane| (vector, lane)));
        let scalar = |(vector, lane)| {
            let value = self.b.ins().extractlane(vector, lane);
            if elem == Elem::Bool { self.b.ins().icmp_imm_u(IntCC::NotEqual, value, 0) } else { value }
        };
        places.map(scalar).collect()
    }

    pub(super) fn pack(&mut self, scalars: &[Value], elem: Elem) -> Lanes {
        if let [scalar] = scalars {
            return smallvec![*scalar];
        }
        let ty = vector_type(elem, scalars.len());
        let vector = |scalars: &[Value]| {
            let mut vector = None;
            for (lane, &scalar) in scalars.iter().enumerate() {
                let value =
                    if elem == Elem::Bool { self.b.ins().bmask(ty.lane_type(), scalar) } else { scalar };
                vector = Some(match vector {
                    None => self.b.ins().scalar_to_vector(ty, value),
                    Some(vector) => self.b.ins().insertlane(vector, value, lane as u8),
                });
            }
            vector.expect("a vector has lanes")
        };
        scalars.chunks(ty.lane_count() as usize).map(vector).collect()
    }

    /// Loads `width` neighbouring elements.
    pub(super) fn load_lanes(&mut self, pointer: Value, distance: i64, elem: Elem, width: usize) -> Lanes {
        let ty = vector_type(elem, width);
        if elem != Elem::Bool {
            let parts = 0..width as i64 / i64::from(ty.lane_count());
            return parts.map(|part| self.load(ty, pointer, distance + 16 * part)).collect();
        }
        let (pointer, offset) = self.displace(pointer, distance);
        let bytes = match width {
            4 => self.b.ins().load(types::I32, MEMORY, pointer, offset),
            _ => self.b.ins().uload16(types::I32, MEMORY, pointer, offset),
        };
        let bytes = self.b.ins().scalar_to_vector(types::I32X4, bytes);
        let mut vector = self.bitcast(types::I8X16, bytes);
        while self.type_of(vector) != ty {
            vector = self.b.ins().uwiden_low(vector);
        }
        let zero = self.vector_constant(ty, 0);
        smallvec![self.b.ins().icmp(IntCC::SignedGreaterThan, vector, zero)]
    }

    /// Stores to `width` neighbouring elements.
    pub(super) fn store_lanes(
        &mut self,
        lanes: &Lanes,
        pointer: Value,
        distance: i64,
        elem: Elem,
        width: usize,
    ) {
        if elem != Elem::Bool {
            return (0..)
                .zip(lanes)
                .for_each(|(part, &vector)| self.store(vector, pointer, distance + 16 * part));
        }
        let mask = self.mask(lanes, 1)[0];
        let bits = self.b.ins().vhigh_bits(types::I32, mask);
        // The product has bit `k` of the mask at the bottom of byte `k`.
        let spread = self.b.ins().imul_imm_u(bits, 0x0020_4081);
        let mut bytes = self.b.ins().band_imm_u(spread, 0x0101_0101);
        if width == 2 {
            bytes = self.b.ins().ireduce(types::I16, bytes);
        }
        self.store(bytes, pointer, distance);
    }

    /// These 32-bit lanes of two vectors laid end to end.
    fn shuffle(&mut self, ty: ir::Type, a: Value, b: Value, lanes: [u8; 4]) -> Value {
        let bytes: Vec<u8> = lanes.iter().flat_map(|lane| (0..4).map(move |byte| 4 * lane + byte)).collect();
        let pattern = self.b.func.dfg.immediates.push(bytes.into());
        let (a, b) = (self.bitcast(types::I8X16, a), self.bitcast(types::I8X16, b));
        let shuffled = self.b.ins().shuffle(a, b, pattern);
        self.bitcast(ty, shuffled)
    }

    /// Truth values as this many vectors. Values of other types are always as many as their partners.
    fn mask(&mut self, mask: &Lanes, vectors: usize) -> Lanes {
        match (&mask[..], vectors) {
            (&[low, high], 1) => smallvec![self.shuffle(types::I32X4, low, high, [0, 2, 4, 6])],
            (&[all], 2) => {
                [[0, 0, 1, 1], [2, 2, 3, 3]].map(|lanes| self.shuffle(types::I64X2, all, all, lanes)).into()
            }
            _ => mask.clone(),
        }
    }

    /// `op` on the corresponding vectors of two values.
    pub(super) fn zip(
        &mut self,
        a: &Lanes,
        b: &Lanes,
        mut op: impl FnMut(&mut Self, Value, Value) -> Value,
    ) -> Lanes {
        let b = self.mask(b, a.len());
        a.iter().zip(b).map(|(&a, b)| op(self, a, b)).collect()
    }

    /// `a` where the mask is as `wanted`, and zero elsewhere.
    pub(super) fn keep_where(&mut self, a: &Lanes, mask: &Lanes, wanted: bool) -> Lanes {
        self.zip(a, mask, |this, a, mask| {
            let mask = this.bitcast(this.type_of(a), mask);
            if wanted { this.b.ins().band(a, mask) } else { this.b.ins().band_not(a, mask) }
        })
    }

    /// `calc` at `width` points. Each operand comes with its type.
    pub(super) fn lanes_calc(
        &mut self,
        calc: Calc,
        args: &[(&Lanes, Elem)],
        to: Elem,
        width: usize,
    ) -> Lanes {
        let (x, from) = args[0];
        if width == 1 || !is_vectorised(calc, from, to) {
            let args: SmallVec<[_; 3]> = args.iter().map(|(lanes, elem)| self.unpack(lanes, *elem)).collect();
            let point = |point: usize| {
                let args: SmallVec<[Value; 3]> = args.iter().map(|arg| arg[point]).collect();
                self.scalar_calc(calc, &args, from, to)
            };
            let scalars: SmallVec<[Value; 4]> = (0..width).map(point).collect();
            return self.pack(&scalars, to);
        }
        match (calc, from) {
            (Calc::Unary(op), _) => x.iter().map(|&x| self.unary(op, x)).collect(),
            (Calc::Binary(op), _) => self.zip(x, args[1].0, |this, a, b| this.binary(op, a, b)),
            (Calc::Select, _) => {
                let (mask, otherwise) =
                    (self.mask(x, args[1].0.len()), self.mask(args[2].0, args[1].0.len()));
                (0..mask.len()).map(|part| self.blend(mask[part], args[1].0[part], otherwise[part])).collect()
            }
            (_, Elem::Bool) => {
                let one = self.splat_constant(Scalar::from_f64(to, 1.0), width);
                self.keep_where(&one, x, true)
            }
            (_, Elem::F32) => {
                let high = self.shuffle(types::F32X4, x[0], x[0], [2, 3, 2, 3]);
                [x[0], high].map(|half| self.b.ins().fvpromote_low(half)).into()
            }
            _ => {
                let [low, high] = [x[0], x[1]].map(|half| self.b.ins().fvdemote(half));
                smallvec![self.shuffle(types::F32X4, low, high, [0, 1, 4, 5])]
            }
        }
    }

    /// The reduction of all the points of some values.
    pub(super) fn fold(
        &mut self,
        kind: Reduction,
        elem: Elem,
        vectors: impl IntoIterator<Item = Value>,
    ) -> Value {
        let vector =
            vectors.into_iter().reduce(|a, b| self.combine(kind, elem, a, b)).expect("there is a vector");
        let scalars = self.unpack(&smallvec![vector], elem);
        scalars.into_iter().reduce(|a, b| self.combine(kind, elem, a, b)).expect("a vector has lanes")
    }
}
