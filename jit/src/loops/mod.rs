//! The loop IR: a [`Program`] of [`Step`]s over scalar registers and buffers.
//!
//! A register is defined once. A buffer is a flat array that [`Place`]s address with strides. The work on
//! tensors is in [`Nest`]s, which are loops of plain arithmetic, and in calls to routines. A [`Band`] runs
//! several of those block by block, so that what passes between them stays in the first-level cache. Threads share out
//! the chunks of a band or of a loop, and the tasks of a fork.

mod effects;
mod print;
mod verify;

use std::ops::Range;
use std::sync::Arc;

use gradlift_runtime::linalg::Plan;
use gradlift_runtime::math::Routine;
use gradlift_runtime::math::recipe::Recipe;
use gradlift_trace::graph::{Binary, Elem, Func, Literal, Reduction, Scalar, Shape, Site, Unary};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::Target;
use crate::unroll::Lane;

pub use effects::{Effect, Use};
pub use verify::verify;

/// A scalar register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub u32);

/// A buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Buf(pub u32);

/// The distance in elements between neighbours along each axis.
pub type Strides = SmallVec<[isize; 4]>;

/// The strides of a dense row-major array.
pub fn dense_strides(shape: &[usize]) -> Strides {
    let mut strides = Strides::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis] as isize);
    }
    strides
}

/// The number of points in a domain, saturating.
pub fn points(extents: &[usize]) -> usize {
    extents.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

/// The least and the greatest offset that strides reach over a shape with no empty axis.
pub fn reach(shape: &[usize], strides: &[isize]) -> (isize, isize) {
    let spans = shape.iter().zip(strides).map(|(&extent, stride)| stride.saturating_mul(extent as isize - 1));
    spans
        .fold((0, 0), |(low, high), span| (low.saturating_add(span.min(0)), high.saturating_add(span.max(0))))
}

/// A whole kernel.
#[derive(Default)]
pub struct Program {
    pub target: Target,
    pub steps: Vec<Step>,
    /// The type of each register.
    pub regs: Vec<Elem>,
    /// For each register, its place among those that could share a vector.
    pub lanes: Vec<Option<Lane>>,
    pub buffers: Vec<Buffer>,
    /// The bytes of constant buffers.
    pub pool: Vec<u8>,
    /// Where in the pool each literal is. Many bodies may read the same.
    pub pooled: HashMap<(Arc<Literal>, Elem), usize>,
}

impl Program {
    pub fn new_reg(&mut self, elem: Elem) -> Reg {
        self.regs.push(elem);
        self.lanes.push(None);
        Reg(self.regs.len() as u32 - 1)
    }

    pub fn new_buffer(&mut self, elem: Elem, len: usize, home: Home) -> Buf {
        self.buffers.push(Buffer { elem, len, home });
        Buf(self.buffers.len() as u32 - 1)
    }

    pub fn buffer(&self, buf: Buf) -> &Buffer {
        &self.buffers[buf.0 as usize]
    }

    pub fn buffer_mut(&mut self, buf: Buf) -> &mut Buffer {
        &mut self.buffers[buf.0 as usize]
    }

    /// The buffer that `buf` lies in, itself included, that has memory of its own.
    pub fn owner(&self, mut buf: Buf) -> Buf {
        while let Home::Within { parent, .. } = self.buffer(buf).home {
            buf = parent;
        }
        buf
    }

    pub fn elem(&self, atom: Atom) -> Elem {
        match atom {
            Atom::Reg(reg) => self.regs[reg.0 as usize],
            Atom::Const(value) => value.elem(),
        }
    }
}

/// A flat array.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub elem: Elem,
    pub len: usize,
    pub home: Home,
}

/// Where a buffer's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    /// The caller's: this number in the list of inputs and then outputs.
    Caller(u32),
    /// In the constant pool, at this byte.
    Pool(usize),
    /// In the scratch memory.
    Scratch,
    /// In the scratch memory of the running thread. It holds only the rows of a band's current block.
    Block,
    /// In the scratch memory of the running thread. It belongs to one step of a loop whose steps threads share out.
    Thread,
    /// In another buffer, as many elements along as the register says.
    Within { parent: Buf, shift: Option<Reg> },
}

/// A scalar operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    Reg(Reg),
    Const(Scalar),
}

/// A number for each point of a domain: `offset + shift + strides . index`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    pub offset: isize,
    pub shift: Option<Reg>,
    pub strides: Strides,
}

/// An element of a buffer for each point of a domain.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub buf: Buf,
    pub at: Affine,
}

impl Place {
    /// A buffer as a dense row-major array.
    pub fn dense(buf: Buf, shape: &[usize]) -> Place {
        Place { buf, at: Affine { strides: dense_strides(shape), ..Affine::default() } }
    }
}

/// A place that may be moved, for each point, by an index read from memory times a stride.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub place: Place,
    pub index: Option<(Place, isize)>,
}

impl From<Place> for Access {
    fn from(place: Place) -> Access {
        Access { place, index: None }
    }
}

/// An elementwise operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Calc {
    Unary(Unary),
    /// Any but the division of integers.
    Binary(Binary),
    /// The sum or the difference of two products of one contraction, which may fuse with the sum around them.
    Terms(Binary),
    Select,
    Cast,
    /// A math function that a nest computes itself.
    Math(Func),
    /// The flooring division of integers, which fails for a zero divisor.
    Divide(Site),
    /// An index made non-negative, which fails outside `-len..len`.
    Index {
        len: usize,
        site: Site,
    },
}

impl Calc {
    pub fn can_fail(self) -> bool {
        matches!(self, Calc::Divide(_) | Calc::Index { .. })
    }

    /// About how many instructions it takes on one vector.
    pub fn instructions(self) -> usize {
        match self {
            Calc::Math(func) => func.recipe(false).map_or(1, Recipe::instructions),
            Calc::Divide(_) => 16,
            Calc::Index { .. } => 6,
            Calc::Unary(_) | Calc::Binary(_) | Calc::Terms(_) | Calc::Select | Calc::Cast => 1,
        }
    }

    /// About how many cycles it takes to give a result of this type.
    pub fn latency(self, elem: Elem) -> usize {
        match self {
            Calc::Unary(Unary::Sqrt) => 20,
            Calc::Binary(Binary::Div) => 14,
            Calc::Binary(Binary::Add | Binary::Sub | Binary::Mul) | Calc::Terms(_) | Calc::Cast
                if elem.is_float() =>
            {
                4
            }
            Calc::Math(_) | Calc::Divide(_) => 2 * self.instructions(),
            _ => self.instructions(),
        }
    }

    /// About how many registers it needs besides that of its result.
    pub fn temporaries(self) -> usize {
        match self {
            Calc::Math(func) => func.recipe(false).map_or(2, |recipe| recipe.most_alive - 1),
            Calc::Divide(_) | Calc::Index { .. } => 2,
            Calc::Unary(_) | Calc::Binary(_) | Calc::Terms(_) | Calc::Select | Calc::Cast => 0,
        }
    }
}

/// One statement.
#[derive(Clone, Debug)]
pub enum Step {
    Let {
        reg: Reg,
        calc: Calc,
        args: SmallVec<[Atom; 2]>,
    },
    Load {
        reg: Reg,
        place: Box<Place>,
    },
    Store {
        place: Box<Place>,
        value: Atom,
    },
    Call(Box<Call>),
    Nest(Box<Nest>),
    Map(Box<Map>),
    Product(Box<Product>),
    Linalg(Box<LinalgCall>),
    Band(Box<Band>),
    Loop(Box<Loop>),
    Branch(Box<Branch>),
    /// Lists of steps that do not depend on each other, and so may run side by side. The first fault among them counts.
    Fork(Vec<Vec<Step>>),
    /// Steps compiled as a function of their own.
    Function(Vec<Step>),
    /// Scalar arithmetic, loads and stores without integers, as a function that does them in any order that is right.
    Straight(Vec<Step>),
}

/// A scalar math routine.
#[derive(Clone, Debug)]
pub struct Call {
    pub routine: Routine,
    pub args: SmallVec<[Atom; 2]>,
    pub results: SmallVec<[Reg; 2]>,
}

/// Loops over a domain that evaluate expressions at each point and store some of them.
#[derive(Clone, Debug, Default)]
pub struct Nest {
    pub extents: Shape,
    /// Operands come before their users.
    pub exprs: Vec<(Expr, Elem)>,
    pub stores: Vec<Store>,
    /// An axis along which a point reads what the point before it stored.
    pub recurrence: Option<usize>,
    /// Whether it only starts or finishes the accumulators of a band.
    pub auxiliary: bool,
}

impl Nest {
    pub fn push(&mut self, expr: Expr, elem: Elem) -> usize {
        self.exprs.push((expr, elem));
        self.exprs.len() - 1
    }

    /// The nest that stores one expression at every point of a place.
    pub fn assign(extents: &[usize], to: Place, expr: Expr, elem: Elem) -> Nest {
        let store = Store { access: to.into(), value: 0, mode: Mode::Set };
        Nest { extents: extents.into(), exprs: vec![(expr, elem)], stores: vec![store], ..Nest::default() }
    }

    /// The nest that sets each element of one of this nest's reductions to the identity.
    pub fn starting(&self, store: &Store) -> Nest {
        let Mode::Reduce { kind, .. } = store.mode else { unreachable!("only a reduction has an identity") };
        let (place, elem) = (&store.access.place, self.exprs[store.value].1);
        let extents = self.extents.iter().zip(&place.at.strides);
        let extents: Shape = extents.map(|(&extent, &stride)| if stride == 0 { 1 } else { extent }).collect();
        Nest::assign(&extents, place.clone(), Expr::Scalar(Atom::Const(identity(kind, elem))), elem)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Access> {
        self.exprs
            .iter()
            .filter_map(|(expr, _)| if let Expr::Load(access) = expr { Some(access) } else { None })
    }

    /// About how many instructions it takes for one vector of points.
    pub fn instructions(&self) -> usize {
        self.exprs.iter().map(|(expr, _)| expr.instructions()).sum::<usize>() + self.stores.len()
    }
}

/// A value at each point of a nest.
#[derive(Clone, Debug)]
pub enum Expr {
    Scalar(Atom),
    Load(Access),
    Iota(Affine),
    Calc(Calc, SmallVec<[usize; 3]>),
}

impl Expr {
    /// About how many instructions it takes on one vector.
    pub fn instructions(&self) -> usize {
        match self {
            Expr::Scalar(_) => 0,
            Expr::Load(_) | Expr::Iota(_) => 1,
            Expr::Calc(calc, _) => calc.instructions(),
        }
    }
}

/// What a nest does with an expression at each point.
#[derive(Clone, Debug)]
pub struct Store {
    pub access: Access,
    pub value: usize,
    pub mode: Mode,
}

/// How a stored value meets the one in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It replaces it.
    Set,
    /// It is added to it, rounded as written.
    Add,
    /// The points that share an element, which differ along the axes of stride 0, are combined in any order.
    /// They are combined with what is in memory too, unless the store is `fresh`.
    Reduce { kind: Reduction, fresh: bool },
}

/// The value that a reduction starts from.
pub fn identity(kind: Reduction, elem: Elem) -> Scalar {
    match (kind, elem) {
        (Reduction::Sum, _) | (Reduction::Max, Elem::Bool) => Scalar::from_bits(elem, 0),
        (Reduction::Max, _) => Scalar::from_f64(elem, f64::NEG_INFINITY),
        (Reduction::Min, _) => Scalar::from_f64(elem, f64::INFINITY),
    }
}

/// The operation that a reduction repeats.
pub fn combiner(kind: Reduction, elem: Elem) -> Binary {
    match (kind, elem) {
        (Reduction::Sum, _) => Binary::Add,
        (Reduction::Max, Elem::Bool) => Binary::Or,
        (Reduction::Min, Elem::Bool) => Binary::And,
        (Reduction::Max, _) => Binary::Max,
        (Reduction::Min, _) => Binary::Min,
    }
}

/// An array math routine over dense places.
#[derive(Clone, Debug)]
pub struct Map {
    pub routine: Routine,
    pub extents: Shape,
    pub args: SmallVec<[Place; 2]>,
    pub results: SmallVec<[Place; 2]>,
}

impl Map {
    /// The nest that computes the same bits itself.
    pub fn inlined(&self) -> Nest {
        let Routine { first, second, single, .. } = self.routine;
        let elem = if single { Elem::F32 } else { Elem::F64 };
        let working = if first.recipe(single).is_some() { elem } else { Elem::F64 };
        let cast = |nest: &mut Nest, value, to| match working == elem {
            true => value,
            false => nest.push(Expr::Calc(Calc::Cast, SmallVec::from_slice(&[value])), to),
        };
        let mut nest = Nest { extents: self.extents.clone(), ..Nest::default() };
        let load = |place: &Place| {
            let value = nest.push(Expr::Load(place.clone().into()), elem);
            cast(&mut nest, value, working)
        };
        let args: SmallVec<_> = self.args.iter().map(load).collect();
        for (func, place) in [first].into_iter().chain(second).zip(&self.results) {
            let value = nest.push(Expr::Calc(Calc::Math(func), args.clone()), working);
            let value = cast(&mut nest, value, elem);
            nest.stores.push(Store { access: place.clone().into(), value, mode: Mode::Set });
        }
        nest
    }
}

/// Matrix products over the domain `[batch.., m, k, n]`.
#[derive(Clone, Debug)]
pub struct Product {
    pub extents: Shape,
    pub a: Place,
    pub b: Place,
    pub c: Place,
    /// Whether the product is added to `c`.
    pub accumulate: bool,
    /// The axis that a band divides into blocks.
    pub band_axis: usize,
}

/// A call of a routine that has a descriptor.
#[derive(Clone, Debug)]
pub struct LinalgCall {
    pub plan: Plan,
    pub args: SmallVec<[Place; 2]>,
    pub result: Place,
    pub workspace: Place,
}

/// Nests, maps and products that share an axis, run one block of that axis at a time. It is the first axis
/// of a nest or a map. They may also be the body of one loop, whose scalars each block then computes anew.
#[derive(Clone, Debug)]
pub struct Band {
    pub extent: usize,
    pub block: usize,
    pub steps: Vec<Step>,
    /// How the blocks are shared among threads, where that is worth it.
    pub chunks: Option<Chunks>,
}

/// Runs of a band's blocks that may go in parallel. They do not depend on the number of threads.
#[derive(Clone, Debug)]
pub struct Chunks {
    pub count: usize,
    /// The rows of each, a multiple of the block.
    pub rows: usize,
    /// The number of the running chunk.
    pub number: Reg,
    /// What each chunk does before its first block.
    pub setup: Vec<Step>,
}

/// A counted loop, which a guard may end early.
#[derive(Clone, Debug)]
pub struct Loop {
    pub trips: Atom,
    /// A bound on the trips.
    pub capacity: usize,
    /// Whether carry 0 must hold for a step to run, and where to blame if it still holds at the end.
    pub guard: Option<Site>,
    /// The number of the step, inside the body.
    pub step: Reg,
    /// The number of steps taken, after the loop.
    pub taken: Reg,
    pub carries: Vec<Carry>,
    /// If no step depends on another, the numbers of the buffers that were made for the body.
    pub own_buffers: Option<Range<u32>>,
    /// If threads share out the steps, how many each of their tasks takes.
    pub chunk: Option<usize>,
    pub body: Vec<Step>,
}

/// A scalar that passes from each step of a loop to the next.
#[derive(Clone, Debug)]
pub struct Carry {
    pub initial: Atom,
    pub inside: Reg,
    pub next: Atom,
    pub after: Reg,
}

/// One of two lists of steps.
#[derive(Clone, Debug)]
pub struct Branch {
    pub condition: Atom,
    /// For the condition holding and not: the steps, and the values that they give `results`.
    pub sides: [(Vec<Step>, Vec<Atom>); 2],
    pub results: Vec<Reg>,
}
