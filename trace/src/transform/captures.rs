//! A closure as a function of its argument and of the tensors that it captures.

use std::fmt;
use std::sync::Arc;

use gradlift_runtime::{DType, Result};

use super::{check_alike, types_of};
use crate::graph::{Builder, Graph, Id};
use crate::record::{TensorType, Trace, body, build, inputs_like, pinned, refuse, results};
use crate::switches;
use crate::tensor::Tensor;
use crate::tree::{Tree, copied};

/// A function that [`with_captures`] has traced. Like a tensor, it is good only in its own trace.
pub struct Traced<X, Y> {
    /// The forms of the argument and of the result. Their handles may be stale.
    patterns: (X, Y),
    /// `None` if the trace has failed.
    function: Option<Arc<Function>>,
}

struct Function {
    trace: u64,
    graph: Graph,
    arguments: Vec<TensorType>,
    captures: Vec<TensorType>,
}

/// Traces `f` once, on an argument with the types and shapes of `like`. Gives the function, and the tensors from
/// outside that it read. A complex one counts as its two parts.
///
/// With those as an argument, a custom rule can cover them, and `jvp` can differentiate by them.
#[track_caller]
pub fn with_captures<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, like: &X) -> (Traced<X, Y>, Vec<Tensor>) {
    pinned(|outside| {
        let (result, traced) = body(|| {
            let x = inputs_like(like);
            outside.run(|| f(x))
        });
        let leaves = like.leaves();
        let built = build(|trace| {
            let closure = traced?.closure;
            let captured: Vec<Tensor> =
                closure.captured.iter().map(|&node| trace.tensor(node.into())).collect();
            let types = |trace: &Trace, tensors: &[Tensor]| {
                tensors.iter().map(|&x| trace.type_of(x)).collect::<Result<_>>()
            };
            let (arguments, captures) = (types(trace, &leaves)?, types(trace, &captured)?);
            Ok((
                Some(Arc::new(Function { trace: trace.serial(), graph: closure.graph, arguments, captures })),
                captured,
            ))
        });
        let (function, captured) = built.unwrap_or_default();
        (Traced { patterns: (copied(like), result), function }, captured)
    })
}

impl<X: Tree, Y: Tree> Traced<X, Y> {
    /// The function of `x`, with these tensors in the places of those that it captured. All have the types and shapes
    /// that it was traced with.
    #[track_caller]
    pub fn call(&self, x: X, captures: &[Tensor]) -> Y {
        pinned(|_| self.copy(x, captures, &self.patterns.1, |b, graph, args| b.inline(graph, args), None))
    }

    /// For each *switch* of the function, whether it is known to be continuous there, as at that of `relu` or `abs`.
    ///
    /// A switch is an element of an operation that may jump or bend as the argument or a captured tensor varies: a
    /// comparison, `floor`, `%`, `maximum`, a sort and the like. Those in a function with a custom rule do not count. Of a
    /// `while_loop`, the steps from the 256th on share one set, whose sides are not whole and whose levels are NaN.
    pub fn kinks(&self) -> Vec<bool> {
        self.function.as_ref().map_or_else(Vec::new, |function| switches::kinks(&function.graph))
    }

    /// As [`call`](Traced::call), and two vectors of `f64` with an element for each [switch](Traced::kinks).
    ///
    /// The first has its side, a whole number. The second has its level, which is smooth and is zero where the side
    /// changes. Both are NaN if it does not run. A switch stays on the side that `held` has for it, unless that is NaN.
    #[track_caller]
    pub fn call_switched(&self, x: X, captures: &[Tensor], held: Tensor) -> (Y, [Tensor; 2]) {
        pinned(|_| {
            let held = held.real().cast(DType::F64).broadcast_to([self.kinks().len()]);
            let expose = |b: &mut Builder, graph: &Graph, args: &[Id]| {
                let (&held, args) = args.split_last().expect("the held sides come last");
                switches::expose(b, graph, args, held)
            };
            self.copy(x, captures, &(copied(&self.patterns.1), [held; 2]), expose, Some(held))
        })
    }

    /// The results, like `pattern`, that `build` makes of the function's graph, its operands and one `more`.
    fn copy<R: Tree>(
        &self,
        x: X,
        captures: &[Tensor],
        pattern: &R,
        build: impl FnOnce(&mut Builder, &Graph, &[Id]) -> Vec<Id>,
        more: Option<Tensor>,
    ) -> R {
        let (leaves, checked) = (x.leaves(), self.checked(&x, captures));
        results(pattern, |trace| {
            let function = checked?;
            if function.trace != trace.serial() {
                refuse!(Handle, "this function belongs to another trace");
            }
            let args = trace.nodes(&[&leaves, captures, more.as_slice()].concat())?;
            Ok(build(trace.builder(), &function.graph, &args))
        })
    }

    fn checked(&self, x: &X, captures: &[Tensor]) -> Result<&Function> {
        let Some(function) = &self.function else {
            refuse!(Handle, "this function was traced outside any trace, or in one that failed");
        };
        let traced = ("the argument that was traced", &self.patterns.0, &function.arguments[..]);
        check_alike(traced, ("the one that is given", x, &types_of(&x.leaves())?))?;
        if types_of(captures)? != function.captures {
            refuse!(
                Shape,
                "a traced function takes tensors like the {} that it captured",
                function.captures.len()
            );
        }
        Ok(function)
    }
}

impl<X, Y> fmt::Debug for Traced<X, Y> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Traced").finish_non_exhaustive()
    }
}
