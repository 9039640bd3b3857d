"""Plots with a bar for each column, for features that are not images."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.pipeline.result import Analysis

MAX_BARS = 200  # With more columns than this, a line is drawn in place of bars.
PALE_BAR_COLOR = "#b9cfe4"


def column_names(analysis: Analysis) -> tuple[str, ...]:
    return analysis.dataset.feature_names or tuple(f"Column {n + 1}" for n in range(analysis.inputs.size))


def column_axis(analysis: Analysis) -> d.Axis:
    names, count = analysis.dataset.feature_names, analysis.inputs.size
    named = tuple(enumerate(names, 1)) if count <= MAX_BARS else ()
    return d.Axis("" if named else "Column", (0.4, count + 0.6), "whole", named)


def column_bars(values: Array, color: str) -> d.Layer:
    positions = np.arange(1, len(values) + 1)
    return d.Bars(positions, values, color) if len(values) <= MAX_BARS else d.Line(positions, values, color)


def small_multiples(plots: Sequence[d.Plot], min_columns: int = 1) -> d.Panels:
    """Arrange plots in a grid.

    The grid's size depends on the number of plots and on the length of the column names.
    """
    wide = len(plots[0].x.names) > 12
    columns = min(len(plots), 2 if wide or len(plots) == 4 else 3 if len(plots) < 10 else 4)
    height = 1.9 + 0.05 * min(max((len(name) for _, name in plots[0].x.names), default=0), 24)
    width = 7.0 if wide else min(7.5, 1 + 2.0 * columns)
    return d.Panels(
        tuple(plots),
        columns,
        (width, min(9.5, 0.3 + height * ceil(len(plots) / columns))),
        min(min_columns, len(plots)),
    )
