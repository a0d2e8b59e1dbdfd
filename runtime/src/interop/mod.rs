//! Conversions between [`Array`](crate::Array) and other crates' types, each behind the feature of its name.

#[cfg(feature = "faer")]
mod faer;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "serde")]
mod serde;

#[cfg(any(feature = "faer", feature = "nalgebra", feature = "ndarray"))]
impl crate::Array {
    /// The array with `elements`, in row-major order, that another crate holds in this shape.
    fn foreign<E: crate::Element>(elements: Vec<E>, shape: &[usize]) -> Self {
        Self::new(elements, shape).expect("an array in memory has as many elements as its shape")
    }
}
