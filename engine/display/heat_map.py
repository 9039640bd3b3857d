"""The pairwise distances, in the order of the dendrogram's leaves."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.distances import DISTANCE_NAMES, pairwise
from engine.dataset import Array
from engine.progress import Progress, silent
from engine.result import Analysis, rank_text

MOST = 1_000
COLOR_MAP = "viridis"


@dataclass(frozen=True, eq=False)
class HeatMap:
    samples: Array  # (n,) the sample of each row and column
    distances: Array  # (n, n)
    label: str  # of the colour bar
    note: str  # the order, and how many are left out


def heat_map(analysis: Analysis, progress: Progress = silent, most: int = MOST) -> HeatMap:
    """A large set is thinned, not averaged, so that every cell is still the distance of one real pair."""
    if analysis.clustering is None:
        order = np.argsort(analysis.classes.codes.astype(np.uint32), kind="stable")
        note = f"In the order of {'the classes' if analysis.has_classes else 'their names'}."
    else:
        order = np.argsort(analysis.clustering.tree.places, kind="stable")
        note = f"In the order of the dendrogram ({analysis.clustering.tree.description})."
    if len(order) > most:
        order = order[np.linspace(0, len(order) - 1, most).round().astype(int)]
        note += f" {most:,} of {analysis.counted(len(analysis))}, evenly spaced."
    distance = analysis.settings.distance
    name = DISTANCE_NAMES[distance]
    label = f"{name[0].upper()}{name[1:]} at k = {rank_text(analysis.k)}"
    return HeatMap(order, pairwise(analysis.features[order], distance, progress), label, note)
