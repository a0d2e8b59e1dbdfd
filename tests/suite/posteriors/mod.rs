//! Models, and what `sample` and `mode` make of them.

#[cfg(feature = "sampling")]
mod diagnostics;
#[cfg(feature = "sampling")]
mod failures;
#[cfg(feature = "sampling")]
mod sampling;
mod transforms;
