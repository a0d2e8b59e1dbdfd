//! Math functions inside the loop. They follow their routines' recipes, and so give the same bits.

use gradlift_runtime::math::Routine;
use gradlift_runtime::math::recipe::{Operation, Primitive};
use gradlift_trace::graph::{Elem, Func, Scalar};

use super::{Computer, Lanes};
use crate::frame::Link;
use crate::vector::{Op, Predicate, Type, Width};

impl Computer<'_> {
    /// Functions that share a kernel, as `sin` and `cos` do, share its work through value numbering.
    pub(super) fn math(&mut self, func: Func, args: &[&Lanes], elem: Elem) -> Lanes {
        let single = elem == Elem::F32;
        let routine = Link::Math(Routine { first: func, second: None, single, array: true }.slot());
        let Some(recipe) = func.recipe(single).filter(|_| self.fma) else {
            return self.by_routine(routine, args);
        };
        let (ty, sign) = (Type::Vector(Width::of(elem)), Scalar::from_f64(elem, -0.0).bits());
        let negated = |number: usize| match recipe.operations[number] {
            Operation::Binary(Primitive::Xor, x, mask) => {
                (recipe.operations[mask] == Operation::Constant(sign)).then_some(x)
            }
            _ => None,
        };
        let (mut values, mut broken) = (Vec::<Lanes>::with_capacity(recipe.operations.len()), None);
        for (number, &operation) in recipe.operations.iter().enumerate() {
            let mut each = |op: Op, operands: &[usize]| -> Lanes {
                let register = |k| {
                    let operands: Lanes = operands.iter().map(|&operand| values[operand][k]).collect();
                    let result = self.b.op(op, &operands);
                    if matches!(op, Op::Compare(_)) { self.b.op(Op::Bits, &[result]) } else { result }
                };
                (0..args[0].len()).map(register).collect()
            };
            values.push(match operation {
                Operation::Operand(number) => args[number].clone(),
                Operation::Constant(bits) => Lanes::from_elem(self.b.constant(bits, ty), args[0].len()),
                Operation::Binary(primitive @ (Primitive::Min | Primitive::Max), a, b) => {
                    each(op_of(primitive), &[b, a])
                }
                Operation::Binary(primitive, a, b) => each(op_of(primitive), &[a, b]),
                Operation::Sqrt(x) => each(Op::Sqrt, &[x]),
                Operation::MulAdd(a, b, c) => match negated(a) {
                    Some(a) => each(Op::NegMulAdd, &[a, b, c]),
                    None => each(Op::MulAdd, &[a, b, c]),
                },
                Operation::Select(condition, a, b) => each(Op::Select, &[condition, a, b]),
                Operation::Shl(x, count) => each(Op::Shl(count), &[x]),
                Operation::Shr(x, count) => each(Op::Shr(count), &[x]),
                Operation::Call(..) => unreachable!("a recipe leaves rare operands to the routine"),
            });
            for guard in recipe.guards.iter().filter(|guard| guard.condition == number) {
                let here = self.holds_anywhere(&values[number], !guard.holds);
                broken = Some(broken.map_or(here, |before| self.b.add(before, here)));
            }
        }
        let fast = values.swap_remove(recipe.result);
        match broken {
            Some(broken) => self.unless(&fast, broken, |c| c.by_routine(routine, args)),
            None => fast,
        }
    }
}

fn op_of(primitive: Primitive) -> Op {
    match primitive {
        Primitive::Add => Op::Add,
        Primitive::Sub => Op::Sub,
        Primitive::Mul => Op::Mul,
        Primitive::Div => Op::Div,
        Primitive::Min => Op::Min,
        Primitive::Max => Op::Max,
        Primitive::Lt => Op::Compare(Predicate::Lt),
        Primitive::Le => Op::Compare(Predicate::Le),
        Primitive::And => Op::And,
        Primitive::Or => Op::Or,
        Primitive::Xor => Op::Xor,
        Primitive::AddBits => Op::IntAdd,
        Primitive::SubBits => Op::IntSub,
    }
}
