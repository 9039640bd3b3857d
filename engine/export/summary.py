"""The contents of summary.json. The settings are written without this computer's absolute paths."""

import json
import os
from collections.abc import Sequence
from typing import Any

from engine.analysis.anomaly_maps import missing_patches_note
from engine.analysis.guidance.confounds import find_data_hints
from engine.core.names import escape_undecodable
from engine.core.paths import absolute_path
from engine.core.phrases import format_count, format_list
from engine.core.setting_types import rank_to_json
from engine.methods.clustering.tree import adjusted_rand_index
from engine.pipeline.result import Analysis
from engine.settings import LABEL_RULES, Settings
from engine.sources.examples import EXAMPLE_PREFIX
from engine.version import __version__

_REMEDY_OPTIONS = {
    "scale": " Try --scale or, if it is no measurement, --drop-column.",
}


def build_summary(analysis: Analysis, more_notes: Sequence[str] = ()) -> dict[str, Any]:
    model, settings = analysis.model, analysis.settings
    summary = {
        "version": __version__,
        "settings": portable_settings(settings),
        "method": settings.method,
        "n_samples": len(analysis),
        "shape": analysis.inputs.shape,
        "classes": analysis.classes.counts(),
        "eigenvalues": model.spectrum.eigenvalues.tolist(),
        "total_variance": model.spectrum.total,
        "threshold": settings.threshold,
        "k": rank_to_json(analysis.k),
        "tree": _tree_summary(analysis),
        **provenance(analysis, more_notes),
    }
    if len(model.spectra) > 1:
        summary["row_eigenvalues"] = model.spectra[0].eigenvalues.tolist()
    return summary


def as_json(value: object) -> bytes:
    # Python stores a file name's invalid UTF-8 bytes as surrogate characters, which UTF-8 cannot encode.
    # "backslashreplace" writes them as valid JSON escapes.
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def portable_settings(settings: Settings) -> dict[str, Any]:
    """Return the settings as JSON, with paths relative to the folder that holds the source.

    A labels file that lies elsewhere is given by its name alone.
    """
    source, labels = settings.source, settings.labels
    path = absolute_path(source)
    if labels not in LABEL_RULES:
        file = absolute_path(labels)
        near = file.is_relative_to(path) or file.parent == path.parent
        labels = file.relative_to(path.parent).as_posix() if near else file.name
        labels = f"./{labels}" if labels in LABEL_RULES else labels
    name = source if source.startswith(EXAMPLE_PREFIX) else escape_undecodable(path.name)
    return settings.as_json() | {"source": name, "labels": escape_undecodable(labels)}


def provenance(analysis: Analysis, more_notes: Sequence[str]) -> dict[str, Any]:
    """Return the skipped files and the notes. Every JSON output ends with these two entries."""
    skipped = [{"file": file, "reason": reason} for file, reason in list_skipped(analysis)]
    return {"skipped": skipped, "notes": [*collect_notes(analysis), *dict.fromkeys(more_notes)]}


def reading_notes(analysis: Analysis) -> list[str]:
    return [*analysis.dataset.notes, *analysis.labels.notes, *unplaced_notes(analysis.settings)]


def collect_notes(analysis: Analysis) -> list[str]:
    """Return all the notes about how the samples were read and how the settings were applied."""
    notes = reading_notes(analysis)
    notes += [hint.text + _REMEDY_OPTIONS.get(hint.remedy, "") for hint in find_data_hints(analysis)]
    asked, clusters = analysis.settings.k, analysis.settings.clusters
    if asked and (asked[-1] > analysis.k[-1] or asked[0] > analysis.k[0]):
        kept = " and ".join(
            s.format_count(k) for s, k in zip(analysis.model.spectra, analysis.k, strict=True)
        )
        notes.append(f"k is more than there are to keep, so {kept} are used.")
    if beyond := analysis.settings.skip[len(analysis.skipped) :]:
        notes.append(f"Beyond k, and so left out anyway: {format_list(beyond, 10, str)}.")
    if clustering := analysis.clustering:
        if clustering.tree.is_grouped:
            notes.append(f"The tree's leaves are {clustering.tree.n_leaves:,} k-means groups of the samples.")
        if clusters and clusters > clustering.count:
            notes.append(f"The tree has only {clustering.count:,} leaves, so there are that many clusters.")
    if not analysis.has_originals:
        notes.append("Saved thumbnails stand in for the samples that are missing or changed.")
    return [_without_root(analysis, note) for note in (*notes, missing_patches_note(analysis)) if note]


def unplaced_notes(settings: Settings, most: int = 10) -> list[str]:
    """Return a note if some of the user's edits refer to samples that are missing."""
    if not (edits := settings.unplaced):
        return []
    some = format_list(edits, most, lambda edit: f"{edit.file} ({edit.description})")
    kept = "is kept until its sample is" if len(edits) == 1 else "are kept until their samples are"
    return [f"{format_count(len(edits), 'edit')} cannot be placed, and {kept} back: {some}."]


def list_skipped(analysis: Analysis) -> list[tuple[str, str]]:
    return [(file, _without_root(analysis, reason)) for file, reason in analysis.dataset.skipped]


def _without_root(analysis: Analysis, text: str) -> str:
    """Remove the source's absolute path from the text. A decoder's error message may contain that path."""
    root = analysis.dataset.root
    return text.replace(f"{root}{os.sep}", "") if root and root.name else text


def _tree_summary(analysis: Analysis) -> dict[str, Any] | None:
    if analysis.clustering is None:
        return None
    tree = analysis.clustering.tree
    return {
        "description": tree.description,
        "linkage": tree.method,
        "distance": tree.distance,
        "grouped": tree.is_grouped,
        "leaves": tree.n_leaves,
        "clusters": analysis.clustering.count,
        "adjusted_rand_index": adjusted_rand_index(analysis.classes, analysis.clustering.clusters),
    }
