//! `load` and `save`.

use super::{Arguments, Builtin, Run};
use crate::data;
use crate::data::table::{Column, Mark, Request};
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Machine, Value};

pub const FILES: &[Builtin] = &[
    Builtin {
        signature: "load(path, column=, separator=, decimal=)",
        about: "Reads an NPY file, or a table such as CSV: its columns of numbers, or one column by name or \
                number. The separator and the decimal mark are found out unless they are given.",
        example: r#"save("table.csv", [[1, 2], [3, 4]]); load("table.csv", column=1)"#,
        result: "[2, 4]",
        run: Run::Read(load),
    },
    Builtin {
        signature: "save(path, x)",
        about: "Writes x to a .npy or .csv file, from which load reads it back exactly.",
        example: r#"save("x.npy", [1, 2]); load("x.npy")"#,
        result: "[1, 2]",
        run: Run::Effect(save),
    },
];

fn load(machine: &Machine, arguments: &Arguments) -> Result<Value> {
    let column = arguments.optional("column", |arguments, name| match arguments.get(name) {
        Value::Text(text) => Ok(Column::Named(text.to_string())),
        _ => arguments.count(name).map(Column::Numbered),
    })?;
    let separator =
        arguments.optional("separator", |arguments, name| match arguments.text(name)?.as_bytes() {
            b"\\t" => Ok(b'\t'),
            &[byte] => Ok(byte),
            _ => Err(arguments.wrong(name, r#"one character, or "\t""#)),
        })?;
    let decimal = arguments.optional("decimal", |arguments, name| match arguments.text(name)? {
        "." => Ok(Mark::Point),
        "," => Ok(Mark::Comma),
        _ => Err(arguments.wrong(name, r#""." or ",""#)),
    })?;
    let path = arguments.text("path")?;
    let (array, warnings) = data::load(&data::path(path), &Request { column, separator, decimal })?;
    for warning in warnings {
        machine.console.report("warning", &Diagnostic::new(warning).about(&format!("`{path}`")));
    }
    Ok(Value::input(array, None))
}

fn save(_: &Machine, arguments: &Arguments) -> Result<Value> {
    data::save(&data::path(arguments.text("path")?), &arguments.array("x")?)?;
    Value::tuple(Vec::new())
}
