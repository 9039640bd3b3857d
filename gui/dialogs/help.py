"""The Help and About dialogs."""

import html
from collections.abc import Iterable
from importlib.resources import files

from PySide6.QtWidgets import QLabel, QTextBrowser, QWidget

from engine.version import __version__
from gui.dialogs.forms import Dialog
from gui.dialogs.manual import Manual
from gui.glossary import TERMS
from gui.keys import with_platform_keys
from gui.theme import application_icon
from gui.widgets.controls import button, label, row

FIRST_STEPS = (
    "Open a folder of images, or drop one on the window. Its subfolders become the classes.",
    "Click an image in the grid, the scatter or the dendrogram to see it reconstructed.",
    "Move k, or drag the threshold line, and watch every view follow.",
    "Try the pages above the panels, and rest the pointer on anything to have it explained.",
    "Export one figure from its title bar, or all of them with the tables from the toolbar.",
)
MOUSE = {
    "Click, or drag a lasso": "Select. Shift adds, Ctrl toggles and Alt takes away",
    "Arrow keys": "Move to the next sample, or move k and the threshold in the CCR plot",
    "Wheel, + and −": "Zoom a plot; Home shows all of it",
    "Drag with the right button": "Pan a plot",
    "Ctrl+wheel": "Change the size of the thumbnails",
    "Ctrl+arrows, then Ctrl+Space": "Add a distant tile to the selection",
}


def _table(rows: Iterable[tuple[str, str]]) -> str:
    cells = (f"<tr><td><b>{html.escape(a)}</b></td><td>{html.escape(b)}</td></tr>" for a, b in rows)
    return f'<table cellpadding="4">{"".join(cells)}</table>'


def show_help(parent: QWidget, shortcuts: Iterable[tuple[str, str]]) -> None:
    mouse = [(with_platform_keys(keys), with_platform_keys(effect)) for keys, effect in MOUSE.items()]
    steps = "".join(f"<li>{step}</li>" for step in FIRST_STEPS)
    Manual(
        parent,
        f"<h2>First steps</h2><ol>{steps}</ol><h2>Terms</h2>{_table(TERMS.items())}"
        f"<h2>Mouse and keys</h2>{_table([*mouse, *shortcuts])}",
    ).show()


def show_about(parent: QWidget) -> None:
    logo, text = QLabel(pixmap=application_icon().pixmap(64)), QTextBrowser(openLinks=False)
    text.setMarkdown((files("resources") / "examples" / "CREDITS.md").read_text("utf-8"))
    about = (
        f"EigenLens {__version__}\nA desktop explorer for principal component analysis of images.\n"
        "Built with Qt (PySide6), pyqtgraph, NumPy, SciPy, Pillow and matplotlib."
    )
    dialog = Dialog(parent, "About EigenLens")
    dialog.arrange(row(logo, label(about), None), (text, 1), row(None, button("Close", dialog.close)))
    dialog.resize(720, 560)
    dialog.show()
