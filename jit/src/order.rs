//! Orders long stretches of arithmetic so that their values stay in registers.
//!
//! Tensor code that was unrolled does one operation for all elements and then the next, so each result waits for long.
//! Here the work goes depth first from the results, and an operation that is the last to read a value runs as soon as
//! it can.

use gradlift_trace::graph::{Graph, Id, Op};

use crate::Target;

/// A value that was last touched more than this many operations ago has probably left its register.
const REACH: u32 = 24;

/// How the order treats a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It is at hand wherever it is needed, like a constant. Its operands are free too.
    Free,
    /// It may run whenever that suits the registers.
    Movable,
    /// It keeps its order among the others of this role.
    Fixed,
}

/// Nodes whose operands come before them.
#[derive(Default)]
pub struct Dag {
    roles: Vec<Role>,
    /// Where each node's operands end. They are distinct, and none is free.
    ends: Vec<u32>,
    operands: Vec<u32>,
    /// The longest path to each node.
    depths: Vec<u32>,
}

impl Dag {
    pub fn push(&mut self, role: Role, operands: impl IntoIterator<Item = usize>) {
        let start = self.operands.len();
        let mut own: smallvec::SmallVec<[u32; 4]> =
            operands.into_iter().filter(|&arg| self.roles[arg] != Role::Free).map(|arg| arg as u32).collect();
        own.sort_unstable();
        own.dedup();
        // The deeper operand goes first, so that the other does not wait for it.
        if own.len() <= 3 {
            own.sort_by_key(|&arg| std::cmp::Reverse(self.depths[arg as usize]));
        }
        self.operands.extend(own);
        self.depths
            .push(self.operands[start..].iter().map(|&arg| self.depths[arg as usize] + 1).max().unwrap_or(0));
        self.ends.push(self.operands.len() as u32);
        self.roles.push(role);
    }

    fn operands(&self, node: u32) -> &[u32] {
        let start = node.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.operands[start as usize..self.ends[node as usize] as usize]
    }

    fn nodes(&self) -> std::ops::Range<u32> {
        0..self.roles.len() as u32
    }

    /// How many operands are read from beyond the [`REACH`] of the registers in this order.
    fn misses(&self, order: impl Iterator<Item = u32>) -> usize {
        let (mut touched, mut misses) = (vec![0; self.roles.len()], 0);
        for (now, node) in (0..).zip(order.filter(|&node| self.roles[node as usize] != Role::Free)) {
            for &arg in self.operands(node) {
                misses += usize::from(now - std::mem::replace(&mut touched[arg as usize], now) > REACH);
            }
            touched[node as usize] = now;
        }
        misses
    }

    /// An order of the nodes that needs registers for less long than their own, if that is worth a change.
    pub fn better_order(&self) -> Option<Vec<u32>> {
        let before = self.misses(self.nodes());
        // The order that the program was written in has more independent work side by side.
        if before <= REACH as usize || 8 * before < self.roles.len() {
            return None;
        }
        let order = Scheduler::new(self).run();
        (4 * self.misses(order.iter().copied()) < 3 * before).then_some(order)
    }
}

struct Scheduler<'d> {
    dag: &'d Dag,
    /// Where each node's users start in `users`.
    starts: Vec<u32>,
    users: Vec<u32>,
    /// For each node, how many of its operands have yet to run, or [`DONE`].
    missing: Vec<u32>,
    /// For each node, how many of its users have yet to run, and their numbers combined by exclusive or.
    waiting: Vec<(u32, u32)>,
    order: Vec<u32>,
}

const DONE: u32 = u32::MAX;

impl<'d> Scheduler<'d> {
    fn new(dag: &'d Dag) -> Self {
        let mut waiting = vec![(0, 0); dag.roles.len()];
        for (node, &arg) in dag.nodes().flat_map(|node| dag.operands(node).iter().map(move |arg| (node, arg)))
        {
            let (count, sum) = waiting[arg as usize];
            waiting[arg as usize] = (count + 1, sum ^ node);
        }
        let mut end = 0;
        let ends = waiting.iter().chain(&[(0, 0)]).map(|(count, _)| {
            end += count;
            end
        });
        let (mut starts, mut users): (Vec<u32>, _) = (ends.collect(), vec![0; dag.operands.len()]);
        for (node, &arg) in dag.nodes().flat_map(|node| dag.operands(node).iter().map(move |arg| (node, arg)))
        {
            starts[arg as usize] -= 1;
            users[starts[arg as usize] as usize] = node;
        }
        let missing = dag.nodes().map(|node| dag.operands(node).len() as u32).collect();
        Scheduler { dag, starts, users, missing, waiting, order: Vec::with_capacity(dag.roles.len()) }
    }

    fn run(mut self) -> Vec<u32> {
        let dag = self.dag;
        let of_role = |role| dag.nodes().filter(move |&node| dag.roles[node as usize] == role);
        self.order.extend(of_role(Role::Free));
        let is_root = |&node: &u32| match dag.roles[node as usize] {
            Role::Free => false,
            Role::Movable => self.waiting[node as usize].0 == 0,
            Role::Fixed => true,
        };
        let (roots, mut path, mut ready): (Vec<u32>, _, _) =
            (dag.nodes().filter(is_root).collect(), vec![], vec![]);
        for root in roots {
            path.push((root, dag.operands(root).iter()));
            while let Some((node, operands)) = path.last_mut() {
                match operands.find(|&&arg| self.missing[arg as usize] != DONE) {
                    Some(&arg) => path.push((arg, dag.operands(arg).iter())),
                    None => {
                        ready.push(*node);
                        path.pop();
                        while let Some(node) = ready.pop() {
                            self.place(node, &mut ready);
                        }
                    }
                }
            }
        }
        self.order
    }

    /// Runs a node unless it has run, and adds to `ready` the nodes that could now free a register.
    fn place(&mut self, node: u32, ready: &mut Vec<u32>) {
        if std::mem::replace(&mut self.missing[node as usize], DONE) == DONE {
            return;
        }
        self.order.push(node);
        let can_run = |this: &Self, user: u32| {
            this.missing[user as usize] == 0 && this.dag.roles[user as usize] == Role::Movable
        };
        for &arg in self.dag.operands(node) {
            let (count, last) = &mut self.waiting[arg as usize];
            (*count, *last) = (*count - 1, *last ^ node);
            if let (1, last) = self.waiting[arg as usize] {
                ready.extend(can_run(self, last).then_some(last));
            }
        }
        for position in self.starts[node as usize]..self.starts[node as usize + 1] {
            let user = self.users[position as usize];
            self.missing[user as usize] -= 1;
            let frees = || self.dag.operands(user).iter().any(|&arg| self.waiting[arg as usize].0 == 1);
            ready.extend((can_run(self, user) && frees()).then_some(user));
        }
    }
}

/// The graph with its own elementwise nodes in an order that suits the registers.
pub fn for_registers(graph: Graph, target: Target) -> Graph {
    let mut dag = Dag::default();
    for id in graph.ids() {
        let (node, is_free) = (graph.node(id), |arg: &Id| dag.roles[arg.index()] == Role::Free);
        let role = match node.op {
            Op::Input(_) | Op::Const(_) | Op::Zero | Op::Literal(_) | Op::Iota => Role::Free,
            Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) if node.args.iter().all(is_free) => {
                Role::Free
            }
            // Scalars are ordered once they have been packed.
            _ if !target.is_narrow() && graph.ty(id).shape.is_empty() => Role::Fixed,
            Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) | Op::Settle => Role::Movable,
            ref op if op.is_elementwise() && !graph.can_fail(id) => Role::Movable,
            _ => Role::Fixed,
        };
        dag.push(role, node.args.iter().map(|arg| arg.index()));
    }
    match dag.better_order() {
        Some(order) => graph.in_order(order.into_iter().map(|node| Id::new(node as usize))),
        None => graph,
    }
}
