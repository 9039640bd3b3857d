"""Write 663a8e0-readers.zip: analyses whose sources today's readers would read differently.

Run this once with the code of release 0.2.0: `PYTHONPATH=CHECKOUT python make_readers.py`.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from engine.analysis.view import View

from engine.saved.opening import open_source
from engine.saved.writing import save

random = np.random.default_rng(0)


def write_table(name, header, delimiter=","):
    rows = [delimiter.join(map(str, row)) for row in random.random((12, 4)).round(3)]
    Path(name).write_text("\n".join([header, *rows]) + "\n")


def write_sources():
    write_table("wavelengths.csv", "400.5,410.2,420.6,430.1")
    write_table("hash.txt", "# a b c d", " ")
    write_table("diameters.csv", "ID,OD,length,mass")
    cells = [" ".join(map(str, row)) for row in random.integers(0, 256, (12, 64))]
    rows = [f"{at % 3},{random.random():.3f},{random.random():.3f},{cell}" for at, cell in enumerate(cells)]
    Path("packed.csv").write_text("\n".join(["emotion,age,score,pixels", *rows]) + "\n")
    volume = random.random((6, 5, 8)).astype(np.float32)
    volume[0, 0] = np.nan
    nibabel.save(nibabel.Nifti1Image(volume, np.diag([-1.0, 1, 1, 1])), "gaps.nii")


archive = Path(__file__).absolute().with_name("663a8e0-readers")
with tempfile.TemporaryDirectory() as home:
    os.chdir(home)
    os.environ["HOME"] = home
    write_sources()
    expected = {}
    for source in sorted(Path().iterdir()):
        analysis = open_source(source.name, {"plain": source.suffix != ".nii"}).analysis
        save(analysis, View(), source.absolute().with_suffix(".eigenlens"))
        expected[source.stem] = {
            "source": source.name,
            "files": analysis.files(),
            "eigenvalues": analysis.model.spectrum.eigenvalues.tolist(),
        }
    Path("expected.json").write_text(json.dumps(expected))
    shutil.make_archive(str(archive), "zip")
