"""Runs the stages for the window, the command line and notebooks.

Each function takes the result before, and repeats only the stages whose inputs have changed. Nothing is
kept between calls, so any thread may call, and a failed or cancelled call leaves that result as it was.
"""

from dataclasses import replace

import numpy as np

from engine.core.catalog import METHODS
from engine.core.dataset import Column, Dataset, Preview
from engine.core.progress import Progress, silent
from engine.core.setting_types import Rank
from engine.errors import InputError
from engine.features.kinds import extract
from engine.features.objects.specimens import find_specimens
from engine.features.origin import SampleOrigin
from engine.features.preparation import prepare
from engine.features.samples import Samples
from engine.figures.color_maps import Contrast
from engine.methods import fit
from engine.methods.clustering.tree import Clustering, Tree, build_tree, cut_tree
from engine.methods.model import FitParams, Model
from engine.pipeline.columns import list_offered_columns, read_split, with_object_columns
from engine.pipeline.coordinates import compute_coordinates
from engine.pipeline.cutting import count_clusters, leading_points
from engine.pipeline.result import Analysis, require_originals
from engine.pipeline.result_cache import ResultCache
from engine.pipeline.subset import apply_class_edits, choose_rows
from engine.settings import Settings, has_edits
from engine.sources.identity.checksums import compute_identities
from engine.sources.identity.exported_labels import load_labels
from engine.sources.identity.remap import Remapping, compute_remapping
from engine.sources.metadata.rules import with_chosen_class
from engine.sources.reading import read_source


def run(settings: Settings, previous: Analysis | None = None, progress: Progress = silent) -> Analysis:
    """Every stage."""
    return with_tree_if_needed(analyse(settings, previous, progress), progress)


def analyse(
    settings: Settings,
    previous: Analysis | None = None,
    progress: Progress = silent,
    preview: Preview | None = None,
    spare_bytes: int = 0,
    at_least: int = 0,
    dataset: Dataset | None = None,
    following: Remapping | None = None,
) -> Analysis:
    """Every stage but the building of a new tree.

    Beyond k, components are made as far as `spare_bytes` allows and up to `at_least`, so that moving k
    finds them ready. A `dataset` that is given takes the place of reading the source, and
    `following` then says which of its samples the settings' edits are on.
    """
    settings.check()

    if dataset is None:
        if previous and previous.can_reuse_dataset(settings):
            dataset = previous.dataset
        elif previous and settings.source == previous.settings.source and has_edits(settings):
            dataset, following = read_again(settings, previous, progress, preview)
        else:
            dataset = read_source(settings, progress, preview)
    settings = following.remap_settings(settings) if following else settings
    old = previous if previous and previous.dataset is dataset else None

    def same(*stages: str) -> bool:
        return old is not None and settings.agrees_with(old.settings, *stages)

    if old and same("find"):
        specimens = old.specimens
    else:
        require_originals(dataset, "This change")
        specimens = find_specimens(dataset, settings, progress) if settings.object else None

    if old and same("label"):
        found = old.source_labels
    elif (
        old and dataset.saved_thumbnails and settings.labels == old.settings.labels
    ):  # the sheets may be gone too
        found = with_chosen_class(dataset, old.source_labels, settings.class_column)
    else:
        found = load_labels(dataset, settings, progress)
    if old and same("find", "label", "edit"):
        labels = old.labels
    else:
        labels = with_object_columns(
            apply_class_edits(found, dataset.files, settings.class_edits), dataset, specimens
        )
    if old and labels is old.labels and same("role"):
        columns, split = old.all_columns, old.all_split
    else:
        columns = list_offered_columns(dataset, labels, settings)
        split = read_split(dataset, columns, settings.split_column)
    if old and labels is old.labels and same("subset"):
        rows, classes = old.rows, old.classes
    elif old and dataset.saved_thumbnails:
        # The subset cannot be chosen again, because the values of the left-out samples were not saved.
        if not replace(settings, unplaced=old.settings.unplaced).agrees_with(old.settings, "subset"):
            require_originals(dataset, "This change")
        rows, classes = old.rows, labels.classes.take(old.rows)
    else:
        rows = choose_rows(dataset, labels, settings)
        rows = old.rows if old and np.array_equal(rows, old.rows) else rows
        classes = labels.classes.take(rows)

    origin = SampleOrigin(dataset, rows, settings, specimens, previous.inputs if previous else None)
    if old and rows is old.rows and same("find", "prepare"):
        pictures = old.images
    else:
        require_originals(dataset, "This change")
        earlier = old.images if old and rows is old.rows and same("find") else None
        pictures = prepare(
            origin.pixels, origin.subset_rows, settings, progress, earlier=earlier, valid=origin.valid_mask
        )
    if old and pictures is old.images and same("extract"):
        samples = old.inputs
    else:
        require_originals(dataset, "This change")
        samples = extract(pictures, origin, progress)

    method = METHODS[settings.method]
    holds = old and samples is old.inputs and same("fit") and (method.is_nested or same("rank"))
    fitted = old if old and holds and (not method.needs_classes or classes is old.classes) else None
    model, k = _fit_model(
        fitted.model if fitted else None, dataset, samples, classes, settings, progress, spare_bytes, at_least
    )
    if len(settings.skipped_components(k)) == k[-1]:
        raise InputError(f"That would skip all of the k = {k[-1]} components. Raise k, or skip fewer.")
    kept = fitted if fitted and k == fitted.k else None
    if fitted and model is fitted.model and (not method.has_matrix_scores or (kept and same("measure"))):
        coordinates = fitted.coordinates
    else:
        coordinates = compute_coordinates(model, k, settings, progress)

    unit = dataset.unit if samples is pictures else 1.0
    analysis = Analysis(
        settings=settings,
        dataset=dataset,
        source_labels=found,
        labels=labels,
        rows=rows,
        classes=classes,
        images=pictures,
        all_columns=columns,
        all_split=split,
        contrast=old.contrast
        if old and same("show")
        else contrast_for(dataset, settings, old.contrast if old else None),
        inputs=samples,
        model=model,
        k=k,
        coordinates=coordinates,
        errors=kept.errors
        if kept and same("measure")
        else unit * model.errors(samples, k, settings.skipped_components(k)),
        # Without the images nothing can be calibrated, so the limits go on being applied at their own k.
        calibration=fitted.calibration if fitted and (kept or dataset.saved_thumbnails) else None,
        remapping=following,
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
    return (known or Contrast.from_pixels(dataset.pixels)).for_channels(
        dataset.pixels, dataset.bands, channel
    )


def read_again(
    settings: Settings, previous: Analysis, progress: Progress = silent, preview: Preview | None = None
) -> tuple[Dataset, Remapping]:
    """The source as it is now, and what became of the samples that `previous` was given."""
    dataset = read_source(settings, progress, preview)
    known = compute_identities(previous.dataset, previous.settings, progress)
    following = compute_remapping(known, dataset, settings, progress)
    return following.add_notes(dataset, settings), following


def needs_tree(analysis: Analysis) -> bool:
    return analysis.clustering is None and analysis.settings.linkage != "none"


def with_tree_if_needed(analysis: Analysis, progress: Progress = silent) -> Analysis:
    """The analysis with its tree, if the settings ask for one."""
    return cluster(analysis, progress) if needs_tree(analysis) else analysis


def cluster(analysis: Analysis, progress: Progress = silent) -> Analysis:
    """The analysis with its tree."""
    tree = build_tree(analysis.scores, analysis.settings.linkage, analysis.settings.distance, progress)
    return _with_cut(analysis, tree)


def _with_cut(analysis: Analysis, tree: Tree, earlier: Clustering | None = None) -> Analysis:
    count = count_clusters(
        tree, analysis.settings.clusters, analysis.classes, lambda: leading_points(analysis)
    )
    return replace(
        analysis, clustering=earlier if earlier and count == earlier.count else cut_tree(tree, count)
    )


def _fit_model(
    model: Model | None,
    dataset: Dataset,
    samples: Samples,
    classes: Column,
    settings: Settings,
    progress: Progress,
    spare_bytes: int,
    at_least: int,
) -> tuple[Model, Rank]:
    asked = (max(at_least, settings.k[-1] if settings.k else 1),)
    if model is None or not model.has_enough_eigenvalues(settings.threshold, asked):
        require_originals(dataset, "This change")
        # Twice as many as before, so that a slider that creeps past the end does not solve at every step.
        asked = (max(asked[0], 2 * len(model.spectrum)),) if model else asked
        count = asked[0] if METHODS[settings.method].is_nested else settings.k[-1] if settings.k else None
        model = fit(samples, FitParams(settings.method, settings.threshold, count, classes), progress)
    k = model.choose_k(settings.threshold, settings.k)
    # The scatter needs a second component even when the first reaches the threshold.
    needed = model.choose_k(0, tuple(max(side, at_least, 2) for side in k))
    if not model.has_computed(needed):
        require_originals(dataset, "This change")
        spare = model.max_k_within_budget(len(samples), spare_bytes)
        grown = tuple(
            max(sides) for sides in zip(needed, spare, (2 * made for made in model.n_computed), strict=True)
        )
        model = model.compute_components(samples, model.choose_k(0, grown), progress)
    return model, k
