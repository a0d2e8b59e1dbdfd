//! The notation of each operation.

use super::Writer;
use super::term::{Level, Term};
use crate::graph::{Binary, Combine, Elem, Func, Id, Linalg, Loop, Op, Scalar, Span, Unary};

/// The most elements of a vector that are written out.
const LONGEST_LIST: usize = 8;

pub fn merges_equal_operands(op: Binary) -> bool {
    matches!(op, Binary::Add | Binary::Mul)
}

fn lower_case(name: impl std::fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn unary(op: Unary, x: &Term) -> Term {
    match op {
        Unary::Neg => x.negated(),
        Unary::Not => Term::new(Level::Not, format!("not {}", x.within(Level::Not))),
        _ => Term::call(&lower_case(op), [x.text.clone()]),
    }
}

fn binary(op: Binary, a: &Term, b: &Term, equal: bool, elem: Elem) -> Term {
    let call = |name: &str| Term::call(name, [a.text.clone(), b.text.clone()]);
    let compare = |symbol: &str, mirrored: &str| {
        let (a, symbol, b) = if a.is_number() { (b, mirrored, a) } else { (a, symbol, b) };
        Term::new(Level::Comparison, format!("{} {symbol} {}", a.within(Level::Sum), b.within(Level::Sum)))
    };
    match op {
        // Integers wrap and their division floors, so they stay as they are.
        Binary::Add if elem == Elem::I64 && !equal => a.infix("+", b, [Level::Sum, Level::Product]),
        Binary::Sub if elem == Elem::I64 => a.infix("-", b, [Level::Sum, Level::Product]),
        Binary::Mul if elem == Elem::I64 && !equal => a.infix("*", b, [Level::Product, Level::Power]),
        Binary::Div if elem == Elem::I64 => a.infix("/", b, [Level::Product, Level::Power]),
        Binary::Add => a.plus(b),
        Binary::Sub => a.plus(&b.negated()),
        Binary::Mul => a.times(b, 1),
        Binary::Div => a.times(b, -1),
        Binary::Max => call("maximum"),
        Binary::Min => call("minimum"),
        Binary::Lt => compare("<", ">"),
        Binary::Le => compare("<=", ">="),
        Binary::Eq => compare("==", "=="),
        Binary::Ne => compare("!=", "!="),
        Binary::And if elem == Elem::Bool => a.infix("and", b, [Level::And, Level::And]),
        Binary::Or if elem == Elem::Bool => a.infix("or", b, [Level::Or, Level::Or]),
        _ => call(&lower_case(op)),
    }
}

fn math(func: Func, args: &[&Term]) -> Term {
    let call = |name: &str| Term::call(name, args.iter().map(|arg| arg.text.clone()));
    match func {
        Func::Pow => args[0].power(args[1]),
        Func::Remainder => {
            let text = format!("({} % {})", args[0].within(Level::Product), args[1].within(Level::Power));
            Term::new(Level::Call, text)
        }
        Func::LogNdtr => call("log_ndtr"),
        Func::LogNdtrSlope => call("grad(log_ndtr)"),
        Func::TanhSlope => Term::float(1.0).times(&call("cosh"), -2),
        Func::SigmoidSlope => call("sigmoid").times(&Term::call("sigmoid", [args[0].negated().text]), 1),
        _ => call(&lower_case(func)),
    }
}

/// The subscript that takes a window of this shape from a tensor of the shape `whole`.
fn subscript(window: &[Span], shape: &[usize], whole: &[usize]) -> String {
    let one_element = shape.iter().all(|&extent| extent == 1);
    let axis = |axis: usize| {
        let (Span { start, step }, extent) = (window[axis], shape[axis]);
        let stop = start as isize + step * extent as isize;
        let stop = if (0..whole[axis] as isize).contains(&stop) { stop.to_string() } else { String::new() };
        match (start, step) {
            _ if one_element => start.to_string(),
            (0, 1) => format!(":{stop}"),
            (_, 1) => format!("{start}:{stop}"),
            _ => format!("{start}:{stop}:{step}"),
        }
    };
    format!("[{}]", Vec::from_iter((0..shape.len()).map(axis)).join(", "))
}

impl Writer<'_, '_> {
    pub(super) fn term(&mut self, id: Id) -> Term {
        let (node, ty) = (self.graph.node(id), self.graph.ty(id));
        let args: Vec<&Term> = node.args.iter().map(|arg| &self.terms[arg.index()]).collect();
        let scalar = |term: Term| Term { narrow: !ty.shape.is_empty(), ..term };
        let elementwise = |term: Term| Term { narrow: args.iter().all(|arg| arg.narrow), ..term };
        let whole = |at: usize| self.whole(node.args[at]);
        let shape_of = |at: usize| &self.graph.ty(node.args[at]).shape[..];
        let call = |name: &str, more: &[String]| {
            Term::call(name, (0..args.len()).map(|at| whole(at).text).chain(more.iter().cloned()))
        };
        let combined = |combine: &Combine| if *combine == Combine::Add { "scatter_add" } else { "set" };
        let axis_named = |axis: usize| Vec::from_iter((axis > 0).then(|| format!("axis={axis}")));
        match &node.op {
            Op::Input(number) => self.inputs[*number as usize].clone(),
            Op::Const(value) => scalar(Term::number(*value)),
            Op::Zero => scalar(Term::float(0.0)),
            Op::Literal(data) if ty.count() <= LONGEST_LIST => {
                let element = |&bits: &u64| Term::number(Scalar::from_bits(ty.elem, bits));
                let list = Term::list(data.bits.iter().map(element).collect());
                if ty.shape.len() == 1 {
                    list
                } else {
                    Term::call("reshape", [list.text, format!("{:?}", ty.shape)])
                }
            }
            Op::Literal(_) => Term::call("data", [format!("{:?}", ty.shape)]),
            Op::Basis => Term::call("eye", [ty.shape[0].to_string()]),
            Op::Iota => Term::call("arange", [ty.shape[0].to_string()]),

            Op::Unary(op) => elementwise(unary(*op, args[0])),
            Op::Binary(op) => {
                elementwise(binary(*op, args[0], args[1], node.args[0] == node.args[1], ty.elem))
            }
            Op::Math(func) => elementwise(math(*func, &args)),
            Op::Select => elementwise(Term::call("where", args.iter().map(|arg| arg.text.clone()))),
            Op::Cast if ty.elem == Elem::F64 && self.graph.node(node.args[0]).op == Op::Iota => {
                args[0].clone()
            }
            Op::Cast => elementwise(Term::call(&lower_case(ty.elem), [args[0].text.clone()])),
            Op::Index { .. } | Op::StopGradient | Op::Settle | Op::Barrier => args[0].clone(),

            Op::Reduce(reduction, _) if ty.count() == 1 => scalar(call(&lower_case(reduction), &[])),
            Op::Reduce(reduction, axes) => {
                let axes = Vec::from_iter((0..ty.shape.len()).filter(|&axis| axes.contains(axis)));
                call(&lower_case(reduction), &[format!("axis={axes:?}"), "keepdims=true".into()])
            }
            Op::CumSum(axis) => call("cumsum", &axis_named(*axis)),
            Op::MatMul => self.matrix_product(node.args[0], node.args[1]),
            // Factors stand for their matrix.
            Op::Linalg(Linalg::Lu | Linalg::Orthogonal { .. }) => whole(0),
            Op::Linalg(kind @ Linalg::Lstsq { .. }) => {
                Term::call(kind.name(), [whole(1).text, whole(2).text])
            }
            Op::Linalg(kind) => call(kind.name(), &[]),

            Op::Broadcast => Term { narrow: true, elements: Vec::new(), vector: None, ..args[0].clone() },
            Op::Reshape => self.reshaped(node.args[0], &ty.shape),
            Op::Permute(order) if order.len() == 2 => call("transpose", &[]),
            Op::Permute(order) => call("transpose", &[format!("{order:?}")]),
            Op::Slice(window) => {
                let text = whole(0).within(Level::Call) + &subscript(window, &ty.shape, shape_of(0));
                // One element of a named tensor is as good as a name.
                let level =
                    if ty.count() == 1 && whole(0).level == Level::Atom { Level::Atom } else { Level::Call };
                Term { narrow: ty.count() == 1 && !ty.shape.is_empty(), ..Term::new(level, text) }
            }
            Op::Concat(_) if ty.shape[..] == [args.len()] && args.iter().all(|arg| arg.narrow) => {
                Term::list(args.iter().map(|&arg| arg.clone()).collect())
            }
            Op::Concat(axis) => Term::call("concat", [vec![call("", &[]).text], axis_named(*axis)].concat()),
            Op::Update(window, combine) => {
                if let ([length @ ..=LONGEST_LIST], [1], true) = (&ty.shape[..], shape_of(1), args[1].narrow)
                    && (args[0].is_number() || !args[0].elements.is_empty())
                {
                    let mut elements = args[0].elements.clone();
                    elements.resize(*length, args[0].clone());
                    let old = &mut elements[window[0].start];
                    *old = if *combine == Combine::Set || old.text == "0" {
                        args[1].clone()
                    } else {
                        old.plus(args[1])
                    };
                    return Term::list(elements);
                }
                let place = subscript(window, shape_of(1), &ty.shape);
                Term::call(combined(combine), [whole(0).text, place, args[1].text.clone()])
            }
            Op::Gather(axis) => call("take", &axis_named(*axis)),
            Op::Scatter(axis, combine) => call(combined(combine), &axis_named(*axis)),

            Op::Cond(branch) => {
                let (test, inputs) = (args[0].text.clone(), self.operands(&node.args[1..]));
                let sides = [&branch.then, &branch.otherwise].map(|side| self.block(side, inputs.clone()));
                Term::new(Level::Branch, format!("if {test} {} else {}", sides[0], sides[1]))
            }
            Op::Loop(looped) => self.looped(looped, &node.args),
            Op::Call(function) => {
                let inputs = self.operands(&node.args);
                Term::new(Level::Call, self.block(&function.body, inputs))
            }
            Op::Get(result) => match &self.graph.node(node.args[0]).op {
                Op::Cond(branch) if branch.then.outputs().len() == 1 => args[0].clone(),
                Op::Call(function) if function.body.outputs().len() == 1 => args[0].clone(),
                _ => Term::new(Level::Call, format!("{}[{result}]", args[0].within(Level::Call))),
            },
        }
    }

    fn reshaped(&self, id: Id, shape: &[usize]) -> Term {
        let (term, old) = (&self.terms[id.index()], &self.graph.ty(id).shape[..]);
        let one_element = shape.iter().all(|&extent| extent == 1);
        let reshaped = match term.vector.as_deref() {
            Some(vector) if shape.len() == 1 || one_element => {
                Term { narrow: shape.len() > 1, ..vector.clone() }
            }
            _ if one_element && (term.narrow || old.is_empty()) => {
                Term { narrow: !shape.is_empty(), ..term.clone() }
            }
            _ if shape.ends_with(old) => Term { narrow: true, ..term.clone() },
            _ => Term::call("reshape", [self.whole(id).text, format!("{shape:?}")]),
        };
        let is_vector = matches!((old, shape), ([_], [1, _] | [_, 1]));
        Term { vector: is_vector.then(|| Box::new(self.whole(id))), ..reshaped }
    }

    fn matrix_product(&self, a: Id, b: Id) -> Term {
        let product = |a: &Term, b: &Term| a.infix("@", b, [Level::Product, Level::Power]);
        let (left, right) = (self.whole(a), self.whole(b));
        let vector = |id: Id, axis: usize| {
            self.terms[id.index()].vector.as_deref().filter(|_| self.graph.ty(id).shape[axis] == 1)
        };
        let (row, column) = (vector(a, 0), vector(b, 1));
        let flat = row.or(column).map(|_| Box::new(product(row.unwrap_or(&left), column.unwrap_or(&right))));
        Term { vector: flat, ..product(&left, &right) }
    }

    /// Names for what a body reads, which it may do many times.
    fn operands(&mut self, args: &[Id]) -> Vec<Term> {
        args.iter().map(|&arg| self.named(self.whole(arg))).collect()
    }

    /// `loop(trips, |step, carry..| body, first carry..)`
    fn looped(&mut self, looped: &Loop, args: &[Id]) -> Term {
        let (own, invariant) = args.split_at(1 + looped.carries);
        let invariant = self.operands(invariant);
        let parameters: Vec<_> = own.iter().map(|_| self.names.fresh()).collect();
        let inputs = parameters.iter().cloned().map(Term::atom).chain(invariant).collect();
        let step = format!("|{}| {}", parameters.join(", "), self.block(&looped.body, inputs));
        let mut arguments: Vec<_> = own.iter().map(|&arg| self.whole(arg).text).collect();
        arguments.insert(1, step);
        Term::call("loop", arguments)
    }
}
