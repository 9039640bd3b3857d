"""Put new samples on an existing basis."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from engine.analysis.new_samples.novelty import MEASURES, novelty
from engine.analysis.new_samples.p_values import Verdicts, verdicts
from engine.analysis.new_samples.units import to_known_scale
from engine.analysis.reconstruction import Reconstruction, beside
from engine.core.dataset import LEFT_OUT, Array, Dataset, Grouping, Skipped, compacted
from engine.core.progress import Progress, blocks, silent
from engine.errors import InputError, SeveralArrays
from engine.features.kinds import observe
from engine.features.network.patches import PatchBasis, with_patches
from engine.features.objects.specimens import find_specimens
from engine.features.origin import Origin
from engine.features.samples import Samples
from engine.methods.distances import hotelling
from engine.methods.model import without
from engine.methods.neighbours.exact import nearest
from engine.methods.permutation import LEVEL
from engine.pipeline.result import Analysis, Limits
from engine.pipeline.subset import NO_OBJECT
from engine.sources.identity.checksums import may_be_read_differently
from engine.sources.reading import read_like

OTHER_READER = (
    "An earlier release fitted this analysis, and it read some files of this format wrongly. These scores "
    "may therefore be wrong. Fit the analysis again from its source (Read Again, or --refit), and save it."
)
NEIGHBOURS = 5
COPY = 0.1  # of the distance to the last neighbour: what is nearer to the first is that sample again


@dataclass(frozen=True, eq=False)
class Projected:
    """Arrays have a row for each of the n new samples, in the order of `dataset.files`."""

    analysis: Analysis
    dataset: Dataset
    pictures: Samples  # prepared as the training samples were
    samples: Samples
    features: Array  # (n, ...) at the analysis's k
    points: Array  # (n, c) on every axis of `analysis.coordinates`
    nearest: Array  # (n, up to 5) samples of the analysis, nearest first
    distances: Array  # (n, up to 5)
    predicted: Grouping  # the class of the nearest sample that has one; the names are the analysis's
    residuals: Array  # (n,) RMSE, as in `Analysis.errors`
    t2: Array  # (n,)
    verdicts: Verdicts
    patches: PatchBasis | None  # that the network's were measured against

    def __len__(self) -> int:
        return len(self.features)

    @property
    def unusual(self) -> Array:
        """(n,) bool."""
        return self.verdicts.unusual

    def reconstruct(self, index: int) -> Reconstruction:
        values = self.analysis.model.rebuild(self.features[index : index + 1])[0]
        return beside(self.analysis, self.samples, index, values, self.analysis.k)


def project(
    analysis: Analysis, source: str, limits: Limits, progress: Progress = silent, rate: float = LEVEL
) -> Projected:
    """Reads `source` at the analysis's size and colour. The original images are not needed."""
    settings, known = replace(analysis.settings, class_column=""), analysis.dataset
    if Path(settings.source).name != Path(source).name:  # these choices were about that one file
        settings = replace(settings, every=1, array="")
    means = None
    if settings.missing == "mean" and analysis.samples is analysis.pictures and not settings.object:
        means = analysis.in_own_units(analysis.samples.to_picture(analysis.model.mean))
    read = partial(read_like, source, known.shape, known.columns, progress=progress, means=means)
    try:
        dataset = read(settings)
    except SeveralArrays:
        dataset = read(replace(settings, array=analysis.settings.array))
    dataset = to_known_scale(dataset, known, analysis.contrast)
    if known.stand_ins and may_be_read_differently(known.stand_ins.identities, dataset):
        dataset = dataset.noting(OTHER_READER)
    dataset = dataset if settings.object else _without_gaps(dataset, analysis.pictures.mask)
    return place(analysis, dataset, limits, progress, rate)


def _without_gaps(dataset: Dataset, mask: Array | None) -> Dataset:
    """Less the images that lack a pixel which the analysis uses."""
    if dataset.gaps is None:
        return dataset
    lacking = (dataset.gaps if mask is None else dataset.gaps & np.packbits(mask, axis=1)).any(axis=(1, 2))
    if lacking.all():
        raise InputError(f"Every image of {dataset.name} lacks pixels that the analysis uses. Fill them in.")
    skipped = (
        Skipped(dataset.files[row], "it lacks pixels that the analysis uses")
        for row in np.flatnonzero(lacking)
    )
    return replace(compacted(dataset, np.flatnonzero(~lacking)), skipped=(*dataset.skipped, *skipped))


def place(
    analysis: Analysis, dataset: Dataset, limits: Limits, progress: Progress = silent, rate: float = LEVEL
) -> Projected:
    """Project samples that have been read already, in the same shape as the analysed ones."""
    model, k, settings, stage = analysis.model, analysis.k, analysis.settings, "Projecting"
    rows, specimens = np.arange(len(dataset.files)), None
    if analysis.specimens:
        specimens = find_specimens(dataset, settings, progress, analysis.specimens.framing)
        rows = np.flatnonzero(specimens.found)
    origin = Origin(dataset, rows, settings, specimens)
    pictures, samples = observe(origin, progress, analysis.pictures, analysis.pictures.mask)
    if specimens and origin.some is not None:
        empty = (
            Skipped(dataset.files[row], LEFT_OUT + NO_OBJECT) for row in np.flatnonzero(~specimens.found)
        )
        dataset = replace(dataset.take(rows, dataset.pixels[rows]), skipped=(*dataset.skipped, *empty))
    # A scatter of scores can show any component that is made, also beyond k.
    placed = model.features_of(samples, k if model.method.matrices else model.made, stage, progress)
    points = np.concatenate(
        [analysis.coordinates.place(placed[part]) for part in blocks(len(placed), 256, stage, progress)]
    )
    features, known = (
        without(one, analysis.skipped) for one in (model.truncate(placed, k), model.references(k))
    )
    codes = analysis.classes.codes

    near, distances = nearest(known, features, settings.distance, NEIGHBOURS, progress)
    predicted, labelled = codes[near[:, 0]], np.flatnonzero(codes >= 0)
    if len(labelled) and (lacking := predicted < 0).any():
        further = nearest(known[labelled], features[lacking], settings.distance, 1, progress)[0]
        predicted[lacking] = codes[labelled[further[:, 0]]]

    left = np.empty(len(samples))
    for part in blocks(len(samples), samples.block_rows, stage, progress):
        left[part] = np.square(samples.values(part) - model.rebuild(features[part])).sum(axis=1)
    judged = tuple(min(sides) for sides in zip(limits.k, model.made, strict=True))
    measures = novelty(model, judged, samples, limits.spread, "Comparing with the set", progress)
    t2, share = MEASURES.index("T²"), np.ones(len(samples))
    if len(limits.held) and (copies := distances[:, 0] < COPY * distances[:, -1]).any():
        # Components lean towards their own samples, whose T² is therefore higher than a new one's.
        own = model.features(judged)
        share[copies] = np.clip(
            np.median(limits.held[:, t2]) / (np.median(hotelling(own, own)) or 1), 1e-6, 1
        )
    measures[:, t2] *= share
    vectors = with_patches(samples)
    patches = limits.patches if vectors else None
    if patches and vectors:
        measures[:, MEASURES.index("worst patch")] = patches.worst(vectors, np.arange(len(samples)), progress)
    rounding = 1e-6 * float(np.sqrt(model.spectrum.total / samples.active_size))
    found = verdicts(measures, limits, rate, analysis.unit if samples.gain is None else 1, rounding)
    share[found.measure != t2] = 1
    return Projected(
        analysis=analysis,
        dataset=dataset,
        pictures=pictures,
        samples=samples,
        features=features,
        points=points,
        nearest=near,
        distances=distances,
        predicted=Grouping(analysis.classes.names, predicted),
        residuals=analysis.unit * samples.pixel_errors(left),
        t2=hotelling(model.truncate(placed, k), model.features(k)),
        verdicts=replace(found, values=found.values / share, limits=found.limits / share),
        patches=patches,
    )
