"""Measures EigenLens beside its peers, and checks that the answers agree.

python -m tests.benchmarks [process] [fit] [scale] [waits] [window] [network]
"""

import os
import platform
import sys
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_info

from tests.benchmarks import fit, network, process, scale, waits, window
from tests.benchmarks.inputs import Inputs

SECTIONS = {
    "process": process,
    "fit": fit,
    "scale": scale,
    "waits": waits,
    "window": window,
    "network": network,
}


def main():
    names = sys.argv[1:] or list(SECTIONS)
    if not os.environ.get("EIGENLENS_TEST_DATA") or not set(names) <= set(SECTIONS):
        sys.exit(f"{__doc__}\nEIGENLENS_TEST_DATA must name the folder with orl, mnist, hands and the rest.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program is not compiled at every start
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    print(
        f"{platform.platform()}, {os.cpu_count()} cores, {blas['internal_api']} "
        f"{blas.get('architecture', '')}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        # The inputs take minutes to make; EIGENLENS_BENCHMARK_CACHE names a folder that keeps them.
        cache = Path(os.environ.get("EIGENLENS_BENCHMARK_CACHE", scratch))
        inputs = Inputs(Path(os.environ["EIGENLENS_TEST_DATA"]).resolve(), cache, Path(scratch))
        for name in names:
            print(f"\n## {SECTIONS[name].__doc__.splitlines()[0]}\n", flush=True)
            SECTIONS[name].measure(inputs)


if __name__ == "__main__":
    main()
