//! Straight-line scalar code as a vector function, with like operations [packed](packs) into lanes.
//!
//! A scalar that is in no pack fills its register, so a pack can use it as it is. The back end computes one lane alone
//! where nothing reads the others.

mod gains;
mod nodes;
mod packs;

use gradlift_trace::graph::{Binary, Elem};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Computer, Context, Lanes};
use crate::Target;
use crate::loops::{Atom, Step};
use crate::order::{Dag, Role};
use crate::unroll::Lane;
use crate::vector::{Address, Argument, BLOCK, Builder, Function, Inst, Op, Type, Value, Width};
use nodes::{Kind, Location, Node, Nodes, SUM};
use packs::{Members, Packs, Source, present};

const VECTOR: Type = Type::Vector(Width::Double);

/// What is done at once.
#[derive(Clone, Copy)]
enum Unit {
    Node(usize),
    Pack(usize),
}

struct Emitter<'a> {
    c: Computer<'a>,
    nodes: &'a [Node],
    packs: &'a Packs,
    pointers: Vec<Value>,
    /// The register of each node that is in no pack, and of each pack, once it is there.
    scalars: Vec<Option<Value>>,
    vectors: Vec<Option<Value>>,
    /// For each pack, the stores of its lanes that may be done at any time.
    stores: HashMap<usize, Vec<(usize, Location)>>,
}

/// The function that does what a [`Step::Straight`] does.
pub fn straight(context: Context<'_>, steps: &[Step]) -> Function {
    let Nodes { all: mut nodes, origins } = Nodes::new(context, steps);
    let (target, packs) = packed(context.target, &mut nodes);
    let mut b = Builder::new(target.vector_bytes, target.has_masks);
    let points = b.lanes(Width::Double);
    let mut emitter = Emitter {
        pointers: origins
            .into_iter()
            .map(|origin| b.argument(Argument::Pointer(origin), Type::Word))
            .collect(),
        c: Computer { b: &mut b, points, truth_width: Width::Double, fma: context.target.fma },
        nodes: &nodes,
        packs: &packs,
        scalars: vec![None; nodes.len()],
        vectors: vec![None; packs.members.len()],
        stores: HashMap::new(),
    };
    for unit in emitter.units() {
        match unit {
            Unit::Node(node) => emitter.node(node),
            Unit::Pack(pack) => emitter.pack(pack),
        }
    }
    let function = b.finish();
    debug_assert_eq!(crate::vector::verify(&function), Ok(()));
    function
}

/// The packs, and the target with the width that they are for. The widest vectors have the slowest shuffles, so they
/// must save a fifth of the instructions.
fn packed(target: Target, nodes: &mut [Node]) -> (Target, Packs) {
    let passes = |half: Target| {
        let is_beyond = |lane: Lane| usize::from(lane.index) * size_of::<f64>() >= half.vector_bytes;
        nodes.iter().filter_map(|node| node.lane).any(is_beyond)
    };
    let half = target.halved().filter(|_| !target.is_eager);
    let has_choice = half.is_some_and(passes);
    // Packing swaps operands to suit itself, so the packs that are used must be the last that were made.
    let mut at = |target: Target| {
        let mut packs = Packs::new(nodes, target.vector_bytes / size_of::<f64>());
        let instructions = if target.is_eager { 0 } else { packs.prune(nodes) };
        (instructions, (target, packs))
    };
    let wide = has_choice.then(|| at(target).0);
    let (narrow, packed) = at(half.unwrap_or(target));
    if wide.is_some_and(|wide| 5 * wide < 4 * narrow) { at(target).1 } else { packed }
}

impl Emitter<'_> {
    /// The units in the order in which to do them. What is given has none, and a pack does its own stores.
    fn units(&mut self) -> Vec<Unit> {
        let (nodes, packs, mut units) = (self.nodes, self.packs, Vec::new());
        for (number, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_given()) {
            match (packs.homes[number], node.kind) {
                (Some((pack, _)), _) if packs.leader(pack as usize) == Some(number) => {
                    units.push(((packs.ranks[number], 0), Unit::Pack(pack as usize)))
                }
                (Some(_), _) => {}
                (_, Kind::Store(location))
                    if !node.is_ordered
                        && let Some((pack, lane)) = packs.homes[node.args[0]] =>
                {
                    self.stores.entry(pack as usize).or_default().push((lane.into(), location))
                }
                _ => units.push(((packs.ranks[number], 1), Unit::Node(number))),
            }
        }
        if packs.homes.iter().any(Option::is_some) {
            units.sort_by_key(|(rank, _)| *rank);
        }
        let (mut dag, mut positions) = (Dag::default(), vec![None; nodes.len()]);
        for (position, &(_, unit)) in units.iter().enumerate() {
            let members: SmallVec<[usize; 8]> = match unit {
                Unit::Node(node) => SmallVec::from_elem(node, 1),
                Unit::Pack(pack) => packs.members[pack].iter().flatten().map(|&node| node as usize).collect(),
            };
            let earlier = members.iter().flat_map(|&node| nodes[node].earlier());
            dag.push(Role::Movable, earlier.filter_map(|node| positions[node]));
            members.into_iter().for_each(|node| positions[node] = Some(position));
        }
        match dag.better_order() {
            Some(order) => order.into_iter().map(|position| units[position as usize].1).collect(),
            None => units.into_iter().map(|(_, unit)| unit).collect(),
        }
    }

    fn address(&mut self, location: Location) -> Address {
        self.c.b.address(self.pointers[location.origin], location.distance)
    }

    fn load(&mut self, op: Op, location: Location, ty: Type, is_ordered: bool) -> Value {
        let inst = Inst { address: Some(self.address(location)), ..Inst::new(op, &[]) };
        if is_ordered { self.c.b.pinned(inst, ty) } else { self.c.b.pure(inst, ty) }
    }

    fn node(&mut self, number: usize) {
        let Node { kind, elem, ref args, negated, is_ordered, .. } = self.nodes[number];
        let operands: SmallVec<[Lanes; 3]> = args
            .iter()
            .map(|&arg| Lanes::from_elem(self.source(self.packs.everywhere(arg), &Members::new()), 1))
            .collect();
        self.scalars[number] = Some(match kind {
            Kind::Constant(value) => self.c.scalar(Atom::Const(value), elem)[0],
            Kind::Load(location) if elem == Elem::Bool => {
                let byte = self.load(Op::Load(1), location, Type::Word, is_ordered);
                let bytes = self.c.b.times(byte, 0x0101_0101_0101_0101);
                self.c.b.pure(Inst::new(Op::Truths, &[bytes]), Type::Mask(Width::Double))
            }
            Kind::Load(location) => self.load(
                Op::Broadcast(elem.size() as u8),
                location,
                Type::Vector(Width::of(elem)),
                is_ordered,
            ),
            Kind::Calc(SUM) if negated != [false; 2] => {
                let [plus, minus] = negated.map(|is_negated| operands[usize::from(is_negated)][0]);
                self.c.binary(Binary::Sub, elem, plus, minus)
            }
            Kind::Calc(calc) => {
                let operands: SmallVec<[&Lanes; 3]> = operands.iter().collect();
                self.c.calc(calc, &operands, self.nodes[args[0]].elem, elem)[0]
            }
            Kind::Store(location) => {
                let (mut value, address) = (operands[0][0], self.address(location));
                if elem == Elem::Bool {
                    let signs = self.c.b.op(Op::Signs, &[value]);
                    value = self.c.b.with_constant(Op::And, signs, 1);
                }
                return self.c.b.store(value, address, elem.size(), 0);
            }
        });
    }

    /// The vector of a source of the `wanted` nodes.
    fn source(&mut self, source: Source, wanted: &Members) -> Value {
        match source {
            Source::Alone(node) => {
                if self.scalars[node].is_none() {
                    debug_assert!(self.nodes[node].is_given());
                    self.node(node);
                }
                self.scalars[node].expect("an operand has a value")
            }
            Source::Memory(start) => self.load(Op::Load(self.c.b.vector_bytes() as u8), start, VECTOR, false),
            Source::Constants => {
                let bits = |node: &Option<u32>| match self.nodes[(*node)? as usize].kind {
                    Kind::Constant(value) => Some(value.bits()),
                    _ => None,
                };
                let any = wanted.iter().find_map(bits).expect("there is a constant");
                self.c.b.table(wanted.iter().map(|node| bits(node).unwrap_or(any)).collect())
            }
            Source::Pack(pack, order) => {
                let vector = self.vectors[pack].expect("a pack runs before its users");
                if order == self.packs.identity() {
                    vector
                } else {
                    self.c.b.op(Op::Permute(order), &[vector])
                }
            }
        }
    }

    fn pack(&mut self, pack: usize) {
        let leader = &self.nodes[self.packs.leader(pack).expect("a pack has a member")];
        let Kind::Calc(calc) = leader.kind else { unreachable!("only arithmetic is packed") };
        let operand = |number: usize| {
            let wanted = self.packs.operand(self.nodes, pack, number);
            let sources = self.packs.sources(self.nodes, &wanted);
            let first = self.source(sources[0].0, &wanted);
            let vector = sources[1..].iter().fold(first, |vector, &(source, lanes)| {
                let other = self.source(source, &wanted);
                self.c.b.op(Op::Blend(lanes as u8), &[vector, other])
            });
            Lanes::from_elem(vector, 1)
        };
        let operands: SmallVec<[Lanes; 3]> = (0..leader.args.len()).map(operand).collect();
        let operands: SmallVec<[&Lanes; 3]> = operands.iter().collect();
        let vector = match calc {
            SUM => self.sum(pack, [operands[0][0], operands[1][0]]),
            _ => self.c.calc(calc, &operands, Elem::F64, Elem::F64)[0],
        };
        self.vectors[pack] = Some(vector);
        let stores = self.stores.remove(&pack).unwrap_or_default();
        self.store_lanes(vector, stores);
    }

    /// Sums and differences side by side. A product with 1 or -1 is exact, so fusing it changes no bit.
    fn sum(&mut self, pack: usize, terms: [Value; 2]) -> Value {
        let members = &self.packs.members[pack];
        let negated = |term: usize| present(members).map(move |(_, node)| node).map(move |node| (node, term));
        let is_negated = |(node, term): (usize, usize)| self.nodes[node].negated[term];
        let [never, always] =
            [false, true].map(|all| [0, 1].map(|term| negated(term).all(|each| is_negated(each) == all)));
        let mut signs = |term: usize| {
            let is_negated =
                |member: &Option<u32>| member.is_some_and(|node| is_negated((node as usize, term)));
            self.c.b.table(
                members.iter().map(|member| if is_negated(member) { -1f64 } else { 1.0 }.to_bits()).collect(),
            )
        };
        let plain = usize::from(!never[0]);
        let (a, b) = (terms[plain], terms[1 - plain]);
        match (never[plain], never[1 - plain], always[1 - plain]) {
            (true, true, _) => self.c.binary(Binary::Add, Elem::F64, a, b),
            (true, _, true) => self.c.binary(Binary::Sub, Elem::F64, a, b),
            (is_plain, ..) => {
                let [of_a, of_b] = [plain, 1 - plain].map(&mut signs);
                let a = if is_plain { a } else { self.c.b.op(Op::Mul, &[a, of_a]) };
                self.c.b.op(Op::MulAdd, &[b, of_b, a])
            }
        }
    }

    /// Lanes that go to neighbouring places are stored together.
    fn store_lanes(&mut self, vector: Value, mut stores: Vec<(usize, Location)>) {
        const LANE: usize = size_of::<f64>();
        stores.sort_by_key(|&(lane, _)| std::cmp::Reverse(lane));
        while let Some(&(lane, location)) = stores.last() {
            let run = |bytes: usize| (0..bytes / LANE).map(move |k| (lane + k, location.plus(k)));
            let fits = |&bytes: &usize| {
                (lane == 0 || bytes == BLOCK && lane % 2 == 0)
                    && run(bytes).all(|store| stores.contains(&store))
            };
            let bytes = [self.c.b.vector_bytes(), self.c.b.vector_bytes() / 2, BLOCK]
                .into_iter()
                .find(fits)
                .unwrap_or(LANE);
            stores.retain(|store| !run(bytes).any(|done| done == *store));
            let (at, address) = (lane * LANE, self.address(location));
            let block = self.c.b.block(vector, at);
            self.c.b.store(block, address, bytes, at % BLOCK);
        }
    }
}
