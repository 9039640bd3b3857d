"""A dialog that shows the manual, which consists of the README and the files in docs/."""

import re
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QImage, QTextCursor, QTextDocument, QTextTable
from PySide6.QtWidgets import QLineEdit, QListWidget, QSplitter, QTextBrowser, QWidget

from gui.dialogs.forms import Dialog
from gui.theme import Role, color
from gui.widgets.controls import button, column, row, with_properties

TERMS = "Terms and keys"
_RESOURCES = Path(str(files("resources")))
# An installed package has the manual among its resources. A source checkout has it in the root folder.
HOME = _RESOURCES / "manual" if (_RESOURCES / "manual").is_dir() else _RESOURCES.parent


def _slug(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


class Manual(Dialog):
    def __init__(self, parent: QWidget, terms: str) -> None:
        """Create the dialog. `terms` is the HTML of the first page."""
        super().__init__(parent, "EigenLens Manual")
        readme = (HOME / "README.md").read_text("utf-8").partition("## Manual")[2]
        listed = {path: title for title, path in re.findall(r"\[([^]]+)\]\((docs/[\w-]+\.md)\)", readme)}
        self._paths = {TERMS: Path(), "EigenLens": HOME / "README.md"} | {
            title: HOME / path for path, title in listed.items()
        }
        self._texts = {
            title: terms if title == TERMS else path.read_text("utf-8") for title, path in self._paths.items()
        }
        self._visited: list[tuple[str, int]] = []
        self.title, self.text = "", QTextBrowser(openLinks=False)
        self.contents = with_properties(QListWidget(), accessibleName="Contents")
        self.search = with_properties(
            QLineEdit(placeholderText="Search", clearButtonEnabled=True), accessibleName="Search"
        )
        self.back = button("&Back", self._go_back)
        self.contents.addItems(list(self._paths))
        self.contents.currentTextChanged.connect(self._show)
        self.text.anchorClicked.connect(self._follow)
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self._find)
        left, parts = QWidget(), QSplitter()
        left.setLayout(column(self.search, self.contents))
        parts.addWidget(left)
        parts.addWidget(self.text)
        parts.setSizes([2000, 7500])
        self.arrange((parts, 1), row(self.back, None, button("Close", self.close)))
        self.resize(parent.size() * 0.8)
        self.contents.setCurrentRow(0)

    def _show(self, title: str) -> None:
        self.title, document = title, self.text.document()
        self.back.setEnabled(bool(self._visited))
        if title == TERMS:
            self.text.setHtml(self._texts[title])
        else:
            # Qt would show the backslash in "\|", so use a character that looks like "|" instead.
            self.text.setMarkdown(self._texts[title].replace("\\|", "∣"))
            self._format_document(document, self._paths[title].parent)
        self._find()

    def _format_document(self, document: QTextDocument, folder: Path) -> None:
        """Add padding to the tables and limit the size of the images. Qt does neither for Markdown."""
        for table in (frame for frame in document.rootFrame().childFrames() if isinstance(frame, QTextTable)):
            (look := table.format()).setCellPadding(4)
            look.setBorderBrush(color(Role.Mid))
            look.setBottomMargin(10)
            table.setFormat(look)
        ratio = self.devicePixelRatioF()
        for name in re.findall(r"!\[[^]]*\]\(([^)]+)\)", self._texts[self.title]):
            picture = QImage(str(folder / name)).scaledToWidth(
                int(0.68 * self.width() * ratio), Qt.TransformationMode.SmoothTransformation
            )
            picture.setDevicePixelRatio(ratio)
            document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), picture)
        document.markContentsDirty(0, document.characterCount())

    def _follow(self, link: QUrl) -> None:
        """Follow a link if it points to a page of the manual."""
        here = self._paths[self.title]
        path = (here.parent / link.path()).resolve() if link.path() else here
        if title := next(
            (title for title, own in self._paths.items() if own.resolve() == path.resolve()), ""
        ):
            self._visited.append((self.title, self.text.verticalScrollBar().value()))
            self.contents.setCurrentRow(list(self._paths).index(title))
            self.back.setEnabled(True)
            block = self.text.document().begin()
            while block.isValid() and not (
                block.blockFormat().headingLevel() and _slug(block.text()) == link.fragment()
            ):
                block = block.next()
            if block.isValid():
                # Scrolling up from the end of the page puts the heading at the top of the view.
                self.text.moveCursor(QTextCursor.MoveOperation.End)
                self.text.setTextCursor(QTextCursor(block))

    def _go_back(self) -> None:
        title, place = self._visited.pop()
        self.contents.setCurrentRow(list(self._paths).index(title))
        self.text.verticalScrollBar().setValue(place)
        self.back.setEnabled(bool(self._visited))

    def _filter(self, text: str) -> None:
        having_it = [text.casefold() in page.casefold() for page in self._texts.values()]
        for at, found in enumerate(having_it):
            self.contents.item(at).setHidden(not found)
        if any(having_it) and not having_it[self.contents.currentRow()]:
            self.contents.setCurrentRow(having_it.index(True))
        self.text.moveCursor(QTextCursor.MoveOperation.Start)
        self._find()

    def _find(self) -> None:
        """Find the next match of the search text. After the last match, start again at the top."""
        if self.search.text() and not self.text.find(self.search.text()):
            self.text.moveCursor(QTextCursor.MoveOperation.Start)
            self.text.find(self.search.text())
