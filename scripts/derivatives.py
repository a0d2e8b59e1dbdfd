"""Write mpmath's first and second derivatives of the elementwise functions, for the tests of their rules.

`python scripts/derivatives.py` rewrites the small checked-in file. `scripts/sweep` asks for a dense one.
A heading names a function and a format. Each line under it has the operands, the gradient and the upper
triangle of the Hessian. An entry is `nan` where nothing is promised: it overflows, is beside one of its
zeros, or is excused by `Rule.through`.
"""

import argparse
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
from reference import (
    Function,
    beside_a_zero,
    drawn,
    erfc,
    exact,
    functions,
    log_ndtr,
    log_ndtr_slope,
    mills_excess,
    ndtr,
    ndtri,
    polygamma,
    sigmoid,
)
from sampling import F32, F64, Format, Real

OUTPUT = Path(__file__).resolve().parent.parent / "tests/suite/slopes.txt"


@dataclass(frozen=True)
class Rule:
    """A function with its derivatives in closed form."""

    name: str
    value: Callable[..., Real]
    derivatives: Callable[..., Sequence[Real]]
    like: str
    """The function of `reference.py` whose operands suit it."""
    through: Callable[..., Sequence[Sequence[Real]]] = lambda *_: ((), ())
    """For each order, the quantities that must not overflow for the derivatives to be promised."""


def difference(a: Real, b: Real) -> Real:
    """`a - b`, or NaN where most of it cancels."""
    return a - b if abs(a - b) > abs(a) / 2 else mp.nan


def gamma(order: int, x: Real) -> Real:
    """Polygamma, or NaN beside a zero."""
    value = polygamma(order, x) if order else mp.digamma(x)
    return mp.nan if beside_a_zero("Polygamma" if order else "Digamma", (order, float(x)), value) else value


def bell(x: Real) -> Real:
    """The slope of erf."""
    return 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)


def hump(x: Real) -> Real:
    """The slope of the sigmoid."""
    return sigmoid(x) * sigmoid(-x)


def of_erfinv(x: Real) -> list[Real]:
    """The derivatives of erfinv."""
    y = mp.erfinv(x)
    return [1 / bell(y), 2 * y / bell(y) ** 2]


def of_ndtri(p: Real) -> list[Real]:
    """The derivatives of ndtri."""
    y = ndtri(p)
    return [1 / mp.npdf(y), y / mp.npdf(y) ** 2]


def of_pow(x: Real, y: Real) -> list[Real]:
    """The derivatives of `x^y`. For a negative base only those in the base exist."""
    power, log = x**y, mp.log(x) if x > 0 else mp.nan
    return [
        y * power / x,
        power * log,
        y * (y - 1) * power / x**2,
        power / x * difference(1, -y * log),
        power * log**2,
    ]


def through_pow(x: Real, y: Real) -> list[list[Real]]:
    """The powers of which the derivatives are multiples, and their reciprocals."""
    first = [x**y, x ** (y - 1)]
    second = [*first, x ** (y - 2), y * first[1] or 1, mp.log(abs(x)) * first[1] or 1, x]
    return [[v**sign for v in values for sign in (1, -1)] for values in (first, second)]


def of_atan2(y: Real, x: Real) -> list[Real]:
    """The derivatives of atan2."""
    s = x * x + y * y
    return [x / s, -y / s, -2 * x * y / s**2, difference(y * y, x * x) / s**2, 2 * x * y / s**2]


def of_hypot(a: Real, b: Real) -> list[Real]:
    """The derivatives of hypot."""
    h = mp.hypot(a, b)
    return [a / h, b / h, b * b / h**3, -a * b / h**3, a * a / h**3]


def of_logaddexp(a: Real, b: Real) -> list[Real]:
    """The derivatives of logaddexp."""
    return [sigmoid(a - b), sigmoid(b - a), hump(a - b), -hump(a - b), hump(a - b)]


RULES = [
    Rule("sqrt", mp.sqrt, lambda x: [x**-0.5 / 2, -(x**-1.5) / 4], "Log"),
    Rule("recip", lambda x: 1 / x, lambda x: [-(x**-2), 2 * x**-3], "Atan"),
    Rule("square", lambda x: x * x, lambda x: [2 * x, mp.mpf(2)], "Atan"),
    Rule("cube", lambda x: x**3, lambda x: [3 * x * x, 6 * x], "Atan"),
    Rule("inverse_square", lambda x: x**-2, lambda x: [-2 * x**-3, 6 * x**-4], "Atan"),
    Rule("exp", mp.exp, lambda x: [mp.exp(x)] * 2, "Exp"),
    Rule("expm1", mp.expm1, lambda x: [mp.exp(x)] * 2, "Exp"),
    Rule("log", mp.log, lambda x: [1 / x, -(x**-2)], "Log"),
    Rule("log1p", mp.log1p, lambda x: [1 / (1 + x), -((1 + x) ** -2)], "Log1p"),
    Rule("sin", mp.sin, lambda x: [mp.cos(x), -mp.sin(x)], "Sin"),
    Rule("cos", mp.cos, lambda x: [-mp.sin(x), -mp.cos(x)], "Sin"),
    Rule("tan", mp.tan, lambda x: [mp.sec(x) ** 2, 2 * mp.tan(x) * mp.sec(x) ** 2], "Sin"),
    Rule("asin", mp.asin, lambda x: [(1 - x * x) ** -0.5, x * (1 - x * x) ** -1.5], "Asin"),
    Rule("acos", mp.acos, lambda x: [-((1 - x * x) ** -0.5), -x * (1 - x * x) ** -1.5], "Asin"),
    Rule("atan", mp.atan, lambda x: [1 / (1 + x * x), -2 * x / (1 + x * x) ** 2], "Atan"),
    Rule("sinh", mp.sinh, lambda x: [mp.cosh(x), mp.sinh(x)], "Sinh"),
    Rule("cosh", mp.cosh, lambda x: [mp.sinh(x), mp.cosh(x)], "Sinh"),
    Rule("tanh", mp.tanh, lambda x: [mp.sech(x) ** 2, -2 * mp.tanh(x) * mp.sech(x) ** 2], "Tanh"),
    Rule("asinh", mp.asinh, lambda x: [(1 + x * x) ** -0.5, -x * (1 + x * x) ** -1.5], "Asinh"),
    Rule("acosh", mp.acosh, lambda x: [(x * x - 1) ** -0.5, -x * (x * x - 1) ** -1.5], "Acosh"),
    Rule("atanh", mp.atanh, lambda x: [1 / (1 - x * x), 2 * x / (1 - x * x) ** 2], "Atanh"),
    Rule("sigmoid", sigmoid, lambda x: [hump(x), -mp.tanh(x / 2) * hump(x)], "Exp"),
    Rule("softplus", lambda x: mp.log1p(mp.exp(x)), lambda x: [sigmoid(x), hump(x)], "Exp"),
    Rule("erf", mp.erf, lambda x: [bell(x), -2 * x * bell(x)], "Erfc"),
    Rule("erfc", erfc, lambda x: [-bell(x), 2 * x * bell(x)], "Erfc"),
    Rule("erfinv", mp.erfinv, of_erfinv, "ErfInv"),
    Rule("ndtr", ndtr, lambda x: [mp.npdf(x), -x * mp.npdf(x)], "Ndtr"),
    Rule("log_ndtr", log_ndtr, lambda x: [log_ndtr_slope(x), -log_ndtr_slope(x) * mills_excess(x)], "Ndtr"),
    Rule("ndtri", ndtri, of_ndtri, "Ndtri"),
    Rule("lgamma", lambda x: mp.loggamma(x).real, lambda x: [gamma(0, x), gamma(1, x)], "Lgamma"),
    Rule("digamma", mp.digamma, lambda x: [gamma(1, x), gamma(2, x)], "Lgamma"),
    Rule("trigamma", lambda x: polygamma(1, x), lambda x: [gamma(2, x), gamma(3, x)], "Lgamma"),
    Rule(
        "divide", lambda a, b: a / b, lambda a, b: [1 / b, -a / b**2, 0 * a, -(b**-2), 2 * a / b**3], "Atan2"
    ),
    Rule("pow", mp.power, of_pow, "Pow", through_pow),
    Rule(
        "atan2",
        mp.atan2,
        of_atan2,
        "Atan2",
        lambda y, x: ([1 / x, 1 / y], [1 / x, 1 / y, 1 / (x * x + y * y)]),
    ),
    Rule("hypot", mp.hypot, of_hypot, "Hypot", lambda a, b: ([], [1 / mp.hypot(a, b)])),
    Rule("logaddexp", lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), of_logaddexp, "Atan2"),
]


def check(rule: Rule) -> None:
    """Compare the closed forms with numerical differentiation at one point."""
    binary = rule.like in ("Atan2", "Pow", "Hypot")
    point = [mp.mpf(x) for x in ((1.75, 0.625) if binary else (1.75,) if rule.name == "acosh" else (0.625,))]
    orders = [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)] if binary else [(1,), (2,)]
    for order, claimed in zip(orders, rule.derivatives(*point), strict=True):
        if not mp.almosteq(mp.diff(rule.value, point, order), claimed, 1e-20):
            raise ArithmeticError(f"derivative {order} of {rule.name} is wrong")


def lines(rule: Rule, like: Function, form: Format, count: int) -> Iterator[str]:
    """One section of the file: `count` points at which the function itself is finite."""
    rng = random.Random(rule.name + form.name)
    function = Function(like.name, rule.value, like.limit)
    yield f"# {rule.name} {form.name}"
    while count:
        operands = drawn(like, form, rng)
        if rule.name == "logaddexp" and rng.random() < 0.5:
            operands = (
                operands[0],
                form.nearest(operands[0] + rng.uniform(-1, 1) * rng.choice([0, 40, form.least])),
            )
        value = exact(function, operands)
        if (
            value is None
            or not math.isfinite(form.nearest(value))
            or (abs(operands[0]) == 1 and rule.like != "Pow")
        ):
            continue
        point = [mp.mpf(x) for x in operands]
        promised = [all(math.isfinite(form.nearest(4 * v)) for v in order) for order in rule.through(*point)]
        derivatives = enumerate(rule.derivatives(*point))
        entries = [form.nearest(d) if promised[i >= len(point)] else math.nan for i, d in derivatives]
        yield " ".join(map(form.text, (*operands, *(d if math.isfinite(d) else math.nan for d in entries))))
        count -= 1


def main() -> None:
    """Write the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--points", type=int, default=40, help="points per function of one operand and format"
    )
    parser.add_argument("--output", type=Path, default=OUTPUT)
    arguments = parser.parse_args()
    with arguments.output.open("w") as output:
        for form in (F64, F32):
            by_name = {function.name: function for function in functions(form)}
            for rule in RULES:
                check(rule)
                count = arguments.points * (3 if rule.like in ("Atan2", "Pow", "Hypot") else 1)
                output.writelines(f"{line}\n" for line in lines(rule, by_name[rule.like], form, count))


if __name__ == "__main__":
    main()
