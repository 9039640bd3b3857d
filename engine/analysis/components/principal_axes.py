"""A scatter plot of two columns of a table, with the mean and the principal axes."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import choose_coloring, selected_entry
from engine.analysis.plotting.column_plots import column_names
from engine.analysis.plotting.thumbnails import take_evenly
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array
from engine.core.outputs import ColumnBlock
from engine.core.progress import Progress, iter_blocks, silent
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis

MAX_COVARIANCE_COLUMNS = 200
ARROW_LENGTH_DEVIATIONS = 2
MAX_PROJECTED_ROWS = 300
EXPLANATION = f"Arrows are the components, {ARROW_LENGTH_DEVIATIONS} standard deviations long, from the mean."


@dataclass(frozen=True, eq=False)
class PrincipalAxes:
    names: tuple[str, str]  # The names of the two columns.
    points: Array  # Each row's values in the two columns, shape (N, 2).
    mean: Array  # The means of the two columns, shape (2,).
    arrows: Array  # The vector from the mean to each arrow's tip, in the two columns, shape (a, 2).
    arrow_names: tuple[str, ...]
    # Some of the rows, projected on to the axis of the first arrow, shape (n, 2). `take_evenly` chooses these
    # rows at equal intervals in the table.
    projected_points: Array


def compute_principal_axes(analysis: Analysis, view: View, _progress: Progress = silent) -> PrincipalAxes:
    """Compute the points and the principal axes for a plot of the two columns that the view names.

    If the table has only one column, that column is used for both x and y.
    """
    model = analysis.model
    names = column_names(analysis)
    pair = [min(column, len(names) - 1) for column in view.columns]
    shown = [component for component in dict.fromkeys((view.x, view.y)) if component < model.n_computed[0]]
    unit = " (standard deviations)" if analysis.settings.scale else ""
    arrows = [
        ARROW_LENGTH_DEVIATIONS * model.scores[:, axis].std(ddof=1) * model.pattern(axis)[pair]
        for axis in shown
    ]
    projected_rows = take_evenly(np.arange(len(analysis)), MAX_PROJECTED_ROWS)
    first = shown[0] if shown else 0
    scores = model.scores[projected_rows, first] - model.scores[:, first].mean()
    return PrincipalAxes(
        (names[pair[0]] + unit, names[pair[1]] + unit),
        np.hstack([analysis.inputs.values(slice(None), slice(column, column + 1)) for column in pair]),
        model.mean[pair],
        np.reshape(arrows, (-1, 2)),
        tuple(analysis.coordinates.name(component) for component in shown),
        model.mean[pair] + np.outer(scores, model.pattern(first)[pair]),
    )


def compute_covariance(analysis: Analysis, max_columns: int = MAX_COVARIANCE_COLUMNS) -> Array:
    """Return the covariance matrix of the first `max_columns` columns, with the divisor N - 1."""
    samples = analysis.inputs
    mean = analysis.model.mean[:max_columns]
    total = np.zeros((len(mean), len(mean)))
    for part in iter_blocks(len(samples), 16_384):
        centred = samples.values(part, slice(0, max_columns)) - mean
        total += centred.T @ centred
    return total / (len(samples) - 1)


TOOL = Tool(
    compute_principal_axes,
    lambda analysis, view: (analysis.model, view.columns, view.x, view.y),
    name="principal_axes",
    applies_to=lambda analysis: not analysis.has_images,
)


def shows_projections(analysis: Analysis, view: View) -> bool:
    """Return whether to draw lines that project the rows on to the first axis.

    By default, the lines are drawn only for a small table with two columns. In such a table, the lines meet
    the axis at right angles.
    """
    if view.projections is None:
        return (
            analysis.inputs.size == 2
            and len(analysis) <= MAX_PROJECTED_ROWS
            and analysis.method.is_always_compared
        )
    return view.projections


@TOOL.figure("axes", "Principal axes")
def axes_figure(analysis: Analysis, view: View, found: PrincipalAxes) -> d.Drawing:
    colors = choose_coloring(analysis, view.color_by)
    coordinates = analysis.coordinates
    layers: list[d.Layer] = [*colors.points(found.points[:, 0], found.points[:, 1], view)]
    projected = ""
    if shows_projections(analysis, view) and found.arrow_names:
        pairs = np.hstack(
            [found.points[take_evenly(np.arange(len(analysis)), MAX_PROJECTED_ROWS)], found.projected_points]
        ).reshape(-1, 2)
        along = found.projected_points[np.argsort(found.projected_points @ found.arrows[0])[[0, -1]]]
        layers[:0] = [
            d.Line(pairs[:, 0], pairs[:, 1], palette.UNLABELLED, thin=True, pairs=True),
            d.Line(along[:, 0], along[:, 1], d.FAINT, thin=True),
        ]
        which = "each row" if len(analysis) <= MAX_PROJECTED_ROWS else f"{MAX_PROJECTED_ROWS} of the rows"
        projected = f"Grey lines project {which} on {found.arrow_names[0]}"
    for name, arrow in zip(found.arrow_names, found.arrows, strict=True):
        tip = found.mean + arrow
        layers += [
            d.Arrow(tuple(found.mean), tuple(tip)),
            d.Label(tip[0], tip[1], name, tuple(np.copysign(2, arrow))),
        ]
    layers.append(d.Marks(found.mean[:1], found.mean[1:], "dot"))
    original = d.Plot(tuple(layers), d.Axis(found.names[0]), d.Axis(found.names[1]), "Original columns", True)
    points = colors.points(coordinates.column(view.x), coordinates.column(view.y), view)
    x, y = d.Axis(coordinates.label(view.x)), d.Axis(coordinates.label(view.y))
    rotated = d.Plot((d.Rule(0), d.Rule(0, True), *points), x, y, "Projection", True)
    legend = colors.legend(d.LegendEntry("Mean", d.INK, "dot"), *selected_entry(view), symbols=True)
    return d.Drawing(
        d.Panels((original, rotated), 2, (7.0, 3.6), 1),
        legend,
        note=join_sentences(EXPLANATION, projected, colors.note),
    )


@TOOL.table(
    "covariance",
    "column,mean",
    ",.+",
    applies_to=lambda analysis: analysis.inputs.size <= MAX_COVARIANCE_COLUMNS,
)
def covariance_table(analysis: Analysis, view: View, _: PrincipalAxes) -> TableColumns:
    names = column_names(analysis)[:MAX_COVARIANCE_COLUMNS]
    return (
        names,
        analysis.in_own_units(analysis.model.mean)[: len(names)],
        ColumnBlock(names, compute_covariance(analysis)),
    )
