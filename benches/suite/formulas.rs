//! The functions of `workloads.md`. Sizes come from the arguments, so each also runs at other scales.

use gradlift::prelude::*;

pub fn tiny(x: Tensor, y: Tensor) -> Tensor {
    x.sin() * y + x * x
}

pub fn rosenbrock(x: Tensor) -> Tensor {
    let (this, next) = (x.at(..-1), x.at(1..));
    (100.0 * (next - this * this).square() + (1.0 - this).square()).sum()
}

pub fn logistic(w: Tensor, x: Tensor, y: Tensor) -> Tensor {
    let z = x.matmul(w);
    (y * z - z.softplus()).sum() - 0.5 * (w * w).sum()
}

pub fn negbin(t: Tensor, x: Tensor, y: Tensor, group: Tensor) -> Tensor {
    let (mu, log_tau, log_phi, beta, a) = (t.at(0), t.at(1), t.at(2), t.at(3..7), t.at(7..));
    let phi = log_phi.exp();
    let eta = a.at(group) + x.matmul(beta);
    let rows = (y + phi).lgamma() + y * eta - (y + phi) * (phi + eta.exp()).log();
    let shared = y.size() as f64 * (phi * log_phi - phi.lgamma());
    let effects = -0.5 * (a - mu).square().sum() * (-2.0 * log_tau).exp() - a.size() as f64 * log_tau;
    rows.sum() + shared + effects - 0.5 * t.at(..7).square().sum()
}

pub fn rollout(controls: Tensor, start: Tensor) -> Tensor {
    const H: f64 = 0.01;
    let step = |state: Tensor, control: Tensor| {
        let slope = |state: Tensor| {
            let [_, theta, v, omega] = state.unpack();
            let (sin, cos) = (theta.sin(), theta.cos());
            let push = control - 0.1 * v + 0.2 * sin * (0.5 * omega * omega + 9.81 * cos);
            let acceleration = push / (1.0 + 0.2 * sin * sin);
            stack([v, omega, acceleration, -2.0 * (acceleration * cos + 9.81 * sin) - 0.05 * omega], 0)
        };
        let k1 = slope(state);
        let k2 = slope(state + H / 2.0 * k1);
        let k3 = slope(state + H / 2.0 * k2);
        let k4 = slope(state + H * k3);
        let next = state + H / 6.0 * (k1 + 2.0 * (k2 + k3) + k4);
        let [p, theta, v, omega] = next.unpack();
        (next, p * p + theta * theta + 0.1 * (v * v + omega * omega) + 0.01 * control * control)
    };
    H * scan(step, start, controls).1.sum()
}

/// The tip of the arm. Each joint's matrix is a fixed twist and then a turn, applied from the last joint back.
pub fn arm(q: Tensor) -> Tensor {
    // a, d, cos α and sin α. A longer arm repeats them.
    const JOINTS: [[f64; 4]; 7] = [
        [0.0, 0.33, 0.0, -1.0],
        [0.0, 0.0, 0.0, 1.0],
        [0.08, 0.32, 0.0, 1.0],
        [-0.08, 0.0, 0.0, -1.0],
        [0.0, 0.38, 0.0, 1.0],
        [0.09, 0.0, 0.0, 1.0],
        [0.05, 0.11, 1.0, 0.0],
    ];
    let (cos, sin) = (q.cos(), q.sin());
    (0..q.size()).rev().fold(zeros(3), |tip, k| {
        let [a, d, c, s] = JOINTS[k % JOINTS.len()];
        let twist = constant([[1.0, 0.0, 0.0], [0.0, c, -s], [0.0, s, c]]);
        let [x, y, z] = (twist.matmul(tip) + constant([a, 0.0, d])).unpack();
        stack([cos.at(k) * x - sin.at(k) * y, sin.at(k) * x + cos.at(k) * y, z], 0)
    })
}

pub fn chain(x: Tensor) -> Tensor {
    (x * (1.5 * x.sin() + 0.5).tanh()).exp().log1p().sum()
}

pub fn pairs(r: Tensor) -> Tensor {
    let atom = arange(r.dim(0));
    let squared = (r.unsqueeze(1) - r.unsqueeze(0)).square().sum_axis(-1);
    // A distance of 1 on the diagonal makes its terms 0.
    let inverse6 = select(atom.unsqueeze(1).eq(atom), 1.0, squared).recip().powi(3);
    2.0 * (inverse6 * (inverse6 - 1.0)).sum()
}

pub fn mlp(activation: fn(Tensor) -> Tensor, layers: [Tensor; 6], x: Tensor, one_hot: Tensor) -> Tensor {
    let [w0, b0, w1, b1, w2, b2] = layers;
    let hidden = activation(activation(x.matmul(w0) + b0).matmul(w1) + b1);
    -(one_hot * (hidden.matmul(w2) + b2).log_softmax(-1)).sum() / x.dim(0) as f64
}
