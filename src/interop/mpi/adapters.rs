//! A distributed sum as other crates' problems.

#[cfg(feature = "argmin")]
mod for_argmin {
    use argmin::core::{CostFunction, Error, Gradient};

    use super::super::{Answer, Distributed};

    fn answer(sum: &Distributed<'_>, point: &[f64]) -> Result<Answer, Error> {
        let is_same = |last: &[f64]| last.iter().map(|x| x.to_bits()).eq(point.iter().map(|x| x.to_bits()));
        let known = sum.last.take().filter(|(last, _)| is_same(last)).map(|(_, answer)| answer);
        let answer = known.map_or_else(|| sum.value_and_gradient(point), Ok)?;
        sum.last.replace(Some((point.into(), answer.clone())));
        Ok(answer)
    }

    impl CostFunction for &Distributed<'_> {
        type Param = Vec<f64>;
        type Output = f64;

        fn cost(&self, point: &Vec<f64>) -> Result<f64, Error> {
            Ok(answer(self, point)?.0)
        }
    }

    impl Gradient for &Distributed<'_> {
        type Param = Vec<f64>;
        type Gradient = Vec<f64>;

        fn gradient(&self, point: &Vec<f64>) -> Result<Vec<f64>, Error> {
            Ok(answer(self, point)?.1)
        }
    }
}

#[cfg(feature = "nuts-rs")]
mod for_nuts {
    use std::collections::HashMap;

    use nuts_rs::{CpuLogpFunc, CpuMathError, HasDims, rand};

    use super::super::Distributed;
    use crate::interop::DensityError;
    use crate::interop::nuts::axes;

    impl HasDims for &Distributed<'_> {
        fn dim_sizes(&self) -> HashMap<String, u64> {
            axes(self.dim)
        }
    }

    impl CpuLogpFunc for &Distributed<'_> {
        type LogpError = DensityError;
        type FlowParameters = ();
        type ExpandedVector = Vec<f64>;

        fn dim(&self) -> usize {
            self.dim
        }

        fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, DensityError> {
            let (value, slopes) = self.value_and_gradient(position).map_err(DensityError)?;
            gradient.iter_mut().zip(slopes).for_each(|(to, slope)| *to = slope);
            Ok(value)
        }

        fn expand_vector<R: rand::Rng + ?Sized>(
            &mut self,
            _: &mut R,
            draw: &[f64],
        ) -> Result<Vec<f64>, CpuMathError> {
            Ok(draw.to_vec())
        }
    }
}
