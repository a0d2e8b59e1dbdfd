//! What stands in an object's table of links for the Rust functions in the JIT's.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};
use cranelift_module::FuncId;
use gradlift_runtime::math::{Routine, symbol};

use super::math;
use super::object::{Body, Name, Result, Writer};
use crate::frame::{Frame, Link, Report};

/// The function for a link that is not to the kernel's own code or constants. It is written once.
pub(super) fn function(writer: &mut Writer<'_>, link: Link) -> Result<FuncId> {
    if let Some(&known) = writer.linked.get(&link) {
        return Ok(known);
    }
    let (generator, isa) = (writer.generator, writer.platform.isa() as usize);
    let words = |count: usize, result| generator.signature(&[types::I64; 6][..count], result);
    let name = |name: &str| Name::Inner(name.into());
    let id = match link {
        Link::Math(slot) => math::define(writer, Routine::at(slot)),
        Link::Matmul(slot) => {
            writer.function(name(&format!("product{slot}")), words(1, None), |body, params| {
                forward(body, symbol!("product"), params[0], &[isa, slot])
            })
        }
        Link::Linalg => writer.function(name("routine"), words(1, None), |body, params| {
            forward(body, symbol!("routine"), params[0], &[isa])
        }),
        Link::Parallel => writer.function(name("in_turn"), words(6, Some(types::I32)), in_turn),
        Link::InPlace => writer.function(name("in_place"), generator.vector_signature(4, false), in_place),
        Link::Divide => writer.function(name("divide"), words(5, None), divide),
        Link::Report => writer.function(name("report"), generator.vector_signature(6, false), report),
        Link::Pool | Link::Function(_) | Link::Tasks(_) => unreachable!("{link:?} is part of the image"),
    }?;
    writer.linked.insert(link, id);
    Ok(id)
}

/// Passes a record to the static library, with these numbers after it.
fn forward(body: &mut Body<'_, '_>, symbol: &str, record: Value, numbers: &[usize]) -> Result<()> {
    let args: Vec<Value> =
        [record].into_iter().chain(numbers.iter().map(|&number| body.word(number))).collect();
    body.call_symbol(symbol, &args, None)?;
    body.leave(&[]);
    Ok(())
}

/// [`parallel`](crate::tasks::parallel) on one thread. It takes the tasks' function itself.
fn in_turn(body: &mut Body<'_, '_>, params: &[Value]) -> Result<()> {
    let (shared, scratch, task, count) = (&params[..4], params[1], params[4], params[5]);
    body.for_each(count, |body, number| {
        let status = body.call_at(task, &[shared, &[scratch, number]].concat(), Some(types::I32));
        body.rarely(status[0], |body| body.leave(&status));
    });
    let status = body.ins().iconst(types::I32, 0);
    body.leave(&[status]);
    Ok(())
}

/// As [`helpers::in_place`](crate::helpers::in_place).
fn in_place(body: &mut Body<'_, '_>, params: &[Value]) -> Result<()> {
    let &[routine, count, a, b] = params else { unreachable!("the signature has four") };
    body.call_at(routine, &[count, a, b, a, a], None);
    body.leave(&[]);
    Ok(())
}

/// Of all that [`helpers::report`](crate::helpers::report) writes, a code needs only the site.
fn report(body: &mut Body<'_, '_>, params: &[Value]) -> Result<()> {
    let site = body.ins().ireduce(types::I32, params[2]);
    body.store(site, params[0], offset_of!(Frame, report) + offset_of!(Report, site));
    body.leave(&[]);
    Ok(())
}

/// As [`helpers::divide`](crate::helpers::divide).
fn divide(body: &mut Body<'_, '_>, params: &[Value]) -> Result<()> {
    body.for_each(params[0], |body, number| {
        let [a, b, quotient] = [1, 2, 3].map(|array| body.element(params[array], number, types::I64));
        let [a, b] = [a, b].map(|address| body.load(types::I64, address, 0));
        let is_zero = body.ins().icmp_imm_u(IntCC::Equal, b, 0);
        let one = body.word(1);
        let b = body.ins().select(is_zero, one, b);
        let floored = crate::backend::cranelift::floor_divide(body, a, b);
        body.store(floored, quotient, 0);
    });
    body.leave(&[]);
    Ok(())
}
