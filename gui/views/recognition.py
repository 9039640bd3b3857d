"""Views of nearest-neighbour recognition: accuracy against k, the confusion matrix and the mistakes."""

from functools import partial
from typing import Any

import numpy as np

from engine.analysis import recognition
from engine.analysis.options import View
from engine.analysis.recognition.cross_validation import Evaluation
from engine.analysis.tool import Tool
from engine.core.phrases import format_percent
from engine.figures import drawing as d
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.linked.cells import MatrixCellPicker
from gui.linked.choices import ColumnChoice, DistanceChoice
from gui.linked.sample_list import SampleList
from gui.views.panel import Panel
from gui.widgets.controls import Caption, Note, NumberBox, row

AT_K_JOB = "recognition at k"
CURVES_JOB = "recognition curves"
# These two choices appear in the same drop-down list as the column titles. They start with a NUL character,
# so they cannot be confused with a title.
FIRST_OF_EACH_CLASS = "\0first"
LEAVE_ONE_OUT = "\0one"


class _RecognitionPanel(Panel):
    """The base class of the recognition views.

    The accuracy at the chosen k is measured first. The curves for all k are computed next, and they are
    reused when k changes.
    """

    tool: Tool[Any] = recognition.TOOL
    result: Evaluation

    @property
    def measuring(self) -> bool:
        return self.state.worker.running(AT_K_JOB)

    def _has_result(self, analysis: Analysis) -> bool:
        lasting = recognition.make_curves_key(analysis, self.view)
        work = partial(recognition.evaluate_view, analysis, self.view)
        key = self.tool.inputs(analysis, self.view)
        waiting = self.tool.waiting_text
        results = self.state.results
        if evaluation := self.request_result(AT_K_JOB, key, partial(work, curves=False), waiting, lasting):
            self._needed.add(CURVES_JOB)
            complete = results.last_result(CURVES_JOB, lasting)
            if not self.measuring:
                complete = results.get(
                    CURVES_JOB, (*lasting, analysis.settings.threshold), work, lasting=lasting
                )
            if complete:
                evaluation = analysis.cached_call(
                    "accuracy curves", recognition.with_curves, evaluation, complete.curves
                )
            self.result = evaluation
        return not self._has_message


class AccuracyView(_RecognitionPanel):
    title = "Accuracy against k"
    help = (
        f"{explain('Recognition')}\n\nThe rings mark each method's chosen k, which is not its best on "
        "the test samples."
    )
    figure_name, table_name = "accuracy", "accuracy"

    def build(self) -> None:
        help = "Automatic is the source's own train and test split, else five folds."
        self.split = ColumnChoice("The split", self._choose_split, help, 20)
        self.distance = DistanceChoice(self.state)
        self.first = NumberBox(
            "Training samples of each class", lambda count: self.look(train_per_class=count)
        )
        self.headline = Caption(muted=False, bold=True)
        self.add_permanent_controls(row("Train on", self.split, self.first, None, self.distance))
        self.chance = Note()
        self.chance.set_emphasised()
        self.arrange(self.headline, self.chance, (self.new_chart(), 1))

    def follow(self, analysis: Analysis, view: View) -> None:
        by_count = view.train_per_class is not None
        splits = [
            ("", "an automatic split"),
            (FIRST_OF_EACH_CLASS, "the first of each class"),
            (LEAVE_ONE_OUT, "all but one, in turn"),
        ]
        if by_count:
            chosen = FIRST_OF_EACH_CLASS
        elif view.leave_one_out:
            chosen = LEAVE_ONE_OUT
        else:
            chosen = view.hold_out
        self.split.follow(analysis, chosen, splits, "all but one {}, in turn")
        self.first.setVisible(by_count)
        self.first.set_range_and_value(view.train_per_class or 1, len(analysis))
        self.distance.follow(self.state.settings)

    def redraw(self, analysis: Analysis, view: View) -> None:
        evaluation, marks = self.result, list[d.Layer]()
        headline, below = recognition.headline(evaluation), recognition.explain_other_k(analysis, evaluation)
        if self.measuring and (estimate := recognition.interpolate_accuracy(evaluation, analysis.k)):
            accuracy = format_percent(estimate[1])
            headline = f"{evaluation.method_name}: about {accuracy} at k = {analysis.k_text}, by the curve"
            marks.append(d.Marks(np.array(estimate[:1]), np.array(estimate[1:]), "dot"))
        if self.measuring:
            below = f"Measuring… The rest is still at k = {evaluation.k_text}"
        self.headline.show_text(headline)
        chance = "" if self.measuring else recognition.compare_with_chance(evaluation)
        self.chance.show_text(join_sentences(chance, below))
        self.chart.show_drawing(self.drawing(analysis), controls=marks)

    def _choose_split(self, split: str) -> None:
        sizes = self.state.displayed_analysis.classes.counts().values()
        first = max(1, min(sizes, default=2) // 2) if split == FIRST_OF_EACH_CLASS else None
        self.look(
            train_per_class=first,
            leave_one_out=split == LEAVE_ONE_OUT,
            hold_out="" if split in (FIRST_OF_EACH_CLASS, LEAVE_ONE_OUT) else split,
        )


class ConfusionView(_RecognitionPanel):
    title = "Confusion matrix"
    help = (
        "How often each true class was taken for each class. "
        "Click a cell to see its samples beside their matches."
    )
    figure_name, table_name = "confusion", "confusion"

    def build(self) -> None:
        self.plot = self.new_chart(zoom=(True, True)).canvas
        self.cells = MatrixCellPicker(self.plot)
        self.cells.chosen.connect(self._choose)
        self.arrange(self.chart)

    def redraw(self, analysis: Analysis, view: View) -> None:
        marked = self.cells.marking(len(self.result.classes), recognition.confused_cell(view, self.result))
        self.chart.show_drawing(self.drawing(analysis), controls=marked)

    def _choose(self, actual: int, predicted: int) -> None:
        clicked_again = (actual, predicted) == self.view.confused
        self.look(confused=None if clicked_again else (actual, predicted))
        self.select([] if clicked_again else self.result.tested[self.result.cell(actual, predicted)])


class MistakesView(_RecognitionPanel):
    title = "Mistakes"
    help = "Each test sample, and next to it the nearest training sample, whose class it was given."
    figure_name, table_name = "mistakes", "predictions"

    def build(self) -> None:
        self.note, self.tiles = Note(), SampleList(self.state, self.title, 76)
        self.tiles.paired = True
        self.arrange(self.note, (self.tiles, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        tiles, caption = recognition.mistake_tiles(analysis, view, self.result)
        if tiles.size:
            caption += ". In each pair, the right one is the nearest match"
        self.note.show_text(caption)
        self.tiles.show_tiles(tiles)
