"""Run the stages of an analysis. The window, the command line and notebooks all use this module.

Each function can take the previous result, and then repeats only the stages whose inputs have changed. The
module keeps no state between calls. Any thread may therefore call it, and a failed or cancelled call leaves
the previous result intact.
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
    """Run every stage, including the clustering."""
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
    """Run every stage except the building of a new cluster tree.

    More than k components may be computed, so that they are ready when the user raises k. The argument
    `at_least` is the minimum number of components. `spare_bytes` limits the memory for any extra ones.

    If `dataset` is given, the source is not read. Its samples may have been renamed since the user edited
    them. The argument `following` then maps the old names to the new ones.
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

    def unchanged(*stages: str) -> bool:
        return old is not None and settings.agrees_with(old.settings, *stages)

    if old and unchanged("find"):
        specimens = old.specimens
    else:
        require_originals(dataset, "This change")
        specimens = find_specimens(dataset, settings, progress) if settings.object else None

    if old and unchanged("label"):
        source_labels = old.source_labels
    elif old and dataset.saved_thumbnails and settings.labels == old.settings.labels:
        # The originals are missing, so the metadata tables may be missing too. Use the saved columns.
        source_labels = with_chosen_class(dataset, old.source_labels, settings.class_column)
    else:
        source_labels = load_labels(dataset, settings, progress)
    if old and unchanged("find", "label", "edit"):
        labels = old.labels
    else:
        labels = with_object_columns(
            apply_class_edits(source_labels, dataset.files, settings.class_edits), dataset, specimens
        )
    if old and labels is old.labels and unchanged("role"):
        columns, split = old.all_columns, old.all_split
    else:
        columns = list_offered_columns(dataset, labels, settings)
        split = read_split(dataset, columns, settings.split_column)
    if old and labels is old.labels and unchanged("subset"):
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
    if old and rows is old.rows and unchanged("find", "prepare"):
        images = old.images
    else:
        require_originals(dataset, "This change")
        earlier_images = old.images if old and rows is old.rows and unchanged("find") else None
        images = prepare(
            origin.pixels,
            origin.subset_rows,
            settings,
            progress,
            earlier=earlier_images,
            valid=origin.valid_mask,
        )
    if old and images is old.images and unchanged("extract"):
        inputs = old.inputs
    else:
        require_originals(dataset, "This change")
        inputs = extract(images, origin, progress)

    method = METHODS[settings.method]
    is_fit_valid = (
        old and inputs is old.inputs and unchanged("fit") and (method.is_nested or unchanged("rank"))
    )
    # `same_fit` is the previous analysis if its model can be reused, and otherwise None.
    same_fit = old if old and is_fit_valid and (not method.needs_classes or classes is old.classes) else None
    model, k = _fit_model(
        same_fit.model if same_fit else None,
        dataset,
        inputs,
        classes,
        settings,
        progress,
        spare_bytes,
        at_least,
    )
    if len(settings.skipped_components(k)) == k[-1]:
        raise InputError(f"That would skip all of the k = {k[-1]} components. Raise k, or skip fewer.")
    same_fit_and_k = same_fit if same_fit and k == same_fit.k else None
    if (
        same_fit
        and model is same_fit.model
        and (not method.has_matrix_scores or (same_fit_and_k and unchanged("measure")))
    ):
        coordinates = same_fit.coordinates
    else:
        coordinates = compute_coordinates(model, k, settings, progress)

    if old and unchanged("show"):
        contrast = old.contrast
    else:
        contrast = contrast_for(dataset, settings, old.contrast if old else None)
    if same_fit_and_k and unchanged("measure"):
        errors = same_fit_and_k.errors
    else:
        unit = dataset.unit if inputs is images else 1.0
        errors = unit * model.errors(inputs, k, settings.skipped_components(k))
    # The calibration tells whether a new sample is unusual. Computing it again needs the original images.
    # If they are missing, keep the saved calibration, together with its old k.
    calibration = same_fit.calibration if same_fit and (same_fit_and_k or dataset.saved_thumbnails) else None
    analysis = Analysis(
        settings=settings,
        dataset=dataset,
        source_labels=source_labels,
        labels=labels,
        rows=rows,
        classes=classes,
        images=images,
        all_columns=columns,
        all_split=split,
        contrast=contrast,
        inputs=inputs,
        model=model,
        k=k,
        coordinates=coordinates,
        errors=errors,
        calibration=calibration,
        remapping=following,
        specimens=specimens,
        cache=old.cache if old else ResultCache(),
    )
    if same_fit_and_k and same_fit_and_k.clustering and unchanged("measure", "tree"):
        return _with_cut(analysis, same_fit_and_k.clustering.tree, same_fit_and_k.clustering)
    return analysis


def contrast_for(dataset: Dataset, settings: Settings, known: Contrast | None = None) -> Contrast:
    """Return the display contrast for the chosen channel.

    If the argument `known` is given, that contrast is reused instead of fitting a new one.
    """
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
    """Read the source again. Return the new data set, and the mapping from the previous samples to it."""
    dataset = read_source(settings, progress, preview)
    known = compute_identities(previous.dataset, previous.settings, progress)
    following = compute_remapping(known, dataset, settings, progress)
    return following.add_notes(dataset, settings), following


def needs_tree(analysis: Analysis) -> bool:
    return analysis.clustering is None and analysis.settings.linkage != "none"


def with_tree_if_needed(analysis: Analysis, progress: Progress = silent) -> Analysis:
    """Return the analysis with a cluster tree, if the settings ask for one and it is not built yet."""
    return cluster(analysis, progress) if needs_tree(analysis) else analysis


def cluster(analysis: Analysis, progress: Progress = silent) -> Analysis:
    """Build and cut the cluster tree, and return the analysis with that clustering."""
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
    inputs: Samples,
    classes: Column,
    settings: Settings,
    progress: Progress,
    spare_bytes: int,
    at_least: int,
) -> tuple[Model, Rank]:
    """Return a model that has enough components, and the k to use. Reuse `model` if possible."""
    asked = (max(at_least, settings.k[-1] if settings.k else 1),)
    if model is None or not model.has_enough_eigenvalues(settings.threshold, asked):
        require_originals(dataset, "This change")
        # Double the number of components. Otherwise every step of the k slider beyond the last component
        # would start a new fit.
        asked = (max(asked[0], 2 * len(model.spectrum)),) if model else asked
        count = settings.k[-1] if settings.k else None
        if METHODS[settings.method].is_nested:
            count = asked[0]
        model = fit(inputs, FitParams(settings.method, settings.threshold, count, classes), progress)
    k = model.choose_k(settings.threshold, settings.k)
    # The scatter plot needs two components, even if the first alone reaches the threshold.
    needed = model.choose_k(0, tuple(max(side, at_least, 2) for side in k))
    if not model.has_computed(needed):
        require_originals(dataset, "This change")
        spare = model.max_k_within_budget(len(inputs), spare_bytes)
        grown = tuple(
            max(sides)
            for sides in zip(needed, spare, (2 * computed for computed in model.n_computed), strict=True)
        )
        model = model.compute_components(inputs, model.choose_k(0, grown), progress)
    return model, k
