"""The figures, tables and report section that compare the methods.

The module `fitting` computes the numbers.
"""

from dataclasses import replace

import numpy as np

from engine.analysis.clustering.dendrogram import draw_dendrogram, lay_out_dendrogram
from engine.analysis.compare.fitting import CRITERIA, Comparison, MethodResult, compare
from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import arrange_in_rows, sheet_drawing, short_name, values_tile
from engine.analysis.reconstruction import error_text
from engine.analysis.tool import TableColumns, Tool
from engine.core.cache import CacheKey
from engine.core.catalog import METHODS
from engine.core.outputs import Heading, ReportPart, ReportTable
from engine.core.phrases import format_count, format_percent
from engine.core.setting_types import format_rank
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import join_sentences
from engine.methods.distances import DISTANCE_NAMES
from engine.pipeline.result import Analysis
from engine.pipeline.variants import name_components

COMPARISON_HEADERS = ("k", "Variance", "Per image", "In the basis", "Matrix", "RMSE", "Fit time", "ARI")


def _inputs(analysis: Analysis, _view: View) -> CacheKey:
    settings = analysis.settings
    kept = (
        (settings.method, analysis.k)
        if settings.k or not analysis.method.is_always_compared
        else settings.threshold
    )
    return analysis.inputs, analysis.classes, kept, settings.linkage, settings.distance, settings.clusters


TOOL = Tool(
    lambda analysis, view, progress: compare(analysis, progress),
    _inputs,
    "Fitting the methods…",
    name="compare",
    applies_to=lambda analysis: analysis.components_are_images and analysis.has_originals,
    names_methods=True,
)


def skipping_note(analysis: Analysis) -> str:
    """Return a note that the comparison uses all components, if the user has chosen to skip some."""
    if not analysis.skipped:
        return ""
    names = name_components(analysis.settings.method, analysis.skipped)
    return f"No component is skipped in this comparison: {analysis.method.title} includes {names}."


@TOOL.figure("compare", "One image by each method")
def side_by_side_figure(analysis: Analysis, view: View, found: Comparison) -> d.Drawing:
    criteria = [view.basis] if view.basis else list(CRITERIA)
    sample = view.selection.current
    rows = []
    for name in criteria:
        results = found.rebuild(sample, name)
        numbers = f"{analysis.inputs.size:,} numbers"
        row = [
            values_tile(analysis, results[0].original, "Original", short_name(analysis.file(sample)), numbers)
        ]
        for method_result, result in zip(found.runs[name].rows, results, strict=True):
            cost = f"k = {format_rank(method_result.k)}", f"{method_result.per_image:,} numbers"
            error = [f"RMSE {error_text(result.rmse)}"] if view.errors else []
            row.append(
                values_tile(analysis, result.rebuilt, METHODS[method_result.method].title, *cost, *error)
            )
        rows.append(row)
    rules = "\n".join(f"{CRITERIA[name]}. {found.runs[name].rule}" for name in criteria)
    return sheet_drawing(
        analysis,
        arrange_in_rows(rows, [] if view.basis else list(CRITERIA.values()), counted=True),
        rules,
        skipping_note(analysis),
    )


@TOOL.figure("compare_storage", "Error against storage")
def storage_figure(analysis: Analysis, view: View, found: Comparison) -> d.Drawing:
    criterion = view.basis or "variance"
    plots = []
    costs = {"per_image": ("per image", "Without the basis"), "total": ("in all", "With the basis")}
    for cost, (label, title) in costs.items():
        layers: list[d.Layer] = []
        for curve, row in zip(found.curves, found.runs[criterion].rows, strict=True):
            color = palette.method_color(curve.method)
            order = np.argsort(getattr(curve, cost), kind="stable")
            layers.append(d.Line(getattr(curve, cost)[order], curve.errors[order], color, len(order) < 10))
            layers.append(d.Marks(np.array([getattr(row, cost)]), np.array([row.error]), "dot", color))
        plots.append(
            d.Plot(tuple(layers), d.Axis(f"Numbers stored {label}", kind="log"), d.Axis("RMSE"), title)
        )
    entries = (
        d.LegendEntry(METHODS[curve.method].title, palette.method_color(curve.method), "line")
        for curve in found.curves
    )
    body = d.Panels(tuple(plots), 2, (7.0, 3.3), 1)
    return d.Drawing(
        body,
        d.Legend("", tuple(entries)),
        note=join_sentences(f"Dots: {CRITERIA[criterion].lower()}", skipping_note(analysis)),
    )


def _simplify_tree_layer(layer: d.Layer) -> d.Layer:
    """Simplify a layer for a small dendrogram: remove the drag handle, and the leaves' images and names."""
    if isinstance(layer, d.Rule):
        return replace(layer, handle="")
    if isinstance(layer, d.Leaves):
        return replace(layer, shows_images=False, shows_names=False)
    return layer


@TOOL.figure("compare_trees", "Each method's tree", lambda analysis: analysis.settings.linkage != "none")
def trees_figure(analysis: Analysis, view: View, found: Comparison) -> d.Drawing:
    criterion = view.basis or "variance"
    plots = list[d.Plot]()
    methods_by_tree = dict[str, list[str]]()
    # Each method finds different clusters, so the trees are coloured by class in place of cluster.
    tree_view = View(
        color_by="class" if view.color_by == "cluster" else view.color_by, selection=view.selection
    )
    for row in found.runs[criterion].rows[: view.tiles]:
        assert row.tree
        drawing = draw_dendrogram(
            replace(analysis, clustering=None),
            tree_view,
            lay_out_dendrogram(row.clustering, analysis.classes),
        )
        [plot] = drawing.plots
        outcome = format_count(row.n_clusters, "cluster")
        if row.ari is not None:
            outcome += f", ARI {row.ari:z.2f}"
        layers = tuple(_simplify_tree_layer(layer) for layer in plot.layers)
        title = f"{METHODS[row.method].title}, k = {format_rank(row.k)}"
        y = replace(plot.y, label="" if plots else plot.y.label)
        # PCA always uses Euclidean distance, but the other methods use the chosen distance. Each y axis
        # therefore names the distance of its own tree.
        if analysis.settings.distance != "euclidean":
            y = replace(y, label=DISTANCE_NAMES[row.tree.distance].capitalize())
        plots.append(d.Plot(layers, replace(plot.x, label=outcome), y, title))
        methods_by_tree.setdefault(row.tree.description, []).append(METHODS[row.method].title)
    described = list(methods_by_tree)
    if len(methods_by_tree) > 1:
        described = [f"{' and '.join(methods)}: {kind}" for kind, methods in methods_by_tree.items()]
    note = join_sentences(CRITERIA[criterion], *described, skipping_note(analysis))
    return d.Drawing(
        d.Panels(tuple(plots), len(plots), (2.5 * len(plots), 3.2), min(2, len(plots))),
        drawing.legend,
        note=note,
    )


@TOOL.table("compare", "equal,method,k,variance,per_image,basis,total,matrix,rmse,seconds,ari")
def comparison_table(analysis: Analysis, view: View, found: Comparison) -> TableColumns:
    rows = [row for table in found.runs.values() for row in table.rows]
    return (
        [name for name, table in found.runs.items() for _ in table.rows],
        [row.method for row in rows],
        ["x".join(map(str, row.k)) for row in rows],
        *(
            np.array([getattr(row, name) for row in rows])
            for name in ("variance", "per_image", "basis", "total")
        ),
        [row.matrix_sizes_text.replace("×", "x") for row in rows],
        np.array([row.error for row in rows]),
        np.array([row.seconds for row in rows]).round(4),
        np.array([row.ari for row in rows], float),
    )


@TOOL.table("compare_storage", "method,per_image,total,rmse")
def storage_table(analysis: Analysis, view: View, found: Comparison) -> TableColumns:
    numbers = ([getattr(curve, name) for curve in found.curves] for name in ("per_image", "total", "errors"))
    return [curve.method for curve in found.curves for _ in curve.errors], *map(np.concatenate, numbers)


def format_result_row(row: MethodResult) -> tuple[str, ...]:
    """Return the texts of one table row, in the order of COMPARISON_HEADERS."""
    sizes = format_percent(row.variance, 1), f"{row.per_image:,}", f"{row.basis:,}", row.matrix_sizes_text
    agreement = "–" if row.ari is None else f"{row.ari:z.2f}"
    return format_rank(row.k), *sizes, error_text(row.error), f"{row.seconds:.2f} s", agreement


@TOOL.report_section
def report(analysis: Analysis, view: View, found: Comparison) -> list[ReportPart]:
    parts: list[ReportPart] = [skipping_note(analysis)] if analysis.skipped else []
    for name, table in found.runs.items():
        rows = [(row.name, *format_result_row(row)) for row in table.rows]
        parts += [Heading(CRITERIA[name]), table.rule, ReportTable(("Method", *COMPARISON_HEADERS), rows)]
    return parts
