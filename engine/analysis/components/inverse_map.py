"""What the model makes at any point of the scatter, with every other score at its mean."""

from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.components.one_component import direction
from engine.analysis.components.scatter import scatter_with
from engine.analysis.options import View
from engine.analysis.plotting.coloring import SCATTER_SIZE
from engine.analysis.plotting.thumbnails import (
    in_rows,
    picture_tile,
    sample_tile,
    sheet_drawing,
    stand_in_note,
)
from engine.analysis.tool import Tool
from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import Range, sentences
from engine.pipeline.result import Analysis


@dataclass(frozen=True, eq=False)
class Plane:
    """Two axes of the scatter. It is made once for a pair, and then asked while the probe is dragged."""

    points: tuple[Array, Array]  # (N,) each
    directions: Array  # (2, D)
    centre: Array  # (2,) the scores of the mean

    @classmethod
    def of(cls, analysis: Analysis, across: int, up: int) -> "Plane":
        directions = np.stack([direction(analysis, across), direction(analysis, up)])
        points = analysis.coordinates.column(across), analysis.coordinates.column(up)
        # With one axis on both, a point stands for the mean of its two scores.
        centre = np.array([side.mean() for side in points])
        return cls(points, directions / 2 if across == up else directions, centre)

    def picture(self, analysis: Analysis, point: Range) -> Array:
        return analysis.samples.to_picture(
            analysis.model.mean + (np.array(point) - self.centre) @ self.directions
        )

    def nearest(self, point: Range) -> int:
        return int((np.square(self.points[0] - point[0]) + np.square(self.points[1] - point[1])).argmin())


TOOL = Tool(
    lambda analysis, view, progress: Plane.of(analysis, view.x, view.y),
    lambda analysis, view: (analysis.coordinates, view.x, view.y),
    name="inverse_map",
)


@TOOL.figure("probe", "Probe")
def probe_figure(analysis: Analysis, view: View, plane: Plane) -> d.Drawing:
    (x, y), name = view.probe, analysis.coordinates.name
    where = f"{name(view.x)} {x:.3g}, {name(view.y)} {y:.3g}"
    made = picture_tile(
        analysis,
        plane.picture(analysis, view.probe),
        "Nearest to the model's" if analysis.pictures_only else "Made by the model",
        where,
    )
    note = f"What the model makes there, with every other score at its mean, and the nearest {analysis.noun}"
    return sheet_drawing(
        analysis,
        in_rows([[made, sample_tile(analysis, view, plane.nearest(view.probe), "nearest")]]),
        note,
        stand_in_note(analysis),
    )


@TOOL.figure("probe_scatter", "The probe in the projection")
def probe_scatter(analysis: Analysis, view: View, _: Plane) -> d.Drawing:
    drawing = scatter_with(analysis, view)  # whose range must not follow the probe
    mark = d.Marks(np.array(view.probe[:1]), np.array(view.probe[1:]), "star", palette.MARKER)
    plot = replace(drawing.plots[0], layers=(*drawing.plots[0].layers, mark))
    return replace(
        drawing,
        body=d.Panels((plot,), size=SCATTER_SIZE),
        note=sentences("The star is the probe", drawing.note),
    )
