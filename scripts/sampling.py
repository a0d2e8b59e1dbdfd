"""Seeded operands that cover a float format, and the rounding of exact values to it."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import mpmath as mp
import numpy as np

Real: TypeAlias = Any  # mpmath has no type annotations.


@dataclass(frozen=True)
class Format:
    """A binary float format."""

    name: str
    digits: int
    least: int
    """The exponent of the least subnormal."""
    greatest: int
    """The exponent of the first power of two that overflows."""

    def ulp(self, x: Real) -> Real:
        """The spacing of the floats around `x`."""
        return mp.ldexp(1, max(mp.frexp(x)[1] - self.digits, self.least) if x else self.least)

    def nearest(self, x: Real) -> float:
        """Round once, to a subnormal or an infinity if need be."""
        if x == 0 or not mp.isfinite(x):
            return float(x)
        rounded = mp.nint(x / self.ulp(x)) * self.ulp(x)
        size = math.inf if abs(rounded) >= mp.ldexp(1, self.greatest) else float(abs(rounded))
        return size if x > 0 else -size

    def text(self, x: float) -> str:
        """The shortest decimal that names `x` in this format."""
        return str(np.float32(x)) if self.digits == 24 else repr(x)

    def extremes(self) -> list[float]:
        """The least subnormal, the least normal and the greatest finite number."""
        top = math.ldexp(2 - 2.0 ** (1 - self.digits), self.greatest - 1)
        return [2.0**self.least, 2.0 ** (self.least + self.digits - 1), top]

    def anywhere(self, rng: random.Random) -> float:
        """A positive number from any binade."""
        return self.nearest(math.ldexp(rng.uniform(1, 1.999), rng.randrange(self.least, self.greatest)))

    def beside(self, rng: random.Random, point: float) -> float:
        """A number on either side of `point`, from within one ULP to within a half of it."""
        return self.nearest(point * (1 + rng.uniform(-1, 1) * 2.0 ** -rng.randint(1, self.digits)))

    def operand(self, rng: random.Random, span: float, marks: Sequence[float]) -> float:
        """A positive number: from any binade, of moderate size, within the span, or beside a mark."""
        kind = rng.randrange(5)
        if kind == 0:
            return self.anywhere(rng)
        if kind == 1:
            return self.nearest(span * 2 ** rng.uniform(-24, 0))
        if kind == 2 and marks:
            return self.beside(rng, rng.choice(marks))
        return self.nearest(rng.uniform(0, span if kind == 3 else min(span, 3)))


F64 = Format("f64", 53, -1074, 1024)
F32 = Format("f32", 24, -149, 128)
