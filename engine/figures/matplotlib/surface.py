"""A drawing surface that is measured in typographic points, and that keeps the pixels of images sharp."""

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
"""The left, right, bottom and top edges of an image."""


class PageBox(NamedTuple):
    """A rectangle, measured in points from the figure's lower left corner."""

    left: float
    bottom: float
    width: float
    height: float


class _ImageArtist(Artist):
    """An artist that draws unrotated images on a PNG figure.

    It is several times faster than one AxesImage for each image.
    """

    def __init__(self, units: Transform, zorder: float) -> None:
        super().__init__()
        self.set_transform(units)
        self.set_zorder(zorder)
        # Each item holds an image, its extent, and whether it is enlarged without smoothing.
        self.placed: list[tuple[Array, Extent, bool]] = []

    def draw(self, renderer: Any) -> None:
        context, magnification = renderer.new_gc(), renderer.get_image_magnification()
        for image, extent, crisp in self.placed:
            corners = np.rint(self.get_transform().transform(np.reshape(extent, (2, 2)).T) * magnification)
            across, up = np.where(corners[1] < corners[0], -1, 1).tolist()
            width, height = np.maximum(np.ptp(corners, axis=0), 1).astype(int).tolist()
            resampling = Image.Resampling.NEAREST if crisp else Image.Resampling.BICUBIC
            scaled = (
                Image.fromarray(image[::-up, ::across]).resize((width, height), resampling).convert("RGBA")
            )
            renderer.draw_image(context, *(corners.min(axis=0) / magnification), np.array(scaled))
        context.restore()


@dataclass(frozen=True)
class Surface:
    figure: Figure
    size: float  # The size of all text, in points.
    vector: bool  # Whether the figure is written as SVG or PDF.

    @property
    def scale(self) -> float:
        """Return the factor by which lines, marks and gaps grow with the text."""
        return self.size / DEFAULT_TEXT_POINTS

    @property
    def points(self) -> Transform:
        """Return the transform from points to the figure's pixels."""
        return Affine2D().scale(1 / 72) + self.figure.dpi_scale_trans

    def fraction(self, box: PageBox) -> tuple[float, float, float, float]:
        """Convert a box to fractions of the figure's width and height."""
        width, height = self.figure.get_size_inches() * 72
        return box.left / width, box.bottom / height, box.width / width, box.height / height

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        self.figure.text(x, y, text, fontsize=self.size, transform=self.points, **style)

    def rectangle(self, box: PageBox, **style: Any) -> None:
        self.figure.add_artist(Rectangle(box[:2], *box[2:], transform=self.points, zorder=2, **style))

    def image_in_box(self, image: Array, box: PageBox) -> None:
        """Stretch an RGB image, shape (H, W, 3), over the box."""
        extent = (box.left, box.left + box.width, box.bottom, box.bottom + box.height)
        if self.vector:
            self._embed(self._overlay, image, extent, box, self.points)
        else:
            self._image_artist.placed.append((image, extent, self._is_crisp(image, box)))

    def image_in_axes(self, axes: Axes, image: Array, extent: Extent, box: PageBox) -> None:
        """Stretch an RGB image over the rectangle `extent`, which is in the axes' units.

        `box` gives the approximate size of that rectangle in typographic points.
        """
        if self.vector:
            self._embed(axes, image, extent, box, axes.transData)
        else:
            axes.add_artist(image_artist := _ImageArtist(axes.transData, 0))
            image_artist.placed.append((image, extent, self._is_crisp(image, box)))

    def _embed(self, axes: Axes, image: Array, extent: Extent, box: PageBox, units: Transform) -> None:
        height, width = image.shape[:2]
        across, down = (side * self.figure.dpi / 72 for side in box[2:])
        # Some PDF and SVG viewers smooth every image. So each pixel is enlarged to a block of equal pixels,
        # and then only the edges of the blocks are blurred.
        image = np.repeat(image, max(1, round(min(down, 1200) / height)), axis=0)
        image = np.repeat(image, max(1, round(min(across, 1200) / width)), axis=1)
        artist = AxesImage(axes, interpolation="none", extent=extent)
        artist.set(data=image, transform=units, clip_on=False, in_layout=False)
        axes.add_image(artist)

    def _is_crisp(self, image: Array, box: PageBox) -> bool:
        """Tell whether to resize the image without smoothing. This suits a thin strip or a large zoom."""
        (height, width), pixels = image.shape[:2], self.figure.dpi / 72 / 1.5
        return bool(
            (box.width * pixels >= width and box.height * pixels >= height) or min(height, width) == 1
        )

    @cached_property
    def _image_artist(self) -> _ImageArtist:
        self.figure.add_artist(image_artist := _ImageArtist(self.points, 1))
        return image_artist

    @cached_property
    def _overlay(self) -> Axes:
        """Add invisible axes to hold images. In SVG and PDF, matplotlib resamples images outside an Axes."""
        overlay = self.figure.add_axes((0, 0, 1, 1), zorder=1)
        overlay.set_axis_off()
        return overlay
