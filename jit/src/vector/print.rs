//! The text form of the vector IR. `b64x4` is a vector of four 64-bit lanes, and `m64x4` a mask for it.

use std::fmt::{self, Display, Formatter};

use super::{Address, Function, Stmt, Type, Value};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let index = self.index.map(|(index, scale)| format!(" + {scale}*{index}"));
        write!(f, "[{}{} + {}]", self.base, index.unwrap_or_default(), self.offset)
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "vectors of {} bits", 8 * self.vector_bytes)?;
        for (number, argument) in self.arguments.iter().enumerate() {
            writeln!(f, "  argument {number}: {argument:?}")?;
        }
        self.print(f, &self.body, 2)
    }
}

fn list(values: &[Value]) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

impl Function {
    fn type_name(&self, value: Value) -> String {
        let ty = self.ty(value);
        let (bits, lanes) = (8 * ty.width().bytes(), self.vector_bytes / ty.width().bytes());
        match ty {
            Type::Word => "word".to_string(),
            Type::Vector(_) => format!("b{bits}x{lanes}"),
            Type::Mask(_) => format!("m{bits}x{lanes}"),
        }
    }

    fn print(&self, f: &mut Formatter<'_>, stmts: &[Stmt], indent: usize) -> fmt::Result {
        for stmt in stmts {
            write!(f, "{:indent$}", "")?;
            match stmt {
                Stmt::Let(value, inst) => {
                    let op = format!("{:?}", inst.op).to_lowercase();
                    let address = inst.address.map(|address| format!(" {address}")).unwrap_or_default();
                    let line =
                        format!("{value}: {} = {op}{address} {}", self.type_name(*value), list(&inst.args));
                    writeln!(f, "{}", line.trim_end())
                }
                Stmt::Store { value, address, bytes, at } => {
                    writeln!(f, "store {address} = {value}[{at}..{}]", at + bytes)
                }
                Stmt::Loop { counter, step, end, body, .. } => {
                    writeln!(f, "for {counter} in 0..{end} by {step}")?;
                    self.print(f, body, indent + 2)
                }
                Stmt::If { words: [a, b], equal, body } => {
                    writeln!(f, "if {a} {} {b}", if *equal { "==" } else { "!=" })?;
                    self.print(f, body, indent + 2)
                }
                Stmt::Call(words) => writeln!(f, "call {}({})", words[0], list(&words[1..])),
                Stmt::Fail => writeln!(f, "fail"),
            }?;
        }
        Ok(())
    }
}
