//! Compiles the kernels. gradlift runs here, and is no part of the program.

use gradlift::Export;
use gradlift::prelude::*;

#[allow(dead_code, reason = "only the arm is used")]
#[path = "../../benches/suite/formulas.rs"]
mod formulas;

fn main() -> gradlift::Result<()> {
    let arm = jit(|q: Tensor| (formulas::arm(q), jacrev(formulas::arm)(q))).compile([0.0; 7])?;
    Export::new("arm", &arm).arguments(["angles"]).results(["tip", "jacobian"]).link()?;

    let bend = |x: Tensor, at: Tensor| (x.at(at), sparse_hessian(|x: Tensor| (x.at(1..) * x.at(0)).sum())(x));
    let bend = jit(bend).compile(([0.0; 3], 0_i64))?;
    Export::new("bend", &bend).arguments(["x", "at"]).results(["picked", "hessian"]).link()?;

    if cfg!(feature = "large") {
        let square = jit(|a: Tensor| a.matmul(a)).compile(Array::zeros([100, 100], DType::F64)?)?;
        Export::new("square", &square).link()?;
    }
    Ok(())
}
