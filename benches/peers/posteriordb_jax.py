"""The models of examples/posteriordb in JAX, without their constant terms.

The data is folded into the program, and what depends on it alone is NumPy's work.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import log_softmax, logsumexp, sigmoid, softplus

jax.config.update("jax_enable_x64", True)

Array = Any
Data = dict[str, Any]


class Point:
    """Hands out constrained parameters, and adds up their log Jacobians."""

    def __init__(self, free: Array) -> None:
        self.rest, self.jacobian = free, 0.0

    def real(self, size: int = 0) -> Array:
        taken, self.rest = self.rest[: size or 1], self.rest[size or 1 :]
        return taken if size else taken[0]

    def positive(self, size: int = 0) -> Array:
        free = self.real(size)
        self.jacobian += free.sum()
        return jnp.exp(free)

    def fraction(self, upper: Array = 1.0) -> Array:
        free = self.real()
        self.jacobian += jnp.log(upper) + free - 2 * softplus(free)
        return upper * sigmoid(free)

    def log_simplex(self, size: int) -> Array:
        place = np.arange(1, size)
        helmert = np.triu(np.ones((size, size - 1))) - np.eye(size, size - 1, -1) * place
        logs = log_softmax(helmert / np.sqrt(place * (place + 1)) @ self.real(size - 1))
        self.jacobian += logs.sum()
        return logs

    def correlation(self, size: int, eta: float) -> Array:
        """A Cholesky factor, with its LKJ prior added too."""
        rows, columns = np.tril_indices(size, -1)
        partial = jnp.zeros((size, size)).at[rows, columns].set(jnp.tanh(self.real(len(rows))))
        shrinking = jnp.log1p(-(partial**2)) / 2
        lengths = jnp.cumsum(shrinking, axis=1) - shrinking
        self.jacobian += (2 * shrinking + jnp.tril(lengths, -1)).sum()
        self.jacobian += jnp.diag(lengths) @ (size - np.arange(size) + 2 * eta - 3)
        return (partial + np.eye(size)) * jnp.exp(lengths)


def normal(y: Array, mean: Array = 0.0, scale: Array = 1.0) -> Array:
    return (-0.5 * ((y - mean) * (1 / scale)) ** 2 - jnp.log(scale)).sum()


def lognormal(y: Array, mean: Array = 0.0) -> Array:
    return normal(jnp.log(y), mean) - jnp.log(y).sum()


def radon(p: Point, d: Data) -> Array:
    sigma, alpha, beta, mu = p.positive(3), p.real(int(d["J"])), p.real(int(d["J"])), p.real(2)
    county, prior = d["county_idx"] - 1, normal(sigma) + normal(alpha) + normal(beta)
    alpha, beta = mu[0] + sigma[1] * alpha, mu[1] + sigma[2] * beta
    mean = alpha[county] + d["floor_measure"] * beta[county]
    return prior + normal(mu, 0, 10) + normal(d["log_radon"], mean, sigma[0])


def garch11(p: Point, d: Data) -> Array:
    mu, alpha0, alpha1 = p.real(), p.positive(), p.fraction()
    beta1, shocks = p.fraction(1 - alpha1), alpha0 + alpha1 * (d["y"] - mu) ** 2
    _, variances = jax.lax.scan(lambda v, shock: (shock + beta1 * v, v), d["sigma1"] ** 2, shocks)
    return normal(d["y"], mu, jnp.sqrt(variances))


def hmm_example(p: Point, d: Data) -> Array:
    moves, mu = jnp.stack([p.log_simplex(2), p.log_simplex(2)]), jnp.cumsum(p.positive(2))
    outputs = -0.5 * (d["y"][:, None] - mu) ** 2

    def step(gamma: Array, output: Array) -> tuple[Array, None]:
        return logsumexp(gamma[:, None] + moves, axis=0) + output, None

    gamma, _ = jax.lax.scan(step, outputs[0], outputs[1:])
    return normal(mu, np.array([3, 10])) + logsumexp(gamma)


def low_dim_gauss_mix(p: Point, d: Data) -> Array:
    mu, sigma, theta = jnp.cumsum(jnp.stack([p.real(), p.positive()])), p.positive(2), p.fraction()
    first, second = (
        jnp.log(weight / sigma[k]) - 0.5 / sigma[k] ** 2 * (d["y"] - mu[k]) ** 2
        for k, weight in enumerate([theta, 1 - theta])
    )
    prior = normal(mu, 0, 2) + normal(sigma, 0, 2) + 4 * jnp.log(theta * (1 - theta))
    return prior + jnp.logaddexp(first, second).sum()


def gp_pois_regr(p: Point, d: Data) -> Array:
    size = int(d["N"])
    rho, alpha, free = p.positive(), p.positive(), p.real(size)
    covariance = alpha**2 * jnp.exp(-0.5 * (d["x"][:, None] - d["x"]) ** 2 / rho**2)
    f = jnp.linalg.cholesky(covariance + 1e-10 * np.eye(size), symmetrize_input=False) @ free
    prior = 24 * jnp.log(rho) - 4 * rho + normal(alpha, 0, 2) + normal(free)
    return prior + (d["k"] * f - jnp.exp(f)).sum()


def hudson_lynx_hare(p: Point, d: Data) -> Array:
    theta, start, sigma = p.positive(4), p.positive(2), p.positive(2)

    def slope(_: Array, z: Array, k: Array) -> Array:
        return jnp.stack([(k[0] - k[1] * z[1]) * z[0], (k[3] * z[0] - k[2]) * z[1]])

    times = np.append(0.0, d["ts"])
    z = diffrax.diffeqsolve(
        *(diffrax.ODETerm(slope), diffrax.Tsit5(), 0.0, times[-1], None, start, theta),
        saveat=diffrax.SaveAt(ts=times),
        stepsize_controller=diffrax.PIDController(rtol=1e-5, atol=1e-3),
        adjoint=diffrax.RecursiveCheckpointAdjoint(checkpoints=500),
        max_steps=500,
        throw=False,
    ).ys
    prior = normal(theta, np.array([1, 0.05, 1, 0.05]), np.array([0.5, 0.05, 0.5, 0.05]))
    prior += lognormal(sigma, -1) + lognormal(start, np.log(10))
    return prior + normal(np.log(np.vstack([d["y_init"], d["y"]])), jnp.log(z), sigma)


def diamonds(p: Point, d: Data) -> Array:
    b, intercept, sigma = p.real(int(d["K"]) - 1), p.real(), p.positive()
    centred = d["X"][:, 1:] - d["X"][:, 1:].mean(axis=0)
    prior = normal(b) - 2 * jnp.log1p(jnp.stack([intercept - 8, sigma]) ** 2 / 300).sum()
    return prior + normal(d["Y"], intercept + centred @ b, sigma)


def hier_2pl(p: Point, d: Data) -> Array:
    theta, xi = p.real(int(d["J"])), p.real(2 * int(d["I"])).reshape(2, -1)
    mu, tau = p.real(2), p.positive(2)
    lower = tau[:, None] * p.correlation(2, 4)
    whitened = jax.scipy.linalg.solve_triangular(lower, xi - mu[:, None], lower=True)
    prior = normal(whitened) - xi.shape[1] * jnp.log(jnp.diag(lower)).sum()
    prior += normal(theta) + normal(mu, 0, np.array([1, 5])) - 0.1 * tau.sum()
    logits = jnp.exp(xi[0])[d["ii"] - 1] * (theta[d["jj"] - 1] - xi[1][d["ii"] - 1])
    return prior - softplus((1.0 - 2 * d["y"]) * logits).sum()


def bym2(p: Point, d: Data) -> Array:
    beta0, sigma, rho = p.real(), p.positive(), p.fraction()
    theta, phi = p.real(int(d["N"])), p.real(int(d["N"]))
    effects = jnp.sqrt(1 - rho) * theta + jnp.sqrt(rho / d["scaling_factor"]) * phi
    rates = np.log(d["E"]) + beta0 + sigma * effects
    prior = normal(phi[d["node1"] - 1], phi[d["node2"] - 1]) + normal(phi.sum(), 0, 0.001 * d["N"])
    prior += normal(beta0) + normal(sigma) + normal(theta) - 0.5 * jnp.log(rho * (1 - rho))
    return prior + (d["y"] * rates - jnp.exp(rates)).sum()


def kronecker_gp(p: Point, d: Data) -> Array:
    variance, width, lower = p.positive(), p.positive(), p.correlation(int(d["n2"]), 2)
    noise = 1e-5 + p.positive()
    kernel = variance * jnp.exp(-width * (d["x1"][:, None] - d["x1"]) ** 2)
    kernel, correlation = kernel + 1e-5 * np.eye(int(d["n1"])), lower @ lower.T
    (r1, q1), (r2, q2) = (jnp.linalg.eigh(a, symmetrize_input=False) for a in (kernel, correlation))
    variances = jnp.outer(r2, r1) + noise
    a = jax.lax.stop_gradient(q2 @ (q2.T @ d["y"] @ q1 / variances) @ q1.T)
    terms = a * ((correlation @ a @ kernel + noise * a) / 2 - d["y"]) - jnp.log(variances) / 2
    return lognormal(variance) + lognormal(noise) - jnp.log1p((width / 2.5) ** 2) + terms.sum()


def density(name: str, data: Data) -> Callable[[Array], Array]:
    def at(free: Array) -> Array:
        point = Point(free)
        target = globals()[name](point, data)
        return target + point.jacobian

    return at
