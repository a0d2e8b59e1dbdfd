//! Schedules a graph into the loop IR.
//!
//! For each region: lower it to a flow, [`cluster`] the flow into ordered groups, choose the [`storage`]
//! between nests, and write each group as steps, scheduling the bodies of loops and branches on the way. Then,
//! over the whole program, steps are gathered into [`bands`], results [`overwrite`] operands, threads get the [`rows`] of
//! loops and [`forks`], scalars are gathered into [`straight`] runs, and long lists of steps are [`outline`]d.

mod bands;
mod blocks;
mod calls;
mod cluster;
mod control;
mod cost;
mod footprint;
mod forks;
mod lockstep;
mod nests;
mod outline;
mod overwrite;
mod results;
mod rows;
mod storage;
mod straight;
mod usage;

use gradlift_trace::graph::{Binary, Graph, Range, Type};

use crate::Target;
use crate::loops::{Access, Affine, Atom, Buf, Calc, Expr, Home, Mode, Nest, Place, Program, Step};
use crate::lower::flow::{Flow, Indexed, Kind, Source, Val, View};
use crate::lower::{Binding, Dest, lower};
use usage::Usage;

/// The program that computes an unrolled graph from and to the caller's buffers. Its inputs are within `ranges`.
pub fn schedule(graph: &Graph, ranges: impl Iterator<Item = Range>, target: Target) -> Program {
    let mut program = Program { target, ..Program::default() };
    let mut numbers = 0..;
    let mut buffer = |ty: &Type| {
        let number = numbers.next().expect("numbers do not run out");
        program.new_buffer(ty.elem, ty.count(), Home::Caller(number))
    };
    let bind =
        |(ty, range): (&Type, Range)| Binding { range, ..Binding::dense(buffer(ty), &ty.shape, false) };
    let inputs: Vec<Binding> = graph.inputs().iter().zip(ranges).map(bind).collect();
    let dests: Vec<Dest> = graph.outputs().iter().map(|&id| Dest::Fresh(buffer(graph.ty(id)))).collect();
    let (mut steps, _) = schedule_region(&mut program, graph, &inputs, &dests);
    bands::gather(&mut program, &mut steps);
    overwrite::reuse_operands(&mut program, &steps);
    rows::share_out(&mut program, &mut steps);
    forks::gather(&program, &mut steps);
    if !target.is_narrow() {
        straight::gather(&program, &mut steps);
    }
    outline::outline(&mut steps);
    program.steps = steps;
    program
}

/// The steps of a region, and the value of each output that goes to a register.
fn schedule_region(
    program: &mut Program,
    graph: &Graph,
    inputs: &[Binding],
    dests: &[Dest],
) -> (Vec<Step>, Vec<Atom>) {
    let first_buffer = Buf(program.buffers.len() as u32);
    let region = lower(program, graph, inputs, dests);
    let flow = &region.flow;
    let usage = Usage::new(&region);
    let mut group_of = cluster::cluster(flow, &usage, program.target);
    storage::sink(flow, &usage, &mut group_of);
    let stored = storage::stored(flow, &usage, &group_of);
    let mut order: Vec<Val> = usage.live().collect();
    order.sort_by_key(|val| group_of[val.index()]);

    let locations = vec![Location::Nowhere; flow.len()];
    let mut writer = Writer {
        program,
        flow,
        usage: &usage,
        group_of: &group_of,
        stored,
        locations,
        loaded: Vec::new(),
        steps: Vec::new(),
    };
    for group in order.chunk_by(|a, b| group_of[a.index()] == group_of[b.index()]) {
        writer.group(group);
    }
    let scalars = writer.deliver(&region.results, first_buffer);
    (writer.steps, scalars)
}

/// Where a value is, once its group has run.
#[derive(Clone, Copy)]
enum Location {
    Nowhere,
    Is(Source),
    /// A scalar that waits in memory until it is needed.
    Element(Buf, u32),
}

/// Writes the groups of a region as steps.
struct Writer<'a> {
    program: &'a mut Program,
    flow: &'a Flow,
    usage: &'a Usage,
    group_of: &'a [u32],
    stored: Vec<bool>,
    locations: Vec<Location>,
    /// The scalars that were loaded since the last nest, call or loop, and where they came from.
    loaded: Vec<(Val, Location)>,
    steps: Vec<Step>,
}

impl Writer<'_> {
    fn group(&mut self, group: &[Val]) {
        let (flow, val) = (self.flow, group[0]);
        match &flow[val].kind {
            _ if self.usage.floats(val) => {}
            _ if flow.is_nested(val) => self.nest(group),
            Kind::Given { source, .. } => self.locate(val, *source),
            Kind::Load(from) => {
                let place = self.place(&from.view);
                let atom = self.load(place);
                self.locate(val, Source::Scalar(atom));
            }
            Kind::Calc(calc, args) => {
                let args = args.iter().map(|&arg| self.atom(arg)).collect();
                let reg = self.program.new_reg(flow[val].elem);
                self.program.lanes[reg.0 as usize] = flow.lanes.get(&val).copied();
                self.steps.push(Step::Let { reg, calc: *calc, args });
                self.locate(val, Source::Scalar(Atom::Reg(reg)));
            }
            Kind::Write { target, value, mode } => self.store(&target.view, *value, *mode),
            Kind::Alloc(_) => drop(self.allocate(val)),
            Kind::Claim(source) => self.claim(val, *source),
            Kind::Join(vals) | Kind::After(vals) => {
                let source = self.source(vals[0]);
                self.locate(val, source);
            }
            Kind::Call(..) => self.calls(group),
            Kind::Map(..) => self.maps(group),
            Kind::Product(product) => self.product(val, product),
            Kind::Linalg(plan, args) => self.linalg(val, plan, args),
            Kind::CumSum(view, axis) => self.cumsum(val, view, *axis),
            Kind::Control(control) => self.control(val, control),
            // The loop or branch has given it a location.
            Kind::Result(..) => {}
        }
    }

    fn locate(&mut self, val: Val, source: Source) {
        self.locations[val.index()] = Location::Is(source);
    }

    /// Adds a step that is not scalar arithmetic. After it, loading a scalar again is cheaper than keeping it.
    fn push(&mut self, step: Step) {
        self.steps.push(step);
        for (val, location) in self.loaded.drain(..) {
            self.locations[val.index()] = location;
        }
    }

    fn source(&mut self, val: Val) -> Source {
        let location = self.locations[val.index()];
        let place = match (location, &self.flow[val].kind) {
            (Location::Is(source), _) => return source,
            (Location::Element(buf, offset), _) => element(buf, offset as usize),
            (Location::Nowhere, Kind::Load(from)) => self.place(&from.view),
            (Location::Nowhere, kind) => unreachable!("{kind:?} is used before its group has run"),
        };
        let source = Source::Scalar(self.load(place));
        self.loaded.push((val, location));
        self.locate(val, source);
        source
    }

    fn atom(&mut self, val: Val) -> Atom {
        match self.source(val) {
            Source::Scalar(atom) => atom,
            other => unreachable!("{other:?} is not a scalar"),
        }
    }

    fn buffer(&mut self, val: Val) -> Buf {
        match self.source(val) {
            Source::Memory(buf) => buf,
            other => unreachable!("{other:?} is not in memory"),
        }
    }

    fn affine(&mut self, view: &View) -> Affine {
        let mut at = Affine { offset: view.offset, shift: None, strides: view.strides.clone() };
        match view.shift.map(|shift| self.atom(shift)) {
            Some(Atom::Reg(reg)) => at.shift = Some(reg),
            Some(Atom::Const(shift)) => at.offset += shift.bits() as isize,
            None => {}
        }
        at
    }

    fn place(&mut self, view: &View) -> Place {
        Place { buf: self.buffer(view.source), at: self.affine(view) }
    }

    fn access(&mut self, indexed: &Indexed) -> Access {
        let index = indexed.index.as_ref().map(|(view, stride)| (self.place(view), *stride));
        Access { place: self.place(&indexed.view), index }
    }

    fn load(&mut self, place: Place) -> Atom {
        let reg = self.program.new_reg(self.program.buffer(place.buf).elem);
        self.steps.push(Step::Load { reg, place: Box::new(place) });
        Atom::Reg(reg)
    }

    fn store(&mut self, target: &View, value: Val, mode: Mode) {
        let (place, mut value) = (self.place(target), self.atom(value));
        if mode == Mode::Add {
            let args = [self.load(place.clone()), value].into();
            let reg = self.program.new_reg(self.program.elem(value));
            self.steps.push(Step::Let { reg, calc: Calc::Binary(Binary::Add), args });
            value = Atom::Reg(reg);
        }
        self.steps.push(Step::Store { place: Box::new(place), value });
    }

    /// Gives the value a new dense buffer.
    fn allocate(&mut self, val: Val) -> Place {
        let buf = self.program.new_buffer(self.flow[val].elem, self.flow.count(val), Home::Scratch);
        self.locate(val, Source::Memory(buf));
        Place::dense(buf, self.flow.shape(val))
    }

    fn claim(&mut self, claim: Val, source: Val) {
        let buf = self.buffer(source);
        let later = |(user, _): &(Val, bool)| self.group_of[user.index()] > self.group_of[claim.index()];
        if self.usage.is_result(source) || self.usage.users(source).iter().any(later) {
            let copy = self.allocate(claim).buf;
            self.copy(buf, copy);
        } else {
            self.locate(claim, Source::Memory(buf));
        }
    }

    fn copy(&mut self, from: Buf, to: Buf) {
        let (len, elem) = (self.program.buffer(to).len, self.program.buffer(to).elem);
        let load = Expr::Load(Place::dense(from, &[len]).into());
        self.push(Step::Nest(Box::new(Nest::assign(&[len], Place::dense(to, &[len]), load, elem))));
    }
}

/// One element of a buffer.
fn element(buf: Buf, offset: usize) -> Place {
    Place { buf, at: Affine { offset: offset as isize, ..Affine::default() } }
}
