"""New samples on an existing basis."""

from collections.abc import Sequence

import numpy as np

from engine.analysis.projection import Projected
from engine.display.view import View
from engine.export.figures import parts
from engine.export.figures.drawing import Drawing
from engine.export.figures.plots import scatter
from engine.export.figures.table import rebuilt_panels
from engine.export.results.tiles import in_rows, picture_tile, sample_tile, sheet_drawing
from engine.export.spreadsheet import Table
from engine.export.tables import score_names
from engine.result import rank_text


def projected_scatter(projected: Projected, view: View) -> Drawing:
    points, count = projected.points, projected.points.shape[1]
    places = [points[:, axis] if axis < count else np.zeros(len(points)) for axis in (view.x, view.y)]
    return scatter(projected.analysis, view, new=np.column_stack(places), unusual=projected.unusual)


def projected_reconstructions(projected: Projected, chosen: Sequence[int] = ()) -> Drawing:
    """Up to ten of `chosen`; without any, a few with the unusual ones first."""
    analysis, unusual = projected.analysis, projected.unusual
    shown = list(chosen)[: parts.MOST_REBUILT] or np.argsort(~unusual, kind="stable")[:8].tolist()
    results = [projected.reconstruct(index) for index in shown]
    names = [parts.short_name(projected.dataset.files[index]) for index in shown]
    verdicts = ["unusual" if unusual[i] else projected.predicted.name_of(i) for i in shown]
    some = f"{len(shown)} of {len(projected):,} new {analysis.noun}s" if len(shown) < len(projected) else ""
    title = f"New {analysis.noun}s"
    if analysis.is_table:
        titles = [
            f"{name}: {verdict}" if verdict else name for name, verdict in zip(names, verdicts, strict=True)
        ]
        body, legend = rebuilt_panels(
            analysis, titles, [r.original for r in results], [r.rebuilt for r in results]
        )
        return Drawing("reconstruction", title, body, legend, note=parts.sentences(some))
    rows = [
        [
            picture_tile(analysis, r.original, *text)
            for r, *text in zip(results, names, verdicts, strict=True)
        ],
        [picture_tile(analysis, r.rebuilt, *r.quality.split(", ")) for r in results],
        [
            sample_tile(analysis, projected.nearest[i, 0], f"distance {projected.distances[i, 0]:.3g}")
            for i in shown
        ],
    ]
    sheet = in_rows(rows, ("New", f"k = {rank_text(analysis.k)}", "Nearest"))
    key = "Below each new image is its predicted class, unless it is unusual" if analysis.has_classes else ""
    return sheet_drawing(analysis, "reconstruction", title, sheet, some, key)


def projected_table(projected: Projected) -> Table:
    points = projected.points[:, : projected.analysis.k[-1]]
    header = ("file", "predicted", "nearest", "distance", "residual", "t2", "unusual", *score_names(points))
    columns = (
        projected.dataset.files,
        projected.predicted.texts(),
        projected.analysis.files(projected.nearest[:, 0]),
        np.column_stack([projected.distances[:, 0], projected.residuals, projected.t2]),
        ["true" if flag else "false" for flag in projected.unusual.tolist()],
        points,
    )
    return Table("scores", header, columns)
