//! Checks the invariants of a [`Flow`]:
//!
//! - a value's operands come before it;
//! - an operand that is read point by point has its reader's domain, and those of a scalar call are scalars;
//! - a load or a write has a stride for each axis of its domain, and the type of its memory;
//! - only memory that the region has allocated, claimed or been given is written, and only its own is claimed;
//! - a result is that of a loop or a branch.

use super::flow::{Flow, Indexed, Kind, Source, Val};

/// The first broken invariant, with the flow's text.
pub fn verify(flow: &Flow) -> Result<(), String> {
    flow.vals().try_for_each(|val| match problem(flow, val) {
        Some(problem) => Err(format!("{val} {problem} in\n{flow}")),
        None => Ok(()),
    })
}

fn problem(flow: &Flow, val: Val) -> Option<&'static str> {
    let (mut is_ordered, mut is_aligned) = (true, true);
    flow.operands(val, |arg, pointwise| {
        is_ordered &= arg < val;
        is_aligned &= !pointwise || flow[arg].domain == flow[val].domain;
    });
    let fits = |Indexed { view, index }: &Indexed| {
        let ranks =
            [view].into_iter().chain(index.as_ref().map(|(index, _)| index)).map(|view| view.strides.len());
        flow[view.source].elem == flow[val].elem
            && ranks.into_iter().all(|rank| rank == flow.shape(val).len())
    };
    let is_writable = |memory: Val| {
        matches!(
            flow[memory].kind,
            Kind::Alloc(_) | Kind::Claim(_) | Kind::Given { source: Source::Memory(_), .. }
        )
    };
    match &flow[val].kind {
        _ if !is_ordered => Some("comes before an operand"),
        _ if !is_aligned => Some("has an operand of another domain"),
        Kind::Load(access) | Kind::Write { target: access, .. } if !fits(access) => {
            Some("has a view of another rank or type")
        }
        Kind::Write { target, .. } if !is_writable(target.view.source) => Some("writes to a computed value"),
        Kind::Claim(source)
            if matches!(flow[*source].kind, Kind::Given { owned: false, .. } | Kind::After(_)) =>
        {
            Some("claims memory that is not the region's")
        }
        Kind::Result(control, _) if !matches!(flow[*control].kind, Kind::Control(_)) => {
            Some("is the result of nothing")
        }
        _ => None,
    }
}
