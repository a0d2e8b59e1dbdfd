//! Finds the elements of the argument that each element of the result has a slope in.
//!
//! It runs the graph of the forward derivative on a [`Fact`] for each element in place of a number. An element of
//! the tangent stands for itself, constants are worked out, and the arguments are unknown. `movement` and
//! `contraction` have the ops, and `control` the branches and loops.

mod contraction;
mod control;
mod fact;
mod facts;
mod movement;
mod sets;

use std::rc::Rc;

use gradlift_runtime::headroom;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::lists::{ENTRY_BYTES, Lists};
use crate::graph::{Graph, Id, Node, Op, Range, Type, deeper};
use fact::Fact;
use facts::{FEW, Facts, Identity};
use sets::{Set, Sets};

/// For each element of the outputs, the elements of the first `tangents` inputs that it is linear in. Both are
/// numbered through all their tensors.
pub(super) fn dependences(linear: &Graph, tangents: usize) -> Lists {
    let width: usize = linear.inputs()[..tangents].iter().map(Type::count).sum();
    let height: usize = linear.output_types().map(Type::count).sum();
    headroom::ensure((width + height).saturating_mul(ENTRY_BYTES));
    let mut own = (0..).map(|member| Fact::Linear(Set::of(member)));
    let input = |(k, ty): (usize, &Type)| match k < tangents {
        true => Facts::collect(ty.count(), own.by_ref()),
        false => Facts::uniform(ty.count(), Fact::Unknown),
    };
    let inputs = linear.inputs().iter().enumerate().map(input).collect();
    let (plans, memory) = Default::default();
    let mut analysis = Analysis { sets: Sets::new(width), plans, memory, versions: 0, loops: 0 };
    let outputs = analysis.run(linear, inputs);

    let rows = || outputs.iter().flat_map(Facts::iter);
    let least = rows().map(|fact| if let Fact::Linear(set) = fact { set.least() } else { 0 });
    headroom::ensure(least.fold(0, usize::saturating_add).saturating_mul(ENTRY_BYTES));
    let mut lists = Lists::new(width);
    for fact in rows() {
        lists.push(match fact {
            Fact::Linear(set) => analysis.sets.members(std::slice::from_ref(set)),
            _ => &[],
        });
    }
    lists
}

struct Analysis {
    sets: Sets,
    /// By the address of their graph.
    plans: HashMap<*const Graph, Rc<Plan>>,
    /// The last operands and result of each large node in a loop, so that what is invariant is done once.
    memory: HashMap<*const Node, (Vec<Identity>, Facts)>,
    /// See [`Facts::identity`].
    versions: u64,
    /// How many loops are running.
    loops: usize,
}

/// What is the same each time that a graph runs.
struct Plan {
    /// For each node that is no output, the last to read it.
    last_users: Vec<Option<Id>>,
    ranges: Vec<Range>,
}

impl Plan {
    fn new(graph: &Graph) -> Plan {
        let (mut last_users, mut ranges) = (vec![None; graph.len()], Vec::with_capacity(graph.len()));
        for id in graph.ids() {
            graph.node(id).args.iter().for_each(|arg| last_users[arg.index()] = Some(id));
            ranges.push(Range::of(graph, id, |arg| ranges[arg.index()]));
        }
        graph.outputs().iter().for_each(|id| last_users[id.index()] = None);
        Plan { last_users, ranges }
    }
}

type Operands = SmallVec<[Facts; 3]>;

/// A node that has no body.
#[derive(Clone, Copy)]
struct Operation<'a> {
    graph: &'a Graph,
    node: &'a Node,
    ty: &'a Type,
    range: Range,
}

impl<'a> Operation<'a> {
    /// The type of operand `k`.
    fn operand(self, k: usize) -> &'a Type {
        self.graph.ty(self.node.args[k])
    }
}

impl Analysis {
    /// A value is let go at its last use, so that an update finds its base unshared and works in place.
    fn run(&mut self, graph: &Graph, inputs: Vec<Facts>) -> Vec<Facts> {
        const HELD: &str = "a value is held until its last use";
        let plan = self.plans.entry(graph).or_insert_with(|| Rc::new(Plan::new(graph))).clone();
        let mut inputs: Vec<_> = inputs.into_iter().map(Some).collect();
        let mut values: Vec<Option<Facts>> = vec![None; graph.len()];
        let mut results: HashMap<Id, Vec<Option<Facts>>> = HashMap::new();
        for id in graph.ids() {
            let node = graph.node(id);
            values[id.index()] = match node.op {
                Op::Input(number) => inputs[number as usize].take(),
                Op::Get(k) => results.get_mut(&node.args[0]).expect(HELD)[k as usize].take(),
                _ => {
                    let args: Operands =
                        node.args.iter().map(|arg| values[arg.index()].clone().expect(HELD)).collect();
                    for arg in node.args.iter().filter(|arg| plan.last_users[arg.index()] == Some(id)) {
                        values[arg.index()] = None;
                    }
                    if node.op.has_body() {
                        let all = deeper(|| self.control(&node.op, args.into_vec()));
                        results.insert(id, all.into_iter().map(Some).collect());
                        continue;
                    }
                    let range = plan.ranges[id.index()];
                    Some(self.recalled(Operation { graph, node, ty: graph.ty(id), range }, args))
                }
            };
        }
        graph.outputs().iter().map(|id| values[id.index()].clone().expect(HELD)).collect()
    }

    fn recalled(&mut self, operation: Operation<'_>, args: Operands) -> Facts {
        let is_worth_keeping = match operation.node.op {
            _ if self.loops == 0 => false,
            // A result that is kept could not be changed in place.
            Op::Update(..) | Op::Scatter(..) | Op::Reshape | Op::Settle | Op::Barrier => false,
            Op::Literal(_) | Op::Iota => true,
            Op::Reduce(..) | Op::MatMul => args.iter().any(|arg| arg.len() > FEW),
            _ => operation.ty.count() > FEW,
        };
        let identities =
            || args.iter().map(|arg| arg.identity(&mut self.versions)).collect::<Option<Vec<_>>>();
        let Some(identities) = is_worth_keeping.then(identities).flatten() else {
            return self.evaluate(operation, args);
        };
        let key = std::ptr::from_ref(operation.node);
        if let Some((_, result)) = self.memory.get(&key).filter(|(before, _)| *before == identities) {
            return result.clone();
        }
        let result = self.evaluate(operation, args);
        self.memory.insert(key, (identities, result.clone()));
        result
    }

    fn evaluate(&mut self, operation: Operation<'_>, mut args: Operands) -> Facts {
        let (Type { elem, shape }, len, sets) = (operation.ty, operation.ty.count(), &mut self.sets);
        let number = |value: usize| Fact::Known(crate::graph::Scalar::I64(value as i64).cast(*elem).bits());
        match &operation.node.op {
            _ if len == 0 => Facts::uniform(0, Fact::Unknown),
            Op::Const(value) => Facts::uniform(len, Fact::Known(value.bits())),
            Op::Zero => Facts::uniform(len, Fact::Known(0)),
            Op::Literal(literal) => Facts::collect(len, literal.bits.iter().map(|&bits| Fact::Known(bits))),
            Op::Basis => Facts::collect(len, (0..).map(|k| number((k / shape[0] == k % shape[0]).into()))),
            Op::Iota => Facts::collect(len, (0..).map(number)),
            Op::Unary(_) | Op::Binary(_) | Op::Math(_) | Op::Select | Op::Cast | Op::Index { .. } => {
                elementwise(sets, operation, &args)
            }
            Op::Reduce(reduction, axes) => contraction::reduce(sets, operation, *reduction, *axes, &args[0]),
            Op::CumSum(axis) => contraction::cumsum(sets, operation, *axis, &args[0]),
            Op::MatMul => contraction::matmul(sets, operation, [&args[0], &args[1]]),
            Op::Linalg(kind) => contraction::routine(sets, operation, *kind, &args),
            Op::Reshape | Op::StopGradient | Op::Settle | Op::Barrier => args.swap_remove(0),
            Op::Permute(order) => movement::permute(operation, order, &args[0]),
            Op::Broadcast => movement::broadcast(operation, &args[0]),
            Op::Slice(window) => movement::slice(operation, window, &args[0]),
            Op::Concat(axis) => movement::concat(operation, *axis, &args),
            Op::Gather(axis) => movement::gather(sets, operation, *axis, &args[0], &args[1]),
            Op::Update(window, combine) => {
                let base = args.remove(0);
                movement::update(sets, operation, window, *combine, base, &args[0])
            }
            Op::Scatter(axis, combine) => {
                let base = args.remove(0);
                movement::scatter(sets, operation, *axis, *combine, base, [&args[0], &args[1]])
            }
            Op::Input(_) | Op::Get(_) | Op::Cond(_) | Op::Loop(_) | Op::Call(_) => {
                unreachable!("`run` handles these")
            }
        }
    }
}

fn elementwise(sets: &mut Sets, operation: Operation<'_>, args: &[Facts]) -> Facts {
    let (op, len, last) = (&operation.node.op, operation.ty.count(), args.len() - 1);
    let (elems, bounded) = ([operation.operand(last).elem, operation.ty.elem], Fact::within(operation.range));
    let mut element = |k: usize| {
        let operands = [args[0].at(k), args[last.min(1)].at(k), args[last].at(k)];
        match sets.apply(op, elems, &operands[..=last]) {
            Fact::Unknown => bounded.clone(),
            fact => fact,
        }
    };
    match args.iter().all(|arg| arg.only().is_some()) {
        true => Facts::uniform(len, element(0)),
        false => Facts::collect(len, (0..).map(element)),
    }
}
