"""A source that changes while its original images are read again gives a clear error."""

import os
import time
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image

from engine.errors import InputError
from engine.features.objects import specimens
from engine.pipeline import analyse
from engine.settings import Settings
from engine.sources import originals
from main import main

CHANGED = "has changed or gone since it was read"
CLOCK_TICK_SECONDS = 0.02  # A file's time stamp can lag behind the clock.
SOURCES = ["set", "set.zip", "stack.tif", "stack.gif", "stack.npy"]


def write_source(folder, name):
    """Write eight bright rectangles. Return the source, and the file that holds the last one."""
    images = np.random.default_rng(0).integers(0, 9, (8, 96, 96), np.uint8)
    for index, image in enumerate(images):
        image[20 + index : 60, 30 : 50 + 2 * index] = 220
    path = folder / name
    if name == "stack.tif":
        tifffile.imwrite(path, images, compression="zlib", metadata=None)
    elif name == "stack.npy":
        np.save(path, images)
    elif name == "stack.gif":
        Image.fromarray(images[0]).save(path, save_all=True, append_images=map(Image.fromarray, images[1:]))
    else:
        (folder / "set").mkdir()
        for index, image in enumerate(images):
            Image.fromarray(image).save(folder / f"set/{index}.png")
        if name == "set":
            return path, path / "7.png"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted((folder / "set").iterdir()):
                archive.write(file, file.name)
    return path, path


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def overwrite(file):
    file.write_bytes(np.random.default_rng(0).bytes(file.stat().st_size))


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("damage", [truncate, overwrite, os.remove])
@pytest.mark.parametrize("stage", [{"object": True}, {"features": "network"}])
def test_damage_just_after_the_check_of_a_file_is_a_clear_error(
    tmp_path, monkeypatch, network, name, damage, stage
):
    source, file = write_source(tmp_path, name)
    first = analyse(Settings(str(source), size="32x32"))
    check, damaged = originals.require_unchanged, []

    def check_then_damage(path, *others):
        check(path, *others)
        if path == file and not damaged:
            time.sleep(CLOCK_TICK_SECONDS)
            damaged.append(damage(file))

    monkeypatch.setattr(originals, "require_unchanged", check_then_damage)
    monkeypatch.setattr("engine.sources.images.originals.require_unchanged", check_then_damage)
    with pytest.raises(InputError, match=CHANGED):
        analyse(replace(first.settings, **stage), first)


def test_an_image_replaced_after_its_loader_was_made_is_not_used(tmp_path):
    source, file = write_source(tmp_path, "set")
    (load,) = analyse(Settings(str(source))).dataset.originals.loaders(np.array([7]))
    time.sleep(CLOCK_TICK_SECONDS)
    file.write_bytes((source / "0.png").read_bytes())
    with pytest.raises(InputError, match=CHANGED):
        load((96, 96))


@pytest.mark.parametrize("damage", [truncate, os.remove])
def test_the_error_names_a_changed_mask(tmp_path, damage):
    source, _ = write_source(tmp_path, "set")
    for index in range(8):
        Image.fromarray(np.array(Image.open(source / f"{index}.png")) > 99).save(source / f"{index}_mask.png")
    first = analyse(Settings(str(source)))
    time.sleep(CLOCK_TICK_SECONDS)
    damage(source / "3_mask.png")
    with pytest.raises(InputError, match=rf"3_mask\.png {CHANGED}"):
        analyse(replace(first.settings, object=True), first)


def truncate_once_reading_has_begun(monkeypatch, file):
    """Truncate the file as soon as the object search has received its first image."""

    class Truncating:
        def __init__(self, *arguments):
            self.originals = originals.get_originals(*arguments)

        def loaders(self, rows):
            loaders = self.originals.loaders(rows)
            yield next(loaders)
            time.sleep(CLOCK_TICK_SECONDS)
            truncate(file)
            yield from loaders

    monkeypatch.setattr(specimens, "get_originals", Truncating)


def test_the_command_line_names_the_file_and_writes_nothing(tmp_path, monkeypatch, capsys):
    source, file = write_source(tmp_path, "stack.tif")
    truncate_once_reading_has_begun(monkeypatch, file)
    assert main(["analyze", str(source), "--object", "--out", str(tmp_path / "out")]) == 1
    assert f"stack.tif {CHANGED}" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
