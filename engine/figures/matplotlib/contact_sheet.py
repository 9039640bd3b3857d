"""Layout and painting of a contact sheet, which is a grid of images with captions.

When there is too little room, fewer images are shown and the text keeps its size. Columns that do not fit
side by side continue below, as words do in a paragraph.

The code uses three terms. A "stack" is one column of images. A "band" is a group of columns that stand side
by side. The "pitch" is the width of one column, including the gap to the next.

Lengths are in ems (multiples of the text size) unless stated otherwise.
"""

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

# These three limits apply when the user has not chosen a size for the figure.
NATURAL_WIDTH_EMS = 60
MAX_NATURAL_HEIGHT_EMS = 72
MAX_NATURAL_IMAGE_EMS = 11.5

MIN_CAPTIONED_IMAGE_EMS = 3.2  # The smallest length of an image's longer side, if there are captions.
MIN_BARE_IMAGE_EMS = 1.3  # The smallest length of an image's longer side, if there are no captions.
MAX_CAPTION_EMS = 11
MIN_NAME_EMS = 5.5  # A name is not truncated to less than this width.
ROW_NAME_EMS = 1.5  # The width of the margin that holds the rotated row names.
STRIPE_EMS = 0.35  # The height of the coloured stripe below an image.
# If fewer columns than this would fit, lines are removed from the end of each caption. This rule never
# removes a caption's first line.
MIN_COLUMNS = 3

TileColumn = tuple[Tile | None, ...]


@dataclass(frozen=True)
class SheetLayout:
    """The tiles of a contact sheet that are shown, and their arrangement in columns."""

    stacks: tuple[TileColumn, ...]
    # The name of each row. The names are repeated each time the columns wrap to a new line.
    row_names: tuple[str, ...]
    caption_lines: int  # The number of lines shown of each caption.
    across: int = 1  # The number of columns that stand side by side.

    @cached_property
    def tiles(self) -> list[Tile]:
        return [tile for stack in self.stacks for tile in stack if tile]

    @cached_property
    def aspect(self) -> float:
        """Return the last image's height divided by its width. All images are fitted into a box like it."""
        height, width = self.tiles[-1].pixels().shape[:2]
        return float(height / width)

    @cached_property
    def rows(self) -> list[list[Tile]]:
        return [[tile for tile in row if tile] for row in zip(*self.stacks, strict=True)]

    @cached_property
    def caption_heights(self) -> list[float]:
        """Return the height that the stripe and the captions need below each row."""
        counts = (
            min(self.caption_lines, max((len(tile.caption) for tile in row), default=0)) for row in self.rows
        )
        stripe = STRIPE_EMS if self.caption_lines and any(tile.color for tile in self.tiles) else 0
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
        """Return the column width needed for an image of the minimum size and for complete captions."""
        return max(max(self._caption_widths.values(), default=0) + 0.6, 1.1 * self.min_image_width)

    @cached_property
    def min_pitch(self) -> float:
        """Return the column width needed for an image of the minimum size and for truncated names.

        A caption with a space in it states a value, and must not be truncated.
        """
        widths = (
            width if " " in text else min(width, MIN_NAME_EMS) for text, width in self._caption_widths.items()
        )
        return max(max(widths, default=0) + 0.6, 1.1 * self.min_image_width)

    @property
    def min_image_width(self) -> float:
        longer_side = MIN_CAPTIONED_IMAGE_EMS if any(self.caption_heights) else MIN_BARE_IMAGE_EMS
        return longer_side / max(1, self.aspect)

    def first_lines(self, row: list[Tile]) -> tuple[list[str], list[str]]:
        """Return two lists for a row of tiles: each caption's first line, and each caption's second line."""
        lines = [(*tile.caption[: self.caption_lines], "", "") for tile in row]
        return [replace_unprintable(one[0]) for one in lines], [one[1] for one in lines]

    def measure(self, count: int, across: int, width: float, height: float) -> tuple[float, float, bool]:
        """Return the image width, the column width, and whether the row names must go above their rows.

        The argument `count` is the total number of columns. The argument `across` is how many of them stand
        side by side.
        """
        bands = ceil(count / across)
        longest_name = max((text_width(name, 1) for name in self.row_names), default=0)
        for above in (False, True):
            pitch = (width - (ROW_NAME_EMS if self.row_names and not above else 0)) / across
            gap = _gap(pitch)
            free_height = height / bands - sum(self.caption_heights)
            if above:
                free_height -= LINE_HEIGHT_EMS * len(self.caption_heights)
            free_height -= 0.6 * (len(self.caption_heights) > 1) * (bands - 1) / bands
            image_width = min(pitch - gap, (free_height / len(self.caption_heights) - gap) / self.aspect)
            if (
                longest_name <= image_width * self.aspect + gap + min(self.caption_heights) - 0.3
                or not self.row_names
            ):
                break
        return image_width, pitch, above

    def fits(self, count: int, across: int, width: float, height: float) -> bool:
        image_width, pitch, _ = self.measure(count, across, width, height)
        return image_width >= self.min_image_width - 1e-6 and pitch >= self.min_pitch - 1e-6


def _gap(pitch: float) -> float:
    return min(0.6, 0.08 * pitch)


def _full_layout(sheet: ContactSheet) -> SheetLayout:
    columns = sheet.columns or len(sheet.tiles)
    tiles = (*sheet.tiles, *[None] * (-len(sheet.tiles) % columns))
    lines = max(len(tile.caption) for tile in tiles if tile)
    return SheetLayout(tuple(tiles[index::columns] for index in range(columns)), sheet.row_names, lines)


def _wraps(sheet: ContactSheet) -> bool:
    return sheet.wraps or not sheet.columns


def natural_size(sheet: ContactSheet, size: float) -> tuple[float, float]:
    """Return the width and height, in points, at which the whole sheet fits."""
    if not any(sheet.tiles):
        return 25 * size, 10 * size
    full = _full_layout(sheet)
    across = count = len(full.stacks)
    if _wraps(sheet):
        max_columns = max(1, int(NATURAL_WIDTH_EMS / full.preferred_pitch))
        across = (
            ceil(count / ceil(count / min(max_columns, 10)))
            if sheet.columns
            else _balanced_column_count(count, full.aspect, max_columns)
        )
    bands, largest = ceil(count / across), MAX_NATURAL_IMAGE_EMS * max(1, full.aspect**-0.5)
    pitch = max(full.preferred_pitch, min(NATURAL_WIDTH_EMS / across, largest))
    width, rows = across * pitch + ROW_NAME_EMS * bool(sheet.row_names), bands * len(full.caption_heights)
    rest = bands * (sum(full.caption_heights) + 0.6 * (len(full.caption_heights) > 1)) + rows * _gap(pitch)
    image_width = max(
        min(pitch - _gap(pitch), (MAX_NATURAL_HEIGHT_EMS - rest) / rows / full.aspect), full.min_image_width
    )
    height = rest + rows * image_width * full.aspect + 0.01
    _, _, names_above = full.measure(count, across, width, height)
    if names_above:
        height += rows * LINE_HEIGHT_EMS
    return size * max(width, 25), size * height


def _balanced_column_count(count: int, aspect: float, max_columns: int) -> int:
    """Choose a column count that makes the sheet a little wider than tall, and fills its last row well."""
    ideal = min(count, max_columns, max((1.35 * count * aspect) ** 0.5, 4 * min(1, aspect)))
    near = range(max(1, round(ideal * 0.85)), min(count, max_columns, ceil(ideal * 1.2)) + 1)
    return min(near, key=lambda columns: (-count % columns, abs(columns - ideal)))


def lay_out_sheet(sheet: ContactSheet, width: float, height: float, size: float) -> SheetLayout:
    """Fit as many tiles as possible into the width and height (in points), with the largest images."""
    full, room = _full_layout(sheet), (width / size, height / size)
    total, wraps = len(full.stacks), _wraps(sheet)
    for lines in range(full.caption_lines, -1, -1):
        trial = replace(full, caption_lines=lines)
        # If the sheet does not wrap, each row shows a different sample, so the last row can be dropped.
        while not wraps and len(trial.caption_heights) > 1 and not trial.fits(1, 1, *room):
            trial = replace(
                trial, stacks=tuple(one[:-1] for one in trial.stacks), row_names=trial.row_names[:-1]
            )
        count = max(_count_fitting_stacks(trial, across, wraps, *room) for across in range(1, total + 1))
        # In a sheet that does not wrap, the first caption line names the column's k or method. It is not
        # removed just to show all the tiles.
        needs_all_tiles = sheet.counted and (wraps or lines > 1)
        if count >= (total if needs_all_tiles else min(total, MIN_COLUMNS if lines > 1 else 2)):
            break
    count = max(count, 1)
    choices = [across for across in range(1, count + 1) if wraps and trial.fits(count, across, *room)]
    choices = choices or [count]
    choices = [
        one for one in choices if trial.measure(count, one, *room)[1] >= trial.preferred_pitch - 1e-6
    ] or choices
    across = max(
        choices, key=lambda one: (round(trial.measure(count, one, *room)[0], 6), not count % one, -one)
    )
    kept = sorted((sheet.order or range(total))[:count])
    return replace(trial, stacks=tuple(trial.stacks[index] for index in kept), across=across)


def _count_fitting_stacks(trial: SheetLayout, across: int, wraps: bool, width: float, height: float) -> int:
    total, count = len(trial.stacks), 0
    while count < total and (wraps or not count) and trial.fits(count + across, across, width, height):
        count += across
    return min(count, total)


def paint_sheet(surface: Surface, layout: SheetLayout, box: PageBox) -> PageBox:
    """Paint the sheet in the middle of the box, and return the part of the box that it fills."""
    size, count, across = surface.size, len(layout.stacks), layout.across
    image_width, pitch, above = layout.measure(count, across, box.width / size, box.height / size)
    gap, image_width = _gap(pitch), max(image_width, 0.1)
    longest = max(
        (text_width(text[:80], 1) for tile in layout.tiles for text in tile.caption[: layout.caption_lines]),
        default=0,
    )
    pitch = min(pitch, max(image_width + gap, layout.min_pitch, min(longest, MAX_CAPTION_EMS) + 0.6))
    bands = ceil(count / across)
    name_margin = ROW_NAME_EMS if layout.row_names and not above else 0
    band_gap = 0.6 if len(layout.caption_heights) > 1 else 0
    heights = [
        LINE_HEIGHT_EMS * above + image_width * layout.aspect + gap + caption_height
        for caption_height in layout.caption_heights
    ]
    width, height = (
        size * (name_margin + across * pitch),
        size * (bands * (sum(heights) + band_gap) - band_gap),
    )
    filled = PageBox(
        box.left + (box.width - width) / 2, box.bottom + (box.height - height) / 2, width, height
    )
    captions, top = _fit_captions(layout, pitch - 0.4), filled.bottom + height
    for band in range(bands):
        for row, row_height in enumerate(heights):
            bottom = top - size * (LINE_HEIGHT_EMS * above + gap / 2 + image_width * layout.aspect)
            if above:
                name = truncate_to_width(
                    layout.row_names[row],
                    size,
                    box.left + box.width - filled.left - size * (pitch - image_width) / 2,
                )
                surface.text(filled.left + size * (pitch - image_width) / 2, top - size, name)
            elif layout.row_names:
                middle = min(
                    bottom + size * image_width * layout.aspect / 2,
                    top - text_width(layout.row_names[row], size) / 2,
                )
                position = filled.left + size * (name_margin + (pitch - image_width) / 2 - 0.6), middle
                surface.text(
                    *position,
                    replace_unprintable(layout.row_names[row]),
                    rotation=90,
                    rotation_mode="anchor",
                    ha="center",
                )
            for column, stack in enumerate(layout.stacks[band * across : (band + 1) * across]):
                if tile := stack[row]:
                    left = filled.left + size * (name_margin + column * pitch + (pitch - image_width) / 2)
                    cell = PageBox(left, bottom, size * image_width, size * image_width * layout.aspect)
                    stripe = size * (STRIPE_EMS if layout.caption_lines else 0.8 * gap) * bool(tile.color)
                    _paint_tile(surface, tile, cell, stripe, captions[tile])
            top -= size * row_height
        top -= size * band_gap
    return filled


def _fit_captions(layout: SheetLayout, room: float) -> dict[Tile, list[str]]:
    """Return the caption lines of each tile, shortened to the width `room`."""
    captions = dict[Tile, list[str]]()
    for row in layout.rows:
        names, subtitles = layout.first_lines(row)
        lines = [fit_names_to_width(names, 1, room, subtitles)]
        for line in range(1, layout.caption_lines):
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
        frame = PageBox(box.left, box.bottom - stripe, width, height + stripe)
        line = min(width / 16, 1.6 * surface.scale)
        surface.rectangle(frame, fill=False, ec="white", lw=2 * line)
        surface.rectangle(frame, fill=False, ec=INK, lw=line)
    for index, text in enumerate(caption):
        if text:
            y = cell.bottom - stripe - surface.size * (LINE_HEIGHT_EMS * (index + 1) - 0.15)
            surface.text(middle, y, text, ha="center", color="#555555" if index else INK)
