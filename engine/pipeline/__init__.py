"""Runs the stages for the window, the command line and notebooks.

Each function takes the result before, and repeats only the stages whose inputs have changed. Nothing is
kept between calls, so any thread may call, and a failed or cancelled call leaves that result as it was.
"""

from dataclasses import replace

import numpy as np

from engine.core.catalog import METHODS
from engine.core.dataset import Dataset, Grouping, Preview
from engine.core.progress import Progress, silent
from engine.core.setting_types import Rank
from engine.errors import InputError
from engine.features.kinds import extract
from engine.features.objects.specimens import find_specimens
from engine.features.origin import Origin
from engine.features.preparation import prepare
from engine.features.samples import Samples
from engine.figures.color_maps import Contrast
from engine.methods import fit
from engine.methods.clustering.tree import Clustering, Tree, build_tree, cut
from engine.methods.model import Ask, Model
from engine.pipeline.columns import offered, split_of, with_objects
from engine.pipeline.coordinates import coordinates_of
from engine.pipeline.cutting import count_clusters, leading_points
from engine.pipeline.result import Analysis, require_originals
from engine.pipeline.result_cache import ResultCache
from engine.pipeline.subset import chosen_rows, edited
from engine.settings import Settings, has_edits
from engine.sources.identity.checksums import identities_of
from engine.sources.identity.exported_labels import labels_of
from engine.sources.identity.remap import Following, follow
from engine.sources.metadata.rules import with_chosen_class
from engine.sources.reading import read_source


def run(settings: Settings, previous: Analysis | None = None, progress: Progress = silent) -> Analysis:
    """Every stage."""
    return completed(analyse(settings, previous, progress), progress)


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

    if dataset is None:
        if previous and previous.serves(settings):
            dataset = previous.dataset
        elif previous and settings.source == previous.settings.source and has_edits(settings):
            dataset, following = read_again(settings, previous, progress, preview)
        else:
            dataset = read_source(settings, progress, preview)
    settings = following.settings(settings) if following else settings
    old = previous if previous and previous.dataset is dataset else None

    def same(*stages: str) -> bool:
        return old is not None and settings.agrees(old.settings, *stages)

    if old and same("find"):
        specimens = old.specimens
    else:
        require_originals(dataset, "This change")
        specimens = find_specimens(dataset, settings, progress) if settings.object else None

    if old and same("label"):
        found = old.found_labels
    elif old and dataset.stand_ins and settings.labels == old.settings.labels:  # the sheets may be gone too
        found = with_chosen_class(dataset, old.found_labels, settings.class_column)
    else:
        found = labels_of(dataset, settings, progress)
    if old and same("find", "label", "edit"):
        labels = old.labels
    else:
        labels = with_objects(edited(found, dataset.files, settings.class_edits), dataset, specimens)
    if old and labels is old.labels and same("role"):
        columns, split = old.all_columns, old.all_split
    else:
        columns = offered(dataset, labels, settings)
        split = split_of(dataset, columns, settings.split_column)
    if old and labels is old.labels and same("subset"):
        rows, classes = old.rows, old.classes
    elif old and dataset.stand_ins:
        # The subset cannot be chosen again, because the values of the left-out samples were not saved.
        if not replace(settings, unplaced=old.settings.unplaced).agrees(old.settings, "subset"):
            require_originals(dataset, "This change")
        rows, classes = old.rows, labels.classes.take(old.rows)
    else:
        rows = chosen_rows(dataset, labels, settings)
        rows = old.rows if old and np.array_equal(rows, old.rows) else rows
        classes = labels.classes.take(rows)

    origin = Origin(dataset, rows, settings, specimens, previous.samples if previous else None)
    if old and rows is old.rows and same("find", "prepare"):
        pictures = old.pictures
    else:
        require_originals(dataset, "This change")
        earlier = old.pictures if old and rows is old.rows and same("find") else None
        pictures = prepare(
            origin.pixels, origin.some, settings, progress, earlier=earlier, valid=origin.valid
        )
    if old and pictures is old.pictures and same("extract"):
        samples = old.samples
    else:
        require_originals(dataset, "This change")
        samples = extract(pictures, origin, progress)

    method = METHODS[settings.method]
    holds = old and samples is old.samples and same("fit") and (method.nested or same("rank"))
    fitted = old if old and holds and (not method.needs_classes or classes is old.classes) else None
    model, k = _fitted(
        fitted.model if fitted else None, dataset, samples, classes, settings, progress, spare_bytes, at_least
    )
    if len(settings.skipped(k)) == k[-1]:
        raise InputError(f"That would skip all of the k = {k[-1]} components. Raise k, or skip fewer.")
    kept = fitted if fitted and k == fitted.k else None
    if fitted and model is fitted.model and (not method.matrices or (kept and same("measure"))):
        coordinates = fitted.coordinates
    else:
        coordinates = coordinates_of(model, k, settings, progress)

    unit = dataset.unit if samples is pictures else 1.0
    analysis = Analysis(
        settings=settings,
        dataset=dataset,
        found_labels=found,
        labels=labels,
        rows=rows,
        classes=classes,
        pictures=pictures,
        all_columns=columns,
        all_split=split,
        contrast=old.contrast
        if old and same("show")
        else contrast_for(dataset, settings, old.contrast if old else None),
        samples=samples,
        model=model,
        k=k,
        coordinates=coordinates,
        errors=kept.errors
        if kept and same("measure")
        else unit * model.errors(samples, k, settings.skipped(k)),
        # Without the images nothing can be calibrated, so the limits go on being applied at their own k.
        limits=fitted.limits if fitted and (kept or dataset.stand_ins) else None,
        followed=following,
        specimens=specimens,
        cache=old.cache if old else ResultCache(),
    )
    if kept and kept.clustering and same("measure", "tree"):
        return _with_cut(analysis, kept.clustering.tree, kept.clustering)
    return analysis


def contrast_for(dataset: Dataset, settings: Settings, known: Contrast | None = None) -> Contrast:
    channels = dataset.shape[2] if len(dataset.shape) == 3 else 1
    if settings.channel and settings.channel > channels:
        raise InputError(
            f"There is no channel {settings.channel}: the last is {channels}. Choose a lower one."
        )
    channel = settings.channel - 1 if settings.channel and channels > 1 else None
    return (known or Contrast.fitted(dataset.pixels)).showing(dataset.pixels, dataset.bands, channel)


def read_again(
    settings: Settings, previous: Analysis, progress: Progress = silent, preview: Preview | None = None
) -> tuple[Dataset, Following]:
    """The source as it is now, and what became of the samples that `previous` was given."""
    dataset = read_source(settings, progress, preview)
    known = identities_of(previous.dataset, previous.settings, progress)
    following = follow(known, dataset, settings, progress)
    return following.noted(dataset, settings), following


def needs_tree(analysis: Analysis) -> bool:
    return analysis.clustering is None and analysis.settings.linkage != "none"


def completed(analysis: Analysis, progress: Progress = silent) -> Analysis:
    """The analysis with its tree, if the settings ask for one."""
    return cluster(analysis, progress) if needs_tree(analysis) else analysis


def cluster(analysis: Analysis, progress: Progress = silent) -> Analysis:
    """The analysis with its tree."""
    tree = build_tree(analysis.features, analysis.settings.linkage, analysis.settings.distance, progress)
    return _with_cut(analysis, tree)


def _with_cut(analysis: Analysis, tree: Tree, earlier: Clustering | None = None) -> Analysis:
    count = count_clusters(
        tree, analysis.settings.clusters, analysis.classes, lambda: leading_points(analysis)
    )
    return replace(analysis, clustering=earlier if earlier and count == earlier.count else cut(tree, count))


def _fitted(
    model: Model | None,
    dataset: Dataset,
    samples: Samples,
    classes: Grouping,
    settings: Settings,
    progress: Progress,
    spare_bytes: int,
    at_least: int,
) -> tuple[Model, Rank]:
    asked = (max(at_least, settings.k[-1] if settings.k else 1),)
    if model is None or not model.covers(settings.threshold, asked):
        require_originals(dataset, "This change")
        # Twice as many as before, so that a slider that creeps past the end does not solve at every step.
        asked = (max(asked[0], 2 * len(model.spectrum)),) if model else asked
        count = asked[0] if METHODS[settings.method].nested else settings.k[-1] if settings.k else None
        model = fit(samples, Ask(settings.method, settings.threshold, count, classes), progress)
    k = model.rank(settings.threshold, settings.k)
    # The scatter needs a second component even when the first reaches the threshold.
    needed = model.rank(0, tuple(max(side, at_least, 2) for side in k))
    if not model.has_made(needed):
        require_originals(dataset, "This change")
        spare = model.affordable(len(samples), spare_bytes)
        grown = tuple(
            max(sides) for sides in zip(needed, spare, (2 * made for made in model.made), strict=True)
        )
        model = model.make(samples, model.rank(0, grown), progress)
    return model, k
