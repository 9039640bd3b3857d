"""PCA, 2DPCA and (2D)²PCA side by side."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QHeaderView

from engine.analysis.compare import BASES, Comparison, Row, compare
from engine.analysis.reconstruction import error_text
from engine.display.rebuilt import Pictures
from engine.display.samples import show
from engine.export.results.comparison import (
    comparison_table,
    error_against_storage,
    side_by_side,
    storage_table,
)
from engine.progress import Progress
from engine.result import Analysis, rank_text
from engine.settings import METHODS
from gui.glossary import explain
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import Caption, Choice, label, row
from gui.widgets.curves import METHOD_INKS, Curve, draw_curves
from gui.widgets.picture_row import PictureRow
from gui.widgets.plot import Plot, padded
from gui.widgets.table import Table

COLUMNS = ("k", "Variance", "Per image", "In the basis", "Matrix", "RMSE", "Fit time", "ARI")


class _Compared(Panel):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.comparison: Comparison | None = None

    def redraw(self, analysis: Analysis) -> None:
        settings = analysis.settings
        by_hand = (settings.method, settings.k) if settings.k else settings.threshold
        key = (
            analysis.samples,
            analysis.classes,
            by_hand,
            settings.linkage,
            settings.distance,
            settings.clusters,
        )
        self.comparison = self.need(
            "comparison", key, partial(compare, analysis), "Fitting all three methods…"
        )
        if self.comparison:
            self.show_comparison(self.comparison, self.state.tools.basis)

    def show_comparison(self, comparison: Comparison, basis: str) -> None:
        raise NotImplementedError


class SideBySideView(_Compared):
    title = "Side by side"
    help = f"The selected image as each method rebuilds it.\n\n{explain('Method')}"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.basis, self.pictures = (
            Choice("What is held equal", lambda name: state.choose(basis=name)),
            PictureRow(),
        )
        self.name = Caption(muted=False, bold=True)
        self.arrange(row(self.basis, (self.name, 1)), (self.pictures, 1))
        self.step_with_arrows()

    def show_comparison(self, comparison: Comparison, basis: str) -> None:
        sample = self.state.selection.current
        self.basis.offer(BASES.items(), basis)
        self.name.say(comparison.analysis.file(sample))
        pictures = self.need(
            "side by side", (comparison, basis, sample), partial(_pictures, comparison, basis, sample)
        )
        self.pictures.show_pictures(pictures or ())

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self.comparison is not None
        return Figure(
            "comparison",
            partial(side_by_side, self.comparison, self.state.selection.current, self.state.tools.basis),
        )


def _pictures(comparison: Comparison, basis: str, sample: int, _progress: Progress) -> Pictures:
    analysis, made = comparison.analysis, comparison.rebuild(sample, basis)
    pictures = [(show(analysis, made[0].original), f"Original\n{analysis.samples.size:,} numbers")]
    for line, result in zip(comparison.tables[basis].rows, made, strict=True):
        caption = (
            f"{METHODS[line.method]}, k = {rank_text(line.k)}\n{line.per_image:,} numbers\nRMSE "
            f"{error_text(result.rmse)}"
        )
        pictures.append((show(analysis, result.rebuilt), caption))
    return pictures


class StorageView(_Compared):
    title = "Error against storage"
    help = "Lower is better. Equal variance flatters 2DPCA, which stores far more numbers for each image."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot = Plot(self.title)
        self._curves = self.plot.layer()
        self.plot.powers_of_ten("bottom", True)
        self.arrange(self.plot)

    def show_comparison(self, comparison: Comparison, basis: str) -> None:
        if not self.differs("curves", comparison, basis):
            return
        measure, curves = "total" if basis == "total" else "per_image", []
        for curve, line in zip(comparison.curves, comparison.tables[basis].rows, strict=True):
            order, marked = (
                np.argsort(getattr(curve, measure)),
                (np.log10(getattr(line, measure)), line.error),
            )
            x = np.log10(getattr(curve, measure)[order])
            curves.append(
                Curve(METHODS[curve.method], METHOD_INKS[curve.method], x, curve.errors[order], marked)
            )
        self.plot.show_range(
            padded(np.concatenate([c.x for c in curves])), padded(np.concatenate([c.y for c in curves]))
        )
        self.plot.name_axes(
            "Numbers stored in all" if basis == "total" else "Numbers stored per image", "RMSE"
        )
        self._curves.draw(partial(draw_curves, curves))

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self.comparison is not None
        plot = partial(error_against_storage, self.comparison, self.state.tools.basis)
        return Figure("storage", plot, partial(storage_table, self.comparison))


class ComparisonTable(_Compared):
    title = "The numbers"
    help = (
        "For each method: the variance kept, the numbers stored for each image and for the basis, and the "
        f"size of the matrix that was decomposed.\n\n{explain('RMSE', 'ARI')}"
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.table, self.rule = Table("Comparison"), label(muted=True, wrap=True)
        self.arrange((self.table, 1), self.rule)

    def show_comparison(self, comparison: Comparison, basis: str) -> None:
        self.rule.setText(f"{BASES[basis]}. {comparison.tables[basis].rule}")
        if self.differs("table", comparison):
            rows = [(name, line) for name, table in comparison.tables.items() for line in table.rows]
            cells = [_cells(line) for _, line in rows]
            names = [f"{BASES[name]}: {METHODS[line.method]}" for name, line in rows]
            self.table.show_cells(names, COLUMNS, lambda line, part: cells[line][part])
            self.table.horizontalHeader().setSectionResizeMode(4, QHeaderView.ResizeMode.ResizeToContents)

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self.comparison is not None
        pictures = partial(side_by_side, self.comparison, self.state.selection.current)
        return Figure("comparison", pictures, partial(comparison_table, self.comparison))


def _cells(line: Row) -> tuple[str, ...]:
    sizes = f"{line.variance:.1%}", f"{line.per_image:,}", f"{line.basis:,}", line.matrices
    return (
        rank_text(line.k),
        *sizes,
        error_text(line.error),
        f"{line.seconds:.2f} s",
        "–" if line.ari is None else f"{line.ari:z.2f}",
    )
