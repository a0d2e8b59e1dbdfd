//! Sets of elements that are known at trace time: what some slices of a tensor read, for one.

use smallvec::SmallVec;

use super::{Axes, Shape, Span, Window};

/// The most blocks that are compared pair by pair.
const MAX_COMPARED: usize = 16;

/// The positions `first, first + step, .., last` of an axis. A single position has the step 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Run {
    pub first: usize,
    pub last: usize,
    pub step: usize,
}

impl Run {
    fn new(first: usize, last: usize, step: usize) -> Run {
        Run { first, last, step: if first == last { 1 } else { step } }
    }

    /// All of an axis, which is not empty.
    pub fn all(extent: usize) -> Run {
        Run::new(0, extent - 1, 1)
    }

    pub fn count(self) -> usize {
        (self.last - self.first) / self.step + 1
    }

    pub fn span(self) -> Span {
        Span { start: self.first, step: self.step as isize }
    }

    fn phase(self) -> (usize, usize) {
        (self.step, self.first % self.step)
    }

    fn contains(self, other: Run) -> bool {
        self.first <= other.first
            && other.last <= self.last
            && (self.step == 1 || self.phase() == other.phase())
    }

    /// The part from `low` to `high`, if there is one.
    fn within(self, low: usize, high: usize) -> Option<Run> {
        let first = self.first + low.saturating_sub(self.first).next_multiple_of(self.step);
        let length = self.last.min(high).checked_sub(first)?;
        Some(Run::new(first, first + length - length % self.step, self.step))
    }

    /// Which of the `extent` elements of `span` lie in this run, if any do. One of the two has the step 1.
    fn seen_through(self, span: Span, extent: usize) -> Option<Run> {
        let seen = Run::of(span, extent);
        let shared = if seen.step == 1 {
            self.within(seen.first, seen.last)
        } else {
            seen.within(self.first, self.last)
        }?;
        let [a, b] = [shared.first, shared.last].map(|at| at.abs_diff(span.start) / seen.step);
        Some(Run::new(a.min(b), a.max(b), self.step))
    }

    fn of(span: Span, extent: usize) -> Run {
        let end = span.at(extent - 1);
        Run::new(span.start.min(end), span.start.max(end), span.step.unsigned_abs())
    }
}

/// A run along each axis.
pub(crate) type Block = SmallVec<[Run; 4]>;

/// A union of blocks, which may overlap. An operation gives `None` where strides leave no such form.
#[derive(Clone, Debug, Default)]
pub(crate) struct Region {
    blocks: Vec<Block>,
}

impl Region {
    /// All of a tensor that is not empty.
    pub fn all(shape: &[usize]) -> Region {
        Region { blocks: vec![shape.iter().map(|&extent| Run::all(extent)).collect()] }
    }

    /// The elements of some windows, each with its shape.
    pub fn of<'a>(windows: impl IntoIterator<Item = (&'a [Span], &'a [usize])>) -> Region {
        let block = |(window, shape): (&[Span], &[usize])| {
            window.iter().zip(shape).map(|(&span, &extent)| Run::of(span, extent)).collect()
        };
        Region::merged(windows.into_iter().filter(|(_, shape)| !shape.contains(&0)).map(block).collect())
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Each block as a window and its shape.
    pub fn windows(&self) -> impl Iterator<Item = (Window, Shape)> {
        let window = |block: &Block| block.iter().map(|run| run.span()).collect();
        self.blocks.iter().map(move |block| (window(block), block.iter().map(|run| run.count()).collect()))
    }

    pub fn union(&self, other: &Region) -> Region {
        Region::merged([&self.blocks[..], &other.blocks].concat())
    }

    /// What is left outside a window of this shape.
    pub fn without(&self, window: &[Span], shape: &[usize]) -> Option<Region> {
        let mut blocks = Vec::new();
        for block in &self.blocks {
            let mut rest = block.clone();
            for (axis, (&span, &extent)) in window.iter().zip(shape).enumerate() {
                let (run, hole) = (rest[axis], Run::of(span, extent));
                if hole.step != 1 && !hole.contains(run) {
                    return None;
                }
                let before = hole.first.checked_sub(1).and_then(|high| run.within(0, high));
                for outside in before.into_iter().chain(run.within(hole.last + 1, run.last)) {
                    rest[axis] = outside;
                    blocks.push(rest.clone());
                }
                let Some(inside) = run.within(hole.first, hole.last) else { break };
                rest[axis] = inside;
            }
        }
        Some(Region::merged(blocks))
    }

    /// The region in a window of this shape.
    pub fn sliced(&self, window: &[Span], shape: &[usize]) -> Option<Region> {
        let is_plain = |(run, span): (&Run, &Span)| run.step == 1 || span.step.abs() == 1;
        let seen = |block: &Block| {
            let runs = block.iter().zip(window).zip(shape);
            runs.map(|((run, &span), &extent)| run.seen_through(span, extent)).collect()
        };
        let possible = self.blocks.iter().all(|block| block.iter().zip(window).all(is_plain));
        possible.then(|| Region::merged(self.blocks.iter().filter_map(seen).collect()))
    }

    /// The region in a tensor that has gained or lost axes of extent 1.
    pub fn reshaped(&self, from: &[usize], to: &[usize]) -> Option<Region> {
        let is_long = |extent: &&usize| **extent != 1;
        let moved = |block: &Block| {
            let mut long = block.iter().zip(from).filter(|(_, extent)| is_long(extent)).map(|(&run, _)| run);
            let run = |extent| if is_long(&extent) { long.next() } else { Some(Run::all(1)) };
            to.iter().filter_map(run).collect()
        };
        let possible = from.iter().filter(is_long).eq(to.iter().filter(is_long));
        possible.then(|| Region { blocks: self.blocks.iter().map(moved).collect() })
    }

    /// The region in a tensor whose axes of extent 1 have been stretched, to a shape that is not empty.
    pub fn stretched(&self, from: &[usize], to: &[usize]) -> Region {
        let wide = |(axis, &run): (usize, &Run)| if from[axis] == 1 { Run::all(to[axis]) } else { run };
        Region {
            blocks: self.blocks.iter().map(|block| block.iter().enumerate().map(wide).collect()).collect(),
        }
    }

    /// The lines along `axes` that meet the region. The axes stay, with extent 1.
    pub fn projected(&self, axes: Axes) -> Region {
        let flat = |(axis, &run): (usize, &Run)| if axes.contains(axis) { Run::all(1) } else { run };
        Region::merged(self.blocks.iter().map(|block| block.iter().enumerate().map(flat).collect()).collect())
    }

    /// The union in fewer blocks. Those that differ along one axis only are joined where they meet.
    fn merged(mut blocks: Vec<Block>) -> Region {
        let rank = blocks.first().map_or(0, Block::len);
        loop {
            let before = blocks.len();
            for axis in (0..rank).rev() {
                blocks = joined_along(blocks, axis);
            }
            if blocks.len() == before {
                break;
            }
        }
        if blocks.len() <= MAX_COMPARED {
            for k in (0..blocks.len()).rev() {
                let covers = |other: &Block| other.iter().zip(&blocks[k]).all(|(a, &b)| a.contains(b));
                if blocks.iter().enumerate().any(|(j, other)| j != k && covers(other)) {
                    blocks.remove(k);
                }
            }
        }
        Region { blocks }
    }
}

fn joined_along(blocks: Vec<Block>, axis: usize) -> Vec<Block> {
    let split = |mut block: Block| {
        let run = block.remove(axis);
        (block, run.phase(), run)
    };
    let mut keyed: Vec<_> = blocks.into_iter().map(split).collect();
    keyed.sort_unstable();
    let mut joined = Vec::new();
    for group in keyed.chunk_by(|a, b| a.0 == b.0 && a.2.step == b.2.step) {
        let mut runs: Vec<Run> = Vec::new();
        for &(_, phase, run) in group {
            match runs.last_mut() {
                Some(open) if open.phase() == phase && run.first <= open.last + run.step => {
                    open.last = open.last.max(run.last);
                }
                _ => runs.push(run),
            }
        }
        // The runs no longer overlap, so their count tells whether they interleave with no gap.
        let hull = |a: Run, b: &Run| Run::new(a.first.min(b.first), a.last.max(b.last), 1);
        let hull = runs.iter().fold(runs[0], hull);
        if hull.count() == runs.iter().map(|run| run.count()).sum() {
            runs = vec![hull];
        }
        for run in runs {
            let mut block = group[0].0.clone();
            block.insert(axis, run);
            joined.push(block);
        }
    }
    joined
}
