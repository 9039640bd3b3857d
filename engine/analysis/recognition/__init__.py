"""The recognition tool: figures and tables that show how well the nearest neighbour predicts the class.

The numbers are computed in `cross_validation`.
"""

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

MAX_SHOWN_MISTAKES = 16
MAX_CLASSES_WITH_COUNTS = 60  # With more classes than this, the confusion matrix has no numbers.


def make_curves_key(analysis: Analysis, view: View) -> CacheKey:
    """Return the cache key of the accuracy curves. It leaves out k, because the curves hold for any k."""
    settings = analysis.settings
    chosen = settings.method, settings.skip, settings.distance, view.train_per_class
    held = view.leave_one_out, view.hold_out, analysis.all_columns.get(view.hold_out)
    split = analysis.labels.columns.get("split"), settings.split_column, settings.ignore_column
    return analysis.inputs, analysis.classes, *split, *chosen, *held


def evaluate_view(analysis: Analysis, view: View, progress: Progress, curves: bool = True) -> Evaluation:
    """Evaluate with the view's options.

    If `curves` is false, only the chosen method and k are tested, which is faster.
    """
    return evaluate(
        analysis,
        view.train_per_class,
        progress,
        curves,
        leave_one_out=view.leave_one_out,
        hold_out=view.hold_out,
    )


def _name_variants(evaluation: Evaluation) -> str:
    """Return a sentence for each tested method that was run in a non-standard form."""
    variants = [curve for curve in evaluation.curves if curve.name != METHODS[curve.method].title]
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


def with_curves(evaluation: Evaluation, curves: tuple[AccuracyCurve, ...]) -> Evaluation:
    """Add the accuracy curves of an earlier evaluation, which was made at another k."""
    [own] = evaluation.curves
    is_nested = METHODS[own.method].is_nested
    merged = []
    for curve in curves:
        if curve.method != own.method:
            merged.append(curve)
        elif is_nested:
            merged.append(replace(own, ks=curve.ks, accuracies=curve.accuracies))
        else:
            merged.append(own)
    return replace(evaluation, curves=tuple(merged))


def interpolate_accuracy(evaluation: Evaluation, k: Rank) -> tuple[float, float] | None:
    """Return k's position on the chosen method's curve, and the accuracy there.

    Return None if the curve does not include that position.
    """
    own = evaluation.own_curve
    inside = len(own.ks) > 1 and own.ks[0] <= _curve_position(k) <= own.ks[-1]
    return (
        (_curve_position(k), float(np.interp(_curve_position(k), own.ks, own.accuracies))) if inside else None
    )


def _curve_position(k: Rank) -> float:
    """Return the position of k on a curve's axis.

    A method such as (2D)²PCA has one k for rows and one for columns, but its curve uses the same k for both.
    The position is the geometric mean of the two values, because using it for both gives the same number of
    scores.
    """
    return float(prod(k) ** (1 / len(k)))


def explain_other_k(analysis: Analysis, evaluation: Evaluation) -> str:
    """Explain why the evaluation and the analysis use different values of k. Return "" if they do not."""
    if evaluation.k == analysis.k:
        return ""
    why = "the training part has no more" if analysis.settings.k else "here the training part alone chooses k"
    return f"The whole set has k = {format_rank(analysis.k)}, but {why}."


def headline(evaluation: Evaluation) -> str:
    """Return a summary such as "PCA: 88.0% of 200 right at k = 110"."""
    right = f"{format_percent(evaluation.accuracy, 1)} of {evaluation.n_test:,} right"
    return f"{evaluation.method_name}: {right} at k = {evaluation.k_text}"


def compare_with_chance(evaluation: Evaluation) -> str:
    low, high = evaluation.interval
    return (
        f"With a 95% interval of {format_percent(low, 1)} to {format_percent(high, 1)}, that is "
        f"{'above' if evaluation.beats_chance else 'not shown to be above'} chance: "
        f"always naming the commonest class gives {format_percent(evaluation.chance, 1)}, "
        f"and shuffled classes reach {format_percent(evaluation.shuffled_limit, 1)}."
    )


def recognition_section(analysis: Analysis, view: View, progress: Progress) -> list[ReportPart]:
    """Return the report's section on recognition. It tests only the chosen method."""
    if not TOOL.applies_to(analysis):
        if analysis.has_classes and not analysis.has_originals:
            return ["Recognition needs the originals."]
        return []
    try:
        evaluation = evaluate_view(analysis, view, progress, curves=False)
    except InputError as error:
        return [str(error)]
    result = (
        f"The nearest neighbour after {evaluation.method_name} at k = {evaluation.k_text} recognised "
        f"{format_percent(evaluation.accuracy, 1)} of {analysis.format_count(evaluation.n_test)} "
        "that were held out."
    )
    return [
        " ".join(
            [result, compare_with_chance(evaluation), evaluation.split.description, *evaluation.split.notes]
        )
    ]


@TOOL.figure("accuracy", "Accuracy against k")
def accuracy_figure(analysis: Analysis, view: View, evaluation: Evaluation) -> d.Drawing:
    layers, entries = list[d.Layer](), []
    for curve in evaluation.curves:
        color = palette.method_color(curve.method)
        layers.append(d.Line(curve.ks, curve.accuracies, color, dots=True))
        layers.append(
            d.Marks(np.array([_curve_position(curve.k)]), np.array([curve.accuracy]), "ring", color)
        )
        name = f"{curve.name}: {format_percent(curve.accuracy, 1)} at {format_rank(curve.k)}"
        entries.append(d.LegendEntry(name, color, "line"))
    own = evaluation.own_curve
    position = np.full(2, _curve_position(own.k))
    layers += [
        d.Line(position, np.array(evaluation.interval), palette.method_color(own.method)),
        d.Rule(evaluation.chance),
    ]
    layers.append(
        d.Label(1, evaluation.chance, f"Chance: {format_percent(evaluation.chance, 1)}", (4, -4), d.FAINT)
    )
    max_k = max(curve.ks.max(initial=max(curve.k)) for curve in evaluation.curves)
    x = d.Axis("k", (0.85, 1.2 * max_k), "log") if max_k > 30 else d.Axis("k", (0.5, max_k + 0.5), "whole")
    other = {DISTANCE_NAMES[curve.distance] for curve in evaluation.curves if curve.distance != "euclidean"}
    rings = "Rings mark the chosen k"
    if len(evaluation.split.folds) > 1 and not analysis.settings.k:
        rings += ", the median of the folds' own"
    is_subsampled = evaluation.n_test > MAX_CURVE_TEST_SAMPLES
    note = join_sentences(
        evaluation.split.description,
        rings,
        f"The upright line is the 95% interval of {own.name}",
        *(f"{METHODS[curve.method].title} keeps k×k" for curve in evaluation.curves if len(curve.k) > 1),
        f"The 2D methods use the {other.pop()}" if other else "",
        f"The curves use {MAX_CURVE_TEST_SAMPLES:,} of the test samples" if is_subsampled else "",
    )
    plot = d.Plot(tuple(layers), x, d.Axis("Accuracy", (0, 1.06), "percent"))
    return d.Drawing.of(
        plot, d.Legend("", tuple(entries)), note=note, brief=join_sentences(note, *evaluation.split.notes)
    )


def _confusion_shares(counts: Array) -> Array:
    """Divide each row of the confusion matrix by its sum.

    With more than 1,000 classes, neighbouring classes are merged, because a figure has too few pixels for
    them.
    """
    starts = np.arange(0, len(counts), -(-len(counts) // 1000))
    rows = np.add.reduceat(counts, starts)
    shares: Array = np.add.reduceat(rows, starts, axis=1) / np.maximum(rows.sum(axis=1, keepdims=True), 1)
    return shares


@TOOL.figure("confusion", "Confusion matrix")
def confusion_figure(analysis: Analysis, view: View, evaluation: Evaluation) -> d.Drawing:
    size = len(evaluation.classes)
    shares = analysis.cached_call("confusion shares", _confusion_shares, evaluation.confusion)
    layers: list[d.Layer] = [
        d.Raster(apply_color_map(shares, 0, 1, "blues"), (0, size), (size, 0), on_paper=True)
    ]
    numbers = ""
    if size <= MAX_CLASSES_WITH_COUNTS:
        numbers = f"Numbers are counts of test {analysis.noun}s"
        layers.append(
            d.Counts(np.where(evaluation.confusion, evaluation.confusion.astype(str), ""), shares > 0.6)
        )
    names = tuple((index + 0.5, name) for index, name in enumerate(evaluation.classes))
    x, y = (
        d.Axis("Predicted class", (0, size), names=names, all_names_or_none=True),
        d.Axis("True class", (size, 0), names=names, all_names_or_none=True),
    )
    side = float(np.clip(1.6 + 0.135 * size, 3.6, 7.5))
    bar = d.ColorBar("blues", 0, 1, "Colour: share of the true class", on_paper=True)
    plot, note = (
        d.Plot(tuple(layers), x, y, equal=True),
        join_sentences(numbers, headline(evaluation), evaluation.split.description),
    )
    return d.Drawing.of(
        plot,
        None,
        (side, side),
        color_bar=bar,
        note=note,
        brief=join_sentences(numbers, bar.label, "Columns are in the order of the rows"),
    )


def confused_cell(view: View, evaluation: Evaluation) -> tuple[int, int] | None:
    """Return the cell of the confusion matrix that the user clicked, or None."""
    return view.confused if view.confused and max(view.confused) < len(evaluation.classes) else None


def mistake_tiles(analysis: Analysis, view: View, evaluation: Evaluation) -> tuple[d.Tiles, str]:
    """Return tiles of the misclassified samples, each followed by its nearest neighbour, and a caption.

    If the user clicked a cell of the confusion matrix, the tiles show that cell's samples instead.
    """
    cell = confused_cell(view, evaluation)
    indices = evaluation.cell(*cell) if cell else np.flatnonzero(evaluation.actual != evaluation.predicted)
    order = np.c_[evaluation.tested[indices], evaluation.nearest[indices]].ravel()
    tiles = sample_tiles(analysis, view, order, lambda index: [analysis.classes.text_at(order[index])])
    what = (
        f"of {evaluation.classes[cell[0]]} recognised as {evaluation.classes[cell[1]]}"
        if cell
        else "mistaken"
    )
    return tiles, f"{analysis.format_count(len(indices))} {what}"


@TOOL.figure("mistakes", "Mistakes")
def mistakes_figure(analysis: Analysis, view: View, evaluation: Evaluation) -> d.Drawing:
    pairs, which = mistake_tiles(analysis, view, evaluation)
    tiles = pairs.first(2 * (view.tiles or MAX_SHOWN_MISTAKES))
    sheet = arrange_in_rows([tiles[::2], tiles[1::2]], ("Tested", "Nearest"), wraps=True)
    return sheet_drawing(
        analysis, sheet, which, truncation_note(len(tiles) // 2, pairs.size // 2), headline(evaluation)
    )


@TOOL.table("accuracy", "method,k,accuracy")
def accuracy_table(analysis: Analysis, view: View, evaluation: Evaluation) -> TableColumns:
    ks, accuracies = (
        [curve.ks for curve in evaluation.curves],
        [curve.accuracies for curve in evaluation.curves],
    )
    return (
        [curve.method for curve in evaluation.curves for _ in curve.ks],
        np.concatenate(ks),
        np.concatenate(accuracies),
    )


@TOOL.table("confusion", "class", ",.+")
def confusion_table(analysis: Analysis, view: View, evaluation: Evaluation) -> TableColumns:
    return evaluation.classes, ColumnBlock(evaluation.classes, evaluation.confusion)


@TOOL.table("predictions", "file,class,predicted,nearest,distance")
def predictions_table(analysis: Analysis, view: View, evaluation: Evaluation) -> TableColumns:
    actual, predicted = (
        analysis.classes.take(samples).texts() for samples in (evaluation.tested, evaluation.nearest)
    )
    return (
        analysis.files(evaluation.tested),
        actual,
        predicted,
        analysis.files(evaluation.nearest),
        evaluation.distances,
    )
