"""The bundled examples, opened as `example:NAME`."""

import numpy as np

from engine.dataset import Dataset, Found, Grouping, Labels
from engine.errors import InputError

PREFIX = "example:"
EXAMPLES = {
    "clothes": "500 Fashion-MNIST pictures of five kinds of clothing, 28x28",
    "points": "100 synthetic points near a line, a table of two columns",
}


def read_example(name: str) -> Dataset:
    if name not in EXAMPLES:
        known = ", ".join(PREFIX + other for other in EXAMPLES)
        raise InputError(f"There is no example named '{name}'. Choose one of {known}.")
    if name == "points":
        random = np.random.default_rng(0)
        x = random.uniform(0.2, 1, 100)
        values = np.column_stack([x, 0.8 * x + random.normal(0, 0.1, 100)])
        return Dataset(name, values, tuple(f"points#{i}" for i in range(100)), columns=("x", "y"))
    from importlib import resources

    with (
        resources.files("resources.examples").joinpath(f"{name}.npz").open("rb") as file,
        np.load(file) as saved,
    ):
        pixels, files = saved["pixels"], tuple(saved["files"].tolist())
    labels = Labels("source", "The example's classes", Grouping.of(file.partition("/")[0] for file in files))
    found = Found({f"{pixels.shape[2]}x{pixels.shape[1]}": len(files)}, {"8-bit": len(files)})
    return Dataset(name, pixels, files, labels=labels, found=found)
