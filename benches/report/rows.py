"""Measured rows: the JSON lines that the benchmarks print, each tagged with its `part`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

EXPECTED: dict[str, Row] = json.loads((Path(__file__).parents[1] / "expected.json").read_text())
WORKLOADS = tuple(EXPECTED)
PROGRAMS = Path(__file__).parents[1] / "everyday"
EVERYDAY = tuple(sorted(path.stem for path in PROGRAMS.glob("*.gl")))
ROBOTS = (
    *("rnea", "rnea_jacfwd", "rnea_jacrev", "forward_jacfwd", "forward_jacrev", "rnea_batch"),
    *("quadrotor_jacobians", "quadrotor_hessians"),
    *("quadrotor_sparse_jacobian", "quadrotor_sparse_hessian"),
)
ROUTINES = Path(__file__).parents[1] / "numerics"
NUMERICS = tuple(sorted(path.stem for path in ROUTINES.glob("*.gl")))
FITS = ("lotka_volterra", "robertson")
BRATU = ("bratu_400", "bratu_4000", "bratu_40000")
INTEGRATORS = ("diffrax", "casadi-cvodes")
POSTERIORS = tuple(
    sorted(path.stem for path in (Path(__file__).parents[1] / "stan").glob("*.stan"))
)
SAMPLERS = ("gradlift", "stan", "jax")
EVALS = ("llsq", "lse", "gmm", "kmeans", "ode", "ba", "lstm")
PEERS = ("jax", "casadi-vm", "casadi-gcc", "casadi-gcc-fast", "torch-eager", "torch-compile")
# Code written for one everyday program, which shows what the machine can do.
LIMITS = {"c": "hand-differentiated C", "drjit": "Dr.Jit's kernels"}
NATIVE = ("jax", "casadi-gcc", "casadi-gcc-fast", "torch-compile")


def is_ours(row: Row) -> bool:
    return row.get("peer") not in (*PEERS, *LIMITS, *INTEGRATORS, "stan", "reference")


def best(rows: list[Row], name: str, figure: str, peers: tuple[str, ...]) -> dict[str, float]:
    """Each peer's least value of a figure over the rounds, from the least up."""
    mine = [row for row in rows if row.get("workload") == name and row.get("peer") in peers]
    least: dict[str, float] = {}
    for row in sorted((r for r in mine if figure in r), key=lambda row: row[figure]):
        least.setdefault(row["peer"], row[figure])
    return least


def least(rows: list[Row], check: str, *keys: str) -> list[Row]:
    """One row per case of a check, with the least of each figure over the rounds."""
    cases: dict[tuple[object, ...], Row] = {}
    for row in rows:
        if row.get("check") == check and "error" not in row:
            case = cases.setdefault(tuple(row[key] for key in keys), dict(row))
            case |= {key: min(case[key], x) for key, x in row.items() if isinstance(x, int | float)}
    return list(cases.values())


def middle(rows: list[Row], check: str, key: str, over: str, under: str) -> list[Row]:
    """One row per case of a check: that of the round with the median ratio of two figures."""
    cases: dict[object, list[Row]] = {}
    for row in rows:
        if row.get("check") == check and "error" not in row:
            cases.setdefault(row[key], []).append(row)
    return [sorted(c, key=lambda r: r[over] / r[under])[len(c) // 2] for c in cases.values()]


@dataclass(frozen=True)
class Match:
    """One figure of gradlift's beside that of the best peer."""

    name: str
    label: str
    ours: float
    peer: str
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def matches(rows: list[Row], names: tuple[str, ...], figure: str) -> list[Match]:
    found = []
    for name in names:
        rivals = best(rows, name, figure, NATIVE if figure == "compile_s" else PEERS)
        for variant, suffix in (("gradlift", ""), ("gradlift-finite", ", assuming finite")):
            ours = best(rows, name, figure, (variant,))
            if ours and rivals and not (suffix and figure == "compile_s"):
                found.append(Match(name, name + suffix, ours[variant], *next(iter(rivals.items()))))
    return found


def within(rows: list[Row], name: str, error: float) -> list[Row]:
    """The runs of a fit whose gradient has at most this error, relative to its largest element."""
    runs = [row for row in rows if row.get("workload") == name and "gradient" in row]
    wanted = [row["gradient"] for row in runs if row["peer"] == "reference"]
    return [row for row in runs if wanted and close(row["gradient"], wanted[0], error)]


def close(got: list[Any], want: list[float], rtol: float) -> bool:
    tolerance = rtol * max(map(abs, want))
    pairs = zip(got, want, strict=False)
    return len(got) == len(want) and all(
        x is not None and abs(x - y) <= tolerance for x, y in pairs
    )


def faults(rows: list[Row]) -> Iterator[str]:
    """Failures, workloads that differ from expected.json, and others that differ from a peer."""
    for row in rows:
        name = row.get("workload", "")
        who = f"{row.get('peer', 'gradlift')} on {row.get('check', name)}"
        if "error" in row:
            yield f"{who}: {row['error']}"
        elif "grad_l2" in row:
            want = EXPECTED[name]
            figures = [([row[key]], [want[key]]) for key in ("value", "grad_l2")]
            figures.append((row["grad_head"], want["grad_head"]))
            if not all(close(x, y, want["rtol"]) for x, y in figures):
                yield f"{who}: the results differ from expected.json"
        elif "fingerprint" in row and is_ours(row):
            for other in rows:
                if "fingerprint" in other and other["workload"] == name and not is_ours(other):
                    parts = zip(row["fingerprint"], other["fingerprint"], strict=True)
                    if not all(close(x, y, row.get("rtol", 1e-9)) for x, y in parts):
                        yield f"{who}: the results differ from those of {other['peer']}"
