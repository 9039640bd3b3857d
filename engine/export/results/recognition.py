"""How well the nearest neighbour recognises the classes."""

from typing import Any

import numpy as np

from engine.analysis.distances import DISTANCE_NAMES
from engine.analysis.recognition import CURVE_TESTS, Evaluation
from engine.display.pictures import mapped
from engine.export.figures import parts
from engine.export.figures.drawing import (
    Axis,
    ColorBar,
    Counts,
    Drawing,
    Entry,
    Layer,
    Legend,
    Line,
    Marks,
    Panels,
    Plot,
    Raster,
)
from engine.export.results.comparison import METHOD_COLORS
from engine.export.results.tiles import first_of, in_rows, sample_tile, sheet_drawing
from engine.export.spreadsheet import Table
from engine.export.summary import notes_of, plain_rank, portable, skipped_of
from engine.result import Analysis, rank_text
from engine.settings import METHODS
from engine.version import __version__

ACROSS, MOST_MISTAKES, MOST_COUNTED = 8, 16, 60


def headline(evaluation: Evaluation) -> str:
    """Such as "PCA: 88.0% of 200 right at k = 110"."""
    right = f"{evaluation.accuracy:.1%} of {evaluation.n_test:,} right"
    return f"{METHODS[evaluation.method]}: {right} at k = {rank_text(evaluation.k)}"


def accuracy_figure(evaluation: Evaluation) -> Drawing:
    layers, entries = list[Layer](), []
    for curve in evaluation.curves:
        color = METHOD_COLORS[curve.method]
        layers.append(Line(curve.ks, curve.accuracies, color, dots=True))
        layers.append(Marks(np.array([np.mean(curve.k)]), np.array([curve.accuracy]), "ring", color))
        name = f"{METHODS[curve.method]}: {curve.accuracy:.1%} at {rank_text(curve.k)}"
        entries.append(Entry(name, color, "line"))
    wide = max(curve.ks[-1] for curve in evaluation.curves) > 30
    x = Axis("k", kind="log" if wide else "whole")
    plot = Plot(tuple(layers), x, Axis("Accuracy", (0, 1.03), "percent"))
    other = {DISTANCE_NAMES[curve.distance] for curve in evaluation.curves if curve.distance != "euclidean"}
    note = parts.sentences(
        evaluation.split.description,
        "Rings mark the chosen k",
        "(2D)²PCA keeps k×k" if any(curve.method == "2d2pca" for curve in evaluation.curves) else "",
        f"The 2D methods use the {other.pop()}" if other else "",
        f"The curves use {CURVE_TESTS:,} of the test samples" if evaluation.n_test > CURVE_TESTS else "",
    )
    return Drawing("accuracy", "Accuracy against k", Panels((plot,)), Legend("", tuple(entries)), note=note)


def confusion_figure(evaluation: Evaluation) -> Drawing:
    counts, size = evaluation.confusion, len(evaluation.classes)
    step = -(-size // 1000)  # a cell stands for several classes where there are more than a figure has pixels
    starts = np.arange(0, size, step)
    rows = np.add.reduceat(counts, starts)
    shares = np.add.reduceat(rows, starts, axis=1) / np.maximum(rows.sum(axis=1, keepdims=True), 1)
    layers: list[Layer] = [Raster(mapped(shares, 0, 1, "blues"), (0, size), (size, 0))]
    if size <= MOST_COUNTED:
        layers.append(Counts(counts, shares > 0.6))
    names = tuple((place + 0.5, name) for place, name in enumerate(evaluation.classes))
    x, y = Axis("Predicted class", (0, size), names=names), Axis("True class", (size, 0), names=names)
    side = float(np.clip(3 + 0.09 * size, 3.6, 6.5))
    return Drawing(
        "confusion",
        "Confusion matrix",
        Panels((Plot(tuple(layers), x, y, equal=True),), size=(side, side)),
        color_bar=ColorBar("blues", 0, 1, "Share of the true class"),
        note=parts.sentences(headline(evaluation), evaluation.split.description),
    )


def mistakes_figure(
    analysis: Analysis, evaluation: Evaluation, cell: tuple[int, int] | None = None
) -> Drawing:
    """The mistaken samples, or those of one cell of the confusion matrix, above their nearest matches."""
    places = evaluation.cell(*cell) if cell else np.flatnonzero(evaluation.actual != evaluation.predicted)
    shown, rows = places[:MOST_MISTAKES], []
    for start in range(0, len(shown), ACROSS):
        for samples in (evaluation.tested, evaluation.nearest):
            row = samples[shown[start : start + ACROSS]]
            rows.append([sample_tile(analysis, sample, analysis.classes.name_of(sample)) for sample in row])
    sheet = in_rows(rows, ("Tested", "Nearest") * (len(rows) // 2))
    note = first_of(len(shown), len(places)) if rows else "There are none"
    title = "Tested and nearest" if cell else "Mistakes"
    which = f"{evaluation.classes[cell[0]]} recognised as {evaluation.classes[cell[1]]}" if cell else ""
    return sheet_drawing(analysis, "mistakes", title, sheet, which, note, headline(evaluation))


def accuracy_table(evaluation: Evaluation) -> Table:
    curves = evaluation.curves
    columns = {
        "method": [curve.method for curve in curves for _ in curve.ks],
        "k": np.concatenate([curve.ks for curve in curves]),
        "accuracy": np.concatenate([curve.accuracies for curve in curves]),
    }
    return Table.of("accuracy", columns)


def confusion_table(evaluation: Evaluation) -> Table:
    return Table("confusion", ("class", *evaluation.classes), (evaluation.classes, evaluation.confusion))


def predictions_table(analysis: Analysis, evaluation: Evaluation) -> Table:
    columns = {
        "file": analysis.files(evaluation.tested),
        "class": analysis.classes.take(evaluation.tested).texts(),
        "predicted": analysis.classes.take(evaluation.nearest).texts(),
        "nearest": analysis.files(evaluation.nearest),
        "distance": evaluation.distances,
    }
    return Table.of("predictions", columns)


def evaluation_summary(analysis: Analysis, evaluation: Evaluation) -> dict[str, Any]:
    """evaluation.json."""
    return {
        "version": __version__,
        "accuracy": evaluation.accuracy,
        "k": plain_rank(evaluation.k),
        "n_train": evaluation.n_train,
        "n_test": evaluation.n_test,
        "method": evaluation.method,
        "split": evaluation.split.description,
        "methods": {c.method: {"accuracy": c.accuracy, "k": plain_rank(c.k)} for c in evaluation.curves},
        "settings": portable(analysis.settings),
        "skipped": [{"file": file, "reason": reason} for file, reason in skipped_of(analysis)],
        "notes": [*notes_of(analysis), *evaluation.split.notes],
    }
