"""The reconstruction of a sample from scores that the user has edited."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.components.one_component import axis_direction
from engine.analysis.options import View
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
from engine.methods.neighbours.exact import distances_from_point
from engine.pipeline.result import Analysis

MAX_EDITED_SCORES = 8


@dataclass(frozen=True, eq=False)
class ScoreEditor:
    """The data behind the sliders for one sample's first n scores.

    Create it once per sample. `image_for` is quick enough to call while a slider is dragged.
    """

    analysis: Analysis
    sample: int
    scores: Array  # The sample's unedited scores, shape (n,).
    deviations: Array  # The standard deviation of all samples' scores on each axis, shape (n,).
    rebuilt: Array  # The sample's reconstruction at k, in prepared values, shape (D,).
    directions: Array  # The change in the prepared values per unit along each axis, shape (n, D).

    @classmethod
    def of(cls, analysis: Analysis, sample: int, count: int = MAX_EDITED_SCORES) -> ScoreEditor:
        """Create an editor for at most `count` scores.

        Scores beyond k do not affect the image, so they are left out.
        """
        model = analysis.model
        points = analysis.coordinates.points[
            :, : count if model.method.has_matrix_scores else min(count, *analysis.k)
        ]
        return cls(
            analysis,
            sample,
            points[sample].copy(),
            np.array([column.std(ddof=1) for column in points.T]),
            model.rebuild_sample(analysis.inputs, sample, analysis.k, analysis.skipped),
            np.stack([axis_direction(analysis, axis) for axis in range(points.shape[1])]),
        )

    def image_for(self, scores: Array) -> Array:
        """Return the sample's reconstruction at k, after replacing its first n scores with the given ones."""
        values = self.rebuilt + (scores - self.scores) @ self.directions
        return self.analysis.inputs.to_image(values, self.sample)

    def edited_scores(self, view: View) -> Array:
        return np.array(view.scores) if len(view.scores) == len(self.scores) else self.scores


TOOL = Tool(
    lambda analysis, view, progress: ScoreEditor.of(analysis, view.selection.current),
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
def edited_figure(_analysis: Analysis, view: View, editor: ScoreEditor) -> d.Drawing:
    """Draw the sample, its reconstruction and the edited image.

    Also draw the edited image's nearest neighbour among the other samples.
    """
    analysis = editor.analysis
    sample = editor.sample
    scores = editor.edited_scores(view)
    points = analysis.coordinates.points[:, : max(len(scores), analysis.k[-1])]
    distances = distances_from_point(points, np.r_[scores, points[sample, len(scores) :]], "euclidean")
    distances[sample] = np.inf
    tiles = [
        sample_tile(analysis, view, sample, "original"),
        values_tile(analysis, editor.image_for(editor.scores), f"k = {analysis.k_text}"),
        values_tile(analysis, editor.image_for(scores), "Edited"),
        sample_tile(analysis, view, int(distances.argmin()), "nearest other"),
    ]
    changes = ", ".join(
        f"{analysis.coordinates.name(axis)} from {old:.3g} to {new:.3g}"
        for axis, (old, new) in enumerate(zip(editor.scores, scores, strict=True))
        if not np.isclose(old, new, 0, 1e-3 * editor.deviations[axis])
    )
    return sheet_drawing(
        analysis,
        arrange_in_rows([tiles]),
        changes or "No score is changed",
        nearest_image_note(analysis),
        brief=nearest_image_note(analysis),
    )
