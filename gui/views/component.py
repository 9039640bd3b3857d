"""What one component means: its sweep, its extremes, and how far it separates the classes."""

from functools import partial

from engine.analysis.components import DEVIATIONS, Separation, Sweep, separation, sweep
from engine.dataset import Array
from engine.display.samples import show
from engine.export.results.components import separation_table, sweep_figure
from engine.progress import Progress
from engine.result import Analysis
from gui.glossary import explain
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import Caption, button, column, label, row
from gui.widgets.hint import HintRow, hints_for
from gui.widgets.picture_row import PictureRow
from gui.widgets.sample_tiles import SampleTiles
from gui.widgets.table import Table

EXTREMES = 12


class ComponentView(Panel):
    title = "Component"
    help = explain("Component", "Between classes")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.table, self.name, self.hint = (
            Table("Components"),
            Caption(muted=False, bold=True),
            HintRow(state),
        )
        self.best = button(
            "Plot the Best Two",
            self._plot_best,
            "Put the two components that best separate the classes on the scatter",
        )
        self.sweep = PictureRow()
        self.lowest, self.highest = SampleTiles(state, "Lowest scores"), SampleTiles(state, "Highest scores")
        self._separation: Separation | None = None
        self._swept: tuple[int, Sweep] | None = None
        self.table.chosen.connect(lambda line: state.look(component=line))
        self.table.setFixedWidth(self.fontMetrics().horizontalAdvance("Between classes") * 2 + 70)
        extremes = row(column("Lowest scores", self.lowest), column("Highest scores", self.highest))
        swept = label("The mean, moved along it by standard deviations (σ)", muted=True)
        self.arrange(
            row(
                column(self.table, self.best),
                (column(self.name, self.hint, swept, (self.sweep, 2), (extremes, 3)), 1),
            )
        )

    def redraw(self, analysis: Analysis) -> None:
        coordinates, axis = analysis.coordinates, self.state.view.component
        shares = self.need("separation", (coordinates, analysis.classes), partial(_separation, analysis))
        self._separation = shares[1] if shares and shares[0] is coordinates else None
        self.best.setEnabled(self._separation is not None)
        if self.differs("table", coordinates, self._separation):
            names = [coordinates.name(index) for index in range(coordinates.count)]
            self.table.show_cells(
                names, ("Variance", "Between classes"), partial(_cell, coordinates.shares, self._separation)
            )
        if self.differs("marked", coordinates, self._separation, axis):
            self.table.mark(axis)
        found = hints_for(self, analysis)
        self.hint.show_hint(next((hint for hint in found if hint.axis == axis), None))

        self._swept = self.need("sweep", (coordinates, axis), partial(_sweep, analysis, axis))
        if self._swept is None or self._swept[0] >= coordinates.count:
            return
        axis, swept = self._swept
        between = f", {self._separation.shares[axis]:.0%} of it between classes" if self._separation else ""
        self.name.say(
            f"{coordinates.name(axis)}: {coordinates.shares[axis]:.1%} of the variance{between}",
            coordinates.note,
        )
        if self.differs("sweep", swept):
            captions = [f"{steps:+}σ".replace("-", "−") if steps else "Mean" for steps in DEVIATIONS]
            self.sweep.show_pictures(
                [(show(analysis, p), c) for p, c in zip(swept.pictures, captions, strict=True)]
            )
        scores = coordinates.column(axis)
        for tiles, samples in ((self.lowest, swept.lowest), (self.highest, swept.highest)):
            tiles.show_samples(analysis, samples, partial(_score, scores[samples]))

    def figure(self, analysis: Analysis) -> Figure | None:
        if self._swept is None:
            return None
        table = partial(separation_table, analysis, self._separation) if self._separation else None
        return Figure("component", partial(sweep_figure, analysis, *self._swept, self._separation), table)

    def _plot_best(self) -> None:
        if self._separation:
            x, y = self._separation.best_pair
            self.state.look(x=x, y=y, scatter_range=None, color_by="class")
            self.state.page_wanted.emit("Explore")


def _separation(analysis: Analysis, progress: Progress) -> tuple[object, Separation | None]:
    return analysis.coordinates, separation(analysis, progress)


def _sweep(analysis: Analysis, axis: int, _progress: Progress) -> tuple[int, Sweep]:
    return axis, sweep(analysis, axis, EXTREMES)


def _cell(shares: Array, between: Separation | None, line: int, part: int) -> str:
    return f"{shares[line]:.2%}" if part == 0 else f"{between.shares[line]:.1%}" if between else "–"


def _score(scores: Array, place: int) -> str:
    return f"{scores[place]:.3g}"
