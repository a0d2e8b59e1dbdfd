"""Time the gradients of examples/posteriordb in gradlift, Stan or JAX, and print JSON lines.

All three take the same unconstrained point. A run time is the median over batches of calls. Stan
needs CMDSTAN to name the folder of conda-forge's cmdstan; its programs are kept in target/stan.
"""

from __future__ import annotations

import argparse
import hashlib
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

from everyday import UNITS, Row, fingerprint
from peers import WHOLE_LOOPS

ROOT = Path(__file__).resolve().parents[2]
STAN = ROOT / "benches" / "stan"
sys.path.append(str(ROOT / "examples" / "posteriordb"))
posteriors = importlib.import_module("posteriors")

# The first coordinates of a point, where they are not near 0. A solver's cost depends on it, so
# that one is in the posterior. Stan differentiates eigenvectors, so their values must lie apart.
POINTS = {
    "hudson_lynx_hare": np.log([0.55, 0.028, 0.8, 0.024, 34, 5.9, 0.25, 0.25]),
    "kronecker_gp": np.log([0.3, 50]),
}
TOLERANCES = {"hudson_lynx_hare": 1e-2}
HAVE_LOOPS = ("garch11", "hmm_example", "hudson_lynx_hare")


def point_of(options: argparse.Namespace, name: str) -> list[float]:
    script = posteriors.program(options.data, name) + "dimension(model)"
    usual = 0.5 * np.sin(1 + np.arange(posteriors.run(options.command, script)))
    first = list(POINTS.get(name, []))
    return [float(x) for x in (*first, *usual[len(first) :])]


def seconds_in(text: str) -> list[float]:
    return [float(x) * UNITS[unit] for x, unit in re.findall(r"([\d.]+) (ns|µs|ms|s)\b", text)]


def on_gradlift(options: argparse.Namespace, name: str, point: list[float]) -> tuple[Row, Any]:
    call = "value_and_grad(|u| log_density(model, u))"
    script = f"point = {point}\n:time {call}(point)\n:bench {call}(point)\n"
    words = [options.command, "run", "-", "--json", "--threads", "1"]
    script = posteriors.program(options.data, name) + script
    done = subprocess.run(words, input=script, capture_output=True, text=True, check=True)
    first, steady = map(seconds_in, done.stderr.splitlines())
    return {"run_s": steady[0], "compile_s": sum(first)}, json.loads(done.stdout)[1]


def built(name: str) -> tuple[Path, Row]:
    """The model's driver, compiled with CmdStan's flags and for this CPU, and what that took."""
    cmdstan = Path(os.environ["CMDSTAN"])
    prefix, math = cmdstan.parents[1], cmdstan / "stan" / "lib" / "stan_math"
    sources = STAN / f"{name}.stan", STAN / "driver.cpp"
    stamp = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + bytes(cmdstan)).hexdigest()
    program = ROOT / "target" / "stan" / f"{name}-{stamp[:12]}"
    header, facts = program.with_suffix(".hpp"), program.with_suffix(".json")
    if not facts.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        folders = [
            cmdstan / "stan" / "src",
            math,
            prefix / "include",
            *cmdstan.glob("**/rapidjson_*"),
        ]
        for pattern in ("eigen_*", "boost_*", "sundials_*/include", "sundials_*/src/sundials"):
            folders += (math / "lib").glob(pattern)
        flags = ["-std=c++17", "-O3", "-march=native", "-w", "-pthread", "-D_REENTRANT", "-DNDEBUG"]
        flags += ["-DBOOST_DISABLE_ASSERTS", "-DTBB_INTERFACE_NEW", "-DSTAN_NO_RANGE_CHECKS"]
        flags += [f"-I{folder}" for folder in folders]
        links = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ltbb"]
        start, stanc = time.process_time() + sum(os.times()[2:4]), cmdstan / "bin" / "stanc"
        subprocess.run([stanc, "--O1", f"--o={header}", sources[0]], check=True)
        compiler = next((prefix / "bin").glob("*-g++"))
        subprocess.run(
            [compiler, *flags, "-include", header, sources[1], "-o", program, *links], check=True
        )
        spent = time.process_time() + sum(os.times()[2:4]) - start
        version = subprocess.check_output([stanc, "--version"], text=True).split()[1].lstrip("v")
        facts.write_text(json.dumps({"compile_s": spent, "version": version}))
    return program, json.loads(facts.read_text())


def on_stan(options: argparse.Namespace, name: str, point: list[float]) -> tuple[Row, Any]:
    program, facts = built(name)
    words = [program, posteriors.data_path(options.data, name), str(options.seconds)]
    printed = subprocess.check_output(words, input=" ".join(map(repr, point)), text=True)
    seconds, *gradient = map(float, printed.split())
    return facts | {"run_s": seconds}, gradient


def on_jax(options: argparse.Namespace, name: str, point: list[float]) -> tuple[Row, Any]:
    import jax

    import posteriordb_jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    data = json.loads(posteriors.data_path(options.data, name).read_text())
    density = posteriordb_jax.density(name, {key: np.array(x) for key, x in data.items()})
    start, x = time.perf_counter(), jax.numpy.array(point)
    run = jax.jit(jax.value_and_grad(density)).lower(x).compile()
    _, gradient = jax.block_until_ready(run(x))
    first = time.perf_counter() - start
    # Calls are synchronous, so the last of a batch has ended when it returns.
    timer, batches = timeit.Timer(lambda: run(x)), [0.0]
    calls = max(1, int(0.002 * 10 / timer.timeit(10)))
    while sum(batches) < options.seconds:
        batches.append(timer.timeit(calls))
    run_s = statistics.median(batches[1:]) / calls
    return {"version": jax.__version__, "run_s": run_s, "compile_s": first}, gradient


PEERS = {"gradlift": on_gradlift, "stan": on_stan, "jax": on_jax}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME", choices=posteriors.MODELS)
    parser.add_argument("--peer", choices=PEERS, required=True)
    parser.add_argument("--command", metavar="PATH", required=True, help="gradlift's")
    parser.add_argument("--data", type=Path, required=True, help="the folder of posteriordb's data")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to time a peer")
    options = parser.parse_args()
    for name in options.names:
        row, gradient = PEERS[options.peer](options, name, point_of(options, name))
        row |= fingerprint(gradient, "") | {"rtol": TOLERANCES.get(name, 1e-9)}
        print(json.dumps({"workload": name, "peer": options.peer} | row), flush=True)
    # XLA reads its flags once in a process.
    looping = [name for name in options.names if name in HAVE_LOOPS]
    if options.peer == "jax" and looping and os.environ.get("XLA_FLAGS") != WHOLE_LOOPS:
        flags = [f"--{key}={value}" for key, value in vars(options).items() if key != "names"]
        words = [sys.executable, __file__, *flags, *looping]
        subprocess.run(words, env=os.environ | {"XLA_FLAGS": WHOLE_LOOPS}, check=True)


if __name__ == "__main__":
    main()
