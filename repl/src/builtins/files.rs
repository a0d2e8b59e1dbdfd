//! `load` and `save`.

use super::{Arguments, Builtin, Run};
use crate::data;
use crate::data::table::{Column, Mark, Request, Words};
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Machine, Value, known};

pub const LOAD: Builtin = Builtin {
    signature: "load(path, column=, separator=, decimal=, missing=, na=, levels=, skip=0)",
    about: "Reads an NPY file, or a table such as CSV: its columns of numbers, or the column or tuple of \
            columns given by name or number. The separator and the decimal mark are found out unless they are \
            given. missing is the number for an empty cell or NA, and na one more text that means the same. \
            levels is a tuple of texts that are read as 0, 1, and so on. skip lines are ignored at the top.",
    example: r#"save("table.csv", [[1, 2], [3, 4]]); load("table.csv", column=1)"#,
    result: "[2, 4]",
    run: Run::Read(load),
};

pub const SAVE: Builtin = Builtin {
    signature: "save(path, x)",
    about: "Writes x to a .npy or .csv file, from which load reads it back exactly. The result of sample goes \
            to a CSV file for each chain, in CmdStan's layout.",
    example: r#"save("x.npy", [1, 2]); load("x.npy")"#,
    result: "[1, 2]",
    run: Run::Effect(save),
};

fn load(machine: &Machine, arguments: &Arguments) -> Result<Value> {
    let (columns, as_matrix) = arguments.optional("column", columns)?.unwrap_or_default();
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
    let missing = arguments.optional("missing", |arguments, name| {
        let number = known::of(arguments.get(name)).filter(|array| array.shape().is_empty());
        number
            .and_then(|array| array.item().ok())
            .ok_or_else(|| arguments.wrong(name, "a number, such as `nan`"))
    })?;
    let words = Words {
        missing,
        na: arguments.optional("na", texts)?.unwrap_or_default(),
        levels: arguments.optional("levels", texts)?.unwrap_or_default(),
    };
    let skip = arguments.optional("skip", Arguments::count)?.unwrap_or(0);
    let request = Request { columns, as_matrix, separator, decimal, skip, words };
    let path = arguments.text("path")?;
    let (array, warnings) = data::load(&data::path(path), &request)?;
    for warning in warnings {
        machine.console.report("warning", &Diagnostic::new(warning).about(&format!("`{path}`")));
    }
    Ok(Value::input(array, None))
}

/// The columns, and whether they were given as a tuple or a list.
fn columns(arguments: &Arguments, name: &'static str) -> Result<(Vec<Column>, bool)> {
    let value = arguments.get(name);
    let mut columns = Vec::new();
    for part in value.as_tuple().unwrap_or(std::slice::from_ref(value)) {
        if let Value::Text(text) = part {
            columns.push(Column::Named(text.to_string()));
            continue;
        }
        let numbers =
            known::whole_numbers(part, "`column` of `load`").map_err(|error| arguments.blame(name, error))?;
        for number in numbers.1 {
            columns.push(Column::Numbered(arguments.to_count(name, number)?));
        }
    }
    if columns.is_empty() {
        return Err(arguments.wrong(name, "a name, a number or a tuple of them"));
    }
    Ok((columns, value.as_tuple().is_some() || known::of(value).is_some_and(|list| !list.shape().is_empty())))
}

/// One text or a tuple of different ones, without the padding that cells lose too.
pub(super) fn texts(arguments: &Arguments, name: &'static str) -> Result<Vec<String>> {
    let (value, mut texts) = (arguments.get(name), Vec::new());
    let wrong = || arguments.wrong(name, "text in quotes, or a tuple of texts");
    for part in value.as_tuple().unwrap_or(std::slice::from_ref(value)) {
        let Value::Text(text) = part else { return Err(wrong()) };
        let text = text.trim().to_string();
        if texts.contains(&text) {
            return Err(arguments.blame(name, Diagnostic::new(format!("`{name}` has \"{text}\" twice"))));
        }
        texts.push(text);
    }
    if texts.is_empty() { Err(wrong()) } else { Ok(texts) }
}

fn save(_: &Machine, arguments: &Arguments) -> Result<Value> {
    let path = data::path(arguments.text("path")?);
    match arguments.get("x").as_draws() {
        Some(draws) => data::save_draws(&path, draws)?,
        None => data::save(&path, &arguments.array("x")?)?,
    }
    Value::tuple(Vec::new())
}
