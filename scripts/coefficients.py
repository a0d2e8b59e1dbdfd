"""Fit the approximations of the math routines and the composed special functions, and write them as Rust.

Run `python scripts/coefficients.py`; it needs mpmath and rustfmt. Each fit is the Remez exchange on a fixed
grid, in 60-digit arithmetic. The error quoted beside it is that of the coefficients after rounding.
"""

import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import mpmath as mp

Real: TypeAlias = Any  # mpmath has no type annotations.
Function: TypeAlias = Callable[[Real], Real]

ROOT = Path(__file__).resolve().parent.parent
ROUTINES = ROOT / "runtime/math/src/kernels/coefficients.rs"
COMPOSED = ROOT / "trace/src/tensor/special/coefficients.rs"
GRID = 400
mp.mp.dps = 60


@dataclass(frozen=True)
class Fit:
    """A function to approximate on an interval, and how many coefficients to spend on it."""

    name: str
    meaning: str
    function: Function
    interval: tuple[float, float]
    double: tuple[int, int]
    """The coefficients of the numerator and of the denominator (1 for a polynomial) in f64."""
    single: tuple[int, int] | None = None
    weight: Function | None = None
    """What turns an error of the fit into a relative error of the routine. By default, 1 / function."""


def horner(coefficients: Sequence[Real], x: Real) -> Real:
    """Evaluate a polynomial whose constant term comes first."""
    return mp.polyval(list(reversed(coefficients)), x)


def grid(low: float, high: float) -> list[Real]:
    """Chebyshev nodes, in log(1 + x) on a long interval, where that is how the extrema spread."""
    nodes = [(1 - mp.cospi(mp.mpf(2 * i + 1) / (2 * GRID))) / 2 for i in range(GRID)]
    if high - low > 2:
        return [low + mp.expm1(t * mp.log1p(high - low)) for t in nodes]
    return [low + t * (high - low) for t in nodes]


def extrema(errors: Sequence[Real], count: int) -> list[int]:
    """The position of the largest error in each run of one sign, less the smaller ends."""
    peaks = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    if len(peaks) < count:
        raise ArithmeticError("the error does not alternate")
    return peaks


def to_single(x: Real) -> float:
    """Round to the nearest f32."""
    return float(struct.unpack("f", struct.pack("f", float(x)))[0])


def remez(
    fit: Fit, sizes: tuple[int, int], rounded: Callable[[Real], float]
) -> tuple[list[list[float]], float]:
    """The rounded numerator and denominator, and their worst weighted error."""
    xs = grid(*fit.interval)
    ys = [fit.function(x) for x in xs]
    weights = [abs(fit.weight(x) if fit.weight else 1 / y) for x, y in zip(xs, ys, strict=True)]

    def errors(p: Sequence[Real], q: Sequence[Real]) -> list[Real]:
        return [w * (horner(p, x) / horner(q, x) - y) for x, y, w in zip(xs, ys, weights, strict=True)]

    top, bottom = sizes
    count = top + bottom
    reference = [(2 * i + 1) * GRID // (2 * count) for i in range(count)]
    p: list[Real] = []
    q: list[Real] = [1]
    for _ in range(8):
        # The levelled error multiplies the denominator, so that is taken from the step before.
        for _ in range(1 if bottom == 1 else 3):
            rows = [
                [xs[i] ** k for k in range(top)]
                + [-ys[i] * xs[i] ** k for k in range(1, bottom)]
                + [(-1) ** j * horner(q, xs[i]) / weights[i]]
                for j, i in enumerate(reference)
            ]
            solution = list(mp.lu_solve(rows, [ys[i] for i in reference]))
            p, q = solution[:top], [1, *solution[top:-1]]
        reference = extrema(errors(p, q), count)
    parts = [[rounded(c) for c in part] for part in (p, q)]
    return parts, float(max(abs(e) for e in errors(*parts)))


def odd_part(function: Function) -> tuple[Function, Function]:
    """P such that function(x) = x + x^3 P(x^2), and its weight."""
    return (
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def odd(name: str, function: Function, limit: float, double: int, single: int) -> Fit:
    """The fit of an odd function with slope 1 at 0, up to `limit`."""
    part, weight = odd_part(function)
    meaning = f"{function.__name__}(x) = x + x^3 P(x^2)"
    return Fit(name, meaning, part, (0, limit**2), (double, 1), (single, 1), weight)


def even(name: str, function: Function, limit: float, double: int, single: int) -> Fit:
    """The fit of an even function with value 1 at 0, up to `limit`."""
    return Fit(
        name,
        f"{function.__name__}(x) = 1 + x^2 P(x^2)",
        lambda z: (function(mp.sqrt(z)) - 1) / z,
        (0, limit**2),
        (double, 1),
        (single, 1),
        lambda z: z / function(mp.sqrt(z)),
    )


def logarithm(name: str, limit: float, double: int, single: int) -> Fit:
    """The fit of log((1 + s) / (1 - s)), up to `limit`."""
    part, weight = odd_part(mp.atanh)
    meaning = "2 atanh(s) = 2 s + s^3 P(s^2)"
    return Fit(
        name, meaning, lambda z: 2 * part(z), (0, limit**2), (double, 1), (single, 1), lambda z: weight(z) / 2
    )


def asymptotic(name: str, meaning: str, function: Function, weight: Function, size: int) -> Fit:
    """The fit in 1 / x^2 of a function of x, from 8 on."""
    return Fit(
        name,
        meaning,
        lambda z: function(1 / mp.sqrt(z)),
        (0, 1 / 64),
        (size, 1),
        None,
        lambda z: weight(1 / mp.sqrt(z)),
    )


def erfinv_ratio(w: Real) -> Real:
    """erfinv(x) / x, where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def far_erfinv_ratio(w: Real) -> Real:
    """The same where x is too near 1 for mpmath's erfinv."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.findroot(lambda y: mp.log(mp.erfc(y) * (1 + x)) + w, mp.sqrt(w)) / x


def elementary() -> Iterator[Fit]:
    """The fits of the elementary functions."""
    yield Fit(
        "EXP",
        "exp(r) = 1 + r + r^2 P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        (-0.3467, 0.3467),
        (10, 1),
        (5, 1),
        lambda r: r * r / mp.expm1(r) if abs(r) > 0.02 else mp.mpf(0.02),
    )
    yield odd("SINH", mp.sinh, 0.3467, 5, 3)
    yield even("COSH", mp.cosh, 0.3467, 6, 3)
    yield logarithm("LOG", 0.1716, 7, 3)
    yield logarithm("LOG_TO_TWO", 0.3334, 10, 4)
    yield Fit(
        "LOG_TAIL",
        "atanh(s) = s + s^3 / 3 + s^5 P(s^2)",
        lambda z: (odd_part(mp.atanh)[0](z) - mp.mpf(1) / 3) / z,
        (0, 0.1716**2),
        (8, 1),
        weight=lambda z: z * z,
    )
    yield odd("SIN", mp.sin, 0.792, 6, 3)
    yield even("COS", mp.cos, 0.792, 7, 4)
    yield odd("ATAN", mp.atan, 0.5, 12, 5)
    yield odd("ASIN", mp.asin, 0.5, 12, 5)


def special() -> Iterator[Fit]:
    """The fits of the special functions."""
    yield Fit(
        "ERF",
        "erf(x) = x + x P(x^2)",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        (0, 1),
        (12, 1),
        (7, 1),
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
    )
    yield Fit(
        "ERFC",
        "erfc(x) = exp(-x^2) R(x - 1)",
        lambda u: mp.erfc(u + 1) * mp.exp((u + 1) ** 2),
        (0, 27),
        (9, 10),
        (4, 5),
    )
    yield Fit("ERFINV", "erfinv(x) = x R(w), w = -log(1 - x^2)", erfinv_ratio, (0, 6.25), (9, 9))
    yield Fit(
        "ERFINV_TAIL",
        "erfinv(x) = x R(sqrt(w) - 2.5)",
        lambda u: erfinv_ratio((u + 2.5) ** 2),
        (0, 3.51),
        (12, 12),
    )
    yield Fit(
        "NDTRI_TAIL",
        "erfinv(x) = x R(sqrt(w) - 6)",
        lambda u: far_erfinv_ratio((u + 6) ** 2),
        (0, 21.3),
        (9, 8),
    )
    yield Fit(
        "ERFC_FAR",
        "erfc(x / sqrt(2)) = sqrt(2 / pi) exp(-x^2 / 2) P(1 / x^2) / x",
        lambda z: mp.erfc(mp.sqrt(0.5 / z)) * mp.exp(0.5 / z) * mp.sqrt(mp.pi / (2 * z)),
        (0, 1 / 39**2),
        (6, 1),
    )
    yield Fit(
        "LGAMMA",
        "lgamma(1 + u) = u (u - 1) R(u)",
        lambda u: mp.loggamma(1 + u) / (u * (u - 1)),
        (0, 7),
        (10, 9),
    )
    root = digamma_root()
    yield Fit(
        "DIGAMMA",
        "digamma(1 + u) = (u - root) R(u)",
        lambda u: mp.digamma(1 + u) / (u - root),
        (0, 7),
        (9, 8),
    )
    yield Fit("TRIGAMMA", "polygamma(1, 1 + u) = R(u)", lambda u: mp.psi(1, 1 + u), (0, 7), (8, 9))
    yield asymptotic(
        "LGAMMA_FAR",
        "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x",
        lambda x: x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2),
        lambda x: 1 / (x * mp.loggamma(x)),
        5,
    )
    yield asymptotic(
        "DIGAMMA_FAR",
        "digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2",
        lambda x: x * x * (mp.digamma(x) - mp.log(x) + 0.5 / x),
        lambda x: 1 / (x * x * mp.digamma(x)),
        5,
    )
    yield asymptotic(
        "TRIGAMMA_FAR",
        "polygamma(1, x) = 1 / x + 1 / (2 x^2) + P(1 / x^2) / x^3",
        lambda x: x**3 * (mp.psi(1, x) - 1 / x - 0.5 / x**2),
        lambda x: 1 / (x * x),
        6,
    )


def digamma_root() -> Real:
    """The u at which digamma(1 + u) is 0."""
    return mp.findroot(mp.digamma, 1.46) - 1


def split(value: Real, widths: Sequence[int]) -> list[float]:
    """Floats of the given numbers of bits whose sum is nearest to `value`."""
    parts = []
    for width in widths:
        with mp.workprec(width):
            part = +value
        parts.append(float(part))
        value -= part
    return parts


def constant(name: str, doc: str, values: Sequence[float]) -> str:
    """A documented Rust array."""
    return f"/// {doc}\npub const {name}: [f64; {len(values)}] = {list(values)!r};\n"


def fitted(fit: Fit) -> Iterator[str]:
    """The Rust constants of a fit, in each precision."""
    precisions: list[tuple[str, tuple[int, int] | None, Callable[[Real], float]]]
    precisions = [("", fit.double, float), ("_F32", fit.single, to_single)]
    for suffix, sizes, rounded in precisions:
        if sizes:
            (p, q), error = remez(fit, sizes, rounded)
            low, high = fit.interval
            doc = f"`{fit.meaning}`, fitted on [{low:.4g}, {high:.4g}] to {error:.1e}."
            yield constant(fit.name + suffix, doc, p)
            if len(q) > 1:
                yield constant(f"{fit.name}_BELOW{suffix}", f"The denominator of [`{fit.name}{suffix}`].", q)


def bessel(order: int) -> Iterator[str]:
    """The power series of a modified Bessel function, and its Chebyshev interpolant from 7 on."""
    terms = [1 / (2**order * 4**k * mp.factorial(k) * mp.factorial(k + order)) for k in range(25)]
    doc = f"`I{order}(x) = x^{order} P(x^2)`, to 1e-20 up to 8."
    yield constant(f"I{order}", doc, [float(term) for term in terms])

    def scaled(u: Real) -> Real:
        x = 14 / (u + 1) if u > -1 else mp.mpf(10) ** 50
        return mp.besseli(order, x) * mp.exp(-x) * mp.sqrt(x)

    far, error = mp.chebyfit(scaled, [-1, 1], 34, error=True)
    doc = f"`i{order}e(x) = P(14 / x - 1) / sqrt(x)` from 7 on, to {float(error):.1e} before rounding."
    yield constant(f"I{order}_FAR", doc, [float(c) for c in reversed(far)])


def composed() -> Iterator[str]:
    """The constants of the special functions that are composed of other operations."""
    yield from (*bessel(0), *bessel(1))
    yield constant("ATANH", "`atanh(s) = s + s^3 P(s^2)`.", [1 / (2 * k + 3) for k in range(19)])
    terms = {k: mp.bernoulli(2 * k) / (2 * k) for k in range(1, 11)}
    doc = "`lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x`, asymptotically."
    yield constant("STIRLING", doc, [float(term / (2 * k - 1)) for k, term in terms.items()])
    doc = "`digamma(x) = log(x) - 1 / (2 x) - P(1 / x^2)`, asymptotically."
    yield constant("DIGAMMA_TAIL", doc, [0.0, *map(float, terms.values())])


def write(path: Path, items: Sequence[str]) -> None:
    """Write one Rust module."""
    head = "//! Written by `scripts/coefficients.py`: do not edit. A polynomial's constant term comes first."
    path.write_text("\n".join([head, "#![allow(clippy::approx_constant)]\n", *items]))
    subprocess.run(["rustfmt", "--edition", "2024", path], check=True)


def main() -> None:
    """Write the Rust modules."""
    exact = "whose first part times an exponent is exact"
    items = [
        constant("LN_2", f"`log(2)` as a sum {exact}.", split(mp.log(2), [40, 53])),
        constant("LN_2_F32", "As [`LN_2`].", split(mp.log(2), [15, 24])),
        constant("HALF_PI", "`pi / 2` as a sum.", split(mp.pi / 2, [53] * 3)),
        constant("HALF_PI_F32", "As [`HALF_PI`].", split(mp.pi / 2, [24] * 3)),
        constant("THIRD", "`1 / 3` as a sum.", split(mp.mpf(1) / 3, [53] * 2)),
        constant("INVERSE_E", "`exp(-1)` as a sum.", split(mp.exp(-1), [53] * 2)),
        constant("DIGAMMA_ROOT", "The zero of `digamma(1 + u)` as a sum.", split(digamma_root(), [53] * 2)),
        constant("BERNOULLI", "`B(2k)` from `k = 1`.", [float(mp.bernoulli(2 * k)) for k in range(1, 11)]),
    ]
    items += [item for fit in (*elementary(), *special()) for item in fitted(fit)]
    write(ROUTINES, items)
    write(COMPOSED, list(composed()))


if __name__ == "__main__":
    main()
