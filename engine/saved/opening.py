"""Open whatever the user names: an ordinary source or a saved analysis."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.analysis.options import View
from engine.analysis.selection import Selection
from engine.core.dataset import Dataset, Identities, Preview
from engine.core.names import find_title
from engine.core.paths import expand_user_path
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.pipeline import analyse, read_again
from engine.pipeline.result import Analysis
from engine.pipeline.subset import resolve_sample_names
from engine.saved.opened import OpenedAnalysis
from engine.settings import LABEL_RULES, Settings, apply_overrides, is_saved_analysis, list_edits, with_edits
from engine.sources.examples import EXAMPLE_PREFIX
from engine.sources.identity.remap import compute_remapping, remap_by_name
from engine.sources.reading import read_source


def open_source(
    source: str,
    overrides: Mapping[str, Any],
    progress: Progress = silent,
    preview: Preview | None = None,
    spare_bytes: int = 0,
    images: Path | None = None,
    dataset: Dataset | None = None,
) -> OpenedAnalysis:
    """Open and analyse a source, or restore a saved analysis.

    `overrides` holds fields of Settings. Its class edits and exclusions are added to the saved ones. The
    argument `images` is the path that the user chose for the source of a saved analysis. If `dataset` is
    given, the source is not read.
    """
    source, overrides = _make_absolute(source), _with_absolute_labels_path(overrides)
    if not is_saved_analysis(source):
        if images is not None:
            raise InputError(
                f"--images locates the source of a saved analysis, and {source} is none. Leave it out."
            )
        settings = apply_overrides(Settings(source), overrides)
        settings.check()
        dataset = dataset or read_source(settings, progress, preview)
        if ignored := _ignored_features(settings, dataset):
            overrides = {**overrides, "drop_column": (*settings.drop_column, *ignored)}
            dataset = read_source(apply_overrides(settings, overrides), progress, preview)
        settings = _merge_overrides(Settings(source), overrides, dataset)
        return OpenedAnalysis(analyse(settings, None, progress, spare_bytes=spare_bytes, dataset=dataset))

    from engine.saved.restoring import restore

    opened = restore(Path(source), images, progress, preview)
    saved = opened.analysis
    settings = _merge_overrides(saved.settings, overrides, saved.dataset)
    if "ignore_column" in overrides and (ignored := _ignored_features(settings, saved.dataset)):
        settings = replace(settings, drop_column=(*settings.drop_column, *ignored))
    if "labels" in overrides:
        # The user asked for labels, so read them again even if the rule has not changed.
        opened = replace(opened, analysis=replace(saved, settings=replace(saved.settings, labels="")))
    return _with_new_analysis(opened, analyse(settings, opened.analysis, progress, preview, spare_bytes))


def reopen(
    path: Path,
    settings: Settings,
    known: Identities | None,
    progress: Progress = silent,
    preview: Preview | None = None,
    spare_bytes: int = 0,
    images: Path | None = None,
) -> OpenedAnalysis:
    """Open a saved analysis, and apply settings that the user changed after saving it.

    The argument `known` identifies the samples that the edits in `settings` refer to.
    """
    from engine.saved.restoring import restore

    opened = restore(path, images, progress, preview)
    saved = opened.analysis
    # If the labels file has moved, use the new path that `restore` found.
    moved = (
        Path(settings.labels).name == Path(saved.settings.labels).name and not Path(settings.labels).exists()
    )
    settings = replace(
        settings, source=saved.settings.source, labels=saved.settings.labels if moved else settings.labels
    )
    dataset = saved.dataset
    if not saved.can_reuse_dataset(settings):
        dataset = read_source(settings, progress, preview)
    following = compute_remapping(known, dataset, settings, progress) if known else remap_by_name(dataset)
    return _with_new_analysis(
        opened, analyse(settings, saved, progress, None, spare_bytes, 0, dataset, following)
    )


def resume(
    settings: Settings,
    known: Identities | None,
    progress: Progress = silent,
    preview: Preview | None = None,
    spare_bytes: int = 0,
) -> OpenedAnalysis:
    """Analyse the source as it is now.

    The argument `known` identifies the samples that the edits in `settings` refer to.

    Settings that no longer suit the source are reset step by step, so that the user's edits are not lost.
    """
    dataset = read_source(settings, progress, preview)
    problem = None
    without_subset = replace(settings, region=None, classes=(), where=(), limit=None)
    default_labels: dict[str, Any] = {"labels": "auto", "class_column": "", "split_column": ""}
    attempts = {
        "": settings,
        "The classes come from the source instead.": replace(settings, **default_labels),
        "The subset and the region were reset.": without_subset,
        "The classes' rule, the subset and the region were reset.": replace(without_subset, **default_labels),
        "All samples are analysed.": apply_overrides(
            without_subset, {**default_labels, "only": (), "exclude": ()}
        ),
    }
    for remedy, attempt in attempts.items():
        try:
            following = (
                compute_remapping(known, dataset, attempt, progress) if known else remap_by_name(dataset)
            )
            analysis = analyse(
                attempt,
                None,
                progress,
                None,
                spare_bytes,
                0,
                following.add_notes(dataset, attempt),
                following,
            )
        except InputError as error:
            problem = problem or error
        else:
            return OpenedAnalysis(analysis, notes=(f"{problem} {remedy}",) if problem else ())
    assert problem is not None
    raise problem


def refit(analysis: Analysis, overrides: Mapping[str, Any], progress: Progress = silent) -> Analysis:
    """Read the source again, and analyse it with the settings and edits of `analysis`.

    `overrides` uses the samples' current names.
    """
    overrides = _with_absolute_labels_path(overrides)
    dataset, following = read_again(apply_overrides(analysis.settings, overrides), analysis, progress)
    settings = _merge_overrides(following.remap_settings(analysis.settings), overrides, dataset)
    return analyse(settings, None, progress, dataset=dataset)


def _ignored_features(settings: Settings, dataset: Dataset) -> list[str]:
    """List the table's features that the user asks to ignore. They must be left out of the analysis too."""
    titles = (find_title(name, dataset.feature_names) for name in settings.ignore_column)
    return [title for title in titles if title]


def _with_new_analysis(opened: OpenedAnalysis, analysis: Analysis) -> OpenedAnalysis:
    """Return a copy of `opened` that holds a new analysis, which was derived from the old analysis.

    Zoom ranges, the selection and notes are dropped if they do not apply to the new analysis.
    """
    saved, view = opened.analysis, opened.view or View()
    same_basis = analysis.inputs is saved.inputs and analysis.method is saved.method
    if not same_basis or analysis.k != saved.k:
        view = replace(view, scatter_range=None, tree_range=None, scree_range=None)
    if analysis.dataset is not saved.dataset or not np.array_equal(analysis.rows, saved.rows):
        view = replace(view, selection=Selection.of([]))
    if analysis.dataset is not saved.dataset:
        # The source was read again, so the notes about the saved samples no longer apply.
        return OpenedAnalysis(analysis, view, path=opened.path, stamp=opened.stamp)
    return replace(opened, analysis=analysis, view=view)


def _merge_overrides(settings: Settings, overrides: Mapping[str, Any], dataset: Dataset) -> Settings:
    """Apply the overrides. Class edits and exclusions are added, and other settings are replaced."""
    given = list_edits(apply_overrides(Settings(""), overrides))
    names = resolve_sample_names(dataset, (edit.file for edit in given))
    kept = [edit for edit in list_edits(settings) if edit.kind != "only" or "only" not in overrides]
    given = [replace(edit, file=name) for edit, name in zip(given, names, strict=True)]
    settings = apply_overrides(settings, overrides)
    return with_edits(settings, [*kept, *given], settings.unplaced)


def _with_absolute_labels_path(overrides: Mapping[str, Any]) -> Mapping[str, Any]:
    rule = overrides.get("labels", "auto")
    return overrides if rule in LABEL_RULES else {**overrides, "labels": _make_absolute(rule)}


def _make_absolute(source: str) -> str:
    """Make a path absolute, so that it stays valid if the current folder changes before saving."""
    return (
        source
        if source.startswith(EXAMPLE_PREFIX) or not source
        else str(expand_user_path(source).absolute())
    )
