//! The twelve workloads of `workloads.md`, and how one is measured. Three benchmarks are built on this.

pub mod formulas;
mod inputs;
pub mod timing;

use std::hint::black_box;
use std::time::Instant;

use gradlift::Result;
use gradlift::prelude::*;
use serde_json::{Value, json};
use timing::{Timing, sample};

pub struct Workload {
    pub name: &'static str,
    /// The arguments at a scale, where 1 is the size in `workloads.md`.
    pub inputs: fn(usize) -> Result<Vec<Array>>,
    /// From the arguments to the value and then the derivatives.
    pub program: fn(Vec<Tensor>) -> Vec<Tensor>,
}

pub const WORKLOADS: [Workload; 12] = [
    Workload {
        name: "tiny",
        inputs: inputs::tiny,
        program: |a| value_and_grad_wrt(formulas::tiny, arg::All)(a[0], a[1]).leaves(),
    },
    Workload {
        name: "rosenbrock",
        inputs: inputs::rosenbrock,
        program: |a| value_and_grad(formulas::rosenbrock)(a[0]).leaves(),
    },
    Workload {
        name: "arm",
        inputs: inputs::arm,
        program: |a| vec![formulas::arm(a[0]), jacrev(formulas::arm)(a[0])],
    },
    Workload {
        name: "logistic",
        inputs: inputs::logistic,
        program: |a| value_and_grad(formulas::logistic)(a[0], a[1], a[2]).leaves(),
    },
    Workload {
        name: "hessian",
        inputs: inputs::logistic,
        program: |a| {
            vec![formulas::logistic(a[0], a[1], a[2]), hessian(formulas::logistic)(a[0], a[1], a[2])]
        },
    },
    Workload {
        name: "negbin",
        inputs: inputs::negbin,
        program: |a| value_and_grad(formulas::negbin)(a[0], a[1], a[2], a[3]).leaves(),
    },
    Workload {
        name: "rollout",
        inputs: inputs::rollout,
        program: |a| value_and_grad(formulas::rollout)(a[0], a[1]).leaves(),
    },
    Workload {
        name: "pairs",
        inputs: inputs::pairs,
        program: |a| value_and_grad(formulas::pairs)(a[0]).leaves(),
    },
    Workload {
        name: "chain32",
        inputs: inputs::chain32,
        program: |a| value_and_grad(formulas::chain)(a[0]).leaves(),
    },
    Workload {
        name: "chain64",
        inputs: inputs::chain64,
        program: |a| value_and_grad(formulas::chain)(a[0]).leaves(),
    },
    Workload {
        name: "mlp_small",
        inputs: |scale| inputs::mlp(70, 32 * scale, [64, 128, 128, 10], 0.25),
        program: |a| mlp(Tensor::tanh, &a),
    },
    Workload {
        name: "mlp_large",
        inputs: |scale| inputs::mlp(350, 256 * scale, [784, 512, 512, 10], 0.0625),
        program: |a| mlp(Tensor::relu, &a),
    },
];

fn mlp(activation: fn(Tensor) -> Tensor, a: &[Tensor]) -> Vec<Tensor> {
    let loss = |layers: [Tensor; 6], x: Tensor, y: Tensor| formulas::mlp(activation, layers, x, y);
    value_and_grad(loss)(std::array::from_fn(|i| a[i]), a[6], a[7]).leaves()
}

pub struct Measurement {
    pub kernel: Kernel,
    /// What the last timed call wrote.
    pub outputs: Vec<Array>,
    /// `compile_s`, `run_s`, `run_min_s` and `scratch_bytes`.
    pub figures: Value,
}

impl Workload {
    /// Times the way from the closure to the first result with an empty kernel cache, and then the kernel.
    pub fn measure(&self, scale: usize, options: Options, seconds: f64) -> Result<Measurement> {
        let inputs = (self.inputs)(scale)?;
        jit(grad(|x: Tensor| (x.cos() / x).sum())).call(&[1.0; 3][..])?;
        gradlift::cache::clear();

        let start = Instant::now();
        let kernel = jit(self.program).with(options).compile(&inputs)?;
        let first = kernel.call(&inputs)?;
        let compile_s = start.elapsed().as_secs_f64();

        let mut outputs =
            first.iter().map(|out| Array::zeros(out.shape(), out.dtype())).collect::<Result<Vec<_>>>()?;
        let mut scratch = kernel.scratch()?;
        let timing = time(&kernel, &inputs, &mut outputs, &mut scratch, seconds)?;
        let figures = json!({
            "compile_s": compile_s,
            "run_s": timing.median,
            "run_min_s": timing.least,
            "scratch_bytes": kernel.scratch_bytes(),
        });
        Ok(Measurement { kernel, outputs, figures })
    }
}

/// Times a kernel on these buffers.
pub fn time(
    kernel: &Kernel,
    inputs: &Vec<Array>,
    outputs: &mut Vec<Array>,
    scratch: &mut Scratch,
    seconds: f64,
) -> Result<Timing> {
    let doubles = inputs.iter().all(|input| input.dtype() == DType::F64);
    // The shortest kernels take plain numbers and slices, as a caller who counts nanoseconds would pass them.
    match (&inputs[..], &mut outputs[..]) {
        ([x, y], [value, dx, dy]) if doubles => {
            let (x, y) = (x.item()?, y.item()?);
            let (value, dx, dy) =
                (value.as_mut_slice::<f64>()?, dx.as_mut_slice::<f64>()?, dy.as_mut_slice::<f64>()?);
            sample(seconds, || {
                kernel.run((black_box(x), black_box(y)), (&mut *value, &mut *dx, &mut *dy), scratch)
            })
        }
        ([x], [value, slope]) if doubles && x.shape().len() == 1 => {
            let (x, value, slope) =
                (x.as_slice::<f64>()?, value.as_mut_slice::<f64>()?, slope.as_mut_slice::<f64>()?);
            sample(seconds, || kernel.run(black_box(x), (&mut *value, &mut *slope), scratch))
        }
        _ => sample(seconds, || kernel.run(inputs, &mut *outputs, scratch)),
    }
}

/// The fields of two JSON objects, as one.
pub fn joined(mut row: Value, more: Value) -> Value {
    if let (Value::Object(row), Value::Object(more)) = (&mut row, more) {
        row.extend(more);
    }
    row
}
