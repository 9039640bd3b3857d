"""The leading eigenpairs of a large symmetric matrix, by block Lanczos run to convergence."""

from collections.abc import Callable

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress

RESIDUAL_TOLERANCE = 1e-5
"""An eigenvalue lies within the residual of its estimate, so this bounds the relative error. The error
itself is of the order of the residual squared."""
STAGE = "Finding the leading components"


def leading_eigenpairs(
    apply: Callable[[Array], Array],
    order: int,
    wanted: Callable[[Array], int],
    largest_basis: int,
    block: int,
    progress: Progress,
) -> tuple[Array, Array] | None:
    """Eigenvalues (m,), descending, and eigenvectors (m, order); None if the basis would grow too large.

    `apply` multiplies each row of its argument by the matrix. `wanted` says from estimates of the
    eigenvalues how many are needed. Every pair returned has converged.
    """
    random = np.random.default_rng(0)
    basis, projected = np.empty((0, order)), np.empty((0, 0))
    fresh = _orthonormalise(random.standard_normal((block, order)), basis, random)
    size, next_check = 0, 4 * wanted(np.empty(0))
    while size + 2 * block <= largest_basis:
        progress(STAGE, 0, 0)
        if size + block > len(basis):
            room = min(largest_basis, max(2 * next_check, 2 * size + block))
            grown = np.empty((room, order))
            grown[:size] = basis[:size]
            basis, projected = grown, np.pad(projected, (0, room - len(projected)))
        newest = slice(size, size + block)
        basis[newest], size = fresh, size + block
        image = apply(fresh)
        projected[newest, :size] = image @ basis[:size].T
        outside = image - projected[newest, :size] @ basis[:size]
        fresh = _orthonormalise(outside, basis[:size], random)
        if size < next_check and size + 2 * block <= largest_basis:
            continue

        values, vectors = np.linalg.eigh(projected[:size, :size], UPLO="L")
        values, vectors = values[::-1], vectors[:, ::-1]
        residuals = np.linalg.norm((fresh @ outside.T) @ vectors[newest], axis=0)
        rounding = values[0] * 1e-14
        converged = int(np.argmax(np.append(residuals > RESIDUAL_TOLERANCE * values + rounding, True)))
        rank = int(np.sum(values > rounding * 100))
        # Random directions that the matrix sends to zero show that nothing more is to be found.
        needed = min(wanted(values), rank if rank < size else order)
        if converged < needed:
            next_check = size + max(block, min(size // 2, 3 * (needed - converged)), size // 12)
            continue
        # A block finds no more copies of a repeated eigenvalue than it has vectors.
        found = values[: min(converged, rank)]
        if np.any(found[: max(0, needed - block)] <= found[block - 1 : max(block, needed) - 1] * (1 + 1e-8)):
            return leading_eigenpairs(apply, order, wanted, largest_basis, 4 * block, progress)
        return values[:needed].copy(), vectors[:, :needed].T @ basis[:size]
    return None


def _orthonormalise(rows: Array, basis: Array, random: np.random.Generator) -> Array:
    """Orthonormal rows that span `rows`, at right angles to `basis`, which `rows` nearly are already.

    Directions in which `rows` have nothing are replaced by random ones.
    """
    for attempt in range(8):
        squares, directions = np.linalg.eigh(rows @ rows.T)
        if squares[0] > 1e-10 * squares[-1]:
            rows = (directions / np.sqrt(squares)).T @ rows
            if attempt and squares[0] > 0.25:
                break
        elif squares[-1] > 0:
            rows = np.linalg.qr(rows.T)[0].T + (attempt > 0) * 1e-3 * random.standard_normal(rows.shape)
        else:
            rows = random.standard_normal(rows.shape)
        rows = rows - (rows @ basis.T) @ basis
    return rows
