//! Chooses the scalar operations that share a vector.
//!
//! The candidates are the like operations of one line of the unrolled graph. Those that save less than the shuffles
//! around them take are dissolved again.

use gradlift_trace::graph::{Binary, Elem, Unary};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::gains::Gains;
use super::nodes::{Kind, Location, Node};
use crate::loops::Calc;
use crate::unroll::Lane;

/// How many times the packs that do not pay are dissolved. Each time changes what their neighbours gain.
const PRUNINGS: usize = 4;

/// The set of lanes of a source that is one node or one run of memory.
pub const ALL_AT_ONCE: u16 = u16::MAX;

/// A node, or none, for each lane.
pub type Members = SmallVec<[Option<u32>; Lane::COUNT]>;

/// The lanes that have a node, with those nodes.
pub fn present(members: &Members) -> impl Iterator<Item = (usize, usize)> + Clone {
    members.iter().enumerate().filter_map(|(lane, node)| Some((lane, (*node)? as usize)))
}

/// A vector that gives some lanes of an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The constants of those lanes.
    Constants,
    /// Memory that has all the lanes side by side.
    Memory(Location),
    /// A node that is in no pack, and so in every lane of its register.
    Alone(usize),
    /// A pack, and the lane of it that each lane takes, as in [`Op::Permute`](crate::vector::Op::Permute).
    Pack(usize, u32),
}

pub struct Packs {
    lanes: usize,
    pub members: Vec<Members>,
    /// For each node that is in a pack, that and its lane.
    pub homes: Vec<Option<(u32, u8)>>,
    /// For each node, a number that no operand's exceeds. Those of a pack are equal, and above their operands'.
    pub ranks: Vec<u32>,
}

impl Packs {
    /// All the candidates. It may swap the operands of nodes that commute.
    pub fn new(nodes: &mut [Node], lanes: usize) -> Packs {
        let mut packs =
            Packs { lanes, members: Vec::new(), homes: vec![None; nodes.len()], ranks: Vec::new() };
        packs.propose(nodes);
        packs.dissolve(|_, members| present(members).count() < 2);
        (0..packs.members.len()).for_each(|pack| packs.align(nodes, pack));
        packs
    }

    /// Dissolves the packs that do not pay, and estimates the instructions that are left.
    pub fn prune(&mut self, nodes: &[Node]) -> usize {
        let mut saved = 0;
        for _ in 0..PRUNINGS {
            let gains = Gains::new(self, nodes);
            saved = gains.saved;
            if !self.dissolve(|pack, _| !gains.keep(pack)) {
                break;
            }
        }
        nodes.iter().filter(|node| matches!(node.kind, Kind::Calc(_))).count().saturating_add_signed(-saved)
    }

    fn propose(&mut self, nodes: &[Node]) {
        let mut numbers = HashMap::new();
        for (number, node) in nodes.iter().enumerate() {
            let floor = node.earlier().map(|arg| self.ranks[arg]).max().unwrap_or(0);
            self.ranks.push(floor);
            let (Kind::Calc(calc), Some(Lane { line, index })) = (node.kind, node.lane) else { continue };
            // The simplifier moves a negation outward, into the slot of the operation that it passes.
            let rank = 2 * line + 1 + u32::from(calc == Calc::Unary(Unary::Neg));
            let (condition, values) = node.args.split_at(usize::from(calc == Calc::Select));
            if rank <= floor || values.iter().chain([&number]).any(|&each| nodes[each].elem != Elem::F64) {
                continue;
            }
            let (part, lane) = (usize::from(index) / self.lanes, usize::from(index) % self.lanes);
            let pack = *numbers.entry((line, part, calc, condition.first())).or_insert_with(|| {
                self.members.push(Members::from_elem(None, self.lanes));
                self.members.len() - 1
            });
            if self.members[pack][lane].is_none() {
                self.members[pack][lane] = Some(number as u32);
                (self.homes[number], self.ranks[number]) = (Some((pack as u32, lane as u8)), rank);
            }
        }
    }

    /// Returns whether it chose any.
    fn dissolve(&mut self, chosen: impl Fn(usize, &Members) -> bool) -> bool {
        let mut any = false;
        for (pack, members) in self.members.iter_mut().enumerate() {
            if !members.is_empty() && chosen(pack, members) {
                present(members).for_each(|(_, node)| self.homes[node] = None);
                members.clear();
                any = true;
            }
        }
        any
    }

    /// The member whose operation the pack does.
    pub fn leader(&self, pack: usize) -> Option<usize> {
        present(&self.members[pack]).next().map(|(_, node)| node)
    }

    /// Swaps operands so that those of each member come from where the leader's do.
    fn align(&self, nodes: &mut [Node], pack: usize) {
        let Some(leader) = self.leader(pack) else { return };
        if !matches!(nodes[leader].kind, Kind::Calc(Calc::Binary(Binary::Add | Binary::Mul))) {
            return;
        }
        for (_, member) in present(&self.members[pack]).skip(1) {
            let affinity = |own: usize, leading: usize| {
                let (a, b) = (nodes[member].args[own], nodes[leader].args[leading]);
                match (self.homes[a], self.homes[b], nodes[a].kind, nodes[b].kind) {
                    _ if a == b => 3,
                    (Some(a), Some(b), ..) => 1 + 2 * usize::from(a.0 == b.0),
                    (.., Kind::Constant(_), Kind::Constant(_)) => 3,
                    (.., Kind::Load(a), Kind::Load(b)) => usize::from(a.origin == b.origin),
                    _ => 0,
                }
            };
            if affinity(0, 1) + affinity(1, 0) > affinity(0, 0) + affinity(1, 1) {
                nodes[member].args.swap(0, 1);
                nodes[member].negated.swap(0, 1);
            }
        }
    }

    /// The operand of this number of each member.
    pub fn operand(&self, nodes: &[Node], pack: usize, number: usize) -> Members {
        self.members[pack].iter().map(|member| Some(nodes[(*member)? as usize].args[number] as u32)).collect()
    }

    /// The permutation that changes nothing.
    pub fn identity(&self) -> u32 {
        (0..self.lanes as u32).map(|lane| lane << (4 * lane)).sum()
    }

    /// The vector that has a node in every lane.
    pub fn everywhere(&self, node: usize) -> Source {
        match self.homes[node] {
            Some((pack, lane)) => {
                Source::Pack(pack as usize, (0..self.lanes).map(|k| u32::from(lane) << (4 * k)).sum())
            }
            None => Source::Alone(node),
        }
    }

    /// The vectors that give these nodes, each with the set of lanes that it gives.
    pub fn sources(&self, nodes: &[Node], wanted: &Members) -> SmallVec<[(Source, u16); 4]> {
        let (_, first) = present(wanted).next().expect("a pack has a member");
        if present(wanted).all(|(_, node)| node == first) {
            return SmallVec::from_elem((self.everywhere(first), ALL_AT_ONCE), 1);
        }
        if let Kind::Load(start) = nodes[first].kind {
            let follows = |&(lane, node): &(usize, usize)| {
                nodes[node].is_given() && matches!(nodes[node].kind, Kind::Load(at) if at == start.plus(lane))
            };
            if present(wanted).filter(follows).count() == self.lanes {
                return SmallVec::from_elem((Source::Memory(start), ALL_AT_ONCE), 1);
            }
        }
        let mut sources = SmallVec::<[(Source, u16); 4]>::new();
        for (lane, node) in present(wanted) {
            let source = match (self.homes[node], nodes[node].kind) {
                (Some((pack, _)), _) => {
                    let from = |(lane, node): (usize, usize)| {
                        let home = self.homes[node].filter(|home| home.0 == pack)?;
                        Some((u32::from(home.1) ^ lane as u32) << (4 * lane))
                    };
                    let changes: u32 = present(wanted).filter_map(from).sum();
                    Source::Pack(pack as usize, self.identity() ^ changes)
                }
                (None, Kind::Constant(_)) => Source::Constants,
                (None, _) => Source::Alone(node),
            };
            match sources.iter_mut().find(|(known, _)| *known == source) {
                Some((_, lanes)) => *lanes |= 1 << lane,
                None => sources.push((source, 1 << lane)),
            }
        }
        sources
    }
}
