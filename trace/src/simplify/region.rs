//! Masks that are known at trace time, such as that of the elements which some slices read.
//!
//! They are followed as [`Region`]s. One that comes to hold everywhere or nowhere is then a constant, and the
//! others compare positions and take no memory.

use crate::graph::{
    Binary, Block, Builder, Combine, Elem, Id, Op, Reduction, Region, Run, Scalar, Shape, Type,
};

/// The most blocks whose comparisons cost less than an array of truth values.
const MAX_BLOCKS: usize = 4;

/// The truth values that `op` gives, if its operands are regions and its result is a simple one.
pub(super) fn fold(b: &mut Builder, op: &Op, args: &[Id], ty: &Type) -> Option<Id> {
    let (&first, &last) = (args.first()?, args.last()?);
    if !matches!(op, Op::Update(..)) && !args.iter().any(|arg| b.regions.contains_key(arg)) {
        return None;
    }
    let region = region_of(b, first)?;
    let region = match op {
        Op::Binary(Binary::Or) => region.union(&region_of(b, last)?),
        Op::Slice(window) => region.sliced(window, &ty.shape)?,
        Op::Reshape => region.reshaped(b.shape(first), &ty.shape)?,
        Op::Broadcast if ty.count() > 0 => region.stretched(b.shape(first), &ty.shape),
        Op::Reduce(Reduction::Max, axes) => region.projected(*axes),
        Op::Update(window, Combine::Set) => match b.uniform(last)? {
            Scalar::Bool(true) => region.union(&Region::of([(&window[..], b.shape(last))])),
            _ => region.without(window, b.shape(last))?,
        },
        _ => return None,
    };
    (region.blocks().len() <= MAX_BLOCKS).then(|| mask(b, region, ty))
}

fn region_of(b: &Builder, id: Id) -> Option<Region> {
    match b.uniform(id) {
        Some(Scalar::Bool(true)) => Some(Region::all(b.shape(id))),
        Some(Scalar::Bool(false)) => Some(Region::default()),
        _ => b.regions.get(&id).cloned(),
    }
}

/// The node for a region. Its parts are interned, since folding them would lead back here.
fn mask(b: &mut Builder, region: Region, ty: &Type) -> Id {
    let restricts = |block: &Block, axis: usize| block[axis] != Run::all(ty.shape[axis]);
    let axes = 0..ty.shape.len();
    if region.blocks().iter().any(|block| !axes.clone().any(|axis| restricts(block, axis))) {
        return b.fill(ty.clone(), 1.0);
    }
    let varies = |axis| region.blocks().iter().any(|block| restricts(block, axis));
    let shape: Shape = axes.clone().map(|axis| if varies(axis) { ty.shape[axis] } else { 1 }).collect();
    let mut blocks = Vec::new();
    for block in region.blocks() {
        let restricted = axes.clone().filter(|&axis| restricts(block, axis));
        let tests: Vec<Id> = restricted.map(|axis| along(b, block[axis], axis, &shape)).collect();
        blocks.extend(combined(b, Binary::And, tests));
    }
    let Some(narrow) = combined(b, Binary::Or, blocks) else { return b.fill(ty.clone(), 0.0) };
    let id = shaped(b, Op::Broadcast, narrow, &ty.shape);
    b.regions.insert(id, region);
    id
}

/// Whether the position along `axis` of a tensor of this shape is in `run`, which is not all of the axis.
fn along(b: &mut Builder, run: Run, axis: usize, shape: &[usize]) -> Id {
    let extent = shape[axis];
    let line = Type::new(Elem::Bool, &[extent]);
    let holds = if run.step == 1 {
        let positions = b.iota(extent);
        let [first, last] = [run.first, run.last].map(|at| b.constant(Scalar::I64(at as i64), &[extent]));
        let bounds = [(run.first > 0, [first, positions]), (run.last < extent - 1, [positions, last])];
        let bounds = bounds.into_iter().filter(|(binds, _)| *binds);
        let tests = bounds.map(|(_, args)| b.intern(Op::Binary(Binary::Le), &args, line.clone())).collect();
        combined(b, Binary::And, tests).expect("the run ends before the axis does, on one side")
    } else {
        // A remainder for each element would cost more than one line of truth values.
        let args = [b.fill(line.clone(), 0.0), b.constant(Scalar::Bool(true), &[run.count()])];
        b.intern(Op::Update([run.span()].into(), Combine::Set), &args, line)
    };
    let upright: Shape = (0..shape.len()).map(|k| if k == axis { extent } else { 1 }).collect();
    let upright = shaped(b, Op::Reshape, holds, &upright);
    shaped(b, Op::Broadcast, upright, shape)
}

fn combined(b: &mut Builder, op: Binary, masks: Vec<Id>) -> Option<Id> {
    masks.into_iter().reduce(|x, y| b.intern(Op::Binary(op), &[x, y], b.ty(x).clone()))
}

fn shaped(b: &mut Builder, op: Op, mask: Id, shape: &[usize]) -> Id {
    if b.shape(mask) == shape { mask } else { b.intern(op, &[mask], Type::new(Elem::Bool, shape)) }
}
