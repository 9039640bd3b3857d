"""The interface that every kind of feature implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import Protocol

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.features.origin import SampleOrigin
from engine.features.samples import ALL, Samples

Arrays = dict[str, Array]


@dataclass(frozen=True)
class FeatureDescription:
    """The words that the window and the report use for a kind of feature."""

    title: str  # The window offers the kind under this title.
    name: str  # The recipe line shows this short name.
    plural: str  # This completes a sentence such as "PCA was applied to the ...".
    methods_sentence: str = ""  # The report's methods paragraph explains the extraction with this text.
    # If the features are computed at a size of their own, the report does not mention the working size.
    uses_working_size: bool = True


class StoredArrays(Protocol):
    """The arrays that `Extractor.save` put into a saved analysis."""

    def has(self, name: str) -> bool: ...

    def array(self, name: str, dtype: str | None, *shape: int | range) -> Array:
        """Read an array, and refuse the file if the dtype or the shape differs. None allows any number."""


class Extractor(ABC):
    """Computes one kind of feature, and stores it in a saved analysis.

    A new kind needs only `extract` and `describe`. By default its values are saved whole, so they do not
    depend on the source. If its features are a subclass of `Samples`, it must save and load the added fields.
    """

    accepts_tables = False

    @abstractmethod
    def extract(self, images: Samples, origin: SampleOrigin, progress: Progress) -> Samples:
        """Compute the features of the prepared images."""

    @abstractmethod
    def describe(self) -> FeatureDescription:
        """Return the words that the window and the report use for this kind of feature."""

    def save(self, features: Samples) -> Arrays:
        """Return the arrays to store. They must hold nothing about the samples that are not analysed."""
        values = features.stored(ALL).reshape(len(features), *features.shape)
        # A saved analysis holds only numbers, so True and False are stored as 1 and 0.
        arrays = {"values": values.astype(np.float32) if values.dtype == bool else values}
        if features.offset is not None and features.gain is not None:
            arrays["offset"] = features.offset
            arrays["gain"] = features.gain
        if features.mask is not None:
            arrays["mask"] = features.mask.astype(np.uint8)
        return arrays

    def read(self, stored: StoredArrays, count: int, shape: tuple[int, ...]) -> Arrays:
        """Read and check the saved arrays of `count` samples. One sample's features have this `shape`."""
        arrays = {"values": stored.array("values", None, count, *shape)}
        if stored.has("gain"):
            arrays["offset"] = stored.array("offset", None, count, prod(shape[2:]))
            arrays["gain"] = stored.array("gain", None, count)
        if stored.has("mask"):
            arrays["mask"] = stored.array("mask", "u1", *shape[:2]).astype(bool)
        return arrays

    def load(self, arrays: Arrays, images: Samples, origin: SampleOrigin) -> Samples:
        """Rebuild the features from the result of `read`. Without the source, the images are thumbnails."""
        return Samples(
            arrays["values"], offset=arrays.get("offset"), gain=arrays.get("gain"), mask=arrays.get("mask")
        )


class ViewExtractor(Extractor):
    """A kind whose features are a view of data that a saved analysis already has. It stores nothing more."""

    def save(self, features: Samples) -> Arrays:
        return {}

    def read(self, stored: StoredArrays, count: int, shape: tuple[int, ...]) -> Arrays:
        return {}

    def load(self, arrays: Arrays, images: Samples, origin: SampleOrigin) -> Samples:
        return self.extract(images, origin, silent)
