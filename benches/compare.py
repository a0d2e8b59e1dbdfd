"""Measure gradlift and its peers in interleaved rounds, and check every result (Linux only).

A whole run, of every part and name in three rounds or more, is saved in benches/results.jsonl
and written into docs/performance.md and docs/ratios.svg. With --save, so is a run of some parts,
in the place of their last one. Any other run only prints its tables.
Use a Python that has peers/requirements.txt, on a quiet machine.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from report import tables
from report.markdown import paragraphs
from report.rows import (
    BRATU,
    EVALS,
    EVERYDAY,
    FITS,
    NATIVE,
    NUMERICS,
    PEERS,
    POSTERIORS,
    PROGRAMS,
    ROBOTS,
    ROUTINES,
    SAMPLERS,
    WORKLOADS,
    Row,
    best,
    faults,
    is_ours,
)

BENCHES = Path(__file__).resolve().parent
ROOT = BENCHES.parent
RESULTS = BENCHES / "results.jsonl"
SAVED_PEERS = ROOT / "target" / "peer-rows.jsonl"
# For each part, the kind and the name of its Cargo target, and what it measures.
PARTS: dict[str, tuple[str, str, tuple[str, ...]]] = {
    "everyday": ("bin", "gradlift", EVERYDAY),
    "workloads": ("bench", "workloads", WORKLOADS),
    "robots": ("bench", "robots", ROBOTS),
    "solvers": ("bench", "solvers", (*FITS, *BRATU)),
    "numerics": ("bin", "gradlift", NUMERICS),
    "posteriors": ("bin", "gradlift", POSTERIORS),
    "gradbench": ("example", "gradbench", EVALS),
    "exported": ("bench", "exported", ()),
    "scaling": ("bench", "scaling", ()),
    "parallel": ("bench", "parallel", ()),
    "everyday_threads": ("bin", "gradlift", ()),
    "ranks": ("bench", "ranks", ()),
}
# The parts that use more than the last CPU.
ON_ALL_CPUS = ("scaling", "parallel", "everyday_threads", "ranks")
NAMES = [name for _, _, names in PARTS.values() for name in names]
C_FLAGS = ("-O3", "-march=native", "-mprefer-vector-width=512", "-ffast-math")
# After the first round, a peer is measured again only if it came this close to the best.
CONTENDER = 1.5
SCALING_ROUNDS = 2
# Keeps JAX's largest results in the heap, so that it does not fault them in on every call.
KEEP_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
}


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def build(parts: list[str]) -> dict[str, str]:
    """Build each part's program, and return the paths."""
    targets = [f"--{PARTS[part][0]}={PARTS[part][1]}" for part in parts]
    flags = "--release", "--workspace", "--message-format=json-render-diagnostics"
    targets += ["--features=gradlift/mpi"] if "ranks" in parts else []
    built = map(json.loads, output_of("cargo", "build", *flags, *targets).splitlines())
    paths = {item["target"]["name"]: item["executable"] for item in built if item.get("executable")}
    return {part: paths[PARTS[part][1]] for part in parts}


def machine(parts: list[str], rounds: int) -> Row:
    facts = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next(
        (f.partition(": ")[2] for f in facts if f.startswith("model name")), "an unnamed CPU"
    )
    flags = next((fact.split() for fact in facts if fact.startswith("flags")), [])
    widest = [name for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in flags]
    rustc = " ".join(output_of("rustc", "-V").split()[:2])
    return {
        "part": "machine",
        "cpu": " with ".join([cpu, *widest[:1]]),
        "cpus": len(os.sched_getaffinity(0)),
        "system": f"{platform.system()} on {platform.machine()}",
        "compilers": [rustc, "gcc " + output_of("gcc", "-dumpfullversion").strip()],
        "rounds": rounds,
        "parts": parts,
    }


def collect(part: str, peer: str, *command: str, env: dict[str, str] | None = None) -> list[Row]:
    """The rows that a command prints."""
    cpus = sorted(os.sched_getaffinity(0))[0 if part in ON_ALL_CPUS else -1 :]
    start = time.perf_counter()
    done = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
    )
    rows: list[Row] = [json.loads(line) for line in done.stdout.splitlines()]
    if done.returncode and not any("error" in row for row in rows):
        rows.append({"peer": peer, "check": part, "error": f"exit status {done.returncode}"})
    print(f"  {part}, {peer}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return [row | {"part": part} for row in rows]


def contends(rows: list[Row], peer: str, name: str) -> bool:
    boards = best(rows, name, "run_s", PEERS), best(rows, name, "compile_s", NATIVE)
    return any(peer in board and board[peer] <= CONTENDER * min(board.values()) for board in boards)


def peer_round(
    options: argparse.Namespace, names: list[str], earlier: list[Row], cache: str
) -> list[Row]:
    rows = []
    for peer in PEERS:
        python = options.torch_python if peer.startswith("torch") else sys.executable
        again = any(row["part"] == "workloads" and row.get("peer") == peer for row in earlier)
        chosen = [name for name in names if not again or contends(earlier, peer, name)]
        if not python or not chosen:
            continue
        script = str(BENCHES / "peers" / "peers.py")
        flags = [f"--peer={peer}", f"--seconds={options.seconds}", f"--inductor-cache={cache}"]
        for row in collect("workloads", peer, python, script, *flags, *chosen):
            if again and peer == "torch-compile":
                row.pop("compile_s", None)  # its cache is warm now, which saves minutes
            rows.append(row)
    return rows


def scripts_round(options: argparse.Namespace, part: str, command: str, folder: Path) -> list[Row]:
    """Programs in the command's language, beside their translations to JAX."""
    script = sys.executable, str(BENCHES / "peers" / "everyday.py"), f"--seconds={options.seconds}"
    rows = []
    for path in (str(folder / f"{name}.gl") for name in PARTS[part][2] if name in options.names):
        rows += collect(part, "gradlift", *script, f"--command={command}", path, env=KEEP_MEMORY)
        rows += [] if options.ours else collect(part, "jax", *script, path, env=KEEP_MEMORY)
    return rows


def everyday_round(options: argparse.Namespace, command: str, cache: str) -> list[Row]:
    names = [name for name in EVERYDAY if name in options.names]
    rows = scripts_round(options, "everyday", command, PROGRAMS)
    if not options.ours:
        output_of("gcc", *C_FLAGS, str(PROGRAMS / "limit.c"), "-lm", "-o", f"{cache}/limit")
        rows += [r for r in collect("everyday", "c", f"{cache}/limit") if r["workload"] in names]
    if not options.ours and "kepler" in names:
        drjit = str(BENCHES / "peers" / "peer_drjit.py")
        rows += collect("everyday", "drjit", sys.executable, drjit)
    return rows


def posteriors_round(options: argparse.Namespace, command: str) -> list[Row]:
    script = sys.executable, str(BENCHES / "peers" / "posteriordb.py"), f"--command={command}"
    rows = []
    for name in (name for name in POSTERIORS if name in options.names):
        for peer in SAMPLERS[:1] if options.ours else SAMPLERS:
            flags = f"--data={options.posteriordb}", f"--peer={peer}"
            rows += collect("posteriors", peer, *script, *flags, name, env=KEEP_MEMORY)
    return rows


def measure(options: argparse.Namespace, cache: str) -> list[Row]:
    programs = build(options.parts)
    names = [name for name in WORKLOADS if name in options.names and "workloads" in programs]
    evals = [name for name in EVALS if name in options.names and "gradbench" in programs]
    robots = [name for name in ROBOTS if name in options.names and "robots" in programs]
    solvers = [name for name in (*FITS, *BRATU) if name in options.names and "solvers" in programs]
    seconds = f"--seconds={options.seconds}"
    saved = load(RESULTS) if options.more else []
    rows = [machine(options.parts, options.rounds + sum(row["rounds"] for row in saved[:1]))]
    rows += [row for row in saved if row["part"] in options.parts]
    for number in range(options.rounds):
        print(f"round {number + 1}", file=sys.stderr)
        if "everyday" in programs:
            rows += everyday_round(options, programs["everyday"], cache)
        if names:
            ours = programs["workloads"], "--seconds", str(options.seconds), *names
            rows += collect("workloads", "gradlift", *ours)
            rows += [] if options.ours else peer_round(options, names, rows, cache)
        if robots:
            casadi = sys.executable, str(BENCHES / "peers" / "robots.py"), *robots
            rows += collect("robots", "gradlift", programs["robots"], *robots)
            rows += [] if options.ours else collect("robots", "casadi-gcc", *casadi)
        if solvers:
            peers = sys.executable, str(BENCHES / "peers" / "solvers.py"), *solvers
            rows += collect("solvers", "gradlift", programs["solvers"], *solvers)
            rows += [] if options.ours else collect("solvers", "diffrax", *peers)
        if "numerics" in programs:
            rows += scripts_round(options, "numerics", programs["numerics"], ROUTINES)
        if "posteriors" in programs:
            rows += posteriors_round(options, programs["posteriors"])
        for name in evals:
            script = sys.executable, str(BENCHES / "peers" / "gradbench.py"), seconds, name
            rows += collect("gradbench", "gradlift", *script, f"--tool={programs['gradbench']}")
            rows += [] if options.ours else collect("gradbench", "jax", *script, env=KEEP_MEMORY)
        for part in (part for part in ("exported", "parallel", "ranks") if part in programs):
            rows += collect(part, "gradlift", programs[part])
        if "everyday_threads" in programs:
            both = (
                str(BENCHES / "peers" / "everyday.py"),
                f"--command={programs['everyday_threads']}",
            )
            paths = (str(PROGRAMS / f"{name}.gl") for name in EVERYDAY)
            command = sys.executable, *both, "--two", *paths
            rows += collect("everyday_threads", "gradlift", *command, env=KEEP_MEMORY)
        if "scaling" in programs and number < SCALING_ROUNDS:
            rows += collect("scaling", "gradlift", programs["scaling"])
    return rows


def load(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def save(path: Path, rows: list[Row]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def replaced(old: list[Row], new: list[Row]) -> list[Row]:
    """A run, and what it does not measure of the earlier ones. Each starts with its machine."""
    parts, kept = new[0]["parts"], []
    for row in old:
        if row["part"] != "machine":
            kept += [] if row["part"] in parts else [row]
        elif left := [part for part in row["parts"] if part not in parts]:
            kept.append(row | {"parts": left})
    return new + kept


def publish(rows: list[Row]) -> None:
    from report.chart import draw

    page = ROOT / "docs" / "performance.md"
    page.write_text(tables.filled(page.read_text(), rows))
    draw(rows, ROOT / "docs" / "ratios.svg")
    print(f"wrote {page.relative_to(ROOT)} and its chart", file=sys.stderr)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    add("--torch-python", metavar="PATH", help="a Python that has PyTorch; a whole run needs it")
    add("--posteriordb", metavar="PATH", default=ROOT.parent / "shared" / "posteriordb")
    add("--part", dest="parts", action="append", choices=PARTS, help="repeatable; default: all")
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=0.5, help="how long to time each workload in each round")
    add("--ours", action="store_true", help="measure gradlift alone, beside the peers' last rows")
    add("--save", action="store_true", help="keep a run of only some parts")
    add("--more", action="store_true", help="add the rounds to the last saved run of the same code")
    add("--report", action="store_true", help="measure nothing; write the docs from results.jsonl")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"unknown name: {', '.join(sorted(unknown))}")
    if (options.report or options.more) and not RESULTS.exists():
        parser.error("there are no saved results")
    if options.more and options.parts:
        parser.error("--more takes its parts from the last saved run")
    if options.more:
        options.parts, options.save = load(RESULTS)[0]["parts"], True
    short = options.rounds < 3 and not options.more
    has_peers = options.torch_python or (options.parts and "workloads" not in options.parts)
    is_complete = has_peers and not (options.names or options.ours or short)
    if options.save and not is_complete:
        parser.error("--save needs every name and peer of its parts, in three rounds or more")
    options.save |= bool(is_complete and not options.parts)
    owners = {part for part, (_, _, names) in PARTS.items() if set(names) & set(options.names)}
    options.parts = options.parts or [part for part in PARTS if part in owners or not owners]
    options.names = options.names or NAMES
    return options


def main() -> int:
    options = parse()
    if options.report:
        rows = load(RESULTS)
    else:
        with tempfile.TemporaryDirectory() as cache:
            rows = measure(options, cache)
        measured = {row["workload"] for row in rows if "workload" in row and "peer" in row}
        saved = [
            r for r in load(SAVED_PEERS) or load(RESULTS) if not is_ours(r) and "workload" in r
        ]
        if options.ours:
            rows += [row for row in saved if row["workload"] in measured]
        else:
            kept = [row for row in saved if row["workload"] not in measured]
            save(SAVED_PEERS, kept + [row for row in rows if not is_ours(row)])
        if options.save:
            save(RESULTS, replaced(load(RESULTS), rows))
    print(paragraphs(*(section(rows) for section in tables.SECTIONS.values())))
    if options.save or options.report:
        publish(load(RESULTS))
    return int(any(faults(rows)))


if __name__ == "__main__":
    raise SystemExit(main())
