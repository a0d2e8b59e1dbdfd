//! A tensor cut into pieces along some of its axes, and the change from one cut to another.

use std::sync::Arc;

use gradlift_trace::graph::{
    Args, Binary, Builder, Combine, Elem, Id, Literal, Node, Op, Shape, Span, Type, Unary, Window,
};
use smallvec::SmallVec;

/// The levels of cheap arithmetic that are done again for each piece when a tensor is split.
pub const REDONE: usize = 3;

/// A set of axes: bit `k` stands for axis `k`.
pub type Cut = u64;

/// The axes of `cut` below `rank`, in order.
pub fn axes_of(cut: Cut, rank: usize) -> impl DoubleEndedIterator<Item = usize> + Clone {
    (0..rank).filter(move |axis| cut >> axis & 1 == 1)
}

/// The axes whose extent passes `test`.
pub fn axes_where(shape: &[usize], test: impl Fn(usize) -> bool) -> Cut {
    shape.iter().enumerate().fold(0, |cut, (axis, &extent)| cut | u64::from(test(extent)) << axis)
}

/// The number of pieces that `cut` makes.
pub fn piece_count(shape: &[usize], cut: Cut) -> usize {
    axes_of(cut, shape.len()).fold(1, |count, axis| count.saturating_mul(shape[axis]))
}

/// The shape of each piece: the axes that are not cut.
pub fn kept_shape(shape: &[usize], cut: Cut) -> Shape {
    axes_of(!cut, shape.len()).map(|axis| shape[axis]).collect()
}

/// The number, within a piece, of an axis that is not cut.
pub fn kept_axis(cut: Cut, axis: usize) -> usize {
    axes_of(!cut, axis).count()
}

/// The index of each piece's first element, in row-major order.
pub fn corners(shape: &[usize], cut: Cut) -> impl Iterator<Item = Shape> + use<> {
    let shape = Shape::from_slice(shape);
    (0..piece_count(&shape, cut)).map(move |mut number| {
        let mut corner = Shape::from_elem(0, shape.len());
        for axis in axes_of(cut, shape.len()).rev() {
            corner[axis] = number % shape[axis];
            number /= shape[axis];
        }
        corner
    })
}

/// A tensor as one node for each position along its cut axes. Those axes are absent from the nodes.
#[derive(Clone, Debug)]
pub struct Pieces {
    pub shape: Shape,
    pub cut: Cut,
    pub ids: SmallVec<[Id; 4]>,
}

impl Pieces {
    /// A tensor in one piece.
    pub fn whole(shape: &[usize], id: Id) -> Pieces {
        Pieces { shape: shape.into(), cut: 0, ids: SmallVec::from_slice(&[id]) }
    }

    /// A tensor whose piece at each corner is `piece(corner)`.
    pub fn build(shape: &[usize], cut: Cut, mut piece: impl FnMut(Shape) -> Id) -> Pieces {
        Pieces { shape: shape.into(), cut, ids: corners(shape, cut).map(&mut piece).collect() }
    }

    /// The piece that holds the element at `index`.
    pub fn at(&self, index: &[usize]) -> Id {
        let axes = axes_of(self.cut, self.shape.len());
        self.ids[axes.fold(0, |number, axis| number * self.shape[axis] + index[axis])]
    }

    /// The same tensor, cut along exactly these axes.
    pub fn recut(&self, builder: &mut Builder, cut: Cut) -> Pieces {
        let mut pieces = self.split(builder, self.cut | cut);
        while let Some(last) = axes_of(pieces.cut & !cut, self.shape.len()).next_back() {
            // Axes with no kept axis between them are joined by one concatenation.
            let first = axes_of(!pieces.cut, last).next_back().map_or(0, |kept| kept + 1);
            let run = (first..=last).fold(0, |run, axis| run | 1 << axis) & !cut;
            pieces = pieces.join(builder, run);
        }
        pieces
    }

    fn split(&self, builder: &mut Builder, cut: Cut) -> Pieces {
        if cut == self.cut {
            return self.clone();
        }
        let kept = axes_of(!self.cut, self.shape.len());
        let sliced: Shape = kept.clone().map(|k| if cut >> k & 1 == 1 { 1 } else { self.shape[k] }).collect();
        let shape = kept_shape(&self.shape, cut);
        Pieces::build(&self.shape, cut, |corner| {
            let id = self.at(&corner);
            if builder.ty(id).shape == sliced {
                return reshape(builder, id, &shape);
            }
            let window = kept.clone().map(|axis| Span { start: corner[axis], step: 1 }).collect();
            part(builder, id, (&window, &sliced), &shape, if shape.is_empty() { 0 } else { REDONE })
        })
    }

    fn join(&self, builder: &mut Builder, run: Cut) -> Pieces {
        let cut = self.cut & !run;
        let axis = kept_axis(self.cut, run.trailing_zeros() as usize);
        let mut part = kept_shape(&self.shape, self.cut);
        part.insert(axis, 1);
        let mut joined = part.clone();
        joined[axis] = piece_count(&self.shape, run);
        let shape = kept_shape(&self.shape, cut);
        Pieces::build(&self.shape, cut, |corner| {
            let ids: Vec<Id> = corners(&self.shape, run)
                .map(|inner| self.at(&corner.iter().zip(inner).map(|(a, b)| a + b).collect::<Shape>()))
                .collect();
            let id = if ids.iter().all(|&id| id == ids[0]) {
                let one = reshape(builder, ids[0], &part);
                if ids.len() == 1 { one } else { with_shape(builder, Op::Broadcast, &[one], &joined) }
            } else if let Some(bits) = constant_bits(builder, &ids) {
                let ty = Type::new(elem_of(builder, ids[0]), &joined);
                builder.add(Op::Literal(Arc::new(Literal::new(bits))), &[], ty)
            } else if let Some(present) = few_present(builder, &ids) {
                let zeros = builder.zero(Type::new(elem_of(builder, ids[0]), &joined));
                present.into_iter().fold(zeros, |whole, start| {
                    let patch = reshape(builder, ids[start], &part);
                    builder.update(
                        whole,
                        patch,
                        &Span::along(part.len(), axis, Span { start, step: 1 }),
                        Combine::Set,
                    )
                })
            } else {
                let parts: Vec<Id> = ids.iter().map(|&id| reshape(builder, id, &part)).collect();
                with_shape(builder, Op::Concat(axis), &parts, &joined)
            };
            reshape(builder, id, &shape)
        })
    }
}

/// A window of a node, in another shape. Up to `depth` levels of its arithmetic are done on that window alone, in the
/// loop over the other pieces, where the whole would need a loop of its own before.
pub fn part(builder: &mut Builder, id: Id, window: (&Window, &[usize]), shape: &[usize], depth: usize) -> Id {
    let Node { op, args, .. } = builder.node(id).clone();
    if depth > 0 && matches!(op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) | Op::Unary(Unary::Neg))
    {
        let args: Args = args.iter().map(|&arg| part(builder, arg, window, shape, depth - 1)).collect();
        return like_first(builder, op, &args);
    }
    let sliced = with_shape(builder, Op::Slice(window.0.clone()), &[id], window.1);
    reshape(builder, sliced, shape)
}

/// The positions of the nodes that are not `Zero`, if they are few among very many.
fn few_present(builder: &Builder, ids: &[Id]) -> Option<Vec<usize>> {
    const MANY: usize = 256;
    let present: Vec<usize> = (0..ids.len()).filter(|&k| builder.node(ids[k]).op != Op::Zero).collect();
    (ids.len() > MANY && 2 * present.len() < ids.len()).then_some(present)
}

/// The bits of these nodes, if each is a constant of rank 0.
fn constant_bits(builder: &Builder, ids: &[Id]) -> Option<Vec<u64>> {
    let bits = |&id: &Id| match builder.node(id).op {
        _ if !builder.ty(id).shape.is_empty() => None,
        Op::Const(value) => Some(value.bits()),
        Op::Zero => Some(0),
        _ => None,
    };
    ids.iter().map(bits).collect()
}

pub fn elem_of(builder: &Builder, id: Id) -> Elem {
    builder.ty(id).elem
}

/// A node with the element type of its first operand.
pub fn with_shape(builder: &mut Builder, op: Op, args: &[Id], shape: &[usize]) -> Id {
    let ty = Type::new(elem_of(builder, args[0]), shape);
    builder.add(op, args, ty)
}

/// A node with the type of its first operand.
pub fn like_first(builder: &mut Builder, op: Op, args: &[Id]) -> Id {
    let ty = builder.ty(args[0]).clone();
    builder.add(op, args, ty)
}

pub fn reshape(builder: &mut Builder, id: Id, shape: &[usize]) -> Id {
    if builder.ty(id).shape[..] == *shape { id } else { with_shape(builder, Op::Reshape, &[id], shape) }
}
