"""Measure the duplicate search on the public data: `python -m tests.benchmarks.duplicates`.

EIGENLENS_TEST_DATA names the data's folder. The output is the table in docs/findings.md.
"""

import gzip
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
from natsort import natsorted
from PIL import Image

from engine import analyze
from engine.analysis.quality.duplicates import find_duplicates
from engine.core.dataset import Dataset
from engine.pipeline import analyse
from engine.settings import Settings
from tests.drawn import jpeg, resized

EDITS = {f"JPEG {quality}": partial(jpeg, quality=quality) for quality in (75, 50, 30)} | {
    f"size {factor}": partial(resized, factor=factor) for factor in (0.5, 0.25)
}
PLANTED = 40


def listed_groups(pixels):
    dataset = Dataset("set", pixels, tuple(f"{index}.png" for index in range(len(pixels))))
    analysis = analyse(Settings("set", k=(1,), linkage="none"), dataset=dataset)
    started = time.process_time()
    groups = [group.samples.tolist() for group in find_duplicates(analysis).groups]
    return groups, time.process_time() - started


def measure(name, pixels, random, edits=EDITS):
    pixels = random.permutation(pixels)
    groups, seconds = listed_groups(pixels)
    cells = [f"{name}: {sum(map(len, groups))} listed in {seconds:.2f} s of CPU"]
    for title, edit in edits.items():
        originals = random.permutation(len(pixels))[:PLANTED].tolist()
        groups, _ = listed_groups(np.concatenate([pixels, [edit(pixels[index]) for index in originals]]))
        found = sum([index, len(pixels) + number] in groups for number, index in enumerate(originals))
        cells.append(f"{title}: {found} and {len(groups) - found} other groups")
    print(*cells, sep=" | ", flush=True)


def read_images(folder, size=None):
    images = map(Image.open, natsorted(folder.glob("*/*"), key=str))
    return np.stack([image.resize(size or image.size, Image.LANCZOS) for image in images])


def main():
    data, random = Path(os.environ["EIGENLENS_TEST_DATA"]), np.random.default_rng(2027)
    files = sorted((data / "mnist").glob("*images*"))
    digits = np.concatenate([np.frombuffer(gzip.decompress(file.read_bytes())[16:], "u1") for file in files])
    digits = digits.reshape(-1, 28, 28)
    measure("70,000 digits", digits, random, {})
    measure("3,000 test digits", digits[:3000], random)
    measure("clothes", analyze("example:clothes").analysis.dataset.pixels, random)
    measure("ORL", read_images(data / "orl"), random)
    measure("hands at 96x64", read_images(data / "hands", (96, 64)), random)
    measure("flowers at 128x128", read_images(data / "flowers", (128, 128)), random)
    measure("hands", read_images(data / "hands"), random)


if __name__ == "__main__":
    main()
