//! [`tensor!`](crate::tensor): a tensor written out element by element.

/// Stacks nested lists of tensors and plain numbers.
///
/// The tensors must have one shape, which follows the lists' axes. Numbers take that shape and their precision.
///
/// ```
/// use gradlift::prelude::*;
///
/// let turn = jit(|angle: Tensor| {
///     let (c, s) = (angle.cos(), angle.sin());
///     tensor![[c, -s, 0], [s, c, 0], [0, 0, 1]]
/// });
/// assert_eq!(turn.call(0.0)?, Array::from([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]));
/// # Ok::<(), gradlift::Error>(())
/// ```
#[macro_export]
macro_rules! tensor {
    (@list $([$($row:tt)*]),+ $(,)?) => { $crate::__derive::Nested::list([$($crate::tensor!(@list $($row)*)),+]) };
    (@list $($item:expr),* $(,)?) => { $crate::__derive::Nested::list([$($crate::__derive::Nested::leaf($item)),*]) };
    (@list $($other:tt)*) => { ::core::compile_error!("expected tensors, numbers or lists of them, between commas") };
    ($($items:tt)*) => { $crate::tensor!(@list $($items)*).stacked() };
}
