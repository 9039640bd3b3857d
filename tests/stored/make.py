"""Stores what a release writes, beside the invented sources that it was written from.

Run it once for a release, with that release's code, and never again:

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python -P tests/stored/make.py tests/stored/COMMIT.zip
"""

import json
import os
import shutil
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import tifffile
from engine.display.view import View
from engine.export.saved import save
from PIL import Image

from engine.export.bundle import export_labels
from engine.pipeline import run
from engine.settings import Settings
from gui import recovery

random = np.random.default_rng(0)


def pictures(names, shape=(10, 8)):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, shape, np.uint8)).save(name)


def sheet(name, header, rows):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")


def sources():
    """Each is of a kind whose reading may change. Yields its name and its settings."""
    stack = random.integers(0, 4096, (5, 3, 10, 8), np.uint16)
    tifffile.imwrite("cells.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    yield "hyperstack", Settings("cells.tif", exclude=("cells.tif#4",), class_edits=(("cells.tif#1", "x"),))

    scans = [f"scans/{kind}/{kind} ({n})" for kind in ("benign", "malignant") for n in range(4)]
    pictures(f"{scan}.png" for scan in scans)
    for scan in scans:
        Image.fromarray(random.random((10, 8)) > 0.5).save(f"{scan}_mask.png")
    edits = (("benign/benign (0)_mask.png", "mask"),)
    yield "masks", Settings("scans", class_edits=edits, exclude=("malignant/malignant (1).png",))

    rows = [
        (n + 1, *random.normal((20, 400), (2, 50)).round(2), "ab"[n % 2], "NS"[n // 6]) for n in range(12)
    ]
    sheet("birds.csv", "id,beak,mass,species,site", rows)
    yield "table", Settings("birds.csv", exclude=("birds.csv#2",), class_edits=(("birds.csv#5", "c"),))

    pictures(f"flat/{n}.png" for n in range(24))
    rows = [(f"{n}.png", "uvw"[n % 3], ("train", "test")[n // 18], 3 + n / 7) for n in range(24)]
    sheet("mine.csv", "file,class,split,length", rows)
    yield (
        "labels_file",
        Settings("flat", labels="mine.csv", exclude=("7.png",), class_edits=(("3.png", "z"),)),
    )

    pictures(f"runs/{n}.png" for n in range(8))
    sheet("runs/metadata.csv", "file,speed", [(f"{n}.png", n // 2 * 1.5) for n in range(8)])
    yield "covariates", Settings("runs")

    pictures(f"shapes/{n}.png" for n in range(6))
    pictures((f"shapes/wide{n}.png" for n in range(2)), (10, 20))
    yield "shapes", Settings("shapes", labels="none")

    np.save("pairs.npy", random.integers(0, 256, (6, 10, 8, 2), np.uint8))
    yield "two_channels", Settings("pairs.npy")

    Path("tinted").mkdir()
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    for n in range(6):
        tifffile.imwrite(f"tinted/{n}.tif", stack[0, 0].astype(np.uint8) + n**2, imagej=True, colormap=green)
    yield "display_table", Settings("tinted")

    Path("gaps").mkdir()
    for n, values in enumerate(random.random((6, 10, 8), np.float32)):
        values[0] = np.nan if n == 2 else values[0]
        tifffile.imwrite(f"gaps/{n}.tif", values)
    yield "gaps", Settings("gaps")


def main(target):
    with tempfile.TemporaryDirectory() as home:
        os.environ["HOME"] = home
        os.chdir(home)
        expected = {}
        for name, settings in sources():
            analysis = run(settings)
            save(analysis, View(), Path(f"{name}.eigenlens"))
            expected[name] = {
                "source": settings.source,
                "files": analysis.files(),
                "classes": analysis.classes.texts(),
                "extras": {title: column.texts() for title, column in analysis.extras.items()},
                "shape": analysis.samples.shape,
                "sums": analysis.samples.values(slice(None)).sum(axis=1).tolist(),
                "eigenvalues": analysis.model.spectrum.eigenvalues.tolist(),
                "scores": analysis.features.tolist(),
                "clusters": analysis.clustering.clusters.texts(),
            }
            if settings.exclude:
                journal, source = Path(f"{name}.json"), f"~/{settings.source}"
                recovery._write(journal, threading.Lock(), source, settings, lambda *_: None)
                export_labels(analysis, Path(f"{name}-labels.csv"))
        Path("expected.json").write_text(json.dumps(expected))
        shutil.make_archive(str(target.with_suffix("")), "zip")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
