//! Checks the invariants of a [`Program`]:
//!
//! - a register is defined once, and before any plain step reads it;
//! - a place has a stride for each axis of its step's domain;
//! - a place stays inside its buffer, for the least shift and index;
//! - the constant pool is never written;
//! - an expression's operands come before it, and a stored value has the type of its buffer;
//! - a buffer that holds one block is touched only inside a band;
//! - what threads share out has nothing of the kind inside it.

use super::{Effect, Expr, Home, Program, Step, Use, reach};

/// The first broken invariant.
pub fn verify(program: &Program) -> Result<(), String> {
    let mut defined = vec![false; program.regs.len()];
    verify_steps(program, &program.steps, false, &mut defined)
}

fn verify_steps(program: &Program, steps: &[Step], banded: bool, defined: &mut [bool]) -> Result<(), String> {
    for step in steps {
        let mut fault = None;
        let plain = step.bodies().next().is_none();
        step.effects(program, &mut |effect| {
            let problem = match effect {
                Effect::Reads(reg) => {
                    (plain && !defined[reg.0 as usize]).then_some("reads an undefined register")
                }
                Effect::Defines(reg) => std::mem::replace(&mut defined[reg.0 as usize], true)
                    .then_some("defines a register again"),
                Effect::Memory { place, how, .. } => {
                    let buffer = program.buffer(place.buf);
                    let (low, high) = reach(step.domain(), &place.at.strides);
                    let inside =
                        place.at.offset + low >= 0 && place.at.offset + high < buffer.len.max(1) as isize;
                    match buffer.home {
                        _ if place.at.strides.len() != step.domain().len() => {
                            Some("has a place of another rank")
                        }
                        Home::Pool(_) if how == Use::Write => Some("writes a constant"),
                        Home::Block => (!banded).then_some("touches a block outside a band"),
                        _ => (!inside).then_some("leaves its buffer"),
                    }
                }
            };
            fault = fault.or(problem);
        });
        if let Step::Nest(nest) = step {
            let ordered = |(number, (expr, _)): (usize, &(Expr, _))| match expr {
                Expr::Calc(_, args) => args.iter().all(|&arg| arg < number),
                _ => true,
            };
            let typed =
                nest.stores.iter().all(|s| nest.exprs[s.value].1 == program.buffer(s.access.place.buf).elem);
            if !nest.exprs.iter().enumerate().all(ordered) || !typed {
                fault = Some("has a misplaced or mistyped expression");
            }
        }
        if step.is_parallel() && step.bodies().flatten().any(|inner| inner.any(&Step::is_parallel)) {
            fault = Some("has parallel steps inside it");
        }
        if let Some(fault) = fault {
            return Err(format!("a step {fault}: {step:?}"));
        }
        for body in step.bodies() {
            verify_steps(program, body, banded || matches!(step, Step::Band(_)), defined)?;
        }
    }
    Ok(())
}
