//! Bends a value to the type or the shape that an operation needs.

use gradlift::DType;

use super::listing::Pick;
use super::{Site, Value};

/// The shape that two shapes broadcast to, if they do.
pub fn broadcast(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let from_end = |shape: &[usize], k: usize| shape.len().checked_sub(k).map_or(1, |axis| shape[axis]);
    let extent = |k| match (from_end(a, k), from_end(b, k)) {
        (1, other) | (other, 1) => Some(other),
        (a, b) => (a == b).then_some(a),
    };
    (1..=a.len().max(b.len())).rev().map(extent).collect()
}

pub fn is_inexact(x: Value) -> bool {
    x.dtype().real().is_float()
}

impl Site<'_> {
    pub fn cast(&mut self, mut x: Value, dtype: DType) -> Value {
        if x.dtype().is_complex() && !dtype.is_complex() {
            x = self.real(x);
        }
        if x.dtype() == dtype { x } else { call!(self, x, dtype => x.cast(dtype)) }
    }

    /// `x` as floats, integers or truth values.
    pub fn real(&mut self, x: Value) -> Value {
        if x.dtype().is_complex() { call!(self, x => x.real(), x.imag(), x.real() + x.imag()) } else { x }
    }

    /// `x` as anything but truth values.
    pub fn numeric(&mut self, x: Value) -> Value {
        if x.dtype() != DType::Bool {
            return x;
        }
        let dtype = self.dice.pick(&[DType::F32, DType::F64, DType::I64]);
        self.cast(x, dtype)
    }

    /// `x` as floats or complex numbers.
    pub fn inexact(&mut self, x: Value) -> Value {
        let dtype = self.dice.pick(&[DType::F32, DType::F64, DType::F64]);
        if is_inexact(x) { x } else { self.cast(x, dtype) }
    }

    pub fn float(&mut self, x: Value) -> Value {
        let x = self.real(x);
        self.inexact(x)
    }

    /// `x` as floats or integers.
    pub fn ordered(&mut self, x: Value) -> Value {
        let x = self.real(x);
        self.numeric(x)
    }

    pub fn truth(&mut self, x: Value) -> Value {
        if x.dtype() == DType::Bool {
            return x;
        }
        let x = self.real(x);
        call!(self, x => x.gt(0), x.lt(1), x.ge(1), x.le(0), x.ne(0))
    }

    /// One element of `x`, or a summary of all.
    pub fn scalar(&mut self, x: Value) -> Value {
        let dtype = x.dtype();
        match x.size() {
            _ if x.rank() == 0 => x,
            0 => call!(self, x, dtype => x.sum().cast(dtype)),
            _ => call!(self, x, dtype => x.sum().cast(dtype), x.flatten().at(0), x.flatten().at(-1)),
        }
    }

    /// `x`, or a corner of it, with at most `most` elements.
    pub fn small_part(&mut self, x: Value, most: usize) -> Value {
        // The limit on a tensor's size leaves out its empty axes, and a Jacobian squares what remains.
        const MOST_IF_EMPTY: usize = 1 << 12;
        let (mut shape, most) = (x.shape(), if x.size() == 0 { MOST_IF_EMPTY } else { most.max(1) });
        while shape.iter().map(|&extent| extent.max(1)).product::<usize>() > most {
            let longest = shape.iter_mut().max().expect("a scalar is small");
            *longest = longest.div_ceil(2);
        }
        self.resize(x, &shape)
    }

    pub fn like(&mut self, x: Value, other: Value) -> Value {
        self.fit(x, other.dtype(), &other.shape())
    }

    pub fn fit(&mut self, x: Value, dtype: DType, shape: &[usize]) -> Value {
        let x = self.cast(x, dtype);
        self.resize(x, shape)
    }

    /// `x` in this shape.
    pub fn resize(&mut self, x: Value, shape: &[usize]) -> Value {
        let (x, shape) = (self.within(x, shape), shape.to_vec());
        if x.shape() == shape { x } else { call!(self, x, shape => x.broadcast_to(&shape)) }
    }

    /// `x` in a shape that broadcasts to this one.
    pub fn within(&mut self, mut x: Value, shape: &[usize]) -> Value {
        let (own, shape, dtype) = (x.shape(), shape.to_vec(), x.dtype());
        if broadcast(&own, &shape).as_ref() == Some(&shape) {
            return x;
        } else if own.iter().rev().eq(&shape) {
            return call!(self, x => x.transpose());
        } else if x.size() == shape.iter().product() {
            return call!(self, x, shape => x.reshape(&shape));
        } else if x.size() == 0 {
            return self.scalar(x);
        }
        while x.rank() > shape.len() {
            let axis = self.dice.below(x.rank());
            x = call!(self, x, axis, dtype => x.sum_axis(axis).cast(dtype), x.take(-1, axis));
        }
        while x.rank() < shape.len() && x.rank() > 0 && self.dice.one_in(3) {
            x = call!(self, x => x.unsqueeze(-1));
        }
        // Shrinking comes first, so that nothing in between is larger than both shapes.
        let wanted = &shape[shape.len() - x.rank()..];
        let mut axes: Vec<usize> = (0..x.rank()).collect();
        axes.sort_by_key(|&axis| x.dim(axis) < wanted[axis]);
        axes.into_iter().fold(x, |x, axis| self.stretch(x, axis, wanted[axis]))
    }

    /// `x` with this axis of length `wanted` or 1.
    fn stretch(&mut self, x: Value, axis: usize, wanted: usize) -> Value {
        let (have, dtype) = (x.dim(axis), x.dtype());
        if have == wanted || have == 1 {
            x
        } else if self.dice.one_in(4) {
            call!(self, x, axis, dtype => x.sum_keepdims(axis).cast(dtype))
        } else if have > wanted {
            let start = self.dice.pick(&[0, 1, have - wanted]) as i64;
            let part = Pick::Slice(Some(start), Some(start + wanted as i64), 1);
            call!(self, x, part, axis => x.take(part.clone(), axis))
        } else if self.dice.one_in(2) {
            let mut widths = vec![[0, 0]; x.rank()];
            let before = self.dice.pick(&[0, 1, wanted - have]);
            widths[axis] = [before, wanted - have - before];
            call!(self, x, widths => x.pad(&widths))
        } else {
            let positions = call!(self, wanted => gradlift::arange(wanted).cast(DType::I64));
            call!(self, x, positions, have, axis => x.take(positions - positions / have * have, axis))
        }
    }

    /// The next operand, with `x`'s precision and a shape that broadcasts with `x`'s. If `x` is complex, it
    /// may still be real.
    pub fn partner(&mut self, x: Value) -> Value {
        let (shape, room) = (x.shape(), self.room().max(x.size()));
        let agrees = |y: Value| {
            broadcast(&shape, &y.shape()).is_some_and(|both| both.iter().product::<usize>() <= room)
        };
        let y = if self.dice.one_in(3) { self.operand() } else { self.operand_where(agrees) };
        let y = if y.dtype() == x.dtype().real() { y } else { self.cast(y, x.dtype()) };
        if y.rank() > 0 && y.size().saturating_mul(x.size()) <= room && self.dice.one_in(8) {
            // Every element meets every other, as in the distances between pairs.
            let crossed = [vec![y.size()], vec![1; x.rank()]].concat();
            return call!(self, y, crossed => y.reshape(&crossed));
        }
        if agrees(y) { y } else { self.within(y, &shape) }
    }

    /// An axis of `x`, counted from either end.
    pub fn axis(&mut self, x: Value) -> i64 {
        self.dice.below(2 * x.rank()) as i64 - x.rank() as i64
    }

    /// `x` with at least this many axes.
    pub fn ranked(&mut self, mut x: Value, rank: usize) -> Value {
        // Counted beforehand, since in a trace that has failed every tensor has rank 0.
        for _ in x.rank()..rank {
            let extent = self.tracer.program.extent(&mut self.dice);
            let extent = if extent.saturating_mul(x.size()) <= self.room() { extent } else { 1 };
            let shape = [vec![extent], x.shape()].concat();
            x = call!(self, x, shape => x.unsqueeze(-1), x.broadcast_to(&shape));
        }
        x
    }
}
