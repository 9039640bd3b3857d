"""The eigenpairs of the centred samples. The solver is chosen here, by shape and memory."""

from dataclasses import replace

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import available_memory
from engine.core.progress import Progress
from engine.errors import InputError
from engine.methods.solvers.gram import CentredMatrix, form_matrix, is_eight_bit
from engine.methods.solvers.krylov import STAGE, leading_eigenpairs
from engine.methods.spectrum import Spectrum

MAX_FULL_ORDER = 1500
"""Up to this order a full decomposition takes a fraction of a second, so every component is computed."""
MAX_FORMED_ORDER = 8192
"""Above this order, passes over the pixels cost less than forming the matrix."""
MIN_COMPUTED_COMPONENTS = 100
"""The fewest components computed, however low the threshold."""
MIN_ACCURATE_EIGENVALUE_RATIO = 1e-8
"""A product of the data with itself has half their digits, which loses a table column in metres beside one
in millions. Eigenvalues below this share of the largest are computed again, from the data without the large
components."""


def find_eigenpairs(
    centred: CentredMatrix, threshold: float, count: int, progress: Progress
) -> tuple[Spectrum, Array]:
    """The spectrum and its eigenvectors (m, order): at least `count`, and enough for the threshold."""
    order, most = centred.order, min(len(centred.samples) - 1, centred.samples.active_size, centred.order)
    most -= 0 if centred.removed_vectors is None else len(centred.removed_vectors)
    room = available_memory() // (8 * order) if order > MAX_FULL_ORDER else 0  # in vectors
    fits_whole = order <= MAX_FULL_ORDER or 5 * order < room  # eigh needs about four more matrices
    needs_most = threshold >= 1 or count > order // 8
    formed = (order <= MAX_FORMED_ORDER and 2 * order < room) or (
        fits_whole and (needs_most or order <= MAX_FULL_ORDER)
    )
    matrix = form_matrix(centred, progress) if formed else None
    total = centred.total_variance(progress) if matrix is None else float(np.trace(matrix))

    def wanted(estimates: Array) -> int:
        reach = int(np.searchsorted(np.cumsum(estimates), threshold * total)) + 1
        return min(most, max(count, MIN_COMPUTED_COMPONENTS, reach))

    def apply(vectors: Array) -> Array:
        if matrix is None:
            return centred.apply(vectors, lambda *_: progress(STAGE, 0, 0))
        product: Array = vectors @ matrix
        return product

    if order > MAX_FULL_ORDER and not (needs_most and fits_whole):
        # Past half the order, the full decomposition is the quicker way to finish.
        largest = min(order // 2 if fits_whole else order, room // 4)
        block = 64 if matrix is None else 16
        if found := leading_eigenpairs(apply, order, wanted, largest, block, progress):
            values, vectors = found
            hides_more = values[-1] < values[0] * MIN_ACCURATE_EIGENVALUE_RATIO or len(values) < wanted(
                values
            )
            if hides_more and not is_eight_bit(centred.samples):
                large = Spectrum(values[values >= values[0] * MIN_ACCURATE_EIGENVALUE_RATIO], total, most)
                return _solve_rest(centred, large, vectors[: len(large)], threshold, count, progress)
            exhausted = values.sum() >= total * (1 - 1e-13)
            return Spectrum(values, total, len(values) if exhausted else most), vectors
        if not fits_whole:
            raise InputError(
                "That many components do not fit in memory. "
                "Lower the threshold or k, or choose a smaller working size."
            )

    matrix = form_matrix(centred, progress) if matrix is None else matrix
    progress("Finding the components", 0, 0)
    values, vectors = decompose(matrix)
    if is_eight_bit(centred.samples):
        zero = _eight_bit_zero_limit(values, centred)
    else:
        zero = _refine_smallest(centred, values, vectors, progress)
    kept = min(most, int(np.sum(values > zero)))
    return Spectrum(values[:kept], total, kept), vectors[:kept]


def decompose(matrix: Array) -> tuple[Array, Array]:
    """All eigenvalues, descending, and the eigenvectors, one a row."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1].copy(), np.ascontiguousarray(vectors[:, ::-1].T)


def _eight_bit_zero_limit(values: Array, centred: CentredMatrix) -> float:
    """What rounding leaves of a zero eigenvalue: in the decomposition, and in centring sums of bytes."""
    uncentred = centred.samples.size / 4 if centred.by_gram else centred.order**0.5
    return float(values[0] * centred.order + 8 * uncentred) * float(np.finfo(float).eps)


def _solve_rest(
    centred: CentredMatrix, large: Spectrum, vectors: Array, threshold: float, count: int, progress: Progress
) -> tuple[Spectrum, Array]:
    """The large eigenpairs, followed by those of what the data hold at right angles to them."""
    rest = replace(
        centred,
        removed_vectors=vectors
        if centred.removed_vectors is None
        else np.vstack([centred.removed_vectors, vectors]),
    )
    left, zero = rest.total_variance(progress), _zero_limit(centred, large.eigenvalues)
    if left <= zero or large.is_complete:
        return replace(large, max_components=len(large)), vectors
    share = max(0, 1 - (1 - threshold) * large.total / left)
    small, further = find_eigenpairs(rest, share, count - len(large), progress)
    further -= (further @ vectors.T) @ vectors  # the least trace of a large component would swamp the scores
    kept = int(np.sum(small.eigenvalues > zero))
    most = len(large) + (small.max_components if kept == len(small) else kept)
    values = np.r_[large.eigenvalues, small.eigenvalues[:kept]]
    return Spectrum(values, large.total, most), np.vstack([vectors, further[:kept]])


def _refine_smallest(centred: CentredMatrix, values: Array, vectors: Array, progress: Progress) -> float:
    """Recompute, in place, the eigenpairs that the largest drowns. Returns what counts as zero."""
    small = values < values[0] * MIN_ACCURATE_EIGENVALUE_RATIO
    if small.sum() <= centred.by_gram:  # centring always leaves the Gram matrix one zero
        return float(values[0]) * MIN_ACCURATE_EIGENVALUE_RATIO
    part = np.zeros((small.sum(), small.sum()))
    for z in centred.slabs("Refining the smallest components", progress):
        projected = z @ vectors[small].T
        part += projected.T @ projected
    values[small], rotation = decompose(part / (len(centred.samples) - 1))
    vectors[small] = rotation @ vectors[small]
    return _zero_limit(centred, values)


def _zero_limit(centred: CentredMatrix, values: Array) -> float:
    """The most variance that rounding can make: in projecting the data, or in storing them."""
    stored = centred.samples.pixels.dtype
    precision = float(np.finfo(stored if stored.kind == "f" else float).eps)
    return max(float(values[0]) * 1e-22, float(values.sum() + centred.mean @ centred.mean) * precision**2)


def choose_signs(axes: Array) -> Array:
    """(m,) ±1, which makes the largest loading of each row positive. The first of equals decides."""
    high, low = axes.max(axis=1), -axes.min(axis=1)
    found = np.where(low > high, -1.0, 1.0)
    for row in np.flatnonzero(np.minimum(high, low) >= (least := np.maximum(high, low) * (1 - 1e-12))):
        found[row] = -1 if axes[row, np.argmax(np.abs(axes[row]) >= least[row])] < 0 else 1
    return found
