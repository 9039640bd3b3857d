"""Runs the stages for the window, the command line and notebooks.

Each function takes the result before, and repeats only the stages whose inputs have changed. Nothing is
kept between calls, so any thread may call, and a failed or cancelled call leaves that result as it was.
"""

from dataclasses import replace

import numpy as np

from engine.analysis.coordinates import coordinates_of
from engine.analysis.tree import Clustering, Tree, build_tree, cut
from engine.dataset import Dataset, Preview
from engine.display.pictures import Contrast
from engine.identity.exported import labels_of
from engine.identity.following import Following, follow
from engine.identity.record import identities_of
from engine.methods import fit
from engine.methods.model import Model
from engine.prepare import prepare
from engine.progress import Progress, silent
from engine.result import Analysis, require_images
from engine.samples import Samples
from engine.settings import Rank, Settings, has_edits
from engine.sources import read_source
from engine.subset import chosen_rows, edited

READING = ("source", "size", "color", "fit", "background")
PREPARING = ("normalize", "align", "region")


def run(settings: Settings, previous: Analysis | None = None, progress: Progress = silent) -> Analysis:
    """Every stage."""
    analysis = analyse(settings, previous, progress)
    return cluster(analysis, progress) if needs_tree(analysis) else analysis


def analyse(
    settings: Settings,
    previous: Analysis | None = None,
    progress: Progress = silent,
    preview: Preview | None = None,
    spare_bytes: int = 0,
    at_least: int = 0,
    dataset: Dataset | None = None,
    following: Following | None = None,
) -> Analysis:
    """Every stage but the building of a new tree.

    Beyond k, components are made as far as `spare_bytes` allows and up to `at_least`, so that moving k
    finds them ready. A `dataset` that is given takes the place of reading the source, and
    `following` then says which of its samples the settings' edits are on.
    """
    settings.check()

    def same(*names: str) -> bool:
        return previous is not None and all(
            getattr(settings, n) == getattr(previous.settings, n) for n in names
        )

    if dataset is None:
        if previous and not reads_otherwise(settings, previous.settings):
            dataset = previous.dataset
        elif previous and same("source") and has_edits(settings):
            dataset, following = read_again(settings, previous, progress, preview)
        else:
            dataset = read_source(settings, progress, preview)
    settings = following.settings(settings) if following else settings
    before = previous if previous and previous.dataset is dataset else None

    found = before.found_labels if before and same("labels") else labels_of(dataset, settings, progress)
    if before and same("labels", "class_edits"):
        labels = before.labels
    else:
        labels = edited(found, dataset.files, settings.class_edits)
    if before and labels is before.labels and same("classes", "limit", "only", "exclude"):
        rows, classes = before.rows, before.classes
    else:
        rows = chosen_rows(dataset, labels.classes, settings)
        rows = before.rows if before and np.array_equal(rows, before.rows) else rows
        classes = labels.classes.take(rows)

    stand_in = before is not None and before.stand_in
    if before and rows is before.rows and same(*PREPARING):
        samples = before.samples
    else:
        require_images(stand_in, "This change")
        earlier = before.samples if before and rows is before.rows else None
        some = None if len(rows) == len(dataset.files) else rows
        samples = prepare(dataset.pixels, some, settings, progress, earlier=earlier)

    model = before.model if before and samples is before.samples and same("method") else None
    model, k = _fitted(model, samples, settings, progress, spare_bytes, at_least, stand_in)
    kept = before if before and samples is before.samples and same("method") and k == before.k else None
    if before and model is before.model and (settings.method == "pca" or (kept and same("distance"))):
        coordinates = before.coordinates
    else:
        coordinates = coordinates_of(model, k, settings.distance, progress)

    analysis = Analysis(
        settings=settings,
        dataset=dataset,
        found_labels=found,
        labels=labels,
        rows=rows,
        samples=samples,
        contrast=before.contrast if before else Contrast.fitted(dataset.pixels),
        model=model,
        k=k,
        coordinates=coordinates,
        classes=classes,
        errors=kept.errors if kept else dataset.unit * model.errors(samples, k),
        stand_in=stand_in,
        followed=following,
    )
    if kept and kept.clustering and same("linkage", "distance"):
        return _with_cut(analysis, kept.clustering.tree, kept.clustering)
    return analysis


def reads_otherwise(settings: Settings, other: Settings) -> bool:
    return any(getattr(settings, name) != getattr(other, name) for name in READING)


def read_again(
    settings: Settings, previous: Analysis, progress: Progress = silent, preview: Preview | None = None
) -> tuple[Dataset, Following]:
    """The source as it is now, and what became of the samples that `previous` was given."""
    dataset = read_source(settings, progress, preview)
    known = identities_of(previous.dataset, previous.settings, progress)
    return dataset, follow(known, dataset, settings, progress)


def needs_tree(analysis: Analysis) -> bool:
    return analysis.clustering is None and analysis.settings.linkage != "none"


def cluster(analysis: Analysis, progress: Progress = silent) -> Analysis:
    """The analysis with its tree."""
    tree = build_tree(analysis.features, analysis.settings.linkage, analysis.settings.distance, progress)
    return _with_cut(analysis, tree)


def _with_cut(analysis: Analysis, tree: Tree, earlier: Clustering | None = None) -> Analysis:
    classes = len(analysis.classes.counts())
    count = min(
        analysis.settings.clusters or (classes if 1 < classes < max(len(analysis), 4) else tree.widest_gap()),
        tree.leaves,
    )
    return replace(analysis, clustering=earlier if earlier and count == earlier.count else cut(tree, count))


def _fitted(
    model: Model | None,
    samples: Samples,
    settings: Settings,
    progress: Progress,
    spare_bytes: int,
    at_least: int,
    stand_in: bool,
) -> tuple[Model, Rank]:
    asked = (max(at_least, settings.k[-1] if settings.k else 1),)
    if model is None or not model.covers(settings.threshold, asked):
        require_images(stand_in, "This change")
        # Twice as many as before, so that a slider that creeps past the end does not solve at every step.
        asked = (max(asked[0], 2 * len(model.spectrum)),) if model else asked
        model = fit(samples, settings.method, settings.threshold, asked, progress)
    k = model.rank(settings.threshold, settings.k)
    # The scatter needs a second component even when the first reaches the threshold.
    needed = model.rank(0, tuple(max(side, at_least, 2) for side in k))
    if not model.has_made(needed):
        require_images(stand_in, "This change")
        spare = model.affordable(len(samples), spare_bytes)
        grown = tuple(
            max(sides) for sides in zip(needed, spare, (2 * made for made in model.made), strict=True)
        )
        model = model.make(samples, model.rank(0, grown), progress)
    return model, k
