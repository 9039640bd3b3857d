"""Measure EigenLens beside its peers, and check that the answers agree."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_info

from tests.benchmarks import fit, neighbours, network, process, scale, waits, window
from tests.benchmarks.inputs import Inputs

PARTS = {
    "process": process.measure,
    "fit": fit.measure,
    "neighbours": neighbours.measure,
    "scale": scale.measure,
    "waits": waits.measure,
    "findings": waits.measure_findings,
    "window": window.measure,
    "million": window.measure_million,
    "million-slow": window.measure_slow_sections,
    "network": network.measure,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--small", action="store_true", help="use small inputs, to check that a part runs")
    arguments = parser.parse_args()
    if not os.environ.get("EIGENLENS_TEST_DATA"):
        parser.error("EIGENLENS_TEST_DATA must name the folder with orl, mnist, hands and the rest.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program is not compiled at every start
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    print(
        f"{platform.platform()}, {os.cpu_count()} cores, {blas['internal_api']} "
        f"{blas.get('architecture', '')}"
    )
    if arguments.small:
        print("The inputs are smaller than the tables say. Do not quote these figures.")
    with tempfile.TemporaryDirectory() as scratch:
        # The inputs take minutes to make; EIGENLENS_BENCHMARK_CACHE names a folder that keeps them.
        cache = Path(os.environ.get("EIGENLENS_BENCHMARK_CACHE", scratch))
        inputs = Inputs(
            Path(os.environ["EIGENLENS_TEST_DATA"]).resolve(), cache, Path(scratch), arguments.small
        )
        for name in arguments.parts:
            print(f"\n## {PARTS[name].__doc__}\n", flush=True)
            PARTS[name](inputs)


if __name__ == "__main__":
    main()
