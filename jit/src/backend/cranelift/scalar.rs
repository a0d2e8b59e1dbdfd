//! The elementwise operations on scalars. A truth value is a byte, 0 or 1.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use cranelift_frontend::FunctionBuilder;
use gradlift_trace::graph::{Binary, Elem, Scalar, Site, Unary};

use super::{Emitter, scalar_type};
use crate::frame::Cause;
use crate::loops::Calc;

impl Emitter<'_, '_> {
    /// `calc` on scalars. `from` is the type of the first operand and `to` that of the result.
    pub(super) fn scalar_calc(&mut self, calc: Calc, args: &[Value], from: Elem, to: Elem) -> Value {
        match calc {
            Calc::Unary(op) => self.unary(op, args[0]),
            Calc::Binary(op) | Calc::Terms(op) => self.binary(op, args[0], args[1]),
            Calc::Select => self.b.ins().select(args[0], args[1], args[2]),
            Calc::Cast => self.cast(args[0], from, to),
            Calc::Math(func) => unreachable!("{func:?} of a scalar is a call"),
            Calc::Divide(site) => self.floor_divide(args[0], args[1], site),
            Calc::Index { len, site } => self.index(args[0], from, len, site),
        }
    }

    fn unary(&mut self, op: Unary, x: Value) -> Value {
        let float = self.type_of(x).is_float();
        match op {
            Unary::Neg if float => self.b.ins().fneg(x),
            Unary::Abs if float => self.b.ins().fabs(x),
            Unary::Neg => self.b.ins().ineg(x),
            Unary::Abs => self.b.ins().iabs(x),
            Unary::Sqrt => self.b.ins().sqrt(x),
            Unary::Floor | Unary::Ceil if !self.unit.generator.can_round => self.round_by_adding(op, x),
            Unary::Floor => self.b.ins().floor(x),
            Unary::Ceil => self.b.ins().ceil(x),
            Unary::Not => self.b.ins().bxor_imm_u(x, 1),
        }
    }

    /// The floor or the ceiling, for a CPU without SSE4.1. From `whole` on, floats have no fraction.
    fn round_by_adding(&mut self, op: Unary, x: Value) -> Value {
        let (elem, digits) = if self.type_of(x) == types::F32 { (Elem::F32, 23) } else { (Elem::F64, 52) };
        let step = if op == Unary::Floor { -1.0 } else { 1.0 };
        let [whole, step] = [(1u64 << digits) as f64, step].map(|k| self.constant(Scalar::from_f64(elem, k)));
        let size = self.unary(Unary::Abs, x);
        let raised = self.binary(Binary::Add, size, whole);
        let nearest = self.binary(Binary::Sub, raised, whole);
        let nearest = self.binary(Binary::CopySign, nearest, x);
        let (low, high) = if op == Unary::Floor { (x, nearest) } else { (nearest, x) };
        let (is_past, next) = (self.binary(Binary::Lt, low, high), self.binary(Binary::Add, nearest, step));
        let rounded = self.b.ins().select(is_past, next, nearest);
        let (is_small, rounded) =
            (self.binary(Binary::Lt, size, whole), self.binary(Binary::CopySign, rounded, x));
        self.b.ins().select(is_small, rounded, x)
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        // Only the second operand of an instruction can be a constant in memory.
        let swap = matches!(op, Binary::Add | Binary::Mul) && self.is_constant(a);
        let (a, b) = if swap { (b, a) } else { (a, b) };
        let float = self.type_of(a).is_float();
        match op {
            Binary::Add if float => self.b.ins().fadd(a, b),
            Binary::Sub if float => self.b.ins().fsub(a, b),
            Binary::Mul if float => self.b.ins().fmul(a, b),
            Binary::Max | Binary::Min if float => self.extreme(op == Binary::Max, a, b),
            Binary::Lt if float => self.b.ins().fcmp(FloatCC::LessThan, a, b),
            Binary::Le if float => self.b.ins().fcmp(FloatCC::LessThanOrEqual, a, b),
            Binary::Eq if float => self.b.ins().fcmp(FloatCC::Equal, a, b),
            Binary::Ne if float => self.b.ins().fcmp(FloatCC::NotEqual, a, b),
            Binary::Add => self.b.ins().iadd(a, b),
            Binary::Sub => self.b.ins().isub(a, b),
            Binary::Mul => self.b.ins().imul(a, b),
            Binary::Div => self.b.ins().fdiv(a, b),
            Binary::Max => self.b.ins().smax(a, b),
            Binary::Min => self.b.ins().smin(a, b),
            Binary::CopySign => self.b.ins().fcopysign(a, b),
            Binary::Lt => self.b.ins().icmp(IntCC::SignedLessThan, a, b),
            Binary::Le => self.b.ins().icmp(IntCC::SignedLessThanOrEqual, a, b),
            Binary::Eq => self.b.ins().icmp(IntCC::Equal, a, b),
            Binary::Ne => self.b.ins().icmp(IntCC::NotEqual, a, b),
            Binary::And => self.b.ins().band(a, b),
            Binary::Or => self.b.ins().bor(a, b),
            Binary::Xor => self.b.ins().bxor(a, b),
            Binary::Shl => self.b.ins().ishl(a, b),
            Binary::Shr => self.b.ins().ushr(a, b),
        }
    }

    fn is_constant(&self, value: Value) -> bool {
        let dfg = &self.b.func.dfg;
        let opcode = dfg.value_def(value).inst().map(|inst| dfg.insts[inst].opcode());
        matches!(opcode, Some(ir::Opcode::F32const | ir::Opcode::F64const))
    }

    /// The greater or the lesser float. The comparison and the choice become one instruction, which passes on a
    /// NaN in `b`; one in `a` needs a test of its own.
    fn extreme(&mut self, greater: bool, a: Value, b: Value) -> Value {
        let (low, high) = if greater { (b, a) } else { (a, b) };
        let (wins, nan) =
            (self.b.ins().fcmp(FloatCC::LessThan, low, high), self.b.ins().fcmp(FloatCC::Unordered, a, a));
        let best = self.b.ins().select(wins, a, b);
        self.b.ins().select(nan, a, best)
    }

    fn cast(&mut self, x: Value, from: Elem, to: Elem) -> Value {
        let ty = scalar_type(to);
        match (from, to) {
            (Elem::F32, Elem::F32)
            | (Elem::F64, Elem::F64)
            | (Elem::I64, Elem::I64)
            | (Elem::Bool, Elem::Bool) => x,
            (_, Elem::Bool) => {
                let zero = self.constant(Scalar::from_bits(from, 0));
                self.binary(Binary::Ne, x, zero)
            }
            (Elem::Bool, _) => {
                let wide = self.b.ins().uextend(types::I64, x);
                self.cast(wide, Elem::I64, to)
            }
            (Elem::I64, _) => self.b.ins().fcvt_from_sint(ty, x),
            (_, Elem::I64) => self.b.ins().fcvt_to_sint_sat(ty, x),
            (Elem::F32, Elem::F64) => self.b.ins().fpromote(ty, x),
            (Elem::F64, Elem::F32) => self.b.ins().fdemote(ty, x),
        }
    }

    fn floor_divide(&mut self, a: Value, b: Value, site: Site) -> Value {
        let zero = self.b.ins().icmp_imm_s(IntCC::Equal, b, 0);
        self.fail_if(zero, (Cause::DivideByZero, site), 0, |_| a);
        floor_divide(&mut self.b, a, b)
    }

    fn index(&mut self, x: Value, from: Elem, len: usize, site: Site) -> Value {
        let index = self.cast(x, from, Elem::I64);
        let sign = self.b.ins().sshr_imm_u(index, 63);
        let turn = self.b.ins().band_imm_u(sign, len as i64);
        let wrapped = self.b.ins().iadd(index, turn);
        let outside = self.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, wrapped, len as i64);
        if from.is_float() {
            let whole = self.cast(index, Elem::I64, from);
            let fractional = self.binary(Binary::Ne, whole, x);
            let failed = self.b.ins().bor(outside, fractional);
            self.fail_if(failed, (Cause::FloatIndex, site), len, |this| this.cast(x, from, Elem::F64));
        } else {
            self.fail_if(outside, (Cause::Index, site), len, |_| index);
        }
        wrapped
    }
}

/// The flooring quotient of integers, whose divisor is not zero.
pub fn floor_divide(builder: &mut FunctionBuilder<'_>, a: Value, b: Value) -> Value {
    // The instruction traps on `MIN / -1`, so a division by -1 becomes one of `-a` by 1.
    let minus_one = builder.ins().icmp_imm_s(IntCC::Equal, b, -1);
    let [a, b] = [a, b].map(|x| {
        let negated = builder.ins().ineg(x);
        builder.ins().select(minus_one, negated, x)
    });
    let quotient = builder.ins().sdiv(a, b);
    let product = builder.ins().imul(quotient, b);
    let inexact = builder.ins().icmp(IntCC::NotEqual, product, a);
    let signs = builder.ins().bxor(a, b);
    let negative = builder.ins().sshr_imm_u(signs, 63);
    let floored = builder.ins().iadd(quotient, negative);
    builder.ins().select(inexact, floored, quotient)
}
