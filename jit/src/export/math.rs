//! The math routines of an object file, written from their procedures, so that they give the JIT's bits.
//!
//! A scalar fills a 128-bit vector, on which the bits of a float can be added to without leaving its register. Long arrays
//! are computed in the kernel's own loops, so the array routines here only serve their rare lanes, and CPUs without FMA.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Value, types};
use cranelift_module::FuncId;
use gradlift_runtime::math::procedure::{Block, End};
use gradlift_runtime::math::recipe::{Operation, Primitive};
use gradlift_runtime::math::{External, Isa, Routine};

use super::glue;
use super::object::{Body, Name, Result, Writer};
use crate::frame::Link;

/// The form of `lgamma` that sets no global variable.
const LGAMMA_R: &str = "lgamma_r";
const FMA: [&str; 2] = ["fma", "fmaf"];

/// The functions of the C library that an object may call.
pub fn c_functions() -> impl Iterator<Item = &'static str> {
    External::IN_C.iter().map(|function| function.symbol()).chain(FMA).chain([LGAMMA_R])
}

pub(super) fn define(writer: &mut Writer<'_>, routine: Routine) -> Result<FuncId> {
    let Routine { first, second, single, array } = routine;
    let name = Name::Inner(format!("{first:?}{}", routine.slot()).to_lowercase());
    let (ty, generator) = (if single { types::F32 } else { types::F64 }, writer.generator);
    if array {
        let scalar = glue::function(writer, Link::Math(Routine { array: false, ..routine }.slot()))?;
        return writer.function(name, generator.signature(&[types::I64; 5], None), |body, params| {
            by_elements(body, routine, scalar, ty, params);
            Ok(())
        });
    }
    let signature = generator.signature(&[ty, if second.is_some() { types::I64 } else { ty }], Some(ty));
    writer.function(name, signature, |body, params| {
        let isa = body.writer.platform.isa();
        let operands = [params[0], params[usize::from(second.is_none())]];
        let rare = body.create_block();
        body.set_cold_block(rare);
        let mut emitter = Emitter { body, operands, partner: second.map(|_| params[1]), rare, lane: ty };

        let procedure = first.procedure(single, isa);
        match &procedure.ordinary {
            Some(ordinary) => emitter.block(ordinary, Vec::new())?,
            None => {
                emitter.lane = types::F64;
                let widened = first.procedure(false, isa).ordinary;
                emitter.block(&widened.expect("every function has a method in f64"), Vec::new())?;
            }
        }
        emitter.lane = types::F64;
        emitter.body.switch_to_block(rare);
        emitter.block(&procedure.rare, Vec::new())
    })
}

fn by_elements(body: &mut Body<'_, '_>, routine: Routine, scalar: FuncId, ty: ir::Type, params: &[Value]) {
    body.for_each(params[0], |body, number| {
        let [a, b, first, second] = [1, 2, 3, 4].map(|array| body.element(params[array], number, ty));
        let a = body.load(ty, a, 0);
        let other = match (routine.second, routine.first.arity()) {
            (Some(_), _) => second,
            (None, 2) => body.load(ty, b, 0),
            (None, _) => a,
        };
        let result = body.call(scalar, &[a, other])[0];
        body.store(result, first, 0);
    });
    body.leave(&[]);
}

/// The value of each operation that has been emitted on the way here.
type Known = Vec<Option<Value>>;

struct Emitter<'e, 'b, 'a> {
    body: &'e mut Body<'b, 'a>,
    operands: [Value; 2],
    /// Where the second result goes, if it is wanted.
    partner: Option<Value>,
    rare: ir::Block,
    /// The type that is computed in.
    lane: ir::Type,
}

impl Emitter<'_, '_, '_> {
    fn vector(&self) -> ir::Type {
        if self.lane == types::F32 { types::F32X4 } else { types::F64X2 }
    }

    fn block(&mut self, block: &Block, mut known: Known) -> Result<()> {
        known.resize(block.operations.len(), None);
        match &block.end {
            End::Rare => drop(self.body.ins().jump(self.rare, &[])),
            &End::Results([first, second]) => {
                if let Some(partner) = self.partner {
                    let second = self.result(block, second, &mut known)?;
                    self.body.store(second, partner, 0);
                }
                let first = self.result(block, first, &mut known)?;
                self.body.leave(&[first]);
            }
            End::Branch(condition, sides) => {
                let condition = self.value(block, *condition, &mut known)?;
                let condition = self.bitcast(self.vector().as_int(), condition);
                let signs = self.body.ins().vhigh_bits(types::I32, condition);
                let targets = [self.body.create_block(), self.body.create_block()];
                self.body.ins().brif(signs, targets[0], &[], targets[1], &[]);
                for (target, side) in targets.into_iter().zip(&**sides) {
                    self.body.switch_to_block(target);
                    self.block(side, known.clone())?;
                }
            }
        }
        Ok(())
    }

    fn result(&mut self, block: &Block, number: usize, known: &mut Known) -> Result<Value> {
        let lanes = self.value(block, number, known)?;
        let scalar = self.body.ins().extractlane(lanes, 0);
        Ok(self.convert(self.body.type_of(self.operands[0]), scalar))
    }

    fn convert(&mut self, ty: ir::Type, scalar: Value) -> Value {
        match self.body.type_of(scalar) {
            from if from == ty => scalar,
            types::F32 => self.body.ins().fpromote(ty, scalar),
            _ => self.body.ins().fdemote(ty, scalar),
        }
    }

    fn bitcast(&mut self, ty: ir::Type, value: Value) -> Value {
        self.body.ins().bitcast(ty, MemFlagsData::new().with_endianness(ir::Endianness::Little), value)
    }

    fn value(&mut self, block: &Block, number: usize, known: &mut Known) -> Result<Value> {
        if let Some(value) = known[number] {
            return Ok(value);
        }
        let (vector, operation) = (self.vector(), block.operations[number]);
        let x = operation
            .operands()
            .into_iter()
            .map(|operand| self.value(block, operand, known))
            .collect::<Result<Vec<_>>>()?;
        let value = match operation {
            Operation::Operand(number) => {
                let scalar = self.convert(self.lane, self.operands[number]);
                self.body.ins().splat(vector, scalar)
            }
            Operation::Constant(bits) => {
                let lane = &bits.to_le_bytes()[..self.lane.bytes() as usize];
                let constant = self.body.func.dfg.constants.insert(lane.repeat(16 / lane.len()).into());
                self.body.ins().vconst(vector, constant)
            }
            Operation::Binary(primitive, ..) => self.binary(primitive, x[0], x[1]),
            Operation::Sqrt(_) => self.body.ins().sqrt(x[0]),
            Operation::MulAdd(..) if self.body.writer.platform.isa() != Isa::Portable => {
                self.body.ins().fma(x[0], x[1], x[2])
            }
            Operation::MulAdd(..) => self.call(FMA[usize::from(self.lane == types::F32)], &x, None)?,
            Operation::Select(..) => self.on_bits(&x, |this, x| this.select(x[0], x[1], x[2])),
            Operation::Shl(_, count) => {
                self.on_bits(&x, |this, x| this.body.ins().ishl_imm_u(x[0], i64::from(count)))
            }
            Operation::Shr(_, count) => {
                self.on_bits(&x, |this, x| this.body.ins().ushr_imm_u(x[0], i64::from(count)))
            }
            Operation::Call(External::Lgamma, ..) if !self.body.writer.platform.is_windows() => {
                let sign = self.body.stack_memory(8);
                self.call(LGAMMA_R, &x[..1], Some(sign))?
            }
            Operation::Call(function, ..) => self.call(function.symbol(), &x[..function.arity()], None)?,
        };
        Ok(*known[number].insert(value))
    }

    fn call(&mut self, symbol: &str, vectors: &[Value], last: Option<Value>) -> Result<Value> {
        let args: Vec<Value> =
            vectors.iter().map(|&x| self.body.ins().extractlane(x, 0)).chain(last).collect();
        let (result, vector) = (self.body.call_symbol(symbol, &args, Some(self.lane))?[0], self.vector());
        Ok(self.body.ins().splat(vector, result))
    }

    /// Does an operation on integers to the bits of floats.
    fn on_bits(&mut self, floats: &[Value], op: impl FnOnce(&mut Self, &[Value]) -> Value) -> Value {
        let bits: Vec<Value> = floats.iter().map(|&x| self.bitcast(self.vector().as_int(), x)).collect();
        let result = op(self, &bits);
        self.bitcast(self.vector(), result)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let generator = self.body.writer.generator;
        if generator.is_x86() && generator.has_vectors {
            return self.body.ins().blendv(condition, a, b);
        }
        let mask = self.body.ins().sshr_imm_u(condition, i64::from(self.lane.bits()) - 1);
        self.body.ins().bitselect(mask, a, b)
    }

    fn compare(&mut self, condition: FloatCC, a: Value, b: Value) -> Value {
        let mask = self.body.ins().fcmp(condition, a, b);
        self.bitcast(self.vector(), mask)
    }

    fn binary(&mut self, primitive: Primitive, a: Value, b: Value) -> Value {
        match primitive {
            Primitive::Add => self.body.ins().fadd(a, b),
            Primitive::Sub => self.body.ins().fsub(a, b),
            Primitive::Mul => self.body.ins().fmul(a, b),
            Primitive::Div => self.body.ins().fdiv(a, b),
            Primitive::Min | Primitive::Max => {
                let (low, high) = if primitive == Primitive::Min { (b, a) } else { (a, b) };
                let wins = self.compare(FloatCC::LessThan, low, high);
                self.body.ins().bitselect(wins, b, a)
            }
            Primitive::Lt => self.compare(FloatCC::LessThan, a, b),
            Primitive::Le => self.compare(FloatCC::LessThanOrEqual, a, b),
            Primitive::And => self.body.ins().band(a, b),
            Primitive::Or => self.body.ins().bor(a, b),
            Primitive::Xor => self.body.ins().bxor(a, b),
            Primitive::AddBits => self.on_bits(&[a, b], |this, x| this.body.ins().iadd(x[0], x[1])),
            Primitive::SubBits => self.on_bits(&[a, b], |this, x| this.body.ins().isub(x[0], x[1])),
        }
    }
}
