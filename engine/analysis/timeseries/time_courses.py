"""Plots of each component's scores against time or another numeric column, beside its eigenimage."""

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

MAX_SHOWN_COMPONENTS = 6
# Each component's curve has its own row in the plot, and fills this fraction of the row's height.
ROW_FILL_FRACTION = 0.82
EIGENIMAGE_WIDTH_FRACTION = 0.13  # The width of the eigenimages, as a fraction of the range of the x axis.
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
    """Return the axes to plot.

    The axes are divided into pages, with MAX_SHOWN_COMPONENTS axes on each. The result is the page that
    contains the chosen component.
    """
    count = min(analysis.coordinates.count, max(analysis.k[-1], view.component + 1))
    first = min(view.component, count - 1) // MAX_SHOWN_COMPONENTS * MAX_SHOWN_COMPONENTS
    return range(first, min(first + MAX_SHOWN_COMPONENTS, count))


def _scale_to_row(values: Array, row: int) -> Array:
    low = np.nanmin(values)
    high = np.nanmax(values)
    return np.asarray(ROW_FILL_FRACTION * ((values - low) / ((high - low) or 1) - 0.5) - row)


@TOOL.figure("time_course", "Time courses")
def time_course_figure(analysis: Analysis, view: View, gallery: eigenimages.EigenimageGallery) -> d.Drawing:
    series = choose_series(analysis, view)
    overlay = series_from_column(analysis, view.overlay)
    axes = shown_axes(analysis, view)
    x = series.values
    runs = ordered_samples_by_class(analysis, view)
    colors = choose_coloring(analysis, view.color_by)
    heights = np.array(
        [_scale_to_row(analysis.coordinates.column(axis), row) for row, axis in enumerate(axes)]
    )
    # Samples can be joined by a line only if their x values differ. If all x values differ, the samples form
    # one recording. They then get a single line, even if the class changes during the recording.
    ordered = np.argsort(x, kind="stable")[: np.count_nonzero(~np.isnan(x))]
    is_one_recording = bool(np.diff(x[ordered]).all())
    runs = [(-1, ordered)] if is_one_recording else runs
    draws_lines = all(np.diff(x[run]).all() for _, run in runs) and len(runs) <= MAX_CATEGORIES
    draws_lines = draws_lines and (
        len(runs) > 1 or series.title == SAMPLE_ORDER or _is_evenly_spaced(x[ordered])
    )

    layers = list[d.Layer]()
    entries = list[d.LegendEntry]()
    if overlay:
        order = ordered[~np.isnan(overlay.values[ordered])]
        layers += [
            d.Line(x[order], _scale_to_row(overlay.values, row)[order], OVERLAY_COLOR, thin=True)
            for row in range(len(axes))
        ]
        entries.append(d.LegendEntry(overlay.title, OVERLAY_COLOR, "line"))
    if draws_lines:
        line_colors = (
            *palette.colors(len(analysis.classes.names))[:-1],
            d.INK if is_one_recording else palette.UNLABELLED,
        )
        layers += [
            d.Line(x[run], row[run], line_colors[code], len(run) < 30, True)
            for row in heights
            for code, run in runs
        ]
        line_names = (*analysis.classes.names, "Scores" if is_one_recording else "(none)")
        entries = [
            *(
                d.LegendEntry(line_names[code], line_colors[code], "line")
                for code, _ in runs
                if overlay or not is_one_recording
            ),
            *entries,
        ]
        legend = d.Legend("", tuple(entries)) if entries else None
    else:
        codes = np.tile(colors.groups.codes[ordered], len(axes))
        layers.append(
            d.Points(
                np.tile(x[ordered], len(axes)),
                heights[:, ordered].ravel(),
                codes,
                colors.colors,
                not colors.scale,
            )
        )
        legend = colors.legend(*entries, symbols=True)
    selected = view.selection.samples[~np.isnan(x[view.selection.samples])]
    selected = selected[:: 1 + len(selected) // MAX_RINGED_SAMPLES]
    layers.append(d.Marks(np.tile(x[selected], len(axes)), heights[:, selected].ravel(), "ring"))

    low, high = padded_range(x[ordered], 0.01)
    has_eigenimages = analysis.has_images and not analysis.method.has_matrix_scores
    image_width = EIGENIMAGE_WIDTH_FRACTION * (high - low) if has_eigenimages else 0.0
    if image_width:
        images = tuple(gallery.image(axis + 1) for axis in axes)
        positions = np.full(len(axes), low - image_width / 2), -np.arange(len(axes), dtype=float)
        layers.append(d.Thumbnails(*positions, images, ("",) * len(axes), (image_width, 1)))
    days = np.linspace(low, high, 7)[1::2].tolist() if series.dated else []
    names = tuple((day, format_number_or_date(day, True)[: 10 if high - low > 3 else 16]) for day in days)
    title = "Sample" if series.title == SAMPLE_ORDER else series.title
    unit = " (s)" if title == "time" and "time" in analysis.dataset.file_columns else ""
    rows = tuple((-float(row), analysis.coordinates.name(axis)) for row, axis in enumerate(axes))
    plot = d.Plot(
        tuple(layers),
        d.Axis(title + unit, (low - image_width, high), names=names, span=(low, high)),
        d.Axis("Score", (0.45 - len(axes), 0.55), names=rows),
    )
    missing_note = (
        f"Not shown, for having no {title}: {analysis.format_count(len(x) - len(ordered))}"
        if len(ordered) < len(x)
        else ""
    )
    scale = f"Each row, and {overlay.title} in it," if overlay else "Each row"
    note = join_sentences(f"{scale} is scaled to its own range", missing_note, analysis.coordinates.note)
    return d.Drawing.of(plot, legend, (6.4, 1 + 0.62 * len(axes)), note=note)


def _is_evenly_spaced(values: Array) -> bool:
    """Return whether the sorted values look like regular steps, such as frame times.

    A few steps may be missing, and the result is always true for a short series.
    """
    steps = np.diff(values)
    return len(steps) < 30 or bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.25) > 0.6)
