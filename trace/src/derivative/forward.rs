//! Forward mode: copies a graph into a builder, with a tangent beside each value that has one.

use std::cell::RefCell;

use smallvec::SmallVec;

use super::formula::{Known, Page, Tangent};
use super::lengths::Lengths;
use super::masked::Masked;
use super::place::Place;
use super::powers::Powers;
use super::{Result, builtin, custom, forward_control, linalg, slopes, stage};
use crate::graph::{Args, Axes, Binary, Builder, Combine, Graph, Id, Op, Reduction, Rule, Type, Visited};

/// What the tangents are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// To be computed. They carry masks, and share loops and branches with the values.
    Direct,
    /// To be transposed. They have loops and branches of their own, and masks are left to the transposition.
    Staged,
}

/// A value and its tangent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dual {
    pub value: Id,
    pub tangent: Option<Masked>,
}

impl Dual {
    pub fn constant(value: Id) -> Dual {
        Dual { value, tangent: None }
    }
}

pub(super) fn values(duals: &[Dual]) -> Vec<Id> {
    duals.iter().map(|dual| dual.value).collect()
}

pub(super) fn active(duals: &[Dual]) -> Vec<bool> {
    duals.iter().map(|dual| dual.tangent.is_some()).collect()
}

/// The outputs of `f` on `args`.
pub(super) fn forward(b: &mut Builder, mode: Mode, f: &Graph, args: &[Dual]) -> Result<Vec<Dual>> {
    let site = b.site;
    let (mut lengths, mut powers) = (Lengths::new(f, mode), Powers::default());
    let outputs = f.try_walk(args, |id, args| {
        let node = f.node(id);
        b.site = node.site;
        if node.op.has_body() {
            let results = control(b, mode, &node.op, args)?;
            results.first().into_iter().for_each(|&first| lengths.note(id, args, first));
            return Ok(Visited::Results(results));
        }
        if let Some(square) = lengths.square(b, id, args) {
            return Ok(Visited::Value(square));
        }
        let is_product = node.op == Op::Binary(Binary::Mul);
        let power = is_product.then(|| powers.product(b, mode, id, &node.args, args)).flatten();
        let dual = power.unwrap_or_else(|| step(b, mode, &node.op, args, f.ty(id)));
        lengths.note(id, args, dual);
        Ok(Visited::Value(dual))
    });
    b.site = site;
    outputs
}

fn control(b: &mut Builder, mode: Mode, op: &Op, args: &[Dual]) -> Result<Vec<Dual>> {
    if args.iter().all(|arg| arg.tangent.is_none()) {
        return Ok(b.several(op.clone(), &values(args)).into_iter().map(Dual::constant).collect());
    }
    match (op, mode) {
        (Op::Cond(cond), Mode::Direct) => forward_control::cond(b, cond, args),
        (Op::Cond(cond), Mode::Staged) => stage::cond(b, cond, args),
        (Op::Loop(looped), Mode::Direct) => forward_control::looped(b, looped, args),
        (Op::Loop(looped), Mode::Staged) => stage::looped(b, looped, args),
        (Op::Call(call), _) => match (&call.rule, mode) {
            (Rule::Checkpoint, Mode::Direct) => forward(b, mode, &call.body, args),
            (Rule::Checkpoint, Mode::Staged) => stage::checkpoint(b, call, args),
            (Rule::Builtin(kind), _) => builtin::jvp(b, mode, call, *kind, args),
            (Rule::Jvp { args: covered, tangent }, _) => custom::jvp(b, mode, call, *covered, tangent, args),
            (Rule::Vjp { args: covered, forward, backward }, _) => {
                custom::vjp(b, mode, &call.body, *covered, [forward, backward], args)
            }
        },
        _ => unreachable!("{op:?} has no body"),
    }
}

/// One node that has no body.
pub(super) fn step(b: &mut Builder, mode: Mode, op: &Op, args: &[Dual], ty: &Type) -> Dual {
    let operands: Args = args.iter().map(|arg| arg.value).collect();
    let value = b.add(op.clone(), &operands, ty.clone());
    if !ty.elem.is_float() || ty.count() == 0 || args.iter().all(|arg| arg.tangent.is_none()) {
        return Dual::constant(value);
    }
    b.site = b.site.derivative();
    let first = args[0].tangent;
    let tangent = match op {
        Op::Cast => first.map(|t| t.cast(b, ty.elem)),
        Op::Reduce(Reduction::Sum, axes) => first.map(|t| t.summed(b, *axes)),
        Op::CumSum(axis) => first.map(|t| t.accumulated(b, *axis)),
        Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) | Op::Gather(_) => first.map(|t| {
            t.moved(b, |b, x| {
                let args: Args = std::iter::once(x).chain(operands[1..].iter().copied()).collect();
                b.add(op.clone(), &args, Type::new(b.elem(x), &ty.shape))
            })
        }),
        Op::Concat(axis) => Some(assembled(b, mode, args, |b, parts| b.concat(parts, *axis))),
        Op::Update(window, combine) => {
            Some(written(b, mode, &Place::Window(window.clone()), *combine, [args[0], args[1]]))
        }
        Op::Scatter(axis, combine) => Some(written(
            b,
            mode,
            &Place::Rows { axis: *axis, indices: operands[1] },
            *combine,
            [args[0], args[2]],
        )),
        Op::Settle | Op::Barrier => first,
        Op::StopGradient => None,
        Op::Unary(_)
        | Op::Binary(_)
        | Op::Math(_)
        | Op::Select
        | Op::Reduce(..)
        | Op::MatMul
        | Op::Linalg(_) => by_formula(b, mode, op, args, value),
        Op::Input(_) | Op::Const(_) | Op::Literal(_) | Op::Zero | Op::Basis | Op::Iota | Op::Index { .. } => {
            None
        }
        Op::Cond(_) | Op::Loop(_) | Op::Call(_) | Op::Get(_) => unreachable!("`forward` handles these"),
    };
    Dual { value, tangent: tangent.and_then(|t| t.present(b)) }
}

fn by_formula(b: &mut Builder, mode: Mode, op: &Op, args: &[Dual], value: Id) -> Option<Masked> {
    let page = Page { builder: RefCell::new(b), mode };
    let args: SmallVec<[_; 3]> = args.iter().map(|&arg| page.dual(arg)).collect();
    let y = page.known(value);
    let tangent = match (op, &args[..]) {
        (Op::Unary(op), &[x]) => slopes::unary(*op, x, y),
        (Op::Binary(op), &[a, b]) => slopes::binary(*op, a, b, y),
        (Op::Math(func), args) => slopes::math(*func, args, y),
        (Op::Select, &[(condition, _), (_, da), (_, db)]) => da.or(condition, db),
        (Op::Reduce(reduction, axes), &[x]) => extreme(*reduction, *axes, x, y),
        (Op::MatMul, &[(a, da), (b, db)]) => da.matmul(b) + a.matmul(db),
        (Op::Linalg(kind), args) => linalg::tangent(*kind, args, y),
        _ => unreachable!("{op:?} has no formula"),
    };
    tangent.masked
}

/// The mean of the tangents of the elements that are the maximum, or the minimum, `y`.
fn extreme<'a>(
    reduction: Reduction,
    axes: Axes,
    (x, dx): (Known<'a>, Tangent<'a>),
    y: Known<'a>,
) -> Tangent<'a> {
    let wide = y.stretched(x);
    let chosen =
        !if reduction == Reduction::Max { x.binary(Binary::Lt, wide) } else { wide.binary(Binary::Lt, x) };
    let ties = chosen.select(x.fill(1.0), x.fill(0.0)).reduced(Reduction::Sum, axes);
    let everywhere = dx.masked.is_some_and(|t| t.mask.is_none());
    // Something is always chosen, so the choice alone leaves nothing out of the result.
    dx.only(chosen).sum(axes).map(|b, t| if everywhere { Masked::plain(t.applied(b)) } else { t }) / ties
}

/// The tangent of a tensor that `join` puts together from whole elements of `parts`.
fn assembled(
    b: &mut Builder,
    mode: Mode,
    parts: &[Dual],
    join: impl Fn(&mut Builder, &[Id]) -> Id,
) -> Masked {
    let value = |part: &Dual| part.tangent.map_or_else(|| b.zero(b.ty(part.value).clone()), |t| t.value);
    let values: Vec<Id> = parts.iter().map(value).collect();
    let tangents = || parts.iter().filter_map(|part| part.tangent);
    // A part that has no tangent stays without, as it does in reverse mode: `max([x, 0])` is `maximum(x, 0)`.
    let partial =
        mode == Mode::Direct && parts.iter().any(|part| part.tangent.is_none_or(|t| t.mask.is_some()));
    let mask = partial.then(|| {
        let masks: Vec<Id> = parts.iter().map(|part| support(b, part)).collect();
        join(b, &masks)
    });
    let (clean, chosen) = (tangents().all(|t| t.clean), tangents().any(|t| t.chosen));
    Masked { value: join(b, &values), mask, clean, chosen }
}

fn support(b: &mut Builder, dual: &Dual) -> Id {
    Masked::support(b, dual.tangent, &b.ty(dual.value).shape.clone())
}

/// The tangent of an update or scatter of `[base, part]`.
fn written(b: &mut Builder, mode: Mode, place: &Place, combine: Combine, mut args: [Dual; 2]) -> Masked {
    // Applied later, the part's mask would go over all of the base.
    args[1].tangent = args[1].tangent.map(|part| part.cleaned(b));
    if combine == Combine::Set {
        return assembled(b, mode, &args, |b, args| place.write(b, args[0], args[1], combine));
    }
    let mask = args.iter().any(|arg| arg.tangent.is_some_and(|t| t.mask.is_some())).then(|| {
        let [base, part] = args.map(|arg| support(b, &arg));
        place.mark(b, base, part)
    });
    let [base, part] = args.map(|arg| Masked::or_zero(b, arg.tangent, &b.ty(arg.value).clone()));
    let chosen = args.iter().any(|arg| arg.tangent.is_some_and(|t| t.chosen));
    Masked { value: place.write(b, base, part, combine), mask, clean: true, chosen }
}
