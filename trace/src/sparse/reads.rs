//! Takes the views off both ends of a function, so that the shapes in which it computes can be seen.
//!
//! A solver hands over one flat vector, which the function cuts into ranges of rows: `w[:-1]` and `w[1:]`. Neighbouring
//! rows of `w` then need different colours. With an input for each range they do not, and every row has the same seeds.

use hashbrown::HashMap;

use super::seeds::{LONGEST_PERIOD, period};
use crate::graph::{Args, Builder, Graph, Id, Op, Span, Type};

/// The most times, on average, that the ranges may cover an element of the argument.
const MOST_OVERLAP: usize = 8;
/// The most parts of a concatenation that become outputs of their own.
const MOST_PARTS: usize = 64;

/// Consecutive elements of one of the function's inputs.
#[derive(Clone)]
pub(super) struct Read {
    pub input: usize,
    pub start: usize,
    pub ty: Type,
}

impl Read {
    fn key(&self) -> [usize; 3] {
        [self.input, self.start, self.ty.count()]
    }

    /// Its elements among those of `args`.
    pub fn of(&self, b: &mut Builder, args: &[Id]) -> Id {
        let whole = args[self.input];
        let flat = b.reshape(whole, &[b.ty(whole).count()]);
        let range = b.narrow(flat, 0, self.start, self.ty.count());
        b.reshape(range, &self.ty.shape)
    }
}

/// The same function, whose outputs have the same elements in the same order, but were not reshaped or joined.
pub(super) fn unjoined(outer: &Builder, f: &Graph) -> Graph {
    let mut b = outer.nested();
    let inputs = b.inputs(f.inputs());
    let (mut pending, mut parts) = (b.inline(f, &inputs), Vec::new());
    pending.reverse();
    while let Some(id) = pending.pop() {
        let node = b.node(id);
        match node.op {
            Op::Reshape | Op::Settle => pending.push(node.args[0]),
            Op::Concat(axis)
                if parts.len() + pending.len() + node.args.len() <= MOST_PARTS
                    && b.shape(id)[..axis].iter().all(|&extent| extent == 1) =>
            {
                pending.extend(node.args.iter().rev())
            }
            _ => parts.push(id),
        }
    }
    b.finish(&parts)
}

/// `f` with an input for each range that it reads of its first `active` inputs, in place of those.
pub(super) fn by_ranges(outer: &Builder, f: &Graph, active: usize) -> Option<(Graph, Vec<Read>)> {
    let size: usize = f.inputs()[..active].iter().map(Type::count).sum();
    if size <= LONGEST_PERIOD {
        return None;
    }
    // For each node, the range that it is. For a slice that takes parts of rows, the range of those rows.
    let (mut ranges, mut rows): (Vec<Option<Read>>, _) = (Vec::with_capacity(f.len()), HashMap::new());
    let mut used = Vec::new();
    for id in f.ids() {
        let (node, ty) = (f.node(id), f.ty(id));
        let whole = node.args.first().and_then(|arg| ranges[arg.index()].clone());
        ranges.push(match (&node.op, whole) {
            (&Op::Input(input), _) if (input as usize) < active => {
                Some(Read { input: input as usize, start: 0, ty: ty.clone() })
            }
            (Op::Reshape, Some(whole)) => Some(Read { ty: ty.clone(), ..whole }),
            (Op::Slice(window), Some(mut range)) if window.first().is_some_and(|span| span.step == 1) => {
                range.start += window[0].start * range.ty.shape[1..].iter().product::<usize>();
                range.ty.shape[0] = ty.shape[0];
                if range.ty == *ty && window[1..].iter().all(|&span| span == Span::ALL) {
                    Some(range)
                } else {
                    used.push(range.clone());
                    rows.insert(id, range);
                    None
                }
            }
            _ => {
                used.extend(node.args.iter().filter_map(|arg| ranges[arg.index()].clone()));
                None
            }
        });
    }
    used.extend(f.outputs().iter().filter_map(|id| ranges[id.index()].clone()));
    used.sort_by_key(|read| (read.key(), std::cmp::Reverse(period(&read.ty.shape))));
    used.dedup_by_key(|read| read.key());
    if used.iter().map(|read| read.ty.count()).sum::<usize>() > MOST_OVERLAP * size {
        return None;
    }

    let mut b = outer.nested();
    let inputs: HashMap<_, Id> = used.iter().map(|read| (read.key(), b.input(read.ty.clone()))).collect();
    let others = b.inputs(&f.inputs()[active..]);
    let input = |b: &mut Builder, read: &Read| Some(b.reshape(*inputs.get(&read.key())?, &read.ty.shape));
    let mut values: Vec<Option<Id>> = Vec::with_capacity(f.len());
    for id in f.ids() {
        let (node, ty) = (f.node(id), f.ty(id));
        b.site = node.site;
        values.push(match (&node.op, &ranges[id.index()], rows.get(&id)) {
            (_, Some(range), _) => input(&mut b, range),
            (Op::Slice(window), _, Some(range)) => {
                let window: Vec<Span> =
                    std::iter::once(Span::ALL).chain(window[1..].iter().copied()).collect();
                input(&mut b, range).map(|rows| b.slice(rows, &window, &ty.shape))
            }
            (&Op::Input(number), ..) => Some(others[number as usize - active]),
            (op, ..) => {
                let args: Args = node.args.iter().map(|arg| values[arg.index()]).collect::<Option<_>>()?;
                Some(b.add(op.clone(), &args, ty.clone()))
            }
        });
    }
    let outputs: Vec<Id> = f.outputs().iter().map(|id| values[id.index()]).collect::<Option<_>>()?;
    Some((b.finish(&outputs), used))
}
