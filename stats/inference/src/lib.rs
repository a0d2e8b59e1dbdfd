//! Internal to gradlift: what is done with a compiled value and gradient. Use it as `gradlift::stats`.
//!
//! A [`chain`] samples from a density, [`diagnostics`] judge the draws, and [`minimize`] finds an optimum. They see
//! nothing but slices of numbers, so the dev profile builds them optimised once.
#![forbid(unsafe_code)]

pub mod chain;
pub mod diagnostics;
pub mod minimize;
