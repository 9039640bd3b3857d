"""The bundled examples, opened as `example:NAME`. resources/examples/CREDITS.md says where each is from."""

from dataclasses import replace

import numpy as np

from engine.core.dataset import Dataset, Grouping, Labels
from engine.core.names import quoted
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings

PREFIX = "example:"
EXAMPLES = {
    "clothes": "500 Fashion-MNIST pictures of five kinds of clothing, 28x28",
    "hands": "42 synthetic rock, paper and scissors hands, 64x64",
    "points": "100 synthetic points near a line, a table of two columns",
}


def read_example(name: str, settings: Settings, progress: Progress) -> Dataset:
    from importlib import resources

    from engine.sources.arrays import Part, read_parts

    if name not in EXAMPLES:
        known = ", ".join(PREFIX + other for other in EXAMPLES)
        raise InputError(f"There is no example named {quoted(name)}. Choose one of {known}.")
    resource = resources.files("resources.examples").joinpath(f"{name}.npz")
    with resource.open("rb") as file, np.load(file) as archive:
        saved = dict(archive)
    pixels = saved["pixels"]
    dataset = read_parts(name, None, [Part(name, pixels.shape, [pixels])], None, settings, progress, None)
    if dataset.is_table:
        return replace(dataset, columns=tuple(saved["columns"].tolist()))
    files = tuple(saved["files"].tolist())
    classes = Grouping.of(file.partition("/")[0] for file in files)
    return replace(dataset, files=files, labels=Labels("source", "The example's own classes", classes))
