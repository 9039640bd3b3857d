"""The bundled examples, opened as `example:NAME`. resources/examples/CREDITS.md gives their origins."""

from dataclasses import replace

import numpy as np

from engine.core.dataset import Array, Column, Dataset, Labels
from engine.core.phrases import quote_text
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings

EXAMPLE_PREFIX = "example:"
EXAMPLES = {
    "clothes": "500 Fashion-MNIST pictures of five kinds of clothing, 28x28",
    "hands": "42 synthetic rock, paper and scissors hands, 64x64",
    "faces": "112 synthetic faces of eight people under changing light, 46x56",
    "cells": "a synthetic, noisy movie of six cells, 300 frames of 32x32",
    "points": "100 synthetic points near a line, a table of two columns",
}


def read_example(name: str, settings: Settings, progress: Progress) -> Dataset:
    from importlib import resources

    from engine.sources.arrays import SampleBlocks, read_sample_blocks, read_sample_layout
    from engine.sources.stacks import Stack, plan_sample_layout

    if name not in EXAMPLES:
        known = ", ".join(EXAMPLE_PREFIX + other for other in EXAMPLES)
        raise InputError(f"There is no example named {quote_text(name)}. Choose one of {known}.")
    resource = resources.files("resources.examples").joinpath(f"{name}.npz")
    with resource.open("rb") as file, np.load(file) as archive:
        saved = dict(archive)
    pixels = saved["pixels"]
    columns = {
        key.removeprefix("column:"): _make_column(saved[key]) for key in saved if key.startswith("column:")
    }
    if "seconds" in saved:
        stack = Stack("TYX", pixels.shape, pixels.dtype, pixels.__getitem__, seconds=float(saved["seconds"]))
        labels = Labels.without_classes(len(pixels), columns)
        return read_sample_layout(
            name, None, plan_sample_layout(name, stack, settings), labels, settings, progress, None
        )
    dataset = read_sample_blocks(
        name, None, [SampleBlocks(name, pixels.shape, [pixels])], None, settings, progress, None
    )
    if dataset.is_table:
        return replace(dataset, feature_names=tuple(saved["columns"].tolist()))
    files = tuple(saved["files"].tolist())
    classes = Column.from_texts(file.partition("/")[0] for file in files)
    return replace(
        dataset, files=files, labels=Labels("source", "The example's own classes", classes, columns)
    )


def _make_column(values: Array) -> Column:
    column = Column.from_texts(values.tolist()) if values.dtype.kind == "U" else Column.from_numbers(values)
    return replace(column, origin="the example")
