//! The object file under construction, and the small functions that are written straight into it.

use std::ops::{Deref, DerefMut};

use cranelift_codegen::Context;
use cranelift_codegen::ir::{self, InstBuilder, Signature, StackSlotData, StackSlotKind, Value, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use hashbrown::HashMap;

use super::{ALIGNMENT, Platform};
use crate::CompileError;
use crate::backend::cranelift::{Generator, MEMORY};
use crate::frame::Link;

pub type Result<T> = std::result::Result<T, CompileError>;

fn refused(error: impl std::fmt::Display) -> CompileError {
    CompileError::Backend(format!("cannot write the object file: {error}"))
}

pub struct Writer<'a> {
    module: ObjectModule,
    name: &'a str,
    pub generator: &'a Generator,
    pub platform: Platform,
    /// The functions that have been written for links.
    pub linked: HashMap<Link, FuncId>,
    /// Whether a symbol of the static library has been named.
    pub needs_routines: bool,
}

/// What a symbol is called, and who sees it.
pub enum Name {
    /// Only a profiler does. It is the kernel's name, a dot and this.
    Inner(String),
    /// The linker does. It is the kernel's name and this.
    Outer(&'static str),
}

/// An entry of a table of addresses.
pub enum Address {
    Function(FuncId),
    Data(DataId),
}

impl<'a> Writer<'a> {
    pub fn new(name: &'a str, generator: &'a Generator, platform: Platform) -> Result<Writer<'a>> {
        let builder = ObjectBuilder::new(generator.isa.clone(), name, default_libcall_names());
        let module = ObjectModule::new(builder.map_err(refused)?);
        Ok(Writer { module, name, generator, platform, linked: HashMap::new(), needs_routines: false })
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.module.finish().emit().map_err(refused)
    }

    fn declare(&mut self, name: Name, signature: &Signature) -> Result<FuncId> {
        let (name, linkage) = match name {
            Name::Inner(part) => (format!("{}.{part}", self.name), Linkage::Local),
            Name::Outer(suffix) => (format!("{}{suffix}", self.name), Linkage::Export),
        };
        self.module.declare_function(&name, linkage, signature).map_err(refused)
    }

    /// A function that is machine code already.
    pub fn code(&mut self, name: Name, signature: &Signature, bytes: &[u8]) -> Result<FuncId> {
        let id = self.declare(name, signature)?;
        self.module.define_function_bytes(id, ALIGNMENT as u64, bytes, &[]).map_err(refused)?;
        Ok(id)
    }

    /// A function that `write` makes from its parameters. It may write others meanwhile.
    pub fn function(
        &mut self,
        name: Name,
        signature: Signature,
        write: impl FnOnce(&mut Body<'_, 'a>, &[Value]) -> Result<()>,
    ) -> Result<FuncId> {
        let id = self.declare(name, &signature)?;
        let (mut context, mut variables) = (Context::new(), FunctionBuilderContext::new());
        context.func.signature = signature;
        let mut builder = FunctionBuilder::new(&mut context.func, &mut variables);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let params = builder.block_params(entry).to_vec();
        let mut body = Body { writer: self, builder };
        write(&mut body, &params)?;
        body.seal_all_blocks();
        body.builder.finalize(body.writer.generator.isa.frontend_config());
        self.module.define_function(id, &mut context).map_err(|error| refused(format_args!("{error:?}")))?;
        Ok(id)
    }

    fn define_data(&mut self, part: &str, mut data: DataDescription, bytes: &[u8]) -> Result<DataId> {
        let name = format!("{}.{part}", self.name);
        let id = self.module.declare_data(&name, Linkage::Local, false, false).map_err(refused)?;
        data.define(if bytes.is_empty() { [0].into() } else { bytes.into() });
        data.set_align(ALIGNMENT as u64);
        self.module.define_data(id, &data).map_err(refused)?;
        Ok(id)
    }

    /// Bytes that are only read.
    pub fn data(&mut self, part: &str, bytes: &[u8]) -> Result<DataId> {
        self.define_data(part, DataDescription::new(), bytes)
    }

    pub fn table(&mut self, part: &str, addresses: &[Address]) -> Result<DataId> {
        let mut data = DataDescription::new();
        for (offset, address) in (0..).step_by(8).zip(addresses) {
            match *address {
                Address::Function(id) => {
                    let function = self.module.declare_func_in_data(id, &mut data);
                    data.write_function_addr(offset, function);
                }
                Address::Data(id) => {
                    let other = self.module.declare_data_in_data(id, &mut data);
                    data.write_data_addr(offset, other, 0);
                }
            }
        }
        self.define_data(part, data, &vec![0; 8 * addresses.len()])
    }
}

/// A function under construction.
pub struct Body<'b, 'a> {
    pub writer: &'b mut Writer<'a>,
    builder: FunctionBuilder<'b>,
}

impl<'b> Deref for Body<'b, '_> {
    type Target = FunctionBuilder<'b>;

    fn deref(&self) -> &FunctionBuilder<'b> {
        &self.builder
    }
}

impl<'b> DerefMut for Body<'b, '_> {
    fn deref_mut(&mut self) -> &mut FunctionBuilder<'b> {
        &mut self.builder
    }
}

impl Body<'_, '_> {
    pub fn type_of(&self, value: Value) -> ir::Type {
        self.func.dfg.value_type(value)
    }

    pub fn word(&mut self, value: usize) -> Value {
        self.ins().iconst(types::I64, value as i64)
    }

    pub fn load(&mut self, ty: ir::Type, pointer: Value, offset: usize) -> Value {
        self.ins().load(ty, MEMORY, pointer, offset as i32)
    }

    pub fn store(&mut self, value: Value, pointer: Value, offset: usize) {
        self.ins().store(MEMORY, value, pointer, offset as i32);
    }

    pub fn stack_memory(&mut self, bytes: usize) -> Value {
        let slot =
            self.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes as u32, 3));
        self.ins().stack_addr(types::I64, slot, 0)
    }

    pub fn address_of(&mut self, data: DataId) -> Value {
        let symbol = self.writer.module.declare_data_in_func(data, self.builder.func);
        self.ins().symbol_value(types::I64, symbol)
    }

    /// Calls a function of the object, and gives its results.
    pub fn call(&mut self, function: FuncId, args: &[Value]) -> Vec<Value> {
        let function = self.writer.module.declare_func_in_func(function, self.builder.func);
        let call = self.ins().call(function, args);
        self.inst_results(call).to_vec()
    }

    fn signature_for(&self, args: &[Value], result: Option<ir::Type>) -> Signature {
        let params: Vec<ir::Type> = args.iter().map(|&arg| self.type_of(arg)).collect();
        self.writer.generator.signature(&params, result)
    }

    /// Calls the C function at an address.
    pub fn call_at(&mut self, address: Value, args: &[Value], result: Option<ir::Type>) -> Vec<Value> {
        let signature = self.signature_for(args, result);
        let signature = self.import_signature(signature);
        let call = self.ins().call_indirect(signature, address, args);
        self.inst_results(call).to_vec()
    }

    /// Calls a function that the linker finds: one of the C library, or of the static library.
    pub fn call_symbol(
        &mut self,
        symbol: &str,
        args: &[Value],
        result: Option<ir::Type>,
    ) -> Result<Vec<Value>> {
        self.writer.needs_routines |= symbol.starts_with(gradlift_runtime::math::symbol!(""));
        let signature = self.signature_for(args, result);
        let function =
            self.writer.module.declare_function(symbol, Linkage::Import, &signature).map_err(refused)?;
        Ok(self.call(function, args))
    }

    /// Does `then` if the condition is not zero, which is rare. `then` ends with a jump or a return.
    pub fn rarely(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (rare, rest) = (self.create_block(), self.create_block());
        self.set_cold_block(rare);
        self.ins().brif(condition, rare, &[], rest, &[]);
        self.switch_to_block(rare);
        then(self);
        self.switch_to_block(rest);
    }

    /// Does `step` for each number below `count`.
    pub fn for_each(&mut self, count: Value, step: impl FnOnce(&mut Self, Value)) {
        let (head, exit, zero) = (self.create_block(), self.create_block(), self.word(0));
        let number = self.append_block_param(head, types::I64);
        self.ins().brif(count, head, &[zero.into()], exit, &[]);
        self.switch_to_block(head);
        step(self, number);
        let next = self.ins().iadd_imm_u(number, 1);
        let left = self.ins().isub(count, next);
        self.ins().brif(left, head, &[next.into()], exit, &[]);
        self.switch_to_block(exit);
    }

    /// The address of an element of an array.
    pub fn element(&mut self, array: Value, number: Value, ty: ir::Type) -> Value {
        let offset = self.ins().imul_imm_u(number, i64::from(ty.bytes()));
        self.ins().iadd(array, offset)
    }

    pub fn leave(&mut self, results: &[Value]) {
        self.ins().return_(results);
    }
}
