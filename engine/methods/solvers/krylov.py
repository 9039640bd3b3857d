"""The leading eigenpairs of a large symmetric matrix, by the block Lanczos method.

The method runs until the eigenpairs have converged.
"""

from collections.abc import Callable

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress

# An eigenpair has converged when its residual is below this share of its eigenvalue. The eigenvalue's error
# is at most the residual, and is usually close to the residual squared.
RESIDUAL_TOLERANCE = 1e-5
STAGE = "Finding the leading components"


def leading_eigenpairs(
    apply: Callable[[Array], Array],
    order: int,
    count_needed: Callable[[Array], int],
    max_basis_size: int,
    block_size: int,
    progress: Progress,
) -> tuple[Array, Array] | None:
    """Return the leading eigenvalues (m,) in descending order, and their eigenvectors (m, order).

    The function `apply` multiplies each row of its argument by the matrix. The function `count_needed` takes
    estimates of the eigenvalues, and returns how many eigenpairs are needed. Every returned pair has
    converged. The result is None if the basis would need more than `max_basis_size` vectors.
    """
    random = np.random.default_rng(0)
    basis = np.empty((0, order))
    projected = np.empty((0, 0))
    next_block = _orthonormalise(random.standard_normal((block_size, order)), basis, random)
    size = 0
    next_check = 4 * count_needed(np.empty(0))
    while size + 2 * block_size <= max_basis_size:
        progress(STAGE, 0, 0)
        if size + block_size > len(basis):
            capacity = min(max_basis_size, max(2 * next_check, 2 * size + block_size))
            grown = np.empty((capacity, order))
            grown[:size] = basis[:size]
            basis = grown
            projected = np.pad(projected, (0, capacity - len(projected)))
        newest = slice(size, size + block_size)
        basis[newest] = next_block
        size = size + block_size
        product = apply(next_block)
        projected[newest, :size] = product @ basis[:size].T
        remainder = product - projected[newest, :size] @ basis[:size]
        next_block = _orthonormalise(remainder, basis[:size], random)
        if size < next_check and size + 2 * block_size <= max_basis_size:
            continue

        values, vectors = np.linalg.eigh(projected[:size, :size], UPLO="L")
        values = values[::-1]
        vectors = vectors[:, ::-1]
        residuals = np.linalg.norm((next_block @ remainder.T) @ vectors[newest], axis=0)
        rounding = values[0] * 1e-14
        converged = int(np.argmax(np.append(residuals > RESIDUAL_TOLERANCE * values + rounding, True)))
        rank = int(np.sum(values > rounding * 100))
        # If the matrix maps some vectors of the basis to zero, all non-zero eigenvalues have been found.
        needed = min(count_needed(values), rank if rank < size else order)
        if converged < needed:
            next_check = size + max(block_size, min(size // 2, 3 * (needed - converged)), size // 12)
            continue
        # The method finds at most `block_size` copies of a repeated eigenvalue. If it found that many, there
        # may be more. So start again with a larger block.
        found = values[: min(converged, rank)]
        if np.any(
            found[: max(0, needed - block_size)]
            <= found[block_size - 1 : max(block_size, needed) - 1] * (1 + 1e-8)
        ):
            return leading_eigenpairs(apply, order, count_needed, max_basis_size, 4 * block_size, progress)
        return values[:needed].copy(), vectors[:, :needed].T @ basis[:size]
    return None


def _orthonormalise(rows: Array, basis: Array, random: np.random.Generator) -> Array:
    """Return orthonormal rows that span `rows` and are orthogonal to `basis`.

    `rows` must already be nearly orthogonal to `basis`. If they are linearly dependent, the missing
    directions are replaced by random ones.
    """
    for attempt in range(8):
        squares, directions = np.linalg.eigh(rows @ rows.T)
        if squares[0] > 1e-10 * squares[-1]:
            rows = (directions / np.sqrt(squares)).T @ rows
            if attempt and squares[0] > 0.25:
                break
        elif squares[-1] > 0:
            jitter = 1e-3 if attempt > 0 else 0.0
            rows = np.linalg.qr(rows.T)[0].T + jitter * random.standard_normal(rows.shape)
        else:
            rows = random.standard_normal(rows.shape)
        rows = rows - (rows @ basis.T) @ basis
    return rows
