//! The columns that the user asked for, by name or by number.

use super::Column;
use super::layout::Layout;
use crate::diagnostic::{Diagnostic, Result, count};

/// The columns with this name, or else with it in another case.
pub fn matching(names: &[String], wanted: &str) -> Vec<usize> {
    let loose = |name: &str| name.trim().to_lowercase();
    // Decoding turns each accent of a file in an old code page into U+FFFD.
    let mangled: String = loose(wanted).chars().map(|c| if c.is_ascii() { c } else { '\u{fffd}' }).collect();
    let find =
        |test: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| test(&names[at])).collect::<Vec<_>>();
    let exact = find(&|name| name == wanted);
    if exact.is_empty() {
        find(&|name| loose(name) == loose(wanted) || loose(name) == mangled)
    } else {
        exact
    }
}

pub fn choose(layout: &Layout, column: &Column) -> Result<usize> {
    let by_number = "`column=` also takes a number, from 0";
    match column {
        Column::Numbered(column) if *column < layout.width => Ok(*column),
        Column::Numbered(column) => {
            let width = count(layout.width, "column");
            Err(Diagnostic::new(format!(
                "there is no column {column}: the table has {width}, counted from 0"
            )))
        }
        Column::Named(name) => match matching(&layout.names, name)[..] {
            [column] => Ok(column),
            [] if layout.names.is_empty() => {
                Err(Diagnostic::new(format!("there is no column `{name}`: the table has no header"))
                    .help(by_number))
            }
            [] => {
                let names: Vec<_> = (0..layout.width.min(30)).map(|column| layout.title(column)).collect();
                Err(Diagnostic::new(format!("there is no column `{name}` among {}", names.join(", ")))
                    .suggest(name, layout.names.iter().map(String::as_str)))
            }
            _ => Err(Diagnostic::new(format!("`{name}` is ambiguous: several columns have that name"))
                .help(by_number)),
        },
    }
}
