"""Time from start to exit of one derivative: the gradlift command beside Python with JAX.

    python benches/startup.py [--bin target/release/gradlift] [--rounds 10]

Run it with a Python that has JAX. It prints one line of JSON, and fails unless gradlift is
100 times quicker.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time

JAX = "import jax; print(jax.grad(jax.numpy.sin)(1.0))"


def seconds(command: list[str]) -> float:
    """How long the command takes. It must print cos(1)."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    elapsed = time.perf_counter() - start
    if not math.isclose(float(done.stdout), math.cos(1), rel_tol=1e-6):
        raise ValueError(f"{command[0]} printed {done.stdout!r}")
    return elapsed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", default="target/release/gradlift")
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    commands = [[args.bin, "eval", "grad(sin)(1)"], [sys.executable, "-c", JAX]]
    # The first round only warms the file cache.
    rounds = [[seconds(command) for command in commands] for _ in range(args.rounds + 1)][1:]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    figures = {"gradlift_ms": 1e3 * ours, "jax_ms": 1e3 * theirs, "ratio": theirs / ours}
    print(json.dumps({name: round(figure, 2) for name, figure in figures.items()}))
    return 0 if theirs > 100 * ours else 1


if __name__ == "__main__":
    sys.exit(main())
