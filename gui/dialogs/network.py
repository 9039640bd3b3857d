"""Dialogs for the neural network's weights and cache. Nothing is downloaded until the user agrees here."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from engine.core.progress import Progress
from engine.features.network import cache, weights
from gui.dialogs.forms import Dialog, choose_path
from gui.session.state import State
from gui.widgets.controls import button, label, row

ABOUT = (
    f"Learned features come from the pretrained network {weights.MODEL_NAME} (Apache 2.0 licence). "
    "It runs on this computer, and no image ever leaves it."
)
DOWNLOAD_EXPLANATION = (
    f"Its weights ({weights.SIZE_TEXT}) are downloaded once from its makers' page on Hugging Face, "
    "and checked. "
    f"Without a connection, choose a folder that holds its {weights.FILE_NAME}."
)


def with_network(parent: QWidget, state: State, then: Callable[[], object]) -> None:
    """Run the callback `then` once the weights are installed.

    The callback is skipped if the user has opened another source in the meantime.
    """
    source = state.settings.source
    if weights.is_installed():
        then()
    else:
        NetworkDialog(parent, state, lambda: then() if state.settings.source == source else None).open()


class NetworkDialog(Dialog):
    def __init__(self, parent: QWidget, state: State, then: Callable[[], object] = lambda: None) -> None:
        super().__init__(parent, "Network")
        self._state, self._then, there = state, then, weights.is_installed()
        self.download = button(f"&Download ({weights.SIZE_TEXT})", partial(self._fetch, weights.download))
        self.folder = button("Use a &Folder…", self._choose_folder)
        self.clear = button("C&lear the Cache", partial(self._measure, clear=True), "The weights stay.")
        self.cached, close = label(wrap=True), button("Close" if there else "Cancel", self.reject)
        self.arrange(
            label(ABOUT, wrap=True),
            label("It is installed." if there else DOWNLOAD_EXPLANATION, wrap=True),
            self.cached,
            row(self.clear, None, self.folder, self.download, close),
        )
        for control in (self.download, self.folder):
            control.setHidden(there)
        self.clear.hide()
        (close if there else self.download).setDefault(True)
        self.setFixedWidth(520)
        self.finished.connect(lambda: state.worker.drop("cache"))
        self._measure()

    def _measure(self, clear: bool = False) -> None:
        self._state.worker.submit(
            "cache", partial(_cached, clear), self._show_size, self._show_size, quiet=True
        )

    def _show_size(self, text: str | None) -> None:
        self.cached.setText(text or "")
        self.clear.setVisible(bool(text))
        self.cached.setVisible(bool(text))
        self.adjustSize()

    def _choose_folder(self) -> None:
        title = f"The Folder with {weights.FILE_NAME}"
        choose_path(
            self, title, lambda path: self._fetch(partial(weights.install_from_folder, path)), folder=True
        )

    def _fetch(self, work: Callable[[Progress], None]) -> None:
        state, then = self._state, self._then

        def done(_: None) -> None:
            state.news.emit("The network is installed.")
            state.results.forget()  # Some cached results were computed without the network.
            then()
            state.changed.emit()

        state.worker.submit(
            "network", work, done, lambda message: state.problem.emit(message) if message else None
        )
        self.accept()


def _cached(clear: bool, _progress: Progress) -> str:
    if clear:
        cache.clear()
    if not (weights.is_installed() or clear or cache.size_in_bytes()):
        return ""
    return f"The vectors of images that it has seen are cached, and take {cache.describe_size()}."
