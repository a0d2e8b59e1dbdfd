//! Unrolls short axes: a graph becomes an equal graph whose small tensors are scalars, and whose `[n, 3]`
//! tensors are three `[n]` tensors.
//!
//! The new nodes are hash-consed and simplified again, so a 4x4 product becomes register code, the zeros of a
//! Jacobian's seeds vanish, and no loop is left with a short axis to vectorise. Each value is held as
//! [`Pieces`]. An op keeps the cuts of its operands, within [`Limits`], and adds the natural cut of its shape.
//! Last, the edges of each [`stencil`] are unrolled likewise.

mod control;
mod entry;
mod factor;
mod indexed;
mod linalg;
mod lines;
mod movement;
mod pieces;
mod pivots;
mod product;
mod reduce;
mod sparse;
mod stencil;

use std::cell::OnceCell;
use std::rc::Rc;

use gradlift_trace::graph::{Binary, Builder, Combine, Elem, Graph, Id, Op, Scalar, Type, Unary};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::{Settings, order};
pub use lines::Lane;
use lines::Lines;
use pieces::{Cut, Pieces, axes_of, axes_where, kept_shape, piece_count};
pub(crate) use product::{TERMS, use_counts};

/// How far unrolling goes.
#[derive(Clone, Copy)]
struct Limits {
    /// A tensor with at most this many elements, and no long axis, becomes scalars.
    small_tensor: usize,
    /// The most pieces that the short axes of a larger tensor are cut into.
    natural_pieces: usize,
    /// The most scalars or vectors that a tensor stays in, where its operands were cut so.
    scalars: usize,
    /// The most pieces that a tensor stays in, where they have several axes.
    pieces: usize,
}

const GENEROUS: Limits = Limits { small_tensor: 36, natural_pieces: 16, scalars: 256, pieces: 48 };
/// For the rest of a program that unrolling has already made much larger.
const FRUGAL: Limits = Limits { small_tensor: 4, natural_pieces: 4, scalars: 16, pieces: 4 };

/// The longest axis of a tensor that becomes scalars by itself.
const SMALL_AXIS: usize = 8;
/// The longest axis of a large tensor that is cut by itself.
const SHORT_AXIS: usize = 4;
/// The longest axis that stays cut because its parts were.
const STACKED_AXIS: usize = 16;

/// The graph with its short axes unrolled. Its inputs and outputs keep their types. It holds every operation
/// that can fail, whether or not an output reads that piece.
pub fn unroll(graph: &Graph, settings: Settings) -> Graph {
    let mut pass = Unroller::new(graph, settings, settings.target.unrolled_nodes());
    let inputs: Vec<Pieces> = graph.inputs().iter().map(|ty| pass.declare(ty, 0)).collect();
    pass.run(&inputs);
    let outputs: Vec<Id> = graph.outputs().iter().map(|&id| pass.cut(id, 0).ids[0]).collect();
    pass.finish(&outputs)
}

/// What a node of the old graph became.
#[derive(Clone)]
enum Unrolled {
    Scalar(Id),
    Tensor(Rc<Pieces>),
    Results(Rc<[Pieces]>),
}

struct Unroller<'g> {
    graph: &'g Graph,
    builder: Builder,
    values: Vec<Unrolled>,
    /// The new nodes that can fail.
    checks: Vec<Id>,
    /// The answers of [`Unroller::holds_zero`] for the first new nodes.
    holding_zero: Vec<bool>,
    limits: Limits,
    /// The number of new nodes beyond which the limits become frugal.
    budget: usize,
    /// How many more pieces [`sparse`] tensors may have.
    sparse_allowance: usize,
    products: OnceCell<product::Products>,
    /// For each old node that merges cut axes with others, its elements in the shape that keeps those cuts.
    unmerged: HashMap<Id, Pieces>,
    lines: Lines,
    settings: Settings,
}

impl<'g> Unroller<'g> {
    fn new(graph: &'g Graph, settings: Settings, allowance: usize) -> Self {
        let mut builder = Builder::default();
        builder.assume_finite = settings.assume_finite;
        let values = Vec::with_capacity(graph.len());
        let budget = allowance + 8 * graph.len();
        Unroller {
            graph,
            builder,
            values,
            checks: Vec::new(),
            holding_zero: Vec::new(),
            limits: GENEROUS,
            budget,
            sparse_allowance: sparse::PIECES_PER_NODE * allowance,
            products: OnceCell::new(),
            unmerged: HashMap::new(),
            lines: Lines::default(),
            settings,
        }
    }

    /// Declares an input for each piece of a tensor.
    fn declare(&mut self, ty: &Type, cut: Cut) -> Pieces {
        let piece = Type::new(ty.elem, &kept_shape(&ty.shape, cut));
        Pieces::build(&ty.shape, cut, |_| self.builder.input(piece.clone()))
    }

    fn finish(self, outputs: &[Id]) -> Graph {
        let next = self.builder.nested();
        let graph = self.builder.finish_keeping(outputs, &self.checks);
        order::for_registers(stencil::fuse(&graph, next).unwrap_or(graph), self.settings.target)
    }

    fn run(&mut self, inputs: &[Pieces]) {
        let graph = self.graph;
        for id in graph.ids() {
            if self.builder.graph().len() > self.budget {
                self.limits = FRUGAL;
            }
            let (node, ty) = (graph.node(id), graph.ty(id));
            self.builder.site = node.site;
            let value = match &node.op {
                Op::Loop(body) => Unrolled::Results(self.repeat(body, &node.args).into()),
                Op::Cond(sides) => Unrolled::Results(self.branch(sides, &node.args).into()),
                op if is_elementwise(op) && ty.shape.is_empty() => {
                    let args: SmallVec<[Id; 4]> = node.args.iter().map(|&arg| self.scalar(arg)).collect();
                    Unrolled::Scalar(self.apply(op, &args, ty.clone()))
                }
                _ => {
                    let pieces = self.tensor(id, inputs);
                    match ty.shape[..] {
                        [] => Unrolled::Scalar(pieces.ids[0]),
                        _ => {
                            let cut = pieces.cut | axes_where(&ty.shape, |extent| extent == 1);
                            Unrolled::Tensor(Rc::new(pieces.recut(&mut self.builder, cut)))
                        }
                    }
                }
            };
            self.values.push(value);
        }
    }

    fn tensor(&mut self, id: Id, inputs: &[Pieces]) -> Pieces {
        let (node, ty) = (self.graph.node(id), self.graph.ty(id));
        if ty.count() == 0 {
            return self.zeros(ty);
        }
        let (args, shape) = (&node.args[..], &ty.shape[..]);
        match &node.op {
            Op::Input(number) => inputs[*number as usize].clone(),
            Op::Get(number) => match &self.values[args[0].index()] {
                Unrolled::Results(results) => results[*number as usize].clone(),
                _ => unreachable!("only loops and branches have several results"),
            },
            Op::Literal(data) if self.is_small(shape) => {
                let values = data.bits.iter().map(|&bits| Scalar::from_bits(ty.elem, bits));
                self.scalars(ty, values.map(Op::Const))
            }
            Op::Iota if self.is_small(shape) => self.scalars(ty, (0..).map(|i| Op::Const(Scalar::I64(i)))),
            Op::Const(_) | Op::Zero | Op::Literal(_) | Op::Iota => {
                Pieces::whole(shape, self.builder.add(node.op.clone(), &[], ty.clone()))
            }
            Op::Basis => self.basis(ty),
            Op::StopGradient => self.get(args[0]),
            Op::Barrier => self.barrier(args),
            Op::Reduce(kind, axes) => self.reduce(*kind, axes.0, args[0], ty),
            Op::CumSum(axis) => self.cumsum(*axis, args[0]),
            Op::MatMul => self.matmul(id, ty),
            Op::Linalg(kind) => self.linalg(*kind, args, ty),
            Op::Reshape => self.reshape(id, self.unmerged(args[0])),
            Op::Permute(order) => self.permute(args[0], order, shape),
            Op::Broadcast => self.broadcast(args[0], shape),
            Op::Slice(window) => self.slice(args[0], window, shape),
            Op::Concat(axis) => self.concat(args, *axis, shape),
            Op::Update(window, combine) => self.update(args[0], args[1], window, *combine),
            Op::Gather(axis) => self.gather(args[0], args[1], *axis, ty),
            Op::Scatter(axis, combine) => self.scatter(args, *axis, *combine),
            &Op::Binary(op @ (Binary::Add | Binary::Sub))
                if let Some(part) = self.complex_part(op, args, ty) =>
            {
                part
            }
            op if is_elementwise(op) => self.elementwise(op, args, ty),
            op => unreachable!("{op:?} is inlined before code generation"),
        }
    }

    fn elementwise(&mut self, op: &Op, args: &[Id], ty: &Type) -> Pieces {
        let args: Vec<Pieces> = args.iter().map(|&arg| self.get(arg)).collect();
        let inherited = args.iter().fold(0, |cut, arg| cut | arg.cut);
        let cut = self.choose_sparse(&ty.shape, inherited, |this| this.density_of(op, &args));
        let args: Vec<Pieces> = args.iter().map(|arg| arg.recut(&mut self.builder, cut)).collect();
        let piece = Type::new(ty.elem, &kept_shape(&ty.shape, cut));
        self.lines.start(ty, cut, 1);
        Pieces::build(&ty.shape, cut, |corner| {
            let args: SmallVec<[Id; 4]> = args.iter().map(|arg| arg.at(&corner)).collect();
            if ty.elem != Elem::F64 || *op == Op::Settle {
                return self.apply(op, &args, piece.clone());
            }
            self.lines.element(&corner);
            self.lines.slot(&mut self.builder, |builder| builder.add(op.clone(), &args, piece.clone()))
        })
    }

    /// One elementwise op on pieces.
    fn apply(&mut self, op: &Op, args: &[Id], ty: Type) -> Id {
        // It would stand in the way of slices, so it stays only where one could uncover a `Zero`.
        if *op == Op::Settle && !self.holds_zero(args[0]) {
            return args[0];
        }
        let fallible =
            matches!(op, Op::Index { .. }) || (*op == Op::Binary(Binary::Div) && ty.elem == Elem::I64);
        let id = self.builder.add(op.clone(), args, ty);
        if fallible {
            self.checks.push(id);
        }
        id
    }

    /// Whether the new node is a `Zero`, or has one as a part that the simplifier could pick out again.
    fn holds_zero(&mut self, id: Id) -> bool {
        let known = &mut self.holding_zero;
        while known.len() <= id.index() {
            let node = self.builder.node(Id::new(known.len()));
            let holds = |arg: &Id| known[arg.index()];
            known.push(match node.op {
                Op::Zero => true,
                Op::Update(_, Combine::Set) => holds(&node.args[1]),
                Op::Concat(_) => node.args.iter().any(holds),
                // `part` takes slices through these.
                Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) => node.args.iter().any(holds),
                Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) | Op::Unary(Unary::Neg) => {
                    holds(&node.args[0])
                }
                _ => false,
            });
        }
        known[id.index()]
    }

    fn zeros(&mut self, ty: &Type) -> Pieces {
        Pieces::whole(&ty.shape, self.builder.add(Op::Const(Scalar::from_bits(ty.elem, 0)), &[], ty.clone()))
    }

    /// A tensor of these constants, in row-major order.
    fn scalars(&mut self, ty: &Type, constants: impl Iterator<Item = Op>) -> Pieces {
        let ids = constants.take(ty.count()).map(|op| self.builder.add(op, &[], Type::scalar(ty.elem)));
        Pieces { shape: ty.shape.clone(), cut: axes_where(&ty.shape, |_| true), ids: ids.collect() }
    }

    fn basis(&mut self, ty: &Type) -> Pieces {
        let n = ty.shape[0];
        if n <= self.limits.scalars / 4 && ty.count() <= sparse::MOST_PIECES {
            let one = Op::Const(Scalar::from_f64(ty.elem, 1.0));
            return self.scalars(ty, (0..).map(|i| if i % (n + 1) == 0 { one.clone() } else { Op::Zero }));
        }
        let iota = self.builder.add(Op::Iota, &[], Type::new(Elem::I64, &[n]));
        let indices = [[n, 1], [1, n]].map(|shape| {
            let line = pieces::reshape(&mut self.builder, iota, &shape);
            pieces::with_shape(&mut self.builder, Op::Broadcast, &[line], &ty.shape)
        });
        let diagonal = self.builder.add(Op::Binary(Binary::Eq), &indices, Type::new(Elem::Bool, &ty.shape));
        Pieces::whole(&ty.shape, self.builder.add(Op::Cast, &[diagonal], ty.clone()))
    }

    fn barrier(&mut self, args: &[Id]) -> Pieces {
        let mut value = self.get(args[0]);
        let after: Vec<Id> = args[1..].iter().map(|&arg| self.get(arg).ids[0]).collect();
        for id in &mut value.ids {
            let args: Vec<Id> = std::iter::once(*id).chain(after.iter().copied()).collect();
            *id = pieces::like_first(&mut self.builder, Op::Barrier, &args);
        }
        value
    }

    fn scalar(&self, id: Id) -> Id {
        match &self.values[id.index()] {
            Unrolled::Scalar(id) => *id,
            _ => unreachable!("a value of rank 0 is a scalar"),
        }
    }

    /// The pieces of an old node, as they are.
    fn get(&self, id: Id) -> Pieces {
        match &self.values[id.index()] {
            Unrolled::Scalar(id) => Pieces::whole(&[], *id),
            Unrolled::Tensor(pieces) => Pieces::clone(pieces),
            Unrolled::Results(_) => unreachable!("results are read one by one"),
        }
    }

    /// The pieces of an old node, cut along exactly these axes.
    fn cut(&mut self, id: Id, cut: Cut) -> Pieces {
        self.get(id).recut(&mut self.builder, cut)
    }

    fn is_small(&self, shape: &[usize]) -> bool {
        shape.iter().all(|&extent| extent <= SMALL_AXIS) && piece_count(shape, !0) <= self.limits.small_tensor
    }

    /// The cut that a tensor of this shape gets when nothing else speaks for one.
    fn natural(&self, shape: &[usize]) -> Cut {
        if shape.contains(&0) {
            return axes_where(shape, |extent| extent == 1);
        }
        if self.is_small(shape) {
            return axes_where(shape, |_| true);
        }
        let short = axes_of(axes_where(shape, |extent| extent <= SHORT_AXIS), shape.len());
        short.rev().fold(0, |cut, axis| {
            let wider = cut | 1 << axis;
            if piece_count(shape, wider) <= self.limits.natural_pieces { wider } else { cut }
        })
    }

    /// Whether a tensor may stay in the pieces that `cut` makes.
    fn allows(&self, shape: &[usize], cut: Cut) -> bool {
        piece_count(shape, cut) <= self.most_pieces(shape, cut)
    }

    fn most_pieces(&self, shape: &[usize], cut: Cut) -> usize {
        if axes_of(axes_where(shape, |extent| extent > 1) & !cut, shape.len()).count() <= 1 {
            self.limits.scalars
        } else {
            self.limits.pieces
        }
    }

    /// The cut of a result whose operands have these cuts.
    fn choose(&self, shape: &[usize], cuts: impl Iterator<Item = Cut>) -> Cut {
        let natural = self.natural(shape);
        let inherited = cuts.fold(axes_where(shape, |extent| extent == 1), |all, cut| all | cut);
        [natural | inherited, inherited].into_iter().find(|&cut| self.allows(shape, cut)).unwrap_or(natural)
    }
}

fn is_elementwise(op: &Op) -> bool {
    matches!(
        op,
        Op::Unary(_) | Op::Binary(_) | Op::Math(_) | Op::Select | Op::Cast | Op::Index { .. } | Op::Settle
    )
}
