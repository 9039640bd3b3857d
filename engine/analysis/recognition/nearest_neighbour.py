"""Each test sample's nearest training sample, at one k or at several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.core.dataset import Array
from engine.core.parallel import core_count, on_every_core
from engine.core.progress import Progress, blocks, silent
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.lazy_scores import projected
from engine.methods.model import Model, without
from engine.methods.neighbours.exact import nearest

PART = 64 << 20  # bytes of the training samples' features, where they are not held whole
Matches = tuple[Array, Array]
"""The place among the training samples, and the distance, (n,) each."""


@dataclass(frozen=True, eq=False)
class Matcher:
    model: Model
    known: Samples  # that it was fitted to
    made: bool  # whether it holds their features
    skipped: tuple[int, ...]
    distance: str
    stage: str

    def at(self, rank: Rank, unseen: Samples, progress: Progress) -> Matches:
        if self.made:
            asked = self.model.features_of(unseen, rank, self.stage, progress)
            return self._nearest(self.model.references(rank), asked, progress, rank)
        known, tests = (
            projected(self.model, one, rank, silent, self.skipped) for one in (self.known, unseen)
        )
        near, distances = nearest(known, tests, self.distance, 1, progress, self.stage)
        return near[:, 0], distances[:, 0]

    def along(self, ranks: Sequence[Rank], unseen: Samples, progress: Progress, shared: bool) -> list[Array]:
        """The places alone, for a few test samples. `ranks` descend; if `shared`, each has its own core."""
        size = len(self.known) if self.made else max(1, PART // (8 * self.model.storage(ranks[0])[0]))
        found = [(np.zeros(len(unseen), int), np.full(len(unseen), np.inf)) for _ in ranks]
        done, total = 0, len(ranks) * -(-len(self.known) // size)

        def report(*_: object) -> None:
            progress(self.stage, done, total)

        held = (
            self.model.references(ranks[0])
            if self.made
            else projected(self.model, self.known, ranks[0], report)
        )
        asked = self.model.features_of(unseen, ranks[0], self.stage, report)
        for part in blocks(len(self.known), size):
            search = partial(self._nearest, held[part], asked, report)
            # The parts of one search cannot all be shared out.
            with on_every_core(worthwhile=shared and len(ranks) >= 2 * core_count()) as each:
                for (places, least), (near, distances) in zip(found, each(search, ranks), strict=True):
                    nearer = distances < least  # of equals, the first
                    places[nearer], least[nearer] = near[nearer] + part.start, distances[nearer]
                    done += 1
            del search
        return [places for places, _ in found]

    def _nearest(self, known: Array, asked: Array, progress: Progress, rank: Rank) -> Matches:
        known, asked = (without(self.model.truncate(one, rank), self.skipped) for one in (known, asked))
        near, distances = nearest(known, asked, self.distance, 1, progress, self.stage)
        return near[:, 0], distances[:, 0]
