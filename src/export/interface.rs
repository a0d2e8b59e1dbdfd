//! All that a caller must know of an exported kernel, in no language.

use gradlift_jit::export::{Object, Platform};
use gradlift_runtime::{DType, Error, Result};

use super::{Export, invalid, names};
use crate::Pattern;

pub(super) struct Interface<'a> {
    pub name: &'a str,
    pub platform: Platform,
    pub object: Object,
    /// The arguments, and then the results.
    pub parameters: Vec<Parameter<'a>>,
    /// Each code that a call may return besides 0, and its message. That is the user's text.
    pub messages: Vec<(u32, String)>,
}

/// A tensor that the function takes a pointer to.
pub(super) struct Parameter<'a> {
    pub name: String,
    pub is_result: bool,
    pub dtype: DType,
    pub shape: &'a [usize],
    pub pattern: Option<&'a Pattern>,
}

impl Parameter<'_> {
    /// The real numbers, integers or truth values in it.
    pub fn len(&self) -> usize {
        self.shape.iter().product::<usize>() * (1 + usize::from(self.dtype.is_complex()))
    }

    /// The type of each of those, in C and in Rust.
    pub fn types(&self) -> (&'static str, &'static str) {
        match self.dtype.real() {
            DType::F32 => ("float", "f32"),
            DType::I64 => ("int64_t", "i64"),
            DType::Bool => ("bool", "bool"),
            _ => ("double", "f64"),
        }
    }

    /// A sentence on what it is.
    pub fn about(&self) -> String {
        let role = if self.is_result { "a result" } else { "an argument" };
        let shape = if self.shape.is_empty() { String::new() } else { format!("{:?}", self.shape) };
        let layout = match self.pattern.map(Pattern::shape) {
            Some([height, width]) => format!(", the entries of a sparse {height} by {width} matrix"),
            None => String::new(),
        };
        let parts =
            if self.dtype.is_complex() { ", each as its real and then its imaginary part" } else { "" };
        format!("{}: {role}, {}{shape}{layout}{parts}.", self.name, self.dtype)
    }

    /// The lists that say where the entries of a sparse matrix are, with their names.
    pub fn lists(&self) -> impl Iterator<Item = (&'static str, &[usize])> {
        self.pattern.into_iter().flat_map(|pattern| {
            [
                ("rows", pattern.rows()),
                ("columns", pattern.columns()),
                ("column_starts", pattern.column_starts()),
            ]
        })
    }
}

/// Numbers with commas between them, in lines that start with `indent`.
pub(super) fn listed(numbers: &[usize], indent: &str) -> String {
    let line = |numbers: &[usize]| numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    numbers.chunks(16).map(line).collect::<Vec<_>>().join(&format!(",\n{indent}"))
}

fn named(given: &Option<Vec<String>>, count: usize, role: &str, stem: &str) -> Result<Vec<String>> {
    match given {
        None => Ok((0..count).map(|number| format!("{stem}{number}")).collect()),
        Some(names) if names.len() == count => Ok(names.clone()),
        Some(names) => Err(invalid(format!(
            "the kernel has {count} {role}, but there are {} names for them",
            names.len()
        ))),
    }
}

impl<'a> Interface<'a> {
    /// Checks the request, and compiles the kernel.
    pub fn new(export: &'a Export, target: &str) -> Result<Interface<'a>> {
        let Export { name, kernel, .. } = export;
        names::check_function(name)?;
        let arguments = named(&export.arguments, kernel.inputs().len(), "arguments", "in")?;
        let results = named(&export.results, kernel.outputs().len(), "results", "out")?;
        let names = names::parameters([arguments, results].concat())?;
        let platform = target.parse().map_err(invalid)?;
        let object = kernel.object(name, platform)?;

        let inputs = kernel.inputs().map(|ty| (ty, false, None));
        let outputs =
            kernel.outputs().zip(kernel.patterns()).map(|(ty, pattern)| (ty, true, pattern.as_ref()));
        let parameter = |(name, ((dtype, shape), is_result, pattern))| Parameter {
            name,
            is_result,
            dtype,
            shape,
            pattern,
        };
        let parameters = names.into_iter().zip(inputs.chain(outputs)).map(parameter).collect();
        let message = |(code, error): (u32, Error)| match error
            .tag()
            .and_then(|tag| export.positions.get(tag as usize))
        {
            Some(position) => (code, format!("{error} ({position})")),
            None => (code, error.to_string()),
        };
        let messages = kernel.codes(&object).into_iter().map(message).collect();
        Ok(Interface { name, platform, object, parameters, messages })
    }
}
