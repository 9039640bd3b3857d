"""A table's eigenvectors and loadings, as numbers."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.column_plots import column_names
from engine.analysis.plotting.thumbnails import first_of
from engine.analysis.tool import Columns, Tool
from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.figures import drawing as d
from engine.figures.color_maps import mapped
from engine.figures.drawing import sentences
from engine.pipeline.result import Analysis

LEAST, MOST_DRAWN, MOST_ROWS = 10, 5, 24  # components; those of a figure, and its columns of the table
SCALED = "Scaled loadings are the eigenvectors times the standard deviations of their scores"


@dataclass(frozen=True, eq=False)
class Eigenvectors:
    names: list[str]
    variances: Array  # (m,) of the scores
    vectors: Array  # (D, m) of unit length

    @property
    def scaled(self) -> Array:
        return np.asarray(self.vectors * np.sqrt(self.variances))


def eigenvectors(analysis: Analysis, _view: View, progress: Progress) -> Eigenvectors:
    """Up to k, and at least the first few."""
    count = min(max(analysis.k[-1], LEAST), analysis.highest_k[-1])
    model = analysis.model.make(analysis.samples, (count,), progress)
    names = [analysis.coordinates.name(axis) for axis in range(count)]
    return Eigenvectors(names, model.spectrum.eigenvalues[:count], model.axes[:count].T)


TOOL = Tool(
    eigenvectors,
    lambda analysis, view: (analysis.model, analysis.k),
    name="eigenvectors",
    suits=lambda analysis: not analysis.has_pictures and analysis.method.compared,
)


@TOOL.figure("eigenvectors", "Eigenvectors and loadings")
def eigenvectors_figure(analysis: Analysis, view: View, found: Eigenvectors) -> d.Drawing:
    count, names = min(view.tiles or MOST_DRAWN, len(found.names)), column_names(analysis)
    rows = np.sort(np.argsort(-np.square(found.scaled[:, :count]).sum(axis=1), kind="stable")[:MOST_ROWS])
    x = d.Axis("", (0, count), "whole", tuple((at + 0.5, found.names[at]) for at in range(count)), every=True)
    y = d.Axis(
        "", (len(rows), 0), "whole", tuple((at + 0.5, names[row]) for at, row in enumerate(rows)), every=True
    )
    vectors = found.vectors[rows, :count]
    colors = d.Raster(mapped(vectors, -1, 1, "puor"), (0, count), (len(rows), 0), on_paper=True)

    def plot(title: str, values: Array, form: str) -> d.Plot:
        texts = np.array(
            [[format(value, form).replace("-", "−") for value in row] for row in values.tolist()]
        )
        return d.Plot((colors, d.Counts(texts, np.abs(vectors) > 0.6)), x, y, title)

    plots = (
        plot("Eigenvectors", vectors, "z.3f"),
        plot("Scaled by √eigenvalue", found.scaled[rows, :count], "z.3g"),
    )
    values = ", ".join(f"{value:.4g}" for value in found.variances[:count])
    some = f"The {len(rows)} columns that load most, of {len(names):,}" * (len(rows) < len(names))
    size = 2.8 + 1.3 * count, 0.9 + 0.24 * max(len(rows), 4)
    bar, note = (
        d.ColorBar("puor", -1, 1, "Eigenvector", on_paper=True),
        sentences(some, first_of(count, len(analysis.model.spectrum)), f"Eigenvalues: {values}"),
    )
    return d.Drawing(d.Panels(plots, 2, size, 1), color_bar=bar, note=note)


@TOOL.table("eigenvectors", "column,component,eigenvalue,eigenvector,scaled_loading")
def eigenvectors_table(analysis: Analysis, view: View, found: Eigenvectors) -> Columns:
    count, names = len(found.names), column_names(analysis)
    components = np.arange(count).repeat(len(names))
    numbers = found.variances[components], found.vectors.T.ravel(), found.scaled.T.ravel()
    return list(names) * count, components + 1, *numbers
