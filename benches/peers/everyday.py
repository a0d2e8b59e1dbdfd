"""Time programs of the command's language in gradlift or in JAX, and print a JSON line for each.

A program is its set-up and then, on the last line, the expression that is timed. Every array that
the set-up binds is a run-time argument on both sides, and both allocate their results. A run time
is that of the quickest call. JAX runs a program that has loops under two sets of flags.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from language import parse
from peers import WHOLE_LOOPS

Row = dict[str, Any]

UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}
LEAST_CALLS, MOST_CALLS = 5, 2000
SAMPLES = 64
TURNS = 7


def numbers(value: Any) -> list[float]:
    """The numbers in what the command's `--json` prints."""
    if isinstance(value, dict):
        return numbers([value["re"], value["im"]])
    if isinstance(value, list):
        return [number for part in value for number in numbers(part)]
    return [float(value)]


def fingerprint(results: Any, code: str) -> Row:
    """Enough to compare: evenly spaced results, and a sum that weighs each by its place."""
    flat = np.asarray(results, dtype=float)
    weighted = np.abs(flat) @ (1 + np.arange(flat.size) % 97) / flat.size
    parts = [flat[:: -(-flat.size // SAMPLES)].tolist(), [weighted]]
    return {"fingerprint": parts, "rtol": 1e-4 if "f32" in code else 1e-9}


def on_jax(code: str, seconds: float) -> Row:
    import jax

    from language_jax import BUILTINS, arrays, execute

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    statements, names, data = parse(code), dict(BUILTINS), {}
    for number, statement in enumerate(statements[:-1]):
        list(execute([statement], names))
        if statement[1][0] == "name" and not isinstance(names[statement[1][1]], float):
            data[number] = arrays(names[statement[1][1]])

    def program(data: dict[int, Any]) -> Any:
        given = [
            ("bind", statement[1], ("constant", data[number])) if number in data else statement
            for number, statement in enumerate(statements)
        ]
        return list(execute(given, dict(BUILTINS)))[-1]

    start = time.perf_counter()
    run = jax.jit(program).lower(data).compile()
    results = jax.tree.leaves(jax.block_until_ready(run(data)))
    first = time.perf_counter() - start
    times: list[float] = []
    while len(times) < LEAST_CALLS or sum(times) < seconds:
        start = time.perf_counter()
        jax.block_until_ready(run(data))
        times.append(time.perf_counter() - start)
    flat = [np.ravel(leaf) for leaf in results]
    reals = np.concatenate([leaf.view(leaf.real.dtype) for leaf in flat])
    row = {"peer": "jax", "version": jax.__version__, "run_s": min(times), "compile_s": first}
    return row | fingerprint(reals, code)


def on_gradlift(command: str, code: str, seconds: float, threads: int = 1) -> Row:
    setup, _, timed = code.rstrip().rpartition("\n")

    def run(calls: int, last: str) -> tuple[list[list[float]], str]:
        """The seconds to trace, to compile and to run in each call, and what was printed."""
        script = f"{setup}\n" + f":time timed = {timed}\n" * calls + last
        words = [command, "run", "-", "--json", "--threads", str(threads)]
        done = subprocess.run(words, input=script, capture_output=True, text=True, check=True)
        found = (re.findall(r"([\d.]+) (ns|µs|ms|s)\b", line) for line in done.stderr.splitlines())
        return [[float(x) * UNITS[unit] for x, unit in line] for line in found if line], done.stdout

    probe, printed = run(2, "timed\n")
    times, _ = run(max(LEAST_CALLS, min(MOST_CALLS, int(seconds / sum(probe[1])))), "")
    row = {"run_s": min(call[2] for call in times), "compile_s": min(sum(probe[0]), sum(times[0]))}
    return {"peer": "gradlift"} | row | fingerprint(numbers(json.loads(printed)), code)


def on_two_threads(command: str, code: str, seconds: float) -> Row:
    """gradlift's time on one thread and on two, in the turn whose ratio is the median."""
    runs = [on_gradlift(command, code, seconds / TURNS, 1 + turn % 2) for turn in range(2 * TURNS)]
    turns = zip(*([run["run_s"] for run in runs[side::2]] for side in (0, 1)), strict=True)
    one, two = sorted(turns, key=lambda turn: turn[0] / turn[1])[TURNS // 2]
    row = {"check": "everyday_threads", "one_s": one, "two_s": two}
    is_same = runs[0]["fingerprint"] == runs[1]["fingerprint"]
    return row if is_same else row | {"error": "two threads change the results"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--command", metavar="PATH", help="time this gradlift, and not JAX")
    parser.add_argument("--seconds", type=float, default=0.4, help="how long to time each one")
    parser.add_argument("--two", action="store_true", help="time it on one thread and on two")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for path in options.programs:
        code, named = path.read_text(), {"workload": path.stem}
        if options.command and options.two:
            row = on_two_threads(options.command, code, options.seconds)
            print(json.dumps({"program": path.stem} | row))
        elif options.command:
            print(json.dumps(named | on_gradlift(options.command, code, options.seconds)))
        elif options.here:
            print(json.dumps(named | on_jax(code, options.seconds)))
        else:
            # XLA reads its flags once in a process.
            has_loops = re.search(r"\b(scan|repeat|while_loop)\(", code)
            for flags in ["", WHOLE_LOOPS] if has_loops else [""]:
                words = [sys.executable, __file__, "--here", f"--seconds={options.seconds}", path]
                subprocess.run(words, env=os.environ | {"XLA_FLAGS": flags}, check=not flags)


if __name__ == "__main__":
    main()
