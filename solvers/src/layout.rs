//! A tree of floats or complex numbers as one real vector.

use crate::api::{DType, Error, ErrorKind, Result, Tensor, Tree, arange, complex, concat, fail, failure};

/// Where the leaves of a tree lie in the vector. A complex leaf is its real part and then its imaginary part.
pub struct Layout<X> {
    pattern: X,
    leaves: Vec<(DType, Vec<usize>)>,
    /// What messages call the tree.
    role: &'static str,
    /// The type of the vector's elements.
    pub dtype: DType,
    pub len: usize,
}

/// The value in `result`, unless it or an earlier operation fails the trace.
pub fn reported<T>(result: Result<T>) -> Option<T> {
    result.map_err(fail).ok().filter(|_| failure().is_none())
}

fn types(tree: &impl Tree) -> Vec<(DType, Vec<usize>)> {
    tree.leaves().into_iter().map(|leaf| (leaf.dtype(), leaf.shape())).collect()
}

impl<X: Tree> Layout<X> {
    pub fn of(tree: &X, role: &'static str) -> Result<Layout<X>> {
        let leaves = types(tree);
        let dtype = leaves.first().map_or(DType::F64, |(dtype, _)| dtype.real());
        for (other, shape) in &leaves {
            let advice = match other.real() {
                real if !real.is_float() => "cast it to f64 or f32",
                real if real != dtype => "all of it must have one precision",
                _ => continue,
            };
            return Err(Error::new(ErrorKind::Type, format!("{role} cannot be {other}{shape:?}: {advice}")));
        }
        let len = tree.leaves().iter().map(|leaf| leaf.size() << u32::from(leaf.dtype().is_complex())).sum();
        Ok(Layout { pattern: tree.map_leaves(|leaf| leaf), leaves, role, dtype, len })
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(&self) -> f64 {
        if self.dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    /// Checks that a function's result, which messages call `role`, is like the tree. A real leaf may stand for a
    /// complex one.
    pub fn check(&self, result: &X, role: &str) -> Result<()> {
        let (own, theirs) = (self.role, types(result));
        if theirs.len() != self.leaves.len() {
            let counts = format!("{} tensors against {}", self.leaves.len(), theirs.len());
            return Err(Error::new(
                ErrorKind::Shape,
                format!("{own} and {role} must have the same structure, but have {counts}"),
            ));
        }
        for ((dtype, shape), (other, other_shape)) in self.leaves.iter().zip(theirs) {
            let kind = match () {
                _ if *shape != other_shape => ErrorKind::Shape,
                _ if ![*dtype, dtype.real()].contains(&other) => ErrorKind::Type,
                _ => continue,
            };
            let message = format!(
                "{own} is {dtype}{shape:?} but {role} is {other}{other_shape:?}: they must be the same"
            );
            return Err(Error::new(kind, message));
        }
        Ok(())
    }

    /// The vector of a tree that has been [checked](Layout::check).
    pub fn pack(&self, tree: &X) -> Tensor {
        let parts = |(leaf, (dtype, _)): (Tensor, &(DType, _))| {
            [Some(leaf.real()), dtype.is_complex().then(|| leaf.cast(*dtype).imag())]
        };
        let parts =
            tree.leaves().into_iter().zip(&self.leaves).flat_map(parts).flatten().map(Tensor::flatten);
        concat(Vec::from_iter(parts.chain([arange(0).cast(self.dtype)])), 0)
    }

    /// The tree of a vector. Axes of `vectors` before the last come first in each leaf.
    pub fn unpack(&self, vectors: Tensor) -> X {
        let (batch, mut leaves, mut end) =
            (vectors.shape().split_last().map(|(_, batch)| batch.to_vec()), self.leaves.iter(), 0);
        self.pattern.map_leaves(|_| {
            let (dtype, shape) = leaves.next().expect("each leaf has a type");
            let mut part = || {
                let start = end;
                end += shape.iter().product::<usize>();
                vectors
                    .take(start..end, -1)
                    .reshape(Vec::from_iter(batch.iter().flatten().chain(shape).copied()))
            };
            if dtype.is_complex() { complex(part(), part()) } else { part() }
        })
    }
}

/// Numbers from 0.5 to 1.5 in the shape of `like`, with no symmetry that a problem could share. Each `seed` gives others.
pub fn irregular(like: Tensor, seed: usize) -> Tensor {
    let angles = (arange(like.size()) + 1.0) * (1.0 + (seed as f64 + 2.0).sqrt()) + seed as f64;
    (1.0 + 0.5 * angles.sin()).reshape(like.shape()).cast(like.dtype())
}

pub fn stopped(tensors: &[Tensor]) -> Vec<Tensor> {
    tensors.iter().map(|tensor| tensor.stop_gradient()).collect()
}
