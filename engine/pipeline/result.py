"""The result of the stages, which the views and the exports draw."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypeVar, TypeVarTuple

import numpy as np

from engine.core.catalog import FEATURES, FeatureKind, Method
from engine.core.dataset import FROM_TABLE, Array, Column, Dataset, Labels
from engine.core.names import find_title
from engine.core.phrases import format_count, format_percent
from engine.core.setting_types import Rank, format_rank
from engine.errors import InputError
from engine.features.network.patches import PatchBasis
from engine.features.objects.specimens import Specimens
from engine.features.origin import SampleOrigin
from engine.features.samples import Samples
from engine.figures.color_maps import Contrast
from engine.methods.clustering.tree import Clustering
from engine.methods.model import Model, zero_components
from engine.pipeline.coordinates import Coordinates
from engine.pipeline.result_cache import ResultCache
from engine.pipeline.variants import name_components
from engine.settings import Settings
from engine.sources.identity.remap import Remapping

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class NoveltyCalibration:
    """What a new sample is measured against; see `engine.analysis.new_samples.novelty`."""

    k: Rank  # at which they were measured, and at which they are applied
    held_out: Array  # (n, measures) of known samples that their model had not seen
    spread: Array | None = None  # (D,) how large residuals usually are at each pixel
    # All that a saved analysis of format 1 has: the highest residual, T² and edges, and the lowest contrast.
    fixed_limits: tuple[float, float, float, float] | None = None
    patches: PatchBasis | None = None  # of the network's


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """A "sample" is an index into the N samples that are analysed; a "row" is one into the data set."""

    settings: Settings
    dataset: Dataset
    source_labels: Labels  # for every row, as the label rule gives them
    labels: Labels  # for every row, with the user's edits
    rows: Array  # (N,) ascending
    classes: Column  # for the N samples; its names are those of the whole data set
    images: Samples  # what a person sees, after preparation; a table's rows
    all_columns: Mapping[str, Column]  # for every row; see `columns.offered`
    all_split: Column | None  # likewise
    contrast: Contrast
    inputs: Samples  # what the model sees: the same, unless the settings choose other features
    model: Model  # made up to k at least
    k: Rank
    coordinates: Coordinates
    errors: Array  # (N,) RMSE of each reconstruction at k, in `unit`
    clustering: Clustering | None = None  # None until the tree is built, or when there is to be none
    calibration: NoveltyCalibration | None = None  # as they were saved, for as long as they hold
    remapping: Remapping | None = None  # if the source was read again for it: what became of the samples
    specimens: Specimens | None = None  # for every row, if objects are found
    cache: ResultCache = field(default_factory=ResultCache)  # shared with later analyses of the data set

    def __repr__(self) -> str:
        return f"<Analysis of {self.dataset.name}: {self.description}; {self.headline}>"

    def __len__(self) -> int:
        return len(self.rows)

    def cached_call(self, name: str, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Return `function(*arguments)`, and keep it in the cache until a call has other arguments.

        Neither the arguments nor the result may refer to the data set or to an Analysis. See ResultCache.
        """
        return self.cache.get_or_compute(name, self.dataset, partial(function, *arguments), arguments)

    @cached_property
    def scores(self) -> Array:
        """At k, with the skipped components at zero."""
        return zero_components(self.model.training_scores(self.k), self.skipped)

    @property
    def features(self) -> Array:
        """The released name of `scores`, which notebooks use. Code in EigenLens must use `scores`."""
        return self.scores

    @property
    def skipped(self) -> tuple[int, ...]:
        return self.settings.skipped_components(self.k)

    @property
    def k_text(self) -> str:
        """Such as "20" or "20 without PC1, PC2"."""
        return self.format_k(self.k)

    def format_k(self, k: Rank) -> str:
        if skipped := self.settings.skipped_components(k):
            return f"{format_rank(k)} without {name_components(self.settings.method, skipped)}"
        return format_rank(k)

    @property
    def variance_kept(self) -> float:
        """The share of the variance that the reconstructions at k keep."""
        return float(1 - self.model.residuals_without(self.k, self.skipped).sum() / self.model.energy.sum())

    @property
    def method(self) -> Method:
        return self.model.method

    @property
    def headline(self) -> str:
        return (
            f"{self.method.title}, k = {self.k_text}: {format_percent(self.variance_kept, 1)} of the variance"
        )

    @property
    def has_images(self) -> bool:
        """Whether a sample can be shown as a picture."""
        return not self.dataset.is_table

    @property
    def components_are_images(self) -> bool:
        """Whether the mean, a component and a reconstruction can be shown as pictures."""
        return len(self.inputs.shape) > 1

    @property
    def is_embedding(self) -> bool:
        """Whether the samples are pictures, but what the model sees and makes is none."""
        return self.has_images and not self.components_are_images

    @property
    def feature_kind(self) -> FeatureKind:
        return FEATURES[self.settings.features]

    @property
    def features_are_pixels(self) -> bool:
        """Whether the model sees the prepared images, or a table's rows, as they are."""
        return self.inputs is self.images

    @property
    def has_exact_features(self) -> bool:
        """Whether the features are those that were fitted. Without the source, pixels are thumbnails."""
        return self.has_originals or not self.features_are_pixels

    @property
    def model_contrast(self) -> Contrast:
        """How the model's own pictures are shown."""
        return self.contrast if self.features_are_pixels else Contrast(0, 1)

    def origin(self, samples: Array) -> SampleOrigin:
        """Of these ascending samples."""
        return SampleOrigin(self.dataset, self.rows[samples], self.settings, self.specimens, self.inputs)

    @property
    def unit(self) -> float:
        """What the model's values are multiplied by, to give errors in the source's own units."""
        return self.dataset.unit if self.features_are_pixels else 1.0

    def in_own_units(self, values: Array) -> Array:
        """The model's values, with a table's scaling undone."""
        if not self.settings.scale or self.images.column_scaling is None:
            return values
        means, deviations = self.images.column_scaling
        return np.asarray(values * deviations + means)

    @property
    def has_originals(self) -> bool:
        """Not in a saved analysis whose samples are missing or changed, which can fit nothing anew."""
        return self.dataset.saved_thumbnails is None

    @property
    def highest_k(self) -> Rank:
        """The highest k at which a sample can be rebuilt without solving again."""
        return self.model.n_eigenvalues if self.has_originals else self.model.n_computed

    @property
    def noun(self) -> str:
        return "image" if self.has_images else "row"

    def format_count(self, count: int) -> str:
        """Such as "400 images" or "1 row"."""
        return format_count(count, self.noun)

    def file(self, sample: int) -> str:
        return self.dataset.files[int(self.rows[sample])]

    def files(self, samples: Array | None = None) -> list[str]:
        rows = self.rows if samples is None else self.rows[samples]
        return list(map(self.dataset.files.__getitem__, rows.tolist()))

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        """The columns that are no features, for the N samples."""
        return {
            name: one.take(self.rows) for name, one in self.all_columns.items() if name in self.labels.columns
        }

    @property
    def split(self) -> Column | None:
        return self.all_split and self.all_split.take(self.rows)

    def can_reuse_dataset(self, settings: Settings) -> bool:
        """Whether these settings read the source as this analysis has it."""
        own, dataset = self.settings, self.dataset
        if not settings.agrees_with(own, "read"):
            return False
        # A table's column of numbers is either a feature or the class.
        was = self.labels.columns.get(self.labels.class_column) if own.class_column else None
        moves = find_title(settings.class_column, dataset.feature_names) or (
            was and was.origin == FROM_TABLE and not was.names
        )
        return settings.class_column == own.class_column or not (dataset.is_table and moves)

    @property
    def has_classes(self) -> bool:
        return bool(self.classes.sizes[:-1].any())

    @property
    def description(self) -> str:
        """Such as "400 images, 40 classes, 92x112 grey"."""
        whole, classes, shape = len(self.dataset.files), len(self.classes.counts()), self.dataset.shape
        count = (
            self.format_count(len(self))
            if len(self) == whole
            else f"{len(self):,} of {self.format_count(whole)}"
        )
        named = "no classes" if not classes else f"{classes} class{'es' if classes > 1 else ''}"
        if not self.has_images:
            return f"{count}, {named}, {shape[0]:,} column{'s' if shape[0] > 1 else ''}"
        kind = f"in {shape[2]:,} channels" if self.dataset.bands else "colour" if len(shape) == 3 else "grey"
        return f"{count}, {named}, {shape[1]}x{shape[0]} {kind}"


def require_originals(dataset: Dataset, what: str) -> None:
    """Refuse work that thumbnails cannot serve. `what` begins the message."""
    if dataset.saved_thumbnails:
        raise InputError(
            f"{what} needs the original images, and the saved analysis has only their thumbnails. "
            "Locate the images first."
        )
