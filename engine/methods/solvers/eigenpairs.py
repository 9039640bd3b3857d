"""The eigenvalues and eigenvectors of the centred samples.

The choice of solver depends on the free memory and on the size of the square matrix to decompose. In this
package, `order` is the number of rows of that matrix.
"""

from dataclasses import replace

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import available_memory
from engine.core.progress import Progress
from engine.errors import InputError
from engine.methods.solvers.gram import CentredMatrix, form_matrix, is_eight_bit
from engine.methods.solvers.krylov import STAGE, leading_eigenpairs
from engine.methods.spectrum import Spectrum

# For a matrix with at most this many rows, all components are computed. That takes less than a second.
MAX_FULL_ORDER = 1500
# For a matrix with more rows than this, reading the pixels repeatedly is faster than building the matrix.
MAX_FORMED_ORDER = 8192
MIN_COMPUTED_COMPONENTS = 100  # At least this many components are computed, even for a low threshold.
# An eigenvalue is inaccurate if its ratio to the largest one is below this limit. It is then computed again,
# after the large components are removed from the data. The cause is that building the Gram or covariance
# matrix squares the data, which loses half of the significant digits. For example, a table column with values
# in the millions hides a column of small values in its rounding errors.
MIN_ACCURATE_EIGENVALUE_RATIO = 1e-8


def find_eigenpairs(
    centred: CentredMatrix, threshold: float, count: int, progress: Progress
) -> tuple[Spectrum, Array]:
    """Return the spectrum and its eigenvectors. The eigenvectors have the shape (m, centred.order).

    There are at least `count` eigenpairs, and enough to reach the threshold. There are fewer only if the data
    have no more.
    """
    order = centred.order
    max_components = min(len(centred.samples) - 1, centred.samples.active_size, centred.order)
    max_components -= 0 if centred.removed_vectors is None else len(centred.removed_vectors)
    # This many vectors, each as long as one row of the matrix, fit into the free memory.
    free_vectors = available_memory() // (8 * order) if order > MAX_FULL_ORDER else 0
    # `eigh` needs memory for about four more matrices.
    full_solver_fits = order <= MAX_FULL_ORDER or 5 * order < free_vectors
    needs_most = threshold >= 1 or count > order // 8
    should_form = (order <= MAX_FORMED_ORDER and 2 * order < free_vectors) or (
        full_solver_fits and (needs_most or order <= MAX_FULL_ORDER)
    )
    matrix = form_matrix(centred, progress) if should_form else None
    total = centred.total_variance(progress) if matrix is None else float(np.trace(matrix))

    def count_needed(estimates: Array) -> int:
        for_threshold = int(np.searchsorted(np.cumsum(estimates), threshold * total)) + 1
        return min(max_components, max(count, MIN_COMPUTED_COMPONENTS, for_threshold))

    def apply(vectors: Array) -> Array:
        if matrix is None:
            return centred.apply(vectors, lambda *_: progress(STAGE, 0, 0))
        product: Array = vectors @ matrix
        return product

    if order > MAX_FULL_ORDER and not (needs_most and full_solver_fits):
        # If the Krylov basis needs more than `order / 2` vectors, the full decomposition is faster.
        max_basis_size = min(order // 2 if full_solver_fits else order, free_vectors // 4)
        block = 64 if matrix is None else 16
        if found := leading_eigenpairs(apply, order, count_needed, max_basis_size, block, progress):
            values, vectors = found
            may_hide_small = values[-1] < values[0] * MIN_ACCURATE_EIGENVALUE_RATIO or len(
                values
            ) < count_needed(values)
            if may_hide_small and not is_eight_bit(centred.samples):
                large = Spectrum(
                    values[values >= values[0] * MIN_ACCURATE_EIGENVALUE_RATIO], total, max_components
                )
                return _solve_rest(centred, large, vectors[: len(large)], threshold, count, progress)
            exhausted = values.sum() >= total * (1 - 1e-13)
            return Spectrum(values, total, len(values) if exhausted else max_components), vectors
        if not full_solver_fits:
            raise InputError(
                "That many components do not fit in memory. "
                "Lower the threshold or k, or choose a smaller working size."
            )

    matrix = form_matrix(centred, progress) if matrix is None else matrix
    progress("Finding the components", 0, 0)
    values, vectors = decompose(matrix)
    if is_eight_bit(centred.samples):
        zero_limit = _eight_bit_zero_limit(values, centred)
    else:
        zero_limit = _refine_smallest(centred, values, vectors, progress)
    kept = min(max_components, int(np.sum(values > zero_limit)))
    return Spectrum(values[:kept], total, kept), vectors[:kept]


def decompose(matrix: Array) -> tuple[Array, Array]:
    """Return all eigenvalues of a symmetric matrix in descending order, and its eigenvectors as rows."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1].copy(), np.ascontiguousarray(vectors[:, ::-1].T)


def _eight_bit_zero_limit(values: Array, centred: CentredMatrix) -> float:
    """Return the largest eigenvalue that rounding errors alone can produce for 8-bit data.

    The errors come from the decomposition, and from centring the integer sums.
    """
    uncentred = centred.samples.size / 4 if centred.by_gram else centred.order**0.5
    return float(values[0] * centred.order + 8 * uncentred) * float(np.finfo(float).eps)


def _solve_rest(
    centred: CentredMatrix, large: Spectrum, vectors: Array, threshold: float, count: int, progress: Progress
) -> tuple[Spectrum, Array]:
    """Find the remaining eigenpairs, and return them together with the ones that are already known.

    The arguments `large` and `vectors` hold the known eigenpairs, which come first in the result. Their
    directions are removed from the data before the search.
    """
    rest = replace(
        centred,
        removed_vectors=vectors
        if centred.removed_vectors is None
        else np.vstack([centred.removed_vectors, vectors]),
    )
    remaining_variance = rest.total_variance(progress)
    zero_limit = _zero_limit(centred, large.eigenvalues)
    if remaining_variance <= zero_limit or large.is_complete:
        return replace(large, max_components=len(large)), vectors
    share = max(0, 1 - (1 - threshold) * large.total / remaining_variance)
    small, small_vectors = find_eigenpairs(rest, share, count - len(large), progress)
    # Make the new eigenvectors orthogonal to the known ones. Even a tiny part of a large component would
    # dominate their scores.
    small_vectors -= (small_vectors @ vectors.T) @ vectors
    kept = int(np.sum(small.eigenvalues > zero_limit))
    max_components = len(large) + (small.max_components if kept == len(small) else kept)
    values = np.r_[large.eigenvalues, small.eigenvalues[:kept]]
    return Spectrum(values, large.total, max_components), np.vstack([vectors, small_vectors[:kept]])


def _refine_smallest(centred: CentredMatrix, values: Array, vectors: Array, progress: Progress) -> float:
    """Recompute in place the eigenpairs that are too small to be accurate.

    Return the largest eigenvalue that still counts as zero.
    """
    small = values < values[0] * MIN_ACCURATE_EIGENVALUE_RATIO
    if small.sum() <= centred.by_gram:  # Centring always gives the Gram matrix one zero eigenvalue.
        return float(values[0]) * MIN_ACCURATE_EIGENVALUE_RATIO
    small_matrix = np.zeros((small.sum(), small.sum()))
    for z in centred.slabs("Refining the smallest components", progress):
        projected = z @ vectors[small].T
        small_matrix += projected.T @ projected
    values[small], rotation = decompose(small_matrix / (len(centred.samples) - 1))
    vectors[small] = rotation @ vectors[small]
    return _zero_limit(centred, values)


def _zero_limit(centred: CentredMatrix, values: Array) -> float:
    """Return the largest variance that rounding errors can produce when the data are stored or projected."""
    stored = centred.samples.pixels.dtype
    precision = float(np.finfo(stored if stored.kind == "f" else float).eps)
    return max(float(values[0]) * 1e-22, float(values.sum() + centred.mean @ centred.mean) * precision**2)


def choose_signs(axes: Array) -> Array:
    """Return a sign (+1 or −1) for each row. Multiplying by it makes the row's largest loading positive.

    If several loadings are equally large, the first one decides.
    """
    high = axes.max(axis=1)
    low = -axes.min(axis=1)
    signs = np.where(low > high, -1.0, 1.0)
    tie_limit = np.maximum(high, low) * (1 - 1e-12)
    for row in np.flatnonzero(np.minimum(high, low) >= tie_limit):
        signs[row] = -1 if axes[row, np.argmax(np.abs(axes[row]) >= tie_limit[row])] < 0 else 1
    return signs
