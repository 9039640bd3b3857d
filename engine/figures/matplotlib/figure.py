"""A whole figure: its style, the places of its parts, and its file."""

import contextlib
import io
import logging
import re
import struct
import warnings
from collections.abc import Iterator, Sized
from dataclasses import replace
from typing import Any

import imagecodecs
import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL.PngImagePlugin import PngInfo, putchunk

from engine.figures.drawing import INK, ColorBar, Drawing, Legend, Panels, Sheet, sentences
from engine.figures.matplotlib.color_bar import bar_width, paint_bar
from engine.figures.matplotlib.contact_sheet import Arrangement, arranged, natural_size, paint_sheet
from engine.figures.matplotlib.fonts import families_for
from engine.figures.matplotlib.legend import LegendLayout, has_long_name, in_lines, paint_lines
from engine.figures.matplotlib.panels import fitting, paint_panels
from engine.figures.matplotlib.surface import Box, Surface
from engine.figures.matplotlib.text import LINE, printable, wrapped
from engine.figures.options import USUAL_POINTS, FigureOptions
from engine.version import __version__

SOFTWARE = f"EigenLens {__version__}"
VECTOR_DPI = 300  # of the pictures and dense scatters inside SVG and PDF
MARGIN = 0.6  # times the size of the text
FOOT = 0.24  # the most of a given height that the note and the recipe take


def paint(drawing: Drawing, options: FigureOptions) -> bytes:
    """The file's metadata have the whole note, which a small figure may lack."""
    title, about = (
        printable(options.title or drawing.title),
        printable(sentences(drawing.note, drawing.recipe)),
    )
    metadata: dict[str, dict[str, Any]] = {
        # Without a date, the same figure is the same file.
        "svg": {"Creator": SOFTWARE, "Title": title, "Description": about, "Date": None},
        "pdf": {"Creator": SOFTWARE, "Title": title, "Subject": about, "CreationDate": None},
    }
    with composed(drawing, options) as figure:
        if options.format == "png":
            return _png(figure, {"Software": SOFTWARE, "Title": title, "Description": about})
        file = io.BytesIO()
        figure.savefig(file, format=options.format, dpi=figure.dpi, metadata=metadata[options.format])
        return file.getvalue()


def _png(figure: Figure, texts: dict[str, str]) -> bytes:
    """With one filter and zlib-ng: Pillow tries five on every row, and takes longer than the drawing."""
    canvas: Any = figure.canvas
    canvas.draw()
    drawn = np.asarray(canvas.buffer_rgba())
    height, width = drawn.shape[:2]
    rows = np.zeros((height + 1, 1 + 3 * width), np.uint8)
    for channel in range(3):
        rows[1:, 1 + channel :: 3] = drawn[..., channel]
    rows = np.diff(rows, axis=0)
    rows[:, 0] = 2  # the filter: each row less the one above
    info, per_metre = PngInfo(), round(figure.dpi / 0.0254)
    info.add(b"IHDR", struct.pack(">II5B", width, height, 8, 2, 0, 0, 0))  # 8-bit RGB
    info.add(b"pHYs", struct.pack(">IIB", per_metre, per_metre, 1))
    for key, text in texts.items():
        info.add_text(key, text)
    info.add(b"IDAT", bytes(imagecodecs.zlibng_encode(rows.tobytes(), level=2)))
    info.add(b"IEND", b"")
    with io.BytesIO() as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for kind, content, *_ in info.chunks:
            putchunk(file, kind, content)
        return file.getvalue()


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Jupyter shows a figure by itself only if pyplot has been imported."""
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


def as_figure(drawing: Drawing, options: FigureOptions) -> Figure:
    with composed(drawing, options) as figure:
        figure.draw_without_rendering()  # which makes the ticks while their style holds
        return figure


@contextlib.contextmanager
def composed(drawing: Drawing, options: FigureOptions) -> Iterator[Figure]:
    """The figure, while the style that it is to be drawn in holds."""
    for chatty in ("matplotlib.font_manager", "fontTools"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    drawing = replace(
        drawing,
        title="" if options.title is None else options.title or drawing.title,
        note=drawing.note * options.notes,
        recipe=drawing.recipe * options.recipe,
    )
    fonts = families_for(drawing, truetype=options.format == "pdf")
    with warnings.catch_warnings(), matplotlib.style.context("default"), fonts as families:
        # Where the system has no font for a letter, a box is drawn.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        size, vector = options.points, options.format != "png"
        # An SVG names its fonts, and its reader may have none of them.
        matplotlib.rcParams.update(_style(size, [*families, *["sans-serif"] * (options.format == "svg")]))
        width, height = (72 * side for side in options.size) if options.size else _own_size(drawing, size)
        dpi = VECTOR_DPI if vector else options.dpi
        # Agg truncates, so 3.3 inches at 300 dpi would be 989 pixels.
        inches = [side / 72 if vector else (round(side / 72 * dpi) + 1e-6) / dpi for side in (width, height)]
        figure = _NotebookFigure((inches[0], inches[1]), dpi)
        FigureCanvasAgg(figure)
        page = Box(MARGIN * size, MARGIN * size, width - 2 * MARGIN * size, height - 2 * MARGIN * size)
        _compose(Surface(figure, size, vector), drawing, page, options)
        yield figure


def _own_size(drawing: Drawing, size: float) -> tuple[float, float]:
    """In points."""
    body, unit = drawing.body, 72 * size / USUAL_POINTS
    width, height = (
        natural_size(body, size) if isinstance(body, Sheet) else (unit * side for side in body.size)
    )
    width += sum(bar_width(bar, size, height) for bar in _bars(drawing))
    if drawing.legend and _goes_above(drawing.legend, False):
        height += _height(in_lines(drawing.legend, width, size), size)
    elif drawing.legend and drawing.legend.entries:
        width += LegendLayout.within(drawing.legend, 0.6 * width, height, size).width + 0.01
    height += _height(_foot(drawing, size, width + 0.01), size) + _height(
        wrapped(drawing.title, size, width, 2), size
    )
    return width + 2 * MARGIN * size + 0.02, height + 2 * MARGIN * size + 0.02


def _goes_above(legend: Legend, size_is_fixed: bool) -> bool:
    """Whether the legend is written in lines above the figure, where its names stay whole."""
    return len(legend.entries) < 9 and legend.codes is None and (size_is_fixed or has_long_name(legend))


def _compose(surface: Surface, drawing: Drawing, page: Box, options: FigureOptions) -> None:
    size, bars, lacking = surface.size, _bars(drawing), ""
    head = wrapped(drawing.title, size, page.width, 2)
    most = max(2, int(FOOT * page.height / (LINE * size))) if options.size else 1000
    listed, keys = drawing.legend if drawing.legend and drawing.legend.entries else None, []
    if listed and _goes_above(listed, bool(options.size)):
        keys, listed = in_lines(listed, page.width, size), None  # a few long names take less room above
    top = _height(head, size) + _height(keys, size)
    for _ in range(2):  # to say what is left out takes room itself
        foot = _foot(drawing, size, page.width, most, lacking)
        bottom, height = (
            page.bottom + _height(foot, size),
            page.height - _height(foot, size) - top,
        )
        width = page.width - sum(bar_width(bar, size, height) for bar in bars)
        legend = listed and LegendLayout.within(listed, (0.36 if options.size else 0.5) * width, height, size)
        box = Box(page.left, bottom, width - (legend.width if legend else 0), height)
        body, lacking = _fitted(drawing.body, box, size)
        if not (lacking := lacking * options.notes):
            break
    if lacking:
        foot = _foot(drawing, size, page.width, max(len(foot), 1), lacking)
    filled = box
    if body:
        filled = (
            paint_panels(surface, body, box) if isinstance(body, Panels) else paint_sheet(surface, body, box)
        )
    for index, line in enumerate(reversed(foot)):
        surface.text(page.left, page.bottom + (index + 0.2) * LINE * size, line, color="#555555")
    for index, line in enumerate(head):
        y = page.bottom + page.height - (index + 0.7) * LINE * size
        surface.text(page.left + page.width / 2, y, line, ha="center")
    paint_lines(surface, keys, page.left + page.width / 2, page.bottom + page.height - _height(head, size))
    right = filled.left + filled.width
    for bar in bars:
        paint_bar(surface, bar, right, box)
        right += bar_width(bar, size, box.height)
    if legend:
        legend.paint(surface, right, box.bottom + box.height)


def _fitted(body: Panels | Sheet, box: Box, size: float) -> tuple[Panels | Arrangement | None, str]:
    """As much as has room, and a sentence if that is not all."""
    if isinstance(body, Panels):
        kept, total = fitting(body, box.width, box.height, size), len(body.plots)
        return kept, f"Only {len(kept.plots)} of {total} plots fit." * (len(kept.plots) < total)
    if not (total := sum(map(bool, body.tiles))):
        return None, ""
    shown = arranged(body, box.width, box.height, size)
    return shown, f"Only {len(shown.tiles):,} of these {total:,} pictures fit." * (len(shown.tiles) < total)


def _foot(drawing: Drawing, size: float, width: float, most: int = 1000, lacking: str = "") -> list[str]:
    """In at most so many lines. The note's last sentences are the first to go."""
    recipe = wrapped(drawing.recipe, size, width, max(1, min(2, most - 1)))
    ends = [found.start() for found in re.finditer(r"(?<=\.)\s", drawing.note)]
    for note in (drawing.note, *(f"{drawing.note[:end]} …" for end in reversed(ends))):
        if len(lines := wrapped(f"{note} {lacking}", size, width)) + len(recipe) <= most:
            return lines + recipe
    return wrapped(f"{lacking} {drawing.note}", size, width, max(1, most - len(recipe))) + recipe


def _bars(drawing: Drawing) -> list[ColorBar]:
    return [bar for bar in (drawing.color_bar, drawing.legend and drawing.legend.scale) if bar]


def _height(lines: Sized, size: float) -> float:
    return (len(lines) + 0.3) * LINE * size if lines else 0


def _style(size: float, families: list[str]) -> dict[Any, Any]:
    lengths = {"axes.linewidth": 0.6, "lines.linewidth": 1.4, "axes.titlepad": 4}
    for ticks in ("xtick", "ytick"):
        lengths |= {f"{ticks}.major.size": 2.8, f"{ticks}.major.width": 0.6, f"{ticks}.major.pad": 2.2}
    inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    return {
        **{name: value * size / USUAL_POINTS for name, value in lengths.items()},
        **dict.fromkeys(inked, INK),
        **dict.fromkeys(("font.size", "axes.titlesize"), size),
        "font.family": families,
        "font.sans-serif": ["DejaVu Sans", "Arial"],
        "text.parse_math": False,  # a class may be called $x$
        "text.hinting": "no_hinting",  # so that text is as wide as it was measured, at any dpi
        "axes.spines.top": False,
        "axes.spines.right": False,
        "image.composite_image": False,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": SOFTWARE,
    }
