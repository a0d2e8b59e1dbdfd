//! A loop over independent rows that have loops or branches of their own becomes a loop over tiles of rows.

use super::LoopRule;
use crate::batch::{can_run_in_lanes, in_lanes};
use crate::graph::{Binary, Builder, Graph, Id, Loop, LoopBody, Op, Type};

/// The most elements of a row's values. Larger ones fill vectors by themselves.
const SMALL: usize = 64;
/// The most elements of a row's stacks, most of which may never be touched.
const MOST_STACKED: usize = 1 << 16;

pub(super) struct Tiles {
    pub lanes: usize,
}

/// Whether a graph computes only small values. It may pick them from large ones.
fn is_small(graph: &Graph) -> bool {
    let is_within = |id: &Id| graph.ty(*id).count() <= SMALL;
    graph.outputs().iter().all(is_within)
        && graph.ids().all(|id| match &graph.node(id).op {
            Op::Input(_) | Op::Literal(_) | Op::Reshape | Op::Permute(_) | Op::Slice(_) => true,
            Op::Get(_) => graph.ty(id).count() <= MOST_STACKED,
            Op::Gather(_) => is_within(&id),
            op if op.has_body() => op.bodies().all(is_small),
            _ => is_within(&id) && graph.node(id).args.iter().all(is_within),
        })
}

impl LoopRule for Tiles {
    type Plan = ();

    fn plan(&self, looped: &Loop) -> Option<()> {
        let body = &looped.body;
        let parts_ways = body.ids().any(|id| body.node(id).op.has_body());
        // Rows that fill less than a quarter of a tile are left to scalar code.
        let is_long = (self.lanes / 4..Loop::UNBOUNDED / 2).contains(&looped.capacity);
        (looped.carries == 0 && is_long && parts_ways && is_small(body) && can_run_in_lanes(body))
            .then_some(())
    }

    /// The last tile ends at the last row, and so may do some rows again. Each then reads its rows as one slice.
    fn apply(&self, b: &mut Builder, looped: &Loop, args: &[Id], (): ()) -> Vec<Id> {
        let (rows, size) = (looped.capacity, self.lanes.min(looped.capacity));
        let tiles = rows.div_ceil(size);
        let mut body = LoopBody::new(b);
        let (step, pitch, lanes) = (body.step, body.integer(size as i64), body.iota(size));
        let first = body.binary(Binary::Mul, step, pitch);
        let latest = body.integer((rows - size) as i64);
        let first = body.binary(Binary::Min, first, latest);
        let first = body.broadcast(first, &[size]);
        let mut inputs = vec![body.binary(Binary::Add, first, lanes)];
        inputs.extend(args[1..].iter().map(|&arg| body.import(b, arg)));
        let batched: Vec<bool> = (0..inputs.len()).map(|number| number == 0).collect();
        let outputs = in_lanes(&mut body, &looped.body, &inputs, &batched, size);
        outputs.iter().for_each(|&output| body.stack(output));
        let trips = b.integer(tiles as i64);
        let results = body.finish(b, trips, tiles, false);
        let joined = |(&output, ty): (&Id, &Type)| {
            let all = b.reshape(results.stack(output), &ty.stacked(tiles * size).shape);
            let (whole, rest) = (rows / size * size, rows % size);
            let parts = [b.narrow(all, 0, 0, whole), b.narrow(all, 0, tiles * size - rest, rest)];
            b.concat(&parts, 0)
        };
        let mut results: Vec<Id> = outputs.iter().zip(looped.body.output_types()).map(joined).collect();
        results.push(args[0]);
        results
    }
}
