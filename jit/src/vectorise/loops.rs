//! The loops of one nest, and its body at each step.

use gradlift_trace::graph::{Binary, Elem};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::pattern::{Count, Pattern};
use super::plan::Plan;
use super::reduce::Accumulator;
use super::{Computer, Context, Lanes};
use crate::loops::{Expr, Mode, Nest, points};
use crate::vector::{Argument, Builder, Inst, Op, Type, Value, Width};

/// A nest with this many points checks for cancellation at each row.
const LONG_NEST: usize = 1 << 28;

/// Where in its row a step starts: `counter + offset` points along.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub counter: Option<Value>,
    pub offset: usize,
}

/// Vectorises one nest.
pub struct Vectoriser<'a> {
    pub c: Computer<'a>,
    pub nest: &'a Nest,
    pub plan: &'a Plan,
    /// For each expression, the stores that follow it. The extra entry at the end has those that must wait, because
    /// the nest reads what they overwrite.
    stores_after: Vec<SmallVec<[usize; 2]>>,
    /// How often each expression is used.
    pub uses: Vec<usize>,
    /// Each pointer at the start of the current row.
    pub pointers: Vec<Value>,
    pub position: Position,
    pub accumulators: Vec<Accumulator>,
    /// The interleaved stores that wait for the rest of their groups.
    pub waiting: HashMap<Pattern, Lanes>,
    /// In a recurrence, the load of what the point before stored, and the variable that holds it.
    forwarded: Option<(usize, Value)>,
}

pub fn emit(context: Context<'_>, b: &mut Builder, nest: &Nest, plan: &Plan) {
    for (store, &pattern) in nest.stores.iter().zip(&plan.accesses.stores) {
        if matches!(store.mode, Mode::Reduce { fresh: true, .. }) && plan.revisits(pattern) {
            let starting = nest.starting(store);
            emit(context, b, &starting, &Plan::new(context, &starting));
        }
    }
    let read: HashSet<_> = nest.loads().map(|access| context.program.owner(access.place.buf)).collect();
    let (mut stores_after, mut uses) =
        (vec![SmallVec::new(); nest.exprs.len() + 1], vec![0; nest.exprs.len()]);
    for (number, store) in nest.stores.iter().enumerate() {
        let waits = read.contains(&context.program.owner(store.access.place.buf));
        stores_after[if waits { nest.exprs.len() } else { store.value }].push(number);
        uses[store.value] += 1;
    }
    for (expr, _) in &nest.exprs {
        if let Expr::Calc(_, args) = expr {
            args.iter().for_each(|&arg| uses[arg] += 1);
        }
    }
    let pointers = plan.accesses.pointers.iter().map(|pointer| {
        let origin = b.argument(Argument::Pointer(pointer.origin.clone()), Type::Word);
        if pointer.band_stride == 0 {
            return origin;
        }
        let start = b.argument(Argument::BlockStart, Type::Word);
        let distance = b.times(start, pointer.band_stride);
        b.add(origin, distance)
    });
    let pointers = pointers.collect();
    // The truth values of one register pass through a word.
    let truth_width = if b.lanes(plan.narrowest) <= 8 { plan.narrowest } else { Width::Double };
    let mut vectoriser = Vectoriser {
        c: Computer { b, points: 0, truth_width, fma: context.target.fma },
        nest,
        plan,
        stores_after,
        uses,
        pointers,
        position: Position::default(),
        accumulators: Vec::new(),
        waiting: HashMap::new(),
        forwarded: None,
    };
    vectoriser.outer(0);
    b.forget();
}

impl Vectoriser<'_> {
    fn count(&mut self, count: Count) -> Value {
        match count.fixed() {
            Some(count) => self.c.b.word(count as i64),
            None => {
                let rows = self.c.b.argument(Argument::BlockRows, Type::Word);
                self.c.b.times(rows, count.per_row as i64)
            }
        }
    }

    /// The outer loops from this depth on.
    fn outer(&mut self, depth: usize) {
        if let Some(axis) = self.plan.outer.get(depth) {
            let (end, before) = (self.count(axis.count), self.pointers.clone());
            let counter = self.c.b.open_loop();
            for (pointer, &stride) in self.pointers.iter_mut().zip(&axis.strides) {
                let distance = self.c.b.times(counter, stride);
                *pointer = self.c.b.add(*pointer, distance);
            }
            self.outer(depth + 1);
            self.c.b.close_loop(counter, 1, end, false);
            self.pointers = before;
        } else {
            if points(&self.nest.extents) >= LONG_NEST {
                self.c.poll();
            }
            self.row();
        }
        self.finish_accumulators(depth);
    }

    fn row(&mut self) {
        let (count, step) = (self.plan.vector.count, self.plan.step);
        if !self.plan.is_looped {
            for offset in (0..count.most()).step_by(step) {
                self.step(Position { counter: None, offset }, step.min(count.most() - offset));
            }
            return;
        }
        self.forwarded = self.forwarded_load();
        let all = self.count(count);
        let end = match count.fixed() {
            Some(count) => self.c.b.word((count / step * step) as i64),
            None => self.c.b.with_constant(Op::And, all, -(step as i64) as u64),
        };
        if count.most() >= step {
            let counter = self.c.b.open_loop();
            self.step(Position { counter: Some(counter), offset: 0 }, step);
            self.c.b.close_loop(counter, step, end, count.cases[1] < step);
        }
        let tails =
            count.cases.map(|count| (Position { counter: None, offset: count / step * step }, count % step));
        for (&case, (position, left)) in count.cases.iter().zip(tails).filter(|(_, (_, left))| *left > 0) {
            if count.fixed().is_some() {
                return self.step(position, left);
            }
            self.c.b.open_if();
            self.step(position, left);
            self.c.b.close_if(all, true, case as i64);
        }
    }

    /// The load in a recurrent row that a register can stand in for, and that register.
    fn forwarded_load(&mut self) -> Option<(usize, Value)> {
        let (vector, accesses) = (&self.plan.vector, &self.plan.accesses);
        let [store] = accesses.stores[..] else { return None };
        let follows = |load: &Option<Pattern>| load.is_some_and(|load| load.along(vector, 1) == store);
        let number = accesses.loads.iter().position(follows).filter(|_| vector.is_recurrent)?;
        (self.position, self.c.points) = (Position::default(), 1);
        let first = self.load(accesses.loads[number]?)[0];
        Some((number, self.c.b.variable(self.c.b.level(), first)))
    }

    /// Evaluates and stores everything at this many points.
    fn step(&mut self, position: Position, points: usize) {
        (self.position, self.c.points) = (position, points);
        let mut values: Vec<Lanes> = Vec::with_capacity(self.nest.exprs.len());
        for slice in 0..self.plan.slices() {
            values.clear();
            for number in 0..self.stores_after.len() {
                if number < self.nest.exprs.len() {
                    values.push(self.expression(number, slice, &values));
                }
                for store in self.stores_after[number].clone() {
                    self.write(store, slice, &values);
                }
            }
        }
        debug_assert!(self.waiting.is_empty(), "a step stores whole groups");
        self.finish_accumulators(self.plan.outer.len() + 1);
    }

    fn expression(&mut self, number: usize, slice: usize, values: &[Lanes]) -> Lanes {
        let exprs = &self.nest.exprs;
        let pattern = self.plan.accesses.loads[number].map(|pattern| self.plan.in_slice(pattern, slice));
        match (&exprs[number], pattern, self.forwarded) {
            (.., Some((load, variable))) if load == number => Lanes::from_elem(self.c.b.read(variable), 1),
            ((Expr::Iota(_), _), Some(pattern), _) => self.iota(pattern.data),
            (_, Some(pattern), _) => self.load(pattern),
            ((Expr::Scalar(atom), elem), ..) => self.c.scalar(*atom, *elem),
            ((Expr::Calc(calc, args), elem), ..) => {
                let operands: SmallVec<[&Lanes; 3]> = args.iter().map(|&arg| &values[arg]).collect();
                self.c.calc(*calc, &operands, exprs[args[0]].1, *elem)
            }
            ((expr, _), None, _) => unreachable!("{expr:?} has an access pattern"),
        }
    }

    fn write(&mut self, number: usize, slice: usize, values: &[Lanes]) {
        let (store, pattern) = (&self.nest.stores[number], self.plan.accesses.stores[number]);
        let (pattern, value) = (self.plan.in_slice(pattern, slice), &values[store.value]);
        match store.mode {
            Mode::Set => {
                self.store(pattern, value);
                if let Some((_, variable)) = self.forwarded {
                    self.c.b.assign(variable, Inst::new(Op::Copy, &value[..1]));
                }
            }
            Mode::Add if pattern.may_collide(&self.plan.vector) => self.add_in_order(pattern, value),
            Mode::Add => {
                debug_assert_ne!(pattern.elem, Elem::Bool);
                let before = self.load(pattern);
                let sum = self.c.zip(&before, value, |c, a, b| c.binary(Binary::Add, pattern.elem, a, b));
                self.store(pattern, &sum);
            }
            Mode::Reduce { kind, fresh } => self.reduce(number, pattern, (kind, fresh), values),
        }
    }
}
