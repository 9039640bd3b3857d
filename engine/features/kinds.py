"""From a data set's pixels to what a person sees of each sample, and on to what the model sees."""

from importlib import import_module

from engine.core.catalog import FEATURES
from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.errors import InputError
from engine.features.origin import Origin
from engine.features.preparation import prepare
from engine.features.samples import Samples


def observe(
    origin: Origin, progress: Progress, reference: Array | None = None, valid: Array | None = None
) -> tuple[Samples, Samples]:
    """The pictures and the features of samples that are new to a model. See `prepare`."""
    pictures = prepare(origin.pixels, origin.some, origin.settings, progress, reference, valid=valid)
    return pictures, extract(pictures, origin, progress)


def extract(pictures: Samples, origin: Origin, progress: Progress) -> Samples:
    """The pictures' features, of the kind in `engine.core.catalog.FEATURES` that the settings name."""
    if not (module := (kind := FEATURES[origin.settings.features]).module):
        return pictures
    if len(pictures.shape) == 1:
        raise InputError(f"The {kind.values} need images, and this is a table.")
    features: Samples = import_module(f"engine.features.{module}").extract(pictures, origin, progress)
    return features
