//! Calls of the routines that have a descriptor.

use gradlift_trace::graph::{Id, Linalg, Type};

use super::Unroller;
use super::pieces::Pieces;

impl Unroller<'_> {
    pub(super) fn linalg(&mut self, kind: Linalg, args: &[Id], ty: &Type) -> Pieces {
        let args: Vec<Id> = args.iter().map(|&arg| self.cut(arg, 0).ids[0]).collect();
        Pieces::whole(&ty.shape, self.builder.linalg(kind, &args))
    }
}
