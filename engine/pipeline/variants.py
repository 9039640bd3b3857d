"""Build a method's display name, including options that change its result, such as skipped components."""

from collections.abc import Sequence
from itertools import groupby

from engine.core.catalog import METHODS
from engine.methods.distances import DISTANCE_NAMES

MAX_LISTED_NAMES = 4


def name_components(method: str, indices: Sequence[int]) -> str:
    """Name the components at these ascending indices, such as "PC1, PC2" or "PC1 to PC6, PC9"."""
    prefix = METHODS[method].prefixes[-1]
    if len(indices) <= MAX_LISTED_NAMES:
        return ", ".join(f"{prefix}{index + 1}" for index in indices)
    names = []
    for _, pairs in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]):
        run = [f"{prefix}{index + 1}" for _, index in pairs]
        names += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    if len(names) > MAX_LISTED_NAMES:
        return f"{len(indices):,} {METHODS[method].nouns[-1]}"
    return ", ".join(names)


def name_variant(method: str, distance: str = "euclidean", skipped: Sequence[int] = ()) -> str:
    """Return a name such as "PCA", "PCA without PC1, PC2" or "2DPCA (sum of column distances)"."""
    name = METHODS[method].title
    if skipped:
        name += f" without {name_components(method, skipped)}"
    if distance != "euclidean":
        name += f" ({DISTANCE_NAMES[distance]})"
    return name
