//! The layouts that products want, where those can be had for less than a copy at each use.
//!
//! A loop's invariant matrix is copied once, before the loop, to the order in which its products read it. And a
//! product whose result would only be copied to another order writes it in that order.

use gradlift_trace::graph::{Binary, Graph, Id, Op, Reduction, Shape, Type};

use super::Lowering;
use super::flow::{Kind, Multiplication, View};
use super::merged::Unmerged;
use super::views::{Order, extents, strides_in};
use crate::loops::{Strides, dense_strides};

/// The fewest steps that repay a copy before a loop.
pub(super) const FEWEST_STEPS: usize = 8;
/// The bytes of the longest row of sums that stays in registers.
pub const ROW_BYTES: usize = 384;
/// The longest sums for which copying the result takes longer than dividing the product into small ones loses.
const LONGEST_SUM: usize = 96;
/// The fewest rows and columns of each of those small products.
const LEAST_SIDE: usize = 16;

/// Which axis of a value its readers want contiguous.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    /// Nothing reads it.
    Unused,
    /// Only products read it, and any axis will do.
    Any,
    Axis(usize),
    /// Something else reads it, perhaps beside arrays in the order that it has.
    Unchanged,
}

impl Want {
    fn and(self, other: Want) -> Want {
        match (self, other) {
            (Want::Unchanged, _) | (_, Want::Unchanged) => Want::Unchanged,
            (Want::Unused, want) | (want, Want::Unused) | (Want::Any, want) | (want, Want::Any) => want,
            (Want::Axis(_), Want::Axis(_)) => self,
        }
    }

    fn moved(self, to: impl FnOnce(usize) -> Option<usize>) -> Want {
        if let Want::Axis(axis) = self { to(axis).map_or(Want::Any, Want::Axis) } else { self }
    }
}

fn long_axes(shape: &[usize]) -> impl DoubleEndedIterator<Item = usize> {
    (0..shape.len()).filter(|&axis| shape[axis] > 1)
}

/// What the node `id`, of which `own` is wanted, wants of its operand with this number.
fn want_of(graph: &Graph, id: Id, own: Want, number: usize) -> Want {
    let (node, ty) = (graph.node(id), graph.ty(id));
    let (shape, operand) = (&ty.shape, &graph.ty(node.args[number]).shape);
    let count = |op: Op| node.args.iter().filter(|&&arg| graph.node(arg).op == op).count();
    match &node.op {
        // Register tiles load their vectors from the rows of the right factor.
        Op::MatMul if number == 1 && shape[shape.len() - 2..].iter().all(|&extent| extent > 1) => {
            Want::Axis(shape.len() - 1)
        }
        Op::MatMul => Want::Any,
        // Sums that lie side by side need no additions across lanes.
        Op::Reduce(Reduction::Sum, _) if graph.node(node.args[0]).op.is_elementwise() => {
            let short = |&axis: &usize| shape[axis] * ty.elem.size() <= ROW_BYTES;
            long_axes(shape).next_back().filter(short).map_or(Want::Any, Want::Axis)
        }
        Op::Binary(Binary::Mul) if count(Op::Broadcast) > 0 => own,
        Op::Binary(Binary::Add | Binary::Sub) if count(Op::Binary(Binary::Mul)) == 2 => own,
        Op::Permute(order) => own.moved(|axis| Some(order[axis])),
        Op::Broadcast => own.moved(|axis| (operand[axis] > 1).then_some(axis)),
        Op::Reshape
            if long_axes(shape).map(|axis| shape[axis]).eq(long_axes(operand).map(|axis| operand[axis])) =>
        {
            own.moved(|axis| long_axes(operand).nth(long_axes(&shape[..axis]).count()))
        }
        _ => Want::Unchanged,
    }
}

/// What a loop's body wants of each of its inputs.
pub(super) fn wants(body: &Graph) -> Vec<Want> {
    let (mut all, mut inputs) = (vec![Want::Unused; body.len()], vec![Want::Unused; body.inputs().len()]);
    body.outputs().iter().for_each(|id| all[id.index()] = Want::Unchanged);
    for id in body.ids().rev() {
        let (node, own) = (body.node(id), all[id.index()]);
        if let Op::Input(number) = node.op {
            inputs[number as usize] = own;
        }
        for (number, arg) in node.args.iter().enumerate() {
            all[arg.index()] = all[arg.index()].and(want_of(body, id, own, number));
        }
    }
    inputs
}

impl Lowering<'_> {
    /// A matrix with the wanted axis contiguous. It is copied if it is not so already.
    pub(super) fn laid_out(&mut self, view: View, ty: &Type, want: Want) -> View {
        let mut order = view.layout(&ty.shape);
        let inner = match (want, &order[..]) {
            (Want::Axis(axis), [_, _, ..]) => axis,
            (Want::Any, &[_, .., last]) => last,
            _ => return view,
        };
        if view.strides[inner] == 1 || order.len() < long_axes(&ty.shape).count() {
            return view;
        }
        order.sort_by_key(|&axis| axis == inner);
        let copy = self.shared_copy(view.along(&order), &Type::new(ty.elem, &extents(&ty.shape, &order)));
        View::new(copy.source, strides_in(&ty.shape, &order))
    }

    /// Whether the reshape `id` is all that reads a product, through other reshapes and permutations.
    fn alone_reads_product(&self, id: Id) -> bool {
        let uses = self.uses.get_or_init(|| crate::unroll::use_counts(self.graph));
        let chain = std::iter::successors(Some(id), |&id| self.graph.node(id).args.first().copied()).skip(1);
        let mut ops = chain.take_while(|id| uses[id.index()] == 1).map(|id| &self.graph.node(id).op);
        ops.find(|op| !matches!(op, Op::Reshape | Op::Permute(_))) == Some(&Op::MatMul)
    }

    /// A dense array of the elements of `source`, for the reshape `id`, if a product can write them so.
    pub(super) fn product_in_order(&mut self, id: Id, Unmerged { view, ty }: &Unmerged) -> Option<View> {
        let Kind::Product(product) = &self.flow[view.source].kind else { return None };
        let (old, Multiplication { factors, terms, strides }) = (self.flow.shape(view.source), &**product);
        if *terms > LONGEST_SUM || !self.alone_reads_product(id) {
            return None;
        }
        // Each part is a run of new axes within one old axis: that axis, the steps along it, the extent, the stride.
        let mut parts: Vec<(usize, isize, usize, isize)> = Vec::new();
        let dense = dense_strides(&ty.shape);
        for axis in long_axes(&ty.shape) {
            let (stride, extent) = (view.strides[axis], ty.shape[axis]);
            let whole = |k: &usize| strides[*k] * old[*k] as isize;
            let within = long_axes(old)
                .find(|k| stride % strides[*k] == 0 && whole(k) % (stride * extent as isize) == 0)?;
            let step = stride / strides[within];
            match parts.last_mut() {
                Some(last) if last.0 == within && last.1 == step * extent as isize => {
                    *last = (within, step, last.2 * extent, dense[axis]);
                }
                _ => parts.push((within, step, extent, dense[axis])),
            }
        }
        // The last part is the rows or the columns of the small products, and the nearest that can is the other.
        let (rows, last) = (old.len() - 2, parts.len().checked_sub(1)?);
        let other_axis = (parts[last].0 >= rows).then(|| 2 * rows + 1 - parts[last].0)?;
        let other = (0..last).rfind(|&k| parts[k].0 == other_axis && parts[k].2 >= LEAST_SIDE)?;
        if parts[last].2 < LEAST_SIDE {
            return None;
        }
        let sides = if other_axis == rows { [other, last] } else { [last, other] };
        let order: Order = (0..last).filter(|&k| k != other).chain(sides).collect();
        let factors = factors.each_ref().map(|factor| {
            let stride =
                |&k: &usize| factor.strides[parts[k].0 + usize::from(parts[k].0 > rows)] * parts[k].1;
            let mut strides: Strides = order.iter().map(stride).collect();
            strides.insert(order.len() - 1, factor.strides[rows + 1]);
            View { strides, ..*factor }
        });
        let shape: Shape = order.iter().map(|&k| parts[k].2).collect();
        let product =
            Multiplication { factors, terms: *terms, strides: order.iter().map(|&k| parts[k].3).collect() };
        Some(View::new(self.flow.push(Kind::Product(Box::new(product)), ty.elem, &shape), dense))
    }
}
