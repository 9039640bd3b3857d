"""In place of a reconstruction from the network's vector: where an image is unlike the set, and its like."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.analysis.nearest_neighbours import neighbours
from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import in_rows, sample_tile, sheet_drawing, thumbnail
from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.features.network.embeddings import Vectors
from engine.features.network.graph import GRID
from engine.features.network.patches import PatchBasis, lacks_patches, patch_basis, with_patches
from engine.features.samples import Samples
from engine.figures import drawing as d
from engine.figures.overlays import with_heat
from engine.methods.sampling import drawn
from engine.pipeline.result import Analysis

BAR = d.ColorBar("inferno", 0.5, 2.5, "Residual (× usual)")
NOTE = "Bright patches are those that the components of the set's patches do not explain"


def lacking(analysis: Analysis) -> str:
    """A sentence if the network's vectors are there, but not its patches."""
    if not lacks_patches(analysis.samples):
        return ""
    what = "network, which is not installed" if analysis.has_originals else "original images"
    return f"Defects and edited copies were not looked for: that needs the {what}."


def maps_of(analysis: Analysis, samples: Array, progress: Progress) -> Array | None:
    """(n, GRID, GRID), each by a basis of the other half of the set, as a basis explains its own too well."""
    vectors = with_patches(analysis.samples)
    if vectors is None:
        return None
    sides, *bases = _bases(analysis, vectors, progress)
    maps = np.empty((len(samples), GRID, GRID), np.float32)
    for side, basis in enumerate(bases):
        maps[sides[samples] != side] = basis.unexplained(vectors, samples[sides[samples] != side], progress)
    return maps


def _bases(analysis: Analysis, vectors: Vectors, progress: Progress) -> tuple[Array, PatchBasis, PatchBasis]:
    """Each sample's half, and the basis of each, with the usual residual of a sample that is new to it."""

    def fit_halves() -> tuple[Array, PatchBasis, PatchBasis]:
        sides = np.random.default_rng(0).permutation(len(vectors)) % 2
        first, second = (patch_basis(vectors, np.flatnonzero(sides == side), progress) for side in (0, 1))
        held = first.unexplained(vectors, drawn(np.flatnonzero(sides), 50), progress)
        usual = max(float(np.median(held.mean(axis=(1, 2)))), 1e-3)
        return sides, replace(first, usual=usual), replace(second, usual=usual)

    return analysis.cache.get_or_compute("patch bases", vectors, fit_halves)


def basis_for_new(analysis: Analysis, among: Array, progress: Progress) -> PatchBasis | None:
    """Of these samples; None if there are no patches."""
    vectors = with_patches(analysis.samples)
    if vectors is None:
        return None
    return replace(patch_basis(vectors, among, progress), usual=_bases(analysis, vectors, progress)[1].usual)


def map_tiles(
    analysis: Analysis,
    samples: Sequence[int],
    progress: Progress = silent,
    new: tuple[Samples, Samples, PatchBasis | None] | None = None,
) -> list[d.Tile]:
    """None without patches. `new` are the pictures and the vectors of new samples, and their basis."""
    pictures, features, basis = new or (analysis.pictures, analysis.samples, None)
    vectors = with_patches(features)
    if vectors is None:
        return []
    chosen = np.array(samples, int)
    maps = (
        basis.unexplained(vectors, chosen, progress)
        if basis
        else None
        if new
        else maps_of(analysis, chosen, progress)
    )
    return [
        d.Tile(
            with_heat(
                thumbnail(analysis, one, pictures),
                vectors.sight.box(one),
                heat,
                BAR.low,
                BAR.high,
                BAR.color_map,
            )
        )
        for one, heat in zip(samples, () if maps is None else maps, strict=False)
    ]


def nearest_tiles(analysis: Analysis, sample: int, count: int) -> list[d.Tile]:
    found = neighbours(analysis, sample, count)
    captions = (
        tuple(filter(None, (analysis.classes.name_of(one), f"{distance:.2f}")))
        for one, distance in zip(found.samples, found.distances, strict=True)
    )
    return [
        d.Tile(thumbnail(analysis, one), text)
        for one, text in zip(found.samples.tolist(), captions, strict=True)
    ]


def detail(analysis: Analysis, picture: Array, maps: Sequence[d.Tile]) -> d.Drawing:
    """One image beside its map."""
    tiles = d.Tile(picture, ("Image",)), *(d.Tile(one.picture, ("Not explained",)) for one in maps)
    sheet = d.Sheet(tiles, len(tiles))
    if maps:
        return d.Drawing(sheet, color_bar=BAR, note=f"{NOTE}.")
    note = "Its map needs the original images and the network." if lacks_patches(analysis.samples) else ""
    return d.Drawing(sheet, note=note, brief=note)


def with_nearest(analysis: Analysis, view: View, samples: Sequence[int], *notes: str) -> d.Drawing:
    images = [sample_tile(analysis, view, one, analysis.classes.name_of(one)) for one in samples]
    maps, near = map_tiles(analysis, samples), [nearest_tiles(analysis, one, 2) for one in samples]
    rows = {"Image": images, "Not explained": maps} | dict(
        zip(("Nearest", "Next"), map(list, zip(*near, strict=True)), strict=False)
    )
    rows = {name: tiles for name, tiles in rows.items() if tiles}
    below = f"Below the nearest images are their distances at k = {analysis.k_text}"
    sheet = in_rows(list(rows.values()), list(rows), wraps=True)
    return sheet_drawing(analysis, sheet, *notes, NOTE * bool(maps), below, color_bar=BAR if maps else None)
