//! Writes the calls to routines: math on scalars and arrays, products, and those that have a descriptor.

use std::collections::BTreeMap;
use std::hash::Hash;

use gradlift_runtime::linalg::Plan;
use gradlift_runtime::math::{PAIRS, Routine};
use gradlift_trace::graph::{Elem, Func, Shape};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Location, Writer, element};
use crate::loops::{Atom, Call, Home, LinalgCall, Map, Place, Product, Step};
use crate::lower::flow::{Kind, Multiplication, Source, Val, View};

/// From this many independent calls of one routine, an array call is quicker.
const BATCH: usize = 4;

/// One or two values that a single routine gives.
type Results = SmallVec<[Val; 2]>;

impl Writer<'_> {
    fn func(&self, val: Val) -> Func {
        match self.flow[val].kind {
            Kind::Call(func, _) | Kind::Map(func, _) => func,
            ref kind => unreachable!("{kind:?} is not a math routine"),
        }
    }

    fn routine(&self, results: &[Val], array: bool) -> Routine {
        let single = self.flow[results[0]].elem == Elem::F32;
        Routine {
            first: self.func(results[0]),
            second: results.get(1).map(|&val| self.func(val)),
            single,
            array,
        }
    }

    /// The group, with those functions of one operand together that share a routine.
    fn paired<K: Eq + Hash>(&self, group: &[Val], operand: impl Fn(Val) -> K) -> Vec<Results> {
        let mut alone: HashMap<(Func, K), Val> =
            group.iter().map(|&val| ((self.func(val), operand(val)), val)).collect();
        let mut partners = HashMap::new();
        for &val in group {
            let func = self.func(val);
            if let Some(&(_, second)) = PAIRS.iter().find(|pair| pair.0 == func)
                && alone.get(&(func, operand(val))) == Some(&val)
                && let Some(partner) = alone.remove(&(second, operand(val)))
            {
                alone.remove(&(func, operand(val)));
                partners.extend([(val, Some(partner)), (partner, None)]);
            }
        }
        let results = |&val: &Val| match partners.get(&val) {
            Some(partner) => partner.map(|partner| [val, partner].into()),
            None => Some(Results::from_slice(&[val])),
        };
        group.iter().filter_map(results).collect()
    }

    fn scalar_args(&self, val: Val) -> SmallVec<[Val; 4]> {
        match &self.flow[val].kind {
            Kind::Call(_, args) => args.clone(),
            kind => unreachable!("{kind:?} is not a scalar call"),
        }
    }

    /// Scalar calls that do not depend on each other.
    pub(super) fn calls(&mut self, group: &[Val]) {
        let mut by_routine = BTreeMap::<usize, Vec<Results>>::new();
        for results in self.paired(group, |val| self.scalar_args(val)) {
            by_routine.entry(self.routine(&results, false).slot()).or_default().push(results);
        }
        for calls in by_routine.into_values() {
            if calls.len() >= BATCH {
                self.batch(&calls);
            } else {
                calls.iter().for_each(|results| self.call(results));
            }
        }
    }

    fn call(&mut self, vals: &[Val]) {
        let args = self.scalar_args(vals[0]).iter().map(|&arg| self.atom(arg)).collect();
        let results = vals.iter().map(|&val| {
            let reg = self.program.new_reg(self.flow[val].elem);
            self.locate(val, Source::Scalar(Atom::Reg(reg)));
            reg
        });
        let results = results.collect();
        self.push(Step::Call(Box::new(Call { routine: self.routine(vals, false), args, results })));
    }

    fn batch(&mut self, calls: &[Results]) {
        let (elem, extents) = (self.flow[calls[0][0]].elem, Shape::from_slice(&[calls.len()]));
        let args = (0..self.func(calls[0][0]).arity()).map(|position| {
            let vals: Vec<Val> = calls.iter().map(|results| self.scalar_args(results[0])[position]).collect();
            self.side_by_side(&vals, elem)
        });
        let args = args.collect();
        let results = (0..calls[0].len()).map(|position| {
            let buf = self.program.new_buffer(elem, calls.len(), Home::Scratch);
            for (offset, results) in calls.iter().enumerate() {
                self.locations[results[position].index()] = Location::Element(buf, offset as u32);
            }
            Place::dense(buf, &extents)
        });
        let results = results.collect();
        self.push(Step::Map(Box::new(Map {
            routine: self.routine(&calls[0], true),
            extents,
            args,
            results,
        })));
    }

    /// These scalars as a dense array, which they may already be.
    fn side_by_side(&mut self, vals: &[Val], elem: Elem) -> Place {
        let view = |val: Val| match &self.flow[val].kind {
            Kind::Load(from) if self.usage.floats(val) => Some(&from.view),
            _ => None,
        };
        if let Some(first) = view(vals[0]) {
            let nth = |n: usize| View { offset: first.offset + n as isize, ..first.clone() };
            if vals.iter().enumerate().all(|(n, &val)| view(val) == Some(&nth(n))) {
                return self.place(&View { strides: [1].into_iter().collect(), ..first.clone() });
            }
        }
        let buf = self.program.new_buffer(elem, vals.len(), Home::Scratch);
        for (offset, &val) in vals.iter().enumerate() {
            let value = self.atom(val);
            self.steps.push(Step::Store { place: Box::new(element(buf, offset)), value });
        }
        Place::dense(buf, &[vals.len()])
    }

    /// Array calls that do not depend on each other.
    pub(super) fn maps(&mut self, group: &[Val]) {
        let flow = self.flow;
        let views = |val: Val| match &flow[val].kind {
            Kind::Map(_, args) => args,
            kind => unreachable!("{kind:?} is not an array call"),
        };
        for vals in self.paired(group, |val| (views(val), flow[val].domain)) {
            let args = views(vals[0]).iter().map(|view| self.place(view)).collect();
            let results = vals.iter().map(|&val| self.allocate(val)).collect();
            let map = Map {
                routine: self.routine(&vals, true),
                extents: flow.shape(vals[0]).into(),
                args,
                results,
            };
            self.push(Step::Map(Box::new(map)));
        }
    }

    pub(super) fn product(&mut self, val: Val, Multiplication { factors, terms, strides }: &Multiplication) {
        let [a, b] = factors.each_ref().map(|view| self.place(view));
        let (mut c, mut extents) = (self.allocate(val), Shape::from_slice(self.flow.shape(val)));
        let inner = extents.len() - 1;
        extents.insert(inner, *terms);
        c.at.strides.clone_from(strides);
        c.at.strides.insert(inner, 0);
        let longest = (0..3).rev().max_by_key(|&axis| extents[axis]).expect("a product has three axes");
        let band_axis = if extents.len() > 3 { 0 } else { longest };
        self.push(Step::Product(Box::new(Product { extents, a, b, c, accumulate: false, band_axis })));
    }

    pub(super) fn linalg(&mut self, val: Val, plan: &Plan, args: &[View]) {
        let args = args.iter().map(|view| self.place(view)).collect();
        let result = element(self.allocate(val).buf, 0);
        let workspace =
            element(self.program.new_buffer(Elem::Bool, plan.workspace().max(64), Home::Scratch), 0);
        self.push(Step::Linalg(Box::new(LinalgCall { plan: plan.clone(), args, result, workspace })));
    }
}
