//! Where data enters and leaves a trace. There, a complex array is a real one with a last axis of 2.

use std::fmt;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::sync::Arc;

use gradlift_runtime::{Array, DType, Origin, Result, bits, headroom};

use super::position::Positions;
use super::{CURRENT, Trace, Value, build, check_size, op, pinned_at};
use crate::graph::{Builder, Elem, Graph, Id, Scalar, Shape, Type};
use crate::tensor::Tensor;
use crate::tree::Tree;

/// What an element of a constant takes until it is compiled: in the graph, the cache's key and the image.
const LITERAL_BYTES: usize = 48;

/// The element type and shape of a tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorType {
    /// The type of each element.
    pub dtype: DType,
    /// The extent of each axis.
    pub shape: Shape,
}

impl TensorType {
    pub(crate) fn of(builder: &Builder, value: Value) -> TensorType {
        let part = TensorType::real(builder.ty(value.re));
        match (part.dtype, value.im) {
            (DType::F32, Some(_)) => TensorType { dtype: DType::C64, ..part },
            (DType::F64, Some(_)) => TensorType { dtype: DType::C128, ..part },
            _ => part,
        }
    }

    /// The type of a tensor that is one node.
    pub fn real(ty: &Type) -> TensorType {
        let dtype = match ty.elem {
            Elem::F32 => DType::F32,
            Elem::F64 => DType::F64,
            Elem::I64 => DType::I64,
            Elem::Bool => DType::Bool,
        };
        TensorType { dtype, shape: ty.shape.clone() }
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn rank(&self) -> usize {
        self.shape.len()
    }

    /// Whether the elements are floats or complex.
    pub(crate) fn is_inexact(&self) -> bool {
        self.dtype.real().is_float()
    }

    /// The type of the node of each part.
    pub(crate) fn part(&self) -> Type {
        Type::new(Elem::of(self.dtype), &self.shape)
    }
}

impl Elem {
    /// The type of each part of an element of `dtype`.
    pub(crate) fn of(dtype: DType) -> Elem {
        match dtype.real() {
            DType::F32 => Elem::F32,
            DType::I64 => Elem::I64,
            DType::Bool => Elem::Bool,
            _ => Elem::F64,
        }
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

/// A traced function.
pub struct Recording {
    /// From the arguments, and then the parameters, to the results.
    pub graph: Graph,
    /// The type of each result.
    pub outputs: Vec<TensorType>,
    /// The arrays that [`parameter`] was given.
    pub parameters: Vec<Array>,
    /// The position that each site's number stands for.
    pub origins: Vec<Origin>,
    /// The numbers whose faults are broken requirements, in order, with their messages.
    pub requirements: Vec<(u32, Arc<str>)>,
}

/// Traces `f` on a tensor of each of these types. The handles in its result are stale.
///
/// `caller` is the position of what belongs to no operation. A trace that is open on this thread is set aside
/// meanwhile.
pub fn record<R: Tree>(
    caller: &'static Location<'static>,
    inputs: &[TensorType],
    assume_finite: bool,
    f: impl FnOnce(Vec<Tensor>) -> R,
) -> Result<(R, Recording)> {
    let mut builder = Builder::default();
    builder.assume_finite = assume_finite;
    let outer = CURRENT.with(|current| current.replace(Some(Box::new(Trace::new(caller, builder)))));

    let outcome = catch_unwind(AssertUnwindSafe(|| {
        pinned_at(caller, |outside| {
            let arguments = inputs.iter().map(|ty| op(|trace| unpack(trace.builder(), ty))).collect();
            let result = outside.run(|| f(arguments));
            let leaves = result.leaves();
            (result, build(|trace| pack_all(trace, &leaves)))
        })
    }));

    let mut trace = CURRENT.with(|current| current.replace(outer)).expect("the trace is still open");
    // A panic after a failure comes of reading the shape of a poisoned handle, so the failure is the cause.
    if let Some(error) = trace.failure() {
        return Err(error);
    }
    let (result, packed) = outcome.unwrap_or_else(|panic| resume_unwind(panic));
    let (nodes, outputs) = packed?;
    let graph = trace.scopes.swap_remove(0).builder.finish(&nodes);
    let Positions { origins, requirements, .. } = trace.positions;
    Ok((result, Recording { graph, outputs, parameters: trace.parameters, origins, requirements }))
}

/// Declares an input and gives its parts.
fn unpack(b: &mut Builder, ty: &TensorType) -> Result<Value> {
    let mut packed = ty.part();
    packed.shape.extend(ty.dtype.is_complex().then_some(2));
    check_size(&packed.shape, packed.elem.size())?;
    let input = b.input(packed);
    if !ty.dtype.is_complex() {
        return Ok(input.into());
    }
    let [re, im] = [0, 1].map(|k| {
        let part = b.narrow(input, ty.rank(), k, 1);
        b.reshape(part, &ty.shape)
    });
    Ok(Value { re, im: Some(im) })
}

fn pack_all(trace: &mut Trace, results: &[Tensor]) -> Result<(Vec<Id>, Vec<TensorType>)> {
    let pack = |&result: &Tensor| {
        let (ty, value) = (trace.type_of(result)?, trace.value(result)?);
        let Some(im) = value.im else { return Ok((value.re, ty)) };
        let column = [&ty.shape[..], &[1]].concat();
        let parts = [value.re, im].map(|part| trace.builder().reshape(part, &column));
        Ok((trace.builder().concat(&parts, ty.rank()), ty))
    };
    results.iter().map(pack).collect()
}

/// Data that is fixed in the traced program, so that the compiler can fold it.
///
/// Its values are part of the cache key. For large data, prefer an argument or [`parameter`].
#[track_caller]
pub fn constant(data: impl Into<Array>) -> Tensor {
    let array = data.into();
    op(|trace| {
        check_size(array.shape(), array.dtype().size())?;
        let ty = Type::new(Elem::of(array.dtype()), array.shape());
        let parts = if array.dtype().is_complex() { 2 } else { 1 };
        headroom::ensure(array.len().saturating_mul(parts * LITERAL_BYTES));
        let mut part = |k| {
            let bits: Vec<u64> = bits(array.view()).skip(k).step_by(parts).collect();
            let first = bits.first().copied().unwrap_or(0);
            if bits.iter().all(|&other| other == first) {
                return trace.builder().constant(Scalar::from_bits(ty.elem, first), &ty.shape);
            }
            trace.builder().literal(ty.clone(), bits)
        };
        Ok(Value { re: part(0), im: (parts == 2).then(|| part(1)) })
    })
}

/// Data that the kernel keeps and reads at run time, as a hidden argument.
///
/// An [`Array`] is shared, not copied. Only its type and shape are part of the cache key, so programs that differ
/// only in such data share their machine code. Costly work that depends on no argument, such as `lgamma` of such data,
/// is done once for each kernel, before its first run.
#[track_caller]
pub fn parameter(data: impl Into<Array>) -> Tensor {
    let array = data.into();
    let declare = |trace: &mut Trace| {
        let site = trace.builder().site;
        let root = &mut trace.scopes[0];
        root.builder.site = site;
        let ty = TensorType { dtype: array.dtype(), shape: array.shape().into() };
        let tensor = Tensor { scope: root.serial, value: unpack(&mut root.builder, &ty)? };
        trace.parameters.push(array);
        Ok(tensor)
    };
    build(declare).unwrap_or(Tensor::POISONED)
}
