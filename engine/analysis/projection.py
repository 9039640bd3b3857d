"""New samples on an existing basis, and the limits beyond which one is unlike the set."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.distances import hotelling
from engine.analysis.novelty import novelty
from engine.analysis.recognition import features_of
from engine.analysis.reconstruction import Reconstruction, beside
from engine.analysis.search import nearest
from engine.dataset import Array, Dataset, Grouping
from engine.methods import all_alike, fit
from engine.prepare import prepare
from engine.progress import Progress, blocks, silent
from engine.result import Analysis, require_images
from engine.samples import Samples
from engine.settings import Rank
from engine.sources import read_like
from engine.subset import ranks_in_class

FOLDS = 5
HELD_OUT = 1_000
"""Folds are fitted until this many samples have been held out, so a large set needs only one."""
DEVIATIONS = np.array([4.5, 4.5, 3.0])
"""How far above the held-out median each limit lies. The edges vary least from one new face to another."""
NEIGHBOURS = 5
CAUSES = (
    "it is rebuilt badly",
    "its scores are extreme",
    "its edges are like those of no known image",
    "it is nearly blank",
)


@dataclass(frozen=True)
class Limits:
    """A sample beyond any of these is unusual. The numbers are finite, so JSON can hold them."""

    k: Rank  # at which they were measured, and at which they are applied
    residual: float  # RMSE in prepared values: pixel values, unless the images are normalised
    t2: float
    edges: float  # see `novelty`
    contrast: float  # a lower limit, on the standard deviation within a picture


@dataclass(frozen=True, eq=False)
class Projected:
    """Arrays have a row for each of the n new samples, in the order of `dataset.files`."""

    analysis: Analysis
    dataset: Dataset
    samples: Samples  # prepared as the training samples were
    features: Array  # (n, ...) at the analysis's k
    points: Array  # (n, c) on every axis of `analysis.coordinates`
    nearest: Array  # (n, up to 5) samples of the analysis, nearest first
    distances: Array  # (n, up to 5)
    predicted: Grouping  # the class of the nearest sample that has one; the names are the analysis's
    residuals: Array  # (n,) RMSE, as in `Analysis.errors`
    t2: Array  # (n,)
    beyond: Array  # (n, 4) bool: past the limit of the residual, T², the edges, the contrast

    def __len__(self) -> int:
        return len(self.features)

    @property
    def unusual(self) -> Array:
        """(n,) bool."""
        return np.asarray(self.beyond.any(axis=1))

    def why_unusual(self, index: int) -> str:
        """A sentence; empty for an ordinary sample."""
        causes = [cause for cause, past in zip(CAUSES, self.beyond[index], strict=True) if past]
        return f"Unlike the set: {'; '.join(causes)}." if causes else ""

    def reconstruct(self, index: int) -> Reconstruction:
        values = self.analysis.model.rebuild(self.features[index : index + 1])[0]
        return beside(self.analysis, self.samples, index, values, self.analysis.k)


def calibrate(analysis: Analysis, progress: Progress = silent) -> Limits:
    """By cross-validation: a model rebuilds its own samples far better than any new one."""
    require_images(analysis.stand_in, "Calibrating")
    samples, folds, measures = analysis.samples, _folds(analysis), list[Array]()
    for fold in np.unique(folds):
        stage = "Calibrating on held-out samples"

        def report(_: str, done: int, total: int, stage: str = stage) -> None:
            progress(stage, done, total)

        known = samples.take(np.flatnonzero(folds != fold))
        if sum(map(len, measures)) < HELD_OUT and not all_alike(known):
            held = np.random.default_rng(0).permutation(np.flatnonzero(folds == fold))[: 2 * HELD_OUT]
            model = fit(known, analysis.settings.method, 0, analysis.k, report)
            k = model.rank(0, analysis.k)
            measures.append(novelty(model.make(known, k, report), k, samples.take(held), stage, progress))

    spread = float(np.sqrt(analysis.model.spectrum.total / samples.active_size))
    if not measures:  # two samples: nothing can be held out, so only what is far from both is unusual
        return Limits(analysis.k, 2 * spread, 9.0 * analysis.k[-1], 0.9, 0.0)
    values, contrasts = np.split(np.concatenate(measures), [3], axis=1)
    values[:, 1] **= 0.5  # T is about as symmetric as the other two; T² is not
    middle, high, highest = np.quantile(values, (0.5, 0.9, 0.98), axis=0)
    # Only the upper tail matters; 1.28 deviations reach a normal's 90%. Few samples understate it.
    deviation = np.maximum((high - middle) / 1.28, middle / len(values))
    residual, t, edges = np.maximum(middle + DEVIATIONS * deviation, highest).tolist()
    # With every component kept the residuals are rounding.
    residual, edges = max(residual, 1e-6 * spread), max(edges, 1e-3)
    # A tiny set's folds have fewer components than its model, and so a smaller T² than its own samples.
    t2 = max(t**2, 9.0, 2 * float(np.median(hotelling(analysis.features, analysis.features))))
    return Limits(analysis.k, residual, t2, edges, float(np.quantile(contrasts, 0.01)) / 2)


def _folds(analysis: Analysis) -> Array:
    """(N,) each sample's fold, such that what is held out is as new as a later sample will be."""
    codes = analysis.classes.codes + 1
    sizes = np.bincount(codes)
    present = sizes > 0
    if sizes[0] == 0 and present.sum() >= FOLDS and (present.sum() >= 20 or sizes.max() <= 30):
        # Many or small classes are individuals, and a new picture may be of one that was never seen.
        turns = (np.cumsum(present) - 1)[codes]
    else:
        # Neighbouring files are often of one sitting, so they are held out together.
        turns = ranks_in_class(analysis.classes) * FOLDS // sizes[codes] + codes
    folds: Array = turns % FOLDS
    return folds


def project(analysis: Analysis, source: str, limits: Limits, progress: Progress = silent) -> Projected:
    """Reads `source` at the analysis's size and colour. The original images are not needed."""
    shape, columns = analysis.model.shape, analysis.dataset.columns
    return project_dataset(
        analysis, read_like(source, shape, columns, analysis.settings, progress), limits, progress
    )


def project_dataset(
    analysis: Analysis, dataset: Dataset, limits: Limits, progress: Progress = silent
) -> Projected:
    """For samples that are at hand already, in the shape of the analysis's."""
    model, k, settings, stage = analysis.model, analysis.k, analysis.settings, "Projecting"
    samples = prepare(dataset.pixels, None, settings, progress, analysis.samples.reference)
    # PCA's scatter can show any component that is made, also beyond k.
    placed = features_of(model, samples, model.made if model.method == "pca" else k, stage, progress)
    points = np.concatenate(
        [analysis.coordinates.place(placed[part]) for part in blocks(len(placed), 256, stage, progress)]
    )
    features, known, codes = model.truncate(placed, k), analysis.features, analysis.classes.codes

    near, distances = nearest(known, features, settings.distance, NEIGHBOURS, progress)
    predicted, labelled = codes[near[:, 0]], np.flatnonzero(codes >= 0)
    if len(labelled) and (lacking := predicted < 0).any():
        further = nearest(known[labelled], features[lacking], settings.distance, 1, progress)[0]
        predicted[lacking] = codes[labelled[further[:, 0]]]

    left = np.empty(len(samples))
    for part in blocks(len(samples), samples.block_rows, stage, progress):
        left[part] = np.square(samples.values(part) - model.rebuild(features[part])).sum(axis=1)
    judged = tuple(min(sides) for sides in zip(limits.k, model.made, strict=True))
    measures = novelty(model, judged, samples, "Comparing with the set", progress)
    return Projected(
        analysis=analysis,
        dataset=dataset,
        samples=samples,
        features=features,
        points=points,
        nearest=near,
        distances=distances,
        predicted=Grouping(analysis.classes.names, predicted),
        residuals=analysis.dataset.unit * samples.pixel_errors(left),
        t2=hotelling(features, known),
        beyond=measures * (1, 1, 1, -1) > (limits.residual, limits.t2, limits.edges, -limits.contrast),
    )
