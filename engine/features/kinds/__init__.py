"""The kinds of feature, one module each. `engine.core.catalog.FEATURES` has a row for each kind."""

from importlib import import_module

from engine.core.catalog import FEATURES
from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.errors import InputError
from engine.features.kinds.extractor import Extractor, FeatureDescription
from engine.features.origin import SampleOrigin
from engine.features.preparation import prepare
from engine.features.samples import Samples


def get_extractor(kind: str) -> Extractor:
    """Return the extractor for a value of the setting `features`."""
    module, name = FEATURES[kind].extractor.rsplit(".", 1)
    extractor: Extractor = getattr(import_module(f"{__name__}.{module}"), name)()
    return extractor


def describe_features(kind: str) -> FeatureDescription:
    """Return the words that the window and the report use for a value of the setting `features`."""
    return get_extractor(kind).describe()


def prepare_new_samples(
    origin: SampleOrigin, progress: Progress, training: Samples | None = None, valid: Array | None = None
) -> tuple[Samples, Samples]:
    """Return the prepared images and the features of new samples. See `prepare` for the parameters."""
    images = prepare(origin.pixels, origin.subset_rows, origin.settings, progress, training, valid=valid)
    return images, extract(images, origin, progress)


def extract(images: Samples, origin: SampleOrigin, progress: Progress) -> Samples:
    """Compute the kind of feature that the settings name."""
    extractor = get_extractor(origin.settings.features)
    if len(images.shape) == 1 and not extractor.accepts_tables:
        raise InputError(f"The {extractor.describe().plural} need images, and this is a table.")
    return extractor.extract(images, origin, progress)
