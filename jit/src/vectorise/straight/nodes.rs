//! A run of scalar steps as a graph from loads and constants to stores.

use gradlift_trace::graph::{Binary, Elem, Scalar};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::loops::{Atom, Buf, Calc, Place, Reg, Step};
use crate::memory::Origin;
use crate::unroll::Lane;
use crate::vectorise::Context;

pub const SUM: Calc = Calc::Binary(Binary::Add);

/// An address: a distance in bytes from one of the [`Nodes::origins`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location {
    pub origin: usize,
    pub distance: i64,
}

impl Location {
    /// That of the `f64` this many further on.
    pub fn plus(self, lanes: usize) -> Location {
        Location { distance: self.distance + (lanes * size_of::<f64>()) as i64, ..self }
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Constant(Scalar),
    Load(Location),
    Calc(Calc),
    Store(Location),
}

pub struct Node {
    pub kind: Kind,
    pub elem: Elem,
    pub args: SmallVec<[usize; 3]>,
    /// For a sum, which of its terms are negated. A difference of `f64` is such a sum.
    pub negated: [bool; 2],
    pub lane: Option<Lane>,
    /// Whether it is an access that must keep its order among those of its buffer.
    pub is_ordered: bool,
    /// The access before it, if it is ordered.
    pub after: Option<usize>,
}

impl Node {
    /// Whether it has its value from the start to the end of the run.
    pub fn is_given(&self) -> bool {
        matches!(self.kind, Kind::Constant(_) | Kind::Load(_)) && !self.is_ordered
    }

    /// The nodes that must run before it.
    pub fn earlier(&self) -> impl Iterator<Item = usize> {
        self.args.iter().copied().chain(self.after)
    }
}

/// Operands come before their users.
#[derive(Default)]
pub struct Nodes {
    pub all: Vec<Node>,
    pub origins: Vec<Origin>,
}

/// How a run touches one buffer.
#[derive(Default)]
struct Accesses {
    nodes: Vec<usize>,
    reads: bool,
    written: HashSet<Location>,
}

struct Reader<'c> {
    context: Context<'c>,
    nodes: Nodes,
    numbers: HashMap<Origin, usize>,
    atoms: HashMap<Atom, usize>,
    buffers: HashMap<Buf, Accesses>,
}

impl Nodes {
    /// A register that passes into or out of the run does so through its slot.
    pub fn new(context: Context<'_>, steps: &[Step]) -> Nodes {
        let (nodes, numbers, buffers) = Default::default();
        let mut reader =
            Reader { context, nodes, numbers, atoms: HashMap::with_capacity(steps.len()), buffers };
        steps.iter().for_each(|step| reader.step(step));
        let Reader { mut nodes, buffers, .. } = reader;
        for Accesses { nodes: accesses, reads, written } in buffers.into_values() {
            let origins: HashSet<usize> = written.iter().map(|location| location.origin).collect();
            let are_apart = written.len() == accesses.len() && origins.len() == 1;
            if !written.is_empty() && (reads || !are_apart) {
                accesses.iter().for_each(|&access| nodes.all[access].is_ordered = true);
                accesses.windows(2).for_each(|pair| nodes.all[pair[1]].after = Some(pair[0]));
            }
        }
        nodes
    }
}

impl Reader<'_> {
    fn push(&mut self, kind: Kind, elem: Elem, args: &[usize]) -> usize {
        self.nodes.all.push(Node {
            kind,
            elem,
            args: args.into(),
            negated: [false; 2],
            lane: None,
            is_ordered: false,
            after: None,
        });
        self.nodes.all.len() - 1
    }

    fn location(&mut self, (origin, distance): (Origin, i64)) -> Location {
        let origins = &mut self.nodes.origins;
        let origin = *self.numbers.entry(origin).or_insert_with_key(|origin| {
            origins.push(origin.clone());
            origins.len() - 1
        });
        Location { origin, distance }
    }

    fn slot(&mut self, reg: Reg) -> Option<Location> {
        self.context.layout.slot(reg).map(|slot| self.location(slot))
    }

    fn atom(&mut self, atom: Atom) -> usize {
        if let Some(&node) = self.atoms.get(&atom) {
            return node;
        }
        let kind = match atom {
            Atom::Const(value) => Kind::Constant(value),
            Atom::Reg(reg) => Kind::Load(self.slot(reg).expect("a register from outside has a slot")),
        };
        let node = self.push(kind, self.context.program.elem(atom), &[]);
        self.atoms.insert(atom, node);
        node
    }

    /// The load from a place, or the store of a value to it.
    fn access(&mut self, place: &Place, value: Option<usize>) -> usize {
        let Context { program, layout, .. } = self.context;
        let (location, elem) =
            (self.location(layout.resolve(program, place)), program.buffer(place.buf).elem);
        let kind = if value.is_some() { Kind::Store(location) } else { Kind::Load(location) };
        let node = self.push(kind, elem, value.as_slice());
        let accesses = self.buffers.entry(program.owner(place.buf)).or_default();
        accesses.nodes.push(node);
        accesses.reads |= value.is_none();
        accesses.written.extend(value.map(|_| location));
        node
    }

    fn step(&mut self, step: &Step) {
        let program = self.context.program;
        let (reg, node) = match step {
            Step::Let { reg, calc, args } => {
                let args: SmallVec<[usize; 3]> = args.iter().map(|&arg| self.atom(arg)).collect();
                let elem = program.elem(Atom::Reg(*reg));
                let subtracts = (*calc, elem) == (Calc::Binary(Binary::Sub), Elem::F64);
                let node = self.push(Kind::Calc(if subtracts { SUM } else { *calc }), elem, &args);
                self.nodes.all[node].negated[1] = subtracts;
                self.nodes.all[node].lane = program.lanes[reg.0 as usize];
                (*reg, node)
            }
            Step::Load { reg, place } => (*reg, self.access(place, None)),
            Step::Store { place, value } => {
                let value = self.atom(*value);
                self.access(place, Some(value));
                return;
            }
            step => unreachable!("{step:?} is not scalar arithmetic"),
        };
        self.atoms.insert(Atom::Reg(reg), node);
        if let Some(slot) = self.slot(reg) {
            self.push(Kind::Store(slot), self.nodes.all[node].elem, &[node]);
        }
    }
}
