"""Time the cases of benches/robots as CasADi's C, compiled by gcc, and print a JSON line for each.

The C is timed from C. It computes only the structural non-zeros, and of a Hessian only the lower
triangle.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np

from everyday import Row, fingerprint
from workloads import Array

A = [0, 0, 0, 0.0825, -0.0825, 0, 0.088]
D = [0.333, 0, 0.316, 0, 0.384, 0, 0]
SIN_ALPHA = [0, -1, 1, 1, -1, 1, 1]
INERTIA = [[0.03, 0.001, 0.002], [0.001, 0.025, 0.003], [0.002, 0.003, 0.01]]
INTERVALS = 200
BURSTS, BURST_SECONDS = 60, 0.005
DRIVER = """
void burst(const double **a, double **r, long long *iw, double *w, int calls) {
    while (calls--) { f(a, r, iw, w, 0); __asm__ volatile("" ::: "memory"); }
}
"""


def rnea(q: Array, qd: Array, qdd: Array) -> Array:
    cross: Any = ca.cross
    z, links = ca.DM([0, 0, 1]), []
    w, dw, a = ca.SX.zeros(3), ca.SX.zeros(3), ca.DM([0, 0, 9.81])
    for i, sa in enumerate(SIN_ALPHA):
        ka, s, c = 1 - abs(sa), ca.sin(q[i]), ca.cos(q[i])
        twist = ca.DM([[1, 0, 0], [0, ka, -sa], [0, sa, ka]])
        r = twist @ ca.blockcat([[c, -s, 0], [s, c, 0], [0, 0, 1]])
        p = ca.DM([A[i], -sa * D[i], ka * D[i]])
        centre = ca.DM([0.01 + 0.002 * i, -0.03, 0.05 - 0.011 * i])
        inertia = ca.DM(INERTIA) * (1 - 0.1 * i)
        a = r.T @ (a + cross(dw, p) + cross(w, cross(w, p)))
        carried = r.T @ w
        dw = r.T @ dw + cross(carried, z * qd[i]) + z * qdd[i]
        w = carried + z * qd[i]
        force = (4 - 0.5 * i) * (a + cross(dw, centre) + cross(w, cross(w, centre)))
        links.append((r, p, force, inertia @ dw + cross(w, inertia @ w) + cross(centre, force)))
    f, n, torques = ca.SX.zeros(3), ca.SX.zeros(3), []
    for r, p, force, moment in reversed(links):
        torques.append((n + moment)[2])
        f = r @ (f + force)
        n = r @ (n + moment) + cross(p, f)
    return ca.vertcat(*reversed(torques))


def torques(s: Array) -> Array:
    return rnea(s[:7], s[7:14], s[14:])


def forward(s: Array) -> Array:
    mass = ca.jacobian(torques(s), s[14:])
    return ca.ldl_solve(s[14:] - rnea(s[:7], s[7:14], ca.DM.zeros(7)), *ca.ldl(mass))


def rates(x: Array, u: Array) -> Array:
    _, _, _, vx, vy, vz, a, b, c, p, q, r = ca.vertsplit(x)
    u0, u1, u2, u3 = ca.vertsplit(u)
    sa, ka, sb, cb, sc, cc = (f(angle) for angle in (a, b, c) for f in (ca.sin, ca.cos))
    thrust = (u0 + u1 + u2 + u3) / 1.2
    return ca.vertcat(
        vx,
        vy,
        vz,
        thrust * (ka * sb * cc + sa * sc) - 0.1 * vx,
        thrust * (ka * sb * sc - sa * cc) - 0.1 * vy,
        thrust * ka * cb - 9.81 - 0.1 * vz,
        p + (q * sa + r * ka) * sb / cb,
        q * ka - r * sa,
        (q * sa + r * ka) / cb,
        (0.2 * (u1 - u3) - 0.008 * q * r) / 0.011,
        (0.2 * (u2 - u0) + 0.009 * p * r) / 0.012,
        (0.02 * (u0 - u1 + u2 - u3) - 0.001 * p * q) / 0.02,
    )


def step(z: Array) -> Array:
    x, u, h = z[:12], z[12:], 0.05
    k1 = rates(x, u)
    k2 = rates(x + h / 2 * k1, u)
    k3 = rates(x + h / 2 * k2, u)
    k4 = rates(x + h * k3, u)
    return x + h / 6 * (k1 + 2 * (k2 + k3) + k4)


def curvature(z: Array, multipliers: Array) -> Array:
    return ca.tril(ca.hessian(ca.dot(step(z), multipliers), z)[0])


@dataclass(frozen=True)
class Problem:
    """A function of vectors that is mapped over rows, and the cases of ours that it answers."""

    names: tuple[str, ...]
    rows: int
    # The length of each argument, and the seed, the scale and the shift of its numbers.
    arguments: tuple[tuple[int, float, float, float], ...]
    function: Callable[..., Array]


STATE, INTERVAL, MULTIPLIERS = (21, 1, 1, 0), (16, 1, 0.4, 0.1), (12, 2, 1, 0)
PROBLEMS = (
    Problem(("rnea",), 1, (STATE,), torques),
    Problem(("rnea_jacfwd", "rnea_jacrev"), 1, (STATE,), lambda s: ca.jacobian(torques(s), s)),
    Problem(
        ("forward_jacfwd", "forward_jacrev"), 1, (STATE,), lambda s: ca.jacobian(forward(s), s)
    ),
    Problem(("rnea_batch",), 256, (STATE,), lambda s: ca.jacobian(torques(s), s)),
    Problem(
        ("quadrotor_jacobians", "quadrotor_sparse_jacobian"),
        INTERVALS,
        (INTERVAL,),
        lambda z: ca.jacobian(step(z), z),
    ),
    Problem(
        ("quadrotor_hessians", "quadrotor_sparse_hessian"),
        INTERVALS,
        (INTERVAL, MULTIPLIERS),
        curvature,
    ),
)


def filled(count: int, seed: float, scale: float, shift: float) -> Array:
    i = np.arange(count)
    return shift + scale * np.sin(seed + 1.7 * i + 0.013 * (i * i % 1009))


def compiled(problem: Problem, library: Path) -> Any:
    symbols = [ca.SX.sym("x", argument[0]) for argument in problem.arguments]
    result = ca.cse(problem.function(*symbols))
    f = ca.Function("f" if problem.rows == 1 else "row", symbols, [result])
    if problem.rows > 1:
        mapped = f.map(problem.rows)
        wide = mapped.mx_in()
        f = ca.Function("f", wide, mapped.call(wide))
    generator: Any = ca.CodeGenerator("f.c")
    generator.add(f)
    gcc = ["gcc", "-O3", "-march=native", "-shared", "-fPIC", "-xc", "-", "-lm", "-o", str(library)]
    subprocess.run(gcc, input=generator.dump() + DRIVER, text=True, check=True)
    return f


def as_ours(name: str, blocks: Array) -> Array:
    """The numbers that gradlift gives for a case, from CasADi's sparse blocks side by side."""
    if name == "quadrotor_sparse_hessian":
        return np.array(blocks.nonzeros())
    if name == "quadrotor_sparse_jacobian":
        diagonal = ca.diagcat(*ca.horzsplit(blocks, 16), ca.DM(0, 16))
        ends = ca.diagcat(ca.DM(0, 16), *[ca.horzcat(ca.DM.eye(12), ca.DM(12, 4))] * INTERVALS)
        return np.array((diagonal - ends).nonzeros())
    rows = next(problem.rows for problem in PROBLEMS if name in problem.names)
    dense = np.stack(np.hsplit(blocks.full(), rows))
    if name == "quadrotor_hessians":
        dense += np.tril(dense, -1).transpose(0, 2, 1)
    return dense.ravel()


def measure(problem: Problem, library: Path) -> tuple[Row, Array]:
    start = time.perf_counter()
    f = compiled(problem, library)
    first = time.perf_counter() - start
    inputs = [filled(problem.rows * size, *numbers) for size, *numbers in problem.arguments]
    output = np.zeros(f.nnz_out(0))
    memory = [
        np.array([x.ctypes.data for x in inputs] + [0] * f.sz_arg()),
        np.array([output.ctypes.data] + [0] * f.sz_res()),
        np.zeros(f.sz_iw() + 1, np.int64),
        np.zeros(f.sz_w() + 1),
    ]
    run, pointers = ctypes.CDLL(str(library)).burst, [x.ctypes for x in memory]

    def burst(calls: int) -> float:
        start = time.perf_counter()
        run(*pointers, calls)
        return time.perf_counter() - start

    calls = 1
    while burst(calls) < BURST_SECONDS:
        calls *= 2
    seconds = float(np.median([burst(calls) / calls for _ in range(BURSTS)]))
    return {"run_s": seconds, "compile_s": first}, ca.DM(f.sparsity_out(0), output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    chosen = parser.parse_args().names
    with tempfile.TemporaryDirectory() as folder:
        for problem in PROBLEMS:
            if names := [name for name in problem.names if name in chosen or not chosen]:
                times, blocks = measure(problem, Path(folder, f"{names[0]}.so"))
                for name in names:
                    row = {"peer": "casadi-gcc", "workload": name} | times
                    print(json.dumps(row | fingerprint(as_ours(name, blocks), "")), flush=True)


if __name__ == "__main__":
    main()
