"""Timing side by side, and the tables that are printed."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
EIGENLENS = [sys.executable, str(ROOT / "main.py")]


def side_by_side(*contestants, rounds=3):
    """The median seconds of each function, called in turns, and what each last returned."""
    times, results = [[] for _ in contestants], [None] * len(contestants)
    for _ in range(rounds):
        for index, contestant in enumerate(contestants):
            time.sleep(0.2)  # BLAS threads spin for a while after their last job
            start = time.perf_counter()
            results[index] = contestant()
            times[index].append(time.perf_counter() - start)
    return [statistics.median(each) for each in times], results


def run(*command, cwd=ROOT, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, cwd=cwd, **options)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout


def head(*names):
    line(*names)
    line(*["---"] * len(names))


def line(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
