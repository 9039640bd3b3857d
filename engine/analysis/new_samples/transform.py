"""Projection of new samples onto an existing basis."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from engine.analysis.new_samples.novelty import MEASURES, measure_novelty
from engine.analysis.new_samples.p_values import NoveltyResult, judge_novelty
from engine.analysis.new_samples.units import to_known_scale
from engine.analysis.reconstruction import Reconstruction, compare_with_original
from engine.core.dataset import LEFT_OUT_PREFIX, Array, Column, Dataset, SkippedItem, compact_in_place
from engine.core.progress import Progress, iter_blocks, silent
from engine.errors import InputError, SeveralArraysError
from engine.features.kinds import prepare_new_samples
from engine.features.network.patches import PatchBasis, with_patches
from engine.features.objects.specimens import find_specimens
from engine.features.origin import SampleOrigin
from engine.features.samples import Samples
from engine.methods.distances import hotelling_t2
from engine.methods.model import zero_components
from engine.methods.neighbours.exact import find_nearest
from engine.methods.permutation import SIGNIFICANCE_LEVEL
from engine.pipeline.result import Analysis, NoveltyCalibration
from engine.pipeline.subset import NO_OBJECT
from engine.sources.identity.checksums import may_be_read_differently
from engine.sources.reading import read_like

OTHER_READER_NOTE = (
    "An earlier release fitted this analysis, and it read some files of this format wrongly. These scores "
    "may therefore be wrong. Fit the analysis again from its source (Read Again, or --refit), and save it."
)
NEIGHBOUR_COUNT = 5
# A new sample counts as a copy if its nearest neighbour is very close. To test that, take its NEIGHBOUR_COUNT
# nearest neighbours and divide the smallest distance by the largest. The ratio must be below this value.
MAX_COPY_DISTANCE_RATIO = 0.1


@dataclass(frozen=True, eq=False)
class ProjectedSamples:
    """The n new samples on the analysis's basis. The arrays' rows are in the order of `dataset.files`."""

    analysis: Analysis
    dataset: Dataset
    images: Samples  # The new images, prepared as the training images were.
    inputs: Samples  # The features that the model is given.
    scores: Array  # The scores at the analysis's k, shape (n, ...).
    points: Array  # The position on every axis of `analysis.coordinates`, shape (n, c).
    nearest: Array  # The indices of the nearest known samples, nearest first, shape (n, up to 5).
    distances: Array  # The distances to the nearest known samples, shape (n, up to 5).
    predicted: Column  # The class of the nearest labelled sample. The class names are those of the analysis.
    residuals: Array  # The RMSE of each reconstruction, as in `Analysis.errors`, shape (n,).
    t2: Array  # Hotelling's T² of each sample, shape (n,).
    novelty: NoveltyResult
    # The basis that was used to measure the network's patch features. It is None for other features.
    patches: PatchBasis | None

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def unusual(self) -> Array:
        """Return whether each new sample is flagged, shape (n,)."""
        return self.novelty.unusual

    def reconstruct(self, index: int) -> Reconstruction:
        values = self.analysis.model.rebuild(self.scores[index : index + 1])[0]
        return compare_with_original(self.analysis, self.inputs, index, values, self.analysis.k)


def project(
    analysis: Analysis,
    source: str,
    limits: NoveltyCalibration,
    progress: Progress = silent,
    rate: float = SIGNIFICANCE_LEVEL,
) -> ProjectedSamples:
    """Read `source` at the analysis's size and colour, and project it. No original image is needed."""
    settings, known = replace(analysis.settings, class_column=""), analysis.dataset
    # The settings `every` and `array` apply only to the file that was analysed.
    if Path(settings.source).name != Path(source).name:
        settings = replace(settings, every=1, array="")
    means = None
    if settings.missing == "mean" and analysis.inputs is analysis.images and not settings.object:
        means = analysis.in_own_units(analysis.inputs.to_image(analysis.model.mean))
    read = partial(read_like, source, known.shape, known.feature_names, progress=progress, means=means)
    try:
        dataset = read(settings)
    except SeveralArraysError:
        dataset = read(replace(settings, array=analysis.settings.array))
    dataset = to_known_scale(dataset, known, analysis.contrast)
    if known.saved_thumbnails and may_be_read_differently(known.saved_thumbnails.identities, dataset):
        dataset = dataset.with_notes(OTHER_READER_NOTE)
    dataset = dataset if settings.object else _drop_images_with_gaps(dataset, analysis.images.mask)
    return project_dataset(analysis, dataset, limits, progress, rate)


def _drop_images_with_gaps(dataset: Dataset, mask: Array | None) -> Dataset:
    """Skip the images that have missing pixels inside the analysed region."""
    if dataset.missing_pixels is None:
        return dataset
    lacking = (
        dataset.missing_pixels if mask is None else dataset.missing_pixels & np.packbits(mask, axis=1)
    ).any(axis=(1, 2))
    if lacking.all():
        raise InputError(f"Every image of {dataset.name} lacks pixels that the analysis uses. Fill them in.")
    skipped = (
        SkippedItem(dataset.files[row], "it lacks pixels that the analysis uses")
        for row in np.flatnonzero(lacking)
    )
    return replace(compact_in_place(dataset, np.flatnonzero(~lacking)), skipped=(*dataset.skipped, *skipped))


def project_dataset(
    analysis: Analysis,
    dataset: Dataset,
    limits: NoveltyCalibration,
    progress: Progress = silent,
    rate: float = SIGNIFICANCE_LEVEL,
) -> ProjectedSamples:
    """Project samples that are already loaded. They must have the same shape as the analysed samples."""
    model, k, settings, stage = analysis.model, analysis.k, analysis.settings, "Projecting"
    rows, specimens = np.arange(len(dataset.files)), None
    if analysis.specimens:
        specimens = find_specimens(dataset, settings, progress, analysis.specimens.reference_pose)
        rows = np.flatnonzero(specimens.has_object)
    origin = SampleOrigin(dataset, rows, settings, specimens)
    images, samples = prepare_new_samples(origin, progress, analysis.images, analysis.images.mask)
    if specimens and origin.subset_rows is not None:
        empty = (
            SkippedItem(dataset.files[row], LEFT_OUT_PREFIX + NO_OBJECT)
            for row in np.flatnonzero(~specimens.has_object)
        )
        dataset = replace(dataset.take(rows, dataset.pixels[rows]), skipped=(*dataset.skipped, *empty))
    # A scatter plot can show any computed component, so scores are also needed for components after k.
    all_scores = model.project_samples(
        samples, k if model.method.has_matrix_scores else model.n_computed, stage, progress
    )
    points = np.concatenate(
        [
            analysis.coordinates.transform(all_scores[part])
            for part in iter_blocks(len(all_scores), 256, stage, progress)
        ]
    )
    scores, known = (
        zero_components(block, analysis.skipped)
        for block in (model.truncate(all_scores, k), model.reference_scores(k))
    )
    codes = analysis.classes.codes

    near, distances = find_nearest(known, scores, settings.distance, NEIGHBOUR_COUNT, progress)
    predicted, labelled = codes[near[:, 0]], np.flatnonzero(codes >= 0)
    if len(labelled) and (lacking := predicted < 0).any():
        further = find_nearest(known[labelled], scores[lacking], settings.distance, 1, progress)[0]
        predicted[lacking] = codes[labelled[further[:, 0]]]

    squared_errors = np.empty(len(samples))
    for part in iter_blocks(len(samples), samples.block_rows, stage, progress):
        squared_errors[part] = np.square(samples.values(part) - model.rebuild(scores[part])).sum(axis=1)
    calibrated_k = tuple(min(sides) for sides in zip(limits.k, model.n_computed, strict=True))
    measures = measure_novelty(
        model, calibrated_k, samples, limits.spread, "Comparing with the set", progress
    )
    t2, t2_factor = MEASURES.index("T²"), np.ones(len(samples))
    if (
        len(limits.held_out)
        and (copies := distances[:, 0] < MAX_COPY_DISTANCE_RATIO * distances[:, -1]).any()
    ):
        # Components are biased towards their training samples, so a copy of a training sample has a higher T²
        # than a truly new sample. The T² of each copy is scaled down to correct for that.
        training_scores = model.training_scores(calibrated_k)
        t2_factor[copies] = np.clip(
            np.median(limits.held_out[:, t2])
            / (np.median(hotelling_t2(training_scores, training_scores)) or 1),
            1e-6,
            1,
        )
    measures[:, t2] *= t2_factor
    vectors = with_patches(samples)
    patches = limits.patches if vectors else None
    if patches and vectors:
        measures[:, MEASURES.index("worst patch")] = patches.worst_patch_residuals(
            vectors, np.arange(len(samples)), progress
        )
    rounding = 1e-6 * float(np.sqrt(model.spectrum.total / samples.active_size))
    found = judge_novelty(measures, limits, rate, analysis.unit if samples.gain is None else 1, rounding)
    t2_factor[found.measure != t2] = 1
    return ProjectedSamples(
        analysis=analysis,
        dataset=dataset,
        images=images,
        inputs=samples,
        scores=scores,
        points=points,
        nearest=near,
        distances=distances,
        predicted=Column(analysis.classes.names, predicted),
        residuals=analysis.unit * samples.pixel_errors(squared_errors),
        t2=hotelling_t2(model.truncate(all_scores, k), model.training_scores(k)),
        novelty=replace(found, values=found.values / t2_factor, limits=found.limits / t2_factor),
        patches=patches,
    )
