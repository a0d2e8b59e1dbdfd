"""The cases of benches/solvers.rs in diffrax and CasADi, as JSON lines.

A fit runs at a ladder of tolerances, in both modes of differentiation, and each line has its
gradient. The line of the peer `reference` has the gradient that errors are measured from: SciPy's
Radau on the sensitivity equations. CVODES calls the slope as C that gcc has compiled.
"""

from __future__ import annotations

import contextlib
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import casadi as ca
import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from scipy.integrate import solve_ivp

Row = dict[str, Any]

SECONDS = 0.1
TOLERANCES = [10 ** (-k / 2) for k in range(6, 23)]
CVODES = {
    "max_num_steps": 100_000,
    "jit": True,
    "compiler": "shell",
    "jit_options": {"flags": ["-O3", "-march=native"]},
}


@dataclass(frozen=True)
class Fit:
    """`slope(y, p)` and `first(p)` give lists, and `misfit(y, log)` is summed over the times."""

    point: list[float]
    times: list[float]
    slope: Callable[[Any, Any], list[Any]]
    first: Callable[[Any], list[Any]]
    misfit: Callable[[Any, Any], Any]
    atol_over_rtol: float
    is_stiff: bool


FITS = {
    "lotka_volterra": Fit(
        [0.55, 0.028, 0.8, 0.024, 33.0, 6.0],
        [float(t) for t in range(21)],
        lambda y, p: [(p[0] - p[1] * y[1]) * y[0], (p[3] * y[0] - p[2]) * y[1]],
        lambda p: [p[4], p[5]],
        lambda y, log: (log(y[0]) - 3.3) ** 2 + (log(y[1]) - 2.7) ** 2,
        1.0,
        False,
    ),
    "robertson": Fit(
        [0.04, 3e7, 1e4],
        [0.0, *(10 ** (k / 1.5 - 2) for k in range(10))],
        lambda y, p: [
            p[2] * y[1] * y[2] - p[0] * y[0],
            p[0] * y[0] - p[2] * y[1] * y[2] - p[1] * y[1] ** 2,
            p[1] * y[1] ** 2,
        ],
        lambda _: [1.0, 0.0, 0.0],
        lambda y, _: (y[0] - 0.9) ** 2 + (1e4 * y[1] - 0.2) ** 2 + (y[2] - 0.1) ** 2,
        1e-4,
        True,
    ),
}


def timed(call: Callable[[], object]) -> Row:
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return {"run_s": float(np.median(times)), "run_min_s": min(times)}


def symbols(fit: Fit) -> tuple[Any, Any]:
    return ca.SX.sym("y", len(fit.first(fit.point))), ca.SX.sym("logs", len(fit.point))


def reference(fit: Fit) -> list[float]:
    y, logs = symbols(fit)
    s, point = ca.SX.sym("s", y.numel(), logs.numel()), np.log(fit.point)
    slope, first = (
        ca.vertcat(*fit.slope(y, ca.exp(logs))),
        ca.SX(ca.vertcat(*fit.first(ca.exp(logs)))),
    )
    both = ca.vertcat(y, ca.vec(s))
    moving = ca.vertcat(slope, ca.vec(ca.jacobian(slope, y) @ s + ca.jacobian(slope, logs)))

    def numeric(expression: Any) -> Callable[[float, Any], Any]:
        function = ca.Function("f", [both, logs], [expression])
        return lambda _, z: function(z, point).full().squeeze()

    start = numeric(ca.vertcat(first, ca.vec(ca.jacobian(first, logs))))(0, np.zeros(both.numel()))
    options = {"rtol": 1e-12, "atol": 1e-16, "jac": numeric(ca.jacobian(moving, both))}
    solved = solve_ivp(numeric(moving), (0, fit.times[-1]), start, "Radau", fit.times, **options)
    term = numeric(ca.jacobian(fit.misfit(y, ca.log), y) @ s)
    return [float(x) for x in np.sum([term(0, z) for z in solved.y.T], axis=0)]


def on_diffrax(fit: Fit) -> Iterator[Row]:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    def loss(logs: Any, rtol: Any, adjoint: Any) -> Any:
        p = jnp.exp(logs)
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(lambda _, y, p: jnp.stack(fit.slope(y, p))),
            diffrax.Kvaerno5() if fit.is_stiff else diffrax.Tsit5(),
            *(0.0, fit.times[-1], None, jnp.array(fit.first(p)), p),
            saveat=diffrax.SaveAt(ts=jnp.array(fit.times)),
            stepsize_controller=diffrax.PIDController(rtol, rtol * fit.atol_over_rtol),
            adjoint=adjoint,
            throw=False,
        )
        return fit.misfit(solution.ys.T, jnp.log).sum()

    point = jnp.log(jnp.array(fit.point))
    modes = [(jax.grad, diffrax.RecursiveCheckpointAdjoint()), (jax.jacfwd, diffrax.ForwardMode())]
    for derive, adjoint in modes:
        run = jax.jit(derive(partial(loss, adjoint=adjoint)))
        for rtol in TOLERANCES:
            call = partial(run, point, jnp.array(rtol))
            row = {"peer": "diffrax", "version": diffrax.__version__, "tolerance": rtol}
            yield row | {"gradient": np.nan_to_num(call()).tolist()} | timed(call)


def buffered(loss: Any, x: Any, point: Any, mode: float) -> tuple[Row, Any]:
    """The times of a gradient, without Python, and the gradient. Mode 0 is forward, 1 reverse."""
    value = ca.Function("loss", [x], [loss], ["x"], ["loss"], {"ad_weight": mode})
    buffer, run = value.factory("both", ["x"], ["loss", "jac:loss:x"]).buffer()
    results = np.zeros(1), np.zeros(len(point))
    buffer.set_arg(0, memoryview(point))
    for number, result in enumerate(results):
        buffer.set_res(number, result.data)
    return {"version": ca.__version__} | timed(run), results[1]


def on_cvodes(fit: Fit) -> Iterator[Row]:
    (y, logs), x = symbols(fit), ca.MX.sym("x", len(fit.point))
    # The rates are the integrator's parameters, so that it computes no exponential.
    problem = {"x": y, "p": logs, "ode": ca.vertcat(*fit.slope(y, logs))}
    first = ca.vertcat(*fit.first(ca.exp(x)))
    for rtol, mode in ((rtol, mode) for rtol in TOLERANCES for mode in (0, 1)):
        options: Row = {"reltol": rtol, "abstol": rtol * fit.atol_over_rtol}
        if not fit.is_stiff:
            options |= {
                "linear_multistep_method": "adams",
                "nonlinear_solver_iteration": "functional",
            }
        solver = ca.integrator("solver", "cvodes", problem, 0, fit.times[1:], options | CVODES)
        states = ca.horzcat(first, solver(x0=first, p=ca.exp(x))["xf"])
        loss = ca.sum2(fit.misfit(ca.vertsplit(states), ca.log))
        # A loose tolerance can make it give up.
        with contextlib.suppress(RuntimeError):
            row, gradient = buffered(loss, x, np.log(fit.point), mode)
            yield row | {
                "peer": "casadi-cvodes",
                "tolerance": rtol,
                "gradient": np.nan_to_num(gradient).tolist(),
            }


def bratu(n: int) -> Row:
    u, p, x = ca.SX.sym("u", n), ca.SX.sym("p", n), ca.MX.sym("p", n)
    wide = ca.vertcat(0, u, 0)
    problem = {"x": u, "p": p, "g": wide[2:] + wide[:-2] - 2 * u + p * ca.exp(u) / (n + 1) ** 2}
    # Rounding keeps the steps of a larger problem longer.
    options = {"abstol": 0, "abstolStep": 1e-12 * (n / 400) ** 2, "line_search": False}
    loss = ca.sumsqr(ca.rootfinder("root", "newton", problem, options)(np.zeros(n), x))
    row, gradient = buffered(loss, x, 1 + 0.3 * np.sin(np.arange(n)), 1)
    return row | {"peer": "casadi-vm", "fingerprint": [gradient[:: n // 40].tolist()]}


def rows(name: str) -> Iterator[Row]:
    if name not in FITS:
        yield bratu(int(name.removeprefix("bratu_")))
        return
    yield {"peer": "reference", "gradient": reference(FITS[name])}
    yield from on_diffrax(FITS[name])
    yield from on_cvodes(FITS[name])


def main() -> None:
    # CasADi compiles in the working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in sys.argv[1:]:
            for row in rows(name):
                print(json.dumps({"workload": name} | row), flush=True)


if __name__ == "__main__":
    main()
