"""The result of the stages, which the views and the exports draw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engine.analysis.coordinates import Coordinates
from engine.analysis.tree import Clustering
from engine.dataset import Array, Dataset, Grouping, Labels
from engine.display.pictures import Contrast
from engine.errors import InputError
from engine.identity.following import Following
from engine.methods.model import Model
from engine.samples import Samples
from engine.settings import Rank, Settings


@dataclass(frozen=True, eq=False)
class Analysis:
    """A "sample" is an index into the N samples that are analysed; a "row" is one into the data set."""

    settings: Settings
    dataset: Dataset
    found_labels: Labels  # for every row, as the label rule gives them
    labels: Labels  # for every row, with the user's edits
    rows: Array  # (N,) ascending
    samples: Samples
    contrast: Contrast
    model: Model  # made up to k at least
    k: Rank
    coordinates: Coordinates
    classes: Grouping  # for the N samples; its names are those of the whole data set
    errors: Array  # (N,) RMSE of each reconstruction at k, in the source's units (`Dataset.unit`)
    clustering: Clustering | None = None  # None until the tree is built, or when there is to be none
    # A saved analysis whose images are missing or changed has its thumbnails for pixels, and cannot refit.
    stand_in: bool = False
    followed: Following | None = None  # if the source was read again for it: what became of the samples

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def features(self) -> Array:
        return self.model.features(self.k)

    @property
    def variance_kept(self) -> float:
        """The share of the variance that the reconstructions at k keep."""
        return float(1 - self.model.residuals(self.k).sum() / self.model.energy.sum())

    @property
    def is_table(self) -> bool:
        return self.dataset.is_table

    @property
    def noun(self) -> str:
        return "row" if self.is_table else "image"

    def counted(self, count: int) -> str:
        """Such as "400 images" or "1 row"."""
        return f"{count:,} {self.noun}{'' if count == 1 else 's'}"

    def file(self, sample: int) -> str:
        return self.dataset.files[int(self.rows[sample])]

    def files(self, samples: Array | None = None) -> list[str]:
        rows = self.rows if samples is None else self.rows[samples]
        return [self.dataset.files[row] for row in rows.tolist()]

    @property
    def extras(self) -> Mapping[str, Grouping]:
        """The split and a labels file's further columns, for the N samples."""
        return {name: grouping.take(self.rows) for name, grouping in self.labels.extras.items()}

    @property
    def has_classes(self) -> bool:
        return bool(np.any(self.classes.codes >= 0))

    @property
    def description(self) -> str:
        """Such as "400 images, 40 classes, 92x112 grey"."""
        whole, classes, shape = len(self.dataset.files), len(self.classes.counts()), self.samples.shape
        count = self.counted(len(self)) if len(self) == whole else f"{len(self):,} of {self.counted(whole)}"
        named = "no classes" if not classes else f"{classes} class{'es' if classes > 1 else ''}"
        if self.is_table:
            return f"{count}, {named}, {shape[0]:,} column{'s' if shape[0] > 1 else ''}"
        return f"{count}, {named}, {shape[1]}x{shape[0]} {'colour' if len(shape) == 3 else 'grey'}"


def rank_text(k: Rank) -> str:
    return "×".join(str(side) for side in k)


def require_images(stand_in: bool, what: str) -> None:
    """Refuse work that thumbnails cannot serve. `what` begins the message."""
    if stand_in:
        raise InputError(
            f"{what} needs the original images, and the saved analysis has only their thumbnails. "
            "Locate the images first."
        )
