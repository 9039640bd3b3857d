"""Drives a window by real mouse and key events, and reads its pixels."""

import time
from functools import partial

import numpy as np
from PIL import Image
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLineEdit
from shiboken6 import isValid

from engine.figures import drawing as d
from gui.session.scheduler import ScheduledWidget
from gui.shell.layouts import PAGES
from gui.shell.window import Window
from gui.views.panel import Panel

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
CTRL, SHIFT, ALT = (getattr(Qt.KeyboardModifier, f"{name}Modifier") for name in ("Control", "Shift", "Alt"))


def write_images(folder, names, size=(12, 10), seed=0):
    random = np.random.default_rng(seed)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, size, np.uint8)).save(folder / name)
    return folder


def pixels(widget):
    """Return the widget's pixels as an array of shape (H, W, 3)."""
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)


def count_color(picture, code):
    return int((np.abs(picture - list(bytes.fromhex(code[1:]))).max(axis=2) < 12).sum())


def captions(chart):
    return ["\n".join(tile.caption) for tile in chart.drawing.tiles]


def labels(view):
    return [layer.text for layer in view.plot.shown.layers if isinstance(layer, d.Label)]


class User:
    def __init__(self, qtbot, source, settings, size):
        self.qtbot, self.window = qtbot, Window()
        self.state = self.window.state
        if size:
            self.window.resize(*size)
        self.window.show()
        self.window.documents.start(source, settings)

    @property
    def analysis(self):
        return self.state.analysis

    @property
    def selected(self):
        return self.state.shown.view.selection.samples.tolist()

    @property
    def title(self):
        return self.window.windowHandle().title()

    @property
    def problem(self):
        return self.window.banner.message.text() if self.window.banner.isVisible() else ""

    def panels(self):
        return [panel for panel in self.window.findChildren(Panel) if panel.isVisible()]

    def view(self, title):
        return next(panel for panel in self.panels() if panel.title == title)

    def until(self, condition):
        """Qt's own waiting holds the GIL, which would starve the worker."""
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "the window never got there"
            QApplication.processEvents()
            time.sleep(0.001)

    def settle(self):
        def settled(views):
            return self.state.worker.idle and not any(
                one.dirty and isValid(one) and one.isVisible() for one in views
            )

        while True:
            views = self.window.findChildren(ScheduledWidget)
            for _ in range(3):
                QApplication.processEvents()
                self.until(partial(settled, views))
            if settled(
                self.window.findChildren(ScheduledWidget)
            ):  # A page builds its views when it is first shown.
                return

    def tab(self, name):
        """Go to a page, or to a section by way of its page."""
        pages = self.window.pages
        at = next(
            at for at, page in enumerate(PAGES) if name in (page.name, *(one.name for one in page.sections))
        )
        self.click(pages.tabBar(), pages.tabBar().tabRect(at).center())
        if name not in (PAGES[at].name, pages.current_section):
            self.click(pages.currentWidget().buttons[name])

    def click(self, widget, point=None, keys=NO_KEYS, wait=True):
        assert widget.isVisible() and widget.isEnabled()
        if point is None:
            point = (
                QPoint(8, widget.height() // 2) if widget.inherits("QCheckBox") else widget.rect().center()
            )
        QTest.mouseMove(widget, point)
        QTest.mouseClick(widget, LEFT, keys, point)
        if wait:
            self.settle()

    def by_name(self):
        """Put the grid in the samples' own order, unless another one was chosen."""
        if self.state.shown.view.grid_sort == "mixed" and self.analysis:
            self.state.shown.look(grid_sort="name")
            self.view("Images").refresh()

    def click_tile(self, tiles, index, keys=NO_KEYS):
        if tiles.accessibleName() == "Images":
            self.by_name()
        tiles.setFocus()
        self.click(tiles.viewport(), tiles.box(index).center().toPoint(), keys)

    def click_at(self, plot, x, y, keys=NO_KEYS):
        self.click(plot.viewport(), plot.widget_point(x, y), keys)

    def hover(self, plot, x, y):
        QTest.mouseMove(plot.viewport(), plot.widget_point(x, y))
        self.settle()

    def drag(self, plot, places, keys=NO_KEYS):
        """Drag the mouse through these points, which are in the data's coordinates."""
        self.drag_through(plot.viewport(), [plot.widget_point(*place) for place in places], keys)

    def drag_through(self, widget, points, keys=NO_KEYS):
        for point in (points[0] + QPoint(1, 0), points[0]):
            time.sleep(0.015)  # pyqtgraph drops moves that come faster than a hand makes them
            QTest.mouseMove(widget, point)
        QTest.mousePress(widget, LEFT, keys, points[0])
        for point in points[1:]:
            time.sleep(0.015)
            QTest.mouseMove(widget, point)
            QApplication.processEvents()
        QTest.mouseRelease(widget, LEFT, keys, points[-1])
        self.settle()

    def wheel(self, widget, steps, keys=NO_KEYS):
        centre, turn = QPointF(widget.rect().center()), QPoint(0, 120 * steps)
        still = Qt.MouseButton.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False
        QApplication.sendEvent(
            widget, QWheelEvent(centre, widget.mapToGlobal(centre), QPoint(), turn, *still)
        )
        self.settle()

    def press(self, keys, widget=None, wait=True):
        if widget is None and not QApplication.activeModalWidget():
            self.window.activateWindow()
            self.until(self.window.isActiveWindow)
        QTest.keySequence(widget or QApplication.focusWidget() or self.window, QKeySequence(keys))
        if wait:
            self.settle()

    def enter(self, widget, text, key=Qt.Key.Key_Return):
        """Replace the text of an input box by typing."""
        widget.setFocus()
        widget.selectAll()
        QTest.keyClicks(widget, str(text))
        QTest.keyClick(widget, key)
        self.settle()

    def choose(self, combo, text):
        self.click(combo, wait=False)
        index = next(i for i in range(combo.count()) if combo.itemText(i).startswith(text))
        QTest.keyClick(combo.view(), Qt.Key.Key_Home)
        for key in [Qt.Key.Key_Down] * index + [Qt.Key.Key_Return]:
            QTest.keyClick(combo.view(), key)
        self.settle()

    def menu(self, *path, wait=True):
        """Click through the menus. Each item is given by the start of its text."""
        menu = self.window.menuBar()
        for text in path:
            action = next(a for a in menu.actions() if a.text().replace("&", "").startswith(text))
            assert action.isEnabled()
            QTest.mouseClick(menu, LEFT, NO_KEYS, menu.actionGeometry(action).center())
            if submenu := action.menu():
                self.until(submenu.isVisible)
                menu = submenu
        if wait:
            self.settle()

    @property
    def dialog(self):
        return QApplication.activeModalWidget()

    def answer(self, text, wait=True):
        buttons = self.dialog.findChildren(QAbstractButton)
        self.click(
            next(button for button in buttons if button.text().replace("&", "").startswith(text)), wait=wait
        )

    def name_file(self, path):
        assert isinstance(self.dialog, QFileDialog)
        self.enter(self.dialog.findChild(QLineEdit, "fileNameEdit"), path)

    def give_class(self, first, last, name):
        tiles = self.view("Images").tiles
        self.click_tile(tiles, first)
        self.click_tile(tiles, last, SHIFT)
        self.press("Ctrl+L")
        self.enter(self.dialog.name.lineEdit(), name)

    def exclude(self, sample, wait=True):
        self.click_tile(self.view("Images").tiles, sample)
        self.press("Del", wait=wait)

    def save_as(self, path):
        self.press("Ctrl+Shift+S")
        self.name_file(path)

    def drop(self, *paths, wait=True):
        content = QMimeData()
        content.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(QPointF(700, 300), Qt.DropAction.CopyAction, content, LEFT, NO_KEYS)
            QApplication.sendEvent(self.window.windowHandle(), event)
        if wait:
            self.settle()
