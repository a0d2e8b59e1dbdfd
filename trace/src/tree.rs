//! Trees: the nested structures that functions take and return.

use gradlift_runtime::{Array, Error, ErrorKind};

use crate::record::fail;
use crate::sparse::Pattern;
use crate::tensor::Tensor;

/// A structure whose leaves are tensors or, as `Tree<Array>`, arrays.
///
/// A leaf is a tree, and so are `()`, tuples, Rust arrays, `Vec`s and `Option`s of trees. For a struct of your own
/// that is generic over its leaf, use `#[derive(Tree)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tree of `{L}`s",
    note = "use a `{L}`, or tuples, arrays, `Vec`s, `Option`s and `#[derive(Tree)]` structs of them",
    note = "a plain number or an `Array` becomes a `Tensor` through `constant(..)`"
)]
pub trait Tree<L = Tensor>: Sized + Send + Sync + 'static {
    /// The same structure with leaves of type `M`.
    type With<M>;

    /// The same structure with `f` of each leaf, in order.
    #[doc(hidden)]
    fn convert<M>(&self, f: &mut impl FnMut(&L) -> M) -> Self::With<M>;

    /// As `convert`, where the type of the leaves stays.
    #[doc(hidden)]
    fn rebuild(&self, f: &mut impl FnMut(&L) -> L) -> Self;

    /// Appends the length of each `Vec` and `Option`: all of the structure that the type leaves open.
    #[doc(hidden)]
    fn lengths(&self, lengths: &mut Vec<usize>);

    /// Appends for each leaf the pattern of the sparse matrix whose values it is, if there is one.
    #[doc(hidden)]
    fn patterns(&self, patterns: &mut Vec<Option<Pattern>>) {
        self.convert(&mut |_| patterns.push(None));
    }

    /// The leaves, in order.
    fn leaves(&self) -> Vec<L>
    where
        L: Clone,
    {
        let mut leaves = Vec::new();
        self.convert(&mut |leaf| leaves.push(leaf.clone()));
        leaves
    }

    /// The same structure with `f` of each leaf.
    fn map_leaves(&self, mut f: impl FnMut(L) -> L) -> Self
    where
        L: Clone,
    {
        self.rebuild(&mut |leaf| f(leaf.clone()))
    }

    /// The same structure with `f` of each tensor and the matching tensor of `other`.
    ///
    /// One step of gradient descent is `params.zip_leaves(&gradient, |p, g| p - rate * g)`. If the two differ in
    /// the length of a `Vec`, the trace fails.
    #[track_caller]
    fn zip_leaves(&self, other: &Self, mut f: impl FnMut(Tensor, Tensor) -> Tensor) -> Self
    where
        L: Copy + Into<Tensor> + From<Tensor>,
    {
        if !same_structure(self, other) {
            fail(Error::new(ErrorKind::Shape, "cannot zip two trees whose lists differ in length"));
        }
        let mut others = other.leaves().into_iter().map(L::into);
        self.map_leaves(|leaf| f(leaf.into(), others.next().unwrap_or(Tensor::POISONED)).into())
    }
}

/// Whether two trees of one type have their leaves in the same places.
pub(crate) fn same_structure<L, T: Tree<L>>(a: &T, b: &T) -> bool {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    a.lengths(&mut ours);
    b.lengths(&mut theirs);
    ours == theirs
}

/// A tree with the same handles.
pub(crate) fn copied<T: Tree>(tree: &T) -> T {
    tree.map_leaves(|leaf| leaf)
}

/// The tree in the form of `pattern` with these leaves, and poisoned ones where they run out.
pub(crate) fn filled<T: Tree>(pattern: &T, leaves: impl IntoIterator<Item = Tensor>) -> T {
    let mut leaves = leaves.into_iter();
    pattern.map_leaves(|_| leaves.next().unwrap_or(Tensor::POISONED))
}

macro_rules! leaves {
    ($($leaf:ty),*) => {$(
        impl Tree<$leaf> for $leaf {
            type With<M> = M;

            #[inline(always)]
            fn convert<M>(&self, f: &mut impl FnMut(&Self) -> M) -> M {
                f(self)
            }

            fn rebuild(&self, f: &mut impl FnMut(&Self) -> Self) -> Self {
                f(self)
            }

            fn lengths(&self, _: &mut Vec<usize>) {}
        }
    )*};
}
leaves!(Tensor, Array);

impl<L, T: Tree<L>> Tree<L> for Vec<T> {
    type With<M> = Vec<T::With<M>>;

    fn convert<M>(&self, f: &mut impl FnMut(&L) -> M) -> Self::With<M> {
        self.iter().map(|item| item.convert(f)).collect()
    }

    fn rebuild(&self, f: &mut impl FnMut(&L) -> L) -> Self {
        self.iter().map(|item| item.rebuild(f)).collect()
    }

    fn lengths(&self, lengths: &mut Vec<usize>) {
        lengths.push(self.len());
        self.iter().for_each(|item| item.lengths(lengths));
    }

    fn patterns(&self, patterns: &mut Vec<Option<Pattern>>) {
        self.iter().for_each(|item| item.patterns(patterns));
    }
}

impl<L, T: Tree<L>> Tree<L> for Option<T> {
    type With<M> = Option<T::With<M>>;

    fn convert<M>(&self, f: &mut impl FnMut(&L) -> M) -> Self::With<M> {
        self.as_ref().map(|item| item.convert(f))
    }

    fn rebuild(&self, f: &mut impl FnMut(&L) -> L) -> Self {
        self.as_ref().map(|item| item.rebuild(f))
    }

    fn lengths(&self, lengths: &mut Vec<usize>) {
        lengths.push(self.iter().len());
        self.iter().for_each(|item| item.lengths(lengths));
    }

    fn patterns(&self, patterns: &mut Vec<Option<Pattern>>) {
        self.iter().for_each(|item| item.patterns(patterns));
    }
}

impl<L, T: Tree<L>, const N: usize> Tree<L> for [T; N] {
    type With<M> = [T::With<M>; N];

    #[inline(always)]
    fn convert<M>(&self, f: &mut impl FnMut(&L) -> M) -> Self::With<M> {
        std::array::from_fn(|k| self[k].convert(f))
    }

    fn rebuild(&self, f: &mut impl FnMut(&L) -> L) -> Self {
        std::array::from_fn(|k| self[k].rebuild(f))
    }

    fn lengths(&self, lengths: &mut Vec<usize>) {
        self.iter().for_each(|item| item.lengths(lengths));
    }

    fn patterns(&self, patterns: &mut Vec<Option<Pattern>>) {
        self.iter().for_each(|item| item.patterns(patterns));
    }
}

impl<L> Tree<L> for () {
    type With<M> = ();

    fn convert<M>(&self, _: &mut impl FnMut(&L) -> M) {}

    fn rebuild(&self, _: &mut impl FnMut(&L) -> L) {}

    fn lengths(&self, _: &mut Vec<usize>) {}
}

macro_rules! tuples {
    ($(($($T:ident $k:tt)*))*) => {$(
        impl<L, $($T: Tree<L>),*> Tree<L> for ($($T,)*) {
            type With<M> = ($($T::With<M>,)*);

            #[inline(always)]
            fn convert<M>(&self, f: &mut impl FnMut(&L) -> M) -> Self::With<M> {
                ($(self.$k.convert(f),)*)
            }

            fn rebuild(&self, f: &mut impl FnMut(&L) -> L) -> Self {
                ($(self.$k.rebuild(f),)*)
            }

            fn lengths(&self, lengths: &mut Vec<usize>) {
                $(self.$k.lengths(lengths);)*
            }

            fn patterns(&self, patterns: &mut Vec<Option<Pattern>>) {
                $(self.$k.patterns(patterns);)*
            }
        }
    )*};
}
tuples! {
    (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 N 11)
}
