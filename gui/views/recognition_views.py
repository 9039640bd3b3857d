"""Recognition by the nearest neighbour: accuracy against k, the confusion matrix and its mistakes."""

from engine.analysis import recognition
from engine.analysis.recognition.trials import Evaluation
from engine.analysis.view import View
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.linked.cells import Cells
from gui.linked.choices import ColumnChoice, DistanceChoice
from gui.linked.sample_list import SampleList
from gui.views.panel import Panel
from gui.widgets.controls import Caption, Note, Number, row

FIRST, ONE_OUT = "\0first", "\0one"  # no column can have these titles


class AccuracyView(Panel):
    title = "Accuracy against k"
    help = (
        f"{explain('Recognition')}\n\nThe rings mark each method's chosen k, which is not its best on "
        "the test samples."
    )
    tool, figure_name, table_name = recognition.TOOL, "accuracy", "accuracy"

    def build(self) -> None:
        help = "Automatic is the source's own train and test split, else five folds."
        self.split, self.distance = (
            ColumnChoice("The split", self._choose_split, help, 20),
            DistanceChoice(self.state),
        )
        self.first = Number("Training samples of each class", lambda count: self.look(train_per_class=count))
        self.headline = Caption(muted=False, bold=True)
        self.keep_above(row("Train on", self.split, self.first, None, self.distance))
        self.chance = Note()
        self.chance.stand_out()
        self.arrange(self.headline, self.chance, (self.new_chart(), 1))

    def follow(self, analysis: Analysis, view: View) -> None:
        by_count = view.train_per_class is not None
        ways = [
            ("", "an automatic split"),
            (FIRST, "the first of each class"),
            (ONE_OUT, "all but one, in turn"),
        ]
        chosen = FIRST if by_count else ONE_OUT if view.leave_one_out else view.hold_out
        self.split.follow(analysis, chosen, ways, "all but one {}, in turn")
        self.first.setVisible(by_count)
        self.first.offer(view.train_per_class or 1, len(analysis))
        self.distance.follow(self.state.settings)

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.headline.say(recognition.headline(self.result))
        self.chance.say(recognition.against_chance(self.result))
        super().redraw(analysis, view)

    def _choose_split(self, way: str) -> None:
        sizes = self.state.ahead.classes.counts().values()
        first = max(1, min(sizes, default=2) // 2) if way == FIRST else None
        self.look(
            train_per_class=first,
            leave_one_out=way == ONE_OUT,
            hold_out="" if way in (FIRST, ONE_OUT) else way,
        )


class ConfusionView(Panel):
    title = "Confusion matrix"
    help = (
        "How often each true class was taken for each class. "
        "Click a cell to see its samples beside their matches."
    )
    tool, figure_name, table_name = recognition.TOOL, "confusion", "confusion"
    result: Evaluation

    def build(self) -> None:
        self.plot = self.new_chart(zoom=(True, True)).canvas
        self.cells = Cells(self.plot)
        self.cells.chosen.connect(self._choose)
        self.arrange(self.chart)

    def redraw(self, analysis: Analysis, view: View) -> None:
        marked = self.cells.marking(len(self.result.classes), recognition.confused_cell(view, self.result))
        self.chart.show_drawing(self.drawing(analysis), controls=marked)

    def _choose(self, actual: int, predicted: int) -> None:
        again = (actual, predicted) == self.view.confused
        self.look(confused=None if again else (actual, predicted))
        self.select([] if again else self.result.tested[self.result.cell(actual, predicted)])


class MistakesView(Panel):
    title = "Mistakes"
    help = "Each test sample, and next to it the nearest training sample, whose class it was given."
    tool, figure_name, table_name = recognition.TOOL, "mistakes", "predictions"

    def build(self) -> None:
        self.note, self.tiles = Caption(muted=False), SampleList(self.state, self.title, 68)
        self.tiles.together = 2
        self.arrange(self.note, (self.tiles, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        tiles, which = recognition.mistake_tiles(analysis, view, self.result)
        self.note.say(which + ", each before its nearest match" * bool(tiles.size))
        self.tiles.show_tiles(tiles)
