//! The text form of a flow. A value is `v3`, and a view is its source with an index in which `i0`, `i1` and so on range
//! over the domain.

use std::fmt::{self, Display, Formatter};

use super::flow::{Flow, Form, Indexed, Kind, Source, Val, View};
use crate::loops::Affine;

impl Display for Val {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for View {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let at = Affine { offset: self.offset, shift: None, strides: self.strides.clone() };
        write!(
            f,
            "{}[{at}{}]",
            self.source,
            self.shift.map(|shift| format!(" + {shift}")).unwrap_or_default()
        )
    }
}

impl Display for Indexed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.view.fmt(f)?;
        self.index.iter().try_for_each(|(index, stride)| write!(f, " moved by {stride}*{index}"))
    }
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Kind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Kind::Given { source: Source::Scalar(atom), .. } => write!(f, "given {atom}"),
            Kind::Given { source: Source::Iota, .. } => write!(f, "iota"),
            Kind::Given { source: Source::Memory(buf), owned } => {
                write!(f, "{} buffer {}", if *owned { "owned" } else { "given" }, buf.0)
            }
            Kind::Load(from) => write!(f, "load {from}"),
            Kind::Calc(calc, args) => write!(f, "{calc}({})", list(args)),
            Kind::Call(func, args) => write!(f, "call {func:?}({})", list(args)),
            Kind::Map(func, args) => write!(f, "map {func:?}({})", list(args)),
            Kind::Alloc(after) => write!(f, "alloc({})", list(after)),
            Kind::Claim(source) => write!(f, "claim({source})"),
            Kind::Write { target, value, mode } => write!(f, "write {value} to {target}: {mode:?}"),
            Kind::Join(vals) => write!(f, "join({})", list(vals)),
            Kind::After(vals) => write!(f, "after({})", list(vals)),
            Kind::Product(product) => {
                write!(f, "matmul({}) of {} terms", list(&product.factors), product.terms)
            }
            Kind::Linalg(plan, args) => write!(f, "{}({})", plan.kind.name(), list(args)),
            Kind::CumSum(view, axis) => write!(f, "cumsum({view}) along {axis}"),
            Kind::Control(control) => {
                let name = if matches!(control.form, Form::Loop(_)) { "loop" } else { "branch" };
                write!(f, "{name}({})", list(control.operands.iter().map(|(view, _)| view)))
            }
            Kind::Result(control, number) => write!(f, "result {number} of {control}"),
        }
    }
}

impl Display for Flow {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.vals().try_for_each(|val| {
            let elem = format!("{:?}", self[val].elem).to_lowercase();
            writeln!(f, "{val}: {elem}{:?} = {}", self.shape(val), self[val].kind)
        })
    }
}
