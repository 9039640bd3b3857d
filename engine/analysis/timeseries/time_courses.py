"""Each component's scores against time or any other column of numbers, beside its eigenimage."""

import numpy as np

from engine.analysis.components import eigenimages
from engine.analysis.data.ordering import (
    SAMPLE_ORDER,
    choose_series,
    is_series,
    ordered_samples_by_class,
    series_from_column,
)
from engine.analysis.options import View
from engine.analysis.plotting.coloring import MAX_CATEGORIES, choose_coloring
from engine.analysis.tool import Tool
from engine.core.dataset import Array, format_number_or_date
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import join_sentences, padded_range
from engine.pipeline.result import Analysis

MAX_SHOWN_COMPONENTS, ROW_FILL_FRACTION = (
    6,
    0.82,
)  # components at once, and the share of its row that each fills
EIGENIMAGE_WIDTH_FRACTION = 0.13  # of the width
MAX_RINGED_SAMPLES = 300
OVERLAY_COLOR = palette.MARKER

TOOL = Tool(
    eigenimages.build_gallery,
    lambda analysis, view: eigenimages.TOOL.inputs(analysis, view),
    name="time_courses",
    applies_to=is_series,
    is_requested=lambda view: bool(view.against or view.overlay),
)


def shown_axes(analysis: Analysis, view: View) -> range:
    """The six around the chosen component."""
    count = min(analysis.coordinates.count, max(analysis.k[-1], view.component + 1))
    first = min(view.component, count - 1) // MAX_SHOWN_COMPONENTS * MAX_SHOWN_COMPONENTS
    return range(first, min(first + MAX_SHOWN_COMPONENTS, count))


def _scale_to_row(values: Array, row: int) -> Array:
    low, high = np.nanmin(values), np.nanmax(values)
    return np.asarray(ROW_FILL_FRACTION * ((values - low) / ((high - low) or 1) - 0.5) - row)


@TOOL.figure("time_course", "Time courses")
def time_course_figure(analysis: Analysis, view: View, made: eigenimages.EigenimageGallery) -> d.Drawing:
    series, overlay, axes = (
        choose_series(analysis, view),
        series_from_column(analysis, view.overlay),
        shown_axes(analysis, view),
    )
    x, every, colors = (
        series.values,
        ordered_samples_by_class(analysis, view),
        choose_coloring(analysis, view.color_by),
    )
    heights = np.array(
        [_scale_to_row(analysis.coordinates.column(axis), row) for row, axis in enumerate(axes)]
    )
    # Lines need one sample at each value. Classes that take turns in one recording do not break its line.
    known = np.argsort(x, kind="stable")[: np.count_nonzero(~np.isnan(x))]
    whole = bool(np.diff(x[known]).all())
    every = [(-1, known)] if whole else every
    joined = all(np.diff(x[run]).all() for _, run in every) and len(every) <= MAX_CATEGORIES
    joined = joined and (len(every) > 1 or series.title == SAMPLE_ORDER or _is_evenly_spaced(x[known]))

    layers, entries = list[d.Layer](), list[d.LegendEntry]()
    if overlay:
        order = known[~np.isnan(overlay.values[known])]
        layers += [
            d.Line(x[order], _scale_to_row(overlay.values, row)[order], OVERLAY_COLOR, thin=True)
            for row in range(len(axes))
        ]
        entries.append(d.LegendEntry(overlay.title, OVERLAY_COLOR, "line"))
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
            *(d.LegendEntry(named[code], inks[code], "line") for code, _ in every if overlay or not whole),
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
    chosen = chosen[:: 1 + len(chosen) // MAX_RINGED_SAMPLES]
    layers.append(d.Marks(np.tile(x[chosen], len(axes)), heights[:, chosen].ravel(), "ring"))

    low, high = padded_range(x[known], 0.01)
    room = (
        EIGENIMAGE_WIDTH_FRACTION
        * (high - low)
        * (analysis.has_images and not analysis.method.has_matrix_scores)
    )
    if room:
        pictures = tuple(made.image(axis + 1) for axis in axes)
        places = np.full(len(axes), low - room / 2), -np.arange(len(axes), dtype=float)
        layers.append(d.Thumbnails(*places, pictures, ("",) * len(axes), (room, 1)))
    days = np.linspace(low, high, 7)[1::2].tolist() if series.dated else []
    names = tuple((day, format_number_or_date(day, True)[: 10 if high - low > 3 else 16]) for day in days)
    title = "Sample" if series.title == SAMPLE_ORDER else series.title
    unit = " (s)" * (title == "time" and "time" in analysis.dataset.file_columns)
    rows = tuple((-float(row), analysis.coordinates.name(axis)) for row, axis in enumerate(axes))
    plot = d.Plot(
        tuple(layers),
        d.Axis(title + unit, (low - room, high), names=names, span=(low, high)),
        d.Axis("Score", (0.45 - len(axes), 0.55), names=rows),
    )
    lacking = f"Not shown, for having no {title}: {analysis.format_count(len(x) - len(known))}" * (
        len(known) < len(x)
    )
    scale = f"Each row, and {overlay.title} in it," if overlay else "Each row"
    note = join_sentences(f"{scale} is scaled to its own range", lacking, analysis.coordinates.note)
    return d.Drawing.of(plot, legend, (6.4, 1 + 0.62 * len(axes)), note=note)


def _is_evenly_spaced(values: Array) -> bool:
    """Whether they are steps of an axis, give or take some that are missing, and not a measurement."""
    steps = np.diff(values)
    return len(steps) < 30 or bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.25) > 0.6)
