//! A tracing JIT compiler for differentiable programs.
