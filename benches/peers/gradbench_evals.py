"""GradBench's evals in JAX, in the same formulations as examples/gradbench.

Each is the fastest of the forms that were tried. The slower ones were: llsq by a matrix of powers,
lse without stopping the gradient of the shift, kmeans by broadcast differences or by `min`, ba on
small vectors, in forward mode or in chunks, and lstm with all layers in one loop or checkpointed.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

from workloads import Array, Arrays


def llsq(n: int, x: Array) -> Array:
    t = -1.0 + jnp.arange(n) * 2.0 / (n - 1)

    def horner(total: Array, coefficient: Array) -> tuple[Array, None]:
        return total * t + coefficient, None

    polynomial, _ = jax.lax.scan(horner, jnp.zeros(n), x, reverse=True, unroll=8)
    return 0.5 * ((jnp.sign(t) - polynomial) ** 2).sum()


def lse(x: Array) -> Array:
    greatest = jax.lax.stop_gradient(x.max())
    return greatest + jnp.log(jnp.exp(x - greatest).sum())


def gmm(alpha: Array, mu: Array, q: Array, low: Array, x: Array, m: Array, gamma: Array) -> Array:
    (n, d), k = x.shape, alpha.size
    places = np.diag(1 + np.arange(d))
    places.T[np.triu_indices(d, 1)] = 1 + d + np.arange(low.shape[1])
    factors = jnp.concatenate([jnp.zeros((k, 1)), jnp.exp(q), low], 1)[:, places]
    log_det = q.sum(1)
    whitened = (x - mu[:, None]) @ factors.mT
    beta = (alpha + log_det)[:, None] - 0.5 * (whitened**2).sum(2)
    likelihood = logsumexp(beta, 0).sum() - n * logsumexp(alpha) - n * d / 2 * math.log(math.tau)

    nu = d + m + 1.0
    log_gamma = d * (d - 1) / 4 * math.log(math.pi) + jax.lax.lgamma((nu - jnp.arange(d)) / 2).sum()
    normaliser = k * (nu * d * jnp.log(gamma / math.sqrt(2)) - log_gamma)
    return likelihood + normaliser + m * log_det.sum() - 0.5 * gamma**2 * (factors**2).sum()


def kmeans(centroids: Array, points: Array) -> Array:
    nearest = (2.0 * (points @ centroids.T) - (centroids**2).sum(1)).argmax(1)
    return ((points - centroids[nearest]) ** 2).sum()


def kmeans_direction(centroids: Array, points: Array) -> Array:
    def gradient(c: Array) -> Array:
        return jax.grad(kmeans)(c, points)

    slope, curvature = jax.jvp(gradient, (centroids,), (jnp.ones_like(centroids),))
    return slope / curvature


def ode(steps: int, x: Array) -> Array:
    h = 2.0 / steps

    def slope(y: Array) -> Array:
        return x * jnp.concatenate([jnp.ones(1), y[:-1]])

    def step(y: Array, _: None) -> tuple[Array, None]:
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        k4 = slope(y + h * k3)
        return y + h / 6 * (k1 + 2.0 * (k2 + k3) + k4), None

    return jax.lax.scan(jax.checkpoint(step, prevent_cse=False), jnp.zeros_like(x), length=steps)[0]


def cross(a: list[Array], b: list[Array]) -> list[Array]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def dot(a: list[Array], b: list[Array]) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def reprojection_error(variables: list[Array], feature: Array, i: int) -> Array:
    """Component i of the error, from the camera, point and weight as 15 scalars."""
    camera, point, weight = variables[:11], variables[11:14], variables[14]
    r, v = camera[:3], [point[j] - camera[3 + j] for j in range(3)]
    squared = dot(r, r)
    angle = jnp.sqrt(jnp.where(squared != 0.0, squared, 1.0))  # keeps NaN out of the derivative
    axis, cos, sin = [x / angle for x in r], jnp.cos(angle), jnp.sin(angle)
    along, across, small = dot(axis, v) * (1.0 - cos), cross(axis, v), cross(r, v)
    turned = [v[j] * cos + across[j] * sin + axis[j] * along for j in range(3)]
    seen = [jnp.where(squared != 0.0, turned[j], v[j] + small[j]) for j in range(3)]
    p = [seen[0] / seen[2], seen[1] / seen[2]]
    rho = p[0] * p[0] + p[1] * p[1]
    distortion = 1.0 + camera[9] * rho + camera[10] * rho * rho
    return weight * (camera[6] * distortion * p[i] + camera[7 + i] - feature[i])


def ba_block(camera: Array, point: Array, weight: Array, feature: Array) -> Array:
    slopes = partial(jax.grad(reprojection_error), [*camera, *point, weight], feature)
    return jnp.stack([jnp.stack(slopes(i)) for i in range(2)])


def ba_jacobian(*scene: Array) -> dict[str, Array]:
    cameras, points, weights, features, camera, point = scene
    blocks = jax.vmap(ba_block)(cameras[camera], points[point], weights, features)
    weight_slopes = jax.vmap(jax.grad(lambda w: 1.0 - w * w))(weights)

    p = weights.size
    camera_columns = camera[:, None] * 11 + jnp.arange(11)
    point_columns = point[:, None] * 3 + jnp.arange(3) + cameras.size
    weight_columns = jnp.arange(p) + cameras.size + points.size
    row = jnp.concatenate([camera_columns, point_columns, weight_columns[:, None]], 1)
    columns = jnp.broadcast_to(row[:, None], (p, 2, 15))
    return {
        "rows": jnp.concatenate([jnp.arange(2 * p) * 15, jnp.arange(p + 1) + 30 * p]),
        "cols": jnp.concatenate([columns.ravel(), weight_columns]),
        "vals": jnp.concatenate([blocks.ravel(), weight_slopes]),
    }


def lstm_layer(parameters: Array, start: Array, inputs: Array) -> Array:
    (wf, wi, wo, wg), (bf, bi, bo, bg) = parameters.reshape(2, 4, -1)

    def step(state: Any, gates: Any) -> tuple[Any, Array]:
        (hidden, memory), (forget, output) = state, gates
        memory = memory * forget + jax.nn.sigmoid(hidden * wi + bi) * jnp.tanh(hidden * wg + bg)
        hidden = output * jnp.tanh(memory)
        return (hidden, memory), hidden

    gates = jax.nn.sigmoid(inputs * wf + bf), jax.nn.sigmoid(inputs * wo + bo)
    return jax.lax.scan(step, tuple(start), gates)[1]


def lstm(main: Array, extra: Array, state: Array, sequence: Array) -> Array:
    signals = sequence[:-1] * extra[0]
    for j in range(0, len(state), 2):
        signals = lstm_layer(main[j : j + 2], state[j : j + 2], signals)
    y = signals * extra[1] + extra[2]
    return -(sequence[1:] * (y - jnp.log(2.0 + jnp.exp(y).sum(1, keepdims=True)))).mean()


def derivative(module: str, fields: dict[str, Any]) -> tuple[Callable[..., Any], Arrays]:
    """The derivative function of an eval, and its arguments."""

    def arrays(*names: str) -> Arrays:
        return [np.array(fields[name], dtype=np.float64) for name in names]

    def gmm_gradient(*args: Array) -> dict[str, Array]:
        return dict(zip(("alpha", "mu", "q", "l"), jax.grad(gmm, (0, 1, 2, 3))(*args), strict=True))

    def lstm_gradient(*args: Array) -> Array:
        return jnp.concatenate([part.ravel() for part in jax.grad(lstm, (0, 1))(*args)])

    match module:
        case "llsq":
            return jax.grad(partial(llsq, fields["n"])), arrays("x")
        case "lse":
            return jax.grad(lse), arrays("x")
        case "gmm":
            return gmm_gradient, arrays("alpha", "mu", "q", "l", "x", "m", "gamma")
        case "kmeans":
            return kmeans_direction, arrays("centroids", "points")
        case "ode":
            return jax.grad(lambda x: ode(fields["s"], x)[-1]), arrays("x")
        case "lstm":
            return lstm_gradient, arrays("main_params", "extra_params", "state", "sequence")
        case "ba":
            n, m, p = (fields[name] for name in "nmp")
            ones = zip(arrays("cam", "x", "w", "feat"), (n, m, p, p), strict=True)
            copies = [np.repeat(one[None], count, 0) for one, count in ones]
            return ba_jacobian, [*copies, np.arange(p) % n, np.arange(p) % m]
    raise ValueError(f"no eval is called {module}")
