//! What a step reads and writes, for the passes that reorder steps or plan their memory.

use super::{Access, Atom, Expr, Mode, Nest, Place, Program, Reg, Step, Store};

/// How a step touches a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    /// It is written, and perhaps read first.
    Write,
}

/// One thing that a step touches.
#[derive(Clone, Copy, Debug)]
pub enum Effect<'s> {
    Reads(Reg),
    Defines(Reg),
    /// A place, over the step's domain. `indexed` says that indices from memory move it.
    Memory {
        place: &'s Place,
        how: Use,
        indexed: bool,
    },
}

impl Step {
    pub fn as_nest(&self) -> Option<&Nest> {
        if let Step::Nest(nest) = self { Some(nest) } else { None }
    }

    /// The lists of steps directly inside this one.
    pub fn bodies(&self) -> impl Iterator<Item = &Vec<Step>> {
        let bodies = match self {
            Step::Band(band) => [band.chunks.as_ref().map(|chunks| &chunks.setup), Some(&band.steps)],
            Step::Loop(repeat) => [Some(&repeat.body), None],
            Step::Branch(branch) => branch.sides.each_ref().map(|(steps, _)| Some(steps)),
            Step::Function(steps) | Step::Straight(steps) => [Some(steps), None],
            _ => [None, None],
        };
        let tasks = if let Step::Fork(tasks) = self { &tasks[..] } else { &[] };
        bodies.into_iter().flatten().chain(tasks)
    }

    /// The lists of steps directly inside a loop, a branch or a fork.
    pub fn control_bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Step>> {
        let (bodies, tasks) = match self {
            Step::Loop(repeat) => ([Some(&mut repeat.body), None], &mut [][..]),
            Step::Branch(branch) => (branch.sides.each_mut().map(|(steps, _)| Some(steps)), &mut [][..]),
            Step::Fork(tasks) => ([None, None], &mut tasks[..]),
            _ => ([None, None], &mut [][..]),
        };
        bodies.into_iter().flatten().chain(tasks)
    }

    /// Whether `holds` is true of this step or of one inside it.
    pub fn any(&self, holds: &impl Fn(&Step) -> bool) -> bool {
        holds(self) || self.bodies().flatten().any(|step| step.any(holds))
    }

    /// Whether threads share out what is inside it.
    pub fn is_parallel(&self) -> bool {
        match self {
            Step::Band(band) => band.chunks.is_some(),
            Step::Loop(repeat) => repeat.chunk.is_some(),
            step => matches!(step, Step::Fork(_)),
        }
    }

    /// Whether this step itself can end the run with a fault.
    pub fn can_fail(&self) -> bool {
        match self {
            Step::Let { calc, .. } => calc.can_fail(),
            Step::Nest(nest) => {
                nest.exprs.iter().any(|(expr, _)| matches!(expr, Expr::Calc(calc, _) if calc.can_fail()))
            }
            Step::Loop(repeat) => repeat.guard.is_some(),
            _ => false,
        }
    }

    /// The extents that the step's places range over.
    pub fn domain(&self) -> &[usize] {
        match self {
            Step::Nest(nest) => &nest.extents,
            Step::Map(map) => &map.extents,
            Step::Product(product) => &product.extents,
            _ => &[],
        }
    }

    /// Visits what this step touches, and what the steps inside it do.
    pub fn all_effects<'s>(&'s self, program: &Program, visit: &mut impl FnMut(Effect<'s>)) {
        self.effects(program, visit);
        self.bodies().flatten().for_each(|step| step.all_effects(program, visit));
    }

    /// Visits what this step itself touches, with the registers that its addresses need.
    pub fn effects<'s>(&'s self, program: &Program, visit: &mut impl FnMut(Effect<'s>)) {
        let mut v = Visitor { program, visit };
        match self {
            Step::Let { reg, args, .. } => {
                v.atoms(args);
                v.define(*reg);
            }
            Step::Load { reg, place } => {
                v.place(place, Use::Read, false);
                v.define(*reg);
            }
            Step::Store { place, value } => {
                v.atoms(&[*value]);
                v.place(place, Use::Write, false);
            }
            Step::Call(call) => {
                v.atoms(&call.args);
                call.results.iter().for_each(|&reg| v.define(reg));
            }
            Step::Nest(nest) => {
                for (expr, _) in &nest.exprs {
                    match expr {
                        Expr::Scalar(atom) => v.atoms(&[*atom]),
                        Expr::Load(access) => v.access(access, Use::Read),
                        Expr::Iota(affine) => v.read(affine.shift),
                        Expr::Calc(..) => {}
                    }
                }
                nest.stores.iter().for_each(|store| v.access(&store.access, Use::Write));
            }
            Step::Map(map) => {
                v.places(&map.args, Use::Read);
                v.places(&map.results, Use::Write);
            }
            Step::Product(product) => {
                v.places([&product.a, &product.b], Use::Read);
                v.places([&product.c], Use::Write);
            }
            Step::Linalg(call) => {
                v.places(&call.args, Use::Read);
                v.places([&call.result, &call.workspace], Use::Write);
            }
            Step::Band(band) => band.chunks.iter().for_each(|chunks| v.define(chunks.number)),
            Step::Loop(repeat) => {
                v.atoms(&[repeat.trips]);
                v.define(repeat.step);
                v.define(repeat.taken);
                for carry in &repeat.carries {
                    v.atoms(&[carry.initial, carry.next]);
                    v.define(carry.inside);
                    v.define(carry.after);
                }
            }
            Step::Branch(branch) => {
                v.atoms(&[branch.condition]);
                branch.sides.iter().for_each(|(_, values)| v.atoms(values));
                branch.results.iter().for_each(|&reg| v.define(reg));
            }
            Step::Fork(_) | Step::Function(_) | Step::Straight(_) => {}
        }
    }

    /// Whether this is a nest that stores to `place` without reading what was there.
    pub fn overwrites(&self, place: &Place) -> bool {
        let Step::Nest(nest) = self else { return false };
        nest.stores.iter().any(|store| store.mode == Mode::Set && store.access.place == *place)
    }

    /// Whether this very place is one that a nest adds to.
    pub fn adds_to(&self, place: &Place) -> bool {
        let adds = |store: &Store| store.mode == Mode::Add && std::ptr::eq(&store.access.place, place);
        self.as_nest().is_some_and(|nest| nest.stores.iter().any(adds))
    }

    /// About how many instructions the step compiles to.
    pub fn weight(&self) -> usize {
        match self {
            Step::Let { .. } | Step::Load { .. } | Step::Store { .. } => 1,
            Step::Call(_) | Step::Map(_) | Step::Function(_) | Step::Straight(_) => 6,
            Step::Product(_) | Step::Linalg(_) | Step::Fork(_) => 20,
            Step::Nest(nest) => 20 + 2 * (nest.exprs.len() + nest.stores.len()),
            Step::Band(_) | Step::Loop(_) | Step::Branch(_) => {
                10 + self.bodies().flatten().map(Step::weight).sum::<usize>()
            }
        }
    }

    /// How many times the step goes over a tensor. A band counts once.
    pub fn passes(&self) -> usize {
        match self {
            Step::Nest(nest) => usize::from(!nest.auxiliary),
            Step::Map(_) | Step::Product(_) | Step::Linalg(_) | Step::Band(_) => 1,
            _ => self.bodies().flatten().map(Step::passes).sum(),
        }
    }
}

struct Visitor<'v, F> {
    program: &'v Program,
    visit: &'v mut F,
}

impl<'s, F: FnMut(Effect<'s>)> Visitor<'_, F> {
    fn read(&mut self, reg: Option<Reg>) {
        reg.into_iter().for_each(|reg| (self.visit)(Effect::Reads(reg)));
    }

    fn define(&mut self, reg: Reg) {
        (self.visit)(Effect::Defines(reg));
    }

    fn atoms(&mut self, atoms: &[Atom]) {
        for atom in atoms {
            if let Atom::Reg(reg) = *atom {
                self.read(Some(reg));
            }
        }
    }

    fn place(&mut self, place: &'s Place, how: Use, indexed: bool) {
        self.read(place.at.shift);
        let mut buf = place.buf;
        while let super::Home::Within { parent, shift } = self.program.buffer(buf).home {
            self.read(shift);
            buf = parent;
        }
        (self.visit)(Effect::Memory { place, how, indexed });
    }

    fn places(&mut self, places: impl IntoIterator<Item = &'s Place>, how: Use) {
        places.into_iter().for_each(|place| self.place(place, how, false));
    }

    fn access(&mut self, access: &'s Access, how: Use) {
        self.places(access.index.as_ref().map(|(index, _)| index), Use::Read);
        self.place(&access.place, how, access.index.is_some());
    }
}
