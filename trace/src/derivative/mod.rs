//! Derivatives of closed graphs.
#![allow(unused_variables, dead_code)] // TEMPORARY

mod error;

pub use error::{DerivativeError, Obstacle};

use crate::graph::{Builder, Graph, Id};

/// The outputs of `f` at `args`, and their tangents. `None` is an absent tangent; an output that has none
/// gets zeros.
pub fn jvp(
    b: &mut Builder,
    f: &Graph,
    args: &[Id],
    tangents: &[Option<Id>],
) -> Result<(Vec<Id>, Vec<Id>), DerivativeError> {
    unimplemented!("TEMPORARY")
}

/// The outputs of `f` at `args`, its pullback to the `active` inputs, and the nodes that the pullback reads.
pub fn linearize(
    b: &mut Builder,
    f: &Graph,
    args: &[Id],
    active: &[bool],
) -> Result<(Vec<Id>, Pullback, Vec<Id>), DerivativeError> {
    unimplemented!("TEMPORARY")
}

/// The reverse sweep of a function, which can be applied many times and in any builder.
#[derive(Debug)]
pub struct Pullback {}

impl Pullback {
    /// The cotangent of each active input, given one (or `None`) for each output. `saved` are the nodes that
    /// [`linearize`] gave, as `b` knows them.
    pub fn apply(
        &self,
        b: &mut Builder,
        saved: &[Id],
        cotangents: &[Option<Id>],
    ) -> Result<Vec<Id>, DerivativeError> {
        unimplemented!("TEMPORARY")
    }
}
