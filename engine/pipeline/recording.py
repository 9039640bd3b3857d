"""Decide whether the samples are the frames of a recording, which are not independent of each other."""

import numpy as np

from engine.core.dataset import Array
from engine.pipeline.result import Analysis
from engine.sources.metadata.discovery import is_one_file


def stack_axis(analysis: Analysis) -> str:
    """Return the letter of the axis that counts the samples, or "" if the file does not name its axes."""
    axes = analysis.dataset.axes
    return (
        axes.letters[axes.sample_axis] if axes and axes.sample_axis is not None and not axes.guessed else ""
    )


def is_recording(analysis: Analysis) -> bool:
    """Tell whether the samples are consecutive frames.

    They count as frames if they lie along the file's time (T) or depth (Z) axis, or if consecutive samples
    have similar scores on the first components.
    """
    key = analysis.labels, analysis.classes, analysis.all_split, tuple(analysis.all_columns)
    return analysis.cache.get_or_compute(
        "is recording", analysis.coordinates, lambda: _detect_recording(analysis), key
    )


def _detect_recording(analysis: Analysis) -> bool:
    one_file = is_one_file(analysis.dataset) and analysis.has_images
    if one_file and stack_axis(analysis) in ("T", "Z"):
        return True
    scores, codes = analysis.coordinates.points[:, :3], analysis.classes.codes + 1
    # If the files are sorted by class within each train/test split, assume that they were captured
    # separately. They are then not a single recording.
    splits = len(analysis.split.names) if analysis.split else 1
    sorted_by_class = np.count_nonzero(np.diff(codes)) < splits * np.count_nonzero(np.bincount(codes))
    folders = {file.rpartition("/")[0] for file in analysis.files(np.array([0, len(analysis) - 1]))}
    filed_by_class = len(folders) > 1 or analysis.labels.rule == "filename" or not analysis.has_images
    if len(analysis) < 12 or (analysis.has_classes and sorted_by_class and filed_by_class and not one_file):
        return False
    if not _is_autocorrelated(scores, codes, one_file):
        return False
    # Sorting by a metadata column, such as the site, also makes consecutive samples similar. So group the
    # samples by each such column. A real recording is still autocorrelated within the groups.
    batches = (
        column.codes + 1 for column in analysis.columns.values() if 1 < len(column.names) <= len(codes) / 8
    )
    return all(_is_autocorrelated(scores, batch, one_file) for batch in batches)


def _is_autocorrelated(scores: Array, codes: Array, one_file: bool) -> bool:
    """Tell whether consecutive samples have similar scores after each group's mean is subtracted."""
    sizes = np.maximum(np.bincount(codes), 1)
    noise = 2.5 / len(scores) ** 0.5  # Independent samples rarely reach this autocorrelation.
    for column in scores.T:
        residuals = column - (np.bincount(codes, column) / sizes)[codes]
        squares = max(float(residuals @ residuals), float(np.finfo(float).tiny))
        # If the samples are separate files, require a correlation at lag 2 as well. Otherwise a folder in
        # which each file is followed by its copy would look like a recording.
        lag_1, lag_2 = (residuals[lag:] @ residuals[:-lag] / squares for lag in (1, 2))
        is_correlated = lag_1 > max(noise, 0.1) if one_file else min(lag_1, lag_2) > max(noise, 0.4)
        if is_correlated:
            return True
    return False
