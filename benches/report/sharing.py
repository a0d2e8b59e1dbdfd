"""The sections on exported kernels, threads, any number of rows, and ranks."""

from __future__ import annotations

from math import log2

from .markdown import digits, micro, milli, paragraphs, table
from .rows import Row, least, middle

CALCULATED_RANKS = 64
# An assumed time for one message across a cluster's network, and across Ethernet.
NETWORK_SECONDS = (2e-6, 30e-6)


def exported(rows: list[Row]) -> str:
    lines = [
        [
            r["workload"],
            micro(r["jit_s"]),
            micro(r["exported_s"]),
            f"{r['exported_s'] / r['jit_s']:.2f}",
            digits(r["program_bytes"] / 1000) if r["program_bytes"] else "needs the routines",
        ]
        for r in middle(rows, "exported", "workload", "exported_s", "jit_s")
    ]
    header = "workload | JIT, µs | exported, µs | its time over the JIT's | C program, KB"
    return table(header, lines)


def on_two_threads(found: list[Row], key: str) -> str:
    lines = [
        [
            r[key],
            micro(r["one_s"]),
            micro(r["two_s"]),
            f"{r['one_s'] / r['two_s']:.2f}",
            "yes" if r["identical"] else "**no**",
        ]
        for r in found
    ]
    return table(f"{key} | one thread, µs | two, µs | speed-up | same bits", lines)


def everyday_on_two(rows: list[Row]) -> str:
    found = middle(rows, "everyday_threads", "program", "two_s", "one_s")
    ratios = sorted((r["one_s"] / r["two_s"], r["program"]) for r in found)
    if not ratios:
        return ""
    (low, worst), (high, best) = ratios[0], ratios[-1]
    return (
        f"On the {len(ratios)} everyday programs, the speed-up of two threads is from {low:.2f} "
        f"(`{worst}`) to {high:.2f} (`{best}`)."
    )


def threads(rows: list[Row]) -> str:
    return paragraphs(
        on_two_threads(middle(rows, "tasks", "case", "two_s", "one_s"), "case"),
        everyday_on_two(rows),
        on_two_threads(least(rows, "threads", "workload"), "workload"),
    )


def counts(rows: list[Row]) -> str:
    found = middle(rows, "counts", "rows", "any_s", "fixed_s")
    lines = [
        [
            f"{r['rows']:,}",
            micro(r["fixed_s"]),
            micro(r["any_s"]),
            f"{r['any_s'] / r['fixed_s']:.2f}",
        ]
        for r in found
    ]
    compiling = "".join(f"The `RowSum` compiles in {milli(r['compile_s'])} ms. " for r in found[:1])
    stream = "".join(
        f"Streaming {r['rows']:,} generated rows through it, in pieces of 100,000 and on all "
        f"cores, takes {digits(r['run_s'])} s and {digits(r['peak_bytes'] / 2**20)} MiB."
        for r in least(rows, "stream")
    )
    header = "rows | kernel of that shape, µs | `RowSum`, µs | its time over the kernel's"
    return paragraphs(table(header, lines), compiling + stream)


def ranks(rows: list[Row]) -> str:
    found = middle(rows, "ranks", "rows", "two_s", "one_s")
    if not found:
        return ""
    count, one, two, reduction = (found[0][k] for k in ("rows", "one_s", "two_s", "reduction_s"))
    measured = (
        f"On {count:,} rows, one rank takes {micro(one)} µs and two take {micro(two)}: "
        f"{one / two:.2f} times as fast. With no rows, a call on two ranks, which is little but "
        f"its reduction, takes {micro(reduction)} µs."
    )
    levels, row = log2(CALCULATED_RANKS), one / count
    costs = [("as measured, in shared memory", levels * reduction)]
    costs += [
        (f"{micro(s)} µs more, assumed", levels * (reduction + 2 * s)) for s in NETWORK_SECONDS
    ]
    lines = [[name, micro(cost), digits(cost / row)] for name, cost in costs]
    calculation = (
        f"**A calculation, not a measurement**: a reduction over {CALCULATED_RANKS} ranks goes up "
        f"and down a tree of {levels:.0f} levels. They pay, with half of their time spent on rows, "
        f"once a rank's rows take as long as that, at {digits(row * 1e9)} ns each."
    )
    return paragraphs(
        measured, calculation, table("each message | reduction, µs | rows per rank", lines)
    )
