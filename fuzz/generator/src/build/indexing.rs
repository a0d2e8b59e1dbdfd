//! Slices, gathers, updates and scatters.

use gradlift::DType;

use super::listing::{Pick, Plain};
use super::{Site, Value};

impl Site<'_> {
    /// Indices of an axis of length `len`, with repeats. A few are left as they come, and may be out of
    /// range.
    fn indices(&mut self, len: usize, shape: Option<Vec<usize>>, most: usize) -> Value {
        let i = self.operand_where(|value| value.dtype() == DType::I64);
        let i = match shape {
            Some(shape) => self.within(i, &shape),
            None if i.rank() > 2 || self.dice.one_in(3) => self.scalar(i),
            None => self.small_part(i, most),
        };
        let mut i = self.ordered(i);
        let last = len as i64 - 1;
        if i.dtype().is_float() {
            if self.dice.one_in(8) {
                return call!(self, i, last => i.floor().clamp(0, last), i.ceil());
            }
            let scale = len as f64 * 0.75;
            i = call!(self, i, scale => (i * scale).cast(DType::I64));
        }
        if self.dice.one_in(16) {
            return call!(self, i => i + 1, i - 1, i * 1, i * 2);
        }
        call!(self, i, len, last =>
            i - i / len * len, i - i / len * len - len, i.clamp(0, last),
            i.maximum(-1 - last).minimum(last), i & last)
    }

    fn slice(&mut self, len: usize) -> Pick {
        let len = len as i64;
        let start = self.dice.pick(&[None, None, Some(1), Some(2), Some(len / 2), Some(-2)]);
        let end = self.dice.pick(&[None, None, Some(-1), Some(-2), Some(len / 2 + 1), Some(len + 3)]);
        match self.dice.pick(&[1, 1, 1, 1, 2, 3, -1, -2]) {
            step @ 1.. => Pick::Slice(start, end, step),
            step => Pick::Slice(end, start, step),
        }
    }

    /// An index for each of the first axes of `x`.
    fn picks(&mut self, x: Value) -> Vec<Pick> {
        let shape = x.shape();
        let count = self.dice.between(1, shape.len());
        // The lists and tensors among the indices must broadcast together.
        let mut common: Option<Vec<usize>> = None;
        let mut picks = Vec::new();
        for (axis, &len) in shape[..count].iter().enumerate() {
            let most = self.room() / (x.size() / len.max(1)).max(1);
            let position = |site: &mut Site| site.dice.below(2 * len) as i64 - len as i64;
            picks.push(match self.dice.below(12) {
                0..=3 if axis + 1 < count => Pick::All,
                4 | 5 if len > 0 => Pick::One(position(self)),
                6 if len > 0 && common.is_none() => {
                    let count = self.dice.pick(&[0, 1, 2, 3, 5, 9, 21]).min(most);
                    common = Some(vec![count]);
                    Pick::List((0..count).map(|_| position(self)).collect())
                }
                7.. if len > 0 => {
                    let indices = self.indices(len, common.clone(), most);
                    common.get_or_insert(indices.shape());
                    Pick::By(indices)
                }
                _ => self.slice(len),
            });
        }
        picks
    }

    /// Looks `x` up in a table, which is mostly sorted.
    pub fn search(&mut self, x: Value) -> Value {
        let (x, len) = (self.float(x), self.dice.pick(&[1, 2, 3, 7, 16]));
        let shape = if x.rank() == 2 && self.dice.one_in(2) { vec![x.dim(0), len] } else { vec![len] };
        let [knots, values] = [(); 2].map(|()| {
            let table = self.operand();
            self.fit(table, x.dtype(), &shape)
        });
        let knots = call!(self, knots => knots.abs().cumsum(-1) - 2.0, knots.square().cumsum(-1), -knots);
        call!(self, x, knots, values => knots.searchsorted(x), x.interp(knots, values), x.interp(knots, values))
    }

    pub fn read(&mut self, x: Value) -> Value {
        let x = self.ranked(x, 1);
        let picks = self.picks(x);
        call!(self, x, picks => x.at(picks.clone()))
    }

    pub fn write(&mut self, x: Value) -> Value {
        let x = self.ranked(x, 1);
        let picks = self.picks(x);
        let shape = x.at(picks.plain()).shape();
        if shape.iter().product::<usize>() > 4 * self.room() {
            return x;
        }
        // Writing what was read from the same tensor is where an update in place can go wrong.
        let y = if self.dice.one_in(4) { self.read(x) } else { self.operand() };
        let y = self.cast(y, x.dtype());
        let y = self.within(y, &shape);
        if x.dtype() == DType::Bool {
            return call!(self, x, picks, y => x.set(picks.clone(), y));
        }
        call!(self, x, picks, y =>
            x.set(picks.clone(), y), x.set(picks.clone(), y), x.scatter_add(picks.clone(), y),
            x.scatter_add(picks.clone(), y), x.set(picks.clone(), x.at(picks.clone()) * y))
    }
}
