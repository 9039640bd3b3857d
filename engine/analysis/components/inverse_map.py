"""The probe: a point that the user places in the scatter, to see the image reconstructed from it.

The point gives the scores on the scatter's two axes. All other scores are set to their means.
"""

from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.components.one_component import axis_direction
from engine.analysis.components.scatter import draw_scatter
from engine.analysis.options import View
from engine.analysis.plotting.coloring import SCATTER_SIZE
from engine.analysis.plotting.thumbnails import (
    arrange_in_rows,
    nearest_image_note,
    sample_tile,
    sheet_drawing,
    values_tile,
)
from engine.analysis.tool import Tool
from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import Range, join_sentences
from engine.pipeline.result import Analysis


@dataclass(frozen=True, eq=False)
class ScatterPlane:
    """The plane of two scatter axes. It is computed once, and reused while the probe is dragged."""

    points: tuple[Array, Array]  # The samples' scores on the x axis and on the y axis, each of shape (N,).
    directions: Array  # The change in the prepared values per unit along each axis, shape (2, D).
    centre: Array  # The mean score on each axis, shape (2,).

    @classmethod
    def of(cls, analysis: Analysis, x_axis: int, y_axis: int) -> ScatterPlane:
        directions = np.stack([axis_direction(analysis, x_axis), axis_direction(analysis, y_axis)])
        points = analysis.coordinates.column(x_axis), analysis.coordinates.column(y_axis)
        # If x and y show the same component, the score of a point is the mean of its x and y. That is why the
        # directions are halved.
        centre = np.array([side.mean() for side in points])
        return cls(points, directions / 2 if x_axis == y_axis else directions, centre)

    def image_at(self, analysis: Analysis, point: Range) -> Array:
        return analysis.inputs.to_image(
            analysis.model.mean + (np.array(point) - self.centre) @ self.directions
        )

    def nearest(self, point: Range) -> int:
        return int((np.square(self.points[0] - point[0]) + np.square(self.points[1] - point[1])).argmin())


TOOL = Tool(
    lambda analysis, view, progress: ScatterPlane.of(analysis, view.x, view.y),
    lambda analysis, view: (analysis.coordinates, view.x, view.y),
    name="inverse_map",
)


@TOOL.figure("probe", "Probe")
def probe_figure(analysis: Analysis, view: View, plane: ScatterPlane) -> d.Drawing:
    (x, y), name = view.probe, analysis.coordinates.name
    where = f"{name(view.x)} {x:.3g}, {name(view.y)} {y:.3g}"
    probe_tile = values_tile(
        analysis,
        plane.image_at(analysis, view.probe),
        "Nearest to the model's" if analysis.is_embedding else "Made by the model",
        where,
    )
    note = f"What the model makes there, with every other score at its mean, and the nearest {analysis.noun}"
    return sheet_drawing(
        analysis,
        arrange_in_rows([[probe_tile, sample_tile(analysis, view, plane.nearest(view.probe), "nearest")]]),
        note,
        nearest_image_note(analysis),
    )


@TOOL.figure("probe_scatter", "The probe in the projection")
def probe_scatter(analysis: Analysis, view: View, _: ScatterPlane) -> d.Drawing:
    # Add the probe's mark after the scatter is drawn, so that moving the probe does not change the axis
    # ranges.
    drawing = draw_scatter(analysis, view)
    mark = d.Marks(np.array(view.probe[:1]), np.array(view.probe[1:]), "star", palette.MARKER)
    plot = replace(drawing.plots[0], layers=(*drawing.plots[0].layers, mark))
    return replace(
        drawing,
        body=d.Panels((plot,), size=SCATTER_SIZE),
        note=join_sentences("The star is the probe", drawing.note),
    )
