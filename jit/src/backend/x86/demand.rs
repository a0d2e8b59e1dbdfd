//! Finds the vectors of which only the first lane is ever read. They take scalar instructions, and less memory.

use crate::vector::{Function, Op, Stmt, Type};

/// For each value, whether it is such a vector or mask.
pub fn scalars(function: &Function) -> Vec<bool> {
    let may_be = |(ty, is_variable): (&Type, &bool)| *ty != Type::Word && !is_variable;
    let mut scalars: Vec<bool> = function.types.iter().zip(&function.variables).map(may_be).collect();
    visit(function, &function.body, &mut scalars);
    scalars
}

fn visit(function: &Function, stmts: &[Stmt], scalars: &mut [bool]) {
    use Op::*;
    for stmt in stmts.iter().rev() {
        let first_lane = match *stmt {
            Stmt::Let(value, ref inst) => {
                scalars[value.index()] &= match inst.op {
                    Add | Sub | Mul | Div | Max | Min | Sqrt | Compare(_) | And | Or | Xor | AndNot
                    | Select => true,
                    Broadcast(bytes) => usize::from(bytes) == function.ty(value).width().bytes(),
                    _ => false,
                };
                scalars[value.index()]
            }
            Stmt::Store { value, bytes, at, .. } => {
                (usize::from(bytes), at) == (function.ty(value).width().bytes(), 0)
            }
            Stmt::Loop { ref body, .. } | Stmt::If { ref body, .. } => {
                visit(function, body, scalars);
                false
            }
            Stmt::Call(_) | Stmt::Fail => false,
        };
        stmt.operands(|value| scalars[value.index()] &= first_lane);
    }
}
