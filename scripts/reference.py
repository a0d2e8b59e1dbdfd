"""Write mpmath's values of the math routines, for their tests to compare with.

`python scripts/reference.py` rewrites the small checked-in file. `scripts/sweep` asks for a dense one.
A heading names a function and a format. Each line under it has the operands, the nearest float to the
result, and how many ULPs the exact result lies above that.
"""

import argparse
import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import mpmath as mp
import numpy as np
import scipy.special as sp
from sampling import F32, F64, Format, Real

OUTPUT = Path(__file__).resolve().parent.parent / "runtime/math/tests/routines/reference.txt"
mp.mp.prec = 120


@dataclass(frozen=True)
class Function:
    """A function, and where to look for its errors."""

    name: str
    exact: Callable[..., Real]
    limit: Callable[..., float]
    """Its value at zeros, infinities and poles and outside its domain: C99's, through NumPy and SciPy."""
    span: float = 40
    marks: Sequence[float] = ()
    """Zeros, poles and the thresholds of the algorithm."""


def sigmoid(x: Real) -> Real:
    """The logistic function."""
    return 1 / (1 + mp.exp(-x))


def erfc(x: Real) -> Real:
    """mpmath's, kept from the huge arguments that it cannot take."""
    return mp.erfc(max(min(x, 40), -40))


def ndtr(x: Real) -> Real:
    """The standard normal distribution function."""
    return erfc(-x / mp.sqrt(2)) / 2


def mills_excess(x: Real) -> Real:
    """`x` plus the slope of `log_ndtr`. Far to the left it is Laplace's continued fraction."""
    if x > -40:
        return x + mp.npdf(min(x, 60)) / ndtr(x)
    rest = mp.mpf(0)
    for k in range(40, 0, -1):
        rest = k / (rest - x)
    return rest


def log_ndtr_slope(x: Real) -> Real:
    """The normal density over the distribution function."""
    return mp.npdf(min(x, 60)) / ndtr(x) if x > -40 else mills_excess(x) - x


def log_ndtr(x: Real) -> Real:
    """The logarithm of the normal distribution function."""
    return mp.log1p(-ndtr(-x)) if x > 0 else -x * x / 2 - mp.log(mp.sqrt(2 * mp.pi) * log_ndtr_slope(x))


def ndtri(p: Real) -> Real:
    """The normal quantile, by Newton's method on the logarithm from SciPy's value."""
    if not 0 < p < 1:
        raise ValueError("not a probability")
    x = mp.mpf(sp.ndtri(float(p)))
    for _ in range(0 if p == 0.5 else 2):
        x -= (log_ndtr(x) - mp.log(p)) / log_ndtr_slope(x)
    return x


def remainder(x: Real, y: Real) -> Real:
    """The exact remainder with the divisor's sign."""
    left = Fraction(float(x)) % Fraction(float(y))
    if left == 0:
        raise ValueError("mpmath's zero has no sign")
    return mp.mpf(left.numerator) / left.denominator


def polygamma(n: Real, x: Real) -> Real:
    """mpmath's, reflected for negative `x`, where its recurrence would take `|x|` steps."""
    if x > 0:
        return mp.psi(int(n), x)
    fraction = mp.fsub(x, mp.floor(x), exact=True)
    sign = (-1) ** int(n)
    periodic = mp.psi(int(n), fraction) - sign * mp.psi(int(n), mp.fsub(1, fraction, exact=True))
    return periodic + sign * mp.psi(int(n), 1 - x)


def polygamma_limit(n: float, x: float) -> float:
    """The limit at 0, at an infinity or at a pole, and NaN where the two sides of a pole disagree."""
    if math.isnan(x) or x == -math.inf:
        return math.nan
    if x == math.inf:
        return 0.0 if n % 2 else -0.0
    return math.inf if n % 2 else -math.copysign(math.inf, x) if x == 0 else math.nan


def functions(form: Format) -> list[Function]:
    """Every function, under the name that it has in Rust."""
    ln2, root2 = math.log(2), math.sqrt(2)
    ends = [form.greatest * ln2, -(form.least + form.digits - 1) * ln2, -form.least * ln2, 707, 86]
    exp = (-1.02 * form.least * ln2, [ln2 / 2, ln2 / 2, 1.5 * ln2, 40, *ends])
    tanh = (exp[0] / 2, [mark / 2 for mark in exp[1]])
    # The last four are floats of each format that come very near to a multiple of pi / 2.
    turns = [k * math.pi / 4 for k in (1, 2, 3, 4, 5, 6, 63660, 2 * 10**11)]
    trig = (
        2000,
        [*turns, 1e5, 1e12, 252.89821, 45.553093477052, 16367173 * 2.0**72, 6381956970095103 * 2.0**797],
    )
    gamma = (30, [1, 2, 1.4616321449683622, 8, 0.5, 3, 170])
    normal = (45, [5, 8.3, 14, root2, 38.4, 39, 1e150])
    return [
        Function("Exp", mp.exp, np.exp, *exp),
        Function("Expm1", mp.expm1, np.expm1, *exp),
        Function("Log", mp.log, np.log, 40, [1, root2, root2 / 2, 2]),
        Function("Log1p", mp.log1p, np.log1p, 40, [1, root2 - 1, 1 - root2 / 2, 1e18, 1e150]),
        Function("Sin", mp.sin, np.sin, *trig),
        Function("Cos", mp.cos, np.cos, *trig),
        Function("Tan", mp.tan, np.tan, *trig),
        Function("Asin", mp.asin, np.arcsin, 1, [0.5, 1]),
        Function("Acos", mp.acos, np.arccos, 1, [0.5, 1]),
        Function("Atan", mp.atan, np.arctan, 40, [0.5, 1, 2]),
        Function("Sinh", mp.sinh, np.sinh, exp[0], [*exp[1], ends[0] + ln2]),
        Function("Cosh", mp.cosh, np.cosh, exp[0], [*exp[1], ends[0] + ln2]),
        Function("Tanh", mp.tanh, np.tanh, *tanh),
        Function("TanhSlope", lambda x: mp.sech(x) ** 2, lambda x: np.cosh(x) ** -2, *tanh),
        Function("Asinh", mp.asinh, np.arcsinh, 40, [0.35, 1e18, 1e150]),
        Function("Acosh", mp.acosh, np.arccosh, 40, [1, 1.06, 1e18, 1e150]),
        Function("Atanh", mp.atanh, np.arctanh, 1, [0.17, 1]),
        Function("Sigmoid", sigmoid, sp.expit, *exp),
        Function(
            "SigmoidSlope", lambda x: sigmoid(x) * sigmoid(-x), lambda x: sp.expit(x) * sp.expit(-x), *exp
        ),
        Function("Softplus", lambda x: mp.log1p(mp.exp(x)), lambda x: np.logaddexp(x, 0), *exp),
        Function("Erf", mp.erf, sp.erf, 7, [1, 6]),
        Function("Erfc", erfc, sp.erfc, 29, [1, 10, 26.6, 27.2]),
        Function("ErfInv", mp.erfinv, lambda x: math.copysign(sp.erfinv(x), x), 1, [1, 1, 0.999034]),
        Function("Ndtr", ndtr, sp.ndtr, *normal),
        Function("LogNdtr", log_ndtr, sp.log_ndtr, *normal),
        Function(
            "LogNdtrSlope", log_ndtr_slope, lambda x: np.maximum(-x, 0) if x else mp.npdf(0) * 2, *normal
        ),
        Function("Ndtri", ndtri, sp.ndtri, 1, [1, 0.16, 0.5, 1, 4.83e-4, 5.8e-17]),
        Function("Lgamma", lambda x: mp.loggamma(x).real, lambda x: abs(sp.gammaln(x)), *gamma),
        Function("Digamma", mp.digamma, sp.digamma, *gamma),
        Function("Polygamma", polygamma, polygamma_limit, *gamma),
        Function("Pow", mp.power, np.float_power, 40, [1, root2, root2 / 2]),
        Function("Atan2", mp.atan2, np.arctan2),
        Function("Hypot", mp.hypot, np.hypot, 40, [1e18, 1e-18, 1e150, 1e-150]),
        Function("Remainder", remainder, np.mod),
    ]


def signed(values: Sequence[float]) -> list[float]:
    """Each value with both signs, and NaN."""
    return [math.nan, *values, *(-x for x in values)]


def chosen(function: Function, form: Format) -> Iterator[tuple[float, ...]]:
    """The special operands."""
    if function.name == "Polygamma":
        yield from itertools.product([1.0, 2.0, 25.0, 200.0], signed([0.0, 4.0, 70.5, math.inf]))
    elif function.name == "Pow":
        yield from itertools.product(
            signed([0.0, 0.5, 1.0, 10.0, math.inf]), signed([0.0, 0.5, 2.0, 3.0, math.inf])
        )
    elif function.name in ("Atan2", "Hypot", "Remainder"):
        yield from itertools.product(signed([0.0, *form.extremes()[::2], math.inf]), repeat=2)
    else:
        marks = [form.nearest(x) for x in function.marks[-4:]]
        yield from ((x,) for x in signed([0.0, 1.0, 2.0, math.inf, *form.extremes(), *marks]))


def drawn(function: Function, form: Format, rng: random.Random) -> tuple[float, ...]:
    """Random operands."""
    x = form.operand(rng, function.span, function.marks)
    sign = -1 if rng.random() < (0.03 if function.name in ("Log", "Acosh", "Ndtri") else 0.5) else 1
    if function.name == "Polygamma":
        n = rng.choice([1, 1, 1, 2, 2, 3, rng.randint(4, 30), rng.randint(20, 400)])
        # A high order is finite and not zero only around `n / e`.
        return float(n), sign * (form.nearest(n * rng.uniform(0.1, 1)) if n > 30 else x)
    if function.name == "Pow":
        reach = rng.choice([2, 30, -form.least]) * rng.uniform(-1, 1)
        y = form.nearest(reach / math.log2(x) if 0 < x < math.inf and x != 1 else reach)
        return (-x, float(round(y))) if rng.random() < 0.2 else (x, y)
    if function.name == "Remainder":
        quotient = 2 ** rng.uniform(-3, form.digits + 3)
        divisor = x / rng.choice([quotient, math.ceil(quotient), math.ceil(quotient) / 2])
        return sign * x, rng.choice([-1, 1]) * form.nearest(divisor)
    if function.name in ("Atan2", "Hypot"):
        other = rng.choice([form.anywhere(rng), x * 2 ** rng.uniform(-2, 2), x * 2 ** rng.uniform(-30, 30)])
        return sign * x, rng.choice([-1, 1]) * form.nearest(other)
    return (sign * x,)


def beside_a_zero(name: str, operands: tuple[float, ...], value: Real) -> bool:
    """Whether the point is so near a zero on the negative axis that no relative error is promised."""
    x = operands[-1]
    if name == "Polygamma":
        return x < 0 and operands[0] % 2 == 0 and 0 < abs(x % 1 - 0.5) < 0.05
    return name in ("Lgamma", "Digamma") and x < 0 and bool(abs(value) < (0.05 if name == "Lgamma" else 0.5))


def exact(function: Function, operands: tuple[float, ...]) -> Real | None:
    """The value, or nothing where it is a limit or is not real."""
    x = operands[-1]
    pole = "gamma" in function.name.lower() and x < 0 and x % 1 == 0
    if pole or not all(math.isfinite(a) and a != 0 for a in operands):
        return None
    try:
        value = function.exact(*map(mp.mpf, operands))
    except ValueError:
        return None
    return value if isinstance(value, mp.mpf) else None


def lines(function: Function, form: Format, count: int) -> Iterator[str]:
    """One section of the file."""
    rng = random.Random(function.name + form.name)
    yield f"# {function.name} {form.name}"
    for operands in (*chosen(function, form), *(drawn(function, form, rng) for _ in range(count))):
        value = exact(function, operands)
        if value is None:
            with np.errstate(all="ignore"):
                want, above = form.nearest(float(function.limit(*operands))), 0.0
        elif beside_a_zero(function.name, operands, value):
            continue
        else:
            want = form.nearest(value)
            above = float((value - want) / form.ulp(want)) if math.isfinite(want) else 0.0
        yield " ".join([*map(form.text, (*operands, want)), f"{round(above, 2) + 0:g}"])


def main() -> None:
    """Write the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=100, help="random points per function and format")
    parser.add_argument("--output", type=Path, default=OUTPUT)
    arguments = parser.parse_args()
    with arguments.output.open("w") as output:
        for form in (F64, F32):
            for function in functions(form):
                count = arguments.points
                if function.name in ("Polygamma", "ErfInv", "Ndtri"):  # mpmath takes milliseconds over these.
                    count = min(count, max(count // 10, 200))
                output.writelines(f"{line}\n" for line in lines(function, form, count))


if __name__ == "__main__":
    main()
