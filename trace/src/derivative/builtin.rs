//! Functions of the library whose formulas give a good value but not good derivatives, or that have several results.
//!
//! Each is a call with a [`Rule::Builtin`]. A reduction's rule is written in the call's own results, so it serves
//! every order and computes nothing twice.

use std::cell::RefCell;
use std::sync::Arc;

use super::formula::{Known, Page, Tangent};
use super::forward::{Dual, Mode, values};
use super::{Result, decompositions, exponentials, norm, pointwise};
use crate::graph::{Axes, Builder, Builtin, Call, Id, Op, Rule};

/// The tangents of a reduction's results, from those of its operands and the results themselves.
type Tangents = for<'a> fn(&[Tangent<'a>], &[Known<'a>], Axes) -> Vec<Tangent<'a>>;

/// The results of `formula` on `args`, as a call that is differentiated as `builtin`.
pub(super) fn call(
    b: &mut Builder,
    builtin: Builtin,
    args: &[Id],
    formula: impl for<'a> FnOnce(&[Known<'a>]) -> Vec<Known<'a>>,
) -> Vec<Id> {
    let mut inner = b.nested();
    let inputs = inner.inputs_like(b, args);
    let page = Page { builder: RefCell::new(&mut inner), mode: Mode::Direct };
    let inputs: Vec<Known<'_>> = inputs.into_iter().map(|id| page.known(id)).collect();
    let outputs: Vec<Id> = formula(&inputs).into_iter().map(|output| output.id).collect();
    b.several(Op::Call(Arc::new(Call { body: inner.finish(&outputs), rule: Rule::Builtin(builtin) })), args)
}

/// The axes along which a call's first result differs from its operands. A reduction is along those.
pub(super) fn axes_of(call: &Call) -> Axes {
    let (from, to) = (&call.body.inputs()[0].shape, &call.body.ty(call.body.outputs()[0]).shape);
    (0..from.len()).filter(|&axis| to.get(axis) != Some(&from[axis])).collect()
}

pub(super) fn jvp(
    b: &mut Builder,
    mode: Mode,
    call: &Arc<Call>,
    builtin: Builtin,
    args: &[Dual],
) -> Result<Vec<Dual>> {
    let rule: Tangents = match builtin {
        Builtin::Exponentials => |dx, results, axes| exponentials::tangents(dx[0], results, axes),
        Builtin::Norm => norm::tangents,
        Builtin::Eigh => |dx, results, _| decompositions::eigh_tangents(dx, results),
        Builtin::Svd => |dx, results, _| decompositions::svd_tangents(dx[0], results),
        Builtin::Qr => |dx, results, _| decompositions::qr_tangents(dx[0], results),
        Builtin::Pointwise => return pointwise::jvp(b, mode, call, args),
    };
    let results = b.several(Op::Call(call.clone()), &values(args));
    b.site = b.site.derivative();
    let page = Page { builder: RefCell::new(b), mode };
    let known: Vec<Known<'_>> = results.iter().map(|&id| page.known(id)).collect();
    let tangents: Vec<_> = args.iter().map(|&arg| page.dual(arg).1).collect();
    Ok(results
        .into_iter()
        .zip(rule(&tangents, &known, axes_of(call)))
        .map(|(value, tangent)| Dual { value, tangent: tangent.masked })
        .collect())
}
