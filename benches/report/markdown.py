"""Numbers and tables as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def digits(x: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{x:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def micro(seconds: float) -> str:
    return digits(seconds * 1e6)


def milli(seconds: float) -> str:
    return digits(seconds * 1e3)


def table(header: str, lines: Iterable[Sequence[str]]) -> str:
    if not (body := [" | ".join(line) for line in lines]):
        return ""
    rule = " | ".join("---" for _ in header.split("|"))
    return "\n".join(f"| {line} |" for line in (header, rule, *body))


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
