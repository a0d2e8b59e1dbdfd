"""Write mpmath's values and derivatives of the functions of whole arrays, such as factorisations and solvers.

`python scripts/routines.py` rewrites the small checked-in file. `scripts/sweep` asks for a dense one.
Each function maps a vector to a vector, and a complex array is its real parts and then its imaginary ones. A
heading names a function. Under it, each point has six lines: the operand, two directions, the value, the
derivative along the first direction, and that along both. Derivatives are central differences at a precision
that leaves them exact to a float. The operands are exact in `f32` too.
"""

import argparse
import bisect
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import mpmath as mp
from sampling import Real

OUTPUT = Path(__file__).resolve().parent.parent / "tests/suite/routines.txt"
STEP = 2.0**-60
Vector: TypeAlias = Sequence[Real]
Matrix: TypeAlias = Any


class Unsuitable(Exception):
    """The point is so near to a kink or a singularity that it says nothing of the routine."""


def apart(values: Vector, least: float) -> None:
    """Refuse a point at which two of these nearly meet."""
    if any(b - a < least for a, b in itertools.pairwise(sorted(values))):
        raise Unsuitable


def joined(x: Vector) -> list[Real]:
    """The complex numbers with these parts."""
    return [mp.mpc(*parts) for parts in zip(x[: len(x) // 2], x[len(x) // 2 :], strict=True)]


def parts(z: Vector) -> list[Real]:
    """The parts of complex numbers."""
    return [*map(mp.re, z), *map(mp.im, z)]


def matrix(x: Vector, rows: int) -> Matrix:
    """The matrix with these elements in row-major order."""
    width = len(x) // rows
    return mp.matrix([x[i * width : (i + 1) * width] for i in range(rows)])


def flat(a: Matrix) -> list[Real]:
    """The elements in row-major order."""
    return [x for row in a.tolist() for x in row]


def phases(vectors: Matrix) -> Matrix:
    """The diagonal matrix that makes the first of each column's largest elements positive."""
    columns = vectors.T.tolist()
    leading = [next(x for x in column if abs(x) >= 0.99 * max(map(abs, column))) for column in columns]
    return mp.diag([abs(x) / x for x in leading])


def eigh(x: Vector, n: int) -> list[Real]:
    """The values and the vectors, from the lower triangle."""
    a = matrix(x, n)
    for i, j in itertools.combinations_with_replacement(range(n), 2):
        a[i, j] = mp.re(a[i, i]) if i == j else mp.conj(a[j, i])
    values, vectors = mp.eigh(a)
    apart(flat(values), 0.1)
    return [*flat(values), *flat(vectors * phases(vectors))]


def svd(x: Vector, rows: int) -> list[Real]:
    """The thin factors."""
    a = matrix(x, rows)
    u, s, vh = mp.svd(a, full_matrices=False)
    apart([0, *flat(s)], 0.1)
    turn = phases(vh.H if a.rows >= a.cols else u)
    return [*flat(u * turn), *flat(s), *flat(turn.H * vh)]


def qr(x: Vector, rows: int) -> list[Real]:
    """The thin factors, by way of the Cholesky factor of the first columns' products."""
    a = matrix(x, rows)
    first = a[:, : min(a.rows, a.cols)]
    lower = mp.cholesky(first.H * first)
    apart([0, min(abs(lower[i, i]) for i in range(lower.rows))], 0.1)
    q = first * lower.H**-1
    return [*flat(q), *flat(q.H * a)]


def quantile(x: Vector, q: Real) -> Real:
    """With linear interpolation."""
    ordered, place = sorted(x), q * (len(x) - 1)
    low = int(mp.floor(place))
    return ordered[low] + (place - low) * (ordered[low + 1] - ordered[low])


def sort(x: Vector) -> list[Real]:
    """The sorted elements, and where each came from."""
    apart(x, 1e-6)
    return [*sorted(x), *sorted(range(len(x)), key=lambda i: x[i])]


def quantiles(x: Vector) -> list[Real]:
    """The median of all but the first element, and the quantile that the first chooses."""
    q = (x[0] + 1) / 2
    apart(x[1:], 1e-6)
    apart([q * (len(x) - 2), *range(len(x))], 1e-6)
    return [quantile(x[1:], mp.mpf(0.5)), quantile(x[1:], q)]


def fourier(z: Vector, sign: int) -> list[Real]:
    """The discrete transform, unscaled."""
    n = len(z)
    return [sum(x * mp.expjpi(mp.mpf(2 * sign * j * k) / n) for j, x in enumerate(z)) for k in range(n)]


def irfft(z: Vector, n: int) -> list[Real]:
    """The real signal of length `n` whose spectrum starts with `z`."""
    whole = [*z, *(mp.conj(z[n - k]) for k in range(len(z), n))]
    return [mp.re(x) / n for x in fourier(whole, 1)]


def tridiagonal(x: Vector) -> list[Real]:
    """The solution of a system of order 7, from its three diagonals and its right-hand side."""
    a = mp.diag(x[6:13])
    for i in range(6):
        a[i + 1, i], a[i, i + 1] = x[i], x[13 + i]
    apart([0, 100 / mp.cond(a)], 1)
    return flat(mp.lu_solve(a, x[19:]))


def interp(x: Vector) -> list[Real]:
    """The broken line through six knots at some points, and how many knots are before each."""
    knots, values, points = [k + x[k] / 4 for k in range(6)], x[6:12], [2.5 + 3 * p for p in x[12:]]
    apart([*knots, *points], 1e-6)
    counts = [bisect.bisect_left(knots, p) for p in points]
    lines = []
    for point, count in zip(points, counts, strict=True):
        k = min(max(count, 1), 5)
        share = min(max((point - knots[k - 1]) / (knots[k] - knots[k - 1]), 0), 1)
        lines.append(values[k - 1] + share * (values[k] - values[k - 1]))
    return [*lines, *counts]


def root(x: Vector) -> list[Real]:
    """The `y` of three elements for which `y + sin(y reversed * a) / 2` is `b`."""

    def residual(*y: Real) -> list[Real]:
        return [y[i] + mp.sin(y[2 - i] * x[i]) / 2 - x[3 + i] for i in range(3)]

    return flat(mp.findroot(residual, x[3:]))


def logistic(x: Vector) -> list[Real]:
    """Logistic growth from the first of four times, with a factor `1 + cos(t)` in its rate."""
    first, rate, limit = 0.5 + x[0] / 4, x[1], 2 + x[2]
    times = [k + x[3 + k] / 4 for k in range(4)]
    spans = [t + mp.sin(t) - times[0] - mp.sin(times[0]) for t in times]
    return [limit / (1 + (limit / first - 1) * mp.exp(-rate * span)) for span in spans]


def switched(x: Vector) -> list[Real]:
    """At time 3, two states that start at 1. The first decays once the second has grown past a level."""
    level, growth, decay = 2 + x[0] / 2, 1 + x[1] / 4, 1 + x[2] / 4
    moment = mp.log(level) / growth
    return [mp.exp(-decay * (3 - moment)), level * mp.exp(growth * (3 - moment))]


FUNCTIONS: list[tuple[str, int, Callable[[Vector], Vector]]] = [
    ("eigh", 25, lambda x: eigh(x, 5)),
    ("complex_eigh", 18, lambda x: parts(eigh(joined(x), 3))),
    ("svd", 24, lambda x: svd(x, 6)),
    ("wide_svd", 12, lambda x: svd(x, 3)),
    ("complex_svd", 24, lambda x: parts(svd(joined(x), 4))),
    ("square_complex_svd", 18, lambda x: parts(svd(joined(x), 3))),
    ("wide_complex_svd", 12, lambda x: parts(svd(joined(x), 2))),
    ("qr", 24, lambda x: qr(x, 6)),
    ("wide_qr", 12, lambda x: qr(x, 3)),
    ("complex_qr", 24, lambda x: parts(qr(joined(x), 4))),
    ("wide_complex_qr", 12, lambda x: parts(qr(joined(x), 2))),
    ("complex_det", 50, lambda x: parts([mp.det(matrix(joined(x), 5))])),
    ("complex_sign", 8, lambda x: parts([z / abs(z) for z in joined(x)])),
    ("expm", 16, lambda x: flat(mp.expm(4 * matrix(x, 4)))),
    ("solve_tridiagonal", 26, tridiagonal),
    ("sort", 9, sort),
    ("quantile", 9, quantiles),
    ("interp", 18, interp),
    ("cumprod", 12, lambda x: list(itertools.accumulate(x, lambda a, b: a * b))),
    ("fft", 24, lambda x: parts(fourier(joined(x), -1))),
    ("ifft", 22, lambda x: parts([z / 11 for z in fourier(joined(x), 1)])),
    ("rfft", 15, lambda x: parts(fourier(x, -1)[:8])),
    ("irfft", 16, lambda x: irfft(joined(x), 14)),
    ("root", 6, root),
    ("fixed_point", 2, lambda x: [mp.findroot(lambda y: mp.cos(y * x[0]) / 2 + x[1] - y, x[1])]),
    ("odeint", 7, logistic),
    ("odeint_with_a_jump", 3, switched),
]


def point(function: Callable[[Vector], Vector], size: int, rng: random.Random) -> list[Vector]:
    """The six lines of one point."""
    x, v, w = ([mp.mpf(rng.randint(-1023, 1023)) / 1024 for _ in range(size)] for _ in range(3))

    def moved(a: int, b: int) -> Matrix:
        return mp.matrix(function([p + STEP * (a * q + b * r) for p, q, r in zip(x, v, w, strict=True)]))

    first = (moved(1, 0) - moved(-1, 0)) / (2 * STEP)
    second = (moved(1, 1) - moved(1, -1) - moved(-1, 1) + moved(-1, -1)) / (2 * STEP) ** 2
    return [x, v, w, *(flat(y) for y in (moved(0, 0), first, second))]


def lines(name: str, size: int, function: Callable[[Vector], Vector], count: int) -> Iterator[str]:
    """One section of the file."""
    rng = random.Random(name)
    yield f"# {name} f64"
    while count:
        try:
            vectors = point(function, size, rng)
        except Unsuitable:
            continue
        yield from (" ".join(repr(float(mp.chop(x, 1e-30))) for x in vector) for vector in vectors)
        count -= 1


def main() -> None:
    """Write the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=3, help="points per function")
    parser.add_argument("--output", type=Path, default=OUTPUT)
    arguments = parser.parse_args()
    with arguments.output.open("w") as output, mp.workprec(320):
        for name, size, function in FUNCTIONS:
            output.writelines(f"{line}\n" for line in lines(name, size, function, arguments.points))


if __name__ == "__main__":
    main()
