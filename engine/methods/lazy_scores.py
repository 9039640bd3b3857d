"""Scores that are computed again whenever they are read.

Comparisons and recognition tests fit their own models. They use this module if those models have too many
scores to keep in memory.
"""

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray
from engine.core.map_blocks import map_blocks
from engine.core.progress import Progress
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.model import Model, OrthonormalModel, zero_components

MAX_SCORE_BYTES = 224 << 20


def should_project_lazily(model: Model, samples: Samples, k: Rank) -> bool:
    """Return whether the scores are too large to keep, and can be computed on demand instead.

    That needs a model that can project samples without a call to `compute_components`. Only an orthonormal
    model with more samples than features can do so.
    """
    tall = isinstance(model, OrthonormalModel) and len(samples) > samples.size
    return tall and 8 * len(samples) * model.count_stored_values(k)[0] > MAX_SCORE_BYTES


def project_lazily(
    model: Model, samples: Samples, k: Rank, progress: Progress, skipped: tuple[int, ...] = ()
) -> LazyArray:
    """Return an array of scores whose rows are projected on demand. `progress` is used only to cancel."""

    def compute_rows(rows: slice | Array) -> Array:
        indices = np.arange(*rows.indices(len(samples))) if isinstance(rows, slice) else rows

        def project(part: slice) -> Array:
            return zero_components(model.project(samples.values(indices[part]), k), skipped)

        return map_blocks(project, len(indices), samples.block_rows // 8, "", progress)

    return LazyArray(len(samples), compute_rows)
