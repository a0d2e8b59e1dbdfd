//! Splits a function into what depends on no argument, which is done once, and the rest.
//!
//! `facts` finds what is fixed and what it costs, `plan` chooses the values to store, and `cut` builds the two graphs.
//! Before that, `rewrite` gives the fixed terms of `sums` a sum of their own, spreads `scatters` with fixed indices, and
//! lays tall matrices out in `columns`.

mod columns;
mod cost;
mod cut;
mod facts;
mod plan;
mod rewrite;
mod scatters;
mod sums;

use crate::graph::Graph;
use facts::Facts;
use plan::Planner;

/// What a split must save in each call, to pay for the buffers that it adds.
const LEAST_GAIN: f64 = 16.0;
/// The same for a function with no parameters, whose calls have a shorter way in.
const LEAST_GAIN_FROM_CONSTANTS: f64 = 1024.0;
/// The part of a call that a split must save, to pay for a second compilation.
const LEAST_SHARE: f64 = 1.0 / 64.0;
/// The elements that the interpreter computes in the time that the shortest compilation takes.
const MOST_INTERPRETED: f64 = 16384.0;

/// Which values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storing {
    /// Those that make a call faster.
    Worthwhile,
    /// All that may be, so that small tests meet every case.
    All,
}

/// A function in two optimised parts. A fault of `once` is one that each call of the function would have had.
pub struct Split {
    /// From the parameters to the values that are stored.
    pub once: Graph,
    /// From the function's inputs, and then those values, to its outputs.
    pub each: Graph,
    /// Whether interpreting `once` takes less time than compiling it.
    pub is_brief: bool,
    /// The whole function, if its sums were regrouped.
    pub regrouped: Option<Graph>,
}

/// The parts of an optimised graph whose inputs are so many `arguments` and then parameters, if it gains by them.
///
/// A function of no arguments stays whole: it is called for the sake of that very work.
pub fn split(graph: &Graph, arguments: usize, storing: Storing, assume_finite: bool) -> Option<Split> {
    if arguments == 0 {
        return None;
    }
    let facts = Facts::of_function(graph, arguments);
    let regrouped = rewrite::regrouped(graph, &facts, storing, assume_finite);
    let (graph, facts) = match &regrouped {
        Some(graph) => (graph, Facts::of_function(graph, arguments)),
        None => (graph, facts),
    };
    let mut planner = Planner::new(&facts, storing);
    let plan = planner.plan(graph, facts, 1.0)?;
    let is_brief = planner.interpreted <= MOST_INTERPRETED;
    let least = match storing {
        Storing::All => 0.0,
        Storing::Worthwhile => {
            let calling =
                if graph.inputs().len() > arguments { LEAST_GAIN } else { LEAST_GAIN_FROM_CONSTANTS };
            if is_brief { calling } else { calling.max(LEAST_SHARE * cost::of_run(graph, cost::work)) }
        }
    };
    if !plan.stores || planner.gain < least {
        return None;
    }
    let (once, each) = cut::cut(graph, &plan, arguments, assume_finite);
    Some(Split { once, each, is_brief, regrouped })
}
