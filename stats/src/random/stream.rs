//! The random bits of one element, and the loops that turn them into a draw.

use gradlift_runtime::{DType, Error, ErrorKind, Result};
use gradlift_trace::record::constant;
use gradlift_trace::tensor::{Ints, Operand, Tensor, random, zeros};
use gradlift_trace::transform::{apply, while_loop};

use crate::arguments::broadcast;

/// A numbered sequence of independent draws. The two words of a derived key are the bits of each.
#[derive(Clone, Copy)]
pub struct Stream {
    key: Tensor,
}

impl Stream {
    /// Another stream for each `number`, which must not be used for a draw as well.
    pub fn branch(self, number: impl Operand) -> Stream {
        Stream { key: random::fold_in(self.key, number) }
    }

    /// An `i64` that is not negative, with 63 random bits.
    pub fn bits(self, number: impl Operand) -> Tensor {
        let [high, low] = self.branch(number).key.unpack();
        (high & 0x7FFF_FFFF) * (1i64 << 32) + low
    }

    /// One of the midpoints of 2^52 equal parts of the way from 0 to 1, so never an end.
    pub fn uniform(self, number: impl Operand) -> Tensor {
        let [high, low] = self.branch(number).key.unpack();
        let part = (high & 0xF_FFFF).cast(DType::F64) * 2f64.powi(32) + low.cast(DType::F64);
        (part + 0.5) * 0.5f64.powi(52)
    }
}

/// The first accepted candidate, or `otherwise` if none is wanted.
///
/// `attempt` gives a candidate and whether it is accepted. It may use the draws with the two numbers that it is given.
pub fn first_accepted(
    is_wanted: Tensor,
    otherwise: Tensor,
    attempt: impl FnOnce([Tensor; 2]) -> (Tensor, Tensor),
) -> Tensor {
    let next = |[_, number, _]: [Tensor; 3]| {
        let (candidate, is_accepted) = attempt([number, number + 1]);
        [!is_accepted, number + 2, candidate]
    };
    while_loop(|[goes_on, ..]| goes_on, next, [is_wanted, constant(0i64), otherwise], None)[2]
}

/// The shape of the draws of `name`, which the shapes of its parameters must broadcast to.
pub fn checked_shape(name: &str, shape: impl Ints, parameters: &[Vec<usize>]) -> Result<Vec<usize>> {
    let shape = zeros(shape).shape();
    match parameters.iter().find(|own| broadcast(own, &shape).as_ref() != Some(&shape)) {
        None => Ok(shape),
        Some(own) => {
            let message = format!(
                "{name} cannot draw the shape {shape:?}: parameters of shape {own:?} do not broadcast to it"
            );
            Err(Error::new(ErrorKind::Shape, message))
        }
    }
}

/// `draw` for each element of `shape`, from its own stream and parameters. The result has no derivative.
pub fn each<const N: usize>(
    name: &str,
    key: Tensor,
    shape: impl Ints,
    parameters: [Tensor; N],
    draw: impl FnOnce(Stream, [Tensor; N]) -> Tensor,
) -> Result<Tensor> {
    let shape = checked_shape(name, shape, &parameters.map(Tensor::shape))?;
    let parameters = parameters.map(|parameter| parameter.stop_gradient().broadcast_to(&shape).flatten());
    let rows = (random::split(key, shape.iter().product()), parameters);
    Ok(apply::vmap(|(key, parameters)| draw(Stream { key }, parameters), rows, 0).reshape(&shape))
}
