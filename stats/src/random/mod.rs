//! Random draws from a key.
//!
//! Each element has a `stream` of random bits to itself, and its own loop under `vmap`. So it costs a constant time on
//! average however many are drawn, and does not depend on its neighbours' parameters. The methods are exact.

mod choices;
mod counts;
mod gamma;
mod stream;

pub use choices::{categorical_logit_rng, permutation, randint};
pub use counts::{binomial_rng, poisson_rng};
pub use gamma::{beta_rng, gamma_rng};
