"""Recognition by the nearest neighbour: accuracy against k, the confusion matrix and its mistakes."""

from functools import partial

import numpy as np

from engine.analysis.recognition import Evaluation, evaluate
from engine.dataset import Array
from engine.display.pictures import mapped
from engine.export.results.recognition import (
    accuracy_figure,
    accuracy_table,
    confusion_figure,
    confusion_table,
    headline,
    mistakes_figure,
    predictions_table,
)
from engine.result import Analysis, rank_text
from engine.settings import METHODS
from gui.glossary import explain
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import Caption, Choice, Number, label, row
from gui.widgets.curves import METHOD_INKS, Curve, draw_curves
from gui.widgets.matrix import Matrix
from gui.widgets.plot import Plot, padded
from gui.widgets.sample_tiles import SampleTiles


class _Evaluated(Panel):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.evaluation: Evaluation | None = None

    def redraw(self, analysis: Analysis) -> None:
        settings, first = analysis.settings, self.state.tools.train_per_class
        key = (
            analysis.samples,
            analysis.classes,
            settings.method,
            settings.threshold,
            settings.k,
            settings.distance,
            first,
        )
        self.evaluation = self.need(
            "evaluation", key, partial(evaluate, analysis, first), "Training and testing…"
        )
        if self.evaluation:
            self.show_evaluation(analysis, self.evaluation)

    def show_evaluation(self, analysis: Analysis, evaluation: Evaluation) -> None:
        raise NotImplementedError


class AccuracyView(_Evaluated):
    title = "Accuracy against k"
    help = (
        f"{explain('Recognition')}\n\nThe rings mark each method's chosen k, which is not its best on "
        "the test samples."
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.split = Choice(
            "The split",
            self._choose_split,
            "Automatic is the source's own train and test split, else five folds.",
        )
        self.first = Number(
            "Training samples of each class", lambda count: state.choose(train_per_class=count)
        )
        self.distance = Choice("Distance", lambda name: state.apply(distance=name), explain("Distance"))
        self.headline, self.note, self.plot = (
            Caption(muted=False, bold=True),
            label(muted=True, wrap=True),
            Plot(self.title),
        )
        self._curves = self.plot.layer()
        self.plot.name_axes("k", "Accuracy (%)")
        self.plot.whole_numbers("bottom")
        self.keep_above(row("Train on", self.split, self.first, None, self.distance))
        self.arrange(self.headline, (self.plot, 1), self.note)

    def redraw(self, analysis: Analysis) -> None:
        first, settings = self.state.tools.train_per_class, self.state.settings
        self.split.offer(
            ((False, "an automatic split"), (True, "the first of each class")), first is not None
        )
        self.first.setVisible(first is not None)
        self.first.offer(first or 1, len(analysis))
        self.distance.offer([("euclidean", "Euclidean"), ("columns", "Columns")], settings.distance)
        self.distance.setVisible(settings.method != "pca")
        super().redraw(analysis)

    def show_evaluation(self, analysis: Analysis, evaluation: Evaluation) -> None:
        if not self.differs("curves", evaluation):
            return
        self.headline.say(headline(evaluation))
        self.note.setText(" ".join((evaluation.split.description, *evaluation.split.notes)))
        curves = [
            Curve(
                f"{METHODS[curve.method]}: {curve.accuracy:.1%} at k = {rank_text(curve.k)}",
                METHOD_INKS[curve.method],
                np.log10(curve.ks),
                100 * curve.accuracies,
                (np.log10(curve.k[-1]), 100 * curve.accuracy),
            )
            for curve in evaluation.curves
        ]
        self.plot.powers_of_ten("bottom", True)
        self.plot.show_range(
            padded(np.concatenate([c.x for c in curves])),
            (padded(np.concatenate([c.y for c in curves]))[0], 103),
        )
        self._curves.draw(partial(draw_curves, curves, key_below=True))

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self.evaluation is not None
        return Figure(
            "accuracy", partial(accuracy_figure, self.evaluation), partial(accuracy_table, self.evaluation)
        )

    def _choose_split(self, by_count: bool) -> None:
        sizes = self.state.analysis.classes.counts().values() if self.state.analysis else ()
        self.state.choose(train_per_class=max(1, min(sizes, default=2) // 2) if by_count else None)


class ConfusionView(_Evaluated):
    title = "Confusion matrix"
    help = (
        "How often each true class was taken for each class. "
        "Click a cell to see its samples beside their matches."
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.matrix = Matrix(self.title)
        self.matrix.name_axes("Recognised as", "True class")
        self.matrix.chosen.connect(self._choose)
        self.arrange(self.matrix)

    def show_evaluation(self, analysis: Analysis, evaluation: Evaluation) -> None:
        if self.differs("matrix", evaluation):
            counts = evaluation.confusion
            # The root keeps a rare mistake visible beside a full diagonal.
            self.matrix.show_matrix(mapped(np.sqrt(counts), 0, counts.max() ** 0.5, "blues"), counts=counts)
            self.matrix.name_cells(evaluation.classes)
        self.matrix.mark(_cell(self.state, evaluation))

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self.evaluation is not None
        return Figure(
            "confusion", partial(confusion_figure, self.evaluation), partial(confusion_table, self.evaluation)
        )

    def _choose(self, actual: int, predicted: int) -> None:
        if evaluation := self.evaluation:
            cell = actual, predicted
            again = cell == self.state.tools.confused
            self.state.choose(confused=None if again else cell)
            self.state.select([] if again else evaluation.tested[evaluation.cell(*cell)])


def _cell(state: State, evaluation: Evaluation) -> tuple[int, int] | None:
    cell = state.tools.confused
    return cell if cell and max(cell) < len(evaluation.classes) else None


class MistakesView(_Evaluated):
    title = "Mistakes"
    help = "Each test sample, and next to it the nearest training sample, whose class it was given."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.note, self.tiles = Caption(muted=False), SampleTiles(state, self.title, 68)
        self.tiles.together = 2
        self._places: Array = np.empty(0, int)
        self.arrange(self.note, (self.tiles, 1))

    def show_evaluation(self, analysis: Analysis, evaluation: Evaluation) -> None:
        cell = _cell(self.state, evaluation)
        if self.differs("pairs", evaluation, cell):
            self._places = (
                evaluation.cell(*cell) if cell else np.flatnonzero(evaluation.actual != evaluation.predicted)
            )
            self._order = np.c_[evaluation.tested[self._places], evaluation.nearest[self._places]].ravel()
        order, count = self._order, analysis.counted(len(self._places))
        what = (
            f"of {evaluation.classes[cell[0]]} recognised as {evaluation.classes[cell[1]]}"
            if cell
            else "mistaken"
        )
        self.note.say(f"{count} {what}" + ", each before its nearest match" * bool(len(order)))
        self.tiles.show_samples(
            analysis, order, lambda place: "≈ " * (place % 2) + analysis.classes.name_of(order[place])
        )

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self.evaluation is not None
        pairs = partial(mistakes_figure, analysis, self.evaluation, _cell(self.state, self.evaluation))
        return Figure("mistakes", pairs, partial(predictions_table, analysis, self.evaluation))
