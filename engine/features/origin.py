"""Where the pictures of some samples come from."""

from dataclasses import dataclass

from engine.core.dataset import Array, Dataset
from engine.features.objects.specimens import Specimens
from engine.features.samples import Samples
from engine.settings import Settings


@dataclass(frozen=True, eq=False)
class SampleOrigin:
    dataset: Dataset
    rows: Array  # (N,) ascending
    settings: Settings
    specimens: Specimens | None = None
    earlier_features: Samples | None = None  # features that were extracted before, of any samples

    @property
    def pixels(self) -> Array:
        """What is prepared: the objects if they were found, else the pictures as they were read."""
        return self.specimens.pixels if self.specimens else self.dataset.pixels

    @property
    def subset_rows(self) -> Array | None:
        """The rows, or None if they are all."""
        return None if len(self.rows) == len(self.dataset.files) else self.rows

    @property
    def valid_mask(self) -> Array | None:
        """An object is posed on a background of its own, which has no gaps."""
        return None if self.specimens else self.dataset.find_valid_pixels(self.rows)
