"""Sample the models of this folder, and compare those that have one with posteriordb's reference.

The models are from https://github.com/stan-dev/posteriordb, by the Stan developers and its
contributors. Give a folder with its data as NAME.json, and with the reference's means and standard
deviations as reference.json. A model with no reference must have a finite gradient.
"""

from __future__ import annotations

import argparse
import json
import math
import re
import subprocess
import time
from pathlib import Path
from typing import Any

# For each model, its data and its reference.
MODELS: dict[str, tuple[str, str | None]] = {
    "radon": ("radon_mn", None),
    "garch11": ("garch", "garch-garch11"),
    "hmm_example": ("hmm_example", "hmm_example-hmm_example"),
    "low_dim_gauss_mix": ("low_dim_gauss_mix", "low_dim_gauss_mix-low_dim_gauss_mix"),
    "gp_pois_regr": ("gp_pois_regr", "gp_pois_regr-gp_pois_regr"),
    "hudson_lynx_hare": ("hudson_lynx_hare", "hudson_lynx_hare-lotka_volterra"),
    "diamonds": ("diamonds", "diamonds-diamonds"),
    "hier_2pl": ("sat", None),
    "bym2": ("traffic_accident_nyc", None),
    "kronecker_gp": ("synthetic_grid_RBF_kernels", None),
}
# The Gaussian process has a funnel, and most random starts lead the pelts' equations
# to a minor mode.
SETTINGS = {"gp_pois_regr": "target_accept=0.99", "hudson_lynx_hare": "pilots=32"}
MEAN_IN_SDS, SD_RELATIVE, RHAT = 0.15, 0.15, 1.02


def data_path(folder: Path, name: str) -> Path:
    return folder / f"{MODELS[name][0]}.json"


def program(folder: Path, name: str) -> str:
    """A variable for each member of the data, and then the model."""
    data = json.loads(data_path(folder, name).read_text())
    variables = "".join(f"{key} = {json.dumps(value)}\n" for key, value in data.items())
    return variables + (Path(__file__).parent / f"{name}.gl").read_text()


def run(command: str, script: str) -> Any:
    words = [command, "run", "-", "--json"]
    return json.loads(subprocess.check_output(words, input=script, text=True))


def misses(summary: dict[str, Any], reference: dict[str, Any]) -> tuple[float, float, float]:
    """The greatest errors of a mean and of a standard deviation, and the greatest R-hat."""
    rows = []
    for name, want in reference.items():
        got = summary[re.sub(r"\d+(?=\])", lambda index: str(int(index[0]) - 1), name)]
        mean, sd = abs(got["mean"] - want["mean"]) / want["sd"], abs(got["sd"] / want["sd"] - 1)
        rows.append((mean, sd, got["rhat"]))
    mean, sd, rhat = map(max, zip(*rows, strict=True))
    return mean, sd, rhat


def passes(options: argparse.Namespace, name: str) -> bool:
    script, key = program(options.folder, name), MODELS[name][1]
    if key is None:
        point = "0.1 * sin(1 + arange(dimension(model)))"
        slopes = run(options.command, f"{script}grad(|u| log_density(model, u))({point})")
        finite = all(math.isfinite(float(slope)) for slope in slopes)
        print(f"{name}: a gradient of {len(slopes)}, {'' if finite else 'NOT '}finite")
        return finite
    start = time.perf_counter()
    settings = f"seed={options.seed}, draws={options.draws}, {SETTINGS.get(name, '')}"
    summary = run(options.command, f"{script}summary(sample(model, {settings}))")
    reference = json.loads((options.folder / "reference.json").read_text())[key]
    mean, sd, rhat = misses(summary, reference)
    good = mean <= MEAN_IN_SDS and sd <= SD_RELATIVE and rhat < RHAT
    print(
        f"{name}: means within {mean:.3f} sd, sds within {sd:.1%}, R-hat {rhat:.3f},"
        f" {time.perf_counter() - start:.1f} s{'' if good else ': FAILED'}"
    )
    return good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--command", default="gradlift", metavar="PATH")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=2500, help="in each of four chains")
    options = parser.parse_intermixed_args()
    results = [passes(options, name) for name in options.names or MODELS]
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
