"""The origin of a set of samples: the data set, the rows and the settings that were used to make them."""

from dataclasses import dataclass

from engine.core.dataset import Array, Dataset
from engine.features.objects.specimens import Specimens
from engine.features.samples import Samples
from engine.settings import Settings


@dataclass(frozen=True, eq=False)
class SampleOrigin:
    """Everything that an extractor may need besides the prepared images."""

    dataset: Dataset
    rows: Array  # The samples' rows in the data set, in ascending order, shape (N,).
    settings: Settings
    specimens: Specimens | None = None
    # Features from an earlier analysis, which may be reused. They can belong to other samples.
    earlier_features: Samples | None = None

    @property
    def pixels(self) -> Array:
        """The pixels to prepare: the posed objects if there are any, and otherwise the data set's images."""
        return self.specimens.pixels if self.specimens else self.dataset.pixels

    @property
    def subset_rows(self) -> Array | None:
        """The rows, or None if all rows of the data set are used."""
        return None if len(self.rows) == len(self.dataset.files) else self.rows

    @property
    def valid_mask(self) -> Array | None:
        """The mask (H, W) of the pixels that have a value in every image, or None if no pixel is missing.

        Posed objects are drawn on a new background, so they have no missing pixels.
        """
        return None if self.specimens else self.dataset.find_valid_pixels(self.rows)
