//! Which nodes of a graph can be computed ahead, and what each costs if it is not.

use gradlift_runtime::headroom;

use super::cost::{self, SMALL};
use crate::graph::{Elem, Graph, Id, Linalg, Op, Range, Scalar, deeper};

/// What the stored values may take beyond twice the data.
const SPARE_BYTES: usize = 16 << 20;
/// The most work of a node that is computed ahead although no call may come to it.
const MOST_SPECULATED: f64 = (1 << 24) as f64;
/// What a stored value must save for each element: more than one cheap operation, which is not worth the memory.
const MARGIN: f64 = 1.5;
/// The same for a small value, for which the buffer's address counts too.
const SMALL_MARGIN: f64 = 3.0;

/// How often a value changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// It is the same in every call.
    Fixed,
    /// It follows from fixed values and the step of the loop whose body it is in.
    Stepwise,
    /// It must be computed in each call.
    Varying,
}

#[derive(Clone, Copy)]
pub(super) struct Fact {
    pub kind: Kind,
    /// The elements of the largest array of data that it comes from.
    pub data: usize,
    /// Whether it comes from small constants alone, which a back end folds.
    pub folds: bool,
    pub range: Range,
    /// What a call saves if it is not computed: its own work, and its share of that of its operands.
    pub saving: f64,
}

const VARYING: Fact = Fact { kind: Kind::Varying, data: 0, folds: false, range: Range::ANY, saving: 0.0 };

/// Where a graph runs.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    /// Whether work that can fail may move: every call comes to it, and no `print` could have come first.
    is_sure: bool,
    /// The steps of the loop whose body it is, if that takes them all.
    pub steps: usize,
    /// The most bytes that are stored for the whole function.
    pub budget: usize,
}

pub(super) struct Facts {
    nodes: Vec<Fact>,
    /// How often each node is read, by nodes or as an output.
    pub readers: Vec<u32>,
    pub setting: Setting,
}

impl std::ops::Index<Id> for Facts {
    type Output = Fact;

    fn index(&self, id: Id) -> &Fact {
        &self.nodes[id.index()]
    }
}

fn prints(op: &Op) -> bool {
    matches!(op, Op::Linalg(Linalg::Print(_)))
        || op.bodies().any(|body| deeper(|| body.ids().any(|id| prints(&body.node(id).op))))
}

/// Whether the node is a loop that takes as many steps as its capacity.
fn is_full(graph: &Graph, id: Id) -> bool {
    let node = graph.node(id);
    matches!(&node.op, Op::Loop(looped) if !looped.guarded
        && graph.node(node.args[0]).op == Op::Const(Scalar::I64(looped.capacity as i64)))
}

/// Whether every element of a node's results is written, as the spare rows of a stack are not.
fn is_written(graph: &Graph, id: Id) -> bool {
    match &graph.node(id).op {
        Op::Loop(looped) if looped.body.outputs().len() > looped.carries && !is_full(graph, id) => false,
        op => op.bodies().all(|body| deeper(|| body.ids().all(|id| is_written(body, id)))),
    }
}

impl Facts {
    /// Those of a whole function, whose inputs are so many `arguments` and then parameters.
    pub fn of_function(graph: &Graph, arguments: usize) -> Facts {
        let parameter = |count| Fact { kind: Kind::Fixed, data: count, ..VARYING };
        let mut inputs: Vec<Fact> = graph.inputs().iter().map(|ty| parameter(ty.count())).collect();
        inputs[..arguments].fill(VARYING);

        // A call has each factorisation whole in its scratch memory anyway, so the largest counts as data.
        let (mut data, mut factors) = (0_usize, 0);
        for id in graph.ids() {
            match graph.node(id).op {
                Op::Input(number) if (number as usize) < arguments => {}
                Op::Input(_) | Op::Literal(_) => data = data.saturating_add(cost::bytes(graph.ty(id))),
                Op::Linalg(Linalg::Lu | Linalg::Cholesky) => factors = cost::bytes(graph.ty(id)).max(factors),
                _ => {}
            }
        }
        let budget = data.saturating_add(factors).saturating_mul(2).saturating_add(SPARE_BYTES);
        let is_sure = !graph.ids().any(|id| prints(&graph.node(id).op));
        Facts::new(graph, &inputs, Setting { is_sure, steps: 1, budget })
    }

    /// Those of a `body` of the node `id`.
    pub fn of_body(&self, graph: &Graph, id: Id, body: &Graph) -> Facts {
        let node = graph.node(id);
        let operand = |&arg: &Id| if self[arg].kind == Kind::Fixed { self[arg] } else { VARYING };
        let mut inputs: Vec<Fact> = node.args.iter().map(operand).collect();
        let mut setting = Setting { is_sure: false, steps: 1, ..self.setting };
        let Op::Loop(looped) = &node.op else { return Facts::new(body, &inputs[1..], setting) };
        inputs[..=looped.carries].fill(VARYING);
        if is_full(graph, id) && looped.capacity > 0 {
            inputs[0] = Fact { kind: Kind::Stepwise, range: Range::below(looped.capacity), ..VARYING };
            setting = Setting { steps: looped.capacity, ..self.setting };
        }
        Facts::new(body, &inputs, setting)
    }

    fn new(graph: &Graph, inputs: &[Fact], setting: Setting) -> Facts {
        headroom::ensure(graph.len().saturating_mul(2 * size_of::<Fact>()));
        let mut facts =
            Facts { nodes: Vec::with_capacity(graph.len()), readers: vec![0; graph.len()], setting };
        for id in graph.ids() {
            let node = graph.node(id);
            node.args.iter().for_each(|arg| facts.readers[arg.index()] += 1);
            facts.nodes.push(match node.op {
                Op::Input(number) => inputs[number as usize],
                _ => facts.derived(graph, id),
            });
        }
        graph.outputs().iter().for_each(|id| facts.readers[id.index()] += 1);
        facts.price(graph);
        facts
    }

    fn derived(&self, graph: &Graph, id: Id) -> Fact {
        let (node, ty) = (graph.node(id), graph.ty(id));
        let operands = || node.args.iter().map(|&arg| &self[arg]);
        let kind = operands().map(|fact| fact.kind).max().unwrap_or(Kind::Fixed);
        if kind == Kind::Varying || !self.can_move(graph, id, kind) {
            return VARYING;
        }
        let data = match node.op {
            Op::Literal(_) => ty.count(),
            Op::Concat(_) => operands().map(|fact| fact.data).fold(0, usize::saturating_add),
            _ => operands().map(|fact| fact.data).max().unwrap_or(0),
        };
        let folds = ty.count() <= SMALL && !node.op.has_body() && operands().all(|fact| fact.folds);
        let range =
            if ty.elem == Elem::I64 { Range::of(graph, id, |arg| self[arg].range) } else { Range::ANY };
        Fact { kind, data, folds, range, saving: 0.0 }
    }

    /// Whether a node may be computed ahead, given that its operands are of this kind.
    fn can_move(&self, graph: &Graph, id: Id, kind: Kind) -> bool {
        let (node, Setting { is_sure, budget, .. }) = (graph.node(id), self.setting);
        let rows = self.rows(kind);
        match &node.op {
            // A back end drops the zeros of a Jacobian's seeds, which it could not see in memory.
            Op::Basis => false,
            op if prints(op) => false,
            op if op.has_body() => {
                let results =
                    (0..op.results()).map(|k| cost::bytes(&op.result(k))).fold(0, usize::saturating_add);
                is_sure && kind == Kind::Fixed && is_written(graph, id) && results <= budget
            }
            _ if kind == Kind::Stepwise && cost::bytes(graph.ty(id)).saturating_mul(rows) > budget => false,
            _ if is_sure => true,
            // An index may be valid only where the branch is taken.
            Op::Gather(axis) | Op::Scatter(axis, _)
                if !self[node.args[1]].range.indexes(graph.ty(node.args[0]).shape[*axis]) =>
            {
                false
            }
            _ => !graph.fails_here(id) && cost::work(graph, id) * rows as f64 <= MOST_SPECULATED,
        }
    }

    /// Works out the savings. An operand that a call needs anyway adds nothing, and the others' is shared among
    /// their readers.
    fn price(&mut self, graph: &Graph) {
        let mut is_live = vec![false; graph.len()];
        graph.outputs().iter().for_each(|id| is_live[id.index()] = true);
        for id in graph.ids().rev() {
            if self[id].kind == Kind::Varying || (is_live[id.index()] && cost::is_view(graph, id)) {
                graph.node(id).args.iter().for_each(|arg| is_live[arg.index()] = true);
            }
        }
        for id in graph.ids() {
            if self[id].kind == Kind::Varying {
                continue;
            }
            let (node, ty) = (graph.node(id), graph.ty(id));
            let share = |&arg: &Id| {
                // A value that is smaller, or outside the loop, can be stored by itself.
                let is_apart = !node.op.has_body()
                    && !matches!(node.op, Op::Get(_))
                    && (graph.ty(arg).count() < ty.count() || self[arg].kind < self[id].kind);
                let most = if is_apart { self.load(graph, arg) } else { f64::INFINITY };
                self[arg].saving.min(most) / f64::from(self.readers[arg.index()])
            };
            let shares = || node.args.iter().filter(|arg| !is_live[arg.index()]).map(share).sum::<f64>();
            self.nodes[id.index()].saving = match node.op {
                Op::Input(_) if self[id].kind == Kind::Stepwise => 0.0,
                Op::Input(_) | Op::Literal(_) => self.load(graph, id),
                Op::Slice(_) | Op::Gather(_) if cost::is_view(graph, id) => {
                    shares().min(self.load(graph, id))
                }
                _ => cost::work(graph, id) + shares(),
            };
        }
    }

    /// How many values of a node of this kind are stored.
    pub fn rows(&self, kind: Kind) -> usize {
        if kind == Kind::Stepwise { self.setting.steps } else { 1 }
    }

    /// What reading a node costs if it is stored.
    pub fn load(&self, graph: &Graph, id: Id) -> f64 {
        cost::load(graph.ty(id), self.rows(self[id].kind))
    }

    /// Whether a call gains by loading a node. One that is `in_memory` would be written and read back otherwise.
    pub fn is_worth_storing(&self, graph: &Graph, id: Id, in_memory: bool) -> bool {
        let (fact, ty) = (&self[id], graph.ty(id));
        let in_memory = in_memory && ty.count() > SMALL && fact.data > 0;
        let margin = if ty.count() > SMALL { MARGIN } else { SMALL_MARGIN };
        let margin = if in_memory { 0.0 } else { margin * cost::elements(ty) };
        !fact.folds && ((in_memory && ty.count() <= fact.data) || fact.saving > self.load(graph, id) + margin)
    }
}
