//! Errors for what goes wrong while a program runs.

use std::sync::Arc;

use gradlift_runtime::{DType, Error, ErrorKind, Fault, FaultKind, Origin, Raw, Result, out_of_memory};
use gradlift_trace::graph::Site;
use gradlift_trace::interpret::{NanReport, NanSource, find_nan};

use super::Program;

/// What the fault of one node means, and where it is.
pub(crate) struct Blame {
    origin: Origin,
    site: Site,
    /// The message, if the node checks a requirement.
    requirement: Option<Arc<str>>,
}

impl Blame {
    pub fn new(site: Site, origins: &[Origin], requirements: &[(u32, Arc<str>)]) -> Blame {
        let found = requirements.binary_search_by_key(&site.position(), |(position, _)| *position);
        let requirement = found.ok().map(|number| requirements[number].1.clone());
        Blame { origin: origins[site.position() as usize], site, requirement }
    }
}

#[cfg(feature = "export")]
impl Blame {
    /// The error for whichever of these faults the node has had. Its message lacks the index, which is not known.
    pub fn foresee(&self, faults: &[Fault]) -> Error {
        let is_alone = faults.len() == 1;
        let error = match faults[0].kind {
            FaultKind::Index { len, .. } if self.site.is_out_of_steps() => {
                return describe(FaultKind::TooManySteps { max_steps: len }, Some(self));
            }
            FaultKind::Index { len, .. } if self.requirement.is_none() => {
                let extent = if is_alone { format!(" for an axis of extent {len}") } else { String::new() };
                Error::new(
                    ErrorKind::Index,
                    format!("an index is out of range{extent}, or is not a whole number"),
                )
            }
            kind => describe(kind, Some(self)),
        };
        self.origin.mark(error)
    }
}

fn too_many_steps(max_steps: usize) -> String {
    format!("the loop's condition still holds after max_steps = {max_steps}")
}

/// The error for a fault, which may be one node's.
fn describe(kind: FaultKind, blame: Option<&Blame>) -> Error {
    let (kind, message) = match kind {
        FaultKind::Cancelled => return Error::new(ErrorKind::Cancelled, "the run was cancelled"),
        FaultKind::OutOfMemory { bytes } => return out_of_memory(bytes),
        FaultKind::Index { .. } if let Some(message) = blame.and_then(|blame| blame.requirement.as_ref()) => {
            (ErrorKind::Value, message.to_string())
        }
        FaultKind::Index { index, len } if blame.is_some_and(|blame| blame.site.is_out_of_steps()) => (
            ErrorKind::TooManySteps,
            format!("{}, in row {} of the vmap", too_many_steps(len), index - len as i64),
        ),
        FaultKind::Index { index, len } => {
            (ErrorKind::Index, format!("index {index} is out of range for an axis of extent {len}"))
        }
        FaultKind::FloatIndex { index, len } if index.fract() == 0.0 => {
            (ErrorKind::Index, format!("index {index:?} is out of range for an axis of extent {len}"))
        }
        FaultKind::FloatIndex { index, .. } => {
            (ErrorKind::Index, format!("index {index:?} is not a whole number"))
        }
        FaultKind::DivideByZero => (ErrorKind::DivideByZero, "an integer was divided by zero".to_owned()),
        FaultKind::TooManySteps { max_steps } => (ErrorKind::TooManySteps, too_many_steps(max_steps)),
    };
    blame.into_iter().fold(Error::new(kind, message), |error, blame| blame.origin.mark(error))
}

/// # Safety
/// The buffer can be read.
unsafe fn is_finite(buffer: Raw) -> bool {
    // SAFETY: the caller's promise.
    let mut bits = unsafe { buffer.bits() };
    match buffer.dtype.real() {
        DType::F32 => bits.all(|bits| f32::from_bits(bits as u32).is_finite()),
        DType::F64 => bits.all(|bits| f64::from_bits(bits).is_finite()),
        _ => true,
    }
}

impl Program {
    /// The error for a fault of this program's code.
    #[cold]
    #[inline(never)]
    pub(super) fn explain(&self, fault: Fault) -> Error {
        describe(fault.kind, self.fallible.get(fault.site as usize))
    }

    /// Finds where a NaN or an infinity in the outputs came from, if there is one.
    ///
    /// # Safety
    /// `addresses` has a readable buffer of the right type for each input, held buffer and output.
    #[inline(never)]
    pub(super) unsafe fn check_finite(&self, addresses: &[*mut u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        let bad = self.output_buffers(addresses).position(|output| !unsafe { is_finite(output) });
        let (Some(bad), Some((graph, origins))) = (bad, &self.sources) else { return Ok(()) };
        let origin = |site: Site| origins[site.position() as usize];
        // SAFETY: the caller's promise.
        let inputs = unsafe { self.input_bits(addresses) }?;
        let (_, report) = graph
            .nesting()
            .with_stack(|| find_nan(graph, inputs, &self.options.cancel.0))
            .map_err(|fault| describe(fault.kind, Some(&Blame::new(Site(fault.site), origins, &[]))))?;
        let Some(NanReport { output, element, source }) = report else {
            let message = format!(
                "result {bad} is not finite, but is in the interpreter: a sum or a product overflows in one order \
                 of its terms only"
            );
            return Err(Error::new(ErrorKind::NotFinite, message));
        };

        let mut message =
            format!("{}is not finite: {}", part(&element, &format!("result {output}")), made(&source));
        if let Some(cause) = &source.cause {
            message += &format!(", after {}", made(cause));
            if let (None, Origin::Code(place)) = (cause.input, origin(cause.site)) {
                message += &format!(" at {place}");
            }
        }
        let error = Error::new(ErrorKind::NotFinite, message);
        Err(if source.input.is_some() { error } else { origin(source.site).mark(error) })
    }
}

/// An element of `whole`, or `whole` itself if it is a scalar, and a space.
fn part(element: &[usize], whole: &str) -> String {
    if element.is_empty() { format!("{whole} ") } else { format!("element {element:?} of {whole} ") }
}

/// A clause that says how a NaN or an infinity arose.
fn made(source: &NanSource) -> String {
    let NanSource { value, op, element, .. } = source;
    if let Some(input) = source.input {
        return format!("{}is {value}", part(element, &format!("input {input}")));
    }
    let operands: Vec<String> = source.operands.iter().map(|operand| format!("{operand:?}")).collect();
    let mut clause = match &operands[..] {
        [] => format!("a constant is {value}"),
        _ => format!("{op}({}) gave {value}", operands.join(", ")),
    };
    if !element.is_empty() {
        clause += &format!(" in element {element:?}");
    }
    for step in source.steps.iter().rev() {
        clause += &format!(" in step {step} of a loop");
    }
    clause + if source.site.is_derivative() { ", in the derivative" } else { ", in the value" }
}
