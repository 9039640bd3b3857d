"""Samples and pictures as the tiles of a sheet."""

from collections.abc import Sequence

from engine.dataset import Array
from engine.display import palette
from engine.display.samples import show, thumbnail
from engine.export.figures import parts
from engine.export.figures.drawing import Drawing, Sheet, Tile
from engine.result import Analysis


def sample_tile(analysis: Analysis, sample: int, *caption: str) -> Tile:
    """With its name and its class's colour."""
    code, name = int(analysis.classes.codes[sample]), parts.short_name(analysis.file(int(sample)))
    color = palette.colors(len(analysis.classes.names))[code] if code >= 0 else ""
    return Tile(parts.reduced(thumbnail(analysis, int(sample)), 320), (name, *filter(None, caption)), color)


def picture_tile(analysis: Analysis, picture: Array, *caption: str) -> Tile:
    """Of pixel values in the samples' shape."""
    return Tile(parts.reduced(show(analysis, picture), 320), caption)


def in_rows(rows: Sequence[Sequence[Tile | None]], names: Sequence[str] = ()) -> Sheet:
    columns = max(map(len, rows), default=0)
    tiles = tuple(tile for row in rows for tile in (*row, *[None] * (columns - len(row))))
    return Sheet(tiles, columns, tuple(names)) if columns else Sheet(())


def sheet_drawing(analysis: Analysis, name: str, title: str, sheet: Sheet, *notes: str) -> Drawing:
    bars = "Bars show how far each column is from its mean" if analysis.is_table and sheet.tiles else ""
    return Drawing(name, title, sheet, note=parts.sentences(*notes, bars))


def first_of(shown: int, count: int) -> str:
    return f"The first {shown:,} of {count:,}" if shown < count else ""
