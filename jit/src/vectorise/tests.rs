//! Generated nests, vectorised at each width and evaluated, against the graph's own arithmetic at one point at a time.

use std::sync::atomic::AtomicBool;

use gradlift_runtime::math::Isa;
use gradlift_trace::graph::{Binary, Elem, Func, Op, Reduction, Scalar, Site, Unary};

use super::{Context, straight, vectorise};
use crate::frame::{Frame, Link};
use crate::loops::{
    Access, Affine, Atom, Buf, Calc, Expr, Home, Mode, Nest, Place, Program, Step, Store, combiner,
    dense_strides, identity, points,
};
use crate::memory::{self, Base};
use crate::unroll::Lane;
use crate::vector::evaluate::evaluate;
use crate::vector::{Argument, Function};
use crate::{Target, helpers};

const ELEMS: [Elem; 4] = [Elem::F32, Elem::F64, Elem::I64, Elem::Bool];
const FLOATS: [f64; 12] =
    [1.5, -0.0, f64::NAN, -2.5, 0.0, f64::INFINITY, 3e-310, 1e30, -7.0, 2.0, -730.0, -9.3e18];
const INTEGERS: [i64; 10] =
    [0, -1, i64::MAX, 7, i64::MIN, (1 << 53) + 1, -(1 << 32), (1 << 60) + (1 << 36) + 1, 3, -20];
/// The rows that an index picks from.
const ROWS: usize = 5;

/// A nest whose buffers are all the caller's, with their contents.
pub struct Sample {
    state: u64,
    program: Program,
    nest: Nest,
    /// Whether the nest is written out as scalar steps. Then it has no integers, math functions or sums in memory.
    is_straight: bool,
    memory: Vec<Vec<Scalar>>,
}

impl Sample {
    pub fn new(seed: u64) -> Sample {
        let (program, nest, memory) = Default::default();
        let mut sample = Sample { state: seed, program, nest, is_straight: seed % 3 == 2, memory };
        let extents =
            if sample.is_straight { &[1, 2, 3, 5, 8][..] } else { &[2, 3, 5, 8, 13, 16, 35, 71, 143] };
        // At most one axis is long enough for a loop of the widest steps.
        sample.nest.extents =
            (0..1 + sample.below(2)).map(|axis| sample.pick(&extents[..extents.len() - 2 * axis])).collect();
        sample.nest.extents.rotate_left(seed as usize % 2);
        for _ in 0..1 + sample.below(4) {
            sample.loads();
        }
        for _ in 0..sample.below(24) {
            sample.calc();
        }
        for _ in 0..1 + sample.below(4) {
            sample.stores();
        }
        if sample.is_straight {
            sample.write_out();
        }
        sample
    }

    /// Gives the program the nest as straight-line code. Some operations have lanes, in one of several orders.
    fn write_out(&mut self) {
        let (nest, mut steps) = (self.nest.clone(), Vec::new());
        let turns: Vec<usize> = nest.exprs.iter().map(|_| self.pick(&[0, 0, 0, 1, 6])).collect();
        for point in 0..points(&nest.extents) {
            let place = |access: &Access| {
                let at = Affine { offset: offset(&nest, &access.place.at, point), ..Affine::default() };
                Box::new(Place { buf: access.place.buf, at })
            };
            let mut atoms = Vec::new();
            for (line, (expr, elem)) in nest.exprs.iter().enumerate() {
                let reg = self.program.new_reg(*elem);
                let lane = Lane {
                    line: (line * 4 + point / Lane::COUNT) as u32,
                    index: ((point + turns[line]) % Lane::COUNT) as u8,
                };
                self.program.lanes[reg.0 as usize] = (self.below(6) > 0).then_some(lane);
                atoms.push(if let Expr::Scalar(atom) = expr { *atom } else { Atom::Reg(reg) });
                steps.extend(match expr {
                    Expr::Load(access) => Some(Step::Load { reg, place: place(access) }),
                    Expr::Calc(calc, args) => Some(Step::Let {
                        reg,
                        calc: *calc,
                        args: args.iter().map(|&arg| atoms[arg]).collect(),
                    }),
                    _ => None,
                });
            }
            steps.extend(
                nest.stores
                    .iter()
                    .map(|store| Step::Store { place: place(&store.access), value: atoms[store.value] }),
            );
        }
        self.program.steps = vec![Step::Straight(steps)];
    }

    fn elem(&mut self) -> Elem {
        self.pick(if self.is_straight { &[Elem::F32, Elem::F64, Elem::F64, Elem::Bool] } else { &ELEMS })
    }

    fn below(&mut self, bound: usize) -> usize {
        self.state =
            self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn value(&mut self, elem: Elem) -> Scalar {
        match elem {
            Elem::I64 => Scalar::I64(self.pick(&INTEGERS)),
            Elem::Bool => Scalar::Bool(self.below(2) == 0),
            _ => Scalar::from_f64(elem, self.pick(&FLOATS)),
        }
    }

    fn buffer(&mut self, contents: Vec<Scalar>) -> Buf {
        let buf = self.program.new_buffer(
            contents[0].elem(),
            contents.len(),
            Home::Caller(self.memory.len() as u32),
        );
        self.memory.push(contents);
        buf
    }

    /// Accesses to a new buffer, `members` of them side by side, in one of several layouts.
    fn accesses(&mut self, elem: Elem, members: usize, (may_repeat, may_index): (bool, bool)) -> Vec<Access> {
        let mut extents = self.nest.extents.clone();
        let axis = self.below(extents.len());
        let (repeats, is_indexed) =
            (may_repeat && self.below(3) == 0, may_index && !self.is_straight && self.below(3) == 0);
        let count =
            std::mem::replace(&mut extents[axis], if is_indexed { ROWS } else { self.nest.extents[axis] });
        let mut strides = dense_strides(&extents);
        if self.below(3) == 0 {
            strides =
                dense_strides(&extents.iter().rev().copied().collect::<Vec<_>>()).into_iter().rev().collect();
        }
        strides.iter_mut().for_each(|stride| *stride *= members as isize);
        let index = is_indexed.then(|| {
            let rows = (0..count).map(|_| Scalar::I64(self.below(ROWS) as i64)).collect();
            let strides_of_rows = (0..extents.len()).map(|k| isize::from(k == axis)).collect();
            (
                Place {
                    buf: self.buffer(rows),
                    at: Affine { strides: strides_of_rows, ..Affine::default() },
                },
                strides[axis],
            )
        });
        if repeats || is_indexed {
            strides[axis] = 0;
        }
        let contents = (0..points(&extents) * members).map(|_| self.value(elem)).collect();
        let buf = self.buffer(contents);
        let at = |offset| Affine { offset, shift: None, strides: strides.clone() };
        (0..members as isize)
            .map(|offset| Access { place: Place { buf, at: at(offset) }, index: index.clone() })
            .collect()
    }

    fn loads(&mut self) {
        let (elem, members) = (self.elem(), self.pick(&[1, 1, 1, 2, 3, 5]));
        for access in self.accesses(elem, members, (true, true)) {
            self.nest.push(Expr::Load(access), elem);
        }
        let (constant, strides) = (self.value(elem), dense_strides(&self.nest.extents));
        self.nest.push(Expr::Scalar(Atom::Const(constant)), elem);
        if !self.is_straight {
            self.nest.push(Expr::Iota(Affine { offset: -3, shift: None, strides }), Elem::I64);
        }
    }

    fn expression(&mut self, elem: Elem) -> Option<usize> {
        let fitting: Vec<usize> =
            (0..self.nest.exprs.len()).filter(|&k| self.nest.exprs[k].1 == elem).collect();
        (!fitting.is_empty()).then(|| self.pick(&fitting))
    }

    fn calc(&mut self) -> Option<usize> {
        use Binary::*;
        let a = self.below(self.nest.exprs.len());
        let elem = self.nest.exprs[a].1;
        let b = self.expression(elem)?;
        let (calc, args, result) = match self.below(6) {
            0 => {
                let op =
                    self.pick(&[Unary::Neg, Unary::Abs, Unary::Sqrt, Unary::Floor, Unary::Ceil, Unary::Not]);
                op.accepts(elem).then(|| (Calc::Unary(op), vec![a], elem))?
            }
            1 => (Calc::Cast, vec![a], self.elem()),
            2 => {
                let zero = self.nest.push(Expr::Scalar(Atom::Const(Scalar::from_f64(elem, 0.0))), elem);
                let [a, b] = self.pick(&[[a, b], [a, b], [a, zero], [zero, a]]);
                (Calc::Select, vec![self.expression(Elem::Bool)?, a, b], elem)
            }
            3 if elem.is_float() && !self.is_straight => {
                let func = self.pick(&Func::ALL);
                (func != Func::Polygamma).then(|| (Calc::Math(func), [a, b][..func.arity()].into(), elem))?
            }
            3 if elem == Elem::I64 => {
                let one = self.nest.push(Expr::Scalar(Atom::Const(Scalar::I64(1))), elem);
                let odd = self.nest.push(Expr::Calc(Calc::Binary(Or), [b, one].into_iter().collect()), elem);
                (Calc::Divide(Site::default()), vec![a, odd], elem)
            }
            _ => {
                // The sign of a NaN is left open, so none is copied.
                let op = self.pick(&[Add, Sub, Mul, Div, Max, Min, Lt, Le, Eq, Ne, And, Or, Xor, Shl, Shr]);
                let op =
                    if self.is_straight && self.below(2) == 0 { self.pick(&[Add, Sub, Mul]) } else { op };
                let fits = op.accepts(elem) && (op, elem) != (Div, Elem::I64);
                fits.then(|| (Calc::Binary(op), vec![a, b], if op.compares() { Elem::Bool } else { elem }))?
            }
        };
        Some(self.nest.push(Expr::Calc(calc, args.into()), result))
    }

    fn stores(&mut self) {
        let last = self.nest.exprs.len() - 1;
        let value = last - self.below(last.min(6) + 1);
        let (elem, fresh) = (self.nest.exprs[value].1, self.below(2) == 0);
        let (mode, members, freedom) = match if self.is_straight { 2 } else { self.below(4) } {
            // Only these give the same in any order.
            0 => (
                Mode::Reduce {
                    kind: if elem == Elem::I64 {
                        Reduction::Sum
                    } else {
                        self.pick(&[Reduction::Max, Reduction::Min])
                    },
                    fresh,
                },
                1,
                (true, false),
            ),
            1 if elem != Elem::Bool => (Mode::Add, 1, (false, true)),
            _ => (Mode::Set, self.pick(&[1, 1, 2, 3, 4, 9]), (false, true)),
        };
        for (member, access) in self.accesses(elem, members, freedom).into_iter().enumerate() {
            let value = self.expression(elem).filter(|_| member > 0).unwrap_or(value);
            self.nest.stores.push(Store { access, value, mode });
        }
    }

    pub fn vectorised(&self, vector_bytes: usize, has_masks: bool) -> Function {
        let layout = memory::plan(&self.program).unwrap();
        let target = Target::host().with_vector_bytes(vector_bytes);
        let context = Context {
            program: &self.program,
            layout: &layout,
            target: Target { is_eager: true, has_masks, ..target },
            block_rows: None,
        };
        match &self.program.steps[..] {
            [Step::Straight(steps)] => straight(context, steps),
            _ => vectorise(context, &[&self.nest]),
        }
    }

    /// The buffers after the nest has run point by point.
    fn expected(&self) -> Vec<Vec<Scalar>> {
        let (nest, mut memory) = (&self.nest, self.memory.clone());
        let at = |affine: &Affine, point: usize| offset(nest, affine, point);
        let element = |Access { place, index }: &Access, point| {
            let moved = index.as_ref().map(|(rows, unit)| {
                self.memory[rows.buf.0 as usize][at(&rows.at, point) as usize].bits() as isize * unit
            });
            (place.buf.0 as usize, (at(&place.at, point) + moved.unwrap_or(0)) as usize)
        };
        for store in &nest.stores {
            if let Mode::Reduce { kind, fresh: true } = store.mode {
                let start = identity(kind, nest.exprs[store.value].1);
                (0..points(&nest.extents))
                    .map(|point| element(&store.access, point))
                    .for_each(|(buf, k)| memory[buf][k] = start);
            }
        }
        for point in 0..points(&nest.extents) {
            let mut values: Vec<Scalar> = Vec::new();
            for (expr, elem) in &nest.exprs {
                values.push(match expr {
                    Expr::Scalar(Atom::Const(value)) => *value,
                    Expr::Load(access) => [element(access, point)].map(|(buf, k)| memory[buf][k])[0],
                    Expr::Iota(affine) => Scalar::I64(at(affine, point) as i64),
                    Expr::Calc(calc, args) => op_of(*calc)
                        .eval(&args.iter().map(|&arg| values[arg]).collect::<Vec<_>>(), *elem)
                        .unwrap(),
                    Expr::Scalar(_) => unreachable!("a sample has no registers"),
                });
            }
            for store in &nest.stores {
                let ((buf, k), value) = (element(&store.access, point), values[store.value]);
                memory[buf][k] = match store.mode {
                    Mode::Set => value,
                    Mode::Add => Binary::Add.eval(memory[buf][k], value).unwrap(),
                    Mode::Reduce { kind, .. } => {
                        combiner(kind, value.elem()).eval(memory[buf][k], value).unwrap()
                    }
                };
            }
        }
        memory
    }

    /// The buffers after the evaluator has run the function.
    fn evaluated(&self, function: &Function) -> Vec<Vec<Scalar>> {
        let encoded = |value: &Scalar| value.bits().to_le_bytes().into_iter().take(value.elem().size());
        let mut memory: Vec<Vec<u8>> =
            self.memory.iter().map(|buffer| buffer.iter().flat_map(encoded).collect()).collect();
        let cancel = AtomicBool::new(false);
        let mut frame = Frame::new(1, &cancel);
        let argument = |argument: &Argument| match *argument {
            Argument::Pointer(ref origin) => match origin.base {
                Base::Caller(number) => memory[number as usize].as_mut_ptr() as u64,
                _ => 0,
            },
            Argument::Frame => (&raw mut frame) as u64,
            Argument::Link(Link::Math(slot)) => Isa::chosen().table()[slot] as u64,
            Argument::Link(Link::Divide) => helpers::divide as *const () as u64,
            _ => 0,
        };
        let arguments: Vec<u64> = function.arguments.iter().map(argument).collect();
        // SAFETY: a sample cannot fail, so the only helper that it calls is this, on a routine and the function's buffer.
        let call = |words: &[u64]| unsafe {
            let routine = std::mem::transmute::<*const (), helpers::ArrayRoutine>(words[1] as _);
            helpers::in_place(routine, words[2] as usize, words[3] as _, words[4] as _)
        };
        // SAFETY: each access of the nest is inside its buffer.
        assert!(unsafe { evaluate(function, &arguments, &call) });
        let decoded = |(bytes, old): (&Vec<u8>, &Vec<Scalar>)| {
            let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            bytes
                .chunks(old[0].elem().size())
                .map(|bytes| Scalar::from_bits(old[0].elem(), bits(bytes)))
                .collect()
        };
        memory.iter().zip(&self.memory).map(decoded).collect()
    }
}

/// The number at one point of a nest, counted in row-major order.
fn offset(nest: &Nest, affine: &Affine, point: usize) -> isize {
    let strides = dense_strides(&nest.extents);
    let steps = (0..strides.len()).map(|axis| (point / strides[axis] as usize % nest.extents[axis]) as isize);
    affine.offset + steps.zip(&affine.strides).map(|(steps, stride)| steps * stride).sum::<isize>()
}

fn op_of(calc: Calc) -> Op {
    match calc {
        Calc::Unary(op) => Op::Unary(op),
        Calc::Binary(op) | Calc::Terms(op) => Op::Binary(op),
        Calc::Select => Op::Select,
        Calc::Cast => Op::Cast,
        Calc::Math(func) => Op::Math(func),
        Calc::Divide(_) => Op::Binary(Binary::Div),
        Calc::Index { len, .. } => Op::Index { len },
    }
}

#[test]
fn every_width_gives_what_single_points_give() {
    for seed in 0..300 {
        let sample = Sample::new(seed);
        let expected = sample.expected();
        let reduces = |buf: usize| {
            sample.nest.stores.iter().any(|store| {
                store.access.place.buf.0 == buf as u32 && matches!(store.mode, Mode::Reduce { .. })
            })
        };
        for (vector_bytes, has_masks) in [(16, false), (32, false), (32, true), (64, true)] {
            let function = sample.vectorised(vector_bytes, has_masks);
            for (buf, (got, want)) in sample.evaluated(&function).iter().zip(&expected).enumerate() {
                for (got, want) in got.iter().zip(want) {
                    let floats = got.elem().is_float().then(|| (got.to_f64(), want.to_f64()));
                    let is_open =
                        floats.is_some_and(|(x, y)| x.is_nan() && y.is_nan() || x == y && reduces(buf));
                    assert!(
                        got == want || is_open,
                        "seed {seed}, buffer {buf}: {got:?} for {want:?} in\n{:?}\n{function}",
                        sample.nest
                    );
                }
            }
        }
    }
}
