"""The three methods side by side."""

from dataclasses import replace

import numpy as np

from engine.analysis.compare import BASES, Comparison
from engine.analysis.reconstruction import error_text
from engine.display import palette
from engine.export.figures import parts
from engine.export.figures.drawing import Axis, Drawing, Entry, Layer, Legend, Line, Marks, Panels, Plot
from engine.export.results.tiles import in_rows, picture_tile, sheet_drawing
from engine.export.spreadsheet import Table
from engine.result import rank_text
from engine.settings import METHODS

METHOD_COLORS = dict(zip(METHODS, palette.CLASS_COLORS, strict=False))


def side_by_side(comparison: Comparison, sample: int, basis: str | None = None) -> Drawing:
    """One sample as each method rebuilds it: for one of BASES, or a row for each."""
    analysis, bases, rows = comparison.analysis, [basis] if basis else list(BASES), []
    for name in bases:
        results = comparison.rebuild(sample, name)
        row = [
            picture_tile(analysis, results[0].original, "Original", parts.short_name(analysis.file(sample)))
        ]
        for method, result in zip(comparison.tables[name].rows, results, strict=True):
            title = f"{METHODS[method.method]}, k = {rank_text(method.k)}"
            caption = (title, f"{method.per_image:,} numbers", f"RMSE {error_text(result.rmse)}")
            row.append(picture_tile(analysis, result.rebuilt, *caption))
        rows.append(row)
    sheet = in_rows(rows, [] if basis else [BASES[name] for name in bases])
    rules = "\n".join(f"{BASES[name]}. {comparison.tables[name].rule}" for name in bases)
    return sheet_drawing(analysis, "compare", "One image by each method", sheet, rules)


def error_against_storage(comparison: Comparison, basis: str = "variance") -> Drawing:
    """With a dot for each method's k in the table of `basis`."""
    plots, rows = [], comparison.tables[basis].rows
    for cost, label in (("per_image", "Numbers stored per image"), ("total", "Numbers stored in all")):
        layers: list[Layer] = []
        for curve, row in zip(comparison.curves, rows, strict=True):
            color = METHOD_COLORS[curve.method]
            layers.append(Line(getattr(curve, cost), curve.errors, color, len(curve.errors) < 10))
            layers.append(Marks(np.array([getattr(row, cost)]), np.array([row.error]), "dot", color))
        plots.append(Plot(tuple(layers), Axis(label, kind="log"), Axis("RMSE")))
    plots = [replace(plots[0], title="Without the basis"), replace(plots[1], title="With the basis")]
    legend = Legend(
        "", tuple(Entry(METHODS[method], color, "line") for method, color in METHOD_COLORS.items())
    )
    body = Panels(tuple(plots), 2, (7.0, 3.3))
    return Drawing(
        "compare_storage", "Error against storage", body, legend, note=f"Dots: {BASES[basis].lower()}."
    )


def comparison_table(comparison: Comparison) -> Table:
    bases, rows = zip(
        *((name, row) for name, table in comparison.tables.items() for row in table.rows), strict=True
    )
    columns = {
        "equal": bases,
        "method": [row.method for row in rows],
        "k": ["x".join(map(str, row.k)) for row in rows],
        "variance": np.array([row.variance for row in rows]),
        "per_image": np.array([row.per_image for row in rows]),
        "basis": np.array([row.basis for row in rows]),
        "total": np.array([row.total for row in rows]),
        "matrix": [row.matrices.replace("×", "x") for row in rows],
        "rmse": np.array([row.error for row in rows]),
        "seconds": np.array([row.seconds for row in rows]).round(4),
        "ari": np.array([row.ari for row in rows], float),
    }
    return Table.of("compare", columns)


def storage_table(comparison: Comparison) -> Table:
    curves = comparison.curves
    columns = {
        "method": [curve.method for curve in curves for _ in curve.errors],
        "per_image": np.concatenate([curve.per_image for curve in curves]),
        "total": np.concatenate([curve.total for curve in curves]),
        "rmse": np.concatenate([curve.errors for curve in curves]),
    }
    return Table.of("compare_storage", columns)
