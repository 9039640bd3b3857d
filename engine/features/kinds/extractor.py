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

    title: str  # The title of this kind in the window's list of choices.
    name: str  # A short name for the one-line summary of the settings.
    plural: str  # This completes a sentence such as "PCA was applied to the ...".
    methods_sentence: str = ""  # The report's methods paragraph explains the extraction with this text.
    # This is False if the features ignore the working size. The report then does not mention that size.
    uses_working_size: bool = True


class StoredArrays(Protocol):
    """The arrays that `Extractor.save` put into a saved analysis."""

    def has(self, name: str) -> bool: ...

    def array(self, name: str, dtype: str | None, *shape: int | range) -> Array:
        """Read an array, and refuse the file if its dtype or its shape is not the expected one.

        If `dtype` is None, any numeric type is accepted.
        """


class Extractor(ABC):
    """Computes one kind of feature, and stores it in a saved analysis.

    A new kind needs to implement only `extract` and `describe`. By default, all feature values are saved, so
    they can be loaded without the source files. If `extract` returns a subclass of `Samples`, the extractor
    must also save and load the fields that the subclass adds.
    """

    accepts_tables = False

    @abstractmethod
    def extract(self, images: Samples, origin: SampleOrigin, progress: Progress) -> Samples:
        """Compute the features of the prepared images."""

    @abstractmethod
    def describe(self) -> FeatureDescription:
        """Return the words that the window and the report use for this kind of feature."""

    def save(self, features: Samples) -> Arrays:
        """Return the arrays to store. They may hold data of the analysed samples only."""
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
        """Read and check the saved arrays of `count` samples.

        `shape` is the shape of one sample's features.
        """
        arrays = {"values": stored.array("values", None, count, *shape)}
        if stored.has("gain"):
            arrays["offset"] = stored.array("offset", None, count, prod(shape[2:]))
            arrays["gain"] = stored.array("gain", None, count)
        if stored.has("mask"):
            arrays["mask"] = stored.array("mask", "u1", *shape[:2]).astype(bool)
        return arrays

    def load(self, arrays: Arrays, images: Samples, origin: SampleOrigin) -> Samples:
        """Rebuild the features from the result of `read`.

        If the source files are missing, `images` holds the saved thumbnails.
        """
        return Samples(
            arrays["values"], offset=arrays.get("offset"), gain=arrays.get("gain"), mask=arrays.get("mask")
        )


class ViewExtractor(Extractor):
    """An extractor that saves nothing. Its features come directly from other data in the saved analysis."""

    def save(self, features: Samples) -> Arrays:
        return {}

    def read(self, stored: StoredArrays, count: int, shape: tuple[int, ...]) -> Arrays:
        return {}

    def load(self, arrays: Arrays, images: Samples, origin: SampleOrigin) -> Samples:
        return self.extract(images, origin, silent)
