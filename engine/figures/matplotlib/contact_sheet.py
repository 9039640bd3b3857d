"""Pictures in rows, with captions. In too little room, fewer are shown: the text keeps its size."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

from engine.figures.captions import shorten_names, truncate_texts
from engine.figures.drawing import INK, ContactSheet, Tile
from engine.figures.matplotlib.surface import PageBox, Surface
from engine.figures.matplotlib.text import (
    LINE_HEIGHT_EMS,
    fit_names_to_width,
    replace_unprintable,
    text_width,
    truncate_to_width,
)

# All lengths here are in units of the text's size.
NATURAL_WIDTH_EMS, MAX_NATURAL_HEIGHT_EMS, MAX_NATURAL_IMAGE_EMS = (
    60,
    72,
    11.5,
)  # of a sheet and a picture, when no size is asked for
MIN_CAPTIONED_IMAGE_EMS, MIN_BARE_IMAGE_EMS = 3.2, 1.3  # a picture's longer side, with captions and without
MAX_CAPTION_EMS, MIN_NAME_EMS, ROW_NAME_EMS, STRIPE_EMS = 11, 5.5, 1.5, 0.35
MIN_COLUMNS = 3  # columns that are worth more than a further line of captions

TileColumn = tuple[Tile | None, ...]


@dataclass(frozen=True)
class SheetLayout:
    """The sheet's columns as stacks of tiles, which run on in bands."""

    stacks: tuple[TileColumn, ...]
    row_names: tuple[str, ...]  # of the rows of a band
    caption_lines: int  # of each caption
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
    def caption_heights(self) -> list[float]:
        """The room below each row's pictures."""
        counts = (
            min(self.caption_lines, max((len(tile.caption) for tile in row), default=0)) for row in self.rows
        )
        stripe = STRIPE_EMS * bool(self.caption_lines) * any(tile.color for tile in self.tiles)
        return [stripe + LINE_HEIGHT_EMS * count + 0.2 * bool(count) for count in counts]

    @cached_property
    def _caption_widths(self) -> dict[str, float]:
        texts = [
            text
            for row in self.rows
            for text in shorten_names(*self.first_lines(row))[: len(row) * self.caption_lines]
        ]
        texts += [text for tile in self.tiles for text in tile.caption[1 : self.caption_lines]]
        return {text: min(text_width(text[:80], 1), MAX_CAPTION_EMS) for text in set(texts)}

    @cached_property
    def preferred_pitch(self) -> float:
        """The width of a column with its captions whole, and the smallest picture."""
        return max(max(self._caption_widths.values(), default=0) + 0.6, 1.1 * self.min_image_width)

    @cached_property
    def min_pitch(self) -> float:
        """The same if names are cut short. A value, which has a space in it, cannot be."""
        widths = (
            width if " " in text else min(width, MIN_NAME_EMS) for text, width in self._caption_widths.items()
        )
        return max(max(widths, default=0) + 0.6, 1.1 * self.min_image_width)

    @property
    def min_image_width(self) -> float:
        return (MIN_CAPTIONED_IMAGE_EMS if any(self.caption_heights) else MIN_BARE_IMAGE_EMS) / max(
            1, self.aspect
        )

    def first_lines(self, row: list[Tile]) -> tuple[list[str], list[str]]:
        """The names in a row, and the lines below them."""
        lines = [(*tile.caption[: self.caption_lines], "", "") for tile in row]
        return [replace_unprintable(one[0]) for one in lines], [one[1] for one in lines]

    def measure(self, count: int, across: int, width: float, height: float) -> tuple[float, float, bool]:
        """For `count` stacks: a picture's width, a column's, and whether the names stand above their rows."""
        bands, tallest = (
            ceil(count / across),
            max((text_width(name, 1) for name in self.row_names), default=0),
        )
        for above in (False, True):
            pitch = (width - ROW_NAME_EMS * bool(self.row_names) * (not above)) / across
            gap, left = (
                _gap(pitch),
                height / bands
                - sum(self.caption_heights)
                - LINE_HEIGHT_EMS * above * len(self.caption_heights),
            )
            left -= 0.6 * (len(self.caption_heights) > 1) * (bands - 1) / bands
            side = min(pitch - gap, (left / len(self.caption_heights) - gap) / self.aspect)
            if tallest <= side * self.aspect + gap + min(self.caption_heights) - 0.3 or not self.row_names:
                break
        return side, pitch, above

    def fits(self, count: int, across: int, width: float, height: float) -> bool:
        side, pitch, _ = self.measure(count, across, width, height)
        return side >= self.min_image_width - 1e-6 and pitch >= self.min_pitch - 1e-6


def _gap(pitch: float) -> float:
    return min(0.6, 0.08 * pitch)


def _full_layout(sheet: ContactSheet) -> SheetLayout:
    columns = sheet.columns or len(sheet.tiles)
    tiles = (*sheet.tiles, *[None] * (-len(sheet.tiles) % columns))
    lines = max(len(tile.caption) for tile in tiles if tile)
    return SheetLayout(tuple(tiles[at::columns] for at in range(columns)), sheet.row_names, lines)


def _wraps(sheet: ContactSheet) -> bool:
    return sheet.wraps or not sheet.columns


def natural_size(sheet: ContactSheet, size: float) -> tuple[float, float]:
    """In points, with room for all."""
    if not any(sheet.tiles):
        return 25 * size, 10 * size
    whole = _full_layout(sheet)
    across = count = len(whole.stacks)
    if _wraps(sheet):
        most = max(1, int(NATURAL_WIDTH_EMS / whole.preferred_pitch))
        across = (
            ceil(count / ceil(count / min(most, 10)))
            if sheet.columns
            else _balanced_column_count(count, whole.aspect, most)
        )
    bands, largest = ceil(count / across), MAX_NATURAL_IMAGE_EMS * max(1, whole.aspect**-0.5)
    pitch = max(whole.preferred_pitch, min(NATURAL_WIDTH_EMS / across, largest))
    width, rows = across * pitch + ROW_NAME_EMS * bool(sheet.row_names), bands * len(whole.caption_heights)
    rest = bands * (sum(whole.caption_heights) + 0.6 * (len(whole.caption_heights) > 1)) + rows * _gap(pitch)
    side = max(
        min(pitch - _gap(pitch), (MAX_NATURAL_HEIGHT_EMS - rest) / rows / whole.aspect), whole.min_image_width
    )
    height = rest + rows * side * whole.aspect + 0.01
    return size * max(width, 25), size * (
        height + rows * LINE_HEIGHT_EMS * whole.measure(count, across, width, height)[2]
    )


def _balanced_column_count(count: int, aspect: float, most: int) -> int:
    """The columns of a sheet a little wider than tall, with its last row as full as can be."""
    ideal = min(count, most, max((1.35 * count * aspect) ** 0.5, 4 * min(1, aspect)))
    near = range(max(1, round(ideal * 0.85)), min(count, most, ceil(ideal * 1.2)) + 1)
    return min(near, key=lambda columns: (-count % columns, abs(columns - ideal)))


def lay_out_sheet(sheet: ContactSheet, width: float, height: float, size: float) -> SheetLayout:
    """As much of the sheet as has room, with its pictures as large as they can be."""
    whole, room = _full_layout(sheet), (width / size, height / size)
    total, wraps = len(whole.stacks), _wraps(sheet)
    for lines in range(whole.caption_lines, -1, -1):
        trial = replace(whole, caption_lines=lines)
        # Rows that do not wrap are of several images, and the last can go.
        while not wraps and len(trial.caption_heights) > 1 and not trial.fits(1, 1, *room):
            trial = replace(
                trial, stacks=tuple(one[:-1] for one in trial.stacks), row_names=trial.row_names[:-1]
            )
        count = max(_count_fitting_stacks(trial, across, wraps, *room) for across in range(1, total + 1))
        # Where the columns are values of k or methods, their first line is what says so.
        insists = sheet.counted and (wraps or lines > 1)
        if count >= (total if insists else min(total, MIN_COLUMNS if lines > 1 else 2)):
            break
    count = max(count, 1)
    choices = [across for across in range(1, count + 1) if wraps and trial.fits(count, across, *room)] or [
        count
    ]
    choices = [
        one for one in choices if trial.measure(count, one, *room)[1] >= trial.preferred_pitch - 1e-6
    ] or choices
    across = max(
        choices, key=lambda one: (round(trial.measure(count, one, *room)[0], 6), not count % one, -one)
    )
    kept = sorted((sheet.order or range(total))[:count])
    return replace(trial, stacks=tuple(trial.stacks[at] for at in kept), across=across)


def _count_fitting_stacks(trial: SheetLayout, across: int, wraps: bool, width: float, height: float) -> int:
    total, count = len(trial.stacks), 0
    while count < total and (wraps or not count) and trial.fits(count + across, across, width, height):
        count += across
    return min(count, total)


def paint_sheet(surface: Surface, shown: SheetLayout, box: PageBox) -> PageBox:
    """Returns the part of the box that it fills."""
    size, count, across = surface.size, len(shown.stacks), shown.across
    side, pitch, above = shown.measure(count, across, box.width / size, box.height / size)
    gap, side = _gap(pitch), max(side, 0.1)
    longest = max(
        (text_width(text[:80], 1) for tile in shown.tiles for text in tile.caption[: shown.caption_lines]),
        default=0,
    )
    pitch, bands = (
        min(pitch, max(side + gap, shown.min_pitch, min(longest, MAX_CAPTION_EMS) + 0.6)),
        ceil(count / across),
    )
    names, between = (
        ROW_NAME_EMS * bool(shown.row_names) * (not above),
        0.6 * (len(shown.caption_heights) > 1),
    )
    heights = [LINE_HEIGHT_EMS * above + side * shown.aspect + gap + foot for foot in shown.caption_heights]
    width, height = size * (names + across * pitch), size * (bands * (sum(heights) + between) - between)
    filled = PageBox(
        box.left + (box.width - width) / 2, box.bottom + (box.height - height) / 2, width, height
    )
    captions, top = _fit_captions(shown, pitch - 0.4), filled.bottom + height
    for band in range(bands):
        for row, tall in enumerate(heights):
            bottom = top - size * (LINE_HEIGHT_EMS * above + gap / 2 + side * shown.aspect)
            if above:
                name = truncate_to_width(
                    shown.row_names[row], size, box.left + box.width - filled.left - size * (pitch - side) / 2
                )
                surface.text(filled.left + size * (pitch - side) / 2, top - size, name)
            elif shown.row_names:
                middle = min(
                    bottom + size * side * shown.aspect / 2, top - text_width(shown.row_names[row], size) / 2
                )
                place = filled.left + size * (names + (pitch - side) / 2 - 0.6), middle
                surface.text(
                    *place,
                    replace_unprintable(shown.row_names[row]),
                    rotation=90,
                    rotation_mode="anchor",
                    ha="center",
                )
            for column, stack in enumerate(shown.stacks[band * across : (band + 1) * across]):
                if tile := stack[row]:
                    left = filled.left + size * (names + column * pitch + (pitch - side) / 2)
                    cell = PageBox(left, bottom, size * side, size * side * shown.aspect)
                    stripe = size * (STRIPE_EMS if shown.caption_lines else 0.8 * gap) * bool(tile.color)
                    _paint_tile(surface, tile, cell, stripe, captions[tile])
            top -= size * tall
        top -= size * between
    return filled


def _fit_captions(shown: SheetLayout, room: float) -> dict[Tile, list[str]]:
    captions = dict[Tile, list[str]]()
    for row in shown.rows:
        names, known = shown.first_lines(row)
        lines = [fit_names_to_width(names, 1, room, known)]
        for line in range(1, shown.caption_lines):
            texts = [replace_unprintable("".join(tile.caption[line : line + 1])) for tile in row]
            lines.append(truncate_texts(texts, lambda text: text_width(text, 1), max(room, 1)))
        captions |= dict(zip(row, map(list, zip(*lines, strict=True)), strict=True))
    return captions


def _paint_tile(surface: Surface, tile: Tile, cell: PageBox, stripe: float, caption: list[str]) -> None:
    rows, columns = tile.pixels().shape[:2]
    zoom, middle = min(cell.width / columns, cell.height / rows), cell.left + cell.width / 2
    width, height = columns * zoom, rows * zoom
    box = PageBox(middle - width / 2, cell.bottom + (cell.height - height) / 2, width, height)
    surface.image_in_box(tile.pixels(), box)
    if tile.color:
        surface.rectangle(PageBox(box.left, box.bottom - stripe, width, stripe), fc=tile.color, lw=0)
    if tile.selected:
        frame, line = (
            PageBox(box.left, box.bottom - stripe, width, height + stripe),
            min(width / 16, 1.6 * surface.scale),
        )
        surface.rectangle(frame, fill=False, ec="white", lw=2 * line)
        surface.rectangle(frame, fill=False, ec=INK, lw=line)
    for index, text in enumerate(caption):
        if text:
            y = cell.bottom - stripe - surface.size * (LINE_HEIGHT_EMS * (index + 1) - 0.15)
            surface.text(middle, y, text, ha="center", color="#555555" if index else INK)
