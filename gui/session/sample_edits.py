"""Functions that exclude, keep or relabel samples. Each one returns the settings fields to change.

This module must not use Qt, because it runs on a worker thread for large datasets.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import iter_blocks
from engine.pipeline.result import Analysis
from engine.settings import Settings

SampleEdit = Callable[[Settings, Analysis, Array], dict[str, Any]]


def exclude_samples(settings: Settings, analysis: Analysis, samples: Array) -> dict[str, Any]:
    files: Iterable[str] = chain(settings.exclude, _sample_names(analysis, samples))
    # During a refit, the analysis may still hold samples that are already excluded. Avoid listing them twice.
    if settings.exclude is not analysis.settings.exclude:
        files = dict.fromkeys(files)
    return {"exclude": tuple(files)}


def keep_only_samples(_: Settings, analysis: Analysis, samples: Array) -> dict[str, Any]:
    return {"only": tuple(_sample_names(analysis, samples))}


def assign_classes(classes: Array, settings: Settings, analysis: Analysis, samples: Array) -> dict[str, Any]:
    """Assign classes to samples, and return the settings fields to change.

    `classes` holds one class for all samples, or one class per sample.

    The settings may filter the samples by class, or limit their number per class. After relabelling, that
    filter would pick different samples. It is therefore replaced by a list of the samples analysed now.
    """
    given = dict(zip(_sample_names(analysis, samples), np.broadcast_to(classes, len(samples)), strict=True))
    # Unchanged (name, class) pairs are reused, so that the undo steps share their memory.
    old = ((pair[0], given.pop(pair[0])) if pair[0] in given else pair for pair in settings.class_edits)
    changes: dict[str, Any] = {"class_edits": (*old, *given.items())}
    if analysis.settings.classes or analysis.settings.limit:
        changes |= {"classes": (), "limit": None} | keep_only_samples(
            settings, analysis, np.arange(len(analysis))
        )
    return changes


def _sample_names(analysis: Analysis, samples: Array) -> Iterator[str]:
    return chain.from_iterable(analysis.files(samples[part]) for part in iter_blocks(len(samples), 2_048))
