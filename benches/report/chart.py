"""The chart of speed-ups: bars from 1 on a logarithmic axis, so a loss is as long as a win."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from .markdown import digits
from .rows import EVALS, EVERYDAY, WORKLOADS, Match, Row, matches

FASTER, SLOWER = "#2a6f97", "#c1440e"


def panel(axes: Any, title: str, found: list[Match]) -> None:
    ratios = [match.ratio for match in found]
    colours = [FASTER if ratio >= 1 else SLOWER for ratio in ratios]
    axes.barh([match.label for match in found], [r - 1 for r in ratios], left=1, color=colours)
    for place, ratio in enumerate(ratios):
        axes.text(max(ratio, 1), place, f" {digits(ratio)}", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    low, high = min([1, *ratios]), max([2, *ratios])
    axes.set_xlim(low / 1.2, high * (high / low) ** 0.2)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 40 else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.set_title(title, loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)


def draw(rows: list[Row], path: Path) -> None:
    panels = {
        "Everyday programs, against JAX": matches(rows, EVERYDAY, "run_s"),
        "Workloads, against the fastest peer": matches(rows, WORKLOADS, "run_s"),
        "First result, against native peers": matches(rows, WORKLOADS, "compile_s"),
        "GradBench, against JAX": matches(rows, EVALS, "run_s"),
    }
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gradlift", "font.size": 9}):
        figure = Figure(figsize=(14, 5), layout="constrained")
        for place, (title, found) in enumerate(panels.items(), 1):
            panel(figure.add_subplot(1, len(panels), place), title, found)
        figure.supxlabel("gradlift's speed-up on one thread; below 1 it is slower", fontsize=9)
        figure.savefig(path, metadata={"Date": None})
