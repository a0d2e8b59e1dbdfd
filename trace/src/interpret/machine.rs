//! Runs a graph node by node, and the bodies of its branches and loops.

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use gradlift_runtime::{Fault, FaultKind};
use hashbrown::HashMap;

use super::storage::{Data, complete, owned, reserve};
use super::{Adjust, Cell, Place, compute, movement};
use crate::graph::{Elem, Graph, Id, Linalg, Loop, Op, Scalar, Site};

/// When a node's value is read for the last time.
#[derive(Clone, Copy, PartialEq)]
enum LastUse {
    Never,
    By(Id),
    Returned,
}

fn last_uses(graph: &Graph) -> Rc<[LastUse]> {
    let mut uses = vec![LastUse::Never; graph.len()];
    graph.outputs().iter().for_each(|id| uses[id.index()] = LastUse::Returned);
    for id in graph.ids().rev() {
        for arg in &graph.node(id).args {
            if uses[id.index()] != LastUse::Never && uses[arg.index()] == LastUse::Never {
                uses[arg.index()] = LastUse::By(id);
            }
        }
    }
    uses.into()
}

fn at(site: Site) -> impl Fn(FaultKind) -> Fault {
    move |kind| Fault { kind, site: site.0 }
}

pub(super) struct Machine<'a> {
    cancel: &'a AtomicBool,
    /// The last uses in each graph that has run, by its address.
    uses: HashMap<*const Graph, Rc<[LastUse]>>,
    steps: Vec<usize>,
    time: u64,
    pub adjust: Option<&'a dyn Adjust>,
}

impl<'a> Machine<'a> {
    pub fn new(cancel: &'a AtomicBool) -> Self {
        Machine { cancel, uses: HashMap::new(), steps: Vec::new(), time: 1, adjust: None }
    }

    /// Every element of every output.
    pub fn run_to_end<C: Cell>(mut self, graph: &Graph, inputs: Vec<Vec<C>>) -> Result<Vec<Vec<C>>, Fault> {
        let outputs = self.run(graph, inputs.into_iter().map(Rc::new).collect())?;
        let whole =
            |(data, &id): (Data<C>, &Id)| owned(data, graph.ty(id).count()).map_err(at(graph.node(id).site));
        outputs.into_iter().zip(graph.outputs()).map(whole).collect()
    }

    /// A value is let go at its last use, so that an update finds its base unshared and works in place.
    fn run<C: Cell>(&mut self, graph: &Graph, inputs: Vec<Data<C>>) -> Result<Vec<Data<C>>, Fault> {
        const HELD: &str = "a value is held until its last use";
        let uses = self.uses.entry(graph).or_insert_with(|| last_uses(graph)).clone();
        let mut inputs: Vec<_> = inputs.into_iter().map(Some).collect();
        let mut values: Vec<Option<Data<C>>> = vec![None; graph.len()];
        let mut results: HashMap<Id, Vec<Option<Data<C>>>> = HashMap::new();
        for id in graph.ids().filter(|id| uses[id.index()] != LastUse::Never) {
            let node = graph.node(id);
            self.poll(node.site)?;
            values[id.index()] = match node.op {
                Op::Input(number) => inputs[number as usize].take(),
                Op::Get(k) => results.get_mut(&node.args[0]).expect(HELD)[k as usize].take(),
                _ => {
                    let args = node.args.iter().map(|arg| values[arg.index()].clone().expect(HELD)).collect();
                    for arg in node.args.iter().filter(|arg| uses[arg.index()] == LastUse::By(id)) {
                        values[arg.index()] = None;
                    }
                    if node.op.has_body() {
                        results.insert(
                            id,
                            self.control(&node.op, args, node.site)?.into_iter().map(Some).collect(),
                        );
                        continue;
                    }
                    self.time += 1;
                    let place = Place { graph, id, steps: &self.steps, time: self.time, adjust: self.adjust };
                    Some(evaluate(&place, args).map_err(at(node.site))?)
                }
            };
        }
        Ok(graph.outputs().iter().map(|id| values[id.index()].clone().expect(HELD)).collect())
    }

    fn poll(&self, site: Site) -> Result<(), Fault> {
        if self.cancel.load(Ordering::Relaxed) { Err(at(site)(FaultKind::Cancelled)) } else { Ok(()) }
    }

    fn control<C: Cell>(
        &mut self,
        op: &Op,
        mut args: Vec<Data<C>>,
        site: Site,
    ) -> Result<Vec<Data<C>>, Fault> {
        match op {
            Op::Cond(cond) => {
                let holds = first(&args.remove(0)) != 0;
                self.run(if holds { &cond.then } else { &cond.otherwise }, args)
            }
            Op::Loop(looped) => self.repeat(looped, args, site),
            Op::Call(call) => self.run(&call.body, args),
            _ => unreachable!("{op:?} has no body"),
        }
    }

    fn repeat<C: Cell>(
        &mut self,
        looped: &Loop,
        mut args: Vec<Data<C>>,
        site: Site,
    ) -> Result<Vec<Data<C>>, Fault> {
        let body = &looped.body;
        let invariants = args.split_off(1 + looped.carries);
        let trips = first(&args.remove(0)) as usize;
        let (mut carries, rows) = (args, &body.outputs()[looped.carries..]);
        let mut stacks: Vec<Vec<C>> = vec![Vec::new(); rows.len()];
        let count = |step: usize| {
            let place = Place { graph: body, id: Id::new(0), steps: &[], time: 0, adjust: None };
            Rc::new(vec![C::made(Scalar::I64(step as i64), &place, 0, std::iter::empty)])
        };
        let mut step = 0;
        while !looped.guarded || first(&carries[0]) != 0 {
            if step == trips && looped.guarded {
                return Err(at(site)(FaultKind::TooManySteps { max_steps: trips }));
            } else if step == trips {
                break;
            }
            self.poll(site)?;
            self.steps.push(step);
            let inputs =
                std::iter::once(count(step)).chain(carries).chain(invariants.iter().cloned()).collect();
            carries = self.run(body, inputs)?;
            self.steps.pop();
            for ((stack, row), &id) in stacks.iter_mut().zip(carries.split_off(looped.carries)).zip(rows) {
                let row = complete(row, body.ty(id).count()).map_err(at(site))?;
                reserve(stack, row.len()).map_err(at(site))?;
                stack.extend_from_slice(&row);
            }
            step += 1;
        }
        Ok(carries.into_iter().chain(stacks.into_iter().map(Rc::new)).chain([count(step)]).collect())
    }
}

/// The bits of a tensor of one element.
fn first<C: Cell>(data: &Data<C>) -> u64 {
    data.first().map_or(0, C::bits)
}

/// The value of a node that has no body.
fn evaluate<C: Cell>(place: &Place<'_>, args: Vec<Data<C>>) -> Result<Data<C>, FaultKind> {
    let (node, ty) = (place.graph.node(place.id), place.graph.ty(place.id));
    if ty.count() == 0 {
        return Ok(Rc::default());
    }
    let mut whole = Vec::with_capacity(args.len());
    for (k, (data, &arg)) in args.into_iter().zip(&node.args).enumerate() {
        match (&node.op, k) {
            (Op::Reshape | Op::StopGradient | Op::Settle | Op::Barrier, _) => return Ok(data),
            (Op::Gather(_), 0) => whole.push(data),
            _ => whole.push(complete(data, place.graph.ty(arg).count())?),
        }
    }
    let (args, extent) = (whole, ty.shape.first().map_or(1, |&extent| extent));
    let number = |value: usize| Scalar::I64(value as i64).cast(ty.elem);
    Ok(Rc::new(match &node.op {
        Op::Zero => Vec::new(),
        Op::Const(value) => compute::generate(place, |_| *value)?,
        Op::Literal(literal) => compute::generate(place, |i| Scalar::from_bits(ty.elem, literal.bits[i]))?,
        Op::Basis => compute::generate(place, |i| number(usize::from(i / extent == i % extent)))?,
        Op::Iota => compute::generate(place, number)?,
        Op::Unary(_) | Op::Binary(_) | Op::Math(_) | Op::Cast | Op::Index { .. } => {
            compute::elementwise(place, &args)?
        }
        Op::Select => movement::select(place, &args)?,
        Op::Reduce(reduction, axes) => compute::reduce(place, *reduction, *axes, &args[0])?,
        Op::CumSum(axis) => compute::cumsum(place, *axis, &args[0])?,
        Op::MatMul => compute::matmul(place, &args[0], &args[1])?,
        Op::Linalg(Linalg::Convolve(form)) => super::convolve::convolve(place, *form, [&args[0], &args[1]])?,
        Op::Linalg(kind) => compute::linalg(place, *kind, &args)?,
        Op::Permute(order) => movement::permute(place, order, &args[0])?,
        Op::Broadcast => movement::broadcast(place, &args[0])?,
        Op::Slice(window) => movement::slice(place, window, &args[0])?,
        Op::Concat(axis) => movement::concat(place, *axis, &args)?,
        Op::Update(window, combine) => movement::update(place, window, *combine, args)?,
        Op::Gather(axis) => movement::gather(place, *axis, &args[0], &args[1])?,
        Op::Scatter(axis, combine) => movement::scatter(place, *axis, *combine, args)?,
        Op::Reshape | Op::StopGradient | Op::Settle | Op::Barrier => unreachable!("the operand was returned"),
        Op::Input(_) | Op::Get(_) | Op::Cond(_) | Op::Loop(_) | Op::Call(_) => {
            unreachable!("`run` handles these")
        }
    }))
}

impl Place<'_> {
    /// The extents of the node's value.
    pub(super) fn shape(&self) -> &[usize] {
        &self.graph.ty(self.id).shape
    }

    pub(super) fn count(&self) -> usize {
        self.graph.ty(self.id).count()
    }

    pub(super) fn elem(&self) -> Elem {
        self.graph.ty(self.id).elem
    }

    /// The type of operand `k`.
    pub(super) fn operand(&self, k: usize) -> &crate::graph::Type {
        self.graph.ty(self.graph.node(self.id).args[k])
    }
}
