//! The printed forms of a graph: text and Graphviz.

use std::fmt::{self, Display, Formatter, Write};

use super::{Combine, Elem, Graph, Id, Op, Rule, Scalar, Span, Type, deeper};

/// The most elements of a literal that are shown.
const SHOWN: usize = 8;

impl Display for Id {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Elem {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&lower(self))
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.shape.is_empty() { self.elem.fmt(f) } else { write!(f, "{}{:?}", self.elem, self.shape) }
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Scalar::F32(bits) => write!(f, "{:?}", f32::from_bits(bits)),
            Scalar::F64(bits) => write!(f, "{:?}", f64::from_bits(bits)),
            Scalar::I64(value) => value.fmt(f),
            Scalar::Bool(value) => value.fmt(f),
        }
    }
}

impl Display for Span {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.step == 1 { write!(f, "{}:", self.start) } else { write!(f, "{}::{}", self.start, self.step) }
    }
}

/// `CopySign` as `copy_sign`.
fn lower(variant: &impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Op {
    /// What the op is called, without its parameters.
    pub fn name(&self) -> String {
        match self {
            Op::Unary(op) => lower(op),
            Op::Binary(op) => lower(op),
            Op::Math(func) => lower(func),
            Op::Linalg(kind) => kind.name().into(),
            Op::Reduce(reduction, _) => format!("reduce_{}", lower(reduction)),
            Op::Update(_, combine) => format!("update_{}", lower(combine)),
            Op::Scatter(_, Combine::Set) => "scatter_set".into(),
            Op::Scatter(_, Combine::Add) => "scatter_add".into(),
            Op::Call(call) => match call.rule {
                Rule::Checkpoint => "checkpoint".into(),
                Rule::Builtin(builtin) => lower(&builtin),
                Rule::Jvp { .. } => "custom_jvp".into(),
                Rule::Vjp { .. } => "custom_vjp".into(),
            },
            Op::Input(_) => "input".into(),
            Op::Const(_) => "const".into(),
            Op::Literal(_) => "literal".into(),
            Op::Index { .. } => "index".into(),
            Op::CumSum(_) => "cumsum".into(),
            Op::MatMul => "matmul".into(),
            Op::Permute(_) => "permute".into(),
            Op::Slice(_) => "slice".into(),
            Op::Concat(_) => "concat".into(),
            Op::Gather(_) => "gather".into(),
            Op::Cond(_) => "cond".into(),
            Op::Loop(_) => "loop".into(),
            Op::Get(_) => "get".into(),
            Op::Zero
            | Op::Basis
            | Op::Iota
            | Op::Select
            | Op::Cast
            | Op::Reshape
            | Op::Broadcast
            | Op::StopGradient
            | Op::Settle
            | Op::Barrier => lower(self),
        }
    }
}

impl Graph {
    /// A node's op with its parameters.
    fn label(&self, id: Id) -> String {
        let (op, ty) = (&self.node(id).op, self.ty(id));
        let parameters = match op {
            Op::Input(number) | Op::Get(number) => number.to_string(),
            Op::Const(value) => value.to_string(),
            Op::Literal(literal) => {
                let shown =
                    list(literal.bits.iter().take(SHOWN).map(|&bits| Scalar::from_bits(ty.elem, bits)));
                if literal.bits.len() > SHOWN { shown + ", .." } else { shown }
            }
            Op::Index { len } => len.to_string(),
            Op::Reduce(_, axes) => list((0..ty.shape.len()).filter(|&axis| axes.contains(axis))),
            Op::CumSum(axis) | Op::Concat(axis) | Op::Gather(axis) | Op::Scatter(axis, _) => axis.to_string(),
            Op::Permute(order) => list(order.iter()),
            Op::Slice(window) | Op::Update(window, _) => list(window.iter()),
            Op::Loop(looped) => {
                let guard = if looped.guarded { ", guarded" } else { "" };
                format!("carries {}, capacity {}{guard}", looped.carries, looped.capacity)
            }
            _ => return op.name(),
        };
        format!("{}[{parameters}]", op.name())
    }

    fn write_text(&self, f: &mut Formatter<'_>, indent: usize) -> fmt::Result {
        for id in self.ids() {
            let node = self.node(id);
            write!(f, "{:indent$}{id}", "")?;
            if !node.op.has_body() {
                write!(f, ": {}", self.ty(id))?;
            }
            let gap = if node.args.is_empty() { "" } else { " " };
            write!(f, " = {}{gap}{}", self.label(id), list(&node.args))?;
            for body in node.op.bodies() {
                f.write_str(" {\n")?;
                deeper(|| body.write_text(f, indent + 4))?;
                write!(f, "{:indent$}}}", "")?;
            }
            f.write_str("\n")?;
        }
        writeln!(f, "{:indent$}return {}", "", list(&self.outputs))
    }

    /// The graph in Graphviz's language. Each body is a cluster.
    pub fn graphviz(&self) -> String {
        let mut text = String::from("digraph gradlift {\nnode [shape=box, fontname=monospace];\n");
        self.write_dot(&mut text, &mut 0).expect("a string takes any text");
        text + "}\n"
    }

    /// Writes the nodes under the next unused prefix, counted by `graphs`.
    fn write_dot(&self, text: &mut String, graphs: &mut usize) -> fmt::Result {
        let prefix = format!("g{graphs}");
        *graphs += 1;
        for id in self.ids() {
            let node = self.node(id);
            let label = self.label(id).escape_default().to_string();
            let ty = if node.op.has_body() { String::new() } else { format!("\\n{}", self.ty(id)) };
            writeln!(text, "{prefix}{id} [label=\"{label}{ty}\"];")?;
            for arg in &node.args {
                writeln!(text, "{prefix}{arg} -> {prefix}{id};")?;
            }
            for body in node.op.bodies() {
                let inner = *graphs;
                writeln!(text, "subgraph cluster_{inner} {{")?;
                deeper(|| body.write_dot(text, graphs))?;
                writeln!(text, "}}\ng{inner}return -> {prefix}{id} [style=dashed];")?;
            }
        }
        writeln!(text, "{prefix}return [label=\"return\", shape=oval];")?;
        self.outputs.iter().try_for_each(|id| writeln!(text, "{prefix}{id} -> {prefix}return;"))
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_text(f, 0)
    }
}
