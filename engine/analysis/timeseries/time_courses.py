"""Each component's scores against time or any other column of numbers, beside its eigenimage."""

import numpy as np

from engine.analysis.components import eigenimages
from engine.analysis.data.ordering import ORDER, is_series, numbers_of, runs, series_of
from engine.analysis.options import View
from engine.analysis.plotting.coloring import MOST_CATEGORIES, coloring
from engine.analysis.tool import Tool
from engine.core.dataset import Array, number_text
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import padded, sentences
from engine.pipeline.result import Analysis

ROWS, HEIGHT = 6, 0.82  # components at once, and the share of its row that each fills
PICTURES = 0.13  # of the width
MOST_RINGED = 300
OVERLAY = palette.MARKER

TOOL = Tool(
    eigenimages.gallery_of,
    lambda analysis, view: eigenimages.TOOL.inputs(analysis, view),
    name="time_courses",
    suits=is_series,
    asked_for=lambda view: bool(view.against or view.overlay),
)


def shown_axes(analysis: Analysis, view: View) -> range:
    """The six around the chosen component."""
    count = min(analysis.coordinates.count, max(analysis.k[-1], view.component + 1))
    first = min(view.component, count - 1) // ROWS * ROWS
    return range(first, min(first + ROWS, count))


def _in_row(values: Array, row: int) -> Array:
    low, high = np.nanmin(values), np.nanmax(values)
    return np.asarray(HEIGHT * ((values - low) / ((high - low) or 1) - 0.5) - row)


@TOOL.figure("time_course", "Time courses")
def time_course(analysis: Analysis, view: View, made: eigenimages.Gallery) -> d.Drawing:
    series, overlay, axes = (
        series_of(analysis, view),
        numbers_of(analysis, view.overlay),
        shown_axes(analysis, view),
    )
    x, every, colors = series.values, runs(analysis, view), coloring(analysis, view.color_by)
    heights = np.array([_in_row(analysis.coordinates.column(axis), row) for row, axis in enumerate(axes)])
    # Lines need one sample at each value. Classes that take turns in one recording do not break its line.
    known = np.argsort(x, kind="stable")[: np.count_nonzero(~np.isnan(x))]
    whole = bool(np.diff(x[known]).all())
    every = [(-1, known)] if whole else every
    joined = all(np.diff(x[run]).all() for _, run in every) and len(every) <= MOST_CATEGORIES
    joined = joined and (len(every) > 1 or series.title == ORDER or _evenly_spaced(x[known]))

    layers, entries = list[d.Layer](), list[d.Entry]()
    if overlay:
        order = known[~np.isnan(overlay.values[known])]
        layers += [
            d.Line(x[order], _in_row(overlay.values, row)[order], OVERLAY, thin=True)
            for row in range(len(axes))
        ]
        entries.append(d.Entry(overlay.title, OVERLAY, "line"))
    if joined:
        inks = (
            *palette.colors(len(analysis.classes.names))[:-1],
            d.INK if whole else palette.UNLABELLED,
        )
        layers += [
            d.Line(x[run], row[run], inks[code], len(run) < 30, True)
            for row in heights
            for code, run in every
        ]
        named = (*analysis.classes.names, "Scores" if whole else "(none)")
        entries = [
            *(d.Entry(named[code], inks[code], "line") for code, _ in every if overlay or not whole),
            *entries,
        ]
        legend = d.Legend("", tuple(entries)) if entries else None
    else:
        codes = np.tile(colors.groups.codes[known], len(axes))
        layers.append(
            d.Points(
                np.tile(x[known], len(axes)),
                heights[:, known].ravel(),
                codes,
                colors.colors,
                not colors.scale,
            )
        )
        legend = colors.legend(*entries, symbols=True)
    chosen = view.selection.samples[~np.isnan(x[view.selection.samples])]
    chosen = chosen[:: 1 + len(chosen) // MOST_RINGED]
    layers.append(d.Marks(np.tile(x[chosen], len(axes)), heights[:, chosen].ravel(), "ring"))

    low, high = padded(x[known], 0.01)
    room = PICTURES * (high - low) * (analysis.has_pictures and not analysis.method.matrices)
    if room:
        pictures = tuple(made.picture(axis + 1) for axis in axes)
        places = np.full(len(axes), low - room / 2), -np.arange(len(axes), dtype=float)
        layers.append(d.Thumbnails(*places, pictures, ("",) * len(axes), (room, 1)))
    days = np.linspace(low, high, 7)[1::2].tolist() if series.dated else []
    names = tuple((day, number_text(day, True)[: 10 if high - low > 3 else 16]) for day in days)
    title = "Sample" if series.title == ORDER else series.title
    unit = " (s)" * (title == "time" and "time" in analysis.dataset.facts)
    rows = tuple((-float(row), analysis.coordinates.name(axis)) for row, axis in enumerate(axes))
    plot = d.Plot(
        tuple(layers),
        d.Axis(title + unit, (low - room, high), names=names, span=(low, high)),
        d.Axis("Score", (0.45 - len(axes), 0.55), names=rows),
    )
    lacking = f"Not shown, for having no {title}: {analysis.counted(len(x) - len(known))}" * (
        len(known) < len(x)
    )
    scale = f"Each row, and {overlay.title} in it," if overlay else "Each row"
    note = sentences(f"{scale} is scaled to its own range", lacking, analysis.coordinates.note)
    return d.Drawing.of(plot, legend, (6.4, 1 + 0.62 * len(axes)), note=note)


def _evenly_spaced(values: Array) -> bool:
    """Whether they are steps of an axis, give or take some that are missing, and not a measurement."""
    steps = np.diff(values)
    return len(steps) < 30 or bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.25) > 0.6)
