//! Finds where a NaN or infinity in a result was made. Each such element carries its origin along, so one
//! that is not chosen by a select, or that sits in an untaken branch, is never reported.

use std::rc::Rc;
use std::sync::atomic::AtomicBool;

use gradlift_runtime::Fault;

use super::machine::Machine;
use super::storage::collect;
use super::{Cell, Place};
use crate::graph::{Graph, Scalar, Site, Type};

/// The most operands that a report lists.
const MAX_OPERANDS: usize = 4;

/// The earliest NaN or infinity that reached a result.
#[derive(Clone, Debug, PartialEq)]
pub struct NanReport {
    /// The number of the output that it reached.
    pub output: usize,
    /// The element of that output.
    pub element: Vec<usize>,
    /// Where it was made.
    pub source: NanSource,
}

/// Where a NaN or infinity first appeared.
#[derive(Clone, Debug, PartialEq)]
pub struct NanSource {
    /// The NaN or infinity.
    pub value: f64,
    /// The number of the input that held it, if no op made it.
    pub input: Option<usize>,
    /// The name of the op that made it.
    pub op: String,
    /// The elements that it was made from. Of many, as in a sum, the few of greatest magnitude.
    pub operands: Vec<f64>,
    /// Its index in the op's result, or in the input.
    pub element: Vec<usize>,
    /// The op's site, which tells a value from a derivative.
    pub site: Site,
    /// The step of each loop around the op, outermost first.
    pub steps: Vec<usize>,
    /// For a NaN that was made from an infinity, where that infinity was made.
    pub cause: Option<Box<NanSource>>,
}

#[derive(Clone, Default)]
struct Traced {
    bits: u64,
    /// When and where the value was made, if it is not finite.
    origin: Option<Rc<(u64, NanSource)>>,
}

impl Cell for Traced {
    fn bits(&self) -> u64 {
        self.bits
    }

    fn made<'a, I>(value: Scalar, place: &Place<'_>, element: usize, operands: impl Fn() -> I) -> Traced
    where
        I: Iterator<Item = (Scalar, &'a Traced)>,
    {
        let (bits, value) = (value.bits(), value.to_f64());
        if value.is_finite() {
            return Traced { bits, origin: None };
        }
        let earliest = |nan: bool| {
            let alike = operands().filter(|(operand, _)| operand.to_f64().is_nan() == nan);
            alike.filter_map(|(_, cell)| cell.origin.clone()).min_by_key(|origin| origin.0)
        };
        let origin = earliest(value.is_nan()).unwrap_or_else(|| {
            let mut operands: Vec<f64> = operands().map(|(operand, _)| operand.to_f64()).collect();
            if operands.len() > MAX_OPERANDS {
                operands.sort_by(|a, b| b.abs().total_cmp(&a.abs()));
                operands = operands[..MAX_OPERANDS].to_vec();
            }
            let node = place.graph.node(place.id);
            let source = NanSource {
                value,
                input: None,
                op: node.op.name(),
                operands,
                element: unravel(element, place.shape()),
                site: node.site,
                steps: place.steps.to_vec(),
                cause: earliest(false).map(|origin| Box::new(origin.1.clone())),
            };
            Rc::new((place.time, source))
        });
        Traced { bits, origin: Some(origin) }
    }
}

fn unravel(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (coordinate, &extent) in index.iter_mut().zip(shape).rev() {
        (*coordinate, position) = (position % extent, position / extent);
    }
    index
}

fn given(number: usize, ty: &Type, element: usize, bits: u64) -> Traced {
    let value = Scalar::from_bits(ty.elem, bits).to_f64();
    let source = || NanSource {
        value,
        input: Some(number),
        op: "input".into(),
        operands: Vec::new(),
        element: unravel(element, &ty.shape),
        site: Site::default(),
        steps: Vec::new(),
        cause: None,
    };
    Traced { bits, origin: (!value.is_finite()).then(|| Rc::new((0, source()))) }
}

/// The outputs, as [`interpret`](super::interpret) gives them, and a report if any is not finite.
pub fn find_nan(
    graph: &Graph,
    inputs: Vec<Vec<u64>>,
    cancel: &AtomicBool,
) -> Result<(Vec<Vec<u64>>, Option<NanReport>), Fault> {
    let unplaced = |kind| Fault { kind, site: 0 };
    let inputs = inputs.into_iter().zip(graph.inputs()).enumerate().map(|(number, (bits, ty))| {
        collect(bits.len(), bits.into_iter().enumerate().map(|(i, bits)| given(number, ty, i, bits)))
    });
    let outputs =
        Machine::new(cancel).run_to_end(graph, inputs.collect::<Result<_, _>>().map_err(unplaced)?)?;

    let origins = outputs.iter().enumerate().flat_map(|(output, cells)| {
        cells.iter().enumerate().filter_map(move |(i, cell)| Some((output, i, cell.origin.as_deref()?)))
    });
    let report = origins.min_by_key(|(.., (time, _))| time).map(|(output, i, (_, source))| NanReport {
        output,
        element: unravel(i, &graph.ty(graph.outputs()[output]).shape),
        source: source.clone(),
    });
    let bits = outputs.iter().map(|cells| collect(cells.len(), cells.iter().map(Cell::bits)));
    Ok((bits.collect::<Result<_, _>>().map_err(unplaced)?, report))
}
