"""In place of a reconstruction from the network's vector: where an image is unlike the set, and its like."""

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
    """A sentence if the network's vectors are there, but not its patches."""
    if not lacks_patches(analysis.inputs):
        return ""
    what = "network, which is not installed" if analysis.has_originals else "original images"
    return f"Defects and edited copies were not looked for: that needs the {what}."


def compute_anomaly_maps(analysis: Analysis, samples: Array, progress: Progress) -> Array | None:
    """(n, GRID, GRID), each by a basis of the other half of the set, as a basis explains its own too well."""
    vectors = with_patches(analysis.inputs)
    if vectors is None:
        return None
    sides, *bases = _fit_half_bases(analysis, vectors, progress)
    maps = np.empty((len(samples), PATCHES_PER_SIDE, PATCHES_PER_SIDE), np.float32)
    for side, basis in enumerate(bases):
        maps[sides[samples] != side] = basis.residual_maps(vectors, samples[sides[samples] != side], progress)
    return maps


def _fit_half_bases(
    analysis: Analysis, vectors: Embeddings, progress: Progress
) -> tuple[Array, PatchBasis, PatchBasis]:
    """Each sample's half, and the basis of each, with the usual residual of a sample that is new to it."""

    def fit_halves() -> tuple[Array, PatchBasis, PatchBasis]:
        sides = np.random.default_rng(0).permutation(len(vectors)) % 2
        first, second = (fit_patch_basis(vectors, np.flatnonzero(sides == side), progress) for side in (0, 1))
        held = first.residual_maps(vectors, subsample(np.flatnonzero(sides), 50), progress)
        usual = max(float(np.median(held.mean(axis=(1, 2)))), 1e-3)
        return sides, replace(first, typical_residual=usual), replace(second, typical_residual=usual)

    return analysis.cache.get_or_compute("patch bases", vectors, fit_halves)


def fit_basis_for_new_samples(analysis: Analysis, among: Array, progress: Progress) -> PatchBasis | None:
    """Of these samples; None if there are no patches."""
    vectors = with_patches(analysis.inputs)
    if vectors is None:
        return None
    return replace(
        fit_patch_basis(vectors, among, progress),
        typical_residual=_fit_half_bases(analysis, vectors, progress)[1].typical_residual,
    )


def anomaly_map_tiles(
    analysis: Analysis,
    samples: Sequence[int],
    progress: Progress = silent,
    new: tuple[Samples, Samples, PatchBasis | None] | None = None,
) -> list[d.Tile]:
    """None without patches. `new` are the pictures and the vectors of new samples, and their basis."""
    pictures, features, basis = new or (analysis.images, analysis.inputs, None)
    vectors = with_patches(features)
    if vectors is None:
        return []
    chosen = np.array(samples, int)
    maps = (
        basis.residual_maps(vectors, chosen, progress)
        if basis
        else None
        if new
        else compute_anomaly_maps(analysis, chosen, progress)
    )
    return [
        d.Tile(
            draw_heat_map(
                thumbnail(analysis, one, pictures),
                vectors.network_input.visible_box(one),
                heat,
                ANOMALY_COLOR_BAR.low,
                ANOMALY_COLOR_BAR.high,
                ANOMALY_COLOR_BAR.color_map,
            )
        )
        for one, heat in zip(samples, () if maps is None else maps, strict=False)
    ]


def nearest_tiles(analysis: Analysis, sample: int, count: int) -> list[d.Tile]:
    found = find_sample_neighbours(analysis, sample, count)
    captions = (
        tuple(filter(None, (analysis.classes.text_at(one), f"{distance:.2f}")))
        for one, distance in zip(found.samples, found.distances, strict=True)
    )
    return [
        d.Tile(thumbnail(analysis, one), text)
        for one, text in zip(found.samples.tolist(), captions, strict=True)
    ]


def draw_image_with_map(analysis: Analysis, picture: Array, maps: Sequence[d.Tile]) -> d.Drawing:
    """One image beside its map."""
    tiles = d.Tile(picture, ("Image",)), *(d.Tile(one.image, ("Not explained",)) for one in maps)
    sheet = d.ContactSheet(tiles, len(tiles))
    if maps:
        return d.Drawing(sheet, color_bar=ANOMALY_COLOR_BAR, note=f"{ANOMALY_MAP_NOTE}.")
    note = "Its map needs the original images and the network." if lacks_patches(analysis.inputs) else ""
    return d.Drawing(sheet, note=note, brief=note)


def draw_maps_with_nearest(analysis: Analysis, view: View, samples: Sequence[int], *notes: str) -> d.Drawing:
    images = [sample_tile(analysis, view, one, analysis.classes.text_at(one)) for one in samples]
    maps, near = anomaly_map_tiles(analysis, samples), [nearest_tiles(analysis, one, 2) for one in samples]
    rows = {"Image": images, "Not explained": maps} | dict(
        zip(("Nearest", "Next"), map(list, zip(*near, strict=True)), strict=False)
    )
    rows = {name: tiles for name, tiles in rows.items() if tiles}
    below = f"Below the nearest images are their distances at k = {analysis.k_text}"
    sheet = arrange_in_rows(list(rows.values()), list(rows), wraps=True)
    return sheet_drawing(
        analysis,
        sheet,
        *notes,
        ANOMALY_MAP_NOTE * bool(maps),
        below,
        color_bar=ANOMALY_COLOR_BAR if maps else None,
    )
