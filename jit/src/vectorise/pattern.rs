//! The axes of a nest, and the access pattern of each load and store along them.

use gradlift_trace::graph::Elem;
use hashbrown::{HashMap, HashSet};

use super::Context;
use crate::loops::{Access, Expr, Nest, Place};
use crate::memory::Origin;
use crate::vector::BLOCK;

/// The extent of a loop, which is at least 1.
#[derive(Clone, Copy, Debug)]
pub struct Count {
    /// The extent; in a band, that in a whole block and that in the last.
    pub cases: [usize; 2],
    /// Where the two differ, the points for each row of the block.
    pub per_row: usize,
}

impl Count {
    pub fn most(self) -> usize {
        self.cases[0]
    }

    pub fn fixed(self) -> Option<usize> {
        (self.cases[0] == self.cases[1]).then_some(self.cases[0])
    }
}

/// One axis: its extent, and the bytes by which a step moves each pointer.
#[derive(Clone, Debug)]
pub struct Axis {
    pub count: Count,
    pub strides: Vec<i64>,
    /// Whether a point reads what the point before it stored.
    pub is_recurrent: bool,
}

/// Where a pointer starts. Places with one origin and equal strides share a pointer.
pub struct Pointer {
    pub origin: Origin,
    /// The bytes by which each row of a band before the current block moves it.
    pub band_stride: i64,
}

/// An address or a number that follows one of the pointers at a fixed distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    pub pointer: usize,
    pub distance: i64,
}

impl Stream {
    /// The stream this many steps further along an axis.
    pub fn along(self, axis: &Axis, steps: usize) -> Stream {
        Stream { distance: self.distance + axis.strides[self.pointer] * steps as i64, ..self }
    }
}

/// How a load or a store goes through memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub data: Stream,
    /// The indices that move it, and the bytes per unit.
    pub index: Option<(Stream, i64)>,
    pub elem: Elem,
    /// Whether the nest leaves that memory as it is.
    pub is_stable: bool,
}

impl Pattern {
    /// Whether indices from memory move it along the axis.
    pub fn is_indexed(&self, axis: &Axis) -> bool {
        self.index.is_some_and(|(index, _)| axis.strides[index.pointer] != 0)
    }

    pub fn stride(&self, axis: &Axis) -> i64 {
        axis.strides[self.data.pointer]
    }

    /// Whether it is one element all along the axis.
    pub fn is_invariant(&self, axis: &Axis) -> bool {
        self.stride(axis) == 0 && !self.is_indexed(axis)
    }

    pub fn is_contiguous(&self, axis: &Axis) -> bool {
        self.stride(axis) == self.elem.size() as i64 && !self.is_indexed(axis)
    }

    /// Whether two points along the axis may have the same element.
    pub fn may_collide(&self, axis: &Axis) -> bool {
        self.stride(axis) == 0 || self.is_indexed(axis)
    }

    /// The pattern this many steps further along an axis.
    pub fn along(self, axis: &Axis, steps: usize) -> Pattern {
        let index = self.index.map(|(index, unit)| (index.along(axis, steps), unit));
        Pattern { data: self.data.along(axis, steps), index, ..self }
    }

    /// The pattern of the element this many places further on in memory.
    pub fn beside(self, places: isize) -> Pattern {
        let distance = self.data.distance + places as i64 * self.elem.size() as i64;
        Pattern { data: Stream { distance, ..self.data }, ..self }
    }
}

/// Accesses of which some may be interleaved: they take neighbouring elements at each point, as those of `[n, 3]`
/// data do. A block's worth of them moves together, and is transposed in registers.
#[derive(Default)]
pub struct Interleaved(HashSet<Pattern>);

impl FromIterator<Pattern> for Interleaved {
    fn from_iter<I: IntoIterator<Item = Pattern>>(patterns: I) -> Interleaved {
        Interleaved(patterns.into_iter().filter(|pattern| pattern.elem != Elem::Bool).collect())
    }
}

impl Interleaved {
    /// The position of `pattern` in its group, if it has one. With `overlap`, the last group of a run may share
    /// members with the one before it.
    pub fn position(&self, pattern: Pattern, overlap: bool) -> Option<usize> {
        let size = BLOCK / pattern.elem.size();
        let run =
            |direction: isize| (1..).take_while(move |k| self.0.contains(&pattern.beside(direction * k)));
        if !self.0.contains(&pattern) {
            return None;
        }
        let (before, after) = (run(-1).count(), run(1).take(size).count());
        match before % size {
            position if position + after + 1 >= size => Some(position),
            _ => (overlap && before + after + 1 >= size).then(|| size - 1 - after),
        }
    }
}

/// The memory of a nest.
pub struct Accesses {
    pub pointers: Vec<Pointer>,
    /// For each expression that is a load or an `Iota`, its pattern.
    pub loads: Vec<Option<Pattern>>,
    pub stores: Vec<Pattern>,
}

struct Survey<'c> {
    context: Context<'c>,
    written: HashSet<crate::loops::Buf>,
    numbers: HashMap<(Origin, Vec<i64>), usize>,
    pointers: Vec<Pointer>,
    /// For each pointer, the bytes per step of each of the nest's axes.
    strides: Vec<Vec<i64>>,
}

/// The accesses of a nest, and its axes. Neighbouring axes are merged where every pointer allows.
pub fn survey(context: Context<'_>, nest: &Nest) -> (Accesses, Vec<Axis>) {
    let written = nest.stores.iter().map(|store| context.program.owner(store.access.place.buf)).collect();
    let mut survey =
        Survey { context, written, numbers: HashMap::new(), pointers: Vec::new(), strides: Vec::new() };
    let load = |(expr, _): &(Expr, Elem)| match expr {
        Expr::Load(access) => Some(survey.pattern(access)),
        Expr::Iota(affine) => {
            let data = survey.stream(Origin::of_number(affine), &affine.strides, 1);
            Some(Pattern { data, index: None, elem: Elem::I64, is_stable: true })
        }
        Expr::Scalar(_) | Expr::Calc(..) => None,
    };
    let loads = nest.exprs.iter().map(load).collect();
    let stores = nest.stores.iter().map(|store| survey.pattern(&store.access)).collect();
    let axes = survey.axes(nest);
    (Accesses { pointers: survey.pointers, loads, stores }, axes)
}

impl Survey<'_> {
    fn pattern(&mut self, access: &Access) -> Pattern {
        let Context { program, layout, .. } = self.context;
        let elem = program.buffer(access.place.buf).elem;
        let is_stable = !self.written.contains(&program.owner(access.place.buf));
        let mut stream =
            |place: &Place, size| self.stream(layout.resolve(program, place), &place.at.strides, size);
        let index = access.index.as_ref();
        let index = index.map(|(place, stride)| (stream(place, 8), *stride as i64 * elem.size() as i64));
        Pattern { data: stream(&access.place, elem.size()), index, elem, is_stable }
    }

    fn stream(&mut self, (origin, distance): (Origin, i64), strides: &[isize], size: usize) -> Stream {
        let strides = strides.iter().map(|&stride| stride as i64 * size as i64).collect();
        let pointer = *self.numbers.entry((origin, strides)).or_insert_with_key(|(origin, strides)| {
            let follows_band = self.context.block_rows.is_some() && !origin.is_block();
            self.pointers.push(Pointer {
                origin: origin.clone(),
                band_stride: if follows_band { strides[0] } else { 0 },
            });
            self.strides.push(strides.clone());
            self.pointers.len() - 1
        });
        Stream { pointer, distance }
    }

    fn axes(&self, nest: &Nest) -> Vec<Axis> {
        let mut axes = Vec::<Axis>::new();
        for (number, &extent) in nest.extents.iter().enumerate() {
            let cases = self.context.block_rows.filter(|_| number == 0 && extent > 1).unwrap_or([extent; 2]);
            let strides: Vec<i64> = self.strides.iter().map(|strides| strides[number]).collect();
            let continues =
                |outer: &Axis| outer.strides.iter().zip(&strides).all(|(&a, &b)| a == b * extent as i64);
            match axes.last_mut() {
                _ if cases[0] == 1 => {}
                Some(outer) if nest.recurrence.is_none() && continues(outer) => {
                    let Count { cases, per_row } = outer.count;
                    outer.count =
                        Count { cases: cases.map(|count| count * extent), per_row: per_row * extent };
                    outer.strides = strides;
                }
                _ => {
                    let is_recurrent = nest.recurrence == Some(number);
                    axes.push(Axis { count: Count { cases, per_row: 1 }, strides, is_recurrent });
                }
            }
        }
        if axes.is_empty() {
            let count = Count { cases: [1; 2], per_row: 1 };
            axes.push(Axis { count, strides: vec![0; self.pointers.len()], is_recurrent: false });
        }
        axes
    }
}
