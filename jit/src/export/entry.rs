//! The two functions that a C program calls: the kernel, and the check of the CPU.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};
use gradlift_runtime::math::symbol;

use super::object::{Address, Body, Name, Result, Writer};
use super::platform::Bits;
use super::{ALIGNMENT, Request, glue};
use crate::Image;
use crate::frame::{Frame, Link, Report};

/// What a call returns if its scratch memory is null or not aligned.
pub const BAD_SCRATCH: u32 = 1;

/// What a call returns after a fault at this site.
pub fn code_of(site: u32) -> u32 {
    BAD_SCRATCH + 1 + site
}

/// Writes the whole object. Large products pack their operands at `lent_at` in the scratch memory.
pub(super) fn define(
    writer: &mut Writer<'_>,
    Request { graph, held, .. }: Request<'_>,
    image: &Image,
    uses_scratch: bool,
    lent_at: Option<usize>,
) -> Result<()> {
    // Only the first is called by its symbol, so only its signature counts.
    let signature = writer.generator.signature(&[types::I64; 4], Some(types::I32));
    let part = |(number, &(offset, len)): (usize, &(usize, usize))| {
        writer.code(Name::Inner(format!("part{number}")), &signature, &image.code[offset..][..len])
    };
    let parts = image.functions.iter().enumerate().map(part).collect::<Result<Vec<_>>>()?;
    let address = |link: &Link| match *link {
        Link::Pool => writer.data("pool", &image.pool).map(Address::Data),
        Link::Function(number) | Link::Tasks(number) => Ok(Address::Function(parts[number])),
        link => glue::function(writer, link).map(Address::Function),
    };
    let links = image.links.iter().map(address).collect::<Result<Vec<_>>>()?;
    let links = writer.table("links", &links)?;
    let data = |(number, bytes): (usize, &&[u8])| writer.data(&format!("data{number}"), bytes);
    let data = held.iter().enumerate().map(data).collect::<Result<Vec<_>>>()?;

    let (arguments, results) = (graph.inputs().len() - held.len(), graph.outputs().len());
    let signature = writer.generator.signature(&vec![types::I64; arguments + results + 1], Some(types::I32));
    writer.function(Name::Outer(""), signature, |body, params| {
        let scratch = params[arguments + results];
        if uses_scratch {
            check_scratch(body, scratch);
        }
        let data: Vec<Value> = data.iter().map(|&data| body.address_of(data)).collect();
        let pointers = [&params[..arguments], &data, &params[arguments..][..results]].concat();
        let buffers = body.stack_memory(8 * pointers.len());
        pointers.iter().enumerate().for_each(|(number, &pointer)| body.store(pointer, buffers, 8 * number));
        let (frame, links) = (frame(body), body.address_of(links));
        if let Some(offset) = lent_at {
            let buffer = body.ins().iadd_imm_u(scratch, offset as i64);
            body.call_symbol(symbol!("lend"), &[buffer], None)?;
        }
        let status = body.call(parts[0], &[buffers, scratch, links, frame])[0];
        if lent_at.is_some() {
            let null = body.word(0);
            body.call_symbol(symbol!("lend"), &[null], None)?;
        }
        body.rarely(status, |body| {
            let site = body.load(types::I32, frame, offset_of!(Frame, report) + offset_of!(Report, site));
            let code = body.ins().iadd_imm_u(site, i64::from(code_of(0)));
            body.leave(&[code]);
        });
        body.leave(&[status]);
        Ok(())
    })?;
    define_check(writer)
}

fn check_scratch(body: &mut Body<'_, '_>, scratch: Value) {
    let is_null = body.ins().icmp_imm_u(IntCC::Equal, scratch, 0);
    let excess = body.ins().band_imm_u(scratch, ALIGNMENT as i64 - 1);
    for is_bad in [is_null, excess] {
        body.rarely(is_bad, |body| {
            let code = body.ins().iconst(types::I32, i64::from(BAD_SCRATCH));
            body.leave(&[code]);
        });
    }
}

/// The frame of a run on one thread that is never cancelled.
fn frame(body: &mut Body<'_, '_>) -> Value {
    let (frame, switch) = (body.stack_memory(size_of::<Frame>()), body.stack_memory(8));
    let (off, threads) = (body.word(0), body.word(1));
    body.store(off, switch, 0);
    body.store(threads, frame, offset_of!(Frame, threads));
    body.store(switch, frame, offset_of!(Frame, cancel));
    frame
}

fn define_check(writer: &mut Writer<'_>) -> Result<()> {
    let (name, signature) = (Name::Outer("_supported"), writer.generator.signature(&[], Some(types::I32)));
    match writer.platform.bits() {
        Some(bits) => writer.code(name, &signature, &asking_cpuid(bits)),
        None => writer.function(name, signature, |body, _| {
            let yes = body.ins().iconst(types::I32, 1);
            body.leave(&[yes]);
            Ok(())
        }),
    }
    .map(drop)
}

/// A function for either calling convention that gives 1 if all these bits are set, and else 0. Cranelift has no `cpuid`.
fn asking_cpuid(bits: Bits) -> Vec<u8> {
    const EAX: u8 = 0;
    const ECX: u8 = 1;
    const EBX: u8 = 3;
    const NO: [u8; 4] = [0x31, 0xc0, 0x5b, 0xc3]; // xor eax, eax; pop rbx; ret
    // mov eax, leaf; xor ecx, ecx; cpuid
    let cpuid = |leaf: u8| vec![0xb8, leaf, 0, 0, 0, 0x31, 0xc9, 0x0f, 0xa2];
    // not register; test register, mask; jz past the answer
    let require = |register: u8, mask: u32| {
        [
            &[0xf7, 0xd0 | register, 0xf7, 0xc0 | register][..],
            &mask.to_le_bytes(),
            &[0x74, NO.len() as u8],
            &NO,
        ]
        .concat()
    };
    let mut code = [vec![0x53], cpuid(1), require(ECX, bits.leaf_1)].concat(); // push rbx
    if bits.leaf_7 != 0 {
        // A CPU with `xgetbv` has leaf 13, and so leaf 7.
        let xgetbv = vec![0x31, 0xc9, 0x0f, 0x01, 0xd0];
        code.extend([cpuid(7), require(EBX, bits.leaf_7), xgetbv, require(EAX, bits.saved)].concat());
    }
    code.extend([0xb8, 1, 0, 0, 0, 0x5b, 0xc3]); // mov eax, 1; pop rbx; ret
    code
}
