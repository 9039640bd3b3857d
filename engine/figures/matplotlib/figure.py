"""Assembly of a whole figure: its style, the positions of its parts, and its file."""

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

from engine.figures.drawing import INK, ColorBar, ContactSheet, Drawing, Legend, Panels, join_sentences
from engine.figures.matplotlib.color_bar import bar_width, paint_bar
from engine.figures.matplotlib.contact_sheet import SheetLayout, lay_out_sheet, natural_size, paint_sheet
from engine.figures.matplotlib.fonts import font_families
from engine.figures.matplotlib.legend import LegendLayout, has_long_name, paint_legend_lines, wrap_legend
from engine.figures.matplotlib.panels import fit_panels, paint_panels
from engine.figures.matplotlib.surface import PageBox, Surface
from engine.figures.matplotlib.text import LINE_HEIGHT_EMS, replace_unprintable, wrap_text
from engine.figures.options import DEFAULT_TEXT_POINTS, FigureOptions
from engine.version import __version__

SOFTWARE = f"EigenLens {__version__}"
VECTOR_DPI = 300  # The resolution of images and dense scatter plots inside SVG and PDF files.
MARGIN_EMS = 0.6
# If the figure's height is fixed, the text below the figure takes at most this fraction of it.
MAX_FOOTER_SHARE = 0.24


def paint(drawing: Drawing, options: FigureOptions) -> bytes:
    """Return the bytes of the figure's file.

    A small figure may truncate its note, so the full note is also stored in the file's metadata.
    """
    title = replace_unprintable(options.title or drawing.title)
    description = replace_unprintable(join_sentences(drawing.note, drawing.recipe))
    metadata: dict[str, dict[str, Any]] = {
        # The date is left out, so that the same figure always gives the same file.
        "svg": {"Creator": SOFTWARE, "Title": title, "Description": description, "Date": None},
        "pdf": {"Creator": SOFTWARE, "Title": title, "Subject": description, "CreationDate": None},
    }
    with compose_figure(drawing, options) as figure:
        if options.format == "png":
            return _encode_png(figure, {"Software": SOFTWARE, "Title": title, "Description": description})
        file = io.BytesIO()
        figure.savefig(file, format=options.format, dpi=figure.dpi, metadata=metadata[options.format])
        return file.getvalue()


def _encode_png(figure: Figure, texts: dict[str, str]) -> bytes:
    """Encode the figure as a PNG with one fixed row filter and zlib-ng.

    Pillow tries five filters on every row, which takes longer than drawing the figure.
    """
    canvas: Any = figure.canvas
    canvas.draw()
    drawn = np.asarray(canvas.buffer_rgba())
    height, width = drawn.shape[:2]
    rows = np.zeros((height + 1, 1 + 3 * width), np.uint8)
    for channel in range(3):
        rows[1:, 1 + channel :: 3] = drawn[..., channel]
    rows = np.diff(rows, axis=0)
    rows[:, 0] = 2  # PNG filter 2 ("Up") stores each row's difference from the row above.
    info, per_metre = PngInfo(), round(figure.dpi / 0.0254)
    info.add(b"IHDR", struct.pack(">II5B", width, height, 8, 2, 0, 0, 0))  # The pixels are 8-bit RGB.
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
        """Give Jupyter a PNG. Without this method, it shows a figure only if pyplot has been imported."""
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


def as_figure(drawing: Drawing, options: FigureOptions) -> Figure:
    """Return the drawing as a matplotlib Figure, for a notebook."""
    with compose_figure(drawing, options) as figure:
        figure.draw_without_rendering()  # This creates the ticks while the style is still active.
        return figure


@contextlib.contextmanager
def compose_figure(drawing: Drawing, options: FigureOptions) -> Iterator[Figure]:
    """Yield the figure. Its matplotlib style stays active until the `with` block ends."""
    for logger_name in ("matplotlib.font_manager", "fontTools"):
        logging.getLogger(logger_name).setLevel(logging.ERROR)
    drawing = replace(
        drawing,
        title="" if options.title is None else options.title or drawing.title,
        note=drawing.note if options.notes else "",
        recipe=drawing.recipe if options.recipe else "",
    )
    fonts = font_families(drawing, truetype=options.format == "pdf")
    with warnings.catch_warnings(), matplotlib.style.context("default"), fonts as families:
        # A letter for which the system has no font is drawn as a box, which needs no warning.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        size, vector = options.points, options.format != "png"
        # An SVG only names its fonts, and the viewer's computer may have none of them.
        fallback = ["sans-serif"] if options.format == "svg" else []
        matplotlib.rcParams.update(_style(size, [*families, *fallback]))
        width, height = (
            (72 * side for side in options.size) if options.size else _natural_figure_size(drawing, size)
        )
        dpi = VECTOR_DPI if vector else options.dpi
        # Agg rounds the size down, so without the 1e-6, 3.3 inches at 300 dpi would be 989 pixels.
        inches = [side / 72 if vector else (round(side / 72 * dpi) + 1e-6) / dpi for side in (width, height)]
        figure = _NotebookFigure((inches[0], inches[1]), dpi)
        FigureCanvasAgg(figure)
        page = PageBox(
            MARGIN_EMS * size,
            MARGIN_EMS * size,
            width - 2 * MARGIN_EMS * size,
            height - 2 * MARGIN_EMS * size,
        )
        _compose(Surface(figure, size, vector), drawing, page, options)
        yield figure


def _natural_figure_size(drawing: Drawing, size: float) -> tuple[float, float]:
    """Return the figure's width and height in points, for when the user has chosen no size."""
    body, unit = drawing.body, 72 * size / DEFAULT_TEXT_POINTS
    width, height = (
        natural_size(body, size) if isinstance(body, ContactSheet) else (unit * side for side in body.size)
    )
    width += sum(bar_width(bar, size, height) for bar in _color_bars(drawing))
    if drawing.legend and _goes_above(drawing.legend, False):
        height += _text_height(wrap_legend(drawing.legend, width, size), size)
    elif drawing.legend and drawing.legend.entries:
        width += LegendLayout.fit(drawing.legend, 0.6 * width, height, size).width + 0.01
    height += _text_height(_footer_lines(drawing, size, width + 0.01), size) + _text_height(
        wrap_text(drawing.title, size, width, 2), size
    )
    return width + 2 * MARGIN_EMS * size + 0.02, height + 2 * MARGIN_EMS * size + 0.02


def _goes_above(legend: Legend, size_is_fixed: bool) -> bool:
    """Tell whether to put the legend above the figure. There, its names do not have to be shortened."""
    return len(legend.entries) < 9 and legend.codes is None and (size_is_fixed or has_long_name(legend))


def _compose(surface: Surface, drawing: Drawing, page: PageBox, options: FigureOptions) -> None:
    """Divide the page among the title, legend, colour bars, body and footer, and paint them."""
    size, bars, omission_note = surface.size, _color_bars(drawing), ""
    title_lines = wrap_text(drawing.title, size, page.width, 2)
    max_lines = (
        max(2, int(MAX_FOOTER_SHARE * page.height / (LINE_HEIGHT_EMS * size))) if options.size else 1000
    )
    side_legend = drawing.legend if drawing.legend and drawing.legend.entries else None
    legend_lines = []
    if side_legend and _goes_above(side_legend, bool(options.size)):
        # A few long names take less room above the figure than beside it.
        legend_lines, side_legend = wrap_legend(side_legend, page.width, size), None
    top = _text_height(title_lines, size) + _text_height(legend_lines, size)
    # If some content does not fit, a note tells the user. That note needs space too, so the layout may have
    # to be computed twice.
    for _ in range(2):
        footer = _footer_lines(drawing, size, page.width, max_lines, omission_note)
        bottom = page.bottom + _text_height(footer, size)
        height = page.height - _text_height(footer, size) - top
        width = page.width - sum(bar_width(bar, size, height) for bar in bars)
        legend = side_legend and LegendLayout.fit(
            side_legend, (0.36 if options.size else 0.5) * width, height, size
        )
        box = PageBox(page.left, bottom, width - (legend.width if legend else 0), height)
        body, omission_note = _fit_body(drawing.body, box, size)
        if not options.notes:
            omission_note = ""
        if not omission_note:
            break
    if omission_note:
        footer = _footer_lines(drawing, size, page.width, max(len(footer), 1), omission_note)
    filled = box
    if body:
        filled = (
            paint_panels(surface, body, box) if isinstance(body, Panels) else paint_sheet(surface, body, box)
        )
    for index, line in enumerate(reversed(footer)):
        surface.text(page.left, page.bottom + (index + 0.2) * LINE_HEIGHT_EMS * size, line, color="#555555")
    for index, line in enumerate(title_lines):
        y = page.bottom + page.height - (index + 0.7) * LINE_HEIGHT_EMS * size
        surface.text(page.left + page.width / 2, y, line, ha="center")
    paint_legend_lines(
        surface,
        legend_lines,
        page.left + page.width / 2,
        page.bottom + page.height - _text_height(title_lines, size),
    )
    right = filled.left + filled.width
    for bar in bars:
        paint_bar(surface, bar, right, box)
        right += bar_width(bar, size, box.height)
    if legend:
        legend.paint(surface, right, box.bottom + box.height)


def _fit_body(
    body: Panels | ContactSheet, box: PageBox, size: float
) -> tuple[Panels | SheetLayout | None, str]:
    """Return the plots or images that fit into the box, and a sentence that says if any are left out."""
    if isinstance(body, Panels):
        kept, total = fit_panels(body, box.width, box.height, size), len(body.plots)
        return kept, f"Only {len(kept.plots)} of {total} plots fit." if len(kept.plots) < total else ""
    if not (total := sum(map(bool, body.tiles))):
        return None, ""
    shown = lay_out_sheet(body, box.width, box.height, size)
    if len(shown.tiles) < total:
        return shown, f"Only {len(shown.tiles):,} of these {total:,} pictures fit."
    return shown, ""


def _footer_lines(
    drawing: Drawing, size: float, width: float, max_lines: int = 1000, omission_note: str = ""
) -> list[str]:
    """Wrap the text below the figure: the note, and the recipe (a line about the method).

    If they need more than `max_lines` lines, the note's last sentences are dropped first.
    """
    recipe = wrap_text(drawing.recipe, size, width, max(1, min(2, max_lines - 1)))
    ends = [found.start() for found in re.finditer(r"(?<=\.)\s", drawing.note)]
    for note in (drawing.note, *(f"{drawing.note[:end]} …" for end in reversed(ends))):
        if len(lines := wrap_text(f"{note} {omission_note}", size, width)) + len(recipe) <= max_lines:
            return lines + recipe
    return wrap_text(f"{omission_note} {drawing.note}", size, width, max(1, max_lines - len(recipe))) + recipe


def _color_bars(drawing: Drawing) -> list[ColorBar]:
    return [bar for bar in (drawing.color_bar, drawing.legend and drawing.legend.scale) if bar]


def _text_height(lines: Sized, size: float) -> float:
    return (len(lines) + 0.3) * LINE_HEIGHT_EMS * size if lines else 0


def _style(size: float, families: list[str]) -> dict[Any, Any]:
    lengths = {"axes.linewidth": 0.6, "lines.linewidth": 1.4, "axes.titlepad": 4}
    for ticks in ("xtick", "ytick"):
        lengths |= {f"{ticks}.major.size": 2.8, f"{ticks}.major.width": 0.6, f"{ticks}.major.pad": 2.2}
    inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    return {
        **{name: value * size / DEFAULT_TEXT_POINTS for name, value in lengths.items()},
        **dict.fromkeys(inked, INK),
        **dict.fromkeys(("font.size", "axes.titlesize"), size),
        "font.family": families,
        "font.sans-serif": ["DejaVu Sans", "Arial"],
        "text.parse_math": False,  # A class name such as $x$ must not be read as a formula.
        "text.hinting": "no_hinting",  # Without hinting, text has its measured width at any dpi.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "image.composite_image": False,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": SOFTWARE,
    }
