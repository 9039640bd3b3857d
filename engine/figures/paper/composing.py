"""A whole figure: its style, the places of its parts, and its file."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from math import ceil
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from engine.figures.drawing import INK, ColorBar, Drawing, Sheet
from engine.figures.options import FigureOptions
from engine.figures.paper.legend import LegendLayout
from engine.figures.paper.lettering import BASE_FONT, fonts_for, printable, width_of, wrapped
from engine.figures.paper.panels import paint_panels
from engine.figures.paper.sheet import natural_size, paint_sheet
from engine.figures.paper.surface import MARGIN, SMALL, TEXT, Box, Surface
from engine.version import __version__

SOFTWARE = f"EigenLens {__version__}"
VECTOR_DPI = 300  # of the pictures and dense scatters inside SVG and PDF
NOTE_LINE = 1.35


def paint(drawing: Drawing, options: FigureOptions) -> bytes:
    title = printable(drawing.title)
    metadata: dict[str, dict[str, Any]] = {
        "png": {"Software": SOFTWARE, "Title": title},
        # Without a date, the same figure is the same file.
        "svg": {"Creator": SOFTWARE, "Title": title, "Date": None},
        "pdf": {"Creator": SOFTWARE, "Title": title, "CreationDate": None},
    }
    with composed(drawing, options) as figure:
        file = io.BytesIO()
        figure.savefig(file, format=options.format, dpi=figure.dpi, metadata=metadata[options.format])
        return file.getvalue()


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Jupyter shows a figure by itself only if pyplot has been imported."""
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


def as_figure(drawing: Drawing) -> Figure:
    with composed(drawing, FigureOptions("png", 120)) as figure:
        figure.draw_without_rendering()  # which makes the ticks while their style holds
        return figure


@contextlib.contextmanager
def composed(drawing: Drawing, options: FigureOptions) -> Iterator[Figure]:
    """The figure, while the style that it is to be drawn in holds."""
    for chatty in ("matplotlib.font_manager", "fontTools"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(), matplotlib.style.context("default"):
        # Where the system has no font for a letter, a box is drawn.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        fonts = fonts_for(drawing)
        # Journals ask for TrueType, as which matplotlib cannot embed other outlines.
        truetype = all(font.fname.lower().endswith(".ttf") for font in fonts)
        matplotlib.rcParams["pdf.fonttype"] = 42 if truetype else 3
        matplotlib.rcParams["font.family"] = [BASE_FONT, *(font.name for font in fonts)]
        width, height, scale = _measures(drawing, options)
        matplotlib.rcParams.update(_style(scale))
        vector = options.format != "png"
        dpi = VECTOR_DPI if vector else options.dpi
        # Agg truncates, so 3.3 inches at 300 dpi would be 989 pixels.
        size = [side / 72 if vector else (round(side / 72 * dpi) + 1e-6) / dpi for side in (width, height)]
        figure = _NotebookFigure((size[0], size[1]), dpi)
        FigureCanvasAgg(figure)
        _compose(Surface(figure, scale, vector), drawing, width, height)
        yield figure


def _measures(drawing: Drawing, options: FigureOptions) -> tuple[float, float, float]:
    """Width and height in points, and the scale of the lettering."""
    body = drawing.body
    width, height = natural_size(body) if isinstance(body, Sheet) else (72 * body.size[0], 72 * body.size[1])
    rows = 1 if isinstance(body, Sheet) else ceil(len(body.plots) / body.columns)
    columns = 1 if isinstance(body, Sheet) else body.columns
    width += sum(_bar_width(bar, 1) for bar in _bars(drawing))
    if drawing.legend and drawing.legend.entries:
        width += LegendLayout.within(drawing.legend, 0.6 * width, height, 1).width
    height += _note_height(wrapped(drawing.note, SMALL, width), 1)
    width, height = width + 2 * MARGIN, height + 2 * MARGIN
    if options.size is None:
        return width, height, 1
    # Lettering keeps its size on a somewhat smaller page, as a journal's column needs, and grows on a poster.
    asked = 72 * options.size[0], 72 * options.size[1]
    least = max(0.6 * width, 140 * columns + 90), max(0.6 * height, 130 * rows + 60)
    shrunk = min(1, asked[0] / min(least[0], width), asked[1] / min(least[1], height))
    return *asked, max(shrunk, min(asked[0] / width, asked[1] / height))


def _compose(surface: Surface, drawing: Drawing, width: float, height: float) -> None:
    scale, margin = surface.scale, MARGIN * surface.scale
    width, height = width - 2 * margin, height - 2 * margin
    lines = wrapped(drawing.note, SMALL * scale, width)
    foot = _note_height(lines, scale)
    listed = drawing.legend if drawing.legend and drawing.legend.entries else None
    legend = listed and LegendLayout.within(listed, 0.4 * width, height - foot, scale)
    bars = sum(_bar_width(bar, scale) for bar in _bars(drawing))
    box = Box(margin, margin + foot, width - bars - (legend.width if legend else 0), height - foot)
    if isinstance(drawing.body, Sheet):
        filled = paint_sheet(surface, drawing.body, box)
    else:
        filled = paint_panels(surface, drawing.body, box)
    for index, line in enumerate(reversed(lines)):
        y = margin + (index + 0.2) * NOTE_LINE * SMALL * scale
        surface.text(margin, y, line, SMALL * scale, color="#555555")
    right = filled.left + filled.width
    for bar in _bars(drawing):
        middle = filled.bottom + filled.height / 2
        room = 2 * min(middle - box.bottom, box.bottom + box.height - middle)
        length = min(max(0.7 * filled.height, 70 * scale), 190 * scale, 0.9 * room)
        surface.color_bar(bar, Box(right + 8 * scale, middle - length / 2, 8 * scale, length), room)
        right += _bar_width(bar, scale)
    if legend:
        legend.paint(surface, right, box.bottom + box.height)


def _bars(drawing: Drawing) -> list[ColorBar]:
    return [bar for bar in (drawing.color_bar, drawing.legend and drawing.legend.scale) if bar]


def _bar_width(bar: ColorBar, scale: float) -> float:
    ends = (f"{end:.2g}" if abs(end) < 100 else f"{end:.0f}"[:8] for end in (bar.low, bar.high))
    digits = max(width_of(text, SMALL) for text in bar.ticks or ends)
    return (44 + max(digits, 16)) * scale


def _note_height(lines: list[str], scale: float) -> float:
    return (len(lines) + 0.4) * NOTE_LINE * SMALL * scale if lines else 0


def _style(scale: float) -> dict[Any, Any]:
    lengths = {
        "font.size": TEXT,
        "axes.linewidth": 0.6,
        "lines.linewidth": 1.4,
        "axes.labelpad": 4,
        "axes.titlepad": 5,
    }
    for ticks in ("xtick", "ytick"):
        sizes = {"labelsize": SMALL, "major.size": 3, "major.width": 0.6, "major.pad": 2.5, "minor.size": 1.5}
        lengths |= {f"{ticks}.{name}": value for name, value in (sizes | {"minor.width": 0.4}).items()}
    inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    return {
        **{name: value * scale for name, value in lengths.items()},
        **dict.fromkeys(inked, INK),
        "text.parse_math": False,  # a class may be called $x$
        "text.hinting": "no_hinting",  # so that text is as wide as it was measured, at any dpi
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "image.composite_image": False,
        "svg.hashsalt": SOFTWARE,
    }
