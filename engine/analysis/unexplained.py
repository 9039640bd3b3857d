"""In place of a reconstruction from the network's vector: where an image is unlike the set, and its like."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from engine.analysis.neighbours import neighbours
from engine.analysis.tiling import in_rows, sample_tile, sheet_drawing, thumbnail
from engine.analysis.view import View
from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.core.values import rank_text
from engine.features.network.patches import PatchBasis, patch_basis
from engine.features.network.vectors import Vectors
from engine.features.samples import Samples
from engine.figures import drawing as d
from engine.figures.overlays import with_heat
from engine.pipeline.result import Analysis

BAR = d.ColorBar("inferno", 1, 3.5, "Residual (× usual)")
NOTE = "Bright patches are those that the components of the set's patches do not explain"

_bases: WeakKeyDictionary[Samples, PatchBasis] = WeakKeyDictionary()


def basis_of(analysis: Analysis, progress: Progress) -> PatchBasis | None:
    """None if there are no patches to fit one to."""
    vectors = analysis.samples
    if isinstance(vectors, Vectors) and vectors.has_patches and vectors not in _bases:
        _bases[vectors] = patch_basis(vectors, np.arange(len(vectors)), progress)
    return _bases.get(vectors)


def worst_patches(analysis: Analysis, progress: Progress) -> Array | None:
    """(N,) each half of the images by a basis of the other, as a basis explains its own too well."""
    vectors = analysis.samples
    if not (isinstance(vectors, Vectors) and vectors.has_patches):
        return None
    order, worst = np.random.default_rng(0).permutation(len(vectors)), np.empty(len(vectors))
    for judged, others in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        worst[judged] = patch_basis(vectors, others, progress).worst(vectors, judged, progress)
    return worst


def map_tiles(
    analysis: Analysis,
    samples: Sequence[int],
    progress: Progress = silent,
    new: tuple[Samples, Samples, PatchBasis | None] | None = None,
) -> list[d.Tile]:
    """None without patches. `new` are the pictures and the vectors of new samples, and their basis."""
    pictures, vectors, basis = new or (analysis.pictures, analysis.samples, basis_of(analysis, progress))
    if basis is None or not isinstance(vectors, Vectors):
        return []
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
        for one, heat in zip(samples, basis.unexplained(vectors, np.array(samples), progress), strict=True)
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
    note = "" if maps or not analysis.kind.learned else "Its map needs the original images and the network."
    return d.Drawing(
        d.Sheet(tiles, len(tiles)), color_bar=BAR if maps else None, note=note or f"{NOTE}.", brief=note
    )


def with_nearest(analysis: Analysis, view: View, samples: Sequence[int], *notes: str) -> d.Drawing:
    images = [sample_tile(analysis, view, one, analysis.classes.name_of(one)) for one in samples]
    maps, near = map_tiles(analysis, samples), [nearest_tiles(analysis, one, 2) for one in samples]
    rows = {"Image": images, "Not explained": maps} | dict(
        zip(("Nearest", "Next"), map(list, zip(*near, strict=True)), strict=False)
    )
    rows = {name: tiles for name, tiles in rows.items() if tiles}
    below = f"Below the nearest images are their distances at k = {rank_text(analysis.k)}"
    sheet = in_rows(list(rows.values()), list(rows))
    return sheet_drawing(analysis, sheet, *notes, NOTE * bool(maps), below, color_bar=BAR if maps else None)
