"""A dialog that shows one eigenimage enlarged."""

from PySide6.QtWidgets import QDialog, QWidget

from engine.analysis.components.eigenimages import EigenimageGallery
from gui.canvas.chart import Chart
from gui.session.state import State
from gui.widgets.controls import button, column, row


class EnlargedImageDialog(QDialog):
    def __init__(self, state: State, parent: QWidget) -> None:
        super().__init__(parent)
        self._state, self._component = state, 0
        self.chart = Chart("Loadings")
        self.to_x = button("Put on &x Axis", lambda: self._put("x"), "Show this component across the scatter")
        self.to_y = button("Put on &y Axis", lambda: self._put("y"), "Show this component up the scatter")
        self.details = button("&What It Means", self._explain, "Open this component on the Components page")
        buttons = row(self.to_x, self.to_y, self.details, None, button("Close", self.close))
        layout = column((self.chart, 1), buttons)
        layout.setContentsMargins(10, 10, 10, 10)
        self.setLayout(layout)
        self.resize(520, 540)

    def show_tile(self, gallery: EigenimageGallery, index: int) -> None:
        self._component = max(index - 1, 0)
        self.chart.show_drawing(gallery.draw_enlarged(index))
        self.setWindowTitle(self.chart.drawing.title)
        # Some methods give each image several scores per component (matrix scores). Such a component cannot
        # be an axis of the scatter plot.
        for control in (self.to_x, self.to_y, self.details):
            control.setVisible(index > 0 and not gallery.analysis.method.has_matrix_scores)

    def _put(self, axis: str) -> None:
        view, other = self._state.shown.view, "y" if axis == "x" else "x"
        swap = {other: getattr(view, axis)} if getattr(view, other) == self._component else {}
        self._state.shown.look(**{axis: self._component}, **swap, scatter_range=None)
        self.close()

    def _explain(self) -> None:
        self._state.shown.look(component=self._component)
        self._state.page_wanted.emit("One Component")
        self.close()
