//! Branches and loops.

use gradlift::{
    DType, Tensor, cond, constant, for_loop, repeat_checkpointed, scan, scan_checkpointed, stack, while_loop,
};

use super::listing::Plain;
use super::{MOST_RESULTS, Scope, Site, Value};

/// The most steps of a loop or rows of a batch that are spelled out.
const MOST_SPELLED_OUT: usize = 5;

/// The stack of the first tensors of the rows, that of the second, and so on.
pub fn stacked(rows: &[Vec<Tensor>]) -> Vec<Tensor> {
    (0..rows[0].len()).map(|k| stack(rows.iter().map(|row| row[k]).collect::<Vec<_>>(), 0)).collect()
}

impl Site<'_> {
    pub fn spells_out(&self, count: usize) -> bool {
        self.tracer.spelled_out
            && (1..=MOST_SPELLED_OUT).contains(&count)
            && self.scope.runs <= MOST_SPELLED_OUT
    }

    /// A value like each of `wanted`: mostly one of the `results`, and otherwise one of `others` as it is.
    fn matched(&mut self, wanted: &[Value], mut results: Vec<Value>, others: &[Value]) -> Vec<Value> {
        if self.dice.one_in(6) {
            return self.rotated(wanted, results[0]);
        }
        let mut values = Vec::new();
        for &like in wanted {
            let alike = |value: &Value| value.dtype() == like.dtype() && value.shape() == like.shape();
            let value = if results.is_empty() || self.dice.one_in(4) {
                self.dice.pick(others)
            } else {
                results.remove(results.iter().position(alike).unwrap_or(0))
            };
            values.push(self.like(value, like));
        }
        values
    }

    /// Each of `values` in the place of the one before it, and most with a row replaced by `patch`. So results
    /// are made in one another's memory.
    fn rotated(&mut self, values: &[Value], patch: Value) -> Vec<Value> {
        let rotate = |k: usize| {
            let mut x = values[(k + 1) % values.len()];
            if x.rank() > 0 && x.size() > 0 && !self.dice.one_in(4) {
                let row = self.fit(patch, x.dtype(), &x.shape()[1..]);
                x = call!(self, x, row => x.set(0, row), x.set(-1, row));
            }
            self.like(x, values[k])
        };
        (0..values.len()).map(rotate).collect()
    }

    pub fn cond(&mut self, x: Value) -> Vec<Value> {
        let pattern = self.operands(x, 2);
        let test = self.operand();
        let test = self.scalar(test);
        let test = self.truth(test);
        let side = |role: &str, k: usize| {
            self.tracer.listing.closure(role, Vec::new(), |_| {
                let results = self.tracer.block(self.inner(1), &pattern, &self.step.bodies[k]);
                let scope = &mut self.inner(1);
                let mut site = self.fork(scope);
                site.dice.0 ^= k as u64;
                site.matched(&pattern, results, &pattern)
            })
        };
        let results = cond(test.0, || side("then", 0), || side("otherwise", 1));
        self.results(results, || format!("cond({test:?}, then, otherwise)"))
    }

    /// Some operands, of which many have the shape of the first, so that a step can exchange them.
    fn carries(&mut self, x: Value) -> Vec<Value> {
        let carries = self.operands(x, 2);
        carries
            .into_iter()
            .map(|carry| if self.dice.one_in(2) { self.like(carry, x) } else { carry })
            .collect()
    }

    fn trips(&mut self, carries: &[Value]) -> usize {
        let size = carries.iter().map(|carry| carry.size()).max().unwrap_or(0);
        self.dice.pick(&[0, 1, 2, 2, 3, 3, 3, 4, 5, 7, 10, 19]).min((4 * self.room() / size.max(8)).max(2))
    }

    /// The next carries, and then the other results. The carries are the last parameters.
    fn advance(&self, scope: &Scope, given: Vec<Tensor>, carries: Vec<Tensor>) -> (Vec<Tensor>, Vec<Tensor>) {
        let (first, count) = (given.len(), carries.len());
        let mut next = self.function_with(scope, [given, carries].concat(), |site, parameters, results| {
            let mut next = site.matched(&parameters[first..], results.clone(), parameters);
            if self.step.kind == crate::program::Kind::Scan {
                next.extend(results.iter().rev().take(MOST_RESULTS - 1));
                next.extend(site.dice.one_in(3).then(|| site.dice.pick(parameters)));
            }
            next
        });
        let rest = next.split_off(count);
        (next, rest)
    }

    pub fn counted_loop(&mut self, x: Value) -> Vec<Value> {
        let init = self.carries(x);
        let (count, checkpointed) = (self.trips(&init), self.dice.one_in(6));
        let scope = &self.inner(count.div_ceil(4));
        let step = |number, carries| self.advance(scope, Vec::from_iter(number), carries).0;
        let last = if self.spells_out(count) {
            (0..count as i64)
                .fold(init.plain(), |carries, k| step((!checkpointed).then(|| constant(k)), carries))
        } else if checkpointed {
            repeat_checkpointed(count, |carries| step(None, carries), init.plain())
        } else {
            for_loop(count, |number, carries| step(Some(number), carries), init.plain())
        };
        let name = if checkpointed { "repeat_checkpointed" } else { "for_loop" };
        self.results(last, || format!("{name}({count}, f, {init:?})"))
    }

    /// `x` and perhaps another operand, with one length of their first axis.
    pub fn rows(&mut self, x: Value) -> Vec<Value> {
        let x = self.ranked(x, 1);
        let mut rows = vec![x];
        if self.dice.one_in(2) {
            let y = self.operand();
            let y = self.small_part(y, self.room() / x.dim(0).max(1));
            let row = if y.rank() > 0 && y.dim(0) == x.dim(0) { y.shape()[1..].to_vec() } else { y.shape() };
            rows.push(self.resize(y, &[vec![x.dim(0)], row].concat()));
        }
        rows
    }

    pub fn scan(&mut self, x: Value) -> Vec<Value> {
        let x = self.small_part(x, 20_000 / self.scope.runs);
        let xs = self.rows(x);
        let (count, first) = (xs[0].dim(0), self.operand());
        let first = self.small_part(first, 4 * self.room() / count.max(1));
        let (init, checkpointed) = (self.carries(first), self.dice.one_in(6));
        let init: Vec<_> =
            init.into_iter().map(|x| self.small_part(x, 4 * self.room() / count.max(1))).collect();
        let scope = &self.inner(count);
        let step = |carries, row| self.advance(scope, row, carries);
        let (last, ys) = if self.spells_out(count) {
            let (mut carries, mut rows) = (init.plain(), vec![Vec::new(); count]);
            for (k, row) in rows.iter_mut().enumerate() {
                (carries, *row) = step(carries, xs.iter().map(|x| x.at(k)).collect());
            }
            (carries, stacked(&rows))
        } else if checkpointed {
            scan_checkpointed(step, init.plain(), xs.plain())
        } else {
            scan(step, init.plain(), xs.plain())
        };
        let name = if checkpointed { "scan_checkpointed" } else { "scan" };
        self.results([last, ys].concat(), || format!("{name}(f, {init:?}, {xs:?})"))
    }

    pub fn while_loop(&mut self, x: Value) -> Vec<Value> {
        let init = self.carries(x);
        let (most, wanted) = (self.trips(&init), self.operand());
        let wanted = self.fit(wanted, DType::I64, &[]);
        let limit = call!(self, wanted, most => wanted.abs().minimum(most), wanted.full_like(most));
        let max_steps = match self.dice.below(12) {
            0 => Some(most / 2),
            1..4 if !self.scope.reversed => None,
            _ => Some(most + self.dice.below(3)),
        };
        let (scope, watches) = (&self.inner(most.div_ceil(4)), self.dice.one_in(2));
        let test = |(count, carries): (Tensor, Vec<Tensor>)| {
            let goes_on = count.lt(limit.0);
            if watches { goes_on & !carries[0].real().sum().gt(3) } else { goes_on }
        };
        let step = |(count, carries): (Tensor, _)| (count + 1, self.advance(scope, vec![count], carries).0);
        let (count, mut last) = while_loop(test, step, (constant(0i64), init.plain()), max_steps);
        last.extend(self.dice.one_in(2).then_some(count));
        let watch = if watches { " & !first.sum().gt(3)" } else { "" };
        self.results(last, || format!("while_loop(count.lt({limit:?}){watch}, f, {init:?}, {max_steps:?})"))
    }

    pub fn chain(&mut self, x: Value) -> Vec<Value> {
        let most = self.dice.pick(&[1, 3, 6, 50]);
        let init: Vec<_> = self.carries(x).into_iter().map(|carry| self.small_part(carry, most)).collect();
        let is_flat = self.step.bodies[0].iter().all(|step| step.bodies.is_empty());
        let count = if is_flat && self.scope.runs == 1 { self.dice.between(20, 160) } else { 2 };
        let scope = &self.inner(count * 4);
        let step = |carries: Vec<Tensor>| self.advance(scope, Vec::new(), carries).0;
        let last = self.tracer.listing.once(count, init.plain(), step);
        self.results(last, || format!("(0..{count}).fold({init:?}, f)"))
    }
}
