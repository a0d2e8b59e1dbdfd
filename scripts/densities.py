"""Write mpmath's values and slopes of the log densities, masses and tails, from their textbook formulas.

`python scripts/densities.py` rewrites the small checked-in file. `scripts/sweep` asks for a dense one.
A heading names a function and a format. Each line under it has the operands, and then a pair for the value
and for the slope by each operand that is not a count: the exact number, and the size that its error is
measured against. That is its own size, plus how far it moves when each operand moves by its own size. A
pair is `nan` where it overflows, or is a slope of a value that is about to underflow. Derivatives are
differences at a precision that leaves them exact to a float.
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
from special import lbeta, lower_beta, lower_gamma, spread, upper_gamma

OUTPUT = Path(__file__).resolve().parent.parent / "tests/suite/stats/densities.txt"
BITS = 480
STEP = 2.0**-150
Point: TypeAlias = Sequence[float]


class Chance(random.Random):
    """Seeded operands for a format."""

    def __init__(self, seed: str, form: Format) -> None:
        """Start the sequence of this seed."""
        super().__init__(seed)
        self.huge = 2.0 ** (form.greatest * 0.7)

    def sign(self) -> int:
        """1 or -1."""
        return self.choice([-1, 1])

    def scale(self) -> float:
        """A scale or a rate."""
        return self.choice([spread(self, 0.1, 10), spread(self, 1e-8, 1e8)])

    def shape(self) -> float:
        """The shape of a gamma, Weibull, beta or Dirichlet distribution."""
        return self.choice(
            [spread(self, 1e-8, 1), self.uniform(0, 3), self.randint(1, 9), spread(self, 1, 1e3)]
        )

    def freedom(self) -> float:
        """A parameter whose limit at infinity is another distribution."""
        return self.choice([spread(self, 1e-3, 1), spread(self, 1, 50), spread(self, 50, 1e30)])

    def score(self, far: float) -> float:
        """A standardised distance: tiny, in the bulk, where tails underflow, or out to `far`."""
        sizes = [spread(self, 1e-9, 1), self.uniform(0, 4), self.uniform(0, 60), spread(self, 1, far)]
        return self.sign() * self.choice(sizes)

    def logit(self) -> float:
        """Log odds, out to where their exponential overflows."""
        return self.score(2000)

    def probability(self) -> float:
        """A probability that may be beside either end."""
        return self.choice([self.random(), spread(self, 1e-30, 1), 1 - spread(self, 1e-7, 1)])

    def count(self, mean: float, deviation: float) -> float:
        """A count that is small, near the mean or far from it."""
        near = mean + self.uniform(-5, 5) * deviation
        return max(0, round(self.choice([self.randint(0, 3), near, near, mean * spread(self, 0.01, 100)])))


def located(chance: Chance, far: float) -> Point:
    """An outcome, a location and a scale."""
    scale = chance.scale()
    location = scale * chance.score(100)
    return [location + scale * chance.score(far), location, scale]


def student_point(chance: Chance) -> Point:
    """With many degrees of freedom, the reference is slow beyond 60 scales."""
    nu = chance.freedom()
    y, mean, scale = located(chance, chance.huge if nu < 50 else 60)
    return [y, nu, mean, scale]


def lognormal_point(chance: Chance) -> Point:
    """An outcome, and the mean and scale of its logarithm."""
    y, scale = chance.scale(), spread(chance, 1e-3, 1e2)
    return [y, math.log(y) - scale * chance.score(1e4), scale]


def gamma_point(chance: Chance) -> Point:
    """An outcome in the bulk or far out on either side, a shape and a rate."""
    a, rate = chance.shape(), chance.scale()
    near = (a + 0.5) * math.exp(chance.uniform(-3, 3) / math.sqrt(a + 1))
    return [chance.choice([near, near, spread(chance, 1e-25, 1), spread(chance, 1, 1e15)]) / rate, a, rate]


def weibull_point(chance: Chance) -> Point:
    """An outcome, a shape and a scale."""
    shape, scale = spread(chance, 0.1, 50), chance.scale()
    return [
        scale * math.exp(chance.choice([chance.uniform(-3, 3) / shape, chance.uniform(-40, 5)])),
        shape,
        scale,
    ]


def beta_point(chance: Chance) -> Point:
    """An outcome in the bulk or beside an end, and two shapes."""
    a, b = chance.shape(), chance.shape()
    logit = math.log((a + 1) / (b + 1)) + chance.uniform(-3, 3) * math.sqrt(1 / (a + 1) + 1 / (b + 1))
    return [chance.choice([1 / (1 + math.exp(-logit)), chance.probability()]), a, b]


def uniform_point(chance: Chance) -> Point:
    """An outcome between two bounds."""
    width = chance.scale()
    low = width * chance.score(100)
    return [low + width * chance.probability(), low, low + width]


def binomial_point(chance: Chance, parameter: float, p: float) -> Point:
    """A count, the trials, and the parameter that gives the probability `p`."""
    n = chance.choice([chance.randint(1, 30), round(spread(chance, 10, 1e15))])
    return [min(n, chance.count(n * p, math.sqrt(n * p * (1 - p)))), n, parameter]


def mean_point(chance: Chance, link: Callable[[float], float], phi: float = math.inf) -> Point:
    """A count, its mean through the link, and the dispersion if it is finite."""
    mean = chance.choice([spread(chance, 1e-30, 1), spread(chance, 0.1, 100), spread(chance, 100, 1e15)])
    point = [chance.count(mean, math.sqrt(mean + mean**2 / phi)), link(mean), phi]
    return point if math.isfinite(phi) else point[:2]


def ordered_point(chance: Chance) -> Point:
    """A category, a location and three cutpoints."""
    steps = [chance.uniform(-3, 3), spread(chance, 1e-5, 30), spread(chance, 1e-3, 30)]
    return [chance.randint(0, 3), chance.logit(), *itertools.accumulate(steps)]


def sigmoid(x: Real) -> Real:
    """The logistic function."""
    return 1 / (1 + mp.exp(-x))


def normal(y: Real, mean: Real, scale: Real) -> Real:
    """The normal density."""
    return mp.npdf(y, mean, scale)


def normal_tails(y: Real, mean: Real, scale: Real) -> tuple[Real, Real]:
    """The masses below and above."""
    return mp.ncdf((y - mean) / scale), mp.ncdf((mean - y) / scale)


def student(y: Real, nu: Real, mean: Real, scale: Real) -> Real:
    """Student's density."""
    height = mp.gamma((nu + 1) / 2) / (mp.gamma(nu / 2) * mp.sqrt(nu * mp.pi) * scale)
    return height * (1 + ((y - mean) / scale) ** 2 / nu) ** (-(nu + 1) / 2)


def student_tails(y: Real, nu: Real, mean: Real, scale: Real) -> tuple[Real, Real]:
    """The masses below and above."""
    tail = lower_beta(nu / 2, mp.mpf(0.5), nu / (nu + ((y - mean) / scale) ** 2)) / 2
    return (tail, 1 - tail) if y < mean else (1 - tail, tail)


def gamma_tails(y: Real, a: Real, rate: Real) -> tuple[Real, Real]:
    """The masses below and above."""
    x = rate * y
    if x <= a + 1:
        return (below := lower_gamma(a, x)), 1 - below
    above = mp.gammainc(a, x, regularized=True) if x > 4 * a + 1000 else upper_gamma(a, x)
    return 1 - above, above


def beta_tails(y: Real, a: Real, b: Real) -> tuple[Real, Real]:
    """The masses below and above. Far out, the smaller is the one whose series is short."""
    if y < a / (a + b):
        return (below := lower_beta(a, b, y)), 1 - below
    return 1 - (above := lower_beta(b, a, 1 - y)), above


def hazard_tails(hazard: Real) -> tuple[Real, Real]:
    """The masses below and above, given minus the logarithm of the second."""
    return -mp.expm1(-hazard), mp.exp(-hazard)


def binomial(y: Real, n: Real, p: Real, q: Real) -> Real:
    """The log mass, given the logarithms of both probabilities."""
    return mp.loggamma(n + 1) - mp.loggamma(y + 1) - mp.loggamma(n - y + 1) + y * p + (n - y) * q


def log_sigmoid(x: Real) -> Real:
    """The logarithm of the logistic function."""
    return -mp.log1p(mp.exp(-x))


def poisson(y: Real, rate: Real) -> Real:
    """The log mass."""
    return y * mp.log(rate) - rate - mp.loggamma(y + 1)


def negative_binomial(y: Real, mean: Real, phi: Real) -> Real:
    """The log mass."""
    ways = mp.loggamma(y + phi) - mp.loggamma(phi) - mp.loggamma(y + 1)
    return ways - y * mp.log1p(phi / mean) - phi * mp.log1p(mean / phi)


def categorical(y: Real, *logits: Real) -> Real:
    """The log mass."""
    return -mp.log1p(sum(mp.exp(x - logits[int(y)]) for k, x in enumerate(logits) if k != y))


def ordered(y: Real, location: Real, *cutpoints: Real) -> Real:
    """The log mass, with the digits that the difference will lose."""
    edges = [-mp.inf, *cutpoints, mp.inf]
    with mp.extraprec(int(1.5 * abs(location))):
        return mp.log(sigmoid(location - edges[int(y)]) - sigmoid(location - edges[int(y) + 1]))


def dirichlet(first: Real, second: Real, *alpha: Real) -> Real:
    """The log density of three shares, each a fraction of what the earlier ones leave."""
    shares = [first, (1 - first) * second, (1 - first) * (1 - second)]
    powers = sum((a - 1) * mp.log(y) - mp.loggamma(a) for a, y in zip(alpha, shares, strict=True))
    return powers + mp.loggamma(sum(alpha))


def bivariate_normal(*operands: Real) -> Real:
    """The log density, given the outcome, the mean and the factor's triangle."""
    lower = mp.matrix([[operands[4], 0], operands[5:]])
    covariance, gap = lower * lower.T, mp.matrix(operands[:2]) - mp.matrix(operands[2:4])
    return -(gap.T * covariance**-1 * gap)[0] / 2 - mp.log(mp.det(2 * mp.pi * covariance)) / 2


def lkj(a: Real, b: Real, c: Real, eta: Real) -> Real:
    """The log density of the factor of order 3 with these partial correlations.

    The constant is that of Lewandowski, Kurowicka and Joe (2009). The Jacobian from the matrix to its factor
    is the second element of the diagonal.
    """
    second, third = mp.sqrt(1 - a**2), mp.sqrt((1 - b**2) * (1 - c**2))
    constant = sum(
        m * ((2 * eta - 2 + m) * mp.log(2) + lbeta(eta + (m - 1) / 2, eta + (m - 1) / 2)) for m in (1, 2)
    )
    return (eta - 1) * mp.log((second * third) ** 2) + mp.log(second) - constant


@dataclass(frozen=True)
class Function:
    """A logarithm, and where to look for its errors."""

    name: str
    exact: Callable[..., Real]
    draw: Callable[[Chance], Point]
    counts: int = 0
    """How many of the first operands are counts."""

    def sizes(self, point: Point) -> Point:
        """The size of each operand. A logarithm's is at least 1, for the rounding of what it stands for."""
        has_log = "_logit_" in self.name or "_log_" in self.name
        return [max(abs(x), has_log and k == self.counts) for k, x in enumerate(point)]

    def is_freedom(self, place: int) -> bool:
        """Whether an operand is `nu` or `phi`."""
        return (self.name.split("_")[0], place) in {("student", 1), ("neg", 2)}


def family(
    name: str,
    density: Callable[..., Real],
    tails: Callable[..., tuple[Real, Real]],
    draw: Callable[[Chance], Point],
) -> list[Function]:
    """The log density and both log tails, of which the larger is found from the smaller."""

    def log_tail(side: int, *operands: Real) -> Real:
        masses = tails(*operands)
        return mp.log(masses[side]) if masses[side] < 0.5 else mp.log1p(-masses[1 - side])

    return [
        Function(f"{name}_lpdf", lambda *operands: mp.log(density(*operands)), draw),
        Function(f"{name}_lcdf", functools.partial(log_tail, 0), draw),
        Function(f"{name}_lccdf", functools.partial(log_tail, 1), draw),
    ]


FUNCTIONS = [
    *family("normal", normal, normal_tails, lambda chance: located(chance, 1e12)),
    *family(
        "lognormal",
        lambda y, *rest: normal(mp.log(y), *rest) / y,
        lambda y, *rest: normal_tails(mp.log(y), *rest),
        lognormal_point,
    ),
    *family("student_t", student, student_tails, student_point),
    *family(
        "cauchy",
        lambda y, at, scale: scale / (mp.pi * (scale**2 + (y - at) ** 2)),
        lambda y, at, scale: (mp.atan2(scale, at - y) / mp.pi, mp.atan2(scale, y - at) / mp.pi),
        lambda chance: located(chance, chance.huge),
    ),
    *family(
        "logistic",
        lambda y, at, scale: mp.sech((y - at) / scale / 2) ** 2 / (4 * scale),
        lambda y, at, scale: (sigmoid((y - at) / scale), sigmoid((at - y) / scale)),
        lambda chance: located(chance, 1e12),
    ),
    *family(
        "exponential",
        lambda y, rate: rate * mp.exp(-rate * y),
        lambda y, rate: hazard_tails(rate * y),
        lambda chance: gamma_point(chance)[::2],
    ),
    *family(
        "gamma",
        lambda y, a, rate: rate**a * y ** (a - 1) * mp.exp(-rate * y) / mp.gamma(a),
        gamma_tails,
        gamma_point,
    ),
    *family(
        "weibull",
        lambda y, k, scale: k / scale * (y / scale) ** (k - 1) * mp.exp(-((y / scale) ** k)),
        lambda y, k, scale: hazard_tails((y / scale) ** k),
        weibull_point,
    ),
    *family(
        "beta", lambda y, a, b: y ** (a - 1) * (1 - y) ** (b - 1) / mp.beta(a, b), beta_tails, beta_point
    ),
    *family(
        "uniform",
        lambda y, low, high: 1 / (high - low) if low < y < high else mp.nan,
        lambda y, low, high: ((y - low) / (high - low), (high - y) / (high - low)),
        uniform_point,
    ),
    Function(
        "bernoulli_lpmf",
        lambda y, p: mp.log(p if y else 1 - p),
        lambda chance: [chance.randint(0, 1), chance.probability()],
        counts=1,
    ),
    Function(
        "bernoulli_logit_lpmf",
        lambda y, x: log_sigmoid(x if y else -x),
        lambda chance: [chance.randint(0, 1), chance.logit()],
        counts=1,
    ),
    Function(
        "binomial_lpmf",
        lambda y, n, p: binomial(y, n, mp.log(p), mp.log1p(-p)),
        lambda chance: binomial_point(chance, p := chance.probability(), p),
        counts=2,
    ),
    Function(
        "binomial_logit_lpmf",
        lambda y, n, x: binomial(y, n, log_sigmoid(x), log_sigmoid(-x)),
        lambda chance: binomial_point(chance, x := chance.logit(), float(sigmoid(x))),
        counts=2,
    ),
    Function("poisson_lpmf", poisson, lambda chance: mean_point(chance, float), counts=1),
    Function(
        "poisson_log_lpmf",
        lambda y, x: poisson(y, mp.exp(x)),
        lambda chance: mean_point(chance, math.log),
        counts=1,
    ),
    Function(
        "neg_binomial_2_lpmf",
        negative_binomial,
        lambda chance: mean_point(chance, float, chance.freedom()),
        counts=1,
    ),
    Function(
        "neg_binomial_2_log_lpmf",
        lambda y, x, phi: negative_binomial(y, mp.exp(x), phi),
        lambda chance: mean_point(chance, math.log, chance.freedom()),
        counts=1,
    ),
    Function(
        "categorical_logit_lpmf",
        categorical,
        lambda chance: [chance.randint(0, 2), *(chance.score(100) for _ in range(3))],
        counts=1,
    ),
    Function("ordered_logistic_lpmf", ordered, ordered_point, counts=1),
    Function(
        "dirichlet_lpdf",
        dirichlet,
        lambda chance: [chance.probability(), chance.random(), *(chance.shape() for _ in range(3))],
    ),
    Function(
        "multi_normal_cholesky_lpdf",
        bivariate_normal,
        lambda chance: [
            *(chance.score(1e3) for _ in range(4)),
            chance.scale(),
            chance.score(10),
            chance.scale(),
        ],
    ),
    Function(
        "lkj_corr_cholesky_lpdf",
        lkj,
        lambda chance: [*(chance.uniform(-1, 1) for _ in range(3)), chance.shape()],
    ),
]


def entries(function: Function, point: Point) -> Iterator[tuple[Real, Real]]:
    """The value and each slope, with the size that its error is measured against."""
    sizes, reals = function.sizes(point), range(function.counts, len(point))

    @functools.cache
    def moved(*places: int) -> Real:
        return function.exact(*(x + mp.mpf(STEP) * places.count(k) * sizes[k] for k, x in enumerate(point)))

    value = moved()
    changes = {i: (moved(i) - value) / STEP for i in reals}
    # A density has a unit, so its logarithm is uncertain by a rounding of 1.
    unit = 1 if function.name.endswith("_lpdf") else 0
    whole = unit + abs(value) + sum(map(abs, changes.values()))
    yield value, whole
    for i, change in changes.items():
        bends = sum(abs(moved(*sorted((i, j))) - moved(i) - moved(j) + value) for j in reals) / STEP**2
        # Near the limiting distribution, a slope by `log(nu)` is a difference, and as uncertain as the value.
        least = whole if function.is_freedom(i) else unit
        size = mp.inf if 1e-330 < abs(value) < 1e-280 else (least + abs(change) + bends) / sizes[i]
        yield change / sizes[i], size


def lines(function: Function, form: Format, count: int) -> Iterator[str]:
    """One section of the file."""
    chance = Chance(function.name + form.name, form)
    yield f"# {function.name} {form.name}"
    while count:
        point = [form.nearest(x) for x in function.draw(chance)]
        if not is_inside(function, point):
            continue
        with mp.workprec(BITS + sum(abs(math.frexp(x)[1]) for x in point)):
            pairs = [(form.nearest(exact), form.nearest(size)) for exact, size in entries(function, point)]
        fields = (
            f"{form.text(x)} {size:.1e}" if size < form.extremes()[2] / 2 else "nan nan" for x, size in pairs
        )
        yield " ".join((*map(form.text, point), *fields))
        count -= 1


def is_inside(function: Function, point: Point) -> bool:
    """Whether rounding has left the operands finite, and off the edges, where differences fail."""
    reals = point[function.counts :]
    if function.name.startswith(("beta", "dirichlet")) and point[0] == 1:
        return False
    is_tied = len(set(reals)) < len(reals) and not function.name.startswith(("beta", "dirichlet"))
    return not is_tied and all(0 < abs(x) < math.inf for x in reals)


def main() -> None:
    """Write the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=18, help="points of each function, in f64")
    parser.add_argument("--output", type=Path, default=OUTPUT)
    arguments = parser.parse_args()
    with arguments.output.open("w") as output:
        for form, function in itertools.product((F64, F32), FUNCTIONS):
            count = arguments.points // (1 if form == F64 else 3)
            output.writelines(f"{line}\n" for line in lines(function, form, count))


if __name__ == "__main__":
    main()
