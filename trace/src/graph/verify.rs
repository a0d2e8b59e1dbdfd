//! Checks a graph. In it and in every body and rule:
//!
//! - Operands come before their users, and outputs are nodes.
//! - Only [`Op::Get`] reads a node that has a body, and it reads a result that exists, at that result's type.
//! - An input, constant or literal has the type that it claims.
//! - Elementwise operands have the result's shape and element types that the op accepts.
//! - Axes exist, permutations name each once, windows lie inside their tensors, and every shape is the one
//!   that the op's description gives.
//! - Bodies and rules take their node's operands; both sides of a branch give the same types; a loop's body
//!   gives its carries' types back; a guard is a `bool` of rank 0; a loop with no bound has no stacks.

use super::{Call, Combine, Elem, Graph, Id, Loop, Op, Reduction, Rule, Span, Type, deeper};

impl Graph {
    /// The first broken invariant, if there is one.
    pub fn verify(&self) -> Result<(), String> {
        for id in self.ids() {
            let node = self.node(id);
            let is_get = matches!(node.op, Op::Get(_));
            if !node.args.iter().all(|&arg| arg < id && self.node(arg).op.has_body() == is_get) {
                return Err(format!("{id} = {} reads a node that it may not", node.op.name()));
            }
            let args: Vec<&Type> = node.args.iter().map(|&arg| self.ty(arg)).collect();
            if !self.well_typed(id, &args) {
                let args: Vec<String> = args.iter().map(ToString::to_string).collect();
                return Err(format!(
                    "{id}: {} = {} cannot take ({})",
                    self.ty(id),
                    node.op.name(),
                    args.join(", ")
                ));
            }
            let rules = match &node.op {
                Op::Call(call) => match &call.rule {
                    Rule::Checkpoint | Rule::Builtin(_) => vec![],
                    Rule::Jvp { tangent, .. } => vec![tangent],
                    Rule::Vjp { forward, backward, .. } => vec![forward, backward],
                },
                _ => vec![],
            };
            node.op
                .bodies()
                .chain(rules)
                .try_for_each(|body| deeper(|| body.verify()))
                .map_err(|why| format!("in {id}: {why}"))?;
        }
        match self.outputs.iter().find(|id| id.index() >= self.len() || self.node(**id).op.has_body()) {
            Some(id) => Err(format!("output {id} is not a value")),
            None => Ok(()),
        }
    }

    fn returns(&self) -> Vec<&Type> {
        self.outputs.iter().filter(|id| id.index() < self.len()).map(|&id| self.ty(id)).collect()
    }

    fn takes(&self, args: &[&Type]) -> bool {
        self.inputs.iter().eq(args.iter().copied())
    }

    fn well_typed(&self, id: Id, args: &[&Type]) -> bool {
        let (node, ty) = (self.node(id), self.ty(id));
        let rank = ty.shape.len();
        let alike = |x: &Type| x.elem == ty.elem && x.shape.len() == rank;
        let same_but = |x: &Type, axis: usize| {
            alike(x) && axis < rank && (0..rank).all(|k| k == axis || x.shape[k] == ty.shape[k])
        };
        let indexes = |i: &Type, extent: usize| *i == Type::new(Elem::I64, &[extent]);
        let combines = |combine: &Combine| *combine == Combine::Set || ty.elem != Elem::Bool;
        if node.op.is_elementwise() && args.iter().any(|arg| arg.shape != ty.shape) {
            return false;
        }
        match (&node.op, args) {
            (Op::Input(number), []) => self.inputs.get(*number as usize) == Some(ty),
            (Op::Const(value), []) => value.elem() == ty.elem,
            (Op::Literal(literal), []) => literal.bits.len() == ty.count(),
            (Op::Zero, []) => true,
            (Op::Basis, []) => rank == 2 && ty.shape[0] == ty.shape[1],
            (Op::Iota, []) => rank == 1 && ty.elem == Elem::I64,
            (Op::Unary(op), &[x]) => x == ty && op.accepts(x.elem),
            (Op::Binary(op), &[a, b]) => {
                a == b && op.accepts(a.elem) && ty.elem == if op.compares() { Elem::Bool } else { a.elem }
            }
            (Op::Math(func), _) => {
                args.len() == func.arity() && ty.elem.is_float() && args.iter().all(|&x| x == ty)
            }
            (Op::Select, &[condition, a, b]) => condition.elem == Elem::Bool && a == ty && b == ty,
            (Op::Cast, [_]) => true,
            (Op::Index { .. }, [i]) => i.elem != Elem::Bool && ty.elem == Elem::I64,
            (Op::Reduce(reduction, axes), [x]) => {
                let sums = *reduction == Reduction::Sum;
                let fits = |k: usize| match axes.contains(k) {
                    true => ty.shape[k] == 1 && (sums || x.shape[k] > 0),
                    false => ty.shape[k] == x.shape[k],
                };
                let exist = (u64::BITS - axes.0.leading_zeros()) as usize <= rank;
                alike(x) && exist && (0..rank).all(fits) && !(sums && ty.elem == Elem::Bool)
            }
            (Op::CumSum(axis), &[x]) => x == ty && *axis < rank && ty.elem != Elem::Bool,
            (Op::MatMul, [a, b]) => {
                rank >= 2
                    && ty.elem.is_float()
                    && same_but(a, rank - 1)
                    && same_but(b, rank - 2)
                    && a.shape[rank - 1] == b.shape[rank - 2]
            }
            (Op::Linalg(kind), _) => super::linalg::result_type(*kind, args).as_ref() == Some(ty),
            (Op::Reshape, [x]) => x.elem == ty.elem && x.count() == ty.count(),
            (Op::Permute(order), [x]) => {
                let complete = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
                alike(x)
                    && complete
                    && order.iter().zip(&ty.shape).all(|(&axis, &extent)| x.shape[axis] == extent)
            }
            (Op::Broadcast, [x]) => {
                alike(x) && x.shape.iter().zip(&ty.shape).all(|(&from, &to)| from == to || from == 1)
            }
            (Op::Slice(window), [x]) => alike(x) && inside(window, ty, x),
            (Op::Concat(axis), [_, ..]) => {
                args.iter().all(|x| same_but(x, *axis))
                    && args.iter().map(|x| x.shape[*axis]).sum::<usize>() == ty.shape[*axis]
            }
            (Op::Update(window, combine), &[base, patch]) => {
                base == ty && alike(patch) && inside(window, patch, base) && combines(combine)
            }
            (Op::Gather(axis), [x, indices]) => same_but(x, *axis) && indexes(indices, ty.shape[*axis]),
            (Op::Scatter(axis, combine), &[base, indices, rows]) => {
                base == ty
                    && same_but(rows, *axis)
                    && indexes(indices, rows.shape[*axis])
                    && combines(combine)
            }
            (Op::Cond(cond), [condition, operands @ ..]) => {
                **condition == Type::scalar(Elem::Bool)
                    && cond.then.takes(operands)
                    && cond.otherwise.takes(operands)
                    && cond.then.returns() == cond.otherwise.returns()
            }
            (Op::Loop(looped), [trips, ..]) => **trips == Type::scalar(Elem::I64) && repeats(looped, args),
            (Op::Call(call), _) => calls(call, args),
            (Op::Get(k), [_]) => {
                let source = &self.node(node.args[0]).op;
                (*k as usize) < source.results() && source.result(*k as usize) == *ty
            }
            (Op::StopGradient | Op::Settle, &[x]) | (Op::Barrier, &[x, ..]) => x == ty,
            _ => false,
        }
    }
}

fn inside(window: &[Span], part: &Type, whole: &Type) -> bool {
    let fits = |(k, span): (usize, &Span)| {
        let last = span.start as i128 + span.step as i128 * (part.shape[k] as i128 - 1);
        span.step != 0 && span.start < whole.shape[k] && (0..whole.shape[k] as i128).contains(&last)
    };
    window.len() == whole.shape.len() && (part.count() == 0 || window.iter().enumerate().all(fits))
}

fn repeats(looped: &Loop, args: &[&Type]) -> bool {
    let (outputs, carries) = (looped.body.returns(), looped.carries);
    looped.body.takes(args)
        && args.get(1..=carries).is_some_and(|init| outputs.starts_with(init))
        && (!looped.guarded || (carries > 0 && *args[1] == Type::scalar(Elem::Bool)))
        && (looped.capacity < Loop::UNBOUNDED || outputs.len() == carries)
}

fn calls(call: &Call, operands: &[&Type]) -> bool {
    let results = call.body.returns();
    call.body.takes(operands)
        && match &call.rule {
            Rule::Checkpoint => true,
            Rule::Builtin(_) => !results.is_empty() && operands.windows(2).all(|pair| pair[0] == pair[1]),
            Rule::Jvp { args, tangent } => operands.get(..*args).is_some_and(|covered| {
                tangent.takes(&[operands, &results, covered].concat()) && tangent.returns() == results
            }),
            Rule::Vjp { args, forward, backward } => {
                let outputs = forward.returns();
                forward.takes(operands)
                    && outputs.starts_with(&results)
                    && backward.takes(&[operands, &outputs[results.len()..], &results].concat())
                    && Some(&backward.returns()[..]) == operands.get(..*args)
            }
        }
}
