"""Features for which a further model has no room: they are projected again whenever they are needed."""

import numpy as np

from engine.core.dataset import Array
from engine.core.gathering import gathered
from engine.core.lazy import Lazy
from engine.core.progress import Progress
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.model import Model, Orthonormal, without

MOST_HELD = 224 << 20  # bytes


def too_large(model: Model, samples: Samples, k: Rank) -> bool:
    """Whether to do without `make`. Only an orthonormal basis of a tall set can project before that."""
    tall = isinstance(model, Orthonormal) and len(samples) > samples.size
    return tall and 8 * len(samples) * model.storage(k)[0] > MOST_HELD


def projected(
    model: Model, samples: Samples, k: Rank, progress: Progress, skipped: tuple[int, ...] = ()
) -> Lazy:
    """`progress` only gives the chance to cancel."""

    def make(rows: slice | Array) -> Array:
        some = np.arange(*rows.indices(len(samples))) if isinstance(rows, slice) else rows

        def project(part: slice) -> Array:
            return without(model.project(samples.values(some[part]), k), skipped)

        return gathered(project, len(some), samples.block_rows // 8, "", progress)

    return Lazy(len(samples), make)
