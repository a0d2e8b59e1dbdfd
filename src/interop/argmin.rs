//! A traced function as a problem for argmin's solvers.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use argmin::core::{CostFunction, Gradient, Hessian, Jacobian, Operator};
use smallvec::SmallVec;

use crate::{Array, Error, ErrorKind, Jit, Options, Result, Tensor, grad, hessian, jacfwd, jit};

type Compiled<'f> = Jit<'f, (Tensor,), Tensor>;

/// A function of an `f64` vector, with the derivatives that argmin's solvers ask for.
///
/// One with a scalar result is a `CostFunction` with a `Gradient` and a `Hessian`. One with a vector of residuals
/// is an `Operator` with a `Jacobian`. Each is compiled when it is first needed. Vectors have the type `V` and
/// matrices the type `M`: see [`with_types`](Objective::with_types).
///
/// ```
/// use argmin::core::Executor;
/// use argmin::solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS};
/// use gradlift::interop::Objective;
///
/// let bowl = Objective::new(|x| (x - 3.0).cosh().sum());
/// let solver = LBFGS::new(MoreThuenteLineSearch::new(), 7);
/// let result = Executor::new(bowl, solver).configure(|state| state.param(vec![0.0, 1.0])).run()?;
/// assert!((result.state.best_cost - 2.0).abs() < 1e-12);
/// # Ok::<(), argmin::core::Error>(())
/// ```
pub struct Objective<'f, V = Vec<f64>, M = Vec<Vec<f64>>> {
    value: Compiled<'f>,
    gradient: Compiled<'f>,
    hessian: Compiled<'f>,
    jacobian: Compiled<'f>,
    matrix: fn(usize, usize, &[f64]) -> M,
    vector: PhantomData<fn(V) -> V>,
}

impl<'f> Objective<'f> {
    /// The problem of minimising `f`, or its squares. Its data comes from [`parameter`](crate::parameter) or
    /// [`constant`](crate::constant).
    #[track_caller]
    pub fn new(f: impl Fn(Tensor) -> Tensor + Send + Sync + 'f) -> Objective<'f> {
        let f = Arc::new(f);
        let f = move |x: Tensor| f(x);
        Objective {
            gradient: jit(grad(f.clone())),
            hessian: jit(hessian(f.clone())),
            jacobian: jit(jacfwd(f.clone())),
            value: jit(f),
            matrix: |rows, columns, all| {
                (0..rows).map(|row| all[row * columns..][..columns].into()).collect()
            },
            vector: PhantomData,
        }
    }
}

impl<'f, V, M> Objective<'f, V, M> {
    /// The same problem with other options.
    #[must_use]
    pub fn with(self, options: impl Into<Options>) -> Self {
        let options = options.into();
        let [value, gradient, hessian, jacobian] =
            [self.value, self.gradient, self.hessian, self.jacobian].map(|f| f.with(&options));
        Objective { value, gradient, hessian, jacobian, ..self }
    }

    /// The same problem on another crate's vectors and matrices, in whichever version `argmin-math` supports.
    ///
    /// Vectors get the type of `_like`, such as the starting point. `matrix` makes a matrix from its numbers of rows
    /// and columns and its elements in row-major order, as nalgebra's `DMatrix::from_row_slice` does.
    ///
    /// The vector's type must have `From<Vec<f64>>` and iterate by reference, as `DVector` and ndarray's `Array1` do.
    /// For any other, use [`with_conversions`](Objective::with_conversions).
    pub fn with_types<W, N>(self, _like: &W, matrix: fn(usize, usize, &[f64]) -> N) -> Objective<'f, W, N> {
        let Objective { value, gradient, hessian, jacobian, .. } = self;
        Objective { value, gradient, hessian, jacobian, matrix, vector: PhantomData }
    }

    /// The same problem on vectors and matrices of any type, such as faer's or nalgebra's of a fixed size.
    ///
    /// `elements` lists those of a vector, and `vector` makes one of them. `matrix` is as for
    /// [`with_types`](Objective::with_types).
    pub fn with_conversions<W, N>(
        self,
        elements: fn(&W) -> Vec<f64>,
        vector: fn(&[f64]) -> W,
        matrix: fn(usize, usize, &[f64]) -> N,
    ) -> Converted<'f, W, N> {
        Converted { inner: self.with_types(&Vec::new(), matrix), elements, vector }
    }

    fn matrix(&self, array: &Array) -> Result<M> {
        Ok((self.matrix)(array.shape()[0], array.shape()[1], array.as_slice()?))
    }
}

/// An [`Objective`] on the types that were given to [`with_conversions`](Objective::with_conversions).
pub struct Converted<'f, V, M> {
    inner: Objective<'f, Vec<f64>, M>,
    elements: fn(&V) -> Vec<f64>,
    vector: fn(&[f64]) -> V,
}

/// `f(x)`, which has this rank if the user's function is `wanted`.
fn call<V>(f: &Compiled, x: &V, rank: usize, wanted: &str) -> Result<Array>
where
    for<'a> &'a V: IntoIterator<Item = &'a f64>,
{
    let x: SmallVec<[f64; 32]> = x.into_iter().copied().collect();
    let result = f.call(&x[..])?;
    if result.shape().len() != rank {
        return Err(Error::new(
            ErrorKind::Shape,
            format!("this solver needs a function whose result is {wanted}"),
        ));
    }
    Ok(result)
}

macro_rules! problems {
    ($($Trait:ident::$method:ident -> $Name:ident = $ty:ty,
        $field:ident, $rank:literal, $wanted:literal, |$this:ident, $array:ident| $convert:expr, $converted:expr;)*) => {$(
        impl<V: From<Vec<f64>>, M> $Trait for Objective<'_, V, M>
        where
            for<'a> &'a V: IntoIterator<Item = &'a f64>,
        {
            type Param = V;
            type $Name = $ty;

            fn $method(&$this, x: &V) -> Result<$ty, argmin::core::Error> {
                let $array = call::<V>(&$this.$field, x, $rank, $wanted)?;
                Ok($convert)
            }
        }

        impl<V, M> $Trait for Converted<'_, V, M> {
            type Param = V;
            type $Name = $ty;

            fn $method(&$this, x: &V) -> Result<$ty, argmin::core::Error> {
                let $array = call::<Vec<f64>>(&$this.inner.$field, &($this.elements)(x), $rank, $wanted)?;
                Ok($converted)
            }
        }
    )*};
}
problems! {
    CostFunction::cost -> Output = f64, value, 0, "a scalar", |self, array| array.item()?, array.item()?;
    Gradient::gradient -> Gradient = V, gradient, 1, "a scalar", |self, array|
        array.into_vec()?.into(), (self.vector)(array.as_slice()?);
    Hessian::hessian -> Hessian = M, hessian, 2, "a scalar", |self, array|
        self.matrix(&array)?, self.inner.matrix(&array)?;
    Operator::apply -> Output = V, value, 1, "a vector", |self, array|
        array.into_vec()?.into(), (self.vector)(array.as_slice()?);
    Jacobian::jacobian -> Jacobian = M, jacobian, 2, "a vector", |self, array|
        self.matrix(&array)?, self.inner.matrix(&array)?;
}

impl<V, M> fmt::Debug for Objective<'_, V, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Objective").finish_non_exhaustive()
    }
}

impl<V, M> fmt::Debug for Converted<'_, V, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Converted").finish_non_exhaustive()
    }
}
