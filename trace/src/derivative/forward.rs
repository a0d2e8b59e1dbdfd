//! Forward mode: copies a graph into a builder, with a tangent beside each value that has one.

use std::cell::RefCell;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::formula::{Known, Page, Tangent};
use super::masked::{Masked, Place};
use super::{Result, custom, forward_control, linalg, slopes, stage};
use crate::graph::{Args, Axes, Binary, Builder, Combine, Graph, Id, Op, Reduction, Rule, Type};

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
    let outputs = walk(b, mode, f, args);
    b.site = site;
    outputs
}

fn walk(b: &mut Builder, mode: Mode, f: &Graph, inputs: &[Dual]) -> Result<Vec<Dual>> {
    let mut duals: Vec<Dual> = Vec::with_capacity(f.len());
    let mut results: HashMap<Id, Vec<Dual>> = HashMap::new();
    for id in f.ids() {
        let node = f.node(id);
        b.site = node.site;
        let args: SmallVec<[Dual; 3]> = node.args.iter().map(|arg| duals[arg.index()]).collect();
        duals.push(match &node.op {
            Op::Input(number) => inputs[*number as usize],
            Op::Get(k) => results[&node.args[0]][*k as usize],
            op if op.has_body() => {
                results.insert(id, control(b, mode, op, &args)?);
                Dual::constant(id)
            }
            _ if let Some(x) = cubed(f, id).map(|x| duals[x.index()]).filter(|x| x.tangent.is_some()) => {
                cube(b, mode, x)
            }
            op => step(b, mode, op, &args, f.ty(id)),
        });
    }
    Ok(f.outputs().iter().map(|id| duals[id.index()]).collect())
}

/// The `x` of a node that is `x * (x * x)`.
fn cubed(f: &Graph, id: Id) -> Option<Id> {
    let factors = |id: Id| (f.node(id).op == Op::Binary(Binary::Mul)).then(|| &f.node(id).args[..]);
    let &[a, b] = factors(id)? else { return None };
    [(a, b), (b, a)].into_iter().find_map(|(x, square)| (factors(square)? == [x, x]).then_some(x))
}

/// The product rule would take twice the operations, each waiting for the one before.
fn cube(b: &mut Builder, mode: Mode, x: Dual) -> Dual {
    let square = b.binary(Binary::Mul, x.value, x.value);
    let value = b.binary(Binary::Mul, x.value, square);
    b.site = b.site.derivative();
    let page = Page { builder: RefCell::new(b), mode };
    let tangent = (page.dual(x).1 * (page.known(square) * 3.0)).masked;
    Dual { value, tangent: tangent.and_then(|t| t.present(b)) }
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
            (Rule::Jvp { args: covered, tangent }, _) => custom::jvp(b, mode, call, *covered, tangent, args),
            (Rule::Vjp { args: covered, forward, backward }, _) => {
                custom::vjp(b, mode, &call.body, *covered, [forward, backward], args)
            }
        },
        _ => unreachable!("{op:?} has no body"),
    }
}

/// One node that has no body.
fn step(b: &mut Builder, mode: Mode, op: &Op, args: &[Dual], ty: &Type) -> Dual {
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
        Op::Cond(_) | Op::Loop(_) | Op::Call(_) | Op::Get(_) => unreachable!("`walk` handles these"),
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
    let shape = x.shape();
    let wide = y.with(|b, y| b.broadcast(y, &shape));
    let chosen =
        !if reduction == Reduction::Max { x.binary(Binary::Lt, wide) } else { wide.binary(Binary::Lt, x) };
    let ties = chosen.select(x.fill(1.0), x.fill(0.0)).with(|b, ones| b.reduce(Reduction::Sum, ones, axes));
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
    Masked { value: join(b, &values), mask, clean: tangents().all(|t| t.clean) }
}

fn support(b: &mut Builder, dual: &Dual) -> Id {
    Masked::support(b, dual.tangent, &b.ty(dual.value).shape.clone())
}

/// The tangent of an update or scatter of `[base, part]`.
fn written(b: &mut Builder, mode: Mode, place: &Place, combine: Combine, args: [Dual; 2]) -> Masked {
    if combine == Combine::Set {
        return assembled(b, mode, &args, |b, args| place.write(b, args[0], args[1], combine));
    }
    let mask = args.iter().any(|arg| arg.tangent.is_some_and(|t| t.mask.is_some())).then(|| {
        let [base, part] = args.map(|arg| support(b, &arg));
        place.mark(b, base, part)
    });
    let [base, part] = args.map(|arg| Masked::or_zero(b, arg.tangent, &b.ty(arg.value).clone()));
    Masked::clean(place.write(b, base, part, combine), mask)
}
