//! Why a function cannot be differentiated.

use std::fmt;

use crate::graph::Site;

/// A derivative that does not exist as it was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DerivativeError {
    /// What is wrong.
    pub kind: Obstacle,
    /// The node at fault.
    pub site: Site,
}

/// What can stand in the way of a derivative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Reverse mode must save a value at each step of a loop that has no bound.
    UnboundedLoop,
    /// A custom rule is not linear in its tangent or cotangent.
    NotLinear,
    /// A function with a custom rule captured a tensor that is being differentiated.
    CapturedTensor,
}

impl fmt::Display for DerivativeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            Obstacle::UnboundedLoop => {
                "cannot differentiate a loop with no bound in reverse mode: give it max_steps, or use jvp"
            }
            Obstacle::NotLinear => {
                "a custom derivative rule must be linear in its tangent: it may add tangents, move them and \
                 scale them by other values, and nothing else"
            }
            Obstacle::CapturedTensor => {
                "a custom derivative rule would lose the derivative of a captured tensor: pass that tensor as \
                 an argument, or wrap it in stop_gradient"
            }
        })
    }
}

impl std::error::Error for DerivativeError {}
