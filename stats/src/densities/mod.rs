//! Logarithms of densities, masses and tails, with Stan's names and order of parameters.
//!
//! These are the inner loop of a sampler, so each formula keeps apart what depends on the outcome alone, on the parameters
//! alone, and on both. The first two kinds are added as whole terms, which carry the `-inf` of an outcome outside the
//! `support` and the NaN of an invalid parameter. Masses of counts are written around their `saddle` point, where the
//! large terms cancel on paper.

mod categories;
mod continuous;
mod counts;
mod saddle;
pub(crate) mod support;
mod tails;
mod vectors;

pub use categories::*;
pub use continuous::*;
pub use counts::*;
pub use tails::*;
pub use vectors::*;
