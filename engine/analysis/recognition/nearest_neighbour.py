"""Each test sample's nearest training sample, at one k or at several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.core.dataset import Array
from engine.core.parallel import core_count, parallel_map
from engine.core.progress import Progress, iter_blocks, silent
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.lazy_scores import project_lazily
from engine.methods.model import Model, zero_components
from engine.methods.neighbours.exact import find_nearest

TRAINING_BLOCK_BYTES = 64 << 20  # bytes of the training samples' features, where they are not held whole
Matches = tuple[Array, Array]
"""The place among the training samples, and the distance, (n,) each."""


@dataclass(frozen=True, eq=False)
class Matcher:
    model: Model
    training: Samples  # that it was fitted to
    holds_scores: bool  # whether it holds their features
    skipped: tuple[int, ...]
    distance: str
    stage: str

    def match(self, rank: Rank, unseen: Samples, progress: Progress) -> Matches:
        if self.holds_scores:
            asked = self.model.project_samples(unseen, rank, self.stage, progress)
            return self._nearest(self.model.reference_scores(rank), asked, progress, rank)
        known, tests = (
            project_lazily(self.model, one, rank, silent, self.skipped) for one in (self.training, unseen)
        )
        near, distances = find_nearest(known, tests, self.distance, 1, progress, self.stage)
        return near[:, 0], distances[:, 0]

    def match_at_ranks(
        self, ranks: Sequence[Rank], unseen: Samples, progress: Progress, shared: bool
    ) -> list[Array]:
        """The places alone, for a few test samples. `ranks` descend; if `shared`, each has its own core."""
        size = (
            len(self.training)
            if self.holds_scores
            else max(1, TRAINING_BLOCK_BYTES // (8 * self.model.count_stored_values(ranks[0])[0]))
        )
        found = [(np.zeros(len(unseen), int), np.full(len(unseen), np.inf)) for _ in ranks]
        done, total = 0, len(ranks) * -(-len(self.training) // size)

        def report(*_: object) -> None:
            progress(self.stage, done, total)

        held = (
            self.model.reference_scores(ranks[0])
            if self.holds_scores
            else project_lazily(self.model, self.training, ranks[0], report)
        )
        asked = self.model.project_samples(unseen, ranks[0], self.stage, report)
        for part in iter_blocks(len(self.training), size):
            search = partial(self._nearest, held[part], asked, report)
            # The parts of one search cannot all be shared out.
            with parallel_map(worthwhile=shared and len(ranks) >= 2 * core_count()) as each:
                for (places, least), (near, distances) in zip(found, each(search, ranks), strict=True):
                    nearer = distances < least  # of equals, the first
                    places[nearer], least[nearer] = near[nearer] + part.start, distances[nearer]
                    done += 1
            del search
        return [places for places, _ in found]

    def _nearest(self, known: Array, asked: Array, progress: Progress, rank: Rank) -> Matches:
        known, asked = (
            zero_components(self.model.truncate(one, rank), self.skipped) for one in (known, asked)
        )
        near, distances = find_nearest(known, asked, self.distance, 1, progress, self.stage)
        return near[:, 0], distances[:, 0]
