"""The Markdown of each generated section."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

from . import sharing
from .markdown import digits, micro, milli, paragraphs, table
from .rows import (
    BRATU,
    EVALS,
    EVERYDAY,
    FITS,
    INTEGRATORS,
    LIMITS,
    NUMERICS,
    PEERS,
    POSTERIORS,
    ROBOTS,
    SAMPLERS,
    WORKLOADS,
    Match,
    Row,
    best,
    faults,
    least,
    matches,
    within,
)


def speed_up(match: Match) -> str:
    return digits(match.ratio) + (" (**slower**)" if match.ratio < 1 else "")


def mean(found: list[Match]) -> str:
    ratios = [match.ratio for match in found if match.label == match.name]
    return f"Geometric mean: {digits(geometric_mean(ratios))} times." if ratios else ""


def everyday(rows: list[Row]) -> str:
    found, firsts = matches(rows, EVERYDAY, "run_s"), matches(rows, EVERYDAY, "compile_s")
    lines = [
        [m.name, micro(m.ours), micro(m.theirs), speed_up(m), milli(one.ours), milli(one.theirs)]
        for m, one in zip(found, firsts, strict=True)
    ]
    header = "program | gradlift, µs | JAX, µs | speed-up | first result, ms | JAX's, ms"
    return paragraphs(table(header, lines), mean(found))


def limits(rows: list[Row]) -> str:
    lines = [
        [name, micro(ours), LIMITS[peer], micro(theirs), digits(ours / theirs)]
        for name in EVERYDAY
        for ours in best(rows, name, "run_s", ("gradlift",)).values()
        for peer, theirs in best(rows, name, "run_s", tuple(LIMITS)).items()
    ]
    return table("program | gradlift, µs | beside | its time, µs | our time over its", lines)


def run_times(rows: list[Row]) -> str:
    found = matches(rows, WORKLOADS, "run_s")
    lines = [[m.label, micro(m.ours), m.peer, micro(m.theirs), speed_up(m)] for m in found]
    header = "workload | gradlift, µs | fastest peer | its time, µs | speed-up"
    return paragraphs(table(header, lines), mean(found))


def compile_times(rows: list[Row]) -> str:
    found = matches(rows, WORKLOADS, "compile_s")

    def line(m: Match) -> list[str]:
        interpreter = "".join(map(milli, best(rows, m.name, "compile_s", ("casadi-vm",)).values()))
        return [m.label, milli(m.ours), m.peer, milli(m.theirs), speed_up(m), interpreter]

    header = "workload | gradlift, ms | quickest native peer | its time, ms | speed-up"
    return paragraphs(table(header + " | casadi-vm, ms", map(line, found)), mean(found))


def robots(rows: list[Row]) -> str:
    found = matches(rows, ROBOTS, "run_s")
    lines = [
        [plain.name, micro(plain.theirs), speed_up(finite), speed_up(plain)]
        + [milli(seconds) for seconds in (first.ours, first.theirs)]
        for plain, finite, first in zip(
            found[::2], found[1::2], matches(rows, ROBOTS, "compile_s"), strict=True
        )
    ]
    header = "case | CasADi, µs | speed-up, assuming finite | by default | first result, ms"
    return table(header + " | CasADi's, ms", lines)


def fits(rows: list[Row]) -> str:
    lines = []
    for name, error in ((name, error) for name in FITS for error in (1e-4, 1e-6, 1e-8)):
        times = best(within(rows, name, error), name, "run_s", ("gradlift", *INTEGRATORS))
        if ours := times.get("gradlift"):
            line = [name, f"{error:.0e}", micro(ours)]
            for theirs in map(times.get, INTEGRATORS):
                line += [micro(theirs), digits(theirs / ours)] if theirs else ["not reached", ""]
            lines.append(line)
    header = "fit | error of the gradient | gradlift, µs | diffrax, µs | speed-up | CVODES, µs"
    return table(header + " | speed-up", lines)


def beside(rows: list[Row], names: tuple[str, ...], peer: str) -> str:
    found = matches(rows, names, "run_s")
    lines = [[m.name, micro(m.ours), micro(m.theirs), speed_up(m)] for m in found]
    return table(f"case | gradlift, µs | {peer}, µs | speed-up", lines)


def posteriors(rows: list[Row]) -> str:
    lines, found = [], []
    for name in POSTERIORS:
        times, firsts = (best(rows, name, key, SAMPLERS) for key in ("run_s", "compile_s"))
        if len(times) == len(SAMPLERS):
            peer = min(SAMPLERS[1:], key=times.__getitem__)
            found.append(Match(name, name, times["gradlift"], peer, times[peer]))
            line = [name, *(micro(times[side]) for side in SAMPLERS), speed_up(found[-1])]
            lines.append(line + [milli(firsts[side]) for side in SAMPLERS])
    header = "model | gradlift, µs | Stan, µs | JAX, µs | speed-up | first result, ms"
    return paragraphs(table(header + " | Stan's, ms | JAX's, ms", lines), mean(found))


def every_peer(rows: list[Row]) -> str:
    times = {name: best(rows, name, "run_s", PEERS) for name in WORKLOADS}
    lines = [
        [name, *(micro(known[peer]) if peer in known else "" for peer in PEERS)]
        for name, known in times.items()
        if known
    ]
    skipped = [row for row in rows if "skipped" in row]
    notes = {f"Skipped {r['peer']} on {r['workload']}: {r['skipped']}." for r in skipped}
    return paragraphs(table(" | ".join(("µs", *PEERS)), lines), "\n".join(sorted(notes)))


def gradbench(rows: list[Row]) -> str:
    found = matches(rows, EVALS, "run_s")
    sizes = {row["workload"]: row["size"] for row in rows if "size" in row}
    lines = [
        [m.name, sizes[m.name], micro(m.ours), micro(m.theirs), speed_up(m)]
        + [milli(seconds) for seconds in (first.ours, first.theirs)]
        for m, first in zip(found, matches(rows, EVALS, "compile_s"), strict=True)
    ]
    header = "eval | size | gradlift, µs | JAX, µs | speed-up | first result, ms | JAX's, ms"
    return paragraphs(table(header, lines), mean(found))


def scaling(rows: list[Row]) -> str:
    call = "".join(
        f"On `tiny`, a cached `jit(f).call` takes {digits(r['call_s'] * 1e9)} ns and the bare "
        f"`Kernel` {digits(r['kernel_s'] * 1e9)} ns: {digits(r['call_s'] / r['kernel_s'])} times."
        for r in least(rows, "call")
    )
    loop = [
        [f"{r['steps']:,}", milli(r["run_s"]), f"{r['scratch_bytes']:,}"]
        for r in least(rows, "loop", "steps")
    ]
    unrolled = [
        [
            f"{r['operations']:,}",
            milli(r["compile_s"]),
            micro(r["run_s"]),
            digits(r["peak_bytes"] / 2**20) if r["peak_bytes"] else "",
        ]
        for r in least(rows, "unrolled", "operations")
    ]
    sizes = {(r["workload"], r["scale"]): r for r in least(rows, "tenfold", "workload", "scale")}
    tenfold = [
        [name, str(large["arithmetic"]), digits(large["run_s"] / sizes[name, 1]["run_s"])]
        + [f"{r['scratch_bytes']:,}" for r in (sizes[name, 1], large)]
        for (name, scale), large in sizes.items()
        if scale == 10
    ]
    return paragraphs(
        call,
        table("steps of a loop that reads one element | gradient, ms | scratch bytes", loop),
        table("unrolled operations | first gradient, ms | gradient, µs | peak MiB", unrolled),
        table(
            "at ten times the size | arithmetic, times | time, times | scratch bytes | after",
            tenfold,
        ),
    )


def machine(rows: list[Row]) -> str:
    named = [row for row in rows if row.get("version")]
    versions = sorted({f"{row['peer'].split('-')[0]} {row['version']}" for row in named})
    runs: dict[tuple[str, ...], list[str]] = {}
    for r in (row for row in rows if row["part"] == "machine"):
        setting = f"{r['cpu']}, {r['cpus']} logical CPUs, {r['system']}", ", ".join(r["compilers"])
        runs.setdefault((*setting, str(r["rounds"])), []).extend(r["parts"])
    lines = [[", ".join(sorted(parts)), *setting] for setting, parts in runs.items()]
    return paragraphs(
        table("parts of the benchmark | machine | compilers | rounds", lines),
        f"The versions are {', '.join(versions)}." if versions else "",
        *(f"**Failed:** {fault}." for fault in dict.fromkeys(faults(rows))),
    )


SECTIONS: dict[str, Callable[[list[Row]], str]] = {
    "everyday": everyday,
    "limits": limits,
    "run": run_times,
    "posteriors": posteriors,
    "compile": compile_times,
    "robots": robots,
    "fits": fits,
    "bratu": partial(beside, names=BRATU, peer="CasADi"),
    "numerics": partial(beside, names=NUMERICS, peer="JAX"),
    "gradbench": gradbench,
    "exported": sharing.exported,
    "threads": sharing.threads,
    "counts": sharing.counts,
    "ranks": sharing.ranks,
    "scaling": scaling,
    "peers": every_peer,
    "machine": machine,
}


def filled(page: str, rows: list[Row]) -> str:
    """The page with new text between each `<!-- NAME -->` and its `<!-- /NAME -->`."""
    for name, section in SECTIONS.items():
        start, end = page.index(f"<!-- {name} -->"), page.index(f"<!-- /{name} -->")
        page = f"{page[:start]}<!-- {name} -->\n\n{section(rows)}\n\n{page[end:]}"
    return page
