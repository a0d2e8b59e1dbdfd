"""Write mpmath's values and derivatives of the special functions that are composed of other operations.

`python scripts/special.py` rewrites the small checked-in file. `scripts/sweep` asks for a dense one.
A heading names a function and a format. Each line under it has the operands, the value, the gradient and the
upper triangle of the Hessian. An entry is `nan` where it overflows or is beside one of its zeros. Derivatives
are central differences at a precision that leaves them exact to a float.
"""

import argparse
import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import mpmath as mp
from sampling import F32, F64, Format, Real

OUTPUT = Path(__file__).resolve().parent.parent / "tests/suite/special.txt"
STEP = 2.0**-56
Point: TypeAlias = Sequence[float]


@dataclass(frozen=True)
class Special:
    """A function, and where to look for its errors."""

    name: str
    exact: Callable[..., Real]
    draw: Callable[[random.Random], Point]
    beside_a_zero: Callable[[Point, int, Real], bool] = lambda *_: False
    """Given the operands, the order of an entry and its value."""
    complement: Callable[..., Real] | None = None
    """One less the function, if that is a probability. The smaller of the two is the one to differentiate."""
    is_periodic: bool = False


def spread(rng: random.Random, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def size(rng: random.Random, span: float) -> float:
    """A positive number that is tiny, huge, or within the span."""
    return rng.choice([spread(rng, 1e-30, 1e30), spread(rng, 1e-3, 1e3), *[rng.uniform(0, span)] * 2])


def signed(span: float) -> Callable[[random.Random], Point]:
    """Such numbers with either sign."""
    return lambda rng: [rng.choice([-1, 1]) * size(rng, span)]


def shape(rng: random.Random) -> float:
    """A distribution's shape. Whole ones end a continued fraction early."""
    return rng.choice(
        [
            spread(rng, 1e-12, 1),
            rng.uniform(0, 3),
            rng.randint(1, 12),
            spread(rng, 1, 100),
            spread(rng, 10, 1e5),
        ]
    )


def scores(rng: random.Random) -> float:
    """A distance from the mean in standard deviations."""
    return rng.uniform(-1, 1) * rng.choice([1, 4, 30])


def gamma_point(rng: random.Random) -> Point:
    """Operands in the bulk, in either tail, and around the changes of method."""
    a = shape(rng)
    around = a * math.exp(scores(rng) / math.sqrt(a + 1))
    return [a, rng.choice([around, around, spread(rng, 1e-20, 700), a + rng.uniform(0, 3)])]


def beta_point(rng: random.Random) -> Point:
    """The same for the beta distribution."""
    a, b = shape(rng), shape(rng)
    around = math.log((a + 1) / (b + 1)) + scores(rng) * math.sqrt(1 / (a + 1) + 1 / (b + 1))
    logit = rng.choice([around, around, rng.uniform(-4, 4), rng.uniform(-40, 30)])
    return [a, b, 1 / (1 + math.exp(-logit))]


def lower_gamma(a: Real, x: Real) -> Real:
    """P(a, x). Where it is the smaller tail, by Kummer's series."""
    if x > a + 1:
        return 1 - upper_gamma(a, x)
    return mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)


def upper_gamma(a: Real, x: Real) -> Real:
    """Q(a, x), with the digits that subtracting Kummer's series from 1 will lose."""
    log_kernel = a * mp.log(x) - x - mp.loggamma(a + 1)
    with mp.extraprec(60 + (int(-1.5 * log_kernel) if x > a else 0)):
        return 1 - mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * positive_series(0, x, a + 1)


def positive_series(slope: Real, start: Real, below: Real) -> Real:
    """The sum from 1 of terms whose ratios are `(start + slope n) / (below + n)`, in fixed point."""
    bits = mp.mp.prec + 40
    step, top, bottom = (int(mp.ldexp(v, bits)) for v in (slope, start, below))
    total = term = 1 << bits
    while term:
        term = term * top // bottom
        total, top, bottom = total + term, top + step, bottom + (1 << bits)
    return mp.ldexp(total, -bits)


def lbeta(a: Real, b: Real) -> Real:
    """The logarithm of the beta function."""
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def lower_beta(a: Real, b: Real, x: Real) -> Real:
    """I(x; a, b), by the hypergeometric series in the lesser of x and 1 - x."""

    def log_kernel() -> Real:
        return a * mp.log(x) + b * mp.log1p(-x) - lbeta(a, b)

    if x <= 0.5:
        return mp.exp(log_kernel()) / a * positive_series(x, (a + b) * x, a + 1)
    with mp.extraprec(60 + int(-1.5 * min(log_kernel(), 0))):
        return 1 - lower_beta(b, a, 1 - x)


def log_kernel_of(point: Point) -> float:
    """Roughly the logarithm of the smaller tail, at the operands of an incomplete gamma or beta function."""
    if len(point) == 2:
        a, x = point
        return a * math.log(x) - x - math.lgamma(a)
    a, b, x = point
    return a * math.log(x) + b * math.log1p(-x) - float(lbeta(a, b)) if 0 < x < 1 else -math.inf


def scaled_bessel(order: int, x: Real) -> Real:
    """exp(-|x|) I(order, x)."""
    return mp.besseli(order, abs(x)) * mp.exp(-abs(x)) * mp.sign(x) ** order


SPECIALS = [
    Special(
        "log1mexp", lambda x: mp.log1p(-mp.exp(x)), lambda rng: [-min(size(rng, 3), rng.uniform(0, 700))]
    ),
    Special(
        "sinc",
        lambda x: mp.sinpi(x) / (mp.pi * x),
        signed(3),
        lambda at, order, entry: (
            order > 0 and abs(at[0]) > 0.5 and abs(entry * at[0]) < 0.1 * 3 ** (order - 1)
        ),
        is_periodic=True,
    ),
    Special("i0e", functools.partial(scaled_bessel, 0), signed(16)),
    Special(
        "i1e",
        functools.partial(scaled_bessel, 1),
        signed(16),
        lambda at, order, _: order > 0 and abs(abs(at[0]) / (1.55, 2.65)[order - 1] - 1) < 0.15,
    ),
    Special("xlogy", lambda x, y: x * mp.log(y), lambda rng: [*signed(3)(rng), size(rng, 3)]),
    Special(
        "lbeta",
        lbeta,
        lambda rng: [size(rng, 20), size(rng, 20)],
        lambda _, order, entry: order == 0 and abs(entry) < 0.5,
    ),
    Special("gammainc", lower_gamma, gamma_point, complement=upper_gamma),
    Special("gammaincc", upper_gamma, gamma_point, complement=lower_gamma),
    Special("betainc", lower_beta, beta_point, complement=lambda a, b, x: lower_beta(b, a, 1 - x)),
]


def entries(special: Special, point: Point) -> Iterator[tuple[int, Real]]:
    """The value, the gradient and the Hessian's upper triangle, each with its order."""
    at = [mp.mpf(x) for x in point]
    value = special.exact(*at)
    function, sign = (special.complement, -1) if special.complement and value > 0.5 else (special.exact, 1)
    steps = [STEP * (min(abs(x), 1) if special.is_periodic else abs(x)) for x in at]
    if len(at) == 3:
        steps[2] = STEP * min(at[2], 1 - at[2])

    @functools.cache
    def moved(*moves: tuple[int, int]) -> Real:
        return sign * function(
            *(x + sum(by for k, by in moves if k == i) * steps[i] for i, x in enumerate(at))
        )

    yield 0, value
    slopes = [(moved((i, 1)) - moved((i, -1))) / (2 * step) for i, step in enumerate(steps)]
    yield from ((1, slope) for slope in slopes)
    for i, j in itertools.combinations_with_replacement(range(len(at)), 2):
        if i == j:
            change = moved((i, 1)) - 2 * moved() + moved((i, -1))
        else:
            change = sum(p * q * moved((i, p), (j, q)) for p in (1, -1) for q in (1, -1)) / 4
        entry = 0 if abs(change) < 1024 * mp.eps * abs(moved()) else change / (steps[i] * steps[j])
        # A tail's curvature is zero where that of its logarithm cancels the product of the slopes.
        cancels = special.complement and abs(entry * moved()) < 0.2 * abs(slopes[i] * slopes[j])
        yield 2, mp.nan if cancels else entry


def lines(special: Special, form: Format, count: int) -> Iterator[str]:
    """One section of the file."""
    rng = random.Random(special.name + form.name)
    yield f"# {special.name} {form.name}"
    while count:
        point = [form.nearest(x) for x in special.draw(rng)]
        if 0 in point or (special.complement and log_kernel_of(point) < -650):
            continue
        with mp.workprec(240 + 3 * sum(abs(math.frexp(x)[1]) for x in point)):
            found = [
                math.nan if special.beside_a_zero(point, order, entry) else form.nearest(entry)
                for order, entry in entries(special, point)
            ]
        yield " ".join(map(form.text, (*point, *(x if math.isfinite(x) else math.nan for x in found))))
        count -= 1


def main() -> None:
    """Write the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=30, help="points per operand of each function, in f64")
    parser.add_argument("--output", type=Path, default=OUTPUT)
    arguments = parser.parse_args()
    with arguments.output.open("w") as output:
        for form, special in itertools.product((F64, F32), SPECIALS):
            count = arguments.points * len(special.draw(random.Random(0))) // (1 if form == F64 else 3)
            output.writelines(f"{line}\n" for line in lines(special, form, count))


if __name__ == "__main__":
    main()
