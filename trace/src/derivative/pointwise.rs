//! Functions of each element that are computed by loops.
//!
//! Such a function's slope in an operand is its forward derivative along ones, which is again such a function. So at
//! every order and in both modes a tangent is only multiplied by a slope: masks hold, and no loop is ever reversed.

use std::cell::RefCell;
use std::sync::Arc;

use super::Result;
use super::formula::Page;
use super::forward::{Dual, Mode, values};
use crate::graph::{Builder, Builtin, Call, Graph, Id, Op, Rule};

/// The one result of `body` on `args`, as a call with this rule.
pub(crate) fn pointwise(b: &mut Builder, body: Graph, args: &[Id]) -> Id {
    b.several(Op::Call(Arc::new(Call { body, rule: Rule::Builtin(Builtin::Pointwise) })), args)[0]
}

pub(super) fn jvp(b: &mut Builder, mode: Mode, call: &Arc<Call>, args: &[Dual]) -> Result<Vec<Dual>> {
    let operands = values(args);
    let value = b.several(Op::Call(call.clone()), &operands)[0];
    b.site = b.site.derivative();
    let mut terms = Vec::new();
    for (k, &arg) in args.iter().enumerate().filter(|(_, arg)| arg.tangent.is_some()) {
        let mut inner = b.nested();
        let inputs = inner.inputs_like(b, &operands);
        let mut seeds = vec![None; inputs.len()];
        seeds[k] = Some(inner.fill_like(inputs[k], 1.0));
        let (_, slope) = super::jvp(&mut inner, &call.body, &inputs, &seeds)?;
        terms.push((arg, pointwise(b, inner.finish(&slope), &operands)));
    }
    let page = Page { builder: RefCell::new(b), mode };
    let terms = terms.into_iter().map(|(arg, slope)| page.dual(arg).1 * page.known(slope));
    Ok(vec![Dual { value, tangent: terms.reduce(|sum, term| sum + term).and_then(|sum| sum.masked) }])
}
