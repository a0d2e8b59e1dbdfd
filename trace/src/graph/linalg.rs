//! Nodes for the routines that have a descriptor.

use smallvec::SmallVec;

use super::{Builder, Elem, Id, Linalg, Op, Shape, Type};

/// The type of the result, or `None` if the routine does not take these operands.
pub(super) fn result_type(kind: Linalg, args: &[&Type]) -> Option<Type> {
    let &Type { elem, ref shape } = *args.first()?;
    let batch = &shape[..shape.len().checked_sub(kind.rank())?];
    let problems: Option<SmallVec<[&[usize]; 3]>> =
        args.iter().map(|arg| arg.shape.strip_prefix(batch).filter(|_| arg.elem == elem)).collect();
    let shape = batch.iter().copied().chain(kind.result(&problems?)?).collect();
    (elem == Elem::F64 || elem == Elem::F32 && kind.takes_single()).then_some(Type { elem, shape })
}

impl Builder {
    /// See [`Op::Linalg`].
    pub fn linalg(&mut self, kind: Linalg, args: &[Id]) -> Id {
        let types: SmallVec<[&Type; 3]> = args.iter().map(|&arg| self.ty(arg)).collect();
        let ty = result_type(kind, &types).expect("the routine takes these operands");
        drop(types);
        self.add(Op::Linalg(kind), args, ty)
    }

    /// `x` with its axis `from` taken out and put back as axis `to`.
    pub(crate) fn with_axis_at(&mut self, x: Id, from: usize, to: usize) -> Id {
        let mut order: Shape = (0..self.shape(x).len()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.permute(x, &order)
    }
}
