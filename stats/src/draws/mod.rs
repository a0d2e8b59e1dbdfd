//! [`Draws`] from a posterior, their `summary`, the `warnings` that they earn and their form as `csv`.

mod csv;
mod summary;
mod warnings;

use gradlift_inference::chain::{Transition, Tuning};
use gradlift_inference::diagnostics::Diagnostics;
use gradlift_runtime::{Array, Result};

pub use summary::{Statistics, Summary};

use crate::model::Quantity;

/// Draws from a posterior, by name and on the constrained scale. They print as their [`Summary`].
#[derive(Clone, Debug)]
pub struct Draws {
    /// Each quantity's name, and its draws of the shape `[chains, draws, ..]`.
    quantities: Vec<(String, Array)>,
    transitions: Vec<Vec<Transition>>,
    tuning: Tuning,
    seed: u64,
    summary: Summary,
}

/// What one chain gave after its warm-up.
#[derive(Default)]
pub struct Record {
    /// For each draw, the elements of every quantity.
    pub rows: Vec<f64>,
    /// What the sampler told of each draw.
    pub transitions: Vec<Transition>,
}

/// The draws of chains of one length, which is not zero. `remarks` are warnings about the model.
pub fn collect(
    quantities: &[Quantity],
    records: Vec<Record>,
    tuning: Tuning,
    seed: u64,
    mut remarks: Vec<String>,
) -> Result<Draws> {
    let (chains, length) = (records.len(), records[0].transitions.len());
    let (width, diagnostics) = (records[0].rows.len() / length, Diagnostics::new(chains, length));
    let (mut arrays, mut rows, mut first) = (Vec::new(), Vec::new(), 0);
    for Quantity { name, shape, .. } in quantities {
        let size: usize = shape.iter().product();
        let value = |draw: usize, element: usize| {
            records[draw / length].rows[draw % length * width + first + element]
        };
        let array =
            Array::from_fn([&[chains, length], &shape[..]].concat(), |at| value(at / size, at % size))?;
        for element in 0..size {
            let column = Vec::from_iter((0..chains * length).map(|draw| value(draw, element)));
            rows.push(Statistics::new(element_name(name, shape, element), diagnostics.of(&column)));
        }
        arrays.push((name.clone(), array));
        first += size;
    }
    let transitions: Vec<_> = records.into_iter().map(|record| record.transitions).collect();
    remarks.extend(warnings::about(&rows, &transitions, tuning));
    let divergences = transitions.iter().flatten().filter(|transition| transition.diverged).count();
    let summary = Summary { rows, chains, length, divergences, warnings: remarks };
    Ok(Draws { quantities: arrays, transitions, tuning, seed, summary })
}

/// The name of an element in row-major order, such as `a[2, 0]`.
pub fn element_name(name: &str, shape: &[usize], mut element: usize) -> String {
    let mut indices = Vec::new();
    for extent in shape.iter().rev() {
        indices.insert(0, (element % extent).to_string());
        element /= extent;
    }
    if shape.is_empty() { name.into() } else { format!("{name}[{}]", indices.join(", ")) }
}

impl Draws {
    /// The names of the parameters and derived quantities, in the order of their declarations.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.quantities.iter().map(|(name, _)| name.as_str())
    }

    /// The draws of a quantity, one chain after another along the first axis.
    pub fn get(&self, name: &str) -> Result<Array> {
        let array = self.by_chain(name)?;
        array.reshape([&[self.chains() * self.summary.length], &array.shape()[2..]].concat())
    }

    /// The draws of a quantity, in the shape `[chains, draws, ..]`.
    pub fn by_chain(&self, name: &str) -> Result<Array> {
        find(&self.quantities, name).cloned()
    }

    /// The number of chains.
    pub fn chains(&self) -> usize {
        self.summary.chains
    }

    /// The statistics of every element, and the warnings.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }
}

/// The array of this name, or an error that lists the names.
pub fn find<'a>(quantities: &'a [(String, Array)], name: &str) -> Result<&'a Array> {
    let found = quantities.iter().find(|(own, _)| own == name).map(|(_, array)| array);
    found.ok_or_else(|| summary::unknown(name, quantities.iter().map(|(own, _)| own.as_str())))
}

impl std::fmt::Display for Draws {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.summary.fmt(f)
    }
}
