//! Runs a function lane by lane, at any width. It is what the ops mean, and lets tests check widths that the CPU lacks.

use super::{Address, BLOCK, Function, Inst, Op, Predicate, Stmt, Type, Value, Width};

const MOST_BYTES: usize = 64;

#[derive(Clone, Copy)]
struct Register([u8; MOST_BYTES]);

impl Register {
    fn from_lanes(width: Width, lane: impl Fn(usize) -> u64) -> Register {
        Register(std::array::from_fn(|byte| lane(byte / width.bytes()).to_le_bytes()[byte % width.bytes()]))
    }

    fn lane(self, width: Width, lane: usize) -> u64 {
        self.0[lane * width.bytes()..][..width.bytes()]
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    fn word(self) -> u64 {
        self.lane(Width::Double, 0)
    }

    fn float(self, width: Width, lane: usize) -> f64 {
        let bits = self.lane(width, lane);
        if width == Width::Single { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    fn sign(self, width: Width, lane: usize) -> bool {
        self.lane(width, lane) >> (8 * width.bytes() - 1) == 1
    }
}

fn float_bits(width: Width, x: f64) -> u64 {
    if width == Width::Single { (x as f32).to_bits().into() } else { x.to_bits() }
}

struct Machine<'f> {
    function: &'f Function,
    arguments: &'f [u64],
    registers: Vec<Register>,
    buffer: Vec<u64>,
    call: &'f dyn Fn(&[u64]),
}

/// Whether the function returns without a fault. `call` gets the words of each call.
///
/// # Safety
/// The arguments that are pointers are valid for all that the function does with them.
pub unsafe fn evaluate(function: &Function, arguments: &[u64], call: &dyn Fn(&[u64])) -> bool {
    let (registers, buffer) =
        (vec![Register([0; _]); function.types.len()], vec![0; function.buffer_bytes.div_ceil(8)]);
    Machine { function, arguments, registers, buffer, call }.run(&function.body).is_some()
}

impl Machine<'_> {
    fn word(&self, value: Value) -> u64 {
        self.registers[value.index()].word()
    }

    fn pointer(&self, Address { base, index, offset }: Address) -> *mut u8 {
        let scaled = index.map_or(0, |(index, scale)| self.word(index).wrapping_mul(scale.into()));
        self.word(base).wrapping_add(scaled).wrapping_add_signed(offset.into()) as *mut u8
    }

    fn run(&mut self, stmts: &[Stmt]) -> Option<()> {
        for stmt in stmts {
            match stmt {
                Stmt::Let(value, inst) => {
                    self.registers[value.index()] = self.compute(inst, self.function.ty(*value))
                }
                &Stmt::Store { value, address, bytes, at } => {
                    let piece = &self.registers[value.index()].0[at.into()..][..bytes.into()];
                    // SAFETY: the promise of `evaluate`'s caller.
                    unsafe { self.pointer(address).copy_from(piece.as_ptr(), piece.len()) }
                }
                Stmt::Loop { counter, step, end, may_skip, body } => {
                    let end = self.word(*end);
                    assert!(end.is_multiple_of(*step as u64) && (*may_skip || end > 0));
                    for position in (0..end).step_by(*step) {
                        self.registers[counter.index()] = Register::from_lanes(Width::Double, |_| position);
                        self.run(body)?;
                    }
                }
                Stmt::If { words: [a, b], equal, body } if (self.word(*a) == self.word(*b)) == *equal => {
                    self.run(body)?
                }
                Stmt::If { .. } => {}
                Stmt::Call(words) => {
                    (self.call)(&words.iter().map(|&word| self.word(word)).collect::<Vec<_>>())
                }
                Stmt::Fail => return None,
            }
        }
        Some(())
    }

    fn compute(&mut self, inst: &Inst, ty: Type) -> Register {
        use Op::*;
        let (width, vector_bytes) = (ty.width(), self.function.vector_bytes);
        let arg = |k: usize| inst.args.get(k).map_or(Register([0; _]), |arg| self.registers[arg.index()]);
        let (a, b, c) = (arg(0), arg(1), arg(2));
        let from = inst.args.first().map_or(width, |&arg| self.function.ty(arg).width());
        let bytes = |byte: &dyn Fn(usize) -> u8| {
            Register(std::array::from_fn(|k| if k < vector_bytes { byte(k) } else { 0 }))
        };
        // SAFETY: the promise of `evaluate`'s caller.
        let memory = |byte: usize| unsafe {
            self.pointer(inst.address.expect("a load has an address")).add(byte).read()
        };
        let lanes = |lane: &dyn Fn(usize) -> u64| {
            Register::from_lanes(width, |k| if k * width.bytes() < vector_bytes { lane(k) } else { 0 })
        };
        let integers = |op: &dyn Fn(u64, u64) -> u64| lanes(&|k| op(a.lane(width, k), b.lane(width, k)));
        let floats = |op: &dyn Fn(f64, f64) -> f64| {
            lanes(&|k| float_bits(width, op(a.float(width, k), b.float(width, k))))
        };
        let truth = |holds: bool| if holds { u64::MAX } else { 0 };
        let compare =
            |op: &dyn Fn(f64, f64) -> bool| lanes(&|k| truth(op(a.float(width, k), b.float(width, k))));
        let pick = |wins: &dyn Fn(f64, f64) -> bool| {
            lanes(&|k| if wins(a.float(width, k), b.float(width, k)) { a } else { b }.lane(width, k))
        };
        let resized = |x: Register, k| {
            if ty == Type::Mask(width) { truth(x.sign(from, k)) } else { float_bits(width, x.float(from, k)) }
        };
        let doubles = vector_bytes / 8;
        match inst.op {
            Constant(_) | Table(_) | Steps(_) | Prefix(_) => {
                let constant = self.function.constant_bytes(inst.op, ty).expect("it is a constant");
                bytes(&|k| constant[k % constant.len()])
            }
            Argument(number) => lanes(&|_| self.arguments[number as usize]),
            Buffer => Register::from_lanes(width, {
                let address = self.buffer.as_mut_ptr() as u64;
                move |_| address
            }),
            Copy | Bits => a,
            Load(count) => bytes(&|k| if k < count.into() { memory(k) } else { 0 }),
            Broadcast(count) => bytes(&|k| memory(k % usize::from(count))),
            Insert { bytes: count, at } | InsertInBlock { bytes: count, at } => {
                bytes(&|k| match k.checked_sub(at.into()) {
                    Some(inside) if inside < count.into() => memory(inside),
                    _ => a.0[k],
                })
            }
            Join(count) => bytes(&|k| k.checked_sub(count.into()).map_or(a.0[k], |k| b.0[k])),
            Splat => lanes(&|_| a.word()),
            Add => floats(&|a, b| a + b),
            Sub => floats(&|a, b| a - b),
            Mul => floats(&|a, b| a * b),
            Div => floats(&|a, b| a / b),
            Max => pick(&|a, b| a > b),
            Min => pick(&|a, b| a < b),
            Compare(Predicate::Lt) => compare(&|a, b| a < b),
            Compare(Predicate::Le) => compare(&|a, b| a <= b),
            Compare(Predicate::Eq) => compare(&|a, b| a == b),
            Compare(Predicate::Ne) => compare(&|a, b| a != b),
            Compare(Predicate::Unordered) => compare(&|a, b| a.is_nan() || b.is_nan()),
            MulAdd | NegMulAdd => lanes(&|k| {
                let [a, b, c] = [a, b, c].map(|x| x.float(width, k));
                let a = if inst.op == MulAdd { a } else { -a };
                float_bits(
                    width,
                    if width == Width::Single {
                        (a as f32).mul_add(b as f32, c as f32).into()
                    } else {
                        a.mul_add(b, c)
                    },
                )
            }),
            Sqrt => floats(&|a, _| a.sqrt()),
            Floor => floats(&|a, _| a.floor()),
            Ceil => floats(&|a, _| a.ceil()),
            Trunc => floats(&|a, _| a.trunc()),
            IntAdd => integers(&u64::wrapping_add),
            IntSub => integers(&u64::wrapping_sub),
            IntMul => integers(&u64::wrapping_mul),
            IntGreater => integers(&|a, b| truth(a as i64 > b as i64)),
            IntEqual => integers(&|a, b| truth(a == b)),
            Shl(count) => integers(&|a, _| a << count),
            Shr(count) => integers(&|a, _| a >> count),
            ShlEach => integers(&|a, b| a << b),
            ShrEach => integers(&|a, b| a >> b),
            And => integers(&|a, b| a & b),
            Or => integers(&|a, b| a | b),
            Xor => integers(&|a, b| a ^ b),
            AndNot => integers(&|a, b| !a & b),
            Select => lanes(&|k| if a.sign(width, k) { b } else { c }.lane(width, k)),
            Signs => {
                lanes(&|_| (0..vector_bytes / from.bytes()).map(|k| u64::from(a.sign(from, k)) << k).sum())
            }
            Truths => lanes(&|k| truth(a.0[k] != 0)),
            Widen { high } => lanes(&|k| resized(a, k + doubles * usize::from(high))),
            Narrow => lanes(&|k| resized(if k < doubles { a } else { b }, k % doubles)),
            Swap(count) => bytes(&|k| a.0[k ^ usize::from(count)]),
            Zip { bytes: count, high } => bytes(&|k| {
                let (count, inside) = (usize::from(count), k % BLOCK);
                let source = if inside / count % 2 == 0 { a } else { b };
                source.0
                    [k - inside + BLOCK / 2 * usize::from(high) + inside / count / 2 * count + inside % count]
            }),
            Permute(order) => lanes(&|k| a.lane(width, (order >> (4 * k) & 15) as usize)),
            Blend(chosen) => lanes(&|k| if chosen >> k & 1 == 1 { b } else { a }.lane(width, k)),
            Block(number) => bytes(&|k| a.0[(k + BLOCK * usize::from(number)) % vector_bytes]),
        }
    }
}
