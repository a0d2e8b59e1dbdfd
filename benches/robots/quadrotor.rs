//! A quadrotor with twelve states, for multiple shooting.

use gradlift::prelude::*;

fn rates(x: Tensor, u: Tensor) -> Tensor {
    let [_, _, _, vx, vy, vz, a, b, c, p, q, r] = x.unpack();
    let [u0, u1, u2, u3] = u.unpack();
    let (sa, ca, sb, cb, sc, cc) = (a.sin(), a.cos(), b.sin(), b.cos(), c.sin(), c.cos());
    let thrust = (u0 + u1 + u2 + u3) / 1.2;
    let rates = [
        vx,
        vy,
        vz,
        thrust * (ca * sb * cc + sa * sc) - 0.1 * vx,
        thrust * (ca * sb * sc - sa * cc) - 0.1 * vy,
        thrust * ca * cb - 9.81 - 0.1 * vz,
        p + (q * sa + r * ca) * sb / cb,
        q * ca - r * sa,
        (q * sa + r * ca) / cb,
        (0.2 * (u1 - u3) - 0.008 * q * r) / 0.011,
        (0.2 * (u2 - u0) + 0.009 * p * r) / 0.012,
        (0.02 * (u0 - u1 + u2 - u3) - 0.001 * p * q) / 0.02,
    ];
    stack(rates, 0)
}

/// One Runge-Kutta step from twelve states and four thrusts.
pub fn step(z: Tensor) -> Tensor {
    let (x, u, h) = (z.at(..12), z.at(12..), 0.05);
    let k1 = rates(x, u);
    let k2 = rates(x + h / 2.0 * k1, u);
    let k3 = rates(x + h / 2.0 * k2, u);
    let k4 = rates(x + h * k3, u);
    x + h / 6.0 * (k1 + 2.0 * (k2 + k3) + k4)
}

/// One interval's part of the Lagrangian.
pub fn weighted(z: Tensor, multipliers: Tensor) -> Tensor {
    step(z).dot(multipliers)
}

/// The constraints of the whole problem, whose unknowns are the states and thrusts of every interval in one vector.
pub fn defects(w: Tensor) -> Tensor {
    let w = w.reshape([-1, 16]);
    (vmap(step)(w.at(..-1)) - w.at((1.., ..12))).flatten()
}

/// Their part of the Lagrangian.
pub fn lagrangian(w: Tensor, multipliers: Tensor) -> Tensor {
    defects(w).dot(multipliers.flatten())
}
