"""Runs programs at a size and at ten times it, and fails if a cost grows faster than its job.

    python benches/cliffs.py [--bin target/release/gradlift] [NAME ..]

Each line of cliffs.jsonl has `code` with `N` in it, the larger `n`, the most that the CPU time may
grow, and the most MiB. Names choose the programs that contain one.
"""

import argparse
import json
import math
import os
import resource
import subprocess
import sys
from pathlib import Path

# A shorter run is mostly start-up.
FLOOR_SECONDS = 0.02
MOST_SECONDS = 20
MOST_BYTES = 12 << 30


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))


def cost(binary: str, code: str, size: int) -> tuple[float, float]:
    """CPU seconds and peak MiB. The time is infinite if the program fails."""
    command = [binary, "eval", code.replace("N", str(size)), "--threads", "1"]
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(command, stdout=quiet, stderr=quiet, preexec_fn=cap)
    _, status, usage = os.wait4(child.pid, 0)
    return (math.inf if status else usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", default="target/release/gradlift")
    parser.add_argument("names", nargs="*", default=[""])
    args = parser.parse_args()
    lines = Path(__file__).with_suffix(".jsonl").read_text().splitlines()
    cases = [case for case in map(json.loads, lines) if any(n in case["id"] for n in args.names)]
    failed = 0
    for case in cases:
        small, _ = cost(args.bin, case["code"], case["n"] // 10)
        large, mib = cost(args.bin, case["code"], case["n"])
        holds = large / max(small, FLOOR_SECONDS) <= case["growth"] and mib <= case["mib"]
        failed += not holds
        figures = f"{small:6.2f} s, then {large:6.2f} s and {mib:5.0f} MiB"
        print(f"{'ok  ' if holds else 'FAIL'} {case['id']:32} {figures}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
