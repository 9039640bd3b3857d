"""Features for which a further model has no room: they are projected again whenever they are needed."""

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray
from engine.core.map_blocks import map_blocks
from engine.core.progress import Progress
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.model import Model, OrthonormalModel, zero_components

MAX_SCORE_BYTES = 224 << 20  # bytes


def should_project_lazily(model: Model, samples: Samples, k: Rank) -> bool:
    """Whether to do without `make`. Only an orthonormal basis of a tall set can project before that."""
    tall = isinstance(model, OrthonormalModel) and len(samples) > samples.size
    return tall and 8 * len(samples) * model.count_stored_values(k)[0] > MAX_SCORE_BYTES


def project_lazily(
    model: Model, samples: Samples, k: Rank, progress: Progress, skipped: tuple[int, ...] = ()
) -> LazyArray:
    """`progress` only gives the chance to cancel."""

    def make(rows: slice | Array) -> Array:
        some = np.arange(*rows.indices(len(samples))) if isinstance(rows, slice) else rows

        def project(part: slice) -> Array:
            return zero_components(model.project(samples.values(some[part]), k), skipped)

        return map_blocks(project, len(some), samples.block_rows // 8, "", progress)

    return LazyArray(len(samples), make)
