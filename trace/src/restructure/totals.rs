//! The running totals of a reversed loop.
//!
//! A total of products of thin matrices becomes one product of their stacks, after the loop. And where nothing but
//! small totals ties the steps of a loop together, their terms are stacked, which leaves the steps independent.

use hashbrown::HashMap;

use super::{LoopRule, can_stack, copies, depending, readers};
use crate::graph::{
    Axes, Binary, Builder, Combine, Elem, Graph, Id, Loop, LoopBody, Op, Reduction, Type, Unary, deeper,
};

/// Fewer steps make too thin a product.
const LEAST_STEPS: usize = 8;
/// A matrix with fewer elements stays in registers.
const LEAST_ELEMENTS: usize = 64;

pub(super) struct Totals;

pub(super) enum Plan {
    Products(Vec<Product>),
    Independent,
}

/// A term of a total that is a product of two matrices.
pub(super) struct Product {
    carry: usize,
    /// The addition, and its other operand.
    sum: (Id, Id),
    /// The linear ops that lead from the term down to the product.
    wrappers: Vec<Id>,
    is_subtracted: bool,
    factors: [Id; 2],
}

/// If output `output` is input `input` plus terms, and nothing else reads any sum on the way: each of those sums, with
/// the number of its operand that is the sum before. Only a derivative's floats may be added in another order.
fn additions(graph: &Graph, readers: &[usize], input: usize, output: usize) -> Option<Vec<(Id, usize)>> {
    let follows = depending(graph, |number| number == input);
    let (mut id, mut sums) = (graph.outputs()[output], Vec::new());
    loop {
        let node = graph.node(id);
        let is_free = node.site.is_derivative() || !graph.ty(id).elem.is_float();
        let (source, operand) = match (&node.op, &node.args[..]) {
            _ if readers[id.index()] != 1 => return None,
            (Op::Input(number), _) => return (*number as usize == input).then_some(sums),
            (Op::Binary(Binary::Add), &[_, b]) if is_free => (id, usize::from(follows[b.index()])),
            (Op::Binary(Binary::Or), &[_, b]) if graph.ty(id).elem == Elem::Bool => {
                (id, usize::from(follows[b.index()]))
            }
            (Op::Binary(Binary::Sub) | Op::Update(_, Combine::Add) | Op::Scatter(_, Combine::Add), _)
                if is_free =>
            {
                (id, 0)
            }
            (Op::Get(k), &[source]) => (source, passed_through(graph, source, *k as usize, &follows)?),
            _ => return None,
        };
        sums.push((id, operand));
        id = graph.node(source).args[operand];
    }
}

/// The one operand of a loop or branch that `follows` the total, if its result `k` only adds to that.
fn passed_through(graph: &Graph, id: Id, k: usize, follows: &[bool]) -> Option<usize> {
    let node = graph.node(id);
    let operand = node.args.iter().position(|arg| follows[arg.index()]).filter(|&operand| operand > 0)?;
    let input = match &node.op {
        Op::Loop(looped) if operand == 1 + k && k < looped.carries && !(looped.guarded && k == 0) => operand,
        Op::Cond(_) => operand - 1,
        _ => return None,
    };
    let adds = |body: &Graph| deeper(|| additions(body, &readers(body), input, k).is_some());
    node.op.bodies().all(adds).then_some(operand)
}

/// The term as a product of two matrices, with the ops around it, if nothing else reads it.
fn as_product(body: &Graph, readers: &[usize], mut id: Id) -> Option<(Vec<Id>, [Id; 2])> {
    let mut wrappers = Vec::new();
    let factors = loop {
        let node = body.node(id);
        match (&node.op, &node.args[..]) {
            _ if readers[id.index()] != 1 || !body.ty(id).elem.is_float() => return None,
            (Op::Cast | Op::Unary(Unary::Neg) | Op::Permute(_) | Op::Reshape, &[x]) => {
                wrappers.push(id);
                id = x;
            }
            (Op::MatMul, &[a, b]) => break [a, b],
            (Op::Binary(Binary::Mul), &[a, b]) => {
                let [a, b] = [body.operand_of(&Op::Broadcast, a)?, body.operand_of(&Op::Broadcast, b)?];
                break if body.ty(a).shape.last() == Some(&1) { [a, b] } else { [b, a] };
            }
            _ => return None,
        }
    };
    let (&[m, n], [&[rows, k], &[terms, columns]]) =
        (&body.ty(id).shape[..], factors.map(|id| &body.ty(id).shape[..]))
    else {
        return None;
    };
    let is_thin = k * (m + n) <= m * n && m * n >= LEAST_ELEMENTS;
    ((rows, terms, columns) == (m, k, n) && k > 0 && is_thin).then_some((wrappers, factors))
}

impl LoopRule for Totals {
    type Plan = Plan;

    fn plan(&self, looped: &Loop) -> Option<Plan> {
        let body = &looped.body;
        if looped.capacity < LEAST_STEPS || looped.carries == 0 {
            return None;
        }
        let readers = readers(body);
        let sums = |carry: usize| additions(body, &readers, 1 + carry, carry);
        let carries = || body.inputs()[1..=looped.carries].iter();
        let has_bodies = body.ids().any(|id| body.node(id).op.has_body());
        let is_small =
            carries().map(Type::count).sum::<usize>() < LEAST_ELEMENTS && can_stack(looped, carries());
        if has_bodies && is_small && (0..looped.carries).all(|carry| sums(carry).is_some()) {
            return Some(Plan::Independent);
        }
        let mut products = Vec::new();
        for (carry, _) in carries().enumerate().filter(|(_, ty)| ty.count() >= LEAST_ELEMENTS) {
            for (sum, before) in sums(carry).unwrap_or_default() {
                let node = body.node(sum);
                if let Op::Binary(op @ (Binary::Add | Binary::Sub)) = node.op
                    && let Some((wrappers, factors)) = as_product(body, &readers, node.args[1 - before])
                {
                    let (sum, is_subtracted) = ((sum, node.args[before]), op == Binary::Sub);
                    products.push(Product { carry, sum, wrappers, is_subtracted, factors });
                }
            }
        }
        let stacked = products.iter().flat_map(|product| product.factors).map(|id| body.ty(id));
        (!products.is_empty() && can_stack(looped, stacked)).then_some(Plan::Products(products))
    }

    fn apply(&self, b: &mut Builder, looped: &Loop, args: &[Id], plan: Plan) -> Vec<Id> {
        match plan {
            Plan::Products(products) => with_products_after(b, looped, args, &products),
            Plan::Independent => with_sums_after(b, looped, args),
        }
    }
}

fn with_sums_after(b: &mut Builder, looped: &Loop, args: &[Id]) -> Vec<Id> {
    let (old, carries, mut body) = (&looped.body, looped.carries, LoopBody::new(b));
    let mut inputs = vec![body.step];
    inputs.extend(old.inputs()[1..=carries].iter().map(|ty| body.fill(ty.clone(), 0.0)));
    inputs.extend(args[1 + carries..].iter().map(|&arg| body.import(b, arg)));
    let rows = body.inline(old, &inputs);
    rows.iter().for_each(|&row| body.stack(row));
    let stacks = body.finish(b, args[0], looped.capacity, false);
    let mut results: Vec<Id> = rows.iter().map(|&row| stacks.stack(row)).chain([args[0]]).collect();
    for (result, &first) in results.iter_mut().zip(&args[1..=carries]) {
        let (kind, op) = if b.elem(first) == Elem::Bool {
            (Reduction::Max, Binary::Or)
        } else {
            (Reduction::Sum, Binary::Add)
        };
        let total = b.reduce(kind, *result, Axes(1));
        let total = b.reshape(total, &b.ty(first).shape.clone());
        *result = b.binary(op, first, total);
    }
    results
}

fn with_products_after(b: &mut Builder, looped: &Loop, args: &[Id], products: &[Product]) -> Vec<Id> {
    let (old, carries, mut body) = (&looped.body, looped.carries, LoopBody::new(b));
    let mut inputs = vec![body.step];
    inputs.extend(args[1..=carries].iter().map(|&first| body.carry(b, first)));
    inputs.extend(args[1 + carries..].iter().map(|&arg| body.import(b, arg)));
    let skipped: HashMap<Id, Id> = products.iter().map(|product| product.sum).collect();
    let values =
        copies(&mut body, old, &inputs, |id, values| skipped.get(&id).map(|before| values[before.index()]));
    let outputs: Vec<Id> = old.outputs().iter().map(|id| values[id.index()]).collect();
    inputs[1..=carries].iter().zip(&outputs).for_each(|(&carry, &next)| body.set_next(carry, next));
    // Each factor has the axis of its terms first, so that the steps only lengthen it.
    let factors = |product: &Product| {
        let [left, right] = product.factors.map(|id| values[id.index()]);
        [body.transpose(left), right]
    };
    let factors: Vec<[Id; 2]> = products.iter().map(factors).collect();
    outputs[carries..].iter().chain(factors.iter().flatten()).for_each(|&row| body.stack(row));
    let finished = body.finish(b, args[0], looped.capacity, false);
    let lasts = inputs[1..=carries].iter().map(|&carry| finished.last(carry));
    let mut results: Vec<Id> =
        lasts.chain(outputs[carries..].iter().map(|&row| finished.stack(row))).collect();
    for (product, factors) in products.iter().zip(factors) {
        let [left, right] = factors.map(|factor| {
            let stack = finished.stack(factor);
            let &[steps, terms, columns] = b.shape(stack) else { unreachable!("a factor is a matrix") };
            b.reshape(stack, &[steps * terms, columns])
        });
        let left = b.transpose(left);
        let whole = b.matmul(left, right);
        let wrap = |x, &id: &Id| b.add(old.node(id).op.clone(), &[x], old.ty(id).clone());
        let term = product.wrappers.iter().rev().fold(whole, wrap);
        let op = if product.is_subtracted { Binary::Sub } else { Binary::Add };
        results[product.carry] = b.binary(op, results[product.carry], term);
    }
    results.push(args[0]);
    results
}
