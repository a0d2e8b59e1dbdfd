//! Finds the elements of an array that a chain of views reads.
//!
//! A loop's step that reads `x[i][j]` or `transpose(x)[i]` must not make a cotangent the size of the view in
//! between. Its cotangent is scattered straight into that of `x`.

use super::transpose::Sweep;
use crate::graph::{Binary, Builder, Id, Op};

/// Whether an op only picks elements from its first operand, each view of them at most once.
pub(super) fn is_view(op: &Op) -> bool {
    matches!(op, Op::Reshape | Op::Permute(_) | Op::Slice(_) | Op::Gather(_))
}

impl Sweep<'_> {
    /// The node under the chain of views that ends in `id`, and the row-major position in it of each element
    /// of `id`.
    pub(super) fn address(&mut self, mut id: Id) -> (Id, Id) {
        let graph = self.graph;
        let positions = self.b.iota(graph.ty(id).count());
        let mut coordinates = unravel(self.b, positions, &graph.ty(id).shape);
        while is_view(&graph.node(id).op) {
            let node = graph.node(id);
            match &node.op {
                Op::Permute(order) => {
                    let seen = coordinates.clone();
                    order.iter().zip(seen).for_each(|(&axis, coordinate)| coordinates[axis] = coordinate);
                }
                Op::Slice(window) => {
                    for (coordinate, span) in coordinates.iter_mut().zip(window.iter()) {
                        let steps = with(self.b, Binary::Mul, *coordinate, span.step as i64);
                        *coordinate = with(self.b, Binary::Add, steps, span.start as i64);
                    }
                }
                Op::Gather(axis) => {
                    let (indices, count) = (self.value(node.args[1]), self.b.ty(positions).shape.clone());
                    coordinates[*axis] = match graph.ty(id).shape[*axis] {
                        1 => self.b.broadcast(indices, &count),
                        _ => self.b.gather(indices, coordinates[*axis], 0),
                    };
                }
                _ => {
                    coordinates = reshaped(
                        self.b,
                        &coordinates,
                        positions,
                        [id, node.args[0]].map(|id| &graph.ty(id).shape[..]),
                    )
                }
            }
            id = node.args[0];
        }
        (id, ravel(self.b, &coordinates, positions, &graph.ty(id).shape))
    }
}

fn with(b: &mut Builder, op: Binary, x: Id, constant: i64) -> Id {
    let constant = b.constant(crate::graph::Scalar::I64(constant), &b.ty(x).shape.clone());
    b.binary(op, x, constant)
}

/// The coordinates in the shape `to` of elements with these in the shape `from`. All have the type of `like`.
fn reshaped(b: &mut Builder, coordinates: &[Id], like: Id, [from, to]: [&[usize]; 2]) -> Vec<Id> {
    if from.iter().filter(|&&extent| extent != 1).eq(to.iter().filter(|&&extent| extent != 1)) {
        let zero = b.fill_like(like, 0.0);
        let mut long = coordinates.iter().zip(from).filter(|(_, extent)| **extent != 1).map(|(&id, _)| id);
        return to
            .iter()
            .map(|&extent| if extent == 1 { zero } else { long.next().unwrap_or(zero) })
            .collect();
    }
    let positions = ravel(b, coordinates, like, from);
    unravel(b, positions, to)
}

fn ravel(b: &mut Builder, coordinates: &[Id], like: Id, shape: &[usize]) -> Id {
    let zero = b.fill_like(like, 0.0);
    coordinates.iter().zip(shape).fold(zero, |position, (&coordinate, &extent)| {
        let rows = with(b, Binary::Mul, position, extent as i64);
        b.binary(Binary::Add, rows, coordinate)
    })
}

fn unravel(b: &mut Builder, mut positions: Id, shape: &[usize]) -> Vec<Id> {
    let mut coordinates = vec![b.fill_like(positions, 0.0); shape.len()];
    let mut long = (0..shape.len()).filter(|&axis| shape[axis] != 1);
    let Some(first) = long.next() else { return coordinates };
    for axis in long.rev() {
        let rows = with(b, Binary::Div, positions, shape[axis] as i64);
        let start = with(b, Binary::Mul, rows, shape[axis] as i64);
        (coordinates[axis], positions) = (b.binary(Binary::Sub, positions, start), rows);
    }
    coordinates[first] = positions;
    coordinates
}
