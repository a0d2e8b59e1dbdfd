//! Emits the loop IR as Cranelift IR, one function at a time, and compiles it.

mod address;
mod calls;
mod control;
mod generator;
mod nests;
mod points;
mod scalar;
mod tasks;
mod vector;
mod walk;

use std::collections::VecDeque;
use std::fmt::Write;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, SigRef, Signature, Value, types};
use cranelift_codegen::{CompiledCode, Context};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use gradlift_runtime::headroom;
use gradlift_trace::graph::{Elem, Scalar};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::x86::Code;
use crate::frame::Link;
use crate::loops::{Atom, Program, Reg, Step};
use crate::memory::{APART, Layout, Origin};
use crate::{CompileError, Image, Listing};
use walk::Count;

pub use generator::{Generator, host};
#[cfg(feature = "export")]
pub use scalar::floor_divide;

/// The memory that Cranelift may take for one function, whose length is bounded.
const FUNCTION_BYTES: usize = 8 << 20;

/// Every access is in bounds by construction. None needs alignment.
pub const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

/// What a function does.
enum Job<'p> {
    Steps(&'p [Step]),
    /// The same inside a task, so it also takes its thread's scratch memory.
    ThreadSteps(&'p [Step]),
    /// One task of a parallel step. It takes its thread's scratch memory, and the task's number.
    Task(&'p Step),
    Assembled(Code),
}

/// What the functions of one kernel share.
struct Unit<'p> {
    generator: &'p Generator,
    program: &'p Program,
    layout: &'p Layout,
    links: Vec<Link>,
    link_numbers: HashMap<Link, usize>,
    /// The functions that are called but not emitted yet, in the order of their numbers.
    waiting: VecDeque<Job<'p>>,
    functions: usize,
    /// The scratch memory of each thread. It has a band's block, and then the large records of assembled code.
    block_bytes: usize,
    /// The vector functions so far, if the listing is wanted.
    vector_text: Option<String>,
}

pub fn emit(
    program: Program,
    layout: &Layout,
    generator: &Generator,
    mut listing: Option<&mut Listing>,
) -> Result<Image, CompileError> {
    let waiting = VecDeque::from([Job::Steps(&program.steps)]);
    let mut unit = Unit {
        generator,
        program: &program,
        layout,
        links: Vec::new(),
        link_numbers: HashMap::new(),
        waiting,
        functions: 1,
        block_bytes: layout.block_bytes,
        vector_text: listing.is_some().then(String::new),
    };
    let (mut context, mut builder_context) = (Context::new(), FunctionBuilderContext::new());
    let (mut code, mut functions) = (Vec::new(), Vec::new());
    while let Some(job) = unit.waiting.pop_front() {
        let (bytes, text) = if let Job::Assembled(assembled) = &job {
            (&assembled.bytes[..], Some(&assembled.text))
        } else {
            // The code so far is yet to be grown and loaded.
            headroom::ensure(FUNCTION_BYTES + 3 * code.len());
            context.clear();
            context.func.name = ir::UserFuncName::user(0, functions.len() as u32);
            Emitter::function(&mut unit, FunctionBuilder::new(&mut context.func, &mut builder_context), &job);
            if let Some(listing) = &mut listing {
                let _ = writeln!(listing.clif, "{}", context.func.display());
                context.set_disasm(true);
            }
            let compiled = compile(generator, &mut context)?;
            (compiled.code_buffer(), compiled.vcode.as_ref())
        };
        if let (Some(listing), Some(text)) = (&mut listing, text) {
            let _ = writeln!(listing.asm, "function {}:\n{text}", functions.len());
        }
        code.resize(code.len().next_multiple_of(64), 0);
        functions.push((code.len(), bytes.len()));
        code.extend(bytes);
    }
    if let (Some(listing), Some(text)) = (listing, unit.vector_text) {
        listing.vectors = text;
    }
    let Layout { shared_bytes, parallel, .. } = *layout;
    let (links, isa) = (unit.links, program.target.isa);
    let block_bytes = unit.block_bytes + if parallel && unit.block_bytes > 0 { APART } else { 0 };
    Ok(Image { isa, code, functions, links, pool: program.pool, shared_bytes, block_bytes, parallel })
}

fn compile<'c>(generator: &Generator, context: &'c mut Context) -> Result<&'c CompiledCode, CompileError> {
    match context.compile(&*generator.isa, &mut ControlPlane::default()) {
        Ok(compiled) if compiled.buffer.relocs().is_empty() => Ok(compiled),
        Ok(_) => Err(CompileError::no_jit("this CPU lacks an instruction that the kernel needs")),
        Err(error) => Err(CompileError::Backend(format!("Cranelift failed: {:?}", error.inner))),
    }
}

/// The rows of a band that the steps being emitted work on.
#[derive(Clone, Copy)]
struct Rows {
    start: Value,
    count: Count,
    /// The rows of a whole block, and those of the last.
    cases: [usize; 2],
}

/// Emits one function.
struct Emitter<'a, 'p> {
    unit: &'a mut Unit<'p>,
    b: FunctionBuilder<'a>,
    /// The four arguments that every function takes.
    buffers: Value,
    scratch: Value,
    links: Value,
    frame: Value,
    /// Inside a task, the address that the offsets of this thread's own memory are added to.
    thread_scratch: Option<Value>,
    rows: Option<Rows>,
    values: HashMap<Reg, Value>,
    /// The addresses computed since the last call or jump.
    pointers: HashMap<Origin, Value>,
    signatures: HashMap<Signature, SigRef>,
    /// The stack memory of vector functions.
    record: Option<ir::StackSlot>,
}

fn scalar_type(elem: Elem) -> ir::Type {
    match elem {
        Elem::F32 => types::F32,
        Elem::F64 => types::F64,
        Elem::I64 => types::I64,
        Elem::Bool => types::I8,
    }
}

impl<'a, 'p> Emitter<'a, 'p> {
    fn function(unit: &'a mut Unit<'p>, mut b: FunctionBuilder<'a>, job: &Job<'p>) {
        let arity = match job {
            Job::Task(_) => 6,
            Job::ThreadSteps(_) => 5,
            Job::Steps(_) | Job::Assembled(_) => 4,
        };
        b.func.signature = unit.generator.signature(&[types::I64; 6][..arity], Some(types::I32));
        let entry = b.create_block();
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        let params = b.block_params(entry).to_vec();
        let mut emitter = Emitter {
            unit,
            b,
            buffers: params[0],
            scratch: params[1],
            links: params[2],
            frame: params[3],
            thread_scratch: params.get(4).copied(),
            rows: None,
            values: HashMap::new(),
            pointers: HashMap::new(),
            signatures: HashMap::new(),
            record: None,
        };
        match *job {
            Job::Steps(steps) | Job::ThreadSteps(steps) => emitter.steps(steps),
            Job::Assembled(_) => unreachable!("assembled code is not emitted"),
            Job::Task(step) => emitter.task(step, params[5]),
        }
        emitter.leave(0);
        emitter.b.seal_all_blocks();
        emitter.b.finalize(emitter.unit.generator.isa.frontend_config());
    }

    fn steps(&mut self, steps: &'p [Step]) {
        for run in steps.chunk_by(|a, b| a.as_nest().is_some() && b.as_nest().is_some()) {
            match &run.iter().filter_map(Step::as_nest).collect::<SmallVec<[_; 4]>>()[..] {
                [] => self.step(&run[0]),
                nests => self.nests(nests),
            }
        }
    }

    fn step(&mut self, step: &'p Step) {
        let program = self.unit.program;
        match step {
            Step::Let { reg, calc, args } => {
                let values: SmallVec<[Value; 3]> = args.iter().map(|&arg| self.atom(arg)).collect();
                let value =
                    self.scalar_calc(*calc, &values, program.elem(args[0]), program.elem(Atom::Reg(*reg)));
                self.define(*reg, value);
            }
            Step::Load { reg, place } => {
                let (pointer, distance) = self.address(place);
                let value = self.load(scalar_type(program.elem(Atom::Reg(*reg))), pointer, distance);
                self.define(*reg, value);
            }
            Step::Store { place, value } => {
                let (value, (pointer, distance)) = (self.atom(*value), self.address(place));
                self.store(value, pointer, distance);
            }
            Step::Call(call) => self.scalar_math(call),
            Step::Nest(nest) => self.nests(&[nest]),
            Step::Map(map) => self.array_math(map),
            Step::Product(product) => self.product(product),
            Step::Linalg(call) => self.linalg(call),
            _ if step.is_parallel() => self.parallel(step),
            Step::Fork(_) => unreachable!("a fork is parallel"),
            Step::Band(band) => self.band(band),
            Step::Loop(repeat) => self.repeat(repeat),
            Step::Branch(branch) => self.branch(branch),
            Step::Function(steps) => self.outlined(steps),
            Step::Straight(steps) => self.straight(steps),
        }
    }

    fn define(&mut self, reg: Reg, value: Value) {
        self.values.insert(reg, value);
        if let Some((origin, distance)) = self.unit.layout.slot(reg) {
            let pointer = self.pointer(&origin);
            self.store(value, pointer, distance);
        }
    }

    fn atom(&mut self, atom: Atom) -> Value {
        match atom {
            Atom::Const(value) => self.constant(value),
            Atom::Reg(reg) => self.values.get(&reg).copied().unwrap_or_else(|| {
                let (origin, distance) =
                    self.unit.layout.slot(reg).expect("a register from another function has a slot");
                let pointer = self.pointer(&origin);
                self.load(scalar_type(self.unit.program.elem(atom)), pointer, distance)
            }),
        }
    }

    fn constant(&mut self, value: Scalar) -> Value {
        match value {
            Scalar::F32(bits) => self.b.ins().f32const(ir::immediates::Ieee32::with_bits(bits)),
            Scalar::F64(bits) => self.b.ins().f64const(ir::immediates::Ieee64::with_bits(bits)),
            Scalar::I64(value) => self.b.ins().iconst(types::I64, value),
            Scalar::Bool(value) => self.b.ins().iconst(types::I8, i64::from(value)),
        }
    }

    fn integer(&mut self, value: usize) -> Value {
        self.b.ins().iconst(types::I64, value as i64)
    }

    fn type_of(&self, value: Value) -> ir::Type {
        self.b.func.dfg.value_type(value)
    }

    /// The address in this entry of the table of links.
    fn link(&mut self, link: Link) -> Value {
        let links = &mut self.unit.links;
        let number = *self.unit.link_numbers.entry(link).or_insert_with(|| {
            links.push(link);
            links.len() - 1
        });
        self.load(types::I64, self.links, 8 * number as i64)
    }

    /// Calls through the table of links, and returns the result if there is one.
    fn call(&mut self, link: Link, args: &[Value], result: Option<ir::Type>) -> Option<Value> {
        let params: SmallVec<[ir::Type; 6]> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let callee = self.link(link);
        self.call_as(self.unit.generator.signature(&params, result), callee, args)
    }

    fn call_as(&mut self, signature: Signature, callee: Value, args: &[Value]) -> Option<Value> {
        let signature = self.signatures.entry(signature);
        let signature = *signature.or_insert_with_key(|signature| self.b.import_signature(signature.clone()));
        let call = self.b.ins().call_indirect(signature, callee, args);
        self.pointers.clear();
        self.b.inst_results(call).first().copied()
    }

    fn leave(&mut self, status: i64) {
        let status = self.b.ins().iconst(types::I32, status);
        self.b.ins().return_(&[status]);
    }
}

impl<'p> Unit<'p> {
    /// The number of a function that will be emitted later.
    fn defer(&mut self, job: Job<'p>) -> usize {
        self.waiting.push_back(job);
        self.functions += 1;
        self.functions - 1
    }
}
