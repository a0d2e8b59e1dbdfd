//! Internal to gradlift: densities, models and their posteriors. Use them as `gradlift::stats`.
//!
//! They are ordinary traced code, on nothing but what `gradlift` exports.
#![forbid(unsafe_code)]

mod arguments;
pub mod densities;
pub mod random;
