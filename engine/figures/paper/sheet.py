"""Pictures in rows, with captions."""

from dataclasses import dataclass
from math import ceil

from engine.figures.drawing import INK, Sheet, Tile
from engine.figures.paper.lettering import fitted, width_of
from engine.figures.paper.surface import SMALL, TEXT, Box, Surface

WIDTH, TALLEST, LARGEST_TILE = 6.6 * 72, 8 * 72, 1.3 * 72  # points, when no size is asked for
LINE = 1.25


@dataclass(frozen=True)
class Grid:
    """All in points."""

    columns: int
    tile: tuple[float, float]
    gap: float
    stripe: float
    size: float  # of the captions' lettering
    names: float  # the room for the rows' names
    heights: tuple[float, ...]  # of each row with its captions

    @property
    def width(self) -> float:
        return self.names + self.columns * (self.tile[0] + self.gap)

    @property
    def height(self) -> float:
        return sum(self.heights)


def natural_size(sheet: Sheet) -> tuple[float, float]:
    """In points."""
    columns = sheet.columns or _pleasing_columns(sheet)
    grid = _grid(sheet, columns, WIDTH, TALLEST, 1, LARGEST_TILE * max(1, _aspect(sheet) ** -0.5))
    return max(grid.width, 200), max(grid.height, 80)


def _pleasing_columns(sheet: Sheet) -> int:
    """For a sheet a little wider than tall, with its last row as full as can be."""
    count = max(1, len(sheet.tiles))
    ideal = min(count, max((1.35 * count * _aspect(sheet)) ** 0.5, 4 * min(1, _aspect(sheet))))
    near = range(max(1, round(ideal * 0.85)), min(count, ceil(ideal * 1.2)) + 1)
    return min(near, key=lambda columns: (-count % columns, abs(columns - ideal)))


def _aspect(sheet: Sheet) -> float:
    """Height over width. A lone picture of another shape, such as the mean, is fitted into the others'."""
    shapes = [tile.pixels().shape for tile in sheet.tiles if tile]
    return shapes[-1][0] / shapes[-1][1] if shapes else 1


def _grid(sheet: Sheet, columns: int, width: float, height: float, scale: float, most: float = 1e9) -> Grid:
    rows = [sheet.tiles[start : start + columns] for start in range(0, len(sheet.tiles), columns)] or [()]
    lines = [max((len(tile.caption) for tile in row if tile), default=0) for row in rows]
    names = 1.7 * TEXT * scale if sheet.row_names else 0
    pitch = min((width - names) / columns, most)
    size = min(SMALL * scale, pitch / 6, 0.4 * height / (LINE * sum(lines) or 1))
    gap = min(5 * scale, 0.08 * pitch, 0.08 * height / len(rows))
    stripe = min(3 * scale, 1.2 * gap) if any(tile and tile.color for tile in sheet.tiles) else 0
    below = [stripe + gap + size * (LINE * count + 0.3 * bool(count)) for count in lines]
    side = min(pitch - gap, (height - sum(below)) / len(rows) / _aspect(sheet))
    tall = side * _aspect(sheet)
    # Captions keep some room even below narrow pictures.
    cell = max(side, min(pitch - gap, 7 * size)) if any(lines) else side
    return Grid(columns, (cell, tall), gap, stripe, size, names, tuple(tall + extra for extra in below))


def paint_sheet(surface: Surface, sheet: Sheet, box: Box) -> Box:
    """Returns the part of the box that it fills."""
    count = len(sheet.tiles)
    choices = [sheet.columns] if sheet.columns else [_pleasing_columns(sheet), *range(1, count + 1)]
    grids = [_grid(sheet, columns, box.width, box.height, surface.scale) for columns in choices]
    grid = max(grids, key=lambda grid: grid.tile[1] * (1.1 if grid is grids[0] else 1))
    left, top = box.left + (box.width - grid.width) / 2, box.bottom + (box.height + grid.height) / 2
    filled = Box(left, top - grid.height, grid.width, grid.height)

    room = grid.tile[0] - grid.gap / 2
    widest = max((width_of(line, 1) for tile in sheet.tiles if tile for line in tile.caption), default=0)
    size = min(grid.size, max(room / (widest or 1), min(5.5 * surface.scale, room / 7.8)))
    for row, height in enumerate(grid.heights):
        bottom = top - grid.gap / 2 - grid.tile[1]
        if sheet.row_names:
            name, name_size = sheet.row_names[row], (SMALL + 0.5) * surface.scale
            name_size = max(0.6 * name_size, min(name_size, 0.95 * height / (width_of(name, 1) or 1)))
            name = fitted(name, name_size, height)
            middle = (
                left + grid.names / 2,
                min(bottom + grid.tile[1] / 2, top - width_of(name, name_size) / 2),
            )
            surface.text(*middle, name, name_size, rotation=90, ha="center", va="center")
        for column, tile in enumerate(sheet.tiles[row * grid.columns : (row + 1) * grid.columns]):
            if tile:
                x = left + grid.names + grid.gap / 2 + column * (grid.tile[0] + grid.gap)
                _paint_tile(surface, tile, Box(x, bottom, *grid.tile), grid, size)
        top -= height
    return filled


def _paint_tile(surface: Surface, tile: Tile, cell: Box, grid: Grid, size: float) -> None:
    rows, columns = tile.pixels().shape[:2]
    zoom, middle = min(cell.width / columns, cell.height / rows), cell.left + cell.width / 2
    box = Box(
        middle - columns * zoom / 2,
        cell.bottom + (cell.height - rows * zoom) / 2,
        columns * zoom,
        rows * zoom,
    )
    surface.picture(tile.pixels(), box)
    if tile.color:
        surface.rectangle(
            Box(box.left, box.bottom - grid.stripe, box.width, grid.stripe), fc=tile.color, lw=0
        )
    if tile.selected:
        frame = Box(box.left, box.bottom - grid.stripe, box.width, box.height + grid.stripe)
        surface.rectangle(frame, fill=False, ec="white", lw=1.6 * min(grid.gap, 2))
        surface.rectangle(frame, fill=False, ec=INK, lw=0.8 * min(grid.gap, 2))
    for index, line in enumerate(tile.caption):
        y = cell.bottom - grid.stripe - size * LINE * (index + 1)
        text = fitted(line, size, cell.width + grid.gap / 4)
        surface.text(middle, y, text, size, ha="center", color="#555555" if index else INK)
