"""Write tests/suite/posteriors/diagnostics.jsonl: seeded draws, and ArviZ's statistics of them.

It needs arviz 0.23.
"""

import json
from pathlib import Path

import arviz
import numpy as np
from numpy.typing import NDArray

TABLE = Path(__file__).parents[1] / "tests" / "suite" / "posteriors" / "diagnostics.jsonl"
RANDOM = np.random.default_rng(1)


def autoregressive(chains: int, length: int, correlation: float) -> NDArray[np.float64]:
    draws = RANDOM.normal(size=(chains, length))
    for step in range(1, length):
        draws[:, step] += correlation * draws[:, step - 1]
    return draws


def main() -> None:
    cases = {
        "independent": autoregressive(4, 100, 0),
        "correlated, of odd length": autoregressive(3, 201, 0.9),
        "antithetic": autoregressive(2, 128, -0.8),
        "one chain apart": autoregressive(4, 60, 0.3) + np.array([[0], [0], [0], [2]]),
        "one chain wider": autoregressive(4, 60, 0) * [[1], [1], [1], [4]],
        "drifting": autoregressive(2, 90, 0) + np.linspace(0, 6, 90),
        "heavy tails": autoregressive(2, 150, 0.5) / autoregressive(2, 150, 0),
        "counts": RANDOM.poisson(np.exp(autoregressive(4, 80, 0.7) / 3)).astype(float),
        "short": autoregressive(4, 7, 0),
    }
    with TABLE.open("w") as table:
        for name, exact in cases.items():
            draws = exact.round(4)
            want = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.05, 0.5, 0.95])]
            want += [arviz.ess(draws, method="bulk"), arviz.ess(draws, method="tail")]
            want += [arviz.rhat(draws, method="rank")]
            row = {"name": name, "want": want, "draws": draws.tolist()}
            print(json.dumps(row, separators=(",", ":")), file=table)


if __name__ == "__main__":
    main()
