"""The GradBench derivatives that are timed, with inputs of the suite's sizes and ranges."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from workloads import centred, uniform


@dataclass(frozen=True)
class Eval:
    function: str
    size: str
    fields: Callable[[], dict[str, Any]]


def gmm() -> dict[str, Any]:
    d, k, n = 20, 25, 1000
    sizes = {"d": d, "k": k, "n": n, "m": 0, "gamma": 1.0}
    return sizes | {
        "x": centred(1, 2.0, n, d).tolist(),
        "alpha": centred(2, 2.0, k).tolist(),
        "mu": uniform(3, k, d).tolist(),
        "q": centred(4, 2.0, k, d).tolist(),
        "l": centred(5, 2.0, k, d * (d - 1) // 2).tolist(),
    }


def kmeans() -> dict[str, Any]:
    points = uniform(6, 10_000, 8)
    # Starting beside a point each, no centroid is left without one.
    centroids = points[:100] + centred(7, 0.01, 100, 8)
    return {"points": points.tolist(), "centroids": centroids.tolist()}


def ba() -> dict[str, Any]:
    camera = [-0.76, -1.11, -0.85, 34.6, 39.7, 53.9, 419.2, 5.86, -8.52, 0.088, 0.0027]
    observation = {"cam": camera, "x": [7.2, 0.001, 3.02], "w": 0.417, "feat": [271.8, 834.2]}
    return {"n": 372, "m": 47_423, "p": 204_472} | observation


def lstm() -> dict[str, Any]:
    layers, bits = 4, 14
    return {
        "main_params": uniform(8, 2 * layers, 4 * bits).tolist(),
        "extra_params": uniform(9, 3, bits).tolist(),
        "state": uniform(10, 2 * layers, bits).tolist(),
        "sequence": uniform(11, 4096, bits).round().tolist(),
    }


EVALS = {
    "llsq": Eval("gradient", "n=1024 m=128", lambda: {"n": 1024, "x": uniform(12, 128).tolist()}),
    "lse": Eval("gradient", "n=80000", lambda: {"x": uniform(13, 80_000).tolist()}),
    "gmm": Eval("jacobian", "d=20 k=25 n=1000", gmm),
    "kmeans": Eval("dir", "k=100 n=10000 d=8", kmeans),
    "ode": Eval("gradient", "n=10000 s=10", lambda: {"s": 10, "x": uniform(14, 10_000).tolist()}),
    "ba": Eval("jacobian", "p=204472", ba),
    "lstm": Eval("jacobian", "L=4 c=4096", lstm),
}
