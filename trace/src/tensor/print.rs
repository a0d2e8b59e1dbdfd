//! Printing a value from a running kernel.

use gradlift_runtime::DType;
use gradlift_runtime::linalg::Printed;

use super::linalg::routine;
use super::{Tensor, stack};
use crate::graph::{Elem, Linalg, Op};
use crate::record::{compose, constant};

impl Tensor {
    /// This tensor, which writes the line `label: elements` to standard error each time that it is computed, such as at
    /// each step of a loop. Values and derivatives stay as they are.
    ///
    /// Go on with the result: if nothing uses it, nothing is printed. Work that is the same at every step of a loop
    /// is done, and printed, once. Under `vmap` each row has a line. Control characters in the label are escaped.
    #[doc(alias = "debug")]
    #[track_caller]
    pub fn print(self, label: &str) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            if ty.count() == 0 {
                return Ok(self);
            }
            let parts = if self.is_complex() { vec![self.real(), self.imag()] } else { vec![self] };
            let (kind, parts) = match ty.part().elem {
                Elem::F64 => (Printed::Double, parts),
                Elem::F32 => (Printed::Single, parts),
                Elem::Bool => (Printed::Truth, parts),
                Elem::I64 => {
                    let high = self / (1_i64 << 32);
                    (Printed::Integer, vec![high, self - high * (1_i64 << 32)])
                }
            };
            let elements = stack(Vec::from_iter(parts.iter().map(|part| part.flatten().cast(DType::F64))), 1);
            let text = heading(label).bytes().map(f64::from).collect();
            let shape = ty.shape.iter().map(|&extent| extent as f64).collect();
            let [text, shape] = [text, shape].map(|row: Vec<f64>| constant(row).unsqueeze(0));
            Ok(self.after(routine(Linalg::Print(kind), [text, shape, elements])))
        })
    }

    /// This tensor, which is not computed until `effect` has been.
    pub(super) fn after(self, effect: Tensor) -> Tensor {
        self.by_parts(|part| {
            Tensor::primitive([part, effect], |b, args| b.add(Op::Barrier, &args, b.ty(args[0]).clone()))
        })
    }
}

/// The start of the line. A label cannot break it, or steer a terminal.
fn heading(label: &str) -> String {
    let plain = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    label.chars().map(plain).collect::<String>() + ": "
}
