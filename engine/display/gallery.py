"""The tiles of the eigenimage gallery."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.dataset import Array
from engine.display.pictures import bars, mapped, signed
from engine.display.samples import show
from engine.methods.two_dimensional import TwoDimensional
from engine.result import Analysis


@dataclass(frozen=True, eq=False)
class Gallery:
    """The mean, then one tile for each component or axis. Tiles are made when asked for."""

    analysis: Analysis
    choice: str  # View.color_map
    sample: int  # whose share of each axis the 2D methods show

    @property
    def color_map(self) -> str:
        colored = self.analysis.samples.channels == 3
        if self.choice in ("puor", "gray") and not self.analysis.is_table:
            return self.choice
        return "color" if colored else "puor"

    @cached_property
    def entries(self) -> list[tuple[int, int]]:
        """Each tile's index into `model.spectra` and its component. Row and column axes take turns."""
        model = self.analysis.model
        counts = model.computed if isinstance(model, TwoDimensional) else model.made
        sides = range(len(counts))[::-1]
        return [(side, index) for index in range(max(counts)) for side in sides if index < counts[side]]

    @cached_property
    def limit(self) -> float:
        """The end of the one colour bar. A few extreme loadings may pass it, so that the rest is not pale."""
        if isinstance(self.analysis.model, TwoDimensional):
            return 1.0
        axes = self.analysis.model.axes[:16]
        some = np.abs(axes[:, :: 1 + 7 * (axes.shape[1] // 20_000)])
        return float(some.max() if self.analysis.is_table else np.quantile(some[some > 1e-12], 0.998))

    @property
    def aspect(self) -> float:
        """A tile's height over its width."""
        height, width = self.picture(0).shape[:2]
        return float(height / width)

    @property
    def scale_label(self) -> str:
        return (
            "Relative to the tile's largest" if isinstance(self.analysis.model, TwoDimensional) else "Loading"
        )

    @property
    def explanation(self) -> str:
        """What a reader must know to read the tiles; empty for plain eigenimages."""
        parts, shape = [], self.analysis.samples.shape
        if isinstance(self.analysis.model, TwoDimensional):
            parts.append(
                f"Each axis (the strip) and what it contributes to {self.analysis.file(self.sample)}."
            )
        if self.color_map == "color":
            parts.append("Mid-grey is no change; the colour shown is added as the score rises.")
        elif len(shape) == 3:
            parts.append(
                f"Red, green and blue, {'left to right' if shape[0] >= shape[1] else 'from the top'}."
            )
        return " ".join(parts)

    def name(self, tile: int) -> str:
        side, index = self.entries[tile]
        prefixes = {"pca": ("PC",), "2dpca": ("Axis ",), "2d2pca": ("Row ", "Column ")}
        return f"{prefixes[self.analysis.model.method][side]}{index + 1}"

    def share(self, tile: int) -> str:
        side, index = self.entries[tile]
        ratio = self.analysis.model.spectra[side].ratios[index]
        return f"{ratio:.1%}" if ratio >= 0.001 else f"{100 * ratio:.1g}%"

    def mean(self) -> Array:
        analysis = self.analysis
        if analysis.is_table:
            return bars(analysis.model.mean, float(np.abs(analysis.model.mean).max()))
        return show(analysis, analysis.samples.to_picture(analysis.model.mean))

    def picture(self, tile: int) -> Array:
        """(H, W, 3) uint8."""
        side, index = self.entries[tile]
        model, samples = self.analysis.model, self.analysis.samples
        if self.analysis.is_table:
            return bars(model.axes[index], self.limit)
        if not isinstance(model, TwoDimensional):
            return signed(self._masked(model.axes[index]), self.limit, self.color_map)
        centred = (samples.values([self.sample])[0] - model.mean).reshape(samples.shape)
        along = 0 if model.height_axes is not None and side == 0 else 1
        axis = (
            model.height_axes[index]
            if along == 0 and model.height_axes is not None
            else model.width_axes[index]
        )
        part = np.moveaxis(np.multiply.outer(axis, np.tensordot(centred, axis, (along, 0))), 0, along)
        picture = signed(self._masked(part), float(np.abs(part).max()) or 1, self.color_map)
        return _with_strip(picture, axis, along, "gray" if self.color_map == "color" else self.color_map)

    def _masked(self, values: Array) -> Array:
        samples = self.analysis.samples
        shaped = values.reshape(samples.shape).copy()
        if samples.mask is not None:
            shaped[~samples.mask] = np.nan
        return shaped


def _with_strip(picture: Array, axis: Array, along: int, color_map: str) -> Array:
    """The picture with its axis as a strip below it or, for a row axis, to its left."""
    if picture.shape[along] > len(axis):  # three channels in a row
        axis = np.concatenate([axis, [np.nan], axis, [np.nan], axis])
    thickness, limit = max(3, max(picture.shape[:2]) // 9), float(np.nanmax(np.abs(axis)))
    strip = np.tile(axis, (thickness, 1))
    strip[: max(1, thickness // 4)] = np.nan
    drawn = mapped(strip, -limit, limit, color_map)
    return np.vstack([picture, drawn]) if along else np.hstack([drawn[::-1].transpose(1, 0, 2), picture])
