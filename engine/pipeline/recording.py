"""Decide whether the samples are the frames of a recording, and so not independent."""

import numpy as np

from engine.core.dataset import Array
from engine.pipeline.result import Analysis
from engine.sources.metadata.discovery import is_one_file


def stack_axis(analysis: Analysis) -> str:
    """The letter of the axis that the samples run along, if the file itself names one."""
    axes = analysis.dataset.axes
    return (
        axes.letters[axes.sample_axis] if axes and axes.sample_axis is not None and not axes.guessed else ""
    )


def is_recording(analysis: Analysis) -> bool:
    """Whether samples follow one another: the file says so, or the leading scores of neighbours are alike."""
    key = analysis.labels, analysis.classes, analysis.all_split, tuple(analysis.all_columns)
    return analysis.cache.get_or_compute(
        "is recording", analysis.coordinates, lambda: _detect_recording(analysis), key
    )


def _detect_recording(analysis: Analysis) -> bool:
    one_file = is_one_file(analysis.dataset) and analysis.has_images
    if one_file and stack_axis(analysis) in ("T", "Z"):
        return True
    scores, codes = analysis.coordinates.points[:, :3], analysis.classes.codes + 1
    # Files that are sorted by class, in each split, are of several sittings at least.
    splits = len(analysis.split.names) if analysis.split else 1
    by_class = np.count_nonzero(np.diff(codes)) < splits * np.count_nonzero(np.bincount(codes))
    folders = {file.rpartition("/")[0] for file in analysis.files(np.array([0, len(analysis) - 1]))}
    filed = len(folders) > 1 or analysis.labels.rule == "filename" or not analysis.has_images
    if len(analysis) < 12 or (analysis.has_classes and by_class and filed and not one_file):
        return False
    if not _is_autocorrelated(scores, codes, one_file):
        return False
    # Samples that are numbered class by class, or site by site, are no recording.
    batches = (one.codes + 1 for one in analysis.columns.values() if 1 < len(one.names) <= len(codes) / 8)
    return all(_is_autocorrelated(scores, batch, one_file) for batch in batches)


def _is_autocorrelated(scores: Array, codes: Array, one_file: bool) -> bool:
    """Beyond what being in one group accounts for."""
    sizes, noise = np.maximum(np.bincount(codes), 1), 2.5 / len(scores) ** 0.5
    for column in scores.T:
        left = column - (np.bincount(codes, column) / sizes)[codes]
        squares = max(float(left @ left), float(np.finfo(float).tiny))
        # The second lag tells a recording from files that each have a copy beside them.
        first, second = (left[lag:] @ left[:-lag] / squares for lag in (1, 2))
        if first > max(noise, 0.1) if one_file else min(first, second) > max(noise, 0.4):
            return True
    return False
