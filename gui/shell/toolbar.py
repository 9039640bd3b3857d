"""The toolbar, with the controls for the method, k and the threshold, and the main file commands."""

from collections.abc import Mapping

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDoubleSpinBox, QSlider, QToolBar, QWidget

from engine.core.catalog import METHODS
from engine.core.phrases import format_percent
from gui.glossary import explain
from gui.session.state import State
from gui.widgets.controls import Choice, MenuKeys, NumberBox, format_tooltip, label, row, with_properties


class Toolbar(QToolBar):
    def __init__(self, state: State, actions: Mapping[str, QAction]) -> None:
        super().__init__("Toolbar", movable=False, iconSize=QSize(18, 18))
        with_properties(self, objectName="toolbar")
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self._state = state
        self.method = Choice("Method", lambda name: state.apply(method=name), explain("Method"))
        self.slider = with_properties(
            QSlider(Qt.Orientation.Horizontal), minimum=1, minimumWidth=90, accessibleName="k"
        )
        self.slider.setToolTip(format_tooltip(explain("k")))
        self.slider.valueChanged.connect(state.move_k)
        self.k = NumberBox("k", self._type_k, explain("k"))
        self.rows = NumberBox(
            "Row axes",
            lambda count: state.apply(k=(count, state.displayed_analysis.k[-1])),
            "The number of row axes",
        )
        self._times, self.ccr = label("×"), label(help=explain("CCR"))
        self.ccr.setMinimumWidth(self.fontMetrics().horizontalAdvance("(100.0%)") + 4)
        self.threshold = with_properties(
            QDoubleSpinBox(suffix="%", decimals=1, minimum=0.1, maximum=100), keyboardTracking=False
        )
        self.threshold.setAccessibleName("Threshold")
        self.threshold.installEventFilter(MenuKeys(self))
        self.threshold.setToolTip(format_tooltip(explain("Threshold")))
        self.threshold.valueChanged.connect(lambda value: state.apply(threshold=round(value / 100, 6)))
        self._k_name = label("Components k", explain("k"), muted=True)
        self._controls = QWidget()
        layout = row(
            "Method",
            self.method,
            self._k_name,
            (self.slider, 1),
            self.rows,
            self._times,
            self.k,
            self.ccr,
            "Threshold",
            self.threshold,
        )
        layout.setContentsMargins(8, 0, 8, 0)
        for index in (8, 2):
            layout.insertSpacing(index, 12)
        self._controls.setLayout(layout)
        self.addActions([actions["open_folder"], actions["import"]])
        self.addSeparator()
        self.addWidget(self._controls)
        self.addSeparator()
        self.addActions([actions["save"], actions["export"]])
        state.changed.connect(self._follow)
        self._follow()

    def _type_k(self, count: int) -> None:
        same_fit = self._state.settings.agrees_with(self._state.displayed_analysis.settings, "fit")
        self._state.apply(k=(*self._state.displayed_analysis.k[:-1], count) if same_fit else count)

    def _follow(self) -> None:
        analysis, settings = self._state.analysis, self._state.settings
        self._controls.setEnabled(self._state.ready)
        vectors = analysis is not None and not analysis.components_are_images
        offered = (
            (name, method.title)
            for name, method in METHODS.items()
            if not (method.has_matrix_scores and vectors)
        )
        self.method.set_items(offered, settings.method)
        self.threshold.setEnabled(not METHODS[settings.method].default_k_rule)
        for widget in (self.rows, self._times):
            widget.setVisible(analysis is not None and len(analysis.k) == 2)
        if self.threshold.value() != round(100 * settings.threshold, 1):
            with QSignalBlocker(self.threshold):
                self.threshold.setValue(100 * settings.threshold)
        if analysis is None:
            return
        k, max_k, spectra = self._state.displayed_analysis.k, self._state.max_slider_k, analysis.model.spectra
        # Some methods must be refitted for each new k. Until that has finished, show the requested k.
        shown_k = (
            settings.k[-1]
            if settings.k and not analysis.method.is_nested and not self._state.settled
            else k[-1]
        )
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(max_k[-1])
            self.slider.setValue(shown_k)
        # The user may type a k above the number of computed components. The solver then computes more.
        self.k.set_range_and_value(
            shown_k, spectra[-1].max_components if analysis.has_originals else max_k[-1]
        )
        self.rows.set_range_and_value(k[0], max_k[0])
        self.ccr.setText(
            "("
            + ", ".join(format_percent(s.ccr[count - 1], 1) for s, count in zip(spectra, k, strict=True))
            + ")"
        )
        self._k_name.setText(f"{analysis.method.axes_name.capitalize()} k")
