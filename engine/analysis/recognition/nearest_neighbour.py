"""Find the nearest training sample to each test sample, at one k or at several."""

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

# If the training scores are not all in memory, they are computed in blocks of this size.
TRAINING_BLOCK_BYTES = 64 << 20
# For each test sample, the index of the nearest training sample and the distance to it. Both have shape (n,).
Matches = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Matcher:
    """A nearest-neighbour search among the training samples of a fitted model."""

    model: Model
    training: Samples  # The samples that the model was fitted to.
    holds_scores: bool  # Whether the model holds the scores of all training samples in memory.
    skipped: tuple[int, ...]
    distance: str
    stage: str

    def match(self, rank: Rank, testing: Samples, progress: Progress) -> Matches:
        """Find the nearest training sample to each test sample at one k."""
        if self.holds_scores:
            queries = self.model.project_samples(testing, rank, self.stage, progress)
            return self._nearest(self.model.reference_scores(rank), queries, progress, rank)
        references, tests = (
            project_lazily(self.model, samples, rank, silent, self.skipped)
            for samples in (self.training, testing)
        )
        near, distances = find_nearest(references, tests, self.distance, 1, progress, self.stage)
        return near[:, 0], distances[:, 0]

    def match_at_ranks(
        self, ranks: Sequence[Rank], testing: Samples, progress: Progress, in_parallel: bool
    ) -> list[Array]:
        """Return the index of each test sample's nearest training sample, for each k in `ranks`.

        This is meant for few test samples. `ranks` must be in descending order. With `in_parallel`, the ranks
        are searched on separate cores.
        """
        size = (
            len(self.training)
            if self.holds_scores
            else max(1, TRAINING_BLOCK_BYTES // (8 * self.model.count_stored_values(ranks[0])[0]))
        )
        found = [(np.zeros(len(testing), int), np.full(len(testing), np.inf)) for _ in ranks]
        done, total = 0, len(ranks) * -(-len(self.training) // size)

        def report(*_: object) -> None:
            progress(self.stage, done, total)

        references = (
            self.model.reference_scores(ranks[0])
            if self.holds_scores
            else project_lazily(self.model, self.training, ranks[0], report)
        )
        queries = self.model.project_samples(testing, ranks[0], self.stage, report)
        for part in iter_blocks(len(self.training), size):
            search = partial(self._nearest, references[part], queries, report)
            # Run the ranks in parallel, because a single search cannot use all cores all the time.
            with parallel_map(worthwhile=in_parallel and len(ranks) >= 2 * core_count()) as each:
                for (indices, best_distances), (near, distances) in zip(
                    found, each(search, ranks), strict=True
                ):
                    nearer = distances < best_distances  # In a tie, the earlier training sample wins.
                    indices[nearer], best_distances[nearer] = near[nearer] + part.start, distances[nearer]
                    done += 1
            del search
        return [indices for indices, _ in found]

    def _nearest(self, references: Array, queries: Array, progress: Progress, rank: Rank) -> Matches:
        references, queries = (
            zero_components(self.model.truncate(scores, rank), self.skipped)
            for scores in (references, queries)
        )
        near, distances = find_nearest(references, queries, self.distance, 1, progress, self.stage)
        return near[:, 0], distances[:, 0]
