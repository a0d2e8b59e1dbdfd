"""Replay recorded GradBench conversations against a tool, and compare every output."""

from __future__ import annotations

import argparse
import json
import math
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TOLERANCE = 1e-9
TOOL = "cargo run --quiet --release --example gradbench"


def numbers(value: Any) -> Iterator[float]:
    if isinstance(value, list):
        for item in value:
            yield from numbers(item)
    elif isinstance(value, int | float):
        yield value


def differences(got: Any, want: Any, path: str, scale: float | None = None) -> Iterator[str]:
    """Where two outputs differ.

    A real must be within the tolerance both in GradBench's measure and as a fraction of its
    array's largest entry, which is the stricter test for arrays of small numbers.
    """
    if isinstance(want, dict) and isinstance(got, dict) and got.keys() == want.keys():
        for key in want:
            yield from differences(got[key], want[key], f"{path}.{key}")
        return
    if scale is None:
        scale = max(map(abs, numbers(want)), default=0.0)
    if isinstance(want, list) and isinstance(got, list) and len(got) == len(want):
        for index, (left, right) in enumerate(zip(got, want, strict=True)):
            yield from differences(left, right, f"{path}[{index}]", scale)
    elif isinstance(want, float) and isinstance(got, int | float) and math.isfinite(got):
        if abs(got - want) > TOLERANCE * min(scale, max(1.0, abs(got) + abs(want))):
            yield f"{path} is {got}, not {want}"
    elif got != want:
        yield f"{path} is {got!r:.60}, not {want!r:.60}"


def replay(tool: list[str], recording: Path) -> Iterator[str]:
    """The faults in one conversation. Like an eval, it waits for each answer."""
    pipe = subprocess.PIPE
    with subprocess.Popen(tool, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin and process.stdout
        for line in recording.read_text().splitlines():
            exchange = json.loads(line)
            message, want = exchange["message"], exchange["response"]
            print(json.dumps(message), file=process.stdin, flush=True)
            place = f"message {message['id']}: "
            if not (answer := process.stdout.readline()):
                yield place + "the tool stopped"
                return
            got = json.loads(answer)
            if "error" in got:
                yield place + got["error"]
                continue
            for key in ("id", "success", "output"):
                yield from differences(got.get(key), want.get(key), place + key)
            timed = any(timing["name"] == "evaluate" for timing in got.get("timings", []))
            if message["kind"] == "evaluate" and not timed:
                yield place + "no timing of the evaluation"
    if process.returncode:
        yield f"the tool exited with status {process.returncode}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds one EVAL.jsonl per conversation")
    parser.add_argument("--tool", default=TOOL, help="the command (default: %(default)s)")
    options = parser.parse_args()
    if not (recordings := sorted(options.folder.glob("*.jsonl"))):
        parser.error(f"{options.folder} has no recordings")
    failed = False
    for recording in recordings:
        faults = list(replay(shlex.split(options.tool), recording))
        print(f"{recording.stem}: {'FAILED' if faults else 'ok'}", *faults[:5], sep="\n  ")
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
