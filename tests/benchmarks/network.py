"""The network, against transformers on PyTorch's CPU build."""

import os
import threading
import time
from functools import partial

import numpy as np
import psutil

from engine.core.progress import silent
from engine.features.network import cache, inference, weights
from engine.features.network.embeddings import extract
from engine.features.origin import SampleOrigin
from engine.features.samples import Samples
from engine.settings import Settings
from engine.sources.reading import read_source
from tests.benchmarks.timing import EIGENLENS, ROOT, head, line, run, side_by_side


def with_peak(*command):
    """Measure the peak memory of the command and its child processes together, in MiB."""
    peak, thread = 0, threading.Thread(target=run, args=command)
    thread.start()
    while thread.is_alive():
        try:
            peak = max(peak, sum(one.memory_info().rss for one in psutil.Process().children(recursive=True)))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    return peak >> 20


def measure(inputs):
    """The network, against transformers on PyTorch's CPU build."""
    if not (torch := os.environ.get("EIGENLENS_BENCHMARK_TORCH")):
        print("Left out: EIGENLENS_BENCHMARK_TORCH does not name a Python with torch and transformers.")
        return
    os.environ["EIGENLENS_CACHE"] = str(inputs.cache / "network")
    weights.fetch_unless_installed(print, silent)
    folder, out, theirs = inputs.data / "flowers", inputs.scratch / "ours", inputs.scratch / "theirs.npz"
    command = (
        *EIGENLENS,
        "analyze",
        folder,
        "--features",
        "network",
        "--figures",
        "none",
        "--force",
        "--out",
        out,
    )
    settings = Settings(str(folder), features="network")
    dataset = read_source(settings)
    inference.load_sessions()

    def afresh(work, *arguments):
        cache.clear()
        return work(*arguments)

    (alone, script, first, second), (_, _, peak, _) = side_by_side(
        partial(
            afresh, extract, Samples(dataset.pixels), SampleOrigin(dataset, np.arange(300), settings), silent
        ),
        partial(run, torch, ROOT / "tests/benchmarks/network_script.py", folder, theirs),
        partial(afresh, with_peak, *command),
        partial(run, *command),
    )
    with np.load(theirs) as expected, np.load(out / "model.npz") as found:
        values, loop = expected["eigenvalues"], float(expected["seconds"])
        error = np.abs(found["eigenvalues"][: len(values)] / values - 1).max()
    assert error < 0.02, error  # large JPEG files are decoded at a smaller scale
    head("300 photographs", "result")
    for name, peer, ours in (
        ("whole process", script, first),
        ("decoding and the network alone", loop, alone),
    ):
        line(name, f"{ours:.1f} s against {peer:.1f} s: {peer / ours:.2f}x")
    line("peak memory", f"{peak} MiB")
    line("second opening", f"{second:.1f} s: {second / first:.3f} of the first")
    line("eigenvalues differ by", f"{error:.0e}")
