"""Time one GradBench derivative, in JAX or in a tool, and print one JSON line."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import time
from typing import Any

import numpy as np

from gradbench_inputs import EVALS
from peers import sample, start_jax
from workloads import Compiled, centred


def fingerprint(output: Any) -> list[list[float]]:
    """The norm of each array and its product with fixed noise, which any wrong entry changes."""
    parts = [output[key] for key in sorted(output)] if isinstance(output, dict) else [output]
    flat = [np.asarray(part, dtype=np.float64).ravel() for part in parts]
    return [[float(np.linalg.norm(x)), float(x @ centred(0, 1.0, x.size))] for x in flat]


def in_jax(name: str, seconds: float) -> dict[str, Any]:
    start_jax(name)
    import jax

    from gradbench_evals import derivative

    wait: Any = jax.block_until_ready
    function, arrays = derivative(name, EVALS[name].fields())
    args = wait(jax.device_put(arrays))
    start = time.perf_counter()
    run = jax.jit(function).lower(*args).compile()
    output = wait(run(*args))
    compile_s = time.perf_counter() - start
    if name == "ba":
        output = {key: np.append(part[:30], part[-1]) for key, part in output.items()}
    samples = sample(Compiled(call=lambda: wait(run(*args)), outputs=list), seconds)
    return {
        "peer": "jax",
        "version": jax.__version__,
        "compile_s": compile_s,
        "run_s": statistics.median(samples),
        "fingerprint": fingerprint(output),
    }


def in_tool(tool: str, name: str, seconds: float) -> dict[str, Any]:
    fields = EVALS[name].fields() | {"min_runs": 7, "min_seconds": seconds}
    messages: list[dict[str, Any]] = [
        {"kind": "start"},
        {"kind": "evaluate", "module": "hello", "function": "double", "input": 1.0},  # warms it
        {"kind": "evaluate", "module": name, "function": EVALS[name].function, "input": fields},
    ]
    lines = "".join(json.dumps(message | {"id": i}) + "\n" for i, message in enumerate(messages))
    done = subprocess.run([tool], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    greeting, _, answer = map(json.loads, done.stdout.splitlines())
    if not answer["success"]:
        return {"peer": greeting["tool"], "error": answer["error"]}

    def times(kind: str) -> list[float]:
        return [entry["nanoseconds"] / 1e9 for entry in answer["timings"] if entry["name"] == kind]

    return {
        "peer": greeting["tool"],
        "compile_s": sum(times("prepare")),
        "run_s": statistics.median(times("evaluate")),
        "fingerprint": fingerprint(answer["output"]),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", help="the path of a GradBench tool, to time in place of JAX")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to time it")
    parser.add_argument("name", choices=EVALS)
    options = parser.parse_args()
    name, seconds = options.name, options.seconds
    row = in_tool(options.tool, name, seconds) if options.tool else in_jax(name, seconds)
    print(json.dumps({"workload": name, "size": EVALS[name].size} | row))
    return int("error" in row)


if __name__ == "__main__":
    raise SystemExit(main())
