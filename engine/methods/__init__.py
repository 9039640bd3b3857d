"""The decomposition methods, one module each. `engine.core.catalog.METHODS` has a row for each method."""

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
    """Import and return the model class for a key of `METHODS`."""
    module, name = METHODS[method].model_path.rsplit(".", 1)
    model_class: type[Model] = getattr(import_module(f"{__name__}.{module}"), name)
    return model_class


def fit(samples: Samples, params: FitParams, progress: Progress = silent) -> Model:
    """Check the samples, and fit a model with enough eigenvalues for the parameters.

    The model may have no scores until `Model.compute_components` is called.
    """
    method = METHODS[params.method]
    noun = "rows" if len(samples.shape) == 1 else "images"
    if method.has_matrix_scores and len(samples.shape) == 1:
        raise InputError(f"{method.title} needs images, and this is a table. Use PCA.")
    if method.needs_classes and not has_enough_classes(params.classes):
        raise InputError(
            f"{method.title} needs at least two classes, one of them with two {noun} to train on. "
            "Choose another label rule or method."
        )
    if are_all_identical(samples):
        where = " inside the region" if samples.mask is not None else ""
        when = " once normalised" if samples.gain is not None else ""
        raise InputError(
            f"All {len(samples):,} {noun} are identical{where}{when}, so there is no variation to analyse. "
            f"At least two {noun} must differ."
        )
    return get_model_class(params.method).fit(samples, params, progress)


def has_enough_classes(classes: Column | None) -> bool:
    """Return whether there are at least two classes, and one of them has at least two samples."""
    return classes is not None and len(classes.counts()) > 1 and classes.sizes[:-1].max() > 1


def are_all_identical(samples: Samples) -> bool:
    """Return whether all samples have the same prepared values."""
    # Normalised copies of one image can differ by rounding errors if their original brightness differed. So
    # the comparison uses a tolerance.
    first = samples.values([0])
    tolerance = 1 / MAX_MAGNITUDE if samples.gain is None else 1e-9
    parts = chain(
        [slice(1, 2)], iter_blocks(len(samples), samples.block_rows)
    )  # The second sample is checked first, because it usually differs and ends the search.
    return all(abs(samples.values(part) - first).max(initial=0) <= tolerance for part in parts)
