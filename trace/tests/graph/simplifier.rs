//! The simplifier against the interpreter, on graphs that were built without it.

use std::sync::atomic::AtomicBool;

use gradlift_trace::graph::{
    Axes, Binary, Builder, Combine, Elem, Graph, Id, Op, Reduction, Scalar, Span, Type, Unary,
};
use gradlift_trace::interpret::interpret;

use super::{assert_prints, floats, graph};

const AWKWARD: [f64; 10] =
    [0.0, -0.0, 1.0, -1.0, 2.0, 0.25, -3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// Builds random nodes exactly as they are asked for.
struct Generator {
    state: u64,
    b: Builder,
    nodes: Vec<Id>,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// An earlier node of this type, or a constant.
    fn operand(&mut self, ty: &Type) -> Id {
        let fitting: Vec<Id> = self.nodes.iter().copied().filter(|&id| self.b.ty(id) == ty).collect();
        if !fitting.is_empty() && self.below(4) > 0 {
            return self.pick(&fitting);
        }
        let value = Scalar::from_f64(ty.elem, self.pick(&AWKWARD));
        self.b.intern(Op::Const(value), &[], ty.clone())
    }

    fn window(&mut self, ty: &Type) -> (Vec<Span>, Type) {
        let mut part = ty.clone();
        let span = |extent: &mut usize| {
            let (start, step) = (self.below(*extent), self.pick(&[1, 1, 2, -1]));
            let room = if step > 0 { (*extent - 1 - start) / step as usize } else { start };
            *extent = 1 + room - self.below(2).min(room);
            Span { start, step }
        };
        (part.shape.iter_mut().map(span).collect(), part)
    }

    /// Sums, which may be reordered, are of integers only.
    fn node(&mut self) -> Option<(Op, Vec<Id>, Type)> {
        use Binary::*;
        let back = self.below(self.nodes.len().min(4));
        let x = self.nodes[self.nodes.len() - 1 - back];
        let mut ty = self.b.ty(x).clone();
        let (axis, truths) = (self.below(2), Type::new(Elem::Bool, &ty.shape));
        Some(match self.below(14) {
            0 | 1 => {
                let op = self.pick(&[Unary::Neg, Unary::Neg, Unary::Abs, Unary::Floor, Unary::Not]);
                op.accepts(ty.elem).then_some((Op::Unary(op), vec![x], ty))?
            }
            2..=5 => {
                let op = self.pick(&[Add, Sub, Mul, Div, Max, Min, Lt, Le, Eq, Ne, And, Or, Xor, Shl, Shr]);
                let mut args = vec![x, self.operand(&ty)];
                args.rotate_left(axis);
                op.accepts(ty.elem).then_some((
                    Op::Binary(op),
                    args,
                    if op.compares() { truths } else { ty },
                ))?
            }
            6 => (Op::Select, vec![self.operand(&truths), x, self.operand(&ty)], ty),
            7 => (
                Op::Cast,
                vec![x],
                Type { elem: self.pick(&[Elem::F32, Elem::F64, Elem::I64, Elem::Bool]), ..ty },
            ),
            8 => {
                ty.shape.swap(0, 1);
                (self.pick(&[Op::Reshape, Op::Permute([1, 0].into())]), vec![x], ty)
            }
            9 => (std::mem::replace(&mut ty.shape[axis], 3) == 1).then_some((Op::Broadcast, vec![x], ty))?,
            10 => {
                let (window, part) = self.window(&ty);
                (Op::Slice(window.into()), vec![x], part)
            }
            11 => {
                let other = self.operand(&ty);
                ty.shape[axis] *= 2;
                (Op::Concat(axis), vec![other, x], ty)
            }
            12 => {
                let (window, part) = self.window(&ty);
                let combine = if ty.elem == Elem::Bool {
                    Combine::Set
                } else {
                    self.pick(&[Combine::Set, Combine::Add])
                };
                (Op::Update(window.into(), combine), vec![x, self.operand(&part)], ty)
            }
            _ => {
                let reduction = if ty.elem == Elem::I64 { Reduction::Sum } else { Reduction::Max };
                ty.shape[axis] = 1;
                (Op::Reduce(reduction, Axes(1 << axis)), vec![x], ty)
            }
        })
    }
}

fn run(graph: &Graph, input: &[u64]) -> Option<Vec<Vec<u64>>> {
    let mut outputs = interpret(graph, vec![input.to_vec()], &AtomicBool::new(false)).ok()?;
    for (output, ty) in outputs.iter_mut().zip(graph.output_types()) {
        output
            .iter_mut()
            .filter(|bits| Scalar::from_bits(ty.elem, **bits).to_f64().is_nan())
            .for_each(|bits| *bits = 1);
    }
    Some(outputs)
}

#[test]
fn simplified_equals_unsimplified_bit_for_bit() {
    let (mut before, mut after) = (0, 0);
    for state in 0..3000 {
        let mut generator = Generator { state, b: Builder::default(), nodes: Vec::new() };
        generator.nodes.push(generator.b.input(floats(&[2, 3])));
        while generator.nodes.len() < 16 {
            if let Some((op, args, ty)) = generator.node() {
                generator.nodes.push(generator.b.intern(op, &args, ty));
            }
        }
        let input = [0; 6].map(|_| generator.pick(&AWKWARD).to_bits());
        let plain = generator.b.finish(&generator.nodes);
        let simple = graph([floats(&[2, 3])], |b, inputs| b.inline(&plain, &inputs));
        assert_eq!((plain.verify(), simple.verify()), (Ok(()), Ok(())));
        assert!(
            run(&plain, &input) == run(&simple, &input),
            "at {:?}\n{plain}\n{simple}",
            input.map(f64::from_bits)
        );
        (before, after) = (before + plain.len(), after + simple.len());
    }
    assert!(after < before, "{before} nodes became {after}");
}

#[test]
fn negations_move_outward_into_a_sum() {
    let built = graph([floats(&[]), floats(&[])], |b, [x, y]| {
        let (minus_one, four) = (b.fill_like(x, -1.0), b.fill_like(x, 4.0));
        let negated = b.binary(Binary::Mul, minus_one, x);
        let product = b.binary(Binary::Mul, y, negated);
        let sum = b.binary(Binary::Add, product, y);
        vec![b.binary(Binary::Div, sum, four)]
    });
    assert_prints(
        &built,
        "v0: f64 = input[0]
         v1: f64 = input[1]
         v2: f64 = mul v0, v1
         v3: f64 = sub v1, v2
         v4: f64 = const[0.25]
         v5: f64 = mul v3, v4
         return v5",
    );
}

#[test]
fn the_zeros_of_a_seed_vanish_until_they_are_settled() {
    let built = graph([floats(&[])], |b, [x]| {
        let basis = b.basis(Elem::F64, 2);
        let [one, zero] = [0, 1].map(|start| {
            let entry = b.slice(basis, &[Span::ALL, Span { start, step: 1 }], &[1, 1]);
            let entry = b.reshape(entry, &[]);
            b.binary(Binary::Mul, entry, x)
        });
        let settled = b.settle(zero);
        vec![b.binary(Binary::Add, one, zero), b.binary(Binary::Mul, settled, x)]
    });
    assert_prints(&built, "v0: f64 = input[0]\n v1: f64 = const[0.0]\n v2: f64 = mul v0, v1\n return v0, v2");
}
