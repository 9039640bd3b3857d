"""The methods, a file each, and the solvers. `engine.core.catalog.METHODS` has a row for each method."""

from importlib import import_module
from itertools import chain

from engine.core.catalog import METHODS
from engine.core.dataset import Column
from engine.core.progress import Progress, iter_blocks, silent
from engine.errors import InputError
from engine.features.samples import Samples
from engine.methods.model import FitParams, Model
from engine.methods.solvers.gram import MAX_MAGNITUDE


def get_model_class(method: str) -> type[Model]:
    module, name = METHODS[method].model_path.rsplit(".", 1)
    found: type[Model] = getattr(import_module(f"{__name__}.{module}"), name)
    return found


def fit(samples: Samples, ask: FitParams, progress: Progress = silent) -> Model:
    """A model with enough eigenvalues for the threshold and the count. It has no scores until `make`."""
    method, what = METHODS[ask.method], "rows" if len(samples.shape) == 1 else "images"
    if method.has_matrix_scores and len(samples.shape) == 1:
        raise InputError(f"{method.title} needs images, and this is a table. Use PCA.")
    if method.needs_classes and not has_enough_classes(ask.classes):
        raise InputError(
            f"{method.title} needs at least two classes, one of them with two {what} to train on. "
            "Choose another label rule or method."
        )
    if are_all_identical(samples):
        where = " inside the region" if samples.mask is not None else ""
        when = " once normalised" if samples.gain is not None else ""
        raise InputError(
            f"All {len(samples):,} {what} are identical{where}{when}, so there is no variation to analyse. "
            f"At least two {what} must differ."
        )
    return get_model_class(ask.method).fit(samples, ask, progress)


def has_enough_classes(classes: Column | None) -> bool:
    """Whether these classes are enough for a method that needs them."""
    return classes is not None and len(classes.counts()) > 1 and classes.sizes[:-1].max() > 1


def are_all_identical(samples: Samples) -> bool:
    # Normalising rounds, so copies that differed in brightness alone are equal only nearly.
    first, rounding = samples.values([0]), 1 / MAX_MAGNITUDE if samples.gain is None else 1e-9
    parts = chain(
        [slice(1, 2)], iter_blocks(len(samples), samples.block_rows)
    )  # the second mostly settles it
    return all(abs(samples.values(part) - first).max(initial=0) <= rounding for part in parts)
