"""A figure measured in points, and pictures placed on it with crisp pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D, Transform
from PIL import Image

from engine.core.dataset import Array
from engine.figures.options import DEFAULT_TEXT_POINTS

Extent = tuple[float, float, float, float]
"""Left, right, bottom and top."""


class PageBox(NamedTuple):
    """In points, from the figure's lower left corner."""

    left: float
    bottom: float
    width: float
    height: float


class _ImageArtist(Artist):
    """Upright pictures on a figure of pixels. An AxesImage for each takes several times as long."""

    def __init__(self, units: Transform, zorder: float) -> None:
        super().__init__()
        self.set_transform(units)
        self.set_zorder(zorder)
        self.placed: list[tuple[Array, Extent, bool]] = []  # and whether its pixels are to be crisp

    def draw(self, renderer: Any) -> None:
        context, finer = renderer.new_gc(), renderer.get_image_magnification()
        for picture, extent, crisp in self.placed:
            corners = np.rint(self.get_transform().transform(np.reshape(extent, (2, 2)).T) * finer)
            across, up = np.where(corners[1] < corners[0], -1, 1).tolist()
            width, height = np.maximum(np.ptp(corners, axis=0), 1).astype(int).tolist()
            how = Image.Resampling.NEAREST if crisp else Image.Resampling.BICUBIC
            scaled = Image.fromarray(picture[::-up, ::across]).resize((width, height), how).convert("RGBA")
            renderer.draw_image(context, *(corners.min(axis=0) / finer), np.array(scaled))
        context.restore()


@dataclass(frozen=True)
class Surface:
    figure: Figure
    size: float  # of all text, in points
    vector: bool

    @property
    def scale(self) -> float:
        """Of lines, marks and gaps."""
        return self.size / DEFAULT_TEXT_POINTS

    @property
    def points(self) -> Transform:
        return Affine2D().scale(1 / 72) + self.figure.dpi_scale_trans

    def fraction(self, box: PageBox) -> tuple[float, float, float, float]:
        width, height = self.figure.get_size_inches() * 72
        return box.left / width, box.bottom / height, box.width / width, box.height / height

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        self.figure.text(x, y, text, fontsize=self.size, transform=self.points, **style)

    def rectangle(self, box: PageBox, **style: Any) -> None:
        self.figure.add_artist(Rectangle(box[:2], *box[2:], transform=self.points, zorder=2, **style))

    def image_in_box(self, picture: Array, box: PageBox) -> None:
        """(H, W, 3) uint8, stretched over the box."""
        extent = (box.left, box.left + box.width, box.bottom, box.bottom + box.height)
        if self.vector:
            self._embed(self._overlay, picture, extent, box, self.points)
        else:
            self._image_artist.placed.append((picture, extent, self._is_crisp(picture, box)))

    def image_in_axes(self, axes: Axes, picture: Array, extent: Extent, box: PageBox) -> None:
        """The picture over an `extent` in the axes' units, which is about as large as `box`."""
        if self.vector:
            self._embed(axes, picture, extent, box, axes.transData)
        else:
            axes.add_artist(pictures := _ImageArtist(axes.transData, 0))
            pictures.placed.append((picture, extent, self._is_crisp(picture, box)))

    def _embed(self, axes: Axes, picture: Array, extent: Extent, box: PageBox, units: Transform) -> None:
        height, width = picture.shape[:2]
        across, down = (side * self.figure.dpi / 72 for side in box[2:])
        # Some viewers smooth every image. With each pixel repeated, they blur only its very edge.
        picture = np.repeat(picture, max(1, round(min(down, 1200) / height)), axis=0)
        picture = np.repeat(picture, max(1, round(min(across, 1200) / width)), axis=1)
        image = AxesImage(axes, interpolation="none", extent=extent)
        image.set(data=picture, transform=units, clip_on=False, in_layout=False)
        axes.add_image(image)

    def _is_crisp(self, picture: Array, box: PageBox) -> bool:
        (height, width), pixels = picture.shape[:2], self.figure.dpi / 72 / 1.5
        return bool(
            (box.width * pixels >= width and box.height * pixels >= height) or min(height, width) == 1
        )

    @cached_property
    def _image_artist(self) -> _ImageArtist:
        self.figure.add_artist(pictures := _ImageArtist(self.points, 1))
        return pictures

    @cached_property
    def _overlay(self) -> Axes:
        """Only the images of an Axes go into SVG and PDF as they are, without being resampled."""
        overlay = self.figure.add_axes((0, 0, 1, 1), zorder=1)
        overlay.set_axis_off()
        return overlay
