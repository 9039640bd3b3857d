"""A sample, rebuilt from scores that the user has changed."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.components.one_component import direction
from engine.analysis.options import View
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
from engine.methods.neighbours.exact import from_one
from engine.pipeline.result import Analysis

MOST_SCORES = 8


@dataclass(frozen=True, eq=False)
class Editor:
    """Sliders for one sample's leading scores. Make it once a sample; `picture` runs while dragging."""

    analysis: Analysis
    sample: int
    scores: Array  # (n,) the sample's own, on the first n axes
    deviations: Array  # (n,) the set's standard deviation on each
    rebuilt: Array  # (D,) prepared values at k
    directions: Array  # (n, D)

    @classmethod
    def of(cls, analysis: Analysis, sample: int, count: int = MOST_SCORES) -> "Editor":
        """With at most `count` scores. Those beyond k play no part in the picture, and are left out."""
        model = analysis.model
        points = analysis.coordinates.points[:, : count if model.method.matrices else min(count, *analysis.k)]
        return cls(
            analysis,
            sample,
            points[sample].copy(),
            np.array([column.std(ddof=1) for column in points.T]),
            model.rebuild_sample(analysis.samples, sample, analysis.k, analysis.skipped),
            np.stack([direction(analysis, axis) for axis in range(points.shape[1])]),
        )

    def picture(self, scores: Array) -> Array:
        """The sample's reconstruction at k, with these (n,) in place of its own scores."""
        values = self.rebuilt + (scores - self.scores) @ self.directions
        return self.analysis.samples.to_picture(values, self.sample)

    def edited(self, view: View) -> Array:
        return np.array(view.scores) if len(view.scores) == len(self.scores) else self.scores


TOOL = Tool(
    lambda analysis, view, progress: Editor.of(analysis, view.selection.current),
    lambda analysis, view: (
        analysis.coordinates,
        analysis.k,
        analysis.skipped,
        analysis.classes,
        view.selection.current,
    ),
    name="score_editor",
)


@TOOL.figure("edited", "Edited scores")
def edited_figure(_analysis: Analysis, view: View, editor: Editor) -> d.Drawing:
    """The sample, its reconstruction, the edited picture, and the other sample that is nearest to that."""
    analysis, sample, scores = editor.analysis, editor.sample, editor.edited(view)
    points = analysis.coordinates.points[:, : max(len(scores), analysis.k[-1])]
    distances = from_one(points, np.r_[scores, points[sample, len(scores) :]], "euclidean")
    distances[sample] = np.inf
    tiles = [
        sample_tile(analysis, view, sample, "original"),
        picture_tile(analysis, editor.picture(editor.scores), f"k = {analysis.k_text}"),
        picture_tile(analysis, editor.picture(scores), "Edited"),
        sample_tile(analysis, view, int(distances.argmin()), "nearest other"),
    ]
    changes = ", ".join(
        f"{analysis.coordinates.name(axis)} from {old:.3g} to {new:.3g}"
        for axis, (old, new) in enumerate(zip(editor.scores, scores, strict=True))
        if not np.isclose(old, new, 0, 1e-3 * editor.deviations[axis])
    )
    return sheet_drawing(
        analysis,
        in_rows([tiles]),
        changes or "No score is changed",
        stand_in_note(analysis),
        brief=stand_in_note(analysis),
    )
