//! Sparse Jacobians and Hessians.
//!
//! `analysis` finds the entries from the graph of the derivative. `colouring` groups the columns or rows that share
//! none, `seeds` picks out each group, and `products` differentiates along those and gathers the entries. The result is
//! ordinary graph. `reads` looks through the views of a flat argument, where that lets the seeds repeat.

mod analysis;
mod colouring;
#[cfg(feature = "faer")]
mod faer;
mod lists;
mod matrix;
mod products;
mod reads;
mod seeds;

pub(crate) use matrix::MOST_LINES;
pub use matrix::{Pattern, Sparse};

use crate::derivative::{self, DerivativeError, Obstacle};
use crate::graph::{Args, Builder, Elem, Graph, Id, Op, Rule, Type};
use crate::optimise::tidied;
use colouring::{Colouring, Source};
use lists::Lists;
use products::Function;
use reads::Read;

type Result<T> = std::result::Result<T, DerivativeError>;

/// How many times the fewest colours are worth it for seeds that repeat, since most of their work drops out.
const WORTH_OF_REPEATING: usize = 2;

/// What is known of a matrix, and so which of its entries are wanted.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    General,
    /// The lower triangle of a symmetric matrix.
    Symmetric,
    /// The lower triangle of any.
    Lower,
}

/// The Jacobian of `f` at `args` in the first `active` of them, with values of type `elem`.
pub(crate) fn jacobian(
    b: &mut Builder,
    f: &Graph,
    args: &[Id],
    active: usize,
    elem: Elem,
) -> Result<Sparse<Id>> {
    matrix(b, Function { graph: f, args, active }, Kind::General, elem)
}

/// The lower triangle of the Hessian of the scalar `f`.
pub(crate) fn hessian(
    b: &mut Builder,
    f: &Graph,
    args: &[Id],
    active: usize,
    elem: Elem,
) -> Result<Sparse<Id>> {
    let mut inner = b.nested();
    let inputs = inner.inputs(f.inputs());
    let marks: Vec<bool> = (0..args.len()).map(|k| k < active).collect();
    let (value, pullback, saved) = derivative::linearize(&mut inner, f, &inputs, &marks)?;
    let one = inner.fill_like(value[0], 1.0);
    // The analysis follows a cotangent's zeros through a loop, and gives no entry for the slopes that they meet. An
    // infinite one would then spoil another entry of its colour, unless a mask keeps it out.
    inner.masks_last = !inner.assume_finite;
    let gradient = pullback.apply(&mut inner, &saved, &[Some(one)])?;
    let kind = if has_custom_rule(f) { Kind::Lower } else { Kind::Symmetric };
    matrix(b, Function { graph: &inner.finish(&gradient), args, active }, kind, elem)
}

/// A user's rule need not be the derivative of anything, and its own derivative need not be symmetric.
fn has_custom_rule(graph: &Graph) -> bool {
    graph.ids().any(|id| match &graph.node(id).op {
        Op::Call(call) if matches!(call.rule, Rule::Jvp { .. } | Rule::Vjp { .. }) => true,
        op => op.bodies().any(|body| crate::graph::deeper(|| has_custom_rule(body))),
    })
}

/// The function with an input for each range that it reads, and its entries.
struct Ranges {
    graph: Graph,
    args: Vec<Id>,
    active: usize,
    by_row: Lists,
    /// The element of the argument that each of its columns is.
    columns: Vec<u32>,
}

impl Ranges {
    fn new(b: &mut Builder, f: Function<'_>) -> Result<Option<Ranges>> {
        let Some((graph, reads)) = reads::by_ranges(b, f.graph, f.active) else { return Ok(None) };
        let mut args: Vec<Id> = reads.iter().map(|read| read.of(b, f.args)).collect();
        args.extend(&f.args[f.active..]);
        let by_row = dependences(b, Function { graph: &graph, args: &args, active: reads.len() })?;
        let counts = f.graph.inputs().iter().map(Type::count);
        let starts: Vec<usize> =
            counts.scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        let elements = |read: &Read| (starts[read.input] + read.start..).take(read.ty.count());
        let columns = reads.iter().flat_map(elements).map(|column| column as u32).collect();
        Ok(Some(Ranges { graph, args, active: reads.len(), by_row, columns }))
    }

    fn function(&self) -> Function<'_> {
        Function { graph: &self.graph, args: &self.args, active: self.active }
    }
}

fn matrix(b: &mut Builder, f: Function<'_>, kind: Kind, elem: Elem) -> Result<Sparse<Id>> {
    let graph = reads::unjoined(b, f.graph);
    let f = Function { graph: &graph, ..f };
    let width = graph.inputs()[..f.active].iter().map(Type::count).sum();
    let ranges = Ranges::new(b, f)?;
    let mut by_row = match &ranges {
        Some(Ranges { by_row, columns, .. }) => {
            by_row.map(width, |_, list, new| new.extend(list.iter().map(|&column| columns[column as usize])))
        }
        None => dependences(b, f)?,
    };
    let found = by_row.entries();
    if kind == Kind::Symmetric {
        let mirror = by_row.transposed();
        by_row = by_row.map(width, |row, list, new| new.extend(list.iter().chain(mirror.at(row))));
    }
    // The ranges serve only if each entry is exactly one of theirs.
    let ranges = ranges.filter(|ranges| ranges.by_row.entries() == found && by_row.entries() == found);
    let is_wanted = |row: usize, column: u32| kind == Kind::General || column as usize <= row;
    let by_column = match kind {
        Kind::General => by_row.transposed(),
        _ => by_row
            .map(width, |row, list, new| new.extend(list.iter().filter(|&&at| is_wanted(row, at))))
            .transposed(),
    };

    let mut attempt = |reverse: bool| {
        let plain = match kind {
            Kind::Symmetric => Colouring::symmetric(&by_row),
            _ => Colouring::general(&by_row, reverse, usize::MAX).expect("there is no limit"),
        };
        let regular = ranges.as_ref().filter(|_| !f.has_regular_seeds(&plain)).and_then(|ranges| {
            let colouring = Colouring::general(&ranges.by_row, reverse, WORTH_OF_REPEATING * plain.count())?;
            ranges.function().has_regular_seeds(&colouring).then_some((ranges, colouring))
        });
        let (f, lists, columns, colouring) = match regular {
            Some((ranges, colouring)) => {
                (ranges.function(), &ranges.by_row, Some(&ranges.columns), colouring)
            }
            None => (f, &by_row, None, plain),
        };
        let (mut next, mut sources) =
            (by_column.starts().to_vec(), vec![Source::default(); by_column.entries()]);
        for (row, own) in
            lists.iter().enumerate().flat_map(|(row, list)| list.iter().map(move |&own| (row, own)))
        {
            let column = columns.map_or(own, |columns| columns[own as usize]);
            if is_wanted(row, column) {
                sources[next[column as usize]] = colouring.source(row as u32, own);
                next[column as usize] += 1;
            }
        }
        Ok((f.entries(b, &colouring, &sources, elem)?, colouring.count()))
    };
    let (values, colours) = match attempt(kind != Kind::Symmetric) {
        Err(DerivativeError { kind: Obstacle::UnboundedLoop, .. }) => attempt(false),
        outcome => outcome,
    }?;
    Ok(Sparse { pattern: Pattern::new(&by_column), values, colours })
}

/// For each row of the Jacobian, the columns of its entries.
fn dependences(outer: &Builder, f: Function<'_>) -> Result<Lists> {
    let (mut b, types) = (outer.nested(), &f.graph.inputs()[..f.active]);
    let mut tangents: Vec<Option<Id>> = b.inputs(types).into_iter().map(Some).collect();
    tangents.resize(f.args.len(), None);
    let mut args = b.inputs(types);
    args.extend(captures(&mut b, outer.graph(), &f.args[f.active..]));
    let (_, tangents) = derivative::jvp(&mut b, f.graph, &args, &tangents)?;
    Ok(analysis::dependences(&tidied(&b.finish(&tangents), false), f.active))
}

/// For each of these nodes of `outer`, a copy if it is made of constants alone, and otherwise a new input.
fn captures(b: &mut Builder, outer: &Graph, captured: &[Id]) -> Vec<Id> {
    let needed = outer.needed_by(captured);
    let mut copies: Vec<Option<Id>> = vec![None; outer.len()];
    for id in outer.ids().filter(|id| needed[id.index()]) {
        let node = outer.node(id);
        let args = node.args.iter().map(|arg| copies[arg.index()]).collect::<Option<Args>>();
        let args = args.filter(|_| !matches!(node.op, Op::Input(_)));
        copies[id.index()] = args.map(|args| b.add(node.op.clone(), &args, outer.ty(id).clone()));
    }
    captured.iter().map(|&id| copies[id.index()].unwrap_or_else(|| b.input(outer.ty(id).clone()))).collect()
}
