//! Movements that cancel or compose. A broadcast moves outward, where it costs least. The operand is not
//! uniform and the result is not empty.

use smallvec::SmallVec;

use crate::graph::{Args, Binary, Builder, Combine, Id, Op, Scalar, Shape, Span, Type};

/// The most elements of a literal that joining constants may make.
const MAX_JOINED: usize = 1 << 16;

type Spans = SmallVec<[Span; 4]>;

fn long_extents(shape: &[usize]) -> impl Iterator<Item = &usize> {
    shape.iter().filter(|&&extent| extent != 1)
}

pub(super) fn reshape(b: &mut Builder, x: Id, ty: &Type) -> Option<Id> {
    if b.ty(x) == ty {
        return Some(x);
    }
    let node = b.node(x);
    match &node.op {
        Op::Reshape => Some(b.reshape(node.args[0], &ty.shape)),
        Op::Literal(_) => Some(b.intern(node.op.clone(), &[], ty.clone())),
        Op::Broadcast => {
            let source = node.args[0];
            let single = b.ty(source).count() == 1;
            if !single && !long_extents(b.shape(x)).eq(long_extents(&ty.shape)) {
                return None;
            }
            let mut own =
                b.shape(x).iter().zip(b.shape(source)).filter(|(wide, _)| **wide != 1).map(|(_, own)| *own);
            let extent = |&wide: &usize| if wide == 1 { 1 } else { own.next().unwrap_or(1) };
            let shape: Shape = ty.shape.iter().map(extent).collect();
            let source = b.reshape(source, &shape);
            Some(b.broadcast(source, &ty.shape))
        }
        _ => None,
    }
}

pub(super) fn permute(b: &mut Builder, order: &[usize], x: Id, ty: &Type) -> Option<Id> {
    if order.iter().filter(|&&axis| b.shape(x)[axis] != 1).is_sorted() {
        return Some(b.reshape(x, &ty.shape));
    }
    let node = b.node(x);
    match &node.op {
        Op::Basis => Some(x),
        Op::Permute(first) => {
            let both: Shape = order.iter().map(|&axis| first[axis]).collect();
            Some(b.permute(node.args[0], &both))
        }
        Op::Broadcast => {
            let source = b.permute(node.args[0], order);
            Some(b.broadcast(source, &ty.shape))
        }
        _ => None,
    }
}

pub(super) fn broadcast(b: &mut Builder, x: Id, ty: &Type) -> Option<Id> {
    if b.ty(x) == ty {
        return Some(x);
    }
    b.operand_of(&Op::Broadcast, x).map(|source| b.broadcast(source, &ty.shape))
}

/// The window with a step of 1 along each axis where it takes one element, if it has another.
pub(super) fn normalised(window: &[Span], shape: &[usize]) -> Option<Spans> {
    let plain =
        |(span, &extent): (&Span, &usize)| Span { step: if extent == 1 { 1 } else { span.step }, ..*span };
    let spans: Spans = window.iter().zip(shape).map(plain).collect();
    (spans[..] != *window).then_some(spans)
}

pub(super) fn slice(b: &mut Builder, window: &[Span], x: Id, ty: &Type) -> Option<Id> {
    if let Some(window) = normalised(window, &ty.shape) {
        return Some(b.slice(x, &window, &ty.shape));
    }
    if b.ty(x) == ty && window.iter().all(|&span| span == Span::ALL) {
        return Some(x);
    }
    let node = b.node(x);
    match &node.op {
        Op::Literal(_) | Op::Iota | Op::Basis if ty.count() == 1 => {
            let at = window.iter().zip(b.shape(x)).fold(0, |at, (span, extent)| at * extent + span.start);
            Some(match &node.op {
                Op::Literal(literal) => b.constant(Scalar::from_bits(ty.elem, literal.bits[at]), &ty.shape),
                Op::Iota => b.constant(Scalar::I64(at as i64), &ty.shape),
                _ if window[0].start == window[1].start => b.fill(ty.clone(), 1.0),
                _ => b.zero(ty.clone()),
            })
        }
        Op::Slice(first) => {
            let compose = |(first, then): (&Span, &Span)| Span {
                start: first.at(then.start),
                step: first.step * then.step,
            };
            let both: Spans = first.iter().zip(window).map(compose).collect();
            Some(b.slice(node.args[0], &both, &ty.shape))
        }
        Op::Broadcast => {
            let source = node.args[0];
            let (mut window, mut shape) = (Spans::from(window), ty.shape.clone());
            for k in (0..shape.len()).filter(|&k| b.shape(source)[k] == 1) {
                (window[k], shape[k]) = (Span::ALL, 1);
            }
            let source = b.slice(source, &window, &shape);
            Some(b.broadcast(source, &ty.shape))
        }
        &Op::Concat(axis) => {
            let span = window[axis];
            let last = span.at(ty.shape[axis] - 1);
            let (part, offset) = part_holding(b, x, axis, span.start);
            if !(offset..offset + b.shape(part)[axis]).contains(&last) {
                return None;
            }
            let mut window = Spans::from(window);
            window[axis].start -= offset;
            Some(b.slice(part, &window, &ty.shape))
        }
        Op::Update(set, Combine::Set) => (**set == *window && b.ty(node.args[1]) == ty).then(|| node.args[1]),
        _ => None,
    }
}

/// The lines of a [`Op::Basis`] at `indices` along `axis`, without the rest of it.
pub(super) fn basis_lines(b: &mut Builder, axis: usize, indices: Id, ty: &Type) -> Id {
    let others = b.iota(ty.shape[1 - axis]);
    let [rows, columns] = if axis == 0 { [indices, others] } else { [others, indices] };
    let rows = b.reshape(rows, &[ty.shape[0], 1]);
    let [rows, columns] = [rows, columns].map(|positions| b.broadcast(positions, &ty.shape));
    let diagonal = b.binary(Binary::Eq, rows, columns);
    b.cast(diagonal, ty.elem)
}

/// The part of a concatenation that holds position `at` of its axis, and where that part starts.
/// Reading all of its `n` parts must not take `n` walks over them.
fn part_holding(b: &mut Builder, joined: Id, axis: usize, at: usize) -> (Id, usize) {
    if !b.part_ends.contains_key(&joined) {
        let ends = b.node(joined).args.iter().scan(0, |end, &part| {
            *end += b.shape(part)[axis];
            Some(*end)
        });
        b.part_ends.insert(joined, ends.collect());
    }
    let ends = &b.part_ends[&joined];
    let number = ends.partition_point(|&end| end <= at);
    let part = b.node(joined).args[number];
    (part, ends[number] - b.shape(part)[axis])
}

pub(super) fn concat(b: &mut Builder, axis: usize, parts: &[Id], ty: &Type) -> Option<Id> {
    if parts.iter().any(|&part| b.shape(part)[axis] == 0) {
        let parts: Args = parts.iter().copied().filter(|&part| b.shape(part)[axis] != 0).collect();
        return Some(b.concat(&parts, axis));
    }
    let first = parts[0];
    if parts.len() == 1 {
        return Some(first);
    }
    if b.uniform(first).is_some() && parts.iter().all(|&part| b.node(part).op == b.node(first).op) {
        return Some(b.resized(first, &ty.shape));
    }
    let constant = parts.iter().all(|&part| matches!(b.node(part).op, Op::Const(_) | Op::Literal(_)));
    if !constant || axis != 0 || ty.count() > MAX_JOINED {
        return None;
    }
    let mut bits = Vec::with_capacity(ty.count());
    for &part in parts {
        match &b.node(part).op {
            Op::Literal(literal) => bits.extend(&literal.bits),
            _ => bits.resize(bits.len() + b.ty(part).count(), b.uniform(part)?.bits()),
        }
    }
    Some(b.literal(ty.clone(), bits))
}
