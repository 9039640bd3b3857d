"""Open whatever the user names: a plain source or a saved analysis."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.dataset import Preview
from engine.display.view import View
from engine.errors import InputError
from engine.pipeline import analyse
from engine.progress import Progress, silent
from engine.result import Analysis
from engine.settings import LABEL_RULES, Settings, is_saved, overridden
from engine.sources import read_source
from engine.sources.examples import PREFIX

if TYPE_CHECKING:
    from engine.analysis.projection import Limits


@dataclass(frozen=True, eq=False)
class Opened:
    analysis: Analysis  # its tree may be still to build
    view: View | None = None
    limits: "Limits | None" = None  # for new images, as saved; None if the settings have changed since
    notes: tuple[str, ...] = ()  # about the opening; the data set and the labels have their own
    path: Path | None = None  # of the saved analysis, if it is one
    missing: tuple[str, ...] = ()  # files of a saved analysis that were not found
    changed: tuple[str, ...] = ()  # and those whose pixels differ now


def open_source(
    source: str,
    overrides: Mapping[str, Any],
    progress: Progress = silent,
    preview: Preview | None = None,
    spare_bytes: int = 0,
    images: Path | None = None,
    join_edits: bool = True,
) -> Opened:
    """`overrides` are fields of Settings; `images` is where the user located a saved analysis's source.

    Class edits and exclusions among the overrides join the saved ones or, without `join_edits`, replace them.
    """
    source, overrides = _anchored(source), _with_anchored_labels(overrides)
    if not is_saved(source):
        if images is not None:
            raise InputError(
                f"--images locates the source of a saved analysis, and {source} is none. Leave it out."
            )
        settings = overridden(Settings(source), overrides)
        return Opened(_analysed(settings, overrides, None, progress, preview, spare_bytes))

    from engine.export.saved.restoring import restore

    restored = restore(Path(source), images, progress, preview)
    saved, view = restored.analysis, restored.contents.view
    settings = (_added_to if join_edits else overridden)(saved.settings, overrides)
    if not join_edits:
        overrides = {}  # they restate a window's settings, and ask for nothing anew
    if "labels" in overrides:  # asked for, so read again even if the rule is the saved one
        saved = replace(saved, settings=replace(saved.settings, labels=""))
    analysis = _analysed(settings, overrides, saved, progress, preview, spare_bytes)
    same_basis = analysis.samples is saved.samples and settings.method == saved.settings.method
    if not same_basis or analysis.k != saved.k:
        view = replace(view, scatter_range=None, tree_range=None, scree_range=None)
    if analysis.dataset.files != saved.dataset.files or not np.array_equal(analysis.rows, saved.rows):
        view = replace(view, selected=(), current=0)
    if analysis.dataset is not saved.dataset:  # read again at another size, so nothing saved is left
        return Opened(analysis, view, path=Path(source))
    # Without the images nothing can be calibrated, and the limits go on being applied at their own k.
    holds = same_basis and (analysis.stand_in or analysis.k == saved.k)
    limits = restored.contents.dataset.limits if holds else None
    return Opened(analysis, view, limits, restored.notes, Path(source), restored.missing, restored.changed)


def refit(
    analysis: Analysis,
    overrides: Mapping[str, Any],
    progress: Progress = silent,
    preview: Preview | None = None,
    spare_bytes: int = 0,
) -> Analysis:
    """The source as it is now, with the settings, class edits and exclusions of a saved analysis."""
    from engine.export.saved.restoring import pruned

    overrides = _with_anchored_labels(overrides)
    dataset = read_source(overridden(analysis.settings, overrides), progress, preview)
    settings = _added_to(pruned(analysis.settings, dataset.files), overrides)
    if analysis.settings.only and not settings.only:
        raise InputError(f"None of the chosen samples is left in {dataset.name}. Open it anew.")
    return analyse(settings, None, progress, spare_bytes=spare_bytes, dataset=dataset)


def _added_to(saved: Settings, overrides: Mapping[str, Any]) -> Settings:
    """One more class edit or exclusion joins the saved ones, where any other setting replaces its own."""
    joined = {
        "class_edits": tuple(dict([*saved.class_edits, *overrides.get("class_edits", ())]).items()),
        "exclude": tuple(dict.fromkeys([*saved.exclude, *overrides.get("exclude", ())])),
    }
    return overridden(saved, {**overrides, **joined})


def _analysed(
    settings: Settings,
    overrides: Mapping[str, Any],
    previous: Analysis | None,
    progress: Progress,
    preview: Preview | None,
    spare_bytes: int,
) -> Analysis:
    """The stages ignore a class edit whose file is gone; one that has just been given is a slip."""
    analysis = analyse(settings, previous, progress, preview, spare_bytes)
    edited = {file for file, _ in overrides.get("class_edits", ())}
    if unknown := edited and edited.difference(analysis.dataset.files):
        raise InputError(
            f'{analysis.dataset.name} has no sample "{min(unknown)}". '
            "Name it as the file column of scores.csv does."
        )
    return analysis


def _with_anchored_labels(overrides: Mapping[str, Any]) -> Mapping[str, Any]:
    rule = overrides.get("labels", "auto")
    return overrides if rule in LABEL_RULES else {**overrides, "labels": _anchored(rule)}


def _anchored(source: str) -> str:
    """A path that still holds when the analysis is saved from another current folder."""
    if source.startswith(PREFIX) or not source:
        return source
    return str(Path(os.path.expanduser(source)).absolute())  # noqa: PTH111, which leaves ~draft.csv alone
