//! Checking a condition in a running kernel.

use gradlift_runtime::DType;

use super::Tensor;

use crate::record::{compose, op, refuse};

impl Tensor {
    /// This tensor, but the run fails with `message` and [`ErrorKind::Value`](gradlift_runtime::ErrorKind::Value)
    /// unless all of `condition` holds.
    ///
    /// Go on with the result: if nothing uses it, nothing is checked.
    #[doc(alias = "assert")]
    #[track_caller]
    pub fn require(self, condition: Tensor, message: &str) -> Tensor {
        compose(|| {
            let ty = condition.ty()?;
            if ty.dtype != DType::Bool {
                refuse!(Type, "a requirement must be bool, not {ty}: compare it with something");
            }
            // It is an index into one element, which is 1 where the condition does not hold.
            let broken = (!condition.all()).cast(DType::I64);
            let checked = op(|trace| {
                let broken = trace.value(broken)?.re;
                trace.begin_requirement(message);
                Ok(trace.builder().index(broken, 1).into())
            });
            Ok(self.after(checked))
        })
    }
}
