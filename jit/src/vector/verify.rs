//! Checks the invariants of a [`Function`]:
//!
//! - a value is read only after its definition, and not after the end of the body that defines it;
//! - only a variable is assigned again;
//! - operands and results have the types that their op takes, and addresses and counters are words;
//! - a piece of a vector lies inside it, at a multiple of its size.

use super::{BLOCK, Function, Inst, Op, Stmt, Type, Value, Width};

/// The first broken invariant.
pub fn verify(function: &Function) -> Result<(), String> {
    verify_body(function, &function.body, &mut vec![false; function.types.len()])
}

fn verify_body(function: &Function, stmts: &[Stmt], defined: &mut [bool]) -> Result<(), String> {
    let words = |values: &[Value]| values.iter().all(|&value| function.ty(value) == Type::Word);
    let mut own = Vec::new();
    for stmt in stmts {
        let mut sound = true;
        stmt.operands(|value| sound &= defined[value.index()]);
        sound &= match stmt {
            Stmt::Let(value, inst) => {
                let again = std::mem::replace(&mut defined[value.index()], true);
                own.extend((!again).then_some(*value));
                let addressed = inst.address.is_none_or(|address| address.values().all(|x| words(&[x])));
                (!again || function.variables[value.index()])
                    && addressed
                    && is_well_typed(function, inst, function.ty(*value))
            }
            &Stmt::Store { value, address, bytes, at } => {
                let (bytes, at) = (usize::from(bytes), usize::from(at));
                let fits = match function.ty(value) {
                    Type::Word => at == 0 && bytes <= 8 && bytes.is_power_of_two(),
                    Type::Vector(_) => at == 0 && is_run(function, bytes) || is_piece(bytes, at, BLOCK),
                    Type::Mask(_) => false,
                };
                fits && address.values().all(|x| words(&[x]))
            }
            Stmt::Loop { counter, step, end, body, .. } => {
                defined[counter.index()] = true;
                verify_body(function, body, defined)?;
                defined[counter.index()] = false;
                *step > 0 && words(&[*counter, *end])
            }
            Stmt::If { words: compared, body, .. } => {
                verify_body(function, body, defined)?;
                words(compared)
            }
            Stmt::Call(args) => (1..=7).contains(&args.len()) && words(args),
            Stmt::Fail => function.can_fail,
        };
        if !sound {
            return Err(format!("{stmt:?} is undefined or mistyped in\n{function}"));
        }
    }
    own.into_iter().for_each(|value| defined[value.index()] = false);
    Ok(())
}

/// Whether one access can move this many bytes at the start of a vector.
fn is_run(function: &Function, bytes: usize) -> bool {
    bytes == function.vector_bytes
        || function.has_masks && bytes.is_multiple_of(4) && (4..function.vector_bytes).contains(&bytes)
}

fn is_piece(bytes: usize, at: usize, whole: usize) -> bool {
    matches!(bytes, 4 | 8 | BLOCK) && at.is_multiple_of(bytes) && at + bytes <= whole
}

fn is_well_typed(function: &Function, inst: &Inst, ty: Type) -> bool {
    use Op::*;
    let (vector, mask, wide) =
        (Type::Vector(ty.width()), Type::Mask(ty.width()), Type::Vector(Width::Double));
    let args: Vec<Type> = inst.args.iter().map(|&arg| function.ty(arg)).collect();
    let takes = |count: usize, each: Type| args.len() == count && args.iter().all(|&arg| arg == each);
    let resized = |width| if ty == mask { Type::Mask(width) } else { Type::Vector(width) };
    let typed = match inst.op {
        Constant(_) | Argument(_) => args.is_empty(),
        Permute(_) => takes(1, wide) && ty == wide,
        Steps(_) | Table(_) => args.is_empty() && ty == wide,
        Prefix(_) => args.is_empty() && ty == mask,
        Buffer => args.is_empty() && ty == Type::Word,
        Copy => takes(1, ty),
        Load(bytes) if ty == Type::Word => args.is_empty() && bytes <= 8 && bytes.is_power_of_two(),
        Load(bytes) => args.is_empty() && ty == vector && is_run(function, bytes.into()),
        Broadcast(bytes) => args.is_empty() && ty == vector && is_piece(bytes.into(), 0, BLOCK),
        Insert { bytes, at } => takes(1, vector) && is_piece(bytes.into(), at.into(), function.vector_bytes),
        InsertInBlock { bytes, at } => takes(1, vector) && at > 0 && is_piece(bytes.into(), at.into(), BLOCK),
        Join(bytes) => {
            takes(2, vector) && matches!(bytes, 16 | 32) && usize::from(bytes) < function.vector_bytes
        }
        Splat => takes(1, Type::Word) && ty == wide,
        Add | Sub | Mul | Div | Max | Min | IntSub | Zip { .. } => takes(2, vector) && ty == vector,
        Compare(_) => takes(2, vector) && ty == mask,
        MulAdd | NegMulAdd => takes(3, vector) && ty == vector,
        Sqrt | Floor | Ceil | Trunc | Shl(_) | Shr(_) | Block(_) => takes(1, vector) && ty == vector,
        IntAdd => takes(2, ty) && ty != mask,
        IntMul => takes(2, ty) && (ty == wide || ty == Type::Word),
        IntGreater | IntEqual => takes(2, wide) && ty == Type::Mask(Width::Double),
        ShlEach | ShrEach | Blend(_) => takes(2, wide) && ty == wide,
        And => takes(2, ty),
        Or | Xor | AndNot => takes(2, ty) && ty != Type::Word,
        Select => (args == [mask, ty, ty] || args == [vector, ty, ty]) && ty != Type::Word,
        Bits => takes(1, mask) && ty == vector,
        Signs => matches!(args[..], [Type::Vector(_) | Type::Mask(_)]) && ty == Type::Word,
        Truths => takes(1, Type::Word) && ty == mask && function.vector_bytes <= 8 * ty.width().bytes(),
        Widen { .. } => takes(1, resized(Width::Single)) && ty == resized(Width::Double),
        Narrow => takes(2, resized(Width::Double)) && ty == resized(Width::Single),
        Swap(bytes) => takes(1, ty) && ty != Type::Word && 2 * usize::from(bytes) <= function.vector_bytes,
    };
    let exists = match inst.op {
        InsertInBlock { .. } | Join(_) => function.has_masks,
        Insert { .. } | Broadcast(16) => !function.has_masks,
        _ => true,
    };
    typed
        && exists
        && inst.address.is_some()
            == matches!(inst.op, Load(_) | Broadcast(_) | Insert { .. } | InsertInBlock { .. })
}
