"""A layout that wraps its controls onto further lines, so that large text does not widen the window."""

from PySide6.QtCore import QPoint, QRect, QSize
from PySide6.QtWidgets import QLayout, QLayoutItem, QWidget

GAP_PIXELS = 5


class FlowLayout(QLayout):
    def __init__(self, *widgets: QWidget) -> None:
        super().__init__()
        self._items: list[QLayoutItem] = []
        self.setContentsMargins(0, 0, 0, 0)
        for widget in widgets:
            self.addWidget(widget)

    def addItem(self, item: QLayoutItem) -> None:
        self._items.append(item)

    def count(self) -> int:
        return len(self._items)

    def itemAt(self, index: int) -> QLayoutItem | None:
        return self._items[index] if 0 <= index < len(self._items) else None

    def takeAt(self, index: int) -> QLayoutItem | None:
        return self._items.pop(index) if 0 <= index < len(self._items) else None

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        return self._place(QRect(0, 0, width, 0), False)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def minimumSize(self) -> QSize:
        return QSize(
            max((item.sizeHint().width() for item in self._items), default=0), self.heightForWidth(10**5)
        )

    def setGeometry(self, box: QRect) -> None:
        super().setGeometry(box)
        self._place(box, True)

    def _place(self, box: QRect, moving: bool) -> int:
        """Return the height that the items need in `box`. If `moving` is true, also position the items."""
        margins, shown = (
            self.contentsMargins(),
            [(item, item.sizeHint()) for item in self._items if not item.isEmpty()],
        )
        left, line = box.left() + margins.left(), max((size.height() for _, size in shown), default=0)
        x, y = left, box.top() + margins.top()
        for item, size in shown:
            if x > left and x + size.width() > box.right() + 1 - margins.right():
                x, y = left, y + line + 2
            if moving:
                item.setGeometry(QRect(QPoint(x, y + (line - size.height()) // 2), size))
            x += size.width() + GAP_PIXELS
        return y + line + margins.bottom() - box.top()
