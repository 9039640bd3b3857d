"""A short guided tour of the open analysis. A card explains the parts of the window, one at a time."""

from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QSettings, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QWidget

from gui.keys import with_platform_keys
from gui.shell.pages import Pages
from gui.theme import Role, color
from gui.views.panel import Panel
from gui.widgets.controls import button, column, label, row


class TourStop(NamedTuple):
    # The page or section to show. If the analysis has no such section, the tour skips this step.
    section: str
    target: str  # The accessible name of the widget that this step of the tour explains.
    text: str


STOPS = (
    TourStop(
        "Explore", "Images", "These are your samples. Click one, now or at any stop, and every view shows it."
    ),
    TourStop(
        "Explore",
        "Eigenimages",
        "The components are the patterns in which the samples differ, the strongest first.",
    ),
    TourStop(
        "Explore",
        "Cumulative contribution",
        "This curve says how much of the variance the first k components keep. Drag the level line, "
        "or the slider in the toolbar, to move k.",
    ),
    TourStop(
        "Explore",
        "Reconstruction",
        "The sample, rebuilt from its first k components. The difference is what they miss.",
    ),
    TourStop(
        "Explore",
        "Projection",
        "Each sample is a point, placed by two of its scores. Drag a lasso around some.",
    ),
    TourStop(
        "Explore",
        "Dendrogram",
        "The tree joins the most alike first. Drag its dashed line to cut it into clusters.",
    ),
    TourStop(
        "Build-up",
        "Term by term",
        "Press Play to watch the image being built up from the mean, term by term.",
    ),
    TourStop(
        "Explore",
        "Recipe",
        "This line always says what was done to the data. "
        "Click a step to change it; Ctrl+Z undoes any change.",
    ),
    TourStop(
        "Explore",
        "Projection",
        "Each title bar copies, exports or maximises its view. "
        "The pages run in working order from Data to Predict, and F1 opens the manual.",
    ),
)


class _Ring(QWidget):
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(QPen(color(Role.Highlight), 6))
            painter.drawRect(self.rect())


class Tour(QFrame):
    """The card of the tour. It does not block the window, so the user can try each suggestion at once."""

    def __init__(self, window: QWidget, pages: Pages) -> None:
        super().__init__(window, frameShape=QFrame.Shape.Box)
        self.setAutoFillBackground(True)
        self.setBackgroundRole(Role.ToolTipBase)
        self._pages, self._ring, self._index = pages, _Ring(window), 0
        self._stops: list[TourStop] = []
        self._ring.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.text, self.count = label(wrap=True), label(muted=True)
        self.back, self.next = (
            button("Back", lambda: self._advance(-1)),
            button("Next", lambda: self._advance(1)),
        )
        parts = column(self.text, row(self.count, None, button("End", self.end), self.back, self.next))
        parts.setContentsMargins(12, 10, 12, 8)
        self.setLayout(parts)
        # This timer delays placing the card until Qt has laid out the page.
        self._later = QTimer(self, singleShot=True, interval=0)
        self._later.timeout.connect(self._point_at_target)
        pages.moved.connect(self._later.start)
        pages.view_built.connect(self._later.start)
        pages.installEventFilter(self)
        self.end()

    def begin(self) -> None:
        QSettings().setValue("toured", True)
        self._stops, self._index = [stop for stop in STOPS if stop.section in self._pages.section_names], 0
        self._advance(0)

    def end(self) -> None:
        self._stops = []
        self.hide()
        self._ring.hide()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._advance(1) if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) else event.ignore()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._later.start()
        return False

    def _advance(self, by: int) -> None:
        self._index += by
        if self._index == len(self._stops):
            return self.end()
        self._pages.show_page(self._stops[self._index].section)
        self.text.setText(with_platform_keys(self._stops[self._index].text))
        self.count.setText(f"{self._index + 1} of {len(self._stops)}")
        self.back.setEnabled(self._index > 0)
        self.next.setText("Next" if self._index + 1 < len(self._stops) else "Done")
        self.show()
        self.next.setFocus()
        return self._later.start()

    def _point_at_target(self) -> None:
        """Outline the target widget, and put the card where it fits: to the right, to the left or below."""
        if not self._stops:
            return
        window, name = self.window(), self._stops[self._index].target
        parts = (*window.findChildren(Panel), *window.findChildren(QWidget, "recipe"))
        target = next((part for part in parts if part.accessibleName() == name and part.isVisible()), None)
        self._ring.setVisible(target is not None)
        width = 24 * self.fontMetrics().height()
        self.resize(width, self.heightForWidth(width))
        if target:
            box = QRect(target.mapTo(window, QPoint()), target.size())
            self._ring.setGeometry(box)
            positions = (
                box.topRight() + QPoint(8, 0),
                box.topLeft() - QPoint(width + 8, 0),
                box.bottomLeft() + QPoint(8, 8),
            )
            self.move(
                next(
                    (
                        position
                        for position in positions
                        if window.rect().contains(QRect(position, self.size()))
                    ),
                    box.topLeft(),
                )
            )
        self._ring.raise_()
        self.raise_()
