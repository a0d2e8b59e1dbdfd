//! Builds a function with value numbering and loop-invariant code motion.

use hashbrown::HashMap;

use super::{Address, Argument, BLOCK, Function, Inst, Op, Stmt, Type, Value, Width};

/// How many loops and branches are around a statement.
pub type Level = usize;

/// A list of statements that is still open.
#[derive(Default)]
struct Scope {
    stmts: Vec<Stmt>,
    known: HashMap<(Inst, Type), Value>,
    /// The outermost level that work from here may move to. None leaves a branch, which is rarely taken.
    floor: Level,
}

/// A function under construction.
pub struct Builder {
    function: Function,
    scopes: Vec<Scope>,
    /// For each value, the level at which it last changes, and its op unless it is a variable.
    facts: Vec<(Level, Option<Op>)>,
    arguments: HashMap<Argument, u32>,
    tables: HashMap<Vec<u64>, u32>,
    /// Where masks have registers, the mask of each result of [`Op::Bits`].
    masks: HashMap<Value, Value>,
    /// The factors of each product with a constant zero.
    zero_products: HashMap<Value, [Value; 2]>,
}

impl Builder {
    pub fn new(vector_bytes: usize, has_masks: bool) -> Builder {
        let function = Function { vector_bytes, has_masks, ..Function::default() };
        Builder {
            function,
            scopes: vec![Scope::default()],
            facts: Vec::new(),
            arguments: HashMap::new(),
            tables: HashMap::new(),
            masks: HashMap::new(),
            zero_products: HashMap::new(),
        }
    }

    pub fn vector_bytes(&self) -> usize {
        self.function.vector_bytes
    }

    pub fn has_masks(&self) -> bool {
        self.function.has_masks
    }

    /// The lanes of one register.
    pub fn lanes(&self, width: Width) -> usize {
        self.function.vector_bytes / width.bytes()
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn level(&self) -> Level {
        self.scopes.len() - 1
    }

    /// The bits of a word, or of each lane, if they are known.
    pub fn known_bits(&self, value: Value) -> Option<u64> {
        if let Some(Op::Constant(bits)) = self.facts[value.index()].1 { Some(bits) } else { None }
    }

    /// The factors of a product, if one is a constant zero of either sign.
    pub fn zero_product(&self, value: Value) -> Option<[Value; 2]> {
        self.zero_products.get(&value).copied()
    }

    fn value(&mut self, ty: Type, level: Level, op: Option<Op>) -> Value {
        self.function.types.push(ty);
        self.function.variables.push(op.is_none());
        self.facts.push((level, op));
        Value(self.facts.len() as u32 - 1)
    }

    fn define(&mut self, level: Level, inst: Inst, ty: Type) -> Value {
        let value = self.value(ty, level, Some(inst.op));
        self.scopes[level].stmts.push(Stmt::Let(value, inst));
        value
    }

    /// The result of an instruction that gives the same wherever its operands do.
    pub fn pure(&mut self, inst: Inst, ty: Type) -> Value {
        let level = match inst.op {
            Op::Constant(_) | Op::Table(_) | Op::Steps(_) | Op::Prefix(_) => 0,
            _ => inst.operands().map(|arg| self.facts[arg.index()].0).fold(self.scope().floor, Level::max),
        };
        let key = (inst, ty);
        if let Some(&value) = self.scopes[level].known.get(&key) {
            return value;
        }
        let value = self.define(level, key.0.clone(), ty);
        self.scopes[level].known.insert(key, value);
        value
    }

    /// The result of an instruction that stays here, because it reads memory or variables that change.
    pub fn pinned(&mut self, inst: Inst, ty: Type) -> Value {
        self.define(self.level(), inst, ty)
    }

    /// `op` on values, with the type of the last.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        if let Some(value) = self.on_masks(op, args) {
            return value;
        }
        let ty = self.ty(args[args.len() - 1]);
        let ty = match op {
            Op::Compare(_) | Op::IntGreater | Op::IntEqual => Type::Mask(ty.width()),
            Op::Bits => Type::Vector(ty.width()),
            Op::Splat => Type::Vector(Width::Double),
            Op::Signs => Type::Word,
            Op::Widen { .. } | Op::Narrow => {
                let width = if op == Op::Narrow { Width::Single } else { Width::Double };
                if matches!(ty, Type::Mask(_)) { Type::Mask(width) } else { Type::Vector(width) }
            }
            _ => ty,
        };
        let value = self.pure(Inst::new(op, args), ty);
        if op == Op::Bits && self.has_masks() {
            self.masks.insert(value, args[0]);
        }
        let is_zero =
            |&x: &Value| self.known_bits(x).is_some_and(|bits| bits << (65 - 8 * ty.width().bytes()) == 0);
        if op == Op::Mul && args.iter().any(is_zero) {
            self.zero_products.insert(value, [args[0], args[1]]);
        }
        value
    }

    /// `op` on the masks whose [bits](Op::Bits) its operands are, so that they need not leave their registers.
    fn on_masks(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        if !matches!(op, Op::Select | Op::Signs | Op::And | Op::Or | Op::Xor | Op::AndNot) {
            return None;
        }
        let masks = [0, 1].map(|k| self.masks.get(args.get(k)?).copied());
        let (mask, x) = match (op, masks) {
            (Op::Select, [mask, _]) => return Some(self.op(op, &[mask?, args[1], args[2]])),
            (Op::Signs, [mask, _]) => return Some(self.op(op, &[mask?])),
            (_, [Some(a), Some(b)]) => {
                let mask = self.op(op, &[a, b]);
                return Some(self.op(Op::Bits, &[mask]));
            }
            (Op::And | Op::Or | Op::AndNot, [Some(mask), _]) => (mask, args[1]),
            (Op::And | Op::Or, [_, Some(mask)]) => (mask, args[0]),
            _ => return None,
        };
        let other = self.constant(if op == Op::Or { u64::MAX } else { 0 }, self.ty(x));
        Some(self.op(Op::Select, &if op == Op::And { [mask, x, other] } else { [mask, other, x] }))
    }

    pub fn constant(&mut self, bits: u64, ty: Type) -> Value {
        self.pure(Inst::new(Op::Constant(bits & u64::MAX >> (64 - 8 * ty.width().bytes())), &[]), ty)
    }

    pub fn word(&mut self, value: i64) -> Value {
        self.constant(value as u64, Type::Word)
    }

    /// The vector with these bits in its 64-bit lanes.
    pub fn table(&mut self, lanes: Vec<u64>) -> Value {
        let ty = Type::Vector(Width::Double);
        if lanes.iter().all(|&bits| bits == lanes[0]) {
            return self.constant(lanes[0], ty);
        }
        let all = &mut self.function.tables;
        let number = *self.tables.entry(lanes).or_insert_with_key(|lanes| {
            all.push(lanes.clone());
            all.len() as u32 - 1
        });
        self.pure(Inst::new(Op::Table(number), &[]), ty)
    }

    /// The address at any distance from a word. Its offset leaves room for adding that of a piece.
    pub fn address(&mut self, base: Value, distance: i64) -> Address {
        match i32::try_from(distance).ok().filter(|offset| offset.unsigned_abs() < 1 << 30) {
            Some(offset) => Address { base, index: None, offset },
            None => {
                let distance = self.word(distance);
                Address::new(self.add(base, distance), 0)
            }
        }
    }

    /// The register that starts with the block of `vector` that has this byte.
    pub fn block(&mut self, vector: Value, at: usize) -> Value {
        if at < BLOCK { vector } else { self.op(Op::Block((at / BLOCK) as u8), &[vector]) }
    }

    /// The mask of the first `count` lanes.
    pub fn prefix(&mut self, count: usize, width: Width) -> Value {
        self.pure(Inst::new(Op::Prefix(count as u8), &[]), Type::Mask(width))
    }

    pub fn argument(&mut self, argument: Argument, ty: Type) -> Value {
        let all = &mut self.function.arguments;
        let number = *self.arguments.entry(argument).or_insert_with_key(|argument| {
            all.push(argument.clone());
            all.len() as u32 - 1
        });
        self.pure(Inst::new(Op::Argument(number), &[]), ty)
    }

    /// The address of this many bytes for passing lanes to a helper. Every use gets the same ones.
    pub fn buffer(&mut self, bytes: usize) -> Value {
        self.function.buffer_bytes = self.function.buffer_bytes.max(bytes);
        self.pure(Inst::new(Op::Buffer, &[]), Type::Word)
    }

    /// The sum of two words.
    pub fn add(&mut self, a: Value, b: Value) -> Value {
        match (self.known_bits(a), self.known_bits(b)) {
            (Some(a), Some(b)) => self.word(a.wrapping_add(b) as i64),
            (Some(_), None) => self.add(b, a),
            (_, Some(0)) => a,
            _ => self.op(Op::IntAdd, &[a, b]),
        }
    }

    /// A multiple of a word.
    pub fn times(&mut self, word: Value, factor: i64) -> Value {
        match (self.known_bits(word), factor) {
            (_, 0) => self.word(0),
            (_, 1) => word,
            (Some(bits), _) => self.word(factor.wrapping_mul(bits as i64)),
            _ => self.with_constant(Op::IntMul, word, factor as u64),
        }
    }

    /// `op` on a value and a constant of its type.
    pub fn with_constant(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.constant(bits, self.ty(value));
        self.op(op, &[value, constant])
    }

    /// A new variable, which starts from `initial` just before the statement that is open at `level`.
    pub fn variable(&mut self, level: Level, initial: Value) -> Value {
        let variable = self.value(self.ty(initial), level, None);
        self.scopes[level].stmts.push(Stmt::Let(variable, Inst::new(Op::Copy, &[initial])));
        variable
    }

    pub fn assign(&mut self, variable: Value, inst: Inst) {
        self.push(Stmt::Let(variable, inst));
    }

    /// What a variable holds now.
    pub fn read(&mut self, variable: Value) -> Value {
        self.pinned(Inst::new(Op::Copy, &[variable]), self.ty(variable))
    }

    pub fn store(&mut self, value: Value, address: Address, bytes: usize, at: usize) {
        self.push(Stmt::Store { value, address, bytes: bytes as u8, at: at as u8 });
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.function.can_fail |= matches!(stmt, Stmt::Fail);
        self.scopes.last_mut().expect("the outermost scope stays open").stmts.push(stmt);
    }

    fn scope(&self) -> &Scope {
        &self.scopes[self.level()]
    }

    fn close(&mut self) -> Vec<Stmt> {
        self.scopes.pop().expect("a scope is open").stmts
    }

    /// Starts a loop's body, and gives its counter.
    pub fn open_loop(&mut self) -> Value {
        self.scopes.push(Scope { floor: self.scope().floor, ..Scope::default() });
        self.value(Type::Word, self.level(), None)
    }

    pub fn close_loop(&mut self, counter: Value, step: usize, end: Value, may_skip: bool) {
        let body = self.close();
        self.push(Stmt::Loop { counter, step, end, may_skip, body });
    }

    /// Starts the body of a branch.
    pub fn open_if(&mut self) {
        self.scopes.push(Scope { floor: self.scopes.len(), ..Scope::default() });
    }

    pub fn close_if(&mut self, word: Value, equal: bool, to: i64) {
        let (body, other) = (self.close(), self.word(to));
        self.push(Stmt::If { words: [word, other], equal, body });
    }

    /// Says that memory has changed, so that no load from before is used again.
    pub fn forget(&mut self) {
        debug_assert_eq!(self.level(), 0);
        self.scopes[0].known.clear();
    }

    /// The function, without the instructions whose results nothing reads.
    pub fn finish(mut self) -> Function {
        let mut body = self.close();
        self.function.uses = vec![0; self.facts.len()];
        remove_unused(&mut body, &self.function.variables, &mut self.function.uses);
        Function { body, ..self.function }
    }
}

fn remove_unused(stmts: &mut Vec<Stmt>, variables: &[bool], uses: &mut [u32]) {
    stmts.reverse();
    stmts.retain_mut(|stmt| {
        match stmt {
            Stmt::Let(value, _) if uses[value.index()] == 0 && !variables[value.index()] => return false,
            Stmt::Loop { body, .. } | Stmt::If { body, .. } => remove_unused(body, variables, uses),
            _ => {}
        }
        stmt.operands(|value| uses[value.index()] += 1);
        true
    });
    stmts.reverse();
}
