//! The innermost loop of a nest: vectors, unrolled, with several accumulators, and then single points.
//!
//! No access reaches past the last point, and none assumes alignment.

use cranelift_codegen::ir::Value;
use gradlift_trace::graph::{Binary, Elem, Reduction};
use smallvec::{SmallVec, smallvec};

use super::Emitter;
use super::lanes::{Lanes, is_vectorised};
use super::nest::{Route, Stream};
use super::points::Points;
use super::walk::{Axis, Count};
use crate::loops::{Atom, Calc, Expr, Mode, Nest, identity};

/// How one row of a nest is emitted.
pub struct Row<'n> {
    pub nest: &'n Nest,
    pub loads: Vec<Option<Route>>,
    pub stores: Vec<Route>,
    pub modes: Vec<Mode>,
    pub axis: Axis,
    /// For each expression, whether it changes along the row, and how often it is used.
    pub varies: Vec<bool>,
    pub uses: Vec<usize>,
    /// For each expression, the stores that follow it. The extra entry at the end has those that must wait.
    pub stores_after: Vec<SmallVec<[usize; 2]>>,
    /// The stores that reduce the row to one element, in registers.
    pub totals: Vec<(usize, Reduction)>,
    /// The points per vector step, and the vector steps per turn of the main loop.
    width: usize,
    unroll: usize,
    /// The points per vector, where a 256-bit routine does the vectors instead.
    wide: Option<usize>,
    /// The values that hold for the whole nest.
    fixed: Steady,
}

/// The expressions that do not change along a row, as scalars and as vectors.
#[derive(Clone)]
pub struct Steady {
    pub scalars: Vec<Option<Value>>,
    pub vectors: Vec<Option<Lanes>>,
}

impl<'n> Row<'n> {
    pub fn new(
        e: &mut Emitter,
        nest: &'n Nest,
        (loads, stores, modes): (Vec<Option<Route>>, Vec<Route>, Vec<Mode>),
        axis: Axis,
        independent: bool,
    ) -> Row<'n> {
        let (mut varies, mut uses) = (Vec::<bool>::new(), vec![0; nest.exprs.len()]);
        for ((expr, _), route) in nest.exprs.iter().zip(&loads) {
            let args = if let Expr::Calc(_, args) = expr { &args[..] } else { &[] };
            args.iter().for_each(|&arg| uses[arg] += 1);
            varies
                .push(route.is_some_and(|route| !route.stays(&axis)) || args.iter().any(|&arg| varies[arg]));
        }
        let program = e.unit.program;
        let read = |(expr, _): &(Expr, Elem)| {
            if let Expr::Load(access) = expr { Some(program.owner(access.place.buf)) } else { None }
        };
        let read: hashbrown::HashSet<_> = nest.exprs.iter().filter_map(read).collect();
        let (mut stores_after, mut totals) = (vec![SmallVec::new(); nest.exprs.len() + 1], Vec::new());
        for (number, store) in nest.stores.iter().enumerate() {
            uses[store.value] += 1;
            let waits = read.contains(&program.owner(store.access.place.buf));
            stores_after[if waits { nest.exprs.len() } else { store.value }].push(number);
            if let Mode::Reduce { kind, .. } = store.mode
                && stores[number].stays(&axis)
            {
                totals.push((number, kind));
            }
        }
        let fixed = Steady { scalars: vec![None; nest.exprs.len()], vectors: vec![None; nest.exprs.len()] };
        let mut row = Row {
            nest,
            loads,
            stores,
            modes,
            axis,
            varies,
            uses,
            stores_after,
            totals,
            width: 1,
            unroll: 1,
            wide: None,
            fixed,
        };
        if independent && e.unit.host.wide {
            row.wide = row.wide_width();
        }
        if independent && e.unit.host.vectors && row.wide.is_none() {
            row.choose_width();
        }
        for (number, (expr, elem)) in nest.exprs.iter().enumerate() {
            if let Expr::Scalar(atom) = *expr {
                let scalar = e.atom(atom);
                row.fixed.scalars[number] = Some(scalar);
                row.fixed.vectors[number] = (row.width > 1).then(|| match atom {
                    Atom::Const(value) => e.splat_constant(value, row.width),
                    Atom::Reg(_) => e.splat(scalar, *elem, row.width),
                });
            }
        }
        row
    }

    fn choose_width(&mut self) {
        let (nest, axis) = (self.nest, &self.axis);
        let vectorised = |number: usize| match &nest.exprs[number] {
            (Expr::Calc(Calc::Binary(Binary::Shl | Binary::Shr), args), _) => !self.varies[args[1]],
            (Expr::Calc(calc, args), elem) => is_vectorised(*calc, nest.exprs[args[0]].1, *elem),
            (Expr::Load(_), _) => self.loads[number].is_some_and(|route| route.is_contiguous(axis)),
            _ => true,
        };
        let exprs = (0..nest.exprs.len()).filter(|&number| self.varies[number]).map(vectorised);
        let work: Vec<bool> = exprs
            .chain(self.stores.iter().map(|route| route.is_contiguous(axis) || route.stays(axis)))
            .collect();
        let width = if nest.exprs.iter().any(|(_, elem)| *elem == Elem::F32) { 4 } else { 2 };
        if axis.count.most() >= width
            && 2 * work.iter().filter(|&&vectorised| vectorised).count() > work.len()
        {
            self.width = width;
            self.unroll = match work.len() {
                ..=6 => 4,
                7..=14 => 2,
                _ => 1,
            };
        }
    }

    pub fn emit(&self, e: &mut Emitter, pointers: &[Value]) {
        let steady = self.steady(e, pointers);
        let mut totals = match (self.wide, self.width) {
            (Some(width), _) => self.wide_vectors(e, width, pointers, &steady),
            (None, 1) => self.identities(e, 1).iter().map(|total| total[0]).collect(),
            (None, _) => self.vectors(e, pointers, &steady),
        };
        // How many points the vectors took, where that is known now.
        let done = match (self.axis.count, self.wide.unwrap_or(self.width)) {
            (_, 1) => Some(0),
            (Count::Fixed(count), width) => Some(count / width * width),
            (Count::Varying { .. }, _) => None,
        };
        let single = |e: &mut Emitter, pointers: &[Value], offset: usize, totals: &[Value]| {
            let mut totals: Vec<Lanes> = totals.iter().map(|&total| smallvec![total]).collect();
            self.evaluate(e, Points { offset, ..Points::single(pointers) }, &steady, &mut totals);
            totals.iter().map(|total| total[0]).collect()
        };
        let step = self.wide.unwrap_or(self.width * self.unroll);
        match (self.axis.count, done) {
            (Count::Fixed(count), Some(done)) if count == done => {}
            (Count::Fixed(count), Some(done)) if count == done + 1 => {
                totals = single(e, pointers, done, &totals)
            }
            (Count::Varying { multiple, .. }, None) if multiple % step == 0 => {}
            (count, _) => {
                let to = e.count(count);
                let body = |e: &mut Emitter, point: Value, totals: &[Value]| {
                    let pointers = self.moved(e, pointers, point);
                    single(e, &pointers, 0, totals)
                };
                totals = if let Some(done) = done {
                    let from = e.integer(done);
                    e.do_while((from, to, 1), &totals, body)
                } else {
                    let from = e.round_down(count, step);
                    e.for_range((from, to, 1), &totals, body)
                };
            }
        }
        for (&(number, kind), mut total) in self.totals.iter().zip(totals) {
            let route = self.stores[number];
            if self.modes[number] != (Mode::Reduce { kind, fresh: true }) {
                let before = self.load(e, route, Points::single(pointers))[0];
                total = e.combine(kind, route.elem, before, total);
            }
            self.store(e, route, Points::single(pointers), &smallvec![total]);
        }
    }

    fn steady(&self, e: &mut Emitter, pointers: &[Value]) -> Steady {
        let mut steady = self.fixed.clone();
        let mut values: Vec<Lanes> = Vec::with_capacity(self.nest.exprs.len());
        for (number, (_, elem)) in self.nest.exprs.iter().enumerate() {
            if !self.varies[number] && steady.scalars[number].is_none() {
                let scalar = self.expression(e, number, Points::single(pointers), &values, &steady)[0];
                steady.scalars[number] = Some(scalar);
                steady.vectors[number] = (self.width > 1).then(|| e.splat(scalar, *elem, self.width));
            }
            values.push(steady.scalars[number].into_iter().collect());
        }
        steady
    }

    fn identities(&self, e: &mut Emitter, width: usize) -> Vec<Lanes> {
        self.totals
            .iter()
            .map(|&(number, kind)| e.splat_constant(identity(kind, self.stores[number].elem), width))
            .collect()
    }

    fn moved(&self, e: &mut Emitter, pointers: &[Value], points: Value) -> Vec<Value> {
        pointers
            .iter()
            .zip(&self.axis.strides)
            .map(|(&pointer, &stride)| e.advance(pointer, points, stride))
            .collect()
    }

    /// The streams of the `Iota`s that vary.
    pub fn counted(&self) -> impl Iterator<Item = (usize, Stream)> {
        let iotas = (0..self.nest.exprs.len())
            .filter(|&k| self.varies[k] && matches!(self.nest.exprs[k].0, Expr::Iota(_)));
        iotas.filter_map(|number| Some((number, self.loads[number]?.data)))
    }

    /// Emits the whole vectors of the row. Returns the totals so far.
    fn vectors(&self, e: &mut Emitter, pointers: &[Value], steady: &Steady) -> Vec<Value> {
        let (width, step) = (self.width, self.width * self.unroll);
        let looped = !matches!(self.axis.count, Count::Fixed(count) if count < 2 * step + width);
        let mut totals = vec![self.identities(e, width); if looped { self.unroll } else { 1 }];
        let counter = |(_, stream): (usize, Stream)| {
            let ends = [0, self.axis.strides[stream.pointer]]
                .map(|step| e.offset(pointers[stream.pointer], stream.distance + step));
            e.pack(&ends, Elem::I64)[0]
        };
        let counters: Vec<Value> = self.counted().map(counter).collect();
        if looped {
            let range = (e.integer(0), e.round_down(self.axis.count, step), step);
            let state: Vec<Value> =
                counters.iter().chain(totals.iter().flatten().flatten()).copied().collect();
            let restore = |totals: &mut [Vec<Lanes>], state: &[Value]| {
                totals
                    .iter_mut()
                    .flatten()
                    .flatten()
                    .zip(&state[counters.len()..])
                    .for_each(|(total, &value)| *total = value);
            };
            let body = |e: &mut Emitter, point: Value, state: &[Value]| {
                restore(&mut totals, state);
                let (pointers, counters) = (&self.moved(e, pointers, point), &state[..counters.len()]);
                for (copy, totals) in totals.iter_mut().enumerate() {
                    self.evaluate(
                        e,
                        Points { pointers, counters, offset: copy * width, width },
                        steady,
                        totals,
                    );
                }
                let stepped = self
                    .counted()
                    .zip(counters)
                    .map(|((_, stream), &counter)| self.count_on(e, counter, stream, step));
                stepped.chain(totals.iter().flatten().flatten().copied()).collect()
            };
            let state = match self.axis.count {
                Count::Varying { multiple, .. } if multiple % step != 0 => e.for_range(range, &state, body),
                _ => e.do_while(range, &state, body),
            };
            restore(&mut totals, &state);
        }
        if let Count::Fixed(count) = self.axis.count {
            for offset in (if looped { count / step * step } else { 0 }..count / width * width).step_by(width)
            {
                self.evaluate(
                    e,
                    Points { pointers, counters: &counters, offset, width },
                    steady,
                    &mut totals[0],
                );
            }
        }
        let fold = |(k, &(number, kind)): (usize, &(usize, Reduction))| {
            e.fold(kind, self.stores[number].elem, totals.iter().flat_map(|copy| copy[k].iter().copied()))
        };
        self.totals.iter().enumerate().map(fold).collect()
    }
}
