//! The instructions that each pack saves.

use hashbrown::HashSet;

use super::nodes::{Kind, Node};
use super::packs::{ALL_AT_ONCE, Packs, Source, present};

/// What a permutation costs beside an operation or a blend. It crosses the halves of a register.
const PERMUTATION: isize = 2;

/// Shuffles lengthen the chains of operations, so packs must save more than one instruction in this many.
const SHARE: isize = 4;

pub struct Gains {
    /// For each pack, what it saves if the others stay as they are.
    alone: Vec<isize>,
    /// For each pack, by how much it exceeds its [`SHARE`] together with those that it feeds or is fed by lane for lane.
    together: Vec<isize>,
    /// What all the packs save.
    pub saved: isize,
}

impl Gains {
    pub fn new(packs: &Packs, nodes: &[Node]) -> Gains {
        let mut own: Vec<isize> =
            packs.members.iter().map(|members| present(members).count() as isize - 1).collect();
        let (mut alone, mut parents) = (vec![0; own.len()], Vec::from_iter(0..own.len()));
        let (mut permutations, mut blended) = (HashSet::new(), HashSet::new());
        let mut permute = |own: &mut [isize], from: usize, order: u32| {
            let is_new = order != packs.identity() && permutations.insert((from, order));
            own[from] -= PERMUTATION * isize::from(is_new);
        };
        let scalars = nodes
            .iter()
            .zip(&packs.homes)
            .filter(|(node, home)| home.is_none() && matches!(node.kind, Kind::Calc(_)));
        for &arg in scalars.flat_map(|(node, _)| &node.args) {
            if let Source::Pack(from, order) = packs.everywhere(arg) {
                permute(&mut own, from, order);
            }
        }
        for (pack, leader) in (0..own.len()).filter_map(|pack| Some((pack, packs.leader(pack)?))) {
            for number in 0..nodes[leader].args.len() {
                let wanted = packs.operand(nodes, pack, number);
                let sources = packs.sources(nodes, &wanted);
                if sources.len() > 1 && blended.insert(wanted) {
                    own[pack] -= sources.len() as isize - 1;
                }
                for (source, lanes) in sources {
                    let Source::Pack(from, order) = source else { continue };
                    permute(&mut own, from, order);
                    // Without the first pack these lanes would be blended, and without the second permuted.
                    let lanes = if lanes == ALL_AT_ONCE { 0 } else { lanes.count_ones() as isize };
                    alone[from] += (lanes - 1).max(0);
                    alone[pack] += lanes;
                    if lanes > 1 && order == packs.identity() {
                        let [a, b] = [from, pack].map(|pack| root(&mut parents, pack));
                        parents[a.max(b)] = a.min(b);
                    }
                }
            }
        }
        let (roots, mut totals) =
            (Vec::from_iter((0..own.len()).map(|pack| root(&mut parents, pack))), vec![0; own.len()]);
        let saved = own
            .iter()
            .zip(&packs.members)
            .filter(|(_, members)| !members.is_empty())
            .map(|(own, _)| own)
            .sum();
        for (pack, own) in own.into_iter().enumerate() {
            alone[pack] += own;
            totals[roots[pack]] += SHARE * own - present(&packs.members[pack]).count() as isize;
        }
        Gains { alone, saved, together: roots.into_iter().map(|root| totals[root]).collect() }
    }

    /// Whether the pack is worth keeping.
    pub fn keep(&self, pack: usize) -> bool {
        self.alone[pack] > 0 && self.together[pack] > 0
    }
}

/// The pack that stands for all that are linked to this one.
fn root(parents: &mut [usize], mut pack: usize) -> usize {
    while parents[pack] != pack {
        parents[pack] = parents[parents[pack]];
        pack = parents[pack];
    }
    pack
}
