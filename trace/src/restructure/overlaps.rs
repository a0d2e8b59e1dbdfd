//! The cotangent of a stencil: several patches that are added to almost the same window of an array. Where they all
//! overlap they are added to each other first, so that the array is gone over once. Only their margins go one by one.

use std::ops::Range;

use hashbrown::HashMap;

use super::{Rule, readers};
use crate::graph::{Binary, Builder, Combine, Graph, Id, Node, Op, Shape, Span, Unary, Visited};

/// Fewer patches, or smaller ones, do not repay their margins.
const LEAST_PATCHES: usize = 3;
const LEAST_ELEMENTS: usize = 512;

pub(super) struct Overlaps;

/// The positions that a window covers along each axis.
type Region = Vec<Range<usize>>;

fn count(region: &Region) -> usize {
    region.iter().map(Range::len).product()
}

/// The region that this node adds a derivative's patch to, if it does.
fn region(graph: &Graph, id: Id) -> Option<Region> {
    let node = graph.node(id);
    let Op::Update(window, Combine::Add) = &node.op else { return None };
    let range = |(span, extent): (&Span, &usize)| (span.step == 1).then(|| span.start..span.start + extent);
    node.site
        .is_derivative()
        .then(|| window.iter().zip(&graph.ty(node.args[1]).shape).map(range).collect())?
}

impl Rule for Overlaps {
    /// The regions of a run of updates, from the last back, and what they all cover.
    type Plan = (Vec<Region>, Region);

    fn plans(&self, graph: &Graph) -> HashMap<Id, Self::Plan> {
        let (mut plans, mut counts, mut taken) = (HashMap::new(), None, hashbrown::HashSet::new());
        // The back end fuses the stencils of vectors with all that is around them.
        for last in graph
            .ids()
            .rev()
            .filter(|&id| graph.ty(id).shape.iter().filter(|&&extent| extent > 1).count() > 1)
        {
            let Some(mut common) =
                region(graph, last).filter(|own| count(own) >= LEAST_ELEMENTS && !taken.contains(&last))
            else {
                continue;
            };
            let (readers, mut regions, mut id) = (
                counts.get_or_insert_with(|| readers(graph)),
                vec![common.clone()],
                graph.node(last).args[0],
            );
            let mut largest = count(&common);
            while let Some(own) = region(graph, id).filter(|_| readers[id.index()] == 1) {
                let shared =
                    own.iter().zip(&common).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect();
                largest = largest.max(count(&own));
                if count(&shared) < largest - largest / 4 {
                    break;
                }
                common = shared;
                regions.push(own);
                taken.insert(id);
                id = graph.node(id).args[0];
            }
            plans.extend((regions.len() >= LEAST_PATCHES).then_some((last, (regions, common))));
        }
        plans
    }

    fn apply(&self, b: &mut Builder, node: &Node, args: &[Id], (regions, common): Self::Plan) -> Visited<Id> {
        let (mut base, mut patches) = (args[0], vec![args[1]]);
        while regions.get(patches.len()).is_some_and(|own| region(b.graph(), base).as_ref() == Some(own)) {
            patches.push(b.node(base).args[1]);
            base = b.node(base).args[0];
        }
        b.site = node.site;
        let terms: Vec<Id> =
            patches.iter().zip(&regions).rev().map(|(&patch, own)| part(b, patch, own, &common)).collect();
        let sum =
            terms.into_iter().reduce(|sum, term| b.binary(Binary::Add, sum, term)).expect("there is a patch");
        let mut whole = add(b, base, sum, &common);
        for (&patch, own) in patches.iter().zip(&regions).rev() {
            let mut rest = own.clone();
            for (axis, inside) in common.iter().enumerate() {
                for margin in [own[axis].start..inside.start, inside.end..own[axis].end]
                    .into_iter()
                    .filter(|margin| !margin.is_empty())
                {
                    rest[axis] = margin;
                    let strip = part(b, patch, own, &rest);
                    whole = add(b, whole, strip, &rest);
                }
                rest[axis] = inside.clone();
            }
        }
        Visited::Value(whole)
    }
}

fn add(b: &mut Builder, base: Id, patch: Id, region: &Region) -> Id {
    let window: Vec<Span> = region.iter().map(|range| Span { start: range.start, step: 1 }).collect();
    b.update(base, patch, &window, Combine::Add)
}

/// The part of a patch for its `own` region that lies in `wanted`. A multiple of another patch is not stored for it.
fn part(b: &mut Builder, patch: Id, own: &Region, wanted: &Region) -> Id {
    let window: Vec<Span> = own
        .iter()
        .zip(wanted)
        .map(|(own, wanted)| Span { start: wanted.start - own.start, step: 1 })
        .collect();
    let shape: Shape = wanted.iter().map(Range::len).collect();
    let node = b.node(patch).clone();
    match (&node.op, &node.args[..]) {
        (Op::Unary(Unary::Neg), &[x]) => {
            let x = b.slice(x, &window, &shape);
            b.unary(Unary::Neg, x)
        }
        (Op::Binary(Binary::Mul), &[x, factor]) if matches!(b.node(factor).op, Op::Const(_)) => {
            let [x, factor] = [x, factor].map(|id| b.slice(id, &window, &shape));
            b.binary(Binary::Mul, x, factor)
        }
        _ => b.slice(patch, &window, &shape),
    }
}
