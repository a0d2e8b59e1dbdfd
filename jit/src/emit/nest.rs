//! Plans the loops of a nest: which pointers it steps, which axes merge, and which axis is innermost.

use cranelift_codegen::ir::Value;
use gradlift_trace::graph::Elem;
use hashbrown::HashMap;

use super::Emitter;
use super::address::Origin;
use super::row::Row;
use super::walk::{Axis, Count};
use crate::loops::{Access, Atom, Expr, Mode, Nest, Place, Store, identity, points};

/// A nest with this many points checks for cancellation at each row.
const LONG_NEST: usize = 1 << 28;

/// An address or a number that follows one of the nest's pointers at a fixed distance.
#[derive(Clone, Copy)]
pub struct Stream {
    pub pointer: usize,
    pub distance: i64,
}

/// An access as streams.
#[derive(Clone, Copy)]
pub struct Route {
    pub data: Stream,
    /// The indices that move it, and the bytes per unit.
    pub index: Option<(Stream, i64)>,
    pub elem: Elem,
}

/// The pointers of a nest. Places with one origin and equal strides share one.
#[derive(Default)]
struct Pointers {
    numbers: HashMap<(Origin, Vec<i64>), usize>,
    starts: Vec<Value>,
    /// For each pointer, the bytes per step of each axis.
    strides: Vec<Vec<i64>>,
}

impl Emitter<'_, '_> {
    pub(super) fn nest(&mut self, nest: &Nest) {
        let mut pointers = Pointers::default();
        let mut route = |(expr, _): &(Expr, Elem)| match expr {
            Expr::Load(access) => Some(self.route(&mut pointers, access)),
            Expr::Iota(affine) => {
                let data = self.stream(&mut pointers, Origin::of_number(affine), &affine.strides, 1);
                Some(Route { data, index: None, elem: Elem::I64 })
            }
            Expr::Scalar(_) | Expr::Calc(..) => None,
        };
        let loads: Vec<Option<Route>> = nest.exprs.iter().map(&mut route).collect();
        let stores: Vec<Route> =
            nest.stores.iter().map(|store| self.route(&mut pointers, &store.access)).collect();

        let (mut axes, recurrence) = self.axes(nest, &pointers);
        let cost = |&number: &usize| {
            let (axis, serial) = (&axes[number], recurrence == Some(number));
            let read = |(route, (expr, _)): (&Option<Route>, &(Expr, Elem))| match (route, expr) {
                (Some(route), Expr::Load(_)) => route.cost(axis),
                _ => 0,
            };
            let reads: usize = loads.iter().zip(&nest.exprs).map(read).sum();
            let writes: usize = stores.iter().map(|route| 2 * route.cost(axis)).sum();
            let per_point = (reads + writes + nest.exprs.len()) * if serial { 4 } else { 1 };
            let per_row =
                16 + 8 * stores.iter().filter(|route| route.stays(axis)).count() + 2 * pointers.starts.len();
            16 * per_point + 16 * per_row / axis.count.most()
        };
        let innermost = (0..axes.len()).rev().min_by_key(cost).expect("there is an axis");
        let inner = axes.remove(innermost);

        // A fresh total that takes more than one row must start from the identity.
        let mut modes: Vec<Mode> = nest.stores.iter().map(|store| store.mode).collect();
        for ((store, route), mode) in nest.stores.iter().zip(&stores).zip(&mut modes) {
            if let Mode::Reduce { fresh: fresh @ true, .. } = mode
                && axes.iter().any(|axis| route.stays(axis))
            {
                self.nest(&starting_nest(nest, store));
                *fresh = false;
            }
        }
        let row = Row::new(self, nest, (loads, stores, modes), inner, recurrence != Some(innermost));
        let long = points(&nest.extents) >= LONG_NEST;
        self.walk(&axes, &pointers.starts, &mut |this, pointers| {
            if long {
                this.poll();
            }
            row.emit(this, pointers);
        });
    }

    fn route(&mut self, pointers: &mut Pointers, access: &Access) -> Route {
        let elem = self.unit.program.buffer(access.place.buf).elem;
        let mut stream =
            |place: &Place, size| self.stream(pointers, self.resolve(place), &place.at.strides, size);
        let index = access
            .index
            .as_ref()
            .map(|(place, stride)| (stream(place, 8), *stride as i64 * elem.size() as i64));
        Route { data: stream(&access.place, elem.size()), index, elem }
    }

    fn stream(
        &mut self,
        pointers: &mut Pointers,
        (origin, distance): (Origin, i64),
        strides: &[isize],
        size: usize,
    ) -> Stream {
        let strides = strides.iter().map(|&stride| stride as i64 * size as i64).collect();
        let pointer = *pointers.numbers.entry((origin, strides)).or_insert_with_key(|(origin, strides)| {
            pointers.starts.push(self.block_pointer(origin, strides[0]));
            pointers.strides.push(strides.clone());
            pointers.starts.len() - 1
        });
        Stream { pointer, distance }
    }

    /// The loops, with neighbouring axes merged where every pointer allows, and which is the recurrence.
    fn axes(&mut self, nest: &Nest, pointers: &Pointers) -> (Vec<Axis>, Option<usize>) {
        let (mut axes, mut recurrence) = (Vec::<Axis>::new(), None);
        for (number, &extent) in nest.extents.iter().enumerate() {
            let axis = Axis {
                count: self.extent(extent, number == 0),
                strides: pointers.strides.iter().map(|strides| strides[number]).collect(),
            };
            let continues =
                |outer: &Axis| outer.strides.iter().zip(&axis.strides).all(|(&a, &b)| a == b * extent as i64);
            match axes.last_mut() {
                _ if axis.count.most() == 1 => {}
                Some(outer) if nest.recurrence.is_none() && continues(outer) => {
                    *outer = Axis { count: self.times(outer.count, extent), strides: axis.strides };
                }
                _ => {
                    recurrence = recurrence.or((nest.recurrence == Some(number)).then_some(axes.len()));
                    axes.push(axis);
                }
            }
        }
        if axes.is_empty() {
            axes.push(Axis { count: Count::Fixed(1), strides: vec![0; pointers.starts.len()] });
        }
        (axes, recurrence)
    }
}

impl Route {
    /// Whether indices from memory move it along the axis.
    fn is_scattered(&self, axis: &Axis) -> bool {
        self.index.is_some_and(|(index, _)| axis.strides[index.pointer] != 0)
    }

    /// Whether it is one element all along the axis.
    pub fn stays(&self, axis: &Axis) -> bool {
        axis.strides[self.data.pointer] == 0 && !self.is_scattered(axis)
    }

    pub fn is_contiguous(&self, axis: &Axis) -> bool {
        axis.strides[self.data.pointer] == self.elem.size() as i64 && !self.is_scattered(axis)
    }

    /// About how many instructions a load takes per vector if the axis is innermost.
    fn cost(&self, axis: &Axis) -> usize {
        if self.stays(axis) {
            0
        } else if self.is_contiguous(axis) {
            1
        } else if axis.strides[self.data.pointer].abs() >= 64 || self.is_scattered(axis) {
            8
        } else {
            3
        }
    }
}

/// The nest that sets each total of a reduction to the identity.
fn starting_nest(nest: &Nest, store: &Store) -> Nest {
    let Mode::Reduce { kind, .. } = store.mode else { unreachable!("only a reduction has an identity") };
    let (place, elem) = (&store.access.place, nest.exprs[store.value].1);
    let extents: Vec<usize> = nest
        .extents
        .iter()
        .zip(&place.at.strides)
        .map(|(&n, &stride)| if stride == 0 { 1 } else { n })
        .collect();
    Nest::assign(&extents, place.clone(), Expr::Scalar(Atom::Const(identity(kind, elem))), elem)
}
