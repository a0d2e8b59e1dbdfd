//! Internal to gradlift: densities, models and their posteriors. Use them as `gradlift::stats`.
//!
//! The [`densities`] and the constraints of a [`model`] are ordinary traced code, of which the compiler knows nothing.
//! `draws` holds what the sampler gives. `gradlift` itself compiles a model and runs the chains of `gradlift-inference`.
#![forbid(unsafe_code)]

mod arguments;
pub mod densities;
#[cfg(feature = "sampling")]
pub mod draws;
pub mod model;
pub mod random;
