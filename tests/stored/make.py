"""Store what a release writes, beside the invented sources that it was written from.

Run this once for a release, with that release's code, and never again. The network's weights must be
installed. For a later release, first adapt the imports and add the sources whose reading may change.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python -P tests/stored/make.py tests/stored/COMMIT.zip
"""

import json
import os
import shutil
import sys
import tempfile
import threading
from pathlib import Path
from weakref import WeakKeyDictionary

import nibabel
import numpy as np
import pydicom
import scipy.io
import tifffile
from astropy.io import fits
from engine.analysis.projection.calibration import limits_of
from engine.analysis.projection.placing import project
from engine.analysis.view import View
from PIL import Image, ImageDraw

from engine.core.progress import silent
from engine.pipeline import run
from engine.saved.writing import save
from engine.settings import Settings
from gui import recovery

PROJECTED = ("network", "ica", "aligned", "silhouettes", "objects", "ome_set", "nifti", "bands", "table")
random = np.random.default_rng(0)


def new_file(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return name


def noise(shape, dtype=np.uint8, top=256):
    return random.integers(0, top, shape).astype(dtype)


def write_images(names, shape=(10, 8)):
    for name in names:
        Image.fromarray(noise(shape)).save(new_file(name))


def write_table(name, header, rows):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")


def write_leaves(folder, with_masks):
    for number in range(8):
        angles = np.linspace(0, 2 * np.pi, 40)
        radii = 14 + 5 * np.cos(angles) + random.uniform(2, 5) * np.cos((2 + number % 2) * angles)
        outline = radii * np.exp(1j * (angles + random.uniform(0, 6))) + 32 + 32j
        mask = Image.new("L", (64, 64))
        ImageDraw.Draw(mask).polygon([(point.real, point.imag) for point in outline], fill=255)
        name = f"{folder}/{('oval', 'lobed')[number % 2]}/{number}"
        Image.fromarray(np.asarray(mask) // 2 + noise((64, 64), top=20)).save(new_file(f"{name}.png"))
        if with_masks:
            mask.save(f"{name}_mask.png")


def write_ome_set(folder):
    """Write a file for each time point. Each file describes the whole set."""
    ids = [f"urn:uuid:00000000-0000-0000-0000-00000000000{time}" for time in range(4)]
    planes = "".join(
        f'<TiffData FirstT="{time}" FirstC="{channel}" IFD="{channel}" PlaneCount="1">'
        f'<UUID FileName="t{time}.ome.tif">{ids[time]}</UUID></TiffData>'
        for time in range(4)
        for channel in range(2)
    )
    for time in range(4):
        description = (
            '<?xml version="1.0" encoding="UTF-8"?>'
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{ids[time]}">'
            '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint16" SizeX="8" '
            'SizeY="10" SizeC="2" SizeZ="1" SizeT="4"><Channel ID="Channel:0:0" SamplesPerPixel="1"/>'
            f'<Channel ID="Channel:0:1" SamplesPerPixel="1"/>{planes}</Pixels></Image></OME>'
        )
        name, pixels = new_file(f"{folder}/t{time}.ome.tif"), noise((2, 10, 8), np.uint16, 4096)
        tifffile.imwrite(name, pixels, description=description, metadata=None, photometric="minisblack")


def write_dicom(folder):
    """Write slices in which white is zero. Half of them have a rescale."""
    for number in range(6):
        tags = pydicom.Dataset()
        tags.SOPClassUID, tags.InstanceNumber = pydicom.uid.SecondaryCaptureImageStorage, number
        tags.set_pixel_data(noise((10, 8), np.uint16, 4096), "MONOCHROME1", 12)
        if number % 2:
            tags.RescaleSlope, tags.RescaleIntercept = 2, -100
        tags.save_as(new_file(f"{folder}/{number}.dcm"), enforce_file_format=True)


def edited(source, excluded, relabelled, **settings):
    return Settings(source, exclude=(excluded,), class_edits=((relabelled, "edited"),), **settings)


def sources():
    """Write each source, and yield its name and its settings."""
    write_images((f"photos/{kind}/{number}.png" for kind in "ab" for number in range(4)), (24, 24, 3))
    yield "network", edited("photos", "a/1.png", "b/2.png", features="network")
    yield "ica", edited("photos", "a/1.png", "b/2.png", method="ica", k=3)
    yield "aligned", Settings("photos", align=True, normalize=True)

    write_leaves("leaves", with_masks=False)
    yield "silhouettes", edited("leaves", "oval/2.png", "lobed/3.png", features="silhouette")
    write_leaves("masked", with_masks=True)
    yield "objects", Settings("masked", object=True)

    write_ome_set("ome")
    yield "ome_set", edited("ome", "t1.ome.tif#1", "t2.ome.tif#0")

    for number in range(4):
        affine = np.diag([(-1) ** number, 1, 1, 1])
        nibabel.save(nibabel.Nifti1Image(noise((8, 10, 3), np.int16), affine), new_file(f"mri/{number}.nii"))
    yield "nifti", edited("mri", "1.nii#1", "3.nii#0")

    for band in range(1, 7):
        tifffile.imwrite(new_file(f"scene/LT05_B{band}.TIF"), noise((10, 8)))
    yield "bands", edited("scene", "LT05_B6.TIF", "LT05_B2.TIF")
    tifffile.imwrite("cube.tif", noise((10, 8, 6)), photometric="minisblack", planarconfig="contig")
    yield "multiband", Settings("cube.tif")

    write_dicom("dicom")
    yield "dicom", edited("dicom", "1.dcm", "3.dcm")

    for number in range(6):
        white_is_zero = "miniswhite" if number % 2 else "minisblack"
        name, description = new_file(f"inverted/{number}.tif"), "ImageJ=1.54f\n"
        tifffile.imwrite(name, noise((10, 8)), photometric=white_is_zero, description=description)
    yield "inverted", edited("inverted", "1.tif", "3.tif")

    for number in range(4):
        image = fits.PrimaryHDU(noise((3, 10, 8)), fits.Header({"CTYPE3": "RGB"}))
        image.writeto(new_file(f"sky/{number}.fits"))
    yield "rgb_fits", edited("sky", "1.fits#1", "2.fits#0")

    write_images(f"faces/{kind}/{number}.png" for kind in ("truth", "lie") for number in range(4))
    yield "truth", Settings("faces")

    write_images(f"wells/A0{well}_w{channel}.tif" for well in range(4) for channel in (1, 2))
    yield "channel_files", Settings("wells")

    scipy.io.savemat("rows.mat", {"fea": noise((8, 1024), float), "gnd": np.arange(8)[:, None] // 4})
    yield "flattened", Settings("rows.mat")

    header = ",".join(["sugar", *(f"{length}nm" for length in range(900, 1140, 4))])
    write_table("spectra.csv", header, random.normal(5, 1, (10, 61)).round(3))
    yield "spectra", Settings("spectra.csv")

    rows = [(f"person {n}", *random.normal(40, 9, 2).round(1), "ab"[n % 2], "NS"[n // 6]) for n in range(12)]
    write_table("staff.csv", "name,age,salary,class,site", rows)
    yield "table", edited("staff.csv", "staff.csv#2", "staff.csv#5", ignore_column=("site",), limit=5)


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
            if name in PROJECTED:
                projected = project(analysis, settings.source, limits_of(analysis))
                expected[name]["projected"] = projected.features.tolist()
            if settings.exclude:
                journal, lock = Path(f"{name}.json"), threading.Lock()
                recovery._write(journal, lock, WeakKeyDictionary(), analysis, settings, None, silent)
        Path("expected.json").write_text(json.dumps(expected))
        shutil.make_archive(str(target.with_suffix("")), "zip")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
