//! The text form of the loop IR.
//!
//! `r3` is a register and `e2` an expression of a nest. A place is its buffer and an index in which `i0`, `i1`
//! and so on range over the domain. Buffers are `arg` (the caller's), `const`, `tmp` (scratch), `own` (a thread's
//! scratch) and `block` (a thread's scratch that holds one block of a band).

use std::fmt::{self, Display, Formatter};

use gradlift_runtime::math::Routine;
use gradlift_trace::graph::Scalar;

use super::{Access, Affine, Atom, Buf, Calc, Expr, Home, Mode, Nest, Place, Program, Reg, Step};

impl Display for Reg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

impl Display for Atom {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Atom::Reg(reg) => reg.fmt(f),
            Atom::Const(Scalar::F32(bits)) => write!(f, "{:?}", f32::from_bits(bits)),
            Atom::Const(Scalar::F64(bits)) => write!(f, "{:?}", f64::from_bits(bits)),
            Atom::Const(Scalar::I64(value)) => value.fmt(f),
            Atom::Const(Scalar::Bool(value)) => value.fmt(f),
        }
    }
}

impl Display for Affine {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let moving = self.strides.iter().enumerate().filter(|(_, stride)| **stride != 0);
        let mut terms: Vec<String> = moving
            .map(|(axis, &stride)| if stride == 1 { format!("i{axis}") } else { format!("{stride}*i{axis}") })
            .collect();
        terms.extend(self.shift.map(|reg| reg.to_string()));
        if self.offset != 0 || terms.is_empty() {
            terms.push(self.offset.to_string());
        }
        f.write_str(&terms.join(" + "))
    }
}

impl Display for Calc {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Calc::Unary(op) => f.write_str(&lower_case(op)),
            Calc::Binary(op) | Calc::Terms(op) => f.write_str(&lower_case(op)),
            Calc::Select => f.write_str("select"),
            Calc::Cast => f.write_str("cast"),
            Calc::Math(func) => f.write_str(&lower_case(func)),
            Calc::Divide(_) => f.write_str("floor_div"),
            Calc::Index { len, .. } => write!(f, "index<{len}>"),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.print_steps(f, &self.steps, 0)
    }
}

fn lower_case(name: &impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn routine_name(routine: Routine) -> String {
    let names: Vec<String> = [Some(routine.first), routine.second].iter().flatten().map(lower_case).collect();
    names.join("_")
}

impl Program {
    fn buffer_name(&self, buf: Buf) -> String {
        match self.buffer(buf).home {
            Home::Caller(number) => format!("arg{number}"),
            Home::Pool(_) => format!("const{}", buf.0),
            Home::Scratch => format!("tmp{}", buf.0),
            Home::Thread => format!("own{}", buf.0),
            Home::Block => format!("block{}", buf.0),
            Home::Within { parent, shift: None } => self.buffer_name(parent),
            Home::Within { parent, shift: Some(reg) } => format!("{}[{reg}..]", self.buffer_name(parent)),
        }
    }

    fn place(&self, place: &Place) -> String {
        format!("{}[{}]", self.buffer_name(place.buf), place.at)
    }

    fn places(&self, places: &[Place]) -> String {
        list(places.iter().map(|place| self.place(place)))
    }

    fn access(&self, access: &Access) -> String {
        let Some((index, stride)) = &access.index else { return self.place(&access.place) };
        format!(
            "{}[{} + {stride}*{}]",
            self.buffer_name(access.place.buf),
            access.place.at,
            self.place(index)
        )
    }

    fn print_nest(&self, f: &mut Formatter<'_>, nest: &Nest, indent: usize) -> fmt::Result {
        for (number, (expr, elem)) in nest.exprs.iter().enumerate() {
            let text = match expr {
                Expr::Scalar(atom) => atom.to_string(),
                Expr::Load(access) => self.access(access),
                Expr::Iota(affine) => affine.to_string(),
                Expr::Calc(calc, args) => {
                    format!("{calc}({})", list(args.iter().map(|arg| format!("e{arg}"))))
                }
            };
            writeln!(f, "{:indent$}e{number}: {} = {text}", "", lower_case(elem))?;
        }
        for store in &nest.stores {
            let (target, value) = (self.access(&store.access), store.value);
            match store.mode {
                Mode::Set => writeln!(f, "{:indent$}{target} = e{value}", ""),
                Mode::Add => writeln!(f, "{:indent$}{target} += e{value}", ""),
                Mode::Reduce { kind, fresh } => {
                    let sign = if fresh { "=" } else { "<-" };
                    writeln!(f, "{:indent$}{target} {sign} {} of e{value}", "", lower_case(&kind))
                }
            }?;
        }
        Ok(())
    }

    /// The step's first line.
    fn heading(&self, step: &Step) -> String {
        match step {
            Step::Let { reg, calc, args } => format!("{reg} = {calc}({})", list(args)),
            Step::Load { reg, place } => format!("{reg} = {}", self.place(place)),
            Step::Store { place, value } => format!("{} = {value}", self.place(place)),
            Step::Call(call) => {
                format!("{} = {}({})", list(&call.results), routine_name(call.routine), list(&call.args))
            }
            Step::Nest(nest) => format!("nest {:?}", nest.extents),
            Step::Map(map) => {
                let (results, args) = (self.places(&map.results), self.places(&map.args));
                format!("map {:?}: {results} = {}({args})", map.extents, routine_name(map.routine))
            }
            Step::Product(product) => {
                let [a, b, c] = [&product.a, &product.b, &product.c].map(|place| self.place(place));
                format!(
                    "matmul {:?}: {c} {} {a} * {b}",
                    product.extents,
                    if product.accumulate { "+=" } else { "=" }
                )
            }
            Step::Linalg(call) => {
                let (result, args, plan) = (self.place(&call.result), self.places(&call.args), &call.plan);
                let shapes: Vec<_> = plan.operands.iter().map(|operand| &operand.shape).collect();
                format!("{} {} of {shapes:?}: {result} = ({args})", plan.kind.name(), plan.batch)
            }
            Step::Band(band) => {
                let chunks = band
                    .chunks
                    .as_ref()
                    .map(|chunks| format!(", chunk {} of {}", chunks.number, chunks.count));
                format!("band {} in blocks of {}{}", band.extent, band.block, chunks.unwrap_or_default())
            }
            Step::Loop(repeat) => {
                let carries = repeat
                    .carries
                    .iter()
                    .map(|c| format!("{} = ({}: {} then {})", c.after, c.inside, c.initial, c.next));
                let chunks = repeat.chunk.map(|steps| format!(", in chunks of {steps}")).unwrap_or_default();
                let kind = if repeat.guard.is_some() { "while" } else { "loop" };
                format!(
                    "{} = {kind} {} in 0..{}{chunks} [{}]",
                    repeat.taken,
                    repeat.step,
                    repeat.trips,
                    list(carries)
                )
            }
            Step::Branch(branch) => {
                let [then, otherwise] = branch.sides.each_ref().map(|(_, values)| list(values));
                format!("if {} [{}] = [{then}] or [{otherwise}]", branch.condition, list(&branch.results))
            }
            Step::Fork(_) => "fork".to_string(),
            Step::Function(_) => "function".to_string(),
            Step::Straight(_) => "straight".to_string(),
        }
    }

    fn print_steps(&self, f: &mut Formatter<'_>, steps: &[Step], indent: usize) -> fmt::Result {
        for step in steps {
            writeln!(f, "{:indent$}{}", "", self.heading(step))?;
            if let Step::Nest(nest) = step {
                self.print_nest(f, nest, indent + 2)?;
            }
            for (number, body) in step.bodies().enumerate() {
                if number > 0 {
                    let word = match step {
                        Step::Branch(_) => "else",
                        Step::Fork(_) => "beside",
                        _ => "each block",
                    };
                    writeln!(f, "{:indent$}{word}", "")?;
                }
                self.print_steps(f, body, indent + 2)?;
            }
        }
        Ok(())
    }
}
