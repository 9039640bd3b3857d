"""The colours of samples, and the layers and legends that show samples as points."""

from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.options import View
from engine.core.dataset import Array, Column, format_number_or_date
from engine.core.names import find_title
from engine.core.phrases import format_list
from engine.errors import InputError
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.color_maps import apply_color_map
from engine.pipeline.columns import FROM_ANALYSED_VALUES
from engine.pipeline.result import Analysis

SCATTER_SIZE = (5.6, 4.8)  # The width and height of a scatter figure, in inches.
SCALE_COLOR_MAP = "viridis"
SCALE_LEVELS = 64  # The number of colours in the scale of a numeric column.
MAX_CATEGORIES = 200  # A column with more categories than this is not offered for colouring or filtering.


@dataclass(frozen=True, eq=False)
class Coloring:
    """A division of the samples into groups, with a colour for each group."""

    title: str  # The legend's title. It is empty if all samples have the same colour.
    groups: Column
    # The colour of each group code. The last colour is for code -1, which means no group.
    colors: tuple[str, ...]
    note: str = ""
    # The colour bar of a numeric column. For such a column, each colour of the bar is one group.
    scale: d.ColorBar | None = None

    def legend(
        self, *extra_entries: d.LegendEntry, symbols: bool = False, among: Array | None = None
    ) -> d.Legend | None:
        """Return a legend of the groups that are not empty.

        To count only some of the samples, pass them in the argument `among`.
        """
        if self.scale:
            missing_entry = (
                [d.LegendEntry("(none)", self.colors[-1], 0 if symbols else "patch", -1)]
                if self.groups.sizes[-1]
                else []
            )
            return d.Legend("", (*missing_entry, *extra_entries), self.groups.codes, self.scale)
        sizes = (self.groups if among is None else self.groups.take(among)).sizes
        names = self.groups.names
        codes = np.flatnonzero(sizes[:-1]).tolist()
        if codes and sizes[-1]:
            codes.append(-1)
        labels = (*names, "(none)")
        marks = (palette.symbol_index(code) if symbols else "patch" for code in codes)
        entries = (
            d.LegendEntry(labels[index], self.colors[index], mark, index)
            for index, mark in zip(codes, marks, strict=True)
        )
        return (
            d.Legend(self.title, (*entries, *extra_entries), self.groups.codes)
            if codes or extra_entries
            else None
        )

    def points(self, x: Array, y: Array, view: View) -> tuple[d.Points, d.Selected]:
        """Return a layer with a point for each sample, and a layer that marks the selection."""
        selection = view.selection
        return d.Points(x, y, self.groups.codes, self.colors, not self.scale), d.Selected(
            selection.samples, selection.current
        )

    def strip(self, samples: Array) -> Array:
        """Return the RGB colour of each of the samples, shape (n, 3) uint8."""
        colors: Array = palette.rgb(self.colors)[self.groups.codes[samples]]
        return colors


def choose_coloring(analysis: Analysis, color_by: str = "class") -> Coloring:
    """Return the colouring that `color_by` names.

    If the column is missing, colour by class. If there are no classes, colour by cluster. If there are no
    clusters either, use a single colour.
    """
    if (name := color_by.removeprefix("extra:")) != color_by and (
        column := find_chosen_column(analysis, color_by)
    ):
        return analysis.cached_call("colours of a column", _color_by_column, name, column)
    if color_by != "cluster" and analysis.has_classes:
        return Coloring("Class", analysis.classes, palette.colors(len(analysis.classes.names)))
    if (clustering := analysis.clustering) is None or clustering.count == 1:
        ungrouped = analysis.cached_call("no groups", Column.empty, len(analysis))
        return Coloring("", ungrouped, (palette.SAMPLE_COLOR,))
    colors = palette.colors(clustering.count, clusters=True)
    return Coloring("Cluster", clustering.clusters, colors, f"Clusters: {clustering.tree.description}")


def stripe_legend(analysis: Analysis, view: View, drawing: d.Drawing) -> d.Legend | None:
    """Return a legend for the colour stripes below a contact sheet's tiles, if they have any."""
    if not (stripes := {tile.color for tile in drawing.tiles if tile and tile.color}):
        return None
    legend = choose_coloring(analysis, view.color_by).legend()
    return legend and replace(
        legend, entries=tuple(entry for entry in legend.entries if entry.color in stripes)
    )


def find_chosen_column(analysis: Analysis, choice: str) -> Column | None:
    """Return the column NAME for the choice "extra:NAME", or None if there is no such column.

    The result has values only for the analysed samples.
    """
    column = analysis.all_columns.get(choice.removeprefix("extra:")) if choice.startswith("extra:") else None
    return column and analysis.cached_call("chosen column", Column.take, column, analysis.rows)


def _color_by_column(title: str, column: Column) -> Coloring:
    if column.numbers is None or 0 < len(column.names) <= 2 or np.isnan(column.numbers).all():
        return Coloring(title, column, palette.colors(len(column.names)))
    low, high = float(np.nanmin(column.numbers)), float(np.nanmax(column.numbers))
    low, high = (low, high) if high > low else (low - 0.5, low + 0.5)
    levels = np.minimum((column.numbers - low) * (SCALE_LEVELS / (high - low)), SCALE_LEVELS - 1)
    groups = Column(tuple(map(str, range(SCALE_LEVELS))), np.nan_to_num(levels, nan=-1).astype(np.int32))
    colors = [
        "#" + bytes(color).hex()
        for color in apply_color_map(np.arange(SCALE_LEVELS) + 0.5, 0, SCALE_LEVELS, SCALE_COLOR_MAP)
    ]
    days = np.linspace(low, high, 3).tolist() if column.is_date else ()
    ticks = tuple(format_number_or_date(day, True)[: 10 if high - low > 3 else 16] for day in days)
    return Coloring(
        title,
        groups,
        (*colors, palette.UNLABELLED),
        scale=d.ColorBar(SCALE_COLOR_MAP, low, high, title, ticks),
    )


def _varying_titles(titles: tuple[str, ...], columns: tuple[Column, ...]) -> tuple[str, ...]:
    def varies(column: Column) -> bool:
        if column.numbers is None:
            return len(column.names) + bool(column.sizes[-1]) > 1 and len(column.names) <= MAX_CATEGORIES
        return bool(np.fmin.reduce(column.numbers) < np.fmax.reduce(column.numbers))

    return tuple(
        title
        for title, column in zip(titles, columns, strict=True)
        if column.origin == FROM_ANALYSED_VALUES or varies(column)
    )


def informative_columns(analysis: Analysis) -> tuple[str, ...]:
    """Return the titles of the columns, other than the class, that are useful choices for the user.

    This leaves out constant columns, and columns with very many categories, such as sample names.
    """
    columns = {
        title: column
        for title, column in analysis.all_columns.items()
        if title != analysis.labels.class_column
    }
    return analysis.cached_call("varying columns", _varying_titles, tuple(columns), tuple(columns.values()))


def selected_entry(view: View, mark: str = "ring") -> tuple[d.LegendEntry, ...]:
    """Return a tuple with the legend entry for the selection. It is empty if nothing is selected."""
    count = len(view.selection.samples)
    return (d.LegendEntry(f"Selected ({count:,})", d.INK, mark),) if count else ()


def parse_color_choice(analysis: Analysis, name: str) -> str:
    """Convert a name that the user typed into a value for `View.color_by`."""
    known = {title: f"extra:{title}" for title in analysis.all_columns} | {
        "class": "class",
        "cluster": "cluster",
    }
    if not (title := find_title(name.removeprefix("extra:"), known)):
        raise InputError(
            f'There is no "{name}" to colour by. Choose one of: {format_list(list(known), 60, str)}.'
        )
    return known[title]
