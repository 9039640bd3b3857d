"""How well the nearest neighbour recognises the classes. `trials` has the numbers."""

from dataclasses import replace
from math import prod

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import arrange_in_rows, sample_tiles, sheet_drawing, truncation_note
from engine.analysis.recognition.cross_validation import (
    MAX_CURVE_TEST_SAMPLES,
    AccuracyCurve,
    Evaluation,
    evaluate,
)
from engine.analysis.tool import TableColumns, Tool
from engine.core.cache import CacheKey
from engine.core.catalog import METHODS
from engine.core.dataset import Array
from engine.core.outputs import ColumnBlock, ReportPart
from engine.core.phrases import format_percent
from engine.core.progress import Progress
from engine.core.setting_types import Rank, format_rank
from engine.errors import InputError
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.color_maps import apply_color_map
from engine.figures.drawing import join_sentences
from engine.methods.distances import DISTANCE_NAMES
from engine.pipeline.result import Analysis

MAX_SHOWN_MISTAKES, MAX_CLASSES_WITH_COUNTS = 16, 60


def make_curves_key(analysis: Analysis, view: View) -> CacheKey:
    """While these stay the same, the curves hold at any k."""
    settings = analysis.settings
    chosen = settings.method, settings.skip, settings.distance, view.train_per_class
    held = view.leave_one_out, view.hold_out, analysis.all_columns.get(view.hold_out)
    split = analysis.labels.columns.get("split"), settings.split_column, settings.ignore_column
    return analysis.inputs, analysis.classes, *split, *chosen, *held


def evaluate_view(analysis: Analysis, view: View, progress: Progress, curves: bool = True) -> Evaluation:
    """Without `curves`, only the chosen method at the chosen k, which is far quicker."""
    return evaluate(
        analysis,
        view.train_per_class,
        progress,
        curves,
        leave_one_out=view.leave_one_out,
        hold_out=view.hold_out,
    )


def _name_variants(found: Evaluation) -> str:
    """Say what a method's key stands for in the tables, wherever that is not the usual method."""
    variants = [curve for curve in found.curves if curve.name != METHODS[curve.method].title]
    return join_sentences(
        *(f'The results under "{curve.method}" are those of {curve.name}' for curve in variants)
    )


TOOL = Tool(
    evaluate_view,
    lambda analysis, view: (
        *make_curves_key(analysis, view),
        analysis.settings.threshold,
        analysis.settings.k,
    ),
    "Training and testing…",
    name="recognition",
    applies_to=lambda analysis: analysis.has_originals and len(analysis.classes.counts()) > 1,
    caveat=_name_variants,
    names_methods=True,
)


def with_curves(found: Evaluation, curves: tuple[AccuracyCurve, ...]) -> Evaluation:
    """With the curves that were measured at another k."""
    [own] = found.curves
    nested = METHODS[own.method].is_nested
    return replace(
        found,
        curves=tuple(
            one
            if one.method != own.method
            else replace(own, ks=one.ks, accuracies=one.accuracies)
            if nested
            else own
            for one in curves
        ),
    )


def interpolate_accuracy(found: Evaluation, k: Rank) -> tuple[float, float] | None:
    """The place of k on its method's curve, and the accuracy there. None beyond the curve."""
    own = found.own_curve
    inside = len(own.ks) > 1 and own.ks[0] <= _curve_position(k) <= own.ks[-1]
    return (
        (_curve_position(k), float(np.interp(_curve_position(k), own.ks, own.accuracies))) if inside else None
    )


def _curve_position(k: Rank) -> float:
    """A curve has as many axes on each side. Of its k, this is the one that stores as many numbers."""
    return float(prod(k) ** (1 / len(k)))


def explain_other_k(analysis: Analysis, found: Evaluation) -> str:
    """Why its k is not that of the analysis; empty if it is."""
    if found.k == analysis.k:
        return ""
    why = "the training part has no more" if analysis.settings.k else "here the training part alone chooses k"
    return f"The whole set has k = {format_rank(analysis.k)}, but {why}."


def headline(found: Evaluation) -> str:
    """Such as "PCA: 88.0% of 200 right at k = 110"."""
    right = f"{format_percent(found.accuracy, 1)} of {found.n_test:,} right"
    return f"{found.method_name}: {right} at k = {found.k_text}"


def compare_with_chance(found: Evaluation) -> str:
    low, high = found.interval
    return (
        f"With a 95% interval of {format_percent(low, 1)} to {format_percent(high, 1)}, that is "
        f"{'above' if found.beats_chance else 'not shown to be above'} chance: always naming the commonest "
        f"class gives {format_percent(found.chance, 1)}, and shuffled classes reach {format_percent(found.shuffled_limit, 1)}."
    )


def recognition_section(analysis: Analysis, view: View, progress: Progress) -> list[ReportPart]:
    """For the report, by the chosen method alone."""
    if not TOOL.applies_to(analysis):
        return ["Recognition needs the originals."] * (analysis.has_classes and not analysis.has_originals)
    try:
        found = evaluate_view(analysis, view, progress, curves=False)
    except InputError as error:
        return [str(error)]
    result = (
        f"The nearest neighbour after {found.method_name} at k = {found.k_text} recognised "
        f"{format_percent(found.accuracy, 1)} of {analysis.format_count(found.n_test)} that were held out."
    )
    return [" ".join([result, compare_with_chance(found), found.split.description, *found.split.notes])]


@TOOL.figure("accuracy", "Accuracy against k")
def accuracy_figure(analysis: Analysis, view: View, found: Evaluation) -> d.Drawing:
    layers, entries = list[d.Layer](), []
    for curve in found.curves:
        color = palette.method_color(curve.method)
        layers.append(d.Line(curve.ks, curve.accuracies, color, dots=True))
        layers.append(
            d.Marks(np.array([_curve_position(curve.k)]), np.array([curve.accuracy]), "ring", color)
        )
        name = f"{curve.name}: {format_percent(curve.accuracy, 1)} at {format_rank(curve.k)}"
        entries.append(d.LegendEntry(name, color, "line"))
    own = found.own_curve
    at = np.full(2, _curve_position(own.k))
    layers += [d.Line(at, np.array(found.interval), palette.method_color(own.method)), d.Rule(found.chance)]
    layers.append(d.Label(1, found.chance, f"Chance: {format_percent(found.chance, 1)}", (4, -4), d.FAINT))
    most = max(curve.ks.max(initial=max(curve.k)) for curve in found.curves)
    x = d.Axis("k", (0.85, 1.2 * most), "log") if most > 30 else d.Axis("k", (0.5, most + 0.5), "whole")
    other = {DISTANCE_NAMES[curve.distance] for curve in found.curves if curve.distance != "euclidean"}
    note = join_sentences(
        found.split.description,
        "Rings mark the chosen k"
        + ", the median of the folds' own" * (len(found.split.folds) > 1 and not analysis.settings.k),
        f"The upright line is the 95% interval of {own.name}",
        *(f"{METHODS[curve.method].title} keeps k×k" for curve in found.curves if len(curve.k) > 1),
        f"The 2D methods use the {other.pop()}" if other else "",
        f"The curves use {MAX_CURVE_TEST_SAMPLES:,} of the test samples"
        * (found.n_test > MAX_CURVE_TEST_SAMPLES),
    )
    plot = d.Plot(tuple(layers), x, d.Axis("Accuracy", (0, 1.06), "percent"))
    return d.Drawing.of(
        plot, d.Legend("", tuple(entries)), note=note, brief=join_sentences(note, *found.split.notes)
    )


def _confusion_shares(counts: Array) -> Array:
    """Of each true class. A cell stands for several classes where there are more than a figure has pixels."""
    starts = np.arange(0, len(counts), -(-len(counts) // 1000))
    rows = np.add.reduceat(counts, starts)
    shares: Array = np.add.reduceat(rows, starts, axis=1) / np.maximum(rows.sum(axis=1, keepdims=True), 1)
    return shares


@TOOL.figure("confusion", "Confusion matrix")
def confusion_figure(analysis: Analysis, view: View, found: Evaluation) -> d.Drawing:
    size = len(found.classes)
    shares = analysis.cached_call("confusion shares", _confusion_shares, found.confusion)
    layers: list[d.Layer] = [
        d.Raster(apply_color_map(shares, 0, 1, "blues"), (0, size), (size, 0), on_paper=True)
    ]
    numbers = ""
    if size <= MAX_CLASSES_WITH_COUNTS:
        numbers = f"Numbers are counts of test {analysis.noun}s"
        layers.append(d.Counts(np.where(found.confusion, found.confusion.astype(str), ""), shares > 0.6))
    names = tuple((place + 0.5, name) for place, name in enumerate(found.classes))
    x, y = (
        d.Axis("Predicted class", (0, size), names=names, all_names_or_none=True),
        d.Axis("True class", (size, 0), names=names, all_names_or_none=True),
    )
    side = float(np.clip(1.6 + 0.135 * size, 3.6, 7.5))
    bar = d.ColorBar("blues", 0, 1, "Colour: share of the true class", on_paper=True)
    plot, note = (
        d.Plot(tuple(layers), x, y, equal=True),
        join_sentences(numbers, headline(found), found.split.description),
    )
    return d.Drawing.of(
        plot,
        None,
        (side, side),
        color_bar=bar,
        note=note,
        brief=join_sentences(numbers, bar.label, "Columns are in the order of the rows"),
    )


def confused_cell(view: View, found: Evaluation) -> tuple[int, int] | None:
    return view.confused if view.confused and max(view.confused) < len(found.classes) else None


def mistake_tiles(analysis: Analysis, view: View, found: Evaluation) -> tuple[d.Tiles, str]:
    """The mistaken samples, or a clicked cell's, each before its nearest match; and what they are."""
    cell = confused_cell(view, found)
    places = found.cell(*cell) if cell else np.flatnonzero(found.actual != found.predicted)
    order = np.c_[found.tested[places], found.nearest[places]].ravel()
    tiles = sample_tiles(analysis, view, order, lambda at: [analysis.classes.text_at(order[at])])
    what = f"of {found.classes[cell[0]]} recognised as {found.classes[cell[1]]}" if cell else "mistaken"
    return tiles, f"{analysis.format_count(len(places))} {what}"


@TOOL.figure("mistakes", "Mistakes")
def mistakes_figure(analysis: Analysis, view: View, found: Evaluation) -> d.Drawing:
    pairs, which = mistake_tiles(analysis, view, found)
    tiles = pairs.first(2 * (view.tiles or MAX_SHOWN_MISTAKES))
    sheet = arrange_in_rows([tiles[::2], tiles[1::2]], ("Tested", "Nearest"), wraps=True)
    return sheet_drawing(
        analysis, sheet, which, truncation_note(len(tiles) // 2, pairs.size // 2), headline(found)
    )


@TOOL.table("accuracy", "method,k,accuracy")
def accuracy_table(analysis: Analysis, view: View, found: Evaluation) -> TableColumns:
    ks, accuracies = [curve.ks for curve in found.curves], [curve.accuracies for curve in found.curves]
    return (
        [one.method for one in found.curves for _ in one.ks],
        np.concatenate(ks),
        np.concatenate(accuracies),
    )


@TOOL.table("confusion", "class", ",.+")
def confusion_table(analysis: Analysis, view: View, found: Evaluation) -> TableColumns:
    return found.classes, ColumnBlock(found.classes, found.confusion)


@TOOL.table("predictions", "file,class,predicted,nearest,distance")
def predictions_table(analysis: Analysis, view: View, found: Evaluation) -> TableColumns:
    actual, predicted = (analysis.classes.take(samples).texts() for samples in (found.tested, found.nearest))
    return analysis.files(found.tested), actual, predicted, analysis.files(found.nearest), found.distances
