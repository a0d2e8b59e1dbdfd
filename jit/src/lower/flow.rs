//! The data flow of one region (a kernel, a loop body or a side of a branch), before it is scheduled.
//!
//! Movement ops are gone: they are the strides of [`View`]s. Every value has a domain, and is either a scalar
//! (the empty domain), an elementwise expression that a nest may keep in a register, or memory.

use std::sync::Arc;

use gradlift_runtime::linalg::Plan;
use gradlift_trace::graph::{Cond, Elem, Func, Loop, Range, Shape, Site};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::loops::{Atom, Buf, Calc, Mode, Strides, points};
use crate::unroll::Lane;

/// A value of a flow. Operands have smaller numbers than their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Val(pub u32);

impl Val {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An interned shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Domain(pub u32);

/// The domain of scalars.
pub const SCALAR: Domain = Domain(0);

/// Element `offset + shift + strides . index` of `source`, taken in row-major order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub source: Val,
    pub offset: isize,
    pub shift: Option<Val>,
    pub strides: Strides,
}

impl View {
    pub fn new(source: Val, strides: Strides) -> View {
        View { source, offset: 0, shift: None, strides }
    }

    /// The view with only these axes, in this order. The others must not move it.
    pub fn along(&self, axes: &[usize]) -> View {
        View { strides: axes.iter().map(|&axis| self.strides[axis]).collect(), ..*self }
    }
}

/// A view that an index read from memory may move, by a stride for each unit.
#[derive(Clone, Debug)]
pub struct Indexed {
    pub view: View,
    pub index: Option<(View, isize)>,
}

impl From<View> for Indexed {
    fn from(view: View) -> Indexed {
        Indexed { view, index: None }
    }
}

/// Something that exists before a region starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Scalar(Atom),
    Memory(Buf),
    /// The endless array whose element `i` is `i`.
    Iota,
}

/// What a value is.
#[derive(Clone, Debug)]
pub enum Kind {
    /// From outside the region. Only `owned` memory may be changed.
    Given {
        source: Source,
        owned: bool,
    },
    Load(Box<Indexed>),
    /// Operands are scalars or have this value's domain.
    Calc(Calc, SmallVec<[Val; 4]>),
    /// A math routine on scalars.
    Call(Func, SmallVec<[Val; 4]>),
    /// A math routine on dense memory.
    Map(Func, Vec<View>),
    /// Memory with no contents yet, not available before these values are.
    Alloc(Vec<Val>),
    /// The contents of a value, in memory that may be changed: its own, if nothing reads it later.
    Claim(Val),
    /// A statement that stores a value into an `Alloc`, a `Claim` or given memory.
    Write {
        target: Box<Indexed>,
        value: Val,
        mode: Mode,
    },
    /// The memory of the first value, after the writes that follow it in the list.
    Join(Vec<Val>),
    /// The first value, which never changes, not available before the others in the list are.
    After(Vec<Val>),
    Product(Box<Multiplication>),
    /// A routine that has a descriptor, and where each operand starts.
    Linalg(Box<Plan>, Vec<View>),
    CumSum(Box<View>, usize),
    Control(Box<Control>),
    /// A result of a `Control`, by number.
    Result(Val, usize),
}

/// Matrix products, whose value has the shape `[batch.., m, n]`.
#[derive(Clone, Debug)]
pub struct Multiplication {
    /// Views over `[batch.., m, k, n]`.
    pub factors: [View; 2],
    /// The `k`.
    pub terms: usize,
    /// The strides of the value, which is dense with its axes in some order.
    pub strides: Strides,
}

/// A loop or a branch, whose bodies are lowered once their operands have places.
#[derive(Clone, Debug)]
pub struct Control {
    pub form: Form,
    pub site: Site,
    /// The trip count or the condition, and then what the bodies take.
    pub operands: Vec<(View, Range)>,
    /// For each result, the operand whose memory it takes over. That operand is a `Claim`.
    pub reuses: Vec<Option<usize>>,
}

#[derive(Clone, Debug)]
pub enum Form {
    Loop(Arc<Loop>),
    Cond(Arc<Cond>),
}

/// What a value is, and its type.
#[derive(Clone, Debug)]
pub struct Definition {
    pub kind: Kind,
    pub elem: Elem,
    pub domain: Domain,
}

/// The values of a region.
pub struct Flow {
    values: Vec<Definition>,
    shapes: Vec<Shape>,
    domains: HashMap<Shape, Domain>,
    /// The scalars that could share a vector.
    pub lanes: HashMap<Val, Lane>,
}

impl Default for Flow {
    fn default() -> Flow {
        Flow {
            values: Vec::new(),
            shapes: vec![Shape::new()],
            domains: HashMap::new(),
            lanes: HashMap::new(),
        }
    }
}

impl std::ops::Index<Val> for Flow {
    type Output = Definition;

    fn index(&self, val: Val) -> &Definition {
        &self.values[val.index()]
    }
}

impl Flow {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn vals(&self) -> impl DoubleEndedIterator<Item = Val> + use<> {
        (0..self.values.len() as u32).map(Val)
    }

    pub fn push(&mut self, kind: Kind, elem: Elem, shape: &[usize]) -> Val {
        let domain = match shape {
            [] => SCALAR,
            _ => *self.domains.entry(shape.into()).or_insert_with(|| {
                self.shapes.push(shape.into());
                Domain(self.shapes.len() as u32 - 1)
            }),
        };
        self.values.push(Definition { kind, elem, domain });
        Val(self.values.len() as u32 - 1)
    }

    pub fn shape(&self, val: Val) -> &[usize] {
        &self.shapes[self[val].domain.0 as usize]
    }

    /// The number of points in a value's domain.
    pub fn count(&self, val: Val) -> usize {
        points(self.shape(val))
    }

    /// Whether the value lives in a register. Memory always has a rank of at least 1.
    pub fn is_scalar(&self, val: Val) -> bool {
        self[val].domain == SCALAR
    }

    /// The value that `val` stands for once the order of work no longer matters.
    pub fn unordered(&self, mut val: Val) -> Val {
        while let Kind::After(vals) = &self[val].kind {
            val = vals[0];
        }
        val
    }

    pub fn is_iota(&self, val: Val) -> bool {
        matches!(self[self.unordered(val)].kind, Kind::Given { source: Source::Iota, .. })
    }

    /// Whether a nest evaluates the value.
    pub fn is_nested(&self, val: Val) -> bool {
        !self.is_scalar(val) && matches!(self[val].kind, Kind::Load(_) | Kind::Calc(..) | Kind::Write { .. })
    }

    /// Visits each operand of `val`, and says whether the two may share a nest: whether each point of `val`
    /// needs only the same point of the operand.
    pub fn operands(&self, val: Val, mut visit: impl FnMut(Val, bool)) {
        let pointwise = |arg: Val| !self.is_scalar(arg);
        let mut views = |views: &mut dyn Iterator<Item = &View>| {
            views
                .flat_map(|view| [Some(view.source), view.shift])
                .flatten()
                .for_each(|arg| visit(arg, false));
        };
        match &self[val].kind {
            Kind::Given { .. } => {}
            Kind::Load(from) => views(&mut from.views()),
            Kind::Calc(_, args) | Kind::Call(_, args) => {
                args.iter().for_each(|&arg| visit(arg, pointwise(arg)))
            }
            Kind::Map(_, args) => views(&mut args.iter()),
            Kind::Alloc(args) | Kind::Join(args) | Kind::After(args) => {
                args.iter().for_each(|&arg| visit(arg, false))
            }
            Kind::Claim(arg) | Kind::Result(arg, _) => visit(*arg, false),
            Kind::Write { target, value, .. } => {
                views(&mut target.views());
                visit(*value, pointwise(*value));
            }
            Kind::Product(product) => views(&mut product.factors.iter()),
            Kind::Linalg(_, args) => views(&mut args.iter()),
            Kind::CumSum(view, _) => views(&mut std::iter::once(&**view)),
            Kind::Control(control) => views(&mut control.operands.iter().map(|(view, _)| view)),
        }
    }
}

impl Indexed {
    fn views(&self) -> impl Iterator<Item = &View> {
        std::iter::once(&self.view).chain(self.index.as_ref().map(|(view, _)| view))
    }
}
