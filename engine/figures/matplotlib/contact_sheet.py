"""Pictures in rows, with captions. In too little room, fewer are shown: the text keeps its size."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

from engine.figures.captions import cut, shortest
from engine.figures.drawing import INK, Sheet, Tile
from engine.figures.matplotlib.surface import Box, Surface
from engine.figures.matplotlib.text import LINE, fitted, named, printable, width_of

# All lengths here are in units of the text's size.
WIDTH, TALLEST, LARGEST = 60, 72, 11.5  # of a sheet and a picture, when no size is asked for
SMALLEST, SMALLEST_BARE = 3.2, 1.3  # a picture's longer side, with captions and without
LONGEST_CAPTION, SHORTEST_NAME, NAMES, STRIPE = 11, 5.5, 1.5, 0.35
FEWEST = 3  # columns that are worth more than a further line of captions

Stack = tuple[Tile | None, ...]


@dataclass(frozen=True)
class Arrangement:
    """The sheet's columns as stacks of tiles, which run on in bands."""

    stacks: tuple[Stack, ...]
    names: tuple[str, ...]  # of the rows of a band
    lines: int  # of each caption
    across: int = 1

    @cached_property
    def tiles(self) -> list[Tile]:
        return [tile for stack in self.stacks for tile in stack if tile]

    @cached_property
    def aspect(self) -> float:
        """Height over width. A lone picture of another shape, such as the mean, is fitted into it."""
        height, width = self.tiles[-1].pixels().shape[:2]
        return float(height / width)

    @cached_property
    def rows(self) -> list[list[Tile]]:
        return [[tile for tile in row if tile] for row in zip(*self.stacks, strict=True)]

    @cached_property
    def feet(self) -> list[float]:
        """The room below each row's pictures."""
        counts = (min(self.lines, max((len(tile.caption) for tile in row), default=0)) for row in self.rows)
        stripe = STRIPE * bool(self.lines) * any(tile.color for tile in self.tiles)
        return [stripe + LINE * count + 0.2 * bool(count) for count in counts]

    @cached_property
    def _widths(self) -> dict[str, float]:
        texts = [
            text for row in self.rows for text in shortest(*self.first_lines(row))[: len(row) * self.lines]
        ]
        texts += [text for tile in self.tiles for text in tile.caption[1 : self.lines]]
        return {text: min(width_of(text[:80], 1), LONGEST_CAPTION) for text in set(texts)}

    @cached_property
    def wanted(self) -> float:
        """The width of a column with its captions whole, and the smallest picture."""
        return max(max(self._widths.values(), default=0) + 0.6, 1.1 * self.smallest)

    @cached_property
    def needed(self) -> float:
        """The same if names are cut short. A value, which has a space in it, cannot be."""
        widths = (width if " " in text else min(width, SHORTEST_NAME) for text, width in self._widths.items())
        return max(max(widths, default=0) + 0.6, 1.1 * self.smallest)

    @property
    def smallest(self) -> float:
        return (SMALLEST if any(self.feet) else SMALLEST_BARE) / max(1, self.aspect)

    def first_lines(self, row: list[Tile]) -> tuple[list[str], list[str]]:
        """The names in a row, and the lines below them."""
        lines = [(*tile.caption[: self.lines], "", "") for tile in row]
        return [printable(one[0]) for one in lines], [one[1] for one in lines]

    def measures(self, count: int, across: int, width: float, height: float) -> tuple[float, float, bool]:
        """For `count` stacks: a picture's width, a column's, and whether the names stand above their rows."""
        bands, tallest = ceil(count / across), max((width_of(name, 1) for name in self.names), default=0)
        for above in (False, True):
            pitch = (width - NAMES * bool(self.names) * (not above)) / across
            gap, left = _gap(pitch), height / bands - sum(self.feet) - LINE * above * len(self.feet)
            left -= 0.6 * (len(self.feet) > 1) * (bands - 1) / bands
            side = min(pitch - gap, (left / len(self.feet) - gap) / self.aspect)
            if tallest <= side * self.aspect + gap + min(self.feet) - 0.3 or not self.names:
                break
        return side, pitch, above

    def holds(self, count: int, across: int, width: float, height: float) -> bool:
        side, pitch, _ = self.measures(count, across, width, height)
        return side >= self.smallest - 1e-6 and pitch >= self.needed - 1e-6


def _gap(pitch: float) -> float:
    return min(0.6, 0.08 * pitch)


def _whole(sheet: Sheet) -> Arrangement:
    columns = sheet.columns or len(sheet.tiles)
    tiles = (*sheet.tiles, *[None] * (-len(sheet.tiles) % columns))
    lines = max(len(tile.caption) for tile in tiles if tile)
    return Arrangement(tuple(tiles[at::columns] for at in range(columns)), sheet.row_names, lines)


def _wraps(sheet: Sheet) -> bool:
    return sheet.wraps or not sheet.columns


def natural_size(sheet: Sheet, size: float) -> tuple[float, float]:
    """In points, with room for all."""
    if not any(sheet.tiles):
        return 25 * size, 10 * size
    whole = _whole(sheet)
    across = count = len(whole.stacks)
    if _wraps(sheet):
        most = max(1, int(WIDTH / whole.wanted))
        across = (
            ceil(count / ceil(count / min(most, 10)))
            if sheet.columns
            else _pleasing(count, whole.aspect, most)
        )
    bands, largest = ceil(count / across), LARGEST * max(1, whole.aspect**-0.5)
    pitch = max(whole.wanted, min(WIDTH / across, largest))
    width, rows = across * pitch + NAMES * bool(sheet.row_names), bands * len(whole.feet)
    rest = bands * (sum(whole.feet) + 0.6 * (len(whole.feet) > 1)) + rows * _gap(pitch)
    side = max(min(pitch - _gap(pitch), (TALLEST - rest) / rows / whole.aspect), whole.smallest)
    height = rest + rows * side * whole.aspect + 0.01
    return size * max(width, 25), size * (
        height + rows * LINE * whole.measures(count, across, width, height)[2]
    )


def _pleasing(count: int, aspect: float, most: int) -> int:
    """The columns of a sheet a little wider than tall, with its last row as full as can be."""
    ideal = min(count, most, max((1.35 * count * aspect) ** 0.5, 4 * min(1, aspect)))
    near = range(max(1, round(ideal * 0.85)), min(count, most, ceil(ideal * 1.2)) + 1)
    return min(near, key=lambda columns: (-count % columns, abs(columns - ideal)))


def arranged(sheet: Sheet, width: float, height: float, size: float) -> Arrangement:
    """As much of the sheet as has room, with its pictures as large as they can be."""
    whole, room = _whole(sheet), (width / size, height / size)
    total, wraps = len(whole.stacks), _wraps(sheet)
    for lines in range(whole.lines, -1, -1):
        trial = replace(whole, lines=lines)
        # Rows that do not wrap are of several images, and the last can go.
        while not wraps and len(trial.feet) > 1 and not trial.holds(1, 1, *room):
            trial = replace(trial, stacks=tuple(one[:-1] for one in trial.stacks), names=trial.names[:-1])
        count = max(_most(trial, across, wraps, *room) for across in range(1, total + 1))
        # Where the columns are values of k or methods, their first line is what says so.
        insists = sheet.counted and (wraps or lines > 1)
        if count >= (total if insists else min(total, FEWEST if lines > 1 else 2)):
            break
    count = max(count, 1)
    choices = [across for across in range(1, count + 1) if wraps and trial.holds(count, across, *room)] or [
        count
    ]
    choices = [
        one for one in choices if trial.measures(count, one, *room)[1] >= trial.wanted - 1e-6
    ] or choices
    across = max(
        choices, key=lambda one: (round(trial.measures(count, one, *room)[0], 6), not count % one, -one)
    )
    kept = sorted((sheet.order or range(total))[:count])
    return replace(trial, stacks=tuple(trial.stacks[at] for at in kept), across=across)


def _most(trial: Arrangement, across: int, wraps: bool, width: float, height: float) -> int:
    total, count = len(trial.stacks), 0
    while count < total and (wraps or not count) and trial.holds(count + across, across, width, height):
        count += across
    return min(count, total)


def paint_sheet(surface: Surface, shown: Arrangement, box: Box) -> Box:
    """Returns the part of the box that it fills."""
    size, count, across = surface.size, len(shown.stacks), shown.across
    side, pitch, above = shown.measures(count, across, box.width / size, box.height / size)
    gap, side = _gap(pitch), max(side, 0.1)
    longest = max(
        (width_of(text[:80], 1) for tile in shown.tiles for text in tile.caption[: shown.lines]), default=0
    )
    pitch, bands = (
        min(pitch, max(side + gap, shown.needed, min(longest, LONGEST_CAPTION) + 0.6)),
        ceil(count / across),
    )
    names, between = NAMES * bool(shown.names) * (not above), 0.6 * (len(shown.feet) > 1)
    heights = [LINE * above + side * shown.aspect + gap + foot for foot in shown.feet]
    width, height = size * (names + across * pitch), size * (bands * (sum(heights) + between) - between)
    filled = Box(box.left + (box.width - width) / 2, box.bottom + (box.height - height) / 2, width, height)
    captions, top = _captions(shown, pitch - 0.4), filled.bottom + height
    for band in range(bands):
        for row, tall in enumerate(heights):
            bottom = top - size * (LINE * above + gap / 2 + side * shown.aspect)
            if above:
                name = fitted(
                    shown.names[row], size, box.left + box.width - filled.left - size * (pitch - side) / 2
                )
                surface.text(filled.left + size * (pitch - side) / 2, top - size, name)
            elif shown.names:
                middle = min(
                    bottom + size * side * shown.aspect / 2, top - width_of(shown.names[row], size) / 2
                )
                place = filled.left + size * (names + (pitch - side) / 2 - 0.6), middle
                surface.text(
                    *place, printable(shown.names[row]), rotation=90, rotation_mode="anchor", ha="center"
                )
            for column, stack in enumerate(shown.stacks[band * across : (band + 1) * across]):
                if tile := stack[row]:
                    left = filled.left + size * (names + column * pitch + (pitch - side) / 2)
                    cell = Box(left, bottom, size * side, size * side * shown.aspect)
                    stripe = size * (STRIPE if shown.lines else 0.8 * gap) * bool(tile.color)
                    _paint_tile(surface, tile, cell, stripe, captions[tile])
            top -= size * tall
        top -= size * between
    return filled


def _captions(shown: Arrangement, room: float) -> dict[Tile, list[str]]:
    captions = dict[Tile, list[str]]()
    for row in shown.rows:
        names, known = shown.first_lines(row)
        lines = [named(names, 1, room, known)]
        for line in range(1, shown.lines):
            texts = [printable("".join(tile.caption[line : line + 1])) for tile in row]
            lines.append(cut(texts, lambda text: width_of(text, 1), max(room, 1)))
        captions |= dict(zip(row, map(list, zip(*lines, strict=True)), strict=True))
    return captions


def _paint_tile(surface: Surface, tile: Tile, cell: Box, stripe: float, caption: list[str]) -> None:
    rows, columns = tile.pixels().shape[:2]
    zoom, middle = min(cell.width / columns, cell.height / rows), cell.left + cell.width / 2
    width, height = columns * zoom, rows * zoom
    box = Box(middle - width / 2, cell.bottom + (cell.height - height) / 2, width, height)
    surface.picture(tile.pixels(), box)
    if tile.color:
        surface.rectangle(Box(box.left, box.bottom - stripe, width, stripe), fc=tile.color, lw=0)
    if tile.selected:
        frame, line = (
            Box(box.left, box.bottom - stripe, width, height + stripe),
            min(width / 16, 1.6 * surface.scale),
        )
        surface.rectangle(frame, fill=False, ec="white", lw=2 * line)
        surface.rectangle(frame, fill=False, ec=INK, lw=line)
    for index, text in enumerate(caption):
        if text:
            y = cell.bottom - stripe - surface.size * (LINE * (index + 1) - 0.15)
            surface.text(middle, y, text, ha="center", color="#555555" if index else INK)
