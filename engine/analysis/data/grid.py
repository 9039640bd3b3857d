"""The image grid, which shows the samples filtered and sorted as the user asks."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import choose_coloring
from engine.analysis.plotting.column_plots import column_axis
from engine.analysis.plotting.thumbnails import sample_tiles, spread_order, take_evenly
from engine.analysis.tool import tool_without_computation
from engine.core.cache import CacheKey
from engine.core.dataset import Array, Column, Dataset, format_number_or_date, full_scale
from engine.core.names import normalize_unicode
from engine.core.phrases import quote_text
from engine.errors import InputError
from engine.figures import drawing as d
from engine.figures.color_maps import Contrast
from engine.figures.drawing import aspect_ratio, join_sentences
from engine.figures.resolve import MAX_NAMED_TILES
from engine.pipeline.columns import match_value, parse_condition
from engine.pipeline.result import Analysis
from engine.pipeline.subset import ranks_in_class

MAX_FIGURE_IMAGES = 500
MAX_FIGURE_ROWS = 300
FIRST_PAGE_TILES = 24  # About this many tiles are visible before the user scrolls.
MAX_FILTER_VALUES = 20  # If a numeric column has more distinct values than this, it is filtered by ranges.
FILTER_RANGE_COUNT = 4
MAX_FILTERS = 400
TOOL = tool_without_computation(name="image_grid")


def _sort_samples(shown: Array, key: Array | None) -> Array:
    if key is None:
        return shown
    order: Array = shown[
        np.argsort(key[shown], kind="stable" if key.dtype.kind == "u" or len(key) < 5_000 else None)
    ]
    return order


def _filter_samples(
    classes: Column,
    class_name: str,
    rows: Array,
    column: Column | None,
    value: str,
    matches_search: Array | None,
) -> Array:
    keep = np.ones(len(rows), bool) if matches_search is None else matches_search[rows]
    if class_name in classes.names:
        keep &= classes.codes == classes.names.index(class_name)
    return np.flatnonzero(keep if column is None else keep & match_value(column, value)[rows]).astype(
        np.int32
    )


def _casefold_names(files: tuple[str, ...]) -> list[str]:
    """Return the names in lower case and with normalised Unicode, for searching.

    To save memory, the original string is reused if the conversion does not change it.
    """
    return [file if (low := normalize_unicode(file).casefold()) == file else low for file in files]


def _match_names(names: list[str], text: str) -> Array:
    wanted = normalize_unicode(text.strip()).casefold()
    return np.fromiter((wanted in name for name in names), bool, len(names))


def search_mask(analysis: Analysis, view: View) -> Array | None:
    """Return a mask of the rows whose names contain the search text, or None if there is no search."""
    if not view.search.strip():
        return None
    names = analysis.cached_call("lower-case names", _casefold_names, analysis.dataset.files)
    return analysis.cached_call("name search", _match_names, names, view.search)


def _parse_filter(analysis: Analysis, view: View) -> tuple[Column | None, str]:
    """Return the column and the value of the grid's filter, or (None, "") if the filter is not valid."""
    with suppress(InputError, KeyError):
        title, value = parse_condition(analysis.dataset, analysis.all_columns, view.grid_where)
        match_value(analysis.all_columns[title].take(np.zeros(1, int)), value)
        return analysis.all_columns[title], value
    return None, ""


def list_filters(titles: tuple[str, ...], columns: tuple[Column, ...]) -> list[tuple[str, str]]:
    """Return the filters that the grid offers, as (condition, label) pairs.

    Each value of a column gets a filter. A column with many different numbers gets a few ranges instead.
    """
    offered = []
    for title, column in zip(titles, columns, strict=True):
        if column.numbers is None or 0 < len(column.names) <= MAX_FILTER_VALUES:
            offered += [(f"{title}={name}", f"{title}: {name}") for name in column.names]
            continue
        numbers = column.numbers[:: 1 + len(column.numbers) // 2_000]
        numbers = np.sort(
            np.r_[numbers[~np.isnan(numbers)], np.fmin.reduce(column.numbers), np.fmax.reduce(column.numbers)]
        )
        edges = [
            format_number_or_date(edge, column.is_date)
            for edge in np.unique(
                numbers[np.linspace(0, len(numbers) - 1, FILTER_RANGE_COUNT + 1).astype(int)]
            )
        ]
        offered += [(f"{title}={low}..{high}", f"{title}: {low} to {high}") for low, high in pairwise(edges)]
    return offered[:MAX_FILTERS]


def _interleaving_key(classes: Column, rows: Array) -> Array | None:
    """Return sort keys that make the samples alternate between the classes.

    Return None if the first page already shows every class.
    """
    sample_classes = classes.take(rows)
    if len(np.unique(sample_classes.codes[:FIRST_PAGE_TILES])) == np.count_nonzero(sample_classes.sizes):
        return None
    return ranks_in_class(sample_classes).astype(np.uint32)


def order_inputs(analysis: Analysis, view: View) -> CacheKey:
    """Return a cache key that holds all the values that `grid_order` reads."""
    options = view.grid_class, view.grid_where, view.search, view.grid_sort
    sort_data = (
        analysis.classes,
        analysis.source_labels,
        _sort_column(analysis, view),
        _sort_values(analysis, view),
    )
    return analysis.rows, *options, *sort_data


def grid_order(analysis: Analysis, view: View) -> Array:
    """Return the samples that pass the filter and the search, in sorted order."""
    where = _parse_filter(analysis, view)
    criteria = analysis.classes, view.grid_class, analysis.rows, *where, search_mask(analysis, view)
    shown = analysis.cached_call("grid filter", _filter_samples, *criteria)
    return analysis.cached_call("grid order", _sort_samples, shown, _sort_key(analysis, view))


def _sort_key(analysis: Analysis, view: View) -> Array | None:
    """Return each sample's sort key for the grid, or None to keep the samples' order."""
    if column := _sort_column(analysis, view):
        return column.codes.astype(np.uint32) if column.numbers is None else column.numbers
    if (values := _sort_values(analysis, view)) is not None:
        return -values if view.grid_sort == "error" else values
    # The "mixed" order alternates between the classes. It ignores the user's edits to the classes, so that no
    # tile moves when the user relabels a sample.
    if view.grid_sort == "mixed":
        return analysis.cached_call(
            "mixed order", _interleaving_key, analysis.source_labels.classes, analysis.rows
        )
    # As an unsigned number, code -1 is the largest, so unlabelled samples come last.
    return analysis.classes.codes.astype(np.uint32) if view.grid_sort == "class" else None


def grid_tiles(analysis: Analysis, view: View, order: Array) -> d.Tiles:
    """Return the grid's tiles.

    Each caption shows the value used for sorting. If there is none, it shows the value used for colouring.
    """
    if column := _sort_column(analysis, view):
        return sample_tiles(analysis, view, order, lambda position: [column.text_at(order[position])], column)
    if (values := _sort_values(analysis, view)) is not None:
        return sample_tiles(
            analysis, view, order, lambda position: [f"{values[order[position]]:.3g}"], values
        )
    return sample_tiles(analysis, view, order)


def _sort_values(analysis: Analysis, view: View) -> Array | None:
    if view.grid_sort == "score":
        return analysis.coordinates.column(view.component)
    return analysis.errors if view.grid_sort == "error" else None


def _sort_column(analysis: Analysis, view: View) -> Column | None:
    column = (
        analysis.all_columns.get(view.grid_sort.removeprefix("extra:")) if ":" in view.grid_sort else None
    )
    return column and analysis.cached_call("sort column", Column.take, column, analysis.rows)


def preview_tiles(preview: Dataset) -> d.Tiles:
    """While a source is still opening, return tiles of the samples that are already read.

    These tiles cannot be selected.
    """
    contrast = Contrast.from_pixels(preview.pixels[:8])
    scale = full_scale(preview.pixels.dtype)

    def tile(index: int) -> d.Tile:
        return d.Tile(lambda: contrast.to_rgb(preview.pixels[index] / scale), (preview.files[index],))

    return d.Tiles(
        len(preview.files), tile, aspect_ratio(preview.shape), (preview.name, preview.shape, contrast)
    )


@TOOL.figure("images", "Images")
def images_figure(analysis: Analysis, view: View, _: None) -> d.Drawing:
    # The grid's "mixed" order puts every class on the first page. A figure does not need that order, because
    # it takes evenly spaced samples from the whole set.
    view = replace(view, grid_sort="name") if view.grid_sort == "mixed" else view
    tiles = grid_tiles(analysis, view, grid_order(analysis, view))
    colors = choose_coloring(analysis, view.color_by)
    assert tiles.samples is not None
    positions = take_evenly(
        np.arange(tiles.size), view.tiles or (MAX_FIGURE_IMAGES if analysis.has_images else MAX_FIGURE_ROWS)
    )
    shown = tiles.samples[positions]
    if not len(shown):
        return d.Drawing(d.ContactSheet(()), note="No sample passes the grid's filter and search.")
    legend = colors.legend(among=shown)
    note = _figure_note(analysis, view, len(shown), tiles.size)
    if analysis.has_images:
        drawn_tiles = tuple(
            replace(tile, caption=tile.caption[:1] if len(shown) <= MAX_NAMED_TILES else ())
            for tile in tiles.at(positions)
        )
        framed = "Selected images are framed" if any(tile.selected for tile in drawn_tiles) else ""
        sheet = d.ContactSheet(drawn_tiles, order=spread_order(len(drawn_tiles)), counted=bool(view.tiles))
        return d.Drawing(sheet, legend, note=join_sentences(note, framed, analysis.contrast.channel_note))
    columns = take_evenly(np.arange(analysis.inputs.size), 1000)
    codes = colors.groups.codes[shown]
    lines = np.stack(np.broadcast_arrays(columns + 1, analysis.inputs.values(shown)[:, columns]), axis=2)
    layer: d.Layer = d.Branches(lines, codes, colors.colors)
    if len(columns) == 1:
        layer = d.Points(lines[:, 0, 0], lines[:, 0, 1], codes, colors.colors)
    plot = d.Plot((layer,), column_axis(analysis), d.Axis("Value"))
    return d.Drawing.of(plot, legend, note=join_sentences(note, "Each line is one row"), title="Rows")


def _figure_note(analysis: Analysis, view: View, shown: int, count: int) -> str:
    order = {
        "class": "class",
        "score": f"{analysis.coordinates.name(view.component)} score, lowest first",
        "error": f"reconstruction error at k = {analysis.k_text}, largest first",
    }.get(view.grid_sort, view.grid_sort.removeprefix("extra:") if _sort_column(analysis, view) else "name")
    filters = f" of class {view.grid_class}" if view.grid_class in analysis.classes.names else ""
    if _parse_filter(analysis, view)[0]:
        filters += f" with {view.grid_where}"
    if view.search.strip():
        filters += f" with {quote_text(view.search)} in the name"
    description = f"{analysis.format_count(count)}{filters}, by {order}"
    return description if shown == count else f"{shown:,} evenly spaced of {description}"
