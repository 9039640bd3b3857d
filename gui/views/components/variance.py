"""Views of the cumulative contribution ratio, the scree plot and the table of eigenvalues."""

from functools import partial

from engine.analysis.components import variance
from engine.analysis.options import View
from engine.core.phrases import format_percent
from engine.figures import drawing as d
from engine.methods.spectrum import Spectrum
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.keys import with_platform_keys
from gui.linked.choices import NoiseFloorButton
from gui.views.panel import Panel
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import Choice, check_box, column, icon_button, row


class CcrView(Panel):
    title = "Cumulative contribution"
    help = (
        f"{explain('CCR')}\n\nDrag the horizontal line to move the threshold, or the vertical one to move k."
    )
    empty = "This curve will show how many components carry 80% of the variance."
    tool, figure_name, table_name = variance.TOOL, "ccr", "variance"

    def build(self) -> None:
        self.plot = self.new_chart().canvas
        self.plot.dragged.connect(self._drag)
        self.plot.stepped.connect(self._step)
        self.plot.box.clicked.connect(lambda point: self._drag("k", self.plot.frame().to_data(point)[0]))
        self.to_floor = NoiseFloorButton(self.state)
        self.arrange((self.chart, 1), row(None, self.to_floor))

    def redraw(self, analysis: Analysis, view: View) -> None:
        displayed = self.state.displayed_analysis
        self.to_floor.follow(self.result, displayed.k)
        self.chart.show_drawing(
            self.drawing(displayed), controls=[d.Rule(displayed.k[-1], True, "#888888", "k")]
        )

    def _drag(self, handle: str, value: float) -> None:
        if handle == "k":
            self.state.move_k(value)
        else:
            self.state.apply(threshold=min(max(round(100 * value), 1), 100) / 100)

    def _step(self, right: int, up: int) -> None:
        if up:
            self._drag("threshold", self.state.settings.threshold + up / 100)
        else:
            self._drag("k", self.state.displayed_analysis.k[-1] + right)


class ScreeView(Panel):
    title = "Scree plot"
    help = (
        f"{explain('Scree plot', 'Eigenvalue', 'Noise floor')}\n\n"
        "The wheel zooms. Click a point or a row to set k."
    )
    tool, figure_name = variance.TOOL, "scree"

    def build(self) -> None:
        self.plot, self.table = self.new_chart(zoom=(True, False)).canvas, CellTable("Eigenvalues")
        self.log = check_box("Logarithmic", lambda on: self.look(scree_log=on))
        self.fit = icon_button(
            "fit", with_platform_keys("Show all (Home)"), lambda: self.look(scree_range=None)
        )
        self.side = Choice("Which axes the table lists", lambda _: self.mark_dirty())
        self.plot.refit.connect(self.fit.click)
        self.plot.stepped.connect(
            lambda right, _up, _keys: self.state.move_k(self.state.displayed_analysis.k[-1] + right)
        )
        self.plot.box.clicked.connect(lambda point: self.state.move_k(self.plot.frame().to_data(point)[0]))
        self.plot.zoomed.connect(lambda x, _: self.look(scree_range=x))
        self.table.chosen.connect(self._choose_row)
        self.to_floor = NoiseFloorButton(self.state)
        plot = column(row(self.log, self.to_floor, None, self.fit), (self.chart, 1))
        self.arrange(row((plot, 5), (column(self.side, (self.table, 1)), 2)))

    def redraw(self, analysis: Analysis, view: View) -> None:
        spectra = analysis.model.spectra
        displayed = self.state.displayed_analysis
        low, high = variance.scree_span(analysis)
        self.to_floor.follow(self.result, displayed.k)
        self.log.setChecked(view.scree_log)
        self.fit.setEnabled(view.scree_range is not None)
        sides = [(side - len(spectra), spectrum.noun.capitalize()) for side, spectrum in enumerate(spectra)]
        self.side.set_items(sides[::-1], self.side.value if self.side.count() else -1)
        self.side.setVisible(len(spectra) > 1)
        listed = spectra[self.side.value]
        self.table_name = "variance" if listed is spectra[-1] else "row_variance"
        self.table.show_cells(
            range(1, len(listed) + 1), ("Eigenvalue", "Share", "CCR"), partial(_format_cell, listed), listed
        )
        self.table.mark(displayed.k[self.side.value] - 1, 2)
        self.plot.box.setLimits(xMin=low, xMax=high, minXRange=1)
        self.chart.show_drawing(self.drawing(displayed))

    def _choose_row(self, row_index: int) -> None:
        k = list(self.state.displayed_analysis.k)
        k[self.side.value] = row_index + 1
        self.state.apply(k=k)


def _format_cell(spectrum: Spectrum, row_index: int, column_index: int) -> str:
    value = (spectrum.eigenvalues, spectrum.ratios, spectrum.ccr)[column_index][row_index]
    return format_percent(value, 3) if column_index else f"{value:.6g}"
