//! The dynamics of an arm with seven joints, by the recursive Newton-Euler algorithm.

use gradlift::prelude::*;

/// The Franka Panda's modified Denavit-Hartenberg table.
const A: [f64; 7] = [0.0, 0.0, 0.0, 0.0825, -0.0825, 0.0, 0.088];
const D: [f64; 7] = [0.333, 0.0, 0.316, 0.0, 0.384, 0.0, 0.0];
const SIN_ALPHA: [f64; 7] = [0.0, -1.0, 1.0, 1.0, -1.0, 1.0, 1.0];

fn cross(a: Tensor, b: Tensor) -> Tensor {
    let ([a0, a1, a2], [b0, b1, b2]) = (a.unpack(), b.unpack());
    stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], 0)
}

/// The torques. The rows of `state` are the angles, their rates and their accelerations.
pub fn rnea(state: Tensor) -> Tensor {
    let [q, qd, qdd] = state.unpack();
    let (z, zero, one) = (constant([0.0, 0.0, 1.0]), constant(0.0), constant(1.0));
    let (mut w, mut dw, mut a, mut links) = (zeros(3), zeros(3), constant([0.0, 0.0, 9.81]), vec![]);
    for i in 0..7 {
        let (sa, ca, k) = (SIN_ALPHA[i], 1.0 - SIN_ALPHA[i].abs(), i as f64);
        let (s, c) = (q.at(i).sin(), q.at(i).cos());
        let turn = stack([c, -s, zero, s, c, zero, zero, zero, one], 0).reshape([3, 3]);
        let r = constant([[1.0, 0.0, 0.0], [0.0, ca, -sa], [0.0, sa, ca]]).matmul(turn);
        let p = constant([A[i], -sa * D[i], ca * D[i]]);
        let centre = constant([0.01 + 0.002 * k, -0.03, 0.05 - 0.011 * k]);
        let inertia =
            constant([[0.03, 0.001, 0.002], [0.001, 0.025, 0.003], [0.002, 0.003, 0.01]]) * (1.0 - 0.1 * k);
        a = r.t().matmul(a + cross(dw, p) + cross(w, cross(w, p)));
        let carried = r.t().matmul(w);
        dw = r.t().matmul(dw) + cross(carried, z * qd.at(i)) + z * qdd.at(i);
        w = carried + z * qd.at(i);
        let force = (4.0 - 0.5 * k) * (a + cross(dw, centre) + cross(w, cross(w, centre)));
        links.push((r, p, force, inertia.matmul(dw) + cross(w, inertia.matmul(w)) + cross(centre, force)));
    }
    let (mut f, mut n, mut torques) = (zeros(3), zeros(3), vec![]);
    for (r, p, force, moment) in links.into_iter().rev() {
        torques.insert(0, (n + moment).at(2));
        f = r.matmul(f + force);
        n = r.matmul(n + moment) + cross(p, f);
    }
    stack(torques, 0)
}

/// The accelerations, from the mass matrix. The rows of `state` are the angles, their rates and the torques.
pub fn forward(state: Tensor) -> Tensor {
    let torques = |qdd: Tensor| rnea(stack([state.at(0), state.at(1), qdd], 0));
    jacfwd(torques)(zeros(7)).solve(state.at(2) - torques(zeros(7)))
}
