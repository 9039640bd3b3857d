"""What lies near: one sample's nearest neighbours, and what each cluster holds."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.search import lengths
from engine.dataset import Array
from engine.progress import Progress, blocks, silent
from engine.result import Analysis
from engine.samples import BLOCK_VALUES


@dataclass(frozen=True, eq=False)
class Neighbours:
    samples: Array  # (n,) nearest first
    distances: Array  # (n,) between features at k, by the analysis's distance


def neighbours(analysis: Analysis, sample: int, count: int = 8) -> Neighbours:
    """The nearest other samples, in one pass over the features."""
    features, distances = analysis.features, np.empty(len(analysis))
    for part in blocks(len(features), BLOCK_VALUES // 8 // features[0].size):
        distances[part] = lengths(features[part] - features[sample], analysis.settings.distance)
    distances[sample] = np.inf
    count = min(count, len(features) - 1)
    near = np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])
    near = near[np.argsort(distances[near], kind="stable")[:count]]
    return Neighbours(near, distances[near])


@dataclass(frozen=True, eq=False)
class ClusterSummary:
    name: str
    members: Array  # (n,) samples, ascending
    mean: Array  # pixel values in the samples' shape, NaN outside the region
    classes: tuple[tuple[str, int], ...]  # name and count, commonest first; "" for the unlabelled


def cluster_summaries(
    analysis: Analysis, progress: Progress = silent, most: int = 200
) -> tuple[ClusterSummary, ...]:
    """The `most` largest clusters, in the tree's order; none without a tree. One pass over the pixels."""
    if analysis.clustering is None:
        return ()
    clusters, samples, names = analysis.clustering.clusters, analysis.samples, ("", *analysis.classes.names)
    largest = np.sort(np.argsort(-np.bincount(clusters.codes), kind="stable")[:most])
    summaries, done = [], 0
    for code in largest.tolist():
        members, total = np.flatnonzero(clusters.codes == code), np.zeros(samples.size)
        for part in blocks(len(members), samples.block_rows):
            progress("Averaging the clusters", done + part.start, len(samples))
            total += samples.values(members[part]).sum(axis=0)
        done += len(members)
        counts = np.bincount(analysis.classes.codes[members] + 1)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        classes = tuple((names[index], int(counts[index])) for index in order)
        mean = samples.to_picture(total / len(members))
        summaries.append(ClusterSummary(clusters.names[code], members, mean, classes))
    return tuple(summaries)
