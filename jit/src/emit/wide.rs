//! Hands the whole vectors of a long row to a 256-bit routine.

use cranelift_codegen::ir::{InstBuilder, Signature, Value, types};
use cranelift_codegen::isa::CallConv;
use gradlift_trace::graph::{Binary, Elem, Reduction, Scalar, Unary};
use smallvec::smallvec;

use super::lanes::vector_type;
use super::nest::{Route, Stream};
use super::row::{Row, Steady};
use super::walk::Count;
use super::{Emitter, Job};
use crate::loops::{Atom, Calc, Expr, Mode, Store, combiner, identity};
use crate::wide::build::{Builder, Parts, supports, twin};
use crate::wide::{Fixed, Operand, VECTOR, opcodes};

/// A row of fewer vectors, or of fewer vector instructions in all, does not repay the call.
const LEAST_VECTORS: usize = 4;
const LEAST_WORK: usize = 48;

/// One row on its way to a routine.
struct Translation<'t> {
    row: &'t Row<'t>,
    width: usize,
    builder: Builder,
    /// The routine's arguments.
    arguments: Vec<Value>,
    /// The routine's number for each of the nest's pointers that it uses.
    pointers: Vec<Option<usize>>,
    /// For each expression that does not vary its value, and for each `Iota` that does its counter.
    fixed: Vec<Option<Operand>>,
    /// Sets of accumulators, each with one for every total.
    totals: Vec<Vec<Parts>>,
}

impl Row<'_> {
    /// The points per vector of the routine for this row, if it can have one and that is worth it.
    pub fn wide_width(&self) -> Option<usize> {
        let (exprs, axis) = (&self.nest.exprs, &self.axis);
        let near = |route: Route| route.data.distance.abs() < 1 << 30;
        let streams = |route: Route| {
            route.elem != Elem::Bool && route.index.is_none() && route.is_contiguous(axis) && near(route)
        };
        let possible = |number: usize| match &exprs[number] {
            (Expr::Load(_), _) => self.loads[number].is_some_and(streams),
            (Expr::Calc(calc, args), elem) => supports(*calc, exprs[args[0]].1, *elem),
            (Expr::Iota(_) | Expr::Scalar(_), _) => true,
        };
        let varying = (0..exprs.len()).filter(|&number| self.varies[number]);
        // A scatter into an axis of extent 1 also stays at one element, but takes its points in order.
        let total = |store: &Store, route: Route| {
            matches!(store.mode, Mode::Reduce { .. }) && route.stays(axis) && route.elem != Elem::Bool
        };
        let mut stores = self.nest.stores.iter().zip(&self.stores);
        let stores = stores.all(|(store, &route)| streams(route) || total(store, route));
        let width = if exprs.iter().any(|(_, elem)| *elem == Elem::F32) { 8 } else { 4 };
        let vectors = axis.count.most() / width;
        let worth = vectors >= LEAST_VECTORS && vectors.saturating_mul(self.work()) >= LEAST_WORK;
        (worth && stores && varying.clone().all(possible)).then_some(width)
    }

    /// The expressions and stores at each point.
    fn work(&self) -> usize {
        self.varies.iter().filter(|&&varies| varies).count() + self.stores.len()
    }

    /// Emits the call for the whole vectors of the row, and returns the totals so far.
    pub fn wide_vectors(
        &self,
        e: &mut Emitter,
        width: usize,
        pointers: &[Value],
        steady: &Steady,
    ) -> Vec<Value> {
        // Copies of the body go side by side, so that one fills the waits of another.
        let copies = if self.work() <= 12 { 4 } else { 2 };
        let (most, multiple) = match self.axis.count {
            Count::Fixed(count) => (count, count / width * width),
            Count::Varying { most, multiple, .. } => (most, multiple),
        };
        let loops: &[usize] = match multiple % (copies * width) {
            _ if most < 2 * copies * width => &[1],
            0 => &[copies],
            _ => &[copies, 1],
        };
        let end = |&copies: &usize| e.round_down(self.axis.count, copies * width);
        let mut translation = Translation {
            row: self,
            width,
            builder: Builder::default(),
            arguments: loops.iter().map(end).collect(),
            pointers: vec![None; pointers.len()],
            fixed: Vec::new(),
            totals: Vec::new(),
        };
        translation.prologue(e, pointers, steady, loops[0]);
        loops.iter().for_each(|&copies| translation.body(copies));
        translation.call(e)
    }
}

impl Translation<'_> {
    fn vectors(&self, elem: Elem) -> usize {
        (self.width * elem.size() / VECTOR).max(1)
    }

    fn argument(&mut self, value: Value) -> usize {
        self.arguments.push(value);
        self.arguments.len() - 1
    }

    /// A new fixed value with a scalar in every lane.
    fn broadcast(&mut self, value: Value, elem: Elem, kind: Fixed) -> Operand {
        let (argument, fixed) = (self.argument(value), self.builder.fixed(kind));
        self.builder.one(twin(opcodes::BROADCAST, elem), Operand::Argument(argument));
        self.builder.redirect(fixed);
        fixed
    }

    fn prologue(&mut self, e: &mut Emitter, pointers: &[Value], steady: &Steady, copies: usize) {
        let row = self.row;
        let accumulators: usize =
            row.totals.iter().map(|&(store, _)| self.vectors(row.stores[store].elem)).sum();
        for _ in 0..(4 / accumulators.max(1)).clamp(1, copies) {
            let total = |&(store, kind): &(usize, Reduction)| {
                let elem = row.stores[store].elem;
                let start = self.builder.constant(identity(kind, elem));
                let parts: Parts =
                    (0..self.vectors(elem)).map(|_| self.builder.fixed(Fixed::Carried)).collect();
                parts.iter().for_each(|&part| self.builder.copy(part, start));
                parts
            };
            let set = row.totals.iter().map(total).collect();
            self.totals.push(set);
        }
        for (number, (expr, elem)) in row.nest.exprs.iter().enumerate() {
            let fixed = match (expr, steady.scalars[number], row.loads[number]) {
                (Expr::Scalar(Atom::Const(value)), ..) => Some(self.builder.constant(*value)),
                (_, Some(scalar), _) => {
                    let lane = if *elem == Elem::Bool { e.b.ins().bmask(types::I64, scalar) } else { scalar };
                    Some(self.broadcast(lane, *elem, Fixed::Invariant))
                }
                (Expr::Iota(_), None, Some(Route { data, .. })) => {
                    let first = e.offset(pointers[data.pointer], data.distance);
                    let counter = self.broadcast(first, Elem::I64, Fixed::Carried);
                    let steps = self
                        .builder
                        .lanes([0, 1, 2, 3].map(|lane| (lane * row.axis.strides[data.pointer]) as u64));
                    self.builder.two(opcodes::ADD_I64, counter, steps);
                    self.builder.redirect(counter);
                    Some(counter)
                }
                _ => None,
            };
            self.fixed.push(fixed);
        }
        let loads =
            row.loads.iter().zip(&row.nest.exprs).filter(|(_, (expr, _))| matches!(expr, Expr::Load(_)));
        for route in loads.filter_map(|(route, _)| *route).chain(row.stores.iter().copied()) {
            if !route.stays(&row.axis) && self.pointers[route.data.pointer].is_none() {
                self.pointers[route.data.pointer] = Some(self.builder.routine.pointers.len());
                let argument = self.argument(pointers[route.data.pointer]);
                self.builder.routine.pointers.push(argument);
            }
        }
        self.builder.routine.prologue = std::mem::take(&mut self.builder.insts);
    }

    /// The memory of a route in one copy of the body.
    fn memory(&self, Route { data, elem, .. }: Route, copy: usize) -> Parts {
        let pointer = self.pointers[data.pointer].expect("the routine has the pointer");
        let vectors = self.vectors(elem);
        let distance = |part| (data.distance + (VECTOR * (copy * vectors + part)) as i64) as i32;
        (0..vectors)
            .map(|part| Operand::Stream { pointer, size: elem.size() as u8, distance: distance(part) })
            .collect()
    }

    /// An `Iota`'s counter, this many points on.
    fn count_on(&mut self, counter: Operand, stream: Stream, points: usize) -> Operand {
        if points == 0 {
            return counter;
        }
        let distance =
            self.builder.constant(Scalar::I64(self.row.axis.strides[stream.pointer] * points as i64));
        self.builder.two(opcodes::ADD_I64, counter, distance)
    }

    fn body(&mut self, copies: usize) {
        let row = self.row;
        let mut values: Vec<Vec<Parts>> = vec![Vec::new(); copies];
        for (number, stores) in row.stores_after.iter().enumerate() {
            for (copy, values) in values.iter_mut().enumerate() {
                if number < row.nest.exprs.len() {
                    values.push(self.expression(number, copy, values));
                }
                stores.iter().for_each(|&store| self.store(store, copy, values));
            }
        }
        for (number, stream) in row.counted() {
            let counter = self.fixed[number].expect("an `Iota` has a counter");
            self.count_on(counter, stream, copies * self.width);
            self.builder.redirect(counter);
        }
        let body = std::mem::take(&mut self.builder.insts);
        self.builder.routine.loops.push((copies * self.width, body));
    }

    fn expression(&mut self, number: usize, copy: usize, values: &[Parts]) -> Parts {
        let row = self.row;
        let (expr, elem) = &row.nest.exprs[number];
        let vectors = self.vectors(*elem);
        match (expr, self.fixed[number], row.loads[number]) {
            (_, Some(value), _) if !row.varies[number] => smallvec![value; vectors],
            (_, Some(counter), Some(route)) => (0..vectors)
                .map(|part| self.count_on(counter, route.data, copy * self.width + 4 * part))
                .collect(),
            // Its one user reads it from memory, unless the nest may overwrite it first.
            (_, None, Some(route))
                if row.uses[number] == 1 && row.stores_after[row.nest.exprs.len()].is_empty() =>
            {
                self.memory(route, copy)
            }
            (_, None, Some(route)) => self
                .memory(route, copy)
                .into_iter()
                .map(|part| self.builder.one(opcodes::MOVE, part))
                .collect(),
            (Expr::Calc(calc, args), ..) => {
                let operands: Vec<&Parts> = args.iter().map(|&arg| &values[arg]).collect();
                self.builder.calc(*calc, &operands, (row.nest.exprs[args[0]].1, *elem), vectors)
            }
            _ => unreachable!("{expr:?} is fixed for the whole nest"),
        }
    }

    fn store(&mut self, store: usize, copy: usize, values: &[Parts]) {
        let row = self.row;
        let (route, value) = (row.stores[store], row.nest.stores[store].value);
        let total = row.totals.iter().position(|&(number, _)| number == store);
        let targets = total.map_or_else(
            || self.memory(route, copy),
            |total| self.totals[copy % self.totals.len()][total].clone(),
        );
        let (builder, elem) = (&mut self.builder, route.elem);
        for (part, target) in targets.into_iter().enumerate() {
            let term = |number: usize| values[number][part];
            match (row.modes[store], total, row.absorbed(store)) {
                (Mode::Set, ..) | (Mode::Reduce { fresh: true, .. }, None, _) => {
                    builder.copy(target, term(value))
                }
                (.., Some((Calc::Unary(Unary::Neg), args))) => {
                    _ = builder.binary(Binary::Sub, elem, target, term(args[0]))
                }
                (.., Some((_, args))) => {
                    builder.push(
                        twin(opcodes::MULTIPLY_ADD, elem),
                        Some(term(args[0])),
                        term(args[1]),
                        Some(target),
                    );
                }
                (Mode::Add, ..) => _ = builder.binary(Binary::Add, elem, term(value), target),
                (Mode::Reduce { kind, .. }, ..) => {
                    _ = builder.binary(combiner(kind, elem), elem, term(value), target)
                }
            }
            builder.redirect(target);
        }
    }

    fn call(mut self, e: &mut Emitter) -> Vec<Value> {
        self.builder.routine.arguments = self.arguments.len();
        let routine = &self.builder.routine;
        let code = routine.assemble(e.unit.with_text);
        let memory = e.stack_memory(code.record_bytes + VECTOR);
        let past = e.offset(memory, VECTOR as i64);
        let record = e.b.ins().band_imm_s(past, -(VECTOR as i64));
        (0..).zip(&self.arguments).for_each(|(number, &value)| e.store(value, record, 8 * number));
        let link = e.unit.defer(Job::Wide(code));
        let signature = Signature { call_conv: CallConv::SystemV, ..e.unit.signature(&[types::I64], None) };
        e.call_as(signature, link, &[record]);
        let total = |(number, &(store, kind)): (usize, &(usize, Reduction))| {
            let elem = self.row.stores[store].elem;
            let slots = self.totals.iter().flat_map(|set| &set[number]).map(|part| match *part {
                Operand::Fixed(fixed) => routine.slot(fixed) as i64,
                _ => unreachable!("an accumulator is a fixed value"),
            });
            let halves = slots
                .flat_map(|slot| [slot, slot + 16])
                .map(|offset| e.load(vector_type(elem, 2), record, offset));
            let halves: Vec<Value> = halves.collect();
            e.fold(kind, elem, halves)
        };
        self.row.totals.iter().enumerate().map(total).collect()
    }
}
