//! The body of a nest at one point, or at the neighbouring points of one vector step.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use gradlift_trace::graph::{Binary, Reduction, Scalar, Unary};
use smallvec::{SmallVec, smallvec};

use super::lanes::Lanes;
use super::nest::{Route, Stream};
use super::row::{Row, Steady};
use super::{Emitter, scalar_type};
use crate::loops::{Atom, Calc, Expr, Mode};

/// Some neighbouring points: `width` of them, `offset` points past where the pointers are.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub pointers: &'a [Value],
    /// For each `Iota` that varies, its value at the pointers and one point further.
    pub counters: &'a [Value],
    pub offset: usize,
    pub width: usize,
}

impl<'a> Points<'a> {
    pub fn single(pointers: &'a [Value]) -> Points<'a> {
        Points { pointers, counters: &[], offset: 0, width: 1 }
    }
}

impl Row<'_> {
    /// An `Iota`'s counter, this many points on.
    pub fn count_on(&self, e: &mut Emitter, counter: Value, stream: Stream, points: usize) -> Value {
        if points == 0 {
            return counter;
        }
        let distance =
            e.vector_constant(types::I64X2, (self.axis.strides[stream.pointer] * points as i64) as u64);
        e.b.ins().iadd(counter, distance)
    }

    /// Evaluates and stores everything at these points.
    pub fn evaluate(&self, e: &mut Emitter, at: Points, steady: &Steady, totals: &mut [Lanes]) {
        let mut values: Vec<Lanes> = Vec::with_capacity(self.nest.exprs.len());
        for (number, stores) in self.stores_after.iter().enumerate() {
            match self.varies.get(number) {
                Some(true) => values.push(self.expression(e, number, at, &values, steady)),
                Some(false) if at.width == 1 => values.push(steady.scalars[number].into_iter().collect()),
                Some(false) => values.push(steady.vectors[number].clone().expect("a steady value is ready")),
                None => {}
            }
            for &store in stores {
                match self.totals.iter().position(|&(number, _)| number == store) {
                    Some(total) => totals[total] = self.merge(e, store, &totals[total], &values, at.width),
                    None => self.write(e, store, at, &values),
                }
            }
        }
    }

    pub fn expression(
        &self,
        e: &mut Emitter,
        number: usize,
        at: Points,
        values: &[Lanes],
        steady: &Steady,
    ) -> Lanes {
        let exprs = &self.nest.exprs;
        let is_zero = |arg: usize| match exprs[arg].0 {
            Expr::Scalar(Atom::Const(value)) => value.bits() == 0 && value != Scalar::Bool(false),
            _ => false,
        };
        match (&exprs[number].0, self.loads[number]) {
            (Expr::Iota(_), Some(route)) if at.width == 1 => {
                smallvec![e.offset(at.pointers[route.data.pointer], self.distance(route.data, at.offset))]
            }
            (Expr::Iota(_), Some(route)) => {
                let counter = self.counted().position(|(iota, _)| iota == number).expect("it varies");
                (0..at.width)
                    .step_by(2)
                    .map(|point| self.count_on(e, at.counters[counter], route.data, at.offset + point))
                    .collect()
            }
            (_, Some(route)) => self.load(e, route, at),
            (Expr::Calc(calc, args), None) => match (*calc, &args[..]) {
                (Calc::Select, &[mask, a, b]) if at.width > 1 && (is_zero(a) || is_zero(b)) => {
                    e.keep_where(&values[if is_zero(b) { a } else { b }], &values[mask], is_zero(b))
                }
                (Calc::Binary(op @ (Binary::Shl | Binary::Shr)), &[x, by]) if !self.varies[by] => {
                    let by = steady.scalars[by].expect("a steady value is ready");
                    values[x].iter().map(|&x| e.binary(op, x, by)).collect()
                }
                _ => {
                    let args: SmallVec<[_; 3]> =
                        args.iter().map(|&arg| (&values[arg], exprs[arg].1)).collect();
                    e.lanes_calc(*calc, &args, exprs[number].1, at.width)
                }
            },
            (expr, None) => unreachable!("{expr:?} is fixed for the whole nest"),
        }
    }

    /// The negation or multiplication that a sum can do itself, with its operands. The instruction for it then has
    /// no use, and is dropped.
    pub fn absorbed(&self, store: usize) -> Option<(Calc, &[usize])> {
        let value = self.nest.stores[store].value;
        let sums = matches!(self.modes[store], Mode::Reduce { kind: Reduction::Sum, .. });
        match &self.nest.exprs[value] {
            (Expr::Calc(calc @ (Calc::Unary(Unary::Neg) | Calc::Binary(Binary::Mul)), args), elem)
                if sums && elem.is_float() && self.uses[value] == 1 && self.varies[value] =>
            {
                Some((*calc, args))
            }
            _ => None,
        }
    }

    /// `before` with a store's value added or reduced into it.
    fn merge(&self, e: &mut Emitter, store: usize, before: &Lanes, values: &[Lanes], width: usize) -> Lanes {
        let (term, elem) = (&values[self.nest.stores[store].value], self.stores[store].elem);
        match (self.absorbed(store), self.modes[store]) {
            (Some((_, &[negated])), _) => {
                e.zip(before, &values[negated], |e, a, b| e.binary(Binary::Sub, a, b))
            }
            (Some((_, &[a, b])), _) if e.unit.host.fma && width > 1 => {
                (0..before.len()).map(|k| e.b.ins().fma(values[a][k], values[b][k], before[k])).collect()
            }
            (_, Mode::Reduce { kind, .. }) => {
                e.zip(before, term, |e, total, term| e.combine(kind, elem, total, term))
            }
            _ => e.zip(before, term, |e, a, b| e.binary(Binary::Add, a, b)),
        }
    }

    fn write(&self, e: &mut Emitter, store: usize, at: Points, values: &[Lanes]) {
        let (route, value) = (self.stores[store], self.nest.stores[store].value);
        match self.modes[store] {
            Mode::Set | Mode::Reduce { fresh: true, .. } => self.store(e, route, at, &values[value]),
            // Two points may share an element, so each is finished before the next begins.
            Mode::Add if at.width > 1 && !route.is_contiguous(&self.axis) => {
                for (point, term) in e.unpack(&values[value], route.elem).into_iter().enumerate() {
                    let at = Points { offset: at.offset + point, width: 1, ..at };
                    let before = self.load(e, route, at)[0];
                    let sum = e.binary(Binary::Add, before, term);
                    self.store(e, route, at, &smallvec![sum]);
                }
            }
            Mode::Add | Mode::Reduce { .. } => {
                let before = self.load(e, route, at);
                let after = self.merge(e, store, &before, values, at.width);
                self.store(e, route, at, &after);
            }
        }
    }

    fn distance(&self, stream: Stream, point: usize) -> i64 {
        stream.distance + self.axis.strides[stream.pointer] * point as i64
    }

    /// The address of one point, as a pointer and a distance.
    fn address(&self, e: &mut Emitter, route: Route, pointers: &[Value], point: usize) -> (Value, i64) {
        let mut pointer = pointers[route.data.pointer];
        if let Some((indices, stride)) = route.index {
            let index = e.load(types::I64, pointers[indices.pointer], self.distance(indices, point));
            pointer = e.advance(pointer, index, stride);
        }
        (pointer, self.distance(route.data, point))
    }

    pub fn load(&self, e: &mut Emitter, route: Route, at: Points) -> Lanes {
        if at.width > 1 && route.is_contiguous(&self.axis) {
            let (pointer, distance) = self.address(e, route, at.pointers, at.offset);
            return e.load_lanes(pointer, distance, route.elem, at.width);
        }
        let load = |point| {
            let (pointer, distance) = self.address(e, route, at.pointers, point);
            e.load(scalar_type(route.elem), pointer, distance)
        };
        let scalars: SmallVec<[Value; 4]> = (at.offset..at.offset + at.width).map(load).collect();
        e.pack(&scalars, route.elem)
    }

    pub fn store(&self, e: &mut Emitter, route: Route, at: Points, value: &Lanes) {
        if at.width > 1 && route.is_contiguous(&self.axis) {
            let (pointer, distance) = self.address(e, route, at.pointers, at.offset);
            return e.store_lanes(value, pointer, distance, route.elem, at.width);
        }
        for (point, scalar) in e.unpack(value, route.elem).into_iter().enumerate() {
            let (pointer, distance) = self.address(e, route, at.pointers, at.offset + point);
            e.store(scalar, pointer, distance);
        }
    }
}
