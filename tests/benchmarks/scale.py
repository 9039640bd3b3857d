"""Scale: time and peak memory of `eigenlens analyze --figures none`."""

import json
import os
import subprocess
import time
from dataclasses import dataclass

import numpy as np
import psutil
from scipy.sparse.linalg import LinearOperator, eigsh

from engine.methods.clustering.tree import adjusted_rand_index, build_tree, cut_tree
from engine.pipeline import analyse
from engine.settings import Settings
from tests.benchmarks.timing import EIGENLENS, head, line

MIB = 1 << 20


@dataclass
class Outcome:
    seconds: float
    peak: float  # MiB resident
    summary: dict


def analyzed(inputs, source, *options, cap=None):
    """Run the command. `cap` limits its memory in MiB, not counting memory-mapped files."""
    out, temporary = inputs.scratch / "scale", inputs.scratch / "temporary"
    temporary.mkdir(exist_ok=True)
    command = [
        *EIGENLENS,
        "analyze",
        str(source),
        "--out",
        str(out),
        "--figures",
        "none",
        "--force",
        *options,
    ]
    start = time.perf_counter()
    process = psutil.Popen(
        command,
        env=os.environ | {"TMPDIR": str(temporary)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    if cap:
        process.rlimit(psutil.RLIMIT_DATA, (cap * MIB, cap * MIB))
    peak = 0
    while process.poll() is None:  # The kernel records the peak itself, so polling cannot miss it.
        with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
            peak = max([peak, *(int(row.split()[1]) / 1024 for row in status if row.startswith("VmHWM"))])
        time.sleep(0.01)
    assert process.returncode == 0 and not any(temporary.iterdir())
    return Outcome(time.perf_counter() - start, peak, json.loads((out / "summary.json").read_text()))


def arpack_eigenvalues(pixels, count):
    x = pixels.reshape(len(pixels), -1) / 255
    x -= x.mean(axis=0)
    covariance = LinearOperator((x.shape[1],) * 2, lambda v: (x @ v) @ x / (len(x) - 1), dtype=float)
    return eigsh(covariance, count, tol=1e-9, return_eigenvectors=False)[::-1]


def measure(inputs):
    """Scale: time and peak memory of `eigenlens analyze --figures none`."""
    head("case", "result")
    small, large = (analyzed(inputs, inputs.digit_idx(times)) for times in (1, 10))
    ratio = large.seconds / small.seconds
    line(
        "60,000 to 600,000 digits, with the tree",
        f"{small.seconds:.1f} s to {large.seconds:.1f} s: {ratio:.1f}x",
    )
    for outcome in (small, large):
        line(f"peak memory, {outcome.summary['n_samples']:,} digits", f"{outcome.peak:,.0f} MiB")
    capped = analyzed(inputs, inputs.digit_idx(10), cap=420)
    np.testing.assert_allclose(capped.summary["eigenvalues"], large.summary["eigenvalues"], rtol=1e-9)
    line(
        "600,000 digits (449 MiB) under a cap of 420 MiB",
        f"{capped.seconds:.1f} s, the same eigenvalues",
    )

    source = inputs.hands(20_000, 128)
    wide, tight = (analyzed(inputs, source, "--linkage", "none", cap=cap) for cap in (None, 1200))
    found = np.array(wide.summary["eigenvalues"])
    np.testing.assert_allclose(tight.summary["eigenvalues"], found, rtol=1e-8)
    error = np.abs(found[:20] / arpack_eigenvalues(np.load(source), 20) - 1).max()
    assert error < 1e-5
    line(
        "20,000 x 16,384",
        f"{len(found)} components in {wide.seconds:.0f} s, {wide.peak:,.0f} MiB; "
        f"the first 20 within {error:.0e} of ARPACK's",
    )
    line(
        "the same under a cap of 1,200 MiB (its covariance takes 2,048)",
        f"{tight.seconds:.0f} s, the same eigenvalues",
    )

    analysis = analyse(Settings(str(inputs.mnist()), limit=1000))

    def agreement(**options):
        return adjusted_rand_index(
            analysis.classes,
            cut_tree(build_tree(analysis.scores, "ward", "euclidean", **options), 10).clusters,
        )

    exact, grouped = agreement(), np.mean([agreement(exact_limit=0, seed=seed) for seed in range(5)])
    line(
        "ARI on 10,000 digits, exact tree and grouped (five seeds)",
        f"{exact:.3f} and {grouped:.3f}",
    )
