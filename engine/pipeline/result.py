"""The Analysis, which is the result of the stages. The views and the exports draw from it."""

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
    """The reference values that tell whether a new sample is unusual. See `engine.analysis.new_samples`."""

    k: Rank  # The k that was used to compute these values. New samples must use the same k.
    # Measures of how unusual each known sample is. Each sample was measured with a model that was fitted
    # without it. The shape is (n, measures).
    held_out: Array
    spread: Array | None = None  # The usual size of the residual at each pixel, shape (D,).
    # A saved analysis of format 1 has only these four limits: the maximum residual, the maximum T², the
    # maximum edge measure and the minimum contrast.
    fixed_limits: tuple[float, float, float, float] | None = None
    # The PCA basis of the network's patch embeddings, if the network is used.
    patches: PatchBasis | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The immutable result of all the stages.

    A "row" is an index into the whole data set. A "sample" is an index into the N samples that are analysed,
    which may be a subset of the rows.
    """

    settings: Settings
    dataset: Dataset
    source_labels: Labels  # The labels of every row as they were read, without the user's edits.
    labels: Labels  # The labels of every row, with the user's edits.
    rows: Array  # The row of each analysed sample, in ascending order, shape (N,).
    classes: Column  # The classes of the N samples. The column keeps the class names of the whole data set.
    images: Samples  # The prepared images that the user sees, or the rows of a table.
    # The columns that the user can choose from, with a value for every row. See `list_offered_columns`.
    all_columns: Mapping[str, Column]
    all_split: Column | None  # The split (train, val or test) of every row, or None if there is no split.
    contrast: Contrast
    # The features that the model is given. This is `images` unless the settings choose other features.
    inputs: Samples
    model: Model  # The fitted model. It has at least k components.
    k: Rank
    coordinates: Coordinates
    errors: Array  # The RMSE of each sample's reconstruction at k, multiplied by `unit`, shape (N,).
    # The tree and its clusters. This is None until the tree is built, or if no tree is wanted.
    clustering: Clustering | None = None
    # The reference values for new samples, from a saved file. They are dropped when a change makes them
    # invalid.
    calibration: NoveltyCalibration | None = None
    # If the source was read again for this analysis, this maps the old samples to the new ones.
    remapping: Remapping | None = None
    # The object that was found in each row's image. It is None unless `settings.object` is on.
    specimens: Specimens | None = None
    # The cache of slow results. It is shared with later analyses of the same data set.
    cache: ResultCache = field(default_factory=ResultCache)

    def __repr__(self) -> str:
        return f"<Analysis of {self.dataset.name}: {self.description}; {self.headline}>"

    def __len__(self) -> int:
        return len(self.rows)

    def cached_call(self, name: str, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Return `function(*arguments)`. The result is cached until the arguments change.

        Neither the arguments nor the result may refer to the data set or to an Analysis. See ResultCache.
        """
        return self.cache.get_or_compute(name, self.dataset, partial(function, *arguments), arguments)

    @cached_property
    def scores(self) -> Array:
        """The scores of the samples at k, with the skipped components set to zero."""
        return zero_components(self.model.training_scores(self.k), self.skipped)

    @property
    def features(self) -> Array:
        """An alias of `scores` that notebooks rely on. Code inside EigenLens must use `scores`."""
        return self.scores

    @property
    def skipped(self) -> tuple[int, ...]:
        """The indices of the skipped components, counted from 0."""
        return self.settings.skipped_components(self.k)

    @property
    def k_text(self) -> str:
        """The value of k as text, such as "20" or "20 without PC1, PC2"."""
        return self.format_k(self.k)

    def format_k(self, k: Rank) -> str:
        if skipped := self.settings.skipped_components(k):
            return f"{format_rank(k)} without {name_components(self.settings.method, skipped)}"
        return format_rank(k)

    @property
    def variance_kept(self) -> float:
        """The share of the variance that is kept when the samples are reconstructed from k components."""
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
        """Whether the samples are images, and not the rows of a table."""
        return not self.dataset.is_table

    @property
    def components_are_images(self) -> bool:
        """Whether the mean, the components and the reconstructions can be shown as images."""
        return len(self.inputs.shape) > 1

    @property
    def is_embedding(self) -> bool:
        """Whether the samples are images but their features are vectors, such as network embeddings."""
        return self.has_images and not self.components_are_images

    @property
    def feature_kind(self) -> FeatureKind:
        return FEATURES[self.settings.features]

    @property
    def features_are_pixels(self) -> bool:
        """Whether the model gets the prepared images or table rows directly, with no feature extraction."""
        return self.inputs is self.images

    @property
    def has_exact_features(self) -> bool:
        """Whether `inputs` has the values that the model was fitted to, and not enlarged thumbnails."""
        return self.has_originals or not self.features_are_pixels

    @property
    def model_contrast(self) -> Contrast:
        """The display contrast for the model's images, such as the mean and the reconstructions."""
        return self.contrast if self.features_are_pixels else Contrast(0, 1)

    def origin(self, samples: Array) -> SampleOrigin:
        """Return what a feature extractor needs to know about these samples (ascending indices)."""
        return SampleOrigin(self.dataset, self.rows[samples], self.settings, self.specimens, self.inputs)

    @property
    def unit(self) -> float:
        """The factor that converts the model's errors to the source's own units."""
        return self.dataset.unit if self.features_are_pixels else 1.0

    def in_own_units(self, values: Array) -> Array:
        """Convert the model's values back to a table's own units, if its columns were scaled."""
        if not self.settings.scale or self.images.column_scaling is None:
            return values
        means, deviations = self.images.column_scaling
        return np.asarray(values * deviations + means)

    @property
    def has_originals(self) -> bool:
        """Whether the original samples are available. A new fit needs them.

        This is False for a saved analysis whose source has missing or changed samples.
        """
        return self.dataset.saved_thumbnails is None

    @property
    def highest_k(self) -> Rank:
        """The highest k at which a sample can be reconstructed without a new fit."""
        return self.model.n_eigenvalues if self.has_originals else self.model.n_computed

    @property
    def noun(self) -> str:
        return "image" if self.has_images else "row"

    def format_count(self, count: int) -> str:
        """Format a number of samples, such as "400 images" or "1 row"."""
        return format_count(count, self.noun)

    def file(self, sample: int) -> str:
        return self.dataset.files[int(self.rows[sample])]

    def files(self, samples: Array | None = None) -> list[str]:
        rows = self.rows if samples is None else self.rows[samples]
        return list(map(self.dataset.files.__getitem__, rows.tolist()))

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        """The metadata columns of the N samples. A table's features are not included."""
        return {
            name: column.take(self.rows)
            for name, column in self.all_columns.items()
            if name in self.labels.columns
        }

    @property
    def split(self) -> Column | None:
        return self.all_split and self.all_split.take(self.rows)

    def can_reuse_dataset(self, settings: Settings) -> bool:
        """Tell whether reading the source with these settings would give this analysis's data set."""
        own, dataset = self.settings, self.dataset
        if not settings.agrees_with(own, "read"):
            return False
        # A numeric column of a table is either a feature or the class, never both. The features therefore
        # change when such a column becomes the class, or stops being the class.
        old_class = self.labels.columns.get(self.labels.class_column) if own.class_column else None
        changes_features = find_title(settings.class_column, dataset.feature_names) or (
            old_class and old_class.origin == FROM_TABLE and not old_class.names
        )
        return settings.class_column == own.class_column or not (dataset.is_table and changes_features)

    @property
    def has_classes(self) -> bool:
        return bool(self.classes.sizes[:-1].any())

    @property
    def description(self) -> str:
        """A summary of the samples, such as "400 images, 40 classes, 92x112 grey"."""
        row_count = len(self.dataset.files)
        class_count = len(self.classes.counts())
        shape = self.dataset.shape
        count = self.format_count(row_count)
        if len(self) != row_count:
            count = f"{len(self):,} of {count}"
        classes = "no classes"
        if class_count:
            classes = f"{class_count} class{'es' if class_count > 1 else ''}"
        if not self.has_images:
            return f"{count}, {classes}, {shape[0]:,} column{'s' if shape[0] > 1 else ''}"
        color = "colour" if len(shape) == 3 else "grey"
        if self.dataset.bands:
            color = f"in {shape[2]:,} channels"
        return f"{count}, {classes}, {shape[1]}x{shape[0]} {color}"


def require_originals(dataset: Dataset, what: str) -> None:
    """Raise an InputError if the data set has only saved thumbnails.

    The argument `what` is the start of the message, such as "This change".
    """
    if dataset.saved_thumbnails:
        raise InputError(
            f"{what} needs the original images, and the saved analysis has only their thumbnails. "
            "Locate the images first."
        )
