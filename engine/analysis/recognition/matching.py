"""Each test sample's nearest training sample, at one k or at several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from engine.core.dataset import Array
from engine.core.parallel import core_count, on_every_core
from engine.core.progress import Progress, blocks
from engine.core.turns import in_turn
from engine.core.values import Rank
from engine.features.samples import Samples
from engine.methods.model import Model, without
from engine.methods.projected import projected
from engine.methods.search import nearest

PART = 96 << 20  # bytes of features, where they are not held whole
Matches = dict[Rank, tuple[Array, Array]]
"""For each k: the place among the training samples, and the distance, (n,) each."""


@dataclass(frozen=True, eq=False)
class Matcher:
    model: Model
    known: Samples  # that it was fitted to
    made: bool  # whether it holds their features
    skipped: tuple[int, ...]
    distance: str
    stage: str

    def matches(self, unseen: Samples, ranks: Sequence[Rank], progress: Progress, shared: bool) -> Matches:
        """`ranks` descend. If `shared`, each gets a core, as the parts of one search cannot be shared out."""
        if not self.made:
            return self._in_parts(unseen, ranks, progress)
        with in_turn(len(self.known), progress, self.stage):
            asked, found = self.model.features_of(unseen, ranks[0], self.stage, progress), Matches()

            def report(_: str, done: int, total: int) -> None:
                progress(self.stage, *((done, total) if len(ranks) == 1 else (len(found), len(ranks))))

            search = partial(self._nearest, self.model.references(ranks[0]), asked, report)
            with on_every_core(worthwhile=shared and len(ranks) >= 2 * core_count()) as each:
                for rank, matched in zip(ranks, each(search, ranks), strict=True):
                    found[rank] = matched
        return found

    def _in_parts(self, unseen: Samples, ranks: Sequence[Rank], progress: Progress) -> Matches:
        most = max(1, PART // (8 * self.model.storage(ranks[0])[0]))
        sizes = (-(-len(one) // -(-len(one) // most)) for one in (unseen, self.known))
        pairs = list(product(*map(blocks, (len(unseen), len(self.known)), sizes)))
        found = {rank: (np.zeros(len(unseen), int), np.full(len(unseen), np.inf)) for rank in ranks}
        done = 0

        def report(*_: object) -> None:
            progress(self.stage, done, len(pairs))

        tests, training = (projected(self.model, one, ranks[0], report) for one in (unseen, self.known))
        for some, part in pairs:
            with in_turn(len(self.known), report, self.stage):
                search = partial(self._nearest, training[part], tests[some], report)
                for rank, (places, least) in found.items():
                    near, distances = search(rank)
                    nearer = distances < least[some]  # of equals, the first
                    places[some][nearer], least[some][nearer] = near[nearer] + part.start, distances[nearer]
                del search
            done += 1
        return found

    def _nearest(self, known: Array, asked: Array, progress: Progress, rank: Rank) -> tuple[Array, Array]:
        known, asked = (without(self.model.truncate(one, rank), self.skipped) for one in (known, asked))
        near, distances = nearest(known, asked, self.distance, 1, progress)
        return near[:, 0], distances[:, 0]
