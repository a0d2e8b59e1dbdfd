//! The tests at the foot of each example, in one binary so that they are linked once.

// Nothing here calls an example's `main`, and each example that draws has its own copy of the module for that.
#![allow(dead_code, clippy::duplicate_mod)]

#[path = "../examples/breast_cancer.rs"]
mod breast_cancer;
#[path = "../examples/nist/main.rs"]
mod nist;
