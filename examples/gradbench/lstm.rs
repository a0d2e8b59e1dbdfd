//! The loss of a stack of LSTM cells with diagonal weights, as it predicts a sequence of bits.

use gradlift::prelude::*;
use serde_json::Value;

use crate::request::{Outcome, Request};

/// Runs one layer over the whole sequence. Two of its gates need no state, so they stand outside the loop.
fn layer(weights: Tensor, biases: Tensor, start: (Tensor, Tensor), inputs: Tensor) -> Tensor {
    let [wf, wi, wo, wg] = weights.reshape([4, -1]).unpack();
    let [bf, bi, bo, bg] = biases.reshape([4, -1]).unpack();
    let step = |(hidden, memory): (Tensor, Tensor), (forget, output): (Tensor, Tensor)| {
        let memory = memory * forget + (hidden * wi + bi).sigmoid() * (hidden * wg + bg).tanh();
        let hidden = output * memory.tanh();
        ((hidden, memory), hidden)
    };
    scan(step, start, ((inputs * wf + bf).sigmoid(), (inputs * wo + bo).sigmoid())).1
}

fn loss((main, extra): (Tensor, Tensor), state: Tensor, sequence: Tensor) -> Tensor {
    let mut signals = sequence.at(..-1) * extra.at(0);
    for j in (0..state.dim(0)).step_by(2) {
        signals = layer(main.at(j), main.at(j + 1), (state.at(j), state.at(j + 1)), signals);
    }
    let y = signals * extra.at(1) + extra.at(2);
    -(sequence.at(1..) * (y - (2.0 + y.exp().sum_keepdims(1)).log())).mean()
}

pub fn evaluate(request: &mut Request) -> Outcome<Value> {
    let inputs = request.arrays(["main_params", "extra_params", "state", "sequence"])?;
    match request.function {
        "objective" => {
            request.answer(inputs, |[main, extra, state, sequence]| loss((main, extra), state, sequence))
        }
        "jacobian" => request.answer(inputs, |[main, extra, state, sequence]| {
            let (main, extra) = grad(loss)((main, extra), state, sequence);
            concat([main.flatten(), extra.flatten()], 0)
        }),
        _ => request.unknown_function(),
    }
}
