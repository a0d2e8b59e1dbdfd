//! Finds how much of each vector is ever read. One whose first lane alone is read takes scalar instructions, and one
//! whose first blocks alone are read takes shorter vectors. Both take less memory.

use crate::vector::{BLOCK, Function, Op, Stmt, Type};

/// For each vector or mask, the bytes from its start that count: those of one lane, or a vector's length.
pub fn demands(function: &Function) -> Vec<u8> {
    let whole = |&is_variable: &bool| if is_variable { function.vector_bytes as u8 } else { 0 };
    let mut demands: Vec<u8> = function.variables.iter().map(whole).collect();
    visit(function, &function.body, &mut demands);
    demands
}

/// Whether each lane of the result depends on that lane of the operands alone, and the first can be had by itself.
fn has_scalar_form(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Mul | Div | Max | Min | Sqrt | Compare(_) | And | Or | Xor | AndNot | Select)
}

/// Whether each block of the result depends on that block of the operands alone.
pub fn is_blockwise(op: Op) -> bool {
    use Op::*;
    has_scalar_form(op)
        || matches!(
            op,
            MulAdd | NegMulAdd | Floor | Ceil | Trunc | Bits | Swap(4 | 8) | Zip { .. } | Blend(_)
        )
        || matches!(
            op,
            IntAdd | IntSub | IntMul | IntGreater | IntEqual | Shl(_) | Shr(_) | ShlEach | ShrEach
        )
}

/// The bytes of its operand from which a permutation takes this many of its result.
pub fn permuted(order: u32, bytes: u8) -> u8 {
    (0..bytes / 8).map(|lane| 8 * (order >> (4 * lane) & 15) as u8 + 8).fold(0, u8::max)
}

fn visit(function: &Function, stmts: &[Stmt], demands: &mut [u8]) {
    let (whole, block) = (function.vector_bytes as u8, BLOCK as u8);
    for stmt in stmts.iter().rev() {
        let wanted = match *stmt {
            Stmt::Let(value, _) if function.ty(value) == Type::Word => whole,
            Stmt::Let(value, ref inst) => {
                let (own, lane) = (&mut demands[value.index()], function.ty(value).width().bytes() as u8);
                if *own > lane || !(has_scalar_form(inst.op) || inst.op == Op::Broadcast(lane)) {
                    *own = own.next_power_of_two().max(block);
                }
                match inst.op {
                    op if is_blockwise(op) => *own,
                    Op::InsertInBlock { .. } => block,
                    Op::Join(bytes) => bytes,
                    Op::Block(number) => block * (number + 1),
                    Op::Permute(order) => permuted(order, *own).max(2 * block),
                    _ => whole,
                }
            }
            Stmt::Store { bytes, at, .. } => at + bytes,
            Stmt::Loop { ref body, .. } | Stmt::If { ref body, .. } => {
                visit(function, body, demands);
                whole
            }
            Stmt::Call(_) | Stmt::Fail => whole,
        };
        stmt.operands(|value| demands[value.index()] = demands[value.index()].max(wanted));
    }
}
