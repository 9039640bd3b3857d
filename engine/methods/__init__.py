"""PCA and its two-dimensional variants."""

from collections.abc import Callable
from itertools import chain

from engine.errors import InputError
from engine.methods.model import Model
from engine.methods.pca import fit_pca
from engine.methods.products import LARGEST
from engine.methods.two_dimensional import fit_two_dimensional
from engine.progress import Progress, blocks, silent
from engine.samples import Samples
from engine.settings import Rank

_FITS: dict[str, Callable[[Samples, float, int, Progress], Model]] = {
    "pca": fit_pca,
    "2dpca": lambda samples, _threshold, _count, progress: fit_two_dimensional(samples, False, progress),
    "2d2pca": lambda samples, _threshold, _count, progress: fit_two_dimensional(samples, True, progress),
}


def fit(
    samples: Samples, method: str, threshold: float, k: Rank | None = None, progress: Progress = silent
) -> Model:
    """A model with enough eigenvalues for the threshold and for k. It has no scores until `make`."""
    if all_alike(samples):
        what = "rows" if len(samples.shape) == 1 else "images"
        where = " inside the region" if samples.mask is not None else ""
        when = " once normalised" if samples.gain is not None else ""
        raise InputError(
            f"All {len(samples):,} {what} are identical{where}{when}, so there is no variation to analyse. "
            f"At least two {what} must differ."
        )
    return _FITS[method](samples, threshold, k[-1] if k else 1, progress)


def all_alike(samples: Samples) -> bool:
    # Normalising rounds, so copies that differed in brightness alone are equal only nearly.
    first, rounding = samples.values([0]), 1 / LARGEST if samples.gain is None else 1e-9
    parts = chain([slice(1, 2)], blocks(len(samples), samples.block_rows))  # the second mostly settles it
    return all(abs(samples.values(part) - first).max(initial=0) <= rounding for part in parts)
