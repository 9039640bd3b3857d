"""The format, size and contents of a figure's file."""

from dataclasses import dataclass
from typing import NamedTuple

from engine.errors import InputError

FORMATS = ("png", "svg", "pdf")
DPI_RANGE = (30, 1200)
SIDE_RANGE_INCHES = (1.5, 50.0)
TEXT_RANGE_POINTS = (6.0, 72.0)
DEFAULT_TEXT_POINTS = 8.0
MIN_SIDE_EMS = 18  # One em is the size of the text.
MAX_FIGURE_PIXELS = 120_000_000
MAX_FIGURE_TILES = 500


class Preset(NamedTuple):
    title: str
    size: tuple[float, float]  # The width and height in inches.
    text: float  # The size of the text in points.


PRESETS = {
    "column": Preset("Journal column", (3.4, 2.6), 7),
    "page": Preset("Page", (7.0, 5.0), 8),
    "slide": Preset("Slide", (13.33, 7.5), 18),
}
# A figure shows each of these parts unless the user switches it off.
SWITCHES = {
    "notes": "the sentences below a figure",
    "recipe": "the line with the preparation, the method and k",
    "errors": "RMSE and PSNR below reconstructions",
    "marks": "the marks of the selection",
}


@dataclass(frozen=True)
class FigureOptions:
    """The user's choices for an exported figure. A value outside its limits raises `InputError`."""

    format: str = "png"
    dpi: int = 300
    # The width and height in inches, or None for each figure's natural size.
    size: tuple[float, float] | None = None
    text: float | None = None  # The size of the text in points, or None to suit the figure's size.
    # The title above the figure. An empty text means each figure's own title, and None means no title.
    title: str | None = None
    # The number of images, components or terms shown, or None for each figure's default.
    tiles: int | None = None
    ks: tuple[str, ...] = ()  # The values of k at which images are rebuilt: numbers, "k" or "all".
    notes: bool = True
    recipe: bool = True
    errors: bool = True
    marks: bool = True

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise InputError(f'There is no figure format "{self.format}". Choose png, svg or pdf.')
        if not DPI_RANGE[0] <= self.dpi <= DPI_RANGE[1]:
            raise InputError(
                f"A figure has from {DPI_RANGE[0]} to {DPI_RANGE[1]:,} dpi. Print needs 300 or 600."
            )
        if self.text is not None and not TEXT_RANGE_POINTS[0] <= self.text <= TEXT_RANGE_POINTS[1]:
            raise InputError(
                f"A figure's text is from {TEXT_RANGE_POINTS[0]:g} to {TEXT_RANGE_POINTS[1]:g} points high."
            )
        if self.tiles is not None and not 1 <= self.tiles <= MAX_FIGURE_TILES:
            raise InputError(f"A figure has from 1 to {MAX_FIGURE_TILES} tiles.")
        if self.size and not all(SIDE_RANGE_INCHES[0] <= side <= SIDE_RANGE_INCHES[1] for side in self.size):
            raise InputError(
                f"Each side of a figure is from {SIDE_RANGE_INCHES[0]:g} "
                f"to {SIDE_RANGE_INCHES[1]:g} inches long."
            )
        if self.size and 72 * min(self.size) < MIN_SIDE_EMS * self.points:
            raise InputError(
                f"Text of {self.points:g} points needs "
                f"{MIN_SIDE_EMS * self.points / 72:.3g} inches each way. "
                "Choose smaller text or a larger figure."
            )
        # If the user chose no figure size, estimate it from the text size: 8-point text gives 8 × 8 inches.
        width, height = self.size or (self.points, self.points)
        if self.format == "png" and (pixels := width * height * self.dpi**2) > MAX_FIGURE_PIXELS:
            raise InputError(
                f"That makes {pixels / 1e6:,.0f} megapixels, and the limit is {MAX_FIGURE_PIXELS // 10**6}. "
                "Lower its size or dpi, or choose SVG or PDF."
            )

    @property
    def points(self) -> float:
        """Return the size of all text, in points. It depends on the options only, and not on the drawing."""
        if self.text or not self.size:
            return self.text or DEFAULT_TEXT_POINTS
        width, height = self.size
        if width >= 4 and height >= 3:
            return round(DEFAULT_TEXT_POINTS * max(1, min(width / 7.5, height / 5.5)))
        return 7 if min(self.size) >= 2.2 else TEXT_RANGE_POINTS[0]
