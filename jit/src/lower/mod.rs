//! Lowers an unrolled graph to a [`Flow`]: movement becomes strides, and each computation gets the smallest
//! domain that it varies over.

mod control;
pub mod flow;
mod inlining;
mod layout;
mod memory;
mod merged;
mod ops;
mod print;
mod verify;
mod views;

use std::cell::OnceCell;
use std::sync::Arc;

use gradlift_trace::graph::{Binary, Elem, Graph, Id, Literal, Op, Range, Scalar, Shape, Type};
use hashbrown::HashMap;

use crate::loops::{Affine, Atom, Buf, Calc, Home, Mode, Program, Strides, dense_strides};
use crate::unroll::{Lane, TERMS};
use flow::{Flow, Kind, Source, Val, View};
use inlining::Inlining;
pub(crate) use layout::ROW_BYTES;
use merged::Unmerged;

/// Where an input of a region is.
#[derive(Clone, Debug)]
pub struct Binding {
    pub source: Source,
    pub at: Affine,
    /// Whether the region may change it. Then it is a whole dense buffer.
    pub owned: bool,
    pub range: Range,
}

impl Binding {
    pub fn scalar(atom: Atom, range: Range) -> Binding {
        Binding { source: Source::Scalar(atom), at: Affine::default(), owned: false, range }
    }

    pub fn dense(buf: Buf, shape: &[usize], owned: bool) -> Binding {
        let at = Affine { strides: dense_strides(shape), ..Affine::default() };
        Binding { source: Source::Memory(buf), at, owned, range: Range::ANY }
    }
}

/// Where an output of a region goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dest {
    Unused,
    Register,
    /// A buffer that the region does not otherwise know.
    Fresh(Buf),
    /// The buffer of one of the region's owned inputs.
    Reused(Buf),
}

/// A lowered region.
pub struct Region {
    pub flow: Flow,
    /// The writes and checks that must happen.
    pub effects: Vec<Val>,
    /// The value of each output that is not written by one of the effects. Each is a scalar or a distinct
    /// whole buffer.
    pub results: Vec<(Val, Dest)>,
}

/// What a node of the graph became.
#[derive(Clone)]
enum Lowered {
    Scalar(Val),
    Tensor(Box<View>),
}

struct Lowering<'a> {
    graph: &'a Graph,
    program: &'a mut Program,
    flow: Flow,
    lowered: Vec<Lowered>,
    ranges: HashMap<Id, Range>,
    effects: Vec<Val>,
    given: HashMap<Source, Val>,
    loads: HashMap<(View, Shape), Val>,
    copies: HashMap<(View, Shape), View>,
    offsets: HashMap<(Binary, Val, Val), Val>,
    /// For each node whose view is a copy only because of a reshape, where its elements lie.
    unmerged: HashMap<Id, Unmerged>,
    /// How many times each node is used, once that is asked.
    uses: OnceCell<Vec<u32>>,
    inlining: OnceCell<Inlining>,
}

/// The flow of a graph whose inputs are at `inputs` and whose outputs go to `dests`.
pub fn lower(program: &mut Program, graph: &Graph, inputs: &[Binding], dests: &[Dest]) -> Region {
    let mut pass = Lowering {
        graph,
        program,
        flow: Flow::default(),
        lowered: Vec::with_capacity(graph.len()),
        ranges: HashMap::new(),
        effects: Vec::new(),
        given: HashMap::new(),
        loads: HashMap::new(),
        copies: HashMap::new(),
        offsets: HashMap::new(),
        unmerged: HashMap::new(),
        uses: OnceCell::new(),
        inlining: OnceCell::new(),
    };
    for id in graph.ids() {
        let range = match graph.node(id).op {
            Op::Input(number) => inputs[number as usize].range,
            _ => Range::of(graph, id, |arg| pass.range(arg)),
        };
        pass.ranges.extend((range != Range::ANY).then_some((id, range)));
        let view = pass.node(id, inputs);
        let scalar = view.strides.is_empty() && pass.flow.is_scalar(view.source);
        if let Some(lane) =
            Lane::of(graph.node(id).site).filter(|_| scalar && graph.node(id).op.is_elementwise())
        {
            pass.flow.lanes.entry(view.source).or_insert(lane);
        }
        pass.lowered.push(if scalar {
            Lowered::Scalar(view.source)
        } else {
            Lowered::Tensor(Box::new(view))
        });
    }
    let results = pass.outputs(dests);
    if cfg!(debug_assertions) {
        verify::verify(&pass.flow).unwrap_or_else(|problem| panic!("{problem}"));
    }
    Region { flow: pass.flow, effects: pass.effects, results }
}

impl Lowering<'_> {
    fn node(&mut self, id: Id, inputs: &[Binding]) -> View {
        let graph = self.graph;
        let (node, ty) = (graph.node(id), graph.ty(id));
        let (args, site) = (&node.args[..], node.site);
        match &node.op {
            Op::Loop(body) => self.repeat(body, id),
            Op::Cond(sides) => self.branch(sides, id),
            _ if ty.count() == 0 => self.splat(Scalar::from_bits(ty.elem, 0), ty),
            Op::Input(number) => self.bind(&inputs[*number as usize], ty),
            Op::Get(number) => {
                let control = self.view(args[0]).source;
                let result = self.flow.push(Kind::Result(control, *number as usize), ty.elem, &ty.shape);
                View::new(result, dense_strides(&ty.shape))
            }
            Op::Const(value) => self.splat(*value, ty),
            Op::Zero => self.splat(Scalar::from_bits(ty.elem, 0), ty),
            Op::Literal(data) => self.literal(data, ty),
            Op::Iota => View::new(self.given(Source::Iota, Elem::I64), dense_strides(&ty.shape)),
            Op::Unary(op) => self.calc(Calc::Unary(*op), args, ty),
            Op::Binary(Binary::Div) if ty.elem == Elem::I64 => self.calc(Calc::Divide(site), args, ty),
            Op::Binary(op @ (Binary::Add | Binary::Sub)) if site == TERMS => {
                self.calc(Calc::Terms(*op), args, ty)
            }
            Op::Binary(op) => self.calc(Calc::Binary(*op), args, ty),
            Op::Select => self.calc(Calc::Select, args, ty),
            Op::Cast if graph.ty(args[0]).elem == ty.elem => self.view(args[0]),
            Op::Cast => self.calc(Calc::Cast, args, ty),
            Op::Index { len } => self.index(args[0], *len, site),
            Op::Math(func) => self.math(*func, args, ty),
            Op::Reduce(kind, axes) => self.reduce(*kind, *axes, args[0]),
            Op::CumSum(axis) => {
                let x = self.in_memory(self.view(args[0]), ty);
                self.dense(Kind::CumSum(Box::new(x), *axis), ty)
            }
            Op::MatMul => self.matmul(args[0], args[1], ty),
            Op::Linalg(kind) => self.linalg(*kind, args, ty),
            Op::Reshape => self.reshaped(id, self.unmerged(args[0])),
            Op::Permute(order) => self.view(args[0]).along(order),
            Op::Broadcast => {
                let mut view = self.view(args[0]);
                let old = view.strides.iter_mut().zip(&graph.ty(args[0]).shape);
                old.filter(|(_, extent)| **extent == 1).for_each(|(stride, _)| *stride = 0);
                view
            }
            Op::Slice(window) => self.view(args[0]).window(window),
            Op::Concat(axis) => self.concat(args, *axis, ty),
            Op::Update(window, combine) => self.update(args[0], args[1], window, *combine),
            Op::Gather(axis) => self.gather(args[0], args[1], *axis, ty, site),
            Op::Scatter(axis, combine) => self.scatter(id, *axis, *combine, site),
            Op::Barrier => self.barrier(args, ty),
            Op::Settle => self.view(args[0]),
            op => unreachable!("unrolling removes {op:?}"),
        }
    }

    fn view(&self, id: Id) -> View {
        match &self.lowered[id.index()] {
            Lowered::Scalar(val) => View::new(*val, Strides::new()),
            Lowered::Tensor(view) => View::clone(view),
        }
    }

    fn range(&self, id: Id) -> Range {
        self.ranges.get(&id).copied().unwrap_or(Range::ANY)
    }

    /// A value from outside that never changes.
    fn given(&mut self, source: Source, elem: Elem) -> Val {
        let shape: &[usize] = if matches!(source, Source::Scalar(_)) { &[] } else { &[1] };
        *self
            .given
            .entry(source)
            .or_insert_with(|| self.flow.push(Kind::Given { source, owned: false }, elem, shape))
    }

    fn constant(&mut self, value: Scalar) -> Val {
        self.given(Source::Scalar(Atom::Const(value)), value.elem())
    }

    fn splat(&mut self, value: Scalar, ty: &Type) -> View {
        View::new(self.constant(value), Strides::from_elem(0, ty.shape.len()))
    }

    /// A value that is a dense array of its own.
    fn dense(&mut self, kind: Kind, ty: &Type) -> View {
        let shape: &[usize] = if ty.shape.is_empty() { &[1] } else { &ty.shape };
        View::new(self.flow.push(kind, ty.elem, shape), dense_strides(&ty.shape))
    }

    fn bind(&mut self, binding: &Binding, ty: &Type) -> View {
        if binding.owned {
            return self.dense(Kind::Given { source: binding.source, owned: true }, ty);
        }
        let source = self.given(binding.source, ty.elem);
        let shift = binding.at.shift.map(|reg| self.given(Source::Scalar(Atom::Reg(reg)), Elem::I64));
        View { source, offset: binding.at.offset, shift, strides: binding.at.strides.clone() }
    }

    fn literal(&mut self, data: &Arc<Literal>, ty: &Type) -> View {
        let pool = &mut self.program.pool;
        let start = *self.program.pooled.entry((data.clone(), ty.elem)).or_insert_with(|| {
            let start = pool.len().next_multiple_of(32);
            pool.resize(start, 0);
            for &bits in &data.bits {
                match ty.elem {
                    Elem::F64 | Elem::I64 => pool.extend(bits.to_ne_bytes()),
                    Elem::F32 => pool.extend((bits as u32).to_ne_bytes()),
                    Elem::Bool => pool.push(bits as u8),
                }
            }
            start
        });
        let buf = self.program.new_buffer(ty.elem, data.bits.len(), Home::Pool(start));
        View::new(self.given(Source::Memory(buf), ty.elem), dense_strides(&ty.shape))
    }

    fn outputs(&mut self, dests: &[Dest]) -> Vec<(Val, Dest)> {
        let graph = self.graph;
        let mut results = Vec::new();
        let mut taken = hashbrown::HashSet::new();
        for (&id, &dest) in graph.outputs().iter().zip(dests) {
            let (view, ty) = (self.view(id), graph.ty(id));
            let given = match self.flow[view.source].kind {
                Kind::Given { source, .. } => Some(source),
                _ => None,
            };
            let whole = self.is_whole(&view, &ty.shape);
            match dest {
                Dest::Register => results.push((self.operand(&view, &[]), dest)),
                Dest::Unused => {}
                _ if ty.count() == 0 => {}
                // It is in place already, but as a result it is safe from an update that wants its memory.
                Dest::Reused(buf) if whole && given == Some(Source::Memory(buf)) => {
                    results.push((view.source, dest))
                }
                _ if whole && given.is_none() && taken.insert(view.source) => {
                    results.push((view.source, dest))
                }
                Dest::Reused(_) => results.push((self.copy(&view, ty, Vec::new()).source, dest)),
                Dest::Fresh(buf) => {
                    let target =
                        View::new(self.given(Source::Memory(buf), ty.elem), dense_strides(&ty.shape));
                    let write = self.write(target.into(), &view, &ty.shape, Mode::Set);
                    self.effects.push(write);
                }
            }
        }
        results
    }
}
