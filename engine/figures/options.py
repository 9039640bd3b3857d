"""The format and size of a figure's file."""

from dataclasses import dataclass

from engine.errors import InputError

FORMATS = ("png", "svg", "pdf")
DPI = (30, 1200)
INCHES = (1.5, 50.0)
MOST_PIXELS = 120_000_000


@dataclass(frozen=True)
class FigureOptions:
    """Making one outside the limits raises `InputError`."""

    format: str = "png"
    dpi: int = 300
    size: tuple[float, float] | None = None  # width and height in inches; None for each figure's own

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise InputError(f'There is no figure format "{self.format}". Choose png, svg or pdf.')
        if not DPI[0] <= self.dpi <= DPI[1]:
            raise InputError(f"A figure has from {DPI[0]} to {DPI[1]:,} dpi. Print needs 300 or 600.")
        if self.size is None:
            return
        if not all(INCHES[0] <= side <= INCHES[1] for side in self.size):
            raise InputError(f"Each side of a figure is from {INCHES[0]:g} to {INCHES[1]:g} inches long.")
        pixels = self.size[0] * self.size[1] * self.dpi**2
        if self.format == "png" and pixels > MOST_PIXELS:
            raise InputError(
                f"That makes {pixels / 1e6:,.0f} megapixels, and the limit is {MOST_PIXELS // 10**6}. "
                "Lower its size or dpi, or choose SVG or PDF."
            )
