//! Errors for what goes wrong while a program runs.

use gradlift_runtime::{DType, Error, ErrorKind, Fault, FaultKind, Origin, Raw, Result, out_of_memory};

use super::Program;

/// The error for a fault, at `origin` if the fault is one operation's.
fn describe(kind: FaultKind, origin: Option<Origin>) -> Error {
    let (kind, message) = match kind {
        FaultKind::Cancelled => return Error::new(ErrorKind::Cancelled, "the run was cancelled"),
        FaultKind::OutOfMemory { bytes } => return out_of_memory(bytes),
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
        FaultKind::TooManySteps { max_steps } => (
            ErrorKind::TooManySteps,
            format!("the loop's condition still holds after max_steps = {max_steps}"),
        ),
    };
    origin.into_iter().fold(Error::new(kind, message), |error, origin| origin.mark(error))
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
        describe(fault.kind, self.fallible.get(fault.site as usize).copied())
    }

    /// Finds where a NaN or an infinity in the outputs came from, if there is one.
    ///
    /// # Safety
    /// `addresses` has a readable buffer of the right type for each input, parameter and output.
    #[inline(never)]
    pub(super) unsafe fn check_finite(&self, addresses: &[*mut u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        let bad = self.output_buffers(addresses).position(|output| !unsafe { is_finite(output) });
        let (Some(bad), Some((_graph, _origins))) = (bad, &self.sources) else { return Ok(()) };
        Err(Error::new(ErrorKind::NotFinite, format!("result {bad} is not finite"))) // TEMPORARY
    }
}
