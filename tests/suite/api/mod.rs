//! The library as a user meets it.

mod arrays;
mod bad_input;
mod complex;
mod conveniences;
mod functions;
mod indexing;
mod kernels;
mod nan_check;
mod random;
mod rows;
mod sparse;
mod threads;
mod touch;
mod transforms;
mod trees;
mod work;
