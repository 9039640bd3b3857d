"""One eigenimage, large."""

from PySide6.QtWidgets import QDialog, QWidget

from engine.display.gallery import Gallery
from engine.display.palette import ACCENT
from engine.display.principal_axes import column_names
from gui.state import State
from gui.widgets.bar_plot import BarPlot
from gui.widgets.color_bar import ColorBar
from gui.widgets.controls import button, column, label, row
from gui.widgets.picture_row import PictureRow


class Enlarged(QDialog):
    def __init__(self, state: State, parent: QWidget) -> None:
        super().__init__(parent)
        self._state, self._component = state, 0
        self.picture, self.bars, self.scale = PictureRow(), BarPlot("Loadings"), ColorBar()
        self.note = label(muted=True, wrap=True)
        self.to_x = button("Put on &x Axis", lambda: self._put("x"), "Show this component across the scatter")
        self.to_y = button("Put on &y Axis", lambda: self._put("y"), "Show this component up the scatter")
        self.details = button("&What It Means", self._explain, "Open this component in the Components tab")
        buttons = row(self.to_x, self.to_y, self.details, None, button("Close", self.close))
        layout = column(
            (self.picture, 1), (self.bars, 1), row(None, (self.scale, 3), None), self.note, buttons
        )
        layout.setContentsMargins(10, 10, 10, 10)
        self.setLayout(layout)
        self.resize(520, 540)

    def show_tile(self, gallery: Gallery, tile: int) -> None:
        """Tile -1 is the mean."""
        analysis, model = gallery.analysis, gallery.analysis.model
        title = "Mean" if tile < 0 else f"{gallery.name(tile)}: {gallery.share(tile)} of the variance"
        self._component = max(tile, 0)
        self.setWindowTitle(title)
        if analysis.is_table:
            self.bars.show_bars(
                column_names(analysis), [("", ACCENT, model.mean if tile < 0 else model.axes[tile])]
            )
            self.bars.name_axes("", "Mean" if tile < 0 else "Loading")
        else:
            self.picture.show_pictures([(gallery.mean() if tile < 0 else gallery.picture(tile), title)])
            self.scale.show_scale(gallery.color_map, -gallery.limit, gallery.limit, gallery.scale_label)
        self.bars.setVisible(analysis.is_table)
        self.picture.setVisible(not analysis.is_table)
        self.scale.setVisible(tile >= 0 and not analysis.is_table)
        self.note.setText(gallery.explanation if tile >= 0 else "")
        # An axis of the 2D methods gives each image a whole column of numbers, not one place on a scatter.
        for control in (self.to_x, self.to_y, self.details):
            control.setVisible(tile >= 0 and model.method == "pca")

    def _put(self, axis: str) -> None:
        view, other = self._state.view, "y" if axis == "x" else "x"
        swap = {other: getattr(view, axis)} if getattr(view, other) == self._component else {}
        self._state.look(**{axis: self._component}, **swap, scatter_range=None)
        self.close()

    def _explain(self) -> None:
        self._state.look(component=self._component)
        self._state.page_wanted.emit("Components")
        self.close()
