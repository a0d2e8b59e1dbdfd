//! Internal to gradlift: tensors, the graph and its transforms.
#![forbid(unsafe_code)]

pub mod graph;
