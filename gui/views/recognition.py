"""Recognition by the nearest neighbour: accuracy against k, the confusion matrix and its mistakes."""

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

AT_K_JOB, CURVES_JOB = "recognition at k", "recognition curves"
FIRST_OF_EACH_CLASS, LEAVE_ONE_OUT = "\0first", "\0one"  # no column can have these titles


class _RecognitionPanel(Panel):
    """The chosen k is measured first, and the curves follow. They stand while k moves."""

    tool: Tool[Any] = recognition.TOOL
    result: Evaluation

    @property
    def measuring(self) -> bool:
        return self.state.worker.running(AT_K_JOB)

    def _has_result(self, analysis: Analysis) -> bool:
        lasting, work = (
            recognition.make_curves_key(analysis, self.view),
            partial(recognition.evaluate_view, analysis, self.view),
        )
        key, waiting, results = (
            self.tool.inputs(analysis, self.view),
            self.tool.waiting_text,
            self.state.results,
        )
        if found := self.request_result(AT_K_JOB, key, partial(work, curves=False), waiting, lasting):
            self._needed.add(CURVES_JOB)
            whole = results.last_result(CURVES_JOB, lasting)
            if not self.measuring:
                whole = results.get(
                    CURVES_JOB, (*lasting, analysis.settings.threshold), work, lasting=lasting
                )
            if whole:
                found = analysis.cached_call("accuracy curves", recognition.with_curves, found, whole.curves)
            self.result = found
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
        self.split, self.distance = (
            ColumnChoice("The split", self._choose_split, help, 20),
            DistanceChoice(self.state),
        )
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
        ways = [
            ("", "an automatic split"),
            (FIRST_OF_EACH_CLASS, "the first of each class"),
            (LEAVE_ONE_OUT, "all but one, in turn"),
        ]
        chosen = FIRST_OF_EACH_CLASS if by_count else LEAVE_ONE_OUT if view.leave_one_out else view.hold_out
        self.split.follow(analysis, chosen, ways, "all but one {}, in turn")
        self.first.setVisible(by_count)
        self.first.set_range_and_value(view.train_per_class or 1, len(analysis))
        self.distance.follow(self.state.settings)

    def redraw(self, analysis: Analysis, view: View) -> None:
        found, marks = self.result, list[d.Layer]()
        headline, below = recognition.headline(found), recognition.explain_other_k(analysis, found)
        if self.measuring and (read := recognition.interpolate_accuracy(found, analysis.k)):
            headline = (
                f"{found.method_name}: about {format_percent(read[1])} at k = {analysis.k_text}, by the curve"
            )
            marks.append(d.Marks(np.array(read[:1]), np.array(read[1:]), "dot"))
        if self.measuring:
            below = f"Measuring… The rest is still at k = {found.k_text}"
        self.headline.show_text(headline)
        self.chance.show_text(
            join_sentences(recognition.compare_with_chance(found) * (not self.measuring), below)
        )
        self.chart.show_drawing(self.drawing(analysis), controls=marks)

    def _choose_split(self, way: str) -> None:
        sizes = self.state.displayed_analysis.classes.counts().values()
        first = max(1, min(sizes, default=2) // 2) if way == FIRST_OF_EACH_CLASS else None
        self.look(
            train_per_class=first,
            leave_one_out=way == LEAVE_ONE_OUT,
            hold_out="" if way in (FIRST_OF_EACH_CLASS, LEAVE_ONE_OUT) else way,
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
        again = (actual, predicted) == self.view.confused
        self.look(confused=None if again else (actual, predicted))
        self.select([] if again else self.result.tested[self.result.cell(actual, predicted)])


class MistakesView(_RecognitionPanel):
    title = "Mistakes"
    help = "Each test sample, and next to it the nearest training sample, whose class it was given."
    figure_name, table_name = "mistakes", "predictions"

    def build(self) -> None:
        self.note, self.tiles = Note(), SampleList(self.state, self.title, 76)
        self.tiles.paired = True
        self.arrange(self.note, (self.tiles, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        tiles, which = recognition.mistake_tiles(analysis, view, self.result)
        self.note.show_text(which + ". In each pair, the right one is the nearest match" * bool(tiles.size))
        self.tiles.show_tiles(tiles)
