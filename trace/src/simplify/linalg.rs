//! Calls of routines that need not be made, or not for every problem of a batch.

use crate::graph::{Args, Builder, Id, Linalg, Op, Shape, Type};

pub(super) fn call(b: &mut Builder, kind: Linalg, args: &[Id], ty: &Type) -> Option<Id> {
    if args.iter().enumerate().any(|(k, &arg)| kind.is_linear_in(k) && b.is_zero(arg)) {
        return Some(b.zero(ty.clone()));
    }
    if let Linalg::SolveTriangular { lower, transposed } = kind
        && let Some(a) = untransposed(b, args[0])
    {
        return Some(
            b.linalg(Linalg::SolveTriangular { lower: !lower, transposed: !transposed }, &[a, args[1]]),
        );
    }
    let batch = &ty.shape[..ty.shape.len() - kind.rank()];
    (0..batch.len()).filter(|&axis| batch[axis] > 1).find_map(|axis| shared_along(b, kind, args, axis, ty))
}

/// `x`, where `id` is `x` with its last two axes exchanged.
fn untransposed(b: &Builder, id: Id) -> Option<Id> {
    let Op::Permute(order) = &b.node(id).op else { return None };
    let rank = order.len();
    order.iter().copied().eq((0..rank - 2).chain([rank - 1, rank - 2])).then(|| b.node(id).args[0])
}

/// Takes an axis out of the batch if every operand repeats along it, or all but one that has a free axis to join.
fn shared_along(b: &mut Builder, kind: Linalg, args: &[Id], axis: usize, ty: &Type) -> Option<Id> {
    let repeats = |arg: Id| {
        b.uniform(arg).is_some() || b.operand_of(&Op::Broadcast, arg).is_some_and(|x| b.shape(x)[axis] == 1)
    };
    let varying: Vec<usize> = (0..args.len()).filter(|&k| !repeats(args[k])).collect();
    let joined = match varying[..] {
        [] => None,
        [operand] => Some((operand, kind.free_axis(operand)?)),
        _ => return None,
    };
    let first = |b: &mut Builder, arg: Id| {
        let mut shape = b.ty(arg).shape.clone();
        shape.remove(axis);
        let first = b.narrow(arg, axis, 0, 1);
        b.reshape(first, &shape)
    };
    let Some((operand, free)) = joined else {
        let args: Args = args.iter().map(|&arg| first(b, arg)).collect();
        let (one, mut shape) = (b.linalg(kind, &args), ty.shape.clone());
        shape[axis] = 1;
        let one = b.reshape(one, &shape);
        return Some(b.broadcast(one, &ty.shape));
    };
    // Where the batch axis goes, just before the free one.
    let [from, to] = free.map(|free| ty.shape.len() - kind.rank() + free - 1);
    let moved = b.with_axis_at(args[operand], axis, from);
    let mut shape = b.ty(moved).shape.clone();
    let size = shape.remove(from);
    shape[from] = shape[from].saturating_mul(size);
    let wide = b.reshape(moved, &shape);
    let args: Args = (0..args.len()).map(|k| if k == operand { wide } else { first(b, args[k]) }).collect();
    let result = b.linalg(kind, &args);
    let mut shape: Shape = b.ty(result).shape.clone();
    shape[to] /= size;
    shape.insert(to, size);
    let split = b.reshape(result, &shape);
    Some(b.with_axis_at(split, to, axis))
}
