"""The mean, and what each component stands for."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from engine.analysis.components.extremes import Ends, ends_of
from engine.analysis.guidance.confounds import Hint
from engine.analysis.options import View
from engine.analysis.plotting.column_plots import PALE, column_axis, column_bars, small_multiples
from engine.analysis.plotting.thumbnails import in_color, show
from engine.analysis.tool import Tool
from engine.core.dataset import Array
from engine.core.phrases import percent
from engine.core.progress import Progress, silent
from engine.core.setting_types import Rank, rank_text
from engine.figures import drawing as d
from engine.figures.color_maps import bars, mapped, signed, signed_bar
from engine.figures.drawing import aspect_of, sentences
from engine.figures.overlays import with_outline
from engine.pipeline.coordinates import coordinates_of
from engine.pipeline.result import Analysis

MOST_EIGENIMAGES, MOST_LOADINGS = 50, 5
NEGATIVE, POSITIVE = "#e08214", "#6a559b"


@dataclass(frozen=True, eq=False)
class Gallery:
    """The mean is at place 0. Pictures are made when they are asked for."""

    analysis: Analysis
    color_map: str
    sample: int  # on which a method with matrices shows its axes
    entries: list[tuple[int, int]]  # for each further place: its side of k, and its component
    limit: float  # the end of the one colour bar
    ends: Ends | None = None  # where the components are no pictures, but the samples are

    @property
    def color_bar(self) -> d.ColorBar | None:
        if not self.analysis.pictorial:
            bar = d.ColorBar("puor", -1, 1, "Response", ("lowers", "0", "raises"))
            return bar if self.ends and self.ends.heat else None
        label = "Relative to the tile's largest" if self.analysis.method.matrices else "Loading"
        return signed_bar(self.color_map, self.limit, label)

    @property
    def explanation(self) -> str:
        """What a reader must know to read the tiles; empty for plain eigenimages."""
        analysis, parts, shape = self.analysis, [], self.analysis.samples.shape
        if self.ends:
            return sentences(self.ends.explanation)
        if analysis.kind.has_outlines:
            parts.append("The line is the mean shape's outline")
        parts += ["Each is the weights that give a score"] * analysis.method.needs_classes
        if analysis.method.matrices:
            parts.append(f"Each axis (the strip) and what it contributes to {analysis.file(self.sample)}")
        if self.color_map == "color":
            parts.append("Mid-grey is no change; the colour shown is added as the score rises")
        elif len(shape) == 3 and analysis.contrast.part(np.zeros((1, 1, shape[2]))).ndim == 3:
            *first, last = analysis.dataset.bands or ("red", "green", "blue")
            names = f"{('; ' if ',' in last else ', ').join(first)} and {last}"
            parts.append(
                f"{names[0].upper()}{names[1:]}, "
                f"{'left to right' if shape[0] >= shape[1] else 'from the top'}"
            )
        elif len(shape) == 3:
            parts.append(analysis.contrast.key)
        return sentences(*parts) if analysis.pictorial else "Loadings: a bar for each column."

    def caption(self, place: int) -> tuple[str, ...]:
        if not place:
            return ("Most typical" if self.ends else "Mean",)
        side, index = self.entries[place - 1]
        ratio = self.analysis.model.spectra[side].ratios[index]
        return f"{self.analysis.method.prefixes[side]}{index + 1}", percent(ratio, 1)

    def picture(self, place: int) -> Array:
        """(H, W, 3) uint8."""
        analysis, model, samples = self.analysis, self.analysis.model, self.analysis.samples
        if self.ends:
            return self.ends.tile(place - 1)
        if not place and analysis.pictorial:
            return show(analysis, samples.to_picture(model.mean))
        if not place:
            return bars(mean := analysis.in_own_units(model.mean), float(np.abs(mean).max()))
        side, index = self.entries[place - 1]
        values = model.eigenimage(side, index, lambda: samples.values([self.sample])[0] - model.mean)
        return self.signed(values, side, index) if analysis.pictorial else bars(values, self.limit)

    def signed(self, values: Array, side: int, index: int) -> Array:
        """The picture of a component's values (D,)."""
        analysis, model, samples = self.analysis, self.analysis.model, self.analysis.samples
        shaped = values if samples.flat_mask is None else np.where(samples.flat_mask, values, np.nan)
        limit = (float(np.abs(values).max()) or 1) if model.method.matrices else self.limit
        picture = signed(analysis.contrast.part(shaped.reshape(samples.shape)), limit, self.color_map)
        enlargement = 1
        if analysis.kind.has_outlines:
            picture = with_outline(picture, model.mean.reshape(samples.shape), faint=True)
            enlargement = picture.shape[0] // samples.shape[0]
        if not model.method.matrices:
            return picture
        along, axis = int(side == len(model.spectra) - 1), model.axes_of(side)[index]
        axis = axis.repeat(enlargement)
        return _with_strip(picture, axis, along, signed_bar(self.color_map, 1, "").color_map)

    def tiles(self, k: Rank, hints: tuple[Hint, ...] = (), skipped: tuple[int, ...] = ()) -> d.Tiles:
        """The mean's tile and the components'. Those beyond k or skipped are faint, and the others ticked."""
        causes = {} if self.analysis.method.matrices else {hint.axis: hint for hint in hints if hint.cause}

        def tile(place: int) -> d.Tile:
            picture, caption = partial(self.picture, place), self.caption(place)
            if not place:
                return d.Tile(
                    picture,
                    caption,
                    help="The images nearest to the mean."
                    if self.ends
                    else "The average of all the samples.",
                )
            side, index = self.entries[place - 1]
            eigenvalue = self.analysis.model.spectra[side].eigenvalues[index]
            what = "adds a variance of" if self.analysis.method.note else "eigenvalue"
            help = f"{caption[0]}: {what} {eigenvalue:.6g}, {caption[1]} of the variance."
            if hint := causes.get(index):
                caption, help = (" ".join(caption), hint.cause), f"{help}\n{hint.text}"
            ticked = index not in skipped if side == len(k) - 1 and index < k[side] else None
            caption = (" ".join(self.caption(place)), "skipped") if ticked is False else caption
            return d.Tile(
                picture, caption, faint=index >= k[side] or ticked is False, help=help, ticked=ticked
            )

        return d.Tiles(len(self.entries) + 1, tile, self.aspect, (self,), (k, hints, skipped))

    @cached_property
    def aspect(self) -> float:
        return aspect_of(self.picture(1).shape)

    def enlarged(self, place: int) -> d.Drawing:
        title = ": ".join(self.caption(place)) + " of the variance" * bool(place)
        if self.ends:
            sheet, note = self.ends.sheet(place - 1), f"{title}. {self.explanation * bool(place)}"
            return d.Drawing(
                sheet, None, self.color_bar if sheet.tiles[sheet.columns :] else None, note, title=title
            )
        if not self.analysis.pictorial:
            return d.Drawing.of(self.loadings(place), title=title)
        sheet = d.Sheet((d.Tile(self.picture(place), (title,)),))
        return d.Drawing(
            sheet, None, self.color_bar if place else None, self.explanation * bool(place), title=title
        )

    def loadings(self, place: int) -> d.Plot:
        model, x = self.analysis.model, column_axis(self.analysis)
        if not place:
            return d.Plot(
                (d.Rule(0), column_bars(self.analysis.in_own_units(model.mean), PALE)),
                x,
                d.Axis("Value"),
                "Mean",
            )
        axis = model.axes[place - 1]
        limit = 1.08 * float(np.abs(model.axes[: max(place, MOST_LOADINGS)]).max())
        layers = d.Rule(0), column_bars(axis.clip(min=0), POSITIVE), column_bars(axis.clip(max=0), NEGATIVE)
        return d.Plot(
            layers, x, d.Axis("Loading", (-limit, limit)), self.analysis.coordinates.label(place - 1)
        )


def gallery_of(analysis: Analysis, view: View, progress: Progress = silent) -> Gallery:
    model, color_map, limit = analysis.model, view.color_map, 1.0
    if color_map not in ("puor", "gray") or not analysis.pictorial:
        color_map = "color" if in_color(analysis) else "puor"
    if not model.method.matrices:  # a few extreme loadings may pass the limit, so that the rest is not pale
        some = np.abs(model.axes[:16, :: 1 + 7 * (len(model.mean) // 20_000)])
        limit = float(np.quantile(some[some > 1e-12], 0.998) if analysis.pictorial else some.max())
    counts = model.computed if model.method.matrices else model.made
    sides = range(len(counts))[::-1]  # which take turns
    entries = [(side, index) for index in range(max(counts)) for side in sides if index < counts[side]]
    ends = ends_of(analysis, progress) if analysis.pictures_only else None
    return Gallery(analysis, color_map, view.selection.current, entries, limit, ends)


TOOL = Tool(
    gallery_of,
    lambda analysis, view: (
        analysis.model,
        analysis.contrast,
        view.color_map,
        analysis.method.matrices and view.selection.current,
    ),
    name="eigenimages",
)


@TOOL.figure("eigenimages", "Eigenimages")
def eigenimages(analysis: Analysis, view: View, gallery: Gallery) -> d.Drawing:
    """Those up to k; or as many as the view asks for, whatever k is."""
    model, most = analysis.model, MOST_EIGENIMAGES if analysis.has_pictures else MOST_LOADINGS
    if view.tiles and view.tiles > len(gallery.entries) and model.made < analysis.highest_k:
        model = model.make(analysis.samples, model.rank(0, (view.tiles,)), silent)
        placed = coordinates_of(model, analysis.k, analysis.settings)
        gallery = gallery_of(replace(analysis, model=model, coordinates=placed), view)
    entries = enumerate(gallery.entries[: view.tiles or 8 * most], 1)
    kept = [place for place, (side, index) in entries if view.tiles or index < max(analysis.k[side], 2)]
    kept = kept[: view.tiles or most]
    first = f"The first {len(kept)} of k = {rank_text(analysis.k)}" if len(kept) < sum(analysis.k) else ""
    if view.tiles and len(kept) < view.tiles:
        first = f"Only {len(kept)} were computed" + (
            "" if model.spectrum.complete else "; a higher k gives more"
        )
    if not analysis.has_pictures:
        plots = small_multiples([gallery.loadings(place) for place in (0, *kept)], 2)
        return d.Drawing(plots, note=sentences(first), title="Loadings")
    tiles = gallery.tiles(analysis.k, skipped=analysis.skipped).at([0, *kept])
    note = sentences(first, gallery.explanation, "Percentages are shares of the variance" * (not view.tiles))
    return d.Drawing(d.Sheet(tiles, counted=bool(view.tiles)), None, gallery.color_bar, note)


def _with_strip(picture: Array, axis: Array, along: int, color_map: str) -> Array:
    """The picture with its axis as a strip below it or, for a row axis, to its left."""
    axis = np.resize(np.append(axis, np.nan), picture.shape[along])  # again for each channel in a row
    thickness, limit = max(3, max(picture.shape[:2]) // 9), float(np.nanmax(np.abs(axis)))
    strip = np.tile(axis, (thickness, 1))
    strip[: max(1, thickness // 4)] = np.nan
    drawn = mapped(strip, -limit, limit, color_map)
    return np.vstack([picture, drawn]) if along else np.hstack([drawn[::-1].transpose(1, 0, 2), picture])
