"""Check that the hats of `stats/src/random/counts.rs` lie above the Poisson and binomial masses.

It prints the largest ratio of a mass to its hat on a grid of parameters, and fails if that is above 1.
"""

import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]


def worst(a: float, b: float, centre: float, area: float, mass: Callable[[Floats], Floats]) -> float:
    """The largest ratio over the counts. The hat is lowest at the end of each cell that is further out."""
    counts = np.arange(max(np.floor(centre - 8 * b), 0), centre + 8 * b)
    far = np.maximum(abs(counts - centre), abs(counts + 1 - centre))
    # With `edge = 1/2 - |u|`, the distance is `(1/2 - edge) (b + 2 a / edge)`.
    linear = far + 2 * a - b / 2
    edge = (np.sqrt(linear**2 + 4 * a * b) - linear) / (2 * b)
    return float(np.max(mass(counts) * (b + a / edge**2) / area))


def poisson(rate: float) -> float:
    """The largest ratio for one rate."""
    b = 0.931 + 2.53 * rate**0.5
    area = 1.01 * (1.1239 + 1.1328 / (b - 3.4))
    return worst(0.02483 * b - 0.059, b, rate + 0.43, area, lambda k: stats.poisson.pmf(k, rate))


def binomial(n: int, mean: float) -> float:
    """The largest ratio for one distribution, whose masses are taken over that of its mode."""
    p = mean / n
    deviation = (mean * (1 - p)) ** 0.5
    b = 1.15 + 2.53 * deviation
    area = (2.83 + 5.1 / b) * deviation * stats.binom.pmf(np.floor(mean + p), n, p)
    return worst(0.0248 * b + 0.01 * p - 0.0873, b, mean + 0.5, area, lambda k: stats.binom.pmf(k, n, p))


def main() -> None:
    """Print both ratios."""
    rates = [*np.arange(10, 100, 0.01), *np.geomspace(100, 1e8, 300)]
    trials = [*range(20, 100), *(10**k for k in range(2, 13))]
    ratios = {
        "poisson": max(map(poisson, rates)),
        "binomial": max(binomial(n, mean) for n in trials for mean in np.geomspace(10, min(n / 2, 1e6), 200)),
    }
    print(ratios)
    sys.exit(max(ratios.values()) > 1)


if __name__ == "__main__":
    main()
