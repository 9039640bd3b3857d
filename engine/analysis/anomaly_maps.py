"""Anomaly maps, which show where an image differs from the rest of the set.

A network embedding cannot be turned back into an image, so it has no reconstruction. The anomaly map and the
nearest images are shown instead.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.analysis.nearest_neighbours import find_sample_neighbours
from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import arrange_in_rows, sample_tile, sheet_drawing, thumbnail
from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.features.network.embeddings import Embeddings
from engine.features.network.graph import PATCHES_PER_SIDE
from engine.features.network.patches import PatchBasis, fit_patch_basis, lacks_patches, with_patches
from engine.features.samples import Samples
from engine.figures import drawing as d
from engine.figures.overlays import draw_heat_map
from engine.methods.sampling import subsample
from engine.pipeline.result import Analysis

ANOMALY_COLOR_BAR = d.ColorBar("inferno", 0.5, 2.5, "Residual (× usual)")
ANOMALY_MAP_NOTE = "Bright patches are those that the components of the set's patches do not explain"


def missing_patches_note(analysis: Analysis) -> str:
    """Return a warning if the analysis has network embeddings but no patch features.

    Otherwise return an empty string.
    """
    if not lacks_patches(analysis.inputs):
        return ""
    what = "network, which is not installed" if analysis.has_originals else "original images"
    return f"Defects and edited copies were not looked for: that needs the {what}."


def compute_anomaly_maps(analysis: Analysis, samples: Array, progress: Progress) -> Array | None:
    """Return the residual of each patch of the samples, or None if there are no patch features.

    The shape is (n, PATCHES_PER_SIDE, PATCHES_PER_SIDE).

    A basis reconstructs its own training samples too well. The set is therefore split into two halves, and
    each half is measured with a basis that was fitted to the other half.
    """
    embeddings = with_patches(analysis.inputs)
    if embeddings is None:
        return None
    halves, *bases = _fit_half_bases(analysis, embeddings, progress)
    maps = np.empty((len(samples), PATCHES_PER_SIDE, PATCHES_PER_SIDE), np.float32)
    for half, basis in enumerate(bases):
        maps[halves[samples] != half] = basis.residual_maps(
            embeddings, samples[halves[samples] != half], progress
        )
    return maps


def _fit_half_bases(
    analysis: Analysis, embeddings: Embeddings, progress: Progress
) -> tuple[Array, PatchBasis, PatchBasis]:
    """Split the set into two random halves, and fit a patch basis to each half.

    Return each sample's half (0 or 1) and the two bases. Both bases get the same `typical_residual`, which is
    measured on held-out samples.
    """

    def fit_halves() -> tuple[Array, PatchBasis, PatchBasis]:
        halves = np.random.default_rng(0).permutation(len(embeddings)) % 2
        first, second = (
            fit_patch_basis(embeddings, np.flatnonzero(halves == half), progress) for half in (0, 1)
        )
        held_out_maps = first.residual_maps(embeddings, subsample(np.flatnonzero(halves), 50), progress)
        typical = max(float(np.median(held_out_maps.mean(axis=(1, 2)))), 1e-3)
        return halves, replace(first, typical_residual=typical), replace(second, typical_residual=typical)

    return analysis.cache.get_or_compute("patch bases", embeddings, fit_halves)


def fit_basis_for_new_samples(
    analysis: Analysis, training_samples: Array, progress: Progress
) -> PatchBasis | None:
    """Fit a patch basis to the training samples. Return None if there are no patch features."""
    embeddings = with_patches(analysis.inputs)
    if embeddings is None:
        return None
    return replace(
        fit_patch_basis(embeddings, training_samples, progress),
        typical_residual=_fit_half_bases(analysis, embeddings, progress)[1].typical_residual,
    )


def anomaly_map_tiles(
    analysis: Analysis,
    samples: Sequence[int],
    progress: Progress = silent,
    new: tuple[Samples, Samples, PatchBasis | None] | None = None,
) -> list[d.Tile]:
    """Return a tile with the anomaly map of each sample, or no tiles if there are no patch features.

    For samples from outside the analysis, pass the argument `new`. That argument holds their images, their
    embeddings and a patch basis.
    """
    images, features, basis = new or (analysis.images, analysis.inputs, None)
    embeddings = with_patches(features)
    if embeddings is None:
        return []
    chosen = np.array(samples, int)
    maps: Array | None = None
    if basis:
        maps = basis.residual_maps(embeddings, chosen, progress)
    elif not new:
        maps = compute_anomaly_maps(analysis, chosen, progress)
    return [
        d.Tile(
            draw_heat_map(
                thumbnail(analysis, sample, images),
                embeddings.network_input.visible_box(sample),
                residuals,
                ANOMALY_COLOR_BAR.low,
                ANOMALY_COLOR_BAR.high,
                ANOMALY_COLOR_BAR.color_map,
            )
        )
        for sample, residuals in zip(samples, () if maps is None else maps, strict=False)
    ]


def nearest_tiles(analysis: Analysis, sample: int, count: int) -> list[d.Tile]:
    """Return tiles of the sample's nearest neighbours, each with its class and its distance."""
    neighbours = find_sample_neighbours(analysis, sample, count)
    captions = (
        tuple(filter(None, (analysis.classes.text_at(neighbour), f"{distance:.2f}")))
        for neighbour, distance in zip(neighbours.samples, neighbours.distances, strict=True)
    )
    return [
        d.Tile(thumbnail(analysis, neighbour), text)
        for neighbour, text in zip(neighbours.samples.tolist(), captions, strict=True)
    ]


def draw_image_with_map(analysis: Analysis, image: Array, maps: Sequence[d.Tile]) -> d.Drawing:
    """Draw one image beside its anomaly map."""
    tiles = d.Tile(image, ("Image",)), *(d.Tile(tile.image, ("Not explained",)) for tile in maps)
    sheet = d.ContactSheet(tiles, len(tiles))
    if maps:
        return d.Drawing(sheet, color_bar=ANOMALY_COLOR_BAR, note=f"{ANOMALY_MAP_NOTE}.")
    note = "Its map needs the original images and the network." if lacks_patches(analysis.inputs) else ""
    return d.Drawing(sheet, note=note, brief=note)


def draw_maps_with_nearest(analysis: Analysis, view: View, samples: Sequence[int], *notes: str) -> d.Drawing:
    """Draw each sample above its anomaly map and its two nearest neighbours."""
    images = [sample_tile(analysis, view, sample, analysis.classes.text_at(sample)) for sample in samples]
    maps = anomaly_map_tiles(analysis, samples)
    neighbours = [nearest_tiles(analysis, sample, 2) for sample in samples]
    rows = {"Image": images, "Not explained": maps} | dict(
        zip(("Nearest", "Next"), map(list, zip(*neighbours, strict=True)), strict=False)
    )
    rows = {name: tiles for name, tiles in rows.items() if tiles}
    distance_note = f"Below the nearest images are their distances at k = {analysis.k_text}"
    sheet = arrange_in_rows(list(rows.values()), list(rows), wraps=True)
    return sheet_drawing(
        analysis,
        sheet,
        *notes,
        ANOMALY_MAP_NOTE if maps else "",
        distance_note,
        color_bar=ANOMALY_COLOR_BAR if maps else None,
    )
