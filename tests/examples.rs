//! The tests at the foot of each example, in one binary so that they are linked once.

// Nothing here calls an example's `main`, and each example that draws has its own copy of the module for that.
#![allow(dead_code, clippy::duplicate_mod)]

#[path = "../examples/brachistochrone.rs"]
mod brachistochrone;
#[path = "../examples/breast_cancer.rs"]
mod breast_cancer;
#[path = "../examples/cart_pole.rs"]
mod cart_pole;
#[path = "../examples/digits.rs"]
mod digits;
#[cfg(feature = "sampling")]
#[path = "../examples/eight_schools.rs"]
mod eight_schools;
#[path = "../examples/ground_state.rs"]
mod ground_state;
#[path = "../examples/inverse_kinematics.rs"]
mod inverse_kinematics;
#[path = "../examples/nist/main.rs"]
mod nist;
#[cfg(feature = "ipopt")]
#[path = "../examples/quadrotor.rs"]
mod quadrotor;
