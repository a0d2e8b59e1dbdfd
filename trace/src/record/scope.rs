//! Bodies: scopes with their own numbering of values, which capture what they use from outside.

use std::sync::atomic::{AtomicU64, Ordering};

use gradlift_runtime::{Error, ErrorKind, Result};
use hashbrown::HashMap;

use super::limits::MAX_NESTING;
use super::stray::{self, Listing, Mailbox};
use super::{TensorType, Trace, Value, build, current, fail, op, refuse, reported};
use crate::graph::{Builder, Closure, Id, Op};
use crate::tensor::Tensor;
use crate::tree::Tree;

/// A function or a body under construction.
pub(super) struct Scope {
    /// Never zero, and never given to another scope of this process.
    pub serial: u64,
    pub builder: Builder,
    /// The nodes of the enclosing scope that its last inputs stand for.
    captured: Vec<Id>,
    /// The node that stands here for each node of the enclosing scope that has been used.
    imported: HashMap<Id, Id>,
    _listing: Listing,
}

impl Scope {
    pub fn new(builder: Builder, mailbox: &Mailbox) -> Scope {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        Scope {
            serial,
            builder,
            captured: Vec::new(),
            imported: HashMap::new(),
            _listing: mailbox.list(serial),
        }
    }

    /// The node that stands here for a node of the enclosing scope.
    fn import(&mut self, outer: &Builder, id: Id) -> Id {
        *self.imported.entry(id).or_insert_with(|| {
            let (op, ty) = (&outer.node(id).op, outer.ty(id).clone());
            if let Op::Const(_) | Op::Literal(_) | Op::Iota = op {
                return self.builder.add(op.clone(), &[], ty);
            }
            self.captured.push(id);
            self.builder.input(ty)
        })
    }
}

impl Trace {
    /// The position in the stack of the scope that made `tensor`.
    fn depth_of(&self, tensor: Tensor) -> Result<usize> {
        if let Some(origin) = self.stands_in_at {
            stray::report(tensor.scope, origin);
        }
        match self.scopes.iter().rposition(|scope| scope.serial == tensor.scope) {
            Some(depth) => Ok(depth),
            None if tensor.scope == Tensor::POISONED.scope => refuse!(
                Handle,
                "this tensor was made outside any trace, or by one that failed: make tensors inside the jitted \
                 function, and keep data in Arrays"
            ),
            None => refuse!(
                Handle,
                "this tensor belongs to another trace, or to the body of a loop, branch or transform that has \
                 ended: return it from the function that made it"
            ),
        }
    }

    /// The nodes of `tensor` in the innermost scope, captured through every scope between.
    pub fn value(&mut self, tensor: Tensor) -> Result<Value> {
        let mut value = tensor.value;
        for depth in self.depth_of(tensor)? + 1..self.scopes.len() {
            let (outer, inner) = self.scopes.split_at_mut(depth);
            value = value.map(|id| inner[0].import(&outer[depth - 1].builder, id));
        }
        Ok(value)
    }

    /// The nodes of all of `tensors` in the innermost scope.
    pub fn nodes(&mut self, tensors: &[Tensor]) -> Result<Vec<Id>> {
        let mut nodes = Vec::with_capacity(tensors.len());
        for &tensor in tensors {
            nodes.extend(self.value(tensor)?.parts());
        }
        Ok(nodes)
    }

    /// A handle to nodes of the innermost scope.
    pub fn tensor(&self, value: Value) -> Tensor {
        Tensor { scope: self.scopes[self.scopes.len() - 1].serial, value }
    }

    /// A tensor for each of `like`, real or complex as that one is, from the next of `nodes`.
    pub fn tensors(&self, like: &[Tensor], nodes: &[Id]) -> Vec<Tensor> {
        let mut nodes = nodes.iter();
        let mut next = |_| *nodes.next().expect("a node for each part");
        like.iter().map(|like| self.tensor(like.value.map(&mut next))).collect()
    }

    pub fn type_of(&self, tensor: Tensor) -> Result<TensorType> {
        Ok(TensorType::of(&self.scopes[self.depth_of(tensor)?].builder, tensor.value))
    }
}

/// A traced body.
pub(crate) struct Body {
    pub closure: Closure,
    /// The type of each tensor of its result.
    pub types: Vec<TensorType>,
}

/// Closes the scopes above this many, also when a panic passes.
struct Unwind(usize);

impl Drop for Unwind {
    fn drop(&mut self) {
        current(|trace| trace.scopes.truncate(self.0));
    }
}

#[track_caller]
fn open() -> Option<Unwind> {
    let depth = current(|trace| trace.scopes.len())?;
    if depth > MAX_NESTING {
        let message = format!("loops, branches and transforms nest more than {MAX_NESTING} deep");
        fail(Error::new(ErrorKind::Limit, message));
        // Only the closure can give a result of its type, and calling it may recurse for ever. So leave it;
        // `record` catches this, and no panic message is printed.
        std::panic::resume_unwind(Box::new(()));
    }
    current(|trace| {
        let builder = trace.builder().nested();
        trace.scopes.push(Scope::new(builder, &trace.mailbox));
        Unwind(depth)
    })
}

#[track_caller]
fn close(outputs: &[Tensor]) -> Result<Body> {
    let (nodes, types) = build(|trace| {
        let types = outputs.iter().map(|&output| trace.type_of(output)).collect::<Result<_>>()?;
        Ok((trace.nodes(outputs)?, types))
    })?;
    let scope = current(|trace| trace.scopes.pop()).flatten().expect("the body's scope is open");
    Ok(Body { closure: Closure { graph: scope.builder.finish(&nodes), captured: scope.captured }, types })
}

/// Traces `f` in a scope of its own. It declares every [`input`] before it does anything else.
///
/// The handles in its result are stale: they serve only as a pattern for [`results`].
#[track_caller]
pub(crate) fn body<R: Tree>(f: impl FnOnce() -> R) -> (R, Result<Body>) {
    let _unwind = open();
    let result = f();
    let body = close(&result.leaves());
    (result, body)
}

/// The next input of the innermost scope.
#[track_caller]
pub(crate) fn input(ty: &TensorType) -> Tensor {
    op(|trace| {
        let re = trace.builder().input(ty.part());
        Ok(Value { re, im: ty.dtype.is_complex().then(|| trace.builder().input(ty.part())) })
    })
}

/// An input of the innermost scope for each tensor of `like`, with its type.
pub(crate) fn inputs_like<T: Tree>(like: &T) -> T {
    like.map_leaves(|leaf| reported(leaf.ty()).map_or(Tensor::POISONED, |ty| input(&ty)))
}

/// The tree in the form of `pattern` whose nodes `f` adds.
#[track_caller]
pub(crate) fn results<R: Tree>(pattern: &R, f: impl FnOnce(&mut Trace) -> Result<Vec<Id>>) -> R {
    let like = pattern.leaves();
    let built = build(|trace| f(trace).map(|nodes| trace.tensors(&like, &nodes)));
    let mut tensors = built.unwrap_or_default().into_iter();
    pattern.map_leaves(|_| tensors.next().unwrap_or(Tensor::POISONED))
}
