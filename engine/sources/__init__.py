"""Folders, stacks, IDX files, tables and examples, each read into a `Dataset`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from engine.dataset import Dataset, Grouping, Labels, Preview
from engine.errors import InputError
from engine.progress import Progress, silent
from engine.settings import Settings
from engine.sources.examples import EXAMPLES, PREFIX, read_example

__all__ = ["EXAMPLES", "find_labels", "read_like", "read_source"]


def read_source(settings: Settings, progress: Progress = silent, preview: Preview | None = None) -> Dataset:
    if settings.source.startswith(PREFIX):
        return read_example(settings.source.removeprefix(PREFIX))
    dataset = _read_folder(settings, progress)
    if len(dataset.files) < 2:
        raise InputError(f"{settings.source} has only one image. At least two are needed.")
    return dataset


def read_like(
    source: str,
    shape: tuple[int, ...],
    columns: tuple[str, ...],
    settings: Settings,
    progress: Progress = silent,
) -> Dataset:
    color = "rgb" if len(shape) == 3 else "gray"
    return _read_folder(
        replace(settings, source=source, size=f"{shape[1]}x{shape[0]}", color=color), progress
    )


def _read_folder(settings: Settings, progress: Progress) -> Dataset:
    from PIL import Image, ImageOps

    root = Path(settings.source).resolve()
    paths = [root] if root.is_file() else natsorted(root.rglob("*"), key=str)
    root = root.parent if root.is_file() else root
    paths = [path for path in paths if path.suffix.lower() in (".png", ".jpg", ".pgm", ".bmp")]
    if not paths:
        raise InputError(f"{settings.source} has no images. At least two are needed.")
    width, _, height = settings.size.partition("x")
    size = (int(width), int(height)) if height else None
    mode = {"gray": "L", "rgb": "RGB"}.get(settings.color)
    arrays = []
    for done, path in enumerate(paths):
        progress("Reading images", done, len(paths))
        with Image.open(path) as image:
            size, mode = size or image.size, mode or ("L" if image.mode == "L" else "RGB")
            arrays.append(np.asarray(ImageOps.fit(image.convert(mode), size)))
    return Dataset(root.name, np.stack(arrays), tuple(p.relative_to(root).as_posix() for p in paths), root)


def find_labels(dataset: Dataset, rule: str) -> Labels:
    if rule == "none":
        return Labels("none", "No classes", Grouping.empty(len(dataset.files)))
    if dataset.labels:
        return dataset.labels
    return Labels(
        "folder", "Classes from the folder names", Grouping.of(f.rpartition("/")[0] for f in dataset.files)
    )
