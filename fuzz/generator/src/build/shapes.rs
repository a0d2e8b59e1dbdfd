//! Reductions and movement.

use gradlift::{DType, concat, stack};

use super::listing::Plain;
use super::{Site, Value};

impl Site<'_> {
    /// One axis of `x`, all of them, or some.
    fn axes(&mut self, x: Value) -> Vec<usize> {
        let count = self.dice.pick(&[1, 1, 1, 2, x.rank()]);
        self.dice.order(x.rank()).into_iter().take(count).collect()
    }

    pub fn reduce(&mut self, x: Value) -> Value {
        let axes = self.axes(x);
        let is_empty = axes.iter().any(|&axis| x.dim(axis) == 0);
        match self.dice.below(12) {
            0..=2 if !is_empty => {
                let x = self.real(x);
                call!(self, x, axes =>
                    x.max_axis(&axes), x.min_axis(&axes), x.max_keepdims(&axes), x.min_keepdims(&axes))
            }
            3 if x.size() > 0 && x.rank() > 0 => {
                let (x, axis) = (self.ordered(x), self.axis(x));
                call!(self, x, axis => x.argmax_axis(axis), x.argmin_axis(axis), x.argmax())
            }
            4 if x.rank() > 0 => {
                let axis = self.axis(x);
                call!(self, x, axis => x.cumsum(axis), x.cumsum(axis), x.cumprod(axis), x.roll(2, axis))
            }
            5 | 6 if x.dtype().is_float() => call!(self, x, axes =>
                x.softmax(&axes), x.log_softmax(&axes), x.logsumexp_axis(&axes), x.norm_axis(&axes),
                x - x.mean_keepdims(&axes), x.var_axis(&axes), x.prod_axis(&axes)),
            5 if x.dtype().is_complex() => call!(self, x, axes => x.norm_keepdims(&axes), x.prod_axis(&axes)),
            5..=9 if x.dtype() == DType::Bool => {
                call!(self, x, axes => x.any_axis(&axes), x.all_keepdims(&axes))
            }
            5 => call!(self, x, axes => x.prod_keepdims(&axes), x.any_axis(&axes)),
            _ => {
                call!(self, x, axes =>
                    x.sum_axis(&axes), x.sum_axis(&axes), x.sum_keepdims(&axes), x.mean_axis(&axes))
            }
        }
    }

    pub fn reshape(&mut self, x: Value) -> Value {
        let mut shape = x.shape();
        let axis = self.dice.below(x.rank());
        match self.dice.below(7) {
            0 | 1 if x.rank() > 0 => {
                let divisors: Vec<_> = (1..=16).filter(|&d| shape[axis].is_multiple_of(d)).collect();
                let part = self.dice.pick(&divisors);
                shape[axis] /= part;
                shape.insert(axis + self.dice.below(2), part);
            }
            2 if axis + 1 < x.rank() => shape[axis] *= shape.remove(axis + 1),
            3 if x.rank() > 1 => shape.reverse(),
            4 if shape.get(axis) == Some(&1) => return call!(self, x, axis => x.squeeze(axis)),
            2..=4 => return call!(self, x, axis => x.flatten(), x.unsqueeze(axis)),
            _ => {
                let axis = self.dice.between(0, x.rank());
                shape.insert(axis, self.tracer.program.extent(&mut self.dice));
                return call!(self, x, axis, shape => x.unsqueeze(axis).broadcast_to(&shape));
            }
        }
        call!(self, x, shape => x.reshape(&shape))
    }

    pub fn permute(&mut self, x: Value) -> Value {
        let (order, axes) = (self.dice.order(x.rank()), self.axes(x));
        match x.rank() {
            0 => x,
            1 => call!(self, x => x.flip(0), x.flip(0), x.diag()),
            2 => {
                call!(self, x, axes =>
                    x.t(), x.t(), x.herm(), x.flip(&axes), x.diag(), x.tril(), x.triu(), x.trace())
            }
            _ => {
                call!(self, x, order, axes =>
                    x.permute(&order), x.permute(&order), x.transpose(), x.flip(&axes), x.tril())
            }
        }
    }

    pub fn join(&mut self, x: Value) -> Vec<Value> {
        let axis = self.dice.below(x.rank());
        match if x.rank() == 0 { 0 } else { self.dice.below(8) } {
            0 | 1 => {
                let count =
                    self.dice.pick(&[1, 2, 2, 3, 3, 4, 6, 9, 17]).min(self.room() / x.size().max(1) + 2);
                let mut parts = vec![x];
                for _ in 1..count {
                    let part = self.operand();
                    parts.push(self.like(part, x));
                }
                vec![call!(self, parts, axis => stack(&parts, axis), stack(&parts, -1))]
            }
            2 => {
                let widths: Vec<_> =
                    (0..x.rank()).map(|_| [(); 2].map(|()| self.dice.pick(&[0, 0, 1, 2, 5]))).collect();
                vec![call!(self, x, widths => x.pad(&widths))]
            }
            3 if x.dim(axis) <= 4 => self.results(x.unstack(axis), || format!("{x:?}.unstack({axis})")),
            3 | 4 => {
                let first = self.dice.between(0, x.dim(axis));
                let sizes = [first, x.dim(axis) - first];
                let mut parts =
                    self.results(x.split(sizes, axis), || format!("{x:?}.split({sizes:?}, {axis})"));
                if self.dice.one_in(2) {
                    return parts;
                }
                parts.reverse();
                vec![call!(self, parts, axis => concat(&parts, axis))]
            }
            _ => {
                let mut parts = vec![x];
                for _ in 0..self.dice.between(1, 2) {
                    let (part, mut shape) = (self.operand(), x.shape());
                    shape[axis] = self.dice.pick(&[shape[axis], 1, 3]);
                    let part = self.fit(part, x.dtype(), &shape);
                    parts.insert(self.dice.between(0, parts.len()), part);
                }
                self.results(vec![concat(parts.plain(), axis)], || format!("concat({parts:?}, {axis})"))
            }
        }
    }
}
