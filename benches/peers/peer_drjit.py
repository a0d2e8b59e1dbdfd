"""The everyday program `kepler` on Dr.Jit's LLVM back end, on one thread. Prints one JSON line.

Only the time in its kernels counts: Dr.Jit traces again at every call, and that is left out.
"""

from __future__ import annotations

import json
from typing import Any

import drjit as dr
import numpy as np
from drjit.llvm.ad import Float64

ROWS, CALLS = 10_000, 200


def slopes(mean: Any, eccentricities: Any) -> Any:
    e = Float64(eccentricities)
    dr.enable_grad(e)
    dr.set_grad(e, 1)
    (x,) = dr.while_loop(
        (mean + 0.5 * e * dr.sin(mean),),
        lambda x: abs(x - e * dr.sin(x) - mean) > 1e-12,
        lambda x: (x - (x - e * dr.sin(x) - mean) / (1 - e * dr.cos(x)),),
    )
    return dr.forward_to(x)


def main() -> None:
    dr.set_thread_count(1)
    chance = np.random.default_rng(1)
    mean, eccentricities = Float64(6 * chance.random(ROWS)), Float64(0.8 * chance.random(ROWS))
    dr.eval(mean, eccentricities)
    times = []
    for _ in range(CALLS):
        with dr.scoped_set_flag(dr.JitFlag.KernelHistory, True):
            dr.eval(slopes(mean, eccentricities))
            dr.sync_thread()
        times.append(1e-3 * sum(kernel["execution_time"] for kernel in dr.kernel_history()))
    row = {"workload": "kepler", "peer": "drjit", "version": dr.__version__, "run_s": min(times)}
    print(json.dumps(row))


if __name__ == "__main__":
    main()
