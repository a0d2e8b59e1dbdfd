//! Fuses stencils: arithmetic on shifted and padded copies of long vectors becomes one pass.
//!
//! `x * concat(1, y[..-1])` would store the shifted copy, and a Runge-Kutta step would store four of them. Here
//! each result is instead its few edge elements, as scalars, around an interior in which every slice has moved
//! down to the inputs and every concatenation is gone. Cheap arithmetic is repeated at each shift that needs it.

use gradlift_trace::graph::{Binary, Builder, Combine, Graph, Id, Op, Scalar, Span, Type, Unary};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// Shorter vectors stay in the first-level cache, where copies are cheap.
const LONG: usize = 1024;
/// The most edge elements of a vector.
const EDGE: usize = 8;
/// The longest chain of operations that is followed.
const DEPTH: usize = 48;
/// How many times over the arithmetic may be done, on average.
const REPETITION: usize = 4;

/// A long vector that can be computed at any shift.
#[derive(Clone, Copy, Default)]
struct Shiftable {
    /// The elements at the start and at the end that do not follow the interior's formula.
    edges: [usize; 2],
    depth: usize,
}

/// The graph with its stencils fused, if it has some and that is worth it.
pub fn fuse(graph: &Graph, mut builder: Builder) -> Option<Graph> {
    let mut shiftable: HashMap<Id, Shiftable> = HashMap::new();
    let mut results: Vec<Id> = graph.outputs().into();
    for id in graph.ids() {
        match classify(graph, id, &shiftable) {
            Some(found) => drop(shiftable.insert(id, found)),
            None => results.extend(graph.node(id).args.iter().filter(|arg| shiftable.contains_key(*arg))),
        }
    }
    results.retain(|id| shiftable.get(id).is_some_and(|found| found.edges != [0, 0]));
    // Results of about one length get interiors of exactly one, so that they share a nest.
    let interior = |id: &Id| graph.ty(*id).count() - shiftable[id].edges.iter().sum::<usize>();
    results.sort_by_key(interior);
    let mut lengths = HashMap::new();
    let mut common = interior(results.first()?);
    for id in results {
        common = if interior(&id) > common + 2 * EDGE { interior(&id) } else { common };
        lengths.insert(id, common);
    }

    let inputs: Vec<Id> = graph.inputs().iter().map(|ty| builder.input(ty.clone())).collect();
    let mut pass =
        Fusion { graph, shiftable: &shiftable, builder, copies: Vec::new(), parts: HashMap::new() };
    let mut checks = Vec::new();
    for id in graph.ids() {
        let (node, ty) = (graph.node(id), graph.ty(id));
        pass.builder.site = node.site;
        let copy = match (&node.op, lengths.get(&id)) {
            (Op::Input(number), _) => inputs[*number as usize],
            (_, Some(&length)) => pass.assemble(id, length),
            // These zeros may be a finished derivative's, which must no longer be dropped.
            (Op::Zero, _) => pass.builder.add(Op::Const(Scalar::from_bits(ty.elem, 0)), &[], ty.clone()),
            (Op::Settle, None) => pass.copies[node.args[0].index()],
            (op, None) => {
                let args: SmallVec<[Id; 4]> = node.args.iter().map(|arg| pass.copies[arg.index()]).collect();
                pass.builder.intern(op.clone(), &args, ty.clone())
            }
        };
        checks.extend(graph.can_fail(id).then_some(copy));
        pass.copies.push(copy);
    }
    let interiors = pass.parts.keys().filter(|&&(id, _, length)| length > 1 && shiftable.contains_key(&id));
    let mut repeated: Vec<Id> = interiors.map(|&(id, ..)| id).collect();
    let total = repeated.len();
    repeated.sort_unstable();
    repeated.dedup();
    let outputs: Vec<Id> = graph.outputs().iter().map(|id| pass.copies[id.index()]).collect();
    (total <= REPETITION * repeated.len()).then(|| pass.builder.finish_keeping(&outputs, &checks))
}

fn classify(graph: &Graph, id: Id, known: &HashMap<Id, Shiftable>) -> Option<Shiftable> {
    let node = graph.node(id);
    let &[len @ (LONG..)] = &graph.ty(id).shape[..] else { return None };
    let count = |arg: Id| graph.ty(arg).count();
    // Each operand that the interior reads, with where its first element lies in the result.
    let operands: SmallVec<[(Id, isize); 3]> = match (&node.op, &node.args[..]) {
        (Op::Unary(Unary::Sqrt) | Op::Binary(Binary::Div), _) => return None,
        (Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Cast | Op::Settle, args) => {
            args.iter().map(|&arg| (arg, 0)).collect()
        }
        (Op::Slice(window), &[x]) if window[0].step == 1 && count(x) <= len + EDGE => {
            SmallVec::from_slice(&[(x, -(window[0].start as isize))])
        }
        (Op::Update(window, _), &[base, patch]) if window[0].step == 1 => {
            SmallVec::from_slice(&[(base, 0), (patch, window[0].start as isize)])
        }
        (Op::Concat(_), parts) => {
            let longest = (0..parts.len()).max_by_key(|&part| count(parts[part]))?;
            let start: usize = parts[..longest].iter().map(|&part| count(part)).sum();
            SmallVec::from_slice(&[(parts[longest], start as isize)])
        }
        _ => return None,
    };
    let found = operands.into_iter().fold(Shiftable::default(), |found, (arg, start)| {
        let Shiftable { edges, depth } = known.get(&arg).copied().unwrap_or_default();
        let ends = [start, len as isize - start - count(arg) as isize];
        let edges = [0, 1].map(|end| found.edges[end].max(edges[end].saturating_add_signed(ends[end])));
        Shiftable { edges, depth: found.depth.max(depth + 1) }
    });
    (found.edges[0] + found.edges[1] <= EDGE && found.depth <= DEPTH).then_some(found)
}

struct Fusion<'a> {
    graph: &'a Graph,
    shiftable: &'a HashMap<Id, Shiftable>,
    builder: Builder,
    /// Each old node, whole, in the new graph.
    copies: Vec<Id>,
    /// The node for each part made so far: of an old node, from a start, with a length.
    parts: HashMap<(Id, usize, usize), Id>,
}

impl Fusion<'_> {
    /// The vector as single elements around an interior of this length.
    fn assemble(&mut self, id: Id, length: usize) -> Id {
        let (start, ty) = (self.shiftable[&id].edges[0], self.graph.ty(id));
        let spans = (0..start)
            .map(|i| (i, 1))
            .chain([(start, length)])
            .chain((start + length..ty.count()).map(|i| (i, 1)));
        let parts: Vec<Id> = spans.map(|(start, length)| self.part(id, start, length)).collect();
        self.builder.intern(Op::Concat(0), &parts, ty.clone())
    }

    /// One element of a vector, or a run within its interior.
    fn part(&mut self, id: Id, start: usize, length: usize) -> Id {
        if let Some(&part) = self.parts.get(&(id, start, length)) {
            return part;
        }
        let graph = self.graph;
        let (node, ty) = (graph.node(id), Type::new(graph.ty(id).elem, &[length]));
        let part = match (&node.op, &node.args[..]) {
            _ if !self.shiftable.contains_key(&id) => {
                self.builder.add(Op::Slice([Span { start, step: 1 }].into()), &[self.copies[id.index()]], ty)
            }
            (Op::Settle, &[x]) => self.part(x, start, length),
            (Op::Slice(window), &[x]) => self.part(x, start + window[0].start, length),
            (Op::Update(window, combine), &[base, patch]) => {
                match (start.checked_sub(window[0].start).filter(|&i| i < graph.ty(patch).count()), combine) {
                    (None, _) => self.part(base, start, length),
                    (Some(inside), Combine::Set) => self.part(patch, inside, length),
                    (Some(inside), Combine::Add) => {
                        let terms = [self.part(base, start, length), self.part(patch, inside, length)];
                        self.builder.add(Op::Binary(Binary::Add), &terms, ty)
                    }
                }
            }
            (Op::Concat(_), parts) => {
                let (mut start, mut parts) = (start, parts);
                while let Some(past) = start.checked_sub(graph.ty(parts[0]).count()) {
                    (start, parts) = (past, &parts[1..]);
                }
                self.part(parts[0], start, length)
            }
            (op, args) => {
                let args: SmallVec<[Id; 3]> = args.iter().map(|&arg| self.part(arg, start, length)).collect();
                self.builder.add(op.clone(), &args, ty)
            }
        };
        self.parts.insert((id, start, length), part);
        part
    }
}
